"""Let the command show progress through long reads, while the library itself prints nothing."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, TypeVar

Item = TypeVar("Item")
Reporter = Callable[[Sequence[Any], str], Iterable[Any]]
_reporter: ContextVar[Reporter | None] = ContextVar("reporter", default=None)


@contextlib.contextmanager
def reporting(reporter: Reporter | None) -> Iterator[None]:
    token = _reporter.set(reporter)
    try:
        yield
    finally:
        _reporter.reset(token)


def tracked(items: Sequence[Item], label: str) -> Iterable[Item]:
    reporter = _reporter.get()
    return items if reporter is None else reporter(items, label)
