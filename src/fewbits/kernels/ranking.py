"""Keeping each query's k least costs in each group, with ties going to the earlier row.

A *rank* is an int32 that orders as a float32 cost does, and a *key* is a rank above 32 bits of row. `best` is
keys, of shape (n_tiles, n_groups, k, width), for tiles of `width` queries. With a width of 1, each list is a
heap. With a width of WORDS, the lists are sorted and a tile's queries insert together, with no branch: in
small groups so many items get in that a heap's time would go to mispredicted ones.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.kernels.emit import WORDS
from fewbits.kernels.jit import inner_loop, kernel
from fewbits.kernels.numbers import gather_keys, keep_lesser

Array = NDArray[Any]

_RUN = 128  # Items that one test can pass over.


@inner_loop(forceinline=True)
def _flip_negative(bits: np.int32) -> np.int32:
    return np.int32(bits ^ (bits >> 31 & 0x7FFFFFFF))


@inner_loop(forceinline=True)
def rank_of(cost: np.float32) -> np.int32:
    """The int32 that orders as `cost` does."""
    return _flip_negative(np.float32(cost).view(np.int32))


@inner_loop
def _replace_greatest(heap: Array, key: int) -> None:
    parent, child, last = np.uint64(0), np.uint64(1), np.uint64(len(heap) - 1)
    while child <= last:
        other = min(child + np.uint64(1), last)
        child = other if heap[other, 0] > heap[child, 0] else child
        if key >= heap[child, 0]:
            break
        heap[parent, 0] = heap[child, 0]
        parent, child = child, child + child + np.uint64(1)
    heap[parent, 0] = key


@inner_loop
def _offer_to_heaps(heaps: Array, ranks: Array, groups: Array, first_row: int) -> None:
    for start in range(0, len(ranks), _RUN):
        run = ranks[start : start + _RUN]
        if not len(groups):
            worst, n_below = np.int32(heaps[0, 0, 0] >> 32), np.int32(0)
            for item in range(len(run)):
                n_below = np.int32(n_below + (run[item] < worst))
            if not n_below:
                continue
        for item in range(len(run)):
            row = first_row + start + item
            group = np.uint32(groups[np.uint64(row)] if len(groups) else 0)
            if run[item] < heaps[group, 0, 0] >> 32:
                _replace_greatest(heaps[group], np.int64(run[item]) << 32 | row)


@inner_loop
def offer(lists: Array, ranks: Array, n_items: int, groups: Array, first_row: int) -> None:
    """Offer one tile of `best` the first `n_items` columns of `ranks`, which has a row for each query.

    They are the rows from `first_row` on. `groups` (int32) has an entry a row, or is empty for one group.
    """
    _, k, width = lists.shape
    if width == 1:
        _offer_to_heaps(lists, ranks[0, :n_items], groups, first_row)
        return
    for start in range(min(_RUN, n_items)):
        for item in range(start, n_items, _RUN):  # Neighbours often share a list, and would wait on it.
            row = first_row + item
            first = groups[np.uint64(row)] * k if len(groups) else 0
            keys = gather_keys(ranks, item, ranks.shape[1], row)
            for place in range(first, first + k):
                keys = keep_lesser(lists, place * WORDS, keys)


@kernel
def clear_best(best: Array, ceiling: float) -> None:
    """Empty the lists, so that only costs below `ceiling` get in."""
    best.ravel()[:] = np.int64(rank_of(np.float32(ceiling))) << 32


@kernel
def read_best(best: Array, ceiling: float, costs: Array, rows: Array) -> None:
    """Copy the lists to `costs` and `rows`, of shape (n_queries, n_groups, k). An empty place has row -1."""
    width = best.shape[3]
    for query in range(len(costs)):
        keys = best[query // width].ravel()[query % width :: width]
        query_costs, query_rows = costs[query].ravel(), rows[query].ravel()
        for place in range(len(keys)):
            cost = np.int32(_flip_negative(np.int32(keys[place] >> 32))).view(np.float32)
            query_costs[place] = cost
            query_rows[place] = keys[place] & 0xFFFFFFFF if cost < np.float32(ceiling) else -1
