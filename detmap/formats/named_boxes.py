"""Collect corner boxes whose images and classes go by name, for the formats that are read row by row."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from detmap.base.errors import InputError, shown, some
from detmap.base.messages import Remedy
from detmap.data.detections import DetectionColumns, Detections, RunFacts, detections_from
from detmap.data.ground_truth import DatasetFacts, GroundTruth, ObjectColumns, checked_flags, ground_truth_from
from detmap.data.ids import folded
from detmap.data.shapes import Written
from detmap.formats.fields import LineOrigin, as_number

NOT_UNICODE = "the class name is not Unicode. Save the file as UTF-8."
_TRUTH_WORDS = {"": False, "false": False, "no": False, "unspecified": False, "true": True, "yes": True}


def as_flag(text: str | None, where: str, name: str) -> bool:
    word = (text or "").strip().lower()
    if (number := as_number(word)) in (-1, 0, 1):  # Open Images writes -1 for unknown
        return number == 1
    if word not in _TRUTH_WORDS:
        raise InputError(f"{name} is {shown(text)}, but it must be 0 or 1.", where=where)
    return _TRUTH_WORDS[word]


def one_spelling(counts: Counter[str]) -> tuple[dict[str, str], tuple[str, ...]]:
    """With no list to say otherwise, Cat and cat are one class. Gives each name's commonest spelling, and notes."""
    spellings: dict[str, str] = {}
    merged = {label: spellings.setdefault(folded(label), label) for label, _ in counts.most_common()}
    variants = sorted(label for label, usual in merged.items() if label != usual)
    note = f"The class names {some(variants)} were read as {some(map(merged.get, variants))}."
    return merged, (note,) if variants else ()


class NamedBoxes:
    def __init__(self, name: str, format_option: Remedy | None = None) -> None:
        self.origin = LineOrigin(name, "named", format_option=format_option)
        self.images: list[str] = []
        self.classes: list[str] = []
        self.values: list[float] = []

    def add(self, place: tuple[str, str, int], image: str, label: str, box: Sequence[float], *extras: float) -> None:
        """`extras` is a detection's score, or an object's crowd and difficult flags."""
        self.origin.places.append(place)
        if not label or not image:
            raise InputError(f"the {'image' if label else 'class'} name is missing.", where=self.origin.where(-1))
        if "\\x" in label:  # in an unknown code page, a name cannot be compared with the other side's
            raise InputError(NOT_UNICODE, where=self.origin.where(-1))
        self.images.append(image)
        self.classes.append(label)
        self.values += (*box, *extras)

    def detections(self, box_format: str, notes: tuple[str, ...] = ()) -> Detections:
        table = np.array(self.values).reshape(-1, 5)
        columns = DetectionColumns(self.images, self.classes, table[:, :4], table[:, 4], box_format)
        return detections_from(self.origin, columns, RunFacts(notes=notes))

    def ground_truth(
        self, facts: DatasetFacts, box_format: str = "xyxy", written: Written | None = None
    ) -> GroundTruth:
        merged = {label: label for label in self.classes}
        if facts.classes is None:
            merged, notes = one_spelling(Counter(self.classes))
            facts = facts._replace(notes=(*notes, *facts.notes))
        table = np.array(self.values).reshape(-1, 6)
        flags = checked_flags(table[:, 4], table[:, 5], self.origin)
        columns = ObjectColumns(
            self.images, list(map(merged.get, self.classes)), table[:, :4], box_format, flags=flags, written=written
        )
        return ground_truth_from(self.origin, columns, facts)
