"""Sixteen numbers at once, for the kernels whose loops LLVM cannot turn into SIMD by itself.

Lanes hold float32 or int32, and take +, -, *, /, & and >>, with other lanes or with a number. All but `pick` is plain
LLVM vector code, which compiles for any processor. These functions work only inside kernels. `at` counts elements from
the start of a C-contiguous array of any shape, and nothing checks bounds: the array must reach past the last lane.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import NDArray

from .arrays import kernel, leaf

LANES, CACHE_LINE = 16, 64
#: To a type checker, which cannot follow values that exist only in compiled code.
Lanes = Any
Code = Callable[[Any, Any, Any, Any], Any]
_INT = ir.IntType(32)


class _Vector(types.Type):
    def __init__(self, dtype: Any, count: int = LANES) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Vector({dtype}, {count})")


@register_model(_Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        stored = ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.count)
        super().__init__(manager, vector, stored)  # type: ignore[no-untyped-call]


FLOATS, INTS, _PAIRS = _Vector(types.float32), _Vector(types.int32), _Vector(types.int16, 2 * LANES)


def lanes_function(define: Callable[..., tuple[Any, Code]]) -> Callable[..., Lanes]:
    return intrinsic(define)


def _kind(number: Any) -> Any:
    return FLOATS if isinstance(number, types.Float) else INTS


def _address(context: Any, builder: Any, array_type: Any, arguments: Any, count: int) -> Any:
    array, at = arguments[:2]
    assert array_type.layout == "C"
    first = builder.gep(context.make_array(array_type)(context, builder, array).data, [at])
    return builder.bitcast(first, ir.VectorType(context.get_data_type(array_type.dtype), count).as_pointer())


def _loading(array: Any, result: _Vector) -> tuple[Any, Code]:
    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        loaded = builder.load(_address(context, builder, array, arguments, result.count), align=1)
        widen = builder.zext if array.dtype == types.uint8 else builder.sext
        return widen(loaded, context.get_value_type(result))

    return result(array, types.intp), code


def shuffle(builder: Any, first: Any, second: Any, order: range | list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INT, len(order)), list(order)))


def _spread(context: Any, builder: Any, value: Any, kind: Any, lanes: _Vector) -> Any:
    if isinstance(kind, _Vector):
        return value
    empty = ir.Constant(context.get_value_type(lanes), None)
    first = builder.insert_element(empty, context.cast(builder, value, kind, lanes.dtype), _INT(0))
    return shuffle(builder, first, empty, [0] * LANES)


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)  # type: ignore[no-untyped-call]


def fetch(builder: Any, address: Any) -> None:
    address = builder.bitcast(address, cgutils.voidptr_t)
    call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT(0), _INT(2), _INT(1))


def _larger(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


def _folding(combine: Callable[[Any, Any, Any], Any]) -> Code:
    """Return the code that combines all lanes into one number, by halves."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = arguments[0]
        while half := lanes.type.count // 2:
            lanes = combine(builder, *(shuffle(builder, lanes, lanes, range(at, at + half)) for at in (0, half)))
        return builder.extract_element(lanes, _INT(0))

    return code


@lanes_function
def load(_: Any, array: Any, at: Any) -> tuple[Any, Code]:
    """Return lanes of floats from float32, or of integers from bytes or int32."""
    return _loading(array, _kind(array.dtype))


@lanes_function
def store(_: Any, array: Any, at: Any, lanes: Any) -> tuple[Any, Code]:
    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, array, arguments, LANES)
        stored = builder.trunc(arguments[2], address.type.pointee) if array.dtype == types.uint8 else arguments[2]
        builder.store(stored, address, align=1)

    return types.none(array, types.intp, _kind(array.dtype)), code


@lanes_function
def prefetch(_: Any, array: Any, at: Any) -> tuple[Any, Code]:
    """Start to bring an element into the processor's cache. Any `at` is safe, and none reads the disk."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        fetch(builder, _address(context, builder, array, arguments, 1))

    return types.none(array, types.intp), code


@lanes_function
def spread(_: Any, number: Any) -> tuple[Any, Code]:
    """Return lanes that all hold one number."""
    lanes = _kind(number)
    return lanes(number), lambda context, builder, _, arguments: _spread(context, builder, arguments[0], number, lanes)


@lanes_function
def pick(_: Any, table: Any, indices: Any) -> tuple[Any, Code]:
    """Return the lanes of `table` that the lowest four bits of `indices` name."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (values, chosen), features = arguments, context.codegen().magic_tuple()[2].split(",")
        if "+avx512f" in features:
            return call(builder, "llvm.x86.avx512.permvar.sf.512", values.type, values, chosen)
        if "+avx2" in features:  # It picks among eight, so bit 3 chooses between the table's halves.
            halves = range(8), range(8, 16)
            picks = [
                [
                    call(builder, "llvm.x86.avx2.permps", half.type, half, shuffle(builder, chosen, chosen, some))
                    for some in halves
                ]
                for half in (shuffle(builder, values, values, some) for some in halves)
            ]
            is_high = builder.icmp_signed("<", builder.shl(chosen, chosen.type([28] * LANES)), chosen.type(None))
            low, high = (shuffle(builder, first, second, range(LANES)) for first, second in picks)
            return builder.select(is_high, high, low)
        stored, picked = cgutils.alloca_once_value(builder, values), values  # type: ignore[no-untyped-call]
        for lane in map(_INT, range(LANES)):
            index = builder.and_(builder.extract_element(chosen, lane), _INT(LANES - 1))
            address = builder.gep(builder.bitcast(stored, ir.FloatType().as_pointer()), [index])
            picked = builder.insert_element(picked, builder.load(address), lane)
        return picked

    return FLOATS(FLOATS, INTS), code


