import sys
from collections import OrderedDict
from decimal import Decimal

import numpy as np
import pytest

from detmap import InputError
from detmap.data.origin import Origin
from detmap.data.shape_values import _one_by_one, written_column
from detmap.formats.coco.dict_lists import columns_from_dicts
from detmap.formats.coco.records import Wanted

RESULT = {"image_id": 700, "category_id": -1, "bbox": [-1.0, 2.5, 3, 4], "score": -1.0}


def read(records, annotations=False):
    return columns_from_dicts(records, Wanted(annotations), "the results")


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"image_id": np.int64(700), "category_id": np.int32(-1), "score": np.float32(-1)},
        {"image_id": 700.0, "score": Decimal(-1)},
        {"bbox": np.array([-1, 2.5, 3, 4], np.float16)},
        {"bbox": (-1, "2.5", 3, 4), "score": "-1"},
        {5: "a key that is no text"},
    ],
)
@pytest.mark.parametrize("kind", [dict, OrderedDict])
def test_every_spelling_of_a_record_gives_the_same_row(change, kind):
    columns = read([RESULT] * 600 + [kind(RESULT | change), RESULT])
    assert set(columns.images.to_array().tolist()) == {700} and set(columns.classes.to_array().tolist()) == {-1}
    assert columns.boxes.tolist() == [[-1, 2.5, 3, 4]] * 602 and columns.measures.tolist() == [-1] * 602


@pytest.mark.parametrize(
    "change",
    [
        {"image_id": True},
        {"image_id": 1.5},
        {"bbox": [1, 2, 3]},
        {"bbox": "1234"},
        {"bbox": np.array(4.0)},
        {"bbox": [1, 2, None, 4]},
        {"bbox": [1, 2, 10**400, 4]},
        {"score": None},
        {"score": [0.5]},
    ],
)
def test_a_wrong_value_is_refused_with_its_record(change):
    with pytest.raises(InputError, match="record 3"):
        read([RESULT, RESULT, RESULT | change])


def test_an_id_past_a_word_stays_exact():
    assert read([RESULT, RESULT | {"image_id": 2**70 + 1}]).images.to_array().tolist() == [700, 2**70 + 1]


def test_absent_keys_of_annotations_take_their_defaults():
    columns = read([RESULT, RESULT | {"area": 7, "iscrowd": True}, RESULT | {"ignore": 1}], annotations=True)
    assert np.array_equal(columns.measures, [np.nan, 7, np.nan], equal_nan=True) and columns.flags.tolist() == [0, 1, 2]
    with pytest.raises(InputError, match="must be 0 or 1"):
        read([RESULT | {"iscrowd": 2}], annotations=True)


@pytest.mark.parametrize("last", [4.5, "4.5"], ids=["fetched", "declined"])
def test_reading_leaves_every_reference_count_as_it_was(last):
    record = RESULT | {"bbox": (np.float32(1), 2, 3, last), "score": np.float64(0.5), "category_id": np.int32(2)}
    objects = [record["bbox"], record["bbox"][0], record["bbox"][3], record["score"], record["category_id"]]
    read([record])
    before = list(map(sys.getrefcount, objects))
    read([record] * 1000)
    assert list(map(sys.getrefcount, objects)) == before


SIZE = [4, 5]
SHAPES = [
    None,
    [],
    [[]],
    3,
    -1.0,
    [1, -1.0, np.float32(2.5)],
    [[1, 2, 3, 4.5, 5, 6], [], [7, 8]],
    (1, 2),
    [(1, 2), [3, 4]],
    [[1, 2], np.array([3, 4])],
    ["1", 2],
    np.arange(6).reshape(3, 2),
    {"size": SIZE, "counts": "0d0"},
    {"size": (4, 5), "counts": b"d0"},
    {"size": np.array(SIZE), "counts": ""},
    {"size": SIZE, "counts": [3, 17]},
    {"size": SIZE, "counts": np.array([3, 17])},
    OrderedDict(size=["4", 5], counts="0d0"),
]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_the_kernels_read_shapes_as_the_rules_for_any_value_do(shape):
    shapes, origin = [[1.5], shape, {"size": SIZE, "counts": "d0"}, [[2, 3]]], Origin("the results")
    fetched, expected = written_column(shapes, "key", origin), _one_by_one(shapes, "key", origin, range(4))
    assert [part.tobytes() for part in fetched] == [part.tobytes() for part in expected]


@pytest.mark.parametrize(
    "shape",
    [
        np.nan,
        10**400,
        [1, np.inf],
        [1, None],
        [[1, 2], 3],
        [[1, np.nan]],
        {"counts": "0"},
        {"size": [4], "counts": "0"},
    ],
)
def test_a_broken_shape_is_refused_with_its_row(shape):
    with pytest.raises(InputError, match="row 2"):
        written_column([[1, 2], None, shape], "key", Origin("the results"))


def test_ctrl_c_in_a_callers_number_is_not_lost():
    class Interrupted:
        def __float__(self):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        written_column([[1.0, Interrupted()]], "key", Origin("the results"))


def test_a_shape_without_dimensions_is_one_number():
    columns = columns_from_dicts([RESULT | {"segmentation": np.array(7.0)}], Wanted(False, "mask"), "the results")
    assert columns.written.columns["segmentation"].numbers.tolist() == [7]


def test_shapes_keep_their_rows_where_a_batch_has_none():
    records = [RESULT] * 700 + [RESULT | {"keypoints": [1, 2, 1]}] + [RESULT] * 700
    forms = columns_from_dicts(records, Wanted(False, "keypoints"), "the results").written.columns["keypoints"].forms
    assert len(forms) == len(records) and np.flatnonzero(forms).tolist() == [700]
