import json
import math

import numpy as np
import pytest
from hypothesis import given, settings

import detmap
from detmap.protocols.catalogue import named
from support import scenes
from support.reference import open_images_map, voc_map
from support.scenes import dataset, results
from support.writers import put, saved

BOX, FAR = (0, 0, 10, 10), (50, 50, 10, 10)


@given(seed=scenes.seeds)
@settings(max_examples=30)
def test_voc_agrees_with_a_plain_reference(seed):
    truth, found = scenes.awkward(seed)
    for protocol, eleven in (("voc07", True), ("voc12", False)):
        stats = detmap.evaluate(truth, found, protocol=protocol, box_format="xywh").stats
        assert stats == pytest.approx({"AP50": voc_map(truth, found, eleven)}, abs=1e-12, nan_ok=True)


@given(seed=scenes.seeds)
@settings(max_examples=30)
def test_open_images_agrees_with_a_plain_reference(seed):
    truth, found = scenes.awkward(seed, crowds=0.3)
    for place, image in enumerate(truth["images"]):
        image["neg_category_ids"] = [entry["id"] for entry in truth["categories"][place::2]]
    result = detmap.evaluate(truth, found, protocol="openimages", box_format="xywh")
    assert result.map50 == pytest.approx(open_images_map(truth, found), abs=1e-12, nan_ok=True)


@pytest.mark.parametrize(
    ("protocol", "perfect", "half"),
    [
        ("coco", 1, 51 / 101),
        ("ultralytics", 0.995, 0.495),
        ("ultralytics-8.3", 0.995, 0.75),
        ("voc07", 1, 6 / 11),
        ("voc12", 1, 0.5),
    ],
)
def test_each_interpolation_on_one_of_two_objects(protocol, perfect, half):
    truth, found = dataset([(1, 1, BOX), (1, 1, FAR)]), results([(1, 1, BOX, 0.9), (1, 1, FAR, 0.8)])
    assert [detmap.evaluate(truth, found[:count], protocol=protocol).map50 for count in (2, 1)] == pytest.approx(
        [perfect, half]
    )


@pytest.mark.parametrize(
    ("protocol", "hits"), [("coco", 2), ("ultralytics-8.4.176", 2), ("ultralytics-8.4.175", 1), ("voc12", 1)]
)
def test_only_greedy_matchers_give_a_second_choice(protocol, hits):
    truth = dataset([(1, 1, BOX), (1, 1, (2, 0, 10, 10))])
    assert detmap.evaluate(truth, results([(1, 1, BOX, 0.9), (1, 1, BOX, 0.8)]), protocol=protocol).at(
        0
    ).tp.tolist() == [hits]


def test_a_release_picks_its_padding():
    releases = ["8.3", "8.3.190", "8.4.36", "8.4.37", "8.4"]
    assert [named(f"ultralytics-{release}").interpolation.startswith("sloped") for release in releases] == [
        True,
        True,
        True,
        False,
        False,
    ]


def test_lvis_is_the_default_for_its_files_and_is_federated():
    truth = dataset([(1, 1, BOX)], images=(1, 2, 3))
    truth["categories"][0]["frequency"] = "r"
    for image, negative, partial in zip(truth["images"], ([], [1], []), ([1], [], []), strict=True):
        image |= {"neg_category_ids": negative, "not_exhaustive_category_ids": partial}
    found = results([(1, 1, FAR, 0.9), (2, 1, BOX, 0.8), (3, 1, BOX, 0.7), (1, 1, BOX, 0.6)])
    result = detmap.evaluate(truth, found)  # only the detection on image 2 is a false positive
    assert (result.protocol, result.map, result.stats["APr"], result.stats["AR300"]) == ("lvis", 0.5, 0.5, 1)
    assert math.isnan(result.stats["APf"])


def test_open_images_files_with_labels_and_hierarchy(tmp_path):
    boxes = put(tmp_path / "boxes.csv", "ImageID,LabelName,XMin,XMax,YMin,YMax,IsGroupOf\na,cat,0,0.5,0,0.5,0\n")
    labels = put(tmp_path / "labels.csv", "ImageID,Source,LabelName,Confidence\nb,x,animal,0\nc,x,car,0\n")
    tree = {"LabelName": "root", "Subcategory": [{"LabelName": "animal", "Subcategory": [{"LabelName": "cat"}]}]}
    rows = ["c,cat,0.9", "b,cat,0.8", "a,cat,0.7", "a,animal,0.6"]  # unverified, verified absent, right, right
    found = put(
        tmp_path / "found.csv",
        "ImageID,LabelName,Score,XMin,XMax,YMin,YMax\n" + "".join(f"{row},0,0.5,0,0.5\n" for row in rows),
    )
    result = detmap.evaluate(boxes, found, image_labels=labels, hierarchy=put(tmp_path / "tree.json", json.dumps(tree)))
    assert (result.protocol, {label: row.ap for label, row in result.per_class.items()}) == (
        "openimages",
        {"animal": 1, "cat": 0.5},
    )


@pytest.mark.parametrize("start", [*scenes.BOX_PROTOCOLS, "ultralytics-8.3"])
def test_explain_leads_from_any_protocol_to_any_other(start):
    truth, found = scenes.natural(7, crowds=0.2)
    for end in scenes.BOX_PROTOCOLS:
        explanation = detmap.explain(truth, found, start, end, as_given=True)
        ends = [detmap.evaluate(truth, found, protocol=protocol, as_given=True).map for protocol in (start, end)]
        assert [explanation.from_map, explanation.to_map] == ends
        assert sum(step.change for step in explanation.steps) == pytest.approx(ends[1] - ends[0], abs=1e-12)
        assert "order" in str(explanation)


def test_explain_gives_the_gap_to_the_rule_that_makes_it():
    explanation = detmap.explain(
        dataset([(1, 1, BOX), (1, 1, FAR)]), results([(1, 1, BOX, 0.9)]), "ultralytics-8.3", "coco"
    )
    moved = {step.rule: step.change for step in explanation.steps if not np.isclose(step.change, 0)}
    assert moved == pytest.approx({"interpolation": 51 / 101 - 0.75})


@pytest.mark.parametrize("mark", [{"difficult": 1}, {"difficult": True}, {"difficult": "1"}, {"ignore": 1}])
@pytest.mark.parametrize("from_files", [False, True])
def test_vocs_mark_survives_conversion_to_coco(mark, from_files, tmp_path):
    truth = scenes.dataset([(1, 1, [0, 0, 10, 10]), (1, 1, [50, 50, 10, 10])], classes=(1,))
    truth["annotations"][0]["difficult"] = 0
    truth["annotations"][1] |= mark
    sides = truth, scenes.results([(1, 1, [0, 0, 10, 10], 0.9)])
    sides = saved(tmp_path, *sides) if from_files else sides
    result = detmap.evaluate(*sides, protocol="voc12")
    assert result.map == 1 and "Marked difficult" in str(result.notes)
    assert detmap.evaluate(*sides).map == pytest.approx(51 / 101)
