"""Boundary IoU (Cheng et al., CVPR 2021): masks that must agree along their outlines too."""

from dataclasses import replace

import numpy as np

from detmap.data.ground_truth import Objects
from detmap.data.scene import Found
from detmap.geometry.interface import PairRows
from detmap.geometry.masks import Masks, measure_pairs
from detmap.kernels.masks.strings import HEIGHT, WIDTH
from detmap.protocols.rules import Protocol

_BAND = 0.02  # of the image's diagonal


class Boundaries(Masks):
    name, iou_type = "boundary", "boundary"
    cost = 16

    def adapted(self, protocol: Protocol) -> Protocol:
        return replace(super().adapted(protocol), reads_ignore=True)

    def pair_overlaps(
        self, found: Found, objects: Objects, pairs: PairRows, protocol: Protocol, least: float
    ) -> np.ndarray:
        """The smaller of the masks' IoU and their bands'. A region goes by the mask alone."""
        assert found.shapes is not None and objects.shapes is not None
        overlaps = measure_pairs(found.shapes, objects.shapes, pairs)
        places = np.flatnonzero((overlaps >= least * (1 - 1e-6)) & (overlaps > 0) & (pairs.is_region == 0))
        close = PairRows(*(column[places] for column in pairs))
        height, width = (found.shapes.details[close.found, side] for side in (HEIGHT, WIDTH))
        bands = np.maximum(np.rint(_BAND * np.sqrt(height**2 + width**2)), 1).astype(np.int64)
        overlaps[places] = np.minimum(overlaps[places], measure_pairs(found.shapes, objects.shapes, close, bands))
        return overlaps
