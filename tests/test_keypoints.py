import numpy as np
import pytest
from hypothesis import given
from test_pycocotools_parity import assert_identical

import detmap
from detmap import InputError
from support import scenes, shape_scenes
from support.reference import minus_one, run_pycocotools
from support.writers import saved


def one_pose(points, guess, names=(), **fields):
    truth = scenes.dataset([(1, 1, (0, 0, 10, 10), {"keypoints": points} | fields)])
    truth["categories"][0]["keypoints"] = list(names)
    return truth, [{"image_id": 1, "category_id": 1, "score": 1, "keypoints": guess}]


@pytest.mark.parametrize("with_boxes", [False, True])
@given(seed=scenes.seeds)
def test_figures_and_arrays_are_bit_identical(seed, with_boxes, thread_count, tmp_path):
    sides = shape_scenes.poses(seed, with_boxes=with_boxes)
    expected = run_pycocotools(*sides, "keypoints")
    for given_sides in (sides, saved(tmp_path, *sides)):
        result = detmap.evaluate(*given_sides, geometry="keypoints", threads=thread_count)
        assert " ".join(result.stats) == "AP AP50 AP75 APm APl AR AR50 AR75 ARm ARl"
        assert minus_one(list(result.stats.values())).tolist() == list(expected.stats)
        assert_identical(result, expected)


@pytest.mark.parametrize("points", [1, 4, 133, 300])
def test_any_skeleton_and_threshold_is_bit_identical(points):
    for seed in range(4):
        sides, sigmas = shape_scenes.poses(seed, points), np.random.default_rng(seed).uniform(0.02, 0.1, points)
        for iou in ([0, 0.02], [0.2, 0.9, 1], [0.38, 0.45]):
            expected = run_pycocotools(*sides, "keypoints", kpt_oks_sigmas=sigmas, iouThrs=np.array(iou))
            assert_identical(detmap.evaluate(*sides, sigmas=sigmas, iou=iou), expected)


def test_oks_on_paper():
    # One point is exact, and one is 2 pixels off: exp(-4 / (2 * 100 * 0.2**2)). The third is not labelled.
    sides, oks = one_pose([1, 1, 2, 5, 5, 1, 0, 0, 0], [1, 1, 0, 5, 7, 0, 90, 90, 1]), (1 + np.exp(-0.5)) / 2
    assert detmap.evaluate(*sides, sigmas="0.1,0.1,0.1", iou=[oks - 1e-9, oks + 1e-9]).ap[:, 0].round(9).tolist() == [
        1,
        0,
    ]


@pytest.mark.parametrize("spell", [lambda p: p, lambda p: p[:, :2], lambda p: p[:, :2].ravel()])
def test_predictions_may_be_nested_or_lack_confidences(spell, tmp_path):
    truth, found = shape_scenes.poses(1)
    other = [row | {"keypoints": spell(np.reshape(row["keypoints"], (-1, 3))).tolist()} for row in found]
    for sides in ((truth, other), saved(tmp_path, truth, other)):
        assert scenes.same_figures(detmap.evaluate(*sides), detmap.evaluate(truth, found))


def test_crowdpose_drops_unseen_poses_before_its_cap_and_measures_by_the_box():
    points = [5, 5, 2] * 14
    truth, found = one_pose(points, [5, 5.4, 1] * 14, area=1e-3)
    unseen = [found[0] | {"keypoints": [50, 50, 0] * 14, "score": 2}] * 25
    assert detmap.evaluate(truth, unseen + found, protocol="crowdpose").map50 == pytest.approx(1)
    assert detmap.evaluate(truth, found, sigmas="crowdpose").map50 == 0


@pytest.mark.parametrize(
    ("sides", "options", "cause"),
    [
        (one_pose([1, 1, 2] * 4, [1, 1, 1] * 4), {}, "skeleton of 4 points is not COCO's"),
        (one_pose([1, 1, 2] * 17, [1, 1, 1] * 17, [*"abcdefghijklmnopq"]), {}, "17 points .*sigmas='coco'"),
        (one_pose([1, 1, 2] * 4, [1, 1, 1] * 4), {"sigmas": "coco"}, "4 points, but there are 17 sigmas"),
        (one_pose([1, 1, 2] * 17, [1, 1, 1] * 13), {}, r"record 1.*39 numbers \(13 points\).*17 points"),
        (one_pose([9, 9, 2] * 21, [9, 9, 1] * 14), {"sigmas": [0.1] * 21}, r"14 points\).*21 points"),
        (one_pose([1, 1, 2] * 17, [1, 1, 1] * 17, area=0), {}, "area is 0"),
        (one_pose([1, 1, 2] * 17, [1, 1, 1] * 17, num_keypoints=0), {}, "0 for every object"),
        (one_pose([1, 1, 2] * 17, [1, float("nan"), 1] * 17), {}, "finite numbers"),
        (one_pose([], [1, 1, 1] * 17), {}, "no keypoints"),
        (one_pose([1, 1, 2], [1, 1, 1]), {"sigmas": 0}, "positive"),
        (one_pose([1, 1, 2], [1, 1, 1]), {"sigmas": 0.1, "geometry": "mask"}, "do not apply to masks"),
    ],
)
def test_what_cannot_be_scored_is_refused_with_its_cause(sides, options, cause):
    with pytest.raises(InputError, match=cause):
        detmap.evaluate(*sides, **options)


@pytest.mark.parametrize("broken", ["1,,2", "1 2,3", "1,2,", "01,2,3", "1.,2,3", "1,-,3", "1/2,2,3"])
def test_a_list_that_is_no_json_is_refused(broken, tmp_path):
    paths = saved(tmp_path, *one_pose([1, 1, 2], [7, 7, 7]))
    paths[1].write_text(paths[1].read_text().replace("7, 7, 7", broken))
    with pytest.raises(InputError, match="not valid JSON"):
        detmap.evaluate(*paths, sigmas=0.1, geometry="keypoints")
