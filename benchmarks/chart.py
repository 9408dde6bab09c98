"""Draw docs/speed.png from the first table of docs/speed.md.

python benchmarks/chart.py
"""

import re
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"

table = re.search(r"(?m)(^\|.*\n)+", (DOCS / "speed.md").read_text(encoding="utf-8"))[0]
rows = [line.split("|")[1:-1] for line in table.splitlines()[2:]][::-1]
figure = Figure(figsize=(7, 3.6), layout="constrained")
ax = figure.subplots()
bars = ax.barh([row[0].strip() for row in rows], [float(row[-1].strip(" x")) for row in rows], color="#2f6fb3")
ax.bar_label(bars, [row[-1] for row in rows], padding=2)
ax.axvline(1, color="black", linewidth=0.8)
ax.set_xlabel("Times as fast as the fastest peer")
ax.spines[["top", "right"]].set_visible(False)
figure.savefig(DOCS / "speed.png", dpi=110)
