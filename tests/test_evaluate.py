"""Scenes small enough to work out on paper, and the forms that arrays come in."""

import copy
import json
import math
import pickle

import numpy as np
import pytest

import detmap
from detmap import InputError
from support.scenes import corners, dataset, natural, results, same_figures

BOX, FAR = (0, 0, 10, 10), (50, 50, 10, 10)
ONE = dataset([(1, 1, BOX)])


def arrays(rows, **changes):
    columns = {"image_ids": "image_id", "class_ids": "category_id", "boxes": "bbox", "scores": "score"}
    return {name: np.array([row[key] for row in rows]) for name, key in columns.items() if key in rows[0]} | changes


def test_a_hit_a_miss_and_a_hit():
    found = results([(1, 1, BOX, 0.9), (1, 1, (20, 20, 5, 5), 0.8), (1, 1, FAR, 0.7)])
    result = detmap.evaluate(dataset([(1, 1, BOX), (1, 1, FAR)]), found)
    assert result.map == pytest.approx((51 + 50 * 2 / 3) / 101)
    assert (result.stats["AR1"], result.stats["AR100"]) == (0.5, 1)
    assert math.isnan(result.stats["APl"])


def test_iou_of_three_quarters_counts_at_six_thresholds():
    result = detmap.evaluate(ONE, results([(1, 1, (0, 0, 10, 7.5), 1)]))
    assert (result.map, result.map75) == pytest.approx((0.6, 1))


def test_annotation_ids_play_no_part():
    truth = dataset([(1, 1, BOX, {"id": 0}), (1, 1, FAR, {"id": 0})])
    assert detmap.evaluate(truth, results([(1, 1, BOX, 1), (1, 1, FAR, 1)])).map == pytest.approx(1)


def test_no_detections_score_zero_and_no_objects_are_undefined():
    assert detmap.evaluate(ONE, []).map == 0
    nothing = detmap.evaluate(dataset([]), results([(1, 1, BOX, 1)]))
    assert math.isnan(nothing.map) and "no objects" in nothing.notes[0]
    assert json.loads(json.dumps(nothing.to_dict(), allow_nan=False))["stats"]["AP"] is None
    assert "mAP" in str(detmap.evaluate(dataset([], images=(), classes=()), []))


def test_ap_uses_the_largest_cap_and_a_cap_that_cuts_objects_off_is_noted():
    boxes = [(3 * place, 0, 2, 2) for place in range(130)]
    truth, found = dataset([(1, 1, box) for box in boxes], size=(400, 9)), results((1, 1, box, 0.5) for box in boxes)
    assert "max_dets=" in detmap.evaluate(truth, found).notes[0]
    raised = detmap.evaluate(truth, found, max_dets="1,10,300")
    assert (raised.map, raised.stats["AR300"], "cap" in str(raised.notes)) == (pytest.approx(1), 1, False)


def test_ties_go_by_integer_ids_and_then_by_string_ids_as_text():
    for first, second in ((9, 10), ("10", "9"), (5, "1a")):
        truth = dataset([(second, 1, BOX)], images=(second, first))
        assert detmap.evaluate(truth, results([(second, 1, BOX, 0.5), (first, 1, BOX, 0.5)])).map == 0.5


@pytest.mark.parametrize(
    "disguise",
    [
        lambda array: array.astype(array.dtype.newbyteorder()),
        lambda array: array.repeat(2, axis=0)[::2],
        lambda array: array[::-1].copy()[::-1],
        np.asfortranarray,
        lambda array: np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape),
        lambda array: array.astype(np.float32),
        lambda array: array.astype(np.longdouble),
        lambda array: array.astype(object),
        np.ndarray.tolist,
    ],
    ids=[
        "byte-swapped",
        "strided",
        "reversed",
        "Fortran",
        "unaligned and read-only",
        "float32",
        "long double",
        "object",
        "list",
    ],
)
def test_any_array_layout_gives_the_same_result(disguise):
    truth, found = natural(1, whole=True)
    sides = [
        {name: disguise(column) for name, column in arrays(rows).items()} for rows in (truth["annotations"], found)
    ]
    result = detmap.evaluate(detmap.GroundTruth(**sides[0], images=range(1, 13)), detmap.Detections(**sides[1]))
    assert same_figures(result, detmap.evaluate(truth, found))


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "float16"])
def test_small_dtypes_do_not_overflow(dtype):
    found = detmap.Detections(image_ids=[1], class_ids=[1], boxes=np.array([[100, 100, 120, 120]], dtype), scores=[1])
    assert detmap.evaluate(dataset([(1, 1, (100, 100, 120, 120))]), found).map == pytest.approx(1)


