"""The error for bad input, and how users' text is shown in messages."""

import contextlib
import reprlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Self, SupportsIndex

from detmap.base.messages import Fault, Message, Remedy

MOST_FAULTS = 5  # in one message
_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 80
_SHORT.maxlist = _SHORT.maxtuple = 8
_SHORT.maxlevel = 2


class InputError(ValueError):
    """The input is broken or ambiguous.

    Attributes:
        messages: each fault's `where`, `cause` and `remedies`. The attributes of those names are the first one's.
    """

    exit_status = 2

    def __init__(self, cause: str | Sequence[Message], *remedies: Remedy, where: str | None = None) -> None:
        self.messages = (Message(cause, remedies, where),) if isinstance(cause, str) else tuple(cause)
        super().__init__(self.messages)

    @classmethod
    def listing(cls, faults: Iterable[Fault]) -> Self:
        """The first few faults by row, one on each line."""
        return cls([message for _, message in sorted(faults, key=lambda fault: fault[0])[:MOST_FAULTS]])

    @property
    def where(self) -> str | None:
        return self.messages[0].where

    @property
    def cause(self) -> str:
        return self.messages[0].cause

    @property
    def remedies(self) -> tuple[Remedy, ...]:
        return self.messages[0].remedies

    def __str__(self) -> str:
        return "\n".join(map(str, self.messages))

    def for_terminal(self) -> str:
        return "\n".join(printable(str(message)) for message in self.messages)


def shown(value: object) -> str:
    """A user's value, quoted, cut short, and with control characters escaped."""
    plain = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(plain, int) and plain.bit_length() > 256:
        return "a huge integer"
    return _SHORT.repr(plain)


def some(values: Iterable[object], most: int = 5) -> str:
    """The first few values, for a message."""
    first = list(islice(values, most + 1))
    return ", ".join(map(shown, first[:most])) + (", ..." if len(first) > most else "")


def counted(count: SupportsIndex, noun: str) -> str:
    """`1 image`, `2 boxes`."""
    plural = f"{noun}es" if noun.endswith(("s", "x")) else f"{noun}s"
    return f"{count:,} {noun if count == 1 else plural}"


def printable(text: str) -> str:
    """Text that cannot steer a terminal: control characters are spelled out."""
    return "".join(
        char if char.isprintable() or char in "\u200c\u200d\u3000\xa0" else ascii(char)[1:-1] for char in text
    )


@contextlib.contextmanager
def reading(path: str) -> Iterator[None]:
    """Report a file that cannot be read as bad input."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{error.strerror or error}. Check the path.", where=error.filename or path) from error


def needs_scores(subject: str) -> InputError:
    return InputError(f"{subject} needs scores, and these predictions have none. They have P, R and F1.")
