"""A torchmetrics `Metric` for Lightning that stands in for `MeanAveragePrecision` on boxes and masks."""

import contextlib
import io
import json
import pickle
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from detmap.api import pipeline
from detmap.api.options import Options, RuleChoices
from detmap.base.errors import InputError, shown
from detmap.base.extras import require
from detmap.base.hints import Average, BoxFormat, GeometryName
from detmap.compat import COCO
from detmap.data.box_formats import checked_format
from detmap.data.ids import as_id
from detmap.geometry import geometry_named
from detmap.joining.placement import Choices
from detmap.metrics.accumulate import full_arrays
from detmap.metrics.listings import overlap_tables
from detmap.protocols.adjustments import recall_points
from detmap.protocols.rules import Protocol
from detmap.results.result import Result
from detmap.stream.batch import Batch, BatchReading, read_batch
from detmap.stream.coco_records import entries_of, records_of, without_inverted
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
_HEADLINE_CAP = 100  # pycocotools takes its first figure at this cap, whatever the others are
_PAST_EVERY_SIZE = 1e11


def _entry(item: object, is_target: bool) -> object:
    """Without what torchmetrics does not read. A target's id is kept for gathering."""
    if not isinstance(item, Mapping):
        return item
    return {**item, "difficult": None, "image_id": as_id(item.get("image_id")) if is_target else None}


def _state(side: int, key: str, dtype: Any = None) -> property:
    """One of torchmetrics' lists with an entry for each image, to be read only."""

    def read(metric: "MeanAveragePrecision") -> list[Any]:
        batch = metric._collected()
        if key in ("bbox", "segmentation") and key[:4] not in metric.iou_type:
            return []
        images: list[list[Any]] = [[] for _ in batch.sizes]
        for record in records_of(batch)[side]:
            images[record["image_id"]].append(record[key])
        if dtype is None:
            return [tuple((tuple(mask["size"]), mask["counts"].encode()) for mask in masks) for masks in images]
        return [torch.tensor(values, dtype=dtype).reshape((-1, 4) if key == "bbox" else -1) for values in images]

    return property(read)


def _score(batch: Batch, options: Options, sizes_by_box: bool) -> Result:
    """An inverted box keeps the product of its sides as its area, and no size range holds a negative one."""
    sound = without_inverted(batch)
    found_areas, object_areas = (
        np.where((areas := rows.columns[1][:, 2:].prod(axis=1)) < 0, _PAST_EVERY_SIZE, areas)
        for rows in (batch.found, batch.objects)
    )
    if batch.kind == "box":
        labels, boxes, stated, flags = sound.objects.columns
        is_sized_here = np.isnan(stated) & (batch.objects.columns[1][:, 2:] < 0).any(axis=1)
        columns = labels, boxes, np.where(is_sized_here, object_areas, stated), flags
        sound = sound._replace(objects=sound.objects._replace(columns=columns))
    sides = sides_of(sound, {}, TargetSpace())
    if batch.kind == "box" and sizes_by_box and (batch.found.columns[1][:, 2:] < 0).any():
        sides.found.areas = found_areas
    return pipeline.score(sides, options)


def _tensor(values: Any, dtype: Any = torch.float32) -> Any:
    """torchmetrics writes -1 for undefined."""
    return torch.tensor(np.nan_to_num(values, nan=-1), dtype=dtype)


def _classes(batch: Batch) -> list[int]:
    return np.union1d(batch.found.columns[0], batch.objects.columns[0]).tolist()


