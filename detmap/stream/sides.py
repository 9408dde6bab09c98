"""All that was collected, as a ground truth and its detections."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from detmap.api.pipeline import Sides
from detmap.data.box_formats import is_normalised
from detmap.data.detections import DetectionColumns, RunFacts, detections_from
from detmap.data.ground_truth import DatasetFacts, ObjectColumns, ground_truth_from
from detmap.data.ids import Ids, read_ids
from detmap.data.origin import Origin
from detmap.stream.batch import FORMAT_OPTIONS, Batch, ImageRows

Categories = dict[int, Mapping[str, Any]]


def sides_of(batch: Batch, categories: Categories) -> Sides:
    ids = list(range(len(batch.sizes))) if batch.ids is None else batch.ids
    image_ids = read_ids(ids, "image_id", len(ids), Origin("the targets"))

    def images_of(rows: ImageRows) -> Ids:
        return Ids(image_ids.values.repeat(rows.counts), image_ids.vocabulary)

    found_format, target_format = ("xywhn" if is_normalised(given) else "xywh" for given in batch.formats)
    (labels, boxes, scores), (object_labels, object_boxes, areas, flags) = batch.found.columns, batch.objects.columns
    verified_labels, verdicts = batch.verified.columns
    names: dict[Any, Any] = {**batch.names, **{label: entry.get("name") for label, entry in categories.items()}}
    if names or len(verdicts):  # names are no closed list: any other class is ordinary
        seen = (label for column in (labels, object_labels, verified_labels) for label in Ids(column).coded()[1])
        names = dict.fromkeys(seen) | names
    truth = ground_truth_from(
        Origin("the targets", format_option=FORMAT_OPTIONS["targets"]),
        ObjectColumns(images_of(batch.objects), Ids(object_labels), object_boxes, target_format, areas, flags),
        DatasetFacts(
            images=ids,
            classes=names or None,
            image_sizes=np.array(batch.sizes).reshape(-1, 2),
            verified=(images_of(batch.verified), Ids(verified_labels), verdicts),
            frequencies={label: str(entry.get("frequency")) for label, entry in categories.items()},
            converted_from=batch.formats[1],
        ),
    )
    found = detections_from(
        Origin("the predictions", format_option=FORMAT_OPTIONS["predictions"]),
        DetectionColumns(images_of(batch.found), Ids(labels), boxes, scores, found_format),
        RunFacts(converted_from=batch.formats[0]),
    )
    return Sides(truth, found)
