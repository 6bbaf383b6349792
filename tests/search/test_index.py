import multiprocessing
import os
import pickle
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import faiss
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fewbits as fb

METRICS = ["hamming", "cosine"]


def build(codes, n_bits=None, **options):
    index = fb.Index(n_bits or 8 * codes.shape[-1], **options)
    index.add(codes)
    return index


@pytest.fixture
def codes(rng):
    return rng.integers(256, size=(3000, 8), dtype=np.uint8)


def test_the_last_bit_counts_at_every_length(rng):
    for n_bits in [*range(1, 131), *range(1544, 1569)]:
        bits = np.tile(rng.integers(2, size=n_bits), (2, 1))
        bits[1, -1] ^= 1
        codes = fb.codes.pack(bits)
        index = build(codes[1:], n_bits)
        assert index.search(codes[0], 1)[0].tolist() == [[1]]
        assert index.search_radius(codes[0], 1).distances.tolist() == [1]
        assert index.search_radius(codes[0], 0).rows.size == 0
        assert index.most_similar(codes[0], 1, similarity="hamming")[0].item() == -1
        assert fb.metrics.count_by_distance(codes[:1], [0], codes[1:], [0]).relevant[0, 1] == 1


def test_distances_agree_with_faiss(codes):
    peer = faiss.IndexBinaryFlat(64)
    peer.add(codes)
    assert_array_equal(build(codes).search(codes[:300], 20)[0], peer.search(codes[:300], 20)[0])


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("n_items", "n_queries"), [(3, 2), (0, 2), (3, 0)])
def test_short_results_have_no_filler(codes, metric, n_items, n_queries):
    index = build(codes[:n_items], metric=metric)
    distances, rows = index.search(codes[:n_queries], k=5)
    assert distances.shape == rows.shape == (n_queries, n_items)
    assert (distances.dtype, rows.dtype) == (np.int32 if metric == "hamming" else np.float32, np.int64)
    hits = index.search_radius(codes[:n_queries], 64)
    assert hits.offsets.tolist() == [n_items * query for query in range(n_queries + 1)]
    assert (hits.distances.dtype, hits.rows.dtype) == (distances.dtype, rows.dtype)


@pytest.mark.parametrize("metric", METRICS)
def test_a_filter_that_allows_nothing_finds_nothing(codes, metric):
    index = build(codes, metric=metric)
    assert index.search(codes[:2], allow=np.zeros(len(codes), bool))[1].shape == (2, 0)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("n_threads", [1, 2])
@pytest.mark.parametrize("allow", [None, [True] * 6])
def test_ties_keep_insertion_order(codes, metric, n_threads, allow):
    distances, rows = build(codes[[0] * 6], metric=metric).search(
        codes[0], 3, allow=allow, n_threads=n_threads
    )
    assert (distances.tolist(), rows.tolist()) == ([[0, 0, 0]], [[0, 1, 2]])


def test_heavy_ties_fill_every_place(codes):
    distances, rows = build(np.tile(codes[:10], (150, 1))).search(codes[:10], 100)
    assert not distances.any()
    assert_array_equal(rows, np.arange(1000).reshape(100, 10).T)


def test_a_radius_is_inclusive():
    assert build(np.array([[0b11], [0b111]], np.uint8)).search_radius([0], 2).rows.tolist() == [0]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (np.zeros((2, 2)), "must be uint8, got float64"),
        (np.zeros((2, 2), np.int8), "from_signed_bytes"),
        ([[0, 256]], "must be uint8"),
        (np.zeros((2, 3), np.uint8), r"shape \(n, 2\), got \(2, 3\)"),
        (np.zeros((2, 2, 2), np.uint8), r"shape \(n, 2\)"),
        (np.array([[0, 0], [0, 1]], np.uint8), "row 1 has stray padding bits"),
    ],
)
def test_bad_codes_are_refused_and_change_nothing(bad, message):
    index = build(np.zeros((1, 2), np.uint8), 12)
    for call in (index.add, index.search, lambda queries: index.search_radius(queries, 1)):
        with pytest.raises(ValueError, match=message):
            call(bad)
    assert len(index) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda index, query: index.search(query, 0), "k must be at least 1"),
        (lambda index, query: index.search(query, -1), "k must be at least 1"),
        (lambda index, query: index.search(query, 2.5), "k must be an integer"),
        (lambda index, query: index.search(query, n_threads=0), "n_threads"),
        (lambda index, query: index.search(query, allow=[0, 1, 2]), "boolean mask"),
        (lambda index, query: index.search(query, allow=[True]), "each of the 3 items"),
        (lambda index, query: index.search_radius(query, -1), "radius"),
        (lambda index, query: index.search_radius(query, float("nan")), "radius"),
        (lambda index, query: index.most_similar(query, 1, groups=[0, 1, 2], n_groups=2), "from 0 to 1"),
        (lambda index, query: index.most_similar(query, 1, n_groups=2), "groups"),
        (lambda index, query: index.codes([3]), "from 0 to 2"),
        (lambda index, query: fb.Index(0), "n_bits"),
        (lambda index, query: fb.Index(10**12), "at most"),
        (lambda index, query: fb.Index(8, metric="l2"), "'hamming', 'cosine'"),
        (lambda index, query: fb.Index(8, kind="ternary").add([[[1], [1]]]), "both its"),
    ],
)
def test_bad_options_name_their_cause(codes, call, message):
    with pytest.raises(ValueError, match=message):
        call(build(codes[:3]), codes[0])


