"""Files as labelling tools and detectors really export them.

In each scene the right reading finds every object exactly, so it scores 1 and a wrong one does not.
"""

import json

import pytest
from PIL import Image

import detmap
from detmap.data.ids import folded

A, B = [10, 20, 30, 40], [100, 5, 20, 10]  # x, y, width, height in an image of 200 by 100


def write(folder, files):
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, tuple):
            Image.new("RGB", content).save(path)
        else:
            path.write_text(content if isinstance(content, str) else json.dumps(content))
    return folder


def dataset(classes=None, files=("a.jpg", "b.jpg"), boxes=(A, B)):
    """The last two classes have one object each, in the images 1 and 2."""
    classes = classes or {1: "cat", 2: "dog"}
    return {
        "images": [{"id": at, "file_name": file, "width": 200, "height": 100} for at, file in enumerate(files, 1)],
        "categories": [{"id": label, "name": name} for label, name in classes.items()],
        "annotations": [
            {"image_id": at, "category_id": label, "bbox": box}
            for at, (label, box) in enumerate(zip(list(classes)[-2:], boxes, strict=True), 1)
        ],
    }


def results(images=(1, 2), classes=(1, 2), **extras):
    return [
        {"image_id": images[row], "category_id": classes[row], "bbox": box, "score": 0.9}
        | {key: values[row] for key, values in extras.items() if values[row]}
        for row, box in enumerate((A, B))
    ]


def voc(*objects, size=(200, 100)):
    body = "".join(f"<object>{text}</object>" for text in objects)
    return f"<annotation><size><width>{size[0]}</width><height>{size[1]}</height></size>{body}</annotation>"


def bndbox(*edges):
    tags = zip(("xmin", "ymin", "xmax", "ymax"), edges, strict=True)
    return "<bndbox>" + "".join(f"<{tag}>{edge}</{tag}>" for tag, edge in tags) + "</bndbox>"


def is_perfect(truth, predictions, **options):
    return detmap.evaluate(truth, predictions, **options).map == pytest.approx(1)


def advised(truth, predictions, **options):
    """The options that a user ends up with, who follows the first remedy of each refusal."""
    for _ in range(4):
        try:
            assert is_perfect(truth, predictions, **options)
            return options
        except detmap.InputError as error:
            options[error.remedies[0].option] = error.remedies[0].value
    raise AssertionError(options)


@pytest.fixture(params=["dicts", "file"])
def given(request, tmp_path):
    return lambda records: records if request.param == "dicts" else write(tmp_path, {"p.json": records}) / "p.json"


YOLO_A, YOLO_B = "0.125 0.4 0.15 0.4", "0.55 0.1 0.1 0.1"


@pytest.mark.parametrize("name", ["_background_", "__background__", "Background", "BG", "no-object"])
def test_a_background_category_has_no_place_in_yolo_numbers(tmp_path, name):
    write(tmp_path, {"a.txt": f"0 {YOLO_A} 0.9", "b.txt": f"1 {YOLO_B} 0.9"})
    assert is_perfect(dataset({0: name, 1: "cat", 2: "dog"}), tmp_path)


def test_names_on_records_beat_their_numbers(given):
    assert is_perfect(dataset(), given(results((2, 1), file_name=("a.jpg", "run/b.jpg"))))
    assert is_perfect(dataset(), given(results(classes=(2, 1), category_name=("cat", "dog"))))
    assert is_perfect(dataset(), given(results(classes=(0, 0), category_name=("cat", "dog"))))
    synonym = given(results(classes=(2, 1), category_name=("kitten", "dog")))
    assert is_perfect(dataset(), synonym, class_map="kitten=cat")


def test_names_on_some_records_must_agree_with_the_ids(given):
    assert is_perfect(dataset(), given(results(file_name=(None, "b.jpg"), category_name=(None, "dog"))))
    with pytest.raises(detmap.InputError, match="file_name"):
        detmap.evaluate(dataset(), given(results((2, 1), file_name=(None, "b.jpg"))))
    with pytest.raises(detmap.InputError, match="class 2"):
        detmap.evaluate(dataset(), given(results(classes=(2, 1), category_name=(None, "dog"))))


