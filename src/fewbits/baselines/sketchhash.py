"""Online sketching hashing."""

from typing import Any

import numpy as np

from fewbits.baselines.base import LinearBaseline
from fewbits.frozen import Centre, Linear, Rows, Stage
from fewbits.hashers.rotation import nearest_orthonormal
from fewbits.hashers.similarity import Matrix
from fewbits.labels import Labels
from fewbits.validation import check_flag, check_integer


class SketchHash(LinearBaseline):
    """The leading directions of a frequent-directions sketch Y, randomly rotated. Labels are ignored.

    With C the scatter of all rows about their mean, the eigenvalues of ``C - Y'Y`` lie between 0 and
    ``2 trace(C) / sketch_size``.

    The authors' harness loses the sketch after each chunk, and draws a new rotation, which voids all stored
    codes. Here the sketch is kept, so a chunk may have fewer rows than there are bits. W is the orthonormal
    basis of the leading directions that is nearest to one fixed Gaussian matrix: a uniformly random rotation
    that moves only as those directions do. The paper on the "zero-mean sketch" could not be identified, and
    `zero_mean` is our reconstruction of it.

    Parameters
    ----------
    n_bits : int
    sketch_size : even int or None
        The rows of Y, of which half are sure to survive. None is ``max(100, 2 * n_bits)``. The authors' code
        has 100, and their harness 200.
    chunk_size : int
        Each chunk is centred on its own mean.
    zero_mean : bool
        Add one row for each chunk, which restores the variation between the chunks' means.
    random_state : None, int or NumPy generator
    """

    _labels_a_row = "ignored"

    def __init__(
        self,
        n_bits: int = 32,
        *,
        sketch_size: int | None = None,
        chunk_size: int = 50,
        zero_mean: bool = True,
        random_state: Any = None,
    ) -> None:
        self.n_bits = n_bits
        self.sketch_size = sketch_size
        self.chunk_size = chunk_size
        self.zero_mean = zero_mean
        self.random_state = random_state

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.sketch_size is not None and check_integer("sketch_size", self.sketch_size, 2, 1 << 14) % 2:
            raise ValueError(f"sketch_size must be even, got {self.sketch_size}")
        check_integer("chunk_size", self.chunk_size)
        check_flag("zero_mean", self.zero_mean)

    def _block_size(self) -> int:
        return self.chunk_size

    def _sketch_rows(self) -> int:
        return self.sketch_size or max(100, 2 * self.n_bits)

    def _start(self) -> None:
        super()._start()
        self.sketch_ = np.zeros((0, self.n_features_in_))

    def _learn_block(self, rows: Rows, labels: Labels) -> None:
        mean, n_earlier = rows.mean(axis=0, dtype=np.float64), self.moments_.count
        centred = rows - mean
        if self.zero_mean and n_earlier:
            weight = np.sqrt(n_earlier * len(rows) / (n_earlier + len(rows)))
            centred = np.vstack([centred, weight * (mean - self.moments_.mean)])
        self.moments_.add(rows)
        self._sketch(centred)

    def _sketch(self, rows: Matrix) -> None:
        """Append rows to the sketch, and shrink it whenever one finds it full."""
        while len(rows):
            if len(self.sketch_) == self._sketch_rows():
                self.sketch_ = _shrink(self.sketch_)
            room = self._sketch_rows() - len(self.sketch_)
            self.sketch_, rows = np.vstack([self.sketch_, rows[:room]]), rows[room:]

    def _whole_sketch(self) -> Matrix:
        return self.sketch_

    def _stages(self) -> tuple[Stage, ...]:
        axes = np.linalg.svd(self._whole_sketch(), full_matrices=False).Vh[: self.n_bits]
        return Centre(self.moments_.mean), Linear(axes.T @ nearest_orthonormal(axes @ self.weights_.T))


def _shrink(sketch: Matrix) -> Matrix:
    """Half as many rows: each squared singular value, less the largest of the lower half."""
    half = len(sketch) // 2
    energies, left = np.linalg.eigh(sketch @ sketch.T)  # Several times quicker than an SVD of the sketch.
    kept, cut = energies[half:], max(energies[half - 1], 0)
    shares = np.divide(kept - cut, kept, out=np.zeros(half), where=kept > cut)
    return (left[:, half:] * np.sqrt(shares)).T @ sketch
