"""Read a list of COCO results or annotations that are Python dicts."""

from collections.abc import Sequence
from itertools import chain, repeat
from operator import contains
from typing import Any, NamedTuple

import numpy as np

from detmap.base import memory
from detmap.data.ids import Ids, read_ids
from detmap.data.origin import Origin
from detmap.data.shapes import value_under, written_column
from detmap.formats.coco.records import Columns, RecordOrigin, Wanted, read_record, text_under
from detmap.geometry import shapes_in
from detmap.kernels.flags import CROWD, IGNORE
from detmap.kernels.scan.dicts import fetch_integers, fetch_numbers, fetch_sequences

_BATCH = 512  # dicts that stay in the CPU's cache while each field is fetched
_INTEGERS = np.array([id(kind) for kind in (int, np.int64, np.int32)], np.int64)
_SEQUENCES = np.array([id(kind) for kind in (list, tuple, np.ndarray)], np.int64)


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

    def have(self, key: str) -> bool:
        return any(map(contains, self.records, repeat(key)))

    def ids(self, key: str) -> np.ndarray | list[Any]:
        if fetch_integers(*self._under(key), _INTEGERS, integers := np.empty(len(self.records), np.int64)):
            return integers
        try:
            return [record[key] for record in self.records]
        except KeyError:
            raise _Irregular from None

    def numbers(self, key: str, default: float | None = None) -> np.ndarray:
        if not fetch_numbers(*self._under(key), default is None, numbers := np.full(len(self.records), default or 0.0)):
            raise _Irregular
        return numbers

    def flag(self, key: str, flag: int) -> np.ndarray:
        if ((numbers := self.numbers(key, 0)) != (numbers == 1)).any():
            raise _Irregular
        return numbers.astype(np.uint8) * flag

    def boxes(self) -> np.ndarray:
        if not fetch_sequences(*self._under("bbox"), _SEQUENCES, boxes := np.empty((len(self.records), 4))):
            raise _Irregular
        return boxes

    def texts(self, key: str) -> list[str]:
        return [text_under(record, key) for record in self.records] if self.have(key) else []


def _plain_batch(records: Sequence[Any], wanted: Wanted) -> _Batch:
    dicts = _Dicts(records)
    images, labels = dicts.ids("image_id"), dicts.ids("category_id")
    boxes = np.nan if wanted.keys and not dicts.have("bbox") else dicts.boxes()
    if wanted.annotations:
        flags = dicts.flag("iscrowd", CROWD) | dicts.flag("ignore", IGNORE)
        return _Batch(images, labels, boxes, dicts.numbers("area", np.nan), flags, [], [])
    scores = 1.0 if wanted.no_scores else dicts.numbers("score")
    if not wanted.no_scores and not wanted.keys and sum(map(len, records)) == 4 * len(records):  # no room for names
        return _Batch(images, labels, boxes, scores, 0, [], [])
    return _Batch(images, labels, boxes, scores, 0, dicts.texts("file_name"), dicts.texts("category_name"))


def _id_column(parts: list[Any], name: str, origin: Origin, length: int) -> Ids:
    if all(isinstance(part, np.ndarray) for part in parts):
        return Ids(np.concatenate([np.empty(0, np.int64), *parts], out=memory.empty(length, np.int64)))
    values = chain.from_iterable(part.tolist() if isinstance(part, np.ndarray) else part for part in parts)
    return read_ids(list(values), name, length, origin)


def _name_column(parts: list[Sequence[str]], origin: Origin, length: int) -> Ids | None:
    if not any(map(any, parts)):
        return None
    texts = list(chain.from_iterable(part or [""] * _BATCH for part in parts))
    return read_ids(texts[:length], "name", length, origin)


def columns_from_dicts(records: Sequence[Any], wanted: Wanted, name: str) -> Columns:
    first_record = records[0] if records else None
    wanted = wanted.settled(first_record)
    origin, count = RecordOrigin(name, "coco", records), len(records)
    images, labels, files, class_names = [], [], [], []
    boxes, measures, flags = memory.empty((count, 4)), memory.empty(count), np.empty(count, np.uint8)
    for first in range(0, count, _BATCH):
        rows = slice(first, first + _BATCH)
        try:
            batch = _plain_batch(records[rows], wanted)
        except _Irregular:
            read = (read_record(record, wanted, origin, row) for row, record in enumerate(records[rows], first))
            batch = _Batch(*zip(*read, strict=True))
        images.append(batch.images)
        labels.append(batch.labels)
        files.append(batch.files)
        class_names.append(batch.class_names)
        boxes[rows], measures[rows], flags[rows] = batch.boxes, batch.measures, batch.flags
    shapes = {key: written_column([value_under(record, key) for record in records], key, origin) for key in wanted.keys}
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
