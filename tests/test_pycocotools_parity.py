import json

import numpy as np
from hypothesis import given

import detmap
from support import scenes
from support.reference import minus_one, run_pycocotools


def assert_identical(result, reference):
    assert np.array_equal(minus_one(result.precision), reference.eval["precision"])
    assert np.array_equal(minus_one(result.recall), reference.eval["recall"])


@given(seed=scenes.seeds)
def test_figures_and_arrays_are_bit_identical(seed, thread_count, tmp_path):
    truth, found = scenes.awkward(seed)
    for name, content in (("truth", truth), ("found", found)):
        (tmp_path / name).write_text(json.dumps(content))
    reference = run_pycocotools(truth, found)
    for sides in ((truth, found), (tmp_path / "truth", tmp_path / "found")):
        result = detmap.evaluate(*sides, box_format="xywh", threads=thread_count)
        assert minus_one(list(result.stats.values())).tolist() == reference.stats.tolist()
        assert_identical(result, reference)


@given(seed=scenes.seeds)
def test_class_agnostic_mode_is_bit_identical(seed, thread_count):
    truth, found = scenes.awkward(seed)
    result = detmap.evaluate(truth, found, box_format="xywh", class_agnostic=True, threads=thread_count)
    assert_identical(result, run_pycocotools(truth, found, useCats=0))


@given(seed=scenes.seeds)
def test_subsets_are_bit_identical(seed):
    truth, found = scenes.awkward(seed)
    images, classes = ([entry["id"] for entry in truth[section][::2]] for section in ("images", "categories"))
    result = detmap.evaluate(truth, found, box_format="xywh", images=images, classes=classes)
    assert_identical(result, run_pycocotools(truth, found, imgIds=images, catIds=classes))


def test_grids_wider_than_one_word_are_bit_identical(thread_count):
    thresholds, edges = np.linspace(0, 1, 13), [0, 4, 64, 256, 1024, 4096, 9216, 1e10]
    sizes = {f"r{place}": edges[place : place + 2] for place in range(7)}
    for seed in range(8):
        truth, found = scenes.awkward(seed)
        result = detmap.evaluate(
            truth, found, box_format="xywh", iou=thresholds, sizes=sizes, max_dets=[2, 7, 30, 500], threads=thread_count
        )
        assert_identical(
            result,
            run_pycocotools(
                truth, found, iouThrs=thresholds, areaRng=[[0, 1e10], *sizes.values()], maxDets=[2, 7, 30, 500]
            ),
        )


@given(seed=scenes.seeds)
def test_box_iou_is_bit_identical(seed):
    from pycocotools import mask

    first, second = np.random.default_rng(seed).uniform(0, 50, (2, 9, 4))
    crowd = [0, 1, 0] * 3
    assert np.array_equal(detmap.box_iou(first, second, box_format="xywh", crowd=crowd), mask.iou(first, second, crowd))


def test_an_image_with_thousands_of_objects_is_bit_identical():
    random = np.random.default_rng(0)
    boxes = np.column_stack(
        [random.integers(0, 300, 7000), random.integers(0, 3, 7000), random.integers(2, 5, (7000, 2))]
    ).tolist()
    truth = scenes.dataset(
        [(1, 1 + (place % 9 == 0), box) for place, box in enumerate(boxes)], classes=(1, 2), size=(400, 9)
    )
    found = scenes.results(
        (1, 1 + (place % 2), [x % 7 * 48, *rest], place % 5) for place, (x, *rest) in enumerate(boxes[:90])
    )
    result = detmap.evaluate(truth, found, iou=[0, 0.5, 0.75], sizes={}, max_dets=100)
    reference = run_pycocotools(truth, found, iouThrs=np.array([0, 0.5, 0.75]), areaRng=[[0, 1e10]], maxDets=[100])
    assert_identical(result, reference)
    partners = {
        row - 1: int(match) - 1
        for entry in reference.evalImgs
        for row, match in zip(entry["dtIds"], entry["dtMatches"][1], strict=True)
    }
    assert result.to_pandas("detections", iou=0.5)["object"].to_dict() == partners


def test_hundreds_of_stacked_boxes_are_bit_identical():
    """More candidates than are listed at once, with many equal overlaps."""
    random = np.random.default_rng(0)
    boxes = random.integers([20, 20, 30, 30], [26, 26, 36, 36], (900, 4)).tolist()
    truth = scenes.dataset([(1, 1, box) for box in boxes[:700]], classes=(1,))
    found = scenes.results((1, 1, box, place % 7) for place, box in enumerate(boxes[700:]))
    result = detmap.evaluate(truth, found, iou=[0.5, 0.95], sizes={}, max_dets=200)
    reference = run_pycocotools(truth, found, iouThrs=np.array([0.5, 0.95]), areaRng=[[0, 1e10]], maxDets=[200])
    assert_identical(result, reference)
