"""Columns of masks as counts strings: from what was written, from dense arrays, and back to edges."""

import numpy as np

from detmap.base.threads import even_slices, run_all, thread_count
from detmap.data.dense_masks import LONGEST_SIDE, MOST_PIXELS, blank_masks, grown_text
from detmap.data.dense_masks import masks_from_dense as masks_from_dense
from detmap.data.origin import Origin
from detmap.data.shapes import Shapes, WrittenColumn
from detmap.kernels.flags import ESCAPED_STRING, STRING
from detmap.kernels.masks import raster, strings
from detmap.kernels.masks.strings import ESCAPED, WIDTH, MaskColumn

MOST_CROSSINGS = 1 << 23  # of one mask's polygons over the middles of columns
MOST_TEXT = 4 << 30  # bytes of run lengths that one side's polygons may give
_FAULTS = {
    strings.BAD_CHARACTER: "its counts hold a character that run lengths never do. Encode them as pycocotools does.",
    strings.BAD_RUN: "its counts hold a run that is negative or no whole number.",
    strings.TOO_LONG: "its runs (the counts of its RLE) add up to more than its {} pixels.",
    strings.TOO_SHORT: "its runs (the counts of its RLE) add up to fewer than its {} pixels.",
    raster.TOO_FAR: f"its polygon has a point past the limit of {raster.FARTHEST:,.0f} pixels. Clip it to its image.",
    raster.POINT_PAIRS: "its polygon is a list of points. Write it as [[x1, y1, x2, y2, ...]].",
    raster.NEEDS_WORK_SPACE: f"its mask is past the limit of {MOST_CROSSINGS // 2:,} runs.",
    raster.NEEDS_TEXT: f"the polygons up to here are past the limit of {MOST_TEXT >> 30} GiB as run lengths.",
}


class MaskFault(Exception):
    """The row of a broken mask, and the kernel's code. The caller knows where that row is."""

    def __init__(self, row: int, code: int) -> None:
        self.row, self.code = row, code

    def cause(self, sizes: np.ndarray) -> str:
        height, width = sizes[self.row].astype(int).tolist()
        cause = _FAULTS[self.code].format(f"{width}x{height}")
        if self.code in (strings.BAD_RUN, strings.TOO_LONG, strings.TOO_SHORT):
            cause += " They may be cut short, escaped twice, or for another size."
        return cause


def as_column(shapes: Shapes) -> MaskColumn:
    return MaskColumn(*shapes)


def refuse_sizes(sizes: np.ndarray, origin: Origin) -> None:
    """Of heights and widths."""
    height, width = sizes.T
    is_sound = (np.minimum(height, width) >= 1) & (np.maximum(height, width) <= LONGEST_SIDE)
    origin.refuse(
        ~is_sound | (height * width > MOST_PIXELS) | (height != np.floor(height)) | (width != np.floor(width)),
        lambda row: (
            f"its mask is {width[row]:g}x{height[row]:g}, but each side must be a whole number from 1 to "
            f"{LONGEST_SIDE:,}, with at most {MOST_PIXELS:,} pixels in all."
        ),
    )


def longest_string(masks: MaskColumn, rows: np.ndarray) -> int:
    return int((masks.spans[rows, 1] - masks.spans[rows, 0]).max(initial=0))


def _check(masks: MaskColumn, rows: np.ndarray) -> None:
    row, code = strings.check_strings(masks, rows, np.empty(longest_string(masks, rows) + 1, np.int32))
    if row >= 0:
        raise MaskFault(row, code)


def draw_masks(drawings: raster.Drawings, masks: MaskColumn, rows: np.ndarray, most_text: int) -> np.ndarray:
    """The text of these rows, whose spans in `masks` count from its start."""
    numbers = int((drawings.spans[rows, 1] - drawings.spans[rows, 0]).sum())
    text, at, room = np.empty(8 * numbers + 4096, np.uint8), 0, 1 << 14
    widest = masks.details[rows, WIDTH].max(initial=0)
    while True:
        space = raster.RasterSpace(
            np.empty(room, np.int64), np.zeros(room, np.uint8), np.empty(room, np.int32), np.zeros(widest + 1, np.int64)
        )
        done, at, code = raster.rasterise(drawings, rows, masks._replace(text=text), at, space)
        rows = rows[done:]
        if code == 0:
            return text[:at]
        if code == raster.NEEDS_TEXT and len(text) < most_text:
            text = grown_text(text, at)
        elif code == raster.NEEDS_WORK_SPACE and room < MOST_CROSSINGS:
            room *= 8
        else:
            raise MaskFault(int(rows[0]), code)


def masks_from(
    written: WrittenColumn, sizes: np.ndarray, rows: np.ndarray, to_pixels: np.ndarray | None, threads: int | None
) -> Shapes:
    """Check strings and draw the rest, at these sound heights and widths. Other rows than `rows` stay empty.

    Raises:
        MaskFault: for the first broken one.
    """
    masks, is_string = blank_masks(sizes, written.text, written.spans.copy()), written.forms[rows] >= STRING
    masks.details[:, ESCAPED] = written.forms == ESCAPED_STRING
    encoded, drawn = rows[is_string], rows[~is_string]
    threads = thread_count(threads, 8 * len(encoded) + 50 * len(drawn))
    pieces = 1 if threads == 1 else 4 * threads
    run_all(
        lambda part: _check(masks, encoded[part]), even_slices(len(encoded), pieces if len(encoded) else 0), threads
    )
    if not len(drawn):
        return Shapes(*masks)
    drawings = raster.Drawings(
        written.forms, written.numbers, written.spans, np.empty((0, 4)) if to_pixels is None else to_pixels
    )
    parts = [drawn[part] for part in even_slices(len(drawn), pieces)]
    texts = run_all(lambda part: draw_masks(drawings, masks, part, MOST_TEXT // len(parts)), parts, threads)
    kept = [written.text] if len(encoded) else []
    offset = sum(map(len, kept))
    for part, text in zip(parts, texts, strict=True):
        masks.spans[part] += offset
        offset += len(text)
    return Shapes(np.concatenate([*kept, *texts]), *masks[1:])


def edges_of(shapes: Shapes, row: int) -> np.ndarray:
    """The positions, column after column, at which a mask starts and stops."""
    edges = np.empty(shapes.spans[row, 1] - shapes.spans[row, 0] + 1, np.int32)
    return edges[: strings.edges_of(as_column(shapes), row, edges)]


def string_of(shapes: Shapes, row: int) -> bytes:
    """A mask's counts, as pycocotools holds them."""
    text = shapes.values[shapes.spans[row, 0] : shapes.spans[row, 1]].tobytes()
    return text.replace(b"\\\\", b"\\") if shapes.details[row, ESCAPED] else text
