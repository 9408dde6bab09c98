"""The `lvis` package: `LVIS`, `LVISResults` and `LVISEval`."""

import datetime
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from detmap.api import pipeline
from detmap.api.options import Options, RuleChoices
from detmap.base.errors import InputError, shown, some
from detmap.base.hints import FilePath, Id, JsonObject
from detmap.compat.annotations import sides_from
from detmap.compat.coco import COCO, SnakeCaseCOCO
from detmap.data.ids import in_order, required_id
from detmap.formats.coco.dataset import LVIS_LISTS, verified_labels
from detmap.geometry import geometry_named, geometry_of_iou_type
from detmap.matching.matches import Matches
from detmap.metrics.accumulate import full_arrays
from detmap.protocols.adjustments import iou_list, recall_points
from detmap.protocols.catalogue import PROTOCOLS

__all__ = ["LVIS", "LVISEval", "LVISResults"]

_RULES = PROTOCOLS["lvis"]
_SIZES = ("small", "medium", "large")


class LVIS(SnakeCaseCOCO):
    """An LVIS dataset."""

    def __init__(self, annotation_path: FilePath) -> None:
        super().__init__(annotation_path)

    def _create_index(self) -> None:
        self.createIndex()

    def get_ann_ids(
        self,
        img_ids: Sequence[Id] | None = None,
        cat_ids: Sequence[Id] | None = None,
        area_rng: Sequence[float] | None = None,
    ) -> list[Any]:
        """None is no filter, and an empty list lets nothing through."""
        if any(ids is not None and not len(ids) for ids in (img_ids, cat_ids)):
            return []
        if area_rng is None:
            area_rng = () if cat_ids is None else (0, np.inf)
        return self.getAnnIds(() if img_ids is None else img_ids, () if cat_ids is None else cat_ids, area_rng)

    def get_cat_ids(self) -> list[Any]:
        return self.getCatIds()

    def get_img_ids(self) -> list[Any]:
        return self.getImgIds()

    def load_anns(self, ids: Iterable[Id] | None = None) -> list[Any]:
        return self.loadAnns(self.anns if ids is None else ids)

    def load_cats(self, ids: Iterable[Id] | None) -> list[Any]:
        return self.loadCats(self.cats if ids is None else ids)

    def load_imgs(self, ids: Iterable[Id] | None) -> list[Any]:
        return self.loadImgs(self.imgs if ids is None else ids)

    ann_to_rle = COCO.annToRLE
    ann_to_mask = COCO.annToMask


def _dataset(given: LVIS | FilePath) -> LVIS:
    return LVIS(given) if isinstance(given, str | os.PathLike) else given


def _most_in_an_image(results: COCO) -> int:
    table = results.columns(geometry_named("box"))
    assert table is not None  # no one has read the dicts yet
    return int(np.bincount(table.images.coded()[0]).max(initial=0))


class LVISResults(LVIS):
    """Results from a path or a list, with the best `max_dets` of each image. A negative number keeps all."""

    def __init__(self, lvis_gt: LVIS | FilePath, results: FilePath | Iterable[JsonObject], max_dets: int = 300) -> None:
        found = _dataset(lvis_gt).loadRes(results)
        if 0 <= max_dets < _most_in_an_image(found):
            found.dataset["annotations"] = self.limit_dets_per_image(found.dataset["annotations"], max_dets)
            found.createIndex()
        vars(self).update(vars(found))

    def limit_dets_per_image(self, anns: Iterable[dict[str, Any]], max_dets: int) -> list[JsonObject]:
        kept: dict[Any, list[JsonObject]] = {}
        for record in sorted(anns, key=lambda record: -record["score"]):
            kept.setdefault(record["image_id"], []).append(record)
        return [record for records in kept.values() for record in records[:max_dets]]

    def get_top_results(self, img_id: Id, score_thrs: float) -> list[Any]:
        return [record for record in self.load_anns(self.get_ann_ids([img_id])) if record["score"] > score_thrs]


class LVISParams:
    def __init__(self, iou_type: Literal["bbox", "segm"]) -> None:
        self.img_ids: Any = []
        self.cat_ids: Any = []
        self.iou_thrs, self.rec_thrs = np.array(_RULES.thresholds), np.linspace(0, 1, 101)
        self.max_dets = _RULES.caps[0]  # it only names the figures; LVISResults applies the cap
        self.area_rng = [[least, most] for _, least, most in _RULES.sizes]
        self.area_rng_lbl, self.img_count_lbl = ["all", *_SIZES], ["r", "c", "f"]
        self.use_cats, self.iou_type = 1, iou_type


Params = LVISParams


def _entries(index: dict[Any, Any], ids: list[Id], noun: str, keys: Iterable[str]) -> list[Any]:
    if missing := [each for each in ids if each not in index]:
        raise InputError(f"params names the {noun} {some(missing)}, which the ground truth lacks.")
    for key in keys:
        if lacking := [each for each in ids if key not in index[each]]:
            raise InputError(f'The {noun} {shown(lacking[0])} has no "{key}". For COCO labels, use COCOeval.')
    return [index[each] for each in ids]


