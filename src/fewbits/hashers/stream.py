"""What OnlineHasher keeps of a stream, and when it chooses its features again."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.frozen import Chain
from fewbits.hashers.anchors import choose_features
from fewbits.hashers.geometry import solve_geometry_bits
from fewbits.hashers.label_sums import LabelSums
from fewbits.hashers.moments import pad_rows
from fewbits.hashers.sample import Sample
from fewbits.labels import Labels

_GEOMETRY_ROWS = 4096
_ROWS_AN_ANCHOR = 8
# How far the stream may move from what the features were chosen for: while it runs, and when it is solved.
_LOOSE, _STRICT = 1 / 3, 0.05


@dataclass(frozen=True, eq=False)
class StreamSummary:
    """A bounded sample, and running sums of all labelled rows from the time that the sample overflows."""

    n_anchors: int
    seed: int
    sample: Sample
    sums: LabelSums | None = None
    chosen_for: tuple[NDArray[np.float64], NDArray[np.float64]] | None = None  # Class counts, mean features.

    def added(self, X: NDArray[Any], labels: Labels) -> "StreamSummary":
        """The summary after these rows."""
        keys = np.random.default_rng(self.seed)
        keys.bit_generator.advance(int(self.sample.seen.sum()))  # type: ignore[attr-defined]
        n_labelled = _ROWS_AN_ANCHOR * self.n_anchors
        sample = self.sample.added(X, labels, keys.random(len(X)), n_labelled, _GEOMETRY_ROWS)
        if sample.is_whole:
            return replace(self, sample=sample)
        if self.sums is not None and self._staleness(sums := self.sums.added(X, labels)) <= _LOOSE:
            return replace(self, sample=sample, sums=sums)
        sums = self._sums_with_features_for(sample).added(X, labels)
        return replace(self, sample=sample, sums=sums, chosen_for=(sums.class_counts, sums.moments.mean))

    def label_sums(self) -> LabelSums:
        """The sums of all labelled rows, under features that suit them."""
        if self.sums is not None and self._staleness(self.sums) <= _STRICT:
            return self.sums
        return self._sums_with_features_for(self.sample)

    def geometry_bits(self, n_bits: int) -> Chain:
        """The stage from raw rows to so many geometry bits."""
        generator = np.random.default_rng([self.seed, 1])
        return solve_geometry_bits(self.sample.rows[:_GEOMETRY_ROWS], n_bits, generator)

    def _sums_with_features_for(self, sample: Sample) -> LabelSums:
        features = choose_features(*sample.labelled(), self.n_anchors)
        rows, labels = self.sample.labelled()
        if self.sums is None:
            return LabelSums.start(features, rows.shape[1]).added(rows, labels)
        return self.sums.carried(features, rows, labels, self.sample.weights(labels))

    def _staleness(self, sums: LabelSums) -> float:
        """The share of the anchors that other classes now deserve, or the mean's drift, whichever is more."""
        assert self.chosen_for is not None
        (counts, mean), moments = self.chosen_for, sums.moments
        now, then = np.sqrt(sums.class_counts), np.sqrt(pad_rows(counts, len(sums.class_counts)))
        moved = np.abs(now / now.sum() - then / then.sum()).sum() / 2
        spread = np.sqrt(np.trace(moments.scatter) / moments.count + 1e-12)
        lacks_anchors = _LOOSE if len(now) > len(counts) else 0  # A new class can wait for the solve.
        return float(max(moved, np.linalg.norm(moments.mean - mean) / spread, lacks_anchors))
