"""A list of Ultralytics `Results` as detections, named by their files and their model's classes."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from detmap.base.errors import InputError, shown
from detmap.data.arrays import as_numbers
from detmap.data.detections import DetectionColumns, Detections, RunFacts, detections_from
from detmap.data.ids import Catalog, Ids
from detmap.data.origin import Origin
from detmap.data.shapes import Written, empty_column, joined_columns
from detmap.formats.frameworks import as_image_dict, is_ultralytics_result
from detmap.formats.layouts import RunLayout, refuse_option, wanted_kind
from detmap.formats.shape_readers import READERS, Spot
from detmap.geometry import geometry_named


def _written(images: list[Any], kind: str, origin: Origin, threads: int | None) -> Written:
    reader, parts, first = READERS[kind], [], 0
    for image in images:
        if count := len(image["scores"]):
            where = f"the result for {shown(image['file_name'])}"
            if image.get(reader.key) is None:
                raise InputError(f"it has no {reader.key}. Predict with a model that gives them.", where=where)
            spot = Spot(origin, where, first, (image["height"], image["width"]), False, None, threads)
            parts.append(reader.read(image[reader.key], image, spot))
            first += count
    columns = {
        key: joined_columns([part[key] for part in parts]) if parts and key in parts[0] else empty_column(first)
        for key in geometry_named(kind).record_keys
    }
    return Written(kind, columns, origin, has_boxes=kind != "rotated")


def detections(results: Sequence[Any], layout: RunLayout, threads: int | None) -> Detections:
    origin = Origin("the predictions", "yolo")
    refuse_option("box format", layout.box_format, "Results state their own", origin.name)
    origin.refuse(~np.array(list(map(is_ultralytics_result, results))), "it is not a Results object like the first.")
    images = [as_image_dict(result, f"predictions[{index}]")[0] for index, result in enumerate(results)]
    paths, names = [str(image["file_name"]) for image in images], images[0]["names"]
    if (most := Counter(paths).most_common(1)[0])[1] > 1:
        raise InputError(f"{most[1]} results are for {shown(most[0])}. Predict on each image file once, by its path.")
    if any(image["names"] != names for image in images):
        raise InputError("These results are from models with different classes. Pass one model's results.")

    def column(key: str) -> np.ndarray:
        return np.concatenate([as_numbers(image[key], key) for image in images])

    is_rotated, counts = "corners" in images[0], [len(image["scores"]) for image in images]
    kind = "rotated" if is_rotated and layout.geometry is None else wanted_kind(layout.geometry)
    if not is_rotated:
        boxes = column("boxes")
    else:
        corners = column("corners").reshape(-1, 4, 2)
        boxes = np.hstack([corners.min(axis=1), corners.max(axis=1)])
    held = {name for name, (key, *_) in READERS.items() if any(image.get(key) is not None for image in images)}
    return detections_from(
        origin,
        DetectionColumns(
            Ids(np.arange(len(paths)).repeat(counts), paths),
            column("labels"),
            boxes,
            column("scores"),
            "xyxy",
            written=None if kind == "box" else _written(images, kind, origin, threads),
        ),
        RunFacts(class_list=Catalog(list(names), list(names.values())), unscored_shapes=frozenset(held - {kind})),
    )
