"""Wrong conventions that one side shows by itself, without being matched to the other.

A merely bad detector must always get its score, so the evidence has to be overwhelming: many
boxes, most of them impossible as read, and nearly all of them sound when read the other way.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from detmap.base.errors import counted, some
from detmap.base.messages import Message, Remedy
from detmap.data.box_formats import as_written, corners_of
from detmap.data.detections import Detections
from detmap.data.ground_truth import GroundTruth
from detmap.data.origin import Origin
from detmap.matching.matches import Matches
from detmap.protocols.rules import Protocol

FEWEST_BOXES, _FEWEST_CORNERS = 20, 8
_SOME, _MANY, MOST, _NEARLY_ALL = 0.03, 0.15, 0.5, 0.95
_SLACK = 0.05  # of the image's size, for detectors that do not clip
_SAMPLE = 256
AS_GIVEN = Remedy("as_given", True, "to score it as read")


class Rival(NamedTuple):
    """Another ground truth that the same source could mean."""

    words: str
    remedy: Remedy
    truth: Callable[[], GroundTruth]


class Suspicion(NamedTuple):
    message: Message
    is_sure: bool


def _holds(test: Callable[[slice], bool], count: int) -> bool:
    """A sample clears ordinary input at no cost; only the whole input can convict."""
    return count > 0 and test(slice(None, None, count // _SAMPLE | 1)) and test(slice(None))


def _in_nearly_all_rows(holds: np.ndarray) -> bool:
    """In every column. The count over all cells is a quick way to say no."""
    return bool(np.count_nonzero(holds) >= holds.size / 2 and holds.all(axis=1).mean() >= _NEARLY_ALL)


def _outside(corners: np.ndarray, frame: np.ndarray | float) -> Any:
    return ((corners[:, :2] < -_SLACK * frame) | (corners[:, 2:] > (1 + _SLACK) * frame)).any(axis=1)


def _sound(corners: np.ndarray, frame: np.ndarray | float) -> bool:
    return bool((~_outside(corners, frame) & (corners[:, 2:] >= corners[:, :2]).all(axis=1)).mean() >= _NEARLY_ALL)


def _varied(boxes: np.ndarray) -> bool:
    """One placeholder box, repeated, is no evidence."""
    sized = boxes[(boxes[:, 2:] > 0).all(axis=1)][: 100 * _SAMPLE]
    return len(sized) > 0 and (len(boxes) < 2 or bool((sized != sized[0]).any()))


def _all_fractions(boxes: np.ndarray) -> bool:
    """Whether the boxes are within about a pixel of the origin, under any layout."""
    return _holds(lambda rows: _in_nearly_all_rows(np.abs(boxes[rows]) <= 1.5), len(boxes))


def look_normalised(boxes: np.ndarray) -> bool:
    return _all_fractions(boxes) and _varied(boxes)


def look_like_pixels(boxes: np.ndarray) -> bool:
    return _holds(lambda rows: (np.abs(boxes[rows]) > 3).any(axis=1).mean() > MOST, len(boxes))


def _scale_fault(found: Detections, expects_pixels: Callable[[], bool]) -> Message | None:
    layout, origin = found.box_format.removesuffix("n"), found.origin
    if found.normalised and look_like_pixels(found.boxes):
        cause = "the boxes were read as normalised (fractions of the image), but most are far larger than 1."
        return Message(cause, origin.stating(layout, "if they are pixels in that layout"), origin.name)
    if not found.normalised and look_normalised(found.boxes) and expects_pixels():
        cause = "every box lies within a pixel of the origin. They look normalised (fractions of the image)."
        return Message(cause, origin.stating(f"{layout}n"), origin.name)
    return None


def _truth_fault(truth: GroundTruth, found: Detections) -> Message | None:
    objects, stating = truth.objects, Origin(truth.name, format_option=truth.format_option).stating
    if not (truth.normalised or found.normalised) and _all_fractions(objects.boxes) and look_like_pixels(found.boxes):
        cause = (
            "every object lies within a pixel of the origin, while the predictions do not. The objects look "
            "normalised (fractions of the image)."
        )
        return Message(cause, stating(None, "with a final n, as DETR's cxcywhn has"), truth.name)
    if truth.from_fractions and look_like_pixels(
        objects.boxes if truth.normalised else objects.boxes[:, 2:] / truth.image_sizes[objects.image]
    ):
        cause = "the objects were read as normalised, but most are far larger than their image."
        return Message(cause, stating(truth.box_format.removesuffix("n"), "if they are pixels"), truth.name)
    return None


def _misfit(boxes: np.ndarray, other_corners: Callable[[slice], np.ndarray], frames: Callable[[slice], Any]) -> float:
    """The share of boxes outside their image, if that is notable and they nearly all fit when read the other way."""

    def share(rows: slice) -> float:
        other = other_corners(rows)
        if (other[:, 2:] >= other[:, :2]).all(axis=1).mean() < _NEARLY_ALL or not _sound(other, frame := frames(rows)):
            return 0.0
        return float(_outside(corners_of(boxes[rows]), frame).mean())

    return share(slice(None)) if _holds(lambda rows: share(rows) > _MANY, len(boxes)) and _varied(boxes) else 0.0


def layout_misfit(boxes: np.ndarray, scores: np.ndarray, box_format: str, frames: Callable[[slice], Any]) -> float:
    """The evidence that xywh holds corners, or that cxcywhn rows have their score first. Over `MOST` convicts."""

    def score_first(rows: slice) -> np.ndarray:
        sample = boxes[rows]
        centres = np.column_stack([sample[:, 1] + sample[:, 3] / 2, sample[:, 2]])
        halves = np.column_stack([sample[:, 3], scores[rows]]) / 2
        return np.hstack([centres - halves, centres + halves])

    if box_format == "cxcywhn":
        return _misfit(boxes, score_first, lambda rows: 1.0)
    return _misfit(boxes, boxes.__getitem__, frames) if box_format == "xywh" else 0.0


def _rise_together(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether a larger pair of numbers follows a smaller one closely, as corners do and sizes do not."""
    if (first > 2 / 3 * second).mean() < 0.25 or len(np.unique(first[: 10 * _SAMPLE].round(6), axis=0)) < FEWEST_BOXES:
        return False
    first, second = first - first.mean(axis=0), second - second.mean(axis=0)
    spreads = np.sqrt((first**2).sum(axis=0) * (second**2).sum(axis=0))
    return bool(((first * second).sum(axis=0) > 0.7 * spreads).all())  # their correlation along each axis


