"""The fields of COCO's records, each in its usual spelling, and the columns that they go to."""

from typing import NamedTuple

from detmap.kernels.compiling.machine import (
    byte_at,
)
from detmap.kernels.compiling.runtime import (
    Bytes,
    Doubles,
    DoubleTable,
    Integers,
    IntegerTable,
    inlined,
)
from detmap.kernels.flags import CALLED_DIFFICULT, CROWD, IGNORE
from detmap.kernels.scan.json_syntax import (
    BACKSLASH,
    QUOTE,
    skip_string,
    spelling,
    spells,
)
from detmap.kernels.scan.numbers import MOST_DIGITS, ZERO, read_double, read_short_integer, scan_number
from detmap.kernels.scan.tokens import LENGTH_BITS

RESULTS, ANNOTATIONS, IMAGES = range(3)  # what an array lists
# The marks of a record, beside an object's flags.
UNUSUAL, HAS_FILE, IMAGE_TOKEN, CLASS_TOKEN, HAS_NAME = 4, 8, 16, 32, 64
# Its fields.
OTHER_FIELD, IMAGE_FIELD, CLASS_FIELD, BOX_FIELD, FILE_FIELD, NAME_FIELD, ESCAPED_FIELD = range(7)
_CROWD_FIELD, _IGNORE_FIELD, _DIFFICULT_FIELD = range(7, 10)
MEASURE_FIELD, BOX_NUMBER = 10, 11  # the numbers come last; a box has three more
_FLAGS = CROWD, IGNORE, CALLED_DIFFICULT
_IMAGE_ID, _CATEGORY, _ID_END, _BBOX = map(spelling, (b"image_id", b"category", b'_id"', b'bbox"'))
_SCORE, _AREA, _ISCROWD, _IGNORE_KEY = map(spelling, (b'score"', b'area"', b'iscrowd"', b'ignore"'))
_FILE_NAM, _E_END, _NULL, _TRUE, _FALSE = map(spelling, (b"file_nam", b'e"', b"null", b"true", b"false"))
_DIFFICUL, _T_END = map(spelling, (b"difficul", b't"'))
_NAME_END, _ID, _WIDTH, _HEIGHT = map(spelling, (b'_name"', b'id"', b'width"', b'height"'))


class Records(NamedTuple):
    image: Integers  # an integer, or a token where IMAGE_TOKEN is marked
    label: Integers  # likewise with CLASS_TOKEN
    boxes: DoubleTable  # or an image's width and height
    measure: Doubles  # a result's score; an annotation's area, NaN if it has none
    marks: Bytes
    file: Integers  # a token where HAS_FILE is marked
    class_name: Integers  # a token where HAS_NAME is marked
    start: Integers  # set for annotations, shapes and unusual records
    noted: IntegerTable  # where the value of each of the schema's keys starts, or 0


@inlined
def read_key(text: Bytes, at: int, listing: int) -> tuple[int, int]:
    """The end of the string at `at`, and the field that it names."""
    name = at + 1
    if listing == IMAGES:
        if spells(text, name, _ID):
            return name + 3, IMAGE_FIELD
        if spells(text, name, _WIDTH):
            return name + 6, BOX_NUMBER
        if spells(text, name, _HEIGHT):
            return name + 7, BOX_NUMBER + 1
    elif spells(text, name, _IMAGE_ID) and byte_at(text, name + 8) == QUOTE:
        return name + 9, IMAGE_FIELD
    elif spells(text, name, _CATEGORY) and spells(text, name + 8, _ID_END):
        return name + 12, CLASS_FIELD
    elif spells(text, name, _BBOX):
        return name + 5, BOX_FIELD
    if listing == ANNOTATIONS:
        if spells(text, name, _AREA):
            return name + 5, MEASURE_FIELD
        if spells(text, name, _ISCROWD):
            return name + 8, _CROWD_FIELD
        if spells(text, name, _IGNORE_KEY):
            return name + 7, _IGNORE_FIELD
        if spells(text, name, _DIFFICUL) and spells(text, name + 8, _T_END):
            return name + 10, _DIFFICULT_FIELD
    elif spells(text, name, _FILE_NAM) and spells(text, name + 8, _E_END):
        return name + 10, FILE_FIELD
    elif listing == RESULTS:
        if spells(text, name, _SCORE):
            return name + 6, MEASURE_FIELD
        if spells(text, name, _CATEGORY) and spells(text, name + 8, _NAME_END):
            return name + 14, NAME_FIELD
    end = skip_string(text, at)
    for inside in range(name, end):
        if byte_at(text, inside) == BACKSLASH:
            return end, ESCAPED_FIELD
    return end, OTHER_FIELD


@inlined
def _read_id(text: Bytes, at: int) -> tuple[int, int, bool]:
    """The end of an id (`at` if unusual), its value or token, and whether that is a token."""
    end, value = read_short_integer(text, at)
    if end > at:
        return end, value, False
    number = scan_number(text, at)
    if number.integer and number.digit_count <= MOST_DIGITS:
        return number.end, -number.digits if number.negative else number.digits, False
    end = skip_string(text, at) if byte_at(text, at) == QUOTE else number.end
    if end < 0 or (end - at) >> LENGTH_BITS:
        return at, 0, False
    return end, at << LENGTH_BITS | (end - at), True


@inlined
def _read_flag(text: Bytes, at: int) -> tuple[int, bool]:
    number = scan_number(text, at)
    if number.integer and number.digit_count == 1 and number.digits <= 1 and not number.negative:
        return number.end, byte_at(text, at) != ZERO
    if spells(text, at, _FALSE):
        return at + 5, False
    is_true = spells(text, at, _TRUE)
    return at + 4 if is_true or spells(text, at, _NULL) else at, is_true


@inlined
def read_field(text: Bytes, at: int, field: int, records: Records, row: int) -> tuple[int, int]:
    """The end of a value (`at` if it is unusual or unwanted), and the marks that it adds."""
    if field >= MEASURE_FIELD:
        end, number = read_double(text, at)
        if field == MEASURE_FIELD:
            records.measure[row] = number
        else:
            records.boxes[row, field - BOX_NUMBER] = number
        return end, 0
    if field >= _CROWD_FIELD:
        end, is_set = _read_flag(text, at)
        return end, is_set * _FLAGS[field - _CROWD_FIELD]
    if field == OTHER_FIELD or field == ESCAPED_FIELD:
        return at, 0
    end, value, is_token = _read_id(text, at)
    if field == IMAGE_FIELD:
        records.image[row] = value
        return end, is_token * IMAGE_TOKEN
    if field == CLASS_FIELD:
        records.label[row] = value
        return end, is_token * CLASS_TOKEN
    if field == FILE_FIELD:
        records.file[row] = value
    else:
        records.class_name[row] = value
    return end if byte_at(text, at) == QUOTE else at, HAS_FILE if field == FILE_FIELD else HAS_NAME
