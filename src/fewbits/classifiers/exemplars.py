"""A classifier's training rows, in the smallest form that holds them exactly."""

from collections.abc import Iterator
from copy import copy
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fewbits.classifiers import floats
from fewbits.classifiers.batch import Batch, read_batch
from fewbits.classifiers.floats import TILE_ROWS, Neighbours, row_moments
from fewbits.codes import Codes, Kind, unpack
from fewbits.frozen import Rows
from fewbits.growing import GrowingArray
from fewbits.index import Index
from fewbits.kernels.classify import HAS_NEGATIVE, HAS_OTHER, HAS_ZERO, gram_matrices
from fewbits.threads import map_in_threads
from fewbits.validation import row_blocks

Storage = Literal["binary", "signs", "ternary", "float"]

_TILE_VALUES = 1 << 24


def _storage(flags: int) -> Storage:
    """Binary is 0 and 1, and signs are -1 and +1: both take one bit a value."""
    if flags & HAS_OTHER:
        return "float"
    return "binary" if not flags & HAS_NEGATIVE else "ternary" if flags & HAS_ZERO else "signs"


def similarity_of_signs(minus_distances: Rows, width: int, similarity: str) -> Rows:
    """The "cosine" or "inner" similarity of codes of -1 and +1, from minus their Hamming distance."""
    similarities = width + 2 * minus_distances
    similarities /= width if similarity == "cosine" else 1
    return similarities


class Exemplars:
    """Rows and their class numbers. Codes live in an `Index`, until a batch arrives that needs more bits."""

    _flags: int

    def __init__(self, width: int) -> None:
        self.width = width
        self._classes = GrowingArray(np.int32)
        self._clear(0)

    def __len__(self) -> int:
        return len(self.classes)

    @property
    def classes(self) -> NDArray[np.int32]:
        """The class number of each row."""
        return self._classes.values

    @property
    def storage(self) -> Storage:
        """The form of the stored rows."""
        return _storage(self._flags)

    @property
    def nbytes(self) -> int:
        """The memory that the rows take."""
        return self._floats.values.nbytes if self._index is None else self._index.nbytes

    def add(self, batch: Batch, classes: NDArray[np.int64]) -> None:
        """Append rows, first widening the stored ones if these need it."""
        flags = self._flags | batch.flags
        if _storage(flags) != self.storage:
            narrow = copy(self)
            self._clear(flags)
            for rows in row_blocks(len(self), self.width):
                self._store(read_batch(narrow._unpacked(np.arange(rows.start, rows.stop)), 1))
        self._flags = flags
        self._store(batch)
        self._classes.extend(classes)

    def most_similar(
        self, queries: Batch, k: int, n_classes: int | None, similarity: str, n_threads: int
    ) -> Neighbours:
        """The k best of each class or, if `n_classes` is None, of all the rows as one group."""
        groups = self.classes if n_classes else None
        if self._index is None or _storage(self._flags | queries.flags) != self.storage:
            return floats.most_similar(
                queries.floats(), self._tiles(), len(self), k, groups, n_classes or 1, similarity
            )
        # The index takes bits as 0 and 1. Pearson is the same for signs; the others follow from Hamming.
        by_hamming = self.storage == "signs" and similarity != "pearson"
        similarities, rows = self._index.most_similar(
            self._planes(queries),
            k,
            groups=groups,
            n_groups=n_classes or 1,
            similarity="hamming" if by_hamming else similarity,
            n_threads=n_threads,
        )
        if by_hamming:
            similarities = similarity_of_signs(similarities, self.width, similarity)
        return similarities, rows

    def gram_matrices(self, queries: Batch, rows: NDArray[np.int64], n_threads: int) -> NDArray[np.float64]:
        """For each query and group of k `rows`, the inner products among those rows and, last, the query."""
        values: NDArray[Any]
        pool: NDArray[Any]
        if self._index is not None and queries.flags & HAS_OTHER:
            blocks = list(row_blocks(len(rows), rows[0].size * self.width))  # Unpack only a few at a time.
            if len(blocks) > 1:
                return np.concatenate([self.gram_matrices(queries[b], rows[b], n_threads) for b in blocks])
        if self._index is None:
            values, pool = queries.floats(), self._floats.values
        else:
            needed, places = np.unique(rows, return_inverse=True)
            rows = places.reshape(rows.shape)
            if queries.flags & HAS_OTHER:
                values, pool = queries.floats(), self._unpacked(needed)
            else:
                values, pool = _as_words(queries.codes), _as_words(self._ternary(needed))
        side = rows.shape[2] + 1
        grams = np.empty((*rows.shape[:2], side, side))
        step = max(16, -(-len(rows) // n_threads))
        shares = [slice(start, start + step) for start in range(0, len(rows), step)]
        map_in_threads(
            lambda share: gram_matrices(values[share], pool, rows[share], grams[share]), shares, n_threads
        )
        return grams

    def _clear(self, flags: int) -> None:
        self._flags = flags
        self._floats = GrowingArray(np.float32, self.width)
        self._moments = GrowingArray(np.float64, 2)
        kind: Kind = "ternary" if self.storage == "ternary" else "binary"
        self._index = None if self.storage == "float" else Index(self.width, kind=kind)

    def _store(self, batch: Batch) -> None:
        if self._index is not None:
            self._index.add(self._planes(batch))
            return
        self._floats.extend(batch.values)
        self._moments.extend(row_moments(self._floats.values[len(self._moments.values) :]))

    def _planes(self, batch: Batch) -> Codes:
        return batch.codes if self.storage == "ternary" else batch.codes[:, 0]

    def _ternary(self, rows: NDArray[Any]) -> Codes:
        """The stored codes of these rows, with both planes."""
        assert self._index is not None
        codes = self._index.codes(rows)
        if self.storage == "ternary":
            return codes
        negative = codes ^ np.packbits(np.ones(self.width, bool)) if self.storage == "signs" else 0 * codes
        return np.stack([codes, negative], axis=1)

    def _unpacked(self, rows: NDArray[Any]) -> Rows:
        return unpack(self._ternary(rows), self.width)

    def _tiles(self) -> Iterator[tuple[Rows, NDArray[np.float64]]]:
        step = min(TILE_ROWS, max(1, _TILE_VALUES // self.width))
        for start in range(0, len(self), step):
            stop = min(start + step, len(self))
            if self._index is None:
                yield self._floats.values[start:stop], self._moments.values[start:stop]
            else:
                rows = self._unpacked(np.arange(start, stop))
                yield rows, row_moments(rows)


def _as_words(codes: Codes) -> NDArray[np.uint64]:
    padded = np.pad(codes, [(0, 0), (0, 0), (0, -codes.shape[2] % 8)])
    return padded.reshape(len(codes), -1).view(np.uint64)
