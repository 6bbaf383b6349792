"""Adding, getting and deleting."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import fewbits as fb
from fewbits.collection import staging


def test_ids_come_back_unchanged(shop, path):
    ids = ["007", "7", "o'brien/é.jpg", "a\x00b\n", "ÿ", "\udcff.jpg", "x" * 40_000]
    shop.add(ids, np.eye(7))
    with fb.Collection.open(path) as reopened:
        assert list(reopened) == ids
        assert reopened.search(np.eye(7), k=1).ids == [[each] for each in ids]
        assert 7 in reopened
        assert "07" not in reopened


def test_labels_of_every_form_are_kept_as_strings(shop):
    shop.add(list("abcde"), np.eye(5), [-1, "007", None, ["x", 7, "7"], {"b\n", "a"}])
    shop.add(["f", "g"], np.eye(5)[:2], np.array([[1, 0, 1], [0, 0, 0]]))
    shop.add("h", np.ones(5), ["p", "q"])
    expected = [("-1",), ("007",), (), ("x", "7"), ("a", "b\n"), ("0", "2"), (), ("p", "q")]
    assert shop.get(list("abcdefgh")).labels == expected


def test_the_same_batch_twice_holds_each_item_once(shop, clusters):
    vectors, labels = clusters(20)
    first, second = (shop.add(range(20), vectors, labels) for _ in range(2))
    assert (first.n_added, first.n_replaced, second.n_added, second.n_replaced) == (20, 0, 0, 20)
    assert len(shop) == 20
    assert sorted(shop.search(vectors[0], k=99).ids[0]) == sorted(map(str, range(20)))


def test_replacing_changes_vector_and_labels(shop):
    shop.add(["a", "b"], [[1, 0], [0, 1]], ["x", "y"])
    shop.add(["a"], [[-1, 0]])
    items = shop.get(["b", "a"])
    assert (items.labels, items.vectors.tolist()) == ([("y",), ()], [[0, 1], [-1, 0]])
    assert np.array_equal(items.codes, shop.encoder.encode(items.vectors))
    assert shop.info().labels == {"y": 1}


@pytest.mark.parametrize(
    ("batches", "message"),
    [
        ([(["x", "y", "x"], np.eye(3), None)], "'x' is given twice"),
        ([(["x"], [1, 0, 0], None), (["x"], [1, 0, 0], None)], "'x' is given twice"),
        ([(["x"], [1, 0, 0], None), (["y", "z"], [[1, 0, 0], [0, np.nan, 0]], None)], "row 1 has NaN"),
        ([(["x"], [1, 0], None)], "must have 3 features"),
        ([(["x", "y"], [1, 0, 0], None)], "2 ids, but 1 items"),
        ([(["x", None], np.eye(3)[:2], None)], "row 1 is None"),
        ([([1.5], [1, 0, 0], None)], "row 0 is 1.5"),
        ([([""], [1, 0, 0], None)], "not empty"),
        ([({"x", "y"}, np.eye(3)[:2], None)], "a set has no order"),
        ([(["x", "y"], np.eye(3)[:2], ["a"])], "labels for 1 rows"),
        ([(["x"], [1, 0, 0], None), (None, [1, 0, 0], None)], "every batch or for none"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(shop, path, batches, message):
    shop.add(["a"], [[1, 2, 3]])
    before = path.read_bytes()
    with pytest.raises(ValueError, match=message):
        shop.add_batches(batches)
    assert path.read_bytes() == before


def test_many_batches_spill_to_disk_and_go_in_as_one_write(shop, path, clusters, monkeypatch):
    monkeypatch.setattr(staging, "_SPOOL_BYTES", 1000)
    vectors, labels = clusters(300)

    def batches(metadata):
        for start in range(0, 300, 70):
            assert len(shop) == 0
            yield None, vectors[start : start + 70], labels[start : start + 70]
        metadata["source"] = "made up"

    metadata = {}
    added = shop.add_batches(batches(metadata), metadata=metadata)
    assert np.array_equal(shop.get(added.ids).vectors, vectors)
    assert (shop.info().n_refreshes, shop.metadata) == (1, {"source": "made up"})
    assert list(path.parent.iterdir()) == [path]


def test_fresh_ids_never_meet_an_earlier_item(shop):
    shop.add(["1", "3"], np.eye(2))
    assert shop.add(None, np.ones((3, 2))).ids == ["0", "2", "4"]
    shop.delete(["4"])
    shop.compact()
    assert shop.add(None, np.ones((2, 2))).ids == ["5", "6"]


def test_vectors_are_never_rounded_as_the_stored_type_widens(shop, rng):
    parts = {
        "uint8": rng.integers(256, size=(900, 20)).astype(np.float64),
        "float16": rng.normal(size=(5, 20)).astype(np.float16),
        "float32": rng.normal(size=(5, 20)),
    }
    for name, part in parts.items():
        shop.add(None, part)
        assert shop.info().vector_type == name
        assert shop.search(part[:3], k=1).distances.max() < 1e-6
    shop.add(None, np.ones((1, 20), bool))
    expected = np.vstack([*parts.values(), np.ones(20)]).astype(np.float32)
    assert np.array_equal(shop.get(range(911)).vectors, expected)
    shop.verify()


def test_delete_counts_what_existed(shop):
    assert shop.delete(["a"]) == 0
    shop.add(["a", "b"], np.eye(2))
    assert shop.delete(["a", "a", "nobody"]) == 1
    with pytest.raises(KeyError, match="no item with the id 'a'"):
        shop.get(["b", "a"])


def test_batches_show_one_state(shop, clusters):
    vectors, labels = clusters(50)
    shop.add(range(50), vectors, labels)
    shop.delete([0])
    encoder, batches = shop.encoder, shop.batches(20, vectors=True)
    shop.add(range(40, 140), *clusters(100))
    batches = list(batches)
    assert [len(batch) for batch in batches] == [20, 20, 9]
    assert np.array_equal(np.vstack([batch.vectors for batch in batches]), vectors[1:])
    assert np.array_equal(np.vstack([batch.codes for batch in batches]), encoder.encode(vectors)[1:])


def test_create_never_overwrites_and_closed_is_closed(shop, path):
    shop.add(["a"], [1, 2])
    with pytest.raises(FileExistsError, match=path.name):
        fb.Collection.create(path)
    shop.close()
    with pytest.raises(ValueError, match="closed"):
        len(shop)
    assert len(fb.Collection.open(path)) == 1


def test_awkward_paths_and_a_change_of_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shop = fb.Collection.create("a?mode=memory#é %20.fewbits")
    monkeypatch.chdir("/")
    shop.add(["a"], [1, 2])
    assert len(fb.Collection.open(tmp_path / "a?mode=memory#é %20.fewbits")) == 1


def test_images_go_through_the_remembered_extractor(path, rng):
    images = rng.integers(256, size=(8, 6, 5), dtype=np.uint8)
    with fb.Collection.create(path, features=fb.features.DCT()) as shop:
        assert (shop.takes, shop.search(images[:1]).ids) == ("images", [[]])
        shop.add(range(8), images, list("aabbccdd"))
    with fb.Collection.open(path) as shop:
        assert shop.features.size == (6, 5)
        assert shop.search(images[3:4], k=1).ids == [["3"]]
        assert shop.classify(images[6:7], n_neighbors=1).labels == ["d"]
    with pytest.raises(ValueError, match="DWT"):
        fb.Collection.open(path, features=fb.features.DWT())


@pytest.mark.pretrained
def test_an_own_module_is_not_saved_and_must_be_the_same_one(path, rng):
    torch = pytest.importorskip("torch")
    images = rng.integers(256, size=(4, 8, 8, 3), dtype=np.uint8)
    own, other = (fb.features.CNN(torch.nn.Conv2d(3, 16, 3), size=8, pool=None) for _ in range(2))
    fb.Collection.create(path, features=own).add(range(4), images)
    assert fb.Collection.open(path, features=own).search(images[2:3], k=1).ids == [["2"]]
    assert len(fb.Collection.open(path).get(["2"])) == 1
    with pytest.raises(ValueError, match="features="):
        fb.Collection.open(path).search(images[2:3])
    with pytest.raises(ValueError, match="no longer gives the saved features"):
        fb.Collection.open(path, features=other)


def test_a_data_frame_of_ids_gives_its_values_and_not_its_heading(shop):
    table = pd.DataFrame({"sku": ["a", "sku", "c"], "x": [1, 0, 1], "y": [0, 1, 1]}, index=[9, 8, 7])
    shop.add(table["sku"], table[["x", "y"]])
    assert shop.delete(table[["sku"]].iloc[[0, 2]]) == 2
    assert list(shop) == ["sku"]


def test_the_first_images_may_be_none_or_an_iterator(path, rng):
    images = [Image.fromarray(pixels) for pixels in rng.integers(0, 256, (4, 8, 8), np.uint8)]
    shop = fb.Collection.create(path, features=fb.features.DCT())
    assert shop.add([], []).n_added == 0
    assert shop.search(iter(images)).ids == [[]] * 4
    assert shop.add(None, iter(images)).n_added == 4
    assert shop.search(images, k=1).ids == [["0"], ["1"], ["2"], ["3"]]


def test_a_data_frame_is_read_by_the_names_of_its_columns(shop):
    table = pd.DataFrame(np.eye(4), columns=list("abcd"))
    shop.add(list("wxy"), table[:3])
    backwards = table[list("dcba")]
    shop.add("z", backwards[3:])
    shop.compact()
    assert shop.search(backwards, k=1).ids == [["w"], ["x"], ["y"], ["z"]]
    assert shop.search(backwards.iloc[0], k=1).ids == [["w"]]
    assert shop.search(pd.DataFrame(np.eye(4))[3:], k=1).ids == [["z"]]
    with pytest.raises(ValueError, match="collection's are 'a', 'b', 'c', 'd'"):
        shop.search(table.rename(columns={"a": "e"}))


def test_two_first_data_frames_at_once_cannot_disagree(shop):
    table = pd.DataFrame(np.eye(2), columns=["a", "b"])

    def overtaken():
        yield None, table[["b", "a"]], None
        shop.add(None, table)

    with pytest.raises(ValueError, match="another writer"):
        shop.add_batches(overtaken())


def test_batches_outlive_the_reclaiming_that_their_own_loop_causes(shop, clusters, monkeypatch):
    monkeypatch.setattr("fewbits.collection.writing._MIN_ROWS_TO_RECLAIM", 0)
    vectors, labels = clusters(70)
    shop.add(range(70), vectors, labels)
    encoder, seen = shop.encoder, []
    for batch in shop.batches(10, vectors=True):
        seen.append(batch)
        shop.delete([*batch.ids, *range(60, 70)])
    assert np.array_equal(np.vstack([batch.vectors for batch in seen]), vectors[:60])
    assert np.array_equal(np.vstack([batch.codes for batch in seen]), encoder.encode(vectors[:60]))