def test_a_padded_stem_is_a_file_and_not_an_id():
    truth = dataset(files=("000000.jpg", "000001.jpg"))
    assert is_perfect(truth, results()[1:], images=["000001"])
    assert is_perfect(truth, results(("000000", "000001")))
    with pytest.raises(detmap.InputError, match="ids or file stems"):
        detmap.evaluate(dataset(files=("0.jpg", "1.jpg")), results(), images="1")


def test_gaps_in_names_do_not_count_but_signs_do():
    assert len({folded(name) for name in ("tvmonitor", "TV monitor", "tv-monitor", "tv_monitor")}) == 1
    assert len({folded(name) for name in ("AB", "AB-", "-12", "12", "1-2")}) == 5


def test_a_subset_does_not_hide_a_numbering():
    truth = dataset({1: "ant", 3: "cat", 7: "dog"})
    assert advised(truth, results(classes=(2, 3)), classes=["cat"])["class_map"] == "position-from-1"
    with pytest.raises(detmap.InputError, match="moved by"):
        detmap.evaluate(dataset(), results((0, 1)), images=[1])


def test_a_class_map_renames_only_what_it_lists():
    assert is_perfect(dataset(), results(classes=("kitten", "dog")), class_map={"kitten": "cat"})
    assert is_perfect(dataset(), results(classes=(9, 2)), class_map="9=1")
    assert is_perfect(dataset({1: "2", 2: "1"}), results(classes=(2, 1)), class_map="2=1,1=2")
    assert is_perfect(dataset({"x": "cat", "007": "dog"}), results(classes=(2, 1)), class_map="2=x,1=007")
    with pytest.raises(detmap.InputError, match="merged"):
        detmap.evaluate(dataset(), results(classes=(0, 1)), class_map={0: 1}, classes=[1])
    assert is_perfect(dataset(), results(classes=(0, 1)), class_map={0: 1, 1: -1}, classes=[1])


def test_advice_on_numbered_pixel_rows_leads_to_the_right_score(tmp_path):
    rows = {"gt/a.txt": "0 10 20 40 60", "gt/b.txt": "1 100 5 120 15"}
    write(tmp_path, rows | {"p/a.txt": "0 0.9 10 20 40 60", "p/b.txt": "1 0.8 100 5 120 15"})
    expected = {"truth_box_format": "xyxy", "score_column": "first", "box_format": "xyxy"}
    assert advised(tmp_path / "gt", tmp_path / "p") == expected


def test_the_ground_truth_in_another_box_format(tmp_path):
    assert is_perfect(dataset(boxes=([10, 20, 40, 60], [100, 5, 120, 15])), results(), truth_box_format="xyxy")
    write(tmp_path, {"a.txt": "cat 10 20 30 40", "b.txt": "dog 100 5 20 10"})
    assert advised(tmp_path, results("ab", ("cat", "dog"))) == {"truth_box_format": "xywh"}


@pytest.mark.parametrize(
    "option",
    [{"split": "val"}, {"truth_box_format": "xywh"}, {"score_column": "first"}],
    ids=str,
)
def test_an_option_that_does_not_apply_is_refused(tmp_path, option):
    write(tmp_path, {"a.xml": voc("<name>cat</name>" + bndbox(10, 20, 40, 60))})
    with pytest.raises(detmap.InputError, match="does not apply"):
        detmap.evaluate(tmp_path / "a.xml", results("aa", ("cat", "cat")), **option)


@pytest.mark.parametrize(
    "shape",
    [
        "<polygon><x1>10</x1><y1>30</y1><x2>40</x2><y2>20</y2><x3>25</x3><y3>60</y3></polygon>",
        "<polygon><pt><x>10</x><y>20</y></pt><pt><x>40</x><y>20</y></pt><pt><x>20</x><y>60</y></pt></polygon>",
        "<robndbox><cx>25</cx><cy>40</cy><w>40</w><h>30</h><angle>1.570796</angle></robndbox>",
        bndbox(5, 25, 45, 55)
        + "<attributes><attribute><name>rotation</name><value>90</value></attribute></attributes>",
    ],
)
def test_voc_shapes_give_their_extent_and_an_empty_object_nothing(tmp_path, shape):
    write(tmp_path, {"a.xml": voc(f"<name>cat</name>{shape}"), "b.xml": voc("", "<name/>" + bndbox("", "", "", ""))})
    assert is_perfect(tmp_path, results("ab", ("cat", "cat"))[:1])