def test_any_array_layout_gives_the_same_result(codes, tmp_path):
    np.save(tmp_path / "codes.npy", codes)
    expected = build(codes).search(codes[:5])
    mapped, strided = np.load(tmp_path / "codes.npy", mmap_mode="r"), np.repeat(codes, 2, axis=1)[:, ::2]
    for form in (np.asfortranarray(codes), strided, mapped, codes.tolist()):
        index = fb.Index(64)
        index.add(form)
        assert_array_equal(index.search(form[:5]), expected)


def test_growth_is_geometric_and_a_bulk_add_is_tight(rng):
    for n_bytes in (4, 6, 8, 25):
        codes = rng.integers(256, size=(200_000, n_bytes), dtype=np.uint8)
        assert build(codes).nbytes <= 1.2 * len(codes) * 4 * np.ceil(n_bytes / 4)
    index, sizes = fb.Index(200), set()
    for batch in np.split(codes, 1000):
        index.add(batch)
        sizes.add(index.nbytes)
    assert len(sizes) < 20
    assert_array_equal(index.codes(), codes)


def test_a_snapshot_and_its_original_grow_apart(codes):
    index = build(codes[:5])
    snapshot = index.snapshot()
    index.add(codes[5:9])
    assert snapshot.search(codes[6], 9)[1].shape == (1, 5)
    snapshot.add(codes[9:12])
    assert_array_equal(index.codes(), codes[:9])
    assert_array_equal(snapshot.codes(), codes[np.r_[:5, 9:12]])


def test_a_pickled_index_searches_and_grows(codes):
    index = pickle.loads(pickle.dumps(build(codes[:100], prefix_bits=8)))
    index.add(codes[100:])
    assert_array_equal(index.search(codes[:5], skip_prefix=True), build(codes[:, 1:]).search(codes[:5, 1:]))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_threads_and_a_forked_child_get_the_same_result(codes):
    index = build(np.tile(codes, (20, 1)))
    expected = index.search(codes[:300], n_threads=2)
    with ThreadPoolExecutor(4) as pool:
        for result in pool.map(lambda _: index.search(codes[:300], n_threads=2), range(4)):
            assert_array_equal(result, expected)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: assert_array_equal(index.search(codes[:300], n_threads=2), expected), daemon=True
    )
    child.start()
    child.join(120)
    assert child.exitcode == 0


def test_a_search_sees_whole_batches_while_others_add():
    batch = np.full((77, 8), 5, np.uint8)
    index = build(batch)
    writers = [threading.Thread(target=lambda: [index.add(batch) for _ in range(300)]) for _ in range(2)]
    for writer in writers:
        writer.start()
    while any(writer.is_alive() for writer in writers):
        rows = index.search_radius(batch[0], 0).rows
        assert len(rows) % 77 == 0
        assert_array_equal(rows, np.arange(len(rows)))
    assert len(index) == 77 * 601


def test_it_works_where_no_cache_can_be_written(tmp_path):
    package = shutil.copytree(
        Path(fb.__file__).parent, tmp_path / "fewbits", ignore=lambda *_: ["__pycache__"]
    )
    # A file where the folder should be stops even root, which read-only permissions would not.
    blocked = package / "kernels" / "__pycache__"
    blocked.touch()
    environment = os.environ | dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocked))
    program = (
        "import fewbits as fb; i = fb.Index(8); i.add([[1], [2]]); print(i.search([2], 1)[1], fb.__file__)"
    )
    result = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert result.stdout.startswith(f"[[1]] {package}"), result.stderr
    assert not list(tmp_path.rglob("*.nbc"))
