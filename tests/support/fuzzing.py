"""Fuzz the scanners against `json.loads` and `float`.

The tests run a few seeded rounds. For a long run, from tests/:

    DETMAP_JIT=1 NUMBA_BOUNDSCHECK=1 python -m support.fuzzing json|images|numbers|rows|counts|polygons SECONDS
"""

import contextlib
import json
import math
import random
import struct
import sys
import time
from decimal import Decimal, localcontext
from functools import partial
from unittest import mock

import numpy as np

from detmap import InputError
from detmap.base import threads
from detmap.formats.coco import dataset as coco
from detmap.formats.coco import image_list
from detmap.formats.coco.records import Columns, Wanted, read_record
from detmap.formats.files import padded
from detmap.formats.json_document import Document
from detmap.formats.yolo.rows import read_rows
from detmap.kernels.scan import text_rows
from support.mask_fuzzing import counts_round, polygons_round

NOISE = [*b'{}[]",:\\ \t\n\r0123456789.-+eEuntfNI\x00\x1f\x7f\x80\xbf\xc0\xc2\xe0\xed\xf0\xf4\xf5\xff']


def number(rng):
    """The text of a number in JSON's grammar, weighted toward the hard ones."""
    kind, sign = rng.randrange(9), rng.choice(["", "", "", "-"])
    value = rng.random() * 10 ** rng.randint(-6, 4)
    if kind == 0:
        return sign + str(rng.randrange(10 ** rng.randint(1, 22)))
    if kind == 1:
        return sign + repr(float(np.float32(value)))
    if kind == 2:
        return sign + repr(value)
    if kind == 3:
        return f"{sign}{value:.{rng.randint(0, 25)}{rng.choice('eEf')}}"
    if kind == 4:  # halfway between two doubles, cut short or not
        with localcontext(prec=200):
            value *= 10 ** rng.choice([0, 0, 12, 16])
            half = f"{(Decimal(value) + Decimal(math.nextafter(value, math.inf))) / 2:f}"
        return sign + half[: rng.choice([18, 19, 20, 21, 30, 200])].rstrip(".")
    if kind == 5:
        exponent = rng.choice(["", "+", "-", "-0"]) + str(rng.randrange(rng.choice([5, 90, 340])))
        return f"{sign}{rng.randrange(10 ** rng.randint(1, 19))}e{exponent}"
    if kind == 6:
        return sign + rng.choice(
            [
                "0",
                "0.0",
                "0e0",
                "0.000000000000000000000001",
                "9007199254740993",
                "5e-324",
                "1e22",
                "1e23",
                "0.99999999999999999",
            ]
        )
    return f"{sign}{rng.random() * 10 ** rng.randint(0, 4):.{rng.randint(1, 7)}f}"


def _string(rng):
    pieces = ["a", "img_7", '"', "\\", "}, {", "[", "é", "猫", "😀", "\n", "/", "\ud800", "x" * 20, "\x7f"]
    return json.dumps("".join(rng.choices(pieces, k=rng.randrange(5))), ensure_ascii=rng.random() < 0.5)


def _wrap(rng, brackets, items):
    space = rng.choice(["", " ", " ", "\n" + " " * rng.randrange(40), "\r\n\t"])
    before = rng.choice(["", "", "", space])
    return brackets[0] + before + f"{before},{space}".join(items) + before + brackets[1]


def _object(rng, fields):
    return _wrap(rng, "{}", [key + rng.choice([":", ": ", ": ", " :\t"]) + value for key, value in fields])


def _value(rng, depth=0):
    kind = rng.randrange(7 if depth < 3 else 4)
    if kind < 3:
        return (number(rng), _string(rng), rng.choice(["null", "true", "false", "NaN", "Infinity", "-Infinity"]))[kind]
    if kind == 3:  # an outline
        plain = (
            number(rng) if rng.random() < 0.05 else f"{rng.random() * 10 ** rng.randrange(4):.{rng.randrange(3)}f}"
            for _ in range(rng.randrange(50))
        )
        return _wrap(rng, "[]", plain)
    items = [_value(rng, depth + 1) for _ in range(rng.randrange(4))]
    return _wrap(rng, "[]", items) if kind == 4 else _object(rng, [(_string(rng), item) for item in items])


def _finite(rng):
    while not math.isfinite(float(text := number(rng))):
        pass
    return f'"{text}"' if rng.random() < 0.01 else text


