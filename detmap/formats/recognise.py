"""Pick the reader for a path or an object, from its name and content. A reader is imported when it is needed."""

import os
from collections.abc import Mapping
from typing import Any

from detmap.base.errors import InputError, reading, shown, some
from detmap.data.box_formats import checked_format
from detmap.data.detections import Detections
from detmap.data.ground_truth import GroundTruth
from detmap.formats.coco import dataset as coco
from detmap.formats.json_document import Document
from detmap.formats.layouts import RunLayout, TruthLayout, refuse_option

_TABLES = (".csv", ".tsv")


def _path(source: Any, expected: str) -> str:
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"Expected {expected}, not {shown(source)}.")
    if "\0" in (path := os.fsdecode(source)) or not path:
        raise InputError(f"{shown(path)} is not a path.")
    return path


def read_truth(source: Any, layout: TruthLayout, threads: int | None = None) -> GroundTruth:
    path = "" if isinstance(source, GroundTruth | Mapping) else _path(source, "a path, a COCO dict or a GroundTruth")
    suffix = "/" if os.path.isdir(path) else os.path.splitext(path)[1].lower()
    name = path or "the ground truth"
    if layout.box_format is not None:
        checked_format(layout.box_format)
    if suffix not in ("/", ".yaml", ".yml", ".xml"):
        refuse_option("split", layout.split, "only a data.yaml, a dataset's folder or a CVAT project has splits", name)
    extras = [None if extra is None else _path(extra, "a path") for extra in (layout.image_labels, layout.hierarchy)]
    if suffix in _TABLES:
        from detmap.formats import open_images

        refuse_option("box format", layout.box_format, "its columns say which edge is which", name)
        return open_images.ground_truth(path, *extras)
    if any(extras):
        raise InputError("Image labels and a hierarchy go with Open Images' CSV of boxes, which this is not.")
    if isinstance(source, GroundTruth):
        if layout.box_format != source.box_format:
            refuse_option("box format", layout.box_format, f"it was already read as {source.box_format}", source.name)
        return source
    if not path:
        return coco.ground_truth(source, name, layout.box_format)
    if suffix in ("/", ".yaml", ".yml", ".xml", ".txt"):
        from detmap.formats import on_disk

        return on_disk.ground_truth(path, suffix, layout)
    return coco.ground_truth(coco.parse(Document.read(path, threads), True, threads), path, layout.box_format)


def _results_in(path: str) -> str:
    """The JSON results in a run's folder, which YOLOv5 names after the weights. Any other path stays as it is."""
    if not os.path.isdir(path):
        return path
    with reading(path):
        names = sorted(name for name in os.listdir(path) if name.endswith("predictions.json") and name[0] != ".")
    if "predictions.json" in names:
        return os.path.join(path, "predictions.json")
    if len(names) > 1:
        raise InputError(f"{path} holds several runs' results: {some(names)}. Pass one of those files.")
    return os.path.join(path, *names) if names else path


def read_predictions(source: Any, truth: GroundTruth, layout: RunLayout, threads: int | None = None) -> Detections:
    is_object = isinstance(source, Detections | list | tuple | Mapping)
    path = (
        ""
        if is_object
        else _results_in(_path(source, "a path, a list of result dicts, or arrays wrapped in detmap.Detections"))
    )
    if os.path.isdir(path) or path.lower().endswith(".txt"):
        from detmap.formats import on_disk

        return on_disk.detections(path, layout, truth.keypoint_values)
    refuse_option("score column", layout.score_column, "the scores go by name here", path or "the predictions")
    if isinstance(source, Detections):
        if layout.box_format not in (None, source.box_format):
            raise InputError(
                f"These Detections were built as {source.box_format}.", *source.origin.stating(layout.box_format)
            )
        return source
    if is_object:
        return coco.detections(source, "the predictions", layout.box_format)
    if path.lower().endswith(_TABLES):
        from detmap.formats import open_images

        return open_images.detections(path, layout)
    return coco.detections(coco.parse(Document.read(path, threads), False, threads), path, layout.box_format)
