"""Hadamard matrix guided online hashing."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.baselines.anchors import ANCHOR_BLOCK_ROWS, draw_anchors
from fewbits.baselines.base import Baseline
from fewbits.frozen import Chain, Linear, Rows, Stage
from fewbits.hashers.codebook import HadamardCodebook
from fewbits.hashers.kernel_features import KernelFeatures
from fewbits.hashers.moments import indicators
from fewbits.hashers.similarity import Matrix
from fewbits.kernels.online_steps import perceptron_steps
from fewbits.labels import Labels
from fewbits.validation import check_flag, check_integer, check_number


class HMOH(Baseline):
    """An averaged perceptron for each bit of the Hadamard codewords, on kernel features.

    The target of a row with several labels is the majority of their codewords, with ties set to balance the
    word. The authors' code for that is faulty, so the rule is reconstructed from its evident intent: ties are
    visited in one fixed random order, and the vote follows the LSH alignment. Anchors and width come from the
    first 2,000 rows of the stream, where the authors look ahead into the database. Their learning rate only
    scales W, so there is none.

    Parameters
    ----------
    n_bits : int
    n_anchors : int
        With 0 the rows are used as they are, as the authors do for CIFAR-10. For Places205 they have 800.
    sharpness : float
        The kernel's variance is the mean squared distance to the anchors over this. For Places205 they have
        10.
    shuffle_codebook : bool
        With False, classes take the first rows of the Hadamard matrix, as in the authors' script. Ten such
        rows have only 16 distinct columns, so longer codes repeat themselves.
    random_state : None, int or NumPy generator
    """

    def __init__(
        self,
        n_bits: int = 32,
        *,
        n_anchors: int = 300,
        sharpness: float = 6.0,
        shuffle_codebook: bool = True,
        random_state: Any = None,
    ) -> None:
        self.n_bits = n_bits
        self.n_anchors = n_anchors
        self.sharpness = sharpness
        self.shuffle_codebook = shuffle_codebook
        self.random_state = random_state

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("n_anchors", self.n_anchors, 0)
        check_number("sharpness", self.sharpness, exclusive=True)
        check_flag("shuffle_codebook", self.shuffle_codebook)

    def _block_size(self) -> int:
        return max(ANCHOR_BLOCK_ROWS, self.n_anchors)

    def _start(self) -> None:
        super()._start()
        self.codebook_ = HadamardCodebook.start(self.n_bits, self.generator_)
        if not self.shuffle_codebook:
            self.codebook_.row_order.sort()
        self.tie_order_ = self.generator_.permutation(self.n_bits)
        self.n_steps_ = 0
        self._use_features()

    def _learn_block(self, rows: Rows, labels: Labels) -> None:
        if self.n_anchors and not self.n_steps_:
            anchors, spread = draw_anchors(rows, self.n_anchors, self.generator_)
            self._use_features(KernelFeatures(anchors, (spread / self.sharpness) ** 0.5))
        n_classes = len(labels.names)
        votes = indicators(labels, n_classes) @ self.codebook_.codewords(n_classes)
        targets = _majority(votes, self.tie_order_)
        perceptron_steps(self.weights_, self.dated_steps_, self.features_(rows), targets, self.n_steps_)
        self.n_steps_ += len(rows)

    def _use_features(self, *stages: Stage) -> None:
        self.features_ = Chain(stages)
        shape = (self.n_bits, self.features_.output_width(self.n_features_in_))
        self.weights_, self.dated_steps_ = np.zeros(shape, np.float32), np.zeros(shape)

    def _stages(self) -> tuple[Stage, ...]:
        averaged = self.weights_ - self.dated_steps_ / self.n_steps_
        return *self.features_.stages, Linear(averaged.T)


def _majority(votes: Matrix, tie_order: NDArray[np.int64]) -> Matrix:
    """The signs of the votes. Ties take the rarer sign until the word is balanced, and then alternate."""
    words = np.sign(votes)
    if words.all():
        return words
    ordered, excess = words[:, tie_order], words.sum(axis=1, keepdims=True)
    surplus = (ordered == 0).cumsum(axis=1) - np.abs(excess)
    fill = np.where(surplus <= 0, -np.sign(excess), 2 * (surplus % 2) - 1)
    words[:, tie_order] = np.where(ordered == 0, fill, ordered)
    return words
