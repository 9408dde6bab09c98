"""Suspect labels, thresholds for each class, objects' fates and their plots, on scenes that can be checked on paper."""

import json
import math

import numpy as np
import pytest
from matplotlib.figure import Figure

import detmap
from detmap import InputError, plots
from support import scenes
from support.commands import run
from support.scenes import dataset, results

BOX, FAR = (10, 10, 20, 20), (60, 60, 20, 20)


def axes():
    return Figure().add_subplot()


def shaped(record, geometry):
    x, y, width, height = record["bbox"]
    ring = [x, y, x + width, y, x + width, y + height, x, y + height]
    shapes = {
        "mask": {"segmentation": [ring]},
        "rotated": {"obb": [x + width / 2, y + height / 2, width, height, 0]},
        "keypoints": {"keypoints": [x / 3, y / 3, 2] * 17, "num_keypoints": 17},
    }
    return record | shapes.get(geometry, {})


@pytest.mark.parametrize("geometry", ["box", "mask", "rotated", "keypoints"])
def test_each_kind_of_mistake_is_named_and_right_labels_are_not(geometry):
    labels = [(1, 1, BOX), (2, 1, BOX), (3, 2, BOX), (4, 1, (18, 10, 20, 20)), (5, 1, BOX), (5, 1, (11, 10, 20, 20))]
    truth = dataset([*labels, (6, 1, (0, 0, 90, 90), {"iscrowd": 1})], range(1, 7), (1, 2))
    found = results([*((image, 1, BOX, 0.9) for image in range(1, 6)), (2, 2, FAR, 0.8)])
    truth["annotations"] = [shaped(record, geometry) for record in truth["annotations"]]
    angles = {"angles": "degrees-cw", "truth_angles": "degrees-cw"} if geometry == "rotated" else {}
    result = detmap.evaluate(
        truth, [shaped(one, geometry) for one in found], geometry=geometry, as_given=True, **angles
    )
    suspects = result.suspect_labels()
    assert {(one.kind, *one[2:7]) for one in suspects} == {
        ("missing", 2, None, 2, None, 5),
        ("wrong class", 3, 2, 1, 2, 2),
        ("loose", 4, 1, None, 3, 3),
        ("duplicate", 5, 1, None, 5, 4),
    }
    assert result.suspect_labels(2) == sorted(suspects, key=lambda one: -one.score)[:2]
    assert [one.kind for one in result.subset([1, 3]).suspect_labels()] == ["wrong class"]
    assert list(result.to_pandas("objects").outcome[:3]) == ["found", "found", "confused"]
    assert plots.image(result, 3, ax=axes()).get_legend().get_texts()[2].get_text() == "missed (1)"


def test_a_habit_of_the_detector_ranks_below_a_rare_complaint():
    found = results([*((image, 1, FAR, 0.95) for image in range(1, 9)), (1, 2, BOX, 0.7)])
    truth = dataset([(2, 1, BOX)], range(1, 9), (1, 2))
    assert detmap.evaluate(truth, found, as_given=True).suspect_labels()[0].suggested_class_id == 2
    assert detmap.evaluate(truth, []).suspect_labels() == []


def two_classes():
    truth = dataset([(1, 1, BOX), (2, 1, BOX), (3, 2, BOX), (4, 2, BOX)], range(1, 5), (1, 2))
    return truth, results([(1, 1, BOX, 0.9), (1, 1, FAR, 0.5), (2, 1, BOX, 0.8), (3, 2, BOX, 0.3)])


def test_thresholds_on_paper():
    result = detmap.evaluate(*two_classes())
    best = result.best_f1_per_class()
    assert (best.confidence, best.tp.tolist(), best.fp.tolist(), best.tuned) == ({1: 0.8, 2: 0.3}, [2, 1], [0, 0], True)
    assert not result.at(best.confidence).tuned
    assert [result.at_recall(recall).confidence for recall in (0.5, 0.6, 0.8)] == [0.8, 0.3, math.inf]
    for wrong in ({1: 0.5}, {"horse": 0.5, "*": 0}, {1: 0.5, "kind 1x": 0.4, 2: 0}, {"*": math.nan}, "1=a", "1=0,1=1"):
        with pytest.raises(InputError):
            detmap.evaluate(*two_classes(), conf=wrong)


@pytest.mark.parametrize("seed", range(4))
def test_a_confidence_for_each_class_equals_filtering_the_detections(seed):
    truth, found = scenes.natural(seed)
    least = {entry["id"]: 0.2 * place for place, entry in enumerate(truth["categories"])}
    result = detmap.evaluate(truth, found, conf=least)
    filtered = detmap.evaluate(truth, [one for one in found if one["score"] >= least[one["category_id"]]], conf=0)
    assert np.array_equal(result.point.confusion, filtered.point.confusion)
    assert result.per_image() == filtered.per_image()
    assert (result.to_pandas("objects").outcome == "found").sum() == result.point.tp.sum()


@pytest.mark.parametrize(
    ("option", "value", "tuned", "recall"),
    [
        ("--conf", "kind 1x=0.85,*=0", False, 0.5),
        ("--conf", "per-class", True, 0.75),
        ("--conf", "0.85", False, 0.25),
        ("--at-recall", "0.6", True, 0.75),
        ("--at-precision", "1", True, 0.5),
    ],
)
def test_the_command_marks_what_was_tuned(tmp_path, option, value, tuned, recall):
    paths = tmp_path / "truth.json", tmp_path / "found.json"
    for path, content in zip(paths, two_classes(), strict=True):
        path.write_text(json.dumps(content))
    point = json.loads(run("eval", *paths, option, value, "--json").stdout)["point"]
    assert (point["tuned"], point["micro_recall"]) == (tuned, recall)
    assert ("tuned on this data" in run("eval", *paths, option, value).stdout) == tuned


def test_a_low_macro_precision_without_false_positives_is_explained():
    result = detmap.evaluate(*two_classes(), conf=0.85)
    assert "the 1 of 2 with no detection" in str(result)
    objects = result.to_pandas("objects")
    assert list(objects.outcome) == ["found", "low score", "low score", "missed"]
    assert list(objects.detection) == [0, 2, 3, -1]


def test_two_results_share_axes():
    result, ax = detmap.evaluate(*two_classes()), axes()
    for label in ("_old", "new"):
        plots.pr_curves(result, "kind 2x", ax=ax, label=label)
    assert [text.get_text() for text in ax.get_legend().get_texts()][1::2] == ["_old: kind 2x", "new: kind 2x"]
    assert [line.get_linestyle() for line in ax.lines] == ["-", "-", "--", "--"]


def test_long_names_stay_distinct_and_the_most_confused_pair_is_shown():
    pairs = [(1, 2)] * 3 + [(true, predicted) for true in (3, 4, 5) for predicted in (3, 4, 5) if true != predicted] * 2
    truth = dataset([(image, true, BOX) for image, (true, _) in enumerate(pairs)], range(len(pairs)), range(1, 6))
    for entry in truth["categories"]:
        entry["name"] = f"a long name that starts alike, number {entry['id']}, and that ends alike"
    found = results([(image, predicted, BOX, 0.9) for image, (_, predicted) in enumerate(pairs)])
    ax = plots.confusion_matrix(detmap.evaluate(truth, found, as_given=True), 0.5, most=2, ax=axes())
    first, second, *_ = (text.get_text() for text in ax.get_yticklabels())
    assert " 1," in first and " 2," in second
