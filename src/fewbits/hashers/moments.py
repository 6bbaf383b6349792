"""Running sums of a stream, and the preprocessing that they give."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from fewbits.frozen import Rows, unit_length
from fewbits.labels import Labels


def class_sums(rows: NDArray[Any], classes: NDArray[Any], n_classes: int) -> NDArray[np.float64]:
    """The sum of the rows of each class, for one class number a row."""
    membership = sparse.csc_array(
        (np.ones(len(rows), rows.dtype), classes, np.arange(len(rows) + 1)), shape=(n_classes, len(rows))
    )
    return (membership @ rows).astype(np.float64)


def indicators(labels: Labels, n_classes: int) -> sparse.csr_array:
    """A sparse matrix of rows by classes, with a 1 for each label."""
    ones = np.ones(len(labels.classes), np.float32)
    return sparse.csr_array((ones, labels.classes, labels.offsets), shape=(len(labels), n_classes))


def pad_rows(array: NDArray[Any], n_rows: int) -> NDArray[Any]:
    """`array` with rows of zeros added, to make room for new classes."""
    if len(array) >= n_rows:
        return array
    return np.concatenate([array, np.zeros((n_rows - len(array), *array.shape[1:]), array.dtype)])


def solve_ridge(gram: NDArray[Any], ridge: float, targets: NDArray[Any]) -> NDArray[np.float64]:
    """``(gram + ridge I)^-1 targets``."""
    system = gram.astype(np.float64)
    system.flat[:: len(system) + 1] += ridge
    return np.linalg.solve(system, targets)


@dataclass
class RunningMean:
    """The mean of all rows so far."""

    mean: NDArray[np.float64]
    count: int = 0

    @classmethod
    def start(cls, n_features: int) -> Self:
        return cls(np.zeros(n_features))

    def add(self, rows: NDArray[Any]) -> None:
        self.count += len(rows)
        self.mean = self.mean + (rows.sum(axis=0, dtype=np.float64) - len(rows) * self.mean) / self.count

    def standardise(self, rows: NDArray[Any]) -> Rows:
        """The papers' preprocessing: subtract the mean, then scale each row to length 1."""
        return unit_length(np.subtract(rows, self.mean, dtype=np.float32))


@dataclass
class RunningScatter:
    """The mean of all rows so far, and the sum of ``(x - mean)'(x - mean)`` about that current mean."""

    mean: NDArray[np.float64]
    scatter: NDArray[np.float64]
    count: int = 0

    @classmethod
    def start(cls, n_features: int) -> Self:
        return cls(np.zeros(n_features), np.zeros((n_features, n_features)))

    def add(self, rows: NDArray[Any]) -> None:
        """Take in a block of rows, of any magnitude."""
        mean = rows.mean(axis=0, dtype=np.float64)
        centred = np.subtract(rows, mean, dtype=np.float32)
        size = max(float(centred.max()), -float(centred.min()))
        if 1e-9 < size < 1e9:
            self.merge(RunningScatter(mean, centred.T @ centred, len(rows)))
        else:  # The squares could leave float32's range.
            wide = rows - mean
            self.merge(RunningScatter(mean, wide.T @ wide, len(rows)))

    def merge(self, other: "RunningScatter") -> None:
        """Take in the rows behind `other`."""
        if other.count:
            shift, share = other.mean - self.mean, other.count / (self.count + other.count)
            scatter = np.outer(shift * (self.count * share), shift)
            scatter += self.scatter
            scatter += other.scatter
            self.scatter, self.mean = scatter, self.mean + share * shift
            self.count += other.count
