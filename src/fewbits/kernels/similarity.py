"""The most similar codes in each group, by cosine, inner product, correlation or Hamming distance.

Every measure is ``(scale * inner - weight(q) * term(x) - shift(q)) / (norm(q) * norm(x))``. All but the norms
are exact integers, so a similarity that is exactly 0 or 1 comes out so.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.kernels.jit import inner_loop, kernel, subroutine
from fewbits.kernels.layout import count_under, pick_planes
from fewbits.kernels.planes import LANES, WORDS, prefetch
from fewbits.kernels.products import SCRATCH_WORDS, add_picked, read_ones

Array = NDArray[Any]

COSINE, INNER, PEARSON, HAMMING = range(4)

# Long codes are taken in stages, so that all queries find a stage's planes in cache. A stage has at least
# this many bytes of code, and enough of a query's planes to pay for reading out its counter.
_STAGE_BYTES = 64 * 1024 // LANES
_STAGE_PICKS = 400


@inner_loop(forceinline=True)
def _inverse_norm(measure: int, n_ones: int, total: int, n_positions: int) -> float:
    """`n_ones` counts a code's non-zeros, and `total` is the sum of its values."""
    square = float(n_ones)
    if measure == PEARSON:
        square = square * n_positions - float(total) * total
    if measure in (INNER, HAMMING):
        square = 1.0
    return 1 / np.sqrt(square) if square > 0 else 0.0


@inner_loop
def _replace_worst(costs: Array, rows: Array, first: int, k: int, cost: float, row: int) -> None:
    """Put an item in place of the root of the heap at `first`, whose root is its greatest (cost, row)."""
    parent, child = first, first + 1
    while child < first + k:
        other = min(child + 1, first + k - 1)
        if (costs[other] > costs[child]) | ((costs[other] == costs[child]) & (rows[other] > rows[child])):
            child = other
        if (cost > costs[child]) | ((cost == costs[child]) & (row >= rows[child])):
            break
        costs[parent], rows[parent] = costs[child], rows[child]
        parent, child = child, 2 * child - first + 1
    costs[parent], rows[parent] = cost, row


