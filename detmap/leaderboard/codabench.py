"""The scoring program for Codabench and CodaLab: `python -m detmap.leaderboard.codabench $input $output`."""

import os
import sys
from dataclasses import replace

import click

from detmap.base.errors import InputError
from detmap.base.messages import Remedy, as_argument, spelled
from detmap.base.output import write_atomically
from detmap.base.tables import Table
from detmap.leaderboard.crashes import crashes_hidden
from detmap.leaderboard.faults import OrganiserError
from detmap.leaderboard.scoring import Scores, clear_outputs, score


def _details(scores: Scores) -> str:
    """No setting of a phase hides this page, so it never has a private score."""
    shown = replace(scores, figures={split: row for split, row in scores.figures.items() if split != "private"})
    digests = {f"sha256 of the {name}": value for name, value in scores.provenance["sha256"].items()}
    facts = {key: scores.provenance[key] for key in ("detmap", "protocol", "geometry")} | digests
    return '<!doctype html><meta charset="utf-8">' + shown.table().html() + Table(["", ""], list(facts.items())).html()


def _score_folders(input_folder: str, output_folder: str, splits: tuple[str, ...], output_is_hidden: bool) -> None:
    competition, submission = os.path.join(input_folder, "ref", "competition.toml"), os.path.join(input_folder, "res")
    clear_outputs(output_folder, keep=(competition, submission))
    if "private" in splits and not output_is_hidden:
        raise OrganiserError(
            "No submission is at fault: private scores were asked for, but participants can download the output.",
            Remedy("output_is_hidden", True, "once the phase sets hide_output"),
        )
    scores = score(competition, submission, splits=splits)
    write_atomically(os.path.join(output_folder, "detailed_results.html"), _details(scores))
    scores.write(output_folder)


@click.command()
@click.argument("input_folder")
@click.argument("output_folder")
@click.option("--split", "splits", multiple=True, help="public (the default) or private; may be repeated.")
@click.option("--output-is-hidden", is_flag=True, help="The phase sets hide_output, so private scores may be written.")
def main(input_folder: str, output_folder: str, splits: tuple[str, ...], output_is_hidden: bool) -> None:
    """Score INPUT_FOLDER/res by INPUT_FOLDER/ref/competition.toml. No score goes to the log."""
    try:
        with crashes_hidden():
            _score_folders(input_folder, output_folder, splits, output_is_hidden)
    except InputError as error:
        with spelled(as_argument):
            click.echo(error.for_terminal(), err=True)
        sys.exit(error.exit_status)


if __name__ == "__main__":
    main()
