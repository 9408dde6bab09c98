"""Masks of one byte for each pixel, as counts strings."""

from detmap.kernels.compiling.machine import BLOCK, byte_at, bytes_between, trailing_zeros, word_at
from detmap.kernels.compiling.runtime import (
    Bytes,
    Indexes,
    inlined,
    kernel,
)
from detmap.kernels.masks.strings import HEIGHT, LONGEST_COUNT, WIDTH, MaskColumn, closed, store, toggle

_STRETCH = 64  # blank pixels that are passed at once


@inlined
def _set_bits(pixels: Bytes, at: int, stop: int) -> int:
    """A bit for each of up to 16 pixels: whether it is not zero."""
    if at + BLOCK <= len(pixels):
        return bytes_between(pixels, at, 1, 255) & ~(-1 << min(stop - at, BLOCK))
    bits = 0
    for offset in range(stop - at):
        bits |= int(byte_at(pixels, at + offset) != 0) << offset
    return bits


@inlined
def _past_blanks(pixels: Bytes, start: int) -> int:
    at = start
    while at + _STRETCH <= len(pixels):
        seen = 0
        for offset in range(0, _STRETCH, 8):
            seen |= word_at(pixels, at + offset)
        if seen:
            break
        at += _STRETCH
    return at


@inlined
def _edges_by_columns(pixels: Bytes, edges: Indexes) -> int:
    count, before, at = 0, 0, 0
    while at < len(pixels):
        bits = _set_bits(pixels, at, len(pixels))
        changes, before = (bits ^ (bits << 1 | before)) & ~(-1 << BLOCK), bits >> BLOCK - 1
        while changes:
            edges[count] = at + trailing_zeros(changes)
            count, changes = count + 1, changes & changes - 1
        at = at + BLOCK if bits else _past_blanks(pixels, at + BLOCK)
    return closed(edges, count, len(pixels))


@inlined
def _edges_by_rows(pixels: Bytes, height: int, width: int, edges: Indexes, spare: Indexes, above: Indexes) -> int:
    """Find where each row differs from the one above, then sort those places by column."""
    count, blocks = 0, (width + BLOCK - 1) // BLOCK
    for block in range(blocks):
        above[block] = 0
    y = 0
    while y <= height:
        seen = 0
        for block in range(blocks):
            bits = _set_bits(pixels, y * width + block * BLOCK, (y + 1) * width) if y < height else 0
            changes = bits ^ above[block]
            above[block], seen = bits, seen | bits
            while changes:
                spare[count], spare[count + 1] = block * BLOCK + trailing_zeros(changes), y
                count, changes = count + 2, changes & changes - 1
        y = y + 1 if seen else _past_blanks(pixels, (y + 1) * width) // width
    places = above
    for x in range(width + 1):
        places[x] = 0
    for at in range(0, count, 2):
        places[spare[at] + 1] += 1
    for x in range(width):
        places[x + 1] += places[x]
    for at in range(0, count, 2):
        x = spare[at]
        edges[places[x]] = x * height + spare[at + 1]
        places[x] += 1
    total = 0
    for at in range(count // 2):
        total = toggle(edges, total, edges[at])
    return total


@kernel
def encode_dense(
    pixels: Bytes,
    by_rows: bool,
    first: int,
    masks: MaskColumn,
    at: int,
    edges: Indexes,
    spare: Indexes,
    columns: Indexes,
) -> tuple[int, int]:
    """Write the masks from row `first` on, which are all of one size, while the text has room.

    `edges` has room for (height + 1) * width values, `spare` for twice that, and `columns` for width + 1.
    Returns the next row and the end of the text.
    """
    for row in range(first, len(masks.areas)):
        height, width = masks.details[row, HEIGHT], masks.details[row, WIDTH]
        own = pixels[row * height * width : (row + 1) * height * width]
        count = _edges_by_rows(own, height, width, edges, spare, columns) if by_rows else _edges_by_columns(own, edges)
        if at + LONGEST_COUNT * (count + 1) > len(masks.text):
            return row, at
        at = store(edges, count, masks, row, at)
    return len(masks.areas), at
