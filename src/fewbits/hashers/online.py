"""The default encoder."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from fewbits.estimator import MAX_LEARNED_BITS, StreamingEncoder, check_same_columns
from fewbits.frozen import Chain, FrozenEncoder, SideBySide, Stage, UnitLength
from fewbits.hashers.batches import Batcher
from fewbits.hashers.feature_map import FeatureMap, FixedSummary
from fewbits.hashers.label_bits import solve_label_bits
from fewbits.hashers.sample import Sample
from fewbits.hashers.stream import StreamSummary
from fewbits.labels import Label, Labels, parse_labels
from fewbits.validation import check_integer, check_random_state, check_vectors, make_generator

MAX_CLASSES = 32_768
MAX_ANCHORS = 8192
_BATCH_ROWS = 2048


class OnlineHasher(StreamingEncoder):
    """Binary codes whose first bits follow the labels, and whose other bits follow cosine distance.

    Label bits are ``sgn(s(x) V)``. The class scores s are a ridge regression on Gaussian kernel features,
    solved from running sums of all labelled rows. The codewords V are far apart, and nearest for classes
    that are confused. Geometry bits are signs of evenly mixed principal components of the rows' directions.

    Rows may come in any order and any batch size, with one label, several or none. Scale, kernel width and
    ridge are chosen from the data. Memory is bounded: the hasher keeps its sums and a sample of the rows.

    Parameters
    ----------
    n_bits : int
        The code length.
    label_bits : int
        ``min(n_bits, label_bits)`` bits go to the labels, once two classes have been seen. With 0, labels
        are ignored.
    n_anchors : int
        The number of kernel features. More can fit harder classes. Encoding slows in proportion, and
        training with the square.
    feature_map : FeatureMap or None
        Set by `spawn`: fixed features, which let hashers `merge`.
    random_state : None, int or NumPy generator

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> hasher = OnlineHasher(random_state=0).partial_fit(X[y < 5], y[y < 5]).partial_fit(X[y > 4], y[y > 4])
    >>> encoder = hasher.freeze()
    >>> encoder.encode(X).shape, encoder.label_bits
    ((1797, 32), 64)
    """

    summary_: StreamSummary | FixedSummary
    feature_names_in_: NDArray[Any]

    def __init__(
        self,
        n_bits: int = 256,
        *,
        label_bits: int = 64,
        n_anchors: int = 1024,
        feature_map: FeatureMap | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_bits = n_bits
        self.label_bits = label_bits
        self.n_anchors = n_anchors
        self.feature_map = feature_map
        self.random_state = random_state

    def spawn(self, n_hashers: int) -> list[Self]:
        """Unfitted hashers that share this one's feature map, and so can `merge`. They know none of its rows.

        The map holds the anchors and the geometry bits, so fit this hasher on a sample of all the data.

        >>> from sklearn.datasets import load_digits
        >>> X, y = load_digits(return_X_y=True)
        >>> first, second = OnlineHasher().fit(X[:500], y[:500]).spawn(2)
        >>> len(first.fit(X[y < 3], y[y < 3]).merge(second.fit(X[y > 2], y[y > 2])).labels_)
        10
        """
        check_is_fitted(self)
        check_integer("n_hashers", n_hashers)
        summary = self._whole_summary()
        if isinstance(summary, FixedSummary):
            feature_map = summary.feature_map
        else:
            feature_map = FeatureMap.of(summary, self.n_bits, self._most_label_bits)
        return [type(self)(**self.get_params() | {"feature_map": feature_map}) for _ in range(n_hashers)]

    def merge(self, other: "OnlineHasher") -> Self:
        """Take in all that `other` has learned, as if its rows had come here. Both must come from `spawn`.

        The two may know different classes, and either may have no rows yet. `other` is not changed.
        """
        if not isinstance(other, OnlineHasher):
            raise ValueError(f"an OnlineHasher merges only with another, got {type(other).__name__}")
        own_map, other_map = self._fixed_map(), other._fixed_map()
        if own_map is None or other_map is None or not own_map.matches(other_map):
            raise ValueError("the hashers' feature maps differ: start both from one hasher's spawn method")
        if not other.__sklearn_is_fitted__():
            return self
        with other._solution.lock:
            theirs, their_names = other._whole_summary(), other.labels_
        if not self.__sklearn_is_fitted__():
            # A row with no label adds nothing to the sums.
            self.partial_fit(np.zeros((1, own_map.n_features)))
            if hasattr(other, "feature_names_in_"):
                self.feature_names_in_ = other.feature_names_in_
        check_same_columns(self, other)
        with self._solution.lock:
            renumbered = self._read_labels(their_names, len(their_names), self.labels_)
            ours = self._whole_summary()
            assert isinstance(ours, FixedSummary)
            assert isinstance(theirs, FixedSummary)
            self.summary_ = ours.merged(theirs, renumbered.classes, len(renumbered.names))
            self.labels_, self.batcher_, self._solution.encoder = renumbered.names, Batcher(_BATCH_ROWS), None
        return self

    def _fixed_map(self) -> FeatureMap | None:
        """The map that the sums were made under, or will be."""
        if not self.__sklearn_is_fitted__():
            return self.feature_map
        return self.summary_.feature_map if isinstance(self.summary_, FixedSummary) else None

    @property
    def _most_label_bits(self) -> int:
        return min(self.n_bits, self.label_bits)

    def _check_parameters(self) -> None:
        check_integer("n_bits", self.n_bits, maximum=MAX_LEARNED_BITS)
        check_integer("label_bits", self.label_bits, 0)
        check_integer("n_anchors", self.n_anchors, maximum=MAX_ANCHORS)
        check_random_state(self.random_state)
        fixed = self.feature_map
        if fixed is not None and not (
            isinstance(fixed, FeatureMap)
            and (fixed.n_bits, fixed.label_bits) == (self.n_bits, self._most_label_bits)
        ):
            raise ValueError(
                f"feature_map must come from spawn on a hasher with the same bits, got {fixed!r}"
            )

    def _read_labels(self, y: Any, n_rows: int, known: tuple[Label, ...]) -> Labels:
        labels = parse_labels(y if self.label_bits else None, n_rows, known)
        if len(labels.names) > MAX_CLASSES:
            raise ValueError(
                f"OnlineHasher learns at most {MAX_CLASSES:,} classes, got {len(labels.names):,}; "
                "give None for the rarest labels, or ignore them all with label_bits=0"
            )
        if labels.names and self.feature_map is not None and self.feature_map.features is None:
            raise ValueError("this hasher cannot learn labels: it was spawned from one that had seen none")
        return labels

    def _take(self, X: Any, y: Any, *, restart: bool) -> None:
        if restart and isinstance(self.feature_map, FeatureMap):
            check_vectors(X, self.feature_map.n_features)
        super()._take(X, y, restart=restart)

    def _start(self) -> None:
        self.batcher_ = Batcher(_BATCH_ROWS)
        if self.feature_map is None:
            seed = int(make_generator(self.random_state).integers(1 << 63))
            self.summary_ = StreamSummary(self.n_anchors, seed, Sample.start(self.n_features_in_))
        else:
            self.summary_ = FixedSummary.start(self.feature_map)

    def _learn(self, X: NDArray[Any], labels: Labels) -> None:
        if len(X) < _BATCH_ROWS:
            for batch in self.batcher_.push(X, labels):
                self.summary_ = self.summary_.added(*batch)
        else:  # Taken whole, a large batch is sampled before its sums are made, so its order has no effect.
            self.summary_, self.batcher_ = self._whole_summary().added(X, labels), Batcher(_BATCH_ROWS)

    def _whole_summary(self) -> StreamSummary | FixedSummary:
        """The summary with the rows that still wait for a full batch."""
        with self._solution.lock:
            waiting = self.batcher_.waiting()
            return self.summary_.added(*waiting) if waiting else self.summary_

    def _solve(self) -> FrozenEncoder:
        summary = self._whole_summary()
        label_bits = self._most_label_bits if len(self.labels_) > 1 else 0
        parts: list[Chain] = []
        if label_bits:
            generator = np.random.default_rng([summary.seed, 2])
            parts.append(solve_label_bits(summary.label_sums(), self.labels_, label_bits, generator))
        if label_bits < self.n_bits:
            parts.append(summary.geometry_bits(self.n_bits - label_bits))
        return FrozenEncoder(self.n_features_in_, _side_by_side(parts), label_bits=label_bits)


def _side_by_side(parts: list[Chain]) -> tuple[Stage, ...]:
    """The stages that give each part's bits in turn, and scale rows to length 1 at most once."""
    if len(parts) == 1:
        return parts[0].stages
    if all(isinstance(part.stages[0], UnitLength) for part in parts):
        return UnitLength(), SideBySide(tuple(Chain(part.stages[1:]) for part in parts))
    return (SideBySide(tuple(parts)),)
