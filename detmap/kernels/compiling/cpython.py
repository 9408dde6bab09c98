"""Declarations of CPython's interface, for kernels that keep the GIL. `lowering` makes the calls."""

# mypy: disable-error-code="empty-body"

from collections.abc import Callable
from typing import Annotated, Any

from detmap.kernels.compiling.runtime import Function

Object = Annotated[int, "address"]  # its `id`, or 0 for none
Size = Annotated[int, "size"]
# Where an object has its type, a float its value, and a list its length and items. Every C extension relies on these.
TYPE_AT, VALUE_AT = object.__basicsize__ - 8, object.__basicsize__
LENGTH_AT, ITEMS_AT = VALUE_AT, VALUE_AT + 8
NAMES_IN_C: dict[Callable[..., Any], str] = {}


def _in_c(name: str) -> Callable[[Function], Function]:
    def declare(function: Function) -> Function:
        NAMES_IN_C[function] = name
        return function

    return declare


@_in_c("Py_DecRef")
def release(value: Object) -> None:
    """Give up a hold on it, unless it is 0."""


@_in_c("PyErr_Occurred")
def error_occurred() -> Object:
    """The type of the pending exception."""


@_in_c("PyErr_Clear")
def clear_error() -> None:
    """Drop any pending exception."""


@_in_c("PyFloat_AsDouble")
def as_double(value: Object) -> float:
    """-1 after an error. Text is no number."""


@_in_c("PyLong_AsLongLong")
def as_integer(value: Object) -> int:
    """-1 after an error."""


@_in_c("PySequence_Size")
def length_of(sequence: Object) -> Size:
    """-1 after an error."""


@_in_c("PyTuple_GetItem")
def tuple_item(items: Object, place: Size) -> Object:
    """It is not held."""


@_in_c("PyDict_GetItem")
def dict_item(mapping: Object, key: Object) -> Object:
    """It is not held. An absent key is no error."""


@_in_c("PySequence_GetItem")
def sequence_item(sequence: Object, place: Size) -> Object:
    """It is held."""


@_in_c("PyUnicode_AsUTF8AndSize")
def utf8_of(text: Object, size: Object) -> Object:
    """The address of its bytes, or 0 after an error. `size` may be 0."""


@_in_c("PyBytes_AsString")
def content_of(data: Object) -> Object:
    """The address of its bytes."""


@_in_c("memmove")
def copy_bytes(target: Object, source: Object, count: Size) -> Object:
    """Between addresses."""


def word_in(address: int) -> int:
    """The eight bytes there."""
