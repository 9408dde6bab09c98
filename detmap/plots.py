"""Plots with matplotlib. Each takes the axes to draw on, or makes its own, and returns them."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from detmap.base.errors import printable
from detmap.base.extras import require
from detmap.base.hints import Id
from detmap.protocols.figures import iou_label
from detmap.results.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from detmap.metrics.breakdown import Breakdown
    from detmap.results.standings import Ranking

BLUE, ORANGE, GREEN, GREY = "#0072b2", "#d55e00", "#009e73", "#8a8f98"  # told apart with any colour vision
_LONGEST_LABEL = 28
_WIDE_FONTS = (
    "Noto Sans CJK JP",
    "Noto Sans CJK SC",
    "Microsoft YaHei",
    "PingFang SC",
    "Arial Unicode MS",
    "Noto Sans",
    "Nirmala UI",
)


@functools.cache
def _fonts() -> list[str]:
    installed = {font.name for font in require("matplotlib.font_manager", "report").fontManager.ttflist}
    return ["sans-serif", *(name for name in _WIDE_FONTS if name in installed)]


def _label(name: str) -> str:
    text = printable(name)
    return text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 9]}…{text[-8:]}"


def _as_typed(texts: Sequence[Any]) -> None:
    """Keep matplotlib from reading a user's text as mathematics, and find fonts for its script."""
    for text in texts:
        text.set(parse_math=False, usetex=False)
        if not text.get_text().isascii():
            text.set_fontfamily(_fonts())


def _overlap(result: Result) -> str:
    """With its geometry, unless that is boxes: `mask IoU`."""
    measure = result.measure
    return measure if result.geometry == "box" else f"{result.geometry} {measure}"


def _axes(ax: Axes | None, title: str, x: str = "", y: str = "") -> Axes:
    if ax is None:
        ax = require("matplotlib.pyplot", "report").subplots(layout="constrained")[1]
    ax.set(xlabel=x, ylabel=y)
    ax.set_title(title, loc="left", fontweight="bold", fontsize="medium", y=1.0)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _name_rows(ax: Axes, names: Sequence[str]) -> None:
    ax.set_yticks(range(len(names)), list(map(_label, names)), parse_math=False)
    ax.set_ylim(max(len(names), 1) - 0.5, -0.5)
    _as_typed(ax.get_yticklabels())


def _bars(ax: Axes, names: Sequence[str], values: Any, colour: Any = BLUE) -> Axes:
    values = np.nan_to_num(values)
    ax.barh(range(len(names)), values, height=0.7, color=colour)
    for place, value in enumerate(values):
        ax.text(value, place, f"\N{NO-BREAK SPACE}{value:.3f}", va="center", fontsize="small")
    _name_rows(ax, names)
    ax.set_xlim(0, max(values.max(initial=0) * 1.18, 0.01))
    return ax


def _commonest(result: Result, most: int) -> list[Any]:
    rows = result.per_class
    return sorted((label for label in rows if rows[label].objects), key=lambda label: -rows[label].objects)[:most]


def pr_curves(
    result: Result, classes: Sequence[Id] | None = None, iou: float | None = None, ax: Axes | None = None
) -> Axes:
    """Interpolated precision against recall: the mean over all classes, and the commonest five or those given."""
    point, recalls = result.at(np.inf, iou), np.linspace(0, 1, 201)
    ax = _axes(ax, f"Precision and recall at {_overlap(result)} {point.iou:.3g}", "recall", "precision")

    def sampled(curve: Any) -> np.ndarray:
        return np.append(curve.interpolated, 0)[curve.recall.searchsorted(recalls)]

    names, lines = [], []
    for label in _commonest(result, 5) if classes is None else classes:
        names.append(_label(result.per_class[label].name if label in result.per_class else str(label)))
        lines += ax.plot(
            recalls,
            sampled(
                point.sweep.curve(result.class_ids.index(label))
                if label in result.per_class
                else result.curve(label, iou)
            ),
            linewidth=1.1,
        )
    if len(present := np.flatnonzero(point.averaged)) > 1:
        mean = np.mean([sampled(point.sweep.curve(label)) for label in present.tolist()], axis=0)
        lines, names = (
            [*ax.plot(recalls, mean, color="black", linewidth=2.2), *lines],
            [f"mean of {len(present):,} classes", *names],
        )
    if lines:
        _as_typed(ax.legend(lines, names, loc="lower left", fontsize="small", frameon=False).get_texts())
    ax.set(xlim=(0, 1), ylim=(0, 1.02))
    return ax


def confidence_grid(result: Result, steps: int = 100) -> np.ndarray:
    """From 0 to 1, or as far as the scores reach."""
    scores = result.matches.scene.found.scores
    low, high, parts = scores.min(initial=0), scores.max(initial=1), np.arange(steps + 1) / steps
    return low * (1 - parts) + high * parts


