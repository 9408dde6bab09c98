"""Open Images: boxes, verified labels and predictions as CSV, and the class hierarchy as JSON."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from detmap.base.errors import InputError, shown
from detmap.data.detections import Detections
from detmap.data.ground_truth import GroundTruth, ImageLabels
from detmap.data.ids import Catalog, read_ids
from detmap.data.origin import Origin
from detmap.formats.csv_tables import table_rows
from detmap.formats.fields import required_number
from detmap.formats.files import read_text
from detmap.formats.json_document import Document
from detmap.formats.named_boxes import NamedBoxes, as_flag
from detmap.kernels.flags import VERIFIED

_EDGES = ("XMin", "YMin", "XMax", "YMax")
Relatives = dict[str, list[str]]


def _box_rows(
    path: str, required: tuple[str, ...], optional: tuple[str, ...]
) -> Iterator[tuple[int, str, str, list[float], str]]:
    for line, (image, label, *cells) in table_rows(
        read_text(path), path, ("ImageID", "LabelName", *_EDGES, *required), optional
    ):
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
                f'{path}: each node needs a "LabelName" and may have a "Subcategory" list, unlike {shown(node)}.'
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
    boxes = NamedBoxes(path)
    for line, image, label, box, group in _box_rows(path, (), ("IsGroupOf",)):
        if max(box) > 1.5:
            raise InputError(f"{path}, line {line}: Open Images boxes are fractions from 0 to 1, not {shown(box)}.")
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
    truth = boxes.ground_truth({image: image for image in (*boxes.images, *images)}, box_format="xyxyn")

    def positions(catalog: Catalog, names: list[str]) -> np.ndarray:
        return catalog.locate(read_ids(names, "name", len(names), Origin(path)))

    label_at = positions(truth.classes, labels)
    has_boxes = label_at >= 0  # any other class has no AP
    verdicts = np.full(np.count_nonzero(has_boxes), VERIFIED, np.uint8)
    truth.protocol = "openimages"
    truth.image_labels = ImageLabels(positions(truth.images, images)[has_boxes], label_at[has_boxes], verdicts)
    return truth


def detections(path: str, box_format: str | None) -> Detections:
    boxes = NamedBoxes(path)
    for line, image, label, box, score in _box_rows(path, ("Score",), ()):
        boxes.add((path, "line", line), image, label, box, required_number(score, f"{path}, line {line}", "Score"))
    return boxes.detections(box_format or "xyxyn")
