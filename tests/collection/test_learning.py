"""Refreshing, compacting, and the encoders that can serve."""

import numpy as np
import pytest

import fewbits as fb
from fewbits.collection import learning, writing
from fewbits.collection.label_sets import LabelSets
from fewbits.collection.snapshot import Roster
from fewbits.persistence import to_bytes


def codes_match_encoder(shop):
    [items] = shop.batches(vectors=True)
    differing = np.bitwise_count(items.codes ^ shop.encoder.encode(items.vectors))
    return differing.sum() <= 2  # BLAS may round a value at zero differently in another batch.


def test_it_refreshes_when_the_changes_match_the_size(shop, clusters):
    refreshed = [size for size in range(10, 90, 10) if shop.add(None, *clusters(10)).refreshed]
    assert refreshed == [10, 20, 40, 80]
    shop.add(range(50), *clusters(50))
    shop.delete(range(29))
    assert (shop.info().n_refreshes, shop.info().changes_until_refresh) == (4, 1)
    shop.delete([79])
    assert (shop.info().n_refreshes, shop.info().changes_until_refresh) == (5, 50)
    assert codes_match_encoder(shop)


def test_without_auto_refresh_only_the_first_add_learns(path, clusters):
    shop = fb.Collection.create(path, auto_refresh=False)
    shop.add(None, *clusters(1))
    assert not fb.Collection.open(path).add(None, *clusters(50)).refreshed
    assert shop.encoder.label_bits == 0
    shop.refresh()
    assert shop.encoder.label_bits == 64
    assert codes_match_encoder(shop)
    assert fb.Collection.open(path, auto_refresh=True).add(None, *clusters(60)).refreshed


ENCODERS = [
    fb.DSBOH(32),
    fb.BinaryQuantizer(),
    fb.Encoder(fb.SparseProjection(21, random_state=0), fb.TernaryQuantizer(density=0.5)),
    fb.QuantizerCV(),
    fb.baselines.ITQ(16),
    fb.baselines.HMOH(16),
]


@pytest.mark.parametrize("encoder", ENCODERS, ids=lambda encoder: type(encoder).__name__)
def test_any_encoder_serves_from_the_first_item(path, clusters, encoder):
    shop = fb.Collection.create(path, encoder)
    vectors, labels = clusters(200)
    shop.add(["first"], vectors[:1])
    assert shop.search(vectors[0]).ids == [["first"]]
    shop.add(None, vectors[1:], [None, ["c2", "other"], *labels[3:]])
    shop = fb.Collection.open(path)
    assert shop.info().encoder.startswith(type(encoder).__name__)
    assert codes_match_encoder(shop)
    assert shop.search(vectors[0], k=1).ids == [["first"]]
    assert shop.search(vectors[0], rank="learned").distances[0, 0] == 0
    assert shop.classify(vectors[3:]).labels == labels[3:]


def test_a_stand_in_is_declared_and_a_bad_parameter_is_not_hidden(path, clusters):
    shop = fb.Collection.create(path, fb.DSBOH(32))
    shop.add(None, clusters(30)[0])
    assert shop.info().encoder.startswith("random rotations, until DSBOH")
    with pytest.raises(ValueError, match="n_bits"):
        fb.Collection.create(path.with_name("early"), fb.DSBOH(0))
    late = fb.Collection.create(path.with_name("late"), fb.Encoder(fb.TernaryQuantizer(density=7)))
    with pytest.raises(ValueError, match="density"):
        late.add(None, *clusters(30))
    assert len(late) == 0


def test_a_fitted_encoder_serves_until_a_refresh_and_a_frozen_one_for_good(path, clusters):
    vectors, labels = clusters(200)
    hasher = fb.OnlineHasher(random_state=0).fit(vectors, labels)
    fitted, frozen = fb.Collection.create(path, hasher), fb.Collection.create(f"{path}2", hasher.freeze())
    for shop in (fitted, frozen):
        shop.add(range(5), vectors[:5], labels[:5])
        assert np.array_equal(shop.get(range(5)).codes, hasher.encode(vectors[:5]))
    fitted.refresh()
    assert not np.array_equal(fitted.get(range(5)).codes, hasher.encode(vectors[:5]))
    with pytest.raises(ValueError, match="frozen encoder"):
        frozen.refresh()
    assert frozen.audit().accuracy is None


