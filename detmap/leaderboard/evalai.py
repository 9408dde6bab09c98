"""The evaluation script's answer for EvalAI."""

from collections.abc import Mapping
from typing import Any

from detmap.base.hints import FilePath
from detmap.leaderboard.scoring import score


def evaluate(
    competition: FilePath, truth_path: FilePath, submission_path: FilePath, splits: Mapping[str, str]
) -> dict[str, Any]:
    """`splits` maps this phase's dataset split codenames to `public`, `private` or, without splits, `all`.

    What the participant is shown, `submission_result`, never holds the private split.
    """
    scores = score(competition, submission_path, splits=list(dict.fromkeys(splits.values())), truth=truth_path)
    result = [{codename: scores.figures[split]} for codename, split in splits.items()]
    visible = {codename: scores.figures[split] for codename, split in splits.items() if split != "private"}
    answer: dict[str, Any] = {"result": result, "submission_result": {"scores": visible, **scores.provenance}}
    if any(scores.intervals.values()):
        # EvalAI draws one error bar for each column, so the wider side stands for both.
        answer["error"] = [
            {
                codename: dict.fromkeys(scores.figures[split], 0.0)
                | {
                    metric: max(value - low, high - value)
                    for metric, (value, low, high) in scores.intervals[split].items()
                }
            }
            for codename, split in splits.items()
        ]
    return answer
