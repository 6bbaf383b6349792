"""Searching, classifying and auditing."""

import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import fewbits as fb
from fewbits.collection import audit, classifying
from fewbits.collection.searching import Request

RANKS = ["cosine", "learned"]


@pytest.mark.parametrize("rank", RANKS)
def test_a_deleted_item_never_appears(shop, rank):
    shop.add(list("abcd"), np.eye(4) + 0.1)
    shop.delete(["a"])
    [ids] = shop.search(np.eye(4)[2] + 0.1, rank=rank).ids
    assert ids[0] == "c"
    assert sorted(ids) == ["b", "c", "d"]


@pytest.mark.parametrize("rank", RANKS)
def test_a_filter_keeps_the_distances(shop, clusters, rank):
    vectors, labels = clusters(100)
    labels[5], labels[50], labels[99] = "x", ["x", "c0"], "x"
    shop.add(range(100), vectors, labels)
    everything, some = (
        shop.search(vectors[0], 100, rank=rank),
        shop.search(vectors[0], 5, labels=["x"], rank=rank),
    )
    distances = dict(zip(everything.ids[0], everything.distances[0], strict=True))
    assert sorted(some.ids[0]) == ["5", "50", "99"]
    assert some.distances[0].tolist() == [distances[each] for each in some.ids[0]]
    assert shop.search(vectors[0], labels="x", rank=rank).ids == some.ids
    for nothing in ([], ["nobody"]):
        assert shop.search(vectors[:2], labels=nothing, rank=rank).distances.shape == (2, 0)


@pytest.mark.parametrize("cache_bytes", [0, 40_000, 1 << 30])
@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.uint8])
def test_reranking_is_the_exact_order_of_the_shortlist(path, rng, cache_bytes, dtype):
    vectors, queries = (100 * rng.random((1500, 40))).astype(dtype), rng.random((20, 40))
    labels = np.arange(1500) % 3
    shop = fb.Collection.create(path, fb.OnlineHasher(192, n_anchors=20), cache_bytes=cache_bytes)
    shop.add(range(1400), vectors[:1400], labels[:1400])
    shop.search(queries)
    shop.add(range(1400, 1500), vectors[1400:], labels[1400:])
    shop.delete(range(0, 1500, 7))
    allowed = np.flatnonzero((labels > 0) & (np.arange(1500) % 7 > 0))
    bits = [fb.codes.unpack(shop.encoder.encode(part), 192)[:, 64:] for part in (queries, vectors[allowed])]
    shortlists = allowed[np.argsort(cdist(*bits, "hamming"), kind="stable")[:, :60]]
    exact = np.take_along_axis(cdist(queries, vectors.astype(float), "cosine"), shortlists, 1)
    hits = shop.search(queries, k=5, labels=[1, 2], shortlist=60)
    assert np.array_equal(np.array(hits.ids, int), np.take_along_axis(shortlists, exact.argsort(), 1)[:, :5])
    np.testing.assert_allclose(hits.distances, np.sort(exact)[:, :5], atol=1e-6)


def test_learned_ranking_is_hamming_order_over_all_bits(shop, clusters):
    vectors, labels = clusters(200)
    shop.add(range(200), vectors, labels)
    bits = fb.codes.unpack(shop.encoder.encode(vectors), 256)
    distances = (256 - bits[:9] @ bits.T) / 2
    hits = shop.search(vectors[:9], rank="learned")
    assert np.array_equal(np.array(hits.ids, int), distances.argsort(kind="stable")[:, :10])
    assert np.array_equal(hits.distances, np.sort(distances)[:, :10])


def test_ties_zeros_and_extreme_magnitudes(shop):
    shop.add(["zero", "huge", "tiny", "twin", "back"], [[0, 0], [3e38, 3e38], [1e-44, 0], [5, 0], [-1, 0]])
    hits = shop.search([[1e-30, 0], [0, 0]])
    assert hits.ids[0] == ["tiny", "twin", "huge", "zero", "back"]
    np.testing.assert_allclose(hits.distances, [[0, 0, 1 - 0.5**0.5, 1, 2], [1] * 5], atol=1e-6)


