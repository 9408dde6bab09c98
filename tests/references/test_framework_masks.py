"""Masks in other libraries' own objects, and torchmetrics' figures for them."""

import numpy as np
import pytest
import supervision
import torch
import torchmetrics.detection
from supervision.detection.shapes.compact_mask import CompactMask
from ultralytics.engine.results import Results

import detmap
from detmap.torchmetrics import MeanAveragePrecision
from support.mask_images import mask_images
from support.scenes import same_figures


@pytest.mark.parametrize("iou_type", ["segm", ("bbox", "segm")], ids=str)
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_wrapper_equals_torchmetrics(iou_type, seed):
    options = {"box_format": "xywh", "iou_type": iou_type, "class_metrics": True, "extended_summary": True}
    if seed >= 2:
        options |= {"average": "micro", "class_metrics": seed == 2}
    theirs = torchmetrics.detection.MeanAveragePrecision(**options)
    ours = MeanAveragePrecision(**options, iou_thresholds=theirs.iou_thresholds, rec_thresholds=theirs.rec_thresholds)
    sides = [
        [{key: torch.tensor(value) for key, value in image.items()} for image in side] for side in mask_images(seed)
    ]
    sides[0][1]["labels"][0] = 1 + 3 * seed  # a class that only an image without objects has
    for metric in (ours, theirs):
        metric.update(*sides)
    figures, expected = ours.compute(), theirs.compute()
    assert figures.keys() == expected.keys()
    for key in expected:
        if not key.endswith("ious"):
            torch.testing.assert_close(figures[key], expected[key], rtol=0, atol=0, msg=key)


def as_supervision(image, corners):
    return supervision.Detections(corners, image["masks"], image["scores"], image["labels"])


def as_compact(image, corners):
    height, width = size = image["masks"].shape[1:]
    crops = np.tile([0, 0, width - 1, height - 1], (len(corners), 1))
    return as_supervision(image | {"masks": CompactMask.from_dense(image["masks"], crops, size)}, corners)


def as_ultralytics(image, corners):
    boxes = torch.tensor(np.column_stack([corners, image["scores"], image["labels"]]))
    masks = torch.tensor(image["masks"]).byte() if len(boxes) else None
    return Results(np.zeros((*image["masks"].shape[1:], 3), np.uint8), "", {}, boxes=boxes, masks=masks)


@pytest.mark.parametrize("convert", [as_supervision, as_compact, as_ultralytics])
def test_other_libraries_objects(convert):
    predictions, targets = mask_images(5)
    objects = [
        convert(image, image["boxes"] + np.pad(image["boxes"][:, :2], ((0, 0), (2, 0)))) for image in predictions
    ]
    evaluators = [detmap.Evaluator("xywh", geometry="mask") for _ in range(2)]
    for evaluator, side in zip(evaluators, (predictions, objects), strict=True):
        evaluator.update(side, targets)
    assert same_figures(*(evaluator.compute() for evaluator in evaluators))
