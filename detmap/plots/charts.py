"""Curves, bars and matrices of a result or a ranking."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from detmap.base.errors import printable
from detmap.base.hints import Id
from detmap.data.ids import Catalog, required_id
from detmap.geometry import geometry_named
from detmap.joining.class_names import class_positions
from detmap.plots.drawing import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    as_typed,
    confidence_text,
    short_labels,
    titled_axes,
)
from detmap.protocols.figures import iou_label
from detmap.results.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from detmap.metrics.breakdown import Breakdown
    from detmap.results.standings import Ranking


def _overlap(result: Result) -> str:
    return geometry_named(result.geometry).qualified(result.measure)


def _name_rows(ax: Axes, names: Sequence[str]) -> None:
    ax.set_yticks(range(len(names)), short_labels(names), parse_math=False)
    ax.set_ylim(max(len(names), 1) - 0.5, -0.5)
    as_typed(ax.get_yticklabels())


def _bars(ax: Axes, names: Sequence[str], values: Any, colour: Any = BLUE) -> Axes:
    values = np.nan_to_num(values)
    ax.barh(range(len(names)), values, height=0.7, color=colour)
    for place, value in enumerate(values):
        ax.text(value, place, f"\N{NO-BREAK SPACE}{value:.3f}", va="center", fontsize="small")
    _name_rows(ax, names)
    ax.set_xlim(0, max(values.max(initial=0) * 1.18, 0.01))
    return ax


def _commonest(result: Result, most: int) -> list[Id]:
    rows = result.per_class
    return sorted((label for label in rows if rows[label].objects), key=lambda label: -rows[label].objects)[:most]


def _named(name: str, label: str | None) -> str:
    return name if label is None else f"{printable(label)}: {name}"


def _next_dashes(ax: Axes) -> str:
    """Each result on shared axes has its own kind of line."""
    used = {line.get_linestyle() for line in ax.lines}
    return next((dashes for dashes in ("-", "--", ":") if dashes not in used), "-.")


def _legend(ax: Axes) -> None:
    """Of every line so far. Names are passed outright, since matplotlib leaves out those that start with _."""
    if lines := [line for line in ax.lines if not str(line.get_label()).startswith("_child")]:
        names = [str(line.get_label()) for line in lines]
        as_typed(ax.legend(lines, names, loc="lower left", fontsize="small", frameon=False).get_texts())


def pr_curves(
    result: Result,
    classes: Id | Sequence[Id] | None = None,
    iou: float | None = None,
    ax: Axes | None = None,
    label: str | None = None,
) -> Axes:
    """Interpolated precision against recall: the mean over all classes, and the commonest five or those given.

    `label` names the result in the legend, for axes that several share.
    """
    point, recalls = result.at(np.inf, iou), np.linspace(0, 1, 201)
    if classes is None:
        places = [result.class_ids.index(class_id) for class_id in _commonest(result, 5)]
    else:
        wanted = [classes] if isinstance(classes, str | int | np.integer) else classes
        places = class_positions(
            Catalog(result.class_ids, result.class_names), [required_id(one, "A class") for one in wanted]
        )
    ax = titled_axes(ax, f"Precision and recall at {_overlap(result)} {point.iou:.3g}", "recall", "precision")
    dashes = _next_dashes(ax)

    def sampled(place: int) -> np.ndarray:
        curve = point.sweep.curve(place)
        return np.append(curve.interpolated, 0)[curve.recall.searchsorted(recalls)]

    if len(present := np.flatnonzero(point.averaged)) > 1:
        mean, name = np.mean(list(map(sampled, present.tolist())), axis=0), f"mean of {len(present):,} classes"
        ax.plot(recalls, mean, dashes, color="black", linewidth=2.2, label=_named(name, label), zorder=3)
    names = result.class_names
    for number, (place, name) in enumerate(zip(places, short_labels([names[place] for place in places]), strict=True)):
        ax.plot(recalls, sampled(place), dashes, color=f"C{number}", linewidth=1.1, label=_named(name, label))
    _legend(ax)
    ax.set(xlim=(0, 1), ylim=(0, 1.02))
    return ax


def confidence_grid(result: Result, steps: int = 100) -> np.ndarray:
    """From 0 to 1, or as far as the scores reach."""
    scores = result.matches.scene.found.scores
    low, high, parts = scores.min(initial=0), scores.max(initial=1), np.arange(steps + 1) / steps
    return low * (1 - parts) + high * parts


def f1_curve(result: Result, iou: float | None = None, ax: Axes | None = None, label: str | None = None) -> Axes:
    """Macro precision, recall and F1 against the confidence threshold."""
    points, best = result.at(confidence_grid(result, 200), iou), result.best_f1(iou=iou)
    ax = titled_axes(
        ax,
        f"F1 against confidence at {_overlap(result)} {points.iou:.3g}",
        "confidence threshold",
        "mean over classes (0 where undefined)",
    )
    dashes = _next_dashes(ax)
    for name, colour, width in (("precision", GREEN, 1.1), ("recall", ORANGE, 1.1), ("F1", BLUE, 2.2)):
        values = getattr(points, f"macro_{name.lower()}")
        ax.plot(np.asarray(points.confidence), values, dashes, color=colour, linewidth=width, label=_named(name, label))
    if np.isfinite(best.confidence):
        name = f"best F1 {best.macro_f1:.3f} at {best.confidence:.3g}"
        ax.plot(best.confidence, best.macro_f1, "o", color=BLUE, label=_named(name, label))
    _legend(ax)
    ax.set(xlim=tuple(np.asarray(points.confidence)[[0, -1]]), ylim=(0, 1.02))
    return ax


def ap_by_iou(result: Result, ax: Axes | None = None, label: str | None = None) -> Axes:
    """mAP at each IoU threshold."""
    ax = titled_axes(ax, f"mAP against {_overlap(result)}", f"{result.measure} threshold", "mAP")
    ap = result.ap
    defined = ~np.isnan(ap[0])
    means = ap[:, defined].sum(axis=1) / max(defined.sum(), 1)
    ax.plot(result.iou_thresholds, means, f"o{_next_dashes(ax)}", color=BLUE, label=label and printable(label))
    _legend(ax)
    ax.set_ylim(0, 1.02)
    return ax


def per_class_ap(result: Result, most: int = 16, ax: Axes | None = None) -> Axes:
    """Each class's AP; of more than `most` classes, the best and the worst."""
    rows = sorted((row for row in result.per_class.values() if row.objects), key=lambda row: -row.ap)
    title, colours = "AP by class", [BLUE] * len(rows)
    if len(rows) > most:
        title, half = f"Best and worst of {len(rows):,} classes", max(most // 2, 1)
        rows, colours = rows[:half] + rows[-half:], [BLUE] * half + [ORANGE] * half
    ax = titled_axes(ax, title, f"AP@{iou_label(result.iou_thresholds)}")
    _bars(ax, [row.name for row in rows], [row.ap for row in rows], colours or BLUE).set_xlim(0, 1.15)
    ax.set_xticks(np.linspace(0, 1, 6))
    return ax


def confusion_matrix(result: Result, confidence: float | None = None, most: int = 10, ax: Axes | None = None) -> Axes:
    """Counts, shaded by their share of the row. Past `most` classes, all but the most confused pairs are pooled."""
    point = result.point if confidence is None else result.at(confidence)
    (true, predicted, cell_counts, size), names = point.confusion_cells, result.class_names
    confused = np.flatnonzero((true != predicted) & (true < len(names)) & (predicted < len(names)))
    confused = confused[np.argsort(-cell_counts[confused], kind="stable")]
    active = np.flatnonzero(point.tp + point.fp + point.fn)
    by_errors = active[np.argsort(-(point.fp + point.fn)[active], kind="stable")]
    in_pairs = np.column_stack([true[confused], predicted[confused]]).ravel()
    kept = sorted(list(dict.fromkeys([*in_pairs.tolist(), *by_errors.tolist()]))[:most])
    others = ["(others)"] if len(active) > most else []
    labels = [*(names[label] for label in kept), *others, "(background)"]
    place = np.full(size, len(kept))
    place[kept], place[-1] = np.arange(len(kept)), len(labels) - 1
    counts = np.zeros((len(labels), len(labels)), np.int64)
    np.add.at(counts, (place[true], place[predicted]), cell_counts)

    ax = titled_axes(ax, f"Confusion at {confidence_text(point)}", "predicted", "true")
    shares, edges = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1), np.arange(len(labels) + 1) - 0.5
    ax.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in zip(*counts.nonzero(), strict=True):
        count, colour = counts[row, column], "white" if shares[row, column] > 0.55 else "black"
        text = str(count) if count < 1000 else f"{count / 1000:.1f}k" if count < 9950 else f"{count / 1000:.0f}k"
        ax.text(column, row, text, ha="center", va="center", fontsize="x-small", color=colour, in_layout=False)
    _name_rows(ax, labels)
    ax.set_xticks(
        range(len(labels)), short_labels(labels), rotation=45, ha="right", rotation_mode="anchor", parse_math=False
    )
    ax.tick_params(labelsize="small")
    as_typed(ax.get_xticklabels())
    return ax


