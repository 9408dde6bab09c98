"""What a geometry has to say, so that nothing else needs to ask which one it has."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from detmap.base.hints import GeometryName
from detmap.data.ground_truth import Objects
from detmap.data.scene import Found, Scene
from detmap.protocols.rules import Protocol


class Candidates(NamedTuple):
    """How the matcher finds the objects that a detection overlaps: from these boxes, in its own loop."""

    boxes: np.ndarray
    object_boxes: np.ndarray


class Geometry(ABC):
    name: GeometryName
    iou_type: str  # its name in pycocotools and torchmetrics

    def adapted(self, protocol: Protocol) -> Protocol:
        """A named protocol with this geometry's default caps, sizes and figures."""
        return protocol

    @abstractmethod
    def candidates(self, scene: Scene, protocol: Protocol) -> Candidates: ...

    @abstractmethod
    def overlaps(self, found: Found, objects: Objects, protocol: Protocol) -> np.ndarray:
        """By [detection, object], for the rows of one image."""

    @abstractmethod
    def outline(self, table: Found | Objects, row: int) -> list[np.ndarray]:
        """Lines to draw, each as its points (n, 2)."""
