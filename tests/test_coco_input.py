import json

import numpy as np
import pytest

import detmap
from detmap import InputError
from support.scenes import corners, dataset, natural, results, same_figures
from support.writers import put

TRUTH, FOUND = natural(4, crowds=0.1)
CLEAN = detmap.evaluate(TRUTH, FOUND)


@pytest.fixture(params=["file", "dicts"])
def evaluate(request, tmp_path):
    """The same rules hold for JSON and for Python's own structures."""

    def run(truth=TRUTH, found=FOUND, **options):
        if request.param == "file":
            truth, found = put(tmp_path / "gt.json", json.dumps(truth)), put(tmp_path / "pred.json", json.dumps(found))
        return detmap.evaluate(truth, found, **options)

    return run


def changed(rows=FOUND, **fields):
    return [
        row | {key: change(row[key]) if callable(change) else change for key, change in fields.items()} for row in rows
    ]


@pytest.mark.parametrize(
    "found",
    [
        changed(image_id=str, category_id=float),
        changed(image_id=lambda image: f"im.{image}"),
        changed(image_id=lambda image: f"C:\\data\\IM.{image}.PNG"),
        changed(category_id=lambda label: f"Kind_{label}X"),
        changed(score=str, bbox=lambda box: list(map(str, box))),
        changed(area=1, id=None, attributes={"a": [{"bbox": None}]}, segmentation={"counts": "a\\b", "size": [1, 1]}),
        {"annotations": FOUND},
        {
            "annotations": changed(category_id=lambda label: -label),
            "categories": [entry | {"id": -entry["id"]} for entry in TRUTH["categories"]],
        },
        {
            "annotations": changed(image_id=lambda image: 13 - image),
            "images": [entry | {"id": 13 - entry["id"]} for entry in TRUTH["images"]],
        },
    ],
    ids=[
        "quoted ids",
        "stems",
        "paths",
        "class names",
        "quoted numbers",
        "extra fields",
        "wrapped",
        "own classes",
        "own images",
    ],
)
def test_clear_intent_gives_the_clean_result(evaluate, found):
    assert same_figures(evaluate(found=found), CLEAN)


