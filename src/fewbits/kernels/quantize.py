"""Loops for quantizers: sparse projection, and keeping each row's largest magnitudes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.kernels.jit import kernel, subroutine
from fewbits.kernels.layout import allocate_planes
from fewbits.kernels.numbers import TILE, add_multiple, transpose_tile

Array = NDArray[Any]

BOTH, POSITIVE, NEGATIVE = 0, 1, -1

_LARGEST_KEY = 0x7FFFFFFF
_FIRST_STRIDE = 1 << 21  # A quarter of an octave.


@subroutine
def _scatter_tiles(rows: Array, columns: Array, signs: Array, out: Array) -> None:
    """`scatter` for a multiple of TILE rows. Transposed, each feature is one vector addition."""
    n_features, n_outputs = rows.shape[1], out.shape[1]
    planes = allocate_planes(TILE + n_outputs).view(np.float32)
    tile, sums = planes[: TILE * TILE], planes[TILE * TILE :]
    for row in range(0, len(rows), TILE):
        sums[:] = 0
        for first in range(0, n_features, TILE):
            start = min(first, n_features - TILE)  # The last tile overlaps the one before it.
            transpose_tile(rows, row * n_features + start, n_features, tile, 0, TILE)
            for band in range(len(columns)):
                band_columns, band_signs = columns[band, start:], signs[band, start:]
                for j in range(np.uint64(first - start), np.uint64(TILE)):
                    add_multiple(sums, band_columns[j] * TILE, tile, np.int64(j) * TILE, band_signs[j])
        for first in range(0, n_outputs, TILE):
            start = min(first, n_outputs - TILE)
            transpose_tile(sums, start * TILE, TILE, out, row * n_outputs + start, n_outputs)


@kernel
def scatter(rows: Array, columns: Array, signs: Array, out: Array) -> None:
    """Add ``signs[b, j] * rows[i, j]`` to ``out[i, columns[b, j]]``, from zero, for every band b."""
    n_rows, n_features = rows.shape
    n_tiled = n_rows // TILE * TILE if min(n_features, out.shape[1]) >= TILE else 0
    if n_tiled:
        _scatter_tiles(rows[:n_tiled], columns, signs, out)
    for i in range(n_tiled, n_rows):
        for band in range(len(columns)):
            for j in range(n_features):
                out[i, columns[band, j]] += signs[band, j] * rows[i, j]


@kernel
def _count_above(keys: Array, bound: np.int32) -> np.int32:
    count = np.int32(0)
    for j in range(len(keys)):
        count = np.int32(count + np.int32(keys[j] > bound))  # 32-bit lanes are twice as many.
    return count


@kernel
def _cut(keys: Array, count: int, guess: int) -> tuple[int, int]:
    """The `count` largest positive keys are those above a bound, and so many that equal it.

    Each probe is a branch-free vector count over a row that is in the cache. Probes step outward from `guess`
    until they enclose the bound, then interpolate; every third one bisects, which limits the worst case.
    """
    above_low = _count_above(keys, np.int32(0))
    if above_low <= count:
        return 0, 0
    low, high, above_high = 0, _LARGEST_KEY, np.int32(0)
    probe, stride, n_probes = guess, _FIRST_STRIDE, 0
    while high - low > 1:
        probe = min(max(probe, low + 1), high - 1)
        above = _count_above(keys, np.int32(probe))
        if above == count:
            return probe, 0
        if above > count:
            low, above_low = probe, above
        else:
            high, above_high = probe, above
        n_probes += 1
        if (low == 0 or high == _LARGEST_KEY) and stride < high - low:
            probe, stride = probe + (stride if above > count else -stride), 4 * stride
        elif n_probes % 3:
            probe = low + int((high - low) * ((above_low - count) / (above_low - above_high)))
        else:
            probe = (low + high) // 2
    return high, count - int(above_high)


@kernel
def mark_largest(bits: Array, count: int, side: int, signs: Array) -> None:
    """Add to int8 `signs` the sign of the `count` largest magnitudes on one `side` of each row.

    `bits` is the float32 rows viewed as int32, whose low 31 bits order as the magnitudes do. Zeros are never
    marked, and ties go to the lowest columns.
    """
    keys = np.empty(bits.shape[1], np.int32)
    drop_positive, drop_negative = side == NEGATIVE, side == POSITIVE
    cut = np.int64(_LARGEST_KEY // 2)
    for i in range(len(bits)):
        row, marks = bits[i], signs[i]
        for j in range(len(row)):
            dropped = drop_negative if row[j] < 0 else drop_positive
            keys[j] = 0 if dropped else row[j] & _LARGEST_KEY
        cut, n_tied = _cut(keys, count, cut)  # Rows of one data set have similar cuts.
        bound = np.int32(cut)
        for j in range(len(row)):
            marks[j] += np.int8(keys[j] > bound) * np.int8((row[j] >> 31) | 1)
        j = 0
        while n_tied:
            if keys[j] == bound:
                marks[j] += (row[j] >> 31) | 1
                n_tied -= 1
            j += 1
