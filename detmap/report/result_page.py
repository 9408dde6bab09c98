"""What the page of one result is filled with."""

import json
import math
from collections import Counter
from typing import TYPE_CHECKING, Any

from detmap.base.errors import printable
from detmap.base.hints import FilePath
from detmap.base.tables import strict_json
from detmap.metrics.breakdown import FALSE_KINDS
from detmap.report.examples import examples
from detmap.report.score_columns import RowFates, pair_columns, score_runs
from detmap.results import layout
from detmap.results.result import Result

if TYPE_CHECKING:
    from detmap.metrics.suspects import Suspect

_MOST_SUSPECTS = 30


def _distinct_names(result: Result) -> list[str]:
    names = list(map(printable, result.class_names))
    uses = Counter(names)
    pairs = zip(names, result.class_ids, strict=True)
    return [name if uses[name] == 1 and name.strip() else f"{name} (id {printable(str(key))})" for name, key in pairs]


def _doubt(suspect: "Suspect", result: Result, names: list[str]) -> dict[str, Any]:
    scene, by_id = result.matches.scene, dict(zip(result.class_ids, names, strict=True))
    row = suspect.detection_row
    return {
        "kind": suspect.kind,
        "image": printable(suspect.file_name or str(suspect.image_id)),
        "label": None if suspect.class_id is None else by_id[suspect.class_id],
        "suggested": None if suspect.suggested_class_id is None else by_id[suspect.suggested_class_id],
        "detection": None
        if row is None
        else f"{printable(scene.classes.name(scene.found.label[row]))} {scene.found.scores[row]:.3f}",
    }


def _further_curves(result: Result) -> dict[str, Any]:
    scores, curves = result.matches.scene.found.scores, {}
    if len(result.iou_thresholds) > 1 and (has_objects := result.point.averaged).any():
        curves["byOverlap"] = list(
            zip(result.iou_thresholds, result.ap[:, has_objects].mean(axis=1).tolist(), strict=True)
        )
    if len(scores) and scores.min() >= 0 and scores.max() <= 1:
        bins = result.calibration()
        curves["reliability"] = list(zip(bins.confidence.tolist(), bins.precision.tolist(), strict=True))
    return curves


def _opening(result: Result) -> float | str | list[float | str]:
    """The threshold, or each class's. JSON has no infinity, so that is the text which JavaScript reads as one."""

    def written(confidence: float) -> float | str:
        return confidence if math.isfinite(confidence) else json.dumps(confidence)

    confidence = result.point.confidence
    return list(map(written, confidence.values())) if isinstance(confidence, dict) else written(confidence)


def result_values(result: Result, image_folder: FilePath | None) -> dict[str, Any]:
    content, ranked, names = result.to_dict(), result.matches.protocol.ranked, _distinct_names(result)
    errors = result.errors() if ranked and result.point.iou else None
    suspects = result.suspect_labels(_MOST_SUSPECTS) if errors else []
    row_fates = RowFates.of(result, errors)
    titles = [title for title in layout.class_table(content).header if title.startswith("AP")]
    # The first is over all thresholds, even where its title names the only one.
    columns = {title: title.lower() if place else "ap" for place, title in enumerate(titles)}
    classes = [
        {
            "name": name,
            "objects": row["objects"],
            "listed": bool(row["objects"] or row["detections"]),
            "ap": [row[key] for key in columns.values()],
        }
        for name, row in zip(names, content["per_class"], strict=True)
    ]
    summary = {
        "ranked": ranked,
        "start": _opening(result),
        "measure": result.measure,
        "overlap": f"{result.measure} {result.point.iou:.3g}",
        "images": content["images"],
        "classes": classes,
        "gains": errors and [errors.gains[kind] for kind in (*FALSE_KINDS, "missed")],
        "unseen": errors and errors.counts["missed"],
        "suspects": [_doubt(suspect, result, names) for suspect in suspects],
        **(_further_curves(result) if ranked else {}),
    }
    # A protocol's own P and R are means over classes at a threshold of its choosing, unlike those of the page.
    renamed = {"P": f"{result.protocol} mean precision", "R": f"{result.protocol} mean recall"}
    return {
        "content": content,
        "ranked": ranked,
        "headline": layout.headline(content) if ranked else content["stats"],
        "stats": {renamed.get(name, name): value for name, value in content["stats"].items() if ranked},
        "intervals": layout.intervals(content)
        if ranked
        else {name: (ends["low"], ends["high"]) for name, ends in content.get("ci", {}).items()},
        "description": layout.description(content),
        "ap_columns": list(columns),
        "keypoints": layout.keypoint_table(content),
        "notes": result.notes,
        "data": strict_json(summary)
        | {
            "runs": score_runs(result, row_fates),
            "pairs": pair_columns(result, row_fates),
            "exhibits": examples(result, row_fates, errors, suspects, image_folder),
        },
    }
