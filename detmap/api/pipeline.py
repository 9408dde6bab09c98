"""The one way from two sides to a result: place, assemble, match, check, accumulate.

Files, arrays, streams, rankings, leaderboards and the drop-in all come through here.
"""

from detmap.api.checking import check, in_plain_units
from detmap.api.options import Options
from detmap.api.sources import Sides
from detmap.base.errors import InputError
from detmap.base.messages import Note
from detmap.data.detections import NO_SCORES
from detmap.diagnosis.notes import unscored_shape_notes
from detmap.geometry import geometry_named
from detmap.joining.placement import assemble, place
from detmap.matching.matches import Matches, match_scene
from detmap.matching.overlap_order import best_overlap_first
from detmap.results.result import Result
from detmap.results.unranked import result_of


def match(sides: Sides, options: Options) -> tuple[Matches, list[Note]]:
    """The matches, and notes on how the input was read."""
    choices, threads = options.choices, options.threads
    protocol = options.rules.applied(sides.truth.protocol, sides.found.geometry)
    if protocol.ranked and len(sides.found) and not sides.found.has_scores:
        raise InputError("there are no scores to rank by.", NO_SCORES, where=sides.found.origin.name)
    geometry, sides = geometry_named(protocol.geometry), in_plain_units(sides, options, protocol)
    truth = geometry.truth_for(sides.truth, protocol, threads)
    protocol = geometry.settled(protocol, truth)
    placement = sides.placement or place(truth, sides.found, choices, threads)
    found = geometry.detections_for(sides.found, truth, placement.image, choices.frame, protocol, threads)
    if found.shapes is not None:  # they are in their images' own pixels now
        options = options._replace(choices=choices._replace(frame=None))
    scene, subset_notes = assemble(truth, found, placement, options.choices)
    if not protocol.ranked:
        scene = best_overlap_first(scene, protocol, threads)
    matches = match_scene(scene, protocol, threads)
    doubts = check(sides._replace(truth=truth, found=found), sides.found, placement, options, matches)
    unscored = [] if options.rules.geometry else unscored_shape_notes(truth, found)
    return matches, [*truth.notes, *found.facts.notes, *doubts, *placement.notes, *subset_notes, *unscored]


def score(sides: Sides, options: Options) -> Result:
    return result_of(*match(sides, options))
