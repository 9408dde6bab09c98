"""The organiser's side of a competition: its ground truth and splits, and what participants may know of them."""

import hashlib
import os
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from detmap.api import pipeline
from detmap.api.sources import Sides
from detmap.base.errors import InputError, some
from detmap.base.hints import FilePath, Id
from detmap.base.messages import Remedy
from detmap.data.box_formats import is_normalised
from detmap.data.detections import Detections
from detmap.data.file_names import stem
from detmap.data.ground_truth import GroundTruth
from detmap.data.ids import Ids, in_order, loosely
from detmap.diagnosis.conventions import AS_GIVEN, labelled_corners, look_like_pixels
from detmap.diagnosis.notes import unverified
from detmap.diagnosis.shape_conventions import label_suspicions
from detmap.formats.coco import dataset as coco
from detmap.formats.coco.records import Wanted
from detmap.formats.fields import as_number
from detmap.formats.json_document import Document
from detmap.formats.layouts import TruthLayout
from detmap.formats.lists import listed_ids, read_lines
from detmap.formats.recognise import read_truth
from detmap.geometry import geometry_named
from detmap.joining.class_maps import AS_WRITTEN, BY_NAME, ClassReading, is_numbered, stated_reading
from detmap.joining.class_names import NameIndex
from detmap.joining.classes import locate_classes
from detmap.joining.images import chosen_images
from detmap.joining.placement import Placement
from detmap.leaderboard.competition import BY_STEM, Competition
from detmap.metrics.crowding import crowding_notes
from detmap.metrics.groups import image_groups
from detmap.protocols.rules import Protocol
from detmap.results.result import Result

_BY_ID = Remedy("image_key", "id")
WHOLE = "all"  # the one split of a competition that has none


class Split(NamedTuple):
    """All that scoring a split can see. Its ground truth lists every image, but holds no other split's labels."""

    truth: GroundTruth
    images: np.ndarray  # positions
    reading: ClassReading | None


class Labels(NamedTuple):
    truth: GroundTruth
    splits: dict[str, np.ndarray]  # image positions

    def split(self, name: str, competition: Competition) -> Split:
        """Checked, so that the organiser's mistakes show before any participant's file is opened."""
        truth = self.truth if name == WHOLE else self.truth.with_labels_of(self.splits[name])
        split = Split(truth, self.splits[name], class_reading(competition, truth))
        _check_scorable(competition, name, split)
        return split

    def digest(self, competition: Competition) -> str:
        """Of all that moves a score and is not in the TOML text, as loaded, whatever files it lies in."""
        truth, digest = self.truth, hashlib.sha256()
        catalogs = truth.images.ids, truth.images.names, truth.classes.ids, truth.classes.names, truth.frequencies
        scored = np.concatenate(list(self.splits.values()))
        groups = None if competition.groups is None else image_groups(truth, competition.groups, images=scored).tolist()
        digest.update(ascii((catalogs, truth.placeholder, competition.class_map, groups)).encode())
        for column in (*truth.objects[:-1], *truth.image_labels, truth.image_sizes, *self.splits.values()):
            digest.update(column.tobytes())
        if truth.objects.shapes is not None:
            for row in range(len(truth)):
                digest.update(ascii(competition.geometry.record_fields(truth.objects, row)).encode())
        if truth.objects.shapes is not None and (
            sigmas := competition.geometry.settled(competition.protocol, truth).sigmas
        ):
            digest.update(ascii((sigmas, truth.skeleton)).encode())
        if any(figure.crowding for figure in competition.protocol.figures):
            digest.update(truth.crowd_indexes.tobytes())
        return digest.hexdigest()


def _unlisted_pooled(reading: ClassReading, truth: GroundTruth) -> ClassReading:
    """Without a class list, any other class of the same kind is ordinary. They count as one, to bound memory."""
    numbered = is_numbered(truth.classes.ids)
    locate = NameIndex(truth.classes).position if reading.by_name else truth.classes.position

    def translate(value: Id) -> Id | None:
        if (meant := reading.translate(value)) is None or locate(meant) >= 0:
            return meant
        if numbered:
            return -1 if isinstance(loosely(meant), int) else None
        return "(other)" if as_number(str(meant)) is None else None

    return reading._replace(translate=translate)


