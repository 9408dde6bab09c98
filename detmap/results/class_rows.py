"""Each class's figures."""

import math
from typing import NamedTuple

import numpy as np

from detmap.matching.matches import Matches
from detmap.metrics.accumulate import Accumulated
from detmap.protocols.rules import Protocol


class ClassResult(NamedTuple):
    """One class's figures. They are NaN if it has no objects, or the detections have no scores."""

    name: str
    objects: int
    detections: int  # those within the cap
    ap: float  # over all IoU thresholds
    ap50: float
    ap75: float
    ar: float  # recall at the largest cap, over all IoU thresholds


def class_fields(protocol: Protocol) -> tuple[str, ...]:
    """Those that are defined."""
    return ClassResult._fields if protocol.ranked else ("name", "objects", "detections")


def class_results(matches: Matches, table: Accumulated, names: list[str]) -> list[ClassResult]:
    scored = matches.scene.scored_classes
    ap = table.ap[0][:, scored]
    indexes = [matches.protocol.threshold_index(iou) for iou in (0.5, 0.75)]
    columns = (
        table.objects[0, scored],
        np.diff(matches.ranked.starts)[scored],
        ap.mean(axis=0),
        *(np.full(len(scored), math.nan) if index is None else ap[index] for index in indexes),
        table.recall[0, -1].mean(axis=0)[scored],
    )
    if not matches.protocol.ranked:
        columns = (*columns[:2], *np.full((4, len(scored)), math.nan))
    rows = zip(names, *(column.tolist() for column in columns), strict=True)
    return list(map(ClassResult._make, rows))
