"""The one way from two sides to a result: read, place, assemble, match, check, accumulate.

Files, arrays, streams, rankings, leaderboards and the drop-in all come through here.
"""

from detmap.api.checking import check
from detmap.api.options import Options
from detmap.api.sources import LoadedTruth, PredictionSource, Sides, TruthSource
from detmap.base.messages import Note
from detmap.joining.placement import assemble, place
from detmap.matching.matches import Matches, match_scene
from detmap.results.result import Result


def read(truth: TruthSource, predictions: PredictionSource, options: Options) -> Sides:
    return LoadedTruth.read(truth, options).against(predictions)


def match(sides: Sides, options: Options) -> tuple[Matches, list[Note]]:
    """The matches, and notes on how the input was read."""
    truth, found = sides.truth, sides.found
    placement = sides.placement or place(truth, found, options.choices, options.threads)
    scene, subset_notes = assemble(truth, found, placement, options.choices)
    matches = match_scene(scene, options.rules.applied(truth.protocol), options.threads)
    doubts = check(sides, placement, options, matches)
    return matches, [*truth.notes, *found.facts.notes, *doubts, *placement.notes, *subset_notes]


def score(sides: Sides, options: Options) -> Result:
    return Result(*match(sides, options))
