"""Other readings of the boxes: another layout, scale, score column or frame, on either side."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from detmap.base.messages import Remedy
from detmap.data.box_formats import LAYOUTS, as_written, corners_of, is_normalised, read_if_sound
from detmap.data.frames import Frame, FrameKind, placings, restored
from detmap.data.origin import Origin
from detmap.diagnosis.sample import Picked, overlaps_of
from detmap.diagnosis.trial_set import Opinion, TrialSet
from detmap.kernels.overlap.trial import LOOSE, TrialRows, try_placings

_LAYOUT_WORDS = {
    "xywh": "left, top, width, height",
    "xyxy": "two corners",
    "cxcywh": "centre, width, height",
    "yxyx": "two corners with y first (yxyx)",
}
_SQUARES = [(side, side) for side in (640, 1000, 100, 300, 500, 600, *range(128, 1280, 32), *range(1280, 2049, 128))]
_COMMONEST_SIDES = (320, 416, 512, 640, 800, 1000, 1024, 1280)
_OBLONGS = [
    (640, 384),
    (640, 480),
    (640, 352),
    (384, 640),
    (512, 288),
    (960, 544),
    (1280, 736),
    (1333, 800),
    (1920, 1080),
]
_USUAL_FRAMES: dict[FrameKind, list[tuple[int, int]]] = {
    "stretch": _SQUARES + _OBLONGS,
    "letterbox": _SQUARES + _OBLONGS,
    "shorter": [Frame.parse(f"shorter:{side}")[1:] for side in (800, 600, 480, 512, 640, 1024)],
    "padded": _SQUARES,
}


class Layout(NamedTuple):
    """The sampled detections under one format."""

    found: TrialRows
    normalised: bool
    words: list[str]  # none for the given format
    remedies: list[Remedy]


def _formats(numbers: np.ndarray, may_scale: bool, given: str) -> Iterator[tuple[str, np.ndarray]]:
    """Each format that these numbers can be in, with the boxes that it gives. Their size tells the unit."""
    normalised = bool(np.abs(numbers).max() <= 1.5) if may_scale else is_normalised(given)
    for layout in LAYOUTS:
        if (boxes := read_if_sound(numbers, layout)) is not None:
            yield f"{layout}n" if normalised else layout, boxes


def _misfit(trial: TrialSet, objects: np.ndarray) -> float:
    """How unlike real objects these are: the share outside their image, and a half if all could be corners."""
    corners = corners_of(objects)
    if not trial.has_sizes:
        return (corners < 0).any(axis=1).mean() + (objects[:, 2:] >= objects[:, :2]).all() / 2
    sizes = trial.sizes[trial.object_rows.owner]
    return ((corners[:, :2] < -0.01 * sizes) | (corners[:, 2:] > 1.01 * sizes)).any(axis=1).mean()


def _format_words(box_format: str, given: str) -> str:
    words = _LAYOUT_WORDS[box_format.removesuffix("n")]
    if is_normalised(box_format) == is_normalised(given):
        return words
    return f"{words}, as fractions of the image" if is_normalised(box_format) else f"{words}, in pixels"


def _with_other_score_column(trial: TrialSet, score_column: str) -> tuple[Picked, np.ndarray]:
    """The leading detections and their four numbers, with the score taken from the row's other end."""
    found, rows = trial.detections, trial.every.rows
    numbers, scores = as_written(found.boxes[rows], found.box_format), found.scores[rows, None]
    if score_column == "first":
        scores, numbers = numbers[:, 0], np.hstack([numbers[:, 1:], scores])
    else:
        scores, numbers = numbers[:, 3], np.hstack([scores, numbers[:, :3]])
    leading = trial.sampler.leading(trial.images, trial.every, scores)
    return Picked(leading.starts, rows[leading.rows]), numbers[leading.rows]


