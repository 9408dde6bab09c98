"""The figures that protocols report."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

Crowding = tuple[float, float]  # the least crowd index, and the first that is too high


class Figure(NamedTuple):
    """A mean over the classes that have objects."""

    name: str
    measure: Literal["AP", "AR", "P", "R"]  # the last two are Ultralytics' own
    iou: float | None = None  # None for all thresholds
    size: int = 0  # a place in the protocol's size ranges
    cap: int = -1  # and one in its caps
    frequency: str | None = None  # only LVIS's classes of this frequency
    crowding: Crowding | None = None  # only the images with such a crowd index
    each: Literal["size", "cap", "threshold"] | None = None  # it stands for one figure for each of these

    def for_one(self, suffix: str, **fields: Any) -> "Figure":
        return self._replace(name=self.name + suffix, each=None, **fields)


def percent(iou: float) -> str:
    return f"{round(iou * 100, 4):g}"


def iou_label(thresholds: Sequence[float]) -> str:
    """`.5` or `.5:.95`."""
    return ":".join(f"{end:.4g}".removeprefix("0") or "0" for end in sorted({thresholds[0], thresholds[-1]}))


_OVERALL = Figure("AP", "AP"), Figure("AP50", "AP", 0.5), Figure("AP75", "AP", 0.75)
_BY_SIZE = Figure("AP", "AP", each="size")
_RECALLS = Figure("AR", "AR", each="cap"), Figure("AR", "AR", each="size")
COCO_FIGURES = (*_OVERALL, _BY_SIZE, *_RECALLS)
LVIS_FIGURES = (*_OVERALL, _BY_SIZE, *(Figure(f"AP{kind}", "AP", frequency=kind) for kind in "rcf"), *_RECALLS)
ULTRALYTICS_FIGURES = (*_OVERALL, _BY_SIZE, Figure("P", "P", 0.5), Figure("R", "R", 0.5))
VOC_FIGURES = Figure("AP", "AP", each="threshold"), _BY_SIZE
_OVERALL_RECALLS = Figure("AR", "AR"), Figure("AR50", "AR", 0.5), Figure("AR75", "AR", 0.75)
POSE_FIGURES = (*_OVERALL, _BY_SIZE, *_OVERALL_RECALLS, Figure("AR", "AR", each="size"))
_CROWDINGS = {"easy": (-math.inf, 0.2), "medium": (0.2, 0.8), "hard": (0.8, math.inf)}
CROWDPOSE_FIGURES = (*POSE_FIGURES, *(Figure(f"AP{name}", "AP", crowding=ends) for name, ends in _CROWDINGS.items()))
