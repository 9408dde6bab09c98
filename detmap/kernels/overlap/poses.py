"""The extents of poses, and the exponents of object keypoint similarity (OKS)."""

import math
from typing import NamedTuple

import numpy as np

from detmap.kernels.compiling.runtime import (
    Doubles,
    DoubleTable,
    Indexes,
    Integers,
    IntegerTable,
    inlined,
    kernel,
)

STRIDE, VALUES, MARKED = range(3)  # columns of `details`: a point's places and values, and the points with v > 0
_FAR = 3.0  # an exponent from which a point adds next to nothing
_FAR_SIMILARITY = math.exp(-_FAR)
_NAN_OR_ZERO = np.array([np.nan, 0.0])  # a branch on which points are labelled could not be foreseen


class PoseColumn(NamedTuple):
    """Row i has its points from numbers[spans[i, 0]] on, each x, y and perhaps v."""

    numbers: Doubles
    spans: IntegerTable
    boxes: DoubleTable
    areas: Doubles
    details: IntegerTable


class PosePairs(NamedTuple):
    found: Indexes
    objects: Indexes
    scales: Doubles  # the area that each pair's distances are measured against
    variances: Doubles  # (2 sigma) squared, for each point


@kernel
def measure_poses(poses: PoseColumn, points: int, first: int, stop: int, marked_only: bool) -> None:
    """Fill in the extent of a row's points, its area, and how many are marked."""
    numbers = poses.numbers
    for row in range(first, stop):
        start, stride, has_marks = poses.spans[row, 0], poses.details[row, STRIDE], poses.details[row, VALUES] > 2
        left, top, right, bottom, marked = np.inf, np.inf, -np.inf, -np.inf, 0
        for at in range(start, start + points * stride, stride):
            x, y = numbers[at], numbers[at + 1]
            is_marked = not has_marks or numbers[at + 2] > 0
            if not marked_only or is_marked:
                left, top, right, bottom = min(left, x), min(top, y), max(right, x), max(bottom, y)
            marked += is_marked
        poses.boxes[row, 0], poses.boxes[row, 1] = left, top
        poses.boxes[row, 2], poses.boxes[row, 3] = right - left, bottom - top
        poses.areas[row], poses.details[row, MARKED] = (right - left) * (bottom - top), marked


@inlined
def _outside(value: float, start: float, size: float) -> float:
    """How far a coordinate lies outside a box that is grown by its own size each way."""
    return max(0.0, start - size - value) + max(0.0, value - (start + size * 2))


@inlined
def _squared_distances(found: PoseColumn, row: int, objects: PoseColumn, target: int, distances: Doubles) -> None:
    """NaN for a point that is not labelled. An object with none is measured by its box."""
    own, other = found.numbers[found.spans[row, 0] :], objects.numbers[objects.spans[target, 0] :]
    stride, box = found.details[row, STRIDE], objects.boxes[target]
    if objects.details[target, MARKED] == 0:
        for point in range(len(distances)):
            dx, dy = _outside(own[stride * point], box[0], box[2]), _outside(own[stride * point + 1], box[1], box[3])
            distances[point] = dx * dx + dy * dy
        return
    for point in range(len(distances)):
        dx, dy = own[stride * point] - other[3 * point], own[stride * point + 1] - other[3 * point + 1]
        distances[point] = dx * dx + dy * dy + _NAN_OR_ZERO[int(other[3 * point + 2] > 0)]


@kernel
def close_poses(
    found: PoseColumn, objects: PoseColumn, pairs: PosePairs, least: float, places: Integers, exponents: DoubleTable
) -> int:
    """List the pairs with enough near points for their OKS to reach `least`, and return their count.

    Each gets a row of its points' exponents, worked out in pycocotools' order of operations.
    """
    count, variances = 0, pairs.variances
    for pair in range(len(pairs.found)):
        own, target, scale = exponents[count], pairs.objects[pair], pairs.scales[pair]
        _squared_distances(found, pairs.found[pair], objects, target, own)
        far, points = 0, objects.details[target, MARKED] or len(own)
        for point in range(len(own)):
            far += own[point] > 2 * _FAR * scale * variances[point]
        if points - far * (1 - _FAR_SIMILARITY) >= 0.999 * least * points:
            for point in range(len(own)):
                own[point] = -(own[point] / variances[point] / scale / 2)
            places[count], count = pair, count + 1
    return count
