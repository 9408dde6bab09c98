"""All that was collected, as a ground truth and its detections."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from detmap.api.options import Options
from detmap.api.sources import LoadedTruth, Sides
from detmap.base.errors import InputError, some
from detmap.base.messages import Note, Remedy
from detmap.data.box_formats import is_normalised
from detmap.data.detections import DetectionColumns, Detections, RunFacts, detections_from
from detmap.data.frames import restored
from detmap.data.ground_truth import DatasetFacts, GroundTruth, ObjectColumns, ground_truth_from
from detmap.data.ids import Catalog, Ids, read_ids
from detmap.data.origin import Origin
from detmap.data.shapes import Written, empty_column, joined_columns
from detmap.diagnosis.conventions import Rival
from detmap.geometry import geometry_named
from detmap.joining.class_names import NameIndex
from detmap.stream.batch import FORMAT_OPTIONS, Batch, BatchSide, ImageRows
from detmap.stream.sizes import SizeOrder, TargetSpace, canvases
from detmap.stream.text_labels import as_names

Categories = dict[int, Mapping[str, Any]]
_RESIZINGS = ("shorter:800", "shorter:480", "shorter:512", "shorter:600", "shorter:640")


class _Collected:
    def __init__(self, batch: Batch, categories: Categories, origins: tuple[Origin, Origin]) -> None:
        self.batch, self.categories, self.origins = batch, categories, origins
        self.ids = list(range(len(batch.sizes))) if batch.ids is None else batch.ids
        self.image_ids = read_ids(self.ids, "image_id", len(self.ids), Origin("the targets"))
        has_sizes = any(map(any, set(batch.sizes)))
        self.size_table = np.array(batch.sizes) if has_sizes else np.zeros((len(self.ids), 6))
        self.targets_normalised = is_normalised(batch.formats[1])

        self.names = {**batch.names, **{label: entry.get("name") for label, entry in categories.items()}}

    def classes_of(self, rows: ImageRows) -> Ids:
        """Where some labels are strings, every class goes by its name."""
        return (
            as_names(rows.columns[0], {**self.names, **self.batch.texts}) if self.batch.texts else Ids(rows.columns[0])
        )

    def images_of(self, rows: ImageRows) -> Ids:
        return Ids(self.image_ids.values.repeat(rows.counts), self.image_ids.vocabulary)

    def written(self, rows: ImageRows, origin: Origin) -> Written | None:
        if (kind := self.batch.kind) == "box":
            return None
        images = [image for image in rows.shapes if image]
        columns = {
            key: joined_columns([image[key] for image in images])
            if images and key in images[0]
            else empty_column(sum(rows.counts))
            for key in geometry_named(kind).record_keys
        }
        return Written(kind, columns, origin, has_boxes=not np.isnan(rows.columns[1]).any())

    def _class_names(self) -> dict[Any, Any] | None:
        batch, names = self.batch, self.names
        if batch.texts:
            return {name: name for name in (*names.values(), *batch.texts.values()) if name is not None}
        if not names and not any(batch.verified.counts):
            return None
        # Names are no closed list: any other class is ordinary.
        columns = (rows.columns[0] for rows in (batch.found, batch.objects, batch.verified))
        return dict.fromkeys(label for column in columns for label in Ids(column).coded()[1]) | names

    def _objects(self, space: TargetSpace) -> ObjectColumns:
        """Areas come in the pixels of the resized image, and the figures by size are for the original."""
        objects, table = self.batch.objects, self.size_table
        _, boxes, areas, flags = objects.columns
        canvas, normalised = canvases(table), self.targets_normalised
        written = self.written(objects, self.origins[1])
        if written is not None and space.frame is not None:
            raise InputError("target_frame moves boxes only. Give the targets' shapes in their images' own pixels.")
        if space.frame is not None:
            placing = space.placing(table, normalised)
            gains = placing[:, :2] * np.where(normalised & (canvas > 0), canvas, 1)
            boxes = restored(boxes, placing.repeat(objects.counts, axis=0))
            has_gain = (canvas[:, 0] > 0) | (not normalised)
            areas, normalised = areas / np.where(has_gain, gains.prod(axis=1), 1).repeat(objects.counts), False
        elif normalised and canvas.any():
            scales = space.image_sizes(table).prod(axis=1) / np.maximum(canvas.prod(axis=1), 1)
            areas = areas * np.where(canvas[:, 0] > 0, scales, 1).repeat(objects.counts)
        if geometry_named(self.batch.kind).has_points:  # a pose's box is its scale, if it has no area
            boxes = np.nan_to_num(boxes)
        elif written is not None:  # the shapes give the boxes
            boxes, normalised = np.zeros_like(boxes), False
        box_format = "xywhn" if normalised else "xywh"
        return ObjectColumns(
            self.images_of(objects), self.classes_of(objects), boxes, box_format, areas, flags, written
        )

    def truth(self, space: TargetSpace) -> GroundTruth:
        verified, is_restored = self.batch.verified, space.frame is not None
        files = dict(zip(self.ids, self.batch.file_names, strict=True)) if any(self.batch.file_names) else None
        facts = DatasetFacts(
            images=files or self.ids,
            image_paths=files,
            classes=self._class_names(),
            image_sizes=space.image_sizes(self.size_table),
            verified=(self.images_of(verified), self.classes_of(verified), verified.columns[1])
            if any(verified.counts)
            else None,
            frequencies={
                entry.get("name") if self.batch.texts else label: str(entry.get("frequency"))
                for label, entry in self.categories.items()
            },
            converted_from=None if is_restored else self.batch.formats[1],
            format_stated=True,
            unscored_shapes=self.batch.unscored[1],
            crowd_indexes=dict(zip(self.ids, self.batch.crowd_indexes, strict=True))
            if geometry_named(self.batch.kind).has_points
            else None,
        )
        origin = Origin("the targets", format_option=None if is_restored else FORMAT_OPTIONS["targets"])
        return ground_truth_from(origin, self._objects(space), facts)

    def rivals(self, space: TargetSpace, scales_predictions: bool) -> Iterator[Rival]:
        """Other meanings that the targets' own sizes leave open."""
        table, canvas = self.size_table, canvases(self.size_table)
        if not table[:, 2].any() or self.batch.kind != "box":
            return
        sizes, is_oblong = space.image_sizes(table), (table[:, 2] != table[:, 3]).any()
        if is_oblong and (self.targets_normalised or scales_predictions or space.frame is not None):
            order: SizeOrder = "wh" if space.size_order == "hw" else "hw"
            words = "(width, height), as RT-DETR and D-FINE write it" if order == "wh" else "(height, width)"
            other = partial(self.truth, space._replace(size_order=order))
            yield Rival(f"With orig_size read as {words},", Remedy("size_order", order), other)
        if not canvas.all() or (canvas == sizes).all():
            return
        frames = {}
        if not self.targets_normalised:
            if (canvas == canvas[0]).all():
                frames[f"stretch:{canvas[0, 0]:.0f}x{canvas[0, 1]:.0f}"] = "in the pixels of `size`"
            frames["padded"] = "in the pixels of `size`, with the image's proportions"
        elif np.ptp(canvas / sizes, axis=1).max() > 0.02 * (canvas / sizes).max():
            words = "as fractions of a canvas that was padded to `size`, as Hugging Face's processors pad it"
            frames = dict.fromkeys(("padded", *_RESIZINGS), words)
        for frame, words in frames.items():
            if frame != space.frame:
                other = partial(self.truth, space._replace(frame=frame))
                yield Rival(f"With the targets read {words},", Remedy("target_frame", frame), other)


