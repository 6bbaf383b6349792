"""Local subspace classification."""

import numpy as np
from numpy.typing import NDArray

from fewbits.classifiers.base import ExemplarClassifier, Scores
from fewbits.classifiers.batch import Batch
from fewbits.classifiers.floats import Neighbours
from fewbits.threads import count_threads
from fewbits.validation import check_flag

# Below this share of its squared length, what is left of a vector is the rounding of its float32 values.
_NEGLIGIBLE = 1e-12


def _squared_residuals(grams: NDArray[np.float64], floors: NDArray[np.float64]) -> Scores:
    """The squared distance of the last vector of each Gram matrix from the span of the others.

    This is Gram-Schmidt on inner products alone. A vector with less than its floor left adds no direction.
    """
    for step in range(grams.shape[-1] - 1):
        pivots, column = grams[..., :1, 0], grams[..., 1:, 0]
        weights = np.divide(column, pivots, out=np.zeros_like(column), where=pivots > floors[..., step, None])
        grams = grams[..., 1:, 1:] - weights[..., :, None] * column[..., None, :]
    return np.where(grams[..., 0, 0] > floors[..., -1], grams[..., 0, 0], 0)


class LSC(ExemplarClassifier):
    """Scores a class by minus the squared distance from the query to the span of its k nearest exemplars.

    With A holding those exemplars as rows, that is ``-min_a |q - a A|^2``. With `affine`, the weights `a`
    must add up to 1. Exemplars may coincide. The other parameters are as in `KNEC`; `similarity` only chooses
    the exemplars.

    >>> model = LSC(n_neighbors=2).fit([[2, 0, 0], [0, 2, 0], [3, 3, 1]], ["plane", "plane", "line"])
    >>> model.predict([[5, 5, 0]]).tolist()
    ['plane']
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        similarity: str = "cosine",
        affine: bool = False,
        n_threads: int | None = None,
    ) -> None:
        super().__init__(n_neighbors, similarity=similarity, n_threads=n_threads)
        self.affine = affine

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_flag("affine", self.affine)

    def _values_a_query(self) -> int:
        return (super()._values_a_query() + len(self.classes_)) ** 2 // len(self.classes_)

    def _score(self, queries: Batch, neighbours: Neighbours) -> Scores:
        rows = neighbours[1]
        nearest = rows[..., :1]
        filled = np.where(rows >= 0, rows, np.maximum(nearest, 0))  # A repeat changes no span.
        grams = self.exemplars_.gram_matrices(queries, filled, count_threads(self.n_threads))
        floors = _NEGLIGIBLE * np.diagonal(grams, axis1=2, axis2=3)
        if self.affine:  # Move the origin to the nearest exemplar.
            grams = grams[..., 1:, 1:] - grams[..., 1:, :1] - grams[..., :1, 1:] + grams[..., :1, :1]
            floors = floors[..., 1:] + floors[..., :1]
        return np.where(nearest[..., 0] >= 0, -_squared_residuals(grams, floors), -np.inf)
