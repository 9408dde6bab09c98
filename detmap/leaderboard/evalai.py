"""The evaluation script's answer for EvalAI."""

from collections.abc import Mapping
from typing import Any

from detmap.base.hints import FilePath
from detmap.leaderboard.competition import Competition, load_competition
from detmap.leaderboard.crashes import crashes_hidden
from detmap.leaderboard.scoring import Scores, score


def leaderboard_columns(competition: Competition) -> list[str]:
    """The first one ranks. Bounds are columns too, since a remote worker cannot send error bars."""
    ends = ("_low", "_high") if competition.intervals else ()
    return [*competition.metrics, *(metric + end for metric in competition.metrics for end in ends)]


def leaderboard_row(scores: Scores, split: str) -> dict[str, float]:
    row = dict(scores.figures[split])
    for metric, (_, low, high) in scores.intervals[split].items():
        row |= {f"{metric}_low": low, f"{metric}_high": high}
    return row


def _error_bars(competition: Competition, scores: Scores, split: str) -> dict[str, float]:
    """The leaderboard's page fails if one column of one row has none. A bar has one length: the wider side's."""
    lengths = {metric: max(value - low, high - value) for metric, (value, low, high) in scores.intervals[split].items()}
    return {f"error_{column}": lengths.get(column, 0.0) for column in leaderboard_columns(competition)}


def evaluate(
    competition: FilePath, truth_path: FilePath, submission_path: FilePath, splits: Mapping[str, str]
) -> dict[str, Any]:
    """`splits` maps this phase's dataset split codenames to `public`, `private` or, without splits, `all`.

    What the participant is shown, `submission_result`, never holds the private split.
    """
    with crashes_hidden():
        rules = load_competition(competition)
        scores = score(rules, submission_path, splits=list(dict.fromkeys(splits.values())), truth=truth_path)
    rows = {codename: leaderboard_row(scores, split) for codename, split in splits.items()}
    visible = {codename: row for codename, row in rows.items() if splits[codename] != "private"}
    answer: dict[str, Any] = {
        "result": [{codename: row} for codename, row in rows.items()],
        "submission_result": {"scores": visible, **scores.provenance},
    }
    if rules.intervals:
        answer["error"] = [{codename: _error_bars(rules, scores, split)} for codename, split in splits.items()]
    return answer