def test_null_optional_fields_and_repeated_entries_are_ordinary(evaluate):
    annotations = [
        row | {"area": None, "id": None, "iscrowd": True if row["iscrowd"] else None} for row in TRUTH["annotations"]
    ]
    images = changed(TRUTH["images"], width=None, file_name=None) * 2
    assert same_figures(evaluate(TRUTH | {"annotations": annotations, "images": images}), CLEAN)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_unicode_encodings(encoding, tmp_path):
    path = put(tmp_path / "pred.json", json.dumps(changed(note="猫"), ensure_ascii=False, indent=1).encode(encoding))
    assert same_figures(detmap.evaluate(TRUTH, path), CLEAN)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bbox": [0, 0, float("nan"), 1]}, "record 3.*not finite"),
        ({"bbox": [0, 0, -1, 1]}, "record 3.*negative"),
        ({"bbox": [0, 0, 1]}, "record 3.*four numbers"),
        ({"bbox": [], "segmentation": [[1, 2]]}, "record 3.*geometry='mask'"),
        ({"bbox": None, "keypoints": [1, 2, 2]}, "record 3.*bbox"),
        ({"score": None}, 'record 3.*"score" is null'),
        ({"score": float("inf")}, "record 3.*finite"),
        ({"score": 10**400}, "record 3.*finite"),
        ({"image_id": 1.5}, "record 3.*whole number"),
        ({"image_id": True}, "record 3.*whole number"),
        ({"image_id": 2**70}, "record 3.*1180591620717411303424 is not in"),
        ({"category_id": 99}, "record 3.*class 99.*class_map="),
    ],
)
def test_a_broken_result_is_refused_with_its_row(evaluate, change, message):
    with pytest.raises(InputError, match=message):
        evaluate(found=[*FOUND[:2], FOUND[2] | change, *FOUND[3:]])


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        (dataset([(1, 1, (0, 0, 5, -5), {"id": 7009})]), r"record 1 \(id 7009\).*negative"),
        (dataset([(2, 1, (0, 0, 5, 5))]), "image 2 is not among"),
        (dataset([(1, 2, (0, 0, 5, 5))]), "class 2 is not among"),
        (dataset([(1, 1, (0, 0, 5, 5), {"iscrowd": 2})]), "0 or 1"),
        (dataset([(1, 1, (0, 0, 5, 5), {"area": -1})]), "area"),
        (dataset([]) | {"images": [{"id": 1, "file_name": name} for name in "ab"]}, "id 1 is listed more than once"),
        ({"images": [], "categories": []}, "annotations"),
    ],
)
def test_broken_ground_truth_is_refused(evaluate, truth, message):
    with pytest.raises(InputError, match=message):
        evaluate(truth, [])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("[]\n[]", "JSON Lines"),
        ('{"a": []}', "list of results"),
        ("[5]", "record 1"),
        ("[{'a': 1}]", "column 3"),
    ],
)
def test_files_that_are_not_results(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        detmap.evaluate(TRUTH, put(tmp_path / "pred.json", text))


def test_swapped_arguments_are_named(fixtures):
    with pytest.raises(InputError, match="swap"):
        detmap.evaluate(fixtures / "coco/predictions.json", fixtures / "coco/truth.json")


@pytest.mark.parametrize(
    "class_map",
    ["+1", 1, "position", {0: 1, 1: 2, 2: 3, 3: 4}, [f"kind {label}x" for label in (1, 2, 3, 4)], "coco80-to-91"],
)
def test_class_maps(class_map):
    found = changed(category_id=lambda label: label - 1)
    with pytest.raises(InputError, match=r"class_map='\+1'"):
        detmap.evaluate(TRUTH, found)
    result = detmap.evaluate(TRUTH, found, class_map=class_map)
    assert same_figures(result, CLEAN) and "class" in result.notes[0]


def test_coco80_skips_the_unused_ids():
    truth = dataset([(1, 13, (0, 0, 5, 5)), (1, 90, (0, 0, 5, 5))], classes=(13, 90))
    assert detmap.evaluate(
        truth, results([(1, 11, (0, 0, 5, 5), 1), (1, 79, (0, 0, 5, 5), 1)]), class_map="coco80-to-91"
    ).map == pytest.approx(1)


def test_a_subset_may_leave_out_images_and_classes_that_are_not_listed():
    extra = results([(99, 1, (0, 0, 5, 5), 1), (1, 99, (0, 0, 5, 5), 1)])
    result = detmap.evaluate(TRUTH, FOUND + extra, images=range(1, 13), classes="1,2,kind 3x,4")
    assert same_figures(result, CLEAN) and "leaves out 2 detections" in result.notes[0]


def test_a_numeric_stem_is_not_taken_for_another_images_id():
    truth = dataset([(1, 1, (0, 0, 9, 9))]) | {
        "images": [{"id": 1, "file_name": "002.jpg"}, {"id": 2, "file_name": "001.jpg"}]
    }
    assert detmap.evaluate(
        truth, changed(results([(2, 1, (0, 0, 9, 9), 1)]), file_name="002.jpg")
    ).map == pytest.approx(1)


def test_a_stem_that_two_images_share_is_refused():
    truth = dataset([]) | {"images": [{"id": 1, "file_name": "day/a.jpg"}, {"id": 2, "file_name": "night/a.jpg"}]}
    with pytest.raises(InputError, match="more than one image"):
        detmap.evaluate(truth, results([("a", 1, (0, 0, 9, 9), 1)]))
    assert detmap.evaluate(truth, results([("night/a", 1, (0, 0, 9, 9), 1)])).per_image(0)[1].fp == 1


def test_corners_given_as_a_size_are_named_until_a_format_is_stated():
    random = np.random.default_rng(0)
    found = results((1, 1, corners([*random.uniform(200, 400, 2), 60, 60]), 0.5) for _ in range(20))
    with pytest.raises(InputError, match="box_format='xyxy'"):
        detmap.evaluate(TRUTH, found)
    assert detmap.evaluate(TRUTH, found, box_format="xywh").map < 0.1
    assert "in doubt" in detmap.evaluate(TRUTH, found[:19]).notes[0]


def test_a_stated_layout_says_nothing_about_scale():
    fractions = changed(bbox=lambda box: (np.array(box) / [640, 480, 640, 480]).tolist())
    with pytest.raises(InputError, match="box_format='xywhn'"):
        detmap.evaluate(TRUTH, fractions, box_format="xywh")
    with pytest.raises(InputError, match="box_format='xywh'"):
        detmap.evaluate(TRUTH, FOUND, box_format="xywhn")


def test_ids_that_could_be_stems_are_read_as_ids_with_a_note():
    truth = dataset([(1, 1, (0, 0, 9, 9))]) | {
        "images": [{"id": 1, "file_name": "2.jpg"}, {"id": 2, "file_name": "1.jpg"}]
    }
    result = detmap.evaluate(truth, results([(1, 1, (0, 0, 9, 9), 1)]))
    assert result.map == pytest.approx(1) and "stem" in result.notes[0]


def test_weaker_evidence_of_a_wrong_layout_gives_a_note():
    found = results((1, 1, corners([10 * step, 10, 150, 60]), 0.5) for step in range(40))
    assert "in doubt" in detmap.evaluate(TRUTH, found).notes[0]


@pytest.mark.parametrize("classes", [None, ["cat"]])
def test_a_bare_number_among_names_that_renumber_the_classes_is_refused(classes):
    boxes = {1: [0, 0, 20, 20], 2: [50, 0, 20, 20]}
    truth = {
        "images": [{"id": 1}],
        "categories": [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}],
        "annotations": [{"image_id": 1, "category_id": label, "bbox": box} for label, box in boxes.items()],
    }
    found = [
        {"image_id": 1, "category_id": 2, "category_name": "cat", "bbox": boxes[1], "score": 1},
        {"image_id": 1, "category_id": 1, "bbox": boxes[2], "score": 1},
    ]
    with pytest.raises(detmap.InputError, match=r"record 2: the class 1 has no name.*call 2 'cat'"):
        detmap.evaluate(truth, found, classes=classes)
    assert detmap.evaluate(truth, found, classes=classes, class_map={1: "dog"}).map == pytest.approx(1)
