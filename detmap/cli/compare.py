"""`detmap compare`."""

import sys
from typing import Any

import click

from detmap.cli.shared import (
    draw_options,
    fraction_bound,
    groups_option,
    json_option,
    protocol_options,
    reading_options,
    report_option,
    show,
)


@click.command("compare")
@click.argument("truth", metavar="GT")
@click.argument("old")
@click.argument("new")
@click.option(
    "--max-drop", type=float, callback=fraction_bound, help="Exit with status 1 if the metric falls by more than this."
)
@click.option("--metric", help="The figure that leads, as for rank.  [default: map; f1 without scores]")
@click.option(
    "--conf", type=float, help="For P, R, F1 and the objects lost and gained.  [default: at the old one's best F1]"
)
@groups_option
@draw_options
@json_option
@click.option("--markdown", is_flag=True, help="Print Markdown, for a pull request.")
@report_option
@click.option("--image-folder", metavar="DIR", help="Where the report finds the image files.")
@protocol_options
@reading_options
def compare_command(
    max_drop: float | None, as_json: bool, markdown: bool, report: str | None, image_folder: str | None, **options: Any
) -> None:
    """Show what changed from the predictions OLD to NEW, and whether that is more than chance."""
    from detmap.api.comparing import compare_runs

    if as_json and markdown:
        raise click.UsageError("Choose one of --json and --markdown.")
    if report is not None:
        from detmap.report import check_destination, write_report

        check_destination(report)
    elif image_folder is not None:
        raise click.UsageError("--image-folder is for --report.")
    comparison = compare_runs(**options)
    passes = max_drop is None or comparison.passes(max_drop)
    if report is not None:
        write_report(comparison, report, image_folder=image_folder)
    show(comparison.to_markdown() if markdown else comparison, as_json)
    if not passes:
        click.echo(f"Failed: the drop of {-comparison.difference:.6g} is over --max-drop {max_drop:g}.", err=True)
        sys.exit(1)
