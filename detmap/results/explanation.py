"""The steps from one protocol's mAP to another's, and their layout."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from detmap.base.errors import printable
from detmap.base.tables import Table, strict_json


class Step(NamedTuple):
    rule: str
    before: str  # its setting
    after: str
    change: float  # in mAP over all the protocol's IoU thresholds
    change50: float
    map: float  # after the step
    map50: float


@dataclass(frozen=True)
class Explanation:
    from_protocol: str
    to_protocol: str
    from_map: float
    from_map50: float
    steps: list[Step]
    notes: list[str]
    geometry: str

    @property
    def to_map(self) -> float:
        return self.steps[-1].map if self.steps else self.from_map

    @property
    def to_map50(self) -> float:
        return self.steps[-1].map50 if self.steps else self.from_map50

    @property
    def gap(self) -> float:
        return self.to_map - self.from_map

    def to_dict(self) -> dict[str, Any]:
        return strict_json(
            {
                "from": {"protocol": self.from_protocol, "map": self.from_map, "map50": self.from_map50},
                "to": {"protocol": self.to_protocol, "map": self.to_map, "map50": self.to_map50},
                "geometry": self.geometry,
                "gap": self.gap,
                "steps": [step._asdict() for step in self.steps],
                "notes": self.notes,
            }
        )

    def __str__(self) -> str:
        def row(title: str, detail: str, *figures: float | None) -> list[Any]:
            return [title, detail, *figures]

        rows = [row(self.from_protocol, "", self.from_map, None, self.from_map50, None)]
        rows += [
            row(f"  {step.rule}", f"{step.before} -> {step.after}", step.map, step.change, step.map50, step.change50)
            for step in self.steps
        ]
        rows += [row(self.to_protocol, "", self.to_map, self.gap, self.to_map50, self.to_map50 - self.from_map50)]
        table = Table(["rule", "setting", "mAP", "change", "mAP@.5", "change"], rows, decimals=5)
        return "\n\n".join([table.text(), *(f"Note: {printable(note)}" for note in self.notes)])
