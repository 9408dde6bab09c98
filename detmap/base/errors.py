"""The error for bad input, and how users' text is shown in messages."""

import contextlib
import reprlib
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Self, SupportsIndex

MOST_FAULTS = 5  # in one message
_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 80
_SHORT.maxlist = _SHORT.maxtuple = 8
_SHORT.maxlevel = 2


class InputError(ValueError):
    """The input is broken or ambiguous. The message names the place, the cause and the remedy."""

    exit_status = 2

    def for_terminal(self) -> str:
        return "\n".join(map(printable, str(self).split("\n")))

    @classmethod
    def listing(cls, faults: Iterable[tuple[int, str]]) -> Self:
        """The first few faults by row, one on each line."""
        return cls("\n".join(message for _, message in sorted(faults, key=lambda fault: fault[0])[:MOST_FAULTS]))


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
    ending = "es" if noun.endswith(("s", "x")) else "s"
    return f"{count:,} {noun}{'' if count == 1 else ending}"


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
        raise InputError(f"{error.filename or path}: {error.strerror or error}. Check the path.") from error
