"""Which class of the ground truth each detection means.

The reading follows from ids, names and keys, and never from which one would score best.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from detmap.base.errors import InputError, counted, shown, some
from detmap.base.hints import Id
from detmap.base.messages import Remedy
from detmap.data.detections import Detections
from detmap.data.ground_truth import GroundTruth
from detmap.data.ids import SHARED, UNKNOWN, Catalog, Ids, folded, in_order, loosely
from detmap.joining.class_maps import (
    AS_WRITTEN,
    BY_NAME,
    COCO_IDS,
    NAMES_FILE,
    ClassReading,
    is_numbered,
    keyword_reading,
    likely_maps,
    stated_reading,
)
from detmap.joining.class_names import NameIndex
from detmap.joining.images import is_from_ultralytics


def _renumbered(truth: GroundTruth, own: Catalog) -> list[tuple[Id, str]]:
    """The predictions' classes whose number and name mean different things in the ground truth."""
    known = NameIndex(truth.classes, truth.placeholder)
    named = ((value, name) for value, name in zip(own.ids, own.names, strict=True) if name is not None)
    return [(value, name) for value, name in named if known.position(name) != truth.classes.position(value)]


def _own_names(truth: GroundTruth, found: Detections) -> ClassReading | None:
    """By the predictions' own class list, if that shares a name with the ground truth."""
    if (own := found.facts.class_list) is None:
        return None
    known = NameIndex(truth.classes, truth.placeholder)
    if all(name is None or known.position(name) == UNKNOWN for name in own.names):
        return None
    return BY_NAME._replace(
        translate=lambda value: own.names[at] if (at := own.position(value)) >= 0 else None,
        rest=None if _renumbered(truth, own) else AS_WRITTEN,
    )


def has_yolo_numbering(truth: GroundTruth, found: Detections) -> bool:
    """Whether these are numbered results against YOLO labels, which Ultralytics has numbered in three ways."""
    if (truth.kind, found.origin.kind) != ("yolo", "coco") or not len(found) or _own_names(truth, found):
        return False
    return is_numbered(found.classes.coded()[1])


def _may_hold_coco_ids(truth: GroundTruth, numbers: list[int]) -> bool:
    """On COCO's own splits Ultralytics may write the 91 ids, which are the same as its usual numbers only up to 11."""
    place = f"{truth.name} {truth.image_paths[0]} {truth.images.name(0)}"
    return 11 < max(numbers) <= 80 and {*numbers} <= {*COCO_IDS} and ("val2017" in place or "test2017" in place)


def yolo_numbering(truth: GroundTruth, found: Detections) -> str | None:
    """The class map that such results show, if they show one."""
    predicted = found.classes.coded()[1]
    numbers, count = [int(loosely(value)) for value in predicted], len(truth.classes) if truth.lists_classes else None
    could_be_coco = count == 80 or (
        count is None and {*truth.classes.ids} <= {*range(80)} and {*numbers} <= {*COCO_IDS}
    )
    if could_be_coco and max(numbers) > 80:
        return "coco91-to-80"
    if min(numbers) == 0:
        return "0"
    if _may_hold_coco_ids(truth, numbers):
        return None
    return "-1" if max(numbers) == count or is_from_ultralytics(found) else None


