"""The part of a result that counts at a confidence, and chooses one."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from detmap.base.errors import InputError, shown, some
from detmap.base.hints import ArrayLike, Average, ClassConfidences, Id
from detmap.data.ids import Catalog, required_id
from detmap.joining.class_names import chosen_classes, class_positions
from detmap.matching.matches import Matches
from detmap.metrics.curves import Curve
from detmap.metrics.operating import Confidences, Given, OperatingPoint, Sweep
from detmap.metrics.summary import point_threshold
from detmap.protocols.adjustments import iou_thresholds
from detmap.results.confidences import OTHER_CLASSES, checked_confidences, one_number, share
from detmap.results.display import Display


class Thresholds(ABC):
    matches: Matches
    _display: Display
    _sweeps: dict[float, Sweep]

    @property
    @abstractmethod
    def class_names(self) -> list[str]: ...

    def _sweep(self, iou: float | None) -> Sweep:
        if iou is None:
            iou = point_threshold(self.matches.protocol)
        if len(thresholds := iou_thresholds(iou)) > 1:
            raise InputError(f"An operating point has one IoU threshold, not {shown(iou)}.")
        if thresholds[0] not in self._sweeps:
            self._sweeps[thresholds[0]] = self._new_sweep(thresholds[0])
        return self._sweeps[thresholds[0]]

    def _new_sweep(self, iou: float) -> Sweep:
        return Sweep(self.matches, iou)

    def at(
        self, confidence: ArrayLike | ClassConfidences = 0.25, iou: float | None = None
    ) -> OperatingPoint[Confidences]:
        """TP, FP, FN, precision, recall and F1 with the detections of score `confidence` or more.

        `confidence` may be an array, or a mapping from each class to its own, in which `*` stands for the rest.
        `iou` is any threshold; by default 0.5, or the lowest if 0.5 was not scored.
        """
        if isinstance(confidence, Mapping):
            return self._sweep(iou).at(self._by_class(confidence))
        return self._sweep(iou).at(checked_confidences(confidence))

    def _by_class(self, given: Mapping[Any, float]) -> dict[Id, float]:
        scene, named = self.matches.scene, {}
        keys = [required_id(key, "A class") for key in given if key != OTHER_CLASSES]
        for key, label in zip(keys, class_positions(scene.classes, keys), strict=True):
            if label in named:
                raise InputError(f"The class {shown(scene.classes.name(label))} is given two confidences.")
            named[label] = one_number(given[key], f"The confidence of {shown(key)}")
        labels, detections = scene.scored_classes.tolist(), np.diff(self.matches.ranked.starts)
        left = [scene.classes.name(label) for label in labels if label not in named and detections[label]]
        if left and OTHER_CLASSES not in given:
            raise InputError(
                f"No confidence is given for {some(left)}. Name them, or give one for * to cover the rest."
            )
        rest = one_number(given.get(OTHER_CLASSES, math.inf), "The confidence of *")
        return {scene.classes.ids[label]: named.get(label, rest) for label in labels}

    def _tuned(self, confidence: Given, iou: float | None) -> OperatingPoint[Given]:
        return replace(self._sweep(iou).at(confidence), tuned=True)

    def curve(self, class_id: Id | None = None, iou: float | None = None) -> Curve:
        """The P-R curve of a class, given by id or name, or of all classes pooled."""
        if class_id is None:
            return self._sweep(iou).curve(None)
        return self._sweep(iou).curve(self._place(class_id))

    def _place(self, class_id: Id) -> int:
        return chosen_classes(
            Catalog(self.matches.scene.class_ids, self.class_names), [required_id(class_id, "class_id")]
        )[0]

    def best_f1(
        self, class_id: Id | None = None, iou: float | None = None, average: Average = "macro"
    ) -> OperatingPoint[float]:
        """The point of highest F1, for one class or on average. Of equal ones, the most confident."""
        if average not in ("macro", "micro"):
            raise InputError(f"average is {shown(average)}, but it must be macro or micro.")
        if class_id is None and average == "macro":
            return self._tuned(self._sweep(iou).best_macro_f1_confidence(), iou)
        return self._tuned(self.curve(class_id, iou).best_f1_confidence(), iou)

    def break_even(self, class_id: Id | None = None, iou: float | None = None) -> OperatingPoint[float]:
        """The point where precision comes closest to recall, for one class or all pooled."""
        return self._tuned(self.curve(class_id, iou).break_even_confidence(), iou)

    def best_f1_per_class(self, iou: float | None = None) -> OperatingPoint[dict[Id, float]]:
        """Each class at its own best F1, which flatters it. Pass the point's `confidence` to `at` on other images.

        A class with no right detection takes the confidence of `best_f1`.
        """
        sweep = self._sweep(iou)
        own = (sweep.curve(label).best_f1_confidence() for label in range(len(sweep.class_ids)))
        shared = sweep.best_macro_f1_confidence()
        return self._tuned(
            {key: best if best < math.inf else shared for key, best in zip(sweep.class_ids, own, strict=True)}, iou
        )

    def at_precision(
        self, precision: float, class_id: Id | None = None, iou: float | None = None
    ) -> OperatingPoint[float]:
        """The point of highest recall with at least this precision, for one class or all pooled."""
        return self._tuned(self.curve(class_id, iou).confidence_for_precision(share(precision, "precision")), iou)

    def at_recall(self, recall: float, class_id: Id | None = None, iou: float | None = None) -> OperatingPoint[float]:
        """The point of highest precision with at least this recall, for one class or all pooled."""
        return self._tuned(self.curve(class_id, iou).confidence_for_recall(share(recall, "recall")), iou)

    @cached_property
    def point(self) -> OperatingPoint[float | dict[Id, float]]:
        """The operating point that is printed: by `conf`, `at_precision` or `at_recall`, else at the best macro F1."""
        display = self._display
        if display.at_precision is not None:
            return self.at_precision(display.at_precision)
        if display.at_recall is not None:
            return self.at_recall(display.at_recall)
        if isinstance(display.conf, str):
            return self.best_f1_per_class()
        if isinstance(display.conf, Mapping):
            return self._sweep(None).at(self._by_class(display.conf))
        return self.best_f1() if display.conf is None else self._sweep(None).at(one_number(display.conf, "conf"))

    def _point_at(self, confidence: float | ClassConfidences | None, iou: float | None) -> OperatingPoint:
        chosen = self.point.confidence if confidence is None else confidence
        return self.at(chosen if isinstance(chosen, Mapping) else one_number(chosen, "confidence"), iou)

    def _point_record(self) -> dict[str, Any]:
        point = self.point
        record: dict[str, Any] = {"confidence": point.confidence, "iou": point.iou}
        record |= {**self._display.choice(), "tuned": point.tuned}
        if isinstance(point.confidence, dict):
            record |= {"confidence": None, "class_confidences": list(point.confidence.values())}
        return record | point.averages() | {"classes_without_detections": point.classes_without_detections}
