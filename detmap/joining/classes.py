"""Which class of the ground truth each detection means.

The reading follows from ids, names and keys, and never from which one would score best.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from detmap.base.errors import InputError, counted, shown, some
from detmap.data.detections import Detections
from detmap.data.ground_truth import GroundTruth
from detmap.data.ids import SHARED, UNKNOWN, Catalog, Id, Ids, in_order, loosely
from detmap.joining.class_maps import (
    AS_WRITTEN,
    BY_NAME,
    COCO_IDS,
    ClassReading,
    is_numbered,
    keyword_reading,
    likely_maps,
    stated_reading,
)
from detmap.joining.class_names import NameIndex
from detmap.joining.images import is_from_ultralytics


def _own_names(truth: GroundTruth, found: Detections) -> ClassReading | None:
    """By the predictions' own class list, if that shares a name with the ground truth."""
    if (own := found.class_list) is None:
        return None
    known = NameIndex(truth.classes, truth.unused_parent)
    if not any(name is not None and known.position(name) != UNKNOWN for name in own.names):
        return None
    return BY_NAME._replace(translate=lambda value: own.names[at] if (at := own.position(value)) >= 0 else None)


def yolo_numbering(truth: GroundTruth, found: Detections) -> str | None:
    """The class map for JSON against YOLO labels, which Ultralytics has numbered in three ways.

    None if the file does not show it, and "" for any other pairing.
    """
    if (truth.kind, found.origin.kind) != ("yolo", "coco") or not len(found) or _own_names(truth, found):
        return ""
    if not is_numbered(predicted := found.classes.coded()[1]):
        return ""
    numbers, count = [int(loosely(value)) for value in predicted], len(truth.classes) if truth.lists_classes else None
    could_be_coco = count == 80 or (
        count is None and {*truth.classes.ids} <= {*range(80)} and {*numbers} <= {*COCO_IDS}
    )
    if could_be_coco and max(numbers) > 80:
        return "coco91-to-80"
    if min(numbers) == 0:
        return "0"
    return "-1" if max(numbers) == count or found.file_names is not None else None


def _default_reading(truth: GroundTruth, found: Detections, predicted: Sequence[Id]) -> ClassReading:
    if own := _own_names(truth, found):
        return own
    if found.origin.kind == "named" or not is_numbered(predicted):
        if found.origin.kind != "named" and all(truth.classes.position(value) >= 0 for value in predicted):
            return AS_WRITTEN
        return BY_NAME._replace(note=None) if truth.kind == "named" else BY_NAME
    if truth.kind == "named":
        return ClassReading(lambda value: value if truth.classes.position(value) >= 0 else None, None)
    if (word := yolo_numbering(truth, found)) is None:
        raise InputError(
            f"{found.origin.name}: its classes ({some(in_order(predicted))}) could count from 0 or from 1, and nothing "
            "in the file says which. Pass --class-map=-1 for Ultralytics 8.3.49 or later, and --class-map=0 for YOLOv5 "
            "or an earlier release."
        )
    word = "position" if (truth.kind, found.origin.kind) == ("coco", "yolo") else word
    return keyword_reading(word, truth) if word else AS_WRITTEN


def _is_listed_as_written(truth: GroundTruth, found: Detections) -> bool:
    """Whether integer classes can only mean the ground truth's own ids."""
    pairing = truth.kind, found.origin.kind
    settled = truth.kind != "named" and pairing not in (("yolo", "coco"), ("coco", "yolo"))
    return settled and found.class_list is None and found.classes.vocabulary is None


def locate_classes(truth: GroundTruth, column: Ids, reading: ClassReading) -> tuple[Catalog, np.ndarray, list[Id]]:
    """The classes of the scene, each row's position among them or a negative one, and those that are only predicted."""
    codes, predicted = column.coded()
    classes, extra = truth.classes, list[Id]()
    locate = NameIndex(classes, truth.unused_parent).position if reading.by_name else classes.position
    meant = [reading.translate(value) for value in predicted]
    places = [UNKNOWN if value is None else locate(value) for value in meant]
    # Without a class list any class may be predicted, though a name cannot be told from the labels' numbers.
    if not truth.lists_classes and not (reading.by_name and len(classes) and is_numbered(classes.ids)):
        extra = in_order(
            {value for value, place in zip(meant, places, strict=True) if place == UNKNOWN and value is not None}
        )
    if extra:
        names = dict(zip(classes.ids, classes.names, strict=True)) | dict.fromkeys(extra)
        classes = Catalog(ids := in_order(names), list(map(names.get, ids)))
        places = [
            place
            if value is None or place == SHARED
            else classes.position(value if place < 0 else truth.classes.ids[place])
            for value, place in zip(meant, places, strict=True)
        ]
    return classes, np.array(places, np.int32).take(codes), extra


