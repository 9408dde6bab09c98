"""Dense masks as a column of counts strings."""

import numpy as np

from detmap.base.errors import InputError
from detmap.base.threads import even_slices, run_all, thread_count
from detmap.data.shapes import Shapes
from detmap.kernels.masks.dense import encode_dense
from detmap.kernels.masks.strings import HEIGHT, WIDTH, MaskColumn

LONGEST_SIDE, MOST_PIXELS = 100_000, 2**31 - 1
_PIXELS_PER_ROW = 200  # as much work as one row is to `thread_count`


def blank_masks(sizes: np.ndarray, text: np.ndarray, spans: np.ndarray) -> MaskColumn:
    details = np.zeros((len(sizes), 3), np.int64)
    details[:, HEIGHT], details[:, WIDTH] = sizes.T
    return MaskColumn(text, spans, np.zeros((len(sizes), 4)), np.zeros(len(sizes)), details)


def grown_text(text: np.ndarray, used: int) -> np.ndarray:
    larger = np.empty(2 * len(text), np.uint8)
    larger[:used] = text[:used]
    return larger


def _encode(pixels: np.ndarray, by_rows: bool, masks: MaskColumn, height: int, width: int) -> np.ndarray:
    """Fill in the masks' measures and spans, and return their text."""
    room = (height + 1) * width + 1
    space = np.empty(room, np.int32), np.empty(2 * room if by_rows else 0, np.int32), np.empty(width + 1, np.int32)
    row, at = encode_dense(pixels, by_rows, 0, masks, 0, *space)
    while row < len(masks.areas):
        masks = masks._replace(text=grown_text(masks.text, at))
        row, at = encode_dense(pixels, by_rows, row, masks, at, *space)
    return masks.text[:at]


def masks_from_dense(dense: np.ndarray, threads: int | None = 1) -> Shapes:
    """From (n, height, width) of one byte each, in either memory order. Whatever is not zero is in the mask."""
    count, height, width = dense.shape
    sizes = np.full((count, 2), (height, width), np.float64)
    if count and not (0 < height * width <= MOST_PIXELS - width and max(height, width) <= LONGEST_SIDE):
        raise InputError(f"A mask of {width}x{height} is empty, or past the limit of {MOST_PIXELS:,} pixels.")
    by_columns = dense.transpose(0, 2, 1)
    by_rows = not by_columns.flags.c_contiguous
    pixels = np.ascontiguousarray(dense if by_rows else by_columns).view(np.uint8)
    masks = blank_masks(sizes, np.empty(0, np.uint8), np.empty((count, 2), np.int64))

    def encode(part: slice) -> np.ndarray:
        text = np.empty(4 * width * (part.stop - part.start) + 4096, np.uint8)
        own = MaskColumn(text, *(column[part] for column in masks[1:]))
        return _encode(pixels[part].ravel(), by_rows, own, height, width)

    parts = even_slices(count, thread_count(threads, dense.size // _PIXELS_PER_ROW))
    texts = run_all(encode, parts, len(parts))
    for part, earlier in zip(parts[1:], texts, strict=False):
        masks.spans[part.start :] += len(earlier)
    return Shapes(np.concatenate(texts), *masks[1:])