@subroutine
def _list_planes(codes: Array, mask: Array, signed: bool) -> tuple[Array, Array, int]:
    """For each stage and then each query, the planes that agree with it and, if `signed`, that oppose it."""
    n_bytes, n_picks = len(mask), 0
    opposites = np.zeros_like(codes)
    for number in range(len(codes)):
        n_picks += count_under(codes[number], mask)
        for byte in range(n_bytes * signed):
            opposites[number, byte] = codes[number, byte - n_bytes // 2]
    picks = np.empty(n_picks * (1 + signed), np.uint32)
    step = max(_STAGE_BYTES, _STAGE_PICKS * n_bytes * len(codes) // (n_picks + 1))
    bounds, end = np.zeros(2 * len(codes) * -(-n_bytes // step) + 1, np.int64), 0
    for byte in range(0, n_bytes, step):
        stage = slice(byte, byte + step)
        for number in range(len(codes)):
            bounds[end + 1] = pick_planes(codes[number][stage], mask[stage], picks, bounds[end])
            bounds[end + 2] = pick_planes(opposites[number][stage], mask[stage], picks, bounds[end + 1])
            end += 2
    return picks, bounds, step


@inner_loop
def _add_stage(
    inner: Array,
    blocks: Array,
    block: int,
    byte: int,
    picks: Array,
    bounds: Array,
    first: int,
    scratch: Array,
) -> None:
    """Add the stage from `byte` on to a query's inner products. Its lists begin at ``bounds[first]``."""
    if byte == 0:
        inner[:] = 0
    position = (block * blocks.shape[1] + 8 * byte) * WORDS
    for side in range(2):
        side_picks = picks[bounds[first + side] : bounds[first + side + 1]]
        add_picked(inner, blocks, position, side_picks, 1 - 2 * side, scratch)


@kernel
def find_similar(
    blocks: Array,
    first_block: int,
    n_rows: int,
    allowed: Array,
    mask: Array,
    zeros_plane: int,
    depth: int,
    codes: Array,
    ternary: bool,
    measure: int,
    base: float,
    groups: Array,
    costs: Array,
    rows: Array,
) -> None:
    """Fill `costs` (float32) and `rows`, of shape (n_queries, n_groups, k), by cost and then row.

    The cost is `base` less the similarity. `costs` comes filled with a cost that an item must stay below, and
    `rows` with -1. `groups` (int32) has an entry a row, or is empty for one group. For the other arguments,
    see `find_nearest`.
    """
    n_queries, n_groups, k = costs.shape
    heap_costs, heap_rows = costs.ravel(), rows.ravel()
    n_bits, n_plus = count_under(mask, mask), len(mask) // (1 + ternary)
    n_positions = n_bits // (1 + ternary)
    picks, bounds, step = _list_planes(codes, mask, ternary and measure != HAMMING)
    plus_picks = np.empty(n_positions, np.uint32)
    pick_planes(mask[:n_plus], mask[:n_plus], plus_picks, np.int64(0))

    scale = float(n_positions if measure == PEARSON else 2 if measure == HAMMING else 1)
    weights, shifts, query_scales = np.zeros(n_queries), np.zeros(n_queries), np.empty(n_queries)
    for number in range(n_queries):
        n_ones = count_under(codes[number], mask)
        total = 2 * count_under(codes[number, :n_plus], mask[:n_plus]) - n_ones
        weights[number] = total if measure == PEARSON else measure == HAMMING
        shifts[number] = n_ones * (measure == HAMMING)
        query_scales[number] = _inverse_norm(measure, n_ones, total, n_positions)

    last = (len(mask) - 1) // step
    ones, terms = np.empty(LANES, np.int32), np.empty(LANES, np.int32)
    inners = np.empty((n_queries if last else 1, LANES), np.int32)
    scales, candidates = np.empty(LANES), np.empty(LANES, np.float32)
    bases, scratch = np.empty(LANES, np.float32), np.empty(SCRATCH_WORDS, np.int64)
    for block in range(first_block, -(-n_rows // LANES)):
        first_row = block * LANES
        n_lanes = min(LANES, n_rows - first_row)
        read_ones(ones, blocks, block, zeros_plane, depth, n_bits, scratch)
        signed_sums = ternary and measure == PEARSON
        for lane in range(LANES):
            terms[lane] = -ones[lane] if signed_sums else ones[lane]
            bases[lane] = base if lane < n_lanes else np.inf
        if signed_sums:
            add_picked(terms, blocks, block * blocks.shape[1] * WORDS, plus_picks, np.int64(2), scratch)
        for lane in range(LANES):
            scales[lane] = _inverse_norm(measure, ones[lane], terms[lane], n_positions)
        if len(allowed):
            for lane in range(LANES):
                if not allowed[block * WORDS + (lane >> 6)] >> (lane & 63) & 1:
                    bases[lane] = np.inf

        for stage in range(last):
            for number in range(n_queries):
                _add_stage(
                    inners[number],
                    blocks,
                    block,
                    stage * step,
                    picks,
                    bounds,
                    2 * (stage * n_queries + number),
                    scratch,
                )
        for number in range(n_queries):
            prefetch(blocks, (block + 1) * blocks.shape[1] * WORDS + 8 * min(number, blocks.shape[1] // 2))
            inner = inners[number if last else 0]
            _add_stage(
                inner, blocks, block, last * step, picks, bounds, 2 * (last * n_queries + number), scratch
            )
            weight, shift, query_scale = weights[number], shifts[number], query_scales[number]
            heaps, n_below = number * n_groups * k, np.int32(0)
            worst = heap_costs[heaps]
            for lane in range(LANES):
                similarity = (scale * inner[lane] - weight * terms[lane] - shift) * scales[lane] * query_scale
                cost = candidates[lane] = bases[lane] - np.float32(similarity)
                n_below = np.int32(n_below + (cost < worst))
            if n_below or len(groups):
                for lane in range(np.uint64(n_lanes)):
                    row = first_row + np.int64(lane)
                    heap = heaps + (groups[np.uint64(row)] * k if len(groups) else 0)
                    if candidates[lane] < heap_costs[np.uint64(heap)]:
                        _replace_worst(heap_costs, heap_rows, heap, k, candidates[lane], row)

    for heap in range(0, len(heap_costs), k):
        for last in range(heap + k - 1, heap, -1):
            cost, row = heap_costs[last], heap_rows[last]
            heap_costs[last], heap_rows[last] = heap_costs[heap], heap_rows[heap]
            _replace_worst(heap_costs, heap_rows, heap, last - heap, cost, row)
