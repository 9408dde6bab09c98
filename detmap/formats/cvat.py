"""CVAT's XML, for images and for video."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from detmap.base.errors import InputError, shown
from detmap.base.messages import Message, Remedy
from detmap.data.file_names import confined
from detmap.data.ground_truth import DatasetFacts, GroundTruth
from detmap.formats.extents import around_ellipse, around_points, around_turned_box
from detmap.formats.fields import as_number, required_number
from detmap.formats.named_boxes import NamedBoxes, as_flag
from detmap.formats.splits import chosen_subset

MOST_FRAMES = 5_000_000


def _corners(shape: Element, where: str) -> list[float] | None:
    """The box that encloses a shape; None for a shape that covers no area."""

    def numbers(*names: str) -> list[float]:
        return [required_number(shape.get(name), where, name) for name in names]

    if shape.tag == "polygon":
        points = [required_number(part, where, "points") for part in re.split("[,;]", shape.get("points", ""))]
        return around_points(points)
    if shape.tag == "mask":
        left, top, width, height = numbers("left", "top", "width", "height")
        return [left, top, left + width, top + height]
    degrees = numbers("rotation")[0] if shape.get("rotation") else 0.0
    if shape.tag == "ellipse":
        x, y, across, down = numbers("cx", "cy", "rx", "ry")
        return around_ellipse(x, y, across, down, degrees)
    return around_turned_box(numbers("xtl", "ytl", "xbr", "ybr"), degrees) if shape.tag == "box" else None


def _frame_name(number: str | None, path: str) -> str:
    return f"frame_{required_number(number, path, 'a frame number'):06.0f}"


def _shapes(root: Element, path: str) -> Iterator[tuple[str, str, Element]]:
    for image in root.iterfind("image"):
        yield from ((image.get("name", ""), shape.get("label", ""), shape) for shape in image)
    for track in root.iterfind("track"):
        for shape in track:
            if shape.get("frame") and not as_flag(shape.get("outside"), path, "outside"):
                yield _frame_name(shape.get("frame"), path), track.get("label", ""), shape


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


def ground_truth(path: str, root: Element, split: str | None) -> GroundTruth:
    """A project's export holds all its subsets in one file."""
    subsets = list(dict.fromkeys(filter(None, (element.get("subset") for element in root))))
    subset, notes = chosen_subset(subsets, split, path), list[str | Message]()
    if subset is not None:
        _keep_subset(root, subset)
        if split is None:
            notes.append(
                Message(f"Only the subset {shown(subset)} was scored.", (Remedy("split", "all", "for every image"),))
            )
    boxes, skipped, sizes = NamedBoxes(path), Counter[str](), _images(root, path)
    for number, (image, label, shape) in enumerate(_shapes(root, path), 1):
        where = f"{path}, image {shown(image)}"
        if (box := _corners(shape, where)) is None:
            skipped[shape.tag] += 1
            continue
        attributes = {item.get("name", "").lower().replace("_", ""): item.text for item in shape.iterfind("attribute")}
        flags = (as_flag(attributes.get(name), where, name) for name in ("iscrowd", "difficult"))
        boxes.add((where, "shape", number), image, label.strip(), box, *flags)
    labels = dict.fromkeys((name.text or "").strip() for name in root.iterfind("meta//labels/label/name"))
    if counts := ", ".join(f"{count:,} <{tag}>" for tag, count in skipped.items()):
        notes.append(f"Labelled shapes that have no area, and so no box, were left out: {counts}.")
    facts = DatasetFacts(
        images={name: name for name in sizes},
        classes=list(labels) or None,
        image_sizes=sizes,
        image_paths={name: os.path.join(os.path.dirname(path), "images", confined(name)) for name in sizes},
        notes=tuple(notes),
        other_splits=tuple(name for name in subsets if subset not in (None, name)),
    )
    return boxes.ground_truth(facts)
