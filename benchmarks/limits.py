"""How near the scans come to the CPU's limits: the time for each plane added, and beside a bare read."""

from functools import partial

import numba
import numpy as np

import fewbits as fb
from benchmarks.search import N_QUERIES, random_codes
from benchmarks.timing import best_time
from fewbits.cli.output import print_table
from fewbits.kernels.emit import LANES
from fewbits.kernels.plan import plan_steps

N_ROWS = 1_000_000


@numba.njit
def count_planes(picked: np.ndarray, n_blocks: int, n_planes: int) -> int:
    steps, _ = plan_steps(picked, n_blocks, n_planes)
    return (steps["stop"] - steps["start"]).sum()


@numba.njit
def read(words: np.ndarray) -> int:
    return words.sum()


def measure(n_bits: int) -> list[object]:
    queries, codes = np.split(random_codes(N_ROWS + N_QUERIES, n_bits), [N_QUERIES])
    index = fb.Index(n_bits)
    index.add(codes)
    blocks, search = index._sliced.blocks, partial(index.search, n_threads=1)
    mostly_ones = 2 * np.bitwise_count(queries).sum(axis=1, keepdims=True) > n_bits
    n_planes = count_planes(np.where(mostly_ones, ~queries, queries), *blocks.shape[:2]) / N_QUERIES
    hamming, cosine = (
        1e9 * best_time(call)[0] / N_QUERIES / len(blocks)
        for call in (partial(search, queries), partial(index.most_similar, queries, 10, n_threads=1))
    )
    one = best_time(lambda: [search(query) for query in queries[:16]])[0] / 16
    return [
        n_bits,
        round(n_planes),
        hamming,
        cosine,
        f"{best_time(partial(read, blocks.ravel()))[0] / one:.0%}",
    ]


if __name__ == "__main__":
    headings = ["bits", "planes added", "Hamming ns", "cosine ns", "one query, share of a bare read"]
    title = f"For one query of a batch and one block of {LANES} codes"
    print_table(headings, [measure(n_bits) for n_bits in (64, 256, 1024)], title)
