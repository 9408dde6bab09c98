"""Where rows came from, so that a message can point at one."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from detmap.base.errors import MOST_FAULTS, InputError
from detmap.base.messages import Fault, Message, Remedy

Kind = Literal["arrays", "coco", "yolo", "named"]
Cause = str | Callable[[int], str]


@dataclass
class Origin:
    """`kind` says how ids are to be understood: see `detmap.joining`."""

    name: str
    kind: Kind = "arrays"
    format_option: Remedy | None = field(default=None, kw_only=True)  # how a caller states these boxes' format

    def where(self, row: int) -> str:
        return f"{self.name}, row {row}"

    def stating(self, box_format: str | None, purpose: str = "") -> tuple[Remedy, ...]:
        """The remedy that has these boxes read in another format, if there is one."""
        if (option := self.format_option) is None:
            return ()
        return (Remedy(option.option, box_format, f"{option.purpose} {purpose}".strip()),)

    def faults(self, wrong: np.ndarray | np.bool_, cause: Cause, *remedies: Remedy) -> list[Fault]:
        """The first few wrong rows with their messages."""
        rows = np.flatnonzero(wrong)[:MOST_FAULTS].tolist() if wrong.any() else []
        return [(row, Message(cause(row) if callable(cause) else cause, remedies, self.where(row))) for row in rows]

    def refuse(self, wrong: np.ndarray | np.bool_, cause: Cause, *remedies: Remedy) -> None:
        if np.count_nonzero(wrong):  # on a batch, this is several times quicker than `any`
            raise InputError.listing(self.faults(wrong, cause, *remedies))


PREDICTION_FORMAT = Remedy("box_format")
TRUTH_FORMAT = Remedy("truth_box_format")
