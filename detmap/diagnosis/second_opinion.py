"""When the detections find little, ask the labels whether another reading of the input finds much more.

No other reading is ever adopted: it becomes a refusal, with the option that selects it.
"""

import contextlib
from collections.abc import Iterator, Sequence

import numpy as np

from detmap.base.errors import InputError
from detmap.base.messages import Message
from detmap.data.detections import Detections
from detmap.data.ground_truth import GroundTruth
from detmap.diagnosis.box_readings import axis_opinions, prediction_opinions, truth_opinions
from detmap.diagnosis.conventions import Rival
from detmap.diagnosis.id_readings import class_opinions, image_opinions
from detmap.diagnosis.sample import FEWEST_OBJECTS, is_beyond_chance
from detmap.diagnosis.trial_set import Opinion, TrialSet
from detmap.joining.placement import Choices, Placement, place

_COMPARABLE = 0.8
_NEAR_TIE = 0.99  # of two readings that fit alike, the one that was tried first is the plainer


def _rival_opinions(trial: TrialSet, rivals: Sequence[Rival], are_likely: bool) -> Iterator[Opinion]:
    """Where the source itself gives cause to think of a rival, that only has to fit clearly better."""
    given = trial.given
    for rival in rivals:
        with contextlib.suppress(InputError):  # then these predictions are not for it
            truth = rival.truth()
            placement = place(truth, trial.detections, trial.choices, 1)
            other = TrialSet(truth, trial.detections, placement, trial.choices, np.arange(len(truth.images)))
            tally, before = other.given, given.scaled_to(other.given.objects)
            fits_better = are_likely and tally.merit > 1.05 * before.merit
            if (fits_better and is_beyond_chance(tally.tight, before.tight * 0.8)) or (
                tally.beats(given) and tally.beats(given, other.by_chance(other.found, other.objects, other.placing))
            ):
                yield Opinion(tally, rival.words, (rival.remedy,), trial.truth.name)


def second_opinion(
    truth: GroundTruth,
    found: Detections,
    placement: Placement,
    choices: Choices,
    images: np.ndarray,
    other_score_column: str | None,
    rivals: Sequence[Rival],
    other_splits: Sequence[Rival],
) -> Message | None:
    """The refusal, if one is due. `images` are those that are scored."""
    trial = TrialSet(truth, found, placement, choices, images)
    if trial.given.objects < FEWEST_OBJECTS:
        return None
    opinions = list(_rival_opinions(trial, rivals, are_likely=True))
    opinions += class_opinions(trial)
    if not trial.given.is_good:
        opinions += [*prediction_opinions(trial, other_score_column), *truth_opinions(trial), *image_opinions(trial)]
        opinions += axis_opinions(trial)
    if not opinions and trial.given.loose < trial.given.objects / 2:  # another split takes long to read
        opinions += _rival_opinions(trial, other_splits, are_likely=False)
    if not opinions:
        return None
    most = max(opinion.tally.loose / opinion.tally.objects for opinion in opinions)
    opinions = [opinion for opinion in opinions if opinion.tally.loose >= _COMPARABLE * most * opinion.tally.objects]
    first = max(opinion.precedence for opinion in opinions)
    merits = [opinion.tally.merit / opinion.tally.objects if opinion.precedence == first else 0 for opinion in opinions]
    best = next(opinion for opinion, merit in zip(opinions, merits, strict=True) if merit >= _NEAR_TIE * max(merits))
    return best.message(trial.given)
