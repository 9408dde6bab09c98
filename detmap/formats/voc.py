"""Pascal VOC: one XML file for each image, and the devkit's result files, one for each class."""

import math
import os
import re
from xml.etree.ElementTree import Element

import numpy as np

from detmap.base.errors import InputError, counted
from detmap.base.messages import Remedy
from detmap.base.progress import tracked
from detmap.data.detections import Detections
from detmap.data.file_names import base_name, stem
from detmap.data.ground_truth import DatasetFacts, GroundTruth
from detmap.data.origin import PREDICTION_FORMAT
from detmap.formats.extents import around_points, around_turned_box
from detmap.formats.fields import as_number, checked_rows, required_number
from detmap.formats.files import read_text
from detmap.formats.folders import child, files_under, with_suffix
from detmap.formats.four_corners import four_points, turned_corners, written_corners
from detmap.formats.image_files import image_sizes
from detmap.formats.layouts import RunLayout, refuse_option, wanted_kind
from detmap.formats.lists import read_lines
from detmap.formats.named_boxes import NamedBoxes, as_flag
from detmap.formats.named_text import split_row
from detmap.formats.splits import split_names
from detmap.formats.xml_files import read_xml

RESULT_FILE = re.compile(r"(?:comp\d.*?_|(?!.*\d\.txt))det_(?:train|val|test)[^_]*_(.+)\.txt", re.IGNORECASE)


def devkit_ground_truth(root: str, annotations: str, split: str | None, geometry: str) -> GroundTruth:
    """One split of a folder with Annotations and ImageSets."""
    lists = os.path.join(root, "ImageSets", "Main")
    if not os.path.isdir(lists):
        refuse_option("split", split, "there is no ImageSets/Main to list each split's images", root)
        files = with_suffix(files_under(annotations), ".xml")
        return ground_truth(root, {os.path.join(annotations, file): file[:-4] for file in files}, {}, geometry)
    offered = [name for name in ("val", "test", "train", "trainval") if child(lists, f"{name}.txt")]
    # CVAT writes one list, default.txt.
    if not (listing := child(lists, f"{split or 'val'}.txt") or (None if split else child(lists, "default.txt"))):
        raise InputError(
            f"{lists} has no {split or 'val'}.txt. To score every image, give {annotations} as the ground truth.",
            *([Remedy("split", name) for name in offered] or [Remedy("split", None, "to choose another list")]),
        )
    listed = {os.path.join(annotations, f"{image}.xml"): image for image in read_lines(listing)}
    return ground_truth(root, listed, {}, geometry, split_names(offered, split or "val"))


_ROTATION = "attributes/attribute[name='rotation']/value"  # CVAT's


def _polygon(polygon: Element, where: str) -> list[float]:
    parts = [part for part in polygon.iter() if re.fullmatch(r"[xy]\d*", part.tag)]
    xs, ys = (
        [required_number(part.text, where, f"<{part.tag}>") for part in parts if part.tag[0] == axis] for axis in "xy"
    )
    if len(xs) != len(ys) or not xs:
        raise InputError("its <polygon> needs an x and a y for each point.", where=where)
    return [value for point in zip(xs, ys, strict=True) for value in point]


def _unturned(element: Element, shape: str, where: str) -> tuple[list[float], float]:
    """A bndbox, or roLabelImg's robndbox, as two corners and degrees clockwise."""

    def numbers(*tags: str) -> list[float]:
        return [required_number(element.findtext(f"{shape}/{tag}"), where, f"<{tag}>") for tag in tags]

    if shape == "robndbox":
        x, y, width, height, radians = numbers("cx", "cy", "w", "h", "angle")
        return [x - width / 2, y - height / 2, x + width / 2, y + height / 2], math.degrees(radians)
    turn = element.findtext(_ROTATION)
    return numbers("xmin", "ymin", "xmax", "ymax"), required_number(turn, where, "the rotation") if turn else 0.0


def _corners(element: Element, where: str) -> list[float]:
    """An object's box, or the one around its polygon or its turned box."""
    if element.find("bndbox/*") is None:
        if (polygon := element.find("polygon")) is not None:
            return around_points(_polygon(polygon, where))
        if element.find("robndbox") is not None:
            return around_turned_box(*_unturned(element, "robndbox", where))
    return around_turned_box(*_unturned(element, "bndbox", where))


def _four_corners(element: Element, where: str) -> list[float]:
    """A bndbox beside another shape only encloses it."""
    if element.find("robndbox/*") is not None:
        return turned_corners(*_unturned(element, "robndbox", where))
    if (polygon := element.find("polygon")) is not None and len(polygon):
        return four_points(_polygon(polygon, where), where)
    return turned_corners(*_unturned(element, "bndbox", where))


def _is_empty(element: Element) -> bool:
    """Some tools mark an image without objects by one object with no name and no box."""
    texts = (text.strip() for shape in element if len(shape) for text in shape.itertext())
    return not (element.findtext("name") or "").strip() and all(text in ("", "0") for text in texts)


