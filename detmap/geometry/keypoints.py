"""Poses, compared by object keypoint similarity (OKS)."""

from dataclasses import replace

import numpy as np

from detmap.base import memory
from detmap.base.errors import InputError, counted
from detmap.base.hints import GeometryName
from detmap.base.threads import run_on_rows
from detmap.data.ground_truth import GroundTruth, Objects
from detmap.data.scene import Found, Scene
from detmap.data.shapes import Shapes, Skeleton, Written, WrittenColumn
from detmap.geometry.interface import Candidates, PairRows
from detmap.geometry.shaped import BOXES, Setting, ShapeGeometry, hold_fractions, sampled_rows
from detmap.geometry.skeletons import may_be_cocos, point_names, sigmas_for
from detmap.kernels.flags import CROWD, NOTHING, NUMBERS, PARTS, UNLABELLED
from detmap.kernels.overlap.poses import (
    MARKED,
    STRIDE,
    VALUES,
    PoseColumn,
    PosePairs,
    close_poses,
    measure_poses,
)
from detmap.protocols.figures import COCO_FIGURES, POSE_FIGURES
from detmap.protocols.rules import Protocol
from detmap.protocols.sigmas import COCO_LIMBS

_SHARE_OF_BOX = 0.53  # that a person fills, as xtcocotools and Ultralytics take it
_AT_ONCE = 1 << 19  # exponents


def _are_pairs(column: WrittenColumn, length: int) -> bool:
    """Whether the third numbers of flat labels are coordinates too, in pixels or in fractions."""
    rows = [numbers for numbers in sampled_rows(column) if len(numbers) == length]
    triples = np.reshape(rows, (-1, 3))
    thirds = triples[:, 2]
    if (np.abs(triples) <= 3).all():
        return bool((thirds % 1).any())
    return len(set(thirds[thirds > 3].tolist())) > 1


