"""`detmap init-competition`."""

from typing import Any

import click


@click.command("init-competition")
@click.argument("truth", metavar="GT")
@click.argument("folder")
@click.option("--platform", type=click.Choice(["codabench", "evalai", "kaggle"]), help="Also write this one's files.")
@click.option("--public-share", type=float, default=0.5, show_default=True, help="Of the images; the rest is private.")
@click.option("--seed", type=int, help="For the splits. Whoever guesses it knows them.  [default: random]")
@click.option("--protocol", metavar="NAME", help="As for eval.  [default: the ground truth's]")
@click.option("--geometry", metavar="SHAPE", help="As for eval.  [default: the protocol's]")
@click.option("--sigmas", metavar="LIST", help="As for eval.")
@click.option("--angles", metavar="UNIT", help="Of submitted five-number boxes, as for eval.")
@click.option("--truth-angles", metavar="UNIT", help="As for eval.")
@click.option("--metric", metavar="NAME", help="The figure that ranks.  [default: the mAP]")
@click.option("--intervals", is_flag=True, help="Add 95% intervals to the leaderboard.")
@click.option("--docker-image", metavar="NAME", help="For Codabench: the name under which you push the image.")
@click.option("--split", metavar="NAME", help="The part of a data.yaml or VOC folder to use.  [default: val]")
@click.option("--truth-box-format", metavar="FORMAT", help="As for eval.")
@click.option("--image-labels", metavar="CSV", help="As for eval.")
@click.option("--hierarchy", metavar="JSON", help="As for eval.")
def init_competition_command(truth: str, folder: str, **options: Any) -> None:
    """Write a working competition into FOLDER, from its ground truth. No file is overwritten."""
    from detmap.leaderboard import init_competition

    click.echo(init_competition(truth, folder, **options))
