"""What the reader needs of a table, and columns of plain Python values."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple, Protocol

import numpy as np

from detmap.data.ids import Ids, read_ids
from detmap.data.origin import Origin
from detmap.formats.fields import as_number, required_number

_SPELLED = {"": "nan", "true": "1", "false": "0", "yes": "1", "no": "0"}


class TableColumn(Protocol):
    """One column."""

    is_numeric: bool  # its type says so

    def lengths(self) -> np.ndarray | None:
        """Of each row's list; None if the column holds no lists."""

    def flat(self) -> "TableColumn":
        """The items of those lists, end to end."""

    def rows(self, rows: np.ndarray) -> "TableColumn": ...

    def missing(self) -> np.ndarray: ...

    def values(self) -> list[Any]: ...

    def numbers(self, name: str, origin: Origin) -> np.ndarray:
        """NaN where a cell is empty."""

    def ids(self, name: str, origin: Origin) -> Ids: ...


class Sheet(NamedTuple):
    """A table of which only the names have been read. Those of nested columns have dots."""

    name: str
    columns: Sequence[str]
    load: Callable[[list[str]], tuple[list[TableColumn], Sequence[int] | None]]  # also each row's line, if it has one
    class_names: Mapping[str, Sequence[str]] = {}  # for the columns whose numbers the table explains


class PlainCells:
    is_numeric = False

    def __init__(self, items: list[Any]) -> None:
        self.items = items

    def lengths(self) -> np.ndarray | None:
        if list not in set(map(type, self.items)):
            return None
        return np.array([len(item) if type(item) is list else item is not None for item in self.items], np.int64)

    def flat(self) -> "PlainCells":
        lists = (item if type(item) is list else [item] for item in self.items if item is not None)
        return PlainCells(list(chain.from_iterable(lists)))

    def rows(self, rows: np.ndarray) -> "PlainCells":
        return PlainCells([self.items[row] for row in rows.tolist()])

    def missing(self) -> np.ndarray:
        return np.array([item in (None, "", []) for item in self.items], bool)

    def values(self) -> list[Any]:
        return self.items

    def numbers(self, name: str, origin: Origin) -> np.ndarray:
        try:
            return np.fromiter(self.items, np.float64, len(self.items))
        except (TypeError, ValueError, OverflowError):
            texts = ["" if item is None else str(item) for item in self.items]
        numbers = [as_number(_SPELLED.get(text.lower(), text)) for text in texts]
        if None in numbers:
            row = numbers.index(None)
            required_number(texts[row], origin.where(row), name)
        return np.array(numbers, np.float64)

    def ids(self, name: str, origin: Origin) -> Ids:
        return read_ids(self.items, name, len(self.items), origin)
