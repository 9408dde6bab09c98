"""The unit and direction of a five-number box's angle."""

import math

import numpy as np

from detmap.base.errors import InputError, shown
from detmap.base.messages import Message, Remedy

# What turns each into radians clockwise on a screen.
UNITS = {"degrees-ccw": -math.pi / 180, "degrees-cw": math.pi / 180, "radians-ccw": -1.0, "radians-cw": 1.0}
_FEWEST = 5  # angles that can show their unit


def checked_angles(given: str) -> str:
    if (name := str(given).strip().lower()) not in UNITS:
        raise InputError(f"The angles {shown(given)} are unknown. Use one of {', '.join(UNITS)}.")
    return name


def unit_doubt(values: np.ndarray, assumed: str, option: str, where: str) -> Message | None:
    """Whether the range of these angles speaks against the unit that their format has."""
    sizes = np.abs(values)
    if assumed.startswith("radians"):
        if not (sizes > 4 * math.pi).any():
            return None
        cause, unit = (
            f"its angles reach {sizes.max():.4g}, which looks like degrees, but this format has radians.",
            "degrees",
        )
    else:
        if np.count_nonzero(sizes) < _FEWEST or sizes.max() > 2 * math.pi + 0.01:
            return None
        cause, unit = (
            f"no angle is over {sizes.max():.3g}, which looks like radians, but this format has degrees.",
            "radians",
        )
    example = ", as mmrotate's do" if unit == "radians" else ""
    remedies = (
        Remedy(option, f"{unit}-cw", f"if they turn clockwise{example}"),
        Remedy(option, f"{unit}-ccw", "if counter-clockwise"),
        Remedy(option, assumed, "if they are as the format has them"),
    )
    return Message(cause, remedies, where)
