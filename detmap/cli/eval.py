"""`detmap eval`."""

import math
import sys
from typing import Any

import click

import detmap
from detmap.base.errors import InputError
from detmap.cli.shared import (
    fraction_bound,
    groups_option,
    json_option,
    protocol_options,
    reading_options,
    report_option,
    show,
)


@click.command("eval")
@click.argument("truth", metavar="GT")
@click.argument("predictions", metavar="PRED...", nargs=-1, required=True)
@json_option
@protocol_options
@reading_options
@click.option(
    "--conf",
    metavar="VALUE",
    help="Print P, R and F1 at this confidence, not at the best F1. AP is not filtered. "
    "For one per class: cat=0.4,*=0.25, or per-class for the best of each.",
)
@click.option("--at-precision", type=float, help="Print them at the highest recall with this precision.")
@click.option("--at-recall", type=float, help="Print them at the highest precision with this recall.")
@click.option("--confusion", is_flag=True, help="Also print the confusion matrix.")
@click.option("--errors", is_flag=True, help="Also print the errors by kind, with the mAP that fixing each would gain.")
@click.option("--ci", is_flag=True, help="Also print 95% confidence intervals, for every figure and class.")
@groups_option
@report_option
@click.option("--image-folder", metavar="DIR", help="Where the report finds the image files.")
@click.option("--check", is_flag=True, help="Also run pycocotools; exit with status 1 if it differs.")
@click.option("--fail-under", type=float, callback=fraction_bound, help="Exit with status 1 if mAP is lower.")
def eval_command(
    truth: str, predictions: tuple[str, ...], as_json: bool, fail_under: float | None, **options: Any
) -> None:
    """Score the predictions PRED against the ground truth GT. Several files are the shards of one run."""
    result = detmap.evaluate(truth, predictions if len(predictions) > 1 else predictions[0], **options)
    if fail_under is not None and math.isnan(result.map):
        raise InputError("mAP is undefined, since there are no objects to find, so it cannot pass.")
    show(result, as_json)
    if fail_under is not None and round(result.map - fail_under, 12) < 0:  # a perfect mAP may be 1 less a rounding
        click.echo(f"Failed: mAP {result.map:.6g} is below --fail-under {fail_under:g}.", err=True)
        sys.exit(1)
    if options["check"] and result.extras["check"]["largest_difference"]:
        sys.exit(1)
