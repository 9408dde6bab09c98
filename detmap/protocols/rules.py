"""The fields that make up a protocol."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from detmap.base.hints import GeometryName, SizeBy
from detmap.kernels.flags import CALLED_DIFFICULT, DIFFICULT, IGNORE
from detmap.protocols.figures import COCO_FIGURES, Figure, percent

SizeRange = tuple[str, float, float]
EVERY_SIZE: SizeRange = ("", 0.0, np.inf)


@dataclass(frozen=True)
class Protocol:
    """The defaults are COCO's."""

    name: str = "coco"
    geometry: GeometryName = "box"
    thresholds: tuple[float, ...] = tuple(np.linspace(0.5, 0.95, 10).tolist())
    equal_counts: bool = True  # an IoU exactly on the threshold
    pixels: Literal["continuous", "whole pixels", "float32"] = "continuous"
    matcher: Literal["greedy", "best only"] = "greedy"
    iou_ties: Literal["later", "earlier"] = "later"
    crowds: Literal["region", "group", "difficult", "absent", "plain"] = "region"
    difficult: Literal["ignored", "ignored repeatedly", "absent"] = "ignored"
    caps: tuple[int, ...] = (1, 10, 100)  # rising; none for no limit
    cap_per: Literal["class", "image"] = "class"
    cap_grows: bool = False  # to the most objects in any image
    federated: bool = False  # a class is scored only in the images that verify it
    drops_empty: Literal["nothing", "detections", "both"] = "nothing"
    reads_ignore: bool = False  # an annotation's `ignore` key
    keys_mark_difficult: bool = False  # that key and `difficult`, to which converters write VOC's mark
    interpolation: Literal["101-point", "11-point", "all-point", "trapezoid", "sloped trapezoid"] = "101-point"
    recalls: tuple[float, ...] | None = None  # in place of the 101 points
    sizes: tuple[SizeRange, ...] = (("", 0.0, 1e10), ("s", 0.0, 32.0**2), ("m", 32.0**2, 96.0**2), ("l", 96.0**2, 1e10))
    size_by: SizeBy = "box"  # what sizes a detection that has both a box and a shape
    rotated_overlap: Literal["polygon", "ProbIoU"] = "polygon"
    sigmas: tuple[float, ...] | None = None  # None leaves them to the ground truth's skeleton
    guesses_sigmas: bool = False  # 1/n for each point of an unknown skeleton
    pose_scale: Literal["area", "box"] = "area"  # what OKS measures distances against
    unlabelled_poses: Literal["ignored", "missed"] = "ignored"  # objects without a labelled point
    drops_unseen_poses: bool = False  # detections with no point whose third value is positive
    ranked: bool = True  # by scores; without them there is no AP
    figures: tuple[Figure, ...] = COCO_FIGURES  # the keys of `stats`

    @property
    def difficult_flags(self) -> int:
        return DIFFICULT | (CALLED_DIFFICULT | IGNORE if self.keys_mark_difficult else 0)

    def threshold_index(self, iou: float) -> int | None:
        """Thresholds made by `arange` or in float32 are near their decimals, not on them."""
        distance, index = min((abs(threshold - iou), index) for index, threshold in enumerate(self.thresholds))
        return index if distance < 1e-7 else None

    def cap_in_words(self) -> str:
        if not self.caps:
            return "none"
        return f"{self.caps[-1]:,} per image" if self.cap_per == "image" else f"{self.caps[-1]:,} per image and class"

    @cached_property
    def listed_figures(self) -> dict[str, Figure]:
        """Every figure by its key in `stats`."""
        listed: list[Figure] = []
        for figure in self.figures:
            if figure.each == "size":
                listed += [figure.for_one(name, size=size) for size, (name, _, _) in enumerate(self.sizes) if size]
            elif figure.each == "cap":
                listed += [figure.for_one(str(cap), cap=place) for place, cap in enumerate(self.caps)]
            elif figure.each == "threshold":
                listed += [figure] if len(self.thresholds) > 1 else []
                listed += [figure.for_one(percent(iou), iou=iou) for iou in self.thresholds]
            else:
                listed.append(figure)
        return {figure.name: figure for figure in listed}
