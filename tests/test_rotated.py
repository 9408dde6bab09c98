import math

import numpy as np
import pytest
from hypothesis import given

import detmap
from detmap import InputError
from support import scenes, shape_scenes
from support.shape_scenes import corners_of, rotated
from support.writers import saved

SPELLINGS = {
    "rbox": lambda five: {"rbox": five},
    "detectron2": lambda five: {"bbox": [*five[:4], -math.degrees(five[4])]},
    "cvat": lambda five: {
        "bbox": [five[0] - five[2] / 2, five[1] - five[3] / 2, *five[2:4]],
        "attributes": {"rotation": math.degrees(five[4]) % 360},
    },
    "poly": lambda five: {"poly": corners_of(*five).ravel().tolist()},
    "corner pairs, backwards": lambda five: {"poly": corners_of(*five)[::-1].tolist()},
    "one ring": lambda five: {"segmentation": [corners_of(*five).ravel().tolist()]},
}


def one_pair(target, found):
    return rotated(
        [(1, 1, [0, 0, 9, 9, 0])], [(1, 1, None, 0.9)], lambda _: {"poly": target}, lambda _: {"poly": found}
    )


def overlap(target, found, **options):
    return detmap.evaluate(*one_pair(target, found), geometry="rotated", **options).to_pandas("detections", iou=0.1)[
        "iou"
    ][0]


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_every_spelling_gives_one_result(spell, tmp_path):
    rows = shape_scenes.rectangles(0)
    expected = detmap.evaluate(*rotated(*rows), geometry="rotated")
    assert 0.2 < expected.map < 0.8
    for sides in (rotated(*rows, spell, lambda five: {"obb": five}), rotated(*rows, spell)):
        for given_sides in (sides, saved(tmp_path, *sides)):
            assert scenes.same_figures(detmap.evaluate(*given_sides, geometry="rotated"), expected)


@given(seed=scenes.seeds)
def test_level_rectangles_score_as_boxes(seed, thread_count):
    truth, found = scenes.natural(seed, crowds=0.2)
    expected = detmap.evaluate(truth, found, box_format="xywh", as_given=True)
    for record in (*truth["annotations"], *found):
        x, y, width, height = record["bbox"]
        record["obb"] = [x + width / 2, y + height / 2, height, width, math.pi / 2]
    result = detmap.evaluate(truth, found, geometry="rotated", as_given=True, threads=thread_count)
    assert result.stats == pytest.approx(expected.stats, nan_ok=True)


def test_overlaps_on_paper():
    square, diamond = [0, 0, 20, 0, 20, 20, 0, 20], corners_of(10, 10, 20, 20, math.pi / 4).ravel().tolist()
    dart = [0, 0, 20, 0, 5, 5, 0, 20]
    assert overlap(square, diamond) == pytest.approx(math.sqrt(0.5))
    assert overlap(square, diamond, protocol="ultralytics") == pytest.approx(0.9996, abs=1e-4)
    assert overlap(square, dart) == overlap(dart, square) == 0.25


@pytest.mark.parametrize("angle", np.linspace(0.1, 3, 12))
def test_an_exact_half_counts_under_coco_and_not_under_dota(angle):
    sides = one_pair(*(corners_of(5000, 7000, width, 30, angle).ravel().tolist() for width in (80, 40)))
    scores = [detmap.evaluate(*sides, geometry="rotated", protocol=name).map50 for name in ("coco", "dota")]
    assert scores == pytest.approx([1, 0])


@pytest.mark.parametrize(("angles", "factor"), [("radians-cw", 1), ("radians-ccw", -1), ("degrees-cw", 180 / math.pi)])
def test_stated_angles_replace_the_formats_own(angles, factor):
    rows = shape_scenes.rectangles(1)
    sides = rotated(*rows, lambda five: {"bbox": [*five[:4], five[4] * factor]})
    result = detmap.evaluate(*sides, geometry="rotated", angles=angles, truth_angles=angles)
    assert scenes.same_figures(result, detmap.evaluate(*rotated(*rows), geometry="rotated"))


def test_explain_shows_what_probiou_adds():
    sides = rotated(*shape_scenes.rectangles(2))
    explanation = detmap.explain(*sides, "ultralytics", "coco", geometry="rotated")
    first = explanation.steps[0]
    assert (first.rule, first.before, first.after) == ("overlap", "ProbIoU", "polygon") and first.change < -0.05
    assert explanation.steps[-1].map == pytest.approx(detmap.evaluate(*sides, geometry="rotated").map)


@pytest.mark.parametrize(
    ("sides", "cause"),
    [
        (one_pair([0, 0, 9, 0, 0, 9, 9, 9], [0, 0, 9, 0, 9, 9, 0, 9]), "ground truth, record 1.*sides cross"),
        (one_pair([0, 0, 9, 0, 9, 9, 0, 9], [0, 0, 9, 0, 0, 9, 9, 9]), "predictions, record 1.*sides cross"),
        (one_pair([0, 0, 1, 1, 2, 2, 3, 3], [0, 0, 9, 0, 9, 9, 0, 9]), "area of 0"),
        (one_pair([0, 0, 9, 0, 9, 9], [0, 0, 9, 0, 9, 9, 0, 9]), "four corners"),
        (one_pair([0, 0, 9, 0, 9, 9, 0, 9], [0, 0, 1e200, 0, 9, 9, 0, 9]), "past the limit"),
        (rotated(*shape_scenes.rectangles(0), lambda five: {"bbox": five}), "looks like radians.*truth_angles"),
        (rotated(*shape_scenes.rectangles(0), lambda five: {"obb": [*five[:4], five[4] * 57]}), "looks like degrees"),
        (rotated(*shape_scenes.rectangles(0), lambda five: {"obb": five[:4]}), "five numbers"),
        (rotated(*shape_scenes.rectangles(0), lambda five: {"obb": [1, 1, -5, 5, 0]}), "negative"),
        (scenes.natural(0), "no rotated boxes"),
    ],
)
def test_what_cannot_be_scored_is_refused_with_its_cause(sides, cause):
    with pytest.raises(InputError, match=cause):
        detmap.evaluate(*sides, geometry="rotated")
