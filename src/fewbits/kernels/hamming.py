"""Exact Hamming search over bit-sliced blocks: top-k and radius in one scan.

Over n bits, ``distance(q, x) = ones(q) + n - score`` with ``score = zeros(x) + 2 * |q & x|``. The scan starts
from the stored zeros(x), adds only the planes where q has a one, and compares a whole block's scores with the
query's bound at once. A query that is mostly ones is inverted, so at most half of the planes are read.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.kernels.emit import LANES, WORDS
from fewbits.kernels.hits import QUERY, SPREAD_PLANES, log_hits, make_room, set_bound, sort_hits
from fewbits.kernels.jit import inner_loop, kernel, subroutine
from fewbits.kernels.layout import allocate_planes
from fewbits.kernels.packed import count_under
from fewbits.kernels.plan import SPARE_SLOT, START_SLOT, count_slots, plan_steps, take_step
from fewbits.kernels.planes import load_counter, mark_at_least, store_counter

Array = NDArray[Any]

_N_SCRATCH = 2 + SPREAD_PLANES  # After the marks and the eligible codes.


@subroutine
def _start_queries(codes: Array, mask: Array, radius: int) -> tuple[Array, Array]:
    """Each query's state, and the planes that it adds as the bits of a code."""
    n_bits = count_under(mask, mask)
    queries, picked = np.empty(len(codes), QUERY), np.empty(codes.shape, np.uint8)
    for number in range(len(codes)):
        query, n_ones = queries[number], count_under(codes[number], mask)
        query.invert = -1 if 2 * n_ones > n_bits else 0
        query.origin = n_bits - n_ones if query.invert else n_bits + n_ones
        query.limit, query.n_nearer = min(radius, n_bits) + 1, 0
        set_bound(query, len(query.bound))
        for byte in range(len(mask)):
            picked[number, byte] = (codes[number, byte] ^ query.invert) & mask[byte]
    return queries, picked


@inner_loop
def _scan(
    blocks: Array,
    first_block: int,
    n_rows: int,
    allowed: Array,
    zeros_at: int,
    like: tuple[int, ...],
    queries: Array,
    steps: Array,
    picks: Array,
    k: int,
    histograms: Array,
    log: Array,
    n_logged: int,
    planes: Array,
) -> tuple[int, int]:
    """Scan blocks while the log has room. Returns the next block and the length of the log."""
    n_blocks, block_size, score_size = -(-n_rows // LANES), blocks.shape[1] * WORDS, len(like) * WORDS
    marks, eligible, spread, slots = planes, planes[WORDS:], planes[2 * WORDS :], planes[_N_SCRATCH * WORDS :]
    scores = slots[SPARE_SLOT * score_size :]
    for block in range(first_block, n_blocks):
        if n_logged + len(queries) * LANES > len(log):
            return block, n_logged
        position = block * block_size
        store_counter(slots, START_SLOT * score_size, load_counter(blocks, position + zeros_at, like, 1))
        if len(allowed) or block in (first_block, n_blocks - 1):
            for word in range(WORDS):
                n_left = max(n_rows - block * LANES - 64 * word, 0)
                eligible[word] = -1 if n_left >= 64 else (1 << n_left) - 1
                eligible[word] &= allowed[block * WORDS + word] if len(allowed) else -1
        for turn in range(np.uint64(len(steps))):
            step = steps[turn]
            score = take_step(step, slots, like, blocks, position, picks)
            if step.target >= 0:
                store_counter(slots, step.target * score_size, score)
                continue
            number = np.uint32(~step.target)
            query = queries[number]
            words = mark_at_least(score, query.bound, query.invert, eligible, marks)
            if words:
                store_counter(scores, 0, score)
                n_logged = log_hits(
                    query, number, block * LANES, like, scores, marks, words, eligible, spread,
                    k, histograms[number], log, n_logged,
                )  # fmt: skip
    return n_blocks, n_logged


@kernel
def find_nearest(
    blocks: Array,
    first_block: int,
    n_rows: int,
    allowed: Array,
    mask: Array,
    zeros_plane: int,
    like: tuple[int, ...],
    codes: Array,
    k: int,
    radius: int,
) -> tuple[Array, Array, Array]:
    """For each of up to MAX_QUERIES `codes`, the first `k` rows within `radius`, by distance and then row.

    It looks at the rows from `first_block` up to `n_rows` whose bit is set in `allowed` (int64 words; empty
    allows all), over the bits of `mask`, whose counter of zeros starts at `zeros_plane`. `like` is any tuple
    one longer than that counter. Returns offsets (n_queries + 1), distances and rows.
    """
    block, n_blocks, n_logged = (
        first_block,
        -(-n_rows // LANES),
        np.int64(0),
    )  # A literal would compile twice.
    queries, picked = _start_queries(codes, mask, radius)
    steps, picks = plan_steps(picked, n_blocks - block, blocks.shape[1])
    histograms = np.zeros((len(codes), 8 * len(mask) + 2), np.uint32)
    log = np.empty(2 * len(codes) * LANES, np.int64)
    planes = allocate_planes(_N_SCRATCH + count_slots(len(codes)) * len(like))
    while True:
        block, n_logged = _scan(
            blocks, block, n_rows, allowed, zeros_plane * WORDS, like, queries, steps, picks,
            k, histograms, log, n_logged, planes,
        )  # fmt: skip
        if block >= n_blocks:
            return sort_hits(log[:n_logged], queries, histograms, k)
        log, n_logged = make_room(log, n_logged, queries)
