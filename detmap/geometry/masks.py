"""Instance masks, kept as run lengths."""

import numpy as np

from detmap.base.errors import InputError
from detmap.base.hints import GeometryName
from detmap.base.messages import Note, Remedy
from detmap.data.box_formats import corners_of
from detmap.data.detections import Detections
from detmap.data.ground_truth import GroundTruth, Objects
from detmap.data.scene import Found, Scene
from detmap.data.shapes import Shapes, Written, WrittenColumn
from detmap.geometry.contours import contours
from detmap.geometry.interface import Candidates, PairRows
from detmap.geometry.run_lengths import (
    MaskFault,
    as_column,
    edges_of,
    longest_string,
    masks_from,
    refuse_sizes,
    string_of,
)
from detmap.geometry.shaped import BOXES, Setting, ShapeGeometry
from detmap.kernels.flags import COUNTS, NOTHING, NUMBERS, PARTS
from detmap.kernels.masks.intersect import BAND_EDGES_PER_COLUMN, MaskPairs, PairSpace, mask_overlaps
from detmap.kernels.masks.strings import HEIGHT, WIDTH
from detmap.protocols.rules import Protocol

_POOL = 1 << 16  # edges of objects that stay decoded
_FEW_IN_A_BATCH = 4
_ULTRALYTICS_NOTE = (
    "Ultralytics scores masks at a quarter of its input size, from tensors that it does not save, so saved files "
    "cannot give its printed mask figure exactly."
)


def _canvas_sizes(column: WrittenColumn, setting: Setting) -> np.ndarray:
    """Each row's height and width: its image's, or else that of other run lengths in that image."""
    sizes = np.vstack([setting.truth.image_sizes[:, ::-1], np.full((2, 2), np.nan)])
    if np.isnan(sizes[:-2]).any():
        objects = setting.truth.objects
        others = np.full_like(sizes, np.nan)
        has_size = (column.forms >= COUNTS) & (setting.image >= 0)
        others[setting.image[has_size][::-1]] = column.sizes[has_size][::-1]
        if objects.shapes is not None:
            others[objects.image] = objects.shapes.details[:, [HEIGHT, WIDTH]]
        sizes = np.where(np.isnan(sizes), others, sizes)
    return sizes.take(setting.image, axis=0)


def _are_strays(enclose_nothing: np.ndarray, written: Written, setting: Setting) -> bool:
    """A model's outline may shrink to a point or two, and is then a false positive. One batch proves little."""
    few = _FEW_IN_A_BATCH if written.origin.kind == "arrays" else 0
    return not setting.is_truth and int(enclose_nothing.sum()) <= max(few, len(enclose_nothing) / 2)


def _refuse_two_points(written: Written, setting: Setting, is_empty: np.ndarray) -> None:
    """Some converters write a rectangle or a circle so. Neighbouring points are the outline of a speck, and pass."""
    column = written.columns["segmentation"]
    if not len(rows := np.flatnonzero(is_empty & (column.forms == PARTS))):
        return
    places = column.spans[rows, :1] + np.arange(6)
    head = np.where(places < column.spans[rows, 1:], column.numbers.take(places, mode="clip"), np.nan)
    second = np.where(np.isnan(head[:, 2:3]), head[:, 3:5], head[:, 2:4])  # it may be in a list of its own
    are_apart = np.abs(second - head[:, :2]).min(axis=1) > (0 if written.normalised else 1)
    wrong = np.zeros(len(is_empty), bool)
    wrong[rows] = np.isnan(head[:, 0]) | (are_apart & np.isnan(head[:, [2, 4]]).any(axis=1))
    if _are_strays(wrong, written, setting):
        return
    written.origin.refuse(
        wrong,
        "its polygon has under three points, so it encloses nothing. Write a rectangle as its four corners: "
        "[[x1, y1, x2, y1, x2, y2, x1, y2]].",
        Remedy("geometry", "box", "to score boxes"),
    )


def _polygon_corners(column: WrittenColumn, rows: np.ndarray) -> np.ndarray:
    """The boxes around these rows' points, as xyxy. There is at least one row."""
    lengths = column.spans[rows, 1] - column.spans[rows, 0]
    starts, places = lengths.cumsum() - lengths, np.arange(lengths.sum())
    numbers = column.numbers[places + (column.spans[rows, 0] - starts).repeat(lengths)]
    starts_ring = np.r_[True, np.isnan(numbers[:-1])]
    starts_ring[starts] = True
    axis = (places - np.maximum.accumulate(places * starts_ring)) % 2
    axes = [np.where(axis == own, numbers, np.nan) for own in (0, 1)]
    return np.column_stack([extreme.reduceat(values, starts) for extreme in (np.fmin, np.fmax) for values in axes])


def measure_pairs(found: Shapes, objects: Shapes, pairs: PairRows, bands: np.ndarray | None = None) -> np.ndarray:
    """IoU of whole masks, or of their boundaries of these widths."""
    sides = as_column(found), as_column(objects)
    room = max(longest_string(sides[0], pairs.found), longest_string(sides[1], pairs.objects)) + 2
    if bands is not None:
        room += BAND_EDGES_PER_COLUMN * int(found.details[pairs.found, WIDTH].max(initial=0))
    first, last = pairs.objects.min(initial=len(objects.areas)), pairs.objects.max(initial=0)
    pooled = np.empty((last + 1, 4), np.int64)
    pooled[pairs.objects if last - first > 8 * len(pairs.objects) else slice(first, None)] = 0
    own, whole, core, spare = np.empty((4, room), np.int32)
    space = PairSpace(own, whole, core, spare, np.empty(8 * room + _POOL, np.int32), pooled)
    overlaps = np.empty(len(pairs.found))
    mask_overlaps(*sides, MaskPairs(*pairs, np.empty(0, np.int64) if bands is None else bands, overlaps), space)
    return overlaps