def sides_of(
    batch: Batch,
    categories: Categories,
    space: TargetSpace,
    has_frame: bool = False,
    origins: tuple[Origin, Origin] | None = None,
) -> Sides:
    """`origins` are what messages about the predictions' and the targets' shapes point at."""
    origins = origins or (Origin("the predictions"), Origin("the targets"))
    collected, (_, boxes, scores) = _Collected(batch, categories, origins), batch.found.columns
    normalised, written = is_normalised(batch.formats[0]), collected.written(batch.found, origins[0])
    if written is not None and not written.has_boxes:
        boxes, normalised = np.zeros_like(boxes), False
    found = detections_from(
        Origin("the predictions", format_option=FORMAT_OPTIONS["predictions"]),
        DetectionColumns(
            collected.images_of(batch.found),
            collected.classes_of(batch.found),
            boxes,
            scores,
            "xywhn" if normalised else "xywh",
            written=written,
        ),
        RunFacts(
            converted_from=batch.formats[0] if written is None or written.has_boxes else None,
            unscored_shapes=batch.unscored[0],
        ),
    )
    return Sides(collected.truth(space), found, rivals=list(collected.rivals(space, normalised or has_frame)))


def against_file(batch: Batch, found: Detections, truth: LoadedTruth, options: Options) -> tuple[Sides, Options]:
    """The images that arrived are scored, and classes that have names are joined by them."""
    if batch.names and not batch.texts:
        found.facts = found.facts._replace(class_list=Catalog(list(batch.names), list(batch.names.values())))
    if batch.ids is not None and len(batch.ids) != len(truth.truth.images):
        options = options._replace(choices=options.choices._replace(images=batch.ids))
    return truth.against(found), options


