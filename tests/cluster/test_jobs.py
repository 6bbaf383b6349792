"""The jobs against the single-machine results, on Dask's local threads."""

import json

import dask
import dask.array as da
import fsspec
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import fewbits as fb
from fewbits.dask import Shards, encode, fit
from fewbits.dask.folder import Folder

UNEVEN = ((0, 3, *[150] * 10, 194), (40, 24))


def mean_average_precision(encoder, X, y, queries, labels):
    return fb.metrics.score_retrieval(
        encoder.encode(queries), labels, encoder.encode(X), y
    ).mean_average_precision


def test_the_same_anchors_give_the_same_bits(items, hasher):
    X, y, *_ = items
    [spawned] = hasher.spawn(1)
    together, apart = clone(spawned).fit(X, y), fit(spawned, da.from_array(X, UNEVEN), da.from_array(y, 500))
    assert apart.labels_ == together.labels_
    assert np.mean(apart.transform(X) == together.transform(X)) >= 0.999


def test_its_own_anchors_do_as_well(items, hasher, parquet_folder):
    X, y, *_ = items
    expected = mean_average_precision(hasher, *items)
    for fitted in (fit(hasher, da.from_array(X, UNEVEN), y), fit(hasher, parquet_folder)):
        assert len(fitted.labels_) == 10
        assert mean_average_precision(fitted, *items) > expected - 0.02


def test_dask_knows_the_size_of_a_partitions_sums(hasher):
    assert dask.sizeof.sizeof(hasher) > 128 * 64 * 4


def test_a_quantizer_gets_the_mean_of_all_rows(items, parquet_folder):
    for X in (da.from_array(items[0], UNEVEN), parquet_folder, f"{parquet_folder}/*.parquet"):
        assert_allclose(fit(fb.TernaryQuantizer(), X).mean_, items[0].mean(axis=0, dtype=float))


@pytest.mark.parametrize("metric", ["hamming", "cosine"])
@pytest.mark.parametrize("encoder", [None, fb.TernaryQuantizer(0.2), fb.BinaryQuantizer(0.3)])
def test_shards_answer_as_one_machine_does(items, hasher, tmp_path, encoder, metric):
    X, y, queries, labels = items
    encoder = hasher if encoder is None else clone(encoder).fit(X)
    frozen = encoder.freeze()
    assert encode(encoder, da.from_array(X, UNEVEN), tmp_path, y) == len(X)
    index = fb.Index(frozen.n_bits, kind=frozen.kind, metric=metric)
    index.add(frozen.encode(X))
    codes = frozen.encode(queries)
    with Shards(tmp_path, metric=metric) as shards:
        for wanted, allow in ((None, None), ([3, "8"], np.isin(y, [3, 8])), ("none", y < 0)):
            hits = shards.search(queries, 200, labels=wanted)
            assert_array_equal((hits.distances, hits.rows), index.search(codes, 200, allow=allow))
            assert hits.ids == hits.rows.astype(str).tolist()
            assert hits.labels[0] == [(str(label),) for label in y[hits.rows[0]]]
        assert shards.search(queries[:0]).ids == shards.classify(queries[:0]).labels == []

        model, answers = fb.KNEC(4).fit(encoder.transform(X), y), shards.classify(queries, n_neighbors=4)
        assert answers.labels == model.predict(encoder.transform(queries)).astype(str).tolist()
        assert_allclose(answers.scores, model.decision_function(encoder.transform(queries)).max(axis=1))

        scores, expected = (
            shards.score(queries, labels),
            fb.metrics.score_retrieval(codes, labels, index.codes(), y),
        )
        assert scores.mean_average_precision == expected.mean_average_precision
        assert_array_equal(scores.precision, expected.precision)
    with pytest.raises(ValueError, match="closed"):
        shards.search(queries)


def test_an_item_serves_each_of_its_labels(tmp_path):
    X, y = np.array([[1.0, -1], [-1, 1], [-1, 1]]), [["a", "b"], None, "a"]
    encode(
        fb.TernaryQuantizer(1, with_mean=False).fit(X),
        da.from_array(X, 2),
        tmp_path,
        y,
        ids=["007", "7", "x"],
    )
    shards = Shards(tmp_path)
    assert shards.classify(X[:2]).labels == ["b", "a"]
    hits = shards.search(X[0])
    assert (hits.ids, hits.labels) == ([["007", "7", "x"]], [[("a", "b"), (), ("a",)]])


def test_other_programs_read_the_output(items, hasher, parquet_folder, tmp_path):
    encode(hasher, parquet_folder, tmp_path / "out")
    table = pd.read_parquet(tmp_path / "out")
    assert table["id"].tolist() == [f"{row:05}" for row in range(len(table))]
    assert b"".join(table["code"]) == fb.load(tmp_path / "out/_encoder.npz").encode(items[0]).tobytes()


def test_input_and_output_on_another_filesystem(items, hasher, parquet_folder, tmp_path):
    root = f"memory://{tmp_path.name}"
    fsspec.filesystem("memory").put(str(parquet_folder), f"{root}/in", recursive=True)
    encode(hasher, f"{root}/in", f"{root}/out")
    assert len(Shards(f"{root}/out")) == len(items[0])


