"""Rotated boxes, kept as their four corners."""

import numpy as np

from detmap.base import memory
from detmap.base.errors import InputError
from detmap.base.hints import GeometryName
from detmap.base.threads import even_slices, run_all, run_on_rows, thread_count
from detmap.data.ground_truth import GroundTruth, Objects
from detmap.data.scene import Found, Scene
from detmap.data.shapes import Shapes, Written
from detmap.geometry.angles import UNITS, unit_doubt
from detmap.geometry.interface import Candidates, PairRows
from detmap.geometry.shaped import BOXES, Setting, ShapeGeometry
from detmap.kernels.flags import CROWD, NOTHING, NUMBERS, PARTS
from detmap.kernels.overlap.gaussians import gaussian_overlaps
from detmap.kernels.overlap.quadrilaterals import (
    CLIP_ROOM,
    measure_quadrilaterals,
    quadrilateral_overlaps,
    turn_rectangles,
)
from detmap.protocols.rules import Protocol

# The keys that hold a centre, a size and an angle, each with the angle that its makers document.
FIVE_NUMBERS = {"obb": "radians-cw", "rbox": "radians-cw", "bbox": "degrees-ccw"}
ROTATION = "attributes.rotation"  # CVAT's: degrees clockwise, about the centre of an upright box
_FARTHEST = 1e12
# The places of four corners and of a fifth that may close them: flat, as one ring, and as pairs.
_FLAT, _IN_PAIRS = np.arange(10), np.delete(np.arange(15), np.s_[2::3])
_RINGS = (
    (NUMBERS, 8, _FLAT[:8]),
    (PARTS, 9, _FLAT[:8]),
    (PARTS, 12, _IN_PAIRS[:8]),
    (NUMBERS, 10, _FLAT),
    (PARTS, 11, _FLAT),
    (PARTS, 15, _IN_PAIRS),
)


def has_five_numbers(written: Written) -> bool:
    return any((written.columns[key].forms != NOTHING).any() for key in FIVE_NUMBERS)


def _corner_table(shapes: Shapes) -> np.ndarray:
    return shapes.values.reshape(-1, 8)


def _rows_in_table(shapes: Shapes, rows: np.ndarray) -> np.ndarray:
    return (shapes.spans[rows, 0] >> 3).astype(np.int32)


