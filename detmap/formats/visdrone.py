"""VisDrone's detection task: rows of `left, top, width, height, score, category, truncation, occlusion`."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from detmap.base.errors import InputError, counted, shown
from detmap.data.detections import Detections
from detmap.data.ground_truth import DatasetFacts, GroundTruth, ObjectColumns, ground_truth_from
from detmap.formats.benchmark_text import placed_rows
from detmap.formats.fields import LineOrigin, as_number, place_in_words
from detmap.formats.named_boxes import NamedBoxes
from detmap.kernels.flags import CROWD

TITLE, BOX_FORMAT = "VisDrone", "xywh"
_NAMES = ("pedestrian", "people", "bicycle", "car", "van", "truck", "tricycle", "awning-tricycle", "bus", "motor")
_CLASSES = dict(enumerate(_NAMES, 1))
_REGION, _OTHERS = 0, 11
_OWN_RULES = (
    "VisDrone's toolkit keeps 500 detections an image, takes VOC's area under the curve and drops whatever lies half "
    "in its ignored regions, so its figures differ. Here each such region counts as a crowd of every class."
)


def _numbers(fields: list[str]) -> list[float] | None:
    numbers = [number for part in fields if (number := as_number(part)) is not None]
    return numbers if len(numbers) == len(fields) == 8 else None


def is_row(fields: list[str]) -> bool:
    """YOLO's rows of eight values hold fractions, or else end in a point."""
    if (numbers := _numbers(fields)) is None or max(numbers[:4]) <= 3 or not numbers[5].is_integer():
        return False
    return {*numbers[6:]} <= {-1, 0, 1, 2} and (0 <= numbers[4] <= 1 or numbers[6:] == [-1, -1])


def _rows(name: str, files: dict[str, str]) -> Iterator[tuple[tuple[str, str, int], str, list[float], float, int]]:
    """Each row's place, image, box, score and category."""
    for place, image, fields in placed_rows(name, files):
        if (numbers := _numbers(fields)) is None or numbers[5] not in range(_OTHERS + 1):
            raise InputError(
                f"a VisDrone row is 8 numbers, with a category from 0 to 11 sixth, not {shown(','.join(fields))}.",
                where=place_in_words(place),
            )
        yield place, image, numbers[:4], numbers[4], int(numbers[5])


def ground_truth(name: str, files: dict[str, str], facts: DatasetFacts) -> GroundTruth:
    origin = LineOrigin(name, "coco")  # its classes have ids from 1, which YOLO's numbers count off
    images, classes, boxes, flags = [], [], [], []
    for place, image, box, score, category in _rows(name, files):
        if score not in (0, 1):
            raise InputError(
                f"its score is {score:g}, not 0 or 1. Swap the arguments: the ground truth comes first.",
                where=place_in_words(place),
            )
        for label in _CLASSES if category == _REGION else _CLASSES.keys() & {category}:
            origin.places.append(place)
            images.append(image)
            classes.append(label)
            boxes.append(box)
            flags.append(CROWD if category == _REGION or not score else 0)
    columns = ObjectColumns(images, classes, np.array(boxes).reshape(-1, 4), flags=np.array(flags, np.uint8))
    return ground_truth_from(origin, columns, facts._replace(classes=_CLASSES, format_stated=True, notes=(_OWN_RULES,)))


def detections(name: str, files: dict[str, str]) -> Detections:
    boxes, counts = NamedBoxes(name), Counter[int]()
    for place, image, box, score, category in _rows(name, files):
        counts[category] += 1
        if category in _CLASSES:
            boxes.add(place, image, _CLASSES[category], box, score)
    if counts[_REGION] and max(counts) < max(_CLASSES):
        raise InputError(
            "the category 0 is predicted and 10 is not, so the classes seem to count from 0. VisDrone's count from 1: "
            "add 1 to each, or remove the rows of category 0 if they are ignored regions.",
            where=name,
        )
    unscored = counts[_REGION] + counts[_OTHERS]
    note = (
        f"Of the categories 0 and 11, which VisDrone does not score, and so left out: {counted(unscored, 'detection')}."
    )
    return boxes.detections(BOX_FORMAT, (note,) if unscored else ())
