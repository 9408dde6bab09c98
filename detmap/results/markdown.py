"""Markdown in which users' text stays text."""

import re

from detmap.base.errors import printable
from detmap.base.tables import Cell, Table, cell_text


def markdown_text(cell: Cell, decimals: int = 4) -> str:
    if not isinstance(cell, str):
        return cell_text(cell, decimals)
    return re.sub(r"[\\`*_\[\]<>|~&$!@:#]|(?<=www)\.", r"\\\g<0>", printable(cell))


def markdown_table(table: Table, texts: tuple[int, ...]) -> str:
    """The columns `texts` are set to the left."""
    header = [re.sub(r"[|<\[]", r"\\\g<0>", printable(title)) for title in table.header]
    sides = [":--" if column in texts else "--:" for column in range(len(header))]
    rows = ([markdown_text(cell, table.decimals) for cell in row] for row in table.rows)
    return "\n".join(f"| {' | '.join(line)} |" for line in (header, sides, *rows))