def _plain_corners(
    boxes: np.ndarray, box_format: str, frames: Callable[[slice], Any], origin: Origin
) -> Suspicion | None:
    """Corners that were read as sizes, whatever was stated. If both sides' were, they find each other too easily.

    `frames` are the images' sizes in the boxes' units. A close-up's four numbers all rise with those.
    """
    layout = box_format.removesuffix("n")

    def are_corners(rows: slice) -> bool:
        numbers = as_written(boxes[rows], layout)
        if not (numbers[:, 2:] >= numbers[:, :2]).all():
            return False
        if np.isnan(frame := frames(rows)).any():
            return layout == "xywh" and _rise_together(numbers[:, :2], numbers[:, 2:])
        return _rise_together(numbers[:, :2] / frame, numbers[:, 2:] / frame)

    if layout not in ("xywh", "cxcywh") or not _holds(are_corners, len(boxes)):
        return None
    cause = (
        f"the boxes were read as {layout}, but their last two values follow the first two and are never smaller, "
        "as with two corners."
    )
    return Suspicion(Message(cause, (*origin.stating(box_format.replace(layout, "xyxy")), AS_GIVEN), origin.name), True)


def predicted_corners(found: Detections, frames: Callable[[slice], Any]) -> Suspicion | None:
    return _plain_corners(
        found.boxes, found.box_format, (lambda rows: 1.0) if found.normalised else frames, found.origin
    )


def own_suspicion(
    found: Detections, frames: Callable[[slice], Any], expects_pixels: Callable[[], bool]
) -> Suspicion | None:
    """What the predictions show by themselves and by the sizes of their images, without the labels."""
    if fault := _scale_fault(found, expects_pixels):
        return Suspicion(fault, len(found) >= FEWEST_BOXES)
    if found.facts.format_stated or not (share := layout_misfit(found.boxes, found.scores, found.box_format, frames)):
        return None
    outside = f"{share:.0%} of the boxes run outside their image"
    if found.normalised:
        cause = f"with the confidence in the last column {outside}, but with it second they fit."
        remedies: tuple[Remedy, ...] = (Remedy("score_column", "first"),)
    else:
        cause = f"read as x, y, width, height, {outside}, but as two corners they fit."
        remedies = found.origin.stating("xyxy")
    return Suspicion(Message(cause, remedies, found.origin.name), share > MOST and len(found) >= FEWEST_BOXES)


def _empty_truth(truth: GroundTruth) -> Suspicion | None:
    boxes = truth.objects.boxes
    if not _holds(lambda rows: _in_nearly_all_rows(boxes[rows, 2:] == 0), len(boxes)):
        return None
    cause = "the objects' boxes have no area: their widths and heights are zero. Export the boxes, not only the masks."
    return Suspicion(Message(cause, where=truth.name), len(boxes) >= _FEWEST_CORNERS)


