"""Ultralytics' NDJSON dataset: a line for the dataset, and one for each image. Its URLs are never opened."""

import re
from typing import Any

import numpy as np

from detmap.base.errors import InputError, shown, some
from detmap.data.ground_truth import GroundTruth
from detmap.formats.drawn_objects import finite, loaded_json, written_by
from detmap.formats.files import read_text
from detmap.formats.layouts import TruthLayout
from detmap.formats.splits import chosen_subset
from detmap.formats.yolo import labels
from detmap.formats.yolo.description import description_of
from detmap.formats.yolo.discovery import Dataset, Sample

_LINE_END = re.compile(r"\r\n?|\n")
_KEYS = {"detect": "boxes", "segment": "segments", "pose": "pose", "obb": "obb"}


def _label_text(annotations: dict[str, Any], task: str, where: str) -> bytes:
    """As the image's label file would hold it."""
    keys = [key for key, rows in annotations.items() if rows]
    if len(keys) > 1 and _KEYS[task] not in keys:
        raise InputError(f"its annotations are {some(keys)}, and none is {shown(_KEYS[task])}.", where=where)
    rows = annotations[_KEYS[task] if _KEYS[task] in keys else keys[0]] if keys else []
    if not all(isinstance(row, list) for row in rows):
        raise InputError("each annotation must be a list of a class and its coordinates.", where=where)
    return "\n".join(" ".join(map(repr, finite(*row))) for row in rows).encode()


def ground_truth(path: str, layout: TruthLayout) -> GroundTruth:
    lines = [(number, line) for number, line in enumerate(_LINE_END.split(read_text(path)), 1) if line.strip()]
    header = loaded_json(lines[0][1], path, lines[0][0], parse_int=str, parse_float=str)  # as YAML's values are read
    if (task := str(header.get("task") or "detect")) not in _KEYS:
        raise InputError(f"its task is {shown(task)}, which has no objects to detect.", where=path)
    given = {key: value for key, value in header.items() if value}
    description = description_of(given | {"names": header.get("class_names")}, path)
    images = []
    for number, line in lines[1:]:
        record, where = loaded_json(line, path, number), f"{path}, line {number}"
        with written_by("Ultralytics", record, where):
            if record.get("type", "image") != "image":
                raise InputError(f"its type is {shown(record['type'])}, but an image belongs here.", where=where)
            images.append((where, str(record.get("split") or ""), record))
    subsets = list(dict.fromkeys(split for _, split, _ in images if split))
    subset, entries, texts, sizes = chosen_subset(subsets, layout.split, path), [], {}, []
    for where, split, record in images:
        if subset in (None, split):
            with written_by("Ultralytics", record, where):
                entries.append(Sample(record["file"].replace("\\", "/"), None, label := f"{where}: its annotations"))
                texts[label] = _label_text(record.get("annotations") or {}, task, where)
                sizes.append(finite(record.get("width") or 0, record.get("height") or 0))
    if not entries:
        raise InputError(f"{path} lists no images. Export it again.")
    others = tuple(name for name in subsets if subset not in (None, name))
    dataset = Dataset(entries, [], [], description, others)
    return labels.ground_truth(dataset, path, layout, texts.__getitem__, np.array(sizes))