def test_an_interrupted_job_is_never_whole_and_resumes(items, hasher, parquet_folder, tmp_path):
    out, last = tmp_path / "out", parquet_folder / "part.10.parquet"
    whole = last.read_bytes()
    last.write_bytes(whole[:100])
    with dask.config.set(scheduler="synchronous"), pytest.raises(ValueError, match=r"part\.10"):
        encode(hasher, parquet_folder, out)
    with pytest.raises(FileNotFoundError, match="unfinished"):
        Shards(out)
    last.write_bytes(whole)
    encode(hasher, parquet_folder, out)

    # As a kill leaves it: no manifest, one part torn, and a scratch file.
    (out / "_manifest.json").unlink()
    (out / "part-00003.parquet").write_bytes(b"torn")
    (out / "_unfinished-0").touch()
    before = {path.name: path.stat().st_ino for path in out.glob("part-*")}
    assert encode(hasher, parquet_folder, out) == len(items[0])
    assert [name for name in before if (out / name).stat().st_ino != before[name]] == ["part-00003.parquet"]
    assert not list(out.glob("_unfinished*"))
    assert Shards(out).search(items[0][500], 1).distances.item() == 0


def test_a_finished_folder_is_replaced_only_on_request(items, hasher, parquet_folder, tmp_path):
    out, quantizer = tmp_path / "out", fb.BinaryQuantizer().fit(items[0])
    encode(hasher, parquet_folder, out)
    with pytest.raises(FileExistsError, match="overwrite"):
        encode(quantizer, parquet_folder, out)
    with pytest.raises(FileExistsError, match="other files"):
        encode(quantizer, parquet_folder, parquet_folder, overwrite=True)
    encode(quantizer, parquet_folder / "part.0.parquet", out, overwrite=True)
    assert [path.name for path in out.glob("part-*")] == ["part-00000.parquet"]
    assert Shards(out).search(items[0][:9], 1).rows.ravel().tolist() == list(range(9))


@pytest.mark.parametrize("name", ["part-00001.parquet", "_encoder.npz", "_manifest.json"])
def test_a_damaged_file_is_named(hasher, parquet_folder, tmp_path, name):
    encode(hasher, parquet_folder, tmp_path / "out")
    data = bytearray((tmp_path / "out" / name).read_bytes())
    data[len(data) // 2] ^= 1
    (tmp_path / "out" / name).write_bytes(data)
    with pytest.raises(ValueError, match=f"{name} is damaged"):
        Shards(tmp_path / "out")


def test_a_newer_format_says_to_upgrade(tmp_path):
    Folder(tmp_path, None).write("_manifest.json", json.dumps({"version": 2}).encode())
    with pytest.raises(ValueError, match="upgrade"):
        Shards(tmp_path)


@pytest.mark.parametrize(
    ("encoder", "X", "y", "message"),
    [
        (fb.DSBOH(), da.ones((4, 2)), None, "OnlineHasher or a quantizer"),
        (fb.OnlineHasher(0), da.ones((4, 2)), None, "n_bits"),
        (fb.OnlineHasher(), np.ones((4, 2)), None, "Dask array or a path"),
        (fb.OnlineHasher(), da.ones((4, 2)), [1, 2], "y has 2 rows"),
        (
            fb.OnlineHasher(),
            da.from_array(np.array([[1], [1], [1], [np.nan]]), 2),
            None,
            "row 2: row 1 has NaN",
        ),
        (fb.OnlineHasher(), "nowhere", None, "no Parquet files at nowhere"),
    ],
)
def test_bad_input_names_its_cause(encoder, X, y, message):
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        fit(encoder, X, y)


def test_a_failed_overwrite_leaves_the_old_shards(items, hasher, parquet_folder, tmp_path):
    X, out = items[0], f"memory://{tmp_path.name}"
    encode(hasher, parquet_folder, out)
    spoilt = X[:20].copy()
    spoilt[-1] = np.nan
    with dask.config.set(scheduler="synchronous"), pytest.raises(ValueError, match="NaN"):
        encode(fb.BinaryQuantizer().fit(X), da.from_array(spoilt, (5, -1)), out, overwrite=True)
    assert len(Shards(out)) == len(X)
    assert encode(hasher, parquet_folder, out, overwrite=True) == len(Shards(out)) == len(X)
    assert not [name for name in Folder(out, None).names() if "unfinished" in name]


@pytest.mark.parametrize(("name", "options"), [("label", {}), ("kind", {"label_column": "kind"})])
@pytest.mark.parametrize(
    ("cells", "labels"), [(["a/b", "007", None], [["a/b"], ["007"], []]), ([3, None, 4], [["3"], [], ["4"]])]
)
def test_folders_may_name_the_labels(tmp_path, name, options, cells, labels):
    table = pd.DataFrame({"id": ["p", "q", "r"], name: cells, "year": 2020, "vector": list(np.eye(3))})
    table.to_parquet(tmp_path / "in", partition_cols=["year", name])
    encode(fb.BinaryQuantizer().fit(np.eye(3)), tmp_path / "in", tmp_path / "out", **options)
    assert list(map(list, pd.read_parquet(tmp_path / "out").sort_values("id")["labels"])) == labels


def test_files_without_rows_are_passed_over(items, hasher, parquet_folder, tmp_path):
    first = parquet_folder / "part.0.parquet"
    pd.read_parquet(first)[:0].to_parquet(empty := parquet_folder / "a.parquet")
    first.rename(first.with_suffix(".parq"))
    assert encode(hasher, parquet_folder, tmp_path / "out") == len(items[0])
    with pytest.raises(ValueError, match="no rows"):
        fit(hasher, empty)


def test_a_table_of_labels_keeps_its_names(hasher, items, tmp_path):
    encode(hasher, da.from_array(items[0][:3], (2, -1)), tmp_path, pd.get_dummies(["b", "a", "c"]))
    assert Shards(tmp_path).labels == ("b", "a", "c")
