"""The scikit-learn side of every encoder that learns from a stream."""

import threading
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from fewbits.codes import Codes, unpack
from fewbits.frozen import FrozenEncoder
from fewbits.labels import Label, Labels, parse_labels
from fewbits.validation import check_finite

MAX_LEARNED_BITS = 8192


def check_rows(X: ArrayLike, estimator: BaseEstimator, *, allow_empty: bool = False) -> NDArray[Any]:
    """scikit-learn's checks on `X`, with an error that names a bad row. The estimator is not changed."""
    rows: Any = X
    if not (type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "fiu"):
        rows = check_array(
            X, ensure_all_finite=False, ensure_min_samples=int(not allow_empty), estimator=estimator
        )
    check_finite(rows)
    return rows


def check_features(X: ArrayLike, estimator: BaseEstimator, *, reset: bool = False) -> None:
    """Record the number and names of the features, or hold `X` to them.

    scikit-learn's probing for data frames costs more than learning one row, so a plain array skips it.
    """
    plain = type(X) is np.ndarray and not reset and not hasattr(estimator, "feature_names_in_")
    if not (plain and np.shape(X)[1:] == (estimator.n_features_in_,)):
        validate_data(estimator, X, reset=reset, skip_check_array=True)


def check_columns(X: ArrayLike, estimator: BaseEstimator) -> None:
    """Hold a data frame to the estimator's column names, which its frozen encoder does not know."""
    if hasattr(X, "columns"):
        check_features(X, estimator)


def check_same_columns(one: BaseEstimator, other: BaseEstimator) -> None:
    """Refuse to merge two estimators that learned from data frames with different columns."""
    ours, theirs = (list(getattr(each, "feature_names_in_", ())) for each in (one, other))
    if ours and theirs and ours != theirs:
        raise ValueError("cannot merge: the features differ in their names or their order")


def require_labels(y: Any, estimator: BaseEstimator) -> None:
    """Refuse a missing `y`, in the words that scikit-learn's checks look for."""
    if y is None:
        raise ValueError(f"{type(estimator).__name__} requires y to be passed, but the target y is None")


class _Solution:
    """Holds the latest solve, which `transform` may fill in without changing the estimator's attributes."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.encoder: FrozenEncoder | None = None

    def __getstate__(self) -> dict[str, Any]:
        # A copy keeps the solve: on another machine, or after `set_params`, a new one could give other codes.
        return {"encoder": self.encoder}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.lock, self.encoder = threading.RLock(), state["encoder"]


class StreamingEncoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator, ABC):
    """An encoder that learns from batches of any size, and solves when it is next used.

    A subclass writes `_check_parameters`, `_start`, `_learn` and `_solve`.
    """

    n_features_in_: int
    labels_: tuple[Label, ...]

    @abstractmethod
    def _check_parameters(self) -> None:
        """Raise ValueError for a bad constructor argument."""

    @abstractmethod
    def _start(self) -> None:
        """Set all learned state to that of an empty stream of `n_features_in_` features."""

    @abstractmethod
    def _learn(self, X: NDArray[Any], labels: Labels) -> None:
        """Take in checked rows of any numeric type. Class numbers index `labels_`, across all calls."""

    @abstractmethod
    def _solve(self) -> FrozenEncoder:
        """The encoder for all the rows so far. It leaves the learned state unchanged."""

    def _read_labels(self, y: Any, n_rows: int, known: tuple[Label, ...]) -> Labels:
        """Parse `y`. A subclass overrides this to ignore labels, or to refuse some before it learns."""
        return parse_labels(y, n_rows, known)

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Forget everything, learn from these rows and solve."""
        self._take(X, y, restart=True)
        self.freeze()
        return self

    def partial_fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Learn from one more batch. Labels may be new. A batch that is refused changes nothing."""
        self._take(X, y, restart=not self.__sklearn_is_fitted__())
        return self

    def _take(self, X: ArrayLike, y: Any, *, restart: bool) -> None:
        if restart:
            self._check_parameters()
        rows = check_rows(X, self, allow_empty=not restart)
        labels = self._read_labels(y, len(rows), () if restart else self.labels_)
        check_features(X, self, reset=restart)
        if restart:
            self._solution = _Solution()
            self._start()
        if len(rows):
            with self._solution.lock:
                self._solution.encoder = None
                self.labels_ = labels.names
                self._learn(rows, labels)

    def freeze(self) -> FrozenEncoder:
        """An immutable encoder for the rows so far. Later learning does not change its codes."""
        check_is_fitted(self)
        solution = self._solution
        with solution.lock:
            if solution.encoder is None:
                solution.encoder = self._solve()
            return solution.encoder

    def encode(self, X: ArrayLike) -> Codes:
        """Packed codes. They change as learning goes on: use `freeze` for codes that you store."""
        encoder = self.freeze()
        check_columns(X, self)
        return encoder.encode(X)

    def transform(self, X: ArrayLike) -> NDArray[np.float32]:
        """Unpacked codes, as float32."""
        encoder = self.freeze()
        rows = check_rows(X, self, allow_empty=True)
        check_features(X, self)
        return unpack(encoder.encode(rows), encoder.n_bits)

    @property
    def _n_features_out(self) -> int:
        return self.freeze().n_bits

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "labels_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
