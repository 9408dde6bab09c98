import itertools
import re

import numpy as np
import pytest

import detmap
from detmap import InputError
from support import table_writers, writers
from support.scenes import dataset, natural, results
from support.writers import put

TRUTH, FOUND = natural(5)
CLEAN = detmap.evaluate(TRUTH, FOUND).stats
TRUTHS = [writers.coco_truth, writers.yolo_truth, writers.voc_truth, writers.cvat_truth, writers.named_truth]
TRUTHS += [writers.labelme_truth, writers.label_studio_truth, writers.kitti_truth]
NUMBERED_TRUTHS = [writers.darknet_truth, writers.ndjson_truth]
FOUNDS = [
    writers.dataset_found,
    writers.ultralytics_found,
    writers.yolo_found,
    writers.named_found,
    writers.devkit_found,
    writers.open_images_found,
    writers.kitti_found,
    writers.darknet_found,
]
TRUTHS += [table_writers.tensorflow_truth, table_writers.hub_truth]
FOUNDS += [table_writers.pandas_found, table_writers.json_lines_found, table_writers.parquet_found]
NAMES = [entry["name"] for entry in TRUTH["categories"]]


def name_of(writer):
    return writer.__name__


@pytest.mark.parametrize("write_found", FOUNDS, ids=name_of)
@pytest.mark.parametrize("write_truth", TRUTHS + NUMBERED_TRUTHS, ids=name_of)
def test_every_pairing_gives_the_same_figures(write_truth, write_found, tmp_path):
    truth, found = write_truth(tmp_path, TRUTH), write_found(tmp_path, TRUTH, FOUND)
    if write_truth is writers.named_truth and write_found in (
        writers.yolo_found,
        writers.open_images_found,
        writers.darknet_found,
    ):
        with pytest.raises(InputError, match="size of the image"):  # nothing on either side gives it
            detmap.evaluate(truth, found, class_agnostic=True)
        for image in TRUTH["images"]:
            writers.put_image(truth / image["file_name"], (640, 480))
    options = {}
    is_in_order = (write_truth, write_found) == (table_writers.hub_truth, writers.yolo_found)
    if write_truth in TRUTHS[2:] and write_found in FOUNDS[1:3] and not is_in_order:  # numbers against names
        with pytest.raises(InputError, match="class_map="):
            detmap.evaluate(truth, found)
        options["class_map"] = put(
            tmp_path / "names.txt", "\n".join(["unused"] * (write_found is writers.ultralytics_found) + NAMES)
        )
    assert detmap.evaluate(truth, found, **options).stats == pytest.approx(CLEAN, abs=1e-12)


def between_fields(separator):
    return lambda text: re.sub(r"(?<!kind) ", separator, text)


RESAVED = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "tabs": between_fields("\t"),
    "commas": between_fields(","),
    "commas and spaces": between_fields(", "),
    "semicolons and decimal commas": lambda text: between_fields(";")(re.sub(r"(?<=\d)\.(?=\d)", ",", text)),
    "blank rows": lambda text: "\n \n" + text.replace("\n", " \n\n") + ";;;;\n",
    "no last newline": str.rstrip,
    "title and header": lambda text: "Exported labels\nclass a b c d\n# a comment\n" + text,
    "upper case": str.upper,
    "byte order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
}


