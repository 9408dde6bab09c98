"""Bring a table to one row for each object, and take its boxes and shapes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from detmap.base import memory
from detmap.base.errors import InputError, shown
from detmap.base.messages import Remedy
from detmap.data.box_formats import is_normalised
from detmap.data.given_points import column_of_rows
from detmap.data.ids import Ids
from detmap.data.origin import Origin
from detmap.data.shape_values import value_under, written_column
from detmap.data.shapes import Written, WrittenColumn, empty_column
from detmap.formats.coco.records import Wanted
from detmap.formats.named_boxes import NOT_UNICODE
from detmap.formats.tables.angle_columns import angle_column
from detmap.formats.tables.cells import PlainCells, Sheet, TableColumn
from detmap.formats.tables.column_roles import CORNERS, OF_IMAGE, SHAPES, Roles, Side
from detmap.geometry import shapes_in
from detmap.geometry.rotated import ROTATION
from detmap.kernels.flags import NOTHING, NUMBERS


@dataclass
class SheetOrigin(Origin):
    lines: Sequence[int] | None = field(default=None, repr=False)
    owners: np.ndarray | None = field(default=None, repr=False)  # each object's row in the table

    def where(self, row: int) -> str:
        row = row if self.owners is None else int(self.owners[row])
        return super().where(row) if self.lines is None else f"{self.name}, line {self.lines[row]}"


@dataclass(kw_only=True)
class _InFours(Origin):
    """Of the numbers of boxes, end to end."""

    of: Origin

    def where(self, row: int) -> str:
        return self.of.where(row // 4)


class ObjectRows:
    """The columns of images keep the table's own rows, which `origin.owners` points into."""

    def __init__(self, sheet: Sheet, side: Side, geometry: str | None) -> None:
        self.roles = Roles(sheet.name, sheet.columns, side, geometry)
        self.names = {role: name for role, name in self.roles.columns.items() if role != "angle"}
        if (geometry == "rotated" or not side.states_geometry) and (angle := angle_column(sheet, self.roles, geometry)):
            self.names["angle"] = angle
        columns, lines = sheet.load(list(self.names.values()))
        self.cells = dict(zip(self.names, columns, strict=True))
        self.image_role = "image" if "image" in self.cells else "file"
        self.class_role = "class" if "class" in self.cells else "class_name"
        self.table_origin = SheetOrigin(sheet.name, lines=lines)
        owners = self._spread()
        self.origin = SheetOrigin(sheet.name, "coco", lines, owners, format_option=side.format_option)
        keys = {role: role for role in SHAPES} | {"box": "bbox"}
        self.shapes = {key: self.cells[role] for role, key in keys.items() if role in self.cells}
        self.classes = self.ids(self.class_role)
        self.count = len(self.classes.values)
        head = np.arange(min(self.count, 1))
        first = {key: value for key, cells in self.shapes.items() for value in cells.rows(head).values()}
        if len(self.roles.box) == 4:
            first["bbox"] = [0] * 4
        if self.roles.has_corners:
            first["poly"] = [0] * 8
        if "angle" in self.cells:
            first |= {"bbox": None, "obb": [0] * 5}
        self.held, self.wanted = shapes_in(first), Wanted(side.is_truth, geometry).settled(first)

    def _spread(self) -> np.ndarray | None:
        """Unfold lists of objects, or drop the rows that only name an image."""
        own = [role for role in self.cells if role not in OF_IMAGE]
        counts = self.cells[self.class_role].lengths()
        if counts is not None:
            for role in own:
                lengths = self.cells[role].lengths()
                self.table_origin.refuse(
                    counts != (0 if lengths is None else lengths),
                    f"{shown(self.names[role])} must list one value for each in {shown(self.names[self.class_role])}.",
                )
                self.cells[role] = self.cells[role].rows(np.arange(0)) if lengths is None else self.cells[role].flat()
            return np.arange(len(counts)).repeat(counts)
        if not (is_empty := self.cells[self.class_role].missing()).any():
            return None
        for role in {*self.roles.box, *SHAPES, *CORNERS, "score"} & {*own}:
            self.table_origin.refuse(is_empty & ~self.cells[role].missing(), "the class is missing.")
        owners = np.flatnonzero(~is_empty)
        self.cells |= {role: self.cells[role].rows(owners) for role in own}
        return owners

    def ids(self, role: str) -> Ids:
        origin = self.table_origin if role in OF_IMAGE else self.origin
        ids = self.cells[role].ids(shown(self.names[role]), origin)
        for place, name in enumerate(ids.vocabulary or ()):
            if name == "" and role == self.image_role:
                origin.refuse(ids.values == place, "the image is missing.")
            if role not in OF_IMAGE and "\\x" in str(name):
                origin.refuse(ids.values == place, NOT_UNICODE)
        return ids

    def texts(self, role: str, beside: str) -> Ids | None:
        """The names that explain another role's ids. A row without one has empty text."""
        if role == beside or role not in self.cells:
            return None
        cells = self.cells[role]
        head = cells.rows(np.flatnonzero(~(is_empty := cells.missing()))[:1]).values()
        if not head or not isinstance(head[0], str):
            return None
        if is_empty.any():
            self.cells[role] = PlainCells([value if isinstance(value, str) else "" for value in cells.values()])
        return names if (names := self.ids(role)).vocabulary is not None else None

    def of_objects(self, ids: Ids) -> Ids:
        return ids if self.origin.owners is None else Ids(ids.values[self.origin.owners], ids.vocabulary)

    def numbers(self, role: str) -> np.ndarray:
        origin = self.table_origin if role in OF_IMAGE else self.origin
        return self.cells[role].numbers(shown(self.names[role]), origin)

    def _listed_boxes(self, boxes: np.ndarray) -> None:
        cells, name = self.cells["box"], shown(self.names["box"])
        lengths = cells.lengths()
        lengths = np.where(cells.missing(), 0, 1) if lengths is None else lengths
        is_box = lengths == 4
        if is_box.all():
            boxes[:] = cells.flat().numbers(name, _InFours(name, of=self.origin)).reshape(-1, 4) if self.count else 0
            return
        others = [0, 5] if "bbox" in self.wanted.keys else [0] if self.wanted.keys else []
        self.origin.refuse(
            ~is_box & ~np.isin(lengths, others),
            f"{name} must be a list of four numbers.",
            *(Remedy("geometry", kind) for kind in sorted(self.held)),
        )
        boxes[:] = np.nan
        if is_box.any():
            boxes[is_box] = cells.rows(np.flatnonzero(is_box)).flat().numbers(name, Origin(name)).reshape(-1, 4)

    def boxes(self) -> tuple[np.ndarray, str, Written | None]:
        """With their format, and the shapes that are wanted."""
        boxes, keys = memory.empty((self.count, 4)), self.wanted.keys
        if self.roles.box == ("box",):
            self._listed_boxes(boxes)
        elif self.roles.box:
            np.stack([self.numbers(role) for role in self.roles.box], axis=1, out=boxes)
        elif self.roles.has_corners and (self.roles.side.is_truth or not keys):
            points = self._table(CORNERS).reshape(-1, 4, 2)
            boxes[:] = np.hstack([points.min(axis=1), np.ptp(points, axis=1)])
        elif keys:
            boxes[:] = np.nan
        elif self.held:
            remedies = (Remedy("geometry", kind) for kind in sorted(self.held))
            raise InputError(f"{self.origin.name} has no boxes, but another shape.", *remedies)
        else:
            raise self.roles.lacking("box", "box=NAME", "xmin=NAME,ymin=NAME,xmax=NAME,ymax=NAME")
        unit = "n" if is_normalised(self.roles.side.box_format or "") else ""
        box_format = self.roles.box_format() if self.roles.box else f"xywh{unit}"
        if self.roles.side.box_format is None and not is_normalised(box_format) and _are_fractions(boxes):
            raise InputError(
                f"The boxes of {self.origin.name} look like fractions of the image.",
                *self.origin.stating(box_format + "n"),
                *self.origin.stating(box_format, "if they are pixels"),
            )
        columns = {key: self._column(key) for key in keys}
        if "angle" in self.cells and "obb" in keys:
            columns["obb"] = column_of_rows(
                self._finite(np.column_stack([boxes, np.nan_to_num(self.numbers("angle"))]))
            )
            boxes[:] = np.nan  # without its angle, it is no box of the object
        return boxes, box_format, self.wanted.written(columns, boxes, self.origin) if keys else None

    def _finite(self, table: np.ndarray) -> np.ndarray:
        self.origin.refuse(~np.isfinite(table).all(axis=1), "a number of its rotated box is missing or not finite.")
        return table

    def _table(self, roles: Sequence[str]) -> np.ndarray:
        return self._finite(np.column_stack([self.numbers(role) for role in roles]).astype(np.float64))

    def _column(self, key: str) -> WrittenColumn:
        cells = self.cells.get("attributes") if key == ROTATION else self.shapes.get(key)
        if cells is not None:
            return _lists_of_numbers(key, cells) or written_column(self._values(key, cells), key, self.origin)
        if key == "poly" and self.roles.has_corners:
            return column_of_rows(self._table(CORNERS))
        return empty_column(self.count)

    def _values(self, key: str, cells: TableColumn) -> list[object]:
        values = [None if is_empty else value for value, is_empty in zip(cells.values(), cells.missing(), strict=True)]
        if key == ROTATION:
            return [value.get("rotation") if isinstance(value, Mapping) else value for value in values]
        return [value_under({key: value}, key) for value in values]


def _lists_of_numbers(key: str, cells: TableColumn) -> WrittenColumn | None:
    """Flat lists of finite numbers go straight into a column. A box of four numbers is no shape."""
    if key == ROTATION or (lengths := cells.lengths()) is None or not (flat := cells.flat()).is_numeric:
        return None
    if not np.isfinite(numbers := memory.copied(flat.numbers(key, Origin(key)), np.float64)).all():
        return None
    starts = lengths.cumsum(dtype=np.int64) - lengths
    lengths = np.where(lengths == 4, 0, lengths) if key == "bbox" else lengths
    forms = np.where(lengths, np.uint8(NUMBERS), np.uint8(NOTHING))
    return empty_column(len(forms))._replace(
        forms=forms, spans=np.column_stack([starts, starts + lengths]), numbers=numbers
    )


def _are_fractions(boxes: np.ndarray) -> bool:
    return bool((boxes[:100] <= 1.5).all() and (boxes <= 1.5).all() and (boxes % 1).any())
