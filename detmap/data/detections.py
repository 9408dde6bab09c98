"""A detector's output."""

from typing import Any

import numpy as np

from detmap.base import memory
from detmap.data.arrays import as_column, as_numbers, frozen, native
from detmap.data.box_formats import is_normalised, to_xywh
from detmap.data.ids import Catalog, Ids, read_ids
from detmap.data.origin import Origin

UNRANKABLE = "the score is {}, which cannot be ranked. Give every box a finite score."


def check_scores(scores: np.ndarray, origin: Origin) -> np.ndarray:
    origin.refuse(~np.isfinite(scores), UNRANKABLE, scores)
    return scores


class Detections:
    """Detections for a whole dataset, one row each and in any order. The input is checked and copied.

    Args:
        image_ids: (n) the image of each box: integers or strings, as in the ground truth.
        class_ids: (n) its class: an id or a name.
        boxes: (n, 4) in any numeric dtype.
        scores: (n) finite numbers, higher for more confident.
        box_format: `xywh` (if left out), `xyxy` or `cxcywh` in pixels. With a final `n`, fractions of the image.

    Raises:
        InputError: for a wrong shape, a number that is not finite, or a negative size.
    """

    # What a file may say beside the columns.
    file_names: Ids | None = None  # of each row's image
    image_list: Catalog | None = None
    class_list: Catalog | None = None
    notes: tuple[str, ...] = ()

    def __init__(
        self, *, image_ids: Any, class_ids: Any, boxes: Any, scores: Any, box_format: str | None = None
    ) -> None:
        self._fill(Origin("Detections"), image_ids, class_ids, boxes, scores, box_format or "xywh", owned=False)
        self.format_stated = box_format is not None

    @classmethod
    def adopt(
        cls, origin: Origin, images: Any, classes: Any, boxes: Any, scores: Any, box_format: str, stated: bool = True
    ) -> "Detections":
        """Build on a reader's own arrays, which are not copied."""
        self = cls.__new__(cls)
        self._fill(origin, images, classes, boxes, scores, box_format, owned=True)
        self.format_stated = stated
        return self

    def _fill(
        self, origin: Origin, images: Any, classes: Any, boxes: Any, scores: Any, box_format: str, owned: bool
    ) -> None:
        self.origin, self.box_format = origin, box_format
        self.boxes = frozen(to_xywh(boxes, box_format, origin, owned=owned))
        self.images = read_ids(images, "image_ids", len(self), origin)
        self.classes = read_ids(classes, "class_ids", len(self), origin)
        field = f"{origin.name}: scores"
        given = as_column(as_numbers(scores, field), field, len(self))
        self.scores = frozen(native(given, np.float64) if owned else memory.copied(given, np.float64))
        check_scores(self.scores, origin)

    @property
    def normalised(self) -> bool:
        return is_normalised(self.box_format)

    @property
    def image_ids(self) -> np.ndarray:
        return self.images.to_array()

    @property
    def class_ids(self) -> np.ndarray:
        return self.classes.to_array()

    def __len__(self) -> int:
        return len(self.boxes)

    def __repr__(self) -> str:
        return f"<Detections: {len(self):,} boxes>"
