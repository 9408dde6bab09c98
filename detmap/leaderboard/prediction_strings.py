"""Kaggle's CSV: one row for each image, with all its boxes in one cell."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from detmap.base.errors import MOST_FAULTS, InputError, counted, shown
from detmap.base.messages import Fault, Message
from detmap.data.ids import Ids, loosely, read_ids
from detmap.data.origin import Origin
from detmap.formats.coco.records import Columns
from detmap.formats.fields import as_number
from detmap.formats.files import check_count

LARGEST_IMAGE_TEXT = 16 << 20
_BOX_FIELDS = {
    "xyxy": ("xmin", "ymin", "xmax", "ymax"),
    "xywh": ("x", "y", "width", "height"),
    "cxcywh": ("cx", "cy", "width", "height"),
}


class CellLayout(NamedTuple):
    id_column: str
    prediction_column: str
    fields: tuple[str, ...]  # of one box, in order
    box_format: str
    empty: dict[str, str] | None  # the box that stands for none


def layout_of(settings: dict[str, Any], scored: bool = True) -> CellLayout:
    fields = tuple(map(str, settings.get("fields", ())))
    matching = [name for name, box in _BOX_FIELDS.items() if {*fields} - {"class", "score"} == {*box}]
    if not matching or len({*fields}) < len(fields) or (scored and "score" not in fields):
        boxes = "; or ".join(", ".join(box) for box in _BOX_FIELDS.values())
        raise InputError(f"fields must list one box's values in order: score, class if there are several, and {boxes}.")
    empty = settings.get("empty", "").split()
    if empty and len(empty) != len(fields):
        raise InputError(f"empty must have one value for each of the {len(fields)} fields.")
    if any(as_number(value) is None for value, part in zip(empty, fields, strict=False) if part != "class"):
        raise InputError("empty must have a number for each field but the class.")
    return CellLayout(
        settings.get("id_column", "image_id"),
        settings.get("prediction_column", "PredictionString"),
        fields,
        f"{matching[0]}n" if settings.get("normalised") else matching[0],
        dict(zip(fields, empty, strict=False)) or None,
    )


@dataclass
class _CellOrigin(Origin):
    lines: list[int] = field(default_factory=list)
    starts: list[int] = field(default_factory=lambda: [0])
    kept: Any = None  # each row's place among all boxes, placeholders included

    def where(self, row: int) -> str:
        box = row if self.kept is None else int(self.kept[row])
        cell = int(np.searchsorted(self.starts, box, "right")) - 1
        return f"{self.name}, line {self.lines[cell]}, box {box - self.starts[cell] + 1}"


def _numbers(tokens: list[str]) -> np.ndarray:
    try:
        return np.array(tokens, np.float64)
    except ValueError:
        if None in (values := list(map(as_number, tokens))):
            raise InputError(f"{shown(tokens[values.index(None)])} is not a number.") from None
        return np.array(values)


def _cell(text: str, layout: CellLayout) -> tuple[list[str], np.ndarray]:
    """The classes in a cell, and its other values by [box, field]."""
    tokens, width = text.split(), len(layout.fields)
    if len(tokens) % width:
        raise InputError(
            f"{counted(len(tokens), 'value')} do not divide into boxes of {width}: {' '.join(layout.fields)}."
        )
    if "class" not in layout.fields:
        return [], _numbers(tokens).reshape(-1, width)
    places = slice(layout.fields.index("class"), None, width)
    labels = tokens[places]
    del tokens[places]
    return labels, _numbers(tokens).reshape(-1, width - 1)


def read_cells(
    cells: Iterable[tuple[int, str, str]], name: str, layout: CellLayout, most: int
) -> tuple[Columns, dict[str, int]]:
    """From (line, image, text): the boxes, and each image's line. Without a class field, the class is 0."""
    origin, lines, faults = _CellOrigin(name, "coco"), dict[str, int](), list[Fault]()
    numeric = [part for part in layout.fields if part != "class"]
    codes, tables, vocabulary = [np.empty(0, np.int64)], [np.empty((0, len(numeric)))], dict[str, int]()
    for line, image, text in cells:
        check_count(name, len(lines), most)
        if len(text) > LARGEST_IMAGE_TEXT:
            raise InputError(
                f"past the limit of {LARGEST_IMAGE_TEXT >> 20} MiB for one image's detections.",
                where=f"{name}, line {line}",
            )
        try:
            if image in lines:
                raise InputError(
                    f"the image {shown(image)} has a row already, on line {lines[image]}. Put all its boxes in one row."
                )
            labels, table = _cell(text, layout)
        except InputError as error:
            faults.append((origin.starts[-1], Message(error.cause, where=f"{name}, line {line}")))
            if len(faults) == MOST_FAULTS:
                break
            if image in lines:
                continue
            labels, table = [], tables[0]
        lines[image] = line
        origin.lines.append(line)
        origin.starts.append(origin.starts[-1] + len(table))
        check_count(name, origin.starts[-1], most)
        codes.append(np.array([vocabulary.setdefault(label, len(vocabulary)) for label in labels], np.int64))
        tables.append(table)
    table = np.concatenate(tables)
    classes = (
        Ids(np.concatenate(codes), list(vocabulary))
        if "class" in layout.fields
        else Ids(np.zeros(len(table), np.int64))
    )
    box_fields = _BOX_FIELDS[layout.box_format.removesuffix("n")]
    boxes = table[:, [numeric.index(part) for part in box_fields]]
    scores = table[:, numeric.index("score")] if "score" in numeric else np.ones(len(table))
    image_codes = np.arange(len(lines)).repeat(np.diff(origin.starts))
    if layout.empty:
        is_empty = (boxes == _numbers([layout.empty[part] for part in box_fields])).all(axis=1)
        if "class" in layout.empty:
            is_empty &= np.array([loosely(label) == loosely(layout.empty["class"]) for label in vocabulary], bool)[
                classes.values
            ]
        origin.kept = kept = np.flatnonzero(~is_empty)
        image_codes, boxes, scores = image_codes[kept], boxes[kept], scores[kept]
        classes = read_ids(classes.to_array()[kept], "class", len(kept), origin)
    return Columns(
        origin, Ids(image_codes, list(lines)), classes, boxes, scores, np.empty(0, np.uint8), None, faults
    ), lines
