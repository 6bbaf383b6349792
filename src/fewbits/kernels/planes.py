"""Named vector operations on bit planes: the only code of the scans that emits LLVM IR.

A *plane* holds one bit of each of LANES codes, in WORDS 64-bit words. A *counter* is a tuple of planes that
holds one number for each code, lowest bit first. The IR is generic, but for AVX-512's adder, so LLVM lowers
it to whatever vectors the CPU has. Positions count words from the start of a C-ordered int64 array.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, register_model

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
_HAS_AVX512 = "+avx512f" in _FEATURES

LANES = 512 if _HAS_AVX512 else 256  # Wider than the registers, and the counters would spill.
WORDS = LANES // 64
ROUND = 32  # The adder tree is fastest on a multiple of this many planes.

_BIT, _BYTE, _INT, _WORD = ir.IntType(1), ir.IntType(8), ir.IntType(32), ir.IntType(64)
_VECTOR = ir.VectorType(_WORD, WORDS)
_ZERO = ir.Constant(_VECTOR, None)

Value = Any  # A Numba type while typing, and an LLVM value while emitting.


class _PlaneType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Plane")


@register_model(_PlaneType)
class _PlaneModel(models.PrimitiveModel):
    def __init__(self, manager: Any, plane_type: Any) -> None:
        super().__init__(manager, plane_type, _VECTOR)


_PLANE = _PlaneType()


def _operation(result: Value, arguments: tuple[Value, ...], emit: Any) -> tuple[Any, Any]:
    """An intrinsic that calls `emit(builder, *values)`, with arrays as pointers and tuples as lists."""

    def generate(context: Any, builder: Any, signature: Any, values: list[Value]) -> Value:
        def lower(kind: Value, value: Value) -> Value:
            if isinstance(kind, types.Array):
                return context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.BaseTuple):
                return cgutils.unpack_tuple(builder, value)
            return context.cast(builder, value, kind, types.int64) if kind != _PLANE else value

        value = emit(builder, *map(lower, signature.args, values))
        if isinstance(value, list):
            return context.make_tuple(builder, result, value)
        return context.get_dummy_value() if result == types.void else value

    return result(*arguments), generate


def _address(builder: Any, array: Value, position: Value, step: int = 0, kind: Any = _VECTOR) -> Value:
    return builder.bitcast(builder.gep(array, [builder.add(position, _WORD(step))]), kind.as_pointer())


def _load(builder: Any, array: Value, position: Value, step: int = 0, kind: Any = _VECTOR) -> Value:
    return builder.load(_address(builder, array, position, step, kind), align=1)


def _store(builder: Any, value: Value, array: Value, position: Value, step: int = 0) -> None:
    builder.store(value, _address(builder, array, position, step, value.type), align=1)


def _repeat(builder: Any, value: Value, count: int) -> Value:
    single = builder.insert_element(ir.Constant(ir.VectorType(value.type, 1), None), value, _INT(0))
    return builder.shuffle_vector(single, single, ir.Constant(ir.VectorType(_INT, count), None))


def _logic(builder: Any, table: int, a: Value, b: Value, c: Value) -> Value:
    """Any function of three planes, as one AVX-512 instruction. LLVM does not find these by itself."""
    signature = ir.FunctionType(_VECTOR, [_VECTOR, _VECTOR, _VECTOR, _INT])
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.x86.avx512.pternlog.q.512")
    return builder.call(function, [a, b, c, _INT(table)])


def _majority(builder: Any, a: Value, b: Value, c: Value) -> Value:
    if _HAS_AVX512:
        return _logic(builder, 0b11101000, a, b, c)
    return builder.or_(builder.and_(a, b), builder.and_(builder.xor(a, b), c))


def _add(builder: Any, a: Value, b: Value, c: Value) -> tuple[Value, Value]:
    """The sum and the carry of three planes."""
    if _HAS_AVX512:  # The sum overwrites `a`, so the carry is taken from the sum, which saves a copy.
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
        planes = [_load(builder, words, position, level * WORDS) for level in range(stored)]
        return planes + [_ZERO] * spare.literal_value

    return _operation(types.UniTuple(_PLANE, like.count), (words, position, like, spare), emit)


@intrinsic
def store_counter(_: Any, words: Value, position: Value, counter: Value) -> Any:
    """Write the planes of a counter one after another."""

    def emit(builder: Any, words: Value, position: Value, counter: list[Value]) -> None:
        for level, plane in enumerate(counter):
            _store(builder, plane, words, position, level * WORDS)

    return _operation(types.void, (words, position, counter), emit)


@intrinsic
def add_twice(
    _: Any, counter: Value, words: Value, position: Value, picks: Value, start: Value, stop: Value
) -> Any:
    """`counter` plus twice the sum of the planes at ``position + picks[start:stop]``.

    A tree of carry-save adders takes about one full adder a plane, however deep the counter is.
    """
    # Each round ends with a carry through the upper levels, so a deep counter gains from longer rounds.
    round_levels = 5 if _HAS_AVX512 and counter.count > 12 else 4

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
                pick = builder.zext(_load(builder, picks, cursor, step, _INT), _WORD)
                waiting[0].append(_load(builder, origin, pick))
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

        n_odd = builder.and_(builder.sub(stop, start), _WORD((1 << round_levels) - 1))
        first_odd = builder.sub(stop, n_odd)
        with cgutils.for_range_slice(builder, start, first_odd, _WORD(1 << round_levels)) as (cursor, _):
            ripple(absorb(round_levels, cursor))
        with builder.if_then(cgutils.is_not_null(builder, n_odd)):
            carry = _ZERO
            for level in range(round_levels):  # What is left, by the binary digits of its count.
                extra = cgutils.alloca_once_value(builder, _ZERO)
                with builder.if_then(cgutils.is_not_null(builder, builder.and_(n_odd, _WORD(1 << level)))):
                    cursor = builder.add(first_odd, builder.and_(n_odd, _WORD((1 << level) - 1)))
                    builder.store(absorb(level, cursor), extra)
                carry = add_at(level, carry, builder.load(extra))
            ripple(carry)
        return [counter[0], *map(builder.load, levels)]

    return _operation(counter, (counter, words, position, picks, start, stop), emit)


@intrinsic
def mark_at_least(_: Any, counter: Value, bound: Value, invert: Value, marks: Value) -> Any:
    """Mark the codes whose number is at least a bound, or the others if `invert` is -1 rather than 0.

    `bound` is int32, with 0 for each one of the bound's bits and -1 for each zero. Writes the plane to
    `marks`, and returns a bit for each of its words that is not zero.
    """

    def emit(builder: Any, counter: list[Value], bound: Value, invert: Value, marks: Value) -> Value:
        carry = builder.not_(_ZERO)  # number >= bound is the carry out of number + ~bound + 1.
        for level, plane in enumerate(counter):
            bit = _repeat(builder, _load(builder, bound, _WORD(level), kind=_INT), 2 * WORDS)
            carry = _majority(builder, plane, builder.bitcast(bit, _VECTOR), carry)
        marked = builder.xor(carry, _repeat(builder, invert, WORDS))
        _store(builder, marked, marks, _WORD(0))
        return builder.zext(
            builder.bitcast(builder.icmp_unsigned("!=", marked, _ZERO), ir.IntType(WORDS)), _WORD
        )

    return _operation(types.int64, (counter, bound, invert, marks), emit)


def _transpose(builder: Any, planes: list[Value], steps: range) -> None:
    """For each step, swap that bit of a plane's number with the same bit of a lane's place in its word."""
    for step in steps:
        distance = 1 << step - steps.start
        shift = ir.Constant(_VECTOR, [1 << step] * WORDS)
        mask = ir.Constant(_VECTOR, [sum(1 << bit for bit in range(64) if not bit >> step & 1)] * WORDS)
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
            with cgutils.for_range(builder, _WORD(8)) as group:
                position = builder.mul(group.index, _WORD(leap * WORDS))
                planes = [_load(builder, square, position, row * stride * WORDS) for row in range(8)]
                _transpose(builder, planes, steps)
                for row, plane in enumerate(planes):
                    _store(builder, plane, square, position, row * stride * WORDS)

    return _operation(types.void, (square,), emit)


@intrinsic
def spread_to_bytes(_: Any, words: Value, position: Value, n_planes: Value, numbers: Value) -> Any:
    """Write the numbers in up to 8 stored planes to the first LANES bytes of `numbers`."""

    def emit(builder: Any, words: Value, position: Value, n_planes: Value, numbers: Value) -> None:
        planes = []
        for level in range(8):
            stored = builder.icmp_signed("<", _WORD(level), n_planes)
            place = builder.add(position, builder.select(stored, _WORD(level * WORDS), _WORD(0)))
            planes.append(builder.select(stored, _load(builder, words, place), _ZERO))
        _transpose(builder, planes, range(3))  # Byte j of plane i now has the number of lane 8 * j + i.
        count = LANES // 8
        for size in (8, 16, 32):
            kind = ir.VectorType(ir.IntType(size), count)
            woven = ir.Constant(
                ir.VectorType(_INT, 2 * count), [i // 2 + i % 2 * count for i in range(2 * count)]
            )
            parts = [builder.bitcast(plane, kind) for plane in planes]
            planes = [builder.shuffle_vector(*parts[i : i + 2], woven) for i in range(0, len(parts), 2)]
        _store(builder, planes[0], numbers, _WORD(0))

    return _operation(types.void, (words, position, n_planes, numbers), emit)


@intrinsic
def add_bytes(_: Any, numbers: Value, data: Value, weight: Value) -> Any:
    """Add `weight` times the first LANES bytes of `data` to `numbers`, modulo the range of its type."""
    number = ir.IntType(numbers.dtype.bitwidth)
    as_bytes, as_numbers = ir.VectorType(_BYTE, 32), ir.VectorType(number, 32)

    def emit(builder: Any, numbers: Value, data: Value, weight: Value) -> None:
        weights, start = _repeat(builder, builder.trunc(weight, number), 32), _WORD(0)
        for lane in range(0, LANES, 32):
            values = builder.zext(_load(builder, data, start, lane // 8, as_bytes), as_numbers)
            total = builder.add(
                _load(builder, numbers, start, lane, as_numbers), builder.mul(values, weights)
            )
            _store(builder, total, numbers, start, lane)

    return _operation(types.void, (numbers, data, weight), emit)


@intrinsic
def blend_plane(_: Any, target: Value, position: Value, source: Value, origin: Value, kept: Value) -> Any:
    """Copy a plane from `source` to `target`, except for the lanes set in the plane `kept`."""

    def emit(builder: Any, target: Value, position: Value, source: Value, origin: Value, kept: Value) -> None:
        new = _load(builder, source, origin)
        differ = builder.xor(new, _load(builder, target, position))
        _store(
            builder, builder.xor(new, builder.and_(differ, _load(builder, kept, _WORD(0)))), target, position
        )

    return _operation(types.void, (target, position, source, origin, kept), emit)


@intrinsic
def copy_eight(_: Any, target: Value, position: Value, source: Value, origin: Value, offset: Value) -> Any:
    """Copy eight 32-bit integers, adding `offset` to each."""

    def emit(
        builder: Any, target: Value, position: Value, source: Value, origin: Value, offset: Value
    ) -> None:
        values = _load(builder, source, origin, kind=ir.VectorType(_INT, 8))
        _store(
            builder, builder.add(values, _repeat(builder, builder.trunc(offset, _INT), 8)), target, position
        )

    return _operation(types.void, (target, position, source, origin, offset), emit)


@intrinsic
def gather_keys(_: Any, ranks: Value, position: Value, stride: Value, row: Value) -> Any:
    """WORDS keys: each has one of the int32 `ranks`, `stride` apart, above the 32 bits of `row`."""

    def emit(builder: Any, ranks: Value, position: Value, stride: Value, row: Value) -> Value:
        column = ir.Constant(ir.VectorType(_INT, WORDS), None)
        for word in range(WORDS):
            rank = _load(builder, ranks, builder.add(position, builder.mul(stride, _WORD(word))), kind=_INT)
            column = builder.insert_element(column, rank, _INT(word))
        high = builder.shl(builder.zext(column, _VECTOR), ir.Constant(_VECTOR, [32] * WORDS))
        return builder.or_(high, _repeat(builder, row, WORDS))

    return _operation(_PLANE, (ranks, position, stride, row), emit)


@intrinsic
def keep_lesser(_: Any, words: Value, position: Value, keys: Value) -> Any:
    """Leave in each of WORDS words the lesser of it and its key, and return the greater ones."""

    def emit(builder: Any, words: Value, position: Value, keys: Value) -> Value:
        kept = _load(builder, words, position)
        lesser = builder.icmp_signed("<", keys, kept)
        _store(builder, builder.select(lesser, keys, kept), words, position)
        return builder.select(lesser, kept, keys)

    return _operation(_PLANE, (words, position, keys), emit)


@intrinsic
def prefetch(_: Any, words: Value, position: Value) -> Any:
    """Start fetching a cache line. A position past the array does no harm."""

    def emit(builder: Any, words: Value, position: Value) -> None:
        address = _address(builder, words, position, kind=_BYTE)
        signature = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        builder.call(function, [address, _INT(0), _INT(3), _INT(1)])

    return _operation(types.void, (words, position), emit)


@intrinsic
def load_word(_: Any, data: Value, position: Value) -> Any:
    """Eight bytes of a uint8 array, at any alignment."""
    return _operation(
        types.int64, (data, position), lambda builder, data, at: _load(builder, data, at, 0, _WORD)
    )


@intrinsic
def count_ones(_: Any, word: Value) -> Any:
    """The number of set bits."""
    return _operation(types.int64, (word,), lambda builder, word: builder.ctpop(word))


@intrinsic
def lowest_one(_: Any, word: Value) -> Any:
    """The place of the lowest set bit of a word that is not zero."""
    return _operation(types.int64, (word,), lambda builder, word: builder.cttz(word, _BIT(1)))
