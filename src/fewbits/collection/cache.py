"""The bounded cache of vectors, and the cosines computed straight from it."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from fewbits.collection.database import Database
from fewbits.collection.store import Head, Store, open_store
from fewbits.frozen import Rows
from fewbits.kernels.rerank import NOT_CACHED, load_block, order_pairs, score_pairs
from fewbits.threads import map_in_threads

_VALUES_PER_TASK = 1 << 21  # Enough work to repay starting a thread.
_LEAST_SHIFT, _GROUP_BITS = 6, 11  # Pairs are ordered into at most 2,048 groups of at least 64 rows.


class RowsMovedError(OSError):
    """The file was compacted after a reader took its snapshot."""


def check_rows_unmoved(store: Store, earlier: Head) -> None:
    """Raise unless the store still has the vectors of an earlier head, in the same rows."""
    then, now = earlier.streams["vectors"], store.head.streams["vectors"]
    if now.generation != then.generation or now.length < then.length:
        raise RowsMovedError(f"{store.database.path} was compacted while it was being read: try again")


class VectorCache:
    """Blocks of one generation of the vectors. Each has one slot, so all stay if there is room for all."""

    def __init__(self, database: Database, head: Head, max_bytes: int) -> None:
        self._database, self._generation = database, head.streams["vectors"].generation
        self._block_rows = head.vectors_per_block
        dtype = np.dtype(np.uint8 if head.vector_type == "uint8" else np.float32)
        self._max_slots = max(1, max_bytes // (self._block_rows * (head.n_features * dtype.itemsize + 4) + 8))
        n_slots = min(self._max_slots, 2 * self._n_blocks(head) + 1)
        self._vectors = np.empty((n_slots, self._block_rows, head.n_features), dtype)
        self._scales = np.empty((n_slots, self._block_rows), np.float32)
        self._ends = np.zeros(n_slots, np.int64)

    def suits(self, head: Head) -> bool:
        """Whether this cache is for these vectors, and as large as they need and may have."""
        same = head.streams["vectors"].generation == self._generation
        return same and len(self._ends) >= min(self._max_slots, self._n_blocks(head))

    def cosines(self, head: Head, queries: Rows, rows: NDArray[np.int64], n_threads: int) -> Rows:
        """The cosine of each unit query with each vector on its line of `rows`."""
        flat_rows = np.ascontiguousarray(rows, np.int64).reshape(-1)
        cosines, pairs = np.empty(rows.shape, np.float32), np.empty((rows.size, 2), np.uint32)
        shift = max(_LEAST_SHIFT, head.n_rows.bit_length() - _GROUP_BITS)
        order_pairs(flat_rows, shift, np.zeros((head.n_rows >> shift) + 1, np.int64), pairs)
        with self._database.memory_lock:
            if self._score(queries, pairs, cosines, n_threads):
                missing = pairs[cosines.reshape(-1)[pairs[:, 1]] == NOT_CACHED]
                missing = missing[np.argsort(missing[:, 0])]
                blocks = missing[:, 0] // self._block_rows
                # Blocks of one lap around the cache do not displace each other.
                lap_starts = np.flatnonzero(np.diff(blocks // len(self._ends))) + 1
                for start, stop in pairwise([0, *lap_starts, len(missing)]):
                    self._load(head, np.unique(blocks[start:stop]).tolist())
                    self._score(queries, missing[start:stop], cosines, n_threads)
        return cosines

    def _score(self, queries: Rows, pairs: NDArray[np.uint32], cosines: Rows, n_threads: int) -> int:
        step = max(_VALUES_PER_TASK // queries.shape[1], len(pairs) // (4 * n_threads) + 1)

        def score(start: int) -> int:
            cached = self._vectors, self._scales, self._ends
            return score_pairs(*cached, queries, pairs[start : start + step], cosines)

        return sum(map_in_threads(score, range(0, len(pairs), step), n_threads))

    def _load(self, head: Head, numbers: list[int]) -> None:
        with open_store(self._database, "read") as store:
            check_rows_unmoved(store, head)
            for number, block in zip(numbers, store.vector_blocks(numbers), strict=True):
                slot = number % len(self._ends)
                self._ends[slot] = 0  # Ctrl-C must not leave new rows under the old block's name.
                load_block(block.astype(self._vectors.dtype), self._vectors[slot], self._scales[slot])
                self._ends[slot] = number * self._block_rows + len(block)

    def _n_blocks(self, head: Head) -> int:
        return -(-head.n_rows // self._block_rows) if head.keep_vectors else 0
