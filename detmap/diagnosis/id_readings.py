"""Other readings of the ids: classes in another order, and images by position, offset or stem."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from detmap.base.errors import shown
from detmap.base.hints import Id
from detmap.base.messages import Remedy
from detmap.data.ids import Ids, in_order
from detmap.diagnosis.sample import Tally, is_beyond_chance, overlaps_of, tally_of
from detmap.diagnosis.trial_set import Opinion, TrialSet
from detmap.joining.class_maps import NAMES_FILE, is_numbered, keyword_reading
from detmap.joining.images import FileIndex
from detmap.kernels.overlap.trial import LOOSE

_CLASS_MAPS = {
    "coco80-to-91": "With COCO's 80 class indices read as its 91 ids,",
    "coco91-to-80": "With COCO's 91 class ids read as its 80 indices,",
    "0": "With the class numbers as written,",
    "+1": "With 1 added to each class number,",
    "-1": "With 1 taken from each class number,",
    "position": "With class n read as the n-th class of the ground truth,",
    "position-from-1": "With class n read as the n-th class of the ground truth, counted from 1,",
}
_AGREEMENT = 0.75  # of paired boxes. True renumberings reach 86% or more, and weak detectors 57%
_IMAGES_FOR_A_MAP = 5000


class Pairs:
    """The objects that some detection lies on, whatever its class."""

    def __init__(self, trial: TrialSet) -> None:
        classes, any_class = trial.detections.classes, np.full_like(trial.objects.label, -1)
        overlaps, partners = overlaps_of(trial.found, trial.objects._replace(label=any_class), trial.placing)
        paired = partners[overlaps >= LOOSE]
        self.true = trial.objects.label[overlaps >= LOOSE]
        self.as_read = trial.found.label[paired]
        self.codes, self.written = Ids(classes.values[trial.picked.rows], classes.vocabulary).coded()
        self.votes = Counter(zip((self.written[code] for code in self.codes[paired]), self.true.tolist(), strict=True))

    def likeliest_map(self) -> dict[Id, int]:
        """One to one, from each predicted class to a position. The commonest pairs choose first."""
        table, taken = dict[Id, int](), set[int]()
        for (value, label), _ in self.votes.most_common():
            if value not in table and label not in taken:
                table[value] = label
                taken.add(label)
        return table


def _under_map(trial: TrialSet, pairs: Pairs, table: dict[Id, int]) -> Tally:
    label = np.array([table.get(value, -1) for value in pairs.written], np.int32)[pairs.codes]
    return tally_of(trial.found._replace(label=label), trial.objects, trial.placing)


def _is_renumbering(pairs: Pairs, table: dict[Id, int], is_fitted: bool) -> bool:
    """Whether a map explains the paired boxes, for many classes that the given reading has wrong.

    A map that was fitted to these pairs gets no credit for the first pair of each class.
    """
    credit = 1 if is_fitted else 0
    agreeing = {
        label: pairs.votes[value, label] - credit for value, label in table.items() if pairs.votes[value, label]
    }
    right_as_read = Counter(pairs.true[pairs.true == pairs.as_read].tolist())
    mended = [label for label, count in agreeing.items() if count > 2 * right_as_read[label]]
    return (
        sum(agreeing.values()) >= _AGREEMENT * (len(pairs.true) - credit * len(agreeing))
        and 3 * len(mended) >= len(agreeing)
        and is_beyond_chance(sum(map(agreeing.__getitem__, mended)), sum(map(right_as_read.__getitem__, mended)))
        and len(mended) > 1
    )


def _fitted_remedy(trial: TrialSet) -> tuple[Remedy, str]:
    """The map itself if the labels settle it for every predicted class; else some of it, as examples."""
    larger = TrialSet(trial.truth, trial.detections, trial.placement, trial.choices, trial.among, _IMAGES_FOR_A_MAP)
    pairs, classes = Pairs(larger), trial.truth.classes
    totals = Counter[Id]()
    for (value, _), count in pairs.votes.items():
        totals[value] += count
    sure = {
        value: label
        for value, label in pairs.likeliest_map().items()
        if pairs.votes[value, label] >= 2 and 2 * pairs.votes[value, label] > totals[value]
    }
    examples = ", ".join(f"{shown(value)} on {shown(classes.name(label))}" for value, label in list(sure.items())[:3])
    typed = ",".join(f"{value}={classes.ids[sure[value]]}" for value in in_order(sure))
    is_whole = set(trial.detections.classes.coded()[1]) <= sure.keys() and typed.count(",") == len(sure) - 1
    return Remedy("class_map", typed) if is_whole else NAMES_FILE, f"The predicted classes lie so: {examples}."


def class_opinions(trial: TrialSet) -> Iterator[Opinion]:
    if trial.choices.class_agnostic:
        return
    pairs, truth, where = Pairs(trial), trial.truth, trial.detections.origin.name
    if 3 * len(pairs.true) < trial.given.objects or len(pairs.true) < 1.2 * trial.given.loose:
        return
    fitted = pairs.likeliest_map()
    fitted_tally = _under_map(trial, pairs, fitted)
    for word, words in _CLASS_MAPS.items() if truth.kind != "named" and is_numbered(pairs.written) else ():
        translate = keyword_reading(word, truth).translate
        meant = {value: translate(value) for value in trial.detections.classes.coded()[1]}
        table = {value: -1 if other is None else truth.classes.position(other) for value, other in meant.items()}
        tally = _under_map(trial, pairs, table)
        # A map that is right for only some classes would lead to a wrong score.
        is_whole = tally.loose >= 0.95 * fitted_tally.loose and (min(table.values()) >= 0 or not truth.lists_classes)
        if is_whole and _is_renumbering(pairs, table, is_fitted=False):
            yield Opinion(tally, words, (Remedy("class_map", word),), where)
            return
    if _is_renumbering(pairs, fitted, is_fitted=True):
        remedy, advice = _fitted_remedy(trial)
        yield Opinion(fitted_tally, "With the classes in another order,", (remedy,), where, advice)


def _image_maps(trial: TrialSet) -> Iterator[tuple[str, np.ndarray]]:
    """Ways to take each sampled image for another one."""
    truth, images, count = trial.truth, trial.images, len(trial.truth.images)
    yield "With each one's image taken to be the next,", (images + 1) % count
    yield "With each one's image taken to be the one before,", (images - 1) % count
    ids = [truth.images.ids[image] for image in images.tolist()]
    by_stem = np.array(list(map(FileIndex(truth.images).position, ids)))
    if (by_stem != images).any() and (by_stem >= 0).all():
        yield "With image ids read as file stems, as 7 for 7.jpg,", by_stem
    if not all(isinstance(value, int) and 0 <= value <= count for value in ids):
        return
    orders = {
        "the ground truth's list": list(map(truth.images.position, truth.listed_order["images"])),
        "the order of the file names": sorted(range(count), key=truth.images.name),
    }
    for words, order in orders.items():
        for first in (0, 1):
            others = np.take(order, np.array(ids) - first, mode="wrap")
            yield f"With image ids read as places in {words}, counted from {first},", others


def image_opinions(trial: TrialSet) -> Iterator[Opinion]:
    advice = "Give each detection the id or the file name of its own image."
    for words, others in _image_maps(trial):
        objects = trial.objects_from(trial.sampler.objects_of(others))
        placing = trial.placing_for(trial.truth.image_sizes[others], trial.detections.normalised, trial.choices.frame)
        if tally := trial.if_convincing(trial.found, objects, placing):
            yield Opinion(tally, words, (), trial.detections.origin.name, advice)
