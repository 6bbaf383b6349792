"""Gaussian kernel features over anchors."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.aligned import aligned
from fewbits.frozen import Rows, Stage
from fewbits.kernels.hashing import centre_and_scale, gaussian_of_products
from fewbits.validation import read_only


def mean_squared_distance(rows: NDArray[Any], anchors: NDArray[Any]) -> float:
    """The mean of ``|x - a|^2`` over all pairs of a row and an anchor."""
    shift = rows.mean(axis=0, dtype=np.float64) - anchors.mean(axis=0, dtype=np.float64)
    return float(shift @ shift + sum(part.var(axis=0, dtype=np.float64).sum() for part in (rows, anchors)))


@dataclass(frozen=True, eq=False)
class KernelFeatures(Stage):
    """``exp(-|(x - a) / width|^2 / 2)`` for each anchor a. The width is one number, or one for each feature.

    >>> KernelFeatures(np.array([[0.0], [2.0]]), width=2.0)(np.zeros((1, 1), np.float32)).round(2)
    array([[1.  , 0.61]], dtype=float32)
    """

    anchors: NDArray[Any]
    width: float | NDArray[Any]

    def __call__(self, rows: Rows) -> Rows:
        points, halves = self._place(rows)
        anchors, anchor_halves = self._placed_anchors
        products = aligned(np.empty, (len(rows), len(anchors)), np.float32)
        with np.errstate(over="ignore", invalid="ignore"):  # The kernel takes an overflow as far away.
            np.matmul(points, anchors.T, out=products)
        gaussian_of_products(products, halves, anchor_halves)
        return products

    def output_width(self, input_width: int) -> int:
        return len(self.anchors)

    def _place(self, rows: NDArray[Any]) -> tuple[Rows, Rows]:
        """The rows about the anchors' centre and in widths, where float32 is accurate, and half squares."""
        centre, scale = self._frame
        if rows.shape[1:] != centre.shape:
            raise ValueError(f"anchors of shape {self.anchors.shape} do not fit rows of shape {rows.shape}")
        points, halves = np.empty(rows.shape, np.float32), np.empty(len(rows), np.float32)
        centre_and_scale(read_only(np.ascontiguousarray(rows, np.float32)), centre, scale, points, halves)
        return points, halves

    @cached_property
    def _frame(self) -> tuple[Rows, Rows]:
        centre = self.anchors.mean(axis=0, dtype=np.float64)
        scale = np.broadcast_to(np.sqrt(np.log2(np.e)) / self.width, centre.shape)  # The kernel's base is 2.
        return centre.astype(np.float32), scale.clip(max=np.finfo(np.float32).max).astype(np.float32)

    @cached_property
    def _placed_anchors(self) -> tuple[Rows, Rows]:
        return self._place(self.anchors)