def with_targets_spelling(batch: Batch, categories: Categories) -> tuple[Batch, list[Note]]:
    """A predicted name that no target has means the one that differs only in case or gaps, as between two files."""
    listed = {label: str(entry["name"]) for label, entry in categories.items() if entry.get("name") is not None}
    names = {**batch.names, **listed, **batch.texts}
    labelled, predicted = (
        {code: str(names[code]) for code in np.unique(rows.columns[0]).tolist() if code in names}
        for rows in (batch.objects, batch.found)
    )
    known = sorted({*labelled.values(), *listed.values()})
    index, others = NameIndex(Catalog(known, known)), sorted({*predicted.values()} - {*known})
    meant = {name: known[at] for name in others if (at := index.position(name)) >= 0}
    notes: list[Note] = [f"The class names {some(meant)} were read as {some(meant.values())}."] if meant else []
    if labelled and (unknown := [name for name in others if name not in meant]):
        notes.append(f"These predicted classes have no labelled objects, and are left out of mAP: {some(unknown)}.")
    respelled = {code: meant[name] for code, name in predicted.items() if name in meant}
    return batch._replace(texts={**batch.texts, **respelled}), notes


def options_for(batch: Batch, options: Options) -> Options:
    """Where other shapes were read for want of boxes, they are scored."""
    if batch.kind == "box" or options.rules.applied().geometry != "box":
        return options
    return options._replace(rules=options.rules._replace(geometry=geometry_named(batch.kind).name))


def _states_no_points(objects: ImageRows) -> bool:
    """That is a fault of a whole dataset, but not of one batch."""
    stated = np.concatenate([image["num_keypoints"].numbers for image in objects.shapes])
    return len(stated) > 0 and not stated.any()


def one_sided_notes(batch: Batch, options: Options) -> list[Note]:
    """For keypoints or rotated boxes that the other side lacks."""
    if batch.kind != "box" or options.rules.geometry:
        return []
    return [
        f"Boxes were scored. The {name} have {geometry_named(kind).noun} too, but the other side has none."
        for name, own, other in zip(FORMAT_OPTIONS, batch.unscored, batch.unscored[::-1], strict=True)
        for kind in sorted(own - other - {"mask"})
    ]


def check_shapes(batch: Batch, origins: tuple[BatchSide, BatchSide], space: TargetSpace, options: Options) -> None:
    """Refuse now, while the image is known, what the geometry would refuse at the end."""
    if batch.kind == "box" or not batch.sizes:
        return
    if all(side.is_checked for side in origins) and options.choices.frame is None and space.frame is None:
        return
    if geometry_named(batch.kind).has_points and _states_no_points(batch.objects):
        return
    count, protocol = len(batch.sizes), options_for(batch, options).rules.applied()
    is_once = batch.ids is not None and len(set(batch.ids)) == count
    sides = sides_of(batch._replace(ids=batch.ids if is_once else None, texts={}), {}, space, origins=origins)
    geometry = geometry_named(protocol.geometry)
    truth = geometry.truth_for(sides.truth, protocol, 1)
    geometry.settled(protocol, truth)
    geometry.detections_for(
        sides.found, truth, truth.images.locate(sides.found.images), options.choices.frame, protocol, 1
    )
