"""The LLVM instructions behind `machine` and `cpython`, array indexing, and the release of the GIL."""

import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.boxing import unbox_array
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable, unbox
from numba.np import arrayobj

from detmap.kernels.compiling import cpython, machine, vectors
from detmap.kernels.compiling.vectors import BYTE, WORD

DOUBLE_WORD = ir.IntType(128)
INTEGER = types.int64


class ForwardArray(types.Array):
    """An array whose indexes never count from the end. Testing each for that costs a fifth of the time."""

    def __init__(self, dtype: Any, ndim: int, layout: str = "C") -> None:
        super().__init__(dtype, ndim, layout, name=f"forward({dtype}, {ndim}d, {layout})")

    def copy(self, dtype: Any = None, ndim: Any = None, layout: Any = None, readonly: Any = None) -> Any:
        return ForwardArray(dtype or self.dtype, self.ndim if ndim is None else ndim, layout or self.layout)


register_model(ForwardArray)(models.ArrayModel)
unbox(ForwardArray)(unbox_array)
TEXT, DOUBLES = ForwardArray(types.uint8, 1), ForwardArray(types.float64, 1)


def _item_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """The address of one item, or None where the index picks out more than one."""
    array_type, index_type = signature.args[:2]
    is_tuple = isinstance(index_type, types.BaseTuple)
    index_types = list(index_type) if is_tuple else [index_type]
    if len(index_types) != array_type.ndim or not all(isinstance(item, types.Integer) for item in index_types):
        return None
    values = cgutils.unpack_tuple(builder, arguments[1]) if is_tuple else [arguments[1]]
    indexes = [context.cast(builder, *pair, types.intp) for pair in zip(values, index_types, strict=True)]
    array = context.make_array(array_type)(context, builder, arguments[0])
    return cgutils.get_item_pointer(
        context, builder, array_type, array, indexes, boundscheck=context.enable_boundscheck
    )


