"""What kNEC, kNN and LSC share: exemplars, labels, and the way from class scores to answers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.validation import check_is_fitted

from fewbits.classifiers.batch import Batch, read_batch
from fewbits.classifiers.exemplars import Exemplars, Storage
from fewbits.classifiers.floats import Neighbours
from fewbits.classifiers.ties import break_ties
from fewbits.estimator import check_features, require_labels
from fewbits.labels import Label, parse_labels
from fewbits.threads import count_threads
from fewbits.validation import check_choice, check_integer, row_blocks

SIMILARITIES = ("cosine", "inner", "pearson")

Scores = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Explanation:
    """One answer, its score, and the exemplars of that class that gave it, most similar first.

    `rows` count the training rows from 0, across all batches.
    """

    label: Any
    score: float
    rows: NDArray[np.int64]
    similarities: NDArray[np.float32]


def _label_array(labels: list[Label], y: Any) -> NDArray[Any]:
    """The labels in the type that `y` has, or else in the first type that holds them all exactly."""
    given = np.asarray(y if hasattr(y, "__array__") else None)
    own: list[Any] = [given.dtype] if given.ndim == 1 and given.dtype.kind in "bfiu" else []
    for dtype in [*own, "int64", "uint64", "str"]:
        with suppress(ValueError, OverflowError), np.errstate(over="ignore"):
            if (typed := np.array(labels, dtype)).tolist() == labels:
                return typed
    return np.array(labels, object)


class ExemplarClassifier(ClassifierMixin, BaseEstimator, ABC):
    """Scores each class by its exemplars nearest the query. A subclass writes `_score`."""

    classes_: NDArray[Any]
    _labels: tuple[Label, ...]
    _class_counts: NDArray[np.int64]
    exemplars_: Exemplars

    def __init__(
        self, n_neighbors: int = 5, *, similarity: str = "cosine", n_threads: int | None = None
    ) -> None:
        self.n_neighbors = n_neighbors
        self.similarity = similarity
        self.n_threads = n_threads

    @abstractmethod
    def _score(self, queries: Batch, neighbours: Neighbours) -> Scores:
        """A score for each query and class number, higher for a better class."""

    def _neighbours(self, queries: Batch) -> Neighbours:
        """The most similar exemplars of each class."""
        k = min(self.n_neighbors, int(self._class_counts.max()))
        return self.exemplars_.most_similar(
            queries, k, len(self._labels), self.similarity, count_threads(self.n_threads)
        )

    def _values_a_query(self) -> int:
        """Roughly how many numbers scoring one query needs."""
        return len(self._labels) * min(self.n_neighbors, int(self._class_counts.max()))

    @property
    def storage_(self) -> Storage:
        """How the exemplars are held: "binary" (0 and 1), "signs" (-1 and +1), "ternary" or "float"."""
        return self.exemplars_.storage

    @property
    def nbytes_(self) -> int:
        """The memory that the exemplars take."""
        return self.exemplars_.nbytes

    def fit(self, X: ArrayLike, y: Any) -> Self:
        """Forget everything, and keep these rows as the exemplars. Each row has one label."""
        return self._take(X, y, None, restart=True)

    def partial_fit(self, X: ArrayLike, y: Any, classes: ArrayLike | None = None) -> Self:
        """Add exemplars, of old classes or new. A batch that is refused changes nothing.

        `classes` is never needed. It puts classes in `classes_` before they have exemplars.
        """
        return self._take(X, y, classes, restart=not hasattr(self, "classes_"))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The best class of each row. Of tied classes, that with the most similar exemplar wins."""
        queries = self._queries(X)
        best = np.empty(len(queries), np.intp)
        for rows, scores, _ in self._scored(queries):
            best[rows] = scores.argmax(axis=1)
        return self.classes_[best]

    def decision_function(self, X: ArrayLike) -> Scores:
        """The score of each class, in the order of `classes_`. With two, the second's less the first's."""
        scores = self._all_scores(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def explain(self, X: ArrayLike) -> list[Explanation]:
        """For each row, the answer and the exemplars behind it."""
        explanations = []
        for _, scores, (similarities, rows) in self._scored(self._queries(X)):
            for query, best in enumerate(scores.argmax(axis=1)):
                found = rows[query]
                own = (found >= 0) & (self.exemplars_.classes[found] == self._order[best])
                label, score = self.classes_.item(best), float(scores[query, best])
                explanations.append(Explanation(label, score, found[own], similarities[query][own]))
        return explanations

    def _check_parameters(self) -> None:
        check_integer("n_neighbors", self.n_neighbors)
        check_choice("similarity", self.similarity, SIMILARITIES)

    def _read(self, X: ArrayLike, *, allow_empty: bool) -> Batch:
        self._check_parameters()
        rows = check_array(
            X, ensure_all_finite=False, ensure_min_samples=int(not allow_empty), estimator=self
        )
        return read_batch(rows, count_threads(self.n_threads))

    def _take(self, X: ArrayLike, y: Any, classes: ArrayLike | None, *, restart: bool) -> Self:
        require_labels(y, self)
        batch = self._read(X, allow_empty=not restart)
        if hasattr(y, "__array__") and np.asarray(y).shape[1:] == (1,):
            y = column_or_1d(y, warn=True)
        labels = parse_labels(y, len(batch), () if restart else self._labels)
        numbers = labels.single(type(self).__name__)
        names = labels.names
        if classes is not None:
            names = parse_labels(classes, np.size(classes), names).names
        check_features(X, self, reset=restart)
        if restart:
            self.exemplars_ = Exemplars(self.n_features_in_)
            self._labels, self._class_counts = (), np.zeros(0, np.int64)
        self.exemplars_.add(batch, numbers)
        if len(names) > len(self._labels):
            self._set_classes(names, y)
        self._class_counts = self._class_counts + np.bincount(numbers, minlength=len(names))
        return self

    def _set_classes(self, names: tuple[Label, ...], y: Any) -> None:
        """Class numbers follow arrival, so that a new class changes none. `classes_` is sorted."""
        self._order = np.array(sorted(range(len(names)), key=lambda c: (isinstance(names[c], str), names[c])))
        classes = _label_array([names[number] for number in self._order], y)
        self._class_counts = np.pad(self._class_counts, (0, len(names) - len(self._labels)))
        self._labels, self.classes_ = names, classes

    def _queries(self, X: ArrayLike) -> Batch:
        check_is_fitted(self, "classes_")
        queries = self._read(X, allow_empty=True)
        check_features(X, self)
        return queries

    def _all_scores(self, X: ArrayLike) -> Scores:
        queries = self._queries(X)
        all_scores = np.empty((len(queries), len(self.classes_)))
        for rows, scores, _ in self._scored(queries):
            all_scores[rows] = scores
        return all_scores

    def _scored(self, queries: Batch) -> Iterator[tuple[slice, Scores, Neighbours]]:
        """Blocks of queries, with their scores in the order of `classes_`, and their neighbours."""
        for rows in row_blocks(len(queries), max(self._values_a_query(), self.n_features_in_ // 16)):
            neighbours = self._neighbours(queries[rows])
            scores = self._score(queries[rows], neighbours)
            break_ties(scores, neighbours, self.exemplars_.classes)
            yield rows, scores[:, self._order], neighbours