def _corners_as_size(boxes: np.ndarray, frames: Callable[[slice], np.ndarray], origin: Origin) -> Suspicion | None:
    """Boxes in an unstated format that could all be corners. If both sides' are, they still find each other."""

    def could_be(rows: slice) -> bool:
        sample = boxes[rows]
        if not (sample[:, 2:] >= sample[:, :2]).all():
            return False
        if np.isnan(frame := frames(rows)).any():
            return origin.kind == "arrays"  # a file's format has its own convention
        return _sound(sample, frame) and bool(_outside(corners_of(sample), frame).mean() > _SOME)

    if not _holds(could_be, len(boxes)):
        return None
    telling = boxes[: 10 * _SAMPLE]
    telling = telling[(telling[:, :2] > _SLACK * telling[:, 2:]).any(axis=1)]  # at the origin, both readings agree
    if (count := len(np.unique(telling, axis=0))) < 2:
        return None
    cause = "the boxes were read as left, top, width, height, but every one of them could be two corners."
    cause += " If they are sizes, state the format xywh."
    return Suspicion(
        Message(cause, origin.stating("xyxy", "if they are corners"), origin.name), count >= _FEWEST_CORNERS
    )


def labelled_corners(truth: GroundTruth) -> Suspicion | None:
    objects, origin, doubt = truth.objects, Origin(truth.name, truth.kind, format_option=truth.format_option), None

    def frames(rows: slice) -> Any:
        return 1.0 if truth.normalised else truth.image_sizes[objects.image[rows]]

    if truth.box_format == "xywh" and not truth.format_stated:
        doubt = _corners_as_size(objects.boxes, frames, origin)
    return doubt or _plain_corners(objects.boxes, truth.box_format, frames, origin)


def _labelled_centres(truth: GroundTruth) -> Suspicion | None:
    """Centres that were read as the top left corner. If both sides' were, they find each other with other overlaps.

    Only objects that the image's edge cuts off tell: their centre is at half their size, and no centre is nearer.
    """

    def are_centres(rows: slice) -> bool:
        starts, sizes = truth.objects.boxes[rows, :2], truth.objects.boxes[rows, 2:]
        if (nearer := int(np.count_nonzero(starts < 0.49 * sizes))) > len(sizes) / 100:
            return False
        at_half = (starts >= 0.49 * sizes) & (starts < 0.51 * sizes)
        if (count := int(at_half.sum())) < max(5, len(sizes) / 100, 10 * nearer):
            return False
        beyond = np.count_nonzero((starts >= 0.51 * sizes) & (starts < 0.55 * sizes))
        # In crops with a margin, most objects may start at half their size.
        return bool(2 * beyond < count < len(sizes) / 2 and len(np.unique(sizes[at_half])) >= 5)

    if len(truth) < FEWEST_BOXES or not truth.box_format.startswith("xywh") or not _holds(are_centres, len(truth)):
        return None
    cause = (
        "the boxes were read as left, top, width, height, but many start at just half their size from the image's "
        "edge and hardly any nearer, as centres do."
    )
    remedies = Origin(truth.name, format_option=truth.format_option).stating(truth.box_format.replace("xy", "cxcy"))
    return Suspicion(Message(cause, (*remedies, AS_GIVEN), truth.name), True)


