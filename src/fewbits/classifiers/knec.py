"""kNEC, from "Ternary and Binary Quantization for Improved Classification"."""

import numpy as np
from numpy.typing import NDArray

from fewbits.classifiers.base import ExemplarClassifier, Scores
from fewbits.classifiers.batch import Batch
from fewbits.classifiers.floats import Neighbours


def mean_similarity(similarities: NDArray[np.float32], counted: NDArray[np.bool_]) -> Scores:
    """The mean over the last axis of the `counted` similarities, or -inf where there are none."""
    counts = np.count_nonzero(counted, axis=-1)
    totals = np.where(counted, similarities, 0).sum(axis=-1, dtype=np.float64)
    return np.divide(totals, counts, out=np.full(totals.shape, -np.inf), where=counts > 0)


class KNEC(ExemplarClassifier):
    """Scores a class by the mean similarity of its k exemplars that are most similar to the query.

    The paper adds the similarities. The mean ranks the same, but does not penalise a class with fewer
    than k exemplars. Rows of only -1, 0 and 1 are stored packed and compared by the bit kernels, which
    changes no answer.

    Parameters
    ----------
    n_neighbors : int, default 5
    similarity : "cosine", "inner" or "pearson", default "cosine"
    n_threads : int, optional
        Threads for the compiled loops; by default one a CPU. Products of floats use BLAS's own threads.

    Examples
    --------
    >>> model = KNEC(n_neighbors=2).fit([[1, 1, 0], [1, 0, 0], [0, -1, 1]], ["a", "a", "b"])
    >>> model.predict([[1, 1, -1]]).tolist(), model.storage_
    (['a'], 'ternary')
    >>> model.explain([[1, 1, -1]])[0].rows.tolist()
    [0, 1]
    """

    def _score(self, queries: Batch, neighbours: Neighbours) -> Scores:
        similarities, rows = neighbours
        return mean_similarity(similarities, rows >= 0)
