"""Pick the reader for a path or an object. Each reader is imported only when it is needed."""

import os
from collections.abc import Mapping
from typing import Any

from detmap.data.boxes import checked_format
from detmap.data.detections import Detections
from detmap.data.ground_truth import GroundTruth
from detmap.errors import InputError, shown
from detmap.formats import coco
from detmap.formats.files import read_padded
from detmap.formats.json_document import Document
from detmap.formats.lists import read_lines


def load_ground_truth(source: Any, *, split: str | None = None, threads: int | None = None) -> GroundTruth:
    """Read ground truth once, to score against many times."""
    if isinstance(source, GroundTruth):
        return source
    if isinstance(source, Mapping):
        return coco.ground_truth(source, "the ground truth")
    path = os.fspath(source)
    return coco.ground_truth(coco.parse(Document(read_padded(path, threads), path), True, threads), path)


def load_detections(
    source: Any, *, box_format: str | None = None, score_column: str | None = None, threads: int | None = None
) -> Detections:
    if isinstance(source, Detections):
        return source
    if isinstance(source, list | tuple | Mapping):
        return coco.detections(source, "the predictions", box_format)
    path = os.fspath(source)
    return coco.detections(coco.parse(Document(read_padded(path, threads), path), False, threads), path, box_format)


def read_class_names(path: str) -> list[str]:
    return read_lines(path)
