"""Fixed-width vectors for Numba kernels.

LLVM will not keep an array of accumulators in registers, but it does keep vector values there,
and it splits them to fit any processor. Arrays are C-contiguous and indexed as if flat.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, register_model

SQUARE = 16
"""The side of the block that `transpose` turns."""
HAS_AVX512 = "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2]
"""Its registers hold 512 floats, and those of AVX2 and of NEON 128. Numba caches by processor."""
_INT, _LONG = ir.IntType(32), ir.IntType(64)


class Vector(types.Type):
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(name=f"Vector({dtype}, {width})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.width))


def _operation(result: Any, arguments: tuple[Any, ...], emit: Callable[..., Any]) -> Any:
    """Declare an intrinsic whose code is `emit(builder, *values)`; arrays arrive as pointers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        values = [
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Array)
            else value
            for kind, value in zip(signature.args, values, strict=True)
        ]
        return emit(builder, *values)

    return result(*arguments), generate


def _address(builder: Any, data: Any, index: Any, width: int) -> Any:
    pointer = builder.gep(data, [index])
    return builder.bitcast(pointer, ir.VectorType(data.type.pointee, width).as_pointer())


def _splat(builder: Any, value: Any, width: int) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, width), ir.Undefined)
    first = builder.insert_element(empty, value, _INT(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_INT, width), None))


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _mask(builder: Any, comparison: str, a: Any, b: Any) -> Any:
    return builder.bitcast(builder.fcmp_ordered(comparison, a, b), ir.IntType(a.type.count))


