"""The one way from two sides to a result: read, place, check, assemble, match, accumulate.

Files, arrays, streams, rankings, leaderboards and the drop-in all come through here.
"""

import warnings
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from detmap.api.options import Options
from detmap.base.errors import InputError
from detmap.base.hints import FilePath, JsonObject
from detmap.base.messages import Message, Note
from detmap.data.detections import Detections
from detmap.data.ground_truth import GroundTruth
from detmap.diagnosis.conventions import suspicion
from detmap.diagnosis.notes import cutoff_notes
from detmap.formats.recognise import read_predictions, read_truth
from detmap.joining.placement import Placement, assemble, place
from detmap.matching.matches import Matches, match_scene
from detmap.results.result import Result

TruthSource: TypeAlias = FilePath | JsonObject | GroundTruth
PredictionSource: TypeAlias = FilePath | JsonObject | Sequence[JsonObject] | Detections


class Sides(NamedTuple):
    truth: GroundTruth
    found: Detections
    placement: Placement | None = None  # from a caller with its own rules for which images and classes are meant


def read(truth: TruthSource, predictions: PredictionSource, options: Options) -> Sides:
    truth = read_truth(truth, options.truth, options.threads)
    return Sides(truth, read_predictions(predictions, truth, options.run, options.threads))


def _checked(sides: Sides, placement: Placement, options: Options) -> list[Note]:
    if options.on_suspicion == "skip" or not (found := suspicion(sides.truth, sides.found, placement.image)):
        return []
    if options.on_suspicion == "warn":
        if found.is_sure:
            warnings.warn(str(found.message.without_remedies()), stacklevel=2)
        return []
    if found.is_sure:
        raise InputError([found.message])
    return [Message(f"Scored as read, though in doubt: {found.message.without_remedies()}", found.message.remedies)]


def match(sides: Sides, options: Options) -> tuple[Matches, list[Note]]:
    """The matches, and notes on how the input was read."""
    truth, found, placement = sides
    placement = placement or place(truth, found, options.choices, options.threads)
    suspicions = _checked(sides, placement, options)
    scene, subset_notes = assemble(truth, found, placement, options.choices)
    matches = match_scene(scene, options.rules.applied(truth.protocol), options.threads)
    notes = [*truth.notes, *found.facts.notes, *suspicions, *placement.notes, *cutoff_notes(found.scores)]
    return matches, notes + subset_notes


def score(sides: Sides, options: Options) -> Result:
    return Result(*match(sides, options))
