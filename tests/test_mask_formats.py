"""Masks from YOLO's and CVAT's files."""

import json
from functools import partial
from itertools import groupby

import numpy as np
import pytest
from pycocotools import mask as coco_mask
from pycocotools.cocoeval import COCOeval

import detmap
from detmap import InputError
from support import writers
from support.reference import coco_of, minus_one, quiet
from support.scenes import dataset
from support.writers import put, put_image

SQUARE, BOX = "0.1 0.1 0.5 0.1 0.5 0.5 0.1 0.5", "0.3 0.3 0.4 0.4"
IN_PIXELS = "10 10 50 10 50 50 10 50"
POLYGON = '<polygon label="a" points="10,10;50,10;50,50;10,50" {}/>'
MASK = '<mask label="a" rle="{}" left="{}" top="10" width="40" height="40" group_id="1"/>'


def encoded(ring, image):
    runs = coco_mask.merge(coco_mask.frPyObjects([ring], image["height"], image["width"]))
    return runs | {"counts": runs["counts"].decode()}


def ragged_scene(seed):
    random, images, objects, found = np.random.default_rng(seed), [], [], []
    for number in range(1, 7):
        size = [(160, 120), (75, 130)][number % 2]
        images.append(image := {"id": number, "file_name": f"im{number}.png", "width": size[0], "height": size[1]})
        for _ in range(random.integers(1, 6)):
            points = random.uniform(-0.1, 1.1, (random.integers(3, 9), 2)).clip(0, 1) * size
            common = {"image_id": number, "category_id": int(random.integers(1, 3))}
            for rows, spread in ((objects, 0), (found, 1), (found, 4)):
                ring = (points + random.normal(0, spread, points.shape)).ravel().tolist()
                runs = encoded(ring, image)
                rows.append(common | {"ring": ring, "segmentation": runs, "score": random.random()})
            objects[-1] |= {
                "id": len(objects),
                "iscrowd": 0,
                "bbox": coco_mask.toBbox(objects[-1]["segmentation"]).tolist(),
            }
            objects[-1]["area"] = int(coco_mask.area(objects[-1]["segmentation"]))
    categories = [{"id": 1, "name": "a"}, {"id": 2, "name": "b"}]
    return {"images": images, "annotations": objects, "categories": categories}, found


def put_rows(folder, truth, rows, *keys):
    for image in truth["images"]:
        lines = [
            [row["category_id"] - 1, *(np.reshape(row["ring"], (-1, 2)) / (image["width"], image["height"])).flat]
            + [row[key] for key in keys]
            for row in rows
            if row["image_id"] == image["id"]
        ]
        put(folder / f"im{image['id']}.txt", "\n".join(" ".join(map(str, line)) for line in lines))
    return folder


def yolo_truth(folder, truth):
    path = writers.yolo_truth(folder, truth)
    put_rows(folder / "labels/val", truth, truth["annotations"])
    return path


def cvat_shape(row, as_mask):
    label = "ab"[row["category_id"] - 1]
    if not as_mask or not row["area"]:
        points = ";".join(f"{x},{y}" for x, y in np.reshape(row["ring"], (-1, 2)))
        return f'<polygon label="{label}" points="{points}"/>'
    left, top, width, height = coco_mask.toBbox(row["segmentation"]).astype(int)
    crop = coco_mask.decode(row["segmentation"])[top : top + height, left : left + width].ravel().tolist()
    runs = ", ".join(map(str, [0] * crop[0] + [len(list(run)) for _, run in groupby(crop)]))
    return f'<mask label="{label}" rle="{runs}" left="{left}" top="{top}" width="{width}" height="{height}"/>'


def cvat_truth(folder, truth):
    images = "".join(
        '<image name="{file_name}" width="{width}" height="{height}">{}</image>'.format(
            "".join(cvat_shape(row, row["id"] % 3) for row in truth["annotations"] if row["image_id"] == image["id"]),
            **image,
        )
        for image in truth["images"]
    )
    labels = "<labels><label><name>a</name></label><label><name>b</name></label></labels>"
    return put(folder / "cvat.xml", f"<annotations><meta><task>{labels}</task></meta>{images}</annotations>")


