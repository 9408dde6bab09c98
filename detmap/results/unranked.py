"""What an evaluation of predictions without scores returns."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

import detmap
from detmap.base.errors import needs_scores
from detmap.base.hints import ArrayLike, ClassConfidences, Id
from detmap.base.messages import Note
from detmap.base.tables import strict_json
from detmap.matching.matches import Matches
from detmap.metrics.intervals import Sampled
from detmap.metrics.operating import OperatingPoint
from detmap.metrics.summary import POINT_SCORES, Metric, unranked_metric
from detmap.results.display import Display
from detmap.results.flat_figures import flattened
from detmap.results.result import Result

if TYPE_CHECKING:
    from detmap.metrics.bootstrap import Draws
    from detmap.results.error_bars import Samples

_POOLED = {"P": "micro_precision", "R": "micro_recall", "F1": "micro_f1"}


def _refusing(subject: str) -> Any:
    def refuse(*_: object, **__: object) -> NoReturn:
        raise needs_scores(subject)

    return refuse


class UnrankedResult(Result):
    """`stats` has P, R and F1 of all classes pooled, and `point` those of each class."""

    map = map50 = map75 = ap = property(_refusing("AP"))
    precision = recall = property(_refusing("A P-R curve"))
    curve = _refusing("A P-R curve")
    best_f1 = best_f1_per_class = break_even = at_precision = at_recall = _refusing("Choosing a confidence")
    errors = _refusing("The error breakdown")
    suspect_labels = _refusing("Ranking suspect labels")
    calibration = _refusing("Calibration")

    def _stats(self) -> dict[str, float]:
        return {key: float(getattr(self.point, name)) for key, name in _POOLED.items()}

    def _extras(self, display: Display) -> dict[str, Any]:
        if display.threshold_only() != Display() or display.check:
            raise needs_scores("The check against pycocotools" if display.check else "A confidence")
        return super()._extras(display)

    def at(self, confidence: ArrayLike | ClassConfidences = -math.inf, iou: float | None = None) -> OperatingPoint:
        """TP, FP, FN, precision, recall and F1 of all detections, at any IoU threshold."""
        if not np.array_equal(np.asarray(confidence), -math.inf):
            raise needs_scores("A confidence")
        return super().at(confidence, iou)

    @cached_property
    def point(self) -> OperatingPoint:
        return self.at()

    def sampled(self, draws: "Draws", metric: str, class_id: Id | None = None, conf: float | None = None) -> Sampled:
        if class_id is not None and not metric.startswith("micro_"):
            metric = unranked_metric(metric, conf)._replace(average="macro").name
        return super().sampled(draws, metric, class_id, conf)

    def samples(self, draws: "Draws") -> "Samples":
        """Every figure and each class's F1 in each draw."""
        labels = dict(zip(self.class_ids, self.matches.scene.scored_classes.tolist(), strict=True))
        names = [*_POOLED, *(f"macro_{score}" for score in POINT_SCORES)]
        metrics: dict[str, Metric] = {name: unranked_metric(name) for name in names}
        return self._error_bars().of(metrics, metrics["macro_f1"], labels, draws)

    def flat(self, prefix: str = "") -> dict[str, float]:
        by_class = {score: getattr(self.point, score).tolist() for score in POINT_SCORES}
        return flattened(self.stats | self.point.averages(), self.per_class, prefix, by_class)

    def to_dict(self) -> dict[str, Any]:
        content = {
            "detmap": detmap.__version__,
            "protocol": self.protocol,
            "geometry": self.geometry,
            "no_scores": True,
            "iou": self.iou_thresholds,
            "images": len(self.matches.scene.scored_images),
            "stats": self.stats,
            "point": {
                "iou": self.point.iou,
                "measure": self.measure,
                **self.point.averages(),
                "classes_without_detections": self.point.classes_without_detections,
            },
            "per_class": self._class_records(),
        }
        return strict_json(content) | self._further_content()

    def __repr__(self) -> str:
        return f"<Result: {self.protocol}, F1 {self.stats['F1']:.4f}>"


def result_of(
    matches: Matches, notes: Sequence[Note] = (), display: Display | None = None, groups: np.ndarray | None = None
) -> Result:
    """The kind of result that the matches' protocol asks for."""
    return (Result if matches.protocol.ranked else UnrankedResult)(matches, notes, display, groups)
