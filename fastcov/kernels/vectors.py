"""SIMD vectors for kernels: `LANE_COUNT` values that operators act on together, on any processor.

LLVM vectorises only short loops over few arrays, so a long formula would need a dozen passes over memory. Written
with these it is one pass in registers. A scalar operand takes the vector's dtype. Without the JIT a vector is a NumPy
array, and the bodies below are what runs; with it they are replaced by the instructions that follow them.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing import templates
from numba.extending import lower_builtin, lower_cast, models, register_model
from numpy.typing import DTypeLike

LANE_COUNT = 32  # two of the widest registers, so that a loop has independent work; and the bits of an int32
_CACHE_LINE_BYTES = 64

type Vector = Any
type _Emitter = Callable[..., ir.Value]


def pad_to_lanes(count: int) -> int:
    """Round a `count` up to whole vectors."""
    return -(-count // LANE_COUNT) * LANE_COUNT


def allocate_aligned(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> np.ndarray:
    """Make an uninitialised array that starts at a cache line, since a vector that spans two is read twice."""
    buffer = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + _CACHE_LINE_BYTES, np.uint8)
    return np.ndarray(shape, dtype, buffer, -buffer.ctypes.data % _CACHE_LINE_BYTES)


def copy_aligned(values: np.ndarray) -> np.ndarray:
    """Copy `values` to memory from `allocate_aligned`."""
    copy = allocate_aligned(values.shape, values.dtype)
    copy[...] = values
    return copy


def load(array: np.ndarray, *index: Any) -> Vector:
    """Read the vector that starts at `index`. No index may be negative, and the row must hold a whole vector."""
    return array[index[:-1]][index[-1] : index[-1] + LANE_COUNT].copy()


def load_padded(padding: Any, array: np.ndarray, *index: Any) -> Vector:
    """`load` from a row of any length. Lanes past its end get `padding`."""
    values = load(array, *index)
    return np.pad(values, (0, LANE_COUNT - len(values)), constant_values=padding)


def store(vector: Vector, array: np.ndarray, *index: Any) -> None:
    """Write where `load` would read, in the dtype of `array`."""
    array[index[:-1]][index[-1] : index[-1] + LANE_COUNT] = vector


def store_clipped(vector: Vector, array: np.ndarray, *index: Any) -> None:
    """`store` in a row of any length. Lanes past its end are dropped."""
    store(vector[: array.shape[-1] - index[-1]], array, *index)


def broadcast(value: Any) -> Vector:
    """Make a vector of float32 from a float `value`, or of int32 from an integer."""
    return np.full(LANE_COUNT, value, np.float32 if np.asarray(value).dtype.kind == "f" else np.int32)


def sum_lanes(vector: Vector) -> np.float32:
    """Sum a vector of floats."""
    return vector.sum()


def max_lanes(vector: Vector) -> np.float32:
    """Find the largest of a vector of floats, of which none is NaN."""
    return vector.max()


def pack_mask(mask: Vector) -> np.int32:
    """Give the bits of a `mask` that a comparison made, with the first lane as the lowest."""
    return np.packbits(mask, bitorder="little").view("<i4")[0]


# The rest take a scalar in place of a vector too.


def minimum(first: Vector, second: Vector) -> Vector:
    """Take the smaller float of each pair."""
    return np.minimum(first, second)


def maximum(first: Vector, second: Vector) -> Vector:
    """Take the larger float of each pair."""
    return np.maximum(first, second)


def select(mask: Vector, if_true: Vector, if_false: Vector) -> Vector:
    """Choose each float32 by a `mask` that a comparison made."""
    return np.asarray(np.where(mask, if_true, if_false), np.float32)


def sqrt(values: Vector) -> Vector:
    """Take square roots."""
    return np.sqrt(values)


def rint(values: Vector) -> Vector:
    """Round floats to the nearest integers."""
    return np.rint(values)


def count_bits(values: Vector) -> Vector:
    """Count the set bits of each int32."""
    return np.bitwise_count(np.asarray(values).view(np.uint32)).astype(np.int32)


def convert(values: Vector, dtype: type[np.number]) -> Vector:
    """Cast to `dtype`."""
    return np.asarray(values).astype(dtype)


def reinterpret(values: Vector, dtype: type[np.number]) -> Vector:
    """Read the bits of int32 as float32, or the reverse."""
    return np.asarray(values).view(dtype)


class _VectorType(types.Type):
    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: _VectorType) -> None:
        element = manager.lookup(vector_type.dtype).get_value_type()
        super().__init__(manager, vector_type, ir.VectorType(element, LANE_COUNT))


@lower_cast(types.Number, _VectorType)
def _cast_scalar(context: Any, builder: Any, source: Any, target: Any, value: ir.Value) -> ir.Value:
    undefined = context.get_value_type(target)(ir.Undefined)
    element = context.cast(builder, value, source, target.dtype)
    first_lane = builder.insert_element(undefined, element, cgutils.int32_t(0))
    return builder.shuffle_vector(first_lane, undefined, ir.VectorType(cgutils.int32_t, LANE_COUNT)(None))


@lower_cast(_VectorType, _VectorType)
def _cast_vector(context: Any, builder: Any, source: Any, target: Any, value: ir.Value) -> ir.Value:
    if isinstance(source.dtype, types.Integer):
        instruction = "sitofp"
    elif isinstance(target.dtype, types.Integer):
        instruction = "fptosi"
    else:
        instruction = "fpext" if source.dtype < target.dtype else "fptrunc"
    return getattr(builder, instruction)(value, context.get_value_type(target))


def _register(function: Any, get_types: Callable[..., Any], emit: _Emitter, *operand_types: Any) -> None:
    """Teach Numba a `function`.

    `get_types` maps the arguments' types to that of the result and those that the arguments are cast to, or to None.
    `operand_types` restrict the instructions to vectors, for a function that Numba knows already.
    """

    class Template(templates.AbstractTemplate):
        key = function

        def generic(self, arguments: tuple, _: dict) -> Any:
            signature_types = get_types(*map(types.unliteral, arguments))
            return signature_types and templates.signature(*signature_types)

    templates.infer_global(function, types.Function(Template))
    lower_builtin(function, *(operand_types or [types.VarArg(types.Any)]))(emit)


def _find_vector_type(*arguments: types.Type) -> Any:
    return next((argument for argument in arguments if isinstance(argument, _VectorType)), None)


def _replace_dtype(argument: types.Type, dtype: types.Type) -> types.Type:
    return _VectorType(dtype) if isinstance(argument, _VectorType) else dtype


def _call_intrinsic(
    builder: Any, name: str, result_type: ir.Type, *values: ir.Value, **options: Any
) -> ir.Value:
    """Call an LLVM intrinsic that is overloaded on the type of its last argument."""
    operand = values[-1].type
    element = getattr(operand, "element", operand)
    suffix = ("" if element is operand else f"v{LANE_COUNT}") + element.intrinsic_name
    function_type = ir.FunctionType(result_type, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, function_type, f"llvm.{name}.{suffix}")
    return builder.call(function, values, **options)


def _register_operator(name: str, float_instruction: str | None, integer_instruction: str | None) -> None:
    def get_types(*arguments: types.Type) -> Any:
        vector = _find_vector_type(*arguments)
        return vector and (vector, vector, vector)

    def emit(_: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        is_float = isinstance(signature.return_type.dtype, types.Float)
        return getattr(builder, str(float_instruction if is_float else integer_instruction))(*values)

    for function in (getattr(operator, f"__{name}__"), getattr(operator, f"__i{name}__")):
        _register(function, get_types, emit, _VectorType, _VectorType)


def _register_comparison(function: Any, symbol: str) -> None:
    def get_types(*arguments: types.Type) -> Any:
        vector = _find_vector_type(*arguments)
        return vector and (_VectorType(types.boolean), vector, vector)

    def emit(_: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
        is_float = isinstance(signature.args[0].dtype, types.Float)
        return (builder.fcmp_ordered if is_float else builder.icmp_signed)(symbol, *values)

    _register(function, get_types, emit, _VectorType, _VectorType)


def _register_extremum(function: Any, symbol: str) -> None:
    _register(
        function,
        lambda *arguments: 3 * (_find_vector_type(*arguments) or arguments[0],),
        lambda _, builder, __, values: builder.select(builder.fcmp_ordered(symbol, *values), *values),
    )


def _register_unary(function: Any, intrinsic: str, *operand_types: Any) -> None:
    _register(
        function,
        lambda argument: (isinstance(argument, operand_types or object) or None) and (argument, argument),
        lambda _, builder, __, values: _call_intrinsic(builder, intrinsic, values[0].type, *values),
        *operand_types,
    )


def _get_pointer(context: Any, builder: Any, array_type: Any, array: ir.Value, *index: ir.Value) -> ir.Value:
    members = context.make_array(array_type)(context, builder, array)
    pointer = cgutils.get_item_pointer(context, builder, array_type, members, index)
    return builder.bitcast(pointer, context.get_value_type(_VectorType(array_type.dtype)).as_pointer())


def _get_load_types(array: types.Array, *index: types.Type) -> Any:
    is_valid = array.layout == "C" and len(index) == array.ndim
    return (_VectorType(array.dtype), array, *len(index) * [types.intp]) if is_valid else None


def _get_store_types(_: types.Type, array: types.Array, *index: types.Type) -> Any:
    load_types = _get_load_types(array, *index)
    return (types.none, *load_types) if load_types and array.mutable else None


def _emit_load(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
    return builder.load(_get_pointer(context, builder, signature.args[0], *values), align=1)


def _copy_clipped(
    context: Any,
    builder: Any,
    array_type: Any,
    array: ir.Value,
    index: list,
    source: ir.Value,
    target: ir.Value,
) -> None:
    """Copy a vector, or only as many lanes as the row of `array` has from `index` onward."""
    shape = context.make_array(array_type)(context, builder, array).shape
    remaining_count = builder.sub(builder.extract_value(shape, len(index) - 1), index[-1])
    is_whole = builder.icmp_signed(">=", remaining_count, remaining_count.type(LANE_COUNT))
    with builder.if_else(is_whole, likely=True) as (if_whole, otherwise):
        with if_whole:
            builder.store(builder.load(source, align=1), target, align=1)
        with otherwise:
            cgutils.raw_memcpy(builder, target, source, remaining_count, array_type.dtype.bitwidth // 8)


def _emit_padded_load(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
    padding, array, *index = values
    source = _get_pointer(context, builder, signature.args[1], array, *index)
    target = cgutils.alloca_once_value(builder, padding)
    _copy_clipped(context, builder, signature.args[1], array, index, source, target)
    return builder.load(target)


def _emit_clipped_store(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
    vector, array, *index = values
    source = cgutils.alloca_once_value(builder, vector)
    target = _get_pointer(context, builder, signature.args[1], array, *index)
    _copy_clipped(context, builder, signature.args[1], array, index, source, target)
    return context.get_dummy_value()


def _get_padded_load_types(_: types.Type, array: types.Array, *index: types.Type) -> Any:
    load_types = _get_load_types(array, *index)
    return load_types and (load_types[0], *load_types)


def _emit_store(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
    builder.store(values[0], _get_pointer(context, builder, signature.args[1], *values[1:]), align=1)
    return context.get_dummy_value()


def _emit_sum(_: Any, builder: Any, __: Any, values: Any) -> ir.Value:
    element = values[0].type.element
    return _call_intrinsic(builder, "vector.reduce.fadd", element, element(0), *values, fastmath=["reassoc"])


def _emit_max(_: Any, builder: Any, __: Any, values: Any) -> ir.Value:
    return _call_intrinsic(builder, "vector.reduce.fmax", values[0].type.element, *values, fastmath=["nnan"])


def _emit_identity(_: Any, __: Any, ___: Any, values: Any) -> ir.Value:
    """The signature's cast has done the work."""
    return values[0]


