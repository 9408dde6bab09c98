"""Small tables, laid out for a terminal or a page. Users' text stays text in both."""

import math
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

from detmap.base.errors import printable

Cell = str | int | float | None


def cell_text(cell: Cell, decimals: int = 3) -> str:
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return "-"
    if isinstance(cell, str):
        return printable(cell)
    return f"{cell:z.{decimals}f}" if isinstance(cell, float) else f"{cell:,}"


def _char_width(char: str) -> int:
    if unicodedata.category(char) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if unicodedata.east_asian_width(char) in "WF" else 1


def _width(text: str) -> int:
    return len(text) if text.isascii() else sum(map(_char_width, text))


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    decimals: int = 3

    def is_text(self, column: int) -> bool:
        return any(isinstance(row[column], str) for row in self.rows)

    def text(self) -> str:
        columns = []
        for column, cells in enumerate(zip(self.header, *self.rows, strict=True)):
            texts = [cell_text(cell, self.decimals) for cell in cells]
            widths = list(map(_width, texts))
            widest, left = min(max(widths), 80), self.is_text(column)
            gaps = (" " * (widest - width) for width in widths)
            columns.append([text + gap if left else gap + text for text, gap in zip(texts, gaps, strict=True)])
        return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))

    def html(self) -> str:
        from html import escape

        sides = ["left" if self.is_text(column) else "right" for column in range(len(self.header))]

        def line(cells: Sequence[Cell], tag: str) -> str:
            parts = (
                f'<{tag} style="text-align:{side}">{escape(cell_text(cell, self.decimals))}</{tag}>'
                for cell, side in zip(cells, sides, strict=True)
            )
            return f"<tr>{''.join(parts)}</tr>"

        # These classes keep a notebook from reading text between dollar signs as mathematics.
        body = "".join(line(row, "td") for row in self.rows)
        head = line(self.header, "th")
        return f'<table class="tex2jax_ignore mathjax_ignore"><thead>{head}</thead><tbody>{body}</tbody></table>'


def strict_json(value: object) -> Any:
    """The same structure with None for each number that JSON cannot hold."""
    if isinstance(value, dict):
        return {key: strict_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [strict_json(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
