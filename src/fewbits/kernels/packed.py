"""Loops over one packed code, as a query is."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.kernels.emit import WORDS
from fewbits.kernels.jit import inner_loop
from fewbits.kernels.numbers import copy_eight, count_ones, load_word

Array = NDArray[Any]

PICKS_SLACK = 8

_BITS_OF_BYTE = np.arange(256)[:, None] >> np.arange(8) & 1
_PICKS_OF_BYTE = (WORDS * np.argsort(-_BITS_OF_BYTE, kind="stable")).astype(np.uint32)  # Its ones first.


@inner_loop
def pick_planes(code: Array, mask: Array, picks: Array, start: int) -> int:
    """List, from ``picks[start]`` on, where the planes of `code`'s ones under `mask` are. Returns the end.

    It may overwrite PICKS_SLACK entries past the end.
    """
    for byte in range(len(code)):
        bits = np.int64(code[byte] & mask[byte])
        copy_eight(picks, start, _PICKS_OF_BYTE, 8 * bits, 8 * byte * WORDS)
        start += count_ones(bits)
    return start


@inner_loop
def count_under(code: Array, mask: Array) -> int:
    """The number of ones that `code` has under `mask`."""
    count, n_whole = 0, len(code) >> 3
    for word in range(n_whole):
        count += count_ones(load_word(code, 8 * word) & load_word(mask, 8 * word))
    for byte in range(8 * n_whole, len(code)):
        count += count_ones(code[byte] & mask[byte])
    return count