def _pick(builder: Any, comparison: str, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


def _fold(builder: Any, vector: Any, combine: Callable[..., Any]) -> Any:
    """Reduce the lanes by halving, in the same order on every processor."""
    while (half := vector.type.count // 2) > 0:
        low, high = (
            builder.shuffle_vector(
                vector, vector, ir.Constant(ir.VectorType(_INT, half), list(range(at, at + half)))
            )
            for at in (0, half)
        )
        vector = combine(low, high)
    return builder.extract_element(vector, _INT(0))


def _smallest(builder: Any, vector: Any) -> Any:
    return _fold(builder, vector, lambda a, b: _pick(builder, "<", a, b))


@intrinsic(prefer_literal=True)
def splat(_: Any, value: Any, width: Any) -> Any:
    lanes = width.literal_value
    return _operation(Vector(value, lanes), (value, width), lambda b, v, _: _splat(b, v, lanes))


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, index: Any, width: Any) -> Any:
    lanes = width.literal_value
    return _operation(
        Vector(array.dtype, lanes),
        (array, types.intp, width),
        lambda b, data, at, _: b.load(_address(b, data, at, lanes), align=4),
    )


@intrinsic
def element(_: Any, array: Any, index: Any) -> Any:
    """Read one element, without the test for a negative index."""
    return _operation(
        array.dtype, (array, types.intp), lambda b, data, at: b.load(b.gep(data, [at]))
    )


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(builder: Any, data: Any, at: Any, value: Any) -> None:
        builder.store(value, _address(builder, data, at, vector.width), align=4)

    return _operation(types.void, (array, types.intp, vector), emit)


def _lanewise(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, a, b: _operation(a, (a, b), emit))


add = _lanewise(lambda builder, a, b: builder.fadd(a, b, flags=["contract"]))
subtract = _lanewise(lambda builder, a, b: builder.fsub(a, b))
multiply = _lanewise(lambda builder, a, b: builder.fmul(a, b, flags=["contract"]))
divide = _lanewise(lambda builder, a, b: builder.fdiv(a, b))
minimum = _lanewise(lambda builder, a, b: _pick(builder, "<", a, b))
maximum = _lanewise(lambda builder, a, b: _pick(builder, ">", a, b))


@intrinsic
def add_scaled(_: Any, total: Any, vector: Any, scale: Any) -> Any:
    """Return total + vector·scale."""

    def emit(builder: Any, total_: Any, vector_: Any, scale_: Any) -> Any:
        term = builder.fmul(vector_, _splat(builder, scale_, total.width), flags=["contract"])
        return builder.fadd(total_, term, flags=["contract"])

    return _operation(total, (total, vector, total.dtype), emit)


@intrinsic
def add_square(_: Any, total: Any, vector: Any, value: Any) -> Any:
    """Return total + (vector - value)²."""

    def emit(builder: Any, total_: Any, vector_: Any, value_: Any) -> Any:
        gap = builder.fsub(vector_, _splat(builder, value_, total.width))
        return builder.fadd(total_, builder.fmul(gap, gap, flags=["contract"]), flags=["contract"])

    return _operation(total, (total, vector, total.dtype), emit)


@intrinsic
def floor(_: Any, vector: Any) -> Any:
    name = f"llvm.floor.v{vector.width}f{vector.dtype.bitwidth}"
    return _operation(vector, (vector,), lambda b, v: _call(b, name, v.type, v))


@intrinsic
def widen(_: Any, vector: Any) -> Any:
    wide = ir.VectorType(ir.DoubleType(), vector.width)
    return _operation(Vector(types.float64, vector.width), (vector,), lambda b, v: b.fpext(v, wide))


@intrinsic
def narrow(_: Any, vector: Any) -> Any:
    thin = ir.VectorType(ir.FloatType(), vector.width)
    return _operation(
        Vector(types.float32, vector.width), (vector,), lambda b, v: b.fptrunc(v, thin)
    )


@intrinsic
def total(_: Any, vector: Any) -> Any:
    is_float = isinstance(vector.dtype, types.Float)
    return _operation(
        vector.dtype, (vector,), lambda b, v: _fold(b, v, b.fadd if is_float else b.add)
    )


@intrinsic
def add_common(_: Any, total: Any, left: Any, right: Any) -> Any:
    """Add to each 64-bit lane the number of bits that both sides have set."""

    def emit(builder: Any, total_: Any, a: Any, b: Any) -> Any:
        name = f"llvm.ctpop.v{total.width}i64"
        return builder.add(total_, _call(builder, name, a.type, builder.and_(a, b)))

    return _operation(total, (total, left, right), emit)


@intrinsic
def largest(_: Any, vector: Any) -> Any:
    def emit(builder: Any, values: Any) -> Any:
        return _fold(builder, values, lambda a, b: _pick(builder, ">", a, b))

    return _operation(vector.dtype, (vector,), emit)


@intrinsic
def smallest(_: Any, vector: Any) -> Any:
    return _operation(vector.dtype, (vector,), _smallest)


@intrinsic
def transpose(_: Any, source: Any, start: Any, target: Any, place: Any, stride: Any) -> Any:
    """Copy a block, turned, between arrays whose rows are `stride` apart."""
    half, lanes = SQUARE // 2, ir.VectorType(_INT, SQUARE)
    zips = [[at + i // 2 + i % 2 * SQUARE for i in range(SQUARE)] for at in (0, half)]

    def emit(builder: Any, old: Any, old_at: Any, new: Any, new_at: Any, step: Any) -> None:
        def row(data: Any, at: Any, i: int) -> Any:
            return _address(builder, data, builder.add(at, builder.mul(step, _LONG(i))), SQUARE)

        rows = [builder.load(row(old, old_at, i), align=4) for i in range(SQUARE)]
        for _ in range(half.bit_length()):  # each riffle swaps one bit of row and column
            rows = [
                builder.shuffle_vector(rows[i], rows[i + half], ir.Constant(lanes, order))
                for i in range(half)
                for order in zips
            ]
        for i, values in enumerate(rows):
            builder.store(values, row(new, new_at, i), align=4)

    return _operation(types.void, (source, types.intp, target, types.intp, types.intp), emit)


@intrinsic
def lanes_above(_: Any, a: Any, b: Any) -> Any:
    """Return a bit for each lane in which a > b."""
    return _operation(types.int64, (a, b), lambda ir_, x, y: ir_.zext(_mask(ir_, ">", x, y), _LONG))


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    return _operation(types.int64, (types.int64,), lambda b, v: b.cttz(v, cgutils.false_bit))


@intrinsic
def two_smallest(_: Any, vector: Any) -> Any:
    """Return the first lane with the smallest value, that value, and the next smallest."""

    def emit(builder: Any, values: Any) -> Any:
        best = _smallest(builder, values)
        ties = _mask(builder, "==", values, _splat(builder, best, vector.width))
        lane = builder.zext(builder.cttz(ties, cgutils.false_bit), _LONG)
        first = builder.bitcast(
            builder.and_(ties, builder.neg(ties)), ir.VectorType(ir.IntType(1), vector.width)
        )
        infinity = _splat(builder, best.type(float("inf")), vector.width)
        second = _smallest(builder, builder.select(first, infinity, values))
        return cgutils.make_anonymous_struct(builder, [builder.trunc(lane, _INT), best, second])

    return _operation(
        types.containers.Tuple([types.int32, vector.dtype, vector.dtype]), (vector,), emit
    )
