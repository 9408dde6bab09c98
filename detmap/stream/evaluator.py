"""Collect batches, then score them as one dataset."""

import sys
import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from detmap.api import pipeline
from detmap.api.options import Options
from detmap.api.sources import LoadedTruth, TruthSource
from detmap.base.errors import InputError, counted, shown
from detmap.base.hints import (
    Angles,
    BoxFormat,
    ClassMap,
    GeometryName,
    IdColumn,
    JsonObject,
    Numbers,
    SizeBy,
    SizeRanges,
)
from detmap.base.messages import Note
from detmap.data.box_formats import checked_format
from detmap.data.ids import as_id
from detmap.geometry import geometry_named
from detmap.protocols.rules import Protocol
from detmap.results.result import Result
from detmap.results.unranked import result_of
from detmap.stream.batch import Batch, BatchReading, read_batch
from detmap.stream.sides import (
    Categories,
    against_file,
    check_shapes,
    one_sided_notes,
    options_for,
    sides_of,
    with_targets_spelling,
)
from detmap.stream.sizes import SizeOrder, TargetSpace
from detmap.stream.store import Repeats, Store

if TYPE_CHECKING:
    from torch.distributed import ProcessGroup

PADDING_UNSEEN = (
    "Gathering needs image ids: a distributed sampler pads the last batches with repeated images, and without ids "
    "those count twice. Give each target an image_id, or pass allow_missing_ids=True if your sampler does not pad."
)


def _categories(class_names: Any) -> Categories:
    if class_names is None:
        return {}
    pairs = class_names.items() if isinstance(class_names, Mapping) else enumerate(class_names)
    entries = [name if isinstance(name, Mapping) else {"id": label, "name": name} for label, name in pairs]
    if not all(isinstance(as_id(entry.get("id")), int) for entry in entries):
        raise InputError(f"class_names must go from whole-number labels to names, unlike {shown(class_names)}.")
    return {int(entry["id"]): dict(entry) for entry in entries}


def several_ranks() -> Any:
    """torch.distributed, if this process is one of several ranks."""
    module = sys.modules.get("torch.distributed")
    return (
        module if module and module.is_available() and module.is_initialized() and module.get_world_size() > 1 else None
    )


