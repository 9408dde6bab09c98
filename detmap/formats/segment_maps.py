"""What Hugging Face's `post_process_instance_segmentation` returns, as one mask for each segment."""

from typing import Any, NamedTuple

import numpy as np

from detmap.base.errors import InputError
from detmap.data.arrays import as_numbers

_BINARY_MAPS = "Pass return_binary_maps=True and target_sizes to the post-processing."


class SegmentMaps(NamedTuple):
    segmentation: Any  # a map of ids, a stack of binary maps, or runs for each value of the map
    ids: list[int]

    def dense(self, size: tuple[int, int] | None, where: str) -> Any:
        """`size` is the image's height and width, which the runs do not tell."""
        if not self.ids:
            return []
        if isinstance(self.segmentation, list):
            return self._from_runs(size, where)
        maps = as_numbers(self.segmentation, f"{where}: segmentation")
        return maps == np.array(self.ids)[:, None, None] if maps.ndim == 2 else maps

    def _from_runs(self, size: tuple[int, int] | None, where: str) -> np.ndarray:
        """Each list has pairs of a start, from 1 and along rows, and a length. The background's comes first."""
        if size is None:
            raise InputError("its runs do not tell the image's size. Give the target a width and height.", where=where)
        lists = [as_numbers(runs, f"{where}: segmentation").astype(np.int64).ravel() for runs in self.segmentation]
        if len(lists) != len(self.ids) + 1 and (len(lists), len(self.ids)) != (1, 1):
            cause = "a segment or the background is covered wholly, so its runs cannot be matched to segments_info."
            raise InputError(f"{cause} {_BINARY_MAPS}", where=where)
        lengths = np.concatenate([runs[1::2] for runs in lists])
        starts = np.concatenate([runs[: len(runs) // 2 * 2 : 2] for runs in lists])
        order = starts.argsort()
        ends = np.cumsum(lengths[order])
        if (
            lengths.sum() != size[0] * size[1]
            or (lengths < 0).any()
            or (starts[order] + lengths[order] != ends + 1).any()
        ):
            raise InputError(f"its runs do not cover an image of {size[1]}x{size[0]}. {_BINARY_MAPS}", where=where)
        owners = np.repeat([-1, *sorted(self.ids)][-len(lists) :], [len(runs) // 2 for runs in lists])
        return owners[order].repeat(lengths[order]).reshape(size) == np.array(self.ids)[:, None, None]
