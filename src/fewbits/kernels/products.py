"""Inner products of one query with a whole block of codes, as ordinary integers."""

from typing import Any

from numpy.typing import NDArray

from fewbits.kernels.emit import LANES, WORDS
from fewbits.kernels.jit import inner_loop
from fewbits.kernels.numbers import add_bytes
from fewbits.kernels.planes import add_twice, load_counter, spread_to_bytes, store_counter

Array = NDArray[Any]

_COUNTER = (0,) * 12
_MAX_PICKS = 2016  # Whole rounds of the adder tree, and twice their sum fits the counter.
SCRATCH_WORDS = (8 + len(_COUNTER)) * WORDS  # A byte for each lane, and then a counter.
_COUNTER_AT = 8 * WORDS


@inner_loop(forceinline=True)
def bit_length(count: int) -> int:
    """The planes that a counter needs to reach `count`."""
    n_planes = 0
    while count >> n_planes:
        n_planes += 1
    return n_planes


@inner_loop(forceinline=True)
def add_counter(
    numbers: Array, words: Array, position: int, n_planes: int, weight: int, scratch: Array
) -> None:
    """Add to `numbers` (LANES integers) `weight` times the counter of `n_planes` stored at `position`."""
    for level in range(0, n_planes, 8):
        spread_to_bytes(words, position + level * WORDS, n_planes - level, scratch)
        add_bytes(numbers, scratch, weight << level)


@inner_loop(forceinline=True)
def add_picked(
    numbers: Array, blocks: Array, position: int, picks: Array, weight: int, scratch: Array
) -> None:
    """Add to `numbers` (LANES integers) `weight` times the sum of the planes at ``position + picks``."""
    for start in range(0, len(picks), _MAX_PICKS):
        stop = min(start + _MAX_PICKS, len(picks))
        counter = load_counter(scratch, 0, _COUNTER, 12)
        store_counter(scratch, _COUNTER_AT, add_twice(counter, blocks, position, picks, start, stop))
        add_counter(numbers, scratch, _COUNTER_AT + WORDS, bit_length(stop - start), weight, scratch)


@inner_loop
def read_ones(
    numbers: Array, blocks: Array, block: int, zeros_plane: int, depth: int, n_bits: int, scratch: Array
) -> None:
    """Set `numbers` (LANES integers) to each code's ones, from the stored counter of its zeros."""
    for lane in range(LANES):
        numbers[lane] = n_bits
    add_counter(numbers, blocks, (block * blocks.shape[1] + zeros_plane) * WORDS, depth, -1, scratch)
