"""Plots with matplotlib. Each takes the axes to draw on, or makes its own, and returns them."""

from __future__ import annotations

import functools
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from detmap.base.errors import InputError, printable, shown
from detmap.base.extras import require
from detmap.base.hints import ClassConfidences, FilePath, Id
from detmap.data.ids import Catalog, required_id
from detmap.formats.image_search import ImageFinder
from detmap.geometry import geometry_named
from detmap.joining.class_names import class_positions
from detmap.joining.images import chosen_images
from detmap.protocols.figures import iou_label
from detmap.results.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from detmap.metrics.breakdown import Breakdown
    from detmap.metrics.operating import OperatingPoint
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


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 9]}…{text[-8:]}"


def _labels(names: Sequence[str]) -> list[str]:
    """Short, and as distinct as the names: those that would read the same show where they differ."""
    texts = list(map(printable, names))
    labels = list(map(_shortened, texts))
    for label in {label for label in labels if labels.count(label) > 1}:
        places = [place for place, text in enumerate(texts) if _shortened(text) == label]
        start = len(os.path.commonprefix([texts[place] for place in places]))  # noqa: RUF071 (names, not paths)
        for place in places:
            text = texts[place]
            if len(text) > _LONGEST_LABEL:
                first = max(start - 6, 8)
                labels[place] = f"{text[:8]}…{text[first : first + 18]}{'…' * (len(text) > first + 18)}"
    return [
        f"{label} ({labels[:place].count(label) + 1})" if labels.count(label) > 1 else label
        for place, label in enumerate(labels)
    ]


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
    ax.set_yticks(range(len(names)), _labels(names), parse_math=False)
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
        _as_typed(ax.legend(lines, names, loc="lower left", fontsize="small", frameon=False).get_texts())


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
    ax = _axes(ax, f"Precision and recall at {_overlap(result)} {point.iou:.3g}", "recall", "precision")
    dashes = _next_dashes(ax)

    def sampled(place: int) -> np.ndarray:
        curve = point.sweep.curve(place)
        return np.append(curve.interpolated, 0)[curve.recall.searchsorted(recalls)]

    if len(present := np.flatnonzero(point.averaged)) > 1:
        mean, name = np.mean(list(map(sampled, present.tolist())), axis=0), f"mean of {len(present):,} classes"
        ax.plot(recalls, mean, dashes, color="black", linewidth=2.2, label=_named(name, label), zorder=3)
    names = result.class_names
    for number, (place, name) in enumerate(zip(places, _labels([names[place] for place in places]), strict=True)):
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
    ax = _axes(
        ax,
        f"F1 against confidence at {_overlap(result)} {points.iou:.3g}",
        "confidence threshold",
        "mean over classes (0 where undefined)",
    )
    dashes = _next_dashes(ax)
    for name, colour, width in (("precision", GREEN, 1.1), ("recall", ORANGE, 1.1), ("F1", BLUE, 2.2)):
        values = getattr(points, f"macro_{name.lower()}")
        ax.plot(points.confidence, values, dashes, color=colour, linewidth=width, label=_named(name, label))
    if np.isfinite(best.confidence):
        name = f"best F1 {best.macro_f1:.3f} at {best.confidence:.3g}"
        ax.plot(best.confidence, best.macro_f1, "o", color=BLUE, label=_named(name, label))
    _legend(ax)
    ax.set(xlim=(points.confidence[0], points.confidence[-1]), ylim=(0, 1.02))
    return ax


