"""The rules for one COCO result or annotation, and lists of them as Python dicts."""

import math
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, repeat
from operator import contains
from typing import Any, NamedTuple

import numpy as np

from detmap.base import memory
from detmap.base.errors import InputError, shown, some
from detmap.base.hints import Id
from detmap.base.messages import Fault
from detmap.data.box_formats import box_fault
from detmap.data.detections import unrankable
from detmap.data.ids import Ids, read_ids, required_id
from detmap.data.origin import Origin
from detmap.kernels.flags import CROWD, IGNORE

_BATCH = 512  # dicts that stay in the CPU's cache while each field is fetched


class Record(NamedTuple):
    image: Id
    label: Id
    box: list[float]
    measure: float  # a result's score; an annotation's area, or NaN
    flags: int
    file: str = ""
    class_name: str = ""


class Columns(NamedTuple):
    origin: Origin
    images: Ids
    classes: Ids
    boxes: np.ndarray
    measures: np.ndarray
    flags: np.ndarray
    files: Ids | None  # empty text for a row that names none
    faults: Sequence[Fault] = ()  # rows that could not be read, with their messages
    class_names: Ids | None = None  # as `files`


@dataclass
class RecordOrigin(Origin):
    """Rows count from 1. `records` lets a message give a record's own id."""

    records: Any = field(default=None, repr=False)

    def where(self, row: int) -> str:
        record = None if self.records is None else self.records[row]
        own_id = f" (id {shown(record['id'])})" if isinstance(record, Mapping) and "id" in record else ""
        return f"{self.name}, record {row + 1}{own_id}"


class _Fault(Exception):
    """What is wrong with a record. The place is added later, since it is costly to describe."""


def _number(value: Any, name: str) -> float:
    try:
        return float(value)
    except OverflowError:
        return math.inf
    except (TypeError, ValueError, RuntimeError):
        raise _Fault(f"{name} must be a number, not {shown(value)}.") from None


def _box(record: Mapping[str, Any]) -> list[float]:
    box = record.get("bbox")
    box = box.tolist() if box is not None and hasattr(box, "tolist") else box
    if box in (None, [], ()) and (shapes := [key for key in ("segmentation", "keypoints") if record.get(key)]):
        raise _Fault(
            f'it has "{shapes[0]}" but no "bbox". detmap scores boxes only: export each shape\'s box as "bbox".'
        )
    _require(record, "bbox")
    if not isinstance(box, list | tuple) or len(box) != 4:
        raise _Fault(f'"bbox" must be a list of four numbers, not {shown(box)}.')
    values = [_number(value, 'each part of "bbox"') for value in box]
    if not all(map(math.isfinite, values)):
        raise _Fault(box_fault(values, ""))
    return values


def _flag(record: Mapping[str, Any], key: str) -> bool:
    value = record.get(key)
    spelled = {"true": 1, "false": 0}.get(value.lower(), value) if isinstance(value, str) else value
    if (number := 0 if value is None else _number(spelled, f'"{key}"')) not in (0, 1):
        raise _Fault(f'"{key}" must be 0 or 1, not {shown(value)}.')
    return bool(number)


def _require(record: Mapping[str, Any], key: str) -> Any:
    if record.get(key) is None:
        remedy = "Detections are ranked by it: save each one's confidence" if key == "score" else "Add it"
        cause = "is null" if key in record else f"is missing from its keys ({some(record, 8)})"
        raise _Fault(f'"{key}" {cause}. {remedy} under exactly that name.')
    return record[key]


def _text(record: Mapping[str, Any], key: str) -> str:
    return str(value) if isinstance(value := record.get(key), str) else ""


