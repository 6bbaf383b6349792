"""Exact Hamming search over bit-sliced blocks: top-k and radius in one scan.

Over n bits, ``distance(q, x) = ones(q) + n - score`` with ``score = zeros(x) + 2 * |q & x|``. The scan starts
from the stored zeros(x), adds only the planes where q has a one, and compares a whole block's scores with the
query's bound at once. A query that is mostly ones is inverted, so at most half of the planes are read.

Distances are small integers, so there is no heap. Hits go to a log in row order, a histogram for each query
tells its k-th distance so far, and a counting sort puts the log in order.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.kernels.emit import LANES, WORDS
from fewbits.kernels.jit import inner_loop, kernel, subroutine
from fewbits.kernels.layout import allocate_planes
from fewbits.kernels.numbers import lowest_one
from fewbits.kernels.packed import count_under
from fewbits.kernels.plan import SPARE_SLOT, START_SLOT, count_slots, plan_steps, take_step
from fewbits.kernels.planes import load_counter, mark_at_least, store_counter

Array = NDArray[Any]

MAX_QUERIES = 256  # A log entry is 8 bits of query, 24 of distance and 32 of row.

# A query accepts distances below `limit` and has `n_nearer` such hits. `bound` is that limit as a score.
_QUERY = np.dtype(
    [("bound", np.int32, 26), *((name, np.int32) for name in ("invert", "origin", "limit", "n_nearer"))]
)


@inner_loop(forceinline=True)
def _set_bound(query: Any, n_planes: int) -> None:
    bound = query.origin + query.limit if query.invert else query.origin - query.limit + 1
    for level in range(n_planes):
        query.bound[level] = (bound >> level & 1) - 1


@subroutine
def _start_queries(codes: Array, mask: Array, radius: int) -> tuple[Array, Array]:
    """Each query's state, and the planes that it adds as the bits of a code."""
    n_bits = count_under(mask, mask)
    queries, picked = np.empty(len(codes), _QUERY), np.empty(codes.shape, np.uint8)
    for number in range(len(codes)):
        query, n_ones = queries[number], count_under(codes[number], mask)
        query.invert = -1 if 2 * n_ones > n_bits else 0
        query.origin = n_bits - n_ones if query.invert else n_bits + n_ones
        query.limit, query.n_nearer = min(radius, n_bits) + 1, 0
        _set_bound(query, len(query.bound))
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
    scores: Array,
    marks: Array,
) -> tuple[int, int]:
    """Scan blocks while the log has room. Returns the next block and the length of the log."""
    n_blocks, block_size, score_size = -(-n_rows // LANES), blocks.shape[1] * WORDS, len(like) * WORDS
    hits_at = SPARE_SLOT * score_size
    for block in range(first_block, n_blocks):
        if n_logged + len(queries) * LANES > len(log):
            return block, n_logged
        position = block * block_size
        store_counter(scores, START_SLOT * score_size, load_counter(blocks, position + zeros_at, like, 1))
        for turn in range(np.uint64(len(steps))):
            step = steps[turn]
            score = take_step(step, scores, like, blocks, position, picks)
            if step.target >= 0:
                store_counter(scores, step.target * score_size, score)
                continue
            number = np.uint32(~step.target)
            query = queries[number]
            words = mark_at_least(score, query.bound, query.invert, marks)
            if words:
                store_counter(scores, hits_at, score)
            while words:
                word = lowest_one(words)
                lanes, limit = marks[word], query.limit
                if len(allowed):
                    lanes &= allowed[block * WORDS + word]
                while lanes:
                    lane = lowest_one(lanes)
                    lanes &= lanes - 1
                    value = 0
                    for level in range(len(like)):
                        value |= ((scores[np.uint64(hits_at + level * WORDS + word)] >> lane) & 1) << level
                    distance = value - query.origin if query.invert else query.origin - value
                    row = block * LANES + word * 64 + lane
                    if distance < query.limit and row < n_rows:
                        log[np.uint64(n_logged)] = np.int64(number) << 56 | distance << 32 | row
                        n_logged += 1
                        histograms[number, np.uint64(distance)] += 1
                        query.n_nearer += 1
                        while query.n_nearer >= k:
                            query.limit -= 1
                            query.n_nearer -= histograms[number, query.limit]
                if query.limit != limit:
                    _set_bound(query, len(like))
                    score = load_counter(scores, hits_at, like, 0)
                    words &= mark_at_least(score, query.bound, query.invert, marks)
                words &= ~(1 << word)
    return n_blocks, n_logged


@inner_loop(forceinline=True)
def _read_entry(entry: int) -> tuple[int, int, int]:
    return (entry >> 56) & 0xFF, (entry >> 32) & 0xFFFFFF, entry & 0xFFFFFFFF


@subroutine
def _make_room(log: Array, n_logged: int, queries: Array) -> tuple[Array, int]:
    """Drop the hits that nearer ones have displaced, and grow the log if it is still crowded."""
    n_kept = 0
    for i in range(n_logged):
        number, distance, _ = _read_entry(log[i])
        log[n_kept] = log[i]
        n_kept += distance <= queries[number].limit
    if 2 * n_kept + len(queries) * LANES <= len(log):
        return log, n_kept
    larger = np.empty(2 * len(log), np.int64)
    for i in range(n_kept):
        larger[i] = log[i]
    return larger, n_kept


@subroutine
def _sort_hits(log: Array, queries: Array, histograms: Array, k: int) -> tuple[Array, Array, Array]:
    offsets = np.zeros(len(queries) + 1, np.int64)
    for number in range(len(queries)):
        n_before = 0
        for distance in range(queries[number].limit + 1):
            n_here = histograms[number, distance]
            histograms[number, distance] = n_before
            n_before += n_here
        offsets[number + 1] = offsets[number] + min(n_before, k)
    distances, rows = np.empty(offsets[-1], np.int32), np.empty(offsets[-1], np.int64)
    for entry in log:
        number, distance, row = _read_entry(entry)
        if distance <= queries[number].limit and histograms[number, distance] < k:
            place = offsets[number] + histograms[number, distance]
            histograms[number, distance] += 1
            distances[place], rows[place] = distance, row
    return offsets, distances, rows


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
    planes = allocate_planes(1 + count_slots(len(codes)) * len(like))
    while True:
        block, n_logged = _scan(
            blocks, block, n_rows, allowed, zeros_plane * WORDS, like, queries, steps, picks,
            k, histograms, log, n_logged, planes[WORDS:], planes,
        )  # fmt: skip
        if block >= n_blocks:
            return _sort_hits(log[:n_logged], queries, histograms, k)
        log, n_logged = _make_room(log, n_logged, queries)
