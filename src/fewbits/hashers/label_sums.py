"""The running sums behind OnlineHasher's label bits."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fewbits.frozen import Chain, Rows
from fewbits.hashers.moments import RunningScatter, indicators, pad_rows, solve_ridge
from fewbits.labels import Labels
from fewbits.validation import row_blocks

_TRUST = 0.6


@dataclass(frozen=True, eq=False)
class LabelSums:
    """All that a regression of labels on fixed features needs of the rows. Sums of parts add up."""

    features: Chain
    moments: RunningScatter
    class_sums: NDArray[np.float64]
    class_counts: NDArray[np.float64]

    @classmethod
    def start(cls, features: Chain, n_features: int) -> Self:
        width = features.output_width(n_features)
        return cls(features, RunningScatter.start(width), np.zeros((0, width)), np.zeros(0))

    def added(self, X: NDArray[Any], labels: Labels, precision: type = np.float32) -> "LabelSums":
        """The sums with those of these rows that have labels. Each block is summed in `precision`."""
        n_classes, labelled = len(labels.names), np.flatnonzero(labels.counts)
        moments, sums = replace(self.moments), np.zeros((n_classes, len(self.moments.mean)))
        for block in row_blocks(len(labelled), max(X.shape[1], len(moments.mean)) // 2):
            values = self.features(np.ascontiguousarray(X[labelled[block]], np.float32))
            values = values.astype(precision, copy=False)
            mean = values.mean(axis=0, dtype=np.float64).astype(precision)
            values -= mean  # Centred values add up accurately in float32.
            moments.merge(RunningScatter(mean.astype(np.float64), values.T @ values, len(values)))
            block_labels = labels[labelled[block]]
            present, counts = np.unique(block_labels.classes, return_counts=True)
            membership = indicators(block_labels, n_classes)[:, present].T
            sums[present] += membership @ values + np.outer(counts, mean)
        sums[: len(self.class_sums)] += self.class_sums
        counts = pad_rows(self.class_counts, n_classes) + np.bincount(labels.classes, minlength=n_classes)
        return LabelSums(self.features, moments, sums, counts)

    def merged(self, other: "LabelSums", numbers: NDArray[np.int64], n_classes: int) -> "LabelSums":
        """The sums of both, where class c of `other` is class ``numbers[c]`` here."""
        moments = replace(self.moments)
        moments.merge(other.moments)
        sums, counts = (pad_rows(own, n_classes).copy() for own in (self.class_sums, self.class_counts))
        sums[numbers] += other.class_sums
        counts[numbers] += other.class_counts
        return LabelSums(self.features, moments, sums, counts)

    def carried(self, features: Chain, rows: Rows, labels: Labels, weights: NDArray[Any]) -> "LabelSums":
        """These sums under other features, though of their rows only a weighted sample is left.

        The new features are regressed on the old ones over the sample. The part that the old ones explain
        then comes from the sums, and so from every row; only the small remainder comes from the sample.
        """
        both, n_old = np.hstack([self.features(rows), features(rows)]), len(self.moments.mean)
        old, new = slice(n_old), slice(n_old, None)
        mean = (weights / weights.sum()).astype(np.float32) @ both
        both -= mean
        membership = indicators(labels, len(self.class_counts)).T * weights
        class_means = membership @ both / np.maximum(membership.sum(axis=1), 1)[:, None]
        both *= np.sqrt(weights, dtype=np.float32)[:, None]
        scatter = both.T @ both
        ridge = 1e-6 * np.trace(scatter[old, old]) + 1e-3
        change = solve_ridge(scatter[old, old], ridge, scatter[old, new])
        moments = RunningScatter(
            mean[new] + (self.moments.mean - mean[old]) @ change,
            scatter[new, new] + change.T @ (self.moments.scatter - scatter[old, old]) @ change,
            self.moments.count,
        )
        counts = self.class_counts[:, None]
        sampled = np.bincount(labels.classes, minlength=len(counts))[:, None]
        # The sample placed the new anchors, so it overstates the remainder of the rows that it stands for.
        trusted = sampled + _TRUST * (counts - sampled)
        remainders = class_means[:, new] - class_means[:, old] @ change
        explained = counts * mean[new] + (self.class_sums - counts * mean[old]) @ change
        return LabelSums(features, moments, explained + trusted * remainders, self.class_counts)