def read_record(record: Any, annotations: bool, origin: Origin, row: int) -> Record:
    try:
        if not isinstance(record, Mapping):
            raise _Fault(f"expected an object with image_id, category_id and bbox, but found {shown(record)}.")
        image = required_id(_require(record, "image_id"), '"image_id"')
        label = required_id(_require(record, "category_id"), '"category_id"')
        box = _box(record)
        if annotations:
            area = math.nan if record.get("area") is None else _number(record["area"], '"area"')
            flags = (CROWD if _flag(record, "iscrowd") else 0) | (IGNORE if _flag(record, "ignore") else 0)
            return Record(image, label, box, area, flags)
        score = _number(_require(record, "score"), '"score"')
        if not math.isfinite(score):
            raise _Fault(unrankable(score))
        return Record(image, label, box, score, 0, _text(record, "file_name"), _text(record, "category_name"))
    except (_Fault, InputError) as fault:
        raise InputError(str(fault), where=origin.where(row)) from None


class _Batch(NamedTuple):
    images: np.ndarray | Sequence[Any]
    labels: np.ndarray | Sequence[Any]
    boxes: Any
    measures: Any
    flags: Any
    files: Sequence[str]  # empty if no record has one
    class_names: Sequence[str]


def _packed(code: str, values: list[Any]) -> np.ndarray:
    """Several times quicker than `np.array`, and it takes no text for a number."""
    return np.frombuffer(struct.pack(f"{len(values)}{code}", *values), code)


def _plain_ids(values: list[Any]) -> np.ndarray | list[Any]:
    return _packed("q", values) if set(map(type, values)) == {int} else values


def _texts(records: Sequence[Any], key: str) -> list[str]:
    return [_text(record, key) for record in records] if any(map(contains, records, repeat(key))) else []


def _plain_batch(records: Sequence[Any], annotations: bool) -> _Batch:
    """Fetch each field for many records at once. This raises on anything but the plainest of them."""
    boxes = [record["bbox"] for record in records]
    if set(map(len, boxes)) != {4} or not set(map(type, boxes)) <= {list, tuple, np.ndarray}:
        raise TypeError
    values: list[Any] = []
    for box in boxes:
        values.extend(box)
    flags: Any = 0
    if annotations:
        measures = [record.get("area", math.nan) for record in records]
        crowds, ignores = ([record.get(key, 0) for record in records] for key in ("iscrowd", "ignore"))
        if not {*crowds, *ignores} <= {0, 1}:
            raise TypeError
        flags = _packed("B", crowds) * CROWD | _packed("B", ignores) * IGNORE
    else:
        measures = [record["score"] for record in records]
    may_have_names = not annotations and sum(map(len, records)) > 4 * len(records)
    return _Batch(
        _plain_ids([record["image_id"] for record in records]),
        _plain_ids([record["category_id"] for record in records]),
        _packed("d", values).reshape(-1, 4),
        _packed("d", measures),
        flags,
        _texts(records, "file_name") if may_have_names else [],
        _texts(records, "category_name") if may_have_names else [],
    )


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


def columns_from_dicts(records: Sequence[Any], annotations: bool, name: str) -> Columns:
    origin, count = RecordOrigin(name, "coco", records), len(records)
    images, labels, files, class_names = [], [], [], []
    boxes, measures, flags = memory.empty((count, 4)), memory.empty(count), np.empty(count, np.uint8)
    for first in range(0, count, _BATCH):
        rows = slice(first, first + _BATCH)
        try:
            batch = _plain_batch(records[rows], annotations)
        except (KeyError, IndexError, TypeError, ValueError, AttributeError, OverflowError, struct.error):
            read = (read_record(record, annotations, origin, row) for row, record in enumerate(records[rows], first))
            batch = _Batch(*zip(*read, strict=True))
        images.append(batch.images)
        labels.append(batch.labels)
        files.append(batch.files)
        class_names.append(batch.class_names)
        boxes[rows], measures[rows], flags[rows] = batch.boxes, batch.measures, batch.flags
    return Columns(
        origin,
        _id_column(images, '"image_id"', origin, count),
        _id_column(labels, '"category_id"', origin, count),
        boxes,
        measures,
        flags,
        _name_column(files, origin, count),
        class_names=_name_column(class_names, origin, count),
    )
