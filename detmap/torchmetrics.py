"""A torchmetrics `Metric` for Lightning that stands in for `MeanAveragePrecision` on boxes and masks."""

import io
import pickle
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from detmap.api import pipeline
from detmap.api.options import Options, RuleChoices
from detmap.base.errors import InputError, shown
from detmap.base.extras import require
from detmap.base.hints import Average, BoxFormat, GeometryName
from detmap.data.box_formats import checked_format
from detmap.geometry import geometry_named
from detmap.joining.placement import Choices
from detmap.metrics.accumulate import full_arrays
from detmap.metrics.listings import overlap_tables
from detmap.protocols.adjustments import recall_points
from detmap.stream.batch import Batch, BatchReading, read_batch
from detmap.stream.evaluator import PADDING_UNSEEN, several_ranks
from detmap.stream.sides import check_shapes, sides_of
from detmap.stream.sizes import TargetSpace
from detmap.stream.store import Store

torch = require("torch", "torchmetrics")
if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    Metric: Any
else:
    Metric = require("torchmetrics", "torchmetrics").Metric

_GEOMETRIES: dict[str, GeometryName] = {"bbox": "box", "segm": "mask"}
_KEYS = {"AP": "map", "AP50": "map_50", "AP75": "map_75"} | {
    f"{figure}{size[0]}": f"{key}_{size}"
    for figure, key in (("AP", "map"), ("AR", "mar"))
    for size in ("small", "medium", "large")
}


def _tensor(values: Any, dtype: Any = torch.float32) -> Any:
    """torchmetrics writes -1 for undefined."""
    return torch.tensor(np.nan_to_num(values, nan=-1), dtype=dtype)


def _as_boxes(batch: Batch) -> Batch:
    """Beside masks, torchmetrics sizes an object that has no area by its pixels, also when it scores boxes."""
    if batch.kind == "box":
        return batch
    truth = sides_of(batch, {}, TargetSpace()).truth
    pixels = geometry_named(batch.kind).truth_for(truth, RuleChoices().applied(held=batch.kind), None).objects.areas
    labels, boxes, areas, flags = batch.objects.columns
    objects = batch.objects._replace(columns=(labels, boxes, np.where(np.isnan(areas), pixels, areas), flags))
    return batch._replace(objects=objects, kind="box")


def _images_with_objects(batch: Batch) -> Choices:
    """Those that torchmetrics scores when it has masks alone."""
    counts = batch.objects.counts
    if all(counts) or not any(counts):
        return Choices()
    if sum(compress(batch.found.counts, counts)) < sum(batch.found.counts):
        warnings.warn(
            'As in torchmetrics, iou_type="segm" leaves out images without objects, and the false positives in them. '
            'iou_type=("bbox", "segm") and detmap.Evaluator count them.',
            stacklevel=2,
        )
    return Options.of(images=list(compress(batch.ids or range(len(counts)), counts))).choices


