"""What a geometry has to say, so that nothing else needs to ask which one it has."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from detmap.base.hints import GeometryName
from detmap.data.detections import Detections
from detmap.data.frames import Frame
from detmap.data.ground_truth import GroundTruth, Objects
from detmap.data.scene import Found, Scene
from detmap.kernels.flags import CROWD
from detmap.protocols.rules import Protocol


class Candidates(NamedTuple):
    """How the matcher finds the objects that a detection overlaps."""

    boxes: np.ndarray
    object_boxes: np.ndarray
    are_listed: bool = False  # the boxes only suggest pairs, and `pair_overlaps` measures them
    most_apart: float = 0.0  # the overlap that shapes can have whose boxes do not touch
    areas: tuple[np.ndarray, np.ndarray] | None = None  # of both sides' shapes, if overlap is IoU of those
    left_out: np.ndarray | None = None  # whether each detection takes no part, and no place under a cap


class PairRows(NamedTuple):
    """A detection's pairs follow each other."""

    found: np.ndarray
    objects: np.ndarray
    is_region: np.ndarray  # the overlap is the share of the detection that lies in the object


class Geometry(ABC):
    name: GeometryName
    kind: str  # the geometry whose shapes it scores: mostly its own name
    iou_type: str  # its name in pycocotools and torchmetrics
    record_keys: tuple[str, ...] = ()  # where COCO's records hold its shapes
    noun = "boxes"  # for messages
    measure = "IoU"  # the name of its overlap
    has_angles = False  # its shapes may be written with one
    has_points = False  # its shapes are the points of a skeleton
    is_raster = False  # its shapes are pixels, drawn at their image's size
    cost = 1  # of one detection, in boxes

    def measure_under(self, protocol: Protocol) -> str:
        return self.measure

    def extents(self, objects: Objects, rows: np.ndarray) -> np.ndarray:
        """The boxes that right detections of these objects would have."""
        return objects.boxes[rows]

    def uncut_corners(self, truth: GroundTruth, rows: slice) -> np.ndarray | None:
        """Around these objects as they were written, if drawing cuts them off at their image's edge."""
        return None

    def adapted(self, protocol: Protocol) -> Protocol:
        """A named protocol with this geometry's default caps, sizes and figures."""
        return replace(protocol, geometry=self.name)

    def settled(self, protocol: Protocol, truth: GroundTruth) -> Protocol:
        """With what it leaves to the ground truth filled in."""
        return protocol

    def truth_for(self, truth: GroundTruth, protocol: Protocol, threads: int | None) -> GroundTruth:
        """The ground truth with its shapes, checked and in pixels."""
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
        """Likewise the detections, whose images are at these positions."""
        return found

    @abstractmethod
    def candidates(self, scene: Scene, protocol: Protocol) -> Candidates: ...

    @abstractmethod
    def pair_overlaps(
        self, found: Found, objects: Objects, pairs: PairRows, protocol: Protocol, least: float
    ) -> np.ndarray:
        """Each pair's overlap. One that is under `least` need only come out under it."""

    @abstractmethod
    def outline(self, table: Found | Objects, row: int, truth: GroundTruth) -> list[np.ndarray]:
        """Lines to draw, each as its points (n, 2)."""

    def stated_area(self, objects: Objects, row: int) -> float:
        """The `area` of an object's record."""
        return float(objects.areas[row])

    def record_fields(self, table: Found | Objects, row: int) -> dict[str, object]:
        """A row's shape under `record_keys`, as JSON holds it."""
        return {}

    def category_fields(self, truth: GroundTruth) -> dict[str, object]:
        """What each of COCO's categories says of these shapes."""
        return {}

    def how_written(self, normalised: bool, angles: str | None) -> str:
        """What a record's shape means, for whoever has to write one."""
        return f"A bbox is left, top, width and height, in {'fractions of the image' if normalised else 'pixels'}."

    def qualified(self, figure: str) -> str:
        """A figure's name, as `mask IoU`. Boxes go without saying."""
        return figure

    def outline_pixels(self, found: Detections, longest_side: float) -> float:
        """How far the lines run that `detections_for` would draw, since a few numbers can ask for much work."""
        return 0

    def overlaps(self, found: Found, objects: Objects, protocol: Protocol) -> np.ndarray:
        """By [detection, object], for the rows of one image. Crowds are regions."""
        shape = len(found.boxes), len(objects.boxes)
        rows, targets = np.indices(shape, np.int32).reshape(2, -1)
        pairs = PairRows(rows, targets, objects.flags[targets] & CROWD)
        return self.pair_overlaps(found, objects, pairs, protocol, 0.0).reshape(shape)
