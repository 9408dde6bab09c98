"""YOLO's pose and OBB files, in scenes that can be worked out on paper."""

import json

import pytest
from PIL import Image

import detmap
from detmap import InputError

BOX, CORNERS = "0 0.5 0.5 0.5 0.4", "0 0.5 0.1 0.7 0.5 0.5 0.9 0.3 0.5"
POSE, PAIRS = f"{BOX} 0.4 0.4 2 0.6 0.6 1", f"{BOX} 0.4 0.4 0.6 0.6"
TRIPLES = "kpt_shape: [2, 3]\nkpt_oks_sigmas: [0.1, 0.1]"


def dataset(root, label, found, description=""):
    """One image of 200 by 100."""
    for folder in ("images", "labels", "run"):
        (root / folder).mkdir()
    Image.new("L", (200, 100)).save(root / "images/a.png")
    (root / "labels/a.txt").write_text(label)
    (root / "run/a.txt").write_text(found)
    if description is None:
        return root / "labels", root / "run"
    (root / "data.yaml").write_text(f"val: images\nnames: [thing]\n{description}")
    return root / "data.yaml", root / "run"


@pytest.mark.parametrize(
    ("label", "found", "description", "expected"),
    [
        # One point is 10 pixels off: (1 + exp(-100 / 0.04 / 2120 / 2)) / 2 = 0.777.
        (POSE, f"{BOX} 0.45 0.4 0.9 0.6 0.6 0.9 0.8", TRIPLES, 0.6),
        (POSE, f"{BOX} 0.45 0.4 0.9 0.6 0.6 0.9 0.8", None, 0.6),
        (PAIRS, f"{BOX} 0.45 0.4 0.6 0.6 0.8", "kpt_shape: [2, 2]", 0.6),
        (f"{BOX} -1 -1 0.6 0.6", f"{PAIRS} 0.8", "kpt_shape: [2, 2]", 1),
        (f"{PAIRS}\n" * 3, f"{PAIRS} 0.8", None, 1),
        (POSE, "", TRIPLES, 0),
    ],
)
def test_poses(label, found, description, expected, tmp_path):
    sides = dataset(tmp_path, label, found, description)
    assert detmap.evaluate(*sides, geometry="keypoints", sigmas=[0.1, 0.1]).map == pytest.approx(expected)


@pytest.mark.parametrize(
    ("geometry", "found", "names"),
    [
        ("keypoints", POSE, ["l", "r"]),
        ("keypoints", PAIRS, ["l", "r"]),
        ("keypoints", POSE, []),
        ("rotated", CORNERS, []),
    ],
)
def test_rows_against_coco_labels(geometry, found, names, tmp_path):
    shapes = {"keypoints": [80, 40, 2, 120, 60, 1], "poly": [100, 10, 140, 50, 100, 90, 60, 50]}
    truth = {
        "images": [{"id": 1, "file_name": "a.png", "width": 200, "height": 100}],
        "categories": [{"id": 0, "name": "thing", "keypoints": names}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 0, "bbox": [50, 30, 100, 40], "area": 2000} | shapes],
    }
    options = {"sigmas": [0.1, 0.1]} if geometry == "keypoints" else {}
    run = dataset(tmp_path, "", f"{found} 0.8")[1]
    assert detmap.evaluate(truth, run, geometry=geometry, **options).map == pytest.approx(1)


@pytest.mark.parametrize(
    ("geometry", "label", "found", "description", "message"),
    [
        ("keypoints", f"{POSE}\n{BOX}", "", TRIPLES, "line 2.*11 values. This row has 5"),
        ("keypoints", BOX, "", "", "no keypoints"),
        ("keypoints", CORNERS, "", "", "kpt_shape"),
        ("keypoints", POSE, "", "kpt_shape: [1, 6]", "2 or 3 values"),
        ("keypoints", POSE, "", "kpt_shape: [2, 3]\nkpt_oks_sigmas: [0.1, 0]", "above 0"),
        ("keypoints", POSE, "", "kpt_shape: [2, 3]\nkpt_oks_sigmas: [0.1]", "2 points, but"),
        ("keypoints", f"{BOX} 80 40 2 120 60 1", "", TRIPLES, "line 1.*reaches 120"),
        ("keypoints", POSE, POSE, TRIPLES, "line 1.*no confidence"),
        ("keypoints", POSE, f"{PAIRS} 0.8", TRIPLES, "line 1.*12 values. This row has 10"),
        ("keypoints", POSE, f"{BOX} 80 40 1 120 60 1 0.8", TRIPLES, "line 1.*reaches 120"),
        ("rotated", f"{CORNERS}\n{BOX}", "", "", "line 2.*9 values. This row has 5"),
        ("rotated", PAIRS, "", "kpt_shape: [2, 2]", "no rotated boxes"),
        ("rotated", "0 100 10 140 50 100 90 60 50", "", "", "line 1.*reaches 140"),
        ("rotated", CORNERS, CORNERS, "", "line 1.*no confidence"),
        ("rotated", CORNERS, f"{BOX} 0.8", "", "no rotated boxes"),
        ("rotated", CORNERS, "0 100 10 140 50 100 90 60 50 0.8", "", "line 1.*reaches 140"),
    ],
)
def test_refusals(geometry, label, found, description, message, tmp_path):
    with pytest.raises(InputError, match=message):
        detmap.evaluate(*dataset(tmp_path, label, found, description), geometry=geometry)


@pytest.mark.parametrize(("geometry", "row", "description"), [("keypoints", POSE, TRIPLES), ("rotated", CORNERS, "")])
def test_boxes_name_the_geometry_which_needs_image_sizes(geometry, row, description, tmp_path):
    sides = dataset(tmp_path, row, f"{row} 0.8", description)
    assert any(geometry in str(note) and "other shapes" in str(note) for note in detmap.evaluate(*sides).notes)
    assert detmap.evaluate(detmap.load_ground_truth(sides[0]), sides[1], geometry=geometry).map == pytest.approx(1)
    (tmp_path / "images/a.png").unlink()
    with pytest.raises(InputError, match=r"line 1.*size is unknown"):
        detmap.evaluate(*sides, geometry=geometry)


def test_an_obb_runs_json_needs_no_geometry(tmp_path):
    truth, run = dataset(tmp_path, CORNERS, "")
    record = {"image_id": "a", "category_id": 1, "score": 0.8, "poly": [100, 10, 140, 50, 100, 90, 60, 50]}
    (run / "predictions.json").write_text(json.dumps([record]))
    assert detmap.evaluate(truth, run).map == pytest.approx(1)


def test_the_points_names(tmp_path):
    truth = dataset(tmp_path, POSE, "", f"{TRIPLES}\nkpt_names:\n  0: [tip, tail]")[0]
    assert detmap.load_ground_truth(truth, geometry="keypoints").skeleton.names == ("tip", "tail")
