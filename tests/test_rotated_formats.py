"""DOTA's text, and the rotated boxes and skeletons of CVAT and Pascal VOC, on scenes worked out on paper."""

import json
import math

import pytest
from PIL import Image

import detmap

# A 40x10 box about (100, 100), turned clockwise until its width runs along (0.8, 0.6).
TURNED, DEGREES = [87, 84, 119, 108, 113, 116, 81, 92], math.degrees(math.atan2(3, 4))
MIRRORED = [value if place % 2 else 200 - value for place, value in enumerate(TURNED)]


def upright(left, width=20):
    return [left, 0, left + width, 0, left + width, 10, left, 10]


LABELS = {
    "P1": [[*TURNED, "ship", 0], [*upright(0), "ship"], [*upright(30), "ship", 2], [*upright(60), "plane", 0]],
    "P2": [],
}
# A hit, two on the difficult object, exactly half an object, one in the empty image, and a hit.
SHIPS = [
    ["P1", 0.9, *TURNED],
    ["P1", 0.8, *upright(30)],
    ["P1", 0.7, *upright(30)],
    ["P1", 0.6, *upright(0, 10)],
    ["P2", 0.5, *TURNED],
    ["P1", 0.4, *upright(0)],
]
# Ships have a precision of 1 at six recalls and of 2/4 at five. Planes have no file.
AP50 = (6 + 5 / 2) / 11 / 2