def _record(rng, style, annotations, named):
    """`style` draws the keys and the spacing, and `rng` the values."""

    def an_id():
        return rng.choice(
            [str(rng.randrange(-2, 9))] * 6 + [str(rng.randrange(10**20)), "3.0", "1e2", '"7"', _string(rng)]
        )

    fields = {"image_id": an_id(), "category_id": an_id(), "bbox": _wrap(style, "[]", [_finite(rng) for _ in range(4)])}
    if annotations:
        optional = {
            key: rng.choice(["0", "0", "1", "true", "false", "null", "1.0", '"0"'])
            for key in ("iscrowd", "ignore", "difficult")
        }
        optional["area"] = rng.choice([_finite(rng), _finite(rng), "null"])
        fields |= {key: value for key, value in optional.items() if style.random() < 0.7}
    else:
        fields |= {"score": _finite(rng)} | {
            key: _string(rng) if rng.random() < 0.9 else _value(rng)
            for key in ("file_name", "category_name")
            if named and style.random() < 0.9
        }
    pairs = [
        (f'"{key}"' if rng.random() > 0.01 else f'"\\u{ord(key[0]):04x}{key[1:]}"', value)
        for key, value in fields.items()
    ]
    pairs += [
        (style.choice([_string(style), '"bbox2"', '"scores"', '"image_ids"', '"segmentation"']), _value(rng))
        for _ in range(style.choice([0, 1, 3] * 9 + [70]))
    ]
    pairs += [('"image_id"', an_id())] * (rng.random() < 0.02)
    style.shuffle(pairs)
    return _object(style, pairs)


def document(rng, annotations):
    named = rng.random() < 0.3
    seeds = [rng.random() for _ in range(rng.choice([1, 1, 2, 9]))]  # records of one seed share their layout
    styles = (random.Random(rng.choice(seeds)) for _ in range(rng.choice([0, 1, 2, 5, 12])))
    text = _wrap(rng, "[]", [_record(rng, style, annotations, named) for style in styles])
    if rng.random() < 0.4:
        sections = [('"annotations"', text), ('"images"', _value(rng)), ('"info"', _value(rng))]
        text = _object(rng, rng.sample(sections, len(sections)))
    return f" {text}\n".encode(errors="surrogatepass")


