"""Tell what a table's columns mean, from their names."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from detmap.base.errors import InputError, shown, some
from detmap.base.messages import Remedy
from detmap.data.origin import PREDICTION_FORMAT, TRUTH_FORMAT
from detmap.formats.csv_tables import column_key

SHAPES = ("segmentation", "keypoints", "num_keypoints", "poly", "obb", "rbox")
OF_IMAGE = ("image", "file", "image_width", "image_height")
# Each role's usual names. A later group counts only where the table has none of an earlier one.
_USUAL = {
    "image": ["imageid imgid"],
    "file": ["filename imagefilename imagename imagefile file", "imagepath filepath imgpath path", "image img"],
    "class": ["categoryid classid labelid", "class category label cls classes categories labels"],
    "class_name": ["categoryname classname labelname", "class category label", "name"],
    "score": ["score scores confidence conf", "probability prob"],
    "xmin": ["xmin x0 left xtl bboxx bboxleft", "x1"],
    "ymin": ["ymin y0 top ytl bboxy bboxtop", "y1"],
    "xmax": ["xmax x2 right xbr", "x1"],
    "ymax": ["ymax y2 bottom ybr", "y1"],
    "cx": ["cx xc xcenter centerx xcentre centrex"],
    "cy": ["cy yc ycenter centery ycentre centrey"],
    "x": ["x"],
    "y": ["y"],
    "w": ["bboxwidth boxwidth bboxw boxw", "w", "width"],
    "h": ["bboxheight boxheight bboxh boxh", "h", "height"],
    "box": ["bbox", "xyxy", "xyxyn", "box boxes bboxes xywh xywhn"],
    "image_width": ["imagewidth imgwidth", "width"],
    "image_height": ["imageheight imgheight", "height"],
    "area": ["area"],
    "iscrowd": ["iscrowd crowd"],
    "difficult": ["difficult"],
    "ignore": ["ignore"],
    "angle": [],  # `Roles.unread_angles` knows its names
    "attributes": ["attributesrotation", "attributes"],  # CVAT's rotation, or the dicts that hold it
} | {shape: [column_key(shape)] for shape in SHAPES}
_BOXES = {
    ("xmin", "ymin", "xmax", "ymax"): ("xyxy",),
    ("xmin", "ymin", "w", "h"): ("xywh",),
    ("cx", "cy", "w", "h"): ("cxcywh",),
    ("x", "y", "w", "h"): ("xywh", "cxcywh"),
    ("box",): ("xywh", "xyxy", "cxcywh", "yxyx"),
}
_BOX_ROLES = {role for roles in _BOXES for role in roles}
_NAMED_FORMATS = {"bbox": "xywh", "xyxy": "xyxy", "xyxyn": "xyxyn"}
CORNERS = tuple(f"corner {axis}{number}" for number in range(1, 5) for axis in "xy")
_POINT = re.compile(r"[xy]\d{1,3}")
_ANGLE = re.compile(r"(b?box)?(angle|theta|rotation|rot)s?\(?(deg|degrees|rad|radians)?\)?")
_ANGLE_BESIDE_SIZE = re.compile(r"(b?box)?(r|phi|yaw|heading|orientation)\(?(deg|degrees|rad|radians)?\)?")
_PURPOSES = {
    "xywh": "for left, top, width, height",
    "xyxy": "for two corners",
    "cxcywh": "for the centre, width, height",
    "yxyx": "for two corners with y first",
}
KNOWN_NAMES = frozenset(name for groups in _USUAL.values() for group in groups for name in group.split())
Stated = tuple[tuple[str, str], ...]


class Side(NamedTuple):
    """What a caller says of one side's table."""

    is_truth: bool
    stated: Stated | None
    box_format: str | None
    states_geometry: bool
    states_angles: bool

    @property
    def format_option(self) -> Remedy:
        return TRUTH_FORMAT if self.is_truth else PREDICTION_FORMAT

    @property
    def angles_option(self) -> str:
        return "truth_angles" if self.is_truth else "angles"

    def naming(self, value: str, purpose: str = "") -> Remedy:
        """With what was stated already, so that the remedy can be followed as it stands."""
        pairs = [f"{role}={column}" for role, column in self.stated or ()]
        return Remedy("truth_columns" if self.is_truth else "columns", ",".join([*pairs, value]), purpose)


def stated_columns(given: str | Mapping[str, str]) -> Stated:
    """From a mapping, or from text such as `image=frame,score=p`."""
    pairs = (
        given.items() if isinstance(given, Mapping) else (part.partition("=")[::2] for part in str(given).split(","))
    )
    stated = tuple((str(role).strip(), str(column).strip()) for role, column in pairs)
    if not all(role in _USUAL and column for role, column in stated):
        raise InputError(f"Columns are given as role=name, unlike {shown(given)}. The roles: {', '.join(_USUAL)}.")
    return stated


def is_header(cells: Sequence[str]) -> bool:
    """Whether these name an image's column among others that mean something. One image's text rows have none."""
    keys = {*map(column_key, cells)}
    of_images = {name for role in ("image", "file") for group in _USUAL[role] for name in group.split()}
    return bool(keys & of_images) and len(keys & KNOWN_NAMES) > 2


