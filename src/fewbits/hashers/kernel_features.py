"""Gaussian kernel features over anchors."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.frozen import Rows, Stage

_LEAST_EXPONENT = np.float32(-30)  # Products of smaller features would be subnormal, which is slow.


def mean_squared_distance(rows: NDArray[Any], anchors: NDArray[Any]) -> float:
    """The mean of ``|x - a|^2`` over all pairs of a row and an anchor."""
    shift = rows.mean(axis=0, dtype=np.float64) - anchors.mean(axis=0, dtype=np.float64)
    return float(shift @ shift + sum(part.var(axis=0, dtype=np.float64).sum() for part in (rows, anchors)))


@dataclass(frozen=True, eq=False)
class KernelFeatures(Stage):
    """``exp(-|x - a|^2 / (2 width^2))`` for each anchor a.

    >>> KernelFeatures(np.array([[0.0], [2.0]]), width=2.0)(np.zeros((1, 1), np.float32)).round(2)
    array([[1.  , 0.61]], dtype=float32)
    """

    anchors: NDArray[Any]
    width: float

    def __call__(self, rows: Rows) -> Rows:
        centre = self.anchors.mean(axis=0)
        points, anchors = ((part - centre) / np.float32(self.width) for part in (rows, self.anchors))
        exponents = points @ anchors.T
        exponents -= 0.5 * np.einsum("ij,ij->i", points, points)[:, None]
        exponents -= 0.5 * np.einsum("ij,ij->i", anchors, anchors)
        return np.exp(np.clip(exponents, _LEAST_EXPONENT, 0, out=exponents), out=exponents)

    def output_width(self, input_width: int) -> int:
        return len(self.anchors)