def mutated(rng, data):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        at, kind = rng.randrange(len(data) + 1), rng.randrange(8)
        if kind == 0:
            del data[at:]
        elif kind == 1:
            data[at:at] = data[(start := rng.randrange(len(data) + 1)) : start + rng.randrange(30)]
        else:
            data[at : at + kind % 2 + kind // 7] = rng.choices(NOISE, k=int(kind > 3))
    return bytes(data)


def _comparable(content, annotations):
    """Records as plain tuples with their numbers as bytes, whichever way they were read."""
    records = content.get("annotations") if isinstance(content, dict) else content
    if isinstance(records, Columns):
        if records.faults:
            raise InputError.listing(records.faults)
        names = (
            [""] * len(records.boxes) if ids is None else ids.to_array().tolist()
            for ids in (records.files, records.class_names)
        )
        columns = records.images.to_array(), records.classes.to_array(), records.boxes, records.measures, records.flags
        records = list(zip(*(column.tolist() for column in columns), *names, strict=True))
    elif isinstance(records, list):
        records = [read_record(record, Wanted(annotations), coco.Origin(""), 0) for record in records]
    else:
        return "no list"
    rows = [
        (image, label, struct.pack("5d", *box, measure if measure == measure else -1), flags, names)
        for image, label, box, measure, flags, *names in records
    ]
    return rows, repr(content.get("images")) if isinstance(content, dict) else None


def _repeats_a_key(data):
    """Python keeps only the last value of a key, whereas the scanner may refuse the first or the repeat."""
    objects = []
    json.loads(data, object_pairs_hook=lambda pairs: objects.append([key for key, _ in pairs]))
    outermost = objects[-1] if isinstance(json.loads(data), dict) else []
    return any(outermost.count(key) > 1 for key in ("annotations", "images", "categories"))


def check_json(data, annotations, thread_count, must_accept):
    """Returns whether the scanner accepted the document."""
    try:
        expected = _comparable(json.loads(data), annotations)
    except ValueError:
        expected = None
    try:
        got = _comparable(coco.parse(Document(padded(data), "fuzz"), Wanted(annotations), thread_count), annotations)
    except InputError as error:
        is_excused = expected is None or _repeats_a_key(data) or "Unicode" in str(error)
        assert not must_accept and is_excused, (data, error)
        return False
    assert got == expected, data
    return True


def json_round(rng, thread_count):
    annotations = rng.random() < 0.5
    data = document(rng, annotations)
    check_json(data, annotations, thread_count, must_accept=True)
    return [check_json(mutated(rng, data), annotations, thread_count, must_accept=False) for _ in range(10)]


def _image(rng, style, number):
    def seldom(odd, usual):
        return odd if rng.random() < 0.03 else usual

    fields = {
        "id": seldom(rng.choice(['"7"', "1", "2.0", "null"]), str(number)),
        "file_name": seldom(_value(rng), _string(rng)),
        "width": seldom(_value(rng), "640"),
        "height": seldom(_finite(rng), "480"),
    }
    extra = style.sample(["license", "coco_url", "image_id", "bbox", "idx", "crowdIndex"], style.randrange(3))
    fields |= {key: rng.choice([_value(rng), "0.5"]) for key in extra}
    pairs = [(f'"{key}"', value) for key, value in fields.items() if rng.random() > 0.01]
    style.shuffle(pairs)
    return _object(style, pairs)


def _images_of(read):
    try:
        truth = coco.ground_truth(read(), "fuzz")
    except ValueError:
        return None
    return truth.listed_order, truth.images.names, truth.image_sizes.tobytes(), truth.crowd_indexes.tobytes()


def images_round(rng, thread_count=1):
    """Returns whether each list was scanned."""
    seed, scanned = rng.random(), []
    images = _wrap(rng, "[]", [_image(rng, random.Random(seed), number) for number in rng.sample(range(99), 4)])
    whole = images.encode(errors="surrogatepass")
    for listed in (whole, mutated(rng, whole), mutated(rng, whole)):
        data = b'{"annotations": [], "categories": [], "images": %s}' % listed
        with mock.patch.object(image_list, "LEAST_BYTES", 0), contextlib.suppress(InputError):
            content = coco.parse(Document(padded(data), "fuzz"), Wanted(True))
            scanned.append(isinstance(content["images"], image_list.ImageList))
            assert _images_of(content.copy) == _images_of(partial(json.loads, data)), data
    return scanned


def numbers_round(rng, thread_count=1):
    """Each text is a file of its own, so the scanner says of each whether it read it."""
    texts = [number(rng).encode() for _ in range(200)]
    texts += [mutated(rng, text).translate(None, b" \t\r\n") or b"1" for text in texts[:50]]
    data = padded(b"\n".join(texts) + b"\n")
    rows = text_rows.ScannedRows(np.empty(len(data)), np.empty(len(data), np.int32), np.empty(len(texts), np.int32))
    text_rows.scan_number_rows(data, np.cumsum([len(text) + 1 for text in texts]), rows)
    read = [text for text, count in zip(texts, rows.per_file, strict=True) if count == 1]
    for text, value in zip(read, rows.values.tolist(), strict=False):
        assert struct.pack("d", value) == struct.pack("d", float(json.loads(text))), text
    return (rows.per_file == 1).tolist()


def rows_round(rng, thread_count=1):
    def file():
        lines = (
            rng.choice([" ", "\t", "  "]).join(number(rng) for _ in range(rng.choice([0, 1, 5, 6, 6, 9])))
            for _ in range(rng.randrange(4))
        )
        data = rng.choice(["\n", "\r\n", " \n", "\r"]).join(lines).encode()
        return mutated(rng, data) if rng.random() < 0.1 else data

    files = {str(name): file() for name in range(rng.randrange(8))}
    try:
        expected = [
            (place, [float(part) for part in line.split()])
            for place, data in enumerate(files.values())
            for line in data.splitlines()
            if line.split()
        ]
    except ValueError:
        expected = None
    try:
        rows, _ = read_rows("fuzz", list(files), files.get)
    except InputError:
        assert expected is None, files
        return [False]
    if expected is not None:  # other text may be read by the looser rules for separators and titles
        got = zip(rows.file.tolist(), rows.width.tolist(), rows.head.tolist(), rows.last.tolist(), strict=True)
        assert [(place, width, head[:width], last) for place, width, head, last in got] == [
            (place, len(row), row[:6], row[-1]) for place, row in expected
        ], files
    return [True]


ROUNDS = {
    "json": json_round,
    "images": images_round,
    "numbers": numbers_round,
    "rows": rows_round,
    "counts": counts_round,
    "polygons": polygons_round,
}

if __name__ == "__main__":
    threads.ROWS_PER_THREAD = 1
    generator, verdicts, deadline = random.Random(int(time.time())), [0, 0], time.monotonic() + float(sys.argv[2])
    while time.monotonic() < deadline:
        for accepted in ROUNDS[sys.argv[1]](generator, generator.choice([1, 1, 1, 3])):
            verdicts[accepted] += 1
    print(f"{sys.argv[1]}: {verdicts[1]:,} inputs read and {verdicts[0]:,} declined, with no disagreement")
