"""The images of a figure that is only for some crowd indexes."""

import numpy as np

from detmap.matching.matches import Matches
from detmap.protocols.figures import Crowding


def _indexes(matches: Matches) -> np.ndarray:
    return matches.scene.truth.crowd_indexes[matches.scene.scored_images]


def within_crowding(matches: Matches, crowding: Crowding) -> Matches:
    """No image counts if any lacks its index, since the figure would be for a part of its images."""
    indexes, (least, limit) = _indexes(matches), crowding
    is_within = (least <= indexes) & (indexes < limit) & ~np.isnan(indexes).any()
    return matches.of_images(matches.scene.scored_images[is_within])


def crowding_notes(matches: Matches) -> list[str]:
    names = [figure.name for figure in matches.protocol.figures if figure.crowding]
    if not names or not (lacking := int(np.isnan(_indexes(matches)).sum())):
        return []
    return [f'{", ".join(names)} are undefined, since "crowdIndex" is missing from {lacking:,} of the images.']