def text_found(folder, truth, found):
    return put_rows(folder / "run/labels", truth, found, "score").parent


def ultralytics_found(folder, truth, found):
    rows = [row | {"bbox": coco_mask.toBbox(row["segmentation"]).tolist()} for row in found]
    return writers.ultralytics_found(folder, truth, rows).parent


@pytest.mark.filterwarnings("ignore:__array__:DeprecationWarning")
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("write_found", [text_found, ultralytics_found])
@pytest.mark.parametrize("write_truth", [writers.coco_truth, yolo_truth, cvat_truth])
def test_every_pair_of_formats_gives_pycocotools_figures(write_truth, write_found, seed, tmp_path):
    truth, found = ragged_scene(seed)
    paths = write_truth(tmp_path, truth), write_found(tmp_path, truth, found)
    names = ["a", "b"] if write_truth is cvat_truth else None  # its classes have no numbers
    score = partial(
        detmap.evaluate, *paths, class_map=names and dict(enumerate(names, write_found is ultralytics_found))
    )
    with quiet():
        coco = coco_of(truth)
        expected = COCOeval(coco, coco.loadRes(json.loads(json.dumps(found))), "segm")
        expected.evaluate()
        expected.accumulate()
        expected.summarize()
    result = score(geometry="mask", size_by="mask")
    assert 0.1 < result.map < 0.9
    assert minus_one(list(result.stats.values())) == pytest.approx(expected.stats, abs=1e-12)
    assert not any("enclosing" in note for note in result.notes)
    assert score(geometry="boundary").map == detmap.evaluate(truth, found, geometry="boundary").map
    boxes = score()
    assert boxes.map != result.map and any("geometry='mask'" in note for note in boxes.notes)


def one_image(folder, labels, found):
    put_image(folder / "images/a.png")
    return put(folder / "labels/a.txt", labels).parent, put(folder / "run/a.txt", found).parent


def cvat_image(folder, shapes, size='width="100" height="100"'):
    return put(folder / "cvat.xml", f'<annotations><image name="a.png" {size}>{shapes}</image></annotations>')


@pytest.mark.parametrize(
    ("labels", "found", "message"),
    [
        (f"0 {SQUARE}\n0 {BOX}", f"0 {SQUARE} 0.9", r"labels.a\.txt, line 2.*box among polygons"),
        (f"0 {SQUARE}", f"0 {SQUARE} 0.9\n0 {BOX} 0.9", r"run.a\.txt, line 2.*box among polygons"),
        (f"0 {BOX}", f"0 {SQUARE} 0.9", "labels.*holds no masks"),
        (f"0 {BOX} 0.3 0.3 2 0.2 0.2 1", f"0 {SQUARE} 0.9", "labels.*holds no masks"),
        (f"0 {SQUARE}", f"0 {BOX} 0.9", "run.*holds no masks"),
        (f"0 {SQUARE}", f"0 {SQUARE}", "line 1.*no confidence"),
        (f"0 {IN_PIXELS}", f"0 {SQUARE} 0.9", "line 1.*reaches 50.*truth_box_format='cxcywh'"),
        (f"0 {SQUARE}", f"0 {SQUARE} 0.9\n0 {IN_PIXELS} 0.9", "line 2.*reaches 50"),
        (f"0 {SQUARE}", f"0 {SQUARE} nan 0.2 0.9", "line 1.*nan"),
    ],
)
def test_rows_that_are_no_masks_are_refused(labels, found, message, tmp_path):
    with pytest.raises(InputError, match=message):
        detmap.evaluate(*one_image(tmp_path, labels, found), geometry="mask")


def test_polygons_in_pixels_repeated_rows_and_empty_runs(tmp_path):
    paths = one_image(tmp_path, f"0 {IN_PIXELS}\n" * 2, f"0 {IN_PIXELS} 0.9")
    options = {"geometry": "mask", "box_format": "cxcywh", "truth_box_format": "cxcywh"}
    assert detmap.evaluate(*paths, **options).map == pytest.approx(1)
    assert detmap.evaluate(*one_image(tmp_path, f"0 {SQUARE}", ""), geometry="mask").map == 0


