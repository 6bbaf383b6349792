"""One search over one state of an index: the filter, the split among threads and the kernel calls."""

from collections.abc import Callable
from copy import copy
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from fewbits.codes import Codes
from fewbits.index.merge import RaggedHits, join_queries, merge_ragged, merge_ranked
from fewbits.index.ranking import ONE_GROUP, Rankings
from fewbits.index.sliced import SlicedCodes
from fewbits.kernels.emit import LANES
from fewbits.kernels.hamming import find_nearest
from fewbits.kernels.hits import MAX_QUERIES
from fewbits.kernels.similarity import COSINE, find_similar
from fewbits.threads import count_threads, map_in_threads
from fewbits.validation import read_only

Result = TypeVar("Result")

# Work is counted in bytes of code compared. A core does 100 to 400 billion a second.
_THREAD_WORK = 250_000 * LANES  # Less than this is over before a thread pays for its start.
_TASK_WORK = 50_000_000_000  # Ctrl-C is seen between tasks.
_HIT_WORK = 2000  # For each place in a result.
_PLAN_COST = 3000  # Listing a query's planes costs as much as comparing it with this many codes.
_LOAD_COST = 6  # Reading a code from memory costs as much as comparing it with this many queries.
_COPY_COST = 1000  # So does copying it out for a filter.
_TASK_BYTES = 1 << 19  # A task's queries, whose lists of planes take up to 64 times as much.

_ALLOW_ALL = np.zeros(0, np.int64)


class Scan:
    """Checked, flat `queries` against the `allow`ed rows of `sliced`, over the bits of one of its masks."""

    __slots__ = ("allowed", "kept_rows", "mask_number", "n_matching", "n_threads", "queries", "sliced")

    def __init__(
        self,
        sliced: SlicedCodes,
        queries: Codes,
        allow: NDArray[np.bool_] | None,
        mask_number: int,
        n_threads: int | None,
    ) -> None:
        self.n_threads = n_threads if n_threads is None else count_threads(n_threads)
        self.queries, self.mask_number = queries, mask_number
        self.n_matching = sliced.n_rows if allow is None else int(np.count_nonzero(allow))
        self.allowed, self.kept_rows = _ALLOW_ALL, None
        if allow is not None and self.n_matching < sliced.n_rows:
            if self.n_matching * _COPY_COST < (sliced.n_rows - self.n_matching) * len(queries):
                self.kept_rows = np.flatnonzero(allow)
                sliced = SlicedCodes.empty(sliced.masks).append(sliced.read(self.kept_rows))
            else:
                self.allowed = np.zeros(-(-sliced.n_rows // LANES) * LANES // 64, np.int64)
                bits = np.packbits(allow, bitorder="little")
                self.allowed.view(np.uint8)[: len(bits)] = bits
        self.sliced = sliced

    def nearest(self, k: int, radius: int) -> RaggedHits:
        """Each query's first `k` rows within a Hamming `radius`."""
        n_hits = k if k <= self.n_matching else 0  # Nothing tells how many a radius holds.

        def search(queries: Codes, source: tuple[Any, ...]) -> RaggedHits:
            return RaggedHits(*find_nearest(*source, queries, k, radius))

        hits = join_queries([merge_ragged(parts, k) for parts in self._run(search, 1, n_hits)])
        return hits if self.kept_rows is None else hits._replace(rows=self.kept_rows[hits.rows])

    def similar(
        self,
        k: int,
        ternary: bool,
        measure: int,
        base: float = 0.0,
        groups: NDArray[np.int32] | None = None,
        n_groups: int = 1,
        ceiling: float = np.inf,
    ) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
        """In each group, the `k` least values of `base` minus the similarity below `ceiling`, and their rows.

        A place that no item fills holds `ceiling` and row -1.
        """
        if groups is None:
            groups = ONE_GROUP
        elif self.kept_rows is not None:
            groups = groups[self.kept_rows]

        def search(queries: Codes, source: tuple[Any, ...]) -> tuple[NDArray[Any], NDArray[Any]]:
            _, first_block, n_rows, *_ = source
            rankings = Rankings(len(queries), n_groups, k, n_rows - first_block * LANES, ceiling)
            if rankings.best.size:
                find_similar(*source, queries, ternary, measure, base, groups, rankings.best)
            return rankings.finish()

        tiles = [merge_ranked(parts, k) for parts in self._run(search, 3, n_groups * k)]
        costs, rows = tiles[0] if len(tiles) == 1 else map(np.concatenate, zip(*tiles, strict=True))
        return costs, rows if self.kept_rows is None else np.append(self.kept_rows, -1)[rows]

    def within_cosine(self, radius: float, ternary: bool) -> RaggedHits:
        """Every row within a cosine distance. Queries that fill all their places are run again with more."""
        ceiling = float(np.nextafter(np.float32(radius), np.float32(np.inf)))
        scan, pending, k = copy(self), np.arange(len(self.queries)), 32
        parts: list[RaggedHits] = []
        while not parts or len(pending):
            scan.queries = read_only(self.queries[pending])
            distances, rows = scan.similar(k, ternary, COSINE, 1.0, ceiling=ceiling)
            distances, rows = distances[:, 0], rows[:, 0]
            done = rows[:, -1] < 0
            found = (rows >= 0) & done[:, None]
            counts = np.zeros(len(self.queries) + 1, np.int64)
            counts[pending + 1] = found.sum(axis=1)
            parts.append(RaggedHits(np.cumsum(counts), distances[found], rows[found]))
            pending, k = pending[~done], min(8 * k, self.n_matching + 1)
        return merge_ragged(parts, self.n_matching)

    def _run(
        self, search: Callable[[Codes, tuple[Any, ...]], Result], cost: int, n_hits: int
    ) -> list[list[Result]]:
        """The results for each tile of queries, in each consecutive range of rows."""
        sliced, queries, n_queries = self.sliced, self.queries, len(self.queries)
        like = (0,) * (sliced.depth + 1)
        view = (self.allowed, sliced.masks[self.mask_number], sliced.zeros_plane(self.mask_number), like)
        query_work = cost * (sliced.n_rows + _PLAN_COST) * max(queries.shape[1], 8) + n_hits * _HIT_WORK
        work = query_work * (n_queries + _LOAD_COST)
        if (work < 2 * _THREAD_WORK and n_queries <= MAX_QUERIES) or not n_queries:
            return [[search(queries, (sliced.blocks, 0, sliced.n_rows, *view))]]

        n_threads = min(count_threads(self.n_threads), max(1, work // _THREAD_WORK))
        tile = max(1, min(MAX_QUERIES, _TASK_BYTES // queries.shape[1]))
        n_tiles, n_blocks = -(-n_queries // tile), -(-sliced.n_rows // LANES)
        # Threads share out the queries, or the rows where each would otherwise wait on memory.
        by_queries = n_queries >= n_threads * (4 * _LOAD_COST if n_blocks > 64 * n_threads else 1)
        if by_queries:
            n_tiles += -n_tiles % n_threads
        n_ranges = max(1 if by_queries else n_threads, -(-work // (n_tiles * _TASK_WORK)))
        starts = [n_blocks * number // n_ranges for number in range(n_ranges + 1)]
        tasks = [
            (
                tile_queries,
                (sliced.blocks, starts[number], min(starts[number + 1] * LANES, sliced.n_rows), *view),
            )
            for tile_queries in np.array_split(queries, min(n_tiles, n_queries))
            for number in range(n_ranges)
        ]
        results = map_in_threads(lambda task: search(*task), tasks, n_threads)
        return [results[start : start + n_ranges] for start in range(0, len(results), n_ranges)]
