"""The way in which training scripts use pycocotools: a few images at a time, joined through `evalImgs`."""

import copy

import numpy as np


def read_after_evaluate(evaluation):
    evaluation.evaluate()
    return evaluation.evalImgs


def step_by_hand(evaluation):
    """What torchvision's and DETR's references do in place of `evaluate`."""
    params = evaluation.params
    params.imgIds, params.catIds = list(np.unique(params.imgIds)), list(np.unique(params.catIds))
    evaluation._prepare()
    measure = evaluation.computeOks if params.iouType == "keypoints" else evaluation.computeIoU
    evaluation.ious = {(image, label): measure(image, label) for image in params.imgIds for label in params.catIds}
    evaluation._paramsEval = copy.deepcopy(params)
    return [
        evaluation.evaluateImg(image, label, size, params.maxDets[-1])
        for label in params.catIds
        for size in params.areaRng
        for image in params.imgIds
    ]


def graded(evaluation, found, batches, per_batch=read_after_evaluate):
    """The images in the order met, and their entries by [class, size range, image]."""
    truth, images, grids = evaluation.cocoGt, [], []
    for batch in batches:
        rows = [copy.deepcopy(row) for row in found if row["image_id"] in batch]
        evaluation.cocoDt = truth.loadRes(rows) if rows else type(truth)()
        evaluation.params.imgIds = list(np.unique(batch))
        grids.append(np.asarray(per_batch(evaluation)).reshape(-1, len(evaluation.params.areaRng), len(batch)))
        images += sorted(batch)
    return images, np.concatenate(grids, 2)


def assign(evaluation, images, grid):
    """Each image counts once."""
    images, first = np.unique(images, return_index=True)
    evaluation.evalImgs, evaluation.params.imgIds = list(grid[..., first].flatten()), list(images)
    evaluation._paramsEval = copy.deepcopy(evaluation.params)
    return evaluation
