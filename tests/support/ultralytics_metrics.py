"""Ultralytics' own matching and AP code, called on a scene."""

from types import SimpleNamespace

import numpy as np
import torch
from ultralytics.engine.validator import BaseValidator
from ultralytics.utils.metrics import ap_per_class, box_iou


def as_tensors(array):
    return torch.as_tensor(array, dtype=torch.float32)


def figures(predictions, targets):
    """From per-image dicts of float32 tensors with xyxy boxes."""
    validator = SimpleNamespace(iouv=torch.linspace(0.5, 0.95, 10))
    correct = [
        BaseValidator.match_predictions(
            validator, found["labels"], target["labels"], box_iou(target["boxes"], found["boxes"])
        )
        if len(found["labels"]) and len(target["labels"])
        else torch.zeros(len(found["labels"]), 10, dtype=torch.bool)
        for found, target in zip(predictions, targets, strict=True)
    ]
    columns = [
        torch.cat([image[key] for image in side]).numpy()
        for side, key in ((predictions, "scores"), (predictions, "labels"), (targets, "labels"))
    ]
    return figures_of_matches(torch.cat(correct).numpy(), *columns)


def figures_of_matches(correct, scores, predicted_classes, true_classes):
    _, _, precision, recall, _, ap, *_ = ap_per_class(correct, scores, predicted_classes, true_classes)
    values = ap, ap[:, 0], ap[:, 5], precision, recall
    return dict(zip(("AP", "AP50", "AP75", "P", "R"), map(np.mean, values), strict=True))
