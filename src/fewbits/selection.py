"""Choosing a quantizer by validation within the training data."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from fewbits.classifiers.knec import best_classes
from fewbits.codes import KINDS, Codes, kind_of
from fewbits.estimator import check_features, check_rows, require_labels
from fewbits.frozen import FrozenEncoder, Rows
from fewbits.index import Index
from fewbits.labels import parse_labels
from fewbits.quantizers.magnitude import BinaryQuantizer, MagnitudeQuantizer, TernaryQuantizer
from fewbits.validation import check_choice, check_integer, check_number, make_generator, row_blocks

_QUANTIZERS = {"ternary": TernaryQuantizer, "binary": BinaryQuantizer}
_EXEMPLARS_A_QUERY = 10


class QuantizerCV(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """The ternary or binary quantizer whose codes give the best leave-one-out kNEC accuracy.

    Each validation row is classified, by cosine, against all the other training rows. Only rows with a label
    take part, and a row with several counts under its first. Of equal candidates the earliest wins.

    Parameters
    ----------
    densities : sequence of float
    kinds : sequence of "binary" and "ternary"
    n_neighbors : int, default 5
    max_queries : int, default 5000
        Validate on at most this many rows, against at most ten times as many, drawn at random.
    n_threads : int, optional
    random_state : None, int, Generator or RandomState, default 0

    Attributes
    ----------
    kind_, density_, quantizer_
        The choice, and that quantizer fitted on all the rows.
    scores_ : array of shape (len(kinds), len(densities))
        The validation accuracy of each candidate.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> chosen = QuantizerCV(densities=(0.05, 0.5), kinds=("ternary",)).fit(*load_digits(return_X_y=True))
    >>> chosen.density_
    0.5
    """

    quantizer_: MagnitudeQuantizer

    def __init__(
        self,
        densities: Sequence[float] = (1.0, 0.7, 0.5, 0.3, 0.2, 0.1, 0.05),
        *,
        kinds: Sequence[str] = KINDS,
        n_neighbors: int = 5,
        max_queries: int = 5000,
        n_threads: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.densities = densities
        self.kinds = kinds
        self.n_neighbors = n_neighbors
        self.max_queries = max_queries
        self.n_threads = n_threads
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Score every candidate, and keep the best."""
        self._check_parameters()
        generator = make_generator(self.random_state)
        require_labels(y, self)
        rows = check_rows(X, self)
        labels = parse_labels(y, len(rows))
        if not (labelled := np.flatnonzero(labels.counts)).size:
            raise ValueError("QuantizerCV needs labels to choose by, but no row has one")
        check_features(X, self, reset=True)
        sample = generator.permutation(labelled)
        sample = sample[: self.max_queries * _EXEMPLARS_A_QUERY]
        classes = labels.classes[labels.offsets[sample]]
        exemplars, mean = rows[sample], rows.mean(axis=0, dtype=np.float64, keepdims=True)
        self.scores_ = np.empty((len(self.kinds), len(self.densities)))
        for column, density in enumerate(self.densities):
            codes = TernaryQuantizer(density).fit(mean).encode(exemplars)
            for line, kind in enumerate(self.kinds):  # A binary code is the +1 plane of the ternary one.
                planes = codes if kind == "ternary" else codes[:, 0]
                self.scores_[line, column] = self._validate(planes, classes)
        line, column = divmod(int(self.scores_.argmax()), len(self.densities))
        self.kind_, self.density_ = str(self.kinds[line]), float(self.densities[column])
        self.quantizer_ = _QUANTIZERS[self.kind_](self.density_).fit(X)
        return self

    def freeze(self) -> FrozenEncoder:
        """The chosen quantizer as an immutable encoder."""
        check_is_fitted(self, "quantizer_")
        return self.quantizer_.freeze()

    def encode(self, X: ArrayLike) -> Codes:
        """Packed codes, of the kind `kind_`."""
        check_is_fitted(self, "quantizer_")
        return self.quantizer_.encode(X)

    def transform(self, X: ArrayLike) -> Rows:
        """Unpacked codes, as float32."""
        check_is_fitted(self, "quantizer_")
        return self.quantizer_.transform(X)

    def _check_parameters(self) -> None:
        for name, values in (("densities", self.densities), ("kinds", self.kinds)):
            if np.ndim(values) != 1 or not len(values):
                raise ValueError(f"{name} must be a sequence with at least one entry, got {values!r}")
        for density in self.densities:
            check_number("a density", density, 0, 1, exclusive=True)
        for kind in self.kinds:
            check_choice("a kind", kind, KINDS)
        check_integer("n_neighbors", self.n_neighbors)
        check_integer("max_queries", self.max_queries)

    def _validate(self, codes: Codes, classes: NDArray[np.int64]) -> float:
        """kNEC's accuracy on the first codes, each against all the others."""
        index = Index(self.n_features_in_, kind=kind_of(codes))
        index.add(codes)
        sizes = np.bincount(classes)
        k, n_queries, n_right = min(self.n_neighbors, int(sizes.max())), min(len(codes), self.max_queries), 0
        for block in row_blocks(n_queries, len(sizes) * (k + 1)):
            similarities, rows = index.most_similar(
                codes[block], k + 1, groups=classes, n_groups=len(sizes), n_threads=self.n_threads
            )
            others = (rows >= 0) & (rows != np.arange(block.start, block.stop)[:, None, None])
            rows[~others | (others.cumsum(axis=2) > k)] = -1
            answers, _ = best_classes((similarities, rows))
            n_right += int(np.count_nonzero(answers == classes[block]))
        return n_right / n_queries

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
