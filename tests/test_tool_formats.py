"""The labelling tools' and benchmarks' own files, on scenes that can be worked out on paper."""

import json

import pytest

import detmap
from detmap import InputError
from support.writers import label_studio_region, put


def scored(truth, rows, folder, **options):
    return detmap.evaluate(truth, put(folder / "found/a.txt", rows).parent, **options)


def labelme(folder, *shapes):
    entries = [
        {"label": "cat", "shape_type": kind, "points": points, "group_id": group} for kind, points, group in shapes
    ]
    content = {"shapes": entries, "imagePath": "a.jpg", "imageWidth": 200, "imageHeight": 100}
    return put(folder / "truth/a.json", json.dumps(content))


def label_studio(folder, *annotations):
    tasks = [{"annotations": annotations, "data": {"photo": "/data/local-files/?d=my%20set/a.jpg"}}]
    return put(folder / "project.json", json.dumps(tasks))


def cat(kind, **value):
    return label_studio_region(kind, "cat", (200, 100), **value)


def test_a_labelme_circle_gives_its_box_and_a_line_is_counted(tmp_path):
    truth = labelme(tmp_path, ("circle", [[50, 50], [53, 54]], None), ("line", [[0, 0], [9, 9]], None))
    for source in (truth, truth.parent):
        result = scored(source, "cat 0.9 45 45 55 55", tmp_path)
        assert result.stats["AP"] == pytest.approx(1)
        assert "enclose nothing" in " ".join(map(str, result.notes))


def test_grouped_labelme_polygons_are_one_mask(tmp_path):
    parts = [[[0, 0], [40, 0], [0, 40]], [[100, 0], [140, 0], [100, 40]]]
    truth = labelme(tmp_path, *(("polygon", part, 1) for part in parts))
    rings = [[value for point in part for value in point] for part in parts]
    for segmentation, expected in ((rings, 1), ([[0, 0, 140, 0, 140, 40, 0, 40]], 0)):
        found = [{"image_id": "a", "category_id": "cat", "score": 0.9, "segmentation": segmentation}]
        assert detmap.evaluate(truth, found, geometry="mask").stats["AP"] == pytest.approx(expected)


def test_label_studio_turns_a_box_about_its_corner_in_pixels(tmp_path):
    truth = label_studio(tmp_path, {"result": [cat("rectangle", x=50, y=10, width=20, height=10, rotation=90)]})
    assert scored(truth, "cat 0.9 90 10 100 50", tmp_path).stats["AP"] == pytest.approx(1)
    turned = put(tmp_path / "dota/Task1_cat.txt", "a 0.9 100 10 100 50 90 50 90 10").parent
    assert detmap.evaluate(truth, turned).stats["AP"] == pytest.approx(1)


def test_label_studio_opinions_are_not_added_together(tmp_path):
    wrong, right = ([cat("rectangle", x=x, y=0, width=10, height=20)] for x in (50, 0))
    cancelled = {"result": wrong, "was_cancelled": True, "ground_truth": True}
    truth = label_studio(tmp_path, cancelled, {"result": wrong}, {"result": right, "ground_truth": True})
    assert scored(truth, "cat 0.9 0 0 20 20", tmp_path).stats["AP"] == pytest.approx(1)


def test_a_kitti_region_excuses_only_what_lies_in_it(tmp_path):
    rows = "Car 0 0 0 10 10 50 50 0 0 0 0 0 0 0 1.0\nDontCare -1 -1 -10 100 0 200 100 -1 -1 -1 -1000 -1000 -1000 -10"
    put(tmp_path / "training/label_2/a.txt", rows)
    for left, expected in ((120, 1), (300, 0.5)):
        found = f"Car 0 0 0 {left} 10 {left + 20} 30 0 0 0 0 0 0 0 0.9\nCar 0 0 0 10 10 50 50 0 0 0 0 0 0 0 0.8"
        result = scored(tmp_path / "training", found, tmp_path)
        assert result.stats["AP"] == pytest.approx(expected)
        assert "difficulty levels" in " ".join(map(str, result.notes))


def test_a_visdrone_region_excuses_only_what_lies_in_it(tmp_path):
    truth = put(
        tmp_path / "set/annotations/a.txt", "10,10,40,40,1,4,0,0,\n100,0,99,99,0,0,0,0\n5,5,9,9,0,11,0,0"
    ).parent
    for left, expected in ((120, 1), (300, 0.5)):
        found = f"{left},10,20,20,0.9,4,-1,-1\n10,10,40,40,0.8,4,-1,-1"
        assert scored(truth.parent, found, tmp_path).stats["AP"] == pytest.approx(expected)
    with pytest.raises(InputError, match="Swap"):
        detmap.evaluate(tmp_path / "found", truth)


