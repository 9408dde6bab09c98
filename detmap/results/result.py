"""What an evaluation returns."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

import detmap
from detmap.base.errors import InputError, shown
from detmap.base.extras import require
from detmap.base.hints import ClassConfidences, Grouping, Id, IdList
from detmap.base.messages import Note
from detmap.base.tables import strict_json
from detmap.diagnosis.notes import detector_notes, protocol_notes
from detmap.formats.lists import listed_ids
from detmap.geometry import geometry_named
from detmap.joining.images import chosen_images
from detmap.matching.matches import Matches
from detmap.metrics.accumulate import Accumulated, accumulate, full_arrays
from detmap.metrics.crowding import crowding_notes, within_crowding
from detmap.metrics.intervals import Interval, Sampled
from detmap.metrics.operating import Sweep
from detmap.metrics.summary import PointFigure, leading_metric, mean_ap, metric_named, metric_value
from detmap.protocols.figures import Crowding, Figure
from detmap.results.class_rows import ClassResult, class_fields, class_results
from detmap.results.confidences import checked_conf, one_number
from detmap.results.display import Display
from detmap.results.flat_figures import flattened
from detmap.results.layout import as_html, as_text
from detmap.results.thresholds import Thresholds

if TYPE_CHECKING:
    import pandas

    from detmap.metrics.bootstrap import Draws
    from detmap.metrics.breakdown import Breakdown
    from detmap.metrics.calibration import Calibration
    from detmap.metrics.joints import KeypointResult
    from detmap.metrics.listings import ImageCounts
    from detmap.metrics.suspects import Suspect
    from detmap.results.error_bars import ErrorBars, Samples

MOST_CLASSES_IN_A_MATRIX = 1500
_POINT_COLUMNS = ("tp", "fp", "fn", "precision", "recall", "f1")


class Result(Thresholds):
    """The figures of one evaluation. Whatever is not a headline figure is worked out when first asked for.

    Attributes:
        stats: the protocol's figures by name, NaN where undefined.
        protocol, geometry, measure: the names of the rules, of the kind of shape, and of its overlap.
        groups: each image's group number, by position, if intervals draw groups.
        extras: what the options `check`, `ci`, `confusion` and `errors` added, under those names.
    """

    def __init__(
        self,
        matches: Matches,
        notes: Sequence[Note] = (),
        display: Display | None = None,
        groups: np.ndarray | None = None,
    ) -> None:
        display, rules = (display or Display()).checked(), matches.protocol
        self.matches, self.protocol, self.geometry = matches, rules.name, rules.geometry
        self._display, self.conf, self.groups = display, display.one_conf, groups
        self._table, self._reading_notes = accumulate(matches), notes
        self._sweeps: dict[float, Sweep] = {}
        self._drawn: dict[Any, Sampled] = {}
        self._parts: dict[Crowding, tuple[Matches, Accumulated]] = {}
        self.stats = self._stats()
        self.extras = self._extras(display)

    def _stats(self) -> dict[str, float]:
        return {name: self._value(figure) for name, figure in self.matches.protocol.listed_figures.items()}

    def _within(self, crowding: Crowding) -> tuple[Matches, Accumulated]:
        if crowding not in self._parts:
            part = within_crowding(self.matches, crowding)
            self._parts[crowding] = part, accumulate(part)
        return self._parts[crowding]

    def _value(self, figure: Figure) -> float:
        table = self._within(figure.crowding)[1] if figure.crowding else self._table
        return metric_value(figure, self.matches.protocol, table, self.matches.scene.truth.frequencies, self._sweep)

    def _extras(self, display: Display) -> dict[str, Any]:
        extras: dict[str, Any] = {}
        if isinstance(display.conf, Mapping):
            self.at(display.conf)  # so that a wrong class is refused at once
        if display.confusion:
            cells = self.point.confusion_cells
            extras["confusion_cells"] = np.column_stack(cells[:3]).tolist()
            if len(self.class_ids) <= MOST_CLASSES_IN_A_MATRIX:
                extras["confusion"] = self.point.confusion.tolist()
        if display.errors:
            extras["errors"] = self.errors().to_dict()
        if display.ci:
            extras |= self.samples(self.draws()).to_extras()
        if display.check:
            from detmap.metrics.crosscheck import against_pycocotools

            extras["check"] = against_pycocotools(self.matches, self.precision, self.recall)
        return extras

    @cached_property
    def notes(self) -> list[str]:
        """How the input was read, and what lowers a fair score."""
        own = (note for notes in (protocol_notes, crowding_notes, detector_notes) for note in notes(self.matches))
        return list(map(str, [*self._reading_notes, *own]))

    @property
    def map(self) -> float:
        """mAP over all IoU thresholds: mAP@.5:.95 by default."""
        return mean_ap(self.matches.protocol, self._table)

    @property
    def map50(self) -> float:
        return mean_ap(self.matches.protocol, self._table, 0.5)

    @property
    def map75(self) -> float:
        return mean_ap(self.matches.protocol, self._table, 0.75)

    @property
    def measure(self) -> str:
        return geometry_named(self.geometry).measure_under(self.matches.protocol)

    @property
    def iou_thresholds(self) -> tuple[float, ...]:
        return self.matches.protocol.thresholds

    @property
    def class_ids(self) -> list[Id]:
        """The classes that were scored, in the order of every per-class array."""
        return self.matches.scene.class_ids

    @property
    def class_names(self) -> list[str]:
        return list(map(self.matches.scene.classes.name, self.matches.scene.scored_classes))

    @property
    def ap(self) -> np.ndarray:
        """AP by [threshold, class]."""
        return self._table.ap[0][:, self.matches.scene.scored_classes]

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, ...]:
        return full_arrays(self.matches, self.matches.scene.scored_classes)

    @property
    def precision(self) -> np.ndarray:
        """Interpolated precision by [threshold, recall, class, size range, cap], as in pycocotools."""
        return self._arrays[0]

    @property
    def recall(self) -> np.ndarray:
        """Recall by [threshold, class, size range, cap]."""
        return self._arrays[1]

    @cached_property
    def per_class(self) -> dict[Id, ClassResult]:
        return dict(zip(self.class_ids, class_results(self.matches, self._table, self.class_names), strict=True))

    def _class_records(self) -> list[dict[str, Any]]:
        fields = class_fields(self.matches.protocol)
        at_point = {name: getattr(self.point, name).tolist() for name in _POINT_COLUMNS}
        return [
            {
                "class_id": class_id,
                **dict(zip(fields, row, strict=False)),
                **{name: column[label] for name, column in at_point.items()},
            }
            for label, (class_id, row) in enumerate(self.per_class.items())
        ]

    def to_dict(self) -> dict[str, Any]:
        """Plain data for strict JSON, with None where a figure is undefined."""
        rules = self.matches.protocol
        content = {
            "detmap": detmap.__version__,
            "protocol": self.protocol,
            "geometry": self.geometry,
            "iou": rules.thresholds,
            "max_dets": rules.caps,
            "images": len(self.matches.scene.scored_images),
            "map": self.map,
            "map50": self.map50,
            "map75": self.map75,
            "stats": self.stats,
            "point": self._point_record() | {"measure": self.measure},
            "per_class": self._class_records(),
        }
        return strict_json(content) | self._further_content()

    def _further_content(self) -> dict[str, Any]:
        has_points = geometry_named(self.geometry).has_points and isinstance(self.matches, Matches)
        points = {"per_keypoint": [row._asdict() for row in self.per_keypoint()]} if has_points else {}
        content = {**points, "notes": self.notes, **self.extras}
        return {key: value if key == "confusion" else strict_json(value) for key, value in content.items()}

    def flat(self, prefix: str = "") -> dict[str, float]:
        """The figures as plain floats, NaN where undefined, under keys that W&B, MLflow and TensorBoard accept."""
        overall = {"map": self.map, "map50": self.map50, "map75": self.map75, **self.stats, **self.point.averages()}
        confidence = math.nan if isinstance(self.point.confidence, dict) else float(self.point.confidence)
        return flattened(overall | {"confidence": confidence}, self.per_class, prefix)

    def draws(self, groups: Grouping | None = None, resamples: int = 1000, seed: int = 0) -> "Draws":
        """The bootstrap's draws of images or groups, for `sampled` and `samples`."""
        from detmap.metrics.bootstrap import Draws
        from detmap.metrics.groups import image_groups

        truth, scored = self.matches.scene.truth, self.matches.scene.scored_images
        numbers = self.groups if groups is None else image_groups(truth, groups, images=scored)
        return Draws.of(len(truth.images), scored, numbers, resamples, seed)

    def sampled(self, draws: "Draws", metric: str, class_id: Id | None = None, conf: float | None = None) -> Sampled:
        """One figure in each draw. The arguments are `interval`'s."""
        chosen = metric_named(self.matches.protocol, metric, checked_conf(conf), self.conf)
        if class_id is not None and isinstance(chosen, PointFigure) and chosen.average == "micro":
            raise InputError(f"{shown(metric)} pools all classes. For one class, ask for {chosen.score}.")
        label = None if class_id is None else int(self.matches.scene.scored_classes[self._place(class_id)])
        return self._error_bars().one(chosen, label, draws)

    def samples(self, draws: "Draws") -> "Samples":
        """Every figure and each class's AP in each draw, in one pass."""
        labels = dict(zip(self.class_ids, self.matches.scene.scored_classes.tolist(), strict=True))
        return self._error_bars().every(labels, self.conf, draws)

    def _error_bars(self) -> "ErrorBars":
        from detmap.metrics.sampler import Resampler
        from detmap.results.error_bars import ErrorBars

        sampler = Resampler(self.matches, self._table, self.matches.scene.truth.frequencies, self._sweep, self._within)
        return ErrorBars(sampler, self._drawn)

    def interval(
        self,
        metric: str | None = None,
        *,
        class_id: Id | None = None,
        conf: float | None = None,
        groups: Grouping | None = None,
        level: float = 0.95,
        resamples: int = 1000,
        seed: int = 0,
    ) -> Interval:
        """A confidence interval for the figure's mean over test sets of this size, by a seeded bootstrap.

        Args:
            metric: `map`, `map50`, a key of `stats`, or at `conf` one of `precision`, `recall`, `f1` and `micro_f1`.
                By default `map`, or without scores the pooled `f1`.
            class_id: one class, by id or name, in place of the mean over classes.
            conf, groups: as for `evaluate`, and by default what it was given.
        """
        metric = leading_metric(self.matches.protocol, metric)
        return self.sampled(self.draws(groups, resamples, seed), metric, class_id, conf).interval(level)

    def errors(self, iou: float | None = None, background_iou: float | None = None) -> "Breakdown":
        """The false positives and misses by kind, with the mAP that fixing each kind would gain."""
        from detmap.metrics.breakdown import break_down

        sweep = self._sweep(iou)
        return break_down(sweep.partnered, min(0.1, sweep.iou / 2) if background_iou is None else background_iou)

    def suspect_labels(self, count: int | None = None, iou: float | None = None) -> "list[Suspect]":
        """Labels that are probably missing, of the wrong class, loose or duplicates, the likeliest first."""
        from detmap.metrics.suspects import ranked_suspects

        return ranked_suspects(self._sweep(iou).partnered, count)

    def calibration(self, bins: int = 10, confidence: float = 0.0, iou: float | None = None) -> "Calibration":
        """The reliability curve and ECE of the detections of score `confidence` or more."""
        from detmap.metrics.calibration import calibrate

        hits, strays = self.at(confidence or -math.inf, iou).rows
        return calibrate(self.matches.scores[hits], self.matches.scores[strays], bins)

    def per_image(
        self, confidence: float | ClassConfidences | None = None, iou: float | None = None
    ) -> "list[ImageCounts]":
        """TP, FP and FN in each image; by default at the confidence of `point`."""
        from detmap.metrics.listings import image_counts

        return image_counts(self._point_at(confidence, iou))

    def per_keypoint(self, confidence: float | None = None, iou: float | None = None) -> "list[KeypointResult]":
        """Each point of the skeleton, over the true positives: by default all of them, at OKS 0.5."""
        from detmap.metrics.joints import keypoint_results

        return keypoint_results(self.at(-math.inf if confidence is None else one_number(confidence, "confidence"), iou))

    def worst_images(
        self, count: int = 10, confidence: float | ClassConfidences | None = None, iou: float | None = None
    ) -> "list[ImageCounts]":
        """The images with the most false positives and misses."""
        faulty = [image for image in self.per_image(confidence, iou) if image.fp + image.fn]
        return sorted(faulty, key=lambda image: -image.fp - image.fn)[:count]

    def subset(self, images: IdList) -> "Result":
        """The result for some images, named by id, file name or stem. Nothing is matched again."""
        scene = self.matches.scene
        positions = chosen_images(scene.truth, listed_ids(images, "images") or [])
        if not np.isin(positions, scene.scored_images).all():
            raise InputError("Some of these images were left out of this result. Evaluate with them first.")
        return type(self)(
            self.matches.of_images(positions), self._reading_notes, self._display.threshold_only(), self.groups
        )

    def subsets(self, named: Mapping[str, IdList]) -> "dict[str, Result]":
        """`subset` for each named group of images."""
        return {name: self.subset(images) for name, images in named.items()}

    def to_pandas(
        self, rows: Literal["classes", "images", "detections", "objects"] = "classes", iou: float | None = None
    ) -> "pandas.DataFrame":
        """A DataFrame with a row for each class, image, detection or object. `iou` is for the last three."""
        from detmap.metrics.listings import ImageCounts, detection_columns, object_columns

        frame = require("pandas", "pandas").DataFrame
        if rows == "classes":
            columns = ["class_id", *class_fields(self.matches.protocol), *_POINT_COLUMNS]
            return frame(self._class_records(), columns=columns).set_index("class_id")
        if rows == "images":
            return frame(self.per_image(iou=iou), columns=ImageCounts._fields).set_index("image_id")
        if rows == "objects":
            return frame(object_columns(self._point_at(None, iou))).infer_objects().set_index("row").sort_index()
        if rows != "detections":
            raise InputError(f"rows is {shown(rows)}, but it must be classes, images, detections or objects.")
        sweep = self._sweep(iou)
        kinds = self.errors(iou).kind
        return frame(detection_columns(sweep.partnered, kinds)).infer_objects().set_index("row").sort_index()

    def __str__(self) -> str:
        return as_text(self.to_dict())

    def _repr_html_(self) -> str:
        return as_html(self.to_dict())

    def __repr__(self) -> str:
        return f"<Result: {self.protocol}, mAP {self.map:.4f}>"
