"""Online supervised hashing with error-correcting output codes."""

from typing import Any

import numpy as np

from fewbits.baselines.base import LinearBaseline
from fewbits.frozen import Rows
from fewbits.hashers.moments import pad_rows
from fewbits.kernels.online_steps import margin_steps
from fewbits.labels import Labels
from fewbits.validation import check_choice, check_integer, check_number


class OSH(LinearBaseline):
    """Each class gets a random codeword c, and each bit learns the margin ``c_k (x w_k)``, row by row.

    A row with several labels makes one step for each. Nothing is reconstructed. The authors' harness forgets
    the codewords after each step, so that all classes share one, which gives the mAP near 0.13 that papers
    quote for MNIST. Here classes keep their codewords, and rows are centred on the mean so far.

    Parameters
    ----------
    n_bits : int
    loss : "hinge" or "boosted"
        "hinge" trains each bit alone. "boosted", the authors' default, descends the exponential of minus the
        summed margins of the bits so far, which leaves later bits little to learn from.
    learning_rate : float
    n_draws : int
        A new class takes, of so many random words, the one furthest from the codewords in use. The authors
        draw 1, so that two classes can get nearly or wholly the same word.
    random_state : None, int or NumPy generator
    """

    def __init__(
        self,
        n_bits: int = 32,
        *,
        loss: str = "hinge",
        learning_rate: float = 0.1,
        n_draws: int = 16,
        random_state: Any = None,
    ) -> None:
        self.n_bits = n_bits
        self.loss = loss
        self.learning_rate = learning_rate
        self.n_draws = n_draws
        self.random_state = random_state

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("loss", self.loss, ("hinge", "boosted"))
        check_number("learning_rate", self.learning_rate, exclusive=True)
        check_integer("n_draws", self.n_draws, maximum=1024)

    def _start(self) -> None:
        super()._start()
        self.codewords_ = np.zeros((0, self.n_bits), np.float32)

    def _draw_codewords(self, n_classes: int) -> None:
        n_old, self.codewords_ = len(self.codewords_), pad_rows(self.codewords_, n_classes)
        for number in range(n_old, n_classes):
            words = self.generator_.choice(np.array([-1, 1], np.float32), (self.n_draws, self.n_bits))
            closeness = (words @ self.codewords_[:number].T).max(axis=1, initial=-np.inf)
            self.codewords_[number] = words[closeness.argmin()]

    def _learn_block(self, rows: Rows, labels: Labels) -> None:
        self._draw_codewords(len(labels.names))
        repeated, targets = self._standardise(rows)[labels.rows], self.codewords_[labels.classes]
        margin_steps(self.weights_, repeated, targets, float(self.learning_rate), self.loss == "boosted")