def test_visdrone_results_that_count_from_zero_are_refused(tmp_path):
    """Their pedestrians would be dropped as ignored regions, which no class map could undo."""
    truth = put(tmp_path / "set/annotations/a.txt", "10,10,40,40,1,1,0,0\n90,10,40,40,1,10,0,0").parent
    rows = "10,10,40,40,0.9,{},-1,-1\n90,10,40,40,0.8,{},-1,-1\n".format
    with pytest.raises(InputError, match="count from 0"):
        scored(truth, rows(0, 9), tmp_path)
    result = scored(truth, rows(1, 10) + rows(0, 11), tmp_path)
    assert result.map == pytest.approx(1)
    assert any("left out: 2 detections" in note for note in result.notes)


def test_coco_with_a_tools_keys_stays_coco(tmp_path):
    box = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 9, 9]}
    truth = {"type": "dataset", "task": "", "shapes": [], "images": [{"id": 1}], "categories": [{"id": 1}]}
    paths = (
        put(tmp_path / "truth.json", json.dumps(truth | {"annotations": [box]})),
        put(tmp_path / "found.json", json.dumps([box | {"score": 1, "frame_id": 1, "objects": []}])),
    )
    assert detmap.evaluate(*paths).stats["AP"] == pytest.approx(1)


@pytest.mark.parametrize(("name", "text"), [("a.json", '[{"image": "a.jpg"}]'), ("a.json", "{}"), ("set/a.mat", "")])
def test_an_unknown_format_is_told_the_known_ones(name, text, tmp_path):
    put(tmp_path / name, text)
    with pytest.raises(InputError, match=r"does not read.*LabelMe"):
        detmap.evaluate(tmp_path / name.partition("/")[0], [])


def test_a_spreadsheet_error_is_no_comment(tmp_path):
    truth = put(tmp_path / "truth/a.txt", "10,10,40,40,1,4,0,0\n#N/A,10,40,40,1,4,0,0").parent
    with pytest.raises(InputError, match="spreadsheet error '#N/A'"):
        detmap.evaluate(truth, [])


def test_a_point_that_is_no_number_is_named(tmp_path):
    with pytest.raises(InputError, match="shape 1: it has 'NA' where a finite number"):
        detmap.evaluate(labelme(tmp_path, ("rectangle", [[0, "NA"], [9, 9]], None)), [])


def square(left, side=40):
    return [[left, 0], [left + side, 0], [left + side, side], [left, side]]


def found_squares(*lefts):
    """By falling score."""
    rings = [[value for point in square(left) for value in point] for left in lefts]
    return [
        {"image_id": "a", "category_id": "cat", "score": 0.9 - place / 10, "bbox": [ring[0], 0, 40, 40]}
        | {"segmentation": [ring], "poly": ring}
        for place, ring in enumerate(rings)
    ]


@pytest.mark.parametrize("geometry", ["box", "mask", "rotated"])
@pytest.mark.parametrize(
    ("label", "kind", "points", "expected"),
    [
        ("__ignore__", "polygon", [*square(90, 60), [80, 30]], 1),
        ("__ignore__", "rectangle", [[150, 60], [90, 0]], 1),
        ("__ignore__", "polygon", square(50), 0.5),
        ("_background_", "polygon", square(100), 0.5),
    ],
)
def test_labelmes_own_labels_are_no_classes(label, kind, points, expected, geometry, tmp_path):
    cat = {"label": "cat", "shape_type": "rotation" if geometry == "rotated" else "polygon", "points": square(0)}
    shapes = [{"label": label, "shape_type": kind, "points": points}, cat]
    truth = put(tmp_path / "a.json", json.dumps({"shapes": shapes, "imageWidth": 200, "imageHeight": 100}))
    result = detmap.evaluate(truth.parent, found_squares(100, 0), geometry=geometry)
    assert result.map == pytest.approx(expected) and list(result.per_class) == ["cat"]


@pytest.mark.parametrize(("groups", "objects"), [(("", ""), 2), ((-1, -1), 2), ((0, 0), 1), ((3, "3"), 1)])
def test_a_blank_labelme_group_joins_nothing(groups, objects, tmp_path):
    truth = labelme(tmp_path, ("polygon", square(0), groups[0]), ("polygon", square(100), groups[1]))
    assert detmap.evaluate(truth, found_squares(0, 100), geometry="box").map == pytest.approx(objects - 1)
