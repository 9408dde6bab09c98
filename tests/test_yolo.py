import json
import shutil

import numpy as np
import pytest
from PIL import Image

import detmap
from detmap import InputError
from detmap.joining.class_maps import COCO_IDS
from support import writers
from support.scenes import dataset, natural, results
from support.writers import put, put_image

ROW, BOX = "0 0.5 0.5 0.2 0.4", [40, 30, 20, 40]


@pytest.fixture
def yaml(tmp_path):
    put_image(tmp_path / "images/val/a.1.jpg")
    put(tmp_path / "labels/val/a.1.txt", ROW)
    return put(tmp_path / "data.yaml", "val: images/val\nnames: [cat, dog, no]\n")


def boxes_of(path, **options):
    return detmap.load_ground_truth(path, **options).objects.boxes.round(9).tolist()


@pytest.mark.parametrize(
    "text",
    [
        "val: ../images/val\nnc: 3\nnames: ['cat', 'dog', 'no']",
        "path: images\nvalidation: [val]\nnames:\n\t1: dog\n\t0: cat\n\t2: no",
        "path: /moved/away\nVal: images\\val\ntest:\nNames: [cat, dog, no]",
        "common: &base {val: images/val, nc: 3}\n<<: *base\nnames: [cat, dog, no]",
        "val: list.txt\nnames: [cat, dog, no]",
    ],
)
def test_yaml_dialects(text, yaml):
    put(yaml.with_name("list.txt"), "./images/val/a.1.jpg\r\n\r\n")
    truth = detmap.load_ground_truth(put(yaml, text))
    assert (boxes_of(yaml), truth.classes.names, truth.images.ids) == ([BOX], ("cat", "dog", "no"), ("a.1",))


@pytest.mark.parametrize("folder", ["", "labels", "labels/val", "images/val"])
def test_any_folder_of_the_dataset_will_do(folder, yaml):
    assert boxes_of(yaml.parent / folder) == [BOX]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train: images/val\nnc: 1", "split="),
        ("val: images/val\nnc: 2\nnames: [a]", "agree"),
        ("val: images/val\nnames: {1: a}", "from 0"),
        ("val: gone\nnc: 1", "not at"),
        ("val: [", "valid YAML"),
        (
            "a0: &a0 {b: c}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(60)),
            "no .val. split",
        ),
        ("[" * 9999, "valid YAML"),
    ],
    ids=lambda text: text[:20],
)
def test_broken_yaml(text, message, yaml):
    with pytest.raises(InputError, match=message):
        detmap.load_ground_truth(put(yaml, text))


def test_polygons_repeats_rounding_and_background(yaml):
    put_image(yaml.parent / "images/val/b.png")
    put(yaml.parent / "labels/val/stray.txt", ROW)
    put(yaml.parent / "labels/val/a.1.txt", f"{ROW}\n1 0.1 0.2 0.5 0.1 0.3 0.6\n{ROW}\n2.0 0.5 0.5 1.004 1\n")
    assert boxes_of(yaml) == [BOX, [10, 10, 40, 50], [-0.2, 0, 100.4, 100]]
    notes = " ".join(detmap.load_ground_truth(yaml).notes)
    assert "1 row that exactly repeated" in notes and "found for 1 image" in notes and "1 label file" in notes


