"""Which sigmas a dataset's skeleton has. They are never guessed, unless a protocol has a rule for that."""

import re

from detmap.base.errors import InputError, some
from detmap.base.messages import Remedy
from detmap.data.shapes import Skeleton
from detmap.protocols.rules import Protocol
from detmap.protocols.sigmas import COCO_POINTS, COCO_SIGMAS, NAMED_SIGMAS


def may_be_cocos(skeleton: Skeleton) -> bool:
    """Other skeletons have 17 points too. Only their names tell."""
    if skeleton.points != len(COCO_POINTS):
        return False
    words = [re.sub(r"[\W\d_]", "", name).lower() for name in skeleton.names]
    agreeing = sum(own.rpartition("_")[2][:3] in word for own, word in zip(COCO_POINTS, words, strict=False))
    return len(set(words)) <= 1 or agreeing >= 12


def point_names(skeleton: Skeleton) -> tuple[str, ...]:
    """The dataset's own, or else numbers from 1."""
    if len(skeleton.names) == skeleton.points:
        return skeleton.names
    return tuple(f"point {number + 1}" for number in range(skeleton.points))


def sigmas_for(skeleton: Skeleton, protocol: Protocol, where: str) -> tuple[float, ...]:
    points, given = skeleton.points, protocol.sigmas or skeleton.sigmas
    if given is not None:
        if len(given) != points:
            raise InputError(
                f"its objects have {points} points, but there are {len(given)} sigmas.",
                Remedy("sigmas", None, "with one for each point"),
                where=where,
            )
        return given
    if protocol.guesses_sigmas:
        return COCO_SIGMAS if (points, skeleton.values) == (len(COCO_SIGMAS), 3) else (1 / points,) * points
    if may_be_cocos(skeleton):
        return COCO_SIGMAS
    names = f" ({some(skeleton.names, 4)})" if skeleton.names else ""
    raise InputError(
        f"its skeleton of {points} points{names} is not COCO's, and nothing gives its sigmas.",
        Remedy("sigmas", None, "with one for each point, such as 0.05"),
        *(Remedy("sigmas", name, "if it is that one") for name, known in NAMED_SIGMAS.items() if len(known) == points),
        where=where,
    )
