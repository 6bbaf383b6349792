"""Hadamard codebook based online hashing."""

from typing import Any

from fewbits.baselines.base import LinearBaseline
from fewbits.frozen import Rows
from fewbits.hashers.codebook import HadamardCodebook
from fewbits.kernels.online_steps import tanh_regression_steps
from fewbits.labels import Labels
from fewbits.validation import check_number


class HCOH(LinearBaseline):
    """Gradient descent on ``|tanh(xW) - c|^2 / 2``, row by row, for the Hadamard codeword c of x's class.

    It needs one label a row. The update is that of the authors' code, and nothing is reconstructed. They
    size the Hadamard matrix for a known number of classes. Here classes past its order get fair random bits,
    which is what their LSH alignment gives. Rows are centred on the mean so far.

    Parameters
    ----------
    n_bits : int
    learning_rate : float
        The authors have 0.2, and 0.1 for Places205.
    random_state : None, int or NumPy generator
    """

    _labels_a_row = "one"

    def __init__(self, n_bits: int = 32, *, learning_rate: float = 0.2, random_state: Any = None) -> None:
        self.n_bits = n_bits
        self.learning_rate = learning_rate
        self.random_state = random_state

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("learning_rate", self.learning_rate, exclusive=True)

    def _start(self) -> None:
        super()._start()
        self.codebook_ = HadamardCodebook.start(self.n_bits, self.generator_)

    def _learn_block(self, rows: Rows, labels: Labels) -> None:
        targets = self.codebook_.codewords(len(labels.names))[labels.classes]
        tanh_regression_steps(self.weights_, self._standardise(rows), targets, float(self.learning_rate))