def test_pose_rows_give_their_box(yaml):
    labels, run = yaml.parent / "labels/val/a.1.txt", yaml.parent / "run"
    put(labels, f"{ROW} 0.5 0.4 2 0.45 0.6 1")
    put(run / "a.1.txt", f"{ROW} 0.5 0.4 0.9 0.45 0.6 0.8 0.7")
    assert detmap.evaluate(yaml, run).map == pytest.approx(1)
    put(labels, "".join(f"{label} 0.5 0.5 0.2 0.4 0.5 0.4 0.45 0.6\n" for label in range(3)))
    assert boxes_of(put(yaml, yaml.read_text() + "kpt_shape: [2, 2]")) == [BOX] * 3
    yaml.unlink()
    with pytest.raises(InputError, match="keypoints, or polygons"):
        detmap.load_ground_truth(labels.parent)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (f"{ROW} 0.9", "6 values"),
        ("0 50 50 20 40", "fractions"),
        ("3 0.5 0.5 0.2 0.4", "class is 3"),
        ("0.5 0.5 0.5 0.2 0.4", "whole class"),
        ("0 0.5 nan 0.2 0.4", "nan"),
        ("0 0.5 0.5 x 0.4", "column 4"),
        ("0 0.5 0.5 -0.001 0.4", "negative"),
    ],
)
def test_a_broken_label_is_refused_with_its_line(row, message, yaml):
    put(yaml.parent / "labels/val/a.1.txt", f"{ROW}\n\n{row}\n")
    with pytest.raises(InputError, match=rf"a\.1\.txt, line 3.*{message}"):
        detmap.load_ground_truth(yaml)


def test_finding_no_labels_a_shared_stem_and_a_broken_image_are_errors(yaml):
    twin = yaml.parent / "images/val/a.1.png"
    put_image(twin)
    with pytest.raises(InputError, match="share a stem"):
        detmap.load_ground_truth(yaml)
    put(twin.rename(twin.with_name("b.png")), "not a picture")
    with pytest.raises(InputError, match=r"b\.png is not a readable image"):
        detmap.load_ground_truth(yaml)
    shutil.rmtree(yaml.parent / "labels")
    with pytest.raises(InputError, match="no label file"):
        detmap.load_ground_truth(yaml)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif"])
@pytest.mark.parametrize("orientation", [1, 3, 5, 6, 8])
def test_sizes_follow_exif_turns(suffix, orientation, yaml):
    exif = Image.Exif()
    exif[0x0112] = orientation
    put_image(path := yaml.parent / f"a.{suffix}", (60, 20), exif=exif)
    path.rename(yaml.parent / "images/val/a.1.jpg")  # the content decides, not the name
    assert detmap.load_ground_truth(yaml).image_sizes.tolist() == [[20, 60] if orientation >= 5 else [60, 20]]


def test_without_images_map_holds_and_size_figures_are_undefined(tmp_path):
    truth, found = natural(6)
    yaml, run = writers.yolo_truth(tmp_path, truth), writers.yolo_found(tmp_path, truth, found)
    shutil.rmtree(tmp_path / "images")
    for path in (yaml, tmp_path / "labels/val"):
        result = detmap.evaluate(path, run)
        assert result.map == pytest.approx(detmap.evaluate(truth, found).map) and np.isnan(result.stats["APl"])
    with pytest.raises(InputError, match="Put the images beside"):
        detmap.evaluate(yaml, writers.ultralytics_found(tmp_path, truth, found))
    with pytest.raises(InputError, match="whole pixels"):
        detmap.evaluate(yaml, run, protocol="voc12")


@pytest.mark.parametrize(
    ("labels", "more", "meant"),
    [
        ([0, 1], {}, [0, 1]),
        ([1, 3], {}, [0, 2]),
        ([1, 2], {"file_name": "a.1.jpg"}, [0, 1]),
        ([1, 2], {}, "class_map='-1'"),
        ([0, 3], {}, "class 3"),
    ],
)
def test_json_class_numbering_is_settled_from_ids_and_keys(labels, more, meant, yaml):
    path = put(
        yaml.with_name("p.json"),
        json.dumps([row | more for row in results(("a.1", label, BOX, 0.5) for label in labels)]),
    )
    if isinstance(meant, str):
        with pytest.raises(InputError, match=meant):
            detmap.evaluate(yaml, path)
    else:
        assert [label for label, row in detmap.evaluate(yaml, path).per_class.items() if row.detections] == meant


def test_eighty_classes_with_higher_ids_are_cocos_and_numeric_stems_join(tmp_path):
    put_image(tmp_path / "images/val/000139.jpg")
    put(tmp_path / "labels/val/000139.txt", "79" + ROW[1:])
    yaml = put(tmp_path / "data.yaml", "val: images/val\nnc: 80")
    assert detmap.evaluate(yaml, results([(139, COCO_IDS[-1], BOX, 1)])).map == pytest.approx(1)


