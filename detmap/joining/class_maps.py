"""The ways in which a predicted class can stand for one of the ground truth."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from detmap.base.errors import InputError, shown
from detmap.base.hints import Id
from detmap.base.messages import Remedy
from detmap.data.ground_truth import GroundTruth
from detmap.data.ids import CLASS_MAP_WORDS, folded, loosely, required_id

COCO_IDS = tuple(label for label in range(1, 91) if label not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83))
NAMES_FILE = Remedy("class_map", None, "with a file of the model's class names, one on each line, in its order")


class ClassReading(NamedTuple):
    """What a predicted class stands for: an id or a name in the ground truth, or None for nothing."""

    translate: Callable[[Id], Id | None]
    note: str | None
    by_name: bool = False
    rest: "ClassReading | None" = None  # for the classes that this one makes nothing of

    def part_for(self, value: Id) -> "ClassReading":
        return self if self.rest is None or self.translate(value) is not None else self.rest.part_for(value)


AS_WRITTEN = ClassReading(lambda value: value, None)
BY_NAME = ClassReading(lambda value: value, "Classes were joined by name.", by_name=True)


def _numbered(convert: Callable[[int], Id | None], note: str) -> ClassReading:
    return ClassReading(lambda value: convert(number) if isinstance(number := loosely(value), int) else None, note)


def _from_list(targets: Sequence[Id], note: str, first: int = 0) -> ClassReading:
    return _numbered(lambda number: targets[number - first] if 0 <= number - first < len(targets) else None, note)


def keyword_reading(word: str, truth: GroundTruth) -> ClassReading:
    if word.startswith("position"):
        if truth.kind == "named":
            raise InputError(f"The classes of {truth.name} have names but no order.", NAMES_FILE)
        ids = [label for at, label in enumerate(truth.classes.ids) if at != truth.placeholder]
        first = 0 if word == "position" else 1
        note = f"Predicted classes were read by their place in the ground truth's list, counting from {first}"
        if truth.placeholder is not None:
            note += f" and skipping the unused {shown(truth.classes.name(truth.placeholder))}"
        return _from_list(ids, f"{note}.", first)
    if word == "coco80-to-91":
        return _from_list(COCO_IDS, "Predicted classes were renumbered from COCO's 80 indices to its 91 ids.")
    if word == "coco91-to-80":
        indexes = {label: index for index, label in enumerate(COCO_IDS)}
        return _numbered(indexes.get, "Predicted classes were renumbered from COCO's 91 ids to its 80 indices.")
    offset = int(word)
    note = f"Predicted class numbers were moved by {offset:+}: class {max(-offset, 0)} was read as {max(offset, 0)}."
    return _numbered(
        lambda number: number + offset, note if offset else "Predicted class numbers were read as written."
    )


def _spelling(value: Id) -> Id:
    return folded(plain) if isinstance(plain := loosely(value), str) else plain


def stated_reading(class_map: Any, truth: GroundTruth, rest: ClassReading | None = None) -> ClassReading:
    """`rest` reads the classes that a dict or list does not mention."""
    if isinstance(class_map, str | int | np.integer) and CLASS_MAP_WORDS.fullmatch(str(class_map)):
        return keyword_reading(str(class_map), truth)
    if not isinstance(class_map, Mapping | list | tuple):
        raise InputError(
            f"class_map is {shown(class_map)}. Use position, position-from-1, an offset such as +1, coco80-to-91, "
            "coco91-to-80, a names file, a list of names or a dict."
        )
    pairs = class_map.items() if isinstance(class_map, Mapping) else enumerate(class_map)
    table = {required_id(key, "A class_map key"): required_id(value, "A class_map value") for key, value in pairs}
    table = {_spelling(key): target for key, target in table.items()} | table
    names = {target for target in table.values() if isinstance(target, str)}
    if not any(truth.classes.names) and is_numbered(list(names)):
        names = set()
    names -= set(truth.classes.ids) - set(truth.classes.names)

    def target(value: Id) -> Id | None:
        return table.get(value, table.get(_spelling(value)))

    # A number is an id, and text is a name, even where names are digits.
    note = "Predicted classes were renamed by the class map."
    by_id = ClassReading(target, note, rest=rest)
    return ClassReading(lambda value: name if (name := target(value)) in names else None, note, True, by_id)


def is_numbered(ids: Sequence[Id]) -> bool:
    return all(isinstance(loosely(value), int) for value in ids)


def likely_maps(truth: GroundTruth, predicted: Sequence[Id]) -> list[str]:
    """The class maps under which every predicted class is a listed one."""
    if truth.kind == "named":
        return []
    fitting: dict[tuple[Id | None, ...], str] = {}
    is_coco = (
        len(truth.classes) > 1
        and set(truth.classes.ids) <= set(COCO_IDS)
        and truth.classes.ids[-1] != len(truth.classes)
    )
    words = ["coco80-to-91", "+1", "-1", "position"] if is_coco else ["+1", "-1", "position"]
    if len(truth.classes) == 80:
        words.append("coco91-to-80")
    words += ["0", "position-from-1"]
    for word in words:
        meant = tuple(map(keyword_reading(word, truth).translate, predicted))
        if all(value is not None and truth.classes.position(value) >= 0 for value in meant):
            fitting.setdefault(meant, word)
    return list(fitting.values())