def error_breakdown(source: Result | Breakdown, ax: Axes | None = None) -> Axes:
    """The mAP that fixing each kind of error would gain."""
    errors = source.errors() if isinstance(source, Result) else source
    ax = titled_axes(ax, "What fixing each error would gain", f"gain in mAP@{iou_label([errors.iou])}")
    ax.locator_params(axis="x", nbins=5)
    return _bars(
        ax,
        [f"{kind} ({count:,})" for kind, count in errors.counts.items()],
        [errors.gains[kind] for kind in errors.counts],
        ORANGE,
    )


def reliability(result: Result, bins: int = 10, ax: Axes | None = None) -> Axes:
    """How often detections of each score are right."""
    curve = result.calibration(bins)
    ax = titled_axes(
        ax, f"Reliability (ECE {curve.ece:.3f})" if curve.count.any() else "Reliability", "mean score", "precision"
    )
    ax.plot([0, 1], [0, 1], "--", color=GREY, linewidth=1, label="calibrated")
    ax.plot(
        curve.confidence[curve.count > 0],
        curve.precision[curve.count > 0],
        "o-",
        color=BLUE,
        label="this detector",
        clip_on=False,
    )
    ax.legend(loc="lower right", fontsize="small", frameon=False)
    ax.set(xlim=(0, 1), ylim=(0, 1.02))
    return ax


def ranking(standings: Ranking, most: int = 30, ax: Axes | None = None) -> Axes:
    """The first entries with their confidence intervals."""
    entries = standings.entries[:most]
    ax = titled_axes(
        ax,
        f"Ranking with {standings.level * 100:g}% intervals",
        geometry_named(standings.geometry).qualified(standings.metric),
    )
    ax.hlines(
        range(len(entries)),
        [entry.low for entry in entries],
        [entry.high for entry in entries],
        color=GREY,
        linewidth=2,
    )
    ax.plot([entry.score for entry in entries], range(len(entries)), "o", color=BLUE)
    _name_rows(ax, [entry.name for entry in entries])
    return ax
