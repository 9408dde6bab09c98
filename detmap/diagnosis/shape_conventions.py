"""Wrong conventions that masks, poses or rotated boxes show by themselves, without being matched to the other side."""

from collections.abc import Iterator
from typing import TypeGuard

import numpy as np

from detmap.base.messages import Message
from detmap.data.detections import Detections
from detmap.data.ground_truth import GroundTruth
from detmap.data.origin import Origin
from detmap.data.shapes import Written
from detmap.diagnosis.conventions import Suspicion, cut_outlines, look_like_pixels
from detmap.geometry import geometry_named
from detmap.geometry.shaped import hold_fractions
from detmap.protocols.rules import Protocol

_NEAR_ORIGIN = 16  # pixels, with room for a frame that enlarges


def like_fractions(written: Written) -> str:
    noun = geometry_named(written.kind).noun
    return f"its {noun} all lie within a pixel or two of the origin, like fractions of the image."


def _are_unstated_fractions(written: Written | None) -> TypeGuard[Written]:
    return written is not None and not written.normalised and hold_fractions(written)


def _of_fractions(written: Written, boxes: np.ndarray, origin: Origin) -> Suspicion:
    if look_like_pixels(boxes) or origin.format_option is None:
        return Suspicion(Message(f"{like_fractions(written)} Give them in pixels.", where=origin.name), True)
    remedies = origin.stating(None, "with a final n, such as xywhn") if boxes.any() else origin.stating("xywhn")
    return Suspicion(Message(like_fractions(written), remedies, origin.name), True)


def predicted_fractions(as_read: Detections, placed: Detections) -> Suspicion | None:
    """A normalised format, or a frame of size 1, scales shapes and boxes alike. That does not suit boxes in pixels."""
    if not _are_unstated_fractions(as_read.written):
        return None
    is_scaled = as_read.normalised or placed.boxes[:: len(placed) // 64 + 1].max(initial=0) > _NEAR_ORIGIN
    if is_scaled and not look_like_pixels(as_read.boxes):
        return None
    return _of_fractions(as_read.written, as_read.boxes, as_read.origin)


def label_suspicions(truth: GroundTruth, protocol: Protocol) -> Iterator[Suspicion | None]:
    """Of a ground truth that has its shapes."""
    geometry, origin = geometry_named(protocol.geometry), Origin(truth.name, format_option=truth.format_option)
    if not truth.from_fractions and _are_unstated_fractions(truth.shaped_from):
        yield _of_fractions(truth.shaped_from, truth.own_boxes, origin)
    elif geometry.has_points:
        from detmap.diagnosis.pose_labels import pose_suspicions

        yield from pose_suspicions(truth, protocol, origin)
    yield cut_outlines(truth, geometry.uncut_corners)
