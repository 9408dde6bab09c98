"""`pycocotools.cocoeval`.

`evaluate` and `_prepare` match in columns, and `evalImgs`, `computeIoU` and `evaluateImg` show that work by image
and class. Once a client has overridden a step, or holds `_gts` or `_dts`, the steps work on those dicts instead.
"""

import contextlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from detmap.api import pipeline
from detmap.api.options import Options, RuleChoices
from detmap.base.errors import InputError, some
from detmap.base.hints import Id
from detmap.base.messages import Message, Remedy
from detmap.compat import mask as maskUtils
from detmap.compat.accumulated import eval_dict, eval_of_matches
from detmap.compat.annotations import sides_from, warn_of_rectangles
from detmap.compat.cells import Axes
from detmap.compat.coco import CocoLike
from detmap.compat.entries import entries_of, outcomes_by_size, view_of
from detmap.compat.evaluated import Evaluated
from detmap.compat.params import IouType, Params, copied_params, overlap_rules, protocol_of, selection, sorted_ids
from detmap.compat.per_image import Fields, PairMatcher
from detmap.compat.record_shapes import overlaps_of, prepared, prepared_poses
from detmap.data.ids import in_order
from detmap.formats.coco.dataset import verified_labels
from detmap.geometry import geometry_named, geometry_of_iou_type
from detmap.joining.placement import Choices
from detmap.matching.matches import match_scene
from detmap.metrics.accumulate import full_arrays
from detmap.protocols.adjustments import iou_list
from detmap.protocols.catalogue import COCO

_STEPS = ("_prepare", "computeIoU", "computeOks", "evaluateImg")
_IOU_KEYS = {"bbox": "bbox", "segm": "segmentation"}  # what `mask.iou` compares


def _own_remedy(remedy: Remedy) -> Remedy:
    if remedy.option == "sigmas":
        return Remedy("kpt_oks_sigmas", None, "with one for each point")
    if remedy.option != "geometry":
        return remedy
    return Remedy("iouType", geometry_named(str(remedy.value)).iou_type, remedy.purpose)


@contextlib.contextmanager
def _with_own_remedies() -> Iterator[None]:
    """Here a geometry is chosen by `iouType`."""
    try:
        yield
    except InputError as error:
        raise InputError(
            [Message(each.cause, tuple(map(_own_remedy, each.remedies)), each.where) for each in error.messages]
        ) from None


