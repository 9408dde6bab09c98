"""The scoring program for Codabench and CodaLab: `python -m detmap.leaderboard.codabench $input $output`."""

import os
import sys
from dataclasses import replace

import click

from detmap.base.errors import InputError
from detmap.base.output import write_atomically
from detmap.base.tables import Table
from detmap.leaderboard.scoring import score


@click.command()
@click.argument("input_folder")
@click.argument("output_folder")
@click.option("--split", "splits", multiple=True, help="public (the default) or private; may be repeated.")
def main(input_folder: str, output_folder: str, splits: tuple[str, ...]) -> None:
    """Score INPUT_FOLDER/res by INPUT_FOLDER/ref/competition.toml. No score goes to the log."""
    try:
        scores = score(
            os.path.join(input_folder, "ref", "competition.toml"), os.path.join(input_folder, "res"), splits=splits
        )
        shown = replace(
            scores, figures={split: figures for split, figures in scores.figures.items() if split != "private"}
        )
        digests = {f"sha256 of the {name}": value for name, value in scores.provenance["sha256"].items()}
        facts = {"detmap": scores.provenance["detmap"], "protocol": scores.provenance["protocol"], **digests}
        page = shown.table().html() + Table(["", ""], list(facts.items())).html()
        write_atomically(
            os.path.join(output_folder, "detailed_results.html"), f'<!doctype html><meta charset="utf-8">{page}'
        )
        scores.write(output_folder)
    except InputError as error:
        click.echo(error.for_terminal(), err=True)
        sys.exit(error.exit_status)


if __name__ == "__main__":
    main()