def _key(column: str) -> str:
    """A nested column goes by its last two names if those are known together, as in image.path."""
    names = [column_key(name) for name in column.split(".")]
    return both if (both := "".join(names[-2:])) in KNOWN_NAMES else names[-1]


class Roles:
    """`columns` has the column for each role that is read, and `box` the roles that make up a box."""

    def __init__(self, name: str, columns: Sequence[str], side: Side, geometry: str | None) -> None:
        self.name, self.names, self.side, self.stated = name, columns, side, dict(side.stated or ())
        for column in self.stated.values():
            if column not in columns:
                raise InputError(f"{name} has no column {shown(column)}. Its columns: {some(columns, 20)}.")
        self.columns = dict(self.stated)
        self.points = self._points()
        self.columns |= self._corners()
        self.box = self._box()
        unread = {"score"} if side.is_truth else {"area", "iscrowd", "difficult", "ignore", *OF_IMAGE[2:]}
        unread |= set() if geometry == "rotated" else {"attributes"}
        for role in _USUAL:
            if role not in _BOX_ROLES | unread:
                self._assign(role, self.columns)
        if not self.columns.keys() & {"image", "file"}:
            raise self.lacking("image", "image=NAME")
        if not self.columns.keys() & {"class", "class_name"}:
            raise self.lacking("class", "class=NAME")

    def _points(self) -> dict[str, str]:
        """The columns x1, y1, x2 and so on, if they are more than the two corners of a box."""
        points = {_key(name): name for name in self.names if _POINT.fullmatch(_key(name))}
        return points if len(points) >= 6 and not {*points.values()} & {*self.stated.values()} else {}

    def _corners(self) -> dict[str, str]:
        for first in (0, 1):
            keys = [f"{axis}{number}" for number in range(first, first + 4) for axis in "xy"]
            if self.points.keys() == {*keys}:
                return dict(zip(CORNERS, map(self.points.__getitem__, keys), strict=True))
        return {}

    @property
    def has_corners(self) -> bool:
        return CORNERS[0] in self.columns

    @property
    def may_be_centred(self) -> bool:
        stated = (self.side.box_format or "cxcywh").removesuffix("n")
        is_coco = self.box == ("box",) and _key(self.columns["box"]) in _NAMED_FORMATS and not self.side.box_format
        return stated == "cxcywh" and "cxcywh" in _BOXES.get(self.box, ()) and not is_coco

    def unread_angles(self) -> list[str]:
        """The columns that may turn the boxes, where no shape says how they lie."""
        if "angle" in self.stated:
            return [self.stated["angle"]]
        if self.columns.keys() & {*SHAPES, *CORNERS, "attributes"}:
            return []
        patterns = (_ANGLE, _ANGLE_BESIDE_SIZE) if "w" in self.box or self.may_be_centred else (_ANGLE,)
        unread = {name: column_key(name.rpartition(".")[2]) for name in self.names if name not in self.columns.values()}
        colours = {"r"} if {"g", "b"} <= {*unread.values()} else set()
        return [name for form in patterns for name, key in unread.items() if form.fullmatch(key) and key not in colours]

    def _assign(self, role: str, taken: dict[str, str]) -> bool:
        for group in () if role in taken else _USUAL[role]:
            used = {*taken.values(), *self.points.values()}
            found = [name for name in self.names if _key(name) in group.split() and name not in used]
            if len(set(found)) > 1:
                raise InputError(
                    f"{self.name} has several columns that may be the {role.replace('_', ' ')}: {some(found)}.",
                    *(self.side.naming(f"{role}={name}") for name in found[:3]),
                )
            if found:
                taken[role] = found[0]
                break
        return role in taken

    def _box(self) -> tuple[str, ...]:
        for roles in _BOXES:
            trial = dict(self.columns)
            if self.stated.keys() & _BOX_ROLES <= {*roles} and all(self._assign(role, trial) for role in roles):
                self.columns = trial
                return roles
        return ()

    def lacking(self, noun: str, *examples: str) -> InputError:
        return InputError(
            f"{self.name} has no column that is named as the {noun}. Its columns: {some(self.names, 20)}.",
            *(self.side.naming(example, "with your own names") for example in examples),
        )

    def box_format(self) -> str:
        layouts, given = _BOXES[self.box], self.side.box_format
        names = some(self.columns[role] for role in self.box)
        if given is not None:
            if given.removesuffix("n") not in layouts:
                raise InputError(
                    f"the box format {shown(given)} does not fit the columns {names}. Leave it out.", where=self.name
                )
            return given
        if implied := layouts[0] if len(layouts) == 1 else _NAMED_FORMATS.get(_key(self.columns[self.box[0]])):
            return implied
        raise InputError(
            f"{self.name} does not say how the box in {names} is laid out.",
            *(Remedy(self.side.format_option.option, layout, _PURPOSES[layout]) for layout in layouts),
        )
