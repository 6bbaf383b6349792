"""Online supervised hashing with error-correcting output codes."""

from typing import Any

import numpy as np

from fewbits.baselines.base import LinearBaseline
from fewbits.frozen import Rows
from fewbits.hashers.codebook import HadamardCodebook
from fewbits.kernels.online_steps import margin_steps
from fewbits.labels import Labels
from fewbits.validation import check_choice, check_number


class OSH(LinearBaseline):
    """Each class gets a random codeword c, and each bit learns the margin ``c_k (x w_k)``, row by row.

    A row with several labels makes one step for each. Nothing is reconstructed. The authors' harness forgets
    the codewords after each step, so that all classes share one, which gives the mAP near 0.13 that papers
    quote for MNIST. Here classes keep distinct codewords, and rows are centred on the mean so far.

    Parameters
    ----------
    n_bits : int
    loss : "hinge" or "boosted"
        "hinge" trains each bit alone. "boosted", the authors' default, descends the exponential of minus the
        summed margins of the bits so far, which leaves later bits little to learn from.
    learning_rate : float
    random_state : None, int or NumPy generator
    """

    def __init__(
        self, n_bits: int = 32, *, loss: str = "hinge", learning_rate: float = 0.1, random_state: Any = None
    ) -> None:
        self.n_bits = n_bits
        self.loss = loss
        self.learning_rate = learning_rate
        self.random_state = random_state

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("loss", self.loss, ("hinge", "boosted"))
        check_number("learning_rate", self.learning_rate, exclusive=True)

    def _start(self) -> None:
        super()._start()
        self.codebook_ = HadamardCodebook.start(self.n_bits, self.generator_)
        self.codebook_.row_order = np.zeros(0, np.int64)  # With no Hadamard rows, every word is fair bits.

    def _learn_block(self, rows: Rows, labels: Labels) -> None:
        targets = self.codebook_.codewords(len(labels.names))[labels.classes]
        repeated = self._standardise(rows)[labels.rows]
        margin_steps(self.weights_, repeated, targets, float(self.learning_rate), self.loss == "boosted")
