"""A refusal or a note as data, and its wording for whoever is calling."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import NamedTuple


class Remedy(NamedTuple):
    """An option that mends a fault."""

    option: str  # as a keyword in Python
    value: str | int | bool | None = None  # None where only the user knows it
    purpose: str = ""  # the words that follow it, such as "to raise the cap"
    also: "Remedy | None" = None  # an option that has to go with it


Spelling = Callable[[Remedy], str]


def as_keyword(remedy: Remedy) -> str:
    return f"{remedy.option}=" if remedy.value is None else f"{remedy.option}={remedy.value!r}"


def as_argument(remedy: Remedy) -> str:
    flag = "--" + remedy.option.replace("_", "-")
    if remedy.value is None or remedy.value is True:
        return flag
    import shlex

    value = shlex.quote(str(remedy.value))
    return f"{flag}={value}" if value.startswith(("-", "+")) else f"{flag} {value}"


_spelling: ContextVar[Spelling] = ContextVar("spelling", default=as_keyword)


@contextlib.contextmanager
def spelled(spelling: Spelling) -> Iterator[None]:
    """Write options this way in every message that is put into words meanwhile."""
    token = _spelling.set(spelling)
    try:
        yield
    finally:
        _spelling.reset(token)


def _in_words(remedy: Remedy) -> str:
    words = f"{_spelling.get()(remedy)} {remedy.purpose}".rstrip()
    return words if remedy.also is None else f"{words} and {_in_words(remedy.also)}"


class Message(NamedTuple):
    cause: str
    remedies: tuple[Remedy, ...] = ()  # the likeliest first
    where: str | None = None  # the file and the row

    def without_remedies(self) -> "Message":
        """For an interface that has no options."""
        return self._replace(remedies=())

    def __str__(self) -> str:
        text = self.cause if self.where is None else f"{self.where}: {self.cause}"
        choices = [_in_words(remedy) for remedy in self.remedies]
        return f"{text} Pass {', or '.join(choices)}." if choices else text


Note = str | Message
Fault = tuple[int, Message]  # with its row
