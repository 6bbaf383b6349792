"""The steps that give each query its counter in a block, planned once for a whole scan.

A step loads a counter from a slot, adds a list of planes, and stores it in a slot or hands it to the scan.
Queries go in pairs, and the planes that both pick are added once: that saves a quarter of the work on random
queries, and up to half on alike ones. The CPU cannot foresee which planes are read, so the steps also share
out the fetching of the next block's.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.kernels.emit import LANES, WORDS
from fewbits.kernels.jit import inner_loop, subroutine
from fewbits.kernels.layout import PICKS_SLACK, count_under, pick_planes
from fewbits.kernels.numbers import prefetch
from fewbits.kernels.planes import ROUND, add_twice, load_counter

Array = NDArray[Any]

START_SLOT, SPARE_SLOT, N_FIXED_SLOTS = 0, 1, 2

# With a `target` below zero, the step finishes the counter of the query numbered ``~target``.
_STEP = np.dtype(
    [(name, np.int32) for name in ("source", "target", "start", "stop", "fetch_start", "fetch_stop")]
)

# A block too large for the first-level cache is taken in stages: all queries pass over one part at a time.
_CACHE_BYTES = 32 * 1024
_STAGE_PICKS = 192  # A shorter step would not pay for moving its counter.
_GROUP = 8  # Otherwise so many queries take their turn together, and their counters stay in that cache too.
_STEP_FETCHES = 32  # More at once would stall the CPU.
_NEAR_BYTES = 1 << 19  # Blocks that take no more than this are in the second-level cache already.


@inner_loop
def _pair_up(picked: Array, order: Array, n_candidates: int) -> int:
    """Reorder so that the query at each odd place shares the most planes with the one before it.

    Returns the number of planes that the pairs share.
    """
    n_saved = 0
    for place in range(1, len(order), 2):
        best, most = place, 0
        for other in range(place, min(place + n_candidates, len(order))):
            n_shared = count_under(picked[order[place - 1]], picked[order[other]])
            if n_shared > most:
                best, most = other, n_shared
        order[place], order[best] = order[best], order[place]
        n_saved += most
    return n_saved


@inner_loop
def _list_fetches(picked: Array, n_planes: int, wanted: Array, picks: Array, start: int) -> int:
    """List, from ``picks[start]`` on, the planes of a block that any query reads. Returns the end."""
    wanted[:] = 0
    for number in range(len(picked)):
        for byte in range(len(wanted)):
            wanted[byte] |= picked[number, byte]
    stop = pick_planes(wanted, wanted, picks, start)
    for plane in range(8 * len(wanted), n_planes):
        picks[stop] = plane * WORDS
        stop += 1
    for i in range(start, stop):
        picks[i] += n_planes * WORDS
    return stop


@subroutine
def plan_steps(picked: Array, n_blocks: int, n_planes: int) -> tuple[Array, Array]:
    """The steps, and their lists of planes, for queries that add the planes set in the rows of `picked`.

    The scan covers `n_blocks` blocks of `n_planes` planes each.
    """
    n_queries, n_bytes = picked.shape
    order, wanted, n_picks = np.empty(n_queries, np.int64), np.empty(n_bytes, np.uint8), 0
    for number in range(n_queries):
        order[number] = number
        n_picks += count_under(picked[number], picked[number])
    # The search for partners stays small beside the scan.
    n_picks -= _pair_up(picked, order, 1 + n_blocks * n_picks // (4 * picked.size + 1))
    n_lists, fetches_at, n_fetches = n_queries + n_queries // 2, n_picks + PICKS_SLACK, 0
    picks = np.empty(fetches_at + n_planes + PICKS_SLACK, np.uint32)
    if n_blocks * n_planes * LANES // 8 > _NEAR_BYTES:
        n_fetches = _list_fetches(picked, n_planes, wanted, picks, fetches_at) - fetches_at
    n_stages, group = max(1, n_fetches // (n_lists * _STEP_FETCHES + 1)), _GROUP
    if n_queries > 1 and n_bytes * LANES > _CACHE_BYTES:
        n_parts = min(2 * n_bytes * LANES // _CACHE_BYTES, n_picks // (n_lists * _STAGE_PICKS))
        if n_parts > 1:
            n_stages, group = max(n_stages, n_parts), n_queries

    steps, n_steps, stop = np.empty(n_lists * n_stages, _STEP), 0, np.int64(0)
    for first in range(0, n_queries, group):
        for own in range(2):  # First what a pair shares, into the later one's slot; then each query's own.
            places = range(first + 1 - own, min(first + group, n_queries), 2 - own)
            for turn, place in enumerate(places):
                has_partner, slot = place | 1 < n_queries, N_FIXED_SLOTS + place - first
                partner, kept = picked[order[min(place ^ 1, n_queries - 1)]], np.uint8(255 * has_partner)
                for byte in range(n_bytes):
                    wanted[byte] = (partner[byte] & kept) ^ np.uint8(255 * own)
                start, stop = stop, pick_planes(picked[order[place]], wanted, picks, stop)
                source, cut = slot | 1 if own and has_partner else START_SLOT, start
                for stage in range(n_stages):
                    step = steps[n_steps + stage * len(places) + turn]
                    step.source, step.target, step.start = source, slot, cut
                    source, cut = slot, start + (stop - start) * (stage + 1) // n_stages // ROUND * ROUND
                    step.stop = cut
                step.target, step.stop = ~order[place] if own else slot, stop
            n_steps += len(places) * n_stages
    share = -(-n_fetches // max(n_steps, 1))
    for turn in range(n_steps):
        steps[turn].fetch_start = fetches_at + turn * share
        steps[turn].fetch_stop = fetches_at + min(n_fetches, (turn + 1) * share)
    return steps, picks


@inner_loop(forceinline=True)
def take_step(
    step: Any, slots: Array, like: tuple[int, ...], blocks: Array, position: int, picks: Array
) -> Any:
    """The step's counter, as long as the tuple `like`, for the block at `position`."""
    for i in range(step.fetch_start, step.fetch_stop):
        prefetch(blocks, position + picks[np.uint32(i)])
    counter = load_counter(slots, step.source * len(like) * WORDS, like, 0)
    return add_twice(counter, blocks, position, picks, step.start, step.stop)
