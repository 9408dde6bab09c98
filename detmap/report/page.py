"""Fill in the report's templates."""

import os
from typing import TYPE_CHECKING

import detmap
from detmap.base.errors import InputError, printable
from detmap.base.extras import require
from detmap.base.hints import FilePath
from detmap.base.output import write_atomically
from detmap.base.tables import cell_text
from detmap.data.file_names import base_name
from detmap.formats.image_search import check_image_folder
from detmap.report.comparison_page import comparison_values
from detmap.report.result_page import result_values
from detmap.results.comparison import Comparison
from detmap.results.result import Result

if TYPE_CHECKING:
    from detmap.results.standings import Ranking


def check_destination(path: FilePath, image_folder: FilePath | None = None) -> None:
    """Called before the work, so that a slip costs neither time nor a file that is not a report."""
    if not os.fspath(path).lower().endswith((".html", ".htm")):
        raise InputError(f"A report is HTML, so its name must end in .html, unlike {os.fspath(path)}.")
    check_image_folder(image_folder)
    require("jinja2", "report")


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
            Small copies of some go into the file.
    """
    check_destination(path, image_folder)
    jinja = require("jinja2", "report")
    environment = jinja.Environment(
        loader=jinja.PackageLoader("detmap.report"), autoescape=True, trim_blocks=True, undefined=jinja.StrictUndefined
    )
    environment.filters.update(cell=cell_text, plain=printable)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    if isinstance(subject, Result):
        template, values = "result.html", result_values(subject, image_folder)
        title = title or base_name(os.path.normpath(subject.matches.scene.truth.name))
    elif isinstance(subject, Comparison):
        template, values = "comparison.html", comparison_values(subject, image_folder)
        title = title or "Comparison"
    else:
        template, values = "ranking.html", {"ranking": subject, "notes": subject.notes()}
    write_atomically(
        path, environment.get_template(template).render(title=title or "Ranking", version=detmap.__version__, **values)
    )
