"""The second opinion on rotated boxes and keypoints."""

import math

import numpy as np
import pytest

import detmap
from support import detectors
from support.shaped_detectors import OPTIONS, false_alarms, posed, turned

FACTORS = {"radians-cw": 1, "radians-ccw": -1, "degrees-cw": 180 / math.pi, "degrees-ccw": -180 / math.pi}


def good_case(geometry, **shape):
    random = np.random.default_rng(5)
    truth = detectors.world(random, 200, 4, 0.15, sizes=[(320, 192)])
    add_shapes = turned if geometry == "rotated" else posed
    return add_shapes(random, truth, detectors.detect(random, truth, noise=0.02), **shape)


def rewritten(rows, angles):
    return [row | {"obb": [*row["obb"][:4], row["obb"][4] * FACTORS[angles]]} for row in rows]


def remedies(*sides, **options):
    with pytest.raises(detmap.InputError) as caught:
        detmap.evaluate(*sides, **options)
    return {remedy.option: remedy.value for remedy in caught.value.remedies}


@pytest.mark.parametrize("stated", FACTORS)
@pytest.mark.parametrize("written", FACTORS)
@pytest.mark.parametrize("option", ["angles", "truth_angles"])
def test_wrong_angles_are_named_and_right_ones_give_the_score(option, written, stated):
    truth, found = good_case("rotated")
    expected = detmap.evaluate(truth, found, geometry="rotated").stats["AP"]
    if option == "angles":
        found = rewritten(found, written)
    else:
        truth = truth | {"annotations": rewritten(truth["annotations"], written)}
    options = {"geometry": "rotated", option: stated}
    if stated == written:
        assert detmap.evaluate(truth, found, **options).stats["AP"] == pytest.approx(expected)
    else:
        assert remedies(truth, found, **options)[option] == written


def test_a_flip_is_named_though_the_score_is_fair():
    truth, found = good_case("rotated", spread=0.15, noise=0.01)
    found = rewritten(found, "radians-ccw")
    assert detmap.evaluate(truth, found, geometry="rotated", as_given=True).stats["AP50"] > 0.6
    assert remedies(truth, found, geometry="rotated")["angles"] == "radians-ccw"


def doubled(row):
    shapes = {"bbox": [2 * value for value in row["bbox"]]}
    if "obb" in row:
        return row | shapes | {"obb": [*(2 * value for value in row["obb"][:4]), row["obb"][4]]}
    return row | shapes | {"keypoints": [2 * value for value in row["keypoints"]]}


@pytest.mark.parametrize(
    ("geometry", "shape"), [("rotated", {}), ("keypoints", {}), ("keypoints", {"fill": 0.65, "labelled": 0.8})]
)
def test_classes_images_and_frames_are_named(geometry, shape):
    (truth, found), options = good_case(geometry, **shape), OPTIONS[geometry]
    expected, count = detmap.evaluate(truth, found, **options).stats["AP"], len(truth["images"])
    reordered = [row | {"category_id": row["category_id"] % 4 + 1} for row in found]
    for rows, option in ((reordered, "class_map"), (list(map(doubled, found)), "frame")):
        offered = remedies(truth, rows, **options)
        assert offered.keys() == {option, "as_given"}
        mended = detmap.evaluate(truth, rows, **options, **{option: offered[option]})
        assert mended.stats["AP"] == pytest.approx(expected, abs=0.03)
    with pytest.raises(detmap.InputError, match="the one before"):
        detmap.evaluate(truth, [row | {"image_id": row["image_id"] % count + 1} for row in found], **options)


@pytest.mark.parametrize("geometry", OPTIONS)
def test_weak_detectors_get_their_score(geometry):
    assert list(false_alarms(geometry, range(30))) == []


@pytest.mark.parametrize("wrong", ["angles", "truth_angles"])
def test_no_side_is_blamed_where_both_state_their_angles(wrong):
    stated = {"angles": "radians-cw", "truth_angles": "radians-cw", wrong: "radians-ccw"}
    offered = remedies(*good_case("rotated"), geometry="rotated", **stated)
    assert offered == {"angles": None, "truth_angles": None, "as_given": True}
