"""Darknet's own files: the `.data` that describes a dataset, and `result.json`."""

import os
import re

import numpy as np

from detmap.base.errors import InputError, shown
from detmap.base.messages import Remedy
from detmap.data.detections import DetectionColumns, Detections, RunFacts, detections_from
from detmap.data.ground_truth import GroundTruth
from detmap.data.ids import Catalog
from detmap.formats.drawn_objects import finite, loaded_json, written_by
from detmap.formats.fields import LineOrigin, as_number
from detmap.formats.files import read_text
from detmap.formats.layouts import RunLayout, TruthLayout, refuse_option
from detmap.formats.lists import read_lines
from detmap.formats.splits import split_names
from detmap.formats.yolo import discovery, labels
from detmap.formats.yolo.description import Description

_FILE_NAME = re.compile(r'("filename"\s*:\s*")([^"\n]*)')
_ESCAPED = re.compile(r"(?:[^\\]|\\[\\/]|\\u[0-9a-fA-F]{4})*+")
_BOX_KEYS = ("center_x", "center_y", "width", "height")


def _located(given: str, key: str, path: str) -> tuple[str, str]:
    """A file and the folder that Darknet ran in. A moved dataset has leading folders that are not here."""
    parts, folder = given.replace("\\", "/").split("/"), os.path.dirname(os.path.abspath(path))
    above = os.path.dirname(folder)
    places = [(base, "/".join(parts)) for base in (above, folder, os.path.dirname(above), "")]
    places += [(base, "/".join(parts[first:])) for first in range(1, len(parts)) for base in (folder, above)]
    for base, tail in places:
        if os.path.isfile(file := os.path.join(base, tail)):
            return file, base
    raise InputError(f"its {key} file {shown(given)} is not there. Correct that path.", where=path)


def ground_truth(path: str, layout: TruthLayout) -> GroundTruth:
    pairs = (line.partition("=") for line in read_lines(path) if line[0] not in "#;")
    settings = {key.strip().lower(): value.strip() for key, _, value in pairs if value.strip()}
    split = (layout.split or "valid").lower()
    key = next((key for key in split_names(settings) if key == split or key[:3] == split[:3] == "val"), None)
    if key is None:
        offered = (Remedy("split", name) for name in split_names(settings))
        raise InputError(f"{path} has no {shown(split)} list.", *offered)
    names = read_lines(_located(settings["names"], "names", path)[0]) if "names" in settings else None
    if names is not None and as_number(settings.get("classes", "")) not in (None, len(names)):
        cause = f"classes is {shown(settings['classes'])}, but there are {len(names)} names. Make them agree."
        raise InputError(cause, where=path)
    dataset = discovery.from_list(*_located(settings[key], key, path), Description(names, None))
    others = split_names(name for name in settings if settings[name] != settings[key])
    return labels.ground_truth(dataset._replace(other_splits=others), path, layout)


def _with_slashes(match: re.Match[str]) -> str:
    """Darknet prints a Windows path without escaping it."""
    return match[0] if _ESCAPED.fullmatch(match[2]) else match[1] + match[2].replace("\\", "/")


def detections(path: str, layout: RunLayout) -> Detections:
    refuse_option("box format", layout.box_format, "its keys say what each number is", path)
    origin, images, classes, values, names = LineOrigin(path, "yolo"), [], [], [], dict[int, str]()
    seen = set[str]()
    for number, frame in enumerate(loaded_json(_FILE_NAME.sub(_with_slashes, read_text(path)), path), 1):
        with written_by("Darknet", frame, where := f"{path}, frame {number}"):
            if not (image := frame.get("filename", "").strip()):
                raise InputError('it has no "filename", as for a video. Run Darknet on a list of images.', where=where)
            if image in seen:
                raise InputError(f"{shown(image)} has an earlier entry too. Remove one of them.", where=where)
            seen.add(image)
            for place, found in enumerate(frame["objects"], 1):
                origin.places.append((where, "object", place))
                images.append(image)
                classes.append(found["class_id"])
                box = found["relative_coordinates"]
                values.append(finite(*(box[key] for key in _BOX_KEYS), found["confidence"]))
                if found.get("name") and names.setdefault(found["class_id"], str(found["name"])) != str(found["name"]):
                    raise InputError("its class_id has another name earlier. Keep one run.", where=origin.where(-1))
    table = np.array(values, np.float64).reshape(-1, 5)
    facts = RunFacts(class_list=Catalog(list(names), list(names.values())) if names else None)
    return detections_from(origin, DetectionColumns(images, classes, table[:, :4], table[:, 4], "cxcywhn"), facts)
