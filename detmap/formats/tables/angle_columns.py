"""A table's column of angles. Without it, a turned box is neither the shape that was drawn nor the box around that."""

import math

from detmap.base.errors import InputError, shown, some
from detmap.base.messages import Remedy
from detmap.formats.fields import as_number
from detmap.formats.tables.cells import Sheet
from detmap.formats.tables.column_roles import Roles

_UPRIGHT = Remedy("geometry", "box", "if the boxes are upright")


def _largest(sheet: Sheet, name: str) -> float:
    (cells,), _ = sheet.load([name])
    texts = set(map(str, (cells if cells.lengths() is None else cells.flat()).values()))
    return max((size for text in texts if (size := abs(as_number(text) or 0)) > 0), default=0)


def angle_column(sheet: Sheet, roles: Roles, geometry: str | None) -> str | None:
    """The one that turns the boxes about their centres. No table has a usual unit or direction, so they are stated."""
    side, sizes = roles.side, {name: _largest(sheet, name) for name in roles.unread_angles()}
    if not (turning := [name for name, size in sizes.items() if size]):
        is_wanted = roles.may_be_centred and (side.states_angles or geometry == "rotated")
        return next(iter(sizes), None) if is_wanted else None
    name = turning[0]
    if not roles.may_be_centred:
        raise InputError(
            f"{sheet.name} has the column {shown(name)}, which is not read, since nothing says what the boxes turn "
            "about. For rotated boxes, give the centre and size as cx, cy, w and h.",
            _UPRIGHT,
        )
    if len(turning) > 1:
        raise InputError(
            f"{sheet.name} has several columns that may be the angle: {some(turning)}.",
            *(side.naming(f"angle={name}") for name in turning[:3]),
            _UPRIGHT,
        )
    if not side.states_angles:
        unit = "degrees" if sizes[name] > 2 * math.pi + 0.01 or "deg" in name.lower() else "radians"
        raise InputError(
            f"{sheet.name} has the column {shown(name)}, but does not say how it turns the boxes.",
            Remedy(side.angles_option, f"{unit}-cw", "if clockwise, as in Ultralytics and mmrotate"),
            Remedy(side.angles_option, f"{unit}-ccw", "if counter-clockwise"),
            _UPRIGHT,
        )
    return name
