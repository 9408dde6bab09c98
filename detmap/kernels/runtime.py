"""Declare kernels, check their arguments, and run them compiled ahead or under JIT.

A kernel's annotations are its one signature. Compiled code trusts its arguments, so they are
checked here. An index in a kernel is never negative. Nothing in this module imports numba.
"""

import functools
import importlib
import os
import zlib
from collections.abc import Callable
from types import ModuleType
from typing import Annotated, Any, Generic, NamedTuple, ParamSpec, TypeVar

import numpy as np

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")
Function = TypeVar("Function", bound=Callable[..., Any])


class Layout(NamedTuple):
    """A C-contiguous array in native byte order."""

    dtype: np.dtype
    dimensions: int = 1


Bytes = Annotated[np.ndarray, Layout(np.dtype("uint8"))]
Indexes = Annotated[np.ndarray, Layout(np.dtype("int32"))]
IndexTable = Annotated[np.ndarray, Layout(np.dtype("int32"), 2)]
Integers = Annotated[np.ndarray, Layout(np.dtype("int64"))]
IntegerTable = Annotated[np.ndarray, Layout(np.dtype("int64"), 2)]
Doubles = Annotated[np.ndarray, Layout(np.dtype("float64"))]
DoubleTable = Annotated[np.ndarray, Layout(np.dtype("float64"), 2)]
DoubleCube = Annotated[np.ndarray, Layout(np.dtype("float64"), 3)]
DoubleCubes = Annotated[np.ndarray, Layout(np.dtype("float64"), 4)]

COMPILED_MODULE = "_compiled"
KERNELS: dict[str, "kernel[..., Any]"] = {}
HELPERS: dict[Callable[..., Any], bool] = {}  # whether each is inlined


def inlined(function: Function) -> Function:
    """Mark a small function that kernels call."""
    HELPERS[function] = True
    return function


def helper(function: Function) -> Function:
    """Mark a function that kernels call and that is too large to copy into every caller."""
    HELPERS[function] = False
    return function


class kernel(Generic[Arguments, Returned]):
    """Mark a function that Python calls. It runs without the GIL."""

    def __init__(self, function: Callable[Arguments, Returned]) -> None:
        self.function = function
        self.parameters = {name: hint for name, hint in function.__annotations__.items() if name != "return"}
        KERNELS[function.__name__] = self

    def __call__(self, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
        if keywords:
            raise TypeError("Kernels take their arguments by position.")
        _check(self.parameters, arguments)
        return self._machine_code(arguments)

    @functools.cached_property
    def _machine_code(self) -> Callable[[tuple[Any, ...]], Returned]:
        if compiled := _compiled_ahead():
            return getattr(compiled, self.function.__name__)
        return importlib.import_module("detmap.kernels.compiler").just_in_time(self)


def _check(hints: dict[str, Any], values: Any) -> None:
    for (name, hint), value in zip(hints.items(), values, strict=True):
        if hint in (int, float, bool):
            continue  # the compiled wrapper converts scalars, and raises where it cannot
        if isinstance(hint, type):
            if type(value) is not hint:
                raise TypeError(f"Kernel argument {name} must be a {hint.__name__}.")
            _check(hint.__annotations__, value)
            continue
        dtype, dimensions = hint.__metadata__[0]
        if not (isinstance(value, np.ndarray) and value.dtype == dtype and value.ndim == dimensions):
            raise TypeError(f"Kernel argument {name} must be a {dimensions}-D array of {dtype}.")
        flags = value.flags
        if not (flags.c_contiguous and flags.aligned):
            raise TypeError(f"Kernel argument {name} must be contiguous and aligned.")


@functools.cache
def source_hash() -> int:
    """A checksum of every kernel's source, so that stale machine code never runs."""
    folder, checksum = os.path.dirname(__file__), 0
    for name in sorted(os.listdir(folder)):
        if name.endswith(".py"):
            with open(os.path.join(folder, name), "rb") as source:
                checksum = zlib.crc32(source.read(), checksum)
    return checksum


@functools.cache
def _compiled_ahead() -> ModuleType | None:
    if os.environ.get("DETMAP_JIT") == "1":
        return None
    try:
        compiled = importlib.import_module(f"detmap.kernels.{COMPILED_MODULE}")
    except ImportError:
        return None
    return compiled if compiled.source_hash() == source_hash() else None


def back_end() -> str:
    """How the kernels run in this process."""
    return "compiled ahead" if _compiled_ahead() else "JIT"