class Evaluator:
    """Score a detector batch by batch. It needs no class list or ground truth up front.

    Args:
        box_format: `xyxy`, `xywh`, `cxcywh` or `yxyx` in pixels. With a final `n`, fractions of the image.
        target_box_format: likewise for the targets, if theirs differs. DETR's is `cxcywhn`.
        ground_truth: a file or anything else that `evaluate` takes, in place of each batch's targets.
        geometry: `box`, `mask`, `boundary`, `keypoints` or `rotated`. By default boxes, or another shape that comes
            without boxes.
        sigmas: one for each keypoint, as for `evaluate`.
        angles, truth_angles: the unit and direction of rotated boxes that are plain arrays of five numbers.
        protocol, size_by, iou, max_dets, sizes, class_agnostic, class_map, frame, as_given, no_scores,
            threads: as for `evaluate`.
        target_frame: the resized image that the targets are in. `padded` is one that fills its `size` along one
            side; a frame such as `shorter:800` says how it was resized before any padding to `size`.
        size_order: `hw` or `wh`, for orig_size. RT-DETR and D-FINE write the width first.
        class_names: a list, a mapping from label, or COCO or LVIS category dicts.

    >>> evaluator = Evaluator(box_format="xyxy")
    >>> evaluator.update([{"boxes": [[0, 0, 10, 8]], "scores": [0.9], "labels": [3]}],
    ...                  [{"boxes": [[0, 0, 10, 10]], "labels": [3], "image_id": 1}])
    >>> round(evaluator.compute().map, 6)
    0.7
    """

    def __init__(
        self,
        box_format: BoxFormat = "xyxy",
        *,
        target_box_format: BoxFormat | None = None,
        ground_truth: TruthSource | None = None,
        protocol: str | Protocol | None = None,
        geometry: GeometryName | None = None,
        size_by: SizeBy | None = None,
        sigmas: Numbers | None = None,
        angles: Angles | None = None,
        truth_angles: Angles | None = None,
        iou: Numbers | None = None,
        max_dets: Numbers | None = None,
        sizes: SizeRanges | None = None,
        class_agnostic: bool = False,
        class_names: Sequence[str | JsonObject] | Mapping[int, str | JsonObject] | None = None,
        class_map: ClassMap | None = None,
        frame: str | None = None,
        target_frame: str | None = None,
        size_order: SizeOrder = "hw",
        as_given: bool = False,
        no_scores: bool = False,
        threads: int | None = None,
    ) -> None:
        formats = checked_format(box_format), checked_format(target_box_format or box_format)
        self._options = Options.of(
            protocol="coco" if protocol is None and ground_truth is None else protocol,
            geometry=geometry,
            size_by=size_by,
            sigmas=sigmas,
            angles=angles,
            truth_angles=truth_angles,
            iou=iou,
            max_dets=max_dets,
            sizes=sizes,
            class_agnostic=class_agnostic,
            class_map=class_map,
            frame=frame,
            as_given=as_given,
            no_scores=no_scores,
            threads=threads,
        )
        self._categories, self._space = _categories(class_names), TargetSpace(size_order, target_frame).checked()
        kind = geometry_named(self._options.rules.applied().geometry).kind
        self._reading = BatchReading(
            *formats,
            None if geometry is None and kind == "box" else kind,
            size_order,
            angles=self._options.run.angles,
            truth_angles=self._options.truth.angles,
            no_scores=no_scores,
            threads=threads,
        )
        self._truth = None
        if ground_truth is not None:  # other splits are read by functions, which would not pickle
            self._truth = LoadedTruth.read(ground_truth, self._options)._replace(other_splits=[])
        self._store, self._lock = Store(), threading.Lock()

    def update(
        self, predictions: Iterable[object], targets: Iterable[object] | None = None, image_ids: IdColumn | None = None
    ) -> None:
        """Add a batch: one entry for each image on both sides. The input is copied.

        Args:
            predictions: dicts of `boxes` (n, 4), `scores` (n) and `labels` (n), as arrays, lists or tensors;
                or Ultralytics `Results`, or supervision `Detections`. `masks` are (n, height, width), run lengths or
                polygons, beside the boxes or in their place. Hugging Face's instance post-processing is read too.
                `keypoints` are (n, points, 3). Rotated boxes are (n, 4, 2), (n, 8) or (n, 5), as `corners` or `boxes`.
            targets: dicts of `boxes` or `masks`, `labels`, and optionally `image_id`, `iscrowd`, `difficult`,
                `area`, and the image's `width` and `height` or its `orig_size` as (height, width).
                Labels may be strings, and a `file_name` lets the report find the image.
            image_ids: one for each image, in place of the targets' `image_id`. With `ground_truth`, ids or file names.

        Raises:
            InputError: naming the image, for a bad batch. Nothing of it is kept.
        """
        if (targets is None) == (self._truth is None):
            raise InputError("Give either targets to update(), or ground_truth to Evaluator.")
        batch, origins = read_batch(predictions, targets, image_ids, self._reading)
        if self._truth is None:
            check_shapes(batch, origins, self._space, self._options)
        elif batch.ids is None:
            if not all(batch.file_names):
                raise InputError("Each prediction needs an image_id or a file_name, to be found in the ground truth.")
            batch = batch._replace(ids=list(map(str, batch.file_names)))
        with self._lock:
            self._store.add(batch)

    def _snapshot(self) -> tuple[Options, Batch, Repeats]:
        with self._lock:
            return self._options, self._store.whole(), self._store.repeats

    def _absorb(self, store: Store, options: Options, batch: Batch, repeats: Repeats) -> None:
        if (options.rules.applied(), options.choices) != (self._options.rules.applied(), self._options.choices):
            raise InputError(
                "These evaluators differ in protocol, geometry, thresholds, caps, sizes or class_agnostic."
            )
        store.add(batch, repeats)

    def merge(self, other: "Evaluator") -> "Evaluator":
        """Add another evaluator's images to this one's, and return this one."""
        snapshot = other._snapshot()
        with self._lock:
            self._absorb(self._store, *snapshot)
        return self

    def reset(self) -> None:
        with self._lock:
            self._store = Store()

    def compute(
        self, *, gather: bool = False, group: "ProcessGroup | None" = None, allow_missing_ids: bool = False
    ) -> Result:
        """Score every image so far. The state stays as it is.

        Args:
            gather: score the images of all ranks of torch.distributed. Every rank must call this, and each
                gets the same result. In a single process it changes nothing.
            group: the process group; by default the world.
            allow_missing_ids: gather images that have no ids, whose padding cannot be seen.
        """
        _, batch, repeats = snapshot = self._snapshot()
        store = self._store
        notes: list[Note] = []
        if (distributed := several_ranks()) and gather:
            snapshots = [snapshot] * distributed.get_world_size(group)
            distributed.all_gather_object(snapshots, snapshot, group)
            store = Store()
            for ranks_snapshot in snapshots:  # checked after the exchange, so that all ranks raise or none
                self._absorb(store, *ranks_snapshot)
            batch, repeats = store.whole(), store.repeats
            if batch.sizes and batch.ids is None and not allow_missing_ids:
                raise InputError(PADDING_UNSEEN)
        elif distributed:
            notes.append("These are the images of this rank alone. compute(gather=True) scores those of all ranks.")
        with self._lock:
            store.check_one_epoch()
            self._store.scored_at = self._store.scored_at or len(snapshot[1].sizes)
        if repeats.images:
            notes.append(f"An image id that arrives again counts once; left out: {counted(repeats.images, 'repeat')}.")
        if batch.texts and self._truth is None and self._options.choices.class_map is None:
            batch, spelling_notes = with_targets_spelling(batch, self._categories)
            notes += spelling_notes
        sides = sides_of(batch, self._categories, self._space, self._options.choices.frame is not None)
        options = options_for(batch, self._options)
        if self._truth is None:
            one_sided = one_sided_notes(batch, self._options)
        else:
            named = batch._replace(names={**batch.names, **{key: row["name"] for key, row in self._categories.items()}})
            (sides, options), one_sided = against_file(named, sides.found, self._truth, options), []
        matches, reading_notes = pipeline.match(sides, options)
        return result_of(matches, [*notes, *reading_notes, *one_sided])

    def __len__(self) -> int:
        """The number of images so far."""
        return len(self._store.sizes)

    def __bool__(self) -> bool:
        return True  # or `if evaluator:` would skip the first update

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())