def test_every_box_format_gives_the_same_result():
    truth, found = natural(2)
    xywh, expected = arrays(found)["boxes"], detmap.evaluate(truth, found)
    layouts = {
        "xywh": xywh,
        "xyxy": np.array(list(map(corners, xywh))),
        "cxcywh": np.hstack([xywh[:, :2] + xywh[:, 2:] / 2, xywh[:, 2:]]),
    }
    for name, boxes in layouts.items():
        for suffix, scale in (("", 1), ("n", np.array([640, 480] * 2))):
            result = detmap.evaluate(
                truth, detmap.Detections(**arrays(found, boxes=boxes / scale), box_format=name + suffix)
            )
            assert result.stats == pytest.approx(expected.stats)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"boxes": np.zeros((2, 5))}, r"shape \(2, 5\)"),
        ({"boxes": np.zeros((1, 2, 4))}, "shape"),
        ({"boxes": [[0, 0, 1, 1], [0, 0, 1]]}, "equal rows"),
        ({"boxes": [["0", "0", "1", "1"]] * 2}, "numbers"),
        ({"boxes": np.zeros((2, 4), complex)}, "numbers"),
        ({"boxes": [BOX, (0, 0, -1, 1)]}, "row 1.*negative"),
        ({"boxes": [BOX, (0, 0, 1e300, 1)]}, "limit"),
        ({"boxes": np.ma.masked_equal([BOX, FAR], 50)}, "masked"),
        ({"scores": [1]}, "one value for each"),
        ({"scores": [1, np.inf]}, "row 1.*finite"),
        ({"image_ids": [1, 1.5]}, "row 1.*whole number"),
        ({"class_ids": [1, None]}, "whole number"),
        ({"class_ids": np.array([1, np.nan])}, "whole number"),
        ({"box_format": "tlbr"}, "unknown"),
    ],
)
def test_bad_arrays_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        detmap.Detections(**{"image_ids": [1, 1], "class_ids": [1, 1], "boxes": [BOX, FAR], "scores": [1, 1]} | change)


@pytest.mark.parametrize(
    "option",
    [
        {"iou": 50},
        {"iou": []},
        {"iou": "0.5:0.9:0.3"},
        {"max_dets": 0},
        {"max_dets": 1.5},
        {"sizes": {"a": (9, 1)}},
        {"threads": 0},
        {"protocol": "kitti"},
        {"conf": math.nan},
        {"conf": [0.1, 0.2]},
        {"images": [5]},
        {"classes": ["cat"]},
        {"class_map": "sideways"},
        {"split": "val"},
    ],
    ids=str,
)
def test_bad_options_are_refused(option):
    with pytest.raises(InputError):
        detmap.evaluate(ONE, results([(1, 1, BOX, 1)]), **option)


def test_arguments_are_neither_changed_nor_kept(capsys):
    truth, found = natural(3)
    before, columns = copy.deepcopy((truth, found)), arrays(found)
    expected, detections = detmap.evaluate(truth, found), detmap.Detections(**columns)
    for column in columns.values():
        column[:] = 0
    assert same_figures(detmap.evaluate(truth, detections), expected)
    assert (truth, found) == before and capsys.readouterr() == ("", "")
    assert not detections.boxes.flags.writeable


def test_ground_truth_and_results_pickle(fixtures):
    truth = pickle.loads(pickle.dumps(detmap.load_ground_truth(fixtures / "coco/truth.json")))
    result = detmap.evaluate(truth, fixtures / "coco/predictions.json")
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()


def test_without_a_class_list_a_class_may_be_only_predicted():
    truth = detmap.GroundTruth(image_ids=[1], class_ids=[5], boxes=[BOX])
    result = detmap.evaluate(truth, results([(1, 2, BOX, 0.9), (1, 5, BOX, 0.5)]))
    assert (result.map, result.class_ids, result.at(0).fp.tolist()) == (pytest.approx(1), [2, 5], [1, 0])
