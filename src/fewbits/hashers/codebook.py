"""The Hadamard codebook of HCOH, HMOH and DSBOH."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray


def signs(values: NDArray[Any]) -> NDArray[np.float64]:
    """-1 or +1 for each value. Zero gives +1, as the training steps have it."""
    return (values >= 0) * 2.0 - 1


def hadamard(rows: ArrayLike, columns: ArrayLike) -> NDArray[np.float64]:
    """Some rows and columns of Sylvester's matrix, ``H[i, j] = (-1) ** popcount(i & j)``.

    >>> hadamard([0, 1, 3], range(4)).astype(int).tolist()
    [[1, 1, 1, 1], [1, -1, 1, -1], [1, -1, -1, 1]]
    """
    return 1.0 - 2 * (np.bitwise_count(np.bitwise_and.outer(rows, columns)) & 1)


def hadamard_order(size: int) -> int:
    """The smallest power of two that is at least `size`."""
    return 1 << max(size - 1, 0).bit_length()


@dataclass
class HadamardCodebook:
    """Gives each class a codeword as it appears. A class keeps its codeword for good.

    Classes take rows of a Hadamard matrix at random, without repetition. Where its order is not the code
    length, a row h is aligned by LSH, as ``sgn(hL)`` for one Gaussian L. The rows are orthogonal, so aligned
    rows are independent fair bits: classes past the order draw such bits directly. A codeword that is
    already taken is drawn again, as long as the code length leaves a free one.

    >>> words = HadamardCodebook.start(8, np.random.default_rng(0)).codewords(3)
    >>> (words @ words.T).astype(int).tolist()
    [[8, 0, 0], [0, 8, 0], [0, 0, 8]]
    """

    words: NDArray[np.int8]
    row_order: NDArray[np.int64]
    alignment: NDArray[np.float32] | None
    generator: np.random.Generator

    @classmethod
    def start(cls, n_bits: int, generator: np.random.Generator) -> Self:
        """A codebook with no classes yet."""
        own = np.random.default_rng(generator.integers(1 << 63))  # So that other draws do not move the words.
        order = hadamard_order(n_bits)
        alignment = None if order == n_bits else own.standard_normal((order, n_bits), np.float32)
        return cls(np.zeros((0, n_bits), np.int8), own.permutation(order), alignment, own)

    def codewords(self, n_classes: int) -> NDArray[np.float64]:
        """The codewords of classes 0 to ``n_classes - 1``, as rows of -1 and +1."""
        if n_classes > len(self.words):
            self._grow(n_classes)
        return self.words[:n_classes].astype(np.float64)

    def _grow(self, n_classes: int) -> None:
        words, n_bits = list(self.words), self.words.shape[1]
        taken = {word.tobytes() for word in words}
        while len(words) < n_classes:
            word = self._hadamard_word(len(words)) if len(words) < len(self.row_order) else None
            while word is None or (word.tobytes() in taken and len(taken) < 1 << n_bits):
                word = self.generator.choice(np.array([-1, 1], np.int8), size=(n_bits,))
            words.append(word)
            taken.add(word.tobytes())
        self.words = np.array(words)

    def _hadamard_word(self, number: int) -> NDArray[np.int8]:
        row = hadamard(self.row_order[number], np.arange(len(self.row_order)))
        return (row if self.alignment is None else signs(row @ self.alignment)).astype(np.int8)
