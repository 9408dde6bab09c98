"""What `pycocotools.mask` does beyond scoring: painting, merging, and writing runs as they are."""

from detmap.kernels.compiling.runtime import Bytes, Indexes, inlined, kernel
from detmap.kernels.masks.strings import HEIGHT, WIDTH, MaskColumn, decode, store, toggle


@kernel
def paint_masks(masks: MaskColumn, edges: Indexes, pixels: Bytes) -> None:
    """Set the pixels of sound masks of one size, mask after mask and column after column."""
    for row in range(len(masks.areas)):
        first = row * masks.details[row, HEIGHT] * masks.details[row, WIDTH]
        for edge in range(0, decode(masks, row, edges), 2):
            run = pixels[first + edges[edge] : first + edges[edge + 1]]
            for at in range(len(run)):
                run[at] = 1


@inlined
def _combined(first: Indexes, second: Indexes, needed: int, edges: Indexes) -> int:
    """The edges of what lies in at least `needed` of two masks."""
    one, other, count = 0, 0, 0
    while one < len(first) or other < len(second):
        if other == len(second) or (one < len(first) and first[one] <= second[other]):
            position, one = first[one], one + 1
        else:
            position, other = second[other], other + 1
        if int((one & 1) + (other & 1) >= needed) != count & 1:
            count = toggle(edges, count, position)
    return count


@kernel
def merge_masks(masks: MaskColumn, intersect: bool, merged: Indexes, own: Indexes, spare: Indexes) -> int:
    """The count of the `merged` edges of sound masks of one size. Each array has room for the edges of all."""
    count = decode(masks, 0, merged)
    for row in range(1, len(masks.areas)):
        own_count = decode(masks, row, own)
        count = _combined(merged[:count], own[:own_count], 2 if intersect else 1, spare)
        for at in range(count):
            merged[at] = spare[at]
    return count


@kernel
def store_edges(edges: Indexes, count: int, masks: MaskColumn) -> int:
    """Write the first row's string and return its length. Equal edges stay, as empty runs."""
    return store(edges, count, masks, 0, 0)