@pytest.mark.parametrize("rank", RANKS)
def test_nothing_to_find_has_the_usual_types(shop, rank):
    empty = shop.search([[1, 2]], rank=rank)
    shop.add(["a"], [[1, 2]])
    no_queries, usual = shop.search([], rank=rank), shop.search([1, 2], rank=rank)
    assert (empty.ids, empty.labels, no_queries.ids, usual.ids) == ([[]], [[]], [], [["a"]])
    assert empty.distances.dtype == no_queries.distances.dtype == usual.distances.dtype


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "k must be at least 1"),
        ({"rank": "best"}, "rank must be one of"),
        ({"shortlist": 9}, "shortlist must be at least 10"),
        ({"shortlist": 50, "rank": "learned"}, "applies only"),
        ({"queries": [1, 2, 3]}, "must have 2 features"),
        ({"queries": [1, np.inf]}, "row 0 has infinity"),
    ],
)
def test_bad_searches(shop, options, message):
    shop.add(["a"], [[1, 2]])
    with pytest.raises(ValueError, match=message):
        shop.search(**{"queries": [1, 2]} | options)


def test_classify_is_knec_on_cosine_and_label_bits(shop, rng):
    vectors, queries = rng.normal(size=(90, 8)), rng.normal(size=(40, 8))
    labels = [[f"c{c}" for c in rng.choice(5, rng.integers(3), replace=False)] for _ in range(88)] + [
        ["rare"]
    ] * 2
    shop.add(range(90), vectors, labels)
    cosines = 1 - cdist(queries, vectors, "cosine")
    bits = [fb.codes.unpack(shop.encoder.encode(part), 256)[:, :64] for part in (queries, vectors)]
    similarities = cosines + classifying._LABEL_WEIGHT * bits[0] @ bits[1].T / 64
    answers = shop.classify(queries)
    for query, (label, score) in enumerate(zip(answers.labels, answers.scores, strict=True)):
        order = np.argsort(-similarities[query])
        nearest = {name: [row for row in order if name in labels[row]][:5] for name in shop.info().labels}
        assert label == max(nearest, key=lambda name: similarities[query, nearest[name]].mean())
        own = cosines[query, nearest.pop(label)]
        lead = own.mean() - max(cosines[query, rows].mean() for rows in nearest.values())
        assert score == pytest.approx(own.max() + classifying._LEAD_WEIGHT * lead, abs=1e-5)


def test_a_new_class_is_served_before_any_refresh(shop, clusters):
    shop.add(None, *clusters(300, range(5)))
    assert not shop.add(["new"], *clusters(1, [5])).refreshed
    queries, labels = clusters(10, [5])
    assert shop.classify(queries).labels == labels
    assert shop.search(queries, k=1).ids == [["new"]] * 10


@pytest.mark.parametrize("keep_vectors", [True, False])
def test_reject_is_calibrated_on_known_items(path, clusters, keep_vectors):
    vectors, labels = clusters(1000, range(4))
    encoder = fb.OnlineHasher(random_state=0).fit(vectors, labels)
    shop = fb.Collection.create(path, encoder, keep_vectors=keep_vectors)
    shop.add(None, vectors, labels)
    known, unknown = clusters(2000, range(4))[0], clusters(200, [4, 5])[0]
    for reject in (0.05, 0.3):
        assert shop.classify(known, reject=reject).labels.count(None) / 2000 == pytest.approx(reject, rel=0.4)
    assert shop.classify(unknown, reject=0.05).labels.count(None) > 190
    assert None not in shop.classify(unknown).labels
    shop.add(None, *clusters(400, [4, 5]))
    assert shop.classify(unknown, reject=0.05).labels.count(None) < 30


