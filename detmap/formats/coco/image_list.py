"""Read a long, plain list of COCO images without making a dict of each."""

from typing import Any, NamedTuple

import numpy as np

from detmap.data.ids import Catalog
from detmap.formats.coco.noted_values import key_table
from detmap.formats.coco.scanning import empty_layout, empty_records
from detmap.formats.json_document import Document
from detmap.kernels.scan import json_records as scanner
from detmap.kernels.scan.json_fields import HAS_FILE, IMAGES
from detmap.kernels.scan.json_syntax import OPEN_ARRAY, OPEN_OBJECT

CROWD_INDEX, LVIS_KEY = "crowdIndex", "neg_category_ids"  # images with these need their dicts
LEAST_BYTES = 1 << 13  # a shorter list is parsed sooner than it is scanned


class ImageList(NamedTuple):
    catalog: Catalog  # in the file's order
    sizes: np.ndarray


def _scanned(document: Document, first: int, end: int) -> ImageList | None:
    room = scanner.count_byte(document.text[first:end], OPEN_OBJECT)
    records, schema = empty_records(room, 1, np.empty), scanner.Schema(IMAGES, key_table([CROWD_INDEX]))
    _, reason, count, marks = scanner.scan_records(document.text, first, end, schema, records, empty_layout())
    ids = records.image[:count]
    if reason != scanner.CLOSED or marks != HAS_FILE or records.noted[:count].any() or not np.diff(np.sort(ids)).all():
        return None
    return ImageList(Catalog(ids.tolist(), document.values_of(records.file[:count])), records.boxes[:count, :2])


def read_images(document: Document, at: int) -> tuple[Any, int]:
    """The value that starts here, and its end.

    It is an `ImageList` if each image has an integer id of its own, a name, a size, and nothing else that is read.
    """
    end = document.skip(at)
    if end - at >= LEAST_BYTES and document.text[at] == OPEN_ARRAY:
        image = document.glance(first := document.skip_space(at + 1))
        if isinstance(image, dict) and LVIS_KEY not in image and (images := _scanned(document, first, end)):
            return images, end
    return document.parse(document.text[at:end].tobytes()), end