class Masks(ShapeGeometry):
    name: GeometryName = "mask"
    kind, iou_type, noun = "mask", "segm", "masks"
    record_keys = ("segmentation",)
    cost, boxes_fit, is_raster = 8, True, True

    def shapes(self, written: Written, setting: Setting, protocol: Protocol) -> Shapes:
        column, origin, is_kept = written.columns["segmentation"], written.origin, setting.image >= 0
        lengths = np.diff(column.spans)[:, 0]
        is_box = (column.forms == NOTHING) | ((column.forms == NUMBERS) & (lengths < 6))
        is_box |= (column.forms == PARTS) & (lengths == 1)  # [[]]
        if len(is_box) and is_box.all():
            raise InputError('it holds no masks: no record has a "segmentation", only boxes.', BOXES, where=origin.name)
        if is_box.any() and _are_strays(is_box, written, setting):
            is_box = column.forms == NOTHING
        origin.refuse(is_box, 'it has no mask: its "segmentation" is missing or empty. Add it, or remove the record.')
        sizes, is_encoded = _canvas_sizes(column, setting), column.forms >= COUNTS
        if setting.frame is not None:
            origin.refuse(is_encoded, "a frame moves polygons, but not run lengths. Resize the mask to its image.")
        origin.refuse(
            np.isnan(sizes[:, 0]) & is_kept,
            lambda row: (
                f"its polygon is drawn at the size of {setting.in_image(row)}, which is unknown. Put the "
                "images beside the labels, or give each one's width and height."
            ),
        )
        claimed = column.sizes
        origin.refuse(
            is_encoded & is_kept & ((claimed[:, 0] != sizes[:, 0]) | (claimed[:, 1] != sizes[:, 1])),
            lambda row: (
                f"its mask is {claimed[row, 1]:g}x{claimed[row, 0]:g}, but {setting.in_image(row)} is "
                f'{sizes[row, 1]:g}x{sizes[row, 0]:g}. Resize it to the image; "size" is height, then width.'
            ),
        )
        sizes[~is_kept] = 1
        refuse_sizes(sizes, origin)
        try:
            masks = masks_from(column, sizes, np.flatnonzero(is_kept), setting.to_pixels(written), setting.threads)
        except MaskFault as fault:
            cause = f"in {setting.in_image(fault.row)}, {fault.cause(sizes)}"
            raise InputError(cause, where=origin.where(fault.row)) from None
        _refuse_two_points(written, setting, is_kept & (masks.areas == 0))
        return masks

    def uncut_corners(self, truth: GroundTruth, rows: slice) -> np.ndarray | None:
        written, objects = truth.shaped_from, truth.objects
        if written is None or written.normalised:
            return None
        column, corners = written.columns["segmentation"], corners_of(objects.boxes[rows])
        at_far_edge = (corners[:, 2:] >= truth.image_sizes[objects.image[rows]]).any(axis=1)
        if (may_be_cut := (at_far_edge | (corners[:, 2] == 0)) & (column.forms[rows] < COUNTS)).any():
            corners[may_be_cut] = _polygon_corners(column, np.arange(*rows.indices(len(truth)))[may_be_cut])
        return corners

    def notes(self, protocol: Protocol, found: Detections) -> tuple[Note, ...]:
        return (_ULTRALYTICS_NOTE,) if protocol.name.startswith("ultralytics") and found.origin.kind != "arrays" else ()

    def candidates(self, scene: Scene, protocol: Protocol) -> Candidates:
        found, objects = scene.found.shapes, scene.objects.shapes
        assert found is not None and objects is not None
        return Candidates(found.boxes, objects.boxes, are_listed=True, areas=(found.areas, objects.areas))

    def pair_overlaps(
        self, found: Found, objects: Objects, pairs: PairRows, protocol: Protocol, least: float
    ) -> np.ndarray:
        assert found.shapes is not None and objects.shapes is not None
        return measure_pairs(found.shapes, objects.shapes, pairs)

    def record_fields(self, table: Found | Objects, row: int) -> dict[str, object]:
        assert table.shapes is not None
        size = table.shapes.details[row, [HEIGHT, WIDTH]].tolist()
        return {"segmentation": {"size": size, "counts": string_of(table.shapes, row).decode()}}

    def outline_pixels(self, found: Detections, longest_side: float) -> float:
        """Along x plus along y. The edge that closes a ring is left out: it is no longer than the others together."""
        if found.written is None:
            return 0
        column = found.written.columns["segmentation"]
        starts, stops = column.spans[(column.forms < COUNTS) & (np.diff(column.spans)[:, 0] > 2)].T
        numbers = column.numbers[: stops.max(initial=0)].clip(0, longest_side)
        travelled = np.r_[0, np.nancumsum(np.abs(numbers[2:] - numbers[:-2]))]
        return float((travelled[stops - 2] - travelled[starts]).sum())

    def outline(self, table: Found | Objects, row: int, truth: GroundTruth) -> list[np.ndarray]:
        assert table.shapes is not None
        return contours(edges_of(table.shapes, row), int(table.shapes.details[row, HEIGHT]))
