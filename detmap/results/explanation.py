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
    by_size: dict[str, dict[str, float]]  # for each value of `size_by`, where it has a say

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
                **({"by_size": self.by_size} if self.by_size else {}),
                "notes": self.notes,
            }
        )

    def __str__(self) -> str:
        def row(title: str, *cells: str | float | None) -> list[Any]:
            return [title, *cells]

        rows = [row(self.from_protocol, "", self.from_map, None, self.from_map50, None)]
        rows += [
            row(f"  {step.rule}", f"{step.before} -> {step.after}", step.map, step.change, step.map50, step.change50)
            for step in self.steps
        ]
        rows += [row(self.to_protocol, "", self.to_map, self.gap, self.to_map50, self.to_map50 - self.from_map50)]
        table = Table(["rule", "setting", "mAP", "change", "mAP@.5", "change"], rows, decimals=5)
        blocks = [table.text()] if self.geometry == "box" else [f"Geometry {self.geometry}", table.text()]
        if self.by_size:
            sized = [row(size_by, *figures.values()) for size_by, figures in self.by_size.items()]
            blocks.append(Table(["detections sized by", *self.by_size["box"]], sized, decimals=5).text())
        return "\n\n".join([*blocks, *(f"Note: {printable(note)}" for note in self.notes)])
