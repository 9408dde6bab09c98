import json

import numpy as np
import pytest

import detmap
from detmap import InputError
from detmap.formats.coco import blocks
from detmap.formats.coco.records import Wanted
from support import polygons, scenes, shape_scenes
from support.writers import saved

SCENES = {
    "box": lambda: scenes.natural(0, images=30),
    "mask": lambda: polygons.awkward(4, with_boxes=True),
    "keypoints": lambda: shape_scenes.poses(0),
    "rotated": lambda: shape_scenes.rotated(*shape_scenes.rectangles(0)),
}


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 1500)
    monkeypatch.setattr(blocks, "MARGIN", 30_000)


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("geometry", SCENES)
def test_blocks_give_the_records_of_the_whole_file(geometry, indent, thread_count, tmp_path):
    truth, found = SCENES[geometry]()
    paths = saved(tmp_path, truth, found)
    paths[1].write_text(json.dumps(found, indent=indent) + "\n")
    columns = blocks.read_in_blocks(str(paths[1]), Wanted(False, geometry), thread_count)
    assert columns.measures.tolist() == [record["score"] for record in found]
    result = detmap.evaluate(*paths, geometry=geometry, threads=thread_count)
    assert np.array_equal(result.precision, detmap.evaluate(truth, found, geometry=geometry).precision, equal_nan=True)


@pytest.mark.parametrize(
    "change",
    [
        {"image_id": "3"},
        {"score": "0.5"},
        {"x": [{"image_id": 1, "category_id": 1, "score": 1, "bbox": [0, 0, 1, 1]}] * 99},
    ],
)
def test_an_odd_record_anywhere_leaves_the_result_as_it_is(change, thread_count, tmp_path):
    truth, found = SCENES["box"]()
    found[100] |= change
    result = detmap.evaluate(*saved(tmp_path, truth, found), threads=thread_count)
    assert scenes.same_figures(result, detmap.evaluate(truth, found))


@pytest.mark.parametrize(
    "damage", [lambda text: text[:-40], lambda text: text + text, lambda text: text[:5000] + "?" + text[5000:]]
)
def test_a_broken_file_is_refused(damage, thread_count, tmp_path):
    paths = saved(tmp_path, *SCENES["box"]())
    paths[1].write_text(damage(paths[1].read_text()))
    with pytest.raises(InputError):
        detmap.evaluate(*paths, threads=thread_count)


def test_points_are_exact_and_their_confidences_keep_six_decimals_and_their_sign(tmp_path):
    truth, found = SCENES["keypoints"]()
    found[5]["keypoints"][2:15:3] = [0.0, 1e-9, 0.0000001234567, 1.25, -0.123456789]
    columns = blocks.read_in_blocks(str(saved(tmp_path, truth, found)[1]), Wanted(False, "keypoints"), 1)
    read, given = columns.written.columns["keypoints"].numbers.reshape(-1, 3), [row["keypoints"] for row in found]
    given = np.reshape(given, (-1, 3))
    assert np.array_equal(read[:, :2], given[:, :2]) and np.array_equal(np.sign(read), np.sign(given))
    assert read == pytest.approx(given, abs=1e-6)
