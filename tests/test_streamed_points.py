"""Keypoints and rotated boxes as arrays, in a validation loop and in the constructors."""

import numpy as np
import pytest

import detmap
from detmap import InputError
from detmap.data.dense_masks import masks_from_dense
from support import posed

POSE, SQUARE = np.full((1, 17, 3), 20.0), np.array([[0, 0, 10, 0, 10, 10, 0, 10]])


def score(found, target, **options):
    evaluator = detmap.Evaluator(**options)
    evaluator.update([{"scores": [0.9], "labels": [1]} | found], [{"labels": [1]} | target])
    return evaluator.compute()


@pytest.mark.parametrize("key", ["boxes", "corners"])
@pytest.mark.parametrize("shape", [(1, 8), (1, 4, 2)])
def test_corners_under_either_key(key, shape):
    lower = (SQUARE * np.tile([1, 0.82], 4)).reshape(shape)
    assert score({key: lower}, {key: SQUARE}, geometry="rotated").map == pytest.approx(0.7)


def test_the_angles_are_those_stated():
    found, target = {"boxes": [[50, 50, 60, 10, 30]]}, {"corners": posed.corners([50, 50, 60, 10, np.pi / 6])}
    assert score(found, target, geometry="rotated", angles="degrees-cw").map == pytest.approx(1)
    assert score(found, target, geometry="rotated", angles="degrees-ccw", as_given=True).map == 0


def test_a_normalised_box_scales_a_pose():
    found, rules = {"keypoints": POSE + 3}, {"geometry": "keypoints", "target_box_format": "xyxyn"}
    target = {"keypoints": POSE, "boxes": [[0, 0, 0.5, 0.5]]}
    expected = score(found, {"keypoints": POSE, "area": [0.53 * 100 * 50]}).map
    assert 0 < score(found, target | {"width": 200, "height": 100}, **rules).map == expected < 1
    with pytest.raises(InputError, match="size is needed"):
        score(found, target, **rules)


@pytest.mark.parametrize(
    ("geometry", "found", "target", "cause"),
    [
        ("rotated", {"boxes": [[5, 5, 9, 9, 0]]}, {"boxes": SQUARE}, "five numbers(.|\n)* angles"),
        ("rotated", {"boxes": SQUARE}, {"boxes": [[5, 5, 9, 9, 0]]}, "truth_angles"),
        ("rotated", {"boxes": SQUARE}, {"boxes": [[0, 0, 9, 9]]}, r"shape \(1, 4\)"),
        ("rotated", {"boxes": SQUARE / 20}, {"boxes": SQUARE}, "in pixels"),
        ("rotated", {"boxes": [[0, 0, 9, 9, 9, 0, 0, 9]]}, {"boxes": SQUARE}, r"predictions\[0\].*cross"),
        ("box", {"corners": SQUARE}, {"boxes": [[0, 0, 9, 9]]}, "geometry.*rotated"),
        ("keypoints", {"keypoints": POSE}, {"keypoints": POSE}, "area is 0"),
        ("keypoints", {"keypoints": POSE[:, :5]}, {"keypoints": POSE, "area": [99]}, "5 points"),
        ("keypoints", {"keypoints": POSE[:, :5]}, {"keypoints": POSE[:, :5], "area": [99]}, "sigmas"),
        ("keypoints", {"keypoints": POSE * np.nan}, {"keypoints": POSE, "area": [99]}, "finite"),
        ("keypoints", {"keypoints": POSE}, {"keypoints": POSE[..., :2] * 0, "area": [99]}, "third value"),
    ],
)
def test_a_bad_batch_is_refused_at_once(geometry, found, target, cause):
    evaluator = detmap.Evaluator(geometry=geometry)
    with pytest.raises(InputError, match=cause):
        evaluator.update([{"scores": [0.9], "labels": [1]} | found], [{"labels": [1]} | target])
    assert len(evaluator) == 0


@pytest.mark.parametrize("shapes", [{"keypoints": POSE}, {"corners": SQUARE}])
def test_shapes_that_are_not_scored_get_a_note(shapes):
    box = {"boxes": [[0, 0, 10, 10]]}
    for found, target in ((box | shapes, box | shapes), (box | shapes, box), (box, box | shapes)):
        assert "Boxes were scored" in str(score(found, target).notes)


def test_the_constructors_take_both():
    row = {"image_ids": [1], "class_ids": [1]}
    for shapes in ({"keypoints": POSE}, {"corners": SQUARE}):
        truth, found = detmap.GroundTruth(**row, **shapes, areas=[99]), detmap.Detections(**row, **shapes, scores=[1])
        assert detmap.evaluate(truth, found).map == pytest.approx(1)
    with pytest.raises(InputError, match="keypoints and corners"):
        detmap.GroundTruth(**row, keypoints=POSE, corners=SQUARE)


@pytest.mark.parametrize("order", [(0, 1, 2), (0, 2, 1)])
def test_dense_masks_on_threads_are_pycocotools(order):
    from pycocotools import mask

    random, dense = np.random.default_rng(0), np.zeros((41, 601, 603), np.uint8).transpose(order)
    for row, y, x in random.integers(0, [40, 601, 601], (90, 3)):
        dense[row, y : y + x % 7 + 1, x : x + y % 90 + 1] = 1
    dense[3, -1, -1] = dense[4, 0, 0] = 1
    masks = masks_from_dense(dense, threads=3)
    expected = [each["counts"] for each in mask.encode(np.asfortranarray(dense.transpose(1, 2, 0)))]
    assert [masks.values[start:stop].tobytes() for start, stop in masks.spans] == expected
