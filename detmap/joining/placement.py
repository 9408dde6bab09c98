"""Join ground truth and detections into one scene."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from detmap.base.errors import InputError, counted, shown
from detmap.data.box_formats import scaled
from detmap.data.detections import Detections
from detmap.data.ground_truth import GroundTruth
from detmap.data.ids import Id
from detmap.data.scene import Found, Scene
from detmap.diagnosis.conventions import check_conventions, cutoff_notes
from detmap.joining.class_names import chosen_classes
from detmap.joining.classes import join_classes, pooled_classes
from detmap.joining.images import chosen_images, join_images


def in_truth_units(truth: GroundTruth, found: Detections, image: np.ndarray) -> np.ndarray:
    if found.normalised == truth.normalised or not len(found):
        return found.boxes
    unknown = np.isnan(truth.image_sizes[:, 0])
    if unknown.any() and not truth.normalised:  # only the images with detections matter
        unknown &= np.bincount(image[image >= 0], minlength=len(unknown)) > 0
    if unknown.any():
        first = truth.images.name(int(unknown.argmax()))
        fractions, pixels = (truth.name, found.origin.name) if truth.normalised else (found.origin.name, truth.name)
        remedy = "Put the images beside the labels." if truth.kind == "yolo" else "Give each image's width and height."
        raise InputError(
            f"{fractions} is normalised (fractions of the image) and {pixels} is in pixels, but the size of the image "
            f"{shown(first)} is unknown. {remedy}"
        )
    return scaled(found.boxes, truth.image_sizes, np.maximum(image, 0))


def join(
    truth: GroundTruth,
    found: Detections,
    *,
    class_map: Any = None,
    images: Sequence[Id] | None = None,
    classes: Sequence[Id] | None = None,
    class_agnostic: bool = False,
    threads: int | None = None,
) -> tuple[Scene, list[str]]:
    """The scene, and notes on how the input was read."""
    image, image_notes = join_images(truth, found, images is not None, threads)
    doubts = check_conventions(
        truth, found.origin, found.boxes, found.scores, image, found.box_format, found.format_stated
    )
    notes = [*truth.notes, *found.notes, *image_notes, *doubts]
    boxes = in_truth_units(truth, found, image)
    if class_agnostic and classes is None and class_map is None:
        catalog, label, class_notes = truth.classes, pooled_classes(truth, found), list[str]()
    else:
        catalog, label, class_notes = join_classes(truth, found, class_map, classes is not None, threads)
    notes += class_notes + cutoff_notes(found.scores)
    scene = Scene.of(truth, catalog, Found(image, label, boxes, found.scores))
    if images is not None or classes is not None:
        scene = scene.narrowed(
            None if images is None else chosen_images(truth, images),
            None if classes is None else chosen_classes(catalog, classes, truth.unused_parent),
        )
        left_out = counted(len(found) - len(scene.found.scores), "detection")
        notes.append(
            f"The chosen subset leaves out {left_out} and {counted(len(truth) - len(scene.objects.boxes), 'object')}."
        )
    return scene.without_classes() if class_agnostic else scene, notes