def test_classify_says_what_it_lacks(shop):
    shop.add(["a"], [[1, 0]])
    with pytest.raises(ValueError, match="no labelled items"):
        shop.classify([1, 0])
    shop.add(["b"], [[0, 1]], ["x"])
    assert shop.classify([1, 0]).labels == ["x"]
    with pytest.raises(ValueError, match="two items or more"):
        shop.classify([1, 0], reject=0.05)
    shop.add(["c", "d"], [[0.1, 1], [0.2, 1]], ["x", "x"])
    assert shop.classify([[1, 0], [0.1, 1]], reject=0.05).labels == [None, "x"]


def test_audit_is_not_fooled_by_memorised_labels(shop, path, rng):
    vectors, labels = rng.normal(size=(500, 32)), rng.integers(5, size=500)
    shop.add(None, vectors, labels)
    before = path.read_bytes()
    report = shop.audit()
    assert np.mean(np.array(shop.classify(vectors).labels, int) == labels) > 0.8
    assert max(report.accuracy, report.float_accuracy, report.learned_precision) < 0.35
    assert (report.n_queries, report.code_bytes, report.float_bytes) == (100, 32, 128)
    assert report.disk_bytes == len(before) / 500
    assert shop.audit(shortlist=10).recall < report.recall <= shop.audit(shortlist=400).recall == 1
    assert path.read_bytes() == before


def test_audit_finds_the_exact_neighbours(shop, clusters, rng):
    vectors, labels = clusters(200)
    shop.add(range(200), vectors, [label if row % 2 else None for row, label in enumerate(labels)])
    shop.delete(range(20))
    roster, queries = shop._snapshot().roster, rng.normal(size=(9, 24)).astype(np.float32)
    _, rows, voters = audit._exact_search(queries, roster, 7, iter([vectors[:70], vectors[70:]]))
    order = cdist(queries, vectors[20:], "cosine").argsort() + 20
    assert np.array_equal(rows, order[:, :7])
    assert np.array_equal(voters, order[order % 2 == 1].reshape(9, -1)[:, :5])
    assert shop.audit().accuracy == shop.audit().float_accuracy == 1


def test_reading_imports_no_scikit_learn(shop, path, clusters):
    shop.add(None, *clusters(600))
    script = (
        "import sys, fewbits as fb; shop = fb.Collection.open(sys.argv[1]); query = [1.0] * 24;"
        "shop.search(query); shop.classify(query, reject=0.05); shop.add(None, query);"
        "sys.exit('sklearn' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script, path], check=False).returncode == 0


@pytest.mark.parametrize("encoder", [fb.TernaryQuantizer(density=1.0), fb.BinaryQuantizer()], ids=repr)
def test_a_quantizer_votes_by_codes_only_where_they_beat_the_vectors(tmp_path, rng, encoder):
    labels = np.arange(400) % 4
    glare = np.hstack([rng.choice([-1, 1], (4, 40))[labels], 100 * rng.normal(size=(400, 8))])
    angles = labels * np.pi / 16 + 0.01 * rng.normal(size=400)
    for name, vectors in {"glare": glare, "fan": np.column_stack([np.cos(angles), np.sin(angles)])}.items():
        shop = fb.Collection.create(tmp_path / name, encoder)
        shop.add(None, vectors[:300], labels[:300])
        assert shop.classify(vectors[300:]).labels == list(map(str, labels[300:]))
        assert shop.audit().accuracy == 1


@pytest.mark.parametrize("encoder", [None, fb.TernaryQuantizer()], ids=repr)
def test_items_stored_twice_do_not_make_reject_stricter(path, clusters, encoder):
    shop, (vectors, labels) = fb.Collection.create(path, encoder), clusters(900)
    for _ in range(2):
        shop.add(None, vectors[:300], labels[:300])
        assert 0.01 < shop.classify(vectors[300:], reject=0.05).labels.count(None) / 600 < 0.1


def test_the_default_shortlist_grows_with_the_items():
    request = Request.checked(10, None, None, None)
    sizes = [request.n_candidates(10**power) for power in (1, 2, 4, 6, 7, 8)]
    assert sizes == [10, 100, 400, 4000, 12_649, 40_000]
