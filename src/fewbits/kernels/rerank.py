"""Cosines between queries and cached vectors.

The cache holds blocks of consecutive rows: `vectors` has shape (n_slots, rows a block, n_features), and block
b lives in slot ``b % n_slots``. ``ends[slot]`` is the row after the last one loaded there. A vector times its
entry of `scales` has length 1.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.kernels.jit import kernel

Array = NDArray[Any]

NOT_CACHED = 2.0

# Sums vectorise only if they may be reordered. The order is still the same for every pair.
_REORDER_SUMS = {"reassoc", "contract"}


@kernel(fastmath=_REORDER_SUMS)
def load_block(block: Array, vectors: Array, scales: Array) -> None:
    """Copy `block` into one slot. Floats are scaled in float64, so that no magnitude overflows later."""
    for row in range(len(block)):
        source, target = block[row], vectors[row]
        square = 0.0
        for column in range(len(source)):
            square += np.float64(source[column]) ** 2
        scale = 1 / np.sqrt(square) if square > 0 else 0.0
        if vectors.itemsize == 1:
            scales[row], scale = scale, 1.0
        else:
            scales[row] = 1
        for column in range(len(source)):
            target[column] = source[column] * scale


@kernel
def order_pairs(rows: Array, shift: int, counts: Array, pairs: Array) -> None:
    """Fill `pairs` (uint32, shape (n, 2)) with each of `rows` and its position, in order of ``row >> shift``.

    Vectors then come from memory once for all the queries that want them, which is four times as fast.
    `counts` holds a zero for each value of ``row >> shift``.
    """
    for row in rows:
        counts[row >> shift] += 1
    total = 0
    for group in range(len(counts)):
        counts[group], total = total, total + counts[group]
    for position in range(len(rows)):
        group = rows[position] >> shift
        pairs[counts[group], 0], pairs[counts[group], 1] = rows[position], position
        counts[group] += 1


@kernel(fastmath=_REORDER_SUMS)
def score_pairs(
    vectors: Array, scales: Array, ends: Array, queries: Array, pairs: Array, cosines: Array
) -> int:
    """Score each pair of a row and a flat position in `cosines`, which has a line for each unit query.

    Returns how many of the rows were not in the cache.
    """
    n_slots, block_rows, n_features = vectors.shape
    n_candidates, n_missing = np.uint32(cosines.shape[1]), 0
    for i in range(len(pairs)):
        row = pairs[i, 0]
        query, candidate = pairs[i, 1] // n_candidates, pairs[i, 1] % n_candidates
        block, place = row // np.uint32(block_rows), row % np.uint32(block_rows)
        slot = np.uint32(block) % np.uint32(n_slots)
        if not row < ends[slot] <= np.int64(row - place) + block_rows:
            cosines[query, candidate] = NOT_CACHED
            n_missing += 1
            continue
        total = np.float32(0)
        for column in range(n_features):
            total += queries[query, column] * np.float32(vectors[slot, place, column])
        cosines[query, candidate] = min(max(total * scales[slot, place], np.float32(-1)), np.float32(1))
    return n_missing
