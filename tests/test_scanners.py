import json
import os
import random

import numpy as np
import pytest

from detmap import InputError
from detmap.formats.coco import dataset as coco
from detmap.formats.coco.records import Wanted
from detmap.formats.files import padded
from detmap.formats.json_document import Document
from detmap.kernels.scan.json_syntax import DEEPEST, end_of_value
from support import fuzzing

RECORD = '{"image_id": 1, "category_id": 2, "bbox": [1, 2.5, 3, 4], "score": 0.5%s}'


def parse(text, threads=1):
    return coco.parse(Document(padded(text.encode()), "p.json"), Wanted(False), threads)


@pytest.mark.parametrize("name", fuzzing.ROUNDS)
def test_scanners_agree_with_python_or_refuse(name, thread_count):
    rng = random.Random(thread_count)
    verdicts = [verdict for _ in range(150) for verdict in fuzzing.ROUNDS[name](rng, thread_count)]
    assert 0.02 < np.mean(verdicts) < 0.99


def test_every_truncation_is_refused(thread_count):
    text = "[" + ", ".join([RECORD % ', "x": [[1.5, 2], {"y": "\\u00e9\\n"}]'] * 3) + "]"
    for length in range(len(text)):
        with pytest.raises(InputError):
            parse(text[:length], thread_count)


@pytest.mark.parametrize("item", ["01", "1.", ".5", "1..2", "1.2.3", "1 2", "", "-", "1e", "+1", "0x1", "00.5"])
def test_a_bad_number_in_an_outline_is_found_at_every_offset(item):
    for width in range(1, 140):
        assert end_of_value(padded(("[" + "1" * width + ".5, " + item + ", 7" * 30 + "]").encode()), 0) < 0


def test_a_second_point_is_found_after_a_fraction_of_any_length():
    for width in range(1, 200):
        assert end_of_value(padded(("[0." + "3" * width + ".5" + ", 7" * 30 + "]").encode()), 0) < 0
        assert end_of_value(padded(text := ("[0." + "3" * width + ", 7.5" * 30 + "]").encode()), 0) == len(text)


def test_false_record_starts_inside_strings_and_lists_do_not_split_a_record(thread_count):
    decoy = json.dumps("}, " + RECORD % "" * 9) + ', "parts": [' + ", ".join([RECORD % ""] * 9) + "]"
    assert len(parse("[" + ", ".join([RECORD % f', "note": {decoy}'] * 7) + "]", thread_count).boxes) == 7


def test_a_syntax_error_gives_line_and_column():
    with pytest.raises(InputError, match=r"p\.json, line 3, column 14: '\?"):
        parse("[\n" + RECORD % "" + ',\n{"image_id": ?}]')


def test_nesting_is_read_up_to_the_limit_and_refused_past_it():
    assert len(parse("[" + RECORD % (', "x": ' + "[" * DEEPEST + "]" * DEEPEST) + "]").boxes) == 1
    with pytest.raises(InputError, match="nested past the limit"):
        parse("[" * 100_000)


@pytest.mark.skipif(os.environ.get("NUMBA_BOUNDSCHECK") != "1", reason="run by test_back_ends.py")
def test_bounds_checks_are_really_on():
    with pytest.raises(IndexError):
        end_of_value(np.frombuffer(b"12345", np.uint8), 0)
