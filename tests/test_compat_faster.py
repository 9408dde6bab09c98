"""faster-coco-eval's classes, on scenes that can be worked out on paper."""

import copy
import pickle

import numpy as np
import pytest

from detmap import InputError
from detmap.compat.faster_coco_eval import COCO, COCOeval_faster
from support import scenes

HERE, THERE = (0, 0, 10, 10), (50, 50, 10, 10)


def evaluation_of(truth, found, **options):
    coco = COCO(truth)
    return COCOeval_faster(coco, coco.loadRes(found), "bbox", **options)


def test_ap_uses_the_largest_cap():
    lines, truth = [], scenes.dataset([(1, 1, HERE)])
    found = scenes.results([(1, 1, THERE, 0.9)] * 199 + [(1, 1, HERE, 0.1)])
    evaluation = evaluation_of(truth, found, print_function=lines.append, ranges={"dot": [0, 50], "spot": [50, 1e10]})
    evaluation.params.maxDets = [100, 300]
    evaluation.run()
    named = {key: evaluation.stats_as_dict[key] for key in ("AP_all", "AP_dot", "AP_spot", "AR_100", "AR_300")}
    assert named == pytest.approx({"AP_all": 1 / 200, "AP_dot": -1, "AP_spot": 1 / 200, "AR_100": 0, "AR_300": 1})
    assert lines[0].endswith("maxDets=300 ] = 0.005")


@pytest.mark.parametrize("separate_eval", [False, True])
@pytest.mark.parametrize(
    ("lists", "expected"),
    [({}, 1), ({"neg_category_ids": [1]}, 0.5), ({"neg_category_ids": [1], "not_exhaustive_category_ids": [1]}, 1)],
)
def test_lvis_style_counts_a_false_positive_only_where_the_class_is_verified(lists, expected, separate_eval):
    truth = scenes.dataset([(1, 1, HERE)], images=(1, 2))
    truth["images"][1] |= lists
    truth["categories"][0]["frequency"] = "c"
    found = scenes.results([(2, 1, HERE, 0.9), (1, 1, HERE, 0.5)])
    evaluation = evaluation_of(truth, found, lvis_style=True, separate_eval=separate_eval)
    evaluation.evaluate()
    evaluation._evalImgs_cpp = list(evaluation._evalImgs_cpp)
    evaluation.accumulate()
    evaluation.summarize()
    assert [evaluation.stats_as_dict[key] for key in ("APr", "APc", "APf")] == pytest.approx([-1, expected, -1])


def test_lvis_style_refuses_labels_without_frequencies_and_pooled_classes():
    evaluation = evaluation_of(scenes.dataset([(1, 1, HERE)]), scenes.results([(1, 1, HERE, 1)]), lvis_style=True)
    with pytest.raises(InputError, match="frequency"):
        evaluation.run()
    evaluation.params.useCats = 0
    with pytest.raises(InputError, match="useCats"):
        evaluation.run()


@pytest.mark.parametrize("batches", [[[1, 3], [2, 1]], [[3], [3, 2], [1, 2]]])
def test_an_image_that_a_sampler_repeats_counts_once(batches):
    truth = scenes.dataset([(1, 1, HERE), (2, 1, HERE)], images=(1, 2, 3))
    evaluation, grids = evaluation_of(truth, scenes.results([(1, 1, HERE, 0.9)]), separate_eval=True), []
    for evaluation.params.imgIds in batches:
        evaluation.evaluate()
        grids.append(np.array(evaluation._evalImgs_cpp).reshape(1, 4, -1))
    evaluation.params.imgIds = [1, 2, 3]
    evaluation._paramsEval = copy.deepcopy(evaluation.params)
    evaluation._evalImgs_cpp = np.concatenate(grids, axis=2).ravel().tolist()
    evaluation.accumulate()
    evaluation.summarize()
    assert evaluation.stats[[0, 8]] == pytest.approx([51 / 101, 0.5])


def in_batches(evaluation, batches, read=()):
    """Join the batches' entries as a training loop does. Those numbered in `read` give dicts."""
    grids = []
    for number, evaluation.params.imgIds in enumerate(batches):
        evaluation.evaluate()
        entries = evaluation.evalImgs if number in read else evaluation._evalImgs_cpp
        grids.append(np.array(entries).reshape(-1, 4, len(evaluation.params.imgIds)))
    evaluation.params.imgIds = sorted({image for batch in batches for image in batch})
    evaluation._paramsEval = copy.deepcopy(evaluation.params)
    evaluation._evalImgs_cpp = np.concatenate(pickle.loads(pickle.dumps(grids)), axis=2).ravel().tolist()


@pytest.mark.parametrize("read", [(), (0,), (1,)])
@pytest.mark.parametrize("by_class", [0, 1])
@pytest.mark.parametrize("later", [{}, {"areaRng": [[0, 32**2]]}, {"maxDets": [2]}])
def test_batches_give_the_arrays_of_one_evaluation(read, by_class, later):
    whole, batched = (evaluation_of(*scenes.natural(0, crowds=0.1), separate_eval=True) for _ in range(2))
    whole.params.useCats = batched.params.useCats = by_class
    images = whole.params.imgIds
    whole.evaluate()
    in_batches(batched, [images[:3], images[2:]], read)
    for evaluation in (whole, batched):
        vars(evaluation.params).update(later)
        evaluation.accumulate()
    assert whole.eval["precision"].max() > 0
    for key in ("precision", "recall", "scores"):
        np.testing.assert_array_equal(batched.eval[key], whole.eval[key])


def test_a_batch_leaves_one_object_for_each_image():
    evaluation = evaluation_of(*scenes.natural(0), separate_eval=True)
    evaluation.evaluate()
    assert len(set(map(id, evaluation._evalImgs_cpp))) == len(evaluation.params.imgIds)


def test_opaque_entries_of_other_classes_are_refused():
    evaluation = evaluation_of(*scenes.natural(0), separate_eval=True)
    in_batches(evaluation, [evaluation.params.imgIds])
    del evaluation.params.catIds[0], evaluation._paramsEval.catIds[0]
    with pytest.raises(InputError, match="Join batches by image"):
        evaluation.accumulate()


@pytest.mark.parametrize("read", [lambda own: own, dict, copy.deepcopy, lambda own: {**own}, lambda own: {} | own])
def test_the_scores_are_there_however_eval_is_read(read):
    found = scenes.results([(1, 1, HERE, 0.75)])
    evaluation = evaluation_of(scenes.dataset([(1, 1, HERE)]), found)
    evaluation.run()
    assert read(evaluation.eval)["scores"][0, :, 0, 0, -1].tolist() == [0.75] * 101
