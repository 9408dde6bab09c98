"""Exact, fast mAP for object detection."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from detmap import compat as compat
    from detmap import leaderboard as leaderboard
    from detmap import plots as plots
    from detmap import recipes as recipes
    from detmap import report as report
    from detmap import torchmetrics as torchmetrics
    from detmap.api.comparing import compare as compare
    from detmap.api.evaluation import evaluate as evaluate
    from detmap.api.evaluation import load_ground_truth as load_ground_truth
    from detmap.api.explaining import explain as explain
    from detmap.api.ranking import rank as rank
    from detmap.api.sharding import evaluate_shards as evaluate_shards
    from detmap.base.errors import InputError as InputError
    from detmap.data.detections import Detections as Detections
    from detmap.data.ground_truth import GroundTruth as GroundTruth
    from detmap.geometry.boxes import box_iou as box_iou
    from detmap.metrics.classifier import classification as classification
    from detmap.results.result import Result as Result
    from detmap.stream.evaluator import Evaluator as Evaluator

__version__ = "0.1.0"

# Nothing is imported until it is used.
_HOMES = {
    "Detections": "data.detections",
    "Evaluator": "stream.evaluator",
    "GroundTruth": "data.ground_truth",
    "InputError": "base.errors",
    "Result": "results.result",
    "box_iou": "geometry.boxes",
    "classification": "metrics.classifier",
    "compare": "api.comparing",
    "evaluate": "api.evaluation",
    "evaluate_shards": "api.sharding",
    "explain": "api.explaining",
    "load_ground_truth": "api.evaluation",
    "rank": "api.ranking",
}
_MODULES = ("compat", "leaderboard", "plots", "recipes", "report", "torchmetrics")
__all__ = list(_HOMES)

if not TYPE_CHECKING:  # or a type checker would pass any misspelt name

    def __getattr__(name: str) -> object:
        if name in _MODULES:
            return importlib.import_module(f"detmap.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'detmap' has no attribute {name!r}")
        return getattr(importlib.import_module(f"detmap.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
