"""Seeded property tests that hold every scan to a plain NumPy count. test_cpu_levels.py runs them again."""

import numpy as np
import pytest

import fewbits as fb
from fewbits.index import scan

# Lengths on both sides of each counter depth and word boundary.
LENGTHS = [1, 7, 32, 56, 57, 64, 65, 120, 200, 256, 504, 505, 1024, 2040, 2100]


def draw(rng, n, n_bits, kind):
    """Rows of every density, with some repeated, some empty and some full."""
    values = (rng.random((n, n_bits)) < rng.choice([0, 0.05, 0.5, 0.5, 0.5, 0.95, 1], (n, 1))).astype(float)
    if kind == "ternary":
        values *= rng.choice([-1, 1], (n, n_bits))
    return values[rng.integers(n, size=n)]


def naive_hamming(queries, items):
    sides = [(1.0 * (sign * queries > 0), 1.0 * (sign * items > 0)) for sign in (1, -1)]
    return sum(q @ (1 - x).T + (1 - q) @ x.T for q, x in sides).astype(int)


def naive_similarity(queries, items, name):
    if name == "hamming":
        return -naive_hamming(queries, items).astype(np.float32)
    if name == "pearson":
        queries, items = (x * x.shape[1] - x.sum(axis=1, keepdims=True) for x in (queries, items))
    products = queries @ items.T
    if name != "inner":
        products /= np.maximum(np.outer(np.linalg.norm(queries, axis=1), np.linalg.norm(items, axis=1)), 1e-9)
    return products.astype(np.float32)


def make_case(rng, n_bits, kind, metric="hamming"):
    items = draw(rng, rng.integers(1, 1400), n_bits, kind)
    queries = np.vstack([draw(rng, rng.integers(1, 12), n_bits, kind), items[:2]])
    prefix = int(rng.integers(n_bits)) * int(rng.integers(2))
    index = fb.Index(n_bits, kind=kind, metric=metric, prefix_bits=prefix)
    for batch in np.split(fb.codes.pack(items, kind), np.sort(rng.integers(len(items), size=3))):
        index.add(batch)
    share = rng.choice([1, 0.5, 0.005])
    allow = rng.random(len(items)) < share
    skip = bool(rng.integers(2))
    options = {"allow": None if share == 1 else allow, "skip_prefix": skip, "n_threads": rng.integers(1, 4)}
    start = prefix * skip
    return index, fb.codes.pack(queries, kind), options, queries[:, start:], items[:, start:], allow


def check_searches(rng, index, codes, options, truth, allow):
    order = np.flatnonzero(allow)[np.argsort(truth[:, allow], axis=1, kind="stable")]
    ranked = np.take_along_axis(truth, order, axis=1)
    for k in (1, 10, 300, 5000):
        distances, rows = index.search(codes, k, **options)
        np.testing.assert_array_equal(rows, order[:, :k])
        np.testing.assert_array_equal(distances, ranked[:, :k])
    for radius in (0, rng.choice(truth.ravel()).item(), 10**9):
        offsets, distances, rows = index.search_radius(codes, radius, **options)
        np.testing.assert_array_equal(np.diff(offsets), (ranked <= radius).sum(axis=1))
        np.testing.assert_array_equal(rows, order[ranked <= radius])
        np.testing.assert_array_equal(distances, ranked[ranked <= radius])


@pytest.fixture(params=["whole", "split"])
def _tasks(request, monkeypatch):
    """Also cut small searches as large ones are cut: among threads, into ranges of rows and query tiles."""
    if request.param == "split":
        monkeypatch.setattr(scan, "_THREAD_WORK", 1)
        monkeypatch.setattr(scan, "_TASK_WORK", 3_000_000)
        monkeypatch.setattr(scan, "_TASK_BYTES", 300)


@pytest.mark.usefixtures("_tasks")
@pytest.mark.parametrize("n_bits", LENGTHS)
@pytest.mark.parametrize("kind", ["binary", "ternary"])
@pytest.mark.parametrize("metric", ["hamming", "cosine"])
def test_search_matches_a_plain_count(n_bits, kind, metric):
    rng = np.random.default_rng([n_bits, len(kind), len(metric), scan._THREAD_WORK])
    index, codes, options, queries, items, allow = make_case(rng, n_bits, kind, metric)
    truth = (
        naive_hamming(queries, items) if metric == "hamming" else 1 - naive_similarity(queries, items, metric)
    )
    check_searches(rng, index, codes, options, truth, allow)


@pytest.mark.usefixtures("_tasks")
@pytest.mark.parametrize("n_bits", [3, 64, 300, 2100])
@pytest.mark.parametrize("kind", ["binary", "ternary"])
@pytest.mark.parametrize("similarity", ["cosine", "inner", "pearson", "hamming"])
def test_top_k_of_each_group_matches_a_plain_count(n_bits, kind, similarity):
    rng = np.random.default_rng([n_bits, len(kind), len(similarity), scan._THREAD_WORK])
    index, codes, options, queries, items, allow = make_case(rng, n_bits, kind)
    groups = rng.choice(4, len(items), p=[0.6, 0.397, 0.003, 0])
    found, rows = index.most_similar(codes, 6, groups=groups, n_groups=4, similarity=similarity, **options)
    truth = naive_similarity(queries, items, similarity)
    for group in range(4):
        members = np.flatnonzero(allow & (groups == group))
        best = members[np.argsort(-truth[:, members], axis=1, kind="stable")[:, :6]]
        n_found = best.shape[1]
        np.testing.assert_array_equal(rows[:, group, :n_found], best)
        np.testing.assert_array_equal(found[:, group, :n_found], np.take_along_axis(truth, best, axis=1))
        assert (rows[:, group, n_found:] == -1).all()
        assert (found[:, group, n_found:] == -np.inf).all()


