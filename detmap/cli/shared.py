"""Options and output that several subcommands share."""

import json
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import click

Command = Callable[..., Any]
PATIENCE = 0.5  # seconds of reading before a progress bar appears


def _together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
report_option = click.option("--report", metavar="FILE.html", help="Write a self-contained report.")
groups_option = click.option(
    "--groups",
    metavar="FILE|PATTERN",
    help="Images that intervals draw together, such as a clip's frames: rows of image and group, "
    "or a regular expression on file names.",
)
draw_options = _together(
    click.option("--level", default=0.95, show_default=True, help="Of the intervals and the tests."),
    click.option("--resamples", default=1000, show_default=True, help="Bootstrap draws."),
    click.option("--seed", default=0, show_default=True, help="For the draws."),
)
protocol_options = _together(
    click.option(
        "--protocol",
        metavar="NAME",
        help="coco, ultralytics, ultralytics-VERSION, voc07, voc12, lvis, openimages, dota or crowdpose.",
    ),
    click.option("--iou", metavar="LIST", help="IoU thresholds: 0.5, or 0.5,0.75, or 0.5:0.95:0.05."),
    click.option("--max-dets", metavar="LIST", help="Caps on detections, such as 1,10,300. AP uses the largest."),
    click.option("--sizes", metavar="LIST", help="Size ranges by area, such as tiny=0:256,rest=256:inf."),
)
reading_options = _together(
    click.option(
        "--geometry", metavar="SHAPE", help="What is scored: box, mask, boundary, keypoints or rotated.  [default: box]"
    ),
    click.option("--size-by", type=click.Choice(["box", "mask"]), help="What sizes a detection that has both."),
    click.option(
        "--sigmas", metavar="LIST", help="Each keypoint's OKS constant, such as 0.03,0.05; or coco or crowdpose."
    ),
    click.option(
        "--angles",
        metavar="UNIT",
        help="Of predicted five-number boxes: degrees-cw, degrees-ccw, radians-cw or radians-ccw.",
    ),
    click.option("--truth-angles", metavar="UNIT", help="Likewise, of the ground truth."),
    click.option("--split", metavar="NAME", help="The split of a data.yaml or VOC folder.  [default: val]"),
    click.option(
        "--box-format", metavar="FORMAT", help="Of the predictions: xywh, xyxy, cxcywh or yxyx; add n for fractions."
    ),
    click.option("--no-scores", is_flag=True, help="The predictions have no scores: give P, R and F1, and no AP."),
    click.option("--truth-box-format", metavar="FORMAT", help="Likewise, of the ground truth."),
    click.option(
        "--frame",
        metavar="KIND:SIZE",
        help="The predictions are in a resized image: stretch:640x384, letterbox:640, padded:640 or shorter:800.",
    ),
    click.option("--as-given", is_flag=True, help="Score even if another reading of the input fits far better."),
    click.option(
        "--score-column", type=click.Choice(["first", "last"]), help="Where the score is among a text row's numbers."
    ),
    click.option("--columns", metavar="ROLE=NAME,...", help="Of a table of predictions, such as image=frame,score=p."),
    click.option("--truth-columns", metavar="ROLE=NAME,...", help="Likewise, of the ground truth."),
    click.option(
        "--class-map",
        metavar="MAP",
        help="position, position-from-1, an offset such as +1, coco80-to-91, "
        "coco91-to-80, a names file, cat,dog or 1=2,2=1.",
    ),
    click.option("--class-agnostic", is_flag=True, help="Treat all classes as one."),
    click.option("--images", metavar="LIST", help="Score only these images: ids or names, or a .txt file of them."),
    click.option("--classes", metavar="LIST", help="Score only these classes: ids or names, or a .txt file of them."),
    click.option("--image-labels", metavar="CSV", help="Open Images' verified labels."),
    click.option("--hierarchy", metavar="JSON", help="Open Images' class hierarchy."),
    click.option("--threads", type=int, help="At most this many threads."),
)


def fraction_bound(context: click.Context, parameter: click.Parameter, bound: float | None) -> float | None:
    """A gate at NaN, or one given in percent, would let everything through or nothing."""
    if bound is not None and not 0 <= bound <= 1:
        raise click.BadParameter(f"{bound:g} is not between 0 and 1. One point of mAP is 0.01.")
    return bound


def show(answer: Any, as_json: bool) -> None:
    click.echo(json.dumps(answer.to_dict(), allow_nan=False) if as_json else str(answer))


def show_progress(items: Sequence[Any], label: str) -> Iterator[Any]:
    """Yield the items, with a bar on standard error once that has taken a while."""
    started, rest = time.monotonic(), iter(items)
    for done, item in enumerate(rest, 1):
        yield item
        if time.monotonic() - started > PATIENCE:
            step = max(len(items) // 200, 1)
            with click.progressbar(rest, length=len(items), label=label, file=sys.stderr, update_min_steps=step) as bar:
                bar.update(done)
                yield from bar
