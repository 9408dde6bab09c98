"""Upright boxes."""

import numpy as np

from detmap.base import memory
from detmap.base.errors import InputError
from detmap.base.hints import ArrayLike, BoxFormat
from detmap.base.messages import Remedy
from detmap.base.threads import even_slices, run_all, thread_count
from detmap.data.arrays import as_array, as_column
from detmap.data.box_formats import to_xywh
from detmap.data.detections import Detections
from detmap.data.frames import Frame
from detmap.data.given_shapes import require_boxes
from detmap.data.ground_truth import GroundTruth, Objects
from detmap.data.origin import PREDICTION_FORMAT, Origin
from detmap.data.scene import Found, Scene
from detmap.geometry.interface import Candidates, Geometry, PairRows
from detmap.kernels.overlap.box_overlap import overlap_matrix, paired_overlaps
from detmap.protocols.rules import Protocol

_NOMINAL_SIDE = 640.0  # Ultralytics' IoU has an epsilon that is meant for pixels


class Boxes(Geometry):
    name, kind, iou_type = "box", "box", "bbox"

    def truth_for(self, truth: GroundTruth, protocol: Protocol, threads: int | None) -> GroundTruth:
        if (written := truth.written) is not None and not written.has_boxes and written.origin.kind == "coco":
            is_boxless = ~truth.objects.boxes.any(axis=1)
            written.origin.refuse(is_boxless, 'it has no "bbox", but another shape.', Remedy("geometry", written.kind))
        return truth

    def detections_for(
        self,
        found: Detections,
        truth: GroundTruth,
        image: np.ndarray,
        frame: Frame | None,
        protocol: Protocol,
        threads: int | None,
    ) -> Detections:
        require_boxes(truth.written)
        require_boxes(found.written)
        return found

    def candidates(self, scene: Scene, protocol: Protocol) -> Candidates:
        if not scene.truth.normalised or protocol.pixels == "continuous":
            return Candidates(scene.found.boxes, scene.objects.boxes)
        if protocol.pixels == "whole pixels":
            raise InputError(
                f"The {protocol.name} protocol counts whole pixels, but {scene.truth.name} gives fractions of images "
                "whose sizes are unknown. Put the images beside the labels.",
                Remedy("protocol", "coco", "to score them without"),
            )
        return Candidates(scene.found.boxes * _NOMINAL_SIDE, scene.objects.boxes * _NOMINAL_SIDE)

    def pair_overlaps(
        self, found: Found, objects: Objects, pairs: PairRows, protocol: Protocol, least: float
    ) -> np.ndarray:
        overlaps = np.empty(len(pairs.found))
        paired_overlaps(found.boxes[pairs.found], objects.boxes[pairs.objects], pairs.is_region, overlaps)
        return overlaps

    def outline(self, table: Found | Objects, row: int, truth: GroundTruth) -> list[np.ndarray]:
        corner, size = table.boxes[row, :2], table.boxes[row, 2:]
        return [corner + size * [[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]]]


def box_iou(
    first: ArrayLike, second: ArrayLike, *, box_format: BoxFormat = "xyxy", crowd: ArrayLike | None = None
) -> np.ndarray:
    """The IoU of every box of `first` (n, 4) with every box of `second` (m, 4), as an (n, m) array.

    Where `crowd` (m) is true, the value is the share of the first box that lies inside the second.

    >>> box_iou([[0, 0, 2, 2]], [[0, 0, 2, 1], [5, 5, 6, 6]]).tolist()
    [[0.5, 0.0]]
    """
    found = to_xywh(first, box_format, Origin("first", format_option=PREDICTION_FORMAT))
    targets = to_xywh(second, box_format, Origin("second", format_option=PREDICTION_FORMAT))
    regions = np.zeros(len(targets)) if crowd is None else as_column(as_array(crowd, "crowd"), "crowd", len(targets))
    is_region = (regions != 0).astype(np.uint8)
    overlaps = memory.empty((len(found), len(targets)))
    threads = thread_count(None, overlaps.size // 10)
    run_all(
        lambda part: overlap_matrix(found[part], targets, is_region, overlaps[part]),
        even_slices(len(found), threads),
        threads,
    )
    return overlaps
