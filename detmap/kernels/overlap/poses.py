"""The extents of poses, and the exponents of object keypoint similarity (OKS)."""

import math
from typing import NamedTuple

import numpy as np

from detmap.kernels.compiling.runtime import Bytes, Doubles, DoubleTable, Indexes, IntegerTable, inlined, kernel

STRIDE, VALUES, MARKED = range(3)  # columns of `details`: a point's places and values, and the points with v > 0
_FAR = 3.0  # an exponent from which a point adds next to nothing
_FAR_SIMILARITY = math.exp(-_FAR)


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
def measure_poses(poses: PoseColumn, points: int, first: int, stop: int) -> None:
    """Fill in the extent of all of a row's points, its area, and how many are marked."""
    numbers = poses.numbers
    for row in range(first, stop):
        start, stride, has_marks = poses.spans[row, 0], poses.details[row, STRIDE], poses.details[row, VALUES] > 2
        left, top, right, bottom, marked = np.inf, np.inf, -np.inf, -np.inf, 0
        for at in range(start, start + points * stride, stride):
            x, y = numbers[at], numbers[at + 1]
            left, top, right, bottom = min(left, x), min(top, y), max(right, x), max(bottom, y)
            marked += not has_marks or numbers[at + 2] > 0
        poses.boxes[row, 0], poses.boxes[row, 1] = left, top
        poses.boxes[row, 2], poses.boxes[row, 3] = right - left, bottom - top
        poses.areas[row], poses.details[row, MARKED] = (right - left) * (bottom - top), marked


@inlined
def _outside(value: float, start: float, size: float) -> float:
    """How far a coordinate lies outside a box that is grown by its own size each way."""
    return max(0.0, start - size - value) + max(0.0, value - (start + size * 2))


@inlined
def _squared_distance(found: PoseColumn, row: int, objects: PoseColumn, target: int, point: int) -> float:
    """Negative for a point that is not labelled. An object with none is measured by its box."""
    at, other = found.spans[row, 0] + point * found.details[row, STRIDE], objects.spans[target, 0] + 3 * point
    x, y, box = found.numbers[at], found.numbers[at + 1], objects.boxes
    if objects.details[target, MARKED] == 0:
        dx, dy = _outside(x, box[target, 0], box[target, 2]), _outside(y, box[target, 1], box[target, 3])
        return dx * dx + dy * dy
    dx, dy = x - objects.numbers[other], y - objects.numbers[other + 1]
    return dx * dx + dy * dy if objects.numbers[other + 2] > 0 else -1.0


@kernel
def mark_close_poses(found: PoseColumn, objects: PoseColumn, pairs: PosePairs, least: float, is_close: Bytes) -> None:
    """Whether enough points are near for a pair's OKS to reach `least`."""
    points = len(pairs.variances)
    for pair in range(len(pairs.found)):
        row, target, reach = pairs.found[pair], pairs.objects[pair], 2 * _FAR * pairs.scales[pair]
        spare = (objects.details[target, MARKED] or points) * (1 - 0.999 * least) / (1 - _FAR_SIMILARITY)
        far, point = 0, 0
        while point < points and far <= spare:
            far += _squared_distance(found, row, objects, target, point) > reach * pairs.variances[point]
            point += 1
        is_close[pair] = far <= spare


@kernel
def pose_exponents(found: PoseColumn, objects: PoseColumn, pairs: PosePairs, exponents: DoubleTable) -> None:
    """By pair and point, in pycocotools' order of operations. NaN for a point that is not labelled."""
    for pair in range(len(pairs.found)):
        for point in range(len(pairs.variances)):
            distance = _squared_distance(found, pairs.found[pair], objects, pairs.objects[pair], point)
            exponents[pair, point] = (
                distance / pairs.variances[point] / pairs.scales[pair] / 2 if distance >= 0 else np.nan
            )
