"""Join ground truth and detections into one scene."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from detmap.base.errors import InputError, counted, shown
from detmap.base.hints import Id
from detmap.base.messages import Note
from detmap.data.box_formats import scaled
from detmap.data.detections import Detections
from detmap.data.frames import Frame, restored
from detmap.data.ground_truth import GroundTruth, ImageLabels
from detmap.data.ids import Catalog
from detmap.data.scene import Found, Scene
from detmap.joining.class_names import chosen_classes
from detmap.joining.classes import classes_for_pooling, join_classes
from detmap.joining.images import chosen_images, join_images
from detmap.kernels.flags import VERIFIED


class Choices(NamedTuple):
    """What a caller says of the images and classes."""

    class_map: Any = None  # with a names file read already
    images: Sequence[Id] | None = None
    classes: Sequence[Id] | None = None
    class_agnostic: bool = False
    frame: Frame | None = None  # that the predictions are in
    allows_invented: bool = False  # class names that the ground truth lacks, which are then false positives
    is_shard: bool = False  # other shards may have other classes


class Placement(NamedTuple):
    """Each detection's image and class, as positions. One that a subset leaves out may be negative."""

    image: np.ndarray
    classes: Catalog  # the ground truth's, and any that are only predicted
    label: np.ndarray
    notes: tuple[Note, ...] = ()


def _unknown_size(truth: GroundTruth, image: np.ndarray) -> str | None:
    """The name of an image whose size is needed and unknown."""
    unknown = np.isnan(truth.image_sizes[:, 0])
    if unknown.any() and not truth.normalised:  # only the images with detections matter
        unknown &= np.bincount(image[image >= 0], minlength=len(unknown)) > 0
    return truth.images.name(int(unknown.argmax())) if unknown.any() else None


def in_truth_units(truth: GroundTruth, found: Detections, image: np.ndarray, frame: Frame | None) -> np.ndarray:
    if (frame is None and found.normalised == truth.normalised) or not len(found):
        return found.boxes
    if (name := _unknown_size(truth, image)) is not None:
        fractions, pixels = (truth.name, found.origin.name) if truth.normalised else (found.origin.name, truth.name)
        need = f"{fractions} is normalised (fractions of the image) and {pixels} is in pixels"
        advice = "Put the images beside the labels." if truth.kind == "yolo" else "Give each image's width and height."
        raise InputError(
            f"{need if frame is None else 'A frame is given'}, but the size of the image {shown(name)} is unknown. "
            f"{advice}"
        )
    if frame is None:
        return scaled(found.boxes, truth.image_sizes, np.maximum(image, 0))
    return restored(found.boxes, frame.placing(truth.image_sizes, found.normalised)[np.maximum(image, 0)])


def place(truth: GroundTruth, found: Detections, choices: Choices, threads: int | None) -> Placement:
    """Work out which image and class each detection means."""
    image, image_notes = join_images(truth, found, choices.images is not None, threads)
    if choices.class_agnostic and choices.classes is None and choices.class_map is None:
        return Placement(image, *classes_for_pooling(truth, found.classes), tuple(image_notes))
    classes, label, class_notes = join_classes(
        truth, found, choices.class_map, choices.classes is not None, threads, choices.allows_invented, choices.is_shard
    )
    return Placement(image, classes, label, (*image_notes, *class_notes))


def _with_invented_verified(scene: Scene) -> Scene:
    """No image holds an invented class, so a federated protocol may not excuse it as unverified."""
    found, is_invented = scene.found, [scene.truth.classes.position(value) < 0 for value in scene.classes.ids]
    rows = np.isin(found.label, np.flatnonzero(is_invented)) & (found.image >= 0)
    added = found.image[rows], found.label[rows], np.full(rows.sum(), VERIFIED, np.uint8)
    return scene._replace(image_labels=ImageLabels(*map(np.concatenate, zip(scene.image_labels, added, strict=True))))


def assemble(truth: GroundTruth, found: Detections, placement: Placement, choices: Choices) -> tuple[Scene, list[Note]]:
    """The scene in the ground truth's units, cut to the chosen images and classes, and pooled if wanted."""
    image, classes, label, _ = placement
    scene = Scene.of(
        truth,
        classes,
        Found(
            image, label, in_truth_units(truth, found, image, choices.frame), found.scores, found.areas, found.shapes
        ),
    )
    if choices.allows_invented and truth.lists_classes and classes is not truth.classes:
        scene = _with_invented_verified(scene)
    notes: list[Note] = []
    if choices.images is not None or choices.classes is not None:
        scene = scene.narrowed(
            None if choices.images is None else chosen_images(truth, choices.images),
            None if choices.classes is None else chosen_classes(classes, choices.classes, truth.placeholder),
        )
        left_out = counted(len(found) - len(scene.found.scores), "detection")
        objects = counted(len(truth) - len(scene.objects.boxes), "object")
        notes.append(f"The chosen subset leaves out {left_out} and {objects}.")
    return scene.pooled() if choices.class_agnostic else scene, notes
