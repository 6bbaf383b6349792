"""The two rankings."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.collection.results import Hits
from fewbits.collection.snapshot import Snapshot
from fewbits.collection.store import Head
from fewbits.frozen import Rows, unit_length
from fewbits.labels import parse_filter
from fewbits.validation import check_choice, check_integer, row_blocks

Mask = NDArray[np.bool_] | None
Ranking = tuple[NDArray[Any], NDArray[np.int64]]

_LEAST_SHORTLIST = 200


@dataclass(frozen=True)
class Request:
    """The options of a search."""

    k: int
    labels: set[str] | None
    rank: str | None
    shortlist: int | None

    @classmethod
    def checked(cls, k: int, labels: Any, rank: str | None, shortlist: int | None) -> "Request":
        k = check_integer("k", k)
        if rank is not None:
            check_choice("rank", rank, ("cosine", "learned"))
        if shortlist is not None:
            shortlist = check_integer("shortlist", shortlist, k)
            if rank == "learned":
                raise ValueError("shortlist applies only to rank='cosine': 'learned' ranks all the codes")
        return cls(k, None if labels is None else parse_filter(labels), rank, shortlist)

    def n_candidates(self, n_matching: int) -> int:
        """By default it grows as the square root of the items and of k."""
        for_ten = max(4 * math.sqrt(n_matching), _LEAST_SHORTLIST)
        default = max(round(for_ten * math.sqrt(max(self.k, 10) / 10)), 4 * self.k)
        return min(self.shortlist or default, n_matching)


def search(snapshot: Snapshot | None, queries: NDArray[Any], request: Request, n_threads: int) -> Hits:
    if snapshot is None:
        distances = np.empty((len(queries), 0), np.int32 if request.rank == "learned" else np.float32)
        return Hits([[] for _ in queries], distances, [[] for _ in queries])
    head, roster = snapshot.head, snapshot.roster
    if not head.keep_vectors and (request.rank == "cosine" or request.shortlist):
        raise ValueError("this collection keeps no vectors to re-rank on, so it ranks only by rank='learned'")
    allow = roster.alive if head.n_deleted else None
    if request.labels is not None:
        allow = roster.having_any(request.labels)
    rank = rank_cosine if head.keep_vectors and request.rank != "learned" else rank_learned
    distances, rows = rank(snapshot, check_width(queries, head), request, allow, n_threads)
    ids, labels = snapshot.ids.take(rows.ravel()), roster.labels_at(rows.ravel())
    lines = [slice(query * rows.shape[1], (query + 1) * rows.shape[1]) for query in range(len(rows))]
    return Hits([ids[line] for line in lines], distances, [labels[line] for line in lines])


def check_width(queries: NDArray[Any], head: Head) -> NDArray[Any]:
    if len(queries) and queries.shape[1] != head.n_features:
        raise ValueError(f"vectors must have {head.n_features} features, got {queries.shape[1]}")
    return queries.reshape(len(queries), head.n_features)


def as_unit(queries: NDArray[Any]) -> Rows:
    return unit_length(np.ascontiguousarray(queries, np.float32))


def rank_learned(
    snapshot: Snapshot, queries: NDArray[Any], request: Request, allow: Mask, n_threads: int
) -> Ranking:
    """Hamming order over all the bits."""
    codes = snapshot.encoder.encode(queries)
    return snapshot.index.search(codes, request.k, allow=allow, n_threads=n_threads)


def rank_cosine(
    snapshot: Snapshot, queries: NDArray[Any], request: Request, allow: Mask, n_threads: int
) -> Ranking:
    """A shortlist by the geometry bits, in the order of the stored vectors' cosine distances."""
    n_matching = snapshot.head.n_rows if allow is None else int(np.count_nonzero(allow))
    k, shortlist = min(request.k, n_matching), request.n_candidates(n_matching)
    distances, rows = np.empty((len(queries), k), np.float32), np.empty((len(queries), k), np.int64)
    if not k:
        return distances, rows
    # All the encoding comes first, since BLAS's threads keep their cores busy for a while after it.
    codes = snapshot.shortlist_encoder.encode(queries) if shortlist < n_matching else None
    for part in row_blocks(len(queries), max(2 * shortlist, queries.shape[1])):
        if codes is None:
            matching = np.arange(n_matching) if allow is None else np.flatnonzero(allow)
            candidates = np.tile(matching, (part.stop - part.start, 1))
        else:
            _, candidates = snapshot.index.search(
                codes[part], shortlist, allow=allow, n_threads=n_threads, skip_prefix=True
            )
        cosines = snapshot.cache.cosines(snapshot.head, as_unit(queries[part]), candidates, n_threads)
        distances[part], rows[part] = _nearest(1 - cosines, candidates, k)
    return distances, rows


def _nearest(distances: Rows, rows: NDArray[np.int64], k: int) -> Ranking:
    """The first k of each line by distance and then row. Floats of one sign sort as their bits do."""
    keys = distances.view(np.int32).astype(np.int64)
    keys <<= 32
    keys |= rows
    keys.partition(k - 1)
    best = np.sort(keys[:, :k])
    return (best >> 32).astype(np.int32).view(np.float32), best & 0xFFFFFFFF
