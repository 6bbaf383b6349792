"""kNEC, from "Ternary and Binary Quantization for Improved Classification"."""

import numpy as np
from numpy.typing import NDArray

from fewbits.classifiers.base import ExemplarClassifier, Scores
from fewbits.classifiers.batch import Batch
from fewbits.classifiers.floats import Neighbours
from fewbits.classifiers.ties import break_ties


def best_classes(neighbours: Neighbours) -> tuple[NDArray[np.intp], Scores]:
    """kNEC's class number and its score for each query, from neighbours that are grouped by class."""
    scores = _mean_similarities(neighbours)
    best_scores = scores.max(axis=1)
    break_ties(scores, neighbours)
    return scores.argmax(axis=1), best_scores


def _mean_similarities(neighbours: Neighbours) -> Scores:
    """The mean similarity of each class's neighbours, or -inf where it has none."""
    similarities, counted = neighbours[0], neighbours[1] >= 0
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
        return _mean_similarities(neighbours)
