"""A fixed feature map, on which several hashers learn apart and then merge."""

from dataclasses import astuple, dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fewbits.frozen import Chain
from fewbits.hashers.label_sums import LabelSums
from fewbits.hashers.stream import StreamSummary
from fewbits.labels import Labels


@dataclass(frozen=True, eq=False, repr=False)
class FeatureMap:
    """All of an OnlineHasher that is not a running sum: kernel features, geometry bits and the seed."""

    n_features: int
    n_bits: int
    label_bits: int
    seed: int
    features: Chain | None
    geometry_alone: Chain  # For all the bits, until there are two classes.
    geometry_beside_labels: Chain | None

    @classmethod
    def of(cls, summary: StreamSummary, n_bits: int, label_bits: int) -> Self:
        """The map that suits the rows behind `summary`."""
        features = summary.label_sums().features if len(summary.sample.labels.classes) else None
        beside = summary.geometry_bits(n_bits - label_bits) if 0 < label_bits < n_bits else None
        n_features, alone = summary.sample.rows.shape[1], summary.geometry_bits(n_bits)
        return cls(n_features, n_bits, label_bits, summary.seed, features, alone, beside)

    def __repr__(self) -> str:
        return f"FeatureMap(n_features={self.n_features}, n_bits={self.n_bits}, label_bits={self.label_bits})"

    def matches(self, other: "FeatureMap") -> bool:
        """Whether the two hold the same numbers, as copies do."""
        return self is other or _equal(astuple(self), astuple(other))


def _equal(one: Any, other: Any) -> bool:
    if isinstance(one, tuple) and isinstance(other, tuple):
        return len(one) == len(other) and all(map(_equal, one, other))
    return type(one) is type(other) and np.array_equal(one, other)


@dataclass(frozen=True, eq=False)
class FixedSummary:
    """Stands in for StreamSummary under a fixed map, where running sums are all that there is to keep."""

    feature_map: FeatureMap
    sums: LabelSums | None

    @classmethod
    def start(cls, feature_map: FeatureMap) -> Self:
        features = feature_map.features
        sums = None if features is None else LabelSums.start(features, feature_map.n_features)
        return cls(feature_map, sums)

    @property
    def seed(self) -> int:
        return self.feature_map.seed

    def added(self, X: NDArray[Any], labels: Labels) -> "FixedSummary":
        # The rounding of float32 depends on the cuts between parts, and is enough to tip a codeword.
        return self if self.sums is None else replace(self, sums=self.sums.added(X, labels, np.float64))

    def merged(self, other: "FixedSummary", numbers: NDArray[np.int64], n_classes: int) -> "FixedSummary":
        if self.sums is None or other.sums is None:
            return self
        return replace(self, sums=self.sums.merged(other.sums, numbers, n_classes))

    def label_sums(self) -> LabelSums:
        assert self.sums is not None
        return self.sums

    def geometry_bits(self, n_bits: int) -> Chain:
        fixed = self.feature_map
        stage = fixed.geometry_alone if n_bits == fixed.n_bits else fixed.geometry_beside_labels
        assert stage is not None
        return stage