def test_a_label_without_a_size_is_named_by_its_line(tmp_path):
    labels = put(tmp_path / "labels/a.txt", f"0 {SQUARE}\n0 {SQUARE}\n1 {SQUARE}").parent
    with pytest.raises(InputError, match="unknown") as caught:
        detmap.evaluate(labels, put(tmp_path / "run/a.txt", f"0 {SQUARE} 0.9").parent, geometry="mask")
    assert "line 3" in str(caught.value) and "line 2" not in str(caught.value)


@pytest.mark.parametrize("write", [writers.voc_truth, writers.named_truth, writers.open_images_truth])
def test_formats_of_boxes_are_refused(write, tmp_path):
    truth = write(tmp_path, dataset([(1, 1, [10, 10, 40, 40])]))
    with pytest.raises(InputError, match="holds no masks"):
        detmap.evaluate(truth, [], geometry="mask")


def test_a_cvat_group_is_one_object(tmp_path):
    other = '<polygon label="a" points="60,60;90,60;90,90;60,90" group_id="2"/>'
    box = '<box label="a" xtl="10" ytl="10" xbr="90" ybr="90" group_id="2"/>'
    path = cvat_image(tmp_path, box + POLYGON.format('group_id="2"') + other)
    rings = [[10, 10, 50, 10, 50, 50, 10, 50], [60, 60, 90, 60, 90, 90, 60, 90]]
    found = [{"image_id": "a.png", "category_id": "a", "score": 1, "segmentation": rings}]
    for truth in (path, loaded := detmap.load_ground_truth(path)):
        result = detmap.evaluate(truth, found, geometry="mask")
        assert result.map == pytest.approx(1) and any("1 group" in note for note in result.notes)
    assert len(loaded) == 3


def test_a_cvat_mask_may_fill_its_image(tmp_path):
    path = cvat_image(
        tmp_path, '<mask label="a" rle="0, 3, 0, 3" left="0" top="0" width="3" height="2"/>', 'width="3" height="2"'
    )
    found = [{"image_id": "a.png", "category_id": "a", "score": 1, "segmentation": {"size": [2, 3], "counts": [0, 6]}}]
    assert detmap.evaluate(path, found, geometry="mask").map == pytest.approx(1)


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ('<ellipse label="a" cx="9" cy="9" rx="3" ry="3"/>', "an ellipse has no mask"),
        ('<box label="a" xtl="1" ytl="1" xbr="9" ybr="9"/>', "a box has no mask"),
        ('<polygon label="a" points="1,1;5,5"/>', "three or more"),
        (MASK.format("0, 1599", 10), "add up to its 40x40"),
        (MASK.format("-1, 1601", 10), "whole numbers"),
        (MASK.format("0, x", 10), "rle is ' x'"),
        (MASK.format("0, 1600", 70), "inside the image"),
        (MASK.format("0, 1600", 10) * 2, "grouped with another"),
    ],
)
def test_cvat_shapes_that_are_no_masks_are_refused(shape, message, tmp_path):
    with pytest.raises(InputError, match=f"shape 2.*{message}"):
        detmap.evaluate(cvat_image(tmp_path, POLYGON.format("") + shape), [], geometry="mask")


def test_stripes_that_would_be_billions_of_runs_are_refused(tmp_path):
    size, runs = 'width="40000" height="40000"', ",".join(["40000"] * 40000)
    path = cvat_image(tmp_path, f'<mask label="a" rle="{runs}" left="0" top="0" {size}/>', size)
    with pytest.raises(InputError, match="past the limit"):
        detmap.evaluate(path, [], geometry="mask")


@pytest.mark.parametrize("compressed", [False, True])
def test_a_last_run_of_zero_keeps_the_mask(compressed, tmp_path):
    path = cvat_image(tmp_path, '<polygon label="a" points="1,0;3,0;3,2;1,2"/>', 'width="3" height="2"')
    runs = {"size": [2, 3], "counts": [2, 4, 0]}
    found = {"image_id": "a.png", "category_id": "a", "score": 1}
    found["segmentation"] = coco_mask.frPyObjects(runs, 2, 3) if compressed else runs
    assert detmap.evaluate(path, [found], geometry="mask").map == pytest.approx(1)
