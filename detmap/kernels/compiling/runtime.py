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


class ArrayType(NamedTuple):
    """A C-contiguous array in native byte order."""

    dtype: np.dtype
    dimensions: int = 1


Bytes = Annotated[np.ndarray, ArrayType(np.dtype("uint8"))]
Indexes = Annotated[np.ndarray, ArrayType(np.dtype("int32"))]
IndexTable = Annotated[np.ndarray, ArrayType(np.dtype("int32"), 2)]
Integers = Annotated[np.ndarray, ArrayType(np.dtype("int64"))]
IntegerTable = Annotated[np.ndarray, ArrayType(np.dtype("int64"), 2)]
Singles = Annotated[np.ndarray, ArrayType(np.dtype("float32"))]
Doubles = Annotated[np.ndarray, ArrayType(np.dtype("float64"))]
DoubleTable = Annotated[np.ndarray, ArrayType(np.dtype("float64"), 2)]
DoubleCube = Annotated[np.ndarray, ArrayType(np.dtype("float64"), 3)]
DoubleCubes = Annotated[np.ndarray, ArrayType(np.dtype("float64"), 4)]

FOLDER, COMPILED_MODULE = os.path.dirname(os.path.dirname(__file__)), "_compiled"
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

    keeps_gil = False

    def __init__(self, function: Callable[Arguments, Returned]) -> None:
        self.function = function
        self.parameters = {name: hint for name, hint in function.__annotations__.items() if name != "return"}
        self._check = _checker("list", self.parameters)
        KERNELS[function.__name__] = self

    def __call__(self, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
        if keywords:
            raise TypeError("Kernels take their arguments by position.")
        self._check(arguments)
        return self._machine_code(arguments)

    @functools.cached_property
    def _machine_code(self) -> Callable[[tuple[Any, ...]], Returned]:
        if compiled := _compiled_ahead():
            return getattr(compiled, self.function.__name__)
        return importlib.import_module("detmap.kernels.compiling.compiler").just_in_time(self)


class brief_kernel(kernel[Arguments, Returned]):
    """Mark a kernel that keeps the GIL: it reads Python's objects, or takes less time than getting the GIL back."""

    keeps_gil = True


def _checker(name: str, hints: dict[str, Any]) -> Callable[[Any], None]:
    """A check of a tuple of values. Scalars need none: the compiled wrapper converts them, or raises."""
    arrays: list[Any] = []
    groups: list[Any] = []
    for place, (field, hint) in enumerate(hints.items()):
        if hasattr(hint, "__metadata__"):
            arrays.append((place, field, *hint.__metadata__[0]))
        elif hasattr(hint, "_fields"):
            groups.append((place, _checker(field, hint.__annotations__)))

    def check(values: Any) -> None:
        if not isinstance(values, tuple) or len(values) != len(hints):
            raise TypeError(f"Kernel argument {name} must be a tuple of {len(hints)} values.")
        for place, field, dtype, dimensions in arrays:
            value = values[place]
            if (
                type(value) is not np.ndarray
                or (value.dtype is not dtype and value.dtype != dtype)
                or value.ndim != dimensions
            ):
                raise TypeError(f"Kernel argument {field} must be a {dimensions}-D array of {dtype}.")
            if not ((flags := value.flags).c_contiguous and flags.aligned):
                raise TypeError(f"Kernel argument {field} must be contiguous and aligned.")
        for place, check_group in groups:
            check_group(values[place])

    return check


def source_files() -> list[str]:
    """Every module under `kernels`, relative to it and without its suffix."""
    walked = ((folder, name) for folder, _, names in os.walk(FOLDER) for name in names if name.endswith(".py"))
    return sorted(os.path.join(folder, name)[len(FOLDER) + 1 : -len(".py")] for folder, name in walked)


@functools.cache
def source_hash() -> int:
    """A checksum of every kernel's source, so that stale machine code never runs."""
    checksum = 0
    for name in source_files():
        with open(os.path.join(FOLDER, f"{name}.py"), "rb") as source:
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
