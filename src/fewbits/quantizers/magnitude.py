"""Codes that keep the large entries of a centred vector: ternary (TC), binary (BC) and real (RC).

From "Ternary and Binary Quantization for Improved Classification". With x centred and t a threshold:

    ternary  z_i = sign(x_i) if |x_i| > t, else 0
    binary   z_i = 1 where the ternary code is +1, else 0
    real     z_i = x_i if |x_i| > t, else 0

A density sets t for each row, so that the row keeps that share of its entries.
"""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils.validation import check_is_fitted

from fewbits.codes import Kind
from fewbits.estimator import StreamingEncoder, check_same_columns
from fewbits.frozen import Centre, Chain, FrozenEncoder, Rows, Stage
from fewbits.labels import Label, Labels, parse_labels
from fewbits.quantizers.blocks import transform_in_blocks
from fewbits.quantizers.stages import KeepBeyond, KeepLargest
from fewbits.validation import check_flag, check_number

BySign = float | tuple[float, float] | None


def _numbers(name: str, value: Any, maximum: float) -> tuple[float, ...]:
    """One number, or a pair, as a checked tuple."""
    values = tuple(value) if isinstance(value, tuple | list) and len(value) == 2 else (value,)
    return tuple(check_number(name, number, 0, maximum) for number in values)


class MagnitudeQuantizer(StreamingEncoder):
    """What the three codes share: a streamed mean, and the rule for which entries to keep."""

    _kind: ClassVar[Kind] = "ternary"
    _keeps_values: ClassVar[bool] = False
    _default_density: ClassVar[float] = 0.5

    total_: NDArray[np.float64]
    n_samples_seen_: int

    def __init__(self, density: BySign = None, *, threshold: BySign = None, with_mean: bool = True) -> None:
        self.density = density
        self.threshold = threshold
        self.with_mean = with_mean

    @property
    def mean_(self) -> NDArray[np.float64]:
        """The mean of all the rows so far."""
        return self.total_ / self.n_samples_seen_

    def merge(self, other: Self) -> Self:
        """Take in the rows that `other` has seen, as if they had been one more batch."""
        check_is_fitted(self)
        if type(other) is not type(self) or other.get_params() != self.get_params():
            raise ValueError(f"cannot merge {other!r} into {self!r}: their kinds and parameters must match")
        check_is_fitted(other)
        if other.n_features_in_ != self.n_features_in_:
            raise ValueError(
                f"cannot merge {other.n_features_in_} features into a quantizer of {self.n_features_in_}"
            )
        check_same_columns(self, other)
        with self._solution.lock:
            self._solution.encoder = None
            self._add(other.total_, other.n_samples_seen_)
        return self

    def to_stage(self) -> Stage:
        """The fixed map from rows to codes."""
        return Chain(self.freeze().stages)

    def transform(self, X: ArrayLike) -> Rows:
        """Unpacked codes, as float32."""
        stage = self.to_stage()
        return transform_in_blocks(self, X, stage, clip_negative=self._kind == "binary")

    def _check_parameters(self) -> None:
        self._selection(1)
        check_flag("with_mean", self.with_mean)

    def _read_labels(self, y: Any, n_rows: int, known: tuple[Label, ...]) -> Labels:
        return parse_labels(None, n_rows)

    def _start(self) -> None:
        self.total_ = np.zeros(self.n_features_in_)
        self.n_samples_seen_ = 0

    def _learn(self, X: NDArray[Any], labels: Labels) -> None:
        self._add(X.sum(axis=0, dtype=np.float64), len(X))

    def _add(self, total: NDArray[np.float64], n_rows: int) -> None:
        self.total_ = self.total_ + total
        self.n_samples_seen_ += n_rows

    def _solve(self) -> FrozenEncoder:
        centre = (Centre(self.mean_),) if self.with_mean else ()
        return FrozenEncoder(self.n_features_in_, (*centre, self._selection(self.n_features_in_)), self._kind)

    def _selection(self, n_features: int) -> Stage:
        if self.threshold is not None:
            if self.density is not None:
                raise ValueError("give either density or threshold, not both")
            thresholds = _numbers("threshold", self.threshold, np.inf)
            return KeepBeyond(thresholds[0], thresholds[-1], self._keeps_values)
        densities = _numbers("density", self._default_density if self.density is None else self.density, 1)
        if not (densities[0] if self._kind == "binary" else max(densities)):
            raise ValueError(f"density must be above 0, got {self.density}: every code would be empty")
        counts = tuple(max(1, round(density * n_features)) if density else 0 for density in densities)
        return KeepLargest(counts, self._keeps_values)


class TernaryQuantizer(MagnitudeQuantizer):
    """Ternary codes: the signs of the large entries of each centred row, and 0 elsewhere.

    Parameters
    ----------
    density : float or (float, float), default 0.5
        The share of each row's entries to keep, by magnitude. A pair gives the shares of the row to keep as
        +1 and as -1. Ties go to the lowest columns, and an entry of exactly 0 stays 0.
    threshold : float or (float, float), optional
        Instead of a density, keep the entries whose magnitude is above this. A pair gives the magnitudes for
        positive and for negative entries.
    with_mean : bool, default True
        First subtract the mean of the training rows.

    Examples
    --------
    >>> TernaryQuantizer(density=0.5, with_mean=False).fit_transform([[3, -1, 0.5, -4]]).tolist()
    [[1.0, 0.0, 0.0, -1.0]]
    """


class BinaryQuantizer(MagnitudeQuantizer):
    """Binary codes of 0 and 1: the +1 entries of `TernaryQuantizer`'s code, which has the same parameters.

    `density` is that of the ternary code, so about half that share of the bits are set. It is 1 by default,
    which sets the bit of every feature above its mean.

    >>> BinaryQuantizer(density=0.5, with_mean=False).fit_transform([[3, -1, 0.5, -4]]).tolist()
    [[1.0, 0.0, 0.0, 0.0]]
    """

    _kind = "binary"
    _default_density = 1.0


class Sparsifier(MagnitudeQuantizer):
    """Real codes: the centred values where `TernaryQuantizer`, with the same parameters, is not 0.

    Only signs can be packed, so `encode` gives that ternary code.

    >>> Sparsifier(density=0.5, with_mean=False).fit_transform([[3, -1, 0.5, -4]]).tolist()
    [[3.0, 0.0, 0.0, -4.0]]
    """

    _keeps_values = True
