"""A bounded sample of a stream, in which rare classes keep their rows."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from fewbits.frozen import Rows
from fewbits.hashers.batches import join_labels
from fewbits.hashers.moments import pad_rows
from fewbits.labels import Labels, parse_labels

UNLABELLED = 0


def strata_of(labels: Labels) -> NDArray[np.int64]:
    """0 for a row with no label, else 1 + its highest class number, which is likely its rarest class."""
    strata = np.zeros(len(labels), np.int64)
    np.maximum.at(strata, labels.rows, labels.classes + 1)
    return strata


def ranks_within(groups: NDArray[np.int64]) -> NDArray[np.int64]:
    """For each entry, how many earlier entries are in its group."""
    order, sizes = np.argsort(groups, kind="stable"), np.bincount(groups)
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(groups)) - np.repeat(sizes.cumsum() - sizes, sizes)
    return ranks


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows in order of their random keys. A stratum keeps its lowest keys; large strata give way first."""

    rows: Rows
    labels: Labels
    keys: NDArray[np.float64]
    seen: NDArray[np.int64]  # How many rows of each stratum the stream has had.

    @classmethod
    def start(cls, n_features: int) -> Self:
        rows = np.zeros((0, n_features), np.float32)
        return cls(rows, parse_labels(None, 0), np.zeros(0), np.zeros(1, int))

    def added(
        self, X: NDArray[Any], labels: Labels, keys: NDArray[np.float64], n_labelled: int, n_unlabelled: int
    ) -> "Sample":
        """The sample after these rows, with at most so many rows of each kind."""
        all_labels, all_keys = join_labels([self.labels, labels]), np.concatenate([self.keys, keys])
        order, strata = np.argsort(all_keys), strata_of(all_labels)
        ranks, unlabelled = ranks_within(strata[order]), strata[order] == UNLABELLED
        keep, labelled = unlabelled & (ranks < n_unlabelled), np.flatnonzero(~unlabelled)
        keep[labelled[np.argsort(ranks[labelled], kind="stable")[:n_labelled]]] = True
        kept, n_old = order[keep], len(self.keys)
        rows, new = np.empty((len(kept), X.shape[1]), np.float32), kept >= n_old
        if n_old:  # Clipping fills the new rows' places too, which is quicker than a mask.
            self.rows.take(kept, axis=0, out=rows, mode="clip")
        rows[new] = X[kept[new] - n_old]
        seen = np.bincount(strata[n_old:], minlength=len(self.seen))
        return Sample(rows, all_labels[kept], all_keys[kept], seen + pad_rows(self.seen, len(seen)))

    def labelled(self) -> tuple[Rows, Labels]:
        """The rows that have labels, still in random order."""
        chosen = np.flatnonzero(self.labels.counts)
        if len(chosen) == len(self.rows):
            return self.rows, self.labels
        return self.rows[chosen], self.labels[chosen]

    def weights(self, labels: Labels) -> NDArray[np.float64]:
        """How many rows of the stream each row stands for, given the labels from `labelled`."""
        strata = strata_of(labels)
        return self.seen[strata] / np.bincount(strata)[strata]

    @property
    def is_whole(self) -> bool:
        """Whether it still holds every labelled row of the stream."""
        return np.count_nonzero(self.labels.counts) == self.seen[1:].sum()
