"""The options of `evaluate` that change no headline figure."""

from typing import NamedTuple


class Display(NamedTuple):
    """What is printed beside the headline figures. The names are `evaluate`'s."""

    conf: float | None = None
    confusion: bool = False
    errors: bool = False
    ci: bool = False
    check: bool = False
