"""What the vector operations in `planes` and `numbers` are written with.

They emit generic LLVM IR, which LLVM lowers to whatever vectors the CPU has. Their positions count items from
the start of a C-ordered array, and are not checked.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.extending import models, register_model

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
HAS_AVX512 = "+avx512f" in _FEATURES

LANES = 512 if HAS_AVX512 else 256  # Wider than the registers, and the counters would spill.
WORDS = LANES // 64

BIT, BYTE, INT, WORD = ir.IntType(1), ir.IntType(8), ir.IntType(32), ir.IntType(64)
VECTOR = ir.VectorType(WORD, WORDS)

Value = Any  # A Numba type while typing, and an LLVM value while emitting.


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Vector")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: Any) -> None:
        super().__init__(manager, vector_type, VECTOR)


REGISTER = _VectorType()  # A VECTOR, as kernels hold it.


def operation(result: Value, arguments: tuple[Value, ...], emit: Any) -> tuple[Any, Any]:
    """An intrinsic that calls `emit(builder, *values)`, with arrays as pointers and tuples as lists."""

    def generate(context: Any, builder: Any, signature: Any, values: list[Value]) -> Value:
        def lower(kind: Value, value: Value) -> Value:
            if isinstance(kind, types.Array):
                return context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.BaseTuple):
                return cgutils.unpack_tuple(builder, value)
            return (
                context.cast(builder, value, kind, types.int64) if isinstance(kind, types.Integer) else value
            )

        value = emit(builder, *map(lower, signature.args, values))
        if isinstance(value, list):
            return context.make_tuple(builder, result, value)
        return context.get_dummy_value() if result == types.void else value

    return result(*arguments), generate


def address(builder: Any, array: Value, position: Value, step: int = 0, kind: Any = VECTOR) -> Value:
    """A pointer to a `kind` at ``array[position + step]``."""
    return builder.bitcast(builder.gep(array, [builder.add(position, WORD(step))]), kind.as_pointer())


def load(builder: Any, array: Value, position: Value, step: int = 0, kind: Any = VECTOR) -> Value:
    """Read a `kind`, at any alignment."""
    return builder.load(address(builder, array, position, step, kind), align=1)


def store(builder: Any, value: Value, array: Value, position: Value, step: int = 0) -> None:
    """Write a value, at any alignment."""
    builder.store(value, address(builder, array, position, step, value.type), align=1)


def repeat(builder: Any, value: Value, count: int) -> Value:
    """A vector of `count` copies."""
    single = builder.insert_element(ir.Constant(ir.VectorType(value.type, 1), None), value, INT(0))
    return builder.shuffle_vector(single, single, ir.Constant(ir.VectorType(INT, count), None))
