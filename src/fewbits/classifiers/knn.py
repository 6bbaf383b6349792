"""k-nearest-neighbour classification."""

import numpy as np
from numpy.typing import ArrayLike

from fewbits.classifiers.base import ExemplarClassifier, Scores
from fewbits.classifiers.batch import Batch
from fewbits.classifiers.floats import Neighbours
from fewbits.threads import count_threads


class KNN(ExemplarClassifier):
    """Scores a class by its share of the k exemplars most similar to the query. Parameters are as in `KNEC`.

    A tie for the k-th place goes to the earlier row, and a tied vote to the class with the nearer exemplar.

    >>> KNN(n_neighbors=2).fit([[3, 1], [1, 3]], ["b", "a"]).predict([[2, 1]]).tolist()
    ['b']
    """

    def predict_proba(self, X: ArrayLike) -> Scores:
        """Each class's share of the votes, in the order of `classes_`."""
        return self._all_scores(X)

    def _neighbours(self, queries: Batch) -> Neighbours:
        k = min(self.n_neighbors, len(self.exemplars_))
        return self.exemplars_.most_similar(queries, k, None, self.similarity, count_threads(self.n_threads))

    def _values_a_query(self) -> int:
        return len(self.classes_) + min(self.n_neighbors, len(self.exemplars_))

    def _score(self, queries: Batch, neighbours: Neighbours) -> Scores:
        voters = self.exemplars_.classes[neighbours[1][:, 0]]
        votes = np.zeros((len(queries), len(self.classes_)))
        np.add.at(votes, (np.arange(len(queries))[:, None], voters), 1)
        return votes / voters.shape[1]
