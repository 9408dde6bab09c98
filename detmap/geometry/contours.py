"""The closed lines around a mask, from its runs."""

from collections import defaultdict
from itertools import pairwise

import numpy as np

Point = tuple[int, int]


def _sides(edges: np.ndarray, height: int) -> dict[Point, list[Point]]:
    """The sides of pixels that face the background, each from its start to its end, clockwise."""
    by_column: dict[int, list[int]] = defaultdict(list)
    for start, stop in edges.reshape(-1, 2).tolist():
        for x in range(start // height, (stop - 1) // height + 1):
            by_column[x] += max(start - x * height, 0), min(stop - x * height, height)
    ends: dict[Point, list[Point]] = defaultdict(list)
    for x in sorted({*by_column, *(x + 1 for x in by_column)}):
        own = by_column.get(x, [])
        for top, bottom in zip(own[::2], own[1::2], strict=True):
            ends[x, top].append((x + 1, top))
            ends[x + 1, bottom].append((x, bottom))
        # Between two columns, a side runs up where only the right one is set, and down where only the left one is.
        changes = sorted(
            [(y, 1 - 2 * (at & 1)) for at, y in enumerate(own)]
            + [(y, 2 * (at & 1) - 1) for at, y in enumerate(by_column.get(x - 1, []))]
        )
        excess = 0
        for (y, change), (next_y, _) in pairwise(changes):
            excess += change
            if excess and next_y > y:
                start, end = ((x, next_y), (x, y)) if excess > 0 else ((x, y), (x, next_y))
                ends[start].append(end)
    return ends


def contours(edges: np.ndarray, height: int) -> list[np.ndarray]:
    """Each ring as its corners, with the first one again at the end."""
    ends, rings = _sides(edges, height), []
    for first in list(ends):
        while ends[first]:
            ring = [first, ends[first].pop()]
            while ring[-1] != first:
                ring.append(ends[ring[-1]].pop())
            points = np.array(ring, np.float64)
            steps = np.sign(np.diff(points, axis=0))
            rings.append(points[np.r_[True, (steps[1:] != steps[:-1]).any(axis=1), True]])
    return rings
