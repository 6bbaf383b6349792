"""The frozen stages of quantizers and sparse projections.

Kernels do not check their bounds and a stage may come from a file, so each stage checks its own fields.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.codes import MAX_BITS
from fewbits.frozen import Rows, Stage
from fewbits.kernels.quantize import BOTH, NEGATIVE, POSITIVE, mark_largest, scatter
from fewbits.validation import check_integer, check_number


@dataclass(frozen=True, eq=False)
class Scatter(Stage):
    """A sparse projection: feature j is added to output ``columns[b, j]`` with sign ``signs[b, j]``."""

    columns: NDArray[np.uint32]
    signs: NDArray[np.float32]
    n_components: int

    def __post_init__(self) -> None:
        super().__post_init__()
        check_integer("n_components", self.n_components, maximum=MAX_BITS)
        columns = self.columns
        if columns.dtype != np.uint32 or columns.ndim != 2 or columns.shape != self.signs.shape:
            raise ValueError("a sparse projection needs 2-D uint32 columns, and signs of the same shape")
        if self.signs.dtype != np.float32:
            raise ValueError(f"a sparse projection's signs must be floats, got {self.signs.dtype}")
        if (columns >= self.n_components).any():
            raise ValueError(f"a sparse projection's columns must be below {self.n_components}")

    def __call__(self, rows: Rows) -> Rows:
        projected = np.zeros((len(rows), self.output_width(rows.shape[1])), np.float32)
        scatter(np.ascontiguousarray(rows, np.float32), self.columns, self.signs, projected)
        return projected

    def output_width(self, input_width: int) -> int:
        if input_width != self.columns.shape[1]:
            raise ValueError(f"this projection takes {self.columns.shape[1]} features, got {input_width}")
        return self.n_components


@dataclass(frozen=True, eq=False)
class KeepLargest(Stage):
    """The int8 signs of each row's largest magnitudes, and 0 elsewhere; their values with `keep_values`.

    `counts` is how many to keep: one number for both signs together, or one each for positive and negative.
    """

    counts: tuple[int, ...]
    keep_values: bool = False

    def __post_init__(self) -> None:
        if len(self.counts) not in (1, 2):
            raise ValueError(f"counts must be one number or two, got {self.counts!r}")
        for count in self.counts:
            check_integer("a count", count, 0, 2**31 - 1)

    def __call__(self, rows: Rows) -> NDArray[Any]:
        bits = np.ascontiguousarray(rows, np.float32).view(np.int32)
        signs = np.zeros(rows.shape, np.int8)
        sides = (BOTH,) if len(self.counts) == 1 else (POSITIVE, NEGATIVE)
        for count, side in zip(self.counts, sides, strict=True):
            mark_largest(bits, count, side, signs)
        return _values_at(signs, rows) if self.keep_values else signs


@dataclass(frozen=True, eq=False)
class KeepBeyond(Stage):
    """int8 +1 above `positive`, -1 below minus `negative`, 0 between; the values with `keep_values`."""

    positive: float
    negative: float
    keep_values: bool = False

    def __post_init__(self) -> None:
        check_number("threshold", self.positive)
        check_number("threshold", self.negative)

    def __call__(self, rows: Rows) -> NDArray[Any]:
        signs = (rows > self.positive).view(np.int8) - (rows < -self.negative).view(np.int8)
        return _values_at(signs, rows) if self.keep_values else signs


def _values_at(signs: NDArray[np.int8], rows: Rows) -> NDArray[Any]:
    return np.abs(rows) * signs  # Unlike np.where, this has no branch to mispredict.
