"""The resized image that a model saw, and the way back from it."""

import re
from typing import Literal, NamedTuple

import numpy as np

from detmap.base.errors import InputError, shown

FrameKind = Literal["stretch", "letterbox", "padded", "shorter"]
_FRAME = r"(stretch|letterbox|padded|shorter):([1-9]\d{0,5})(?:x([1-9]\d{0,5}))?"
_LONGER_PER_SHORTER = 1333 / 800  # detectron2's, mmdet's, torchvision's and DETR's bound on the longer side


class Frame(NamedTuple):
    kind: FrameKind
    width: int  # for `shorter`, the shorter side
    height: int  # and the bound on the longer one

    @classmethod
    def parse(cls, text: str) -> "Frame":
        if not (match := re.fullmatch(_FRAME, str(text).lower().replace(" ", ""))):
            raise InputError(
                f"The frame {shown(text)} is unknown. Write it as stretch:640, stretch:640x384, letterbox:640, "
                "padded:640 or shorter:800."
            )
        side = int(match[2])
        default = max(round(side * _LONGER_PER_SHORTER), 1333) if match[1] == "shorter" else side
        return cls(match[1], side, int(match[3] or default))  # type: ignore[arg-type]

    def __str__(self) -> str:
        short = f"{self.kind}:{self.width}"
        return short if Frame.parse(short) == self else f"{short}x{self.height}"

    def in_words(self) -> str:
        size = f"{self.width}" if self.width == self.height else f"{self.width}x{self.height}"
        return {
            "stretch": f"in an image stretched to {size}",
            "letterbox": f"in a {size} letterbox",
            "padded": f"in an image shrunk to {size} and padded at its right or bottom",
            "shorter": f"in an image resized to a shorter side of {self.width}",
        }[self.kind]

    def placing(self, sizes: np.ndarray, normalised: bool = False) -> np.ndarray:
        return placings(self.kind, np.array([self.width, self.height], np.float64), sizes, normalised)


def placings(kind: FrameKind, frames: np.ndarray, sizes: np.ndarray, normalised: bool = False) -> np.ndarray:
    """Where images of these sizes lie in frames: the gain along each axis, and then the place of their corner.

    The last axis of both arrays is (width, height), and the others broadcast.
    """
    gain = frames / (np.sort(sizes, axis=-1) if kind == "shorter" else sizes)
    placing = np.zeros((*gain.shape[:-1], 4))
    placing[..., :2] = gain if kind == "stretch" else np.minimum(gain[..., :1], gain[..., 1:])
    if kind == "letterbox":
        placing[..., 2:] = (frames - placing[..., :2] * sizes) / 2
    if normalised:
        placing /= np.tile(placing[..., :2] * sizes if kind == "shorter" else frames, 2)
    return placing


def restored(boxes: np.ndarray, placing: np.ndarray) -> np.ndarray:
    """Boxes of a frame in their own images' pixels, with a placing for each."""
    gain, corner = placing[:, :2], placing[:, 2:]
    return np.hstack([(boxes[:, :2] - corner) / gain, boxes[:, 2:] / gain])