def _as_boxes(batch: Batch) -> Batch:
    """Beside masks, torchmetrics sizes an object that has no area by its pixels, also when it scores boxes."""
    if batch.kind == "box":
        return batch
    truth = sides_of(without_inverted(batch), {}, TargetSpace()).truth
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
    warn_on_many_detections = True
    detection_box, groundtruth_box = (_state(side, "bbox", torch.float32) for side in (0, 1))
    detection_mask, groundtruth_mask = (_state(side, "segmentation") for side in (0, 1))
    detection_labels, groundtruth_labels = (_state(side, "category_id", torch.int64) for side in (0, 1))
    detection_scores = _state(0, "score", torch.float32)
    groundtruth_crowds, groundtruth_area = _state(1, "iscrowd", torch.int64), _state(1, "area", torch.float32)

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
        backend: str = "pycocotools",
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
            keeps_inverted=True,
        )
        protocol = Options.of(iou=iou_thresholds or None, max_dets=max_detection_thresholds).rules.applied()
        self.box_format, self.backend, self._warned = box_format, backend, set[str]()
        self.iou_thresholds, self.max_detection_thresholds = list(protocol.thresholds), list(protocol.caps)
        self.rec_thresholds = list(recall_points(rec_thresholds or np.linspace(0, 1, 101)))
        self.class_metrics, self.extended_summary, self.average = class_metrics, extended_summary, average
        self.allow_missing_ids = allow_missing_ids
        # Checked batches as pickled bytes, which torchmetrics can move and gather like any tensor.
        self.add_state("batches", default=[], dist_reduce_fx="cat")

    def _protocol(self) -> Protocol:
        protocol = Options.of(iou=self.iou_thresholds, max_dets=self.max_detection_thresholds).rules.applied()
        return replace(protocol, recalls=recall_points(self.rec_thresholds))

    def _warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            warnings.warn(text, stacklevel=3)

    def update(self, preds: Iterable[object], target: Iterable[object]) -> None:
        sides = (
            [_entry(item, is_target) for item in side] if isinstance(side, list | tuple) else side
            for side, is_target in ((preds, False), (target, True))
        )
        batch, origins = read_batch(next(sides), next(sides), None, self.reading)
        if batch.texts:
            raise InputError("Labels must be whole numbers here. detmap.Evaluator takes strings.")
        check_shapes(without_inverted(batch), origins, TargetSpace(), Options())
        if any((rows.columns[1][:, 2:] < 0).any() for rows in (batch.found, batch.objects)):
            self._warn_once(f"Some boxes are inverted when read as {self.box_format}, so they match nothing.")
        if self.warn_on_many_detections and max(batch.found.counts, default=0) > max(self.max_detection_thresholds):
            self._warn_once(
                f"An image has over {max(self.max_detection_thresholds)} detections, and each class keeps that many. "
                "Raise max_detection_thresholds, or set warn_on_many_detections to False."
            )
        areas = batch.objects.columns[2]
        areas[areas == 0] = np.nan  # to torchmetrics an area of 0 means none
        self.batches.append(torch.frombuffer(bytearray(pickle.dumps(batch)), dtype=torch.uint8).to(self.device))

    def _sync_dist(self, *arguments: Any, **options: Any) -> None:
        # An empty rank would otherwise offer floats where the others offer bytes.
        self.batches = [*self.batches, torch.empty(0, dtype=torch.uint8, device=self.device)]
        super()._sync_dist(*arguments, **options)

    def _collected(self) -> Batch:
        store, is_gathered = Store(), self._is_synced and several_ranks()
        for part in self.batches if isinstance(self.batches, list) else [self.batches]:
            stream = io.BytesIO(part.cpu().numpy())
            while stream.tell() < len(part):
                batch = pickle.load(stream)
                store.add(batch if is_gathered else batch._replace(ids=None))  # ids only tell a sampler's padding
        if is_gathered and store.sizes and not store.places and not self.allow_missing_ids:
            raise InputError(PADDING_UNSEEN)
        store.check_one_epoch()
        return store.whole()

    def compute(self) -> dict[str, Any]:
        batch, figures = self._collected(), dict[str, Any]()
        if self.iou_type == ("segm",) and any(batch.objects.counts) and not any(batch.found.counts):
            self._warn_once("No masks were predicted, which scores 0. torchmetrics gives -1.")
        for place, iou_type in enumerate(self.iou_type):
            is_micro = self.average == "micro"
            if is_micro and place and self.class_metrics:
                is_micro = False
                self._warn_once(f"As in torchmetrics, class_metrics=True makes the figures for {iou_type} macro.")
            own = self._figures(_as_boxes(batch) if iou_type == "bbox" else batch, _GEOMETRIES[iou_type], is_micro)
            prefix = f"{iou_type}_" if len(self.iou_type) > 1 else ""
            figures |= {key if key == "classes" else prefix + key: value for key, value in own.items()}
        return figures

    def _headline_cap(self, caps: Sequence[int]) -> int:
        if self.backend == "faster_coco_eval":
            return caps[-1]
        if _HEADLINE_CAP in caps:
            if caps[-1] != _HEADLINE_CAP:
                self._warn_once(f"As in torchmetrics, map is at {_HEADLINE_CAP} detections, and map_50 at {caps[-1]}.")
            return _HEADLINE_CAP
        self._warn_once(f"map is at {caps[-1]} detections. torchmetrics gives -1 without a cap of {_HEADLINE_CAP}.")
        return caps[-1]

    def _figures(self, batch: Batch, geometry: GeometryName, is_micro: bool) -> dict[str, Any]:
        protocol, pooled = self._protocol(), batch
        choices = Choices() if "bbox" in self.iou_type else _images_with_objects(batch)
        if is_micro:
            # torchmetrics defines this as the score with every label set to 0, so ties keep the input's order.
            found, objects = (
                rows._replace(columns=(np.zeros_like(rows.columns[0]), *rows.columns[1:]))
                for rows in (batch.found, batch.objects)
            )
            pooled = batch._replace(found=found, objects=objects)

        @cache
        def scored(is_pooled: bool, cap: int, sizes_by_box: bool) -> Result:
            caps = tuple(other for other in protocol.caps if other <= cap)
            rules = RuleChoices(protocol, geometry, caps=caps, size_by=None if geometry == "box" else "mask")
            options = Options(choices=choices, rules=rules, on_suspicion="warn")
            return _score(pooled if is_pooled else batch, options, sizes_by_box)

        largest, headline_cap = protocol.caps[-1], self._headline_cap(protocol.caps)
        result = scored(is_micro, largest, True)
        keys = _KEYS | {f"AR{cap}": f"mar_{cap}" for cap in protocol.caps}
        figures = {keys[name]: _tensor(value) for name, value in result.stats.items()}
        figures["map"] = _tensor(scored(is_micro, headline_cap, True).map)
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
        # For the figures by class of a pair of types, torchmetrics sizes every detection by its mask.
        by_box = len(self.iou_type) == 1 or not (batch.found.columns[1][:, 2:] < 0).any()
        for key, field, cap in (("map_per_class", "ap", headline_cap), (f"mar_{largest}_per_class", "ar", largest)):
            rows = scored(False, cap, by_box).per_class.values() if self.class_metrics else None
            figures[key] = _tensor([-1] if rows is None else [getattr(row, field) for row in rows])
        return figures | {"classes": torch.tensor(_classes(batch), dtype=torch.int32)}

    @staticmethod
    def coco_to_tm(
        coco_preds: str, coco_target: str, iou_type: str | Sequence[str] = ("bbox",), backend: str = "pycocotools"
    ) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
        """Two COCO files as `update`'s arguments, with boxes as xywh. Images without objects are left out."""
        with contextlib.redirect_stdout(io.StringIO()):
            truth = COCO(coco_target)
            found = truth.loadRes(coco_preds)
        predictions, targets = (
            [{key: torch.from_numpy(values) for key, values in image.items()} for image in side]
            for side in entries_of(found, truth, [iou_type] if isinstance(iou_type, str) else iou_type)
        )
        return predictions, targets

    def tm_to_coco(self, name: str = "tm_map_input") -> None:
        """Write what was collected as COCO files: `name` with `_preds.json` and with `_target.json`."""
        batch = self._collected()
        found, objects = records_of(batch)
        sizes = {row["image_id"]: row["segmentation"]["size"] for row in found + objects if "segmentation" in row}
        images = [
            dict(zip(("height", "width"), sizes.get(image, ()), strict=False), id=image)
            for image in range(len(batch.sizes))
        ]
        categories = [{"id": label, "name": str(label)} for label in _classes(batch)]
        truth = {"info": {}, "images": images, "annotations": objects, "categories": categories}
        for side, content in (("preds", found), ("target", truth)):
            Path(f"{name}_{side}.json").write_text(json.dumps(content), encoding="utf-8")

    def plot(self, val: object = None, ax: "Axes | None" = None) -> "tuple[Figure, Axes]":
        return self._plot(val, ax)
