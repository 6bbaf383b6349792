"""Moving codes between packed rows and the bit-sliced layout.

`blocks` is int64 of shape (n_blocks, n_planes, WORDS), and holds LANES codes a block. Plane ``8 * j + i`` has
bit i of byte j of each code. After the codes' own planes come, for each of the `masks` (uint8, shape
(n_masks, n_bytes)), the planes of a counter: each code's number of zeros under that mask.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.kernels.emit import LANES, WORDS
from fewbits.kernels.jit import inner_loop, kernel, subroutine
from fewbits.kernels.numbers import count_ones, load_word, prefetch
from fewbits.kernels.planes import blend_plane, transpose_square

Array = NDArray[Any]


@inner_loop(forceinline=True)
def _word_at(data: Array, position: int) -> int:
    """Eight bytes from `position`, as far as the flat array reaches."""
    if position + 8 <= len(data):
        return load_word(data, position)
    word: Any = 0
    for byte in range(len(data) - position):
        word |= np.int64(data[position + byte]) << 8 * byte
    return word


@inner_loop
def _write_planes(square: Array, blocks: Array, position: int, n_planes: int, kept: Array) -> None:
    """Transpose the 64 x 64 bit matrices in the columns of `square`, and store the first rows as planes."""
    transpose_square(square)
    for plane in range(n_planes):
        # The earlier lanes never change, even for a moment, so a search may run meanwhile.
        blend_plane(blocks, position + plane * WORDS, square, plane * WORDS, kept)


@kernel
def write_codes(blocks: Array, first_row: int, codes: Array, masks: Array) -> None:
    """Store `codes` (uint8, shape (n, n_bytes)) from `first_row` on. There are at most two masks."""
    n_bytes, data = codes.shape[1], codes.ravel()
    depth = (blocks.shape[1] - 8 * n_bytes) // len(masks)
    square, zeros = np.zeros((64, WORDS), np.int64), np.zeros((64, WORDS), np.int64)
    kept = np.empty(WORDS, np.int64)
    for block in range(first_row // LANES, (first_row + len(codes) + LANES - 1) // LANES):
        skipped, first_plane = first_row - block * LANES, block * blocks.shape[1]
        lanes = range(max(skipped, 0), min(skipped + len(codes), LANES))
        for word in range(WORDS):
            n_kept = max(skipped - 64 * word, 0)
            kept[word] = -1 if n_kept >= 64 else (1 << n_kept) - 1
        zeros[:] = 0
        for byte in range(0, n_bytes, 8):
            first_mask, last_mask = _word_at(masks[0], byte), _word_at(masks[-1], byte)
            # The CPU cannot foresee reads by column, so each column fetches part of the next block.
            ahead = (LANES - skipped) * n_bytes + byte * LANES
            for line in range(ahead, min(ahead + 8 * LANES, len(data)), 64):
                prefetch(data, line)
            for lane in lanes:
                bits = _word_at(data, (lane - skipped) * n_bytes + byte)
                square[lane & 63, lane >> 6] = bits
                zeros[lane & 63, lane >> 6] += count_ones(~bits & first_mask) + (
                    count_ones(~bits & last_mask) << depth
                )
            _write_planes(square, blocks, (first_plane + 8 * byte) * WORDS, 8 * min(8, n_bytes - byte), kept)
        _write_planes(zeros, blocks, (first_plane + 8 * n_bytes) * WORDS, depth * len(masks), kept)


@kernel
def read_codes(blocks: Array, rows: Array, codes: Array) -> None:
    """Fill `codes` (uint8, shape (len(rows), n_bytes)) with the stored codes of `rows`."""
    words = blocks.ravel()
    for i in range(len(rows)):
        origin, lane = rows[i] // LANES * blocks.shape[1] * WORDS + (rows[i] >> 6) % WORDS, rows[i] & 63
        for byte in range(codes.shape[1]):
            value = 0
            for bit in range(8):
                value |= ((words[np.uint64(origin + (8 * byte + bit) * WORDS)] >> lane) & 1) << bit
            codes[i, byte] = value


@subroutine
def allocate_planes(n_planes: int) -> Array:
    """Room for so many planes, none of which straddles two cache lines."""
    words = np.empty((n_planes + 1) * WORDS, np.int64)
    return words[-(np.int64(words.ctypes.data) // 8) % WORDS :]
