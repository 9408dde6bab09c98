"""Why two protocols give different numbers for the same files."""

from dataclasses import replace
from typing import Any, Unpack, get_args

from detmap.api import pipeline
from detmap.api.options import Options, ReadingKeywords
from detmap.api.sources import PredictionSource, Sides, TruthSource, read_sides
from detmap.base.errors import needs_scores, some
from detmap.base.hints import SizeBy
from detmap.geometry import geometry_named
from detmap.matching.matches import Matches, match_scene
from detmap.metrics.accumulate import accumulate
from detmap.metrics.summary import mean_ap
from detmap.protocols.catalogue import named
from detmap.protocols.rules import Protocol
from detmap.results.explanation import Explanation, Step

ORDER_NOTE = "The steps add up to the gap, but how it divides among them depends on their order."


def _thresholds(protocol: Protocol) -> str:
    ends = " to ".join(f"{end:.4g}" for end in sorted({protocol.thresholds[0], protocol.thresholds[-1]}))
    return ends if protocol.equal_counts else f"above {ends}"


# Each rule: the fields of a protocol that make it up, and its setting in words.
RULES: dict[str, tuple[tuple[str, ...], Any]] = {
    "matcher": (("matcher", "iou_ties"), lambda rules: f"{rules.matcher}, {rules.iou_ties} object on ties"),
    "interpolation": (("interpolation", "recalls"), lambda rules: rules.interpolation),
    "cap": (("caps", "cap_per", "cap_grows"), Protocol.cap_in_words),
    "crowds": (("crowds",), lambda rules: rules.crowds),
    "difficult objects": (
        ("difficult", "reads_ignore", "keys_mark_difficult"),
        lambda rules: f"{rules.difficult}, and `ignore`" if rules.reads_ignore else rules.difficult,
    ),
    "pixel convention": (("pixels",), lambda rules: rules.pixels),
    "classes scored": (("federated",), lambda rules: "verified in the image" if rules.federated else "all"),
    "boxes dropped": (
        ("drops_empty", "sizes"),
        lambda rules: f"empty: {rules.drops_empty}; area over {rules.sizes[0][2]:g}",
    ),
    "thresholds": (("thresholds", "equal_counts"), _thresholds),
}
RULES_OF_GEOMETRY: dict[str, dict[str, tuple[tuple[str, ...], Any]]] = {
    "rotated": {"overlap": (("rotated_overlap",), lambda rules: rules.rotated_overlap)},
    "keypoints": {
        "sigmas": (("sigmas",), lambda rules: some([round(sigma, 3) for sigma in rules.sigmas or ()], 3)),
        "object's scale": (
            ("pose_scale",),
            lambda rules: {"area": "its area", "box": "0.53 of its box"}[rules.pose_scale],
        ),
        "objects without points": (("unlabelled_poses",), lambda rules: rules.unlabelled_poses),
        "poses without a seen point": (
            ("drops_unseen_poses",),
            lambda rules: "dropped" if rules.drops_unseen_poses else "kept",
        ),
    },
}


def _figures(matches: Matches) -> tuple[float, float]:
    table = accumulate(matches)
    return mean_ap(matches.protocol, table), mean_ap(matches.protocol, table, 0.5)


def _by_size(sides: Sides, options: Options, protocols: list[Protocol]) -> dict[str, dict[str, float]]:
    """For detections with both a box and a shape: the figures by size either way, in the first protocol with any."""
    sized = [protocol for protocol in protocols if len(protocol.sizes) > 1]
    if not sized or sides.found.written is None or not sides.found.written.has_boxes:
        return {}
    figures = {}
    for size_by in get_args(SizeBy):
        rules = options.rules._replace(protocol=sized[0], sizes=None, size_by=size_by)
        result = pipeline.score(sides, options._replace(rules=rules, on_suspicion="skip"))
        listed = result.matches.protocol.listed_figures
        figures[size_by] = {name: result.stats[name] for name, figure in listed.items() if figure.size}
    return figures


def explain(
    truth: TruthSource,
    predictions: PredictionSource,
    from_protocol: str | Protocol,
    to_protocol: str | Protocol,
    **reading: Unpack[ReadingKeywords],
) -> Explanation:
    """Go from one protocol's mAP to another's, changing one rule at a time.

    `reading` takes `evaluate`'s options for reading the input, such as `split` and `class_map`.
    """
    if (
        reading.get("geometry") is None
        and named(from_protocol).geometry == "box"
        and named(to_protocol).geometry != "box"
    ):
        reading["geometry"] = named(to_protocol).geometry
    if reading.get("no_scores"):
        raise needs_scores("Explaining a gap in mAP")
    options = Options.of(protocol=from_protocol, sizes={}, **reading)
    sides = read_sides(truth, predictions, options)
    matches, notes = pipeline.match(sides, options)
    rules = options.rules._replace(geometry=matches.protocol.geometry)
    geometry = geometry_named(matches.protocol.geometry)
    current, goal = (
        geometry.settled(asked, geometry.truth_for(sides.truth, asked, options.threads))
        for asked in (rules.applied(), rules._replace(protocol=named(to_protocol)).applied())
    )
    if goal.rotated_overlap != current.rotated_overlap:  # polygons refuse crossed corners, which ProbIoU takes
        pipeline.match(sides, options._replace(rules=rules._replace(protocol=goal), on_suspicion="skip"))
    start = figures = _figures(matches)
    steps = []
    for rule, (fields, setting) in (RULES_OF_GEOMETRY.get(geometry.name, {}) | RULES).items():
        changed = replace(current, **{name: getattr(goal, name) for name in fields})
        if changed != current:
            after = _figures(match_scene(matches.scene, changed, options.threads))
            title = f"{geometry.measure} {rule}" if rule == "thresholds" else rule
            steps.append(
                Step(title, setting(current), setting(changed), after[0] - figures[0], after[1] - figures[1], *after)
            )
            current, figures = changed, after
    protocols = [named(to_protocol), named(from_protocol)]
    by_size = _by_size(sides, options._replace(rules=rules), protocols) if geometry.record_keys else {}
    return Explanation(current.name, goal.name, *start, steps, [ORDER_NOTE, *map(str, notes)], goal.geometry, by_size)
