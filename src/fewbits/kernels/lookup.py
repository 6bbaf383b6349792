"""A hash table from byte strings to their rows, with no Python object for each.

String i of a list is ``data[starts[i]:starts[i + 1]]``. `slots` is int32 with a length that is a power of
two, is never full, and holds a row or -1.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.kernels.jit import kernel

Array = NDArray[Any]


@kernel
def probe(
    slots: Array,
    seed: int,
    data: Array,
    starts: Array,
    keys: Array,
    key_starts: Array,
    first: int,
    found: Array,
) -> None:
    """Fill `found` with the row that the table holds for each key, or -1.

    If `first` is not negative, key i is string ``first + i`` of the table's list, and takes its slot.
    """
    mask = len(slots) - 1
    for i in range(len(found)):
        start, length = key_starts[i], key_starts[i + 1] - key_starts[i]
        mixed = np.uint64(seed)
        for position in range(start, start + length):
            mixed = (mixed ^ np.uint64(keys[position])) * np.uint64(0x9E3779B97F4A7C15)
            mixed ^= mixed >> np.uint64(32)
        slot = np.int64(mixed) & mask
        while slots[slot] >= 0:
            row = slots[slot]
            if starts[row + 1] - starts[row] == length:
                same = 0
                while same < length and data[starts[row] + same] == keys[start + same]:
                    same += 1
                if same == length:
                    break
            slot = (slot + 1) & mask
        found[i] = slots[slot]
        if first >= 0:
            slots[slot] = first + i
