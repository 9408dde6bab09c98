"""Turn the declared kernels into machine code, at build time or on first use.

This is the only user of `numba.pycc`, which is pending deprecation.
"""

import contextlib
import functools
import importlib
import os
import typing
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numba
from numba import types
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import register_jitable

from detmap.kernels.compiling import lowering, runtime

# Without numba's runtime nothing can be allocated, and passing an array costs no reference count.
OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
_DISPATCHERS: list[Any] = []  # kept alive, since each owns its machine code


@functools.cache
def _register_helpers() -> None:
    for name in runtime.source_files():
        if not name.endswith("__init__"):
            importlib.import_module(f"detmap.kernels.{name.replace(os.sep, '.')}")
    for function, inline in runtime.HELPERS.items():
        register_jitable(forceinline=inline, **OPTIONS)(function)


def _numba_type(hint: Any) -> Any:
    scalars = {int: types.int64, float: types.float64, bool: types.boolean, None: types.none}
    if hint in scalars:
        return scalars[hint]
    if typing.get_origin(hint) is tuple:
        return types.Tuple([_numba_type(item) for item in typing.get_args(hint)])
    if isinstance(hint, type):
        return types.BaseTuple.from_types([_numba_type(field) for field in hint.__annotations__.values()], hint)
    dtype, dimensions = hint.__metadata__[0]
    return lowering.ForwardArray(numba.from_dtype(dtype), dimensions)


def _signature(kernel: runtime.kernel[..., Any]) -> Any:
    returned = _numba_type(kernel.function.__annotations__["return"])
    return returned(*map(_numba_type, kernel.parameters.values()))


def just_in_time(kernel: runtime.kernel[..., Any]) -> Callable[[tuple[Any, ...]], Any]:
    """Compile one kernel now, or load it from numba's cache."""
    # numba's cache misses edits to helpers in other files and the bounds-check switch, but it goes by name.
    function = FunctionType(kernel.function.__code__, kernel.function.__globals__)
    checked = "_checked" if numba.config.BOUNDSCHECK else ""
    function.__qualname__ += f"_{runtime.source_hash():08x}{checked}"
    with global_compiler_lock:
        _register_helpers()
        dispatcher: Any = numba.njit(nogil=not kernel.keeps_gil, **OPTIONS)(function)
        with contextlib.suppress(RuntimeError):  # no writable folder: compile in every process
            dispatcher.enable_caching()
        entry = dispatcher.compile(_signature(kernel))
    _DISPATCHERS.append(dispatcher)
    return lambda arguments: entry(*arguments)


def _with_gil(function: Any) -> Callable[[tuple[Any, ...]], Any]:
    return lambda arguments: function(*arguments)


def _without_gil(function: Any) -> Callable[[tuple[Any, ...]], Any]:
    release_gil, restore_gil = lowering.release_gil, lowering.restore_gil

    def export(arguments: tuple[Any, ...]) -> Any:
        thread = release_gil()
        result = function(*arguments)
        restore_gil(thread)
        return result

    return export


def ahead_of_time(folder: str) -> None:
    """Write the extension module that holds every kernel, for a generic CPU of this architecture."""
    from numba.pycc import CC

    _register_helpers()
    extension = CC(runtime.COMPILED_MODULE)
    extension.output_dir = folder
    extension.use_nrt = False
    for name, kernel in runtime.KERNELS.items():
        signature = _signature(kernel)
        function = register_jitable(**OPTIONS)(kernel.function)
        export = _with_gil if kernel.keeps_gil else _without_gil
        extension.export(name, signature.return_type(types.Tuple(signature.args)))(export(function))
    checksum = runtime.source_hash()
    extension.export("source_hash", types.int64())(lambda: checksum)
    extension.compile()
