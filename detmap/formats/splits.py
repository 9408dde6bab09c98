"""The names that datasets give their splits."""

from collections.abc import Iterable

_STARTS = ("train", "val", "test", "minival")


def split_names(names: Iterable[str], other_than: str = "") -> tuple[str, ...]:
    """Those that are named like a split: train, valid, test2017."""
    return tuple(name for name in names if name.lower().startswith(_STARTS) and name.lower() != other_than.lower())