def class_reading(competition: Competition, truth: GroundTruth) -> ClassReading | None:
    """How predicted classes are read; None if they play no part."""
    class_map, layout = competition.class_map, competition.layout
    if competition.class_agnostic:
        return None
    if layout and "class" not in layout.fields:
        if len(truth.classes) > 1:
            raise InputError(
                "The ground truth has several classes, but fields has no class. Add one, or set class_agnostic."
            )
        return None
    if class_map is not None:
        reading = BY_NAME if class_map == "names" else stated_reading(class_map, truth)
    elif truth.kind == "named" or not (truth.lists_classes or is_numbered(truth.classes.ids)):
        reading = BY_NAME
    else:
        reading = AS_WRITTEN
    if class_map is None and truth.kind != "arrays" and (truth.kind == "yolo") != (competition.format == "yolo"):
        raise InputError(
            "The ground truth and the submissions number classes in different ways. Set class_map; 0 means as written."
        )
    return reading if truth.lists_classes else _unlisted_pooled(reading, truth)


def _splits(competition: Competition, truth: GroundTruth) -> dict[str, np.ndarray]:
    every = np.arange(len(truth.images))
    if not competition.splits:
        return {WHOLE: every}
    given = {
        name: read_lines(competition.path(value)) if isinstance(value, str) else value
        for name, value in competition.splits.items()
    }
    splits = {name: chosen_images(truth, listed_ids(ids, name) or []) for name, ids in given.items()}
    private = splits.get("private", np.setdiff1d(every, splits["public"]))
    if len(shared := np.intersect1d(splits["public"], private)):
        raise InputError(f"The images {some(truth.images.ids[at] for at in shared)} are in both splits.")
    return {"public": splits["public"], "private": private}


def _check_images(competition: Competition, truth: GroundTruth) -> None:
    if truth.normalised != is_normalised(competition.box_format) and np.isnan(truth.image_sizes).any():
        raise InputError(
            "Of the ground truth and the submissions one is normalised and one in pixels, but some image sizes are "
            "unknown."
        )
    # Else a size would come from the labels, and a refusal would tell which images have any.
    if competition.needs_sizes and np.isnan(truth.image_sizes).any():
        raise InputError(f"A competition on {competition.geometry.noun} needs every image's width and height.")
    if not competition.by_file_name:
        return
    if None in truth.images.names:
        raise InputError("Submissions name images by file, but the ground truth lacks file names.", _BY_ID)
    names = [stem(name) if competition.format in BY_STEM else name for name in filter(None, truth.images.names)]
    if shared := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"Submissions name images by file, but several images are called {some(shared)}.", _BY_ID)


def _check_classes(competition: Competition, split: Split) -> None:
    """A class map has to lead to every class that has objects."""
    truth, class_map = split.truth, competition.class_map
    if split.reading is None or class_map in (None, "names"):
        return
    if isinstance(class_map, Mapping | list):
        values = list(class_map) if isinstance(class_map, Mapping) else list(range(len(class_map)))
    else:
        numbers = [number for label in truth.classes.ids if isinstance(number := loosely(label), int)]
        offset = number if isinstance(number := loosely(str(class_map)), int) else 0
        values = [*range(max(len(truth.classes), 90) + 1), *(number - offset for number in numbers)]
    if competition.format == "yolo":
        values = [value for value in values if isinstance(number := loosely(value), int) and number >= 0]
    classes, reached, _ = locate_classes(truth, Ids(np.arange(len(values)), values), split.reading)
    with_objects = {truth.classes.ids[label] for label in np.unique(truth.objects.label).tolist()}
    if lost := with_objects - {classes.ids[label] for label in reached.tolist() if label >= 0}:
        raise InputError(f"No predicted class stands for {some(in_order(lost))} under this class_map. Correct it.")


def _check_scorable(competition: Competition, name: str, split: Split) -> None:
    """Go the whole way with no detections."""
    truth, metric = split.truth, competition.metrics[0]
    if competition.protocol.federated and not truth.has_verified_labels:
        raise InputError(
            unverified(competition.protocol),
            Remedy("image_labels", None, "with the verified labels"),
            Remedy("protocol", "coco", "if every object is labelled"),
        )
    if not truth.normalised and not look_like_pixels(truth.objects.boxes) and len(truth):
        raise InputError("Most objects are within a few pixels of the origin. Give the ground truth in pixels.")
    _check_classes(competition, split)
    result = score_split(competition, split, Detections(image_ids=[], class_ids=[], boxes=[], scores=[]), None)
    if np.isnan(result.stats[metric]):
        causes = crowding_notes(result.matches) or ["It has no such objects or threshold."]
        raise InputError(f"{metric} is undefined on the split {name}. {causes[0]}")
    if competition.intervals:
        result.interval(metric, resamples=20, groups=competition.groups)


