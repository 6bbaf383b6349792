"""The same data in every format, and each format's own layouts."""

import gzip
import json
import tracemalloc

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
import scipy.sparse
from sample_files import IDS, LABELS, VECTORS, WRITERS, write_matlab_73

import fewbits as fb


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("batches", ["one batch", "many batches"])
def test_every_format_gives_the_same_items(tmp_path, name, batches, monkeypatch):
    if batches == "many batches":
        monkeypatch.setattr("fewbits.io.items.BATCH_VALUES", 20)
        monkeypatch.setattr("fewbits.io.text_files.CHUNK_CHARACTERS", 200)
    options = WRITERS[name](tmp_path / name)
    items = fb.io.read(tmp_path / name, **options)
    assert np.array_equal(items.vectors, VECTORS)
    assert items.labels == LABELS
    if "labels" in options:
        np.save(tmp_path / "items.npy", VECTORS)
        assert items.ids == fb.io.read(tmp_path / "items.npy").ids
    else:
        assert items.ids == IDS
    if name not in ("array.json",):
        n_batches = len(list(fb.io.read_batches(tmp_path / name, **options)))
        assert (n_batches == 1) == (batches == "one batch")


def test_npz_with_class_names_scale_split_and_images(tmp_path, rng):
    images = rng.integers(0, 255, (4, 6, 5), dtype=np.uint8)
    path = tmp_path / "faces.npz"
    np.savez_compressed(
        path, X=images, y=[1, 0, 1, 1], class_names=["ada", "bo"], scale=0.5, is_test=[0, 0, 1, 0], other=[1]
    )
    items = fb.io.read(path)
    assert (items.kind, items.labels) == ("images", ["bo", "ada", "bo", "bo"])
    assert np.array_equal(items.vectors, images.reshape(4, 30) / 2)
    assert items.is_test.tolist() == [False, False, True, False]
    assert fb.io.read(path, split="test").ids == items.ids[2:3]
    assert fb.io.read(path, split="train").ids == items[~items.is_test].ids


def test_an_indicator_matrix_gives_several_labels(tmp_path):
    np.savez(tmp_path / "a.npz", X=np.eye(3), Y=[[1, 1], [0, 1], [0, 0]], class_names=["a", "b"])
    assert fb.io.read(tmp_path / "a.npz").labels == [("a", "b"), "b", None]


def test_ann_benchmarks_gives_its_base_vectors_or_its_queries(tmp_path):
    with h5py.File(tmp_path / "a.hdf5", "w") as file:
        file["train"], file["test"] = VECTORS[:8], VECTORS[8:]
        file["neighbors"] = file["distances"] = np.zeros((4, 2))
    assert np.array_equal(fb.io.read(tmp_path / "a.hdf5").vectors, VECTORS[:8])
    assert np.array_equal(fb.io.read(tmp_path / "a.hdf5", split="train").vectors, VECTORS[:8])
    assert np.array_equal(fb.io.read(tmp_path / "a.hdf5", split="test").vectors, VECTORS[8:])


@pytest.mark.parametrize("save", [scipy.io.savemat, write_matlab_73])
@pytest.mark.parametrize("matrix", [VECTORS, VECTORS.T], ids=["rows", "columns"])
def test_matlab_items_in_rows_or_in_columns(tmp_path, save, matrix):
    save(tmp_path / "a.mat", {"fea": matrix, "gnd": np.arange(1.0, 13)[:, None]})
    items = fb.io.read(tmp_path / "a.mat")
    assert np.array_equal(items.vectors, VECTORS)
    assert items.labels == [str(number) for number in range(1, 13)]


def test_a_sparse_matlab_matrix(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"counts": scipy.sparse.csc_array(VECTORS.astype(float))})
    assert np.array_equal(fb.io.read(tmp_path / "a.mat").vectors, VECTORS)


