"""All that is built on the matches goes by the geometry that was scored."""

import json

import numpy as np
import pytest

import detmap
from detmap import InputError
from detmap.report import write_report
from support import pages
from support.mask_scenes import SIDE, filled, run_lengths, shuffled_rectangles, without_boxes
from support.scenes import dataset, results
from support.writers import put

WRONG_BOX = {"bbox": [0, 0, 100, 100]}


def one_pair(labelled, predicted):
    truth, found = dataset([(1, 1, (10, 10, 60, 60))], size=(SIDE, SIDE)), results([(1, 1, (10, 10, 60, 60), 0.9)])
    truth["annotations"][0]["segmentation"], found[0]["segmentation"] = run_lengths(labelled), run_lengths(predicted)
    return truth, found


@pytest.mark.parametrize("geometry", ["mask", "boundary"])
@pytest.mark.parametrize("seed", [1, 2])
def test_analyses_equal_those_of_boxes_that_overlap_alike(geometry, seed):
    def analyses(geometry, given):
        first, second = (
            detmap.evaluate(truth, given(found), geometry=geometry, confusion=True, errors=True)
            for truth, found in (shuffled_rectangles(seed), shuffled_rectangles(seed, spread=3))
        )
        assert f"geometry {geometry}" in str(first)
        listed = first.to_pandas("detections").drop(columns=["x", "y", "width", "height"])
        return [
            first.to_dict() | {"geometry": None, "notes": None},
            first.errors().gains,
            first.per_image(),
            listed.to_csv(),
            first.subset([2, 3]).stats,
            first.interval(resamples=50),
            detmap.compare(first, second, resamples=50),
        ]

    np.testing.assert_equal(analyses(geometry, without_boxes), analyses("box", list))


def test_a_hole_is_a_hit_as_a_mask_and_badly_placed_as_a_boundary(tmp_path):
    square = filled((10, 10, 60, 60))
    truth, found = one_pair(square, square & ~filled((22, 22, 36, 36)) & ~filled((10, 10, 60, 2)))
    mask, boundary = (detmap.evaluate(truth, found, geometry=name, conf=0.5) for name in ("mask", "boundary"))
    assert mask.to_pandas("detections")["iou"].tolist() == [pytest.approx((3600 - 1296 - 120) / 3600)]
    assert boundary.to_pandas("detections")["error"].tolist() == ["location"]
    write_report(boundary, tmp_path / "r.html")
    exhibit = pages.embedded(tmp_path / "r.html")["exhibits"][0]
    assert [len(row[-1]) for row in (*exhibit["detections"], *exhibit["objects"])] == [2, 1]
    with pytest.raises(InputError, match="geometries mask and boundary"):
        detmap.compare(mask, boundary)


def test_compare_refuses_other_masks_in_the_same_boxes_and_mixed_sizing():
    square = filled((10, 10, 60, 60))
    pairs = one_pair(square, square), one_pair(square & ~filled((20, 20, 2, 2)), square)
    with pytest.raises(InputError, match="differ in ground truth"):
        detmap.compare(*(detmap.evaluate(*pair, geometry="mask") for pair in pairs))
    truth, found = shuffled_rectangles(1)
    entries = [row | WRONG_BOX for row in found], without_boxes(found)
    both = [detmap.evaluate(truth, entry, geometry="mask") for entry in entries]
    assert detmap.compare(*both, resamples=20).difference == 0
    with pytest.raises(InputError, match="Only one of these results has boxes"):
        detmap.compare(*both, "APs")


@pytest.mark.parametrize("protocol", ["voc07", "voc12", "ultralytics", "ultralytics-8.3"])
def test_explain_arrives_where_evaluate_does(protocol, tmp_path):
    truth, found = shuffled_rectangles(3)
    explained = detmap.explain(put(tmp_path / "truth.json", json.dumps(truth)), without_boxes(found), "coco", protocol)
    assert explained.to_map == detmap.evaluate(truth, found, protocol=protocol, geometry="mask").map
    assert explained.to_dict()["geometry"] == "mask" and "Geometry mask" in str(explained)
    assert not explained.by_size and not any("whole pixels" in step.after for step in explained.steps)


def test_explain_shows_what_size_by_changes():
    truth, found = shuffled_rectangles(3)
    explained = detmap.explain(truth, [row | WRONG_BOX for row in found], "ultralytics", "coco", geometry="mask")
    by_size = explained.to_dict()["by_size"]
    assert by_size["box"]["APs"] > by_size["mask"]["APs"] == detmap.evaluate(truth, found).stats["APs"]
    assert "detections sized by" in str(explained)


def test_all_entries_are_ranked_by_one_geometry_and_one_size_rule():
    truth, found = shuffled_rectangles(4)
    entries = {"boxed": [row | WRONG_BOX for row in found], "bare": without_boxes(found)}
    ranking = detmap.rank(truth, entries, geometry="mask", metric="APs", resamples=50)
    assert [entry.stats["APs"] for entry in ranking.entries] == [detmap.evaluate(truth, found).stats["APs"]] * 2
    assert "geometry mask, detections sized by mask" in str(ranking) and ranking.to_dict()["size_by"] == "mask"
    for options in ({"as_given": True}, {"geometry": "mask", "size_by": "box"}):
        assert list(detmap.rank(truth, entries, resamples=50, **options).invalid) == ["bare"]
    del truth["annotations"][3]["segmentation"]
    with pytest.raises(InputError, match="record 4"):
        detmap.rank(truth, entries, geometry="mask")


@pytest.mark.parametrize("size_by", ["box", "mask"])
def test_the_check_hands_pycocotools_the_masks(size_by):
    pytest.importorskip("pycocotools")
    truth, found = shuffled_rectangles(5)
    result = detmap.evaluate(truth, [row | WRONG_BOX for row in found], geometry="mask", size_by=size_by, check=True)
    assert result.to_dict()["check"]["largest_difference"] == 0 and "on the same masks" in str(result)
    with pytest.raises(InputError, match="no reference"):
        str(detmap.evaluate(truth, found, geometry="boundary", check=True))


def test_boxes_are_explained_though_the_detections_have_masks_too():
    square = np.ones((1, 8, 8), bool)
    truth = detmap.GroundTruth(image_ids=[1], class_ids=[1], boxes=[[0, 0, 8, 8]], masks=square)
    found = detmap.Detections(image_ids=[1], class_ids=[1], boxes=[[0, 0, 8, 8]], masks=square, scores=[1])
    explanation = detmap.explain(truth, found, "coco", "ultralytics")
    assert (explanation.geometry, explanation.by_size) == ("box", {})
    assert (explanation.from_map, explanation.to_map) == pytest.approx((1, 0.995))
