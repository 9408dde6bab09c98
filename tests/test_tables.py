import gzip
import json
import os
import pickle
import threading

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import detmap
from detmap import InputError
from detmap.formats import files
from support import shape_scenes, table_writers, writers
from support.scenes import natural
from support.table_writers import frame_of
from support.writers import put

TRUTH, FOUND = natural(5)
CLEAN = pytest.approx(detmap.evaluate(TRUTH, FOUND).stats, abs=1e-12)
RECORDS, NAMED = pd.DataFrame(FOUND), frame_of(TRUTH, FOUND)


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def by_image(records):
    return [
        {"image_id": image["id"], "objects": [record for record in records if record["image_id"] == image["id"]]}
        for image in TRUTH["images"]
    ]


NESTED = by_image(FOUND)
for row in NESTED:
    row["objects"] = [{key: item[key] for key in ("category_id", "bbox", "score")} for item in row["objects"]]
TABLES = {
    "records": lambda _: RECORDS,
    "names": lambda _: NAMED,
    "categories": lambda _: NAMED.astype({"class": "category", "filename": "category"}),
    "chunks": lambda _: pa.concat_tables([pa.table(RECORDS).slice(0, 7), pa.table(RECORDS).slice(7)]),
    "lists of objects": lambda _: pa.Table.from_pylist(NESTED),
    "lists in lines": lambda folder: put(folder / "a.jsonl", lines(NESTED)),
    "lines called JSON": lambda folder: put(folder / "a.json", lines(FOUND)),
    "lists in CSV": lambda folder: put(folder / "a.csv", RECORDS.to_csv()),
    "fenced CSV": lambda folder: put(folder / "a.csv", f"```csv\n{NAMED.to_csv(index=False)}```"),
    "European CSV": lambda folder: put(folder / "a.csv", "Run 2\n" + NAMED.to_csv(sep=";", decimal=",")),
}


def test_scores_are_needed_unless_there_are_none():
    with pytest.raises(InputError, match="no_scores=True"):
        detmap.evaluate(TRUTH, NAMED.drop(columns="confidence"))
    from_table = detmap.evaluate(TRUTH, RECORDS.drop(columns="score"), no_scores=True)
    assert str(from_table) == str(detmap.evaluate(TRUTH, [row | {"score": 1} for row in FOUND], no_scores=True))


@pytest.mark.parametrize("table", TABLES)
def test_each_table_gives_the_clean_result(table, tmp_path):
    assert detmap.evaluate(TRUTH, TABLES[table](tmp_path)).stats == CLEAN


def test_ground_truth_as_frames_and_without_a_header(tmp_path):
    text = table_writers.tensorflow_truth(tmp_path, TRUTH).read_text()
    frame = pd.read_csv(tmp_path / "labels.csv")
    bare = frame[["filename", "xmin", "ymin", "xmax", "ymax", "class"]].to_csv(header=False, index=False)
    for truth in frame, table_writers.hub_table(TRUTH), put(tmp_path / "bare.csv", bare):
        assert detmap.evaluate(truth, NAMED).stats == CLEAN
    assert detmap.load_ground_truth(put(tmp_path / "a.csv", text)).protocol == "coco"


def test_open_names_are_refused_until_they_are_stated():
    odd = NAMED.rename(columns={"confidence": "p", "class": "kind"})
    with pytest.raises(InputError, match="columns='class=NAME'"):
        detmap.evaluate(TRUTH, odd)
    assert detmap.evaluate(TRUTH, odd, columns="class=kind,score=p").stats == CLEAN
    with pytest.raises(InputError, match="several columns"):
        detmap.evaluate(TRUTH, NAMED.assign(score=1))
    with pytest.raises(InputError, match="no table"):
        detmap.evaluate(TRUTH, FOUND, columns={"score": "p"})
    spread = RECORDS.drop(columns="bbox").join(pd.DataFrame(RECORDS["bbox"].tolist(), columns=list("xywh")))
    for table in spread, RECORDS.rename(columns={"bbox": "box"}):
        with pytest.raises(InputError, match="box_format='cxcywh'"):
            detmap.evaluate(TRUTH, table)
        assert detmap.evaluate(TRUTH, table, box_format="xywh").stats == CLEAN


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a,cat,1,1,x,5", "line 3.*must be a number"),
        ("b", "line 3.*fewer cells"),
        ("a,,1,1,5,5", "line 3.*class"),
        (",cat,1,1,5,5", "line 3.*image"),
    ],
)
def test_a_broken_row_is_named(row, message, tmp_path):
    with pytest.raises(InputError, match=message):
        detmap.load_ground_truth(put(tmp_path / "a.csv", f"file,class,x1,y1,x2,y2\na,cat,1,1,5,5\n{row}\n"))