def _layouts(trial: TrialSet, other_score_column: str | None) -> Iterator[Layout]:
    given, origin = trial.detections.box_format, trial.detections.origin
    yield Layout(trial.found, is_normalised(given), [], [])
    if trial.detections.shapes is not None:  # these boxes were worked out, not read
        return
    sources: list[tuple[Picked, np.ndarray, list[str], list[Remedy]]] = [
        (trial.picked, as_written(trial.found.boxes, given), [], [])
    ]
    if other_score_column is not None:
        change = [f"with the score {other_score_column}"], [Remedy("score_column", other_score_column)]
        sources.append((*_with_other_score_column(trial, other_score_column), *change))
    for picked, numbers, words, remedies in sources:
        label = trial.labels_of(picked.rows)
        for box_format, boxes in _formats(numbers, trial.has_sizes, given):
            found = picked.with_columns(label, boxes)
            if box_format != given:
                own_words = [*words, f"as {_format_words(box_format, given)}"]
                yield Layout(found, is_normalised(box_format), own_words, [*remedies, *origin.stating(box_format)])
            elif words:
                yield Layout(found, is_normalised(box_format), words, remedies)


def _merits(trial: TrialSet, layout: Layout, kind: FrameKind, sizes: Sequence[tuple[int, int]]) -> np.ndarray:
    merits, frames = np.empty(len(sizes)), np.array(sizes, np.float64)[:, None]
    try_placings(layout.found, trial.objects, placings(kind, frames, trial.sizes, layout.normalised), merits)
    return merits


def _margin(trial: TrialSet) -> float:
    """By how much a frame's neighbour can fit better through the noise in the boxes."""
    return 1 + 0.25 / math.sqrt(trial.given.objects)


def _refined(trial: TrialSet, layout: Layout, frame: Frame, merit: float) -> Frame:
    """A size near this one, if that fits clearly better. Following the advice has to give the right score."""

    def near(side: int) -> list[int]:
        return [other for other in range(int(side * 0.88), int(side * 1.14)) if other % 16 == 0 or other % 20 == 0]

    if frame.kind == "shorter":
        sizes = [Frame.parse(f"shorter:{side}")[1:] for side in near(frame.width)]
    elif frame.width == frame.height:
        sizes = [(side, side) for side in near(frame.width)]
    else:
        sizes = list(product(near(frame.width), near(frame.height)))
    merits = _merits(trial, layout, frame.kind, sizes)
    return Frame(frame.kind, *sizes[merits.argmax()]) if merits.max() > _margin(trial) ** 2 * merit else frame


def _best_frame(trial: TrialSet, layout: Layout) -> Frame | None:
    if not trial.has_sizes:
        return None
    reach = (layout.found.boxes[:, :2] + layout.found.boxes[:, 2:] / 2).max(axis=0)
    tried: list[tuple[Frame, float]] = []
    for kind, sizes in _USUAL_FRAMES.items():
        if layout.normalised:
            sizes = _SQUARES[:1] + _OBLONGS if kind in ("letterbox", "padded") else []
        elif kind != "shorter":  # a frame holds the boxes' centres, and they reach some way into it
            sizes = [size for size in sizes if reach[0] < 1.2 * size[0] and reach[1] < 1.2 * size[1]]
            sizes = [size for size in sizes if max(size) < 4 * max(reach)]
        merits = _merits(trial, layout, kind, sizes) if sizes else np.empty(0)
        tried += [(Frame(kind, *sizes[at]), merits[at]) for at in np.flatnonzero(merits > trial.given.objects / 6)]
    if not tried:
        return None
    highest = max(merit for _, merit in tried)
    alike = [entry for entry in tried if entry[1] * _margin(trial) >= highest]
    best, merit = max(alike, key=lambda entry: (entry[0].width in _COMMONEST_SIDES, round(entry[1], 6)))
    return best if layout.normalised else _refined(trial, layout, best, merit)


