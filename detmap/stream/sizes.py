"""The sizes that come with a batch's images, and what they mean for its targets."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from detmap.base.errors import InputError, shown
from detmap.data.arrays import as_numbers
from detmap.data.frames import Frame, placings

SizeOrder = Literal["hw", "wh"]
Pair = tuple[float, float]
UNKNOWN_SIZES: tuple[float, ...] = (0.0,) * 6


def _pair(values: Any, subject: str) -> Pair:
    numbers = as_numbers(values, subject).ravel()
    if len(numbers) < 2 or not (numbers[:2] > 0).all():
        raise InputError(f"{subject} must be the image's height and width, not {shown(numbers)}.")
    return float(numbers[0]), float(numbers[1])


def sizes_in(image: Mapping[str, Any], where: str) -> tuple[float, ...]:
    """Its width and height, then `orig_size` and `size` as written. Zeros stand for what is not there."""
    named = original = resized = (0.0, 0.0)
    if "width" in image and "height" in image:
        sides = [as_numbers(image[key], f"{where}: {key}").ravel() for key in ("width", "height")]
        named = _pair(np.concatenate(sides), f"{where}: its size")
    if "orig_size" in image:
        original = _pair(image["orig_size"], f"{where}: orig_size")
    if "size" in image:
        resized = _pair(image["size"], f"{where}: size")
    return *named, *original, *resized


class TargetSpace(NamedTuple):
    """What a caller says of the targets' sizes."""

    size_order: SizeOrder = "hw"  # of orig_size
    frame: str | None = None  # `padded`, or a frame's name

    def checked(self) -> "TargetSpace":
        if self.size_order not in ("hw", "wh"):
            raise InputError(f"size_order is {shown(self.size_order)}, but it must be hw or wh.")
        if self.frame not in (None, "padded"):
            Frame.parse(str(self.frame))
        return self

    def image_sizes(self, table: np.ndarray) -> np.ndarray:
        """Each image's (width, height), from rows of `sizes_in`."""
        original = table[:, 2:4] if self.size_order == "wh" else table[:, 3:1:-1]
        return np.where(table[:, :1] > 0, table[:, :2], np.where(original > 0, original, canvases(table)))

    def placing(self, table: np.ndarray, normalised: bool) -> np.ndarray:
        """Where each image lies in the frame that its targets are in."""
        sizes, canvas = self.image_sizes(table), canvases(table)
        if not sizes.all() or (self.frame == "padded" and not canvas.all()):
            raise InputError("target_frame needs each target's orig_size, and for `padded` its size too.")
        if self.frame == "padded":
            return placings("padded", canvas, sizes, normalised)
        if normalised and canvas.all():  # resized as the frame says, and then perhaps padded to `size`
            return Frame.parse(str(self.frame)).placing(sizes) / np.tile(canvas, 2)
        return Frame.parse(str(self.frame)).placing(sizes, normalised)


def canvases(table: np.ndarray) -> np.ndarray:
    """The (width, height) that each target calls its `size`."""
    return table[:, 5:3:-1]
