"""The most similar codes in each group, by cosine, inner product, correlation or Hamming distance.

Every measure is ``(scale * inner - weight(q) * term(x) - shift(q)) / (norm(q) * norm(x))``. All but the norms
are exact integers, so a similarity that is exactly 0 or 1 comes out so.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.kernels.emit import LANES, WORDS
from fewbits.kernels.jit import inner_loop, kernel, subroutine
from fewbits.kernels.layout import allocate_planes
from fewbits.kernels.packed import PICKS_SLACK, count_under, pick_planes
from fewbits.kernels.plan import START_SLOT, count_slots, plan_steps, take_step
from fewbits.kernels.planes import store_counter
from fewbits.kernels.products import SCRATCH_WORDS, add_counter, add_picked, bit_length, read_ones
from fewbits.kernels.ranking import offer, rank_of

Array = NDArray[Any]

COSINE, INNER, PEARSON, HAMMING = range(4)

_QUERY = np.dtype([("weight", float), ("shift", float), ("scale", float), ("n_planes", np.int64)])


@inner_loop(forceinline=True)
def _inverse_norm(measure: int, n_ones: int, total: int, n_positions: int) -> float:
    """`n_ones` counts a code's non-zeros, and `total` is the sum of its values."""
    square = float(n_ones)
    if measure == PEARSON:
        square = square * n_positions - float(total) * total
    if measure in (INNER, HAMMING):
        square = 1.0
    return 1 / np.sqrt(square) if square > 0 else 0.0


@subroutine
def _start_queries(codes: Array, mask: Array, ternary: bool, measure: int) -> tuple[Array, Array]:
    """Each query's terms, and rows of planes: those that agree with it and then any that oppose it."""
    n_bytes, n_sides = len(mask), 2 if ternary and measure != HAMMING else 1
    n_plus, n_positions = n_bytes // (1 + ternary), count_under(mask, mask) // (1 + ternary)
    queries, picked = np.empty(len(codes), _QUERY), np.empty((n_sides * len(codes), n_bytes), np.uint8)
    for number in range(len(codes)):
        query, n_ones = queries[number], count_under(codes[number], mask)
        total = 2 * count_under(codes[number, :n_plus], mask[:n_plus]) - n_ones
        query.weight = total if measure == PEARSON else measure == HAMMING
        query.shift = n_ones * (measure == HAMMING)
        query.scale, query.n_planes = _inverse_norm(measure, n_ones, total, n_positions), bit_length(n_ones)
        for side in range(n_sides):
            for byte in range(n_bytes):
                picked[side * len(codes) + number, byte] = codes[number, byte - side * n_plus] & mask[byte]
    return queries, picked


@inner_loop
def _count_picked(
    blocks: Array, position: int, like: tuple[int, ...], steps: Array, picks: Array, slots: Array, done: int
) -> None:
    """Take the steps in one block, and leave the finished counters in the slots from `done` on."""
    for turn in range(np.uint64(len(steps))):
        step = steps[turn]
        slot = step.target if step.target >= 0 else done + ~step.target
        store_counter(slots, slot * len(like) * WORDS, take_step(step, slots, like, blocks, position, picks))


@kernel
def find_similar(
    blocks: Array,
    first_block: int,
    n_rows: int,
    allowed: Array,
    mask: Array,
    zeros_plane: int,
    like: tuple[int, ...],
    codes: Array,
    ternary: bool,
    measure: int,
    base: float,
    groups: Array,
    best: Array,
) -> None:
    """Offer `best` each row, at a cost of `base` less its similarity.

    For `groups` and `best`, see `offer`; for the other arguments, `find_nearest`.
    """
    n_queries, n_blocks, width = len(codes), -(-n_rows // LANES), best.shape[3]
    n_bits, n_plus = count_under(mask, mask), len(mask) // (1 + ternary)
    n_positions, signed_sums = n_bits // (1 + ternary), ternary and measure == PEARSON
    scale = float(n_positions if measure == PEARSON else 2 if measure == HAMMING else 1)
    queries, picked = _start_queries(codes, mask, ternary, measure)
    steps, picks = plan_steps(picked, n_blocks - first_block, blocks.shape[1])
    plus_picks = np.empty(n_positions * signed_sums + PICKS_SLACK, np.uint32)
    if signed_sums:
        pick_planes(mask[:n_plus], mask[:n_plus], plus_picks, np.int64(0))

    done, slot_size = count_slots(len(picked)), len(like) * WORDS
    slots, scratch = (
        allocate_planes((done + len(picked)) * len(like)),
        allocate_planes(SCRATCH_WORDS // WORDS),
    )
    slots[START_SLOT * slot_size : (START_SLOT + 1) * slot_size] = 0
    ones, terms, inner = np.empty(LANES, np.int32), np.empty(LANES, np.int32), np.empty(LANES, np.int32)
    scales, bases, ranks = np.empty(LANES), np.empty(LANES, np.float32), np.zeros((width, LANES), np.int32)
    for block in range(first_block, n_blocks):
        position, first_row = block * blocks.shape[1] * WORDS, block * LANES
        _count_picked(blocks, position, like, steps, picks, slots, done)
        read_ones(ones, blocks, block, zeros_plane, len(like) - 1, n_bits, scratch)
        for lane in range(LANES):
            terms[lane], bases[lane] = -ones[lane] if signed_sums else ones[lane], base
        if signed_sums:
            add_picked(terms, blocks, position, plus_picks[:n_positions], np.int64(2), scratch)
        for lane in range(LANES):
            scales[lane] = _inverse_norm(measure, ones[lane], terms[lane], n_positions)
        if len(allowed):
            for lane in range(LANES):
                if not allowed[block * WORDS + (lane >> 6)] >> (lane & 63) & 1:
                    bases[lane] = np.inf

        for number in range(n_queries):
            query, query_ranks = queries[number], ranks[number % width]
            inner[:] = 0
            for side in range(len(picked) // n_queries):
                doubled = (done + side * n_queries + number) * slot_size
                add_counter(inner, slots, doubled + WORDS, query.n_planes, 1 - 2 * side, scratch)
            weight, shift, query_scale = query.weight, query.shift, query.scale
            for lane in range(LANES):
                similarity = (scale * inner[lane] - weight * terms[lane] - shift) * scales[lane] * query_scale
                query_ranks[lane] = rank_of(bases[lane] - np.float32(similarity))
            if (number + 1) % width == 0 or number + 1 == n_queries:
                offer(best[number // width], ranks, min(LANES, n_rows - first_row), groups, first_row)
