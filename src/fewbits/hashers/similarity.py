"""The balanced-similarity steps of BSODH and DSBOH, with no similarity matrix.

New codes B and old codes E should satisfy ``B E' = r S``, where S is `similar` for two rows of one class and
``-dissimilar`` otherwise. A product with S needs only the sum of the codes in each class.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.hashers.codebook import signs

Matrix = NDArray[np.float64]


def similarity_product(code_sums: Matrix, similar: float, dissimilar: float) -> Matrix:
    """Row c is any class-c row of S times the codes whose sums by class are `code_sums`."""
    return (similar + dissimilar) * code_sums - dissimilar * code_sums.sum(axis=0)


def update_old_codes(new_code_sums: Matrix, similar: float, dissimilar: float) -> Matrix:
    """The E step, ``E = sgn(S'B)``: the one code that all old rows of each class then share."""
    return signs(similarity_product(new_code_sums, similar, dissimilar).round(6))  # Ties must stay ties.


def update_new_codes(codes: NDArray[Any], pull: Matrix, old_gram: Matrix) -> Matrix:
    """The B step: one sweep over the bits of `codes`, each an exact minimiser of ``|BE'|^2 - 2 tr(B'P)``.

    `pull` is ``P = r S E + sigma X W`` and `old_gram` is ``E'E``.
    """
    bits = np.array(codes.T, np.float64, order="C")
    pulls = np.ascontiguousarray(pull.T)
    coupling = old_gram - np.diag(np.diag(old_gram))
    for bit in range(len(bits)):
        bits[bit] = signs(pulls[bit] - coupling[bit] @ bits)
    return bits.T