def _default_reading(truth: GroundTruth, found: Detections, predicted: Sequence[Id]) -> ClassReading:
    if own := _own_names(truth, found):
        return own
    if found.origin.kind == "named" or not is_numbered(predicted):
        if found.origin.kind != "named" and all(truth.classes.position(value) >= 0 for value in predicted):
            return AS_WRITTEN
        return BY_NAME._replace(note=None) if truth.kind == "named" else BY_NAME
    if truth.kind == "named":
        return ClassReading(lambda value: value if truth.classes.position(value) >= 0 else None, None)
    if not has_yolo_numbering(truth, found):
        return keyword_reading("position", truth) if (truth.kind, found.origin.kind) == ("coco", "yolo") else AS_WRITTEN
    word = yolo_numbering(truth, found)
    if word is None and _may_hold_coco_ids(truth, [int(loosely(value)) for value in predicted]):
        raise InputError(
            f"its classes ({some(in_order(predicted))}) could be COCO's ids, which have gaps, or count from 1.",
            Remedy("class_map", "coco91-to-80", "if the run's split was a val2017.txt under a folder named coco"),
            Remedy("class_map", "-1", "for any other Ultralytics run"),
            where=found.origin.name,
        )
    if word is None:
        raise InputError(
            f"its classes ({some(in_order(predicted))}) could count from 0 or from 1, and nothing in the file says "
            "which.",
            Remedy("class_map", "-1", "for Ultralytics 8.3.49 or later"),
            Remedy("class_map", "0", "for YOLOv5 or an earlier release"),
            where=found.origin.name,
        )
    if word == "-1":
        note = "Predicted classes count from 1, as Ultralytics writes them; class 1 was read as 0."
        return keyword_reading(word, truth)._replace(note=note)
    return keyword_reading(word, truth)


def _mapped_reading(truth: GroundTruth, found: Detections, predicted: Sequence[Id], class_map: Any) -> ClassReading:
    """A dict renames only what it lists, by the class as written or by the predictions' own name for it."""
    if not isinstance(class_map, Mapping):
        return stated_reading(class_map, truth)
    if (own := found.facts.class_list) is not None:
        renamed = {folded(key): target for key, target in class_map.items() if isinstance(key, str)}
        own_names = ((value, folded(name or "")) for value, name in zip(own.ids, own.names, strict=True))
        class_map = {value: renamed[name] for value, name in own_names if name in renamed} | dict(class_map)
    reading = stated_reading(class_map, truth)
    if all(reading.part_for(value).translate(value) is not None for value in predicted):
        return reading
    rest = _default_reading(truth, found, predicted)
    note = f"{reading.note} For those that it does not list: {rest.note}" if rest.note else reading.note
    return stated_reading(class_map, truth, rest)._replace(note=note)


def _check_no_merge(truth: GroundTruth, found: Detections, column: Ids, positions: np.ndarray, class_map: Any) -> None:
    """Whoever maps a few numbers and chooses a subset may expect the other numbers to be left out."""
    listed, (codes, predicted) = stated_reading(class_map, truth), column.coded()
    if not is_numbered(predicted) or _own_names(truth, found):
        return
    is_listed = np.array([listed.part_for(value).translate(value) is not None for value in predicted])[codes]
    merged = ~is_listed & (positions >= 0) & np.isin(positions, positions[is_listed])
    if merged.any():
        row = int(merged.argmax())
        raise InputError(
            f"the class {shown(column.at(row))} is not in the class map, and would be merged with one that is. Add it "
            "to the map: with the same target to merge them, or with -1 to leave it out.",
            where=found.origin.where(row),
        )


def _check_all_named(truth: GroundTruth, found: Detections, column: Ids, reading: ClassReading) -> None:
    """Where the predictions' names show that their numbers are not the ground truth's, a bare number means nothing."""
    (codes, predicted), own = column.coded(), found.facts.class_list
    is_bare = np.array([reading.part_for(value).translate(value) is None for value in predicted])
    if own is None or not is_bare.any() or not (renumbered := _renumbered(truth, own)):
        return
    row, (number, name) = int(is_bare[codes].argmax()), renumbered[0]
    raise InputError(
        f"the class {shown(column.at(row))} has no name, and the numbers are not those of {truth.name}: the "
        f"predictions call {shown(number)} {shown(name)}. Name every class in them.",
        Remedy("class_map", None, "with pairs such as predicted=labelled"),
        where=found.origin.where(row),
    )


