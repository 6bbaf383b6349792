"""Adaptive hashing."""

from typing import Any

from fewbits.baselines.base import LinearBaseline
from fewbits.baselines.relevance import similar_pairs
from fewbits.frozen import Rows
from fewbits.kernels.online_steps import adaptive_steps
from fewbits.labels import Labels
from fewbits.validation import check_number


class AdaptHash(LinearBaseline):
    """Gradient descent on pairs of consecutive rows, in the bits that are most wrong.

    If a pair falls R bits short, as for `OKH`, the ``ceil(R)`` offending bits that are furthest from flipping
    descend ``(u.v - n_bits s)^2``, where u and v are ``tanh(xW / 2)`` and s is 1 for a similar pair and -1
    otherwise. W also moves by ``-orthogonality W (W'W - I)``, and its columns are scaled to length 1.

    The update is the authors', and nothing is reconstructed. Their ``alpha=0.9, learning_rate=1`` asks
    three or more classes for the impossible, so it never settles. Rows are centred on the mean so far.

    Parameters
    ----------
    n_bits : int
    alpha : float
        The share of its bits in which a similar pair should agree, and a dissimilar one differ.
    learning_rate, orthogonality : float
    random_state : None, int or NumPy generator
    """

    def __init__(
        self,
        n_bits: int = 32,
        *,
        alpha: float = 0.3,
        learning_rate: float = 0.1,
        orthogonality: float = 0.01,
        random_state: Any = None,
    ) -> None:
        self.n_bits = n_bits
        self.alpha = alpha
        self.learning_rate = learning_rate
        self.orthogonality = orthogonality
        self.random_state = random_state

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("alpha", self.alpha, maximum=1)
        check_number("learning_rate", self.learning_rate, exclusive=True)
        check_number("orthogonality", self.orthogonality)

    def _learn_block(self, rows: Rows, labels: Labels) -> None:
        settings = map(float, (self.alpha, self.learning_rate, self.orthogonality))
        adaptive_steps(self.weights_, self._standardise(rows), similar_pairs(labels), *settings)