def test_roboflows_unused_parent_is_not_counted(tmp_path):
    truth = dataset([(1, 1, BOX)]) | {
        "categories": [
            {"id": 0, "name": "pets", "supercategory": "none"},
            {"id": 1, "name": "cat", "supercategory": "pets"},
        ]
    }
    result = detmap.evaluate(truth, put(tmp_path / "im.1.txt", f"{ROW} 0.9").parent)
    assert result.map == pytest.approx(1) and "'pets'" in result.notes[-1]


@pytest.mark.parametrize("row", [f"{ROW} 0.9 17", "0 0.4 0.3 0.6 0.3 0.5 0.7 0.9"], ids=["track id", "polygon"])
def test_other_rows_that_save_txt_writes(row, yaml):
    result = detmap.evaluate(yaml, put(yaml.parent / "run/labels/a.1.txt", row).parents[1])
    assert (result.map, result.point.confidence) == (pytest.approx(1), 0.9)


@pytest.mark.parametrize("row", [ROW, f"{ROW} 17", "0 0.4 0.3 0.6 0.3 0.5 0.7"], ids=["box", "track id", "polygon"])
def test_rows_without_confidence_say_how_to_save_it(row, yaml):
    with pytest.raises(InputError, match="save_conf=True"):
        detmap.evaluate(yaml, put(yaml.parent / "run/a.1.txt", row).parent)


def test_a_confidence_in_the_second_column_is_named(yaml):
    run = put(
        yaml.parent / "run/a.1.txt", "".join(f"0 0.{99 - step} 0.5 0.5 0.2 0.4{step:02}\n" for step in range(20))
    ).parent
    with pytest.raises(InputError, match="score_column='first'"):
        detmap.evaluate(yaml, run)
    assert detmap.evaluate(yaml, run, score_column="first").map == pytest.approx(1)


@pytest.mark.parametrize(("lowest", "is_noted"), [(0.2513, True), (0.001, False), (0.05, False)])
def test_predicts_cut_off_is_noted(lowest, is_noted, yaml):
    run = put(yaml.parent / "run/a.1.txt", "".join(f"{ROW} {score}\n" for score in np.linspace(lowest, 1, 30))).parent
    assert any("0.25" in note for note in detmap.evaluate(yaml, run).notes) == is_noted


def test_a_names_file_of_digits_holds_names(tmp_path):
    truth = dataset([(1, 2, BOX)]) | {"categories": [{"id": label + 1, "name": str(label)} for label in range(3)]}
    run = put(tmp_path / "run/im.1.txt", "1" + ROW[1:] + " 0.9").parent
    result = detmap.evaluate(truth, run, class_map=put(tmp_path / "names.txt", "0\n1\n2\n"), classes="1")
    assert (result.map, result.class_ids) == (pytest.approx(1), [2])


def test_a_subset_does_not_excuse_a_model_with_another_class_list(tmp_path):
    run = put(tmp_path / "im.1.txt", f"{ROW} 0.9\n7{ROW[1:]} 0.9").parent
    with pytest.raises(InputError, match="the model's class names"):
        detmap.evaluate(dataset([(1, 1, BOX)], classes=(1, 200)), run, classes=[1])


def test_cocos_ids_are_known_without_a_class_list(yaml):
    yaml.unlink()
    put(yaml.parent / "labels/val/a.1.txt", "79" + ROW[1:])
    found = [results([("a.1", 90, BOX, 1)])[0] | {"file_name": "a.1.jpg"}]
    assert detmap.evaluate(yaml.parent / "labels/val", found).map == pytest.approx(1)