class MeanAveragePrecision(Metric):
    """Takes torchmetrics' arguments and returns its keys, with pycocotools' values.

    Beyond those: `target_box_format` and `allow_missing_ids`, as for `Evaluator`.
    """

    batches: Any
    is_differentiable, higher_is_better, full_state_update = False, True, False
    plot_lower_bound, plot_upper_bound = 0.0, 1.0

    def __init__(
        self,
        box_format: BoxFormat = "xyxy",
        iou_type: Literal["bbox", "segm"] | Sequence[Literal["bbox", "segm"]] = "bbox",
        iou_thresholds: list[float] | None = None,
        rec_thresholds: list[float] | None = None,
        max_detection_thresholds: list[int] | None = None,
        class_metrics: bool = False,
        extended_summary: bool = False,
        average: Average = "macro",
        backend: str | None = None,  # taken so that calls need no edit
        *,
        target_box_format: BoxFormat | None = None,
        allow_missing_ids: bool = False,
        **options: object,
    ) -> None:
        super().__init__(**options)
        self.iou_type = tuple(iou_type) if isinstance(iou_type, list | tuple) else (str(iou_type),)
        if not self.iou_type or not _GEOMETRIES.keys() >= set(self.iou_type):
            raise InputError(f"iou_type must be bbox, segm or both, not {shown(iou_type)}.")
        if average not in ("macro", "micro"):
            raise InputError(f"average is {shown(average)}, but it must be macro or micro.")
        self.reading = BatchReading(
            checked_format(box_format),
            checked_format(target_box_format or box_format),
            "mask" if "segm" in self.iou_type else "box",
            needs_boxes="bbox" in self.iou_type,
        )
        protocol = Options.of(iou=iou_thresholds, max_dets=max_detection_thresholds).rules.applied()
        self.protocol = protocol if rec_thresholds is None else replace(protocol, recalls=recall_points(rec_thresholds))
        self.class_metrics, self.extended_summary, self.average = class_metrics, extended_summary, average
        self.allow_missing_ids = allow_missing_ids
        # Checked batches as pickled bytes, which torchmetrics can move and gather like any tensor.
        self.add_state("batches", default=[], dist_reduce_fx="cat")

    def update(self, preds: Iterable[object], target: Iterable[object]) -> None:
        batch, origins = read_batch(preds, target, None, self.reading)
        check_shapes(batch, origins, TargetSpace(), Options())
        areas = batch.objects.columns[2]
        areas[areas == 0] = np.nan  # to torchmetrics an area of 0 means none
        self.batches.append(torch.frombuffer(bytearray(pickle.dumps(batch)), dtype=torch.uint8).to(self.device))

    def _sync_dist(self, *arguments: Any, **options: Any) -> None:
        # An empty rank would otherwise offer floats where the others offer bytes.
        self.batches = [*self.batches, torch.empty(0, dtype=torch.uint8, device=self.device)]
        super()._sync_dist(*arguments, **options)

    def _collected(self) -> Batch:
        store = Store()
        for part in self.batches if isinstance(self.batches, list) else [self.batches]:
            stream = io.BytesIO(part.cpu().numpy())
            while stream.tell() < len(part):
                store.add(pickle.load(stream))
        is_gathered = self._is_synced and several_ranks()
        if is_gathered and store.sizes and not store.places and not self.allow_missing_ids:
            raise InputError(PADDING_UNSEEN)
        store.check_one_epoch()
        return store.whole()

    def compute(self) -> dict[str, Any]:
        batch, figures = self._collected(), dict[str, Any]()
        for iou_type in self.iou_type:
            own = self._figures(_as_boxes(batch) if iou_type == "bbox" else batch, _GEOMETRIES[iou_type])
            prefix = f"{iou_type}_" if len(self.iou_type) > 1 else ""
            figures |= {key if key == "classes" else prefix + key: value for key, value in own.items()}
        return figures

    def _figures(self, batch: Batch, geometry: GeometryName) -> dict[str, Any]:
        rules = RuleChoices(self.protocol, geometry, size_by=None if geometry == "box" else "mask")
        choices = Choices() if "bbox" in self.iou_type else _images_with_objects(batch)
        options = Options(choices=choices, rules=rules, on_suspicion="warn")
        result = by_class = pipeline.score(sides_of(batch, {}, TargetSpace()), options)
        if self.average == "micro":
            # torchmetrics defines this as the score with every label set to 0, so ties keep the input's order.
            found, objects = (
                rows._replace(columns=(np.zeros_like(rows.columns[0]), *rows.columns[1:]))
                for rows in (batch.found, batch.objects)
            )
            result = pipeline.score(sides_of(batch._replace(found=found, objects=objects), {}, TargetSpace()), options)
        keys = _KEYS | {f"AR{cap}": f"mar_{cap}" for cap in self.protocol.caps}
        figures = {keys[name]: _tensor(value) for name, value in result.stats.items()}
        if self.extended_summary:
            arrays = zip(
                ("precision", "recall", "scores"),
                full_arrays(result.matches, result.matches.scene.scored_classes, with_scores=True),
                strict=True,
            )
            figures |= {name: _tensor(array, torch.float64) for name, array in arrays}
            figures["ious"] = {
                key: _tensor(table) if len(table) else [] for key, table in overlap_tables(result.matches).items()
            }
        for key, field in (("map_per_class", "ap"), (f"mar_{self.protocol.caps[-1]}_per_class", "ar")):
            figures[key] = _tensor(
                [getattr(row, field) for row in by_class.per_class.values()] if self.class_metrics else [-1]
            )
        return figures | {"classes": torch.tensor(by_class.class_ids, dtype=torch.int32)}

    def plot(self, val: object = None, ax: "Axes | None" = None) -> "tuple[Figure, Axes]":
        return self._plot(val, ax)
