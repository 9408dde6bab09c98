"""Where rows came from, so that a message can point at one."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["arrays", "coco", "yolo", "named"]


@dataclass
class Origin:
    """`kind` says how ids are to be understood: see `detmap.joining`."""

    name: str
    kind: Kind = "arrays"

    def where(self, row: int) -> str:
        return f"{self.name}, row {row}"
