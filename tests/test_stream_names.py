"""String labels, file names and a ground-truth file in a stream, and figures for trackers."""

import pickle
import re

import numpy as np
import pytest

import detmap
from support import scenes
from support.scenes import per_image, same_figures

TRUTH, FOUND = scenes.natural(18, images=10, crowds=0.1, whole=True)


def entry(*labels, **more):
    return {"boxes": [[0, 0, 9, 9]] * len(labels), "labels": list(labels), "scores": [0.9] * len(labels), **more}


def test_string_labels_agree_between_merged_evaluators():
    halves = [detmap.Evaluator(), detmap.Evaluator()]
    halves[0].update([entry("dog"), entry()], [entry("dog"), entry() | {"labels": np.empty(0)}])
    halves[1].update([entry("emu")], [entry("cat", file_name="c.jpg") | {"labels": np.array(["cat"])}])
    result = halves[0].merge(pickle.loads(pickle.dumps(halves[1]))).compute()
    assert result.class_ids == ["cat", "dog", "emu"] and result.map == pytest.approx(0.5)
    assert result.matches.scene.truth.image_paths == [None, None, "c.jpg"]


def test_digits_in_a_string_are_a_name():
    evaluator = detmap.Evaluator()
    evaluator.update([entry("07")], [entry("07")])
    assert evaluator.compute().class_names == ["07"]


def test_numbers_beside_strings_need_names():
    named, unnamed = detmap.Evaluator(class_names=["cat", "dog"]), detmap.Evaluator()
    for evaluator in (named, unnamed):
        evaluator.update([entry(1)], [entry("dog")])
    assert named.compute().map == pytest.approx(1)
    with pytest.raises(detmap.InputError, match="class_names"):
        unnamed.compute()


@pytest.mark.parametrize("count", [4, 10])
def test_a_ground_truth_in_place_of_targets(count):
    predictions, targets = per_image(TRUTH, FOUND)
    ids = [target["image_id"] for target in targets[:count]]
    evaluator = pickle.loads(pickle.dumps(detmap.Evaluator("xywh", ground_truth=TRUTH)))
    evaluator.update(predictions[:count], image_ids=ids)
    assert same_figures(evaluator.compute(), detmap.evaluate(TRUTH, FOUND, images=ids))
    with pytest.raises(detmap.InputError, match="either"):
        evaluator.update(predictions, targets)


def test_flat_keys_are_plain_and_keep_classes_apart():
    names = ["a b", "a/b", "猫", "犬", "../x", "n" * 300, "cat"]
    evaluator = detmap.Evaluator()
    evaluator.update([entry("cat", "stranger")], [entry(*names)])
    flat = evaluator.compute().flat("val/")
    assert all(re.fullmatch(r"val(/[\w-][\w.-]{0,120})+", key, re.ASCII) for key in flat)
    assert {type(value) for value in flat.values()} == {float}
    assert sum(key.startswith("val/class_ap/") for key in flat) == len(names)
    assert (flat["val/class_ap/cat"], flat["val/map"]) == pytest.approx((1, 1 / 7))
