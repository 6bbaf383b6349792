"""Faster online sketching hashing."""

from typing import Any

import numpy as np

from fewbits.baselines.sketchhash import SketchHash
from fewbits.hashers.codebook import hadamard, hadamard_order
from fewbits.hashers.similarity import Matrix
from fewbits.validation import check_integer


class FROSH(SketchHash):
    """SketchHash on a stream that a subsampled randomised Hadamard transform has shortened.

    Each block F of `block_size` centred rows becomes ``q = sketch_size / 2`` rows, ``P H D F / sqrt(q)``,
    with fresh signs D and a fresh choice P of the rows of a Hadamard matrix H. Their scatter is F's in
    expectation.

    No code was published, and all but the idea (arXiv:2010.04948) is reconstructed. The product is summed as
    rows arrive, so no block is stored, and an unfinished block counts as padded with zeros.

    Parameters
    ----------
    n_bits, sketch_size, chunk_size, zero_mean, random_state
        As for `SketchHash`. The authors' sketch has ``2 * n_bits`` rows.
    block_size : power of two or None
        At least q, with which nothing is lost. None is the first power of two from 8 q. The authors have
        about four times the number of features.
    """

    def __init__(
        self,
        n_bits: int = 32,
        *,
        sketch_size: int | None = None,
        block_size: int | None = None,
        chunk_size: int = 50,
        zero_mean: bool = True,
        random_state: Any = None,
    ) -> None:
        super().__init__(
            n_bits,
            sketch_size=sketch_size,
            chunk_size=chunk_size,
            zero_mean=zero_mean,
            random_state=random_state,
        )
        self.block_size = block_size

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if self.block_size is not None:
            size = check_integer("block_size", self.block_size, self._sketch_rows() // 2, 1 << 30)
            if size != hadamard_order(size):
                raise ValueError(f"block_size must be a power of two, got {size}")

    def _start(self) -> None:
        super()._start()
        self.block_size_ = self.block_size or hadamard_order(4 * self._sketch_rows())
        self._start_block()

    def _start_block(self) -> None:
        self.chosen_ = self.generator_.choice(self.block_size_, self._sketch_rows() // 2, replace=False)
        self.compressed_ = np.zeros((len(self.chosen_), self.n_features_in_))
        self.n_compressed_ = 0

    def _sketch(self, rows: Matrix) -> None:
        while len(rows):
            start = self.n_compressed_
            part, rows = rows[: self.block_size_ - start], rows[self.block_size_ - start :]
            flips = self.generator_.choice([-1.0, 1.0], len(part)) / np.sqrt(len(self.chosen_))
            self.compressed_ += (hadamard(self.chosen_, start + np.arange(len(part))) * flips) @ part
            self.n_compressed_ += len(part)
            if self.n_compressed_ == self.block_size_:
                super()._sketch(self.compressed_)
                self._start_block()

    def _whole_sketch(self) -> Matrix:
        return np.vstack([self.sketch_, self.compressed_])
