"""Figures under keys that experiment trackers accept."""

import math
import re
from collections import Counter
from collections.abc import Mapping

from detmap.base.hints import Id
from detmap.results.class_rows import ClassResult

_LONGEST_NAME = 100  # MLflow takes keys of 250 characters, and its file store makes a file of each


def _plain(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]+", "_", text)[:_LONGEST_NAME].strip("_")


def _class_keys(rows: Mapping[Id, ClassResult]) -> list[str]:
    """A name that is lost or shared once it is plain gets a mark from its id and text, the same in every epoch."""
    names = [_plain(row.name) for row in rows.values()]
    uses = Counter(name.lower() for name in names)
    import hashlib  # it loads OpenSSL, which no command needs

    marks = (hashlib.sha256(ascii((key, row.name)).encode()).hexdigest()[:8] for key, row in rows.items())
    return [
        name if name and uses[name.lower()] == 1 else f"{name or 'class'}.{mark}"
        for name, mark in zip(names, marks, strict=True)
    ]


def flattened(
    overall: Mapping[str, float],
    classes: Mapping[Id, ClassResult],
    prefix: str,
    by_class: Mapping[str, list[float]] | None = None,
) -> dict[str, float]:
    """`by_class` has columns in place of AP and AR."""
    columns = by_class or {
        field: [getattr(row, field) for row in classes.values()] for field in ("ap", "ap50", "ap75", "ar")
    }
    figures = {re.sub(r"[^\w-]", "_", name): value for name, value in overall.items()}
    # A class without objects has no figures, and may come and go between epochs.
    labelled = {key: row for key, row in classes.items() if row.objects}
    places = [place for place, row in enumerate(classes.values()) if row.objects]
    for key, place in zip(_class_keys(labelled), places, strict=True):
        figures |= {f"class_{field}/{key}": column[place] for field, column in columns.items()}
    return {prefix + key: float(value) if math.isfinite(value) else math.nan for key, value in figures.items()}
