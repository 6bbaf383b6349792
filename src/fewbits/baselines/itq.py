"""Iterative quantization."""

from typing import Any

import numpy as np

from fewbits.baselines.base import Baseline
from fewbits.baselines.reservoir import Reservoir
from fewbits.frozen import Centre, Linear, Rows, Stage
from fewbits.hashers.moments import RunningScatter
from fewbits.hashers.rotation import itq_rotation, nearest_orthonormal, principal_axes
from fewbits.labels import Labels
from fewbits.validation import check_integer


class ITQ(Baseline):
    """Principal components V, rotated to lower ``|sgn(VR) - VR|^2``. Labels are ignored.

    Nothing is reconstructed. The authors' method is offline: here the components come from running sums of
    all rows, and the rotation from a uniform sample of them. With more bits than features, which the authors
    do not allow, R has orthonormal rows.

    Parameters
    ----------
    n_bits : int
    n_rounds : int
        Alternations of the codes and the rotation. With 0 the rotation is random.
    max_rows : int
        The size of the sample. A stream that is no longer gives the authors' method exactly.
    random_state : None, int or NumPy generator
    """

    _labels_a_row = "ignored"

    def __init__(
        self, n_bits: int = 32, *, n_rounds: int = 50, max_rows: int = 20_000, random_state: Any = None
    ) -> None:
        self.n_bits = n_bits
        self.n_rounds = n_rounds
        self.max_rows = max_rows
        self.random_state = random_state

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_integer("n_rounds", self.n_rounds, 0)
        check_integer("max_rows", self.max_rows)

    def _block_size(self) -> int:
        return 4000

    def _start(self) -> None:
        super()._start()
        shape = (min(self.n_bits, self.n_features_in_), self.n_bits)
        self.first_rotation_ = nearest_orthonormal(self.generator_.standard_normal(shape))
        self.moments_ = RunningScatter.start(self.n_features_in_)
        self.reservoir_ = Reservoir.start(self.max_rows, self.n_features_in_, self.generator_)

    def _learn_block(self, rows: Rows, labels: Labels) -> None:
        self.moments_.add(rows)
        self.reservoir_.add(rows, labels)

    def _stages(self) -> tuple[Stage, ...]:
        centre, axes = Centre(self.moments_.mean), principal_axes(self.moments_.scatter, self.n_bits)
        projected = centre(self.reservoir_.rows) @ axes.astype(np.float32)
        return centre, Linear(axes @ itq_rotation(projected, self.first_rotation_, self.n_rounds))
