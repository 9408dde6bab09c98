"""The resized image that a model saw, and the way back from it."""

import re
from typing import Literal, NamedTuple

import numpy as np

from detmap.base.errors import InputError, shown

_FRAME = re.compile(r"(stretch|letterbox|padded|shorter):([1-9]\d{0,5})(?:x([1-9]\d{0,5}))?")
_LONGER_PER_SHORTER = 1333 / 800  # detectron2's, mmdet's, torchvision's and DETR's bound on the longer side


class Frame(NamedTuple):
    kind: Literal["stretch", "letterbox", "padded", "shorter"]
    width: int  # for `shorter`, the shorter side
    height: int  # and the bound on the longer one

    @classmethod
    def parse(cls, text: str) -> "Frame":
        if not (match := _FRAME.fullmatch(str(text).lower().replace(" ", ""))):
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

    def placing(self, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each image's (width, height): its gain along each axis, and its corner's place in the frame."""
        frame, origin = np.array([self.width, self.height], np.float64), np.zeros_like(sizes)
        if self.kind == "stretch":
            return frame / sizes, origin
        sides = np.sort(sizes, axis=1) if self.kind == "shorter" else sizes
        gain = (frame / sides).min(axis=1, keepdims=True).repeat(2, axis=1)
        return gain, (frame - gain * sizes) / 2 if self.kind == "letterbox" else origin

    def restored(self, boxes: np.ndarray, sizes: np.ndarray, normalised: bool) -> np.ndarray:
        """Boxes of this frame in the pixels of their own images, whose sizes are given row for row."""
        gain, corner = self.placing(sizes)
        if normalised:
            boxes = boxes * np.tile(gain * sizes if self.kind == "shorter" else [self.width, self.height], 2)
        return np.hstack([(boxes[:, :2] - corner) / gain, boxes[:, 2:] / gain])
