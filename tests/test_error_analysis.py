import numpy as np
import pytest
from hypothesis import given, settings

import detmap
from detmap import InputError
from support import scenes
from support.scenes import dataset, results, same_figures


@pytest.fixture
def one_of_each():
    truth = dataset(
        [
            (1, 1, (0, 0, 10, 10)),
            (1, 1, (20, 0, 10, 10)),
            (1, 1, (40, 0, 10, 10)),
            (1, 1, (60, 0, 10, 10)),
            (1, 2, (80, 0, 10, 10)),
        ],
        classes=(1, 2),
    )
    rows = [
        (1, 1, (0, 80, 10, 10), 0.9),  # background
        (1, 1, (0, 0, 10, 9), 0.8),  # right
        (1, 1, (0, 0, 10, 10), 0.7),  # duplicate
        (1, 1, (20, 0, 10, 3), 0.6),  # location
        (1, 2, (40, 0, 10, 10), 0.5),  # class
        (1, 2, (60, 0, 10, 3), 0.4),  # both, which leaves its object missed
        (1, 2, (80, 0, 10, 10), 0.95),  # right
    ]
    return detmap.evaluate(truth, results(rows), protocol="voc12")


def test_each_kind_of_error_and_its_gain(one_of_each):
    errors = one_of_each.errors()
    assert set(errors.counts.values()) == {1} and errors.map == one_of_each.map50 == (1 / 8 + 1) / 2
    first_class = {
        "class": 0.4 / 4,
        "location": 0.5 / 4,
        "both": 0,
        "duplicate": 0,
        "background": 1 / 8,
        "missed": 1 / 6 - 1 / 8,
    }
    for kind, gain in first_class.items():
        assert (errors.class_gains[kind][0], errors.gains[kind]) == pytest.approx((gain, gain / 2))


def test_the_table_of_detections(one_of_each):
    table = one_of_each.to_pandas("detections")
    assert table["outcome"].tolist() == ["fp", "tp", "fp", "fp", "fp", "fp", "tp"]
    assert table["object"].tolist() == [-1, 0, -1, -1, -1, -1, 4] and table["iou"][1] == 10 / 11
    assert table["error"].dropna().tolist() == ["background", "duplicate", "location", "class", "both"]


@given(seed=scenes.seeds)
@settings(max_examples=25)
def test_a_subset_equals_evaluating_those_images(seed, thread_count):
    truth, found = scenes.awkward(seed)
    images = [image["id"] for image in truth["images"][::2]]
    part = detmap.evaluate(truth, found, box_format="xywh", threads=thread_count).subsets({"half": images})["half"]
    alone = detmap.evaluate(truth, found, box_format="xywh", images=images)
    assert same_figures(part, alone) and part.per_image() == alone.per_image()
    assert part.errors().to_dict() == alone.errors().to_dict()
    assert np.array_equal(part.at(0, 0.4).confusion, alone.at(0, 0.4).confusion)
    assert part.to_pandas("detections").equals(alone.to_pandas("detections"))


def test_per_image_counts_add_up_and_the_worst_come_first():
    result = detmap.evaluate(*scenes.natural(9, crowds=0.1))
    table, point = result.to_pandas("images"), result.point
    assert table[["tp", "fp", "fn"]].sum().tolist() == [point.tp.sum(), point.fp.sum(), point.fn.sum()]
    assert [image.fp + image.fn for image in result.worst_images(3)] == sorted(table.fp + table.fn, reverse=True)[:3]


def test_calibration_on_paper(one_of_each):
    curve = one_of_each.calibration(bins=2)  # one wrong at 0.4; two of six right, at a mean of 4.45 / 6
    assert curve.count.tolist() == [1, 6] and curve.precision == pytest.approx([0, 1 / 3])
    assert curve.ece == pytest.approx((0.4 + 4.45 - 2) / 7)
    with pytest.raises(InputError, match="from 0 to 1"):
        detmap.evaluate(dataset([]), results([(1, 1, (0, 0, 9, 9), 7.5)])).calibration()
