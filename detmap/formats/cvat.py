"""CVAT's XML, for images and for video."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from detmap.base.errors import InputError, counted, shown
from detmap.base.messages import Message, Remedy
from detmap.data.file_names import confined
from detmap.data.ground_truth import DatasetFacts, GroundTruth
from detmap.data.shape_values import written_column
from detmap.data.shapes import Skeleton, Written, empty_column
from detmap.formats.cvat_masks import OUTLINED, Segmentations, listed_numbers
from detmap.formats.cvat_skeletons import keypoints, point_names
from detmap.formats.extents import around_ellipse, around_points, around_turned_box
from detmap.formats.fields import as_number, required_number
from detmap.formats.four_corners import four_points, turned_corners, written_corners
from detmap.formats.layouts import TruthLayout, wanted_kind
from detmap.formats.named_boxes import NamedBoxes, as_flag
from detmap.formats.splits import chosen_subset
from detmap.geometry.shaped import BOXES

MOST_FRAMES = 5_000_000
_EDGES = ("xtl", "ytl", "xbr", "ybr")
_AREAS = ("box", "ellipse", *OUTLINED)


class Drawn(NamedTuple):
    image: str
    label: str
    group: str | None
    shape: Element


def _numbers(shape: Element, where: str, *names: str) -> list[float]:
    return [required_number(shape.get(name), where, name) for name in names]


def _degrees(shape: Element, where: str) -> float:
    return required_number(shape.get("rotation") or "0", where, "rotation")


def _four_corners(shape: Element, where: str) -> list[float]:
    if shape.tag == "polygon":
        return four_points(listed_numbers(shape, "points", where).tolist(), where)
    if shape.tag != "box":
        raise InputError(f"its <{shape.tag}> is no rotated box. Draw it as a box, or remove it.", BOXES, where=where)
    return turned_corners(_numbers(shape, where, *_EDGES), _degrees(shape, where))


def _corners(shape: Element, where: str) -> list[float]:
    """The box that encloses a shape."""
    numbers = partial(_numbers, shape, where)
    if shape.tag == "polygon":
        return around_points(listed_numbers(shape, "points", where).tolist())
    if shape.tag == "mask":
        left, top, width, height = numbers("left", "top", "width", "height")
        return [left, top, left + width, top + height]
    degrees = _degrees(shape, where)
    if shape.tag == "ellipse":
        x, y, across, down = numbers("cx", "cy", "rx", "ry")
        return around_ellipse(x, y, across, down, degrees)
    return around_turned_box(numbers(*_EDGES), degrees)


def _frame_name(number: str | None, path: str) -> str:
    return f"frame_{required_number(number, path, 'a frame number'):06.0f}"


def _shapes(root: Element, path: str) -> Iterator[Drawn]:
    for image in root.iterfind("image"):
        yield from (
            Drawn(image.get("name", ""), shape.get("label", ""), shape.get("group_id"), shape) for shape in image
        )
    for track in root.iterfind("track"):
        for shape in track:
            if shape.get("frame") and not as_flag(shape.get("outside"), path, "outside"):
                yield Drawn(_frame_name(shape.get("frame"), path), track.get("label", ""), track.get("group_id"), shape)


def _objects(drawn: list[Drawn], tags: tuple[str, ...], joins_groups: bool) -> Iterable[tuple[int, list[Drawn]]]:
    """The number of each object's first shape, and its shapes with these tags."""
    objects: dict[object, tuple[int, list[Drawn]]] = {}
    for number, item in enumerate(drawn, 1):
        if item.shape.tag in tags:
            is_grouped = joins_groups and item.group not in (None, "", "0")
            key = (item.image, item.label, item.group) if is_grouped else number
            objects.setdefault(key, (number, []))[1].append(item)
    return objects.values()


def _flag(shapes: list[Element], name: str, where: str) -> bool:
    attributes = (item for shape in shapes for item in shape.iterfind("attribute"))
    return any(
        as_flag(item.text, where, name) for item in attributes if item.get("name", "").lower().replace("_", "") == name
    )


def _images(root: Element, path: str) -> dict[str, list[float]]:
    """Each image's size, by name."""
    if root.find("track") is not None:
        if len(root.findall("meta//task")) > 1:
            raise InputError(
                f"{path} holds the tracks of several tasks, whose frames share names. Export each task on its own."
            )
        size = [as_number(root.findtext(f"meta//original_size/{side}") or "") or 0 for side in ("width", "height")]
        first, last = (
            required_number(root.findtext(f"meta//{end}"), path, f"<{end}>") for end in ("start_frame", "stop_frame")
        )
        stride = re.search(r"step=([1-9]\d{0,8})", root.findtext("meta//frame_filter") or "")
        if not 0 <= first <= last <= MOST_FRAMES:
            raise InputError(f"the frames must be numbered between 0 and {MOST_FRAMES:,}.", where=path)
        frames = range(int(first), int(last) + 1, int(stride[1]) if stride else 1)
        return {_frame_name(str(frame), path): size for frame in frames}
    sizes: dict[str, list[float]] = {}
    for image in root.iterfind("image"):
        if (name := image.get("name", "")) in sizes:
            raise InputError(f"{path} has two images named {shown(name)}. Export each task on its own.")
        sizes[name] = [as_number(image.get(side, "")) or 0 for side in ("width", "height")]
    return sizes