@lanes_function
def where_equal(_: Any, integers: Any, number: Any, chosen: Any, otherwise: Any) -> tuple[Any, Code]:
    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wanted = _spread(context, builder, arguments[1], number, INTS)
        return builder.select(builder.icmp_signed("==", arguments[0], wanted), *arguments[2:])

    return FLOATS(INTS, number, FLOATS, FLOATS), code


@lanes_function
def larger(_: Any, first: Any, second: Any) -> tuple[Any, Code]:
    return FLOATS(FLOATS, FLOATS), lambda _, builder, __, arguments: _larger(builder, *arguments)


@lanes_function
def load_pairs(_: Any, array: Any, at: Any) -> tuple[Any, Code]:
    """Return two numbers in each lane, from int16 or int8, for `multiply_pairs`."""
    return _loading(array, _PAIRS)


@lanes_function
def multiply_pairs(_: Any, first: Any, second: Any) -> tuple[Any, Code]:
    """Return each lane's dot product of two pairs. x86 has one instruction for it, which LLVM recognises."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        products = builder.mul(*(builder.sext(pairs, ir.VectorType(_INT, 2 * LANES)) for pairs in arguments))
        return builder.add(*(shuffle(builder, products, products, range(odd, 2 * LANES, 2)) for odd in (0, 1)))

    return INTS(_PAIRS, _PAIRS), code


@lanes_function
def total(_: Any, lanes: Any) -> tuple[Any, Code]:
    return lanes.dtype(lanes), _folding(lambda builder, *two: (builder.add if lanes == INTS else builder.fadd)(*two))


@lanes_function
def largest(_: Any, floats: Any) -> tuple[Any, Code]:
    return types.float32(FLOATS), _folding(_larger)


@lanes_function
def to_integers(_: Any, floats: Any) -> tuple[Any, Code]:
    """Round towards zero."""
    return INTS(FLOATS), lambda context, builder, _, given: builder.fptosi(*given, context.get_value_type(INTS))


@lanes_function
def to_floats(_: Any, integers: Any) -> tuple[Any, Code]:
    return FLOATS(INTS), lambda context, builder, _, given: builder.sitofp(*given, context.get_value_type(FLOATS))


@kernel
def aligned_empty(count: int, dtype: Any) -> NDArray[Any]:
    """Return an array that begins on a cache line. Lanes that straddle two lines load half as fast."""
    room = np.empty(count + CACHE_LINE, dtype)
    return room[-np.int64(room.ctypes.data) % CACHE_LINE // room.itemsize :][:count]


@kernel
def aligned_zeros(count: int, dtype: Any) -> NDArray[Any]:
    zeros = aligned_empty(count, dtype)
    zeros.fill(0)
    return zeros


@kernel
def aligned_matrix(rows: int, columns: int, dtype: Any) -> NDArray[Any]:
    return aligned_empty(rows * columns, dtype).reshape(rows, columns)


@leaf
def prefetch_run(array: NDArray[Any], first: int, stop: int) -> None:
    while first < stop:
        prefetch(array, first)
        first += CACHE_LINE // array.itemsize
    prefetch(array, stop - 1)


def _define(operation: Callable[[Any, Any], Any], instructions: dict[Any, str]) -> None:
    type_callable(operation)(lambda _: lambda first, second: first if first in instructions else None)

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes, other = signature.args
        return getattr(builder, instructions[lanes])(
            arguments[0], _spread(context, builder, arguments[1], other, lanes)
        )

    lower_builtin(operation, _Vector, types.Any)(code)  # type: ignore[no-untyped-call]


_define(operator.add, {FLOATS: "fadd", INTS: "add"})
_define(operator.sub, {FLOATS: "fsub", INTS: "sub"})
_define(operator.truediv, {FLOATS: "fdiv"})
_define(operator.mul, {FLOATS: "fmul", INTS: "mul"})
_define(operator.and_, {INTS: "and_"})
_define(operator.rshift, {INTS: "lshr"})
