import copy
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from pycocotools import cocoeval
from pycocotools import mask as reference
from test_pycocotools_parity import assert_identical

import detmap
from detmap import InputError
from support import polygons, scenes
from support.reference import minus_one, run_pycocotools
from support.writers import saved

SQUARE = [[10, 10, 30, 10, 30, 30, 10, 30]]


def scene(target=SQUARE, found=SQUARE, size=(100, 80), **more):
    truth = scenes.dataset([(1, 1, (10, 10, 20, 20), {"segmentation": target})], size=size)
    return truth, [{"image_id": 1, "category_id": 1, "score": 0.9, "segmentation": found} | more]


@pytest.mark.parametrize("with_boxes", [False, True])
@given(seed=scenes.seeds)
def test_figures_and_arrays_are_bit_identical(seed, with_boxes, thread_count, tmp_path):
    sides = polygons.awkward(seed, with_boxes)
    expected = run_pycocotools(*sides, "segm")
    for given_sides in (sides, saved(tmp_path, *sides)):
        result = detmap.evaluate(*given_sides, geometry="mask", threads=thread_count)
        assert minus_one(list(result.stats.values())).tolist() == expected.stats.tolist()
        assert_identical(result, expected)


@given(seed=scenes.seeds)
def test_low_thresholds_caps_and_merged_classes_are_bit_identical(seed):
    sides = polygons.awkward(seed)
    for iou in ([0, 0.3], [0.01, 1]):
        result = detmap.evaluate(*sides, iou=iou, max_dets=[2, 9], class_agnostic=True)
        assert_identical(result, run_pycocotools(*sides, "segm", iouThrs=np.array(iou), maxDets=[2, 9], useCats=0))


@given(seed=scenes.seeds)
def test_sizing_by_mask_is_pycocotools_with_the_boxes_deleted(seed):
    truth, found = polygons.awkward(seed)
    boxed = [record | {"bbox": [0, 0, 100, 100]} for record in found]
    result = detmap.evaluate(truth, boxed, geometry="mask", size_by="mask")
    assert_identical(result, run_pycocotools(truth, found, "segm"))


@given(seed=scenes.seeds)
def test_boundaries_equal_bands_that_are_worked_out_on_pixels(seed):
    def iou(found, objects, is_crowd):
        whole = reference.iou(found, objects, is_crowd)
        if not len(whole):
            return whole
        bands = (
            [polygons.from_pixels(polygons.band(reference.decode(mask) > 0)) for mask in side]
            for side in (found, objects)
        )
        return np.where(is_crowd, whole, np.minimum(whole, reference.iou(*bands, is_crowd)))

    sides = polygons.awkward(seed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cocoeval, "maskUtils", type("Bands", (), {"iou": staticmethod(iou)}))
        expected = run_pycocotools(*sides, "segm", iouThrs=np.linspace(0.05, 0.95, 19))
    assert_identical(detmap.evaluate(*sides, geometry="boundary", iou=np.linspace(0.05, 0.95, 19)), expected)


@pytest.mark.parametrize(
    "spelled", [list, lambda runs: reference.frPyObjects({"size": [4, 2], "counts": runs}, 4, 2)["counts"]]
)
@pytest.mark.parametrize("runs", [[2, 6, 0], [2, 3, 0, 3], [0, 0, 2, 6, 0, 0]])
def test_runs_of_no_length_change_nothing(runs, spelled):
    masks = ({"size": [4, 2], "counts": counts} for counts in ([2, 6], spelled(runs)))
    assert detmap.evaluate(*scene(*masks, (2, 4)), iou=1).map == pytest.approx(1)


def test_a_triangle_is_half_of_its_box():
    sides = scene(found=[[10, 10, 30, 10, 10, 30]], bbox=[10, 10, 20, 20])
    by_mask, by_box = (detmap.evaluate(*sides, geometry=name, iou=[0.45, 0.55]) for name in ("mask", "box"))
    assert (by_mask.map, by_box.map) == pytest.approx((0.5, 1))


def test_the_boxes_of_files_with_masks_get_a_note_unless_boxes_were_asked_for():
    sides = scene(bbox=[10, 10, 20, 20])
    assert "geometry='mask'" in " ".join(detmap.evaluate(*sides).notes)
    assert not detmap.evaluate(*sides, geometry="box").notes


