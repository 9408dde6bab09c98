"""Pick the reader for a path or an object, from its name and content. A reader is imported when it is needed."""

import os
from collections.abc import Mapping
from typing import Any

from detmap.base.errors import InputError, shown
from detmap.data.box_formats import checked_format
from detmap.data.detections import Detections
from detmap.data.ground_truth import GroundTruth
from detmap.formats.coco import dataset as coco
from detmap.formats.json_document import Document

_TABLES = (".csv", ".tsv")


def _path(source: Any, expected: str) -> str:
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"Expected {expected}, not {shown(source)}.")
    if "\0" in (path := os.fsdecode(source)) or not path:
        raise InputError(f"{shown(path)} is not a path.")
    return path


def load_ground_truth(
    source: Any,
    *,
    split: str | None = None,
    image_labels: Any = None,
    hierarchy: Any = None,
    threads: int | None = None,
) -> GroundTruth:
    """Read ground truth once, to score against many times.

    Args:
        source: COCO or LVIS JSON (or its dict), a YOLO `data.yaml` or labels folder, a folder of Pascal VOC
            XML or of named text rows, CVAT XML, or an Open Images CSV.
        split: which part of a `data.yaml` or a dataset's folder; `val` by default.
        image_labels: Open Images' CSV of verified labels.
        hierarchy: Open Images' class hierarchy, as JSON.

    Raises:
        InputError: if the input is broken or ambiguous.
    """
    path = "" if isinstance(source, GroundTruth | Mapping) else _path(source, "a path, a COCO dict or a GroundTruth")
    suffix = "/" if os.path.isdir(path) else os.path.splitext(path)[1].lower()
    if split is not None and suffix not in ("/", ".yaml", ".yml"):
        raise InputError(
            "--split picks a part of a data.yaml or of a dataset's folder, and this ground truth is neither."
        )
    if suffix in _TABLES:
        from detmap.formats import open_images

        return open_images.ground_truth(
            path, *(extra and _path(extra, "a path") for extra in (image_labels, hierarchy))
        )
    if image_labels is not None or hierarchy is not None:
        raise InputError(
            "--image-labels and --hierarchy go with Open Images' CSV of boxes, which this ground truth is not."
        )
    if not path:
        return source if isinstance(source, GroundTruth) else coco.ground_truth(source, "the ground truth")
    if suffix in ("/", ".yaml", ".yml", ".xml", ".txt"):
        from detmap.formats import on_disk

        return on_disk.ground_truth(path, suffix, split)
    return coco.ground_truth(coco.parse(Document.read(path, threads), True, threads), path)


def check_layout(box_format: str | None, score_column: str | None) -> None:
    if score_column not in (None, "first", "last"):
        raise InputError(f"score_column is {shown(score_column)}, but it must be first or last.")
    if box_format is not None:
        checked_format(box_format)


def load_detections(
    source: Any,
    *,
    box_format: str | None = None,
    score_column: str | None = None,
    keypoint_values: int | None = None,
    threads: int | None = None,
) -> Detections:
    """`keypoint_values` is the ground truth's, and tells pose rows from polygons."""
    check_layout(box_format, score_column)
    if isinstance(source, Detections):
        if box_format not in (None, source.box_format):
            raise InputError(
                f"These Detections were built as {source.box_format}. Pass box_format to Detections itself."
            )
        return source
    if isinstance(source, list | tuple | Mapping):
        return coco.detections(source, "the predictions", box_format)
    path = _path(source, "a path, a list of result dicts, or arrays wrapped in detmap.Detections")
    if os.path.isfile(saved := os.path.join(path, "predictions.json")):  # a run's folder
        path = saved
    if os.path.isdir(path) or path.lower().endswith(".txt"):
        from detmap.formats import on_disk

        return on_disk.detections(path, box_format, score_column, keypoint_values)
    if path.lower().endswith(_TABLES):
        from detmap.formats import open_images

        return open_images.detections(path, box_format)
    return coco.detections(coco.parse(Document.read(path, threads), False, threads), path, box_format)