class _Corners:
    """Each row's corners, from the first key that it has."""

    def __init__(self, written: Written, setting: Setting) -> None:
        self.written, self.setting, self.origin = written, setting, written.origin
        self.table, self.is_open = memory.empty((len(setting.image), 8)), np.ones(len(setting.image), bool)
        self.has_angles = False
        self.units = setting.canvases() if written.normalised else None

    def _claim(self, is_own: np.ndarray) -> np.ndarray:
        rows = np.flatnonzero(is_own & self.is_open)
        self.is_open[rows] = False
        return rows

    def take_points(self, key: str, is_required: bool) -> None:
        """Four corners, perhaps with the first one again."""
        column = self.written.columns[key]
        if not (is_given := (column.forms != NOTHING) & self.is_open).any():
            return
        lengths = np.diff(column.spans)[:, 0]
        for form, length, offsets in _RINGS:
            rows = self._claim((column.forms == form) & (lengths == length))
            ring = column.numbers[column.spans[rows, :1] + offsets]
            self.table[rows], is_unsound = ring[:, :8], np.isnan(ring).any(axis=1)
            if len(offsets) > 8:
                is_unsound |= (ring[:, 8:] != ring[:, :2]).any(axis=1)
            self.is_open[rows[is_unsound]] = True
            if not self.is_open.any():
                break
        if is_required:
            self.origin.refuse(is_given & self.is_open, f'its "{key}" must be four corners: x1, y1, ..., x4, y4.')

    def _turn(self, numbers: np.ndarray, starts: np.ndarray, rows: np.ndarray, angles: str) -> None:
        if not len(rows):
            return
        is_negative = np.zeros(len(self.table), bool)
        is_negative[rows] = (numbers[starts + 2] < 0) | (numbers[starts + 3] < 0)
        self.origin.refuse(is_negative, "its width or height is negative. Write a centre, a size and an angle.")
        threads, unit = thread_count(self.setting.threads, len(rows)), UNITS[angles]
        parts = even_slices(len(rows), threads)
        run_all(lambda part: turn_rectangles(numbers, starts[part], unit, rows[part], self.table), parts, threads)
        if self.units is not None:
            self.table[rows] /= np.tile(self.units[rows], 4)

    def _turn_table(self, numbers: np.ndarray, rows: np.ndarray, angles: str, are_pixels: bool = False) -> None:
        """An angle is one between pixels, so fractions are scaled before they are turned."""
        if self.units is not None and not are_pixels:
            numbers[:, :4] *= np.tile(self.units[rows], 2)
        self._turn(numbers.ravel(), 5 * np.arange(len(rows)), rows, angles)

    def take_five_numbers(self, key: str) -> None:
        column, stated = self.written.columns[key], self.written.angles
        if not (is_given := (column.forms != NOTHING) & self.is_open).any():
            return
        is_sound = (column.forms == NUMBERS) & (np.diff(column.spans)[:, 0] == 5)
        self.origin.refuse(is_given & ~is_sound, f'its "{key}" must be five numbers: a centre, a size and an angle.')
        rows = self._claim(is_given)
        starts, self.has_angles = column.spans[rows, 0], True
        option = "truth_angles" if self.setting.is_truth else "angles"
        if not stated and (
            doubt := unit_doubt(column.numbers[starts + 4], FIVE_NUMBERS[key], option, self.origin.name)
        ):
            raise InputError([doubt])
        if self.units is None:
            self._turn(column.numbers, starts, rows, stated or FIVE_NUMBERS[key])
        else:
            self._turn_table(column.numbers[starts[:, None] + np.arange(5)], rows, stated or FIVE_NUMBERS[key])

    def take_boxes(self, is_own: np.ndarray, rotations: np.ndarray) -> None:
        assert self.setting.boxes is not None
        rows = self._claim(is_own & self.setting.boxes.any(axis=1))
        boxes = self.setting.boxes[rows]
        numbers = np.column_stack([boxes[:, :2] + boxes[:, 2:] / 2, boxes[:, 2:], np.nan_to_num(rotations[rows])])
        self._turn_table(numbers, rows, "degrees-cw", are_pixels=self.setting.is_truth)

    def take_the_rest(self) -> None:
        """A plain box is a level one, unless other records show that their boxes only enclose their shapes."""
        assert self.setting.boxes is not None
        boxes_enclose = self.setting.boxes[~self.is_open].any()
        rotations = self.written.columns[ROTATION].first_numbers()
        has_outline = self.written.columns["segmentation"].forms != NOTHING
        self.take_boxes(np.abs(rotations) > 0, rotations)
        self.take_points("segmentation", is_required=False)
        self.take_boxes((rotations == 0) & ~has_outline, rotations)
        if self.is_open.all():
            others = "upright ones and outlines that are not four corners" if has_outline.any() else "upright ones"
            raise InputError(f"it holds no rotated boxes, only {others}.", BOXES, where=self.origin.name)
        if not boxes_enclose:
            self.take_boxes(~has_outline, rotations)
        self.origin.refuse(self.is_open, 'it has no rotated box. Give its four corners as "poly", or remove it.')

    def take_all(self) -> np.ndarray:
        self.take_points("poly", is_required=True)
        for key in FIVE_NUMBERS:
            self.take_five_numbers(key)
        if self.written.angles and not self.has_angles and len(self.table):
            cause = (
                f"the angles {self.written.angles} do not apply, since it has no boxes of five numbers. Leave them out."
            )
            raise InputError(cause, where=self.origin.name)
        if self.is_open.any():
            self.take_the_rest()
        return self.table


