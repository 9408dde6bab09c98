"""Read a list of COCO results or annotations that are Python dicts."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import chain, islice, repeat
from typing import Any, NamedTuple

import numpy as np

from detmap.base import memory
from detmap.data.ids import Ids, read_ids
from detmap.data.origin import Origin
from detmap.data.shape_values import value_under, written_column
from detmap.data.shapes import WrittenColumn, empty_column
from detmap.formats.coco.records import Columns, RecordOrigin, Wanted, read_record, text_under
from detmap.geometry import shapes_in
from detmap.kernels.flags import CALLED_DIFFICULT, CROWD, IGNORE
from detmap.kernels.scan.dicts import KNOWN, fetch_integers, fetch_numbers, fetch_sequences

_BATCH = 512  # dicts that stay in the CPU's cache while each field is fetched


class _Batch(NamedTuple):
    images: np.ndarray | Sequence[Any]
    labels: np.ndarray | Sequence[Any]
    boxes: Any
    measures: Any
    flags: Any
    files: Sequence[str]  # empty if no record has one
    class_names: Sequence[str]


class _Irregular(Exception):
    pass


class _Dicts:
    """Fetch each field for many records at once."""

    def __init__(self, records: Sequence[Any]) -> None:
        self.records = tuple(records)
        if set(map(type, self.records)) != {dict}:
            raise _Irregular
        self.own_keys = {key: key for key in self.records[0] if type(key) is str}  # found without comparing letters

    def _under(self, key: str) -> tuple[int, int]:
        return id(self.records), id(self.own_keys.setdefault(key, key))

    @cached_property
    def keys(self) -> set[Any]:
        return set().union(*self.records)

    def shapes(self, key: str) -> list[Any]:
        """Empty if no record has one. The boxes were read, so they are no shapes."""
        if key.partition(".")[0] not in self.keys or key == "bbox":
            return []
        if "." in key:
            return [value_under(record, key) for record in self.records]
        return list(map(dict.get, self.records, repeat(key)))

    def ids(self, key: str) -> np.ndarray | list[Any]:
        integers = np.empty(len(self.records), np.int64)
        if fetch_integers(*self._under(key), KNOWN, integers):
            return integers
        try:
            return [record[key] for record in self.records]
        except KeyError:
            raise _Irregular from None

    def numbers(self, key: str, default: float | None = None) -> np.ndarray:
        numbers = np.full(len(self.records), default or 0.0)
        if not fetch_numbers(*self._under(key), KNOWN, default is None, numbers):
            raise _Irregular
        return numbers

    def flag(self, key: str, flag: int) -> np.ndarray:
        if ((numbers := self.numbers(key, 0)) != (numbers == 1)).any():
            raise _Irregular
        return numbers.astype(np.uint8) * flag

    def boxes(self) -> np.ndarray:
        boxes = np.empty((len(self.records), 4))
        if not fetch_sequences(*self._under("bbox"), KNOWN, boxes):
            raise _Irregular
        return boxes

    def texts(self, key: str) -> list[str]:
        return [text_under(record, key) for record in self.records] if key in self.keys else []


def _plain_batch(dicts: _Dicts, wanted: Wanted) -> _Batch:
    images, labels = dicts.ids("image_id"), dicts.ids("category_id")
    boxes = np.nan if wanted.keys and "bbox" not in dicts.keys else dicts.boxes()
    if wanted.annotations:
        flags = dicts.flag("iscrowd", CROWD) | dicts.flag("ignore", IGNORE) | dicts.flag("difficult", CALLED_DIFFICULT)
        return _Batch(images, labels, boxes, dicts.numbers("area", np.nan), flags, [], [])
    scores = 1.0 if wanted.no_scores else dicts.numbers("score")
    holds_nothing_else = not (wanted.no_scores or wanted.keys) and sum(map(len, dicts.records)) == 4 * len(images)
    if holds_nothing_else:
        return _Batch(images, labels, boxes, scores, 0, [], [])
    return _Batch(images, labels, boxes, scores, 0, dicts.texts("file_name"), dicts.texts("category_name"))


def _id_column(parts: list[Any], name: str, origin: Origin, length: int) -> Ids:
    if all(isinstance(part, np.ndarray) for part in parts):
        return Ids(np.concatenate([np.empty(0, np.int64), *parts], out=memory.empty(length, np.int64)))
    values = chain.from_iterable(part.tolist() if isinstance(part, np.ndarray) else part for part in parts)
    return read_ids(list(values), name, length, origin)


def _end_to_end(parts: Sequence[Sequence[Any]], absent: Any, length: int) -> list[Any]:
    """An empty part stands for a batch in which no record has the key."""
    return list(islice(chain.from_iterable(part or [absent] * _BATCH for part in parts), length))


def _name_column(parts: list[Sequence[str]], origin: Origin, length: int) -> Ids | None:
    if not any(map(any, parts)):
        return None
    return read_ids(_end_to_end(parts, "", length), "name", length, origin)


def _values_under(records: Sequence[Any], key: str) -> list[Any]:
    return [value_under(record, key) for record in records]


def _shape_column(parts: list[list[Any]], key: str, origin: Origin, length: int) -> WrittenColumn:
    if not any(parts):
        return empty_column(length)
    return written_column(_end_to_end(parts, None, length), key, origin)


def columns_from_dicts(records: Sequence[Any], wanted: Wanted, name: str) -> Columns:
    first_record = records[0] if records else None
    wanted = wanted.settled(first_record)
    origin, count = RecordOrigin(name, "coco", records), len(records)
    images, labels, files, class_names = [], [], [], []
    boxes, measures, flags = memory.empty((count, 4)), memory.empty(count), np.empty(count, np.uint8)
    shape_parts: dict[str, list[list[Any]]] = {key: [] for key in wanted.keys}
    shapes_under: Callable[[str], list[Any]]
    for first in range(0, count, _BATCH):
        rows = slice(first, first + _BATCH)
        try:
            batch = _plain_batch(dicts := _Dicts(records[rows]), wanted)
            shapes_under = dicts.shapes
        except _Irregular:
            read = (read_record(record, wanted, origin, row) for row, record in enumerate(records[rows], first))
            batch, shapes_under = _Batch(*zip(*read, strict=True)), partial(_values_under, records[rows])
        for key, parts in shape_parts.items():
            parts.append(shapes_under(key))
        images.append(batch.images)
        labels.append(batch.labels)
        files.append(batch.files)
        class_names.append(batch.class_names)
        boxes[rows], measures[rows], flags[rows] = batch.boxes, batch.measures, batch.flags
    shapes = {key: _shape_column(parts, key, origin, count) for key, parts in shape_parts.items()}
    return Columns(
        origin,
        _id_column(images, '"image_id"', origin, count),
        _id_column(labels, '"category_id"', origin, count),
        boxes,
        measures,
        flags,
        _name_column(files, origin, count),
        class_names=_name_column(class_names, origin, count),
        written=wanted.written(shapes, boxes, origin) if shapes else None,
        held_shapes=shapes_in(first_record),
        is_turned=wanted.may_be_turned(first_record)
        and any(value_under(record, "attributes.rotation") for record in records),
    )
