"""Online hashing with mutual information."""

from typing import Any

import numpy as np

from fewbits.baselines.base import LinearBaseline
from fewbits.baselines.relevance import share_a_label
from fewbits.baselines.reservoir import Reservoir
from fewbits.frozen import Rows
from fewbits.hashers.moments import pad_rows
from fewbits.kernels.online_steps import mutual_information_steps
from fewbits.labels import Labels
from fewbits.validation import check_flag, check_integer, check_number


class MIHash(LinearBaseline):
    """Gradient ascent, row by row, on the mutual information between distance and relevance.

    A row's soft code ``tanh(sharpness xW / 2)`` is compared with those of a uniform reservoir of earlier
    rows, through histograms of the soft Hamming distances to the relevant ones and to the others.

    Nothing is reconstructed. The authors' code has a quarter of the gradient plus a stray term, and fills
    part of the reservoir from the database beforehand. Here the gradient is exact, the reservoir starts empty
    and rows are centred on the mean so far. Its projections are updated, not computed anew, which changes
    only the cost. The authors' rule for when to encode the database again is `ReencodingTrigger`.

    Parameters
    ----------
    n_bits : int
    reservoir_size : int
    n_bins : int
        The intervals into which the histograms cut the distances.
    sharpness : float
    learning_rate, decay : float
        Step t has the rate ``learning_rate / (1 + decay t)``, times the share of the reservoir that is
        filled: a handful of rows gives steep gradients, which can saturate every bit.
    exact_gradient : bool
        ``exact_gradient=False, learning_rate=1`` gives the authors' step.
    random_state : None, int or NumPy generator
    """

    def __init__(
        self,
        n_bits: int = 32,
        *,
        reservoir_size: int = 200,
        n_bins: int = 16,
        sharpness: float = 10.0,
        learning_rate: float = 0.25,
        decay: float = 0.0,
        exact_gradient: bool = True,
        random_state: Any = None,
    ) -> None:
        self.n_bits = n_bits
        self.reservoir_size = reservoir_size
        self.n_bins = n_bins
        self.sharpness = sharpness
        self.learning_rate = learning_rate
        self.decay = decay
        self.exact_gradient = exact_gradient
        self.random_state = random_state

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("reservoir_size", self.reservoir_size, 2, 1 << 20)
        check_integer("n_bins", self.n_bins, maximum=1 << 16)
        check_number("sharpness", self.sharpness, maximum=1e6, exclusive=True)
        check_number("learning_rate", self.learning_rate, maximum=1e6, exclusive=True)
        check_number("decay", self.decay)
        check_flag("exact_gradient", self.exact_gradient)

    def _start(self) -> None:
        super()._start()
        self.reservoir_ = Reservoir.start(self.reservoir_size, self.n_features_in_, self.generator_)

    def _learn_block(self, rows: Rows, labels: Labels) -> None:
        reservoir, block = self.reservoir_, self._standardise(rows)
        n_held, size = len(reservoir.rows), min(reservoir.size, len(reservoir.rows) + len(rows))
        held = pad_rows(self.moments_.standardise(reservoir.rows), size)
        relevant_held = pad_rows(share_a_label(reservoir.labels, labels), size).T
        steps = reservoir.n_seen + np.arange(len(rows))
        rates = self.learning_rate / (1.0 + self.decay * steps) * np.minimum(steps / reservoir.size, 1)
        updates = mutual_information_steps(
            self.weights_ @ held.T,
            n_held,
            block @ self.weights_.T,
            np.hstack([block @ held.T, block @ block.T]),
            np.ascontiguousarray(np.hstack([relevant_held, share_a_label(labels, labels)])),
            reservoir.add(rows, labels),
            rates,
            float(self.sharpness),
            int(self.n_bins),
            bool(self.exact_gradient),
        )
        self.weights_ += updates.T @ block
