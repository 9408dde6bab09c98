"""Where rows came from, so that a message can point at one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from detmap.base.errors import MOST_FAULTS, InputError

Kind = Literal["arrays", "coco", "yolo", "named"]


@dataclass
class Origin:
    """`kind` says how ids are to be understood: see `detmap.joining`."""

    name: str
    kind: Kind = "arrays"

    def where(self, row: int) -> str:
        return f"{self.name}, row {row}"

    def faults(
        self, wrong: Any, cause: str | Callable[[int], str], values: np.ndarray | None = None
    ) -> list[tuple[int, str]]:
        """The first few wrong rows with their messages. A row's entry in `values` fills the `{}` of the cause."""
        rows = np.flatnonzero(wrong)[:MOST_FAULTS].tolist() if wrong.any() else []
        causes = (
            cause(row) if callable(cause) else cause if values is None else cause.format(values[row]) for row in rows
        )
        return [(row, f"{self.where(row)}: {text}") for row, text in zip(rows, causes, strict=True)]

    def refuse(self, wrong: Any, cause: str | Callable[[int], str], values: np.ndarray | None = None) -> None:
        if wrong.any():
            raise InputError.listing(self.faults(wrong, cause, values))
