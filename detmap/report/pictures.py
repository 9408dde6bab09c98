"""Plots as pictures inside a page."""

import base64
import io
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

from detmap.base.extras import require


class Picture(NamedTuple):
    title: str
    address: str


def data_address(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def drawn(plot: Callable[..., Any], subject: Any, size: tuple[float, float] = (4.6, 3.9)) -> Picture:
    """Text stays text in the SVG, so the browser finds a font for any script."""
    style = {
        "svg.fonttype": "none",
        "svg.hashsalt": "detmap",
        "font.size": 9.5,
        "text.usetex": False,
        "text.hinting": "none",
    }
    with require("matplotlib", "report").rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = require("matplotlib.figure", "report").Figure(size, dpi=72)
        require("matplotlib.backends.backend_svg", "report").FigureCanvasSVG(figure)
        ax = plot(subject, ax=figure.add_subplot())
        figure.tight_layout(pad=0.8)
        figure.set_layout_engine(None)  # or saving would lay it out once more
        svg = io.BytesIO()
        figure.canvas.print_svg(svg, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return Picture(ax.get_title(loc="left"), data_address("image/svg+xml", svg.getvalue()))
