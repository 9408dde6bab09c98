"""YOLO rows with their parts in other orders, or with a track id, against the same rows in Ultralytics' order."""

import numpy as np
import pytest

import detmap
from detmap import InputError
from support.scenes import same_figures
from support.writers import put, put_image

POINTS = 5
GEOMETRIES = {"polygon": "mask", "corners": "rotated", "triples": "keypoints", "pairs": "keypoints"}


def parts_of(shape, centre, size, random, noise):
    """One row's values, by the names that an order uses."""
    count = {"polygon": int(random.integers(5, 12)), "corners": 4}.get(shape, POINTS)
    turns = np.arange(count) * 2 * np.pi / count + 0.3
    points = centre + size / 2 * np.column_stack([np.cos(turns), np.sin(turns)]) + random.normal(0, noise, 2)
    low, high = points.min(axis=0), points.max(axis=0) + random.uniform(0, noise, 2)
    if shape == "triples":
        points = np.column_stack([points, random.uniform(0.1, 1, count) if noise else np.full(count, 2)])
    boxes = {"box": [*(low + high) / 2, *high - low], "xyxy": [*low, *high], "xywh": [*low, *high - low]}
    return boxes | {"points": points.ravel(), "score": [random.uniform(0.01, 1)], "one": [1]}


def written(root, shape, order, noise=0.008):
    """Eight images of four rows. Without noise they are the labels."""
    layout, random = np.random.default_rng(1), np.random.default_rng(2)
    folder = root / (order.replace(" ", "_") if noise else "labels")
    for image in range(8):
        lines = []
        for row in range(4):
            centre, size = [0.14 + 0.24 * row, layout.uniform(0.2, 0.8)], layout.uniform(0.1, 0.2, 2)
            parts = parts_of(shape, np.array(centre), size, random, noise)
            parts |= {"id": [row + 1], "gaps": [row + 1] if image % 3 else []}  # a frame may have no tracks
            lines.append(" ".join(["0", *(f"{value:g}" for name in order.split() for value in parts[name])]))
        put(folder / f"{image}.txt", "\n".join(lines))
    return folder


def labels(root, shape, order):
    written(root, shape, order, noise=0)
    for image in range(8):
        put_image(root / f"images/{image}.png", (320, 240))
    values = {"triples": 3, "pairs": 2}.get(shape)
    skeleton = f"kpt_shape: [{POINTS}, {values}]\nkpt_oks_sigmas: {[0.1] * POINTS}" if values else ""
    return put(root / "data.yaml", f"val: images\nnames: [thing]\n{skeleton}")


def usual_order(shape):
    return "box points" if GEOMETRIES[shape] == "keypoints" else "points"


@pytest.mark.parametrize("as_boxes", [False, True])
@pytest.mark.parametrize("shape", GEOMETRIES)
@pytest.mark.parametrize("ending", ["id", "one", "gaps"])
def test_a_track_id_changes_nothing(ending, shape, as_boxes, tmp_path):
    order, geometry = usual_order(shape), "box" if as_boxes else GEOMETRIES[shape]
    truth = labels(tmp_path, shape, order)
    runs = [written(tmp_path, shape, f"{order} score {last}") for last in ("", ending)]
    clean, tracked = (detmap.evaluate(truth, run, geometry=geometry) for run in runs)
    assert same_figures(clean, tracked) and 0.2 < clean.map < 0.99
    clean, tracked = (detmap.evaluate(truth, run, geometry=geometry, no_scores=True) for run in runs)
    assert clean.stats == tracked.stats


@pytest.mark.parametrize("shape", GEOMETRIES)
def test_a_track_id_is_no_confidence(shape, tmp_path):
    sides = labels(tmp_path, shape, usual_order(shape)), written(tmp_path, shape, f"{usual_order(shape)} id")
    with pytest.raises(InputError, match="save_conf=True"):
        detmap.evaluate(*sides, geometry=GEOMETRIES[shape])


def test_unscored_corners_that_end_on_the_bottom_edge_have_no_track_id(tmp_path):
    run = put(tmp_path / "run/0.txt", "0 0.2 0.5 0.6 0.5 0.6 1 0.3 1").parent
    with pytest.raises(InputError, match="no confidence"):
        detmap.evaluate(labels(tmp_path, "corners", "points"), run, geometry="mask")


@pytest.mark.parametrize("as_boxes", [False, True])
@pytest.mark.parametrize(
    ("shape", "order"),
    [
        *((shape, order) for shape in ("polygon", "corners") for order in ("score points", "score points id")),
        *((shape, order) for shape in GEOMETRIES for order in ("score box points", "box score points")),
        *((shape, f"{box} points score") for shape in ("polygon", "corners") for box in ("box", "xyxy", "xywh")),
        ("polygon", "box points score id"),
    ],
)
def test_predictions_in_another_order(shape, order, as_boxes, tmp_path):
    truth, run = labels(tmp_path, shape, usual_order(shape)), written(tmp_path, shape, order)
    options = {"geometry": "box" if as_boxes else GEOMETRIES[shape]}
    clean_order = "box" if as_boxes and not order.startswith("score points") else usual_order(shape)
    expected = detmap.evaluate(truth, written(tmp_path, shape, f"{clean_order} score"), **options)
    if order.startswith("score"):
        with pytest.raises(InputError, match="Pass score_column='first'"):
            detmap.evaluate(truth, run, **options)
        options["score_column"] = "first"
    assert detmap.evaluate(truth, run, **options).map == pytest.approx(expected.map) and 0.2 < expected.map < 0.99


def test_a_score_column_that_the_rows_contradict_is_refused(tmp_path):
    sides = labels(tmp_path, "polygon", "points"), written(tmp_path, "polygon", "points score")
    with pytest.raises(InputError, match="score_column='last'"):
        detmap.evaluate(*sides, geometry="mask", score_column="first")


@pytest.mark.parametrize("order", ["box points", "xyxy points"])
@pytest.mark.parametrize(("shape", "geometry"), [("polygon", "box"), ("polygon", "mask"), ("corners", "rotated")])
def test_labels_with_a_box_before_each_polygon(shape, geometry, order, tmp_path):
    run = written(tmp_path, shape, "points score")
    expected = detmap.evaluate(labels(tmp_path, shape, "points"), run, geometry=geometry)
    assert detmap.evaluate(labels(tmp_path, shape, order), run, geometry=geometry).map == pytest.approx(expected.map)


def test_labels_of_which_only_some_have_a_box_are_refused(tmp_path):
    truth, run = labels(tmp_path, "polygon", "box points"), written(tmp_path, "polygon", "points score")
    put(tmp_path / "labels/3.txt", "0 0.6 0.6 0.7 0.6 0.8 0.7 0.7 0.8 0.6 0.8")
    with pytest.raises(InputError, match=r"3\.txt, line 1.*a class and a polygon"):
        detmap.evaluate(truth, run, geometry="mask")


def test_one_row_is_enough_to_show_a_loose_box_before_its_polygon(tmp_path):
    truth, square = labels(tmp_path, "polygon", "points"), "0.4 0.4 0.6 0.4 0.6 0.6 0.4 0.6"
    put(tmp_path / "labels/0.txt", f"0 {square}")
    run = put(tmp_path / "run/0.txt", f"0 0.5 0.5 0.23 0.23 {square} 0.9").parent
    assert detmap.evaluate(truth, run, geometry="mask", images=["0"]).map == pytest.approx(1)