def test_a_voc_size_that_the_boxes_and_the_image_contradict(tmp_path):
    labels = {"a": bndbox(10, 20, 40, 60), "b": bndbox(100, 5, 120, 15)}
    for name, box in labels.items():
        write(
            tmp_path, {f"gt/{name}.xml": voc(f"<name>cat</name>{box}", size=(100, 200)), f"gt/{name}.jpg": (200, 100)}
        )
    write(tmp_path, {"p/a.txt": f"0 {YOLO_A} 0.9", "p/b.txt": f"0 {YOLO_B} 0.9"})
    assert is_perfect(tmp_path / "gt", tmp_path / "p", class_map=["cat"])


def test_cvat_subsets_are_splits(tmp_path):
    box = '<box label="cat" xtl="10" ytl="20" xbr="40" ybr="60"/>'
    images = f'<image name="a" subset="Validation">{box}</image><image name="b" subset="Train">{box}</image>'
    write(tmp_path, {"xml/annotations.xml": f"<annotations>{images}</annotations>"})
    rows = {"yolo/obj_Validation_data/a.txt": f"0 {YOLO_A}", "yolo/obj_Train_data/b.txt": f"0 {YOLO_A}"}
    write(tmp_path, rows | {"yolo/Train.txt": "data/obj_Train_data/b.jpg", "yolo/obj.names": "cat"})
    write(tmp_path, {"p/a.txt": f"cat 0.9 {YOLO_A}"})
    for truth, found, options in (
        (tmp_path / "xml", results("aa", ("cat", "cat"))[:1], {}),
        (tmp_path / "yolo", tmp_path / "p", {"box_format": "cxcywhn"}),
    ):
        assert is_perfect(truth, found, **options)
        assert detmap.evaluate(truth, found, split="all", **options).map == pytest.approx(51 / 101)
        assert detmap.load_ground_truth(truth).other_splits == ("Train",)


def test_ultralytics_folders_and_names(tmp_path):
    files = {"data.yaml": "val: [north, south]\ntest: north\nnames: [cat, dog]"}
    files |= {"north/images/a.jpg": (200, 100), "north/labels/a.txt": f"0 {YOLO_A}"}
    files |= {"south/images/b.jpg": (200, 100), "south/labels/b.txt": f"1 {YOLO_B}"}
    files |= {"run/north_images_a.txt": f"0 {YOLO_A} 0.9", "run/south_images_b.txt": f"1 {YOLO_B} 0.9"}
    truth = write(tmp_path, files | {"v5/best_predictions.json": results("ab", (0, 1))}) / "data.yaml"
    assert is_perfect(truth, tmp_path / "run")
    assert is_perfect(truth, tmp_path / "v5")
    assert detmap.load_ground_truth(truth).other_splits == ("test",)


def test_low_coco_ids_are_not_taken_to_count_from_one(tmp_path):
    files = {"data.yaml": "val: images/val2017\nnc: 80", "images/val2017/7.jpg": (200, 100)}
    write(tmp_path, files | {"labels/val2017/7.txt": f"11 {YOLO_A}"})
    found = results((7, 7), (13, 13), file_name=("7.jpg", "7.jpg"))[:1]
    assert advised(tmp_path / "data.yaml", found) == {"class_map": "coco91-to-80"}


def test_polygons_repeat_only_if_all_their_points_do(tmp_path):
    first, second = "0 0.5 0.5 1.03 0.5 0.5 0.9", "0 0.5 0.5 1.03 0.9 0.5 0.9"
    assert len(detmap.load_ground_truth(write(tmp_path, {"a.txt": f"{first}\n{second}\n{first}"}))) == 2