def test_loaded_ground_truth_gives_its_masks_later_and_leaves_its_input_alone(tmp_path):
    truth, found = polygons.awkward(3)
    before = copy.deepcopy((truth, found))
    expected = detmap.evaluate(truth, found)
    assert (truth, found) == before
    assert scenes.same_figures(
        detmap.evaluate(detmap.load_ground_truth(saved(tmp_path, truth, found)[0]), found), expected
    )


@pytest.mark.parametrize("from_files", [False, True])
@pytest.mark.parametrize(
    ("mask", "cause"),
    [
        ({"size": [80, 100], "counts": [5, 5]}, "add up to fewer than its 100x80"),
        ({"size": [80, 100], "counts": [8000, 5]}, "add up to more"),
        ({"size": [80, 100], "counts": [8005, -5]}, "add up to more|negative"),
        ({"size": [80, 100], "counts": [7999.5, 0.5]}, "no whole number"),
        ({"size": [80, 100], "counts": "55"}, "add up to fewer"),
        ({"size": [80, 100], "counts": "5+/=="}, "character"),
        ({"size": [100, 80], "counts": [8000]}, "80x100, but the image 1 is 100x80"),
        ({"size": [10**9, 10**9], "counts": [10**18]}, "but the image 1 is 100x80"),
        ({"counts": [8000]}, '"size" and "counts"'),
        ([[0, 0, 1e12, 0, 5, 5]], "past the limit"),
        ([[0, 0, float("nan"), 0, 5, 5]], "finite numbers"),
        ([[1, 2], [30, 4], [5, 60]], "list of points"),
        ([[[1, 2], [30, 4], [5, 60]]], "finite numbers"),
        ("mask.png", "finite numbers"),
        ([], "has no mask"),
        ([[]], "has no mask"),
        ([[], []], "under three points"),
        ([[10, 10, 30, 30]], "four corners"),
        ([[10, 10], [30, 30]], "four corners"),
    ],
)
def test_a_broken_mask_is_refused_with_its_record_and_cause(mask, cause, from_files, tmp_path):
    truth, found = scene()
    sides = truth, [*found, *[found[0] | {"segmentation": mask}] * 2]
    with pytest.raises(InputError, match=f"record 2.*({cause})"):
        detmap.evaluate(*(saved(tmp_path, *sides) if from_files else sides), geometry="mask")


@pytest.mark.parametrize("geometry", ["mask", "boundary"])
def test_memory_follows_the_runs_and_not_the_pixels(geometry, traced_arrays):
    side = 46_000
    mask = {"size": [side, side], "counts": [side * 9, side * 20_000, side * (side - 20_009)]}
    tracemalloc.start()
    result = detmap.evaluate(*scene(mask, mask, (side, side)), geometry=geometry)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.map == pytest.approx(1) and peak < side * side / 10


def test_an_image_past_the_limit_is_refused():
    with pytest.raises(InputError, match="from 1 to 100,000"):
        detmap.evaluate(*scene(size=(10**6, 10**6)))


@pytest.mark.parametrize("speck", [[[5, 5]], [[5, 5, 6, 5]], [[5, 5, 9, 9, 5, 5]], [[5, 5, 5, 5, 5, 5], [1, 1, 9, 9]]])
def test_the_outline_of_a_speck_is_an_empty_mask(speck):
    truth, found = scene()
    assert detmap.evaluate(truth, [found[0] | {"segmentation": speck}, *found]).map == pytest.approx(0.5)


def two_parts_in_each_image(size, count=3):
    rings = [[5, 5, 15, 5, 5, 15], [150, 10, 190, 10, 190, 50], [120, 60, 140, 60, 140, 90]]
    masks = [(image, parts) for image in range(1, count + 1) for parts in (rings[:2], rings[2:])]
    objects = [(image, 1, (0, 0, 9, 9), {"segmentation": parts}) for image, parts in masks]
    found = [{"image_id": image, "category_id": 1, "score": 0.9, "segmentation": parts} for image, parts in masks]
    return scenes.dataset(objects, range(1, count + 1), size=size), found


@pytest.mark.parametrize("count", [3, 1500])
@pytest.mark.parametrize(("size", "cause"), [((100, 200), "exchanged"), ((100, 100), "wholly outside")])
def test_sizes_that_cut_off_the_polygons_are_refused(size, cause, count):
    sides = two_parts_in_each_image(size, count)
    with pytest.raises(InputError, match=f"{cause}.*cut off"):
        detmap.evaluate(*sides)
    assert detmap.evaluate(*sides, as_given=True).map < 0.6


def test_polygons_may_cross_the_edge():
    assert detmap.evaluate(*two_parts_in_each_image((170, 100))).map == pytest.approx(1)
