"""Counting the items, and the relevant items, at each Hamming distance from each query."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fewbits.codes import MAX_BITS, as_bytes, check_codes, kind_of
from fewbits.index.sliced import SlicedCodes
from fewbits.kernels.counts import count_code_ones, count_distances
from fewbits.kernels.emit import LANES
from fewbits.labels import parse_labels
from fewbits.threads import count_threads, map_in_threads
from fewbits.validation import check_integer, read_only

_TILE_COUNTS = 1 << 18
_TILE_PAIRS = 1 << 28  # A fraction of a second, so that Ctrl-C is seen.


@dataclass(frozen=True, eq=False)
class DistanceCounts:
    """``totals[q, d]`` items lie at distance d from query q, and ``relevant[q, d]`` share a label with it.

    The counts of the same queries over several parts of a database add up with ``+``.
    """

    totals: NDArray[np.int64]
    relevant: NDArray[np.int64]

    def __add__(self, other: "DistanceCounts") -> "DistanceCounts":
        if self.totals.shape != other.totals.shape:
            raise ValueError(
                "counts add up only for the same queries and code length, "
                f"but these have the shapes {self.totals.shape} and {other.totals.shape}"
            )
        return DistanceCounts(self.totals + other.totals, self.relevant + other.relevant)


class OrderedSums(NamedTuple):
    """What a ranking with ties in database order gives each query."""

    precisions: NDArray[np.float64]
    precisions_within_k: NDArray[np.float64]
    hits_within_k: NDArray[np.float64]
    early_hits: NDArray[np.uint8]


class RetrievalTask:
    """Checked queries and a checked database, counted a tile of queries at a time."""

    def __init__(self, query_codes: ArrayLike, query_labels: Any, codes: ArrayLike, labels: Any) -> None:
        items, kind = np.atleast_1d(as_bytes(codes)), kind_of(codes)
        n_bits = check_integer("the codes' length", 8 * items.shape[-1], maximum=MAX_BITS)
        items, queries = check_codes(items, n_bits, kind), check_codes(query_codes, n_bits, kind)
        n_bytes = int(np.prod(items.shape[1:]))
        self.n_items, self.n_distances = len(items), 8 * n_bytes + 1
        self._queries = read_only(queries.reshape(-1, n_bytes))
        item_labels = parse_labels(labels, len(items))
        self._query_labels = parse_labels(query_labels, len(queries), item_labels.names)

        classes = item_labels.classes.astype(np.min_scalar_type(len(item_labels.names)))  # For a radix sort.
        self._members = item_labels.rows[np.argsort(classes, kind="stable")].astype(np.uint32)
        sizes = np.bincount(item_labels.classes, minlength=len(self._query_labels.names))
        self._member_offsets = np.append(0, np.cumsum(sizes))
        sliced = SlicedCodes.empty(np.full((1, n_bytes), 255, np.uint8)).append(items.reshape(-1, n_bytes))
        # The narrowest type keeps a query's distances in cache.
        self._ones = np.empty((len(sliced.blocks), LANES), np.min_scalar_type(8 * n_bytes))
        self._blocks = sliced.blocks
        count_code_ones(self._blocks, n_bytes, sliced.depth, self._ones)

    def tiles(self, n_threads: int, n_early: int = 0) -> list[slice]:
        """Slices of the queries that share the work evenly and keep the counts of each small."""
        n_queries = len(self._queries)
        largest = min(_TILE_COUNTS // (self.n_distances + n_early // 16), _TILE_PAIRS // max(1, self.n_items))
        size = max(1, min(largest, -(-n_queries // n_threads)))
        return [slice(start, start + size) for start in range(0, max(1, n_queries), size)]

    def count(self, tile: slice, k: int = 0, n_early: int = 0) -> tuple[DistanceCounts, OrderedSums]:
        """The counts for a tile. With `k`, also its sums in database order and its first `n_early` ranks."""
        queries, labels = self._queries[tile], self._query_labels[tile]
        totals, relevant = np.zeros((2, len(queries), self.n_distances), np.int64)
        sums, early = np.zeros((len(queries), 3)), np.zeros((len(queries), n_early), np.uint8)
        count_distances(
            *(self._blocks, self._ones, self.n_items),
            *(queries, labels.offsets, labels.classes),
            *(self._member_offsets, self._members),
            *(totals, relevant, k, sums, early),
        )
        return DistanceCounts(totals, relevant), OrderedSums(sums[:, 0], sums[:, 1], sums[:, 2], early)


def count_by_distance(
    query_codes: ArrayLike, query_labels: Any, codes: ArrayLike, labels: Any, *, n_threads: int | None = None
) -> DistanceCounts:
    """The counts from which `score_counts` gives every tie-aware score. Arguments as in `score_retrieval`."""
    n_threads = count_threads(n_threads)
    task = RetrievalTask(query_codes, query_labels, codes, labels)
    parts = map_in_threads(lambda tile: task.count(tile)[0], task.tiles(n_threads), n_threads)
    return DistanceCounts(
        np.vstack([part.totals for part in parts]), np.vstack([part.relevant for part in parts])
    )
