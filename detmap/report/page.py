"""Fill in the report's templates."""

import os
from typing import TYPE_CHECKING, Any

import numpy as np

import detmap
from detmap import plots
from detmap.base.errors import InputError, needs_scores, printable
from detmap.base.extras import require
from detmap.base.hints import FilePath
from detmap.base.output import write_atomically
from detmap.base.tables import cell_text, strict_json
from detmap.data.file_names import base_name
from detmap.report.comparison_page import comparison_values
from detmap.report.old_gallery import exhibits
from detmap.report.pictures import drawn
from detmap.results import layout as result_tables
from detmap.results.comparison import Comparison
from detmap.results.result import Result

if TYPE_CHECKING:
    from detmap.results.standings import Ranking


def check_destination(path: FilePath) -> None:
    """Called before the work, so that a slip costs neither time nor a file that is not a report."""
    if not os.fspath(path).lower().endswith((".html", ".htm")):
        raise InputError(f"A report is HTML, so its name must end in .html, unlike {os.fspath(path)}.")
    for module in ("jinja2", "matplotlib"):
        require(module, "report")


def _slider(result: Result, listed: list[int]) -> Any:
    """Every figure that the slider shows, for each of its stops."""
    stops, chosen = plots.confidence_grid(result), result.point.confidence
    stops = np.union1d(stops, [chosen] if np.isfinite(chosen) else [])
    points = result.at(stops)
    totals = {name: getattr(points, name).sum(axis=1).tolist() for name in ("tp", "fp", "fn")}
    return {
        "confidence": stops.tolist(),
        "start": int(min(stops.searchsorted(chosen), len(stops) - 1)),
        "overall": strict_json(points.averages() | totals),
        "tp": points.tp[:, listed].tolist(),
        "fp": points.fp[:, listed].tolist(),
        "objects": (points.tp + points.fn)[0, listed].tolist(),
    }


def _result_page(result: Result, image_folder: FilePath | None) -> dict[str, Any]:
    if not result.matches.protocol.ranked:
        raise needs_scores("The HTML report")
    content, scores = result.to_dict(), result.matches.scene.found.scores
    errors = result.errors() if result.point.iou else None
    is_probability = scores.min(initial=0) >= 0 and scores.max(initial=0) <= 1
    wanted = [
        (plots.error_breakdown, errors),
        (plots.pr_curves, result),
        (plots.f1_curve, result),
        (plots.per_class_ap, result if len(result.class_ids) > 1 else None),
        (plots.confusion_matrix, result),
        (plots.ap_by_iou, result if len(result.iou_thresholds) > 1 else None),
        (plots.reliability, result if is_probability else None),
    ]
    listed = [label for label, row in enumerate(content["per_class"]) if row["objects"] or row["detections"]]
    return {
        "content": content,
        "headline": result_tables.headline(content),
        "intervals": result_tables.intervals(content),
        "description": result_tables.description(content),
        "pictures": [drawn(plot, subject) for plot, subject in wanted if subject is not None],  # type: ignore[arg-type]
        "has_errors": errors is not None,
        "measure": result.measure,
        "table": result_tables.class_table(content),
        "slider": _slider(result, listed),
        "exhibits": exhibits(result, None if image_folder is None else os.fspath(image_folder)),
        "notes": result.notes,
    }


def write_report(
    subject: "Result | Comparison | Ranking",
    path: FilePath,
    *,
    title: str | None = None,
    image_folder: FilePath | None = None,
) -> None:
    """Write one HTML file that needs nothing else and makes no request.

    Args:
        subject: a result, a comparison or a ranking.
        image_folder: where the image files are, if not beside the ground truth.
            Small copies of the worst go into the file.
    """
    check_destination(path)
    if isinstance(subject, Result) and isinstance(subject.point.confidence, dict):
        raise InputError("A report has one confidence for all classes. Give one number, or none.")
    jinja = require("jinja2", "report")
    environment = jinja.Environment(
        loader=jinja.PackageLoader("detmap.report"), autoescape=True, trim_blocks=True, undefined=jinja.StrictUndefined
    )
    environment.filters.update(cell=cell_text, plain=printable)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    if isinstance(subject, Result):
        template, values = "result.html", _result_page(subject, image_folder)
        title = title or base_name(os.path.normpath(subject.matches.scene.truth.name))
    elif isinstance(subject, Comparison):
        template, values = "comparison.html", comparison_values(subject, image_folder)
        title = title or "Comparison"
    else:
        template, values = "ranking.html", {"ranking": subject, "notes": subject.notes()}
    write_atomically(
        path, environment.get_template(template).render(title=title or "Ranking", version=detmap.__version__, **values)
    )
