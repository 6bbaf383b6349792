"""Codes in memory, in the bit-sliced layout that the kernels scan."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fewbits.aligned import aligned
from fewbits.codes import Codes
from fewbits.kernels.emit import LANES, WORDS
from fewbits.kernels.layout import read_codes, write_codes
from fewbits.validation import read_only

MAX_ITEMS = (1 << 32) - 1

# Planes in a counter. Each depth compiles its own scan, so there are few of them.
_DEPTHS = (6, 7, 9, 11, 15, 24)


class SlicedCodes(NamedTuple):
    """The first `n_rows` codes of `blocks`. Appending gives a new value, and this one stays valid.

    `masks` (uint8, one or two rows) are the sets of bits over which distances can be measured. Blocks that
    are `borrowed` belong to another index, and are copied before they are written.
    """

    masks: NDArray[np.uint8]
    depth: int
    blocks: NDArray[np.int64]
    n_rows: int
    borrowed: bool = False

    @classmethod
    def empty(cls, masks: NDArray[np.uint8]) -> "SlicedCodes":
        """No codes yet, each to be as wide as a row of `masks`."""
        n_planes = 8 * masks.shape[1]
        depth = next(depth for depth in _DEPTHS if n_planes < 1 << depth)
        return cls(masks, depth, np.zeros((0, n_planes + depth * len(masks), WORDS), np.int64), 0)

    def append(self, codes: Codes) -> "SlicedCodes":
        """These codes and then `codes`, of shape (n, n_bytes). Only the latest value may be appended to."""
        n_rows = self.n_rows + len(codes)
        if n_rows > MAX_ITEMS:
            raise ValueError(f"an index holds at most {MAX_ITEMS:,} codes, and this would make {n_rows:,}")
        blocks, n_blocks = self.blocks, -(-n_rows // LANES)
        if n_blocks > len(blocks) or self.borrowed:
            n_blocks = max(n_blocks, len(blocks) * 3 // 2)
            blocks = aligned(np.zeros, (n_blocks, *blocks.shape[1:]), np.int64)
            blocks[: len(self.blocks)] = self.blocks
        write_codes(blocks, self.n_rows, read_only(codes), self.masks)
        return SlicedCodes(self.masks, self.depth, blocks, n_rows)

    def read(self, rows: NDArray[np.int64]) -> Codes:
        """The packed codes of `rows`, which must exist."""
        codes = np.empty((len(rows), self.masks.shape[1]), np.uint8)
        read_codes(self.blocks, rows, codes)
        return codes

    def zeros_plane(self, mask_number: int) -> int:
        """Where in a block the counter of zeros under that mask starts."""
        return 8 * self.masks.shape[1] + mask_number * self.depth