class LVISEval:
    def __init__(
        self,
        lvis_gt: LVIS | FilePath,
        lvis_dt: LVISResults | FilePath | Iterable[JsonObject],
        iou_type: Literal["bbox", "segm"] = "segm",
    ) -> None:
        if iou_type not in ("bbox", "segm"):
            raise InputError(f"iou_type is {shown(iou_type)}, but it must be bbox or segm.")
        self.lvis_gt = _dataset(lvis_gt)
        self.lvis_dt = lvis_dt if isinstance(lvis_dt, LVISResults) else LVISResults(self.lvis_gt, lvis_dt)
        self.params = Params(iou_type)
        self.params.img_ids = in_order(self.lvis_gt.get_img_ids())
        self.params.cat_ids = in_order(self.lvis_gt.get_cat_ids())
        self.eval: dict[str, Any] = {}
        self.results: dict[str, float] = {}
        self.freq_groups: list[list[int]] = []
        self._matches: Matches | None = None
        self._columns: list[int] = []  # the place of each of cat_ids among the sorted classes

    def evaluate(self) -> None:
        params, truth = self.params, self.lvis_gt
        if not params.use_cats:
            raise InputError("LVIS verifies each class by itself, so classes cannot be pooled. Leave use_cats at 1.")
        params.img_ids = in_order({required_id(image, "An id in params") for image in params.img_ids})
        classes = [required_id(label, "An id in params") for label in params.cat_ids]
        verified = verified_labels(_entries(truth.imgs, params.img_ids, "image", LVIS_LISTS), "the ground truth")
        frequencies = [entry["frequency"] for entry in _entries(truth.cats, classes, "category", ["frequency"])]
        geometry = geometry_of_iou_type(params.iou_type)
        protocol = replace(
            geometry.adapted(_RULES),
            thresholds=iou_list(params.iou_thrs),
            recalls=recall_points(params.rec_thrs),
            caps=(),
            sizes=tuple(("", float(least), float(most)) for least, most in params.area_rng),
        )
        places = {label: place for place, label in enumerate(in_order(set(classes)))}
        sides, _, _ = sides_from(truth, self.lvis_dt, params.img_ids, list(places), False, geometry, verified)
        self._matches = pipeline.match(sides, Options(rules=RuleChoices(protocol), on_suspicion="warn"))[0]
        self._columns = [places[label] for label in classes]
        self.freq_groups = [
            [place for place, frequency in enumerate(frequencies) if frequency == group]
            for group in params.img_count_lbl
        ]

    def accumulate(self) -> None:
        if self._matches is None:
            raise InputError("Call evaluate() before accumulate().")
        precision, recall, _ = full_arrays(self._matches, self._matches.scene.scored_classes, undefined=-1)
        precision, recall = (values[..., 0].take(self._columns, axis=-2) for values in (precision, recall))
        self.eval = {
            "params": self.params,
            "counts": list(precision.shape),
            "date": f"{datetime.datetime.now():%Y-%m-%d %H:%M:%S}",
            "precision": precision,
            "recall": recall,
        }

    def _summarize(
        self, summary_type: str, iou_thr: float | None = None, area_rng: str = "all", freq_group_idx: int | None = None
    ) -> float:
        values = self.eval["precision" if summary_type == "ap" else "recall"]
        values = values[..., np.array(self.params.area_rng_lbl) == area_rng]
        if iou_thr is not None:
            values = values[np.asarray(self.params.iou_thrs) == iou_thr]
        if freq_group_idx is not None:
            values = values[..., self.freq_groups[freq_group_idx], :]
        defined = values[values > -1]
        return float(defined.mean()) if defined.size else -1.0

    def summarize(self) -> None:
        if not self.eval:
            raise InputError("Call accumulate() before summarize().")
        cap = self.params.max_dets
        self.results |= {
            "AP": self._summarize("ap"),
            "AP50": self._summarize("ap", 0.5),
            "AP75": self._summarize("ap", 0.75),
            **{f"AP{size[0]}": self._summarize("ap", area_rng=size) for size in _SIZES},
            **{f"AP{group}": self._summarize("ap", freq_group_idx=place) for place, group in enumerate("rcf")},
            f"AR@{cap}": self._summarize("ar"),
            **{f"AR{size[0]}@{cap}": self._summarize("ar", area_rng=size) for size in _SIZES},
        }

    def run(self) -> None:
        self.evaluate()
        self.accumulate()
        self.summarize()

    def print_results(self) -> None:
        thresholds = self.params.iou_thrs
        for key, value in self.results.items():
            kind, part = key[:2], key[2:].partition("@")[0]
            title = "Average Precision" if kind == "AP" else "Average Recall"
            span = f"{int(part) / 100:0.2f}" if part.isdigit() else f"{thresholds[0]:0.2f}:{thresholds[-1]:0.2f}"
            size, group = (part if part in set(letters) else "all" for letters in ("sml", "rcf"))
            print(
                f" {title:<18} ({kind}) @[ IoU={span:<9} | area={size:>6} | "
                f"maxDets={self.params.max_dets:>3} catIds={group:>3}] = {value:0.3f}"
            )

    def get_results(self) -> dict[str, float]:
        return self.results
