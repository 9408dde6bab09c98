"""Predictions without scores."""

import json
from functools import partial

import numpy as np
import pytest

import detmap
from detmap import InputError


def shaped(box, geometry="box"):
    x, y, w, h = box
    corners = [x, y, x + w, y, x + w, y + h, x, y + h]
    if geometry == "keypoints":
        return {"bbox": box, "keypoints": [x, y, 2, x + w, y + h, 2], "num_keypoints": 2}
    return {"bbox": box} if geometry == "box" else {"bbox": box, "segmentation": [corners]}


def dataset(objects, geometry="box"):
    return {
        "images": [
            {"id": key, "file_name": f"{name}.jpg", "width": 100, "height": 100} for key, name in enumerate("ab", 1)
        ],
        "categories": [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}],
        "annotations": [
            {"id": row, "image_id": 1, "category_id": label, "area": box[2] * box[3], **shaped(box, geometry)}
            for row, (label, box) in enumerate(objects, 1)
        ],
    }


def records(rows, geometry="box"):
    return [{"image_id": 1, "category_name": name, **shaped(box, geometry)} for name, box in rows]


# The first cat overlaps the objects by 9/11 and 8/12. The second fits only the first object, by 9/10, and goes first.
TRUTH = dataset([(1, [10, 0, 10, 10]), (1, [13, 0, 10, 10]), (2, [50, 50, 20, 20])])
ROWS = [("cat", [11, 0, 10, 10]), ("cat", [10, 0, 9, 10]), ("wolf", [50, 50, 20, 20]), ("dog", [80, 80, 9, 9])]
STATS = {"P": 2 / 4, "R": 2 / 3, "F1": 4 / 7}


@pytest.mark.parametrize("protocol", ["coco", "ultralytics"])
@pytest.mark.parametrize("step", [1, -1])
def test_on_paper(step, protocol):
    result = detmap.evaluate(TRUTH, records(ROWS[::step]), no_scores=True, protocol=protocol, ci=True, confusion=True)
    assert result.stats == STATS
    assert result.point.confusion.tolist() == [[2, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 0], [0, 1, 0, 0]]
    assert any("1 detection" in note and "wolf" in note for note in result.notes)
    assert "AP" not in str(result)
    assert "map" not in result.to_dict()
    assert result.flat()["class_f1/cat"] == result.interval("f1", class_id="cat").estimate == 1
    assert result.subset([1]).stats == STATS


def test_an_invented_class_is_wrong_where_labels_are_federated():
    truth = TRUTH | {"images": [image | {"neg_category_ids": []} for image in TRUTH["images"]]}
    assert detmap.evaluate(truth, records(ROWS), no_scores=True).stats == STATS


@pytest.mark.parametrize("geometry", ["box", "mask", "boundary", "rotated", "keypoints"])
def test_the_order_of_rows_changes_nothing(geometry):
    random = np.random.default_rng(0)
    boxes = random.integers([0, 0, 8, 8], [9, 9, 11, 11], (270, 4)).tolist()
    truth = dataset([(1 + row % 2, box) for row, box in enumerate(boxes[:40])], geometry)
    found = records([(["cat", "dog"][row % 2], box) for row, box in enumerate(boxes[40:])], geometry)
    options = {"sigmas": [0.1, 0.1]} if geometry == "keypoints" else {}
    matrices = set()
    for _ in range(4):
        rows = random.permutation(50)
        random.shuffle(truth["annotations"])
        result = detmap.evaluate(
            truth, [found[row] for row in rows], no_scores=True, geometry=geometry, as_given=True, **options
        )
        matrices.add(result.point.confusion.tobytes())
    assert len(matrices) == 1
    assert 0 < result.stats["F1"] < 1
    whole = detmap.evaluate(truth, found, no_scores=True, geometry=geometry, as_given=True, **options)
    assert (whole.point.tp + whole.point.fp).sum() == 230  # no cap


