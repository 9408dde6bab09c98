"""`COCOeval.eval`, the dict of arrays that `accumulate` leaves."""

import datetime
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from detmap.compat.lazy_dicts import filled_at_first_use
from detmap.matching.matches import Matches
from detmap.metrics.accumulate import full_arrays


class WholeEval(dict[str, Any]):
    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


@filled_at_first_use
class EvalWithoutScores(WholeEval):
    """Writing `scores` is a fifth of a small evaluation, and few clients read them."""

    def __init__(self, items: dict[str, Any], scores: Callable[[], Any]) -> None:
        super().__init__(items)
        self._scores = scores

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, key: str) -> Any:
        return self.get(key) if key == "scores" else super().__getitem__(key)

    def _items_left(self) -> dict[str, Any]:
        return {"scores": vars(self).pop("_scores")()}


def eval_dict(params: Any, arrays: tuple[np.ndarray, ...]) -> dict[str, Any]:
    return {
        "params": params,
        "counts": list(arrays[0].shape),
        "date": datetime.datetime.now().strftime("%Y-%m-%d %H:%M:%S"),
        **dict(zip(("precision", "recall", "scores"), arrays, strict=True)),
    }


def eval_of_matches(params: Any, matches: Matches) -> dict[str, Any]:
    arrays = partial(full_arrays, matches, matches.scene.scored_classes, undefined=-1)
    return EvalWithoutScores(eval_dict(params, arrays()), lambda: arrays(with_scores=True)[2])