@pytest.mark.parametrize(
    ("geometry", "key", "shape", "shifted"),
    [
        ("mask", "segmentation", [[0, 0, 40, 0, 40, 40, 0, 40]], [[0, 0, 40, 0, 40, 25, 0, 25]]),
        ("rotated", "poly", [0, 0, 40, 0, 40, 40, 0, 40], [0, 0, 40, 0, 40, 25, 0, 25]),
    ],
)
def test_other_shapes(geometry, key, shape, shifted):
    truth = pd.DataFrame([{"image_id": 1, "category_id": 1, "width": 99, "height": 99, key: shape}])
    found = pd.DataFrame([{"image_id": 1, "category_id": 1, "score": 0.5, key: shifted}])
    assert detmap.evaluate(truth, found, geometry=geometry).map == pytest.approx(0.3)  # an IoU of 0.625


def _as_table(form, records, folder):
    if form == "lines":
        return put(folder / "a.jsonl", "\n".join(map(json.dumps, records)))
    frame = pd.json_normalize(records) if form == "flat" else pd.DataFrame(records)
    return put(folder / "a.csv", frame.to_csv()) if form == "csv" else frame


@pytest.mark.parametrize("form", ["lines", "frame", "flat", "csv"])
def test_cvat_rotations_turn_a_tables_boxes(form, tmp_path):
    level = {"image_id": 1, "category_id": 1, "bbox": [0, 20, 60, 20], "poly": [0, 20, 60, 20, 60, 40, 0, 40]}
    turned = {"image_id": 2, "category_id": 1, "bbox": [20, 0, 20, 60], "attributes": {"rotation": 90}}
    found = [level | {"image_id": image, "score": 0.5} for image in (1, 2)]
    assert detmap.evaluate(_as_table(form, [level, turned], tmp_path), found, geometry="rotated").map == 1


@pytest.mark.parametrize("form", ["lines", "frame", "csv"])
def test_polygons_and_run_lengths_share_a_column(form, tmp_path):
    row, whole = {"category_id": 1, "width": 40, "height": 40}, {"size": [40, 40], "counts": [0, 1600]}
    shapes = {1: [[0, 0, 40, 0, 40, 40, 0, 40]], 2: whole}
    truth = [row | {"image_id": image, "segmentation": shape} for image, shape in shapes.items()]
    found = [row | {"image_id": image, "segmentation": whole, "score": 0.5} for image in shapes]
    assert detmap.evaluate(_as_table(form, truth, tmp_path), found, geometry="mask").map == 1


@pytest.mark.parametrize("form", ["lines", "frame", "csv"])
def test_an_empty_cell_is_a_key_left_out(form, tmp_path):
    pose = {"category_id": 1, "bbox": [0, 0, 50, 50], "keypoints": [9, 9, 2] * 17}
    truth = [pose | {"image_id": 1}, pose | {"image_id": 2, "num_keypoints": 0}]
    found = [pose | {"image_id": 1, "score": 0.5}]
    assert detmap.evaluate(_as_table(form, truth, tmp_path), found, geometry="keypoints").map == pytest.approx(1)


def test_a_frames_other_columns_may_hold_anything_but_a_repeated_name():
    frame = pd.DataFrame([{"image_id": 1, "category_id": 1, "bbox": [0, 0, 9, 9], "score": 0.5, "crop": object()}])
    assert detmap.evaluate(frame, frame).map == pytest.approx(1)
    with pytest.raises(InputError, match="two columns of one name"):
        detmap.evaluate(frame, pd.concat([frame, frame.score], axis=1))


@pytest.mark.parametrize("form", ["lines", "frame", "csv"])
def test_one_missing_name_does_not_drop_the_others(form, tmp_path):
    labels = {"image_id": [1, 2, 2], "category_id": [1, 1, 2], "bbox": [[0, 0, 9, 9], [20, 0, 9, 9], [40, 0, 9, 9]]}
    labels |= {"file_name": ["a.jpg", "b.jpg", "b.jpg"], "category_name": ["cat", "cat", "dog"]}
    truth = pd.DataFrame(labels)
    found = truth.assign(score=0.5, category_id=[2, 2, 1]).to_dict("records")
    del found[0]["category_name"]
    assert detmap.evaluate(truth, _as_table(form, found, tmp_path)).map == pytest.approx(1)
    found = truth.assign(score=0.5, image_id=[2, 1, 1]).to_dict("records")
    del found[1]["file_name"]
    with pytest.raises(InputError, match="mean different images"):
        detmap.evaluate(truth, _as_table(form, found, tmp_path))


