"""Ids of images and classes: integers or strings."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple, TypeVar

import numpy as np

from detmap.base import memory
from detmap.base.errors import InputError, shown
from detmap.base.hints import Id
from detmap.base.threads import run_on_rows
from detmap.data.arrays import as_array, as_column, frozen, native
from detmap.data.origin import Origin
from detmap.kernels.columns import fill_table, look_up

Key = TypeVar("Key")
UNKNOWN, SHARED = -1, -2  # in place of a position
CLASS_MAP_WORDS = re.compile(r"[+-]?[0-9]{1,9}|position|position-from-1|coco80-to-91|coco91-to-80")
_WORD = range(-(2**63), 2**63)
_WHOLE_NUMBER = re.compile(r"\s*([+-]?[0-9]{1,40})(?:\.0*)?\s*")
_GAP = re.compile(r"(?<=[^\W\d])[ \u2010-\u2014-]+(?=\w)|(?<=\d)[ \u2010-\u2014-]+(?=[^\W\d])")


def as_id(value: Any) -> Id | None:
    """The id that a value stands for, or None if it is none."""
    if type(value) is int or type(value) is str:
        return value
    if hasattr(value, "tolist") and np.prod(getattr(value, "shape", 0)) == 1:
        value = value.item()
    if isinstance(value, str):
        return str(value)
    is_whole = isinstance(value, Real) and not isinstance(value, bool) and value % 1 == 0
    return int(value) if is_whole else None


def required_id(value: Any, subject: str, where: str | None = None) -> Id:
    if (found := as_id(value)) is None:
        raise InputError(f"{subject} is {shown(value)}, but an id must be a whole number or a string.", where=where)
    return found


def loosely(value: Id) -> Id:
    """`"7"`, `"007"` and `"7.0"` as 7; anything else unchanged."""
    return int(match[1]) if isinstance(value, str) and (match := _WHOLE_NUMBER.fullmatch(value)) else value


def folded(name: str) -> str:
    """A class name however it was typed: its case, spaces, hyphens, underscores, Unicode form and a final full stop.

    A single letter keeps its case, as in OCR. Signs stay, as in `A-`, and so does the gap between two digits.
    """
    plain = unicodedata.normalize("NFKC", name)
    return (
        plain
        if len(plain) == 1
        else _GAP.sub("", " ".join(plain.replace("_", " ").casefold().split())).removesuffix(".")
    )


def in_order(ids: Iterable[Id]) -> list[Id]:
    """Integers by value, then strings as text: the order that breaks tied scores."""
    listed = list(ids)
    try:
        return sorted(listed)
    except TypeError:
        return sorted(listed, key=lambda value: (isinstance(value, str), value))


def positions_by_key(pairs: Iterable[tuple[Key, int]]) -> dict[Key, int]:
    """Each key's position, or SHARED if it has several."""
    positions: dict[Key, int] = {}
    for key, position in pairs:
        if positions.setdefault(key, position) != position:
            positions[key] = SHARED
    return positions


def _run_starts(values: np.ndarray) -> np.ndarray:
    starts = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=starts[1:])
    return starts


class Ids(NamedTuple):
    """A column of ids: the integers themselves, or places in `vocabulary`."""

    values: np.ndarray
    vocabulary: Sequence[Id] | None = None

    def at(self, row: int) -> Id:
        value = int(self.values[row])
        return value if self.vocabulary is None else self.vocabulary[value]

    def coded(self) -> tuple[np.ndarray, Sequence[Id]]:
        """Each row's place in a list of the ids, and that list."""
        if self.vocabulary is not None:
            return self.values, self.vocabulary
        if len(self.values) and self.values.min() >= 0 and self.values.max() < 4 * len(self.values) + 4096:
            occurs = np.bincount(self.values) > 0
            return (occurs.cumsum() - 1).take(self.values), occurs.nonzero()[0].tolist()
        distinct = self.distinct()
        return Catalog(distinct).locate(self), distinct

    def distinct(self) -> list[Id]:
        """The ids that some row has."""
        run_heads = np.sort(self.values[_run_starts(self.values)])
        values = run_heads[_run_starts(run_heads)].tolist()
        return values if self.vocabulary is None else [self.vocabulary[value] for value in values]

    def to_array(self) -> np.ndarray:
        return self.values if self.vocabulary is None else frozen(np.array(self.vocabulary, object)[self.values])