def _moves_boxes_into_place(trial: TrialSet, layout: Layout, placing: np.ndarray) -> bool:
    """A detector whose boxes are too large or small gains from many a reading, but its centres are right as given."""
    if layout.found.starts is not trial.found.starts:  # other detections lead
        return True
    overlaps, partners = overlaps_of(layout.found, trial.objects, placing)
    found = overlaps >= LOOSE
    objects, owner = trial.objects.boxes[found], trial.object_rows.owner[found]

    def distance(boxes: np.ndarray, placing: np.ndarray) -> float:
        placed = restored(boxes[partners[found]], placing[owner])
        gaps = (placed[:, :2] - objects[:, :2] + (placed[:, 2:] - objects[:, 2:]) / 2) / objects[:, 2:]
        return float(np.median(np.abs(gaps).max(axis=1)))

    return distance(layout.found.boxes, placing) < 0.75 * distance(trial.found.boxes, trial.placing)


def _together(remedies: Sequence[Remedy]) -> tuple[Remedy, ...]:
    return (remedies[0]._replace(also=next(iter(_together(remedies[1:])), None)),) if remedies else ()


def prediction_opinions(trial: TrialSet, other_score_column: str | None) -> Iterator[Opinion]:
    given_frame, where = trial.choices.frame, trial.detections.origin.name
    for layout in _layouts(trial, other_score_column):
        for frame in dict.fromkeys([given_frame, None, _best_frame(trial, layout)]):
            if not layout.words and frame == given_frame:
                continue
            placing = trial.placing_for(trial.sizes, layout.normalised, frame)
            tally = trial.if_convincing(layout.found, trial.objects, placing)
            if tally and _moves_boxes_into_place(trial, layout, placing):
                words, remedies, advice = layout.words, layout.remedies, ""
                if frame is None and given_frame is not None:
                    words, advice = [*words, "in the image's own size"], "Leave the frame out."
                elif frame is not None and frame != given_frame:
                    words, remedies = [*words, frame.in_words()], [*remedies, Remedy("frame", str(frame))]
                yield Opinion(tally, f"Read {', '.join(words)},", _together(remedies), where, advice)


def axis_opinions(trial: TrialSet) -> Iterator[Opinion]:
    """Shapes with y before x, on one side or the other. Boxes have a format for that."""
    if trial.detections.shapes is None:
        return
    exchanged = trial.found._replace(boxes=trial.found.boxes[:, [1, 0, 3, 2]].copy())
    if tally := trial.if_convincing(exchanged, trial.objects, trial.placing):
        advice = f"Write x before y, in the detections and in {trial.truth.name}."
        yield Opinion(tally, "With x and y exchanged,", (), trial.detections.origin.name, advice)


def truth_opinions(trial: TrialSet) -> Iterator[Opinion]:
    truth, objects = trial.truth, trial.objects
    if truth.shaped_for is not None:
        return
    origin = Origin(truth.name, format_option=truth.format_option)
    scale = np.tile(trial.sizes, 2)[trial.object_rows.owner] if trial.has_sizes else 1
    numbers = as_written(objects.boxes / scale if truth.from_fractions else objects.boxes, truth.box_format)
    for box_format, boxes in _formats(numbers, trial.has_sizes, truth.box_format):
        other = objects._replace(boxes=boxes * scale if is_normalised(box_format) else boxes)
        if box_format != truth.box_format and (tally := trial.if_convincing(trial.found, other, trial.placing)):
            words = f"With the objects read as {_format_words(box_format, truth.box_format)},"
            remedies = origin.stating(box_format)
            advice = "" if remedies else "Correct the ground truth."
            misfit = _misfit(trial, other.boxes) - _misfit(trial, objects.boxes)
            yield Opinion(tally, words, remedies, truth.name, advice, 1 if misfit < 0 else -1)
    if trial.has_sizes and (truth.from_fractions or trial.detections.normalised or trial.choices.frame):
        sideways = trial.sizes[:, ::-1]
        placing = trial.placing_for(sideways, trial.detections.normalised, trial.choices.frame)
        if truth.from_fractions:
            placing[:, :2] *= sideways / trial.sizes
        if tally := trial.if_convincing(trial.found, objects, placing):
            advice = "Correct the image sizes: a photo with an EXIF turn has the size in which it is shown."
            yield Opinion(tally, "With each image's width and height exchanged,", (), truth.name, advice)
