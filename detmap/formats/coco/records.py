"""The rules for one COCO result or annotation."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from detmap.base.errors import InputError, shown, some
from detmap.base.hints import Id
from detmap.base.messages import Fault, Remedy
from detmap.data.arrays import length_of
from detmap.data.box_formats import box_fault
from detmap.data.detections import NO_SCORES, unrankable
from detmap.data.ids import Ids, required_id
from detmap.data.origin import Origin
from detmap.data.shapes import Written, WrittenColumn
from detmap.geometry import geometry_named, shapes_in
from detmap.kernels.flags import CALLED_DIFFICULT, CROWD, IGNORE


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
    written: Written | None = None
    held_shapes: frozenset[str] = frozenset()  # by the first record
    is_turned: bool = False  # boxes were read that CVAT's rotation turns


class Wanted(NamedTuple):
    """What the records are, and which of their shapes are read."""

    annotations: bool
    geometry: str | None = "box"  # None for boxes, or for the one shape that they hold if they have no boxes
    deferred: bool = False  # shapes beside boxes are noted too, and a file's are decoded on first use
    further_keys: tuple[str, ...] = ()  # of the other kinds of shape that are noted
    no_scores: bool = False  # a result needs none, and its class may be a name alone

    def settled(self, first: Any) -> "Wanted":
        """By the first record."""
        if self.geometry is not None:
            return self
        held = shapes_in(first)
        if held and self.deferred:
            kind = "mask" if "mask" in held else min(held)  # pycocotools sizes a result by its mask first
            further = geometry_named("keypoints").record_keys if held >= {"mask", "keypoints"} else ()
            return self._replace(geometry=kind, further_keys=further)
        is_boxless = len(held) == 1 and not has_box(first)
        return self._replace(geometry=min(held) if is_boxless else "box")

    def may_be_turned(self, first: Any) -> bool:
        """Whether these are the boxes of a CVAT export, whose every record has attributes."""
        return self.annotations and not self.keys and isinstance(first, Mapping) and "attributes" in first

    @property
    def keys(self) -> tuple[str, ...]:
        return geometry_named(self.geometry or "box").record_keys + self.further_keys

    def written(self, columns: Mapping[str, WrittenColumn], boxes: np.ndarray, origin: Origin) -> Written:
        """Rows without a box get an empty one, in place."""
        boxes[is_boxless := np.isnan(boxes[:, 0])] = 0
        return Written(geometry_named(self.geometry or "box").kind, columns, origin, not is_boxless.any())


@dataclass
class RecordOrigin(Origin):
    """Rows count from 1. `records` lets a message give a record's own id."""

    records: Any = field(default=None, repr=False)

    def where(self, row: int) -> str:
        record = None if self.records is None else self.records[row]
        own_id = f" (id {shown(record['id'])})" if isinstance(record, Mapping) and "id" in record else ""
        return f"{self.name}, record {row + 1}{own_id}"


def _number(value: Any, name: str) -> float:
    try:
        return float(value)
    except OverflowError:
        return math.inf
    except (TypeError, ValueError, RuntimeError):
        raise InputError(f"{name} must be a number, not {shown(value)}.") from None


def has_box(record: Mapping[str, Any]) -> bool:
    box = record.get("bbox")
    return box is not None and length_of(box) not in (0, 5)


def _box(record: Mapping[str, Any], keys: tuple[str, ...]) -> list[float]:
    if not has_box(record):
        is_turned = length_of(record.get("bbox")) == 5
        if keys and (not is_turned or "bbox" in keys):
            return [math.nan] * 4
        if held := sorted(shapes_in(record)):
            cause = '"bbox" must be four numbers, not five.' if is_turned else 'it has no "bbox", but another shape.'
            raise InputError(cause, *(Remedy("geometry", kind) for kind in held))
    box = record.get("bbox")
    box = box.tolist() if box is not None and hasattr(box, "tolist") else box
    _require(record, "bbox")
    if not isinstance(box, list | tuple) or len(box) != 4:
        raise InputError(f'"bbox" must be a list of four numbers, not {shown(box)}.')
    values = [_number(value, 'each part of "bbox"') for value in box]
    if not all(map(math.isfinite, values)):
        raise InputError(box_fault(values, ""))
    return values


def _flag(record: Mapping[str, Any], key: str) -> bool:
    value = record.get(key)
    spelled = {"true": 1, "false": 0}.get(value.lower(), value) if isinstance(value, str) else value
    if (number := 0 if value is None else _number(spelled, f'"{key}"')) not in (0, 1):
        raise InputError(f'"{key}" must be 0 or 1, not {shown(value)}.')
    return bool(number)


def _is_called_difficult(record: Mapping[str, Any]) -> bool:
    """Most protocols never read it, so no value is refused. DOTA has 2 for an object that a tile cuts."""
    value = record.get("difficult", 0)
    try:
        return float(value) > 0
    except (TypeError, ValueError, OverflowError, RuntimeError):
        return str(value).lower() == "true"


def _require(record: Mapping[str, Any], key: str) -> Any:
    if record.get(key) is None:
        remedy = "Detections are ranked by it: save each one's confidence" if key == "score" else "Add it"
        cause = "is null" if key in record else f"is missing from its keys ({some(record, 8)})"
        raise InputError(
            f'"{key}" {cause}. {remedy} under exactly that name.', *([NO_SCORES] if key == "score" else [])
        )
    return record[key]


def text_under(record: Mapping[str, Any], key: str) -> str:
    return str(value) if isinstance(value := record.get(key), str) else ""


def read_record(record: Any, wanted: Wanted, origin: Origin, row: int) -> Record:
    try:
        if not isinstance(record, Mapping):
            raise InputError(f"expected an object with image_id, category_id and bbox, but found {shown(record)}.")
        image = required_id(_require(record, "image_id"), '"image_id"')
        is_named = record.get("category_id") is None and text_under(record, "category_name") and not wanted.annotations
        if is_named and not wanted.no_scores:
            _require(record, "score")  # its remedy mends both
        key = "category_name" if is_named and wanted.no_scores else "category_id"
        label = required_id(_require(record, key), f'"{key}"')
        box = _box(record, wanted.keys)
        if wanted.annotations:
            area = math.nan if record.get("area") is None else _number(record["area"], '"area"')
            flags = (CROWD if _flag(record, "iscrowd") else 0) | (IGNORE if _flag(record, "ignore") else 0)
            return Record(image, label, box, area, flags | (CALLED_DIFFICULT if _is_called_difficult(record) else 0))
        score = 1.0 if wanted.no_scores else _number(_require(record, "score"), '"score"')
        if not math.isfinite(score):
            raise InputError(unrankable(score))
        return Record(image, label, box, score, 0, text_under(record, "file_name"), text_under(record, "category_name"))
    except InputError as fault:  # the place is added only now, since it is costly to describe
        raise InputError(fault.cause, *fault.remedies, where=origin.where(row)) from None