@pytest.mark.parametrize("change", RESAVED)
@pytest.mark.parametrize(
    "pair",
    [
        (writers.yolo_truth, writers.yolo_found),
        (writers.named_truth, writers.named_found),
        (writers.voc_truth, writers.devkit_found),
    ],
    ids=["yolo", "named", "devkit"],
)
def test_text_saved_again_gives_the_clean_result(pair, change, tmp_path):
    truth, found = pair[0](tmp_path, TRUTH), pair[1](tmp_path, TRUTH, FOUND)
    for path in sorted(tmp_path.rglob("*.txt"))[::2]:
        put(path, RESAVED[change](path.read_text()))
    assert detmap.evaluate(truth, found).stats == pytest.approx(CLEAN, abs=1e-12)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.encode("utf-16"),
        lambda text: "\n<?xml version='1.0' encoding='utf-16'?>" + text,
        lambda text: ("<?xml version='1.0' encoding='iso-8859-1'?><!-- é -->" + text).encode("latin-1"),
        lambda text: re.sub(r"</?\w+", lambda tag: tag[0].upper(), text),
        lambda text: re.sub(r"(?<=\d)\.(?=\d)", ",", text),
    ],
    ids=["UTF-16", "stale declaration", "Latin-1", "upper case", "decimal commas"],
)
@pytest.mark.parametrize("write", [writers.voc_truth, writers.cvat_truth], ids=name_of)
def test_xml_saved_again_gives_the_clean_result(write, change, tmp_path):
    truth = write(tmp_path, TRUTH)
    for path in tmp_path.rglob("*.xml"):
        put(path, change(path.read_text()))
    assert detmap.evaluate(truth, writers.named_found(tmp_path, TRUTH, FOUND)).stats == pytest.approx(CLEAN, abs=1e-12)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: re.sub(r"(?<=\d)\.(?=\d)", ",", text.replace(",", ";")).encode("utf-8-sig"),
        lambda text: "Results, second run\n\n" + text.lower().replace("\n", "\r\n,,,,,,\r\n"),
        lambda text: re.sub(r"(\d)\.(\d[\de-]*)", r'"\1,\2"', text),
        lambda text: text.replace(",", "\t").encode("utf-16"),
        lambda text: text.replace("kind 1x", '"kind\n1x"'),
        lambda text: text.replace("kind", "\uff4b\uff49nd"),
    ],
    ids=["European", "title", "quoted decimal commas", "Excel's Unicode text", "line breaks", "full-width letters"],
)
def test_csv_saved_again_gives_the_clean_result(change, tmp_path):
    found = writers.open_images_found(tmp_path, TRUTH, FOUND)
    put(found, change(found.read_text()))
    assert detmap.evaluate(TRUTH, found).stats == pytest.approx(CLEAN, abs=1e-12)


BAD_DETECTORS = {
    "random": lambda random: [*random.uniform(0, 640, 1), *random.uniform(0, 480, 1), *random.uniform(0, 640, 2)],
    "tiny": lambda random: [*random.uniform(0, 480, 2), 0.2, 0.2],
    "tiny at the origin": lambda random: [0, 0, 1, 1],
    "empty": lambda random: [0, 0, 0, 0],
    "whole image": lambda random: [0, 0, 640, 480],
    "nearly the whole image": lambda random: [*random.uniform(0, 9, 2), 640, 480],
    "larger than the image": lambda random: [*random.uniform(-300, 0, 2), 1200, 900],
}


@pytest.mark.parametrize("detector", BAD_DETECTORS)
def test_a_merely_bad_detector_gets_its_score(detector, tmp_path):
    random, truth = np.random.default_rng(0), writers.yolo_truth(tmp_path, TRUTH)
    for count, write in itertools.product((1, 20, 300), FOUNDS):
        found = results(
            (int(random.integers(1, 13)), int(random.integers(1, 5)), BAD_DETECTORS[detector](random), random.random())
            for _ in range(count)
        )
        assert 0 <= detmap.evaluate(truth, write(tmp_path / str(count), TRUTH, found)).map < 0.1


def test_difficult_objects_need_not_be_found(tmp_path):
    truth = dataset([(1, 1, (0, 0, 9, 9)), (1, 1, (50, 50, 9, 9), {"iscrowd": 1})])
    found = writers.named_found(tmp_path, truth, results([(1, 1, (50, 50, 9, 9), 0.9), (1, 1, (0, 0, 9, 9), 0.5)]))
    put(tmp_path / "text/im.1.txt", "kind 1x 0 0 9 9\nkind 1x 50 50 59 59 difficult\n")
    for path in (writers.voc_truth(tmp_path, truth), tmp_path / "text"):
        result = detmap.evaluate(path, found)
        assert result.map == pytest.approx(1) and "difficult" in result.notes[0]


def test_a_devkit_folder_is_read_by_split_and_parts_are_no_objects(tmp_path):
    box = "<bndbox><xmin>{0}</xmin><ymin>1</ymin><xmax>9</xmax><ymax>9</ymax></bndbox>"
    for image in "ab":
        put(
            tmp_path / f"Annotations/{image}.xml",
            f"<annotation><object><part><name>hand</name>{box.format(5)}</part>"
            f"<name>person</name>{box.format(1)}</object></annotation>",
        )
    put(tmp_path / "ImageSets/Main/test.txt", "b\n")
    truth = detmap.load_ground_truth(tmp_path, split="test")
    assert (truth.images.ids, truth.classes.ids, truth.objects.boxes.tolist()) == (("b",), ("person",), [[1, 1, 8, 8]])
    with pytest.raises(InputError, match="split="):
        detmap.load_ground_truth(tmp_path)