def test_every_source_is_refused_with_the_remedy_that_mends_it(tmp_path):
    names, boxes = zip(*ROWS, strict=True)
    (tmp_path / "run.json").write_text(json.dumps(records(ROWS)))
    texts = {
        "named": [f"{name} {x} {y} {x + w} {y + h}" for name, (x, y, w, h) in ROWS],
        "yolo": [
            f"{int(name != 'cat')} {(x + w / 2) / 100} {(y + h / 2) / 100} {w / 100} {h / 100}"
            for name, (x, y, w, h) in ROWS
        ],
    }
    for kind, lines in texts.items():
        (tmp_path / kind).mkdir()
        (tmp_path / kind / "a.txt").write_text("\n".join(lines))
    arrays = detmap.Detections(image_ids=[1] * 4, class_ids=list(names), boxes=boxes)
    for source in (records(ROWS), arrays, tmp_path / "run.json", tmp_path / "named", tmp_path / "yolo"):
        with pytest.raises(InputError, match="no_scores=True"):
            detmap.evaluate(TRUTH, source)
        expected = {"P": 3 / 4, "R": 1, "F1": 6 / 7} if source == tmp_path / "yolo" else STATS  # its wolf is a dog
        assert detmap.evaluate(TRUTH, source, no_scores=True).stats == expected
    batch = [{"boxes": boxes, "labels": list(names), "image_id": 1}]
    with pytest.raises(InputError, match="no_scores=True"):
        detmap.Evaluator("xywh", ground_truth=TRUTH).update(batch)
    evaluator = detmap.Evaluator("xywh", ground_truth=TRUTH, no_scores=True)
    evaluator.update(batch)
    assert evaluator.compute().stats == STATS


@pytest.mark.parametrize("option", [{"conf": 0.5}, {"errors": True}, {"check": True}, {"max_dets": 5}])
def test_options_that_need_scores(option):
    with pytest.raises(InputError, match="needs scores"):
        detmap.evaluate(TRUTH, records(ROWS), no_scores=True, **option)


def test_members_that_need_scores():
    result = detmap.evaluate(TRUTH, records(ROWS), no_scores=True)
    for ask in (
        lambda: result.map,
        lambda: result.at(0.5),
        result.curve,
        partial(result.interval, "map"),
        result.best_f1,
    ):
        with pytest.raises(InputError, match="needs scores"):
            ask()


def test_rank_goes_by_pooled_f1():
    ranking = detmap.rank(TRUTH, {"all": records(ROWS), "cats": records(ROWS[:2]), "none": []}, no_scores=True)
    assert [(entry.name, entry.score) for entry in ranking.entries] == [("cats", 4 / 5), ("all", 4 / 7), ("none", 0)]


def test_a_size_range_may_not_take_the_name_of_a_figure():
    with pytest.raises(InputError, match="its own APeasy"):
        detmap.evaluate(TRUTH, [], protocol="crowdpose", sizes={"easy": (0, 10)})


@pytest.mark.parametrize(("protocol", "measure"), [("ultralytics", "ProbIoU"), ("dota", "IoU")])
def test_the_output_names_the_overlap_of_rotated_boxes(protocol, measure):
    truth = dataset([(1, [10, 0, 10, 10])], "rotated")
    found = [record | {"category_id": 1, "score": 0.5} for record in records(ROWS[:1], "rotated")]
    for no_scores in (False, True):
        result = detmap.evaluate(truth, found, geometry="rotated", protocol=protocol, no_scores=no_scores)
        assert f" {measure} 0.5" in str(result)


def test_an_interval_is_for_the_pooled_f1_by_default():
    """Eight of ten objects are found, and nothing else."""
    truth = detmap.GroundTruth(image_ids=range(10), class_ids=[1] * 9 + [2], boxes=[[5, 5, 3, 3]] * 10)
    found = detmap.Detections(image_ids=range(8), class_ids=[1] * 8, boxes=[[5, 5, 3, 3]] * 8)
    result = detmap.evaluate(truth, found, no_scores=True)
    assert result.interval()[0] == pytest.approx(16 / 18)
    assert result.interval(class_id=1)[0] == pytest.approx(16 / 17)
