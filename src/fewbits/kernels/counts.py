"""For each query, how many items, and how many relevant items, lie at each Hamming distance."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.kernels.emit import LANES, WORDS
from fewbits.kernels.jit import inner_loop, kernel, subroutine
from fewbits.kernels.packed import PICKS_SLACK, pick_planes
from fewbits.kernels.products import SCRATCH_WORDS, add_picked, read_ones

Array = NDArray[Any]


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
def _tally_pairs(distances: Array, pairs: Array, table: Array, totals: Array) -> None:
    """Count two distances with each increment, as the row and the column of a square `table`."""
    side, later = len(totals), distances[len(pairs) :]
    for i in range(len(pairs)):
        pairs[i] = distances[i] * side + later[i]
    table[:] = 0
    for pair in pairs:
        table[pair] += 1
    for first in range(side):
        counts, total = table[first * side :], 0
        for second in range(side):
            totals[second] += counts[second]
            total += counts[second]
        totals[first] += total
    totals[distances[-1]] += len(distances) % 2


@subroutine
def _list_relevant(classes: Array, offsets: Array, members: Array, marks: Array, rows: Array) -> Array:
    """In order, the rows that have any of the `classes`. `marks` is all zeros before and after."""
    if len(classes) == 1:
        return members[offsets[classes[0]] : offsets[classes[0] + 1]]
    for label in classes:
        for row in members[offsets[label] : offsets[label + 1]]:
            marks[row] = 1
    n_found = np.uint64(0)
    for row in range(len(marks) if len(classes) else 0):
        rows[n_found] = row
        n_found += marks[row]
        marks[row] = 0
    return rows[:n_found]


@inner_loop
def _number_ties(distances: Array, totals: Array, places: Array) -> None:
    """Count each distance, and note each item's place, from 1, among those at its distance."""
    for row in range(len(distances)):
        places[row] = totals[distances[row]] = totals[distances[row]] + 1


@subroutine
def _score_in_order(
    distances: Array,
    places: Array,
    rows: Array,
    totals: Array,
    found: Array,
    k: int,
    sums: Array,
    early: Array,
) -> None:
    """Walk the relevant `rows`, with ties in row order."""
    n_nearer, hits = np.zeros(len(totals), np.int64), np.zeros(len(totals), np.int64)
    for distance in range(1, len(totals)):
        n_nearer[distance] = n_nearer[distance - 1] + totals[distance - 1]
        hits[distance] = hits[distance - 1] + found[distance - 1]
    total, total_within, n_within = 0.0, 0.0, 0
    for row in rows:
        distance = distances[row]
        rank = n_nearer[distance] + places[row]
        hits[distance] += 1
        precision = hits[distance] / rank
        total += precision
        total_within += precision * (rank <= k)
        n_within += rank <= k
        if rank <= len(early):
            early[rank - 1] = 1
    sums[0], sums[1], sums[2] = total, total_within, n_within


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
    measured, marks = np.empty(ones.size, ones.dtype), np.zeros(n_rows, np.uint8)
    listed, places = np.empty(n_rows, np.uint32), np.empty(n_rows if k else 0, np.uint32)
    in_pairs = n_distances**2 <= min(n_rows // 2, 1 << 16)
    pairs = np.empty(n_rows // 2 * in_pairs, np.uint16)
    table = np.empty(n_distances**2 * in_pairs, np.uint32)
    for number in range(len(codes)):
        n_picks = pick_planes(codes[number], mask, picks, np.int64(0))
        _measure(blocks, ones, picks[:n_picks], measured, scratch)
        distances, all_found, found = measured[:n_rows], totals[number], relevant[number]
        shared = classes[class_offsets[number] : class_offsets[number + 1]]
        rows = _list_relevant(shared, member_offsets, members, marks, listed)
        for row in rows:
            found[distances[row]] += 1
        if k:
            _number_ties(distances, all_found, places)
            _score_in_order(distances, places, rows, all_found, found, k, sums[number], early[number])
        elif in_pairs:
            _tally_pairs(distances, pairs, table, all_found)
        else:
            for distance in distances:
                all_found[distance] += 1