def _check_first_class(truth: GroundTruth, found: Detections, positions: np.ndarray) -> None:
    """Two shifts by one use only listed ids. Each shows in who uses a category with the id 0."""
    if truth.kind != "coco" or not len(found) or truth.classes.ids[0] != 0:
        return
    if truth.unused_parent is not None and positions.min() == 0 and positions.max() < len(truth.classes) - 1:
        cause, word = (
            f"the class 0 is predicted, which in {truth.name} is the unused parent {shown(truth.classes.name(0))}",
            "position",
        )
    elif truth.unused_parent is None and positions.min() > 0 and is_from_ultralytics(found):
        cause, word = f"Ultralytics numbers classes from 1 in such a file, but {truth.name} numbers them from 0", "-1"
    else:
        return
    raise InputError(
        f"{found.origin.name}: {cause}. Pass --class-map={word}, or --class-map=0 to score the ids as written."
    )


def join_classes(
    truth: GroundTruth, found: Detections, class_map: Any, subset: bool, threads: int | None
) -> tuple[Catalog, np.ndarray, list[str]]:
    """The classes of the scene, each detection's position among them, and notes.

    With `subset`, a class that the ground truth does not list gets UNKNOWN.
    """
    if not len(found) or (class_map is None and _is_listed_as_written(truth, found)):
        positions = truth.classes.locate(found.classes, threads)
        if positions.min(initial=0) >= 0:
            _check_first_class(truth, found, positions)
            return truth.classes, positions, []
    column = Ids(*found.classes.coded())
    predicted = column.coded()[1]
    reading = _default_reading(truth, found, predicted) if class_map is None else stated_reading(class_map, truth)
    classes, positions, extra = locate_classes(truth, column, reading)
    if (lowest := positions.min()) < 0:
        # A subset excuses a class that the ground truth lacks, but not one that another numbering would explain.
        by_position = class_map is None and (truth.kind, found.origin.kind) == ("coco", "yolo") and not reading.by_name
        is_excused = subset and lowest == UNKNOWN and positions.max() >= 0 and not by_position
        if not is_excused or (class_map is None and likely_maps(truth, predicted)):
            raise _refusal(truth, found, predicted, positions, reading)
    only_predicted = f"Predicted, but without objects, and so left out of mAP: {some(extra)}." if extra else None
    return classes, positions, [note for note in (reading.note, only_predicted) if note]


def _refusal(
    truth: GroundTruth, found: Detections, predicted: Sequence[Id], positions: np.ndarray, reading: ClassReading
) -> InputError:
    row = int(positions.argmin())
    value = found.classes.at(row)
    meant = reading.translate(value)
    subject = f"{found.origin.where(row)}: the class {shown(value)}" + (
        "" if meant in (value, None) else f", read as {shown(meant)},"
    )
    if positions[row] == SHARED:
        return InputError(f"{subject} fits more than one class of {truth.name}. Give each class a name of its own.")
    listed = map(truth.classes.name, range(len(truth.classes))) if reading.by_name else truth.classes.ids
    if likely := likely_maps(truth, predicted):
        remedy = "The numbering seems to differ: try " + " or ".join(f"--class-map={word}" for word in likely) + "."
    elif reading.by_name and not any(truth.classes.names) and truth.kind != "named":
        remedy = "The ground truth has numbers but no names: give it a data.yaml or a classes.txt."
    elif (truth.kind == "named" or (truth.kind, found.origin.kind) == ("coco", "yolo")) and not reading.by_name:
        remedy = "Pass --class-map with a file of the model's class names, one on each line, in its order."
    else:
        remedy = "Renumber or rename with --class-map, or name the classes to score with --classes."
    return InputError(
        f"{subject} is not among the {counted(len(truth.classes), 'class')} of {truth.name} ({some(listed, 8)}). "
        f"The predictions use {some(in_order(set(predicted)), 8)}. {remedy}"
    )


def pooled_classes(truth: GroundTruth, found: Detections) -> np.ndarray:
    """For class-agnostic scoring, where a class only orders ties and need not be listed."""
    positions = truth.classes.locate(found.classes)
    return np.where(positions < 0, np.int32(max(len(truth.classes) - 1, 0)), positions)
