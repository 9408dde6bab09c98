"""The rules for one COCO result or annotation, and lists of them as Python dicts."""

import math
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from detmap import memory
from detmap.data.boxes import box_fault
from detmap.data.detections import UNRANKABLE
from detmap.data.ground_truth import CROWD, IGNORE
from detmap.data.ids import Id, Ids, read_ids, required_id
from detmap.data.origin import Origin
from detmap.errors import InputError, shown, some

_BATCH = 1024  # dicts that stay in the CPU's cache while each field is fetched


class Record(NamedTuple):
    image: Id
    label: Id
    box: list[float]
    measure: float  # a result's score; an annotation's area, or NaN
    flags: int
    file: str | None


class Columns(NamedTuple):
    origin: Origin
    images: Ids
    classes: Ids
    boxes: np.ndarray
    measures: np.ndarray
    flags: np.ndarray
    files: Ids | None
    faults: Sequence[tuple[int, str]] = ()  # rows that could not be read, with their messages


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


def read_record(record: Any, annotations: bool, origin: Origin, row: int) -> Record:
    try:
        if not isinstance(record, Mapping):
            raise _Fault(f"expected an object with image_id, category_id and bbox, but found {shown(record)}.")
        image = required_id(_require(record, "image_id"), '"image_id"')
        label = required_id(_require(record, "category_id"), '"category_id"')
        box = _box(record)
        if annotations:
            area = math.nan if record.get("area") is None else _number(record["area"], '"area"')
            return Record(
                image, label, box, area, _flag(record, "iscrowd") * CROWD | _flag(record, "ignore") * IGNORE, None
            )
        file = record.get("file_name")
        score = _number(_require(record, "score"), '"score"')
        if not math.isfinite(score):
            raise _Fault(UNRANKABLE.format(score))
        return Record(image, label, box, score, 0, file if isinstance(file, str) else None)
    except (_Fault, InputError) as fault:
        raise InputError(f"{origin.where(row)}: {fault}") from None


def _plain_batch(records: Sequence[Any], annotations: bool) -> tuple[Any, ...]:
    """Fetch each field for many records at once. This raises on anything but the plainest of them."""
    boxes = list(map(itemgetter("bbox"), records))
    if set(map(len, boxes)) != {4} or not set(map(type, boxes)) <= {list, tuple, np.ndarray}:
        raise TypeError
    count, flags = len(records), bytes(len(records))
    if annotations:
        measures: Any = [record.get("area", math.nan) for record in records]
        crowds, ignores = ([record.get(key, 0) for record in records] for key in ("iscrowd", "ignore"))
        if not {*crowds, *ignores} <= {0, 1}:
            raise TypeError
        flags = bytes([CROWD * crowd | IGNORE * ignore for crowd, ignore in zip(crowds, ignores, strict=True)])
    else:
        measures = map(itemgetter("score"), records)
    files = [record.get("file_name") for record in records] if not annotations and "file_name" in records[0] else []
    return (
        map(itemgetter("image_id"), records),
        map(itemgetter("category_id"), records),
        struct.pack(f"{4 * count}d", *chain.from_iterable(boxes)),
        struct.pack(f"{count}d", *measures),
        flags,
        files,
    )


def _careful_batch(records: Sequence[Any], annotations: bool, origin: Origin, first: int) -> tuple[Any, ...]:
    rows = [read_record(record, annotations, origin, row) for row, record in enumerate(records, first)]
    images, labels, boxes, measures, flags, files = zip(*rows, strict=True)
    return images, labels, np.array(boxes).tobytes(), np.array(measures).tobytes(), bytes(flags), files


def columns_from_dicts(records: Sequence[Any], annotations: bool, name: str) -> Columns:
    origin = RecordOrigin(name, "coco", records)
    images: list[Any] = []
    labels: list[Any] = []
    files: list[Any] = []
    boxes, measures, flags = (
        memory.empty((len(records), 4)),
        memory.empty(len(records)),
        np.empty(len(records), np.uint8),
    )
    for first in range(0, len(records), _BATCH):
        rows = slice(first, first + _BATCH)
        try:
            batch = _plain_batch(records[rows], annotations)
            batch_images, batch_labels = list(batch[0]), list(batch[1])
        except (KeyError, IndexError, TypeError, ValueError, AttributeError, OverflowError, struct.error):
            batch = _careful_batch(records[rows], annotations, origin, first)
            batch_images, batch_labels = batch[:2]
        images += batch_images
        labels += batch_labels
        files += batch[5]
        boxes[rows], measures[rows] = np.frombuffer(batch[2]).reshape(-1, 4), np.frombuffer(batch[3])
        flags[rows] = np.frombuffer(batch[4], np.uint8)
    every_file = len(files) == len(records) and set(map(type, files)) == {str}
    return Columns(
        origin,
        read_ids(images, '"image_id"', len(records), origin),
        read_ids(labels, '"category_id"', len(records), origin),
        boxes,
        measures,
        flags,
        read_ids(files, '"file_name"', len(records), origin) if every_file else None,
    )