@pytest.mark.parametrize("geometry", [None, "rotated"])
def test_an_angle_column_is_not_passed_over(geometry):
    truth = pd.DataFrame([{"image_id": 1, "category_id": 1, "bbox": [0, 20, 60, 20], "obb": [30, 30, 60, 20, 0]}])
    found = pd.DataFrame([{"image_id": 1, "class": 1, "score": 1, "cx": 30, "cy": 30, "w": 20, "h": 60, "angle": 1.57}])
    with pytest.raises(InputError, match="'angle', but does not say how it turns"):
        detmap.evaluate(truth, found, geometry=geometry)
    assert detmap.evaluate(truth, found, geometry="box").map == 0
    listed = found.assign(obb=[[30, 30, 20, 60, 1.57]])
    assert detmap.evaluate(truth, listed, geometry="rotated").map == pytest.approx(1)


@pytest.mark.parametrize("column", ["angle", "Theta (rad)", "rotation_deg", "attributes.rotation"])
def test_labels_with_angles_are_not_scored_as_if_they_were_upright(column, tmp_path):
    """The bar stands on end. Without its angle it lies flat, and meets the right detection at an IoU of 0.2."""
    label = {"image_id": 1, "class": 1, "cx": 30, "cy": 30, "w": 60, "h": 20}
    found = [{"image_id": 1, "category_id": 1, "bbox": [20, 0, 20, 60], "score": 1}]
    pd.DataFrame([label | {column: 90}]).to_csv(path := tmp_path / "labels.csv", index=False)
    for truth in (path, pd.read_csv(path)):
        with pytest.raises(InputError, match="does not say how it turns") as refusal:
            detmap.evaluate(truth, found)
        assert refusal.value.remedies[-1][:2] == ("geometry", "box")
    loaded = detmap.load_ground_truth(path, geometry="box")
    assert [detmap.evaluate(loaded, found, iou=iou).map for iou in (0.19, 0.21)] == pytest.approx([1, 0])
    for harmless in (0, None, "from above"):
        level = pd.DataFrame([label | {"w": 20, "h": 60, column: harmless}])
        assert detmap.evaluate(level, found).map == pytest.approx(1)


def test_an_angle_among_nested_objects_is_seen():
    truth = pd.DataFrame([{"image_id": 1, "objects": {"category": [1], "bbox": [[0, 20, 60, 20]], "angle": [90]}}])
    with pytest.raises(InputError, match=r"'objects\.angle', which is not read"):
        detmap.evaluate(truth, [])


WRITERS = [writers.coco_truth, writers.cvat_truth, table_writers.tensorflow_truth, table_writers.hub_truth]


@pytest.mark.parametrize("write", WRITERS)
def test_gzip(write, tmp_path):
    paths = write(tmp_path, TRUTH), table_writers.json_lines_found(tmp_path, TRUTH, FOUND)
    packed = [put(path.with_name(path.name + ".gz"), gzip.compress(path.read_bytes())) for path in paths]
    assert detmap.evaluate(*packed).stats == CLEAN
    assert len(pickle.dumps(files.opened(str(packed[0])))) < 400


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes")
@pytest.mark.parametrize("write", WRITERS)
def test_pipes(write, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[write(tmp_path, TRUTH).read_bytes()], daemon=True).start()
    assert detmap.evaluate(pipe, NAMED).stats == CLEAN


def test_gzip_that_is_cut_or_too_large(tmp_path, monkeypatch):
    packed = gzip.compress(np.zeros(5000).tobytes())
    with pytest.raises(InputError, match="truncated"):
        detmap.load_ground_truth(put(tmp_path / "a.json.gz", packed[:-9]))
    monkeypatch.setattr(files, "LARGEST_UNPACKED", 1000)
    with pytest.raises(InputError, match="limit"):
        detmap.load_ground_truth(put(tmp_path / "a.json.gz", packed))


@pytest.mark.parametrize("frame", [pa.Table.from_pylist, pd.DataFrame], ids=["arrow", "pandas"])
def test_columns_of_lists_give_the_result_of_their_records(frame):
    truth, found = shape_scenes.poses(0)
    found = [record | {"keypoints": list(map(float, record["keypoints"]))} for record in found]
    table, options = frame([found[0], *found])[1:], {"geometry": "keypoints", "box_format": "xywh"}
    assert np.array_equal(
        detmap.evaluate(truth, table, **options).precision,
        detmap.evaluate(truth, found, **options).precision,
        equal_nan=True,
    )
    found[2]["keypoints"][4] = np.inf
    with pytest.raises(InputError, match=r"row 2.*finite"):
        detmap.evaluate(truth, frame(found), **options)