def test_shifts_that_use_only_listed_ids_are_refused():
    names = [{"id": 0, "name": "cat", "supercategory": "none"}, {"id": 1, "name": "cat", "supercategory": "cat"}]
    with pytest.raises(InputError, match=r"has no objects.*class_map='position'"):
        detmap.evaluate(dataset([(1, 1, BOX)]) | {"categories": names}, results([(1, 0, BOX, 1)]))
    assert detmap.evaluate(
        dataset([(1, 1, BOX)]) | {"categories": names}, results([(1, "cat", BOX, 1)])
    ).map == pytest.approx(1)
    with pytest.raises(InputError, match="class_map='-1'"):
        detmap.evaluate(
            dataset([(1, 0, BOX)], classes=(0, 1)), [results([("im.1", 1, BOX, 1)])[0] | {"file_name": "im.1.jpg"}]
        )


@pytest.mark.parametrize(
    ("text", "options"),
    [("class confidence x y w h\n0 0.5 0.5 0.5 0.2 0.4", {}), ("0 0.87 40 30 60 70", {"box_format": "xyxy"})],
    ids=["header", "pixels"],
)
def test_other_signs_of_a_score_in_the_second_column(text, options, yaml):
    run = put(yaml.parent / "run/a.1.txt", text).parent
    with pytest.raises(InputError, match="score_column='first'"):
        detmap.evaluate(yaml, run, **options)
    assert detmap.evaluate(yaml, run, score_column="first", **options).map == pytest.approx(1)


def test_two_runs_are_not_scored_as_one(yaml):
    for run in ("exp", "exp2"):
        put(yaml.parent / f"runs/{run}/labels/a.1.txt", f"{ROW} 0.9\n" * 4)
    assert "appended" in detmap.evaluate(yaml, yaml.parent / "runs/exp").notes[0]
    with pytest.raises(InputError, match="for the same image"):
        detmap.evaluate(yaml, yaml.parent / "runs")


def test_a_root_with_cocos_folder_names_gives_one_split(tmp_path):
    for split in ("train2017", "val2017"):
        put(tmp_path / f"labels/{split}/{split}.txt", ROW)
    assert detmap.load_ground_truth(tmp_path).images.ids == ("val2017",)
    assert detmap.load_ground_truth(tmp_path, split="train").images.ids == ("train2017",)


def test_a_list_written_elsewhere_is_followed_but_a_lost_image_is_not_background(yaml):
    listing = put(yaml.with_name("list.txt"), "/content/data/images/val/a.1.jpg\n")
    assert boxes_of(put(yaml, "val: list.txt\nnc: 1")) == [BOX]
    put(listing, listing.read_text() + "/content/data/images/val/gone.jpg\n")
    with pytest.raises(InputError, match="neither image nor label"):
        detmap.load_ground_truth(yaml)


def test_an_image_may_have_the_name_of_a_tools_file(tmp_path):
    for name in ("license", "labels", "det_test_001"):
        put(tmp_path / f"truth/{name}.txt", ROW)
        put(tmp_path / f"run/{name}.txt", f"{ROW} 0.9")
    assert detmap.evaluate(tmp_path / "truth", tmp_path / "run").at(0).tp.tolist() == [3]


def test_a_path_or_a_stem_with_two_meanings_is_refused(yaml):
    for part in ("images/val/night/a.1.jpg", "inner/images/val/b.jpg"):
        put_image(yaml.parent / part)
    with pytest.raises(InputError, match="more than one image"):
        detmap.evaluate(yaml, results([("a.1", 0, BOX, 1)]))
    assert detmap.evaluate(yaml, results([("night_a.1", 0, BOX, 1)])).per_image(0)[1].fp == 1
    with pytest.raises(InputError, match="could mean"):
        detmap.load_ground_truth(put(yaml.parent / "inner/data.yaml", "val: ../images/val\nnc: 1"))


def test_an_aerial_image_is_not_taken_for_a_bomb(yaml):
    Image.new("1", (15_000, 14_000)).save(yaml.parent / "images/val/a.1.jpg", "PNG")
    assert detmap.load_ground_truth(yaml).image_sizes.tolist() == [[15_000, 14_000]] and Image.MAX_IMAGE_PIXELS
