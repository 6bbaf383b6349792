"""The steps that give each query its counter in a block, planned once for a whole scan.

A step loads a counter from a slot, adds a list of planes, and stores it in a slot or hands it to the scan.
A query starts from its parent's counter. The CPU cannot foresee which planes are read, so the steps also
share out the fetching of the next block's.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fewbits.kernels.emit import LANES, WORDS
from fewbits.kernels.jit import inner_loop, subroutine
from fewbits.kernels.numbers import prefetch
from fewbits.kernels.packed import PICKS_SLACK, count_under, pick_planes
from fewbits.kernels.planes import ROUND, add_twice, load_counter
from fewbits.kernels.trees import grow_trees

Array = NDArray[Any]

START_SLOT, SPARE_SLOT, _N_FIXED_SLOTS = 0, 1, 2

# With a `target` below zero, the step finishes the counter of the query numbered ``~target``.
_STEP = np.dtype(
    [(name, np.int32) for name in ("source", "target", "start", "stop", "fetch_start", "fetch_stop")]
)

# A block too large for the cache is taken in stages: a generation passes over one part at a time.
_STAGE_BYTES = 32 * 1024
_STAGE_PICKS = 192  # A shorter step would not pay for moving its counter.
_STEP_FETCHES = 32  # More at once would stall the CPU.
_NEAR_BYTES = 1 << 19  # Blocks that take no more than this are in the second-level cache already.


@inner_loop(forceinline=True)
def count_slots(n_queries: int) -> int:
    """The most slots that a plan can use."""
    return _N_FIXED_SLOTS + 2 * n_queries


@inner_loop
def _count_planes(rows: Array) -> int:
    count = 0
    for row in range(len(rows)):
        count += count_under(rows[row], rows[row])
    return count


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


@inner_loop
def _list_steps(
    nodes: Array,
    children: Array,
    roots: Array,
    n_stages: int,
    queue: Array,
    wanted: Array,
    steps: Array,
    picks: Array,
) -> int:
    """Write the steps of some trees, one generation after another. Returns their number.

    Their lists of planes begin at ``steps[0].start``. A node's slot follows its place in `queue`, whose rows
    are a node and its parent's place.
    """
    first, last, stop = 0, len(roots), np.int64(steps[0].start)
    for place in range(last):
        queue[place, 0], queue[place, 1] = roots[place], -1
    while first < last:
        n_queued = last
        for place in range(first, last):
            node, parent, slot = queue[place, 0], queue[place, 1], _N_FIXED_SLOTS + place
            added, kept = nodes[queue[max(parent, 0), 0]], np.uint8(255 * (parent >= 0))
            for byte in range(len(wanted)):
                wanted[byte] = ~(added[byte] & kept)
            start, stop = stop, pick_planes(nodes[node], wanted, picks, stop)
            source, cut = _N_FIXED_SLOTS + parent if parent >= 0 else START_SLOT, start
            for stage in range(n_stages):
                step = steps[first * n_stages + stage * (last - first) + place - first]
                step.source, step.target, step.start = source, slot, cut
                source, cut = slot, start + (stop - start) * (stage + 1) // n_stages // ROUND * ROUND
                step.stop = cut
            step.stop = stop
            if children[node, 0] < 0:
                step.target = ~node
                continue
            for side in range(2):
                queue[n_queued, 0], queue[n_queued, 1] = children[node, side], place
                n_queued += 1
        first, last = last, n_queued
    return last * n_stages


@subroutine
def plan_steps(picked: Array, n_blocks: int, n_planes: int) -> tuple[Array, Array]:
    """The steps, and their lists of planes, for queries that add the planes set in the rows of `picked`.

    The scan covers `n_blocks` blocks of `n_planes` planes each.
    """
    n_queries, n_bytes = picked.shape
    n_picks = _count_planes(picked)
    # The search for partners stays small beside the scan.
    nodes, children, roots = grow_trees(picked, 1 + n_blocks * n_picks // (8 * picked.size + 1))
    n_picks -= _count_planes(nodes[n_queries:])
    fetches_at, n_fetches = n_picks + PICKS_SLACK, 0
    picks, wanted = np.empty(fetches_at + n_planes + PICKS_SLACK, np.uint32), np.empty(n_bytes, np.uint8)
    if n_blocks * n_planes * LANES // 8 > _NEAR_BYTES:
        n_fetches = _list_fetches(picked, n_planes, wanted, picks, fetches_at) - fetches_at
    n_parts = min(n_bytes * LANES // _STAGE_BYTES, n_picks // (len(nodes) * _STAGE_PICKS + 1))
    n_stages = max(1, n_parts, n_fetches // (len(nodes) * _STEP_FETCHES + 1))

    steps, queue = np.empty(len(nodes) * n_stages, _STEP), np.empty((len(nodes), 2), np.int64)
    # Without stages, one tree follows another, and its counters stay in the cache too.
    n_together, n_steps = n_queries if n_parts > 1 else 1, 0
    for first in range(0, len(roots), n_together):
        steps[n_steps].start = steps[n_steps - 1].stop if n_steps else 0
        trees = roots[first : first + n_together]
        n_steps += _list_steps(nodes, children, trees, n_stages, queue, wanted, steps[n_steps:], picks)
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
