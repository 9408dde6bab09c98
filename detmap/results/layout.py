"""Lay out `Result.to_dict()` for people."""

from collections.abc import Iterator
from typing import Any

from detmap.base.errors import counted, printable
from detmap.base.tables import Table
from detmap.geometry import geometry_named
from detmap.protocols.figures import iou_label

Content = dict[str, Any]
_MOST_COLUMNS = 12  # of figures on one line, and of classes in a printed matrix
_MOST_POINTS, _COSTLIEST_POINTS = 21, 10  # a hand is printed whole


def headline(content: Content) -> dict[str, float | None]:
    figures = {"mAP@.5": content["map50"]} if content["map50"] is not None else {}
    return figures | {f"mAP@{iou_label(content['iou'])}": content["map"]}


def intervals(content: Content) -> dict[str, tuple[float, float]]:
    """By the titles of `headline`."""
    titles, found = {"map50": "mAP@.5", "map": [*headline(content)][-1]}, content.get("ci", {})
    return {title: (found[key]["low"], found[key]["high"]) for key, title in titles.items() if key in found}


def _interval_blocks(content: Content) -> Iterator[str | Table]:
    from detmap.results.error_bars import APPROXIMATE, purpose

    titles = {} if "no_scores" in content else {"map50": "mAP@.5", "map": [*headline(content)][-1]}
    found = {name: ends for name, ends in content["ci"].items() if name not in (*titles, "AP", "AP50")}
    found |= {title: content["ci"][name] for name, title in titles.items() if name in content["ci"]}
    rows = [[name, ends["estimate"], *_ends(ends)] for name, ends in found.items()]
    yield Table(["95% interval", "value", "low", "high", ""], rows)
    sentences = [purpose(0.95, **content["ci_draws"])]
    if any(ends["approximate"] for ends in (*found.values(), *content["ci_per_class"])):
        sentences.append(APPROXIMATE.format(unit=content["ci_draws"]["unit"]))
    yield " ".join(sentences)


def _ends(interval: Content) -> list[Any]:
    return [interval["low"], interval["high"], "approximate" if interval["approximate"] else ""]


def _with_intervals(classes: Table, content: Content) -> Table:
    pairs = zip(content["per_class"], content["ci_per_class"], strict=True)
    ends = [_ends(interval) for row, interval in pairs if _is_listed(row)]
    rows = [[*row, *more] for row, more in zip(classes.rows, ends, strict=True)]
    figure = "F1" if "no_scores" in content else "AP"
    return Table([*classes.header, f"{figure} low", f"{figure} high", ""], rows)


def _is_listed(row: Content) -> bool:
    return bool(row["objects"] or row["detections"])


def description(content: Content) -> str:
    objects, detections = (sum(row[key] for row in content["per_class"]) for key in ("objects", "detections"))
    parts = counted(content["images"], "image"), counted(objects, "object"), counted(detections, "detection")
    return f"Protocol {content['protocol']}, geometry {content['geometry']}: {', '.join(parts)}"


def class_table(content: Content) -> Table:
    """Classes with neither objects nor detections are left out."""
    thresholds = content["iou"]
    columns = {"class": "name", "objects": "objects", "detections": "detections"}
    if "no_scores" not in content:
        columns |= {"AP" if len(thresholds) > 1 else f"AP{thresholds[0] * 100:.4g}": "ap"}
        columns |= {title: key for title, key in (("AP50", "ap50"), ("AP75", "ap75")) if content[f"m{key}"] is not None}
    columns |= {"P": "precision", "R": "recall", "F1": "f1"}
    rows = content["per_class"]
    if confidences := content["point"].get("class_confidences"):
        columns["confidence"] = "confidence"
        rows = [
            row | {"confidence": value and _rounded_down(value)} for row, value in zip(rows, confidences, strict=True)
        ]
    rows = list(filter(_is_listed, rows))
    return Table(list(columns), [[row[key] for key in columns.values()] for row in rows])