def score_split(competition: Competition, split: Split, found: Detections, placement: Placement | None) -> Result:
    matches, _ = pipeline.match(Sides(split.truth, found, placement), competition.options)
    return Result(matches if len(split.images) == len(split.truth.images) else matches.of_images(split.images))


def scorable_truth(truth: GroundTruth, protocol: Protocol, layout: TruthLayout) -> GroundTruth:
    """With its shapes. No submission is checked against it, so what it shows by itself is refused here."""
    truth = geometry_named(protocol.geometry).truth_for(truth, protocol, None)
    if truth.shaped_for is not None:
        doubts = list(label_suspicions(truth, protocol))
    elif truth.box_doubt and not layout.states_geometry:
        raise InputError([truth.box_doubt])
    else:  # a competition has no `as_given`, so a stated format stands
        doubts = [None if truth.format_stated or layout.box_format else labelled_corners(truth)]
    for message, is_sure in filter(None, doubts):
        if is_sure:
            remedies = (remedy for remedy in message.remedies if remedy != AS_GIVEN)
            raise InputError(message.cause, *remedies, where=message.where)
    return truth


def labels_from(competition: Competition, truth: GroundTruth) -> Labels:
    _check_images(competition, truth)
    truth = scorable_truth(truth, competition.protocol, competition.truth_layout)
    competition.geometry.settled(competition.protocol, truth)
    return Labels(truth, _splits(competition, truth))


def load_labels(competition: Competition, truth_path: FilePath | None = None) -> Labels:
    settings = competition.truth
    if truth_path is None and "path" not in settings:
        raise InputError("[truth] needs a path.")
    layout = competition.truth_layout._replace(
        split=settings.get("split"),
        box_format=settings.get("box_format"),
        image_labels=competition.path(settings.get("image_labels")),
        hierarchy=competition.path(settings.get("hierarchy")),
    )
    truth = read_truth(truth_path or competition.path(settings["path"]), layout)
    _check_public_lists(competition, truth)
    return labels_from(competition, truth)


def _check_public_lists(competition: Competition, truth: GroundTruth) -> None:
    """If they differed from the labels, a refusal could tell a participant which images have no objects."""
    if (known := public_lists(competition)[0]) is None:
        if truth.kind != "coco" and np.isnan(truth.image_sizes).all():
            raise InputError(
                "This ground truth cannot show that it has every image. List them, as images in [submission]."
            )
        return
    listed = known.images.ids if known.lists_classes and not competition.by_file_name else known.images.names
    if len(chosen_images(truth, [value for value in listed if value is not None])) != len(truth.images):
        raise InputError(f"{competition.image_list} must list each image of the ground truth, and no other.")
    if competition.geometry.record_keys and known.images.ids == truth.images.ids:
        differs = (np.abs(known.image_sizes - truth.image_sizes) > 0).any(axis=1)
        if resized := [truth.images.ids[at] for at in np.flatnonzero(differs)]:
            raise InputError(f"{competition.image_list} and the ground truth differ in the size of {some(resized)}.")
    points = known.skeleton.points, truth.skeleton.points
    if competition.geometry.has_points and all(points) and points[0] != points[1]:
        raise InputError(f"The public rules are for {points[0]} keypoints, but the ground truth has {points[1]}.")
    if known.lists_classes and known.classes.ids != truth.classes.ids:
        raise InputError(
            f"The categories of {competition.image_list} are not the ground truth's. Correct them, or list images in a "
            ".txt file."
        )


def _with_point_count(known: GroundTruth, competition: Competition) -> GroundTruth:
    """The sigmas tell it where the list has no skeleton."""
    points = known.skeleton.points or len(competition.protocol.sigmas or ())
    return known.with_skeleton(known.skeleton._replace(points=points))


def public_lists(competition: Competition) -> tuple[GroundTruth | None, ClassReading | None]:
    """The images and classes that participants are given, as ground truth without objects."""
    if (path := competition.path(competition.image_list)) is None:
        return None, None
    if path.lower().endswith(".txt"):
        known = GroundTruth(image_ids=[], class_ids=[], boxes=[], images={line: line for line in read_lines(path)})
        return _with_point_count(known, competition), None
    content = coco.parse(Document.read(path), Wanted(True))
    known = coco.ground_truth(
        {**content, "annotations": []} if isinstance(content, dict) else content, os.path.basename(path)
    )
    return _with_point_count(known, competition), class_reading(competition, known)