def _emit_bitcast(context: Any, builder: Any, signature: Any, values: Any) -> ir.Value:
    return builder.bitcast(values[0], context.get_value_type(signature.return_type))


def _get_select_types(mask: types.Type, *_: types.Type) -> Any:
    floats = _replace_dtype(mask, types.float32)
    return floats, mask, floats, floats


_register_operator("add", "fadd", "add")
_register_operator("sub", "fsub", "sub")
_register_operator("mul", "fmul", "mul")
_register_operator("truediv", "fdiv", None)
_register_operator("and", None, "and_")
_register_operator("xor", None, "xor")
_register_operator("lshift", None, "shl")
_register_operator("rshift", None, "ashr")
_register_comparison(operator.gt, ">")
_register_comparison(operator.le, "<=")
_register_comparison(operator.eq, "==")
_register_extremum(minimum, "<")
_register_extremum(maximum, ">")
_register_unary(abs, "fabs", _VectorType)
_register_unary(sqrt, "sqrt")
_register_unary(rint, "rint")
_register_unary(count_bits, "ctpop")
_register(load, _get_load_types, _emit_load)
_register(load_padded, _get_padded_load_types, _emit_padded_load)
_register(store_clipped, _get_store_types, _emit_clipped_store)
_register(store, _get_store_types, _emit_store)
_register(sum_lanes, lambda vector: (vector.dtype, vector), _emit_sum)
_register(max_lanes, lambda vector: (vector.dtype, vector), _emit_max)
_register(pack_mask, lambda mask: (types.int32, mask), _emit_bitcast)
_register(select, _get_select_types, lambda _, builder, __, values: builder.select(*values))
_register(
    broadcast,
    lambda value: 2 * (_VectorType(types.float32 if isinstance(value, types.Float) else types.int32),),
    _emit_identity,
)
_register(convert, lambda values, dtype: (*2 * [_replace_dtype(values, dtype.dtype)], dtype), _emit_identity)
_register(
    reinterpret, lambda values, dtype: (_replace_dtype(values, dtype.dtype), values, dtype), _emit_bitcast
)
