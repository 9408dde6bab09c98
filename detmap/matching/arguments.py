"""A scene and a protocol as the matching kernels take them."""

import functools

import numpy as np

from detmap.base import memory
from detmap.data.ground_truth import ImageLabels, Objects
from detmap.data.scene import Found, Scene
from detmap.geometry.interface import Candidates
from detmap.kernels.columns import group_rows
from detmap.kernels.compiling.machine import DOUBLES
from detmap.kernels.flags import CROWD, IGNORE, UNLABELLED
from detmap.kernels.overlap import box_overlap
from detmap.kernels.score import match
from detmap.kernels.score.ordering import MOST_COUNTED
from detmap.protocols.rules import Protocol

NO_CAP = 2**31
_MOST_CANDIDATES = 1 << 16  # unless one detection alone can have more
_PIXEL_CONVENTIONS = {
    "continuous": box_overlap.CONTINUOUS,
    "whole pixels": box_overlap.WHOLE_PIXELS,
    "float32": box_overlap.SINGLE_PRECISION,
}
_NO_PAIRS = match.ListedPairs(np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0), np.empty(0, np.int32))
_ROLES = {
    "plain": 0,
    "ignored": match.IGNORED,
    "ignored repeatedly": match.IGNORED | match.REUSABLE,
    "difficult": match.IGNORED | match.REUSABLE,
    "region": match.IGNORED | match.REUSABLE | match.REGION,
    "group": match.REUSABLE | match.REGION,
    "absent": match.ABSENT,
}


def grouped(groups: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows of each group in their own order, and where each group starts."""
    order, starts = memory.empty(len(groups), np.int32), np.zeros(count + 2, np.int64)
    group_rows(groups, starts, order)
    return order, starts[:-1]


def by_image(table: Found | Objects | ImageLabels, scene: Scene) -> match.Grouped:
    return match.Grouped(*grouped(table.image, len(scene.truth.images)), table.label)


def _objects_by_image(scene: Scene) -> match.Grouped:
    """A crowded image's objects go from left to right, so that matching can pass over the distant ones."""
    objects = by_image(scene.objects, scene)
    if len(objects.order) > box_overlap.SLAB:
        for image in np.flatnonzero(np.diff(objects.starts) > box_overlap.SLAB):
            rows = objects.order[objects.starts[image] : objects.starts[image + 1]]
            rows[:] = rows[np.argsort(scene.objects.boxes[rows, 0])]
    return objects


@functools.cache
def _roles_by_flags(crowds: str, difficult: str, difficult_flags: int, ignoring: int) -> np.ndarray:
    flags = np.arange(256)
    roles = np.where(flags & CROWD, _ROLES[crowds], 0) | np.where(flags & difficult_flags, _ROLES[difficult], 0)
    return (roles | np.where(flags & ignoring, match.IGNORED, 0)).astype(np.uint8)


def roles_of(objects: Objects, protocol: Protocol) -> np.ndarray:
    ignoring = (UNLABELLED if protocol.unlabelled_poses == "ignored" else 0) | (IGNORE if protocol.reads_ignore else 0)
    by_object = _roles_by_flags(protocol.crowds, protocol.difficult, protocol.difficult_flags, ignoring).take(
        objects.flags
    )
    if protocol.drops_empty == "both":
        by_object[objects.areas <= 0] = match.ABSENT
    return by_object


def matching_inputs(scene: Scene, protocol: Protocol, candidates: Candidates) -> match.Inputs:
    found, objects = scene.found, scene.objects
    areas = np.empty(0) if found.areas is None else found.areas
    return match.Inputs(
        objects=_objects_by_image(scene),
        object_boxes=candidates.object_boxes,
        object_areas=objects.areas,
        roles=roles_of(objects, protocol),
        found=by_image(found, scene),
        boxes=candidates.boxes,
        areas=areas if candidates.left_out is None else np.where(candidates.left_out, -1.0, areas),
        scores=found.scores,
        listed=by_image(scene.image_labels, scene),
        verdicts=scene.image_labels.verdicts,
        pairs=_NO_PAIRS,
    )


def _padded(limits: np.ndarray) -> np.ndarray:
    return np.array(limits.tolist() + [np.nan] * (-len(limits) % DOUBLES))


def matching_rules(protocol: Protocol, thresholds: range, sizes: range, normalised: bool = False) -> match.Rules:
    least = np.minimum([protocol.thresholds[index] for index in thresholds], 1 - 1e-10)
    if protocol.pixels == "float32":
        least = least.astype(np.float32).astype(np.float64)
    ranges = np.array([protocol.sizes[index][1:] for index in sizes], np.float64)
    if normalised:
        ranges[np.array(sizes) > 0] = np.nan  # no area in pixels, so nothing is small or large
    cap = protocol.caps[-1] if protocol.caps else NO_CAP
    return match.Rules(
        thresholds=_padded(least if protocol.equal_counts else np.nextafter(least, np.inf)),
        least_areas=_padded(ranges[:, 0]),
        negated_most_areas=_padded(-ranges[:, 1]),
        threshold_count=len(thresholds),
        range_count=len(sizes),
        pixels=_PIXEL_CONVENTIONS[protocol.pixels],
        best_only=protocol.matcher == "best only",
        later_wins=protocol.iou_ties == "later",
        class_cap=cap if protocol.cap_per == "class" else NO_CAP,
        image_cap=cap if protocol.cap_per == "image" else NO_CAP,
        federated=protocol.federated,
        drop_empty=protocol.drops_empty != "nothing",
    )


def largest_group(starts: np.ndarray, part: slice) -> int:
    return int((starts[part.start + 1 : part.stop + 1] - starts[part]).max(initial=0))


def scratch_with_room(objects: int, detections: int, classes: int) -> match.Scratch:
    """For images of up to this many objects and detections."""
    at_once = max(min(match.MOST_AT_ONCE, _MOST_CANDIDATES // max(objects, 1)), 1)
    pairs = at_once * max(objects, 1) + 1
    return match.Scratch(
        classes=np.zeros((classes, 4), np.int32),
        objects=np.empty((objects, 4), np.int64),
        boxes=np.empty((objects, 5)),
        stripes=np.empty((objects // 64 + 1, 4 * box_overlap.MOST_STRIPES), np.int64),
        slabs=np.empty((objects // box_overlap.SLAB, 2)),
        near=np.empty((pairs, 3), np.int64),
        found=np.empty(pairs, np.int32),
        places=np.empty(pairs, np.int32),
        overlaps=np.empty(pairs),
        hopeful=np.empty(detections, np.int32),
        spare=np.empty(detections, np.int32),
        rough_scores=np.empty(MOST_COUNTED, np.float32),
    )


def scratch_for(inputs: match.Inputs, classes: int, images: slice) -> match.Scratch:
    return scratch_with_room(
        largest_group(inputs.objects.starts, images), largest_group(inputs.found.starts, images), classes
    )


def empty_fates(detections: int, objects: int, partner_lanes: int = 0) -> match.Fates:
    partners = (detections if partner_lanes else 0, partner_lanes)
    return match.Fates(
        rank=memory.empty(detections, np.int32),
        state=memory.empty(detections, np.uint8),
        lanes=memory.empty((detections, 2), np.int64),
        counted=np.empty(objects, np.uint8),
        partner=np.full(partners, -1, np.int32),
        partner_overlap=np.full(partners, np.nan),
    )
