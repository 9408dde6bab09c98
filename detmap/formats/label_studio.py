"""Label Studio's JSON export: a list of tasks, whose regions are in percent of the image."""

import math
from collections import Counter
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from detmap.base.errors import InputError, counted, shown, some
from detmap.data.file_names import is_image, stem
from detmap.data.ground_truth import DatasetFacts, GroundTruth
from detmap.formats.drawn_objects import DrawnObjects, Outline, finite, loaded_json, ring_of, written_by
from detmap.formats.extents import around_ellipse
from detmap.formats.files import read_text
from detmap.formats.layouts import TruthLayout

_TOOL = "Label Studio"
_AREAS = ("rectangle", "polygon", "ellipse")


def _file_in(address: str) -> str:
    """Local storage has it in the query."""
    parts = urlsplit(address)
    return (parse_qs(parts.query).get("d") or [unquote(parts.path)])[0].replace("\\", "/").lstrip("/")


def _image_file(data: dict[str, Any], where: str) -> str:
    if isinstance(data.get("image"), str):
        return _file_in(data["image"])
    texts = [value for value in data.values() if isinstance(value, str)]
    if len(files := set(filter(is_image, map(_file_in, texts)))) != 1:
        raise InputError(
            f'its data must name one image, or have it under "image". Its keys: {some(data)}.', where=where
        )
    return files.pop()


def _outline(shape: str, value: dict[str, Any], size: list[float]) -> Outline:
    def pixels(*percents: Any) -> list[float]:
        return [percent * size[place % 2] / 100 for place, percent in enumerate(finite(*percents))]

    if shape == "polygon":
        return Outline("polygon", [pixels(*(percent for x, y in value["points"] for percent in (x, y)))])
    (x, y), (degrees,) = pixels(value["x"], value["y"]), finite(value.get("rotation") or 0)
    if shape == "ellipse":
        across, down = pixels(value["radiusX"], value["radiusY"])
        return Outline("ellipse", [around_ellipse(x, y, across, down, degrees)])
    ring, turn = ring_of([0, 0, *pixels(value["width"], value["height"])]), math.radians(degrees % 360)
    cosine, sine, corners = math.cos(turn), math.sin(turn), list[float]()
    for across, down in zip(ring[::2], ring[1::2], strict=True):  # it turns about its top left corner
        corners += x + across * cosine - down * sine, y + across * sine + down * cosine
    return Outline("turned box" if turn else "box", [corners])


def _add_regions(drawings: DrawnObjects, regions: list[Any], task: str, image: str) -> list[float] | None:
    """Gives the image's size, if a region has it."""
    # With a separate <Labels> tag, the class is in a second entry that has the region's id.
    apart = {region.get("id"): region["value"]["labels"] for region in regions if region["type"] == "labels"}
    size = None
    for number, region in enumerate(regions, 1):
        where, shape = f"{task}, region {number}", region["type"].removesuffix("labels")
        with written_by(_TOOL, region, where):
            if shape in _AREAS:
                size, value = finite(region["original_width"], region["original_height"]), region["value"]
                labels = value.get(f"{shape}labels") or value.get("labels") or apart.get(region.get("id")) or []
                if not isinstance(labels, list) or len(labels) != 1:
                    raise InputError(f"a region needs one label, but this has {shown(labels)}.", where=where)
                if min(size) <= 0:
                    raise InputError("its original_width and original_height must be above 0.", where=where)
                drawings.add((task, "region", number), image, str(labels[0]), _outline(shape, value, size), False)
            elif shape in ("brush", "bitmask", "magicwand", "videorectangle"):
                raise InputError(f"{shown(region['type'])} regions are not read. Convert them to COCO.", where=where)
            elif shape in ("keypoint", "vector"):
                drawings.skipped[region["type"]] += 1
    return size


def _standing(annotation: dict[str, Any]) -> tuple[bool, str]:
    return bool(annotation.get("ground_truth")), str(annotation.get("updated_at") or "")


def ground_truth(path: str, layout: TruthLayout) -> GroundTruth:
    drawings, tasks = DrawnObjects(path, layout), loaded_json(read_text(path), path)
    labelled, opinions = dict[str, tuple[str, Any]](), 0
    for number, task in enumerate(tasks, 1):
        with written_by(_TOOL, task, where := f"{path}, task {number}"):
            annotations = task.get("annotations") or task.get("completions") or []
            if live := [annotation for annotation in annotations if not annotation.get("was_cancelled")]:
                if (file := _image_file(task["data"], where)) in labelled:
                    raise InputError(f"an earlier task is for {shown(file)} too. Remove one of them.", where=where)
                labelled[file] = where, max(live, key=_standing)["result"]
                if len(live) > 1:
                    opinions += 1
    if not labelled:
        raise InputError(f"{path} has no annotated task. Submit the annotations in {_TOOL}, and export again.")
    stems = Counter(map(stem, labelled))
    names, sizes = dict[str, str](), dict[str, list[float]]()
    for file, (where, regions) in labelled.items():
        image = stem(file) if stems[stem(file)] == 1 else file
        names[image] = file
        with written_by(_TOOL, regions, where):
            if size := _add_regions(drawings, regions, where, image):
                sizes[image] = size
    unsized, known = names.keys() - sizes.keys(), {tuple(size) for size in sizes.values()}
    assumed = {image: list(size) for image in unsized for size in known} if len(known) == 1 else {}
    notes = {
        "Left out {} that nobody has annotated.": len(tasks) - len(labelled),
        "Of the several annotations in {}, the one marked as ground truth was used, or else the latest.": opinions,
        "The export has no image size for {} without regions, so that of all the others was used.": len(assumed),
    }
    said = tuple(note.format(counted(count, "task")) for note, count in notes.items() if count)
    return drawings.ground_truth(DatasetFacts(names, None, sizes | assumed or None, notes=said))
