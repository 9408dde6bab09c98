"""The names that datasets give their splits."""

from collections.abc import Iterable

from detmap.base.errors import InputError, shown, some
from detmap.base.messages import Remedy
from detmap.formats.layouts import refuse_option

_STARTS = ("train", "val", "test", "minival")


def split_names(names: Iterable[str], other_than: str = "") -> tuple[str, ...]:
    """Those that are named like a split: train, valid, test2017."""
    return tuple(name for name in names if name.lower().startswith(_STARTS) and name.lower() != other_than.lower())


def chosen_subset(subsets: list[str], split: str | None, path: str) -> str | None:
    """Which of a CVAT export's subsets is meant. None stands for all of them."""
    if not subsets:
        refuse_option("split", split, "this export has no subsets", path)
    wanted = (split or "val").lower()
    fitting = [name for name in subsets if name.lower() == wanted]
    if len(subsets) < 2 if split is None else wanted == "all" and not fitting:
        return None
    fitting = fitting or [name for name in subsets if name.lower()[:3] == wanted[:3] == "val"]
    if len(fitting) != 1:
        raise InputError(
            f"its subsets are {some(subsets)}, and none is {shown(wanted)}.",
            *(Remedy("split", name) for name in (*subsets[:5], "all")),
            where=path,
        )
    return fitting[0]
