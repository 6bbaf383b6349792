"""The hits of a Hamming search, from a block's scores to each query's ordered list.

Distances are small integers, so there is no heap. Hits go to a log in row order, a histogram for each query
tells its k-th distance so far, and a counting sort puts the log in order.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.kernels.emit import LANES, WORDS
from fewbits.kernels.jit import inner_loop, subroutine
from fewbits.kernels.numbers import count_ones, lowest_one
from fewbits.kernels.planes import load_counter, mark_at_least, spread_to_bytes

Array = NDArray[Any]

MAX_QUERIES = 256  # A log entry is 8 bits of query, 24 of distance and 32 of row.

_FEW_HITS = 8  # Reading so many scores bit by bit is quicker than spreading all of a block's into bytes.
SPREAD_PLANES = 32  # Room for four bytes of each score.

# A query accepts distances below `limit` and has `n_nearer` such hits. `bound` is that limit as a score.
QUERY = np.dtype(
    [("bound", np.int32, 26), *((name, np.int32) for name in ("invert", "origin", "limit", "n_nearer"))]
)


@inner_loop(forceinline=True)
def set_bound(query: Any, n_planes: int) -> None:
    """Bring the query's bound up to date with its limit."""
    bound = query.origin + query.limit if query.invert else query.origin - query.limit + 1
    for level in range(n_planes):
        query.bound[level] = (bound >> level & 1) - 1


@inner_loop
def _kth_score(scores: Array, n_levels: int, invert: int, marks: Array, k: int) -> int:
    """The k-th best score among the marked codes, found a bit at a time. It uses up the marks."""
    score = 0
    for level in range(n_levels - 1, -1, -1):
        plane, n_better = scores[level * WORDS :], 0
        for word in range(WORDS):
            n_better += count_ones(marks[word] & (plane[word] ^ invert))
        flip = invert ^ -int(n_better < k)
        k -= n_better * (n_better < k)
        for word in range(WORDS):
            marks[word] &= plane[word] ^ flip
        score |= (~flip & 1) << level
    return score


@inner_loop(forceinline=True)
def _distance(query: Any, score: int) -> int:
    return score - query.origin if query.invert else query.origin - score


@inner_loop(forceinline=True)
def log_hits(
    query: Any,
    number: int,
    first_row: int,
    like: tuple[int, ...],
    scores: Array,
    marks: Array,
    words: int,
    eligible: Array,
    spread: Array,
    k: int,
    histogram: Array,
    log: Array,
    n_logged: int,
) -> int:
    """Log those of a block's marked codes that stay near enough, and return the log's length.

    `marks` and `words` are from `mark_at_least` on the counter in `scores`. `spread` is scratch.
    """
    limit, n_nearer, n_marked = np.int64(query.limit), np.int64(query.n_nearer), 0
    for word in range(WORDS):
        n_marked += count_ones(marks[word])
    if n_marked > 2 * k:  # Most would be displaced within the block.
        farthest = _distance(query, _kth_score(scores, len(like), query.invert, marks, k))
        while limit > farthest + 1:
            limit -= 1
            n_nearer -= histogram[limit]
        query.limit = limit
        set_bound(query, len(like))
        words = mark_at_least(load_counter(scores, 0, like, 0), query.bound, query.invert, eligible, marks)
    is_crowded = n_marked > _FEW_HITS
    for level in range(0, len(like) * is_crowded, 8):
        spread_to_bytes(scores, level * WORDS, len(like) - level, spread[level * WORDS :])
    digits, sign, offset = spread.view(np.uint8), -query.invert * 2 - 1, _distance(query, 0)
    while words:
        word = lowest_one(words)
        words &= words - 1
        lanes = marks[word]
        while lanes:
            lane = 64 * word + lowest_one(lanes)
            lanes &= lanes - 1
            score: Any = 0
            if is_crowded:
                for level in range(0, len(like), 8):
                    score |= np.int64(digits[np.uint64(level // 8 * LANES + lane)]) << level
            else:
                for level in range(len(like)):
                    score |= (scores[np.uint64(level * WORDS + word)] >> (lane & 63) & 1) << level
            distance = offset + sign * score
            if distance < limit:
                log[np.uint64(n_logged)] = np.int64(number) << 56 | distance << 32 | first_row + lane
                n_logged += 1
                histogram[np.uint64(distance)] += 1
                n_nearer += 1
                while n_nearer >= k:
                    limit -= 1
                    n_nearer -= histogram[np.uint64(limit)]
    query.n_nearer = n_nearer
    if limit != query.limit:
        query.limit = limit
        set_bound(query, len(like))
    return n_logged


@inner_loop(forceinline=True)
def _read_entry(entry: int) -> tuple[int, int, int]:
    return (entry >> 56) & 0xFF, (entry >> 32) & 0xFFFFFF, entry & 0xFFFFFFFF


@subroutine
def make_room(log: Array, n_logged: int, queries: Array) -> tuple[Array, int]:
    """Drop the hits that nearer ones have displaced, and grow the log if it is still crowded."""
    n_kept = 0
    for i in range(n_logged):
        number, distance, _ = _read_entry(log[i])
        log[n_kept] = log[i]
        n_kept += distance <= queries[number].limit
    if 2 * n_kept + len(queries) * LANES <= len(log):
        return log, n_kept
    larger = np.empty(2 * len(log), np.int64)
    for i in range(n_kept):
        larger[i] = log[i]
    return larger, n_kept


@subroutine
def sort_hits(log: Array, queries: Array, histograms: Array, k: int) -> tuple[Array, Array, Array]:
    """Offsets, distances and rows of each query's first `k` hits. It uses up the histograms."""
    offsets = np.zeros(len(queries) + 1, np.int64)
    for number in range(len(queries)):
        n_before = 0
        for distance in range(queries[number].limit + 1):
            n_here = histograms[number, distance]
            histograms[number, distance] = n_before
            n_before += n_here
        offsets[number + 1] = offsets[number] + min(n_before, k)
    distances, rows = np.empty(offsets[-1], np.int32), np.empty(offsets[-1], np.int64)
    for entry in log:
        number, distance, row = _read_entry(entry)
        if distance <= queries[number].limit and histograms[number, distance] < k:
            place = offsets[number] + histograms[number, distance]
            histograms[number, distance] += 1
            distances[place], rows[place] = distance, row
    return offsets, distances, rows
