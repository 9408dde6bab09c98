"""ProbIoU (Murrugarra-Llerena et al., 2024): rectangles compared as Gaussians, with Ultralytics' constants."""

import math

import numpy as np

from detmap.kernels.compiling.runtime import Doubles, DoubleTable, Indexes, helper, kernel
from detmap.kernels.overlap.quadrilaterals import corner

_EPSILON = 1e-7


@helper
def _gaussian(corners: DoubleTable, row: int) -> tuple[float, float, float, float, float]:
    """The centre and the variances xx, yy and xy of the least rectangle around four points, in any order."""
    x, y = corner(corners, row, 0)
    least, best = np.inf, (x, y, 0.0, 0.0, 0.0)
    for first in range(3):
        for second in range(first + 1, 4):
            start, end = corner(corners, row, first), corner(corners, row, second)
            length = math.sqrt((end[0] - start[0]) ** 2 + (end[1] - start[1]) ** 2)
            if length == 0:
                continue
            cosine, sine = (end[0] - start[0]) / length, (end[1] - start[1]) / length
            left, right, top, bottom = 0.0, 0.0, 0.0, 0.0
            for place in range(1, 4):
                dx, dy = corners[row, 2 * place] - x, corners[row, 2 * place + 1] - y
                along, across = dx * cosine + dy * sine, dy * cosine - dx * sine
                left, right, top, bottom = min(left, along), max(right, along), min(top, across), max(bottom, across)
            if (right - left) * (bottom - top) < least:
                least, along, across = (right - left) * (bottom - top), (left + right) / 2, (top + bottom) / 2
                p, q = (right - left) ** 2 / 12, (bottom - top) ** 2 / 12
                best = (
                    x + along * cosine - across * sine,
                    y + along * sine + across * cosine,
                    p * cosine**2 + q * sine**2,
                    p * sine**2 + q * cosine**2,
                    (p - q) * cosine * sine,
                )
    return best


@kernel
def gaussian_overlaps(
    found: DoubleTable, rows: Indexes, objects: DoubleTable, targets: Indexes, overlaps: Doubles
) -> None:
    """One less the Hellinger distance."""
    for pair in range(len(rows)):
        x, y, a, b, c = _gaussian(found, rows[pair])
        other_x, other_y, other_a, other_b, other_c = _gaussian(objects, targets[pair])
        spreads = max(a * b - c * c, 0.0) * max(other_a * other_b - other_c * other_c, 0.0)
        dx, dy, a, b, c = x - other_x, y - other_y, a + other_a, b + other_b, c + other_c
        joint = max(a * b - c * c, 0.0)
        distance = (0.25 * (a * dy * dy + b * dx * dx) - 0.5 * c * dx * dy) / (joint + _EPSILON)
        distance += 0.5 * math.log(joint / (4 * math.sqrt(spreads) + _EPSILON) + _EPSILON)
        overlaps[pair] = max(1 - math.sqrt(1 - math.exp(-min(max(distance, _EPSILON), 100.0)) + _EPSILON), 0.0)
