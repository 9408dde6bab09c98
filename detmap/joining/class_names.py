"""Find classes by name."""

from collections.abc import Sequence

import numpy as np

from detmap.base.errors import InputError, some
from detmap.base.hints import Id
from detmap.data.ids import UNKNOWN, Catalog, folded, loosely, positions_by_key


class NameIndex:
    """Find classes by name: exactly, or else whatever the letter case and the gaps between words."""

    def __init__(self, classes: Catalog, unused: int | None = None) -> None:
        self.classes = classes
        names = [(classes.name(at), at) for at in range(len(classes)) if at != unused]
        self.exact = positions_by_key(names)
        self.loose = positions_by_key((folded(name), at) for name, at in names)
        if unused is not None:  # a real class of the same name comes first
            self.loose.setdefault(folded(classes.name(unused)), unused)

    def position(self, value: Id) -> int:
        # A string id is a name too, but a number that no class has for a name is not its id.
        by_id = self.classes.position(value) if isinstance(loosely(value), str) else UNKNOWN
        return self.exact.get(str(value), self.loose.get(folded(str(value)), by_id))


def class_positions(classes: Catalog, wanted: Sequence[Id], unused: int | None = None) -> list[int]:
    """The positions of classes that the caller names by id or name."""
    names = NameIndex(classes, unused)

    def position(value: Id) -> int:
        """Text is a name first, since classes may be called 1, 2 and 3."""
        if isinstance(value, str) and value in names.exact:
            return names.exact[value]
        return at if (at := classes.position(value)) >= 0 else names.position(value)

    positions = list(map(position, wanted))
    if missing := [value for value, position in zip(wanted, positions, strict=True) if position < 0]:
        raise InputError(
            f"The chosen classes {some(missing)} are not in the ground truth, or fit several of its classes. "
            f"It has {some(map(classes.name, range(len(classes))), 8)}."
        )
    return positions


def chosen_classes(classes: Catalog, wanted: Sequence[Id], unused: int | None = None) -> np.ndarray:
    """Those positions in order, each once."""
    return np.array(sorted(set(class_positions(classes, wanted, unused))), np.int64)