def _objects(root: Element, path: str) -> list[Element]:
    """At any depth, since some tools wrap them in a list. No box may be passed over, but for an object's parts."""
    objects = list(root.iter("object"))
    if len(list(root.iter("bndbox"))) > len({box for element in objects for box in element.iter("bndbox")}):
        raise InputError("it has a <bndbox> outside any <object>. Put each in an <object>, with a <name>.", where=path)
    for number, element in enumerate(objects, 1):
        if len(element.findall("bndbox")) > 1:
            raise InputError("it has several <bndbox>. Give each its own <object>.", where=f"{path}, object {number}")
    return objects


def _fits(reach: list[float], size: list[float]) -> bool:
    return all(edge <= 1.02 * side + 2 for edge, side in zip(reach, size, strict=True))


def _corrected_sizes(
    sizes: dict[str, list[float]], reaches: dict[str, list[float]], paths: dict[str, str]
) -> dict[str, list[float]]:
    """The image files' sizes, where the boxes show that those are right and the stated ones wrong."""
    stated = [image for image in reaches if all(sizes[image])]
    misfits = {image for image in stated if not _fits(reaches[image], sizes[image])}
    if not any(os.path.isfile(paths[image]) for image in misfits):
        return {}
    real = image_sizes([paths[image] if os.path.isfile(paths[image]) else None for image in stated]).tolist()
    fitting = {
        image: size for image, size in zip(stated, real, strict=True) if all(size) and _fits(reaches[image], size)
    }
    if not misfits & fitting.keys():
        return {}
    # A tool that exchanged width and height did so too where the boxes happen to fit both ways.
    return {image: size for image, size in fitting.items() if image in misfits or size[::-1] == sizes[image] != size}


def ground_truth(
    name: str, files: dict[str, str], pictures: dict[str, str], geometry: str, other_splits: tuple[str, ...] = ()
) -> GroundTruth:
    """`files` maps each path to its image id. The devkit goes by that, and not by the <filename> inside.

    `pictures` are the image files that lie among them. One without an XML file is background.
    """
    boxes, images, sizes, paths = NamedBoxes(name), {image: image for image in pictures}, {}, dict(pictures)
    reaches: dict[str, list[float]] = {}  # how far right and down each image's boxes go
    for_rotated, corners, is_upright = wanted_kind(geometry) == "rotated", [], True
    for path in tracked(list(files), f"Reading {name}"):
        root, image = read_xml(path), files[path]
        if root.tag != "annotation":
            raise InputError(f"{path} is not a Pascal VOC file: its root is <{root.tag}>, not <annotation>.")
        file_name = base_name((root.findtext("filename") or "").strip())
        images[image] = file_name if stem(file_name) == image else image
        sizes[image] = [as_number(root.findtext(f"size/{side}") or "") or 0 for side in ("width", "height")]
        devkit = os.path.join(os.path.dirname(path), os.pardir, "JPEGImages")
        paths.setdefault(image, os.path.join(devkit, file_name if stem(file_name) == image else f"{stem(image)}.jpg"))
        reaches[image] = [0.0, 0.0]
        for number, element in enumerate(_objects(root, path), 1):
            if _is_empty(element):
                continue
            box = _corners(element, where := f"{path}, object {number}")
            reaches[image] = list(map(max, reaches[image], box[2:]))
            if for_rotated:
                corners.append(_four_corners(element, where))
                is_upright &= all(element.find(shape) is None for shape in ("robndbox/*", "polygon/*", _ROTATION))
            is_difficult = as_flag(element.findtext("difficult"), where, "<difficult>")
            boxes.add(
                (path, "object", number), image, (element.findtext("name") or "").strip(), box, False, is_difficult
            )
    if unsized := [image for image in pictures if not all(sizes.get(image, [0]))]:
        sizes |= zip(unsized, image_sizes([pictures[image] for image in unsized]).tolist(), strict=True)
    corrected = _corrected_sizes(sizes, reaches, paths)
    note = f"For {counted(len(corrected), 'image')} the <size> in the XML is wrong, so the image file's size was used."
    facts = DatasetFacts(
        images,
        None,
        sizes | corrected,
        image_paths=paths,
        notes=(note,) if corrected else (),
        other_splits=other_splits,
    )
    if not for_rotated or (corners and is_upright):
        return boxes.ground_truth(facts)
    return boxes.ground_truth(facts, written=written_corners(np.array(corners).reshape(-1, 8), boxes.origin))


def detections(name: str, paths: list[str], layout: RunLayout) -> Detections:
    if layout.score_column == "last":
        refuse_option("score column", layout.score_column, "the devkit's rows have the score second", name)
    boxes, seen = NamedBoxes(name, PREDICTION_FORMAT), dict[str, str]()
    for path in tracked(paths, f"Reading {name}"):
        if not (match := RESULT_FILE.fullmatch(base_name(path))):
            raise InputError(
                f"{path} is not named like the result files beside it, such as comp4_det_val_cat.txt. Move it away."
            )
        if seen.setdefault(match[1], path) != path:
            raise InputError(f"{seen[match[1]]} and {path} are results for the same class. Keep one run in the folder.")
        for line, fields in checked_rows(read_text(path), path):
            image, (score, *box) = split_row(fields, 5, path, line, "image score xmin ymin xmax ymax")
            boxes.add((path, "line", line), image, match[1], box, score)
    return boxes.detections(layout.box_format or "xyxy")
