"""Joining the hits that parts of a search found."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class RaggedHits(NamedTuple):
    """Query i has ``distances[offsets[i]:offsets[i + 1]]`` and the same slice of `rows`, nearest first."""

    offsets: NDArray[np.int64]
    distances: NDArray[Any]
    rows: NDArray[np.int64]


def join_queries(parts: Sequence[RaggedHits]) -> RaggedHits:
    """The hits of consecutive batches of queries, as those of one batch."""
    if len(parts) == 1:
        return parts[0]
    offsets, distances, rows = zip(*parts, strict=True)
    counts = np.concatenate([[0], *map(np.diff, offsets)])
    return RaggedHits(np.cumsum(counts), np.concatenate(distances), np.concatenate(rows))


def merge_ragged(parts: Sequence[RaggedHits], k: int) -> RaggedHits:
    """The first `k` hits of each query, from its hits in consecutive ranges of rows."""
    if len(parts) == 1:
        return parts[0]
    offsets, distances, rows = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    counts = np.diff(offsets.reshape(len(parts), -1))
    queries = np.repeat(np.indices(counts.shape)[1].ravel(), counts.ravel())
    order = np.lexsort((distances, queries))
    totals = counts.sum(axis=0)
    order = order[np.arange(len(order)) - np.repeat(np.cumsum(totals) - totals, totals) < k]
    return RaggedHits(np.append(0, np.cumsum(np.minimum(totals, k))), distances[order], rows[order])


def merge_ranked(parts: Sequence[tuple[NDArray[Any], ...]], k: int) -> tuple[NDArray[Any], ...]:
    """The `k` least distances along the last axis. Ties keep the order of the parts.

    A part is an array of distances, and then any arrays of the same shape that go with them, such as rows.
    """
    if len(parts) == 1:
        return parts[0]
    joined = [np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)]
    order = np.argsort(joined[0], axis=-1, kind="stable")[..., :k]
    return tuple(np.take_along_axis(array, order, -1) for array in joined)
