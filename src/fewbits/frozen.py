"""Frozen encoders: a chain of fixed stages from vectors to packed codes.

Every estimator that encodes does so through one of these. Nothing here imports scikit-learn, so a program
that only encodes and searches starts quickly.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fewbits.codes import Codes, Kind, code_shape, pack_signs
from fewbits.kernels.hashing import scale_to_unit
from fewbits.validation import check_vectors, read_only, row_blocks

Rows = NDArray[np.float32]


class Stage(ABC):
    """One fixed step of an encoder. A subclass is a frozen dataclass of numbers, arrays and other stages."""

    def __post_init__(self) -> None:
        # A private, read-only copy: further learning cannot reach a stage that is in use.
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray):
                owned = np.array(value, dtype=np.float32 if value.dtype.kind == "f" else None, order="C")
                owned.flags.writeable = False
                object.__setattr__(self, name, owned)

    def __reduce__(self) -> tuple[Any, ...]:
        # Through the constructor, so that a copy is checked and read-only too.
        return type(self), tuple(getattr(self, field.name) for field in fields(self))  # type: ignore[arg-type]

    @abstractmethod
    def __call__(self, rows: Rows) -> NDArray[Any]:
        """Map a block of float32 rows, leaving the block itself unchanged."""

    def output_width(self, input_width: int) -> int:
        """How many values a row has after this stage."""
        return input_width


def unit_length(rows: Rows) -> Rows:
    """Scale each row to length 1, whatever its magnitude. A zero row stays zero."""
    scaled = np.empty(rows.shape, np.float32)
    scale_to_unit(read_only(np.ascontiguousarray(rows, np.float32)), scaled)
    return scaled


@dataclass(frozen=True, eq=False)
class UnitLength(Stage):
    """``x / |x|``."""

    def __call__(self, rows: Rows) -> Rows:
        return unit_length(rows)


@dataclass(frozen=True, eq=False)
class Centre(Stage):
    """``x - mean``."""

    mean: NDArray[Any]

    def __call__(self, rows: Rows) -> Rows:
        return rows - self.mean


@dataclass(frozen=True, eq=False)
class Linear(Stage):
    """``x @ weights + offset``."""

    weights: NDArray[Any]
    offset: NDArray[Any] | None = None

    def __call__(self, rows: Rows) -> Rows:
        projected = rows @ self.weights
        if self.offset is not None:
            projected += self.offset
        return projected

    def output_width(self, input_width: int) -> int:
        return self.weights.shape[1]


@dataclass(frozen=True, eq=False)
class Chain(Stage):
    """Stages applied one after another."""

    stages: tuple[Stage, ...]

    def __call__(self, rows: Rows) -> NDArray[Any]:
        for stage in self.stages:
            rows = stage(rows)
        return rows

    def output_width(self, input_width: int) -> int:
        for stage in self.stages:
            input_width = stage.output_width(input_width)
        return input_width


@dataclass(frozen=True, eq=False)
class SideBySide(Stage):
    """The outputs of several stages on the same rows, joined column-wise."""

    stages: tuple[Stage, ...]

    def __call__(self, rows: Rows) -> Rows:
        return np.hstack([stage(rows) for stage in self.stages])

    def output_width(self, input_width: int) -> int:
        return sum(stage.output_width(input_width) for stage in self.stages)


@dataclass(frozen=True, eq=False, repr=False)
class FrozenEncoder:
    """An immutable, encode-only encoder: all the codes that it ever gives are comparable.

    The code is the signs of the last stage's output. Its first `label_bits` bits follow the labels, and the
    rest follow the geometry of the vectors.
    """

    n_features: int
    stages: tuple[Stage, ...]
    kind: Kind = "binary"
    label_bits: int = 0

    def __repr__(self) -> str:
        return f"FrozenEncoder(n_features={self.n_features}, n_bits={self.n_bits}, kind={self.kind!r})"

    @property
    def n_bits(self) -> int:
        """The number of positions in a code."""
        return Chain(self.stages).output_width(self.n_features)

    def freeze(self) -> "FrozenEncoder":
        """This encoder itself, so that it can stand wherever a fitted estimator does."""
        return self

    def encode(self, X: ArrayLike) -> Codes:
        """The packed codes of the rows of `X`, computed in bounded memory."""
        vectors = check_vectors(X, self.n_features)
        chain, n_bits = Chain(self.stages), self.n_bits
        codes = np.empty((len(vectors), *code_shape(n_bits, self.kind)), np.uint8)
        for rows in row_blocks(len(vectors), max(self.n_features, n_bits, 1024)):
            codes[rows] = pack_signs(chain(np.ascontiguousarray(vectors[rows], np.float32)), self.kind)
        return codes
