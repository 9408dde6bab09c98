"""Why two protocols give different numbers for the same files."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from detmap.api.evaluation import read_scene
from detmap.base.errors import printable
from detmap.base.tables import Table, strict_json
from detmap.data.scene import Scene
from detmap.matching.matches import match_scene
from detmap.metrics.accumulate import accumulate
from detmap.metrics.summary import mean_ap
from detmap.protocols.rules import Protocol, named

ORDER_NOTE = "The steps add up to the gap, but how it divides among them depends on their order."


def _cap(protocol: Protocol) -> str:
    return f"{protocol.caps[-1]} per image{' and class' * (protocol.cap_per == 'class')}" if protocol.caps else "none"


def _thresholds(protocol: Protocol) -> str:
    ends = " to ".join(f"{end:.4g}" for end in sorted({protocol.thresholds[0], protocol.thresholds[-1]}))
    return ends if protocol.equal_counts else f"above {ends}"


# Each rule: the fields of a protocol that make it up, and its setting in words.
RULES: dict[str, tuple[tuple[str, ...], Any]] = {
    "matcher": (("matcher", "iou_ties"), lambda rules: f"{rules.matcher}, {rules.iou_ties} object on ties"),
    "interpolation": (("interpolation", "recalls"), lambda rules: rules.interpolation),
    "cap": (("caps", "cap_per", "cap_grows"), _cap),
    "crowds": (("crowds",), lambda rules: rules.crowds),
    "difficult objects": (
        ("difficult", "reads_ignore"),
        lambda rules: rules.difficult + ", and `ignore`" * rules.reads_ignore,
    ),
    "pixel convention": (("pixels",), lambda rules: rules.pixels),
    "classes scored": (("federated",), lambda rules: "verified in the image" if rules.federated else "all"),
    "boxes dropped": (
        ("drops_empty", "sizes"),
        lambda rules: f"empty: {rules.drops_empty}; area over {rules.sizes[0][2]:g}",
    ),
    "IoU thresholds": (("thresholds", "equal_counts"), _thresholds),
}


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

    @property
    def to_map(self) -> float:
        return self.steps[-1].map if self.steps else self.from_map

    @property
    def to_map50(self) -> float:
        return self.steps[-1].map50 if self.steps else self.from_map50

    @property
    def gap(self) -> float:
        return self.to_map - self.from_map

    def to_dict(self) -> Any:
        return strict_json(
            {
                "from": {"protocol": self.from_protocol, "map": self.from_map, "map50": self.from_map50},
                "to": {"protocol": self.to_protocol, "map": self.to_map, "map50": self.to_map50},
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


def _figures(scene: Scene, protocol: Protocol, threads: int | None) -> tuple[float, float]:
    table = accumulate(match_scene(scene, protocol, threads))
    return mean_ap(protocol, table), mean_ap(protocol, table, 0.5)


def explain(
    truth: Any, predictions: Any, from_protocol: str | Protocol, to_protocol: str | Protocol, **reading: Any
) -> Explanation:
    """Go from one protocol's mAP to another's, changing one rule at a time.

    `reading` takes `evaluate`'s options for reading the input, such as `split` and `class_map`.
    """
    current, goal = (replace(rules, sizes=rules.sizes[:1]) for rules in (named(from_protocol), named(to_protocol)))
    scene, notes = read_scene(truth, predictions, **reading)
    start = figures = _figures(scene, current, reading.get("threads"))
    steps = []
    for rule, (fields, setting) in RULES.items():
        changed = replace(current, **{name: getattr(goal, name) for name in fields})
        if changed != current:
            after = _figures(scene, changed, reading.get("threads"))
            steps.append(
                Step(rule, setting(current), setting(changed), after[0] - figures[0], after[1] - figures[1], *after)
            )
            current, figures = changed, after
    return Explanation(current.name, goal.name, *start, steps, [ORDER_NOTE, *notes])
