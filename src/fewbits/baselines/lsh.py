"""Locality-sensitive hashing by random hyperplanes."""

from typing import Any

from fewbits.baselines.base import LinearBaseline
from fewbits.frozen import Rows
from fewbits.labels import Labels


class LSH(LinearBaseline):
    """``sgn((x - mean) W)`` for a Gaussian W. Only the mean is learned, and labels are ignored.

    Two centred vectors at an angle theta disagree in a bit with probability ``theta / pi``. Nothing is
    reconstructed. The mean is that of the stream, where the usual loaders include the queries.

    Parameters
    ----------
    n_bits : int
    random_state : None, int or NumPy generator

    Examples
    --------
    >>> LSH(16, random_state=0).fit([[0, 1], [1, 0]]).encode([[2, 3]]).shape
    (1, 2)
    """

    _labels_a_row = "ignored"

    def __init__(self, n_bits: int = 32, *, random_state: Any = None) -> None:
        self.n_bits = n_bits
        self.random_state = random_state

    def _learn_block(self, rows: Rows, labels: Labels) -> None:
        self.moments_.add(rows)
