"""For each query, how many items, and how many relevant items, lie at each Hamming distance."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.kernels.emit import LANES, WORDS
from fewbits.kernels.jit import inner_loop, kernel
from fewbits.kernels.layout import PICKS_SLACK, pick_planes
from fewbits.kernels.products import SCRATCH_WORDS, add_picked, read_ones

Array = NDArray[Any]

_COPIES = 4  # Learned codes tie heavily, and one histogram would wait on its own last increment.


@kernel
def count_code_ones(blocks: Array, n_bytes: int, depth: int, ones: Array) -> None:
    """Fill `ones` (shape (n_blocks, LANES)) with each stored code's number of ones."""
    scratch = np.empty(SCRATCH_WORDS, np.int64)
    for block in range(len(ones)):
        read_ones(ones[block], blocks, block, 8 * n_bytes, depth, 8 * n_bytes, scratch)


@inner_loop
def _measure(blocks: Array, ones: Array, picks: Array, distances: Array, scratch: Array) -> None:
    for block in range(len(ones)):
        lanes, block_ones = distances[block * LANES :], ones[block]
        for lane in range(LANES):
            lanes[lane] = block_ones[lane] + len(picks)
        add_picked(lanes, blocks, block * blocks.shape[1] * WORDS, picks, np.int64(-2), scratch)


@inner_loop
def _tally(distances: Array, copies: Array) -> None:
    n_whole = len(distances) // _COPIES
    for group in range(np.uint64(n_whole)):
        for copy in range(np.uint64(_COPIES)):
            copies[distances[group * np.uint64(_COPIES) + copy] * np.uint64(_COPIES) + copy] += 1
    for row in range(n_whole * _COPIES, len(distances)):
        copies[distances[row] * _COPIES] += 1


@inner_loop
def _score_in_order(
    distances: Array, marks: Array, mark: int, ranks: Array, hits: Array, k: int, sums: Array, early: Array
) -> None:
    """Walk the items with ties in row order. `ranks` and `hits` count those nearer than each distance."""
    for row in range(len(distances)):
        distance = distances[row]
        rank = ranks[distance] = ranks[distance] + 1
        if marks[row] == mark:
            hits[distance] += 1
            sums[0] += hits[distance] / rank
            if rank <= k:
                sums[1] += hits[distance] / rank
                sums[2] += 1
            if rank <= len(early):
                early[rank - 1] = 1


@kernel
def count_distances(
    blocks: Array,
    ones: Array,
    n_rows: int,
    codes: Array,
    class_offsets: Array,
    classes: Array,
    member_offsets: Array,
    members: Array,
    totals: Array,
    relevant: Array,
    k: int,
    sums: Array,
    early: Array,
) -> None:
    """Fill `totals` and `relevant`, int64 zeros of shape (n_queries, n_bits + 1), in O(n_rows) memory.

    Query i has ``classes[class_offsets[i]:class_offsets[i + 1]]``, and class c has the rows
    ``members[member_offsets[c]:member_offsets[c + 1]]``.

    With `k` above 0, it also ranks with ties in database order. `sums` (n_queries, 3) gets the sum of the
    precisions at the relevant items, that sum within the first `k`, and the relevant items there. `early`
    (n_queries, any) gets a 1 at the rank of each relevant item.
    """
    n_distances = totals.shape[1]
    mask, picks = np.full(codes.shape[1], 255, np.uint8), np.empty(n_distances + PICKS_SLACK, np.uint32)
    scratch = np.empty(SCRATCH_WORDS, np.int64)
    distances, marks = np.empty(ones.size, ones.dtype), np.zeros(n_rows, np.int32)
    copies = np.empty(n_distances * _COPIES, np.uint32)
    ranks, hits = np.zeros(n_distances, np.int64), np.zeros(n_distances, np.int64)
    for number in range(len(codes)):
        n_picks = pick_planes(codes[number], mask, picks, np.int64(0))
        _measure(blocks, ones, picks[:n_picks], distances, scratch)
        copies[:] = 0
        _tally(distances[:n_rows], copies)
        for i in range(len(copies)):
            totals[number, i // _COPIES] += copies[i]

        mark, found = number + 1, relevant[number]
        shared = classes[class_offsets[number] : class_offsets[number + 1]]
        for label in shared:
            rows = members[member_offsets[label] : member_offsets[label + 1]]
            if len(shared) == 1 and not k:
                for row in rows:
                    found[distances[row]] += 1
            else:
                for row in rows:
                    found[distances[row]] += marks[row] != mark  # Once, however many labels it shares.
                    marks[row] = mark

        if k:
            ranks[0] = hits[0] = 0
            for distance in range(1, n_distances):
                ranks[distance] = ranks[distance - 1] + totals[number, distance - 1]
                hits[distance] = hits[distance - 1] + found[distance - 1]
            _score_in_order(distances[:n_rows], marks, mark, ranks, hits, k, sums[number], early[number])