def _keep_subset(root: Element, subset: str) -> None:
    root[:] = [element for element in root if element.get("subset", subset) == subset]
    for tasks in root.findall("meta//tasks"):
        tasks[:] = [task for task in tasks if task.findtext("subset", subset) == subset]


def ground_truth(path: str, root: Element, layout: TruthLayout) -> GroundTruth:
    """A project's export holds all its subsets in one file."""
    split, kind = layout.split, wanted_kind(layout.geometry)
    subsets = list(dict.fromkeys(filter(None, (element.get("subset") for element in root))))
    subset, notes = chosen_subset(subsets, split, path), list[str | Message]()
    if subset is not None:
        _keep_subset(root, subset)
        if split is None:
            notes.append(
                Message(f"Only the subset {shown(subset)} was scored.", (Remedy("split", "all", "for every image"),))
            )
    boxes, masks, sizes, drawn = NamedBoxes(path), Segmentations(), _images(root, path), list(_shapes(root, path))
    for_poses = kind == "keypoints" and any(item.shape.tag == "skeleton" for item in drawn)
    tags, skeletons = (("skeleton",), point_names(root)) if for_poses else (_AREAS, {})
    skipped, points = Counter(item.shape.tag for item in drawn if item.shape.tag not in tags), []
    has_masks, groups = any(item.shape.tag in OUTLINED for item in drawn), 0
    for number, parts in _objects(drawn, tags, kind == "mask"):
        image, label, shapes = parts[0].image, parts[0].label, [part.shape for part in parts]
        where = f"{path}, image {shown(image)}"
        if len(parts) > 1:
            groups += 1
        flags = (_flag(shapes, name, where) for name in ("iscrowd", "difficult"))
        if for_poses:
            pose = keypoints(shapes[0], skeletons.get(label.strip(), []), where)
            if not (seen := [value for x, y, mark in pose if mark for value in (x, y)]):
                continue  # it has left the frame
            points.append([value for point in pose for value in point])
        # A group's own box comes from its mask.
        box = around_points(seen) if for_poses else _corners(shapes[0], where)
        boxes.add((where, "shape", number), image, label.strip(), box, *flags)
        if kind == "rotated":
            points.append(_four_corners(shapes[0], boxes.origin.where(-1)))
        elif kind == "mask":
            masks.add(shapes, sizes.get(image, [0, 0]), boxes.origin.where(-1))
    if groups:
        notes.append(f"Grouped shapes with one label were scored as one object: {counted(groups, 'group')}.")
    listed = (
        label for label in root.iterfind("meta//labels/label[name]") if not (for_poses and label.findtext("parent"))
    )
    labels = dict.fromkeys(label.findtext("name", "").strip() for label in listed)
    if counts := ", ".join(f"{count:,} <{tag}>" for tag, count in skipped.items()):
        reason = "are no skeletons" if for_poses else "have no area, and so no box,"
        notes.append(f"Labelled shapes that {reason} were left out: {counts}.")
    is_turned = any(item.shape.tag == "box" and item.shape.get("rotation") for item in drawn)
    facts = DatasetFacts(
        images={name: name for name in sizes},
        classes=list(labels) or None,
        image_sizes=sizes,
        image_paths={name: os.path.join(os.path.dirname(path), "images", confined(name)) for name in sizes},
        unscored_shapes=frozenset(kind for kind, is_held in (("mask", has_masks), ("rotated", is_turned)) if is_held),
        notes=tuple(notes),
        other_splits=tuple(name for name in subsets if subset not in (None, name)),
    )
    written = None
    if kind == "mask":
        written = Written("mask", {"segmentation": masks.column()}, boxes.origin)
    elif kind == "rotated" and (is_turned or has_masks or not points):
        written = written_corners(np.array(points).reshape(-1, 8), boxes.origin)
    elif for_poses:
        columns = {
            "keypoints": written_column(points, "points", boxes.origin),
            "num_keypoints": empty_column(len(points)),
        }
        written, names = Written("keypoints", columns, boxes.origin), next(iter(skeletons.values()), [])
        facts = facts._replace(skeleton=Skeleton(len(names), names=tuple(names)))
    return boxes.ground_truth(facts, written=written)
