"""LabelMe and X-AnyLabeling: one JSON file for each image."""

import math
import posixpath
from typing import Any

from detmap.base.errors import InputError, counted, shown
from detmap.base.progress import tracked
from detmap.data.file_names import base_name, stem
from detmap.data.ground_truth import DatasetFacts, GroundTruth
from detmap.formats.drawn_objects import DrawnObjects, Outline, finite, loaded_json, ring_of, written_by
from detmap.formats.extents import around_ellipse, around_points
from detmap.formats.files import read_text
from detmap.formats.image_files import image_sizes
from detmap.formats.layouts import TruthLayout

_WITHOUT_AREA = ("point", "points", "line", "linestrip")
_REGION, _BACKGROUND = "__ignore__", "_background_"  # LabelMe's own labels, which are no classes
_NO_GROUP = ("None", "", "-1")


def _outline(shape_type: str, pairs: list[Any], where: str) -> Outline | None:
    points = finite(*(value for x, y in pairs for value in (x, y)))
    if shape_type in _WITHOUT_AREA or len(pairs) < (3 if shape_type == "polygon" else 2):
        return None
    if shape_type == "polygon":
        return Outline("polygon", [points])
    if shape_type in ("rotation", "oriented_rectangle"):
        return Outline("turned box", [points])
    if shape_type == "circle":
        radius = math.dist(points[:2], points[2:4])
        return Outline("ellipse", [around_ellipse(points[0], points[1], radius, radius, 0)])
    left, top, right, bottom = box = around_points(points)
    if shape_type == "rectangle":
        return Outline("box", [ring_of(box)])
    if shape_type == "mask":  # its points are its first and last pixels
        return Outline("bitmap", [[left, top, right + 1, bottom + 1]])
    raise InputError(f"the shape type {shown(shape_type)} is not read. Draw it as a rectangle or polygon.", where=where)


def _add_shapes(drawings: DrawnObjects, shapes: list[Any], path: str, image: str) -> int:
    """Gives the number of polygons that joined an earlier one of their group."""
    objects, joined = dict[object, tuple[int, str, Outline, bool]](), 0
    for number, shape in enumerate(shapes, 1):
        where = f"{path}, shape {number}"
        with written_by("LabelMe", shape, where):
            shape_type, group = str(shape.get("shape_type") or "polygon"), str(shape.get("group_id")).strip()
            label = "" if shape["label"] is None else str(shape["label"]).strip()
            key = (label, group) if shape_type == "polygon" and group not in _NO_GROUP else number
            if (outline := _outline(shape_type, shape["points"], where)) is None:
                drawings.skipped[shape_type] += 1
            elif label == _REGION:
                drawings.regions.append(((path, "shape", number), image, outline))
            elif label == _BACKGROUND:
                drawings.skipped[label] += 1
            elif key in objects:
                objects[key][2].rings.extend(outline.rings)
                joined += 1
            else:
                objects[key] = number, label, outline, shape.get("difficult") is True
    for number, label, outline, difficult in objects.values():
        drawings.add((path, "shape", number), image, label, outline, difficult)
    return joined


def holds_shapes(content: object) -> bool:
    return isinstance(content, dict) and "shapes" in content and "annotations" not in content


def ground_truth(
    name: str, files: dict[str, str], pictures: dict[str, str], layout: TruthLayout, other_splits: tuple[str, ...] = ()
) -> GroundTruth:
    """`files` maps each path to its image. `pictures` lie among them, and are background without a label file."""
    drawings, joined, others = DrawnObjects(name, layout), 0, 0
    names, sizes, paths = {image: image for image in pictures}, dict[str, list[float]](), dict(pictures)
    for path in tracked(list(files), f"Reading {name}"):
        image, content = files[path], loaded_json(read_text(path), path)
        if not holds_shapes(content):
            others += 1
            continue
        with written_by("LabelMe", content, path):
            joined += _add_shapes(drawings, content["shapes"], path, image)
            if all(size := finite(content.get("imageWidth") or 0, content.get("imageHeight") or 0)):
                sizes[image] = size
            if image not in pictures:  # imagePath goes stale when an image and its labels are renamed together
                stated = base_name(content.get("imagePath") or image)
                names[image] = posixpath.join(posixpath.dirname(image), stated)
    described = {stem(names[image]) for image in names.keys() - pictures.keys()}
    for image in pictures.keys() - files.values():
        if base_name(image) in described:  # by a label file with another name or folder
            del names[image], paths[image]
    unsized = [image for image in paths if image not in sizes]
    sizes |= zip(unsized, image_sizes([paths[image] for image in unsized]).tolist(), strict=True)
    notes = []
    if joined:
        notes.append(f"Polygons with one label and group_id are one object: {joined:,} joined another.")
    if others:
        notes.append(f"Passed over {counted(others, 'JSON file')} without LabelMe's shapes.")
    return drawings.ground_truth(
        DatasetFacts(names, None, sizes or None, image_paths=paths, notes=tuple(notes), other_splits=other_splits)
    )
