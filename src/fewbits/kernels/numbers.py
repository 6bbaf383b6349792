"""Named operations on ordinary numbers, where Numba has none or would not vectorise a loop."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from fewbits.kernels.emit import (
    BIT,
    BYTE,
    INT,
    LANES,
    REGISTER,
    VECTOR,
    WORD,
    WORDS,
    Value,
    address,
    load,
    operation,
    repeat,
    store,
)

TILE = 2 * WORDS  # The float32 values in a vector.

_FLOATS = ir.VectorType(ir.FloatType(), TILE)


@intrinsic
def add_bytes(_: Any, numbers: Value, data: Value, weight: Value) -> Any:
    """Add `weight` times the first LANES bytes of `data` to `numbers`, modulo the range of its type."""
    number = ir.IntType(numbers.dtype.bitwidth)
    as_bytes, as_numbers = ir.VectorType(BYTE, 8 * WORDS), ir.VectorType(number, 8 * WORDS)

    def emit(builder: Any, numbers: Value, data: Value, weight: Value) -> None:
        weights, start = repeat(builder, builder.trunc(weight, number), 8 * WORDS), WORD(0)
        for lane in range(0, LANES, 8 * WORDS):
            values = builder.zext(load(builder, data, start, lane // 8, as_bytes), as_numbers)
            total = builder.add(load(builder, numbers, start, lane, as_numbers), builder.mul(values, weights))
            store(builder, total, numbers, start, lane)

    return operation(types.void, (numbers, data, weight), emit)


@intrinsic
def copy_eight(_: Any, target: Value, position: Value, source: Value, origin: Value, offset: Value) -> Any:
    """Copy eight 32-bit integers, adding `offset` to each."""

    def emit(
        builder: Any, target: Value, position: Value, source: Value, origin: Value, offset: Value
    ) -> None:
        values = load(builder, source, origin, kind=ir.VectorType(INT, 8))
        store(builder, builder.add(values, repeat(builder, builder.trunc(offset, INT), 8)), target, position)

    return operation(types.void, (target, position, source, origin, offset), emit)


@intrinsic
def gather_keys(_: Any, ranks: Value, position: Value, stride: Value, row: Value) -> Any:
    """WORDS keys: each has one of the int32 `ranks`, `stride` apart, above the 32 bits of `row`."""

    def emit(builder: Any, ranks: Value, position: Value, stride: Value, row: Value) -> Value:
        column = ir.Constant(ir.VectorType(INT, WORDS), None)
        for word in range(WORDS):
            rank = load(builder, ranks, builder.add(position, builder.mul(stride, WORD(word))), kind=INT)
            column = builder.insert_element(column, rank, INT(word))
        high = builder.shl(builder.zext(column, VECTOR), ir.Constant(VECTOR, [32] * WORDS))
        return builder.or_(high, repeat(builder, row, WORDS))

    return operation(REGISTER, (ranks, position, stride, row), emit)


@intrinsic
def keep_lesser(_: Any, words: Value, position: Value, keys: Value) -> Any:
    """Leave in each of WORDS words the lesser of it and its key, and return the greater ones."""

    def emit(builder: Any, words: Value, position: Value, keys: Value) -> Value:
        kept = load(builder, words, position)
        lesser = builder.icmp_signed("<", keys, kept)
        store(builder, builder.select(lesser, keys, kept), words, position)
        return builder.select(lesser, kept, keys)

    return operation(REGISTER, (words, position, keys), emit)


@intrinsic
def transpose_tile(
    _: Any, source: Value, origin: Value, source_stride: Value, target: Value, position: Value, stride: Value
) -> Any:
    """Copy TILE x TILE float32 values, transposed. The strides are the distances between rows."""
    half = TILE // 2
    weaves = [[start + i // 2 + i % 2 * TILE for i in range(TILE)] for start in (0, half)]

    def emit(
        builder: Any,
        source: Value,
        origin: Value,
        source_stride: Value,
        target: Value,
        position: Value,
        stride: Value,
    ) -> None:
        rows = [
            load(builder, source, builder.add(origin, builder.mul(source_stride, WORD(row))), kind=_FLOATS)
            for row in range(TILE)
        ]
        for _ in range(half.bit_length()):
            rows = [
                builder.shuffle_vector(
                    rows[row], rows[row + half], ir.Constant(ir.VectorType(INT, TILE), weave)
                )
                for row in range(half)
                for weave in weaves
            ]
        for row, values in enumerate(rows):
            store(builder, values, target, builder.add(position, builder.mul(stride, WORD(row))))

    return operation(types.void, (source, origin, source_stride, target, position, stride), emit)


@intrinsic
def add_multiple(_: Any, target: Value, position: Value, source: Value, origin: Value, factor: Value) -> Any:
    """Add TILE float32 values, times the float32 `factor`, to as many."""

    def emit(
        builder: Any, target: Value, position: Value, source: Value, origin: Value, factor: Value
    ) -> None:
        product = builder.fmul(load(builder, source, origin, kind=_FLOATS), repeat(builder, factor, TILE))
        store(builder, builder.fadd(load(builder, target, position, kind=_FLOATS), product), target, position)

    return operation(types.void, (target, position, source, origin, factor), emit)


@intrinsic
def prefetch(_: Any, words: Value, position: Value) -> Any:
    """Start fetching a cache line. A position past the array does no harm."""

    def emit(builder: Any, words: Value, position: Value) -> None:
        line = address(builder, words, position, kind=BYTE)
        signature = ir.FunctionType(ir.VoidType(), [line.type, INT, INT, INT])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        builder.call(function, [line, INT(0), INT(3), INT(1)])

    return operation(types.void, (words, position), emit)


@intrinsic
def load_word(_: Any, data: Value, position: Value) -> Any:
    """Eight bytes of a uint8 array, at any alignment."""
    return operation(
        types.int64, (data, position), lambda builder, data, at: load(builder, data, at, 0, WORD)
    )


@intrinsic
def count_ones(_: Any, word: Value) -> Any:
    """The number of set bits."""
    return operation(types.int64, (word,), lambda builder, word: builder.ctpop(word))


@intrinsic
def lowest_one(_: Any, word: Value) -> Any:
    """The place of the lowest set bit of a word that is not zero."""
    return operation(types.int64, (word,), lambda builder, word: builder.cttz(word, BIT(1)))