@lower_builtin(operator.getitem, ForwardArray, types.Integer)
@lower_builtin(operator.getitem, ForwardArray, types.BaseTuple)
def _get_item(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    if (pointer := _item_pointer(context, builder, signature, arguments)) is not None:
        return builder.load(pointer)
    general = (
        arrayobj.getitem_array_tuple
        if isinstance(signature.args[1], types.BaseTuple)
        else arrayobj.getitem_arraynd_intp
    )
    return general(context, builder, signature, arguments)


@lower_builtin(operator.setitem, ForwardArray, types.Any, types.Any)
def _set_item(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    value = context.cast(builder, arguments[2], signature.args[2], signature.args[0].dtype)
    builder.store(value, _item_pointer(context, builder, signature, arguments))
    return context.get_dummy_value()


def _implement(function: Callable[..., Any], signature: Any, emit: Callable[..., Any]) -> None:
    """Let kernels call `function`. `emit` gets the builder and the arguments, an array as a loader."""

    def typer(context: Any) -> Any:
        def returned(*arguments: Any) -> Any:
            return signature

        returned.pysig = numba.core.utils.pysignature(function)  # type: ignore[attr-defined]
        return returned

    def lower(context: Any, builder: Any, called: Any, arguments: Any) -> Any:
        if arguments and isinstance(signature.args[0], ForwardArray):
            return emit(builder, _loader(context, builder, signature.args[0], arguments[0]), *arguments[1:])
        return emit(builder, *arguments)

    type_callable(function)(typer)
    lower_builtin(function, *signature.args)(lower)


def _loader(context: Any, builder: Any, array_type: Any, values: Any) -> Callable[[Any, Any, int], Any]:
    array = context.make_array(array_type)(context, builder, values)

    def load(at: Any, value_type: Any, size: int) -> Any:
        if context.enable_boundscheck:
            for index in (at, builder.add(at, WORD(size - 1))):
                cgutils.do_boundscheck(context, builder, index, array.nitems)
        return builder.load(builder.bitcast(builder.gep(array.data, [at]), value_type.as_pointer()), align=1)

    return load


def _multiply_high(builder: Any, first: Any, second: Any) -> Any:
    product = builder.mul(builder.zext(first, DOUBLE_WORD), builder.zext(second, DOUBLE_WORD))
    return builder.trunc(builder.lshr(product, DOUBLE_WORD(64)), WORD)


_UNARY, _BINARY = INTEGER(INTEGER), INTEGER(INTEGER, INTEGER)
_implement(machine.byte_at, INTEGER(TEXT, INTEGER), lambda builder, load, at: builder.zext(load(at, BYTE, 1), WORD))
_implement(machine.word_at, INTEGER(TEXT, INTEGER), lambda builder, load, at: load(at, WORD, 8))
_implement(machine.bytes_between, INTEGER(TEXT, INTEGER, INTEGER, INTEGER), vectors.bytes_between)
_implement(machine.equal_bytes, INTEGER(TEXT, INTEGER, INTEGER), vectors.equal_bytes)
_implement(machine.leading_digits, INTEGER(TEXT, INTEGER, INTEGER, INTEGER), vectors.leading_digits)
_implement(machine.doubles_at_most, INTEGER(DOUBLES, INTEGER, types.float64), vectors.doubles_at_most)
_implement(cpython.word_in, _UNARY, lambda builder, address: builder.load(builder.inttoptr(address, WORD.as_pointer())))
_implement(machine.trailing_zeros, _UNARY, lambda builder, word: builder.cttz(word, cgutils.false_bit))
_implement(machine.leading_zeros, _UNARY, lambda builder, word: builder.ctlz(word, cgutils.false_bit))
_implement(machine.shift_right, _BINARY, ir.IRBuilder.lshr)
_implement(machine.wrapping_add, _BINARY, ir.IRBuilder.add)
_implement(machine.multiply_low, _BINARY, ir.IRBuilder.mul)
_implement(machine.multiply_high, _BINARY, _multiply_high)
_implement(
    machine.unsigned_less, types.boolean(INTEGER, INTEGER), lambda builder, *words: builder.icmp_unsigned("<", *words)
)
_implement(machine.bits_of_double, INTEGER(types.float64), lambda builder, value: builder.bitcast(value, WORD))
_implement(
    machine.double_from_bits, types.float64(INTEGER), lambda builder, word: builder.bitcast(word, ir.DoubleType())
)


def _implement_call(function: Callable[..., Any], name: str) -> None:
    address, size = BYTE.as_pointer(), ir.IntType(types.intp.bitwidth)
    in_c = {cpython.Object: address, cpython.Size: size, int: WORD, float: ir.DoubleType(), None: ir.VoidType()}
    *parameters, returned = (in_c[hint] for hint in function.__annotations__.values())

    def emit(builder: Any, *words: Any) -> Any:
        pairs = zip(words, parameters, strict=True)
        arguments = [(builder.inttoptr if kind == address else builder.trunc)(word, kind) for word, kind in pairs]
        declared = cgutils.get_or_insert_function(builder.module, ir.FunctionType(returned, parameters), name)
        result = builder.call(declared, arguments)
        if returned == address:
            return builder.ptrtoint(result, WORD)
        if returned == size:
            return builder.sext(result, WORD)
        return WORD(0) if returned == ir.VoidType() else result

    _implement(
        function, (types.float64 if returned == ir.DoubleType() else INTEGER)(*[INTEGER] * len(parameters)), emit
    )


for _function, _name in cpython.NAMES_IN_C.items():
    _implement_call(_function, _name)


@type_callable(machine.prefetch)
def _type_prefetch(context: Any) -> Any:
    return lambda values, row: types.none


@lower_builtin(machine.prefetch, ForwardArray, types.Integer)
def _prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array_type, number = signature.args[0], ir.IntType(32)
    array = context.make_array(array_type)(context, builder, arguments[0])
    indexes = [context.cast(builder, arguments[1], signature.args[1], types.intp)] + [WORD(0)] * (array_type.ndim - 1)
    address = builder.bitcast(cgutils.get_item_pointer(context, builder, array_type, array, indexes), BYTE.as_pointer())
    function_type = ir.FunctionType(ir.VoidType(), [address.type, number, number, number])
    function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch")
    builder.call(function, [address, number(0), number(3), number(1)])  # to read, into every cache, as data
    return context.get_dummy_value()


@intrinsic
def release_gil(typing_context: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.get_python_api(builder).save_thread()

    return types.voidptr(), lower


@intrinsic
def restore_gil(typing_context: Any, thread: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        context.get_python_api(builder).restore_thread(arguments[0])
        return context.get_dummy_value()

    return types.none(types.voidptr), lower
