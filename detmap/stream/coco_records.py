"""Between per-image entries and COCO's records, in torchmetrics' conventions."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from detmap.api import pipeline
from detmap.api.options import Options, RuleChoices
from detmap.geometry import geometry_named
from detmap.kernels.flags import CROWD
from detmap.stream.batch import Batch, ImageRows
from detmap.stream.sides import sides_of
from detmap.stream.sizes import TargetSpace

Record = dict[str, Any]


def without_inverted(batch: Batch) -> Batch:
    """An inverted box overlaps nothing, just like one without a size."""

    def sound(rows: ImageRows) -> ImageRows:
        labels, boxes, *rest = rows.columns
        is_inverted = (boxes[:, 2:] < 0).any(axis=1, keepdims=True)
        return rows._replace(columns=(labels, np.where(is_inverted, 0.0, boxes), *rest))

    return batch._replace(found=sound(batch.found), objects=sound(batch.objects))


def records_of(batch: Batch) -> tuple[list[Record], list[Record]]:
    """The predictions' and the targets'. Images are numbered in order of arrival."""
    geometry = geometry_named(batch.kind)
    options = Options(rules=RuleChoices(geometry=geometry.name, size_by=None if batch.kind == "box" else "mask"))
    sides = sides_of(without_inverted(batch._replace(ids=None)), {}, TargetSpace())
    scene = pipeline.match(sides, options._replace(on_suspicion="skip"))[0].scene

    def records(rows: ImageRows, table: Any, **columns: np.ndarray) -> list[Record]:
        labels, boxes = rows.columns[:2]
        areas = table.boxes[:, 2:].prod(axis=1) if table.areas is None else table.areas
        columns |= {"id": np.arange(len(labels)) + 1, "image_id": table.image, "category_id": labels, "area": areas}
        if not np.isnan(boxes).any():
            columns["bbox"] = boxes
        listed = zip(*(column.tolist() for column in columns.values()), strict=True)
        return [
            dict(zip(columns, row, strict=True), **geometry.record_fields(table, at)) for at, row in enumerate(listed)
        ]

    scores, crowds = batch.found.columns[2], (batch.objects.columns[3] & CROWD > 0).astype(int)
    return (
        records(batch.found, scene.found, score=scores, iscrowd=np.zeros(len(scores), int)),
        records(batch.objects, scene.objects, iscrowd=crowds),
    )


def entries_of(found: Any, truth: Any, iou_types: Sequence[str]) -> list[list[dict[str, np.ndarray]]]:
    """Both sides of two `COCO` objects, for each image that has objects."""

    def entry(records: list[Any], fields: Mapping[str, tuple[str, type]]) -> dict[str, np.ndarray]:
        fields = {"labels": ("category_id", np.int32), **fields}
        if "bbox" in iou_types:
            fields["boxes"] = ("bbox", np.float32)
        columns: Record = {
            key: np.array([row[name] for row in records], dtype) for key, (name, dtype) in fields.items()
        }
        if "segm" in iou_types:
            columns["masks"] = np.array([truth.annToMask(row) for row in records], np.uint8)
        return columns

    images = dict.fromkeys(row["image_id"] for row in truth.dataset["annotations"])
    sides: list[tuple[Any, dict[str, tuple[str, type]]]] = [
        (found, {"scores": ("score", np.float32)}),
        (truth, {"iscrowd": ("iscrowd", np.int32), "area": ("area", np.float32)}),
    ]
    return [[entry(side.imgToAnns.get(image, []), fields) for image in images] for side, fields in sides]
