"""`detmap score` and `detmap validate`."""

import click

from detmap.cli.shared import json_option, show


@click.command("score")
@click.argument("competition", metavar="COMPETITION.toml")
@click.argument("submission")
@click.option("--out", metavar="DIR", help="Write scores.json, scores.txt and provenance.json here.")
@click.option(
    "--split", "splits", multiple=True, metavar="NAME", help="public (the default) or private; may be repeated."
)
@json_option
def score_command(competition: str, submission: str, out: str | None, splits: tuple[str, ...], as_json: bool) -> None:
    """Score a competition's submission.

    The exit status is 2 for a participant's mistake and 3 for an organiser's.
    """
    from detmap.leaderboard.scoring import clear_outputs, score

    if out is not None:
        clear_outputs(out, keep=(competition, submission))
    scores = score(competition, submission, splits=splits)
    if out is not None:
        scores.write(out)
    show(scores, as_json)


@click.command("validate")
@click.argument("competition", metavar="COMPETITION.toml")
@click.argument("submission", required=False)
def validate_command(competition: str, submission: str | None) -> None:
    """Check a submission without the labels, or with none the competition itself."""
    from detmap.leaderboard import validate

    click.echo(validate(competition, submission))