def point_title(content: Content) -> str:
    point, measure = content["point"], content["point"]["measure"]
    if "no_scores" in content:
        return f"Without scores, at {measure} {point['iou']:.4g}"
    overlap = f"{measure} {point['iou']:.4g}"
    aim = f"micro {point['chosen_by']} {point['target']:g}" if "target" in point else "best F1"
    why = f" ({aim}, tuned on this data)" if point["tuned"] else ""
    if "class_confidences" in point:
        return f"At each class's confidence{why} and {overlap}"
    if point["confidence"] is None:
        return f"At {overlap}, where " + (
            f"no confidence reaches {aim}" if "target" in point else "no detection is right"
        )
    return f"At confidence {_rounded_down(point['confidence'])}{why} and {overlap}"


def _rounded_down(confidence: float) -> str:
    """So that this figure, given as `conf`, keeps the detection that set it."""
    shown = round(confidence, 6)
    return f"{shown - 1e-6 if shown > confidence else shown:.10g}"


def _point_remarks(content: Content) -> Iterator[str]:
    point = content["point"]
    if silent := point["classes_without_detections"]:
        classes = sum(bool(row["objects"]) for row in content["per_class"])
        yield (
            f"Macro P is a mean over classes. It counts as 0 the {silent:,} of {classes:,} with no detection "
            "at this point; micro P pools the detections."
        )
    if point.get("chosen_by") == "best F1 per class":
        yield "Confidences tuned for each class overstate F1, most for rare classes. Try them on other images."


def keypoint_table(content: Content) -> Table:
    """The costliest points come first, and of a large skeleton only those."""
    rows = sorted(content.get("per_keypoint", []), key=lambda row: -(row["loss_share"] or 0))
    title = "keypoint, costliest first"
    if len(rows) > _MOST_POINTS:
        title, rows = f"the {_COSTLIEST_POINTS} costliest of {len(rows):,} keypoints", rows[:_COSTLIEST_POINTS]
    header = [title, "matched", "similarity", "miss rate", "share of lost OKS"]
    return Table(header, [list(row.values()) for row in rows if row["labelled"]])


def _confusion_table(content: Content) -> Table:
    names = [*(row["name"] for row in content["per_class"]), "(background)"]
    if len(names) <= _MOST_COLUMNS:
        rows = [[name, *row] for name, row in zip(names, content["confusion"], strict=True)]
        return Table(["true \\ predicted", *names], rows)
    cells = [[names[true], names[predicted], count] for true, predicted, count in content["confusion_cells"]]
    return Table(["true", "predicted", "count"], cells)


def _blocks(content: Content) -> Iterator[str | Table]:
    """The headline comes last, where a terminal leaves it in view."""
    point, stats = content["point"], list(content["stats"].items())
    figures, stats = (content["stats"], []) if "no_scores" in content else (headline(content), stats)
    if (classes := class_table(content)).rows:
        yield _with_intervals(classes, content) if "ci" in content else classes
    if (points := keypoint_table(content)).rows:
        yield points
    if "confusion_cells" in content:
        yield _confusion_table(content)
    if "errors" in content:
        from detmap.metrics.breakdown import error_table

        yield error_table(content["errors"])
    yield description(content)
    for first in range(0, len(stats), _MOST_COLUMNS):
        names, values = zip(*stats[first : first + _MOST_COLUMNS], strict=True)
        yield Table(names, [values])
    averages = [
        [kind, *(point[f"{kind}_{score}"] for score in ("precision", "recall", "f1"))] for kind in ("macro", "micro")
    ]
    yield Table([point_title(content), "P", "R", "F1"], averages)
    yield from _point_remarks(content)
    yield Table([*figures], [[*figures.values()]])
    if "ci" in content:
        yield from _interval_blocks(content)
    if check := content.get("check"):
        yield (
            f"pycocotools {check['pycocotools']} on the same {geometry_named(content['geometry']).noun}: "
            f"mAP {check['map']!r} against {content['map']!r} here. "
            f"Largest difference in any precision or recall: {check['largest_difference']:g}"
        )
    yield from (f"Note: {note}" for note in content["notes"])


def as_text(content: Content) -> str:
    return "\n\n".join(block.text() if isinstance(block, Table) else printable(block) for block in _blocks(content))


def as_html(content: Content) -> str:
    blocks = [block if isinstance(block, Table) else Table([block], []) for block in _blocks(content)]
    return "".join(block.html() for block in blocks)
