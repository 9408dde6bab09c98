"""`detmap explain`."""

from typing import Any

import click

import detmap
from detmap.cli.shared import json_option, reading_options, show


@click.command("explain")
@click.argument("truth", metavar="GT")
@click.argument("predictions", metavar="PRED")
@click.option(
    "--from",
    "from_protocol",
    metavar="NAME",
    default="ultralytics",
    show_default=True,
    help="The protocol to start from.",
)
@click.option(
    "--to", "to_protocol", metavar="NAME", default="coco", show_default=True, help="The protocol to arrive at."
)
@json_option
@reading_options
def explain_command(truth: str, predictions: str, as_json: bool, **options: Any) -> None:
    """Show why two protocols disagree, one rule at a time."""
    show(detmap.explain(truth, predictions, **options), as_json)