def padding_rows(matches: Matches) -> Suspicion | None:
    """Rows that fill a batch's targets to one length: points at the origin, or a negative class beside real ones."""
    scene = matches.scene
    objects, ids = scene.objects, scene.classes.ids

    def are_empty(rows: slice) -> np.ndarray:
        return (objects.boxes[rows] <= 0).all(axis=1) & ~(objects.areas[rows] > 0)

    def are_classless(rows: slice) -> np.ndarray:
        negative = [at for at, value in enumerate(ids) if isinstance(value, int) and value < 0]
        unnamed = [at for at in negative if scene.classes.names[at] is None and at not in scene.found.label]
        return np.isin(objects.label[rows], unnamed if len(unnamed) < len(ids) else [])

    signs = {"have no extent and lie at the origin": are_empty}
    if scene.truth.kind == "arrays" and ids and isinstance(ids[0], int) and ids[0] < 0:
        signs["have a negative class that is never predicted"] = are_classless
    for words, test in signs.items():
        if not test(slice(None, None, len(objects.boxes) // (4 * _SAMPLE) | 1)).any():
            continue
        rows = np.flatnonzero(test(slice(None)) & matches.object_counts)
        if len(rows) >= max(2, len(objects.boxes) / 100):
            image = some([scene.truth.images.name(int(objects.image[rows[0]]))])
            cause = (
                f"{len(rows):,} of its {len(objects.boxes):,} objects {words}, the first in the image {image}. They "
                "look like padding, and each would count as missed. Leave those rows out."
            )
            return Suspicion(Message(cause, (AS_GIVEN,), scene.truth.name), len(rows) >= _FEWEST_CORNERS)
    return None


def are_unstated_fractions(truth: GroundTruth, found: Detections) -> bool:
    """On both sides, of which one may be empty. A few boxes must all be within 0 to 1, and not only at the ends."""
    sides = [boxes for boxes in (truth.objects.boxes, found.boxes) if len(boxes)]
    if truth.from_fractions or found.normalised or not sides or sides[0][:8, 2].min() > 1.5:
        return False
    if len(truth) + len(found) >= FEWEST_BOXES:
        return all(map(_all_fractions, sides)) and any(map(_varied, sides))
    boxes = np.vstack(sides)
    return bool(np.abs(boxes).max() <= 1 + _SLACK and (boxes[:, 2:] % 1).any())


def fractions_as_pixels(truth: GroundTruth, found: Detections, protocol: Protocol) -> Suspicion | None:
    """On both sides. Their overlaps are right, unless the protocol adds a pixel to each box."""
    adds_pixel = protocol.pixels == "whole pixels"
    if truth.from_fractions or found.normalised or not (adds_pixel or len(protocol.sizes) > 1):
        return None
    if len(found) + len(truth) < FEWEST_BOXES or not all(map(look_normalised, (found.boxes, truth.objects.boxes))):
        return None
    harm = f"{protocol.name} adds a pixel to each, so nearly any two match" if adds_pixel else "all count as small"
    cause = f"the boxes of both sides look normalised (fractions of the image). Read as pixels, {harm}."
    remedies = found.origin.stating(f"{found.box_format}n", "with the images' sizes")
    return Suspicion(Message(cause, (*remedies, AS_GIVEN) if adds_pixel else remedies, found.origin.name), adds_pixel)


def _sideways_sizes(truth: GroundTruth, corners: np.ndarray, harm: str) -> Suspicion | None:
    """Images whose objects run outside them, and fit with width and height exchanged."""
    image, count = truth.objects.image, len(truth.images)
    outside, outside_sideways = (
        np.bincount(image[_outside(corners, sizes[image])], minlength=count) > 0
        for sizes in (truth.image_sizes, truth.image_sizes[:, ::-1])
    )
    sideways = np.flatnonzero(outside & ~outside_sideways)
    if 2 * len(sideways) <= np.count_nonzero(outside):
        return None
    cause = (
        f"in {counted(len(sideways), 'image')} ({some(map(truth.images.name, sideways.tolist()), 3)}) the objects run "
        f"outside the stated size, but fit with width and height exchanged. {harm} "
        "Correct them: a photo with an EXIF turn has the size in which it is shown."
    )
    return Suspicion(Message(cause, where=truth.name), len(sideways) >= max(2, count / 100))


def cut_outlines(truth: GroundTruth, uncut: Callable[[GroundTruth, slice], np.ndarray | None]) -> Suspicion | None:
    """Sizes that are too small for the outlines drawn at them."""
    image, rows = truth.objects.image, slice(None, None, len(truth) // (4 * _SAMPLE) | 1)
    if (sample := uncut(truth, rows)) is None or not _outside(sample, truth.image_sizes[image[rows]]).any():
        return None
    corners, harm = uncut(truth, slice(None)), "Outlines are cut off at those sizes."
    assert corners is not None
    if sideways := _sideways_sizes(truth, corners, harm):
        return sideways
    beyond = np.flatnonzero((corners[:, :2] >= truth.image_sizes[image]).any(axis=1))
    if len(beyond) < max(2, _SOME * len(truth)):
        return None
    cause = (
        f"{len(beyond):,} objects lie wholly outside their images' stated sizes, the first in "
        f"{some([truth.images.name(int(image[beyond[0]]))])}. {harm} Correct each image's width and height."
    )
    return Suspicion(Message(cause, (AS_GIVEN,), truth.name), True)


def suspicions(
    truth: GroundTruth, found: Detections, image: np.ndarray, uses_sizes: bool
) -> Iterator[Suspicion | None]:
    """`uses_sizes` says whether the predictions are scaled by the images' sizes."""
    yield _empty_truth(truth)
    if fault := _truth_fault(truth, found):
        yield Suspicion(fault, len(found) + len(truth) >= FEWEST_BOXES)
    yield own_suspicion(
        found,
        lambda rows: truth.image_sizes[image[rows]],
        lambda: not truth.normalised and look_like_pixels(truth.objects.boxes),
    )
    yield labelled_corners(truth) or _labelled_centres(truth)
    if found.origin.kind == "arrays" and not found.facts.format_stated:
        yield _corners_as_size(found.boxes, lambda rows: truth.image_sizes[image[rows]], found.origin)
    if uses_sizes and not truth.from_fractions:
        yield _sideways_sizes(truth, corners_of(truth.objects.boxes), "The predictions are scaled by those sizes.")
