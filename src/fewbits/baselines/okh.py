"""Online kernel hashing."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fewbits.baselines.anchors import ANCHOR_BLOCK_ROWS, draw_anchors
from fewbits.baselines.base import Baseline, gaussian_start
from fewbits.baselines.relevance import similar_pairs
from fewbits.frozen import Centre, Chain, Linear, Rows, Stage, UnitLength
from fewbits.hashers.kernel_features import KernelFeatures
from fewbits.kernels.online_steps import passive_aggressive_steps
from fewbits.labels import Label, Labels
from fewbits.validation import check_flag, check_integer, check_number, check_vectors


class _PairLabels(Labels):
    """Both rows of a similar pair have the nameless class -1, and those of a dissimilar pair have none."""


class OKH(Baseline):
    """Passive-aggressive hashing of kernel features, from pairs of consecutive rows.

    A similar pair should agree, and a dissimilar one differ, in a share `alpha` of its bits. If it falls R
    bits short, the ``ceil(R)`` offending bits that are nearest to flipping give a direction E, and W moves by
    ``min(aggressiveness, L / |E|^2) E``, where L is their margins plus ``sqrt(R)``.

    The authors ship the update only in compiled form, so it and the multi-model variant (arXiv:1704.01897)
    are reconstructed. The mean, anchors and width come from the first 2,000 rows of the stream, where the
    authors' harness looks ahead into the database.

    Parameters
    ----------
    n_bits : int
    alpha : float
        The authors have 0.2.
    aggressiveness : float
        The cap on a step, their C.
    n_anchors : int
    squared_width : bool
        The kernel's variance is M, the mean squared distance to the anchors. With True it is M squared, as in
        the authors' harness.
    n_models : int
        Models that share the bits equally. A similar pair updates only the one with the least loss. The code
        joins all their bits, so its Hamming distance is the sum of theirs.
    random_state : None, int or NumPy generator

    Examples
    --------
    >>> first, second = np.random.default_rng(0).normal(size=(2, 50, 4))
    >>> hasher = OKH(16, random_state=0).partial_fit_pairs(first, second, first[:, 0] * second[:, 0] > 0)
    >>> hasher.encode(first).shape
    (50, 2)
    """

    def __init__(
        self,
        n_bits: int = 32,
        *,
        alpha: float = 0.5,
        aggressiveness: float = 0.1,
        n_anchors: int = 300,
        squared_width: bool = False,
        n_models: int = 1,
        random_state: Any = None,
    ) -> None:
        self.n_bits = n_bits
        self.alpha = alpha
        self.aggressiveness = aggressiveness
        self.n_anchors = n_anchors
        self.squared_width = squared_width
        self.n_models = n_models
        self.random_state = random_state

    def partial_fit_pairs(self, first: ArrayLike, second: ArrayLike, similar: ArrayLike) -> Self:
        """Learn from pairs of rows with no classes. `similar` is True or 1, or else False, 0 or -1."""
        rows = check_vectors(first)
        partners, verdicts = check_vectors(second, rows.shape[1]), np.atleast_1d(similar)
        if len(partners) != len(rows) or verdicts.shape != (len(rows),):
            raise ValueError(
                f"got {len(rows)} first rows, {len(partners)} second, and {verdicts.size} verdicts"
            )
        if not np.isin(verdicts, (-1, 0, 1)).all():
            raise ValueError(
                "similar must hold True or 1 for similar pairs, and False, 0 or -1 for the others"
            )
        offsets = np.concatenate([[0], np.repeat(verdicts == 1, 2)]).cumsum()
        interleaved = np.stack([rows, partners], axis=1).reshape(-1, rows.shape[1])
        return self.partial_fit(interleaved, _PairLabels((), offsets, np.full(offsets[-1], -1)))

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("alpha", self.alpha, maximum=1)
        check_number("aggressiveness", self.aggressiveness, exclusive=True)
        check_integer("n_anchors", self.n_anchors)
        check_flag("squared_width", self.squared_width)
        if self.n_bits % check_integer("n_models", self.n_models):
            raise ValueError(f"n_models must divide n_bits, got {self.n_models} and {self.n_bits}")

    def _read_labels(self, y: Any, n_rows: int, known: tuple[Label, ...]) -> Labels:
        if isinstance(y, _PairLabels):
            return _PairLabels(known, y.offsets, y.classes)
        return super()._read_labels(y, n_rows, known)

    def _block_size(self) -> int:
        return max(ANCHOR_BLOCK_ROWS, self.n_anchors + self.n_anchors % 2)

    def _start(self) -> None:
        super()._start()
        self.features_ = Chain(())
        self.weights_ = np.zeros((self.n_bits, self.n_features_in_ + 1), np.float32)

    def _learn(self, X: NDArray[Any], labels: Labels) -> None:
        if isinstance(labels, _PairLabels) and self.batcher_.n_waiting % 2:
            # The row that waits for a partner is paired with itself, which teaches nothing.
            rows, held = self.batcher_.pieces[-1]
            super()._learn(rows[-1:], held[-1:])
        super()._learn(X, labels[:])

    def _learn_block(self, rows: Rows, labels: Labels) -> None:
        if not self.features_.stages:
            self._choose_features(rows)
        features = np.column_stack([self.features_(rows), np.ones(len(rows), np.float32)])
        models = self.weights_.reshape(self.n_models, -1, features.shape[1])
        settings = float(self.alpha), float(self.aggressiveness)
        passive_aggressive_steps(models, features, similar_pairs(labels), *settings)

    def _choose_features(self, rows: Rows) -> None:
        standardise = Chain((Centre(rows.mean(axis=0, dtype=np.float64)), UnitLength()))
        anchors, spread = draw_anchors(standardise(rows), self.n_anchors, self.generator_)
        width = spread if self.squared_width else spread**0.5
        self.features_ = Chain((*standardise.stages, KernelFeatures(anchors, width)))
        self.weights_ = gaussian_start(self.n_bits, len(anchors) + 1, self.generator_)

    def _stages(self) -> tuple[Stage, ...]:
        return *self.features_.stages, Linear(self.weights_[:, :-1].T, self.weights_[:, -1])
