"""MIHash's rule for when encoding the database again pays."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import xlogy

from fewbits.baselines.relevance import share_a_label
from fewbits.baselines.reservoir import Reservoir
from fewbits.codes import Codes
from fewbits.labels import parse_labels
from fewbits.validation import check_integer, check_number, check_vectors, make_generator


class ReencodingTrigger:
    """Keeps a snapshot of any hasher, and renews it only when the codes have become more informative.

    Quality is the mutual information, in bits, between Hamming distance and sharing a label, averaged over a
    uniform reservoir of the labelled rows. Encode both the database and the queries with `encoder_`.

    Unlike the authors' code, it does not count an item as its own neighbour, gives every distance its own
    bin, and never looks ahead into the database. They check every 100 rows; here each `update` is a check.

    Parameters
    ----------
    threshold : float
        The gain in quality, in bits, that must be passed.
    reservoir_size : int
    random_state : None, int or NumPy generator

    Attributes
    ----------
    encoder_
        The frozen encoder of the stored codes.
    n_checks_, n_reencodings_ : int
        The calls of `update`, and how many of them returned True.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from fewbits.baselines import HCOH
    >>> X, y = load_digits(return_X_y=True)
    >>> hasher, trigger = HCOH(random_state=0), ReencodingTrigger(threshold=0.02, random_state=0)
    >>> for rows in np.array_split(np.arange(len(X)), 18):
    ...     if trigger.update(hasher.partial_fit(X[rows], y[rows]), X[rows], y[rows]):
    ...         codes = trigger.encoder_.encode(X)
    >>> trigger.n_reencodings_ < trigger.n_checks_ / 2
    True
    """

    def __init__(
        self, *, threshold: float = 0.0, reservoir_size: int = 200, random_state: Any = None
    ) -> None:
        self.threshold = check_number("threshold", threshold, -np.inf)
        self.reservoir_size = check_integer("reservoir_size", reservoir_size, 2, 10_000)
        self.generator_ = make_generator(random_state)
        self.reservoir_: Reservoir | None = None
        self.encoder_: Any = None
        self.n_checks_ = self.n_reencodings_ = 0

    def update(self, hasher: Any, X: ArrayLike, y: Any) -> bool:
        """Take in the batch that `hasher` has just learned. True means that `encoder_` is new.

        The first call gives True. `hasher` needs a `freeze` method whose result has `encode`.
        """
        rows = check_vectors(X, self.reservoir_.rows.shape[1] if self.reservoir_ else None)
        sample = self.reservoir_ or Reservoir.start(self.reservoir_size, rows.shape[1], self.generator_)
        labels, candidate = parse_labels(y, len(rows), sample.labels.names), hasher.freeze()
        labelled = np.flatnonzero(labels.counts)
        sample.add(rows[labelled], labels[labelled])
        self.reservoir_ = sample
        renew = self.encoder_ is None
        if not renew and len(sample.rows) > 1:
            relevant = share_a_label(sample.labels, sample.labels)
            new, old = (
                mutual_information(encoder.encode(sample.rows), relevant)
                for encoder in (candidate, self.encoder_)
            )
            renew = new - old > self.threshold
        if renew:
            self.encoder_ = candidate
        self.n_checks_ += 1
        self.n_reencodings_ += renew
        return renew


def mutual_information(codes: Codes, relevant: NDArray[np.bool_]) -> float:
    """For each item, the information between its distances to the others and their relevance; the mean."""
    n_items = len(codes)
    bits = np.unpackbits(codes.reshape(n_items, -1), axis=1).astype(np.float32)
    unmatched = bits @ (1 - bits).T
    distances = (unmatched + unmatched.T).astype(np.int64)
    n_levels = int(distances.max()) + 1
    cells = (np.arange(n_items)[:, None] * 2 + relevant) * n_levels + distances
    counts = np.bincount(cells[~np.eye(n_items, dtype=bool)], minlength=n_items * 2 * n_levels)
    joint = counts.reshape(n_items, 2, n_levels) / (n_items - 1)

    def entropy(shares: NDArray[np.float64]) -> float:
        return float(-xlogy(shares, shares).sum() / (n_items * np.log(2)))

    return entropy(joint.sum(axis=1)) + entropy(joint.sum(axis=2)) - entropy(joint)