@pytest.mark.parametrize("array", [np.asfortranarray(VECTORS), VECTORS.astype(">f8"), VECTORS.astype("i2")])
def test_any_order_and_type_of_array(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    np.savez(tmp_path / "a.npz", array)
    assert np.array_equal(fb.io.read(tmp_path / "a.npy").vectors, VECTORS)
    assert np.array_equal(fb.io.read(tmp_path / "a.npz").vectors, VECTORS)


def test_one_vector_is_one_row(tmp_path):
    np.save(tmp_path / "a.npy", VECTORS[0])
    assert np.array_equal(fb.io.read(tmp_path / "a.npy").vectors, VECTORS[:1])


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"a": np.eye(3), "b": np.eye(3)}, "--vector-columns.*'a', 'b'"),
        ({"X": np.eye(3), "y": [1, 2]}, r"'y' has shape \(2,\), but there are 3 rows"),
        ({"X": np.eye(3), "y": [0, 1, -1], "class_names": ["a", "b"]}, "label -1 is not among"),
        ({"X": np.eye(3), "y": np.full((3, 2), 5)}, "only 0 and 1"),
        ({"X": [[1, 2], [3, np.nan]]}, "row 1, column 1: nan"),
        ({"X": [[1, 1e300]]}, "row 0, column 1"),
        ({"X": [["a", "b"]]}, "real numbers"),
        ({"X": np.zeros((0, 4))}, "no rows"),
        ({"X": np.eye(2), "ids": ["a", " "]}, "row 1 has a blank id"),
    ],
)
def test_faults_in_arrays_are_named(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(ValueError, match=f"a.npz: .*{message}"):
        fb.io.read(tmp_path / "a.npz")


def test_parquet_types(tmp_path):
    table = {
        "id": [7.0, 8.0],
        "label": pa.array(["a", None]).dictionary_encode(),
        "tags": [["x", "y"], []],
        "half": pa.array(list(np.eye(2, dtype=np.float16)), pa.list_(pa.float16(), 2)),
        "__index_level_0__": [5, 6],
    }
    pq.write_table(pa.table(table), tmp_path / "a.parquet")
    items = fb.io.read(tmp_path / "a.parquet")
    assert (items.ids, items.labels, items.vectors.tolist()) == (["7", "8"], ["a", None], [[1, 0], [0, 1]])
    assert fb.io.read(tmp_path / "a.parquet", label_column="tags").labels == [("x", "y"), None]


def test_json_records_that_differ(tmp_path, monkeypatch):
    monkeypatch.setattr("fewbits.io.text_files.CHUNK_CHARACTERS", 60)
    records = [
        {"id": "2024-01-01", "v": [1, 2]},
        {"id": 10**30, "v": ["3", 4.5]},
        {"V": [5, 6], "ID": 7, "label": ["a", 1]},
        {"id": "007", "v": [7, 8], "label": "b"},
    ]
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress("\n\n".join(map(json.dumps, records)).encode()))
    items = fb.io.read(tmp_path / "a.jsonl.gz")
    assert items.ids == ["2024-01-01", str(10**30), "7", "007"]
    assert items.labels == [None, None, ("a", "1"), "b"]
    assert items.vectors.tolist() == [[1, 2], [3, 4.5], [5, 6], [7, 8]]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"v": [1, 2, 3]}', "row 3, column 'v': 3 values, where other rows have 2"),
        ('{"v": [1, null]}', "row 3, column 'v': at position 1, a number is missing"),
        ('{"v": [1, "n/a"]}', "row 3, column 'v': at position 1, 'n/a'"),
        ("{}", "row 3, column 'v': 0 values"),
        ('{"v": [1, 2]', "line 3 is not valid JSON"),
        ("[" * 100_000, "line 3 is nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_faults_in_json_are_named(tmp_path, line, message):
    (tmp_path / "a.jsonl").write_text('{"v": [1, 2]}\n' * 2 + line)
    with pytest.raises(ValueError, match=message):
        fb.io.read(tmp_path / "a.jsonl")


def test_generated_ids_tell_files_apart_and_repeat_for_the_same_rows(tmp_path):
    def ids(vectors):
        np.save(tmp_path / "a.npy", vectors)
        return fb.io.read(tmp_path / "a.npy").ids

    assert set(ids(VECTORS[:6])).isdisjoint(ids(VECTORS[6:]))
    assert ids(VECTORS)[:6] == ids(VECTORS[:6])
    assert len(set(ids(np.ones((3, 2))))) == 3


@pytest.mark.parametrize("name", ["a.npy", "a.npz"])
def test_batches_do_not_hold_the_file(tmp_path, monkeypatch, name):
    monkeypatch.setattr("fewbits.io.items.BATCH_VALUES", 1 << 15)
    (np.save if name == "a.npy" else np.savez)(tmp_path / name, np.ones((4000, 1000), np.float32))
    fb.io.read_batches(tmp_path / name)
    tracemalloc.start()
    n_rows = sum(map(len, fb.io.read_batches(tmp_path / name)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert n_rows == 4000
    assert peak < 2_000_000


@pytest.mark.parametrize(
    ("name", "error", "message"),
    [
        ("a.xlsx", ValueError, "as CSV"),
        ("a.pkl", ValueError, r"\.csv"),
        ("no.csv", FileNotFoundError, "no.csv"),
    ],
)
def test_other_files_are_refused(tmp_path, name, error, message):
    if error is ValueError:
        (tmp_path / name).write_text("x")
    with pytest.raises(error, match=message):
        fb.io.read(tmp_path / name)