def is_listed_as_written(truth: GroundTruth, found: Detections) -> bool:
    """Whether integer classes can only mean the ground truth's own ids."""
    pairing = truth.kind, found.origin.kind
    settled = truth.kind != "named" and pairing not in (("yolo", "coco"), ("coco", "yolo"))
    return settled and found.facts.class_list is None and found.classes.vocabulary is None


def locate_classes(
    truth: GroundTruth, column: Ids, reading: ClassReading, allows_invented: bool = False
) -> tuple[Catalog, np.ndarray, list[Id]]:
    """The classes of the scene, each row's position among them or a negative one, and those that are only predicted."""
    codes, predicted = column.coded()
    classes, extra = truth.classes, list[Id]()
    names_index, parts = NameIndex(classes, truth.placeholder), list(map(reading.part_for, predicted))
    meant = [part.translate(value) for part, value in zip(parts, predicted, strict=True)]
    places = [
        UNKNOWN if value is None else (names_index if part.by_name else classes).position(value)
        for part, value in zip(parts, meant, strict=True)
    ]
    # Without a class list any class may be predicted, though a name cannot be told from the labels' numbers.
    by_name = any(part.by_name for part in parts)
    if not truth.lists_classes and not (by_name and len(classes) and is_numbered(classes.ids)):
        extra = in_order(
            {value for value, place in zip(meant, places, strict=True) if place == UNKNOWN and value is not None}
        )
    elif allows_invented and any(classes.names):
        unknown = (
            value for part, value, place in zip(parts, meant, places, strict=True) if part.by_name and place == UNKNOWN
        )
        extra = in_order({value for value in unknown if isinstance(value, str) and classes.position(value) < 0})
    if extra:
        added = dict.fromkeys(extra)
        names = dict(zip(classes.ids, classes.names, strict=True)) | added
        classes = Catalog(ids := in_order(names), list(map(names.get, ids)))
        places = [
            place
            if value is None or place == SHARED or (place < 0 and value not in added)
            else classes.position(value if place < 0 else truth.classes.ids[place])
            for value, place in zip(meant, places, strict=True)
        ]
    return classes, np.array(places, np.int32).take(codes), extra


def _check_first_class(truth: GroundTruth, found: Detections, positions: np.ndarray) -> None:
    """Two shifts by one use only listed ids. Each shows in who uses a category with the id 0."""
    if truth.kind != "coco" or not len(found) or truth.classes.ids[0] != 0:
        return
    if truth.placeholder == 0 and positions.min() == 0 and positions.max() < len(truth.classes) - 1:
        cause, word = (
            f"the class 0 is predicted, which in {truth.name} is {shown(truth.classes.name(0))} and has no objects",
            "position",
        )
    elif truth.placeholder is None and positions.min() > 0 and is_from_ultralytics(found):
        cause, word = f"Ultralytics numbers classes from 1 in such a file, but {truth.name} numbers them from 0", "-1"
    else:
        return
    raise InputError(
        f"{cause}.",
        Remedy("class_map", word, "to renumber them"),
        Remedy("class_map", "0", "to score the ids as written"),
        where=found.origin.name,
    )