class RotatedBoxes(ShapeGeometry):
    name: GeometryName = "rotated"
    kind, iou_type, noun = "rotated", "obb", "rotated boxes"
    record_keys = ("poly", *FIVE_NUMBERS, ROTATION, "segmentation")
    cost, has_angles = 3, True

    def shapes(self, written: Written, setting: Setting, protocol: Protocol) -> Shapes:
        corners = _Corners(written, setting).take_all()
        if (to_pixels := setting.to_pixels(written)) is not None:
            corners = corners * np.tile(to_pixels[:, :2], 4) + np.tile(to_pixels[:, 2:], 4)
        count = len(corners)
        boxes, areas, is_crossed = memory.empty((count, 4)), memory.empty(count), np.empty(count, np.uint8)
        run_on_rows(
            lambda part: measure_quadrilaterals(corners[part], boxes[part], areas[part], is_crossed[part]),
            count,
            setting.threads,
            1,
        )
        if count and not -_FARTHEST <= boxes.min() <= boxes.max() <= _FARTHEST:
            written.origin.refuse(~(np.abs(boxes) <= _FARTHEST).all(axis=1), "it has a corner past the limit of 1e12.")
        if protocol.rotated_overlap == "polygon":
            written.origin.refuse(
                (is_crossed != 0) & (setting.image >= 0),
                lambda row: f"in {setting.in_image(row)}, two of its sides cross. List its corners in order around it.",
            )
        spans = np.arange(0, 8 * count + 1, 8).repeat(2)[1:-1].reshape(count, 2)
        return Shapes(corners.ravel(), spans, boxes, areas, is_crossed[:, None])

    def objects_with(self, shapes: Shapes, truth: GroundTruth, written: Written, protocol: Protocol) -> Objects:
        is_flat = (shapes.areas <= 1e-9 * shapes.boxes[:, 2:].max(axis=1, initial=0)) & (shapes.details[:, 0] == 0)
        written.origin.refuse(
            is_flat & (truth.objects.flags & (CROWD | protocol.difficult_flags) == 0),
            "its rotated box has an area of 0, so no prediction could match. Correct or remove it.",
        )
        return super().objects_with(shapes, truth, written, protocol)

    def candidates(self, scene: Scene, protocol: Protocol) -> Candidates:
        found, objects = scene.found.shapes, scene.objects.shapes
        assert found is not None and objects is not None
        if protocol.rotated_overlap == "polygon":
            return Candidates(found.boxes, objects.boxes, are_listed=True, areas=(found.areas, objects.areas))
        # A label's least rectangle can reach past its corners.
        margin = objects.boxes[:, 2:].max(axis=1, initial=0, keepdims=True) / 4
        return Candidates(found.boxes, objects.boxes + margin * [-1, -1, 2, 2], are_listed=True, most_apart=0.28)

    def measure_under(self, protocol: Protocol) -> str:
        return "ProbIoU" if protocol.rotated_overlap == "ProbIoU" else self.measure

    def pair_overlaps(
        self, found: Found, objects: Objects, pairs: PairRows, protocol: Protocol, least: float
    ) -> np.ndarray:
        assert found.shapes is not None and objects.shapes is not None
        own, rows = _corner_table(found.shapes), _rows_in_table(found.shapes, pairs.found)
        others, targets = _corner_table(objects.shapes), _rows_in_table(objects.shapes, pairs.objects)
        overlaps = np.empty(len(rows))
        if protocol.rotated_overlap == "ProbIoU":
            gaussian_overlaps(own, rows, others, targets, overlaps)
            return overlaps
        quadrilateral_overlaps(own, rows, others, targets, pairs.is_region, np.empty(CLIP_ROOM), overlaps)
        return overlaps.round(11)  # so that an exact half is one, however the corners lie

    def how_written(self, normalised: bool, angles: str | None) -> str:
        unit = angles or FIVE_NUMBERS["obb"]
        return f"A poly is four corners in pixels. An obb may stand for it: centre, size and angle in {unit}."

    def record_fields(self, table: Found | Objects, row: int) -> dict[str, object]:
        assert table.shapes is not None
        return {"poly": table.shapes.values[slice(*table.shapes.spans[row])].tolist()}

    def outline(self, table: Found | Objects, row: int, truth: GroundTruth) -> list[np.ndarray]:
        assert table.shapes is not None
        return [table.shapes.values[slice(*table.shapes.spans[row])].reshape(4, 2)[[0, 1, 2, 3, 0]]]