def read_ids(values: Any, field: str, length: int, origin: Origin) -> Ids:
    """Copy a caller's ids into a column."""
    if isinstance(values, Ids):
        return values
    if isinstance(values, list | tuple) and len(values) == length:
        return _ids_from_list(values, field, origin)
    label = f"{origin.name}: {field}"
    array = as_column(as_array(values, label), label, length)
    if array.dtype.kind == "i":
        return Ids(frozen(memory.copied(array, np.int64)))
    if array.dtype.kind in "uf":
        with np.errstate(invalid="ignore"):
            whole = memory.copied(array, np.int64)
        if np.array_equal(whole, array):
            return Ids(frozen(whole))
    return _ids_from_list(array.tolist(), field, origin)


def _ids_from_list(values: Sequence[Any], field: str, origin: Origin) -> Ids:
    kinds = set(map(type, values))
    if kinds <= {int}:
        try:
            return Ids(frozen(np.fromiter(values, np.int64, len(values))))
        except OverflowError:
            pass
    elif not kinds <= {int, str}:
        plain = list(map(as_id, values))
        if None in plain:
            row = plain.index(None)
            required_id(values[row], field, origin.where(row))
        return _ids_from_list(plain, field, origin)
    places = {value: place for place, value in enumerate(dict.fromkeys(values))}
    return Ids(frozen(np.fromiter(map(places.__getitem__, values), np.int64, len(values))), list(places))


class Catalog:
    """The images or the classes of a dataset. Columns refer to them by position."""

    def __init__(self, ids: Sequence[Id], names: Sequence[str | None] | None = None) -> None:
        self.ids = tuple(ids)
        self.names = (None,) * len(self.ids) if names is None else tuple(names)

    def __len__(self) -> int:
        return len(self.ids)

    def name(self, position: int) -> str:
        return self.names[position] or str(self.ids[position])

    @cached_property
    def _positions(self) -> dict[Id, int]:
        exact = dict(zip(self.ids, range(len(self)), strict=True))
        if str not in set(map(type, self.ids)):
            return exact
        return positions_by_key((loosely(value), position) for value, position in exact.items()) | exact

    @cached_property
    def _table(self) -> tuple[np.ndarray, np.ndarray]:
        keys, positions = np.array(() if str in map(type, self.ids) else self.ids), np.arange(len(self), dtype=np.int32)
        if keys.dtype != np.int64:
            usable = {key: at for key, at in self._positions.items() if type(key) is int and key in _WORD and at >= 0}
            keys, positions = np.zeros(len(self), np.int64), np.array(list(usable.values()), np.int32)
            keys[positions] = list(usable)
        table = np.full(4 * len(self) + 1, UNKNOWN, np.int32)
        fill_table(keys, positions, table)
        return keys, table

    def position(self, value: Id) -> int:
        """Where an id is, however it is quoted; else UNKNOWN or SHARED."""
        position = self._positions.get(value)
        return self._positions.get(loosely(value), UNKNOWN) if position is None else position

    def locate(self, ids: Ids, threads: int | None = None) -> np.ndarray:
        """Each row's position, negative where its id is not here."""
        if ids.vocabulary is self.ids or ids.vocabulary == self.ids or not len(ids.values):
            return ids.values.astype(np.int32)
        if ids.vocabulary is not None:
            return np.array([self.position(value) for value in ids.vocabulary], np.int32).take(ids.values)
        wanted, (keys, table) = native(ids.values, np.int64), self._table
        positions = memory.empty(len(wanted), np.int32)
        run_on_rows(lambda part: look_up(wanted[part], keys, table, positions[part]), len(wanted), threads, 10)
        return positions