def f1_curve(result: Result, iou: float | None = None, ax: Axes | None = None) -> Axes:
    """Macro precision, recall and F1 against the confidence threshold."""
    points, best = result.at(confidence_grid(result, 200), iou), result.best_f1(iou=iou)
    ax = _axes(
        ax,
        f"F1 against confidence at {_overlap(result)} {points.iou:.3g}",
        "confidence threshold",
        "mean over classes (0 where undefined)",
    )
    for name, colour, width in (("precision", GREEN, 1.1), ("recall", ORANGE, 1.1), ("F1", BLUE, 2.2)):
        ax.plot(points.confidence, getattr(points, f"macro_{name.lower()}"), color=colour, linewidth=width, label=name)
    if np.isfinite(best.confidence):
        ax.plot(
            best.confidence,
            best.macro_f1,
            "o",
            color=BLUE,
            label=f"best F1 {best.macro_f1:.3f} at {best.confidence:.3g}",
        )
    ax.legend(loc="lower left", fontsize="small", frameon=False)
    ax.set(xlim=(points.confidence[0], points.confidence[-1]), ylim=(0, 1.02))
    return ax


def ap_by_iou(result: Result, ax: Axes | None = None) -> Axes:
    """mAP at each IoU threshold."""
    ax, ap = (
        _axes(ax, f"mAP against {_overlap(result)}", f"{result.measure} threshold", "mAP"),
        result.ap,
    )
    defined = ~np.isnan(ap[0])
    ax.plot(result.iou_thresholds, ap[:, defined].sum(axis=1) / max(defined.sum(), 1), "o-", color=BLUE)
    ax.set_ylim(0, 1.02)
    return ax


def per_class_ap(result: Result, most: int = 16, ax: Axes | None = None) -> Axes:
    """Each class's AP; of more than `most` classes, the best and the worst."""
    rows = sorted((row for row in result.per_class.values() if row.objects), key=lambda row: -row.ap)
    title, colours = "AP by class", [BLUE] * len(rows)
    if len(rows) > most:
        title, half = f"Best and worst of {len(rows):,} classes", max(most // 2, 1)
        rows, colours = rows[:half] + rows[-half:], [BLUE] * half + [ORANGE] * half
    ax = _axes(ax, title, f"AP@{iou_label(result.iou_thresholds)}")
    _bars(ax, [row.name for row in rows], [row.ap for row in rows], colours or BLUE).set_xlim(0, 1.15)
    ax.set_xticks(np.linspace(0, 1, 6))
    return ax


def confusion_matrix(result: Result, confidence: float | None = None, most: int = 10, ax: Axes | None = None) -> Axes:
    """Counts, shaded by their share of the row. Past `most` classes, the least confused are pooled as others."""
    point = result.point if confidence is None else result.at(confidence)
    (true, predicted, cell_counts, size), names = point.confusion_cells, result.class_names
    confused = cell_counts * ((true != predicted) & (true < len(names)) & (predicted < len(names)))
    mixed = np.bincount(true, confused, size) + np.bincount(predicted, confused, size)
    active = np.flatnonzero(point.tp + point.fp + point.fn)
    kept = np.sort(active[np.lexsort((-(point.fp + point.fn)[active], -mixed[active]))[:most]])
    others = ["(others)"] if len(active) > most else []
    labels = [*(names[label] for label in kept), *others, "(background)"]
    place = np.full(size, len(kept))
    place[kept], place[-1] = np.arange(len(kept)), len(labels) - 1
    counts = np.zeros((len(labels), len(labels)), np.int64)
    np.add.at(counts, (place[true], place[predicted]), cell_counts)

    ax = _axes(ax, f"Confusion at confidence {point.confidence:.3g}", "predicted", "true")
    shares, edges = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1), np.arange(len(labels) + 1) - 0.5
    ax.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in zip(*counts.nonzero(), strict=True):
        count, colour = counts[row, column], "white" if shares[row, column] > 0.55 else "black"
        text = str(count) if count < 1000 else f"{count / 1000:.1f}k" if count < 9950 else f"{count / 1000:.0f}k"
        ax.text(column, row, text, ha="center", va="center", fontsize="x-small", color=colour, in_layout=False)
    _name_rows(ax, labels)
    ax.set_xticks(
        range(len(labels)), list(map(_label, labels)), rotation=45, ha="right", rotation_mode="anchor", parse_math=False
    )
    ax.tick_params(labelsize="small")
    _as_typed(ax.get_xticklabels())
    return ax


def error_breakdown(source: Result | Breakdown, ax: Axes | None = None) -> Axes:
    """The mAP that fixing each kind of error would gain."""
    errors = source.errors() if isinstance(source, Result) else source
    ax = _axes(ax, "What fixing each error would gain", f"gain in mAP@{iou_label([errors.iou])}")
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
    ax = _axes(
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
    ax = _axes(
        ax,
        f"Ranking with {standings.level * 100:g}% intervals",
        standings.metric if standings.geometry == "box" else f"{standings.geometry} {standings.metric}",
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
