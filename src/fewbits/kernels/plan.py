"""The steps that give each query its scores in a block, planned once for a whole scan.

A step loads a counter from a slot, adds a list of planes, and stores it in a slot or checks it for hits.
Queries go in pairs, and the planes that both pick are added once: that saves a quarter of the work on random
queries, and up to half on alike ones.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.kernels.jit import inner_loop, subroutine
from fewbits.kernels.layout import count_under, pick_planes
from fewbits.kernels.planes import LANES, ROUND

Array = NDArray[Any]

ZEROS_SLOT, HITS_SLOT, N_FIXED_SLOTS = 0, 1, 2

# With a `target` below zero, the counter is checked for the query numbered ``~target``.
STEP = np.dtype([(name, np.int32) for name in ("source", "target", "start", "stop")])

# A block too large for the first-level cache is taken in stages: all queries pass over one part at a time.
_CACHE_BYTES = 32 * 1024
_GROUP = 8  # Otherwise so many queries take their turn together, and their counters stay in that cache too.


@inner_loop
def _pair_up(picked: Array, order: Array, n_candidates: int) -> None:
    """Reorder so that the query at each odd place shares the most planes with the one before it."""
    for place in range(1, len(order), 2):
        best, most = place, 0
        for other in range(place, min(place + n_candidates, len(order))):
            n_shared = count_under(picked[order[place - 1]], picked[order[other]])
            if n_shared > most:
                best, most = other, n_shared
        order[place], order[best] = order[best], order[place]


@subroutine
def plan_steps(picked: Array, n_blocks: int) -> tuple[Array, Array]:
    """The steps, and their lists of planes, for queries that add the planes set in the rows of `picked`."""
    n_queries, n_bytes = picked.shape
    staged = n_queries > 1 and n_bytes * LANES > _CACHE_BYTES
    n_stages, group = (2 * n_bytes * LANES // _CACHE_BYTES, n_queries) if staged else (1, _GROUP)
    order, wanted, n_picks = np.empty(n_queries, np.int64), np.empty(n_bytes, np.uint8), 0
    for number in range(n_queries):
        order[number] = number
        n_picks += count_under(picked[number], picked[number])
    _pair_up(picked, order, n_blocks // 4)  # The search for partners stays small beside the scan.
    picks, steps = np.empty(n_picks, np.uint32), np.empty((n_queries + n_queries // 2) * n_stages, STEP)
    n_steps = stop = 0
    for first in range(0, n_queries, group):
        for own in range(2):  # First what a pair shares, into the later one's slot; then each query's own.
            places = range(first + 1 - own, min(first + group, n_queries), 2 - own)
            for turn, place in enumerate(places):
                has_partner, slot = place | 1 < n_queries, N_FIXED_SLOTS + place - first
                partner, kept = picked[order[min(place ^ 1, n_queries - 1)]], np.uint8(255 * has_partner)
                for byte in range(n_bytes):
                    wanted[byte] = (partner[byte] & kept) ^ np.uint8(255 * own)
                start, stop = stop, pick_planes(picked[order[place]], wanted, picks, stop)
                source, cut = slot | 1 if own and has_partner else ZEROS_SLOT, start
                for stage in range(n_stages):
                    step = steps[n_steps + stage * len(places) + turn]
                    step.source, step.target, step.start = source, slot, cut
                    source, cut = slot, start + (stop - start) * (stage + 1) // n_stages // ROUND * ROUND
                    step.stop = cut
                step.target, step.stop = ~order[place] if own else slot, stop
            n_steps += len(places) * n_stages
    return steps, picks
