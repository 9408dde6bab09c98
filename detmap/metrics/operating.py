"""Counts at a confidence threshold, and the search for a good threshold."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np

from detmap.base import memory
from detmap.base.errors import InputError
from detmap.base.hints import Id
from detmap.kernels.score.sweep import Positives, add_f1_gains, list_positives, trace_confidences
from detmap.matching.matches import Matches
from detmap.matching.outcomes import Outcomes
from detmap.metrics.accumulate import objects_by_class, ranking_of
from detmap.metrics.confusion import Confusion, confusion_of, found_objects
from detmap.metrics.counts import Counts
from detmap.metrics.curves import Curve

_NEGATED_CONFIDENCES = -np.linspace(0, 1, 1000)
# One for all classes, several to be tried, or one for each class.
Confidences: TypeAlias = float | np.ndarray | dict[Id, float]
Chosen = TypeVar("Chosen", bound=Confidences, covariant=True)
Given = TypeVar("Given", bound=Confidences)


class KeptRows(NamedTuple):
    """The scene's detections that count at one confidence."""

    hits: np.ndarray
    strays: np.ndarray


@dataclass(frozen=True, eq=False)
class OperatingPoint(Counts, Generic[Chosen]):
    """Counts and scores with the detections of score `confidence` or more, per class in `class_ids`' order.

    `confidence` is a dict by class id if each class has its own. `tuned` says that it was chosen on these images.
    With several confidences, every array gains a first axis. Macro averages are over the classes that have objects.
    """

    confidence: Chosen
    iou: float
    class_ids: list[Id]
    sweep: "Sweep" = field(repr=False)
    tuned: bool = False

    @cached_property
    def rows(self) -> KeptRows:
        least: Confidences = self.confidence
        if isinstance(least, np.ndarray):
            raise InputError("This is for one confidence, not several.")
        if isinstance(least, dict):
            least = np.repeat(list(least.values()), np.diff(self.sweep.starts))
        kept, hit = self.sweep.negated_scores <= -least, self.sweep.hit
        return KeptRows(self.sweep.rows[kept & hit], self.sweep.rows[kept & ~hit])

    @cached_property
    def missed(self) -> np.ndarray:
        """The rows of the objects that have to be found and are not."""
        partnered = self.sweep.partnered
        return np.flatnonzero(partnered.object_counts & ~found_objects(partnered, self.rows.hits))

    @cached_property
    def confusion_cells(self) -> Confusion:
        return confusion_of(self.sweep.partnered, *self.rows, self.missed)

    @cached_property
    def confusion(self) -> np.ndarray:
        """[true class, predicted class], with background last. Rows sum to TP + FN, and columns to TP + FP."""
        return self.confusion_cells.matrix()


def peak_of_f1(curves: np.ndarray, shares: np.ndarray) -> int:
    """Where Ultralytics' smoothed mean F1 is highest. `shares` says how often each class counts."""
    precision, recall = curves
    f1 = 2 * precision * recall / (precision + recall + 1e-16)
    mean_f1 = (f1 * shares[:, None]).sum(axis=0) / max(shares.sum(), 1)
    return int(np.convolve(np.pad(mean_f1, 50, mode="edge"), np.ones(101) / 101, mode="valid").argmax())


def positives_of(outcomes: Outcomes, threshold: int) -> Positives:
    block, count = outcomes.block(threshold), len(outcomes.ranked.rows)
    columns = (memory.empty(count, dtype) for dtype in (np.int32, np.float64, np.uint8))
    positives = Positives(np.empty_like(outcomes.ranked.starts), *columns)
    list_positives(ranking_of(outcomes, block), block.lane(threshold), positives)
    return positives


class Sweep:
    """The true and false positives at one IoU threshold, class after class and best first."""

    def __init__(self, matches: Matches, iou: float) -> None:
        self.matches, index = matches, matches.protocol.threshold_index(iou)
        self.iou = iou if index is None else matches.protocol.thresholds[index]
        source, threshold = (self.partnered, 0) if index is None else (matches, index)
        self._hold(positives_of(source, threshold), objects_by_class(matches)[0])

    def _hold(self, positives: Positives, objects: np.ndarray) -> None:
        count, scored = positives.starts[-1], self.matches.scene.scored_classes
        self.positives, self.negated_scores = positives, positives.negated_scores[:count]
        self.hit = positives.hit[:count].view(bool)
        self.starts = np.append(positives.starts[scored], count)  # other classes have no rows
        self.all_objects, self.objects = objects, objects[scored]
        self.class_ids = self.matches.scene.class_ids

    @property
    def rows(self) -> np.ndarray:
        return self.positives.rows[: len(self.hit)]

    @cached_property
    def partnered(self) -> Matches:
        return self.matches.at_threshold(self.iou)

    def classes(self) -> Iterator[slice]:
        return (slice(*pair) for pair in pairwise(self.starts.tolist()))

    def at(self, confidence: Given) -> OperatingPoint[Given]:
        shape = confidence.shape if isinstance(confidence, np.ndarray) else ()
        kept = np.zeros((*shape, len(self.objects)), np.int64)
        for label, rows in enumerate(self.classes()):
            least = -(confidence[self.class_ids[label]] if isinstance(confidence, dict) else np.asarray(confidence))
            kept[..., label] = self.negated_scores[rows].searchsorted(least, "right")
        hits = np.flatnonzero(self.hit)
        tp = hits.searchsorted(self.starts[:-1] + kept) - hits.searchsorted(self.starts[:-1])
        return OperatingPoint(
            tp, kept - tp, self.objects - tp, self.objects > 0, confidence, self.iou, self.class_ids, self
        )

    def curve(self, label: int | None) -> Curve:
        """One class's curve, or that of all classes pooled."""
        if label is None:
            return Curve.of(-self.negated_scores, self.hit, int(self.objects.sum()))
        rows = slice(self.starts[label], self.starts[label + 1])
        return Curve.of(-self.negated_scores[rows], self.hit[rows], int(self.objects[label]))

    def best_macro_f1_confidence(self) -> float:
        """F1 rises only at a true positive, so their scores are the only candidates."""
        candidates = np.sort(self.negated_scores[np.flatnonzero(self.hit)])
        if not len(candidates):
            return math.inf
        gains = np.zeros(len(candidates))
        add_f1_gains(self.positives, self.all_objects, candidates, gains)
        totals = gains.cumsum()
        return float(-candidates[(totals >= totals.max() * (1 - 1e-12)).argmax()])

    @cached_property
    def _images(self) -> np.ndarray:
        return self.matches.image[self.rows]

    def over_confidence(self, weights: np.ndarray, labels: np.ndarray, objects: np.ndarray) -> np.ndarray:
        """[precision or recall, label, confidence] as Ultralytics interpolates them, with a weight for each image."""
        curves = np.empty((2, len(labels), len(_NEGATED_CONFIDENCES)))
        trace_confidences(self.positives, self._images, weights, labels, objects, _NEGATED_CONFIDENCES, curves)
        return curves

    @cached_property
    def ultralytics_figures(self) -> dict[str, float]:
        """P and R as Ultralytics reports them: interpolated over confidence, where smoothed mean F1 peaks."""
        labels = np.flatnonzero(self.all_objects)
        if not len(labels):
            return {"P": math.nan, "R": math.nan}
        curves = self.over_confidence(np.ones(len(self.matches.scene.truth.images), np.int32), labels, self.all_objects)
        precision, recall = curves[..., peak_of_f1(curves, np.ones(len(labels)))]
        return {"P": float(precision.mean()), "R": float(recall.mean())}
