"""`detmap rank`."""

import sys
from typing import Any

import click

import detmap
from detmap.cli.shared import (
    draw_options,
    groups_option,
    json_option,
    protocol_options,
    reading_options,
    report_option,
    show,
)


@click.command("rank")
@click.argument("truth", metavar="GT")
@click.argument("entries", metavar="PRED...", nargs=-1, required=True)
@click.option(
    "--metric",
    help="map, map50, any figure that eval prints, or precision, recall or f1.  [default: map; f1 without scores]",
)
@click.option("--conf", type=float, help="The confidence for precision, recall or f1.")
@groups_option
@draw_options
@json_option
@click.option("--markdown", is_flag=True, help="Print a Markdown table.")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@report_option
@protocol_options
@reading_options
def rank_command(
    truth: str,
    entries: tuple[str, ...],
    as_json: bool,
    markdown: bool,
    as_csv: bool,
    report: str | None,
    **options: Any,
) -> None:
    """Rank several predictions, with intervals and significant gaps."""
    if as_json + markdown + as_csv > 1:
        raise click.UsageError("Choose one of --json, --markdown and --csv.")
    if report is not None:
        from detmap.report import check_destination, write_report

        check_destination(report)
    ranking = detmap.rank(truth, entries, **options)
    if report is not None:
        write_report(ranking, report)
    if markdown or as_csv:
        click.echo(ranking.to_markdown() if markdown else ranking.to_csv(), nl=markdown)
    else:
        show(ranking, as_json)
    if not ranking.entries:
        sys.exit(2)
