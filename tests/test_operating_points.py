import math

import numpy as np
import pytest
from hypothesis import given, settings

import detmap
from detmap import InputError
from support import scenes
from support.reference import run_pycocotools
from support.scenes import dataset, results


@given(seed=scenes.seeds)
@settings(max_examples=25)
def test_counts_equal_those_in_pycocotools_matches(seed):
    truth, found = scenes.awkward(seed)
    result, confidence = detmap.evaluate(truth, found, box_format="xywh"), found[0]["score"]
    for iou in (0.5, 0.75, 0.31):  # the last is not among the result's thresholds
        expected = {label: np.zeros(3, int) for label in result.class_ids}
        for entry in filter(
            None, run_pycocotools(truth, found, iouThrs=np.array([iou]), areaRng=[[0, 1e10]], maxDets=[100]).evalImgs
        ):
            kept = (np.array(entry["dtScores"]) >= confidence) & ~entry["dtIgnore"][0].astype(bool)
            tp = np.count_nonzero(entry["dtMatches"][0][kept])
            expected[entry["category_id"]] += [tp, kept.sum() - tp, np.count_nonzero(entry["gtIgnore"] == 0) - tp]
        point = result.at(confidence, iou)
        assert np.array_equal(np.column_stack([point.tp, point.fp, point.fn]), list(expected.values()))


@given(seed=scenes.seeds)
@settings(max_examples=25)
def test_the_confusion_matrix_agrees_with_precision_and_recall(seed):
    truth, found = scenes.awkward(seed)
    for protocol in [*scenes.BOX_PROTOCOLS, "ultralytics-8.3"]:
        point = detmap.evaluate(truth, found, protocol=protocol, as_given=True).at(found[0]["score"])
        matrix = point.confusion
        assert matrix.min() >= 0 and matrix.diagonal().tolist() == [*point.tp, 0]
        assert np.array_equal(matrix.sum(axis=0)[:-1], point.tp + point.fp)
        assert np.array_equal(matrix.sum(axis=1)[:-1], point.tp + point.fn)


@given(seed=scenes.seeds)
def test_no_threshold_beats_the_best_f1(seed):
    truth, found = scenes.awkward(seed, crowds=0)
    result = detmap.evaluate(truth, found, box_format="xywh")
    every = result.at([math.inf, *(row["score"] for row in found)])
    assert result.best_f1().macro_f1 == pytest.approx(every.macro_f1.max())
    assert result.best_f1(average="micro").micro_f1 == pytest.approx(every.micro_f1.max())
    for place in np.flatnonzero(every.averaged):
        assert result.best_f1(result.class_ids[place]).f1[place] == every.f1[:, place].max()


def test_a_wrong_class_is_confused_and_the_rest_is_background():
    truth = dataset([(1, 1, (0, 0, 9, 9)), (1, 1, (20, 0, 9, 9)), (1, 2, (40, 0, 9, 9))], classes=(1, 2))
    found = results([(1, 1, (0, 0, 9, 9), 0.9), (1, 2, (20, 0, 9, 9), 0.8), (1, 1, (60, 0, 9, 9), 0.7)])
    assert detmap.evaluate(truth, found).at(0.5).confusion.tolist() == [[1, 1, 0], [0, 0, 1], [1, 0, 0]]


def test_break_even_is_not_the_best_f1():
    verdicts = [1, 1, 0, 0, 1]  # of four objects
    found = results((1, 1, (20 * place, 50 - 50 * hit, 9, 9), (9 - place) / 10) for place, hit in enumerate(verdicts))
    result = detmap.evaluate(dataset([(1, 1, (x, 0, 9, 9)) for x in (0, 20, 80, 90)]), found)
    even, curve = result.break_even(), result.curve(1)
    assert (even.confidence, even.micro_precision, even.micro_recall) == (0.6, 0.5, 0.5)
    assert (result.best_f1().confidence, result.best_f1().macro_f1) == (0.8, pytest.approx(2 / 3))
    assert curve.precision == pytest.approx([1, 1, 2 / 3, 0.5, 0.6]) and curve.interpolated == pytest.approx(
        [1, 1, 1, 1, 0.6]
    )
    assert [result.at_precision(wanted).micro_recall for wanted in (0.9, 0.6)] == [0.5, 0.75]


def test_conf_sets_the_printed_point_and_leaves_ap_alone():
    truth, found = scenes.natural(8)
    result, plain = detmap.evaluate(truth, found, conf=0.9), detmap.evaluate(truth, found)
    assert result.stats == plain.stats and result.to_dict()["point"]["macro_f1"] == plain.at(0.9).macro_f1


def test_classification_on_paper():
    scored = detmap.classification(["cat", "cat", "dog", "fox"], ["cat", "dog", "dog", "dog"])
    assert [counts.tolist() for counts in (scored.tp, scored.fp, scored.fn, scored.tn)] == [
        [1, 1, 0],
        [0, 2, 0],
        [1, 0, 1],
        [2, 1, 3],
    ]
    assert (scored.accuracy, scored.micro_f1, scored.macro_precision) == pytest.approx((0.5, 0.5, (1 + 1 / 3) / 3))
    assert detmap.classification([True, False, True], [True, True, False], [0.9, 0.8, 0.1]).ap[1] == pytest.approx(
        (1 + 2 / 3) / 2
    )


@pytest.mark.parametrize(
    "arguments",
    [
        ([1, 2], [1]),
        ([1, 2], ["1", "2"]),
        ([0, 1], [0.2, 0.9]),
        ([0, 1, 2], [0, 1, 2], [0.1, 0.2, 0.3]),
        ([[1, 0]], [[1, 0]]),
    ],
)
def test_classification_refuses_what_it_would_misread(arguments):
    with pytest.raises(InputError):
        detmap.classification(*arguments)
