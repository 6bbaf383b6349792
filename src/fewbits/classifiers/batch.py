"""Rows on their way into a classifier, packed if they turn out to be codes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.codes import Codes, code_shape
from fewbits.frozen import Rows
from fewbits.kernels.classify import HAS_OTHER, split_signs
from fewbits.threads import map_in_threads
from fewbits.validation import check_finite

_BLOCK_VALUES = 1 << 19


@dataclass(frozen=True)
class Batch:
    """Checked rows, flags for the values among them, and their ternary codes unless `HAS_OTHER` is set."""

    values: NDArray[Any]
    flags: int
    codes: Codes

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice) -> "Batch":
        return Batch(self.values[rows], self.flags, self.codes[rows])

    def floats(self) -> Rows:
        """The rows as float32, in C order."""
        return np.ascontiguousarray(self.values, np.float32)


def read_batch(values: NDArray[Any], n_threads: int) -> Batch:
    """Check and pack a 2-D array in one pass, which ends at the first value that no code has."""
    n_rows, width = values.shape
    step = max(1, _BLOCK_VALUES // width)
    codes = np.empty((n_rows, *code_shape(width, "ternary")), np.uint8)

    def pack_block(rows: slice) -> int:
        with np.errstate(over="ignore"):  # check_finite reports it.
            block = np.ascontiguousarray(values[rows], np.float32)
        planes = np.empty((2, *block.shape), bool)
        flags = split_signs(block.ravel(), planes[0].ravel(), planes[1].ravel())
        codes[rows] = np.packbits(planes, axis=2).swapaxes(0, 1)
        return flags

    def pack_share(starts: range) -> int:
        found = 0
        for start in starts:
            if (found := found | pack_block(slice(start, start + step))) & HAS_OTHER:
                break
        return found

    starts = range(0, n_rows, step)
    shares = [starts[thread::n_threads] for thread in range(min(n_threads, len(starts)))]
    flags = 0
    for found in map_in_threads(pack_share, shares, n_threads):
        flags |= found
    if flags & HAS_OTHER:
        check_finite(values)
        codes = codes[:0].copy()
    return Batch(values, flags, codes)
