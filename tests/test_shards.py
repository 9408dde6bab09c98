"""Any split into shards gives the bits of one call, and shards that do not fit together are refused."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

import detmap
from detmap.matching import sharded
from support import scenes
from support.sharding import RULES, bits, split, tied_scene

BOX = [10, 10, 20, 20]


def pair(image, classes, objects, found):
    truth = {
        "images": [{"id": image, "width": 900, "height": 900}],
        "categories": [{"id": key, "name": name} for key, name in classes.items()],
        "annotations": [
            {"id": at + 1, "image_id": image, "category_id": label, "bbox": box}
            for at, (label, box) in enumerate(objects)
        ],
    }
    return truth, [
        {"image_id": image, "category_id": label, "bbox": box, "score": score} for label, box, score in found
    ]


@pytest.mark.parametrize("rules", RULES, ids=lambda rules: "-".join(rules.values()))
def test_any_split_gives_the_bits_of_one_call(rules, monkeypatch):
    monkeypatch.setattr(sharded, "ROWS_AT_A_TIME", 25)
    for seed in range(6):
        truth, found = tied_scene(seed, rules)
        more = [
            {},
            {"iou": [step / 20 for step in range(2, 19)], "max_dets": [1, 2]},
            {"class_agnostic": True},
            {"images": [image["id"] for image in truth["images"][::2]]},
            {"classes": [category["id"] for category in truth["categories"][::2]]},
            {"conf": 0.3},
        ][seed]
        options = rules | more | {"as_given": True}
        result = detmap.evaluate_shards(split(truth, found, seed, 2 + seed % 3), **options)
        assert bits(result) == bits(detmap.evaluate(truth, found, **options))


def test_the_cap_grows_to_suit_the_most_crowded_image_of_any_shard():
    grid = [[30 * (at % 25), 30 * (at // 25), 20, 20] for at in range(320)]
    crowded = pair(1, {1: "a"}, [(1, box) for box in grid], [(1, box, 0.9) for box in grid])
    misses = [(1, [800, 800, 9, 9], 0.5)]
    late_hit = pair(2, {1: "a"}, [(1, BOX)], [*misses * 310, (1, BOX, 0.4), *[(1, BOX, 0.1)] * 50])
    result = detmap.evaluate_shards([late_hit, crowded], protocol="ultralytics", as_given=True)
    assert result.to_dict()["max_dets"] == [320]
    assert (result.per_class[1].detections, result.per_class[1].ar) == (640, 1)


def test_a_class_that_one_shard_does_not_list_is_a_false_positive_there():
    cats = pair(1, {1: "cat"}, [(1, BOX)], [(1, BOX, 0.9), (2, BOX, 0.8)])
    dogs = pair(2, {2: "dog"}, [(2, BOX)], [(2, BOX, 0.7)])
    result = detmap.evaluate_shards([cats, dogs])
    assert {row.name: row.ap for row in result.per_class.values()} == pytest.approx({"cat": 1, "dog": 0.5})
    assert result.notes == []
    assert detmap.evaluate_shards([cats, dogs], classes=[2]).map == pytest.approx(0.5)
    with pytest.raises(detmap.InputError, match="no shard's ground truth lists"):
        detmap.evaluate_shards([cats])


@pytest.mark.parametrize(
    ("image", "classes", "options", "words"),
    [
        (1, {1: "cat"}, {}, "image 1 is in both shard 0 and shard 1"),
        (2, {1: "dog"}, {}, "named 'cat' in shard 0, but 'dog' in shard 1"),
        (2, {2: "cat"}, {}, "has the id 1 in shard 0, but 2 in shard 1"),
        (2, {2: "dog"}, {"class_map": "position-from-1"}, "predicted class 1 is read as 1 in shard 0, but 2"),
        (2, {1: "cat"}, {"images": [1, 3]}, "image 3 is in no shard"),
    ],
)
def test_shards_that_do_not_fit_together_are_refused(image, classes, options, words):
    first = pair(1, {1: "cat"}, [(1, BOX)], [(1, BOX, 0.9)])
    with pytest.raises(detmap.InputError, match=words):
        detmap.evaluate_shards([first, pair(image, classes, [(min(classes), BOX)], [(1, BOX, 0.9)])], **options)


def test_few_shards_are_in_flight_and_a_fault_names_its_shard():
    drawn = []

    def pairs():
        for image in range(100):
            drawn.append(image)
            yield pair(image, {1: "cat"}, [(1, BOX)], [(1, BOX, "high" if image == 5 else 0.9)])

    with ThreadPoolExecutor(2) as pool, pytest.raises(detmap.InputError, match="in shard 5"):
        detmap.evaluate_shards(pairs(), pool, in_flight=3)
    assert len(drawn) == 8


def test_analysis_that_needs_shapes_says_so():
    result = pickle.loads(pickle.dumps(detmap.evaluate_shards(split(*scenes.natural(0), 0))))
    assert "mAP" in str(result) and result.flat()["map"] == result.map
    asks = result.errors, result.per_image, result.interval, result.calibration, lambda: result.point.confusion
    for ask in (*asks, lambda: result.subset([1])):
        with pytest.raises(detmap.InputError, match="evaluate_shards drops"):
            ask()
    with pytest.raises(detmap.InputError, match=r"not at 0\.33"):
        result.at(0.5, iou=0.33)


def test_predictions_without_scores_get_no_ap():
    with pytest.raises(detmap.InputError, match="needs scores"):
        detmap.evaluate_shards([scenes.natural(0)], no_scores=True)
