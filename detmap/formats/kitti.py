"""KITTI's object labels and results, of which the 2D boxes are read."""

from collections import Counter

from detmap.base.errors import InputError, shown
from detmap.data.detections import Detections
from detmap.data.ground_truth import DatasetFacts, GroundTruth
from detmap.formats.benchmark_text import placed_rows
from detmap.formats.fields import as_number, place_in_words
from detmap.formats.named_boxes import NamedBoxes, one_spelling

TITLE, BOX_FORMAT = "KITTI", "xyxy"
_NUMBERS = 14  # after the name, without a score
_OWN_RULES = (
    "KITTI's difficulty levels, its IoU for each class and its neighbouring classes were not applied, so these are "
    "not its benchmark's figures. A DontCare region counts as a crowd of every class."
)


def _ending(fields: list[str], count: int) -> list[float] | None:
    numbers = [number for part in fields[1:][-count:] if (number := as_number(part)) is not None]
    return numbers if len(numbers) == count else None


def _is_plausible(numbers: list[float]) -> bool:
    truncation, occlusion, angle, left, top, right, bottom = numbers[:7]
    is_box = left < right and top < bottom and max(right, bottom) > 3
    return is_box and abs(truncation) <= 1 and occlusion in (-1, 0, 1, 2, 3) and abs(angle) <= 10


def _split(fields: list[str]) -> tuple[str, list[float]] | None:
    """A name may end in a number, and a row in a score: the reading that gives a sound box settles it."""
    plain, scored = _ending(fields, _NUMBERS), _ending(fields, _NUMBERS + 1)
    numbers = plain if plain and (not scored or _is_plausible(plain)) else scored
    if not numbers or _ending(fields, _NUMBERS + 3):
        return None
    return " ".join(fields[: -len(numbers)]), numbers


def is_row(fields: list[str]) -> bool:
    """One that starts with a number could be YOLO's."""
    return (row := _split(fields)) is not None and (as_number(fields[0]) is None or _is_plausible(row[1]))


def _required(fields: list[str], place: tuple[str, str, int]) -> tuple[str, list[float]]:
    if (row := _split(fields)) is None:
        cause = f"a KITTI row is a name, 14 numbers and perhaps a score, but this is {shown(' '.join(fields))}."
        raise InputError(cause, where=place_in_words(place))
    return row


def ground_truth(name: str, files: dict[str, str], facts: DatasetFacts) -> GroundTruth:
    boxes, regions = NamedBoxes(name), []
    for place, image, fields in placed_rows(name, files):
        label, numbers = _required(fields, place)
        if label.casefold() == "dontcare":
            regions.append((place, image, numbers[3:7]))
        else:
            boxes.add(place, image, label, numbers[3:7], False, False)
    labels = dict.fromkeys(one_spelling(Counter(boxes.classes))[0].values())
    for place, image, box in regions:
        for label in labels:
            boxes.add(place, image, label, box, True, False)
    return boxes.ground_truth(facts._replace(notes=(_OWN_RULES,)))


def detections(name: str, files: dict[str, str]) -> Detections:
    boxes = NamedBoxes(name)
    for place, image, fields in placed_rows(name, files):
        label, numbers = _required(fields, place)
        if len(numbers) == _NUMBERS:
            cause = "this row has no score in field 16. Add it, or swap the arguments: the ground truth comes first."
            raise InputError(cause, where=place_in_words(place))
        boxes.add(place, image, label, numbers[3:7], numbers[-1])
    return boxes.detections(BOX_FORMAT)
