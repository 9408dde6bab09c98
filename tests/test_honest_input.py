"""Input that is unusual but means one thing. Of two objects the better-scored detection finds one: AP is a half."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import detmap
from support.writers import put

HALF = pytest.approx(51 / 101)
SQUARE = [10, 10, 50, 10, 50, 50, 10, 50]


def truth_of(*images):
    label = {"category_id": 1, "bbox": [10, 10, 40, 40], "segmentation": [SQUARE]}
    return {
        "images": [{"id": image, "file_name": f"im{image}.jpg", "width": 100, "height": 100} for image in images],
        "categories": [{"id": 1, "name": "cat"}],
        "annotations": [label | {"id": image, "image_id": image} for image in images],
    }


def mask(image, outline, score=0.5):
    return {"image_id": image, "category_id": 1, "segmentation": outline, "score": score}


@pytest.mark.parametrize("order", [1, -1])
def test_a_shard_without_predictions_takes_the_others_geometry(order):
    shards = [(truth_of(1), [mask(1, [SQUARE])]), (truth_of(2), [])][::order]
    with ThreadPoolExecutor(1) as pool:
        for result in (detmap.evaluate_shards(iter(shards)), detmap.evaluate_shards(shards, pool)):
            assert (result.geometry, result.map) == ("mask", HALF)
    assert detmap.evaluate_shards([(truth_of(1), []), (truth_of(2), [])]).map == 0


def test_open_images_predictions_may_have_a_confidence(tmp_path):
    text = "ImageID,LabelName,XMin,XMax,YMin,YMax,Confidence\nim2,cat,.6,.9,.6,.9,{}\nim1,cat,.1,.5,.1,.5,1\n"
    assert detmap.evaluate(truth_of(1, 2), put(tmp_path / "run.csv", text.format(0.2))).map == HALF
    with pytest.raises(detmap.InputError, match="always 1"):
        detmap.evaluate(truth_of(1, 2), put(tmp_path / "run.csv", text.format(1)))


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8"])
def test_a_spreadsheets_txt_is_a_table(encoding, tmp_path):
    head, row = "filename class xmin ymin xmax ymax", "im{}.jpg cat 10 10 50 50"
    sides = {"labels.txt": [head, row.format(1), row.format(2)], "run.txt": [f"{head} score", f"{row.format(1)} 0.9"]}
    for name, lines in sides.items():
        (tmp_path / name).write_bytes("\r\n".join(lines).replace(" ", "\t").encode(encoding))
    assert detmap.evaluate(tmp_path / "labels.txt", tmp_path / "run.txt").map == HALF


@pytest.mark.parametrize("outline", [[[10, 10, 50, 50]], [10, 10, 50, 50], [[10, 10]], [[]]])
def test_a_predicted_polygon_that_encloses_nothing_is_a_false_positive(outline):
    stray, hit = mask(1, outline, 0.9), mask(1, [SQUARE])
    assert detmap.evaluate(truth_of(1), [stray, hit]).map == pytest.approx(0.5)


def test_polygons_of_two_points_are_refused_in_labels_and_where_most_are():
    stray, hit, labels = mask(1, [[10, 10, 50, 50]]), mask(1, [SQUARE]), truth_of(1, 2, 3)
    with pytest.raises(detmap.InputError, match="under three points"):
        detmap.evaluate(labels, [stray, stray, hit])
    labels["annotations"][0]["segmentation"] = stray["segmentation"]
    with pytest.raises(detmap.InputError, match="under three points"):
        detmap.evaluate(labels, [hit])


def test_a_batch_may_hold_only_a_polygon_of_two_points():
    evaluator = detmap.Evaluator(geometry="mask")
    target = {"masks": [[SQUARE]], "labels": [1], "width": 100, "height": 100}
    for outline, score in ((SQUARE, 0.9), ([10, 10, 50, 50], 0.5)):
        evaluator.update([{"masks": [[outline]], "labels": [1], "scores": [score]}], [target])
    assert evaluator.compute().map == HALF


def test_a_yolo_outline_of_two_points_is_a_false_positive(tmp_path):
    for image in range(1, 11):
        stray = "0 .1 .1 .5 .5 .9\n" if image == 1 else ""
        put(tmp_path / f"im{image}.txt", f"{stray}0 .1 .1 .3 .1 .5 .1 .5 .5 .1 .5 .8\n")
    assert detmap.evaluate(truth_of(*range(1, 11)), tmp_path, geometry="mask").map == pytest.approx(10 / 11)
