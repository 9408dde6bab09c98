"""Quadrilaterals, each a row of eight numbers: from rectangles, their checks, and their exact IoU."""

import math

from detmap.kernels.compiling.runtime import (
    Bytes,
    Doubles,
    DoubleTable,
    Indexes,
    Integers,
    helper,
    inlined,
    kernel,
)

CLIP_ROOM = 96  # numbers: two polygons, whose corners a cut can at most multiply by 1.5
_THINNEST_BOW = 0.2  # pixels. Rounding alone can cross the sides of anything thinner
Corner = tuple[float, float]


@inlined
def corner(corners: DoubleTable, row: int, place: int) -> Corner:
    return corners[row, 2 * (place & 3)], corners[row, 2 * (place & 3) + 1]


@inlined
def _turn(first: Corner, second: Corner, third: Corner) -> float:
    """Twice the triangle's area: positive if it runs clockwise on a screen."""
    return (second[0] - first[0]) * (third[1] - first[1]) - (second[1] - first[1]) * (third[0] - first[0])


@inlined
def _turn_at(corners: DoubleTable, row: int, place: int) -> float:
    return _turn(corner(corners, row, place + 3), corner(corners, row, place), corner(corners, row, place + 1))


@inlined
def _signed_area(corners: DoubleTable, row: int) -> float:
    return (_turn_at(corners, row, 0) + _turn_at(corners, row, 2)) / 2


@kernel
def turn_rectangles(numbers: Doubles, starts: Integers, unit: float, rows: Integers, corners: DoubleTable) -> None:
    """From a centre, a size and an angle, which `unit` makes radians clockwise on a screen."""
    for place in range(len(rows)):
        at, row = starts[place], rows[place]
        cosine, sine = math.cos(numbers[at + 4] * unit), math.sin(numbers[at + 4] * unit)
        for side in range(4):
            along = numbers[at + 2] * (0.5 if side == 1 or side == 2 else -0.5)
            across = numbers[at + 3] * (0.5 if side >= 2 else -0.5)
            corners[row, 2 * side] = numbers[at] + (along * cosine - across * sine)
            corners[row, 2 * side + 1] = numbers[at + 1] + (along * sine + across * cosine)


@kernel
def measure_quadrilaterals(corners: DoubleTable, boxes: DoubleTable, areas: Doubles, is_crossed: Bytes) -> None:
    """Make each run clockwise, and fill in its enclosing box and area, and whether two of its sides cross."""
    for row in range(len(corners)):
        for axis in range(2):
            a, b, c, d = corners[row, axis], corners[row, axis + 2], corners[row, axis + 4], corners[row, axis + 6]
            boxes[row, axis], boxes[row, axis + 2] = min(a, b, c, d), max(a, b, c, d) - min(a, b, c, d)
        area, right_turns, left_turns = _signed_area(corners, row), 0, 0
        least = _THINNEST_BOW * max(boxes[row, 2], boxes[row, 3])
        sharpest = 0.0
        for place in range(4):
            turn = _turn_at(corners, row, place)
            right_turns, left_turns, sharpest = (
                right_turns + (turn > 0),
                left_turns + (turn < 0),
                max(sharpest, abs(turn)),
            )
        areas[row], is_crossed[row] = abs(area), right_turns == 2 and left_turns == 2 and sharpest > least
        if area < 0:
            corners[row, 2], corners[row, 6] = corners[row, 6], corners[row, 2]
            corners[row, 3], corners[row, 7] = corners[row, 7], corners[row, 3]


@inlined
def _cut(source: Doubles, count: int, start: Corner, end: Corner, kept: Doubles) -> int:
    """Keep what lies to the right of a line (Sutherland and Hodgman). `count` is of numbers."""
    total = 0
    before = source[count - 2], source[count - 1]
    depth_before = _turn(start, end, before)
    for at in range(0, count, 2):
        point = source[at], source[at + 1]
        depth = _turn(start, end, point)
        if (depth > 0 > depth_before) or (depth < 0 < depth_before):
            share = depth_before / (depth_before - depth)
            kept[total] = before[0] + share * (point[0] - before[0])
            kept[total + 1] = before[1] + share * (point[1] - before[1])
            total += 2
        if depth >= 0:
            kept[total], kept[total + 1] = point
            total += 2
        before, depth_before = point, depth
    return total


@helper
def _area_inside(
    found: DoubleTable, row: int, objects: DoubleTable, target: int, first: int, sides: int, room: Doubles
) -> float:
    """Of a detection inside the convex ring of an object's corners from `first` on, which is taken as the origin."""
    x, y = corner(objects, target, first)
    source, kept, count = room[: CLIP_ROOM // 2], room[CLIP_ROOM // 2 :], 8
    for at in range(0, 8, 2):
        source[at], source[at + 1] = found[row, at] - x, found[row, at + 1] - y
    start = 0.0, 0.0
    for side in range(1, sides + 1):
        end_x, end_y = corner(objects, target, first + side * (side < sides))
        count = _cut(source, count, start, (end_x - x, end_y - y), kept)
        if count == 0:
            return 0.0
        source, kept, start = kept, source, (end_x - x, end_y - y)
    twice = 0.0
    for at in range(2, count - 2, 2):
        twice += _turn((source[0], source[1]), (source[at], source[at + 1]), (source[at + 2], source[at + 3]))
    return twice / 2


@inlined
def _shared_area(found: DoubleTable, row: int, objects: DoubleTable, target: int, room: Doubles) -> float:
    """Only the object need be convex. If it is not, it is two triangles that meet at its inward corner."""
    for place in range(4):
        if _turn_at(objects, target, place) < 0:
            first = _area_inside(found, row, objects, target, place, 3, room)
            return first + _area_inside(found, row, objects, target, place + 2, 3, room)
    return _area_inside(found, row, objects, target, 0, 4, room)


@kernel
def quadrilateral_overlaps(
    found: DoubleTable,
    rows: Indexes,
    objects: DoubleTable,
    targets: Indexes,
    is_region: Bytes,
    room: Doubles,
    overlaps: Doubles,
) -> None:
    """IoU, or for a region the share of the detection inside it."""
    for pair in range(len(rows)):
        area, target_area = _signed_area(found, rows[pair]), _signed_area(objects, targets[pair])
        shared = min(_shared_area(found, rows[pair], objects, targets[pair], room), area, target_area)
        overlaps[pair] = shared / (area if is_region[pair] else area + target_area - shared) if shared > 0 else 0.0
