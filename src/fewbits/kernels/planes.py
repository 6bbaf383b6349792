"""Named vector operations on bit planes.

A *plane* holds one bit of each of LANES codes, in WORDS 64-bit words. A *counter* is a tuple of planes that
holds one number for each code, lowest bit first.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from fewbits.kernels.emit import (
    HAS_AVX512,
    INT,
    LANES,
    REGISTER,
    VECTOR,
    WORD,
    WORDS,
    Value,
    load,
    operation,
    repeat,
    store,
)

ROUND = 32  # The adder tree is fastest on a multiple of this many planes.

_ZERO = ir.Constant(VECTOR, None)


def _logic(builder: Any, table: int, a: Value, b: Value, c: Value) -> Value:
    """Any function of three planes, as one AVX-512 instruction. LLVM does not find these by itself."""
    signature = ir.FunctionType(VECTOR, [VECTOR, VECTOR, VECTOR, INT])
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.x86.avx512.pternlog.q.512")
    return builder.call(function, [a, b, c, INT(table)])


def _majority(builder: Any, a: Value, b: Value, c: Value) -> Value:
    if HAS_AVX512:
        return _logic(builder, 0b11101000, a, b, c)
    return builder.or_(builder.and_(a, b), builder.and_(builder.xor(a, b), c))


def _add(builder: Any, a: Value, b: Value, c: Value) -> tuple[Value, Value]:
    """The sum and the carry of three planes."""
    if HAS_AVX512:  # The sum overwrites `a`, so the carry is taken from the sum, which saves a copy.
        total = _logic(builder, 0b10010110, a, b, c)
        return total, _logic(builder, 0b10110010, b, total, c)
    return builder.xor(builder.xor(a, b), c), _majority(builder, a, b, c)


@intrinsic
def load_counter(_: Any, words: Value, position: Value, like: Value, spare: Value) -> Any:
    """A counter with as many planes as the tuple `like`. The top `spare` (a constant) start as zero."""
    if not isinstance(spare, types.IntegerLiteral):
        return None
    stored = like.count - spare.literal_value

    def emit(builder: Any, words: Value, position: Value, *_: Value) -> list[Value]:
        planes = [load(builder, words, position, level * WORDS) for level in range(stored)]
        return planes + [_ZERO] * spare.literal_value

    return operation(types.UniTuple(REGISTER, like.count), (words, position, like, spare), emit)


@intrinsic
def store_counter(_: Any, words: Value, position: Value, counter: Value) -> Any:
    """Write the planes of a counter one after another."""

    def emit(builder: Any, words: Value, position: Value, counter: list[Value]) -> None:
        for level, plane in enumerate(counter):
            store(builder, plane, words, position, level * WORDS)

    return operation(types.void, (words, position, counter), emit)


@intrinsic
def add_twice(
    _: Any, counter: Value, words: Value, position: Value, picks: Value, start: Value, stop: Value
) -> Any:
    """`counter` plus twice the sum of the planes at ``position + picks[start:stop]``.

    A tree of carry-save adders takes about one full adder a plane, however deep the counter is.
    """
    # Each round ends with a carry through the upper levels, so a deep counter gains from longer rounds.
    round_levels = 5 if HAS_AVX512 and counter.count > 12 else 4

    def emit(
        builder: Any,
        counter: list[Value],
        words: Value,
        position: Value,
        picks: Value,
        start: Value,
        stop: Value,
    ) -> list[Value]:
        origin = builder.gep(words, [position])
        levels = [cgutils.alloca_once_value(builder, plane) for plane in counter[1:]]

        def add_at(level: int, first: Value, second: Value) -> Value:
            total, carry = _add(builder, builder.load(levels[level]), first, second)
            builder.store(total, levels[level])
            return carry

        def absorb(top: int, cursor: Value) -> Value:
            """Add 2**top planes into the levels below `top`, and return what carries out of them."""
            waiting: list[list[Value]] = [[] for _ in range(top + 1)]
            for step in range(1 << top):
                pick = builder.zext(load(builder, picks, cursor, step, INT), WORD)
                waiting[0].append(load(builder, origin, pick))
                for level in range(top):
                    if len(waiting[level]) == 3:
                        total, carry = _add(builder, *waiting[level])
                        waiting[level] = [total]
                        waiting[level + 1].append(carry)
            for level in range(top):  # The counter joins last, so a round hardly waits for the one before.
                waiting[level + 1].append(add_at(level, *waiting[level]))
            return waiting[top][0]

        def ripple(carry: Value) -> None:
            for level in range(round_levels, len(levels)):
                plane = builder.load(levels[level])
                builder.store(builder.xor(plane, carry), levels[level])
                carry = builder.and_(plane, carry)

        n_odd = builder.and_(builder.sub(stop, start), WORD((1 << round_levels) - 1))
        first_odd = builder.sub(stop, n_odd)
        with cgutils.for_range_slice(builder, start, first_odd, WORD(1 << round_levels)) as (cursor, _):
            ripple(absorb(round_levels, cursor))
        with builder.if_then(cgutils.is_not_null(builder, n_odd)):
            carry = _ZERO
            for level in range(round_levels):  # What is left, by the binary digits of its count.
                extra = cgutils.alloca_once_value(builder, _ZERO)
                with builder.if_then(cgutils.is_not_null(builder, builder.and_(n_odd, WORD(1 << level)))):
                    cursor = builder.add(first_odd, builder.and_(n_odd, WORD((1 << level) - 1)))
                    builder.store(absorb(level, cursor), extra)
                carry = add_at(level, carry, builder.load(extra))
            ripple(carry)
        return [counter[0], *map(builder.load, levels)]

    return operation(counter, (counter, words, position, picks, start, stop), emit)


@intrinsic
def mark_at_least(_: Any, counter: Value, bound: Value, invert: Value, eligible: Value, marks: Value) -> Any:
    """Mark the `eligible` codes whose number is at least a bound, or is below it if `invert` is -1.

    `bound` is int32, with 0 for each one of the bound's bits and -1 for each zero. Writes the plane to
    `marks`, and returns a bit for each of its words that is not zero.
    """

    def emit(
        builder: Any, counter: list[Value], bound: Value, invert: Value, eligible: Value, marks: Value
    ) -> Value:
        carry = builder.not_(_ZERO)  # number >= bound is the carry out of number + ~bound + 1.
        for level, plane in enumerate(counter):
            bit = repeat(builder, load(builder, bound, WORD(level), kind=INT), 2 * WORDS)
            carry = _majority(builder, plane, builder.bitcast(bit, VECTOR), carry)
        marked = builder.and_(
            builder.xor(carry, repeat(builder, invert, WORDS)), load(builder, eligible, WORD(0))
        )
        store(builder, marked, marks, WORD(0))
        return builder.zext(
            builder.bitcast(builder.icmp_unsigned("!=", marked, _ZERO), ir.IntType(WORDS)), WORD
        )

    return operation(types.int64, (counter, bound, invert, eligible, marks), emit)


def _transpose(builder: Any, planes: list[Value], steps: range) -> None:
    """For each step, swap that bit of a plane's number with the same bit of a lane's place in its word."""
    for step in steps:
        distance = 1 << step - steps.start
        shift = ir.Constant(VECTOR, [1 << step] * WORDS)
        mask = ir.Constant(VECTOR, [sum(1 << bit for bit in range(64) if not bit >> step & 1)] * WORDS)
        for first in (number for number in range(len(planes)) if not number & distance):
            upper, lower = planes[first], planes[first + distance]
            differ = builder.and_(builder.xor(builder.lshr(upper, shift), lower), mask)
            planes[first] = builder.xor(upper, builder.shl(differ, shift))
            planes[first + distance] = builder.xor(lower, differ)


@intrinsic
def transpose_square(_: Any, square: Value) -> Any:
    """Transpose, in place, the 64 x 64 bit matrix in each column of `square`, of shape (64, WORDS)."""

    def emit(builder: Any, square: Value) -> None:
        for steps, stride, leap in ((range(3), 1, 8), (range(3, 6), 8, 1)):
            with cgutils.for_range(builder, WORD(8)) as group:
                position = builder.mul(group.index, WORD(leap * WORDS))
                planes = [load(builder, square, position, row * stride * WORDS) for row in range(8)]
                _transpose(builder, planes, steps)
                for row, plane in enumerate(planes):
                    store(builder, plane, square, position, row * stride * WORDS)

    return operation(types.void, (square,), emit)


@intrinsic
def spread_to_bytes(_: Any, words: Value, position: Value, n_planes: Value, numbers: Value) -> Any:
    """Write the numbers in up to 8 stored planes to the first LANES bytes of `numbers`."""

    def emit(builder: Any, words: Value, position: Value, n_planes: Value, numbers: Value) -> None:
        planes = []
        for level in range(8):
            stored = builder.icmp_signed("<", WORD(level), n_planes)
            place = builder.add(position, builder.select(stored, WORD(level * WORDS), WORD(0)))
            planes.append(builder.select(stored, load(builder, words, place), _ZERO))
        _transpose(builder, planes, range(3))  # Byte j of plane i now has the number of lane 8 * j + i.
        count = LANES // 8
        for size in (8, 16, 32):
            kind = ir.VectorType(ir.IntType(size), count)
            woven = ir.Constant(
                ir.VectorType(INT, 2 * count), [i // 2 + i % 2 * count for i in range(2 * count)]
            )
            parts = [builder.bitcast(plane, kind) for plane in planes]
            planes = [builder.shuffle_vector(*parts[i : i + 2], woven) for i in range(0, len(parts), 2)]
        store(builder, planes[0], numbers, WORD(0))

    return operation(types.void, (words, position, n_planes, numbers), emit)


@intrinsic
def blend_plane(_: Any, target: Value, position: Value, source: Value, origin: Value, kept: Value) -> Any:
    """Copy a plane from `source` to `target`, except for the lanes set in the plane `kept`."""

    def emit(builder: Any, target: Value, position: Value, source: Value, origin: Value, kept: Value) -> None:
        new = load(builder, source, origin)
        differ = builder.xor(new, load(builder, target, position))
        store(builder, builder.xor(new, builder.and_(differ, load(builder, kept, WORD(0)))), target, position)

    return operation(types.void, (target, position, source, origin, kept), emit)
