"""Exact, fast mAP for object detection."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from detmap.data.boxes import box_iou
    from detmap.data.detections import Detections
    from detmap.data.ground_truth import GroundTruth
    from detmap.errors import InputError
    from detmap.evaluation import evaluate
    from detmap.formats.recognise import load_ground_truth
    from detmap.result import Result

__version__ = "0.1.0"
__all__ = ["Detections", "GroundTruth", "InputError", "Result", "box_iou", "evaluate", "load_ground_truth"]

# Nothing is imported until it is used.
_HOMES = {
    "Detections": "data.detections",
    "GroundTruth": "data.ground_truth",
    "InputError": "errors",
    "Result": "result",
    "box_iou": "data.boxes",
    "evaluate": "evaluation",
    "load_ground_truth": "formats.recognise",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'detmap' has no attribute {name!r}")
    return getattr(importlib.import_module(f"detmap.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
