"""Exact search beside faiss's IndexBinaryFlat: the better of its two modes, same threads, same run."""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import faiss
import numpy as np
from sklearn.datasets import make_blobs

import fewbits as fb
from benchmarks.timing import best_time
from fewbits.cli.output import print_table

N_QUERIES = 256
WORK = ("top-10", "top-100", "top-1000", "one-query", "eight-queries", "radius", "filter-1%", "filter-50%")
CALLS = {"one-query": 16, "eight-queries": 2}  # Among which 16 queries are shared out.


def random_codes(n_rows: int, n_bits: int) -> np.ndarray:
    return np.random.default_rng(0).integers(256, size=(n_rows, n_bits // 8), dtype=np.uint8)


def learned_codes(n_rows: int, n_bits: int) -> np.ndarray:
    """Supervised codes of a hundred overlapping classes. They tie heavily."""
    X, y = make_blobs(n_rows, 32, centers=100, cluster_std=5, random_state=0)
    return fb.OnlineHasher(n_bits, label_bits=n_bits, random_state=0).fit(X[:20_000], y[:20_000]).encode(X)


def peer_modes(peer: Any, search: Callable[[], Any]) -> Iterator[tuple[float, Any]]:
    for peer.use_heap in (True, False):
        yield best_time(search, budget=0.2)


def compare(
    work: str, index: fb.Index, peer: Any, queries: np.ndarray, n_threads: int
) -> tuple[float, float]:
    """Our seconds and faiss's, once the distances are seen to agree."""
    search = partial(index.search, n_threads=n_threads)
    if work == "radius":
        radius = int(np.median(search(queries, 10)[0][:, -1]))
        ours, hits = best_time(lambda: index.search_radius(queries, radius, n_threads=n_threads))
        theirs, (offsets, distances, _) = best_time(lambda: peer.range_search(queries, radius + 1), 0.2)
        np.testing.assert_array_equal(hits.offsets, offsets)
        by_query = np.concatenate([np.sort(part) for part in np.split(distances, hits.offsets[1:-1])])
        np.testing.assert_array_equal(hits.distances, by_query)
        return ours, theirs

    k, allow, options = 10, None, {}
    if work.startswith("top-"):
        k = min(int(work.removeprefix("top-")), len(index))
    elif work.startswith("filter-"):
        allow = np.random.default_rng(1).permutation(len(index)) < len(index) * int(work[7:-1]) / 100
        bitmap = np.packbits(allow, bitorder="little")
        options = {"params": faiss.SearchParameters(sel=faiss.IDSelectorBitmap(bitmap))}
    calls = np.split(queries[:16], CALLS[work]) if work in CALLS else [queries]
    ours, found = best_time(lambda: [search(batch, k, allow=allow)[0] for batch in calls])
    theirs, distances = min(
        peer_modes(peer, lambda: [peer.search(batch, k, **options)[0] for batch in calls]),
        key=lambda timed: timed[0],
    )
    np.testing.assert_array_equal(found, distances)
    return ours / len(calls), theirs / len(calls)


def build(codes: np.ndarray) -> fb.Index:
    index = fb.Index(8 * codes.shape[1])
    index.add(codes)
    return index


def run_case(make: Callable[..., np.ndarray], n_rows: int, n_bits: int, options: argparse.Namespace) -> None:
    queries, codes = np.split(make(n_rows + N_QUERIES, n_bits), [N_QUERIES])
    seconds, index = best_time(lambda: build(codes), budget=0.1, least_runs=4)
    peer = faiss.IndexBinaryFlat(n_bits)
    peer.add(codes)
    rows = []
    for work, n_threads in product(options.work, options.threads):
        faiss.omp_set_num_threads(n_threads)
        ours, theirs = compare(work, index, peer, queries, n_threads)
        rows.append([work, n_threads, 1000 * ours, 1000 * theirs, f"{theirs / ours:.1f}x"])
    title = (
        f"{n_rows:,} {make.__name__.replace('_', ' ')} of {n_bits} bits: built at "
        f"{codes.nbytes / seconds / 1e6:,.0f} MB/s, held in {index.nbytes / codes.nbytes:.2f}x their bytes"
    )
    print_table(["work", "threads", "fewbits ms", "faiss ms", "ratio"], rows, title)
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bits", type=int, nargs="+", default=[48, 64, 200, 256, 768, 1024])
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 1_000_000])
    parser.add_argument("--codes", nargs="+", choices=["random", "learned"], default=["random", "learned"])
    parser.add_argument("--work", nargs="+", choices=WORK, default=WORK)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    options = parser.parse_args()
    print(f"faiss {faiss.__version__} ({faiss.get_compile_options().strip()}); {N_QUERIES} queries a batch")
    for kind, n_rows, n_bits in product(options.codes, options.rows, options.bits):
        run_case(random_codes if kind == "random" else learned_codes, n_rows, n_bits, options)


if __name__ == "__main__":
    main()
