"""Tell the labelling and training tools' own files by how they start. COCO's files cost one small read."""

import os
import re

from detmap.data.ground_truth import GroundTruth
from detmap.formats.files import Unpacked, decoded, read_start, read_text
from detmap.formats.layouts import TruthLayout, refuse_option

_LIST = re.compile(r"\s*\[\s*\{")
_DARKNET_SETTING = re.compile(r"(?:^|[\r\n])[ \t]*(classes|train|valid|names)[ \t]*=", re.IGNORECASE)
_DATASET_LINE = re.compile(r'\s*\{(?=[^\n]*"type"\s*:\s*"dataset")(?=[^\n]*"(class_names|task)")')
_LINE_OF_NAMES = re.compile(r'\s*\{\s*"class_names"')  # with sorted keys, the type may be far away


def _start(path: str) -> str:
    return decoded(read_start(path)) if isinstance(path, Unpacked) or os.path.isfile(path) else ""


def _has_key(start: str, *keys: str) -> bool:
    return any(re.search(rf'"{key}"\s*:', start) for key in keys if key in start)


def is_labelme(path: str) -> bool:
    return _is_labelme(_start(path))


def _is_labelme(start: str) -> bool:
    return start.lstrip().startswith("{") and _has_key(start, "shapes", "imageData", "imagePath")


def is_darknet_result(path: str) -> bool:
    start = _start(path)
    is_framed = _has_key(start, "frame_id", "relative_coordinates") and _has_key(start, "objects")
    return is_framed and bool(_LIST.match(start)) and not _has_key(start, "image_id")


def ground_truth(path: str, layout: TruthLayout) -> GroundTruth | None:
    """None if it is no such file."""
    start = _start(path)
    if not start.lstrip().startswith(("{", "[")) and len(_DARKNET_SETTING.findall(start)) > 1:
        from detmap.formats import darknet

        return darknet.ground_truth(path, layout)
    is_dataset = _DATASET_LINE.match(start) or (_LINE_OF_NAMES.match(start) and ".ndjson" in path.lower())
    if is_dataset and not _has_key(start, "images", "categories"):
        from detmap.formats.yolo import ndjson

        return ndjson.ground_truth(path, layout)
    if _LIST.match(start) and _has_key(start, "annotations", "completions") and _has_key(start, "result", "data"):
        from detmap.formats import label_studio

        refuse_option("split", layout.split, "a Label Studio export has no splits", path)
        return label_studio.ground_truth(path, layout)
    if _is_labelme(start) and not _has_key(start, "images", "categories", "annotations"):
        from detmap.formats import drawn_objects, labelme

        if labelme.holds_shapes(drawn_objects.loaded_json(read_text(path), path)):
            refuse_option("split", layout.split, "this file holds one image's labels", path)
            return labelme.ground_truth(path, {path: os.path.splitext(os.path.basename(path))[0]}, {}, layout)
    return None