def join_classes(
    truth: GroundTruth,
    found: Detections,
    class_map: Any,
    subset: bool,
    threads: int | None,
    allows_invented: bool = False,
    is_shard: bool = False,
) -> tuple[Catalog, np.ndarray, list[str]]:
    """The classes of the scene, each detection's position among them, and notes.

    With `subset`, a class that the ground truth does not list gets UNKNOWN. Otherwise `allows_invented` makes an
    unknown name a class without objects. Of a shard, such a class may have objects elsewhere.
    """
    if not len(found) or (class_map is None and is_listed_as_written(truth, found)):
        positions = truth.classes.locate(found.classes, threads)
        if positions.min(initial=0) >= 0:
            _check_first_class(truth, found, positions)
            return truth.classes, positions, []
    column = Ids(*found.classes.coded())
    predicted = column.coded()[1]
    reading = (
        _default_reading(truth, found, predicted)
        if class_map is None
        else _mapped_reading(truth, found, predicted, class_map)
    )
    if (class_map is None or isinstance(class_map, Mapping)) and _own_names(truth, found):
        _check_all_named(truth, found, column, reading)
    classes, positions, extra = locate_classes(truth, column, reading, allows_invented and not subset)
    if subset and isinstance(class_map, Mapping):
        _check_no_merge(truth, found, column, positions, class_map)
    if (lowest := positions.min()) < 0:
        # A subset excuses a class that the ground truth lacks, but not one that another numbering would explain.
        by_position = class_map is None and (truth.kind, found.origin.kind) == ("coco", "yolo") and not reading.by_name
        is_excused = subset and lowest == UNKNOWN and positions.max() >= 0 and not by_position
        if not is_excused or (class_map is None and not reading.by_name and likely_maps(truth, predicted)):
            raise _refusal(truth, found, predicted, positions, reading)
    notes = [reading.note] if reading.note else []
    if (
        class_map is None
        and not reading.by_name
        and any(truth.classes.names)
        and (own := found.facts.class_list)
        and any(own.names)
    ):
        notes.append(f"None of the predicted class names ({some(own.names)}) is in {truth.name}, so numbers were used.")
    if extra and allows_invented:
        count = counted(int(np.isin(positions, list(map(classes.position, extra))).sum()), "detection")
        notes.append(f"Of a class that {truth.name} does not have, and so false positives: {count} ({some(extra)}).")
    elif extra and not is_shard:
        notes.append(f"These predicted classes have no labelled objects, and are left out of mAP: {some(extra)}.")
    return classes, positions, notes


def _refusal(
    truth: GroundTruth, found: Detections, predicted: Sequence[Id], positions: np.ndarray, reading: ClassReading
) -> InputError:
    row = int(positions.argmin())
    value = found.classes.at(row)
    reading = reading.part_for(value)
    meant = reading.translate(value)
    subject = (
        f"the class {shown(value)}" if meant in (value, None) else f"the class {shown(value)}, read as {shown(meant)},"
    )
    where = found.origin.where(row)
    if positions[row] == SHARED:
        return InputError(
            f"{subject} fits more than one class of {truth.name}. Give each class a name of its own.", where=where
        )
    listed = map(truth.classes.name, range(len(truth.classes))) if reading.by_name else truth.classes.ids
    cause = (
        f"{subject} is not among the {counted(len(truth.classes), 'class')} of {truth.name} ({some(listed, 8)}). "
        f"The predictions use {some(in_order(set(predicted)), 8)}."
    )
    if not (reading.by_name and _own_names(truth, found)) and (likely := likely_maps(truth, predicted)):
        remedies = [Remedy("class_map", word) for word in likely]
        cause += " The numbering seems to differ."
    elif reading.by_name and not any(truth.classes.names) and truth.kind != "named":
        remedies = []
        cause += " The ground truth has numbers but no names: give it a data.yaml or a classes.txt."
    elif (truth.kind == "named" or (truth.kind, found.origin.kind) == ("coco", "yolo")) and not reading.by_name:
        remedies = [NAMES_FILE]
    else:
        remedies = [
            Remedy("class_map", None, "with pairs such as predicted=labelled"),
            Remedy("classes", None, "to score only some"),
        ]
    return InputError(cause, *remedies, where=where)


def classes_for_pooling(truth: GroundTruth, column: Ids) -> tuple[Catalog, np.ndarray]:
    """For class-agnostic scoring, where a class only orders ties and need not be listed."""
    codes, predicted = column.coded()
    for locate in (truth.classes.position, NameIndex(truth.classes).position):
        if min(places := list(map(locate, predicted)), default=0) >= 0:
            return truth.classes, np.array(places, np.int32).take(codes)
    classes = Catalog(in_order({*truth.classes.ids, *map(loosely, predicted)}))
    return classes, classes.locate(column)
