"""Import an optional library, or say how to get it."""

import importlib
from types import ModuleType


class MissingExtraError(ImportError):
    """An optional library is not installed."""


def require(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'This needs {module.partition(".")[0]}. In a clone of detmap, run: pip install ".[{extra}]"'
        ) from error
