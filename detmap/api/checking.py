"""The pipeline's step that decides whether a score can be trusted."""

import warnings

from detmap.api.options import Options
from detmap.api.sources import Sides
from detmap.base.errors import InputError
from detmap.base.messages import Message, Note, Remedy
from detmap.data.detections import Detections
from detmap.diagnosis.conventions import (
    Suspicion,
    are_unstated_fractions,
    fractions_as_pixels,
    padding_rows,
    suspicions,
)
from detmap.diagnosis.notes import unverified
from detmap.geometry import geometry_named
from detmap.joining.placement import Placement
from detmap.kernels.overlap.trial import TIGHT, count_leading_hits
from detmap.matching.matches import Matches
from detmap.protocols.rules import Protocol

_OTHER_END = {"first": "last", "last": "first"}
_USUAL_SCORE_COLUMN = {"yolo": "last", "named": "first"}


def in_plain_units(sides: Sides, options: Options, protocol: Protocol) -> Sides:
    """Fractions on both sides overlap as their pixels do, so taking them for what they are changes only the sizes."""
    if options.on_suspicion != "refuse" or options.choices.frame is not None or protocol.pixels == "whole pixels":
        return sides
    if len(protocol.sizes) < 2 or geometry_named(protocol.geometry).record_keys:
        return sides
    if not are_unstated_fractions(sides.truth, sides.found):
        return sides
    note = "The boxes of both sides lie within a pixel of the origin, and were read as fractions of the image."
    return sides._replace(truth=sides.truth.as_fractions(), found=sides.found.as_fractions(note))


def _is_plainly_good(matches: Matches) -> bool:
    """Read off the matches, so that a good detector pays nothing for the second opinion."""
    strict = [place for place, iou in enumerate(matches.protocol.thresholds) if iou >= TIGHT - 1e-7]
    if not strict:
        return False
    block = matches.block(strict[0])
    hits, objects = count_leading_hits(
        matches.order,
        matches.starts,
        matches.object_starts,
        block.fates.state,
        block.fates.lanes,
        block.lane(strict[0]),
    )
    return hits > 0.4 * objects


def _ask_of_angles(sides: Sides, placement: Placement, options: Options, matches: Matches) -> Message | None:
    if not geometry_named(matches.protocol.geometry).has_angles:
        return None
    from detmap.diagnosis.angle_readings import angle_opinion

    return angle_opinion(sides.truth, sides.found, placement, options.choices, matches.scene.scored_images)


def _ask_the_labels(sides: Sides, placement: Placement, options: Options, matches: Matches) -> Message | None:
    if refusal := _ask_of_angles(sides, placement, options, matches):
        return refusal
    if not sides.rivals and _is_plainly_good(matches):
        return None
    from detmap.diagnosis.second_opinion import second_opinion

    usual = _USUAL_SCORE_COLUMN.get(sides.found.origin.kind)
    other_column = None if usual is None or options.run.no_scores else _OTHER_END[options.run.score_column or usual]
    images = matches.scene.scored_images
    return second_opinion(
        sides.truth, sides.found, placement, options.choices, images, other_column, sides.rivals, sides.other_splits
    )


def _own_suspicions(
    sides: Sides, as_read: Detections, placement: Placement, options: Options, matches: Matches
) -> list[Suspicion]:
    if sides.found.shapes is None:
        uses_sizes = sides.found.normalised or options.choices.frame is not None
        doubts = [*suspicions(sides.truth, sides.found, placement.image, uses_sizes)]
        if not uses_sizes and (options.on_suspicion == "warn" or matches.protocol.pixels == "whole pixels"):
            doubts.append(fractions_as_pixels(sides.truth, sides.found, matches.protocol))
    else:
        from detmap.diagnosis.shape_conventions import label_suspicions, predicted_fractions

        doubts = [*label_suspicions(sides.truth, matches.protocol), predicted_fractions(as_read, sides.found)]
    return list(filter(None, [*doubts, padding_rows(matches)]))


def check(sides: Sides, as_read: Detections, placement: Placement, options: Options, matches: Matches) -> list[Note]:
    """Refuse or warn of input that was misread. Returns notes on what looks wrong without being sure.

    `as_read` are the detections before their shapes were brought into pixels.
    """
    if sides.truth.box_doubt and sides.found.shapes is None and not options.rules.geometry:
        raise InputError([sides.truth.box_doubt])
    if options.on_suspicion == "skip":
        return []
    if matches.protocol.federated and not sides.truth.has_verified_labels:
        raise InputError(
            unverified(matches.protocol),
            *(
                [Remedy("image_labels", None, "with its verified labels")]
                if sides.truth.protocol == "openimages"
                else []
            ),
            Remedy("protocol", "coco", "if every object is labelled"),
            Remedy("as_given", True, "if each image is labelled only for the classes that have a box in it"),
            where=sides.truth.name,
        )
    own = _own_suspicions(sides, as_read, placement, options, matches)
    sure = [suspicion.message for suspicion in own if suspicion.is_sure]
    if refusal := _ask_the_labels(sides, placement, options, matches) or next(iter(sure), None):
        if options.on_suspicion == "refuse":
            raise InputError([refusal])
        warnings.warn(str(refusal.without_remedies()), stacklevel=2)
        return []
    return [
        Message(f"Scored as read, though in doubt: {message.without_remedies()}", message.remedies)
        for message, _ in own
    ]
