"""Image sizes, from the files' headers."""

from collections.abc import Sequence
from typing import BinaryIO

import numpy as np

from detmap.errors import InputError
from detmap.formats.files import reading
from detmap.progress import tracked


def _is_turned(file: BinaryIO) -> bool:
    """imagesize leaves out the EXIF block of PNG and WebP files."""
    file.seek(0)
    head = file.read(1 << 16)
    if not (b"eXIf" in head or (head[12:16] == b"VP8X" and head[20] & 8)):
        return False
    from PIL import Image

    with Image.open(file) as image:
        return image.getexif().get(0x0112) in (5, 6, 7, 8)


def image_sizes(paths: Sequence[str | None]) -> np.ndarray:
    """As the image is shown: after its EXIF turn. Zeros where there is no file."""
    import imagesize

    sizes = []
    for path in tracked(paths, "Reading image sizes"):
        if path is None:
            sizes.append((0, 0))
            continue
        # Opened here, since imagesize would fetch a path that looks like a URL.
        with reading(path), open(path, "rb", buffering=4096) as file:
            width, height = imagesize.get(file)
            if width > 0 and path.lower().endswith((".png", ".webp")) and _is_turned(file):
                width, height = height, width
        if width <= 0 or height == -1:
            raise InputError(f"{path} is not a readable image, so its size is unknown. Replace or remove it.")
        sizes.append((width, abs(height)))
    return np.array(sizes, np.float64).reshape(-1, 2)
