"""Image sizes, from the files' headers."""

import os
from collections.abc import Sequence

import numpy as np

from detmap.base.errors import InputError, reading
from detmap.base.progress import tracked


def _is_turned(path: str) -> bool:
    """imagesize leaves out the EXIF block of PNG and WebP files."""
    with reading(path), open(path, "rb", buffering=0) as file:
        head = file.read(1 << 16)
    if not ((head.startswith(b"\x89PNG") and b"eXIf" in head) or (head[12:16] == b"VP8X" and head[20] & 8)):
        return False
    from PIL import Image, PngImagePlugin, WebPImagePlugin

    # Image.open would refuse a large aerial image, and a PNG's own getexif would decode its pixels.
    opened = PngImagePlugin.PngImageFile if head.startswith(b"\x89PNG") else WebPImagePlugin.WebPImageFile
    with reading(path), opened(path) as image:
        return Image.Image.getexif(image).get(0x0112) in (5, 6, 7, 8)


def image_sizes(paths: Sequence[str | None]) -> np.ndarray:
    """As the image is shown: after its EXIF turn. Zeros where there is no file."""
    import imagesize

    sizes, here = [], os.getcwd()
    for path in tracked(paths, "Reading image sizes"):
        if path is None:
            sizes.append((0, 0))
            continue
        # An absolute path, since imagesize would fetch one that looks like a URL.
        width, height = imagesize.get(path if path.startswith("/") else os.path.join(here, path))
        if width > 0 and path[-5:].lower().endswith((".png", ".webp")) and _is_turned(path):
            width, height = height, width
        if width <= 0 or height == -1:
            raise InputError(f"{path} is not a readable image, so its size is unknown. Replace or remove it.")
        sizes.append((width, abs(height)))
    return np.array(sizes, np.float64).reshape(-1, 2)
