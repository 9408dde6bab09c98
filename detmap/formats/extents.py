"""The upright box around a labelling tool's other shapes, as two corners."""

import math
from collections.abc import Sequence


def around_points(points: Sequence[float]) -> list[float]:
    """`points` is x, y, x, y and so on."""
    return [extreme(points[axis::2], default=math.nan) for extreme in (min, max) for axis in (0, 1)]


def _cosine_and_sine(degrees: float) -> tuple[float, float]:
    turn = math.radians(degrees % 360)
    return abs(math.cos(turn)), abs(math.sin(turn))


def around_turned_box(corners: Sequence[float], degrees: float) -> list[float]:
    """The box is turned about its centre."""
    if not degrees:
        return list(corners)
    (left, top, right, bottom), (cosine, sine) = corners, _cosine_and_sine(degrees)
    x, y, across, down = (left + right) / 2, (top + bottom) / 2, (right - left) / 2, (bottom - top) / 2
    across, down = across * cosine + down * sine, across * sine + down * cosine
    return [x - across, y - down, x + across, y + down]


def around_ellipse(x: float, y: float, across: float, down: float, degrees: float) -> list[float]:
    cosine, sine = _cosine_and_sine(degrees)
    across, down = math.hypot(across * cosine, down * sine), math.hypot(across * sine, down * cosine)
    return [x - across, y - down, x + across, y + down]
