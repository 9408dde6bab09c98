"""Exact, fast mAP for object detection."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from detmap.api.comparing import compare as compare
    from detmap.api.evaluation import evaluate as evaluate
    from detmap.api.explaining import explain as explain
    from detmap.api.ranking import rank as rank
    from detmap.base.errors import InputError as InputError
    from detmap.data.box_formats import box_iou as box_iou
    from detmap.data.detections import Detections as Detections
    from detmap.data.ground_truth import GroundTruth as GroundTruth
    from detmap.formats.recognise import load_ground_truth as load_ground_truth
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
    "box_iou": "data.box_formats",
    "classification": "metrics.classifier",
    "compare": "api.comparing",
    "evaluate": "api.evaluation",
    "explain": "api.explaining",
    "load_ground_truth": "formats.recognise",
    "rank": "api.ranking",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'detmap' has no attribute {name!r}")
    return getattr(importlib.import_module(f"detmap.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
