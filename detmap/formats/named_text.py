"""One text file for each image, with rows of `name [score] xmin ymin xmax ymax`."""

from detmap.base.errors import InputError, shown
from detmap.base.messages import Remedy
from detmap.base.progress import tracked
from detmap.data.detections import NO_SCORES, Detections
from detmap.data.ground_truth import DatasetFacts, GroundTruth
from detmap.data.origin import PREDICTION_FORMAT, TRUTH_FORMAT
from detmap.formats.fields import as_number, checked_rows
from detmap.formats.files import read_text
from detmap.formats.image_files import image_sizes
from detmap.formats.layouts import RunLayout
from detmap.formats.named_boxes import NamedBoxes


def split_row(fields: list[str], count: int, path: str, line: int, layout: str) -> tuple[str, list[float]]:
    """A name, which may hold spaces, and then `count` numbers."""
    numbers = [number for part in fields[1:][-count:] if (number := as_number(part)) is not None]
    if len(numbers) != count:
        raise InputError(f"expected `{layout}`, but found {shown(' '.join(fields))}.", where=f"{path}, line {line}")
    return " ".join(fields[:-count]), numbers


def ground_truth(
    name: str, files: dict[str, str], pictures: dict[str, str], box_format: str | None, other_splits: tuple[str, ...]
) -> GroundTruth:
    """`files` maps each path to its image, and `pictures` some images to their files.

    A row may end in the word `difficult`.
    """
    boxes = NamedBoxes(name, TRUTH_FORMAT)
    for path in tracked(list(files), f"Reading {name}"):
        for line, fields in checked_rows(read_text(path), path):
            is_difficult = fields[-1].lower() == "difficult"
            label, box = split_row(fields[:-1] if is_difficult else fields, 4, path, line, "name xmin ymin xmax ymax")
            if " " in label and not (as_number(label.rpartition(" ")[2]) or 0.0).is_integer():
                raise InputError(
                    "this row has a score. Swap the arguments: the ground truth comes first.",
                    where=f"{path}, line {line}",
                )
            boxes.add((path, "line", line), files[path], label, box, False, is_difficult)
    images = sorted({*files.values(), *pictures})
    sizes = image_sizes([pictures.get(image) for image in images])
    facts = DatasetFacts(
        {image: image for image in images}, None, sizes, image_paths=pictures, other_splits=other_splits
    )
    return boxes.ground_truth(facts, box_format or "xyxy")


def detections(name: str, files: dict[str, str], layout: RunLayout) -> Detections:
    boxes, score_last = NamedBoxes(name, PREDICTION_FORMAT), layout.score_column == "last"
    fields_due = "name xmin ymin xmax ymax score" if score_last else "name score xmin ymin xmax ymax"
    lines = [
        (path, line, fields)
        for path in tracked(list(files), f"Reading {name}")
        for line, fields in checked_rows(read_text(path), path)
    ]
    bare = [len(fields) > 4 and (len(fields) == 5 or as_number(fields[-5]) is None) for _, _, fields in lines]
    if layout.no_scores and any(bare):
        for path, line, fields in lines:
            boxes.add(
                (path, "line", line), files[path], *split_row(fields, 4, path, line, "name xmin ymin xmax ymax"), 1.0
            )
        return boxes.detections(layout.box_format or "xyxy")
    if bare and all(bare):
        raise InputError(
            f"expected `{fields_due}`, but no row has a score.", NO_SCORES, where=f"{lines[0][0]}, line {lines[0][1]}"
        )
    rows = [((path, "line", line), *split_row(fields, 5, path, line, fields_due)) for path, line, fields in lines]
    ends = [[numbers[column] for _, _, numbers in rows] for column in (0, -1)]
    if layout.score_column is None and rows and max(ends[0]) > 1 >= max(ends[1]):
        raise InputError(
            "the last number of each row looks like the score, not the first.",
            Remedy("score_column", "last"),
            where=name,
        )
    for place, label, numbers in rows:
        score = numbers.pop(-1 if score_last else 0)
        boxes.add(place, files[place[0]], label, numbers, score)
    return boxes.detections(layout.box_format or "xyxy")
