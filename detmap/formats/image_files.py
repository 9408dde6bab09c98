"""Image sizes, from the files' headers."""

import contextlib
import threading
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from detmap.base.errors import InputError
from detmap.base.extras import require
from detmap.base.progress import tracked

if TYPE_CHECKING:
    from PIL.Image import Image

_ORIENTATION, _SIDEWAYS = 0x0112, (5, 6, 7, 8)
_LIMIT_LOCK = threading.Lock()


def shown_size(image: "Image") -> tuple[int, int]:
    """Width and height after the EXIF turn."""
    from PIL.Image import Image

    # A PNG's own getexif would decode its pixels, and a TIFF's size is turned already.
    is_turned = image.format != "TIFF" and Image.getexif(image).get(_ORIENTATION) in _SIDEWAYS
    return (image.height, image.width) if is_turned else image.size


@contextlib.contextmanager
def _of_any_size() -> Iterator[None]:
    """Pillow's limit guards decoding, which is not done here, and it would refuse aerial images."""
    from PIL import Image

    with _LIMIT_LOCK:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def image_sizes(paths: Sequence[str | None]) -> np.ndarray:
    """As the images are shown. Zeros where there is no file."""
    if not any(paths):
        return np.zeros((len(paths), 2))
    from PIL import Image

    if any(path.lower().endswith((".heic", ".heif")) for path in filter(None, paths)):
        require("pi_heif", "heif").register_heif_opener()

    def size(path: str) -> tuple[int, int]:
        try:
            with Image.open(path) as image:
                return shown_size(image)
        except (OSError, ValueError, SyntaxError):
            raise InputError(f"{path} is not a readable image, so its size is unknown. Replace or remove it.") from None

    with _of_any_size():
        return np.array([size(path) if path else (0, 0) for path in tracked(paths, "Reading image sizes")], np.float64)