def _point_count(column: WrittenColumn, skeleton: Skeleton, is_truth: bool) -> int:
    """As the skeleton has it, or else as the first labelled row. A prediction's third values may be anything."""
    rows = np.flatnonzero(column.forms != NOTHING)
    if skeleton.points or not len(rows):
        return skeleton.points
    first = column.numbers[slice(*column.spans[rows[0]])]
    if column.forms[rows[0]] == PARTS:
        return int(np.isnan(first).sum())
    are_pairs = len(first) % 2 == 0 and (len(first) % 3 or (is_truth and _are_pairs(column, len(first))))
    return max(len(first) // (2 if are_pairs else 3), 1)


def _layout(written: Written, points: int) -> np.ndarray:
    """Each row's `details`. Flat lists hold x, y and v, unless they can only be pairs."""
    column = written.columns["keypoints"]
    lengths, is_nested = column.spans[:, 1] - column.spans[:, 0], column.forms == PARTS
    if ((lengths == 3 * points) & (column.forms == NUMBERS)).all():
        details = memory.empty((len(lengths), 3), np.int64)
        details.fill(3)
        return details
    strides, spare = np.divmod(lengths, points)
    values = strides - is_nested
    is_sound = (spare == 0) & ((values == 3) | (values == 2)) & ((column.forms == NUMBERS) | is_nested)
    for rows in (np.flatnonzero(is_sound & is_nested & (strides == stride)) for stride in (3, 4)):
        ends = column.spans[rows, :1] + strides[rows, None] * np.arange(1, points + 1) - 1
        is_sound[rows] = np.isnan(column.numbers[ends]).all(axis=1)
    if 2 * points % 3 == 0 and len(flat := np.flatnonzero(is_sound & (strides == 2))):
        thirds = column.numbers[column.spans[flat, :1] + np.arange(2, 2 * points, 3)]
        # Else they are fewer points, each with its v.
        is_sound[flat] = written.normalised or thirds.max() > 2 or hold_fractions(written)

    def cause(row: int) -> str:
        length = int((~np.isnan(column.numbers[slice(*column.spans[row])])).sum()) if column.forms[row] <= PARTS else 0
        own = counted(length, "number") + (f" ({counted(length // 3, 'point')})" if length % 3 == 0 else "")
        return (
            f'its "keypoints" hold {own}, but the ground truth\'s skeleton has {points} points: {3 * points} numbers, '
            "as x, y, v for each. Give every point, in the skeleton's order."
        )

    written.origin.refuse(~is_sound & (column.forms != NOTHING), cause)
    return np.column_stack([strides, values, np.zeros_like(values)])


def _as_triples(poses: Shapes, points: int, to_pixels: np.ndarray | None) -> Shapes:
    """A compact copy in pixels. A row without keypoints gets unlabelled ones."""
    triples = np.zeros((len(poses.areas), points, 3))
    strides, values = poses.details[:, STRIDE], poses.details[:, VALUES]
    triples[values == 2, :, 2] = 1
    for value in range(3):
        rows = np.flatnonzero(values > value)
        triples[rows, :, value] = poses.values[poses.spans[rows, :1] + strides[rows, None] * np.arange(points) + value]
    if to_pixels is not None:
        triples[..., :2] = triples[..., :2] * to_pixels[:, None, :2] + to_pixels[:, None, 2:]
    spans = 3 * points * (np.arange(len(triples))[:, None] + [0, 1])
    return poses._replace(values=triples.ravel(), spans=spans, details=np.full_like(poses.details, 3))


def points_of(shapes: Shapes, row: int) -> np.ndarray:
    """By point: x, y and v, which is 1 where none was given."""
    numbers = shapes.values[slice(*shapes.spans[row])].reshape(-1, shapes.details[row, STRIDE])
    return (
        numbers[:, :3] if shapes.details[row, VALUES] == 3 else np.column_stack([numbers[:, :2], np.ones(len(numbers))])
    )


def unflagged_at_origin(truth: GroundTruth) -> int:
    """How many objects have a point at (0, 0) or beyond that was written without a v."""
    shapes, written = truth.objects.shapes, truth.shaped_from
    if shapes is None or written is None or not len(truth):
        return 0
    column, points = written.columns["keypoints"], len(points_of(shapes, 0))
    lengths = column.spans[:, 1] - column.spans[:, 0] - points * (column.forms == PARTS)
    if not len(rows := np.flatnonzero((lengths == 2 * points) | (truth.skeleton.values == 2))):
        return 0
    triples = shapes.values[shapes.spans[rows, :1] + np.arange(3 * points)].reshape(len(rows), points, 3)
    return int(((triples[..., :2] <= 0).all(axis=2) & (triples[..., 2] > 0)).any(axis=1).sum())


def labelled_extents(objects: Shapes) -> np.ndarray:
    """As xywh. The size is negative for an object without a labelled point."""
    count = len(objects.areas)
    measured = objects._replace(boxes=np.empty((count, 4)), areas=np.empty(count), details=objects.details.copy())
    measure_poses(PoseColumn(*measured), len(points_of(objects, 0)) if count else 0, 0, count, True)
    return measured.boxes


def _scales(shapes: Shapes, rows: np.ndarray, protocol: Protocol) -> np.ndarray:
    if protocol.pose_scale == "box":
        return shapes.boxes[rows, 3] * shapes.boxes[rows, 2] * _SHARE_OF_BOX
    return shapes.areas[rows]


def _close_pairs(
    found: Shapes, objects: Shapes, rows: np.ndarray, targets: np.ndarray, protocol: Protocol, least: float
) -> tuple[np.ndarray, np.ndarray]:
    """The places of the pairs whose OKS may reach `least`, and their similarities by pair and point."""
    variances = (np.array(protocol.sigmas, np.float64) * 2) ** 2
    pairs = PosePairs(rows, targets, _scales(objects, targets, protocol) + np.spacing(1), variances)
    places, exponents = np.empty(len(rows), np.int64), memory.empty((len(rows), len(variances)))
    count = close_poses(PoseColumn(*found), PoseColumn(*objects), pairs, least, places, exponents)
    return places[:count], np.exp(exponents[:count], out=exponents[:count])


def point_similarities(
    found: Shapes, objects: Shapes, rows: np.ndarray, targets: np.ndarray, protocol: Protocol
) -> np.ndarray:
    """By pair and point. NaN for a point that is not labelled."""
    return _close_pairs(found, objects, rows, targets, protocol, 0.0)[1]


def _means(similarities: np.ndarray) -> np.ndarray:
    """numpy adds each pair's labelled points as it does for pycocotools, so the bits are the same."""
    is_labelled = ~np.isnan(similarities)
    counts, means = is_labelled.view(np.uint8).sum(axis=1, dtype=np.int16), np.zeros(len(similarities))
    order, sizes = np.argsort(counts, kind="stable"), np.bincount(counts)
    terms = similarities.take(order, axis=0)[is_labelled.take(order, axis=0)]
    row, term = sizes[:1].sum(), 0
    for count, size in enumerate(sizes.tolist()):
        if count and size:
            means[order[row : row + size]] = terms[term : term + size * count].reshape(size, count).sum(axis=1) / count
            row, term = row + size, term + size * count
    return means


class Keypoints(ShapeGeometry):
    name: GeometryName = "keypoints"
    kind = iou_type = noun = "keypoints"
    record_keys = ("keypoints", "num_keypoints")
    measure, cost, has_points = "OKS", 4, True

    def adapted(self, protocol: Protocol) -> Protocol:
        protocol = super().adapted(protocol)
        if protocol.figures != COCO_FIGURES:
            return protocol
        sizes = tuple(size for size in protocol.sizes if size[0] != "s")
        caps = (20,) if protocol.caps == Protocol.caps else protocol.caps
        return replace(protocol, caps=caps, sizes=sizes, figures=POSE_FIGURES)

    def settled(self, protocol: Protocol, truth: GroundTruth) -> Protocol:
        skeleton = self.skeleton(truth)
        return replace(protocol, sigmas=sigmas_for(skeleton, protocol, truth.name)) if skeleton.points else protocol

    def skeleton(self, truth: GroundTruth) -> Skeleton:
        """With as many points as the objects have."""
        shapes = truth.objects.shapes
        if shapes is None or not len(truth):
            return truth.skeleton
        return truth.skeleton._replace(points=len(points_of(shapes, 0)))

    def shapes(self, written: Written, setting: Setting, protocol: Protocol) -> Shapes:
        column, origin, is_truth = written.columns["keypoints"], written.origin, setting.is_truth
        is_missing = column.forms == NOTHING
        if len(is_missing) and is_missing.all():
            raise InputError('it holds no keypoints: no record has "keypoints", only boxes.', BOXES, where=origin.name)
        if is_truth:
            is_missing &= (setting.truth.objects.flags & CROWD == 0) & (_stated_counts(written) != 0)
        origin.refuse(is_missing, 'its "keypoints" are missing or empty. Add them, or remove the record.')
        points, count = _point_count(column, self.skeleton(setting.truth), is_truth) or 1, len(column.forms)
        details = _layout(written, points)
        poses = Shapes(column.numbers, column.spans, memory.empty((count, 4)), np.empty(count), details)
        if (to_pixels := setting.to_pixels(written)) is not None or (is_truth and (details[:, :2] != 3).any()):
            poses = _as_triples(poses, points, to_pixels)
        run_on_rows(
            lambda part: measure_poses(PoseColumn(*poses), points, part.start, part.stop, False),
            count,
            setting.threads,
            1,
        )
        return poses

    def objects_with(self, shapes: Shapes, truth: GroundTruth, written: Written, protocol: Protocol) -> Objects:
        """An object keeps its own box, and `num_keypoints` is believed."""
        objects, stated, marked = truth.objects, _stated_counts(written), shapes.details[:, MARKED]
        is_unlabelled = np.where(np.isnan(stated), marked, stated) == 0
        if is_unlabelled.all() and marked.any():
            raise InputError(
                '"num_keypoints" is 0 for every object, so none counts. Correct or remove it.', where=truth.name
            )
        by_box = _scales(
            shapes._replace(boxes=objects.boxes), np.arange(len(truth)), replace(protocol, pose_scale="box")
        )
        shapes = shapes._replace(boxes=objects.boxes, areas=np.where(truth.lacks_area, by_box, objects.areas))
        scales = _scales(shapes, np.arange(len(truth)), protocol)
        written.origin.refuse(
            (scales <= 0) & (marked > 0) & ~is_unlabelled & (objects.flags & CROWD == 0),
            "its area is 0, and OKS measures distances against the area, so no prediction could match. Give its "
            + ('"bbox".' if protocol.pose_scale == "box" else '"area", or leave that out and give its "bbox".'),
        )
        flags = objects.flags | np.where(is_unlabelled, UNLABELLED, 0).astype(np.uint8)
        return objects._replace(areas=scales, flags=flags, shapes=shapes)

    def extents(self, objects: Objects, rows: np.ndarray) -> np.ndarray:
        """Around the labelled points, which fill only a part of an object's own box."""
        if objects.shapes is None or not len(rows):
            return objects.boxes[rows]
        extents = labelled_extents(objects.shapes.take(rows))
        return np.where((extents[:, 2:] > 0).all(axis=1, keepdims=True), extents, objects.boxes[rows])

    def candidates(self, scene: Scene, protocol: Protocol) -> Candidates:
        """Each object's box reaches as far as a point can be and still score 1 / e."""
        found, objects = scene.found.shapes, scene.objects.shapes
        assert found is not None and objects is not None
        tripled = np.hstack([objects.boxes[:, :2] - objects.boxes[:, 2:], 3 * objects.boxes[:, 2:]])
        targets = np.where(objects.details[:, [MARKED]] > 0, labelled_extents(objects), tripled)
        scales = _scales(objects, np.arange(len(targets)), protocol)
        reach = 1 + 2 * max(protocol.sigmas or [0]) * np.sqrt(2 * scales[:, None])
        boxes = memory.copied(found.boxes, np.float64)
        for size in (2, 3):
            boxes[:, size] += 1  # a box without area touches nothing
        unseen = found.details[:, MARKED] == 0 if protocol.drops_unseen_poses else None
        return Candidates(boxes, targets + reach * [-1, -1, 2, 2], are_listed=True, most_apart=0.37, left_out=unseen)

    def pair_overlaps(
        self, found: Found, objects: Objects, pairs: PairRows, protocol: Protocol, least: float
    ) -> np.ndarray:
        own, targets = found.shapes, objects.shapes
        assert own is not None and targets is not None
        overlaps, step = np.zeros(len(pairs.found)), _AT_ONCE // len(protocol.sigmas or [0]) + 1
        for first in range(0, len(overlaps), step):
            part = slice(first, first + step)
            places, similarities = _close_pairs(own, targets, pairs.found[part], pairs.objects[part], protocol, least)
            overlaps[part][places] = _means(similarities)
        if protocol.unlabelled_poses == "missed":
            overlaps[targets.details[pairs.objects, MARKED] == 0] = 0
        return overlaps

    def how_written(self, normalised: bool, angles: str | None) -> str:
        order = "Give x, y and a confidence for each point, in the order of the categories' keypoints."
        return f"{super().how_written(normalised, angles)} {order}"

    def category_fields(self, truth: GroundTruth) -> dict[str, object]:
        skeleton = self.skeleton(truth)
        return {"keypoints": point_names(skeleton), "skeleton": [[end + 1 for end in limb] for limb in skeleton.limbs]}

    def stated_area(self, objects: Objects, row: int) -> float:
        """Its own, whatever the protocol scales by."""
        assert objects.shapes is not None
        return float(objects.shapes.areas[row])

    def record_fields(self, table: Found | Objects, row: int) -> dict[str, object]:
        assert table.shapes is not None
        fields: dict[str, object] = {"keypoints": points_of(table.shapes, row).ravel().tolist()}
        if isinstance(table, Objects):
            marked = max(int(table.shapes.details[row, MARKED]), 1)
            fields["num_keypoints"] = 0 if table.flags[row] & UNLABELLED else marked
        return fields

    def outline(self, table: Found | Objects, row: int, truth: GroundTruth) -> list[np.ndarray]:
        """Each limb, and each point as a line of no length."""
        assert table.shapes is not None
        points, skeleton = points_of(table.shapes, row), self.skeleton(truth)
        is_drawn = (points[:, 2] > 0) | isinstance(table, Found)
        limbs = skeleton.limbs or (COCO_LIMBS if may_be_cocos(skeleton) else ())
        lines = [
            [*ends] for ends in (*limbs, *((point, point) for point in range(len(points)))) if max(ends) < len(points)
        ]
        return [points[ends, :2] for ends in lines if is_drawn[ends].all()]


def _stated_counts(written: Written) -> np.ndarray:
    """Each row's `num_keypoints`, or NaN."""
    return written.columns["num_keypoints"].first_numbers()