@pytest.mark.parametrize(
    ("n_bits", "n_items", "k"), [(40, 1500, 1), (40, 1500, 16), (40, 1500, 17), (2100, 1500, 3)]
)
def test_many_alike_queries_rank_each_group_correctly(rng, n_bits, n_items, k):
    items = draw(rng, n_items, n_bits, "ternary")
    queries = np.vstack([draw(rng, 10, n_bits, "ternary"), rng.choice([-1, 1], (33, n_bits), p=[0.1, 0.9])])
    groups, allow = np.sort(rng.integers(3, size=n_items)), rng.random(n_items) < 0.9
    index = fb.Index(n_bits, kind="ternary")
    index.add(fb.codes.pack(items, "ternary"))
    found, rows = index.most_similar(
        fb.codes.pack(queries, "ternary"), k, groups=groups, n_groups=3, allow=allow, n_threads=1
    )
    truth = naive_similarity(queries, items, "cosine")
    for group in range(3):
        members = np.flatnonzero(allow & (groups == group))
        best = members[np.argsort(-truth[:, members], axis=1, kind="stable")[:, :k]]
        np.testing.assert_array_equal(rows[:, group], best)
        np.testing.assert_array_equal(found[:, group], np.take_along_axis(truth, best, axis=1))


@pytest.mark.parametrize("n_queries", [1, 2, 5])
def test_few_queries_over_more_codes_than_the_cache_holds(rng, n_queries):
    items, queries = draw(rng, 5000, 1024, "binary"), draw(rng, n_queries, 1024, "binary")
    queries[0] = rng.integers(2, size=1024)
    for metric in ("hamming", "cosine"):
        index = fb.Index(1024, metric=metric)
        index.add(fb.codes.pack(items))
        truth = (
            naive_hamming(queries, items)
            if metric == "hamming"
            else 1 - naive_similarity(queries, items, metric)
        )
        check_searches(rng, index, fb.codes.pack(queries), {"n_threads": 1}, truth, np.ones(len(items), bool))


@pytest.mark.parametrize("n_bits", [5, 16, 64, 300, 4200])
@pytest.mark.parametrize("kind", ["binary", "ternary"])
def test_counts_by_distance_match_a_plain_count(rng, n_bits, kind):
    queries, items = draw(rng, 9, n_bits, kind), draw(rng, 1031, n_bits, kind)
    query_labels, labels = rng.random((9, 5)) < 0.3, rng.random((1031, 5)) < 0.3
    pack = fb.codes.pack
    counts = fb.metrics.count_by_distance(pack(queries, kind), query_labels, pack(items, kind), labels)
    width = counts.totals.shape[1]
    for number, distances in enumerate(naive_hamming(queries, items)):
        relevant = labels @ query_labels[number]
        np.testing.assert_array_equal(counts.totals[number], np.bincount(distances, minlength=width))
        np.testing.assert_array_equal(
            counts.relevant[number], np.bincount(distances[relevant], minlength=width)
        )


@pytest.mark.parametrize("n_bits", LENGTHS)
def test_codes_come_back_unchanged(rng, n_bits):
    codes = fb.codes.pack(draw(rng, 700, n_bits, "ternary"), "ternary")
    index = fb.Index(n_bits, kind="ternary")
    for batch in np.split(codes, [1, 63, 64, 256, 513]):
        index.add(batch)
    np.testing.assert_array_equal(index.codes(), codes)
    np.testing.assert_array_equal(index.codes([[699, 0]]), codes[None, [699, 0]])


@pytest.mark.parametrize("n_bits", [64, 1100])
def test_many_queries_over_many_blocks_pair_up_correctly(rng, n_bits):
    items, queries = draw(rng, 9000, n_bits, "binary"), draw(rng, 41, n_bits, "binary")
    index = fb.Index(n_bits)
    index.add(fb.codes.pack(items))
    truth = naive_hamming(queries, items)
    check_searches(rng, index, fb.codes.pack(queries), {"n_threads": 1}, truth, np.ones(len(items), bool))


@pytest.mark.parametrize("n_bits", [20, 300])
def test_a_nearer_cluster_displaces_earlier_hits(rng, n_bits):
    flips = np.repeat([0.5, 0.3, 0.5, 0.1, 0.02, 0.1], 400)[:, None]
    queries = 1.0 * (rng.random((2, n_bits)) < [[0.2], [0.8]])
    items = np.vstack([np.abs(query - (rng.random((len(flips), n_bits)) < flips)) for query in queries])
    index, allow = fb.Index(n_bits), rng.random(len(items)) < 0.7
    index.add(fb.codes.pack(items))
    check_searches(rng, index, fb.codes.pack(queries), {"allow": allow}, naive_hamming(queries, items), allow)


def test_items_that_come_ever_nearer_overflow_nothing(rng):
    items = np.repeat(np.tri(64)[::-1], 100, axis=0)
    queries = np.vstack([np.zeros(64), draw(rng, 2, 64, "binary")])
    index = fb.Index(64)
    index.add(fb.codes.pack(items))
    truth = naive_hamming(queries, items)
    check_searches(rng, index, fb.codes.pack(queries), {}, truth, np.ones(len(items), bool))