def ap_by_iou(result: Result, ax: Axes | None = None, label: str | None = None) -> Axes:
    """mAP at each IoU threshold."""
    ax, ap = (
        _axes(ax, f"mAP against {_overlap(result)}", f"{result.measure} threshold", "mAP"),
        result.ap,
    )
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
    ax = _axes(ax, title, f"AP@{iou_label(result.iou_thresholds)}")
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

    ax = _axes(ax, f"Confusion at {_confidence_text(point)}", "predicted", "true")
    shares, edges = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1), np.arange(len(labels) + 1) - 0.5
    ax.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in zip(*counts.nonzero(), strict=True):
        count, colour = counts[row, column], "white" if shares[row, column] > 0.55 else "black"
        text = str(count) if count < 1000 else f"{count / 1000:.1f}k" if count < 9950 else f"{count / 1000:.0f}k"
        ax.text(column, row, text, ha="center", va="center", fontsize="x-small", color=colour, in_layout=False)
    _name_rows(ax, labels)
    ax.set_xticks(
        range(len(labels)), _labels(labels), rotation=45, ha="right", rotation_mode="anchor", parse_math=False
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


def image(
    result: Result,
    image_id: Id,
    picture: FilePath | np.ndarray | None = None,
    confidence: float | ClassConfidences | None = None,
    iou: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """An image, by id or file name, with its found, false and missed shapes; by default at `result.point`.

    `picture` is its file or its pixels. By default it is looked for beside the ground truth.
    """
    scene, point, geometry = result.matches.scene, result._point_at(confidence, iou), geometry_named(result.geometry)
    truth = scene.truth
    (position,) = chosen_images(truth, [required_id(image_id, "image_id")])
    if position not in scene.scored_images:
        raise InputError(f"The image {shown(image_id)} was left out of this result.")
    picture = ImageFinder(truth, None).path(position) if picture is None else picture
    size, pixels = truth.image_sizes[position], _pixels(picture, truth.image_sizes[position])
    if np.isnan(size).any() and pixels is not None:
        size = np.array(pixels.shape[1::-1])
    size = np.nan_to_num(size, nan=1) if truth.normalised else size
    name = _shortened(printable(truth.images.names[position] or str(image_id)))
    ax = _axes(ax, f"{name}, at {_confidence_text(point)}")
    _as_typed([text for text in ax.get_children() if hasattr(text, "get_parse_math")])
    if pixels is not None:
        ax.imshow(pixels, extent=(0, size[0], size[1], 0), cmap="gray")
    names, keys = _labels([scene.classes.name(at) for at in range(len(scene.classes))]), []
    for outcome, table, chosen, colour, dashes in (
        ("found", scene.found, point.rows.hits, GREEN, "-"),
        ("false", scene.found, point.rows.strays, ORANGE, "--"),
        ("missed", scene.objects, point.missed, BLUE, ":"),
    ):
        rows = chosen[table.image[chosen] == position]
        keys += ax.plot([], [], label=f"{outcome} ({len(rows):,})", color=colour, linestyle=dashes)
        for row in rows.tolist():
            scale, is_missed = size if truth.normalised else np.ones(2), outcome == "missed"
            for line in geometry.outline(table, row, truth):
                ax.plot(
                    *(line * scale).T,
                    linewidth=1.6,
                    marker="." if len(line) < 3 else "",
                    color=colour,
                    linestyle=dashes,
                )
            score = f" {scene.found.scores[row]:.2f}" if not is_missed and result.matches.protocol.ranked else ""
            x, y, _, height = table.boxes[row] * np.tile(scale, 2)
            # A miss is named at its foot, clear of the false detection that often lies on it.
            tag = ax.text(
                x,
                y + height * is_missed,
                names[table.label[row]] + score,
                va="bottom" if is_missed else "top",
                clip_on=True,
            )
            tag.set(color="white", fontsize="x-small", bbox={"facecolor": colour, "pad": 1, "linewidth": 0})
            _as_typed([tag])
    ax.legend(handles=keys, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=3, frameon=False, fontsize="small")
    width, height = np.where(np.isnan(size), [ax.get_xlim()[1], max(ax.get_ylim())], size)
    ax.set(xlim=(0, width), ylim=(height, 0), xticks=[], yticks=[], aspect="equal")
    ax.spines[:].set(visible=True, color=GREY)
    return ax


def _pixels(picture: FilePath | np.ndarray | None, size: np.ndarray) -> np.ndarray | None:
    """Upright, unless the labels' size shows that they are for the image as it is stored."""
    if picture is None or isinstance(picture, np.ndarray):
        return picture
    try:
        with require("PIL.Image", "report").open(picture) as stored:
            upright = require("PIL.ImageOps", "report").exif_transpose(stored)
            return np.asarray((stored if tuple(size) == stored.size != upright.size else upright).convert("RGB"))
    except OSError as error:
        raise InputError(
            f"The picture {os.fspath(picture)} cannot be read: {error.strerror or 'it is no image'}."
        ) from error


def _confidence_text(point: OperatingPoint) -> str:
    if isinstance(point.confidence, dict):
        return "each class's confidence"
    return "any confidence" if point.confidence == -np.inf else f"confidence {point.confidence:.3g}"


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
