"""Read a report, and hold what a browser shows of it against the library."""

import json
import re

import numpy as np
import pytest

SHOWN = """(() => {
  const texts = (row) => [...row.cells].map((cell) => cell.textContent);
  const all = (selector) => [...document.querySelectorAll(selector)];
  return {
    totals: Object.fromEntries(all(".totals dd").map((each) => [each.id, each.textContent])),
    classes: all("#classes tbody tr").map(texts),
    cells: all("#matrix td").map((cell) => [+cell.dataset.actual, +cell.dataset.predicted, +cell.textContent]),
    pairs: all("#pairs tbody tr").map(texts),
    kinds: all("#kinds tbody tr").map(texts),
    captions: all("#examples figcaption").map((each) => [...each.children].map((part) => part.textContent)),
  };
})()"""


def embedded(path):
    return json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', path.read_text(encoding="utf-8"))[1])


def numbers(cells):
    return [np.nan if cell == "-" else float(cell.replace(",", "")) for cell in cells]


def rounded(values):
    return pytest.approx(list(values), abs=0.00051, nan_ok=True)


def assert_shows(shown, result, confidence):
    point, names = result.at(confidence), result.class_names
    totals = point.averages() | {name: getattr(point, name).sum() for name in ("tp", "fp", "fn")}
    assert numbers(shown["totals"].values()) == rounded(totals[name] for name in shown["totals"])
    columns = np.column_stack([point.tp, point.fp, point.fn, point.precision, point.recall, point.f1])
    assert shown["classes"] and shown["cells"]
    for name, *cells in shown["classes"]:
        assert numbers(cells[-6:]) == rounded(columns[names.index(name)])
    assert all(point.confusion[actual, predicted] == count for actual, predicted, count in shown["cells"])
    between = point.confusion[:-1, :-1] * (1 - np.eye(len(names), dtype=int))
    pairs = [[f"{names[a]} taken for {names[b]}", str(between[a, b])] for a, b in np.argwhere(between)]
    assert shown["pairs"] == sorted(pairs, key=lambda pair: -int(pair[1]))[:100]
    if result.matches.protocol.ranked:
        errors = result.errors()
        counts = [*np.bincount(errors.kind[point.rows.strays], minlength=5), errors.counts["missed"]]
        assert numbers(row[1] for row in shown["kinds"]) == counts
        assert numbers(row[2] for row in shown["kinds"]) == rounded(errors.gains[kind] for kind in errors.counts)
    images = {image.file_name or str(image.image_id): image for image in result.per_image(confidence)}
    for name, caption in shown["captions"]:
        assert caption == "{} found, {} false, {} missed".format(*images[name][2:])