def test_cvat_shapes_give_their_enclosing_boxes(tmp_path):
    shapes = (
        '<polygon label="a" points="1,2;7,3;4,9"/><box label="a" xtl="10" ytl="20" xbr="30" ybr="24" rotation="90"/>'
    )
    shapes += '<ellipse label="a" cx="5" cy="5" rx="2" ry="1"/><tag label="a"/>'
    truth = detmap.load_ground_truth(
        put(tmp_path / "a.xml", f'<annotations><image name="a.png">{shapes}</image></annotations>')
    )
    assert truth.objects.boxes.round(9).tolist() == [[1, 2, 6, 7], [18, 12, 4, 20], [3, 4, 4, 2]]
    assert "1 <tag>" in truth.notes[0]


def test_cvat_tracks_give_a_box_in_each_frame_where_they_are_visible(tmp_path):
    boxes = "".join(f'<box frame="{frame}" outside="{frame}" xtl="1" ytl="1" xbr="5" ybr="5"/>' for frame in (0, 1))
    meta = "<meta><task><start_frame>0</start_frame><stop_frame>2</stop_frame></task></meta>"
    truth = detmap.load_ground_truth(
        put(tmp_path / "a.xml", f'<annotations>{meta}<track label="car">{boxes}</track></annotations>')
    )
    assert (len(truth), truth.images.ids) == (1, ("frame_000000", "frame_000001", "frame_000002"))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.xml", "<annotation><object>", "not valid XML"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY b "c">]><annotation/>', "entities"),
        ("a.xml", "<annotation><object><name>a</name></object></annotation>", "object 1: <xmin> is missing"),
        ("a.txt", "cat 1 2 3 4\ncat 1 2 3\n", "line 2: expected"),
        ("a.txt", "cat 0.9 1 2 3 4\n", "ground truth comes first"),
        ("a.txt", "cat 5 5 1 9\n", "line 1.*negative"),
        ("a.txt", "caf\xe9 1 2 3 4\n".encode("latin-1"), "UTF-8"),
    ],
)
def test_broken_labels_are_refused(name, text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        detmap.load_ground_truth(put(tmp_path / name, text).parent)


@pytest.mark.parametrize(
    "text", ["cat 10px 10px 50px 60px", "cat tensor(1.) tensor(1.) tensor(5.) tensor(6.)", "to do"]
)
def test_a_row_that_cannot_be_read_is_no_title(text, tmp_path):
    put(tmp_path / "a.txt", "cat 1 1 5 5")
    with pytest.raises(InputError, match=r"b\.txt"):
        detmap.load_ground_truth(put(tmp_path / "b.txt", text).parent)


def test_a_labelimg_folder(tmp_path):
    truth = dataset([(1, 1, (40, 30, 20, 40))], size=(0, 0))
    truth["categories"][0]["name"] = "1"
    folder = writers.voc_truth(tmp_path, truth)
    for name in ("im.1", "empty"):
        writers.put_image(folder / f"{name}.jpg")
        put(tmp_path / f"run/{name}.txt", "0 0.5 0.5 0.2 0.4 0.9")
    with pytest.raises(InputError, match="class_map="):  # the class called 1 is number 0
        detmap.evaluate(folder, tmp_path / "run")
    assert detmap.evaluate(folder, tmp_path / "run", class_map=["1"]).map == 0.5
    with pytest.raises(InputError, match="one format"):
        detmap.load_ground_truth(put(folder / "empty.txt", "0 0.5 0.5 0.2 0.4").parent)


def test_an_inch_mark_beside_a_quoted_cell(tmp_path):
    header = "ImageID,LabelName,Score,XMin,XMax,YMin,YMax\n"
    truth = put(tmp_path / "a.csv", header + '"a, b",12" pizza,1,0,0.5,0,0.5\n')
    assert detmap.evaluate(truth, truth, protocol="coco").class_ids == ['12" pizza']