def save(path, rows, gap=" ", end="\n", encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(end.join(gap.join(map(str, row)) for row in rows).encode(encoding))


def dota(root, labels="labelTxt", header=(["imagesource:GoogleEarth"], ["gsd:0.1"]), **style):
    for image, rows in LABELS.items():
        save(root / labels / f"{image}.txt", [*header, *rows], **style)
    save(root / "run/Task1_ship.txt", SHIPS, **style)
    return root / labels, root / "run"


@pytest.mark.parametrize(
    "style",
    [{}, {"header": ()}, {"end": "\r\n", "encoding": "utf-8-sig"}, {"end": "\r"}, {"encoding": "utf-16"}]
    + [{"gap": gap} for gap in ("\t", ",", ";", ", ", "  ")],
)
def test_dota_needs_no_option(tmp_path, style):
    result = detmap.evaluate(*dota(tmp_path, **style))
    assert result.protocol == "dota"
    assert result.stats["AP50"] == pytest.approx(AP50)


@pytest.mark.parametrize("labels", ["labelTxt", "val/labelTxt-v1.0", "labelTxt/val", "val/annfiles"])
def test_a_dataset_folder_gives_its_labels(tmp_path, labels):
    _, run = dota(tmp_path, f"set/{labels}")
    save(run / "Task1_harbor.txt", [])
    save(run / "Task2_ship.txt", [["P1", 0.9, 0, 0, 5, 5]])
    assert detmap.evaluate(tmp_path / "set", run).stats["AP50"] == pytest.approx(AP50)


@pytest.mark.parametrize(
    ("file", "row", "words"),
    [
        ("run/Task1_ship.txt", ["P1__1__0___824", 0.5, *TURNED], "line 2: .*tile"),
        ("run/Task1_ship.txt", ["P1", 0.5, *TURNED[:7]], "line 2: expected `image score"),
        ("run/Task1_ship.txt", ["P1", 0.5, *TURNED, 3], "line 2: expected `image score"),
        ("run/Task1_ship.txt", ["P1", 0.5, "nan", *TURNED[1:]], "line 2: .*finite"),
        ("run/Task1_ship.txt", ["P1", "inf", *TURNED], "line 2: the score"),
        ("labelTxt/P2.txt", TURNED, "P2.txt, line 2: expected `x1 y1"),
        ("labelTxt/P2.txt", [*TURNED, "ship", 0.7], "P2.txt, line 2: its difficult flag"),
        ("labelTxt/P2.txt", [0, 0, 9, 0, 0, 9, 9, 9, "ship"], "P2.txt, line 2: .*cross"),
    ],
)
def test_a_faulty_row_is_named(tmp_path, file, row, words):
    sides = dota(tmp_path)
    save(tmp_path / file, [SHIPS[0] if "run" in file else ["gsd:null"], row])
    with pytest.raises(detmap.InputError, match=words):
        detmap.evaluate(*sides)


def test_either_side_pairs_with_coco(tmp_path):
    labels, run = dota(tmp_path)
    found = [{"image_id": row[0], "category_id": "ship", "score": row[1], "poly": row[2:]} for row in SHIPS]
    assert detmap.evaluate(labels, found).stats["AP50"] == pytest.approx(AP50)
    truth = {
        "images": [{"id": 1, "file_name": "P1.png"}, {"id": 2, "file_name": "P2.png"}],
        "categories": [{"id": 1, "name": "ship"}, {"id": 2, "name": "plane"}],
        "annotations": [
            {"image_id": 1, "category_id": 1 + (row[8] == "plane"), "poly": row[:8], "iscrowd": int(row[-1] == 2)}
            for row in LABELS["P1"]
        ],
    }
    assert detmap.evaluate(truth, run, protocol="dota").stats["AP50"] == pytest.approx(AP50)


def test_either_side_pairs_with_yolo(tmp_path):
    labels, run = dota(tmp_path)
    (tmp_path / "images").mkdir()
    for image, objects in LABELS.items():
        Image.new("L", (256, 256)).save(tmp_path / f"images/{image}.png")
        rows = [[0, *(value / 256 for value in row[2:]), row[1]] for row in SHIPS if row[0] == image]
        save(tmp_path / f"saved/{image}.txt", rows)
        rows = [[int(row[8] == "plane"), *(value / 256 for value in row[:8])] for row in objects]
        save(tmp_path / f"labels/{image}.txt", rows)
    for folder in ("saved", "labels"):
        save(tmp_path / folder / "classes.txt", [["ship"], ["plane"]])
    assert detmap.evaluate(labels, tmp_path / "saved").stats["AP50"] == pytest.approx(AP50)
    # With no difficult flag there are three ships, found first, second and sixth.
    result = detmap.evaluate(tmp_path / "labels", run, protocol="dota")
    assert result.stats["AP50"] == pytest.approx((7 + 4 / 2) / 11 / 2)


def test_dota_gives_enclosing_boxes_but_no_masks(tmp_path):
    labels, _ = dota(tmp_path)
    save(tmp_path / "run/Task1_ship.txt", [["P1", 0.9, *MIRRORED]])
    assert detmap.evaluate(labels, tmp_path / "run").stats["AP50"] == 0
    assert detmap.evaluate(labels, tmp_path / "run", geometry="box").stats["AP50"] == pytest.approx(6 / 11 / 2)
    with pytest.raises(detmap.InputError, match="holds no masks"):
        detmap.evaluate(labels, tmp_path / "run", geometry="mask")


def cvat(shapes, meta=""):
    return f'<annotations>{meta}<image name="a.png" width="200" height="200">{shapes}</image></annotations>'


def voc(shapes="", **parts):
    for shape, values in parts.items():
        shapes += f"<{shape}>{''.join(f'<{tag}>{value}</{tag}>' for tag, value in values.items())}</{shape}>"
    return f"<annotation><object><name>ship</name>{shapes}</object></annotation>"


EDGES = {"xmin": 80, "ymin": 95, "xmax": 120, "ymax": 105}
ROTATION = f"<attributes><attribute><name>rotation</name><value>{DEGREES}</value></attribute></attributes>"


def rotated_ap(tmp_path, xml, corners=TURNED):
    (tmp_path / "a.xml").write_text(xml)
    save(tmp_path / "run/Task1_ship.txt", [["a", 0.9, *corners]])
    return detmap.evaluate(tmp_path / "a.xml", tmp_path / "run").stats["AP"]


@pytest.mark.parametrize(
    "xml",
    [
        cvat(f'<box label="ship" xtl="80" ytl="95" xbr="120" ybr="105" rotation="{DEGREES}"/>'),
        cvat('<polygon label="ship" points="87,84;119,108;113,116;81,92"/>'),
        voc(ROTATION, bndbox=EDGES),
        voc(robndbox={"cx": 100, "cy": 100, "w": 40, "h": 10, "angle": math.radians(DEGREES)}),
        voc(bndbox=EDGES, polygon={f"{'xy'[at % 2]}{at // 2 + 1}": value for at, value in enumerate(TURNED)}),
    ],
)
def test_xml_turns_clockwise(tmp_path, xml):
    assert rotated_ap(tmp_path, xml) == pytest.approx(1)
    assert rotated_ap(tmp_path, xml, MIRRORED) == 0


@pytest.mark.parametrize(
    ("xml", "words"),
    [
        (cvat('<polygon label="ship" points="87,84;119,108;113,116"/>'), "polygon has 3"),
        (cvat('<ellipse label="ship" cx="9" cy="9" rx="3" ry="2"/>'), "no rotated box"),
        (voc(bndbox=EDGES), "no rotated boxes"),
    ],
)
def test_other_xml_shapes_are_refused(tmp_path, xml, words):
    with pytest.raises(detmap.InputError, match=words):
        rotated_ap(tmp_path, xml)


def test_cvat_skeletons_follow_the_order_of_their_labels(tmp_path):
    parts = "".join(f"<label><name>{name}</name><parent>fish</parent></label>" for name in ("head", "fin", "tail"))
    points = (
        '<points label="tail" points="110,60" occluded="1"/><points label="head" points="10,10"/>'
        '<points label="fin" points="190,190" outside="1"/>'
    )
    meta = f"<meta><task><labels><label><name>fish</name></label>{parts}</labels></task></meta>"
    (tmp_path / "a.xml").write_text(cvat(f'<skeleton label="fish">{points}</skeleton>', meta))
    # The head is right and the tail far off, so OKS is just over a half: one threshold of ten.
    for tail, expected in (([110, 60], 1), ([140, 60], 0.1)):
        found = [{"image_id": "a.png", "category_id": "fish", "score": 1, "keypoints": [10, 10, 1, 0, 0, 1, *tail, 1]}]
        result = detmap.evaluate(tmp_path / "a.xml", found, geometry="keypoints", sigmas=[0.1] * 3)
        assert result.stats["AP"] == pytest.approx(expected)


@pytest.mark.parametrize("from_file", [False, True])
@pytest.mark.parametrize("degrees", [0.0, 0.05, -30])
def test_boxes_from_a_turned_cvat_export_are_scored_only_if_asked_for(tmp_path, degrees, from_file):
    box = {"image_id": 1, "category_id": 1, "bbox": [80, 95, 40, 10]}
    objects = [box | {"attributes": {"occluded": False} | turn} for turn in ({}, {"rotation": degrees})]
    truth = {"images": [{"id": 1}], "categories": [{"id": 1}], "annotations": objects}
    (tmp_path / "truth.json").write_text(json.dumps(truth))
    source, found = tmp_path / "truth.json" if from_file else truth, [box | {"score": 1, "poly": TURNED}]
    as_boxes = detmap.evaluate(source, found, geometry="box").map
    assert (
        as_boxes
        == pytest.approx(51 / 101)
        == detmap.evaluate(detmap.load_ground_truth(source, geometry="box"), found).map
    )
    only_corners = [{key: value for key, value in found[0].items() if key != "bbox"}]
    assert detmap.evaluate(source, only_corners).map == detmap.evaluate(source, found, geometry="rotated").map
    for given in (source, detmap.load_ground_truth(source)):
        if degrees:
            with pytest.raises(detmap.InputError, match=r"before that turn.*geometry='rotated'.*geometry='box'"):
                detmap.evaluate(given, found)
        else:
            assert detmap.evaluate(given, found).map == as_boxes


def test_a_spreadsheet_error_is_no_comment(tmp_path):
    (tmp_path / "P1.txt").write_text("0 0 9 0 9 9 0 9 ship 0\n#REF! 0 9 0 9 9 0 9 ship 0\n")
    with pytest.raises(detmap.InputError, match="spreadsheet error '#REF!'"):
        detmap.load_ground_truth(tmp_path)
