"""Open Images: boxes, verified labels and predictions as CSV, and the class hierarchy as JSON."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from detmap.base.errors import InputError, shown
from detmap.data.detections import Detections
from detmap.data.ground_truth import DatasetFacts, GroundTruth
from detmap.data.ids import read_ids
from detmap.data.origin import PREDICTION_FORMAT, Origin
from detmap.formats.csv_tables import column_key, first_rows, table_rows
from detmap.formats.fields import required_number
from detmap.formats.files import read_text
from detmap.formats.json_document import Document
from detmap.formats.layouts import RunLayout, refuse_option
from detmap.formats.named_boxes import NamedBoxes, as_flag
from detmap.kernels.flags import VERIFIED

_EDGES = ("XMin", "YMin", "XMax", "YMax")
Relatives = dict[str, list[str]]


def _box_rows(
    text: str, path: str, required: tuple[str, ...], optional: tuple[str, ...], background: list[str]
) -> Iterator[tuple[int, str, str, list[float], str]]:
    """An image whose row has no class and no box is added to `background`."""
    for line, (image, label, *cells) in table_rows(text, path, ("ImageID", "LabelName", *_EDGES, *required), optional):
        if image and not label and not any(cells[:4]):
            background.append(image)
            continue
        where = f"{path}, line {line}"
        yield (
            line,
            image,
            label,
            [required_number(cell, where, edge) for cell, edge in zip(cells, _EDGES, strict=False)],
            cells[4],
        )


def _hierarchy(path: str) -> tuple[Relatives, Relatives]:
    """Each class's ancestors and descendants. A class can have several parents, and the root is no class."""
    document = Document.read(path, 1)
    root, end = document.value(document.start)
    document.finish(end)
    ancestors, descendants = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)

    def visit(node: Any, above: tuple[str, ...], is_root: bool) -> None:
        if not (
            isinstance(node, dict)
            and isinstance(node.get("LabelName"), str)
            and isinstance(node.get("Subcategory", []), list)
        ):
            raise InputError(
                f'each node needs a "LabelName" and may have a "Subcategory" list, unlike {shown(node)}.', where=path
            )
        label = node["LabelName"]
        for parent in above:
            ancestors[label].add(parent)
            descendants[parent].add(label)
        for below in node.get("Subcategory", []):
            visit(below, () if is_root else (*above, label), False)

    visit(root, (), True)
    up, down = (
        {label: sorted(others - {label}) for label, others in table.items()} for table in (ancestors, descendants)
    )
    return up, down


def ground_truth(path: str, image_labels: str | None, hierarchy: str | None) -> GroundTruth:
    ancestors, descendants = ({}, {}) if hierarchy is None else _hierarchy(hierarchy)
    boxes, background = NamedBoxes(path), list[str]()
    for line, image, label, box, group in _box_rows(read_text(path), path, (), ("IsGroupOf",), background):
        if max(box) > 1.5:
            raise InputError(
                f"Open Images boxes are fractions from 0 to 1, not {shown(box)}. Divide by the image's size.",
                where=f"{path}, line {line}",
            )
        is_group = as_flag(group, f"{path}, line {line}", "IsGroupOf")
        for kind in (label, *ancestors.get(label, ())):
            boxes.add((path, "line", line), image, kind, box, is_group, False)
    images, labels = list[str](), list[str]()
    if image_labels is not None:
        for line, (image, label, sign) in table_rows(
            read_text(image_labels), image_labels, ("ImageID", "LabelName", "Confidence")
        ):
            is_present = as_flag(sign, f"{image_labels}, line {line}", "Confidence")
            labels += (label, *(ancestors if is_present else descendants).get(label, ()))
            images += [image] * (len(labels) - len(images))
    verified_images, verified_classes = (
        read_ids(names, "name", len(names), Origin(path)) for names in (images, labels)
    )
    facts = DatasetFacts(
        images={image: image for image in (*boxes.images, *images, *background)},
        protocol="openimages",
        verified=None
        if image_labels is None
        else (verified_images, verified_classes, np.full(len(labels), VERIFIED, np.uint8)),
    )
    return boxes.ground_truth(facts, "xyxyn")


def detections(path: str, layout: RunLayout) -> Detections:
    if layout.box_format not in ("xyxy", "xyxyn"):  # the unit is still open
        refuse_option("box format", layout.box_format, "its columns say which edge is which", path)
    boxes = NamedBoxes(path, PREDICTION_FORMAT)
    text = read_text(path)
    names = {column_key(cell) for cells in first_rows(text) for cell in cells}
    column = "Confidence" if "confidence" in names and "score" not in names else "Score"
    for line, image, label, box, score in _box_rows(text, path, (column,), (), []):
        boxes.add((path, "line", line), image, label, box, required_number(score, f"{path}, line {line}", column))
    found = boxes.detections(layout.box_format or "xyxyn")
    if column == "Confidence" and len(found) and (found.scores == 1).all() and not layout.no_scores:
        raise InputError(
            "its Confidence is always 1, as in Open Images' labels. The ground truth comes first, and predictions "
            "need their Score.",
            where=path,
        )
    return found