class COCOeval:
    cocoGt: Any
    cocoDt: Any
    evalImgs: Any
    ious: dict[tuple[Any, Any], Any]
    _gts: dict[tuple[Any, Any], list[Fields]]
    _dts: dict[tuple[Any, Any], list[Fields]]
    _evaluated: Evaluated | None = None
    _matched_with: Any = None  # the `iouThrs` of `_evaluated`, if the steps may answer from it

    def __init__(
        self, cocoGt: CocoLike | None = None, cocoDt: CocoLike | None = None, iouType: IouType = "segm"
    ) -> None:
        self.cocoGt, self.cocoDt, self.params = cocoGt, cocoDt, Params(iouType)
        self.evalImgs, self.ious, self._gts, self._dts = defaultdict(list), {}, defaultdict(list), defaultdict(list)
        self.eval: dict[str, Any] = {}
        self.stats: Any = []
        self._paramsEval: Any = {}
        self._pairs: dict[Any, Any] = {}
        if cocoGt is not None:
            self.params.imgIds, self.params.catIds = in_order(cocoGt.getImgIds()), in_order(cocoGt.getCatIds())

    def __getattr__(self, name: str) -> Any:
        """Build the dicts of the last `evaluate` when someone reads them."""
        evaluated: Evaluated | None = vars(self).get("_evaluated")
        if name not in ("evalImgs", "ious", "_gts", "_dts") or evaluated is None:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        if name == "evalImgs":
            self.evalImgs = entries_of(evaluated.cells)
        elif name == "ious":
            self.ious = {key: evaluated.overlaps(key) for key in product(evaluated.axes.images, evaluated.axes.classes)}
        else:
            twin = COCOeval()
            twin.cocoGt, twin.cocoDt, twin.params = evaluated.truth, evaluated.results, evaluated.params
            twin._group_records()
            for attribute in ("_gts", "_dts"):
                vars(self).setdefault(attribute, getattr(twin, attribute))
        return vars(self)[name]

    def _settle_iou_type(self) -> None:
        if self.params.useSegm is not None:
            self.params.iouType = "segm" if self.params.useSegm == 1 else "bbox"

    @_with_own_remedies()
    def evaluate(self) -> None:
        self._settle_iou_type()
        params = self.params
        params.imgIds, params.maxDets = in_order(set(sorted_ids(params.imgIds))), sorted(params.maxDets)
        if params.useCats:
            params.catIds = in_order(set(sorted_ids(params.catIds)))
        if self._overrides_steps():
            self._evaluate_in_steps()
        else:
            self._match()
            for name in ("evalImgs", "ious"):
                vars(self).pop(name, None)
        self.eval, self._paramsEval = {}, copied_params(params)

    def _overrides_steps(self) -> bool:
        return any(getattr(getattr(self, step), "__func__", None) is not getattr(COCOeval, step) for step in _STEPS)

    @_with_own_remedies()
    def _match(self) -> None:
        params = copied_params(self.params)
        images, classes, by_class, protocol = selection(params)
        images, classes = in_order(set(images)), in_order(set(classes)) if by_class else classes
        options = Options(
            choices=Choices(class_agnostic=not by_class), rules=RuleChoices(protocol), on_suspicion="warn"
        )
        geometry = geometry_of_iou_type(params.iouType)
        verified = verified_labels(self.cocoGt.loadImgs(images), "the ground truth") if protocol.federated else None
        sides, found_ids, object_ids = sides_from(
            self.cocoGt, self.cocoDt, images, classes, not by_class, geometry, verified
        )
        matches = pipeline.match(sides, options)[0]
        ids = found_ids.take(matches.scene.found_rows), object_ids.take(matches.scene.object_rows)
        axes = Axes(images, classes if by_class else [-1], list(map(list, params.areaRng)), protocol.caps[-1])
        self._evaluated, self._pairs = Evaluated(self.cocoGt, self.cocoDt, params, matches, ids, axes), {}
        self._matched_with = self.params.iouThrs if by_class else None
        for name in ("_gts", "_dts"):
            vars(self).pop(name, None)

    def _evaluate_in_steps(self) -> None:
        params = self.params
        self._evaluated = None
        self._gts, self._dts = defaultdict(list), defaultdict(list)
        self._prepare()
        classes, cap = params.catIds if params.useCats else [-1], params.maxDets[-1]
        measure = self.computeOks if params.iouType == "keypoints" else self.computeIoU
        self.ious = {(image, label): measure(image, label) for image in params.imgIds for label in classes}
        self.evalImgs = [
            self.evaluateImg(image, label, size, cap)
            for label in classes
            for size in params.areaRng
            for image in params.imgIds
        ]

    def _prepare(self) -> None:
        self._settle_iou_type()
        if self._overrides_steps():
            self._group_records()
        else:
            self._match()
        self.evalImgs, self.eval = defaultdict(list), {}

    def _group_records(self) -> None:
        images, classes = sorted_ids(self.params.imgIds), set(sorted_ids(self.params.catIds))
        self._gts, self._dts, self._pairs = defaultdict(list), defaultdict(list), {}
        geometry = geometry_of_iou_type(self.params.iouType)
        reads_ignore = geometry.adapted(COCO).reads_ignore
        sides = (self.cocoGt, self._gts, "the ground truth"), (self.cocoDt, self._dts, "the results")
        for dataset, groups, name in sides:
            records = [
                record
                for image in dict.fromkeys(images)
                for record in dataset.imgToAnns.get(image, ())
                if record["category_id"] in classes or not self.params.useCats
            ]
            if groups is self._dts:
                warn_of_rectangles(records, geometry)
                records = prepared(records, geometry, self.cocoGt.imgs, name)
            elif geometry.has_points:
                records = prepared_poses(records, geometry)
            else:
                records = [
                    {**record, "ignore": record.get("iscrowd") or (reads_ignore and record.get("ignore")) or 0}
                    for record in prepared(records, geometry, self.cocoGt.imgs, name)
                ]
            for record in records:
                groups[record["image_id"], record["category_id"]].append(record)

    def _answering(self, cap: int) -> Evaluated | None:
        """What was matched in columns, unless the client has since had the records or changed the rules."""
        evaluated, own = self._evaluated, self.__dict__
        if evaluated is None or "_gts" in own or "_dts" in own:
            return None
        return evaluated if self.params.iouThrs is self._matched_with and cap == evaluated.axes.cap else None

    def _pair(self, image: Any, label: Any) -> tuple[list[Fields], list[Fields]]:
        """The objects in file order, and the detections by falling score."""
        if self.params.useCats:
            objects, found = self._gts.get((image, label), []), self._dts.get((image, label), [])
        else:
            objects, found = (
                [record for each in self.params.catIds for record in groups.get((image, each), ())]
                for groups in (self._gts, self._dts)
            )
        return objects, sorted(found, key=lambda record: -record["score"]) if len(found) > 1 else found

    def computeIoU(self, imgId: Id, catId: Id) -> np.ndarray | list[float]:
        if evaluated := self._answering(self.params.maxDets[-1]):
            return evaluated.overlaps((imgId, catId))
        objects, found = self._pair(imgId, catId)
        if not (objects and found):
            return []
        found, crowds = found[: self.params.maxDets[-1]], [bool(record.get("iscrowd")) for record in objects]
        if key := _IOU_KEYS.get(self.params.iouType):
            return maskUtils.iou([record[key] for record in found], [record[key] for record in objects], crowds)
        return overlaps_of(found, objects, overlap_rules(self.params), self.cocoGt.imgs)

    def computeOks(self, imgId: Id, catId: Id) -> np.ndarray | list[float]:
        return COCOeval.computeIoU(self, imgId, catId)

    def evaluateImg(self, imgId: Id, catId: Id, aRng: Sequence[float], maxDet: int) -> Fields | None:
        key = imgId, catId
        if evaluated := self._answering(maxDet):
            if (cell := evaluated.numbers.get(key)) is None:
                return None
            sizes = evaluated.axes.sizes
            if (size := list(aRng)) in sizes and (
                not evaluated.has_pairs[cell] or evaluated.was_matched_by(cell, self.ious[key])
            ):
                return view_of(evaluated.cells, cell * len(sizes) + sizes.index(size))
        return self._entry_from_records(imgId, catId, aRng, maxDet)

    def _entry_from_records(self, imgId: Id, catId: Id, aRng: Sequence[float], maxDet: int) -> Fields | None:
        key = imgId, catId
        if self.params.useCats and not (self._gts.get(key) or self._dts.get(key)):
            return None
        # All size ranges are matched at once, and each is handed out once.
        waiting = self._pairs.get((key, maxDet))
        if not waiting or tuple(aRng) not in waiting:
            objects, found = self._pair(*key)
            if not (objects or found):
                return None
            sizes = tuple(
                map(
                    tuple,
                    self.params.areaRng if any(tuple(aRng) == tuple(size) for size in self.params.areaRng) else [aRng],
                )
            )
            grid = tuple(np.asarray(self.params.iouThrs).tolist()), sizes
            if grid not in self._pairs:
                self._pairs[grid] = PairMatcher(
                    replace(COCO, thresholds=iou_list(grid[0]), sizes=tuple(("", least, most) for least, most in sizes))
                )
            entries = self._pairs[grid].entries(objects, found[:maxDet], self.ious[key])
            waiting = self._pairs[key, maxDet] = dict(zip(sizes, entries, strict=True))
        return {"image_id": imgId, "category_id": catId, "aRng": aRng, "maxDet": maxDet, **waiting.pop(tuple(aRng))}

    def _from_entries(self, params: Any) -> tuple[np.ndarray, ...]:
        """Accumulate an `evalImgs` that was read or assigned, laid out as `_paramsEval` says."""
        done, protocol = self._paramsEval, protocol_of(params)
        laid_out = (
            sorted_ids(done.catIds) if done.useCats else [-1],
            [tuple(size) for size in done.areaRng],
            sorted_ids(done.imgIds),
        )
        wanted = (
            sorted_ids(params.catIds) if params.useCats else [-1],
            [tuple(size) for size in params.areaRng],
            sorted_ids(params.imgIds),
        )
        if len(self.evalImgs) != np.prod(shape := tuple(map(len, laid_out))):
            raise InputError(
                f"evalImgs has {len(self.evalImgs)} entries, but _paramsEval has {shape} classes, size ranges and "
                "images."
            )
        places = []
        for known, chosen in zip(laid_out, wanted, strict=True):
            index = {value: place for place, value in enumerate(known)}
            if missing := [value for value in chosen if value not in index]:
                raise InputError(f"params names {some(missing)}, which were not evaluated. Call evaluate() again.")
            places.append([index[value] for value in chosen])
        grid = np.fromiter(self.evalImgs, object, len(self.evalImgs)).reshape(shape)
        if (laid_out[0], laid_out[2]) != (wanted[0], wanted[2]):
            grid = grid[places[0]][..., places[2]]
        by_size = [
            full_arrays(outcomes, np.arange(len(grid)), with_scores=True, undefined=-1)
            for outcomes in outcomes_by_size(grid, places[1], protocol_of(done), protocol)
        ]
        return tuple(np.concatenate(parts, axis=-2) for parts in zip(*by_size, strict=True))

    def accumulate(self, p: Params | None = None) -> None:
        params = self.params if p is None else p
        if not self._paramsEval:
            raise InputError("Call evaluate() before accumulate().")
        *chosen, protocol = selection(params)
        *done, done_protocol = selection(self._paramsEval)
        if "evalImgs" in vars(self) or self._evaluated is None or chosen != done:
            self.eval = eval_dict(params, self._from_entries(params))
        else:
            matches = self._evaluated.matches
            if protocol != done_protocol:
                matches = match_scene(matches.scene, replace(protocol, sigmas=matches.protocol.sigmas))
            self.eval = eval_of_matches(params, matches)

    def _mean(
        self, kind: str, iou: float | None, size: str, cap: int, classes: slice | list[int] = slice(None)
    ) -> tuple[float, str]:
        """A figure, and the start of its line in the summary."""
        params, values = self.params, self.eval[kind.lower()]
        places = [
            [place for place, value in enumerate(known) if value == wanted]
            for known, wanted in ((params.areaRngLbl, size), (params.maxDets, cap))
        ]
        thresholds = slice(None) if iou is None else np.asarray(params.iouThrs) == iou
        values = values[..., places[0][0], places[1][0]][thresholds][..., classes] if all(places) else np.empty(0)
        defined = values[values > -1]
        figure = float(defined.mean()) if defined.size else -1.0
        span = f"{params.iouThrs[0]:0.2f}:{params.iouThrs[-1]:0.2f}" if iou is None else f"{iou:0.2f}"
        return figure, f" {'Average ' + kind:<18} (A{kind[0]}) @[ IoU={span:<9} | area={size:>6} | maxDets={cap:>3} "

    def _figure(self, kind: str, iou: float | None, size: str, cap: int) -> float:
        figure, heading = self._mean(kind, iou, size, cap)
        print(f"{heading}] = {figure:0.3f}")
        return figure

    def summarize(self) -> None:
        """As in pycocotools, the first figure needs a cap of 100, and those of keypoints one of 20; else -1."""
        if not self.eval:
            raise InputError("Call accumulate() before summarize().")
        first_caps, sizes = [*self.params.maxDets, *self.params.maxDets[-1:] * 2][:3], ("small", "medium", "large")
        cap = first_caps[2]
        rows = [
            ("Precision", None, "all", 100),
            *(("Precision", iou, "all", cap) for iou in (0.5, 0.75)),
            *(("Precision", None, size, cap) for size in sizes),
            *(("Recall", None, "all", each) for each in first_caps),
            *(("Recall", None, size, cap) for size in sizes),
        ]
        if self.params.iouType == "keypoints":
            parts = (None, "all"), (0.5, "all"), (0.75, "all"), (None, "medium"), (None, "large")
            rows = [(kind, iou, size, 20) for kind in ("Precision", "Recall") for iou, size in parts]
        self.stats = np.array([self._figure(*row) for row in rows])