def test_codes_alone_make_a_tiny_file(path, clusters):
    vectors, labels = clusters(6000)
    with pytest.raises(ValueError, match="needs a fitted encoder"):
        fb.Collection.create(path, keep_vectors=False)
    shop = fb.Collection.create(path, fb.DSBOH(64, random_state=0).fit(vectors, labels), keep_vectors=False)
    shop.add(None, vectors, labels)
    shop.delete(["0"])
    shop.compact()
    report = shop.audit()
    assert (report.disk_bytes < 25, report.recall) == (True, None)
    assert shop.get(["1"]).vectors is None
    assert shop.search(vectors[1]).distances.dtype == np.int32
    assert shop.classify(vectors[:50]).labels == labels[:50]
    with pytest.raises(ValueError, match="keeps no vectors"):
        shop.search(vectors[1], rank="cosine")


@pytest.mark.parametrize("n_deleted", [40, 240])
def test_compact_leaves_no_trace_of_deleted_items(shop, path, clusters, n_deleted):
    vectors, labels = clusters(240)
    ids = [f"secret-{row}" if row < n_deleted else f"kept-{row}" for row in range(240)]
    for start in range(0, 240, 30):
        part = slice(start, start + 30)
        shop.add(
            ids[part],
            vectors[part],
            [[label, each] for label, each in zip(labels[part], ids[part], strict=True)],
        )
    shop.delete(ids[:n_deleted])
    assert vectors[0, :2].tobytes() in path.read_bytes()
    shop.compact()
    contents = path.read_bytes()
    assert b"secret" not in contents
    assert not any(pair.tobytes() in contents for pair in vectors[:n_deleted].reshape(-1, 2))
    # The encoder, anchors and all, is that of a collection that never met them.
    fresh = fb.Collection.create(f"{path}2")
    fresh.add(
        ids[n_deleted:], vectors[n_deleted:], [[*pair] for pair in zip(labels, ids, strict=True)][n_deleted:]
    )
    assert to_bytes(shop.encoder) == to_bytes(fresh.encoder)
    assert len(contents) <= fresh.path.stat().st_size + 8192
    shop.add(["again"], vectors[:1])
    assert shop.search(vectors[0], k=1).ids == [["again"]]


def test_endless_replacing_does_not_grow_the_file(path, clusters, monkeypatch):
    monkeypatch.setattr(writing, "_MIN_ROWS_TO_RECLAIM", 0)
    shop = fb.Collection.create(path, fb.BinaryQuantizer())
    for _ in range(30):
        vectors, labels = clusters(20)
        shop.add(range(20), vectors, labels)
        assert shop.info().n_deleted <= 20
        assert shop.search(vectors[:1], k=1).ids == [["0"]]
    assert codes_match_encoder(shop)


def test_the_sample_is_bounded_live_and_stratified():
    numbers = np.repeat(np.arange(4, dtype=np.uint32), [1000, 300, 5, 50])
    roster = Roster(numbers != 3, numbers, LabelSets(), 4)
    rows = learning.stratified_sample(roster, 105)
    assert len(set(rows)) == 105
    assert np.bincount(numbers[rows], minlength=4).tolist() == [50, 50, 5, 0]


def test_a_label_for_each_item_does_not_swamp_the_classes(path, clusters, monkeypatch):
    monkeypatch.setattr(learning, "_MAX_CLASSES", 6)
    vectors, labels = clusters(120)
    plain, tagged = fb.Collection.create(path), fb.Collection.create(f"{path}2")
    plain.add(None, vectors, labels)
    tagged.add(None, vectors, [[label, f"sku-{row}"] for row, label in enumerate(labels)])
    assert np.array_equal(tagged.encoder.encode(vectors), plain.encoder.encode(vectors))
    assert tagged.search(vectors[0], labels="sku-7").ids == [["7"]]


@pytest.mark.parametrize("hasher", [fb.OnlineHasher(), fb.DSBOH()], ids=repr)
def test_a_fitted_hasher_keeps_its_labels_until_the_items_have_some(path, clusters, monkeypatch, hasher):
    monkeypatch.setattr(learning, "_ASSUMED_TRAINING_ROWS", 20)
    vectors, labels = clusters(60)
    shop = fb.Collection.create(path, hasher.fit(vectors, labels))
    assert not shop.add(range(30), vectors[:30]).refreshed
    shop.delete([0])
    shop.compact()
    assert to_bytes(shop.encoder) == to_bytes(hasher.freeze())
    assert codes_match_encoder(shop)
    assert shop.add(range(30, 60), vectors[30:], labels[30:]).refreshed
