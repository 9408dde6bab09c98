"""What all plots share: colours, axes, and users' text as it was typed."""

from __future__ import annotations

import functools
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from detmap.base.errors import printable
from detmap.base.extras import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from detmap.metrics.operating import OperatingPoint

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


def shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 9]}…{text[-8:]}"


def short_labels(names: Sequence[str]) -> list[str]:
    """Short, and as distinct as the names: those that would read the same show where they differ."""
    texts = list(map(printable, names))
    labels = list(map(shortened, texts))
    for label in {label for label in labels if labels.count(label) > 1}:
        places = [place for place, text in enumerate(texts) if shortened(text) == label]
        start = len(os.path.commonprefix([texts[place] for place in places]))  # noqa: RUF071 (names, not paths)
        for place in places:
            text = texts[place]
            if len(text) > _LONGEST_LABEL:
                first = max(start - 6, 8)
                rest = "…" if len(text) > first + 18 else ""
                labels[place] = f"{text[:8]}…{text[first : first + 18]}{rest}"
    return [
        f"{label} ({labels[:place].count(label) + 1})" if labels.count(label) > 1 else label
        for place, label in enumerate(labels)
    ]


def as_typed(texts: Sequence[Any]) -> None:
    """Keep matplotlib from reading a user's text as mathematics, and find fonts for its script."""
    for text in texts:
        text.set(parse_math=False, usetex=False)
        if not text.get_text().isascii():
            text.set_fontfamily(_fonts())


def titled_axes(ax: Axes | None, title: str, x: str = "", y: str = "") -> Axes:
    if ax is None:
        ax = require("matplotlib.pyplot", "report").subplots(layout="constrained")[1]
    ax.set(xlabel=x, ylabel=y)
    ax.set_title(title, loc="left", fontweight="bold", fontsize="medium", y=1.0)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def confidence_text(point: OperatingPoint) -> str:
    if isinstance(point.confidence, dict):
        return "each class's confidence"
    return "any confidence" if point.confidence == -np.inf else f"confidence {point.confidence:.3g}"
