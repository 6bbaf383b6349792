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


@kernel(fastmath=_REORDER_SUMS)
def score_pairs(
    vectors: Array, scales: Array, ends: Array, queries: Array, owners: Array, rows: Array, cosines: Array
) -> int:
    """Set ``cosines[i]`` for the unit query ``owners[i]`` and row ``rows[i]``. Returns the cache misses."""
    n_slots, block_rows, n_features = vectors.shape
    n_missing = 0
    for i in range(len(rows)):
        block, place = divmod(np.uint32(rows[i]), np.uint32(block_rows))
        slot = np.uint32(block) % np.uint32(n_slots)
        if not rows[i] < ends[slot] <= rows[i] - place + block_rows:
            cosines[i] = NOT_CACHED
            n_missing += 1
            continue
        owner = owners[i]
        total = np.float32(0)
        for column in range(n_features):
            total += queries[owner, column] * np.float32(vectors[slot, place, column])
        cosines[i] = min(max(total * scales[slot, place], -1), 1)
    return n_missing
