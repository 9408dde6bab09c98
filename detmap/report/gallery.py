"""Choose a bounded set of images, and make each ready for the page's viewer."""

import base64
import io
import json
import warnings
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, zip_longest
from typing import Any

import numpy as np

from detmap.base.errors import printable
from detmap.base.extras import require
from detmap.base.hints import FilePath
from detmap.data.ground_truth import GroundTruth, Objects
from detmap.data.scene import Found
from detmap.formats.image_files import shown_size
from detmap.formats.image_search import ImageFinder
from detmap.geometry import geometry_named

MOST_IMAGES, MOST_BYTES, MOST_OUTLINES = 160, 7_000_000, 1000
_LONGEST_SIDE = 640

Outline = Callable[[Found | Objects, int], list[list[float]]]  # a row's lines, each as x, y, x, y...
Marker = Callable[[int, Outline], dict[str, Any]]  # what a page adds to the exhibit of the image at a position


def commonest_first(values: np.ndarray) -> list[int]:
    distinct, counts = np.unique(values, return_counts=True)
    return distinct[np.argsort(-counts, kind="stable")].tolist()


def chosen_in_turn(queues: Iterable[Sequence[int]], most: int = MOST_IMAGES) -> list[int]:
    """The first image of every queue, then the second of each, and so on, without repeats."""
    turns = chain.from_iterable(zip_longest(*(queue[:most] for queue in queues)))
    return list(dict.fromkeys(int(image) for image in turns if image is not None))[:most]


def _thumbnail(path: str, size: np.ndarray) -> tuple[str | None, np.ndarray]:
    """A small JPEG as an address, and the size that shapes are measured in."""
    pillow = require("PIL.Image", "report")
    try:
        with warnings.catch_warnings(action="ignore"), pillow.open(path) as image:
            labelled_as_stored = tuple(size) == image.size != shown_size(image)
            size = np.array(shown_size(image), float) if np.isnan(size).any() else size
            image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
            shown = image if labelled_as_stored else require("PIL.ImageOps", "report").exif_transpose(image)
            shown.convert("RGB").save(jpeg := io.BytesIO(), "JPEG", quality=60, comment=b"")
    except (OSError, ValueError, pillow.DecompressionBombError):
        return None, size  # the outlines alone still tell the story
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}", size


def _exhibit(finder: ImageFinder, geometry: str, image: int, marker: Marker) -> dict[str, Any]:
    truth, picture, size = finder.truth, None, finder.truth.image_sizes[image]
    if path := finder.path(image):
        picture, size = _thumbnail(path, size)
    size = np.nan_to_num(size, nan=480) if truth.normalised else size
    scale, shapes, drawn = size if truth.normalised else 1, geometry_named(geometry), [np.ones((1, 2))]

    def outline(table: Found | Objects, row: int) -> list[list[float]]:
        lines = [(line * scale).astype(float) for line in shapes.outline(table, row, truth)]
        lines = [line for line in lines if np.isfinite(line).all()]
        drawn.extend(lines)
        return [line.round(1).ravel().tolist() for line in lines]

    marks = marker(image, outline)
    frame = size if (size > 0).all() else np.vstack(drawn).max(axis=0)
    name = printable(truth.images.names[image] or str(truth.images.ids[image]))
    return {"name": name, "frame": frame.tolist(), "picture": picture, **marks}


def exhibits(
    truth: GroundTruth, geometry: str, images: Iterable[int], marker: Marker, folder: FilePath | None
) -> list[dict[str, Any]]:
    """The images at these positions, in order, until the page's share of bytes is used."""
    finder, room = ImageFinder(truth, folder), MOST_BYTES
    shown: list[dict[str, Any]] = []
    for image in images:
        exhibit = _exhibit(finder, geometry, image, marker)
        room -= len(json.dumps(exhibit, separators=(",", ":")))
        if room < 0 and shown:
            break
        shown.append(exhibit)
    return shown
