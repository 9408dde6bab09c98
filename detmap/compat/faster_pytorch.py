"""`faster_coco_eval.utils.pytorch`."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
import torchvision

from detmap.base.errors import InputError, shown
from detmap.compat import mask
from detmap.compat.cocoeval import IouType
from detmap.compat.faster_coco import FasterCOCO
from detmap.compat.faster_coco_eval import init_as_pycocotools
from detmap.compat.faster_eval_api import COCOeval_faster, Ranges
from detmap.compat.per_image import Fields

Predictions = Mapping[Any, Mapping[str, torch.Tensor]]  # by image id


class FasterCocoDetection(torchvision.datasets.CocoDetection):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        init_as_pycocotools()
        super().__init__(*arguments, **options)


def _boxes(corners: torch.Tensor) -> list[Any]:
    return torch.cat([corners[:, :2], corners[:, 2:] - corners[:, :2]], dim=1).tolist()


def _masks(probabilities: torch.Tensor) -> list[Any]:
    rles: Any = mask.encode((probabilities[:, 0] > 0.5).cpu().numpy().transpose(1, 2, 0))
    return [rle | {"counts": rle["counts"].decode()} for rle in rles]


def _poses(points: torch.Tensor) -> list[Any]:
    return points.flatten(1).tolist()


# For each iouType: its key in a prediction, its key in a result, and the way from one to the other.
_SHAPES = {
    "bbox": ("boxes", "bbox", _boxes),
    "segm": ("masks", "segmentation", _masks),
    "keypoints": ("keypoints", "keypoints", _poses),
}


def _from_all_ranks(own: list[Any]) -> list[Any]:
    if not torch.distributed.is_initialized():
        return own
    parts: list[Any] = [None] * torch.distributed.get_world_size()
    torch.distributed.all_gather_object(parts, own)
    return [item for part in parts for item in part]


class FasterCocoEvaluator:
    """Scores a validation loop batch by batch, on one process or on several."""

    def __init__(
        self, coco_gt: FasterCOCO, iou_types: Sequence[IouType], lvis_style: bool = False, ranges: Ranges | None = None
    ) -> None:
        self.coco_gt, self.iou_types = copy.deepcopy(coco_gt), iou_types
        self.lvis_style, self.ranges = lvis_style, ranges
        self.stats_as_dict: dict[str, Any] = {kind: [] for kind in iou_types}
        FasterCocoEvaluator.cleanup(self)

    def cleanup(self) -> None:
        """Forget the batches, for the next epoch."""
        options: dict[str, Any] = {"ranges": self.ranges, "lvis_style": self.lvis_style, "print_function": print}
        self.coco_eval = {
            kind: COCOeval_faster(self.coco_gt, iouType=kind, separate_eval=True, **options) for kind in self.iou_types
        }
        self.img_ids: list[Any] = []
        self.eval_imgs: dict[str, list[np.ndarray]] = {kind: [] for kind in self.iou_types}

    def prepare(self, predictions: Predictions, iou_type: str) -> list[Fields]:
        """A batch as COCO results."""
        if iou_type not in _SHAPES:
            raise InputError(f"iou_types holds {shown(iou_type)}. Choose from {', '.join(_SHAPES)}.")
        source, key, converted = _SHAPES[iou_type]
        return [
            {"image_id": image, "category_id": int(label), key: shape, "score": score}
            for image, found in predictions.items()
            if found
            for label, shape, score in zip(
                found["labels"].tolist(), converted(found[source]), found["scores"].tolist(), strict=True
            )
        ]

    def update(self, predictions: Predictions) -> None:
        for kind, evaluation in self.coco_eval.items():
            evaluation.cocoDt = FasterCOCO.loadRes(self.coco_gt, self.prepare(predictions, kind))
            evaluation.params.imgIds = list(predictions)
            evaluation.evaluate()
            entries, params = evaluation._evalImgs_cpp, evaluation.params
            shape = len(params.catIds), len(params.areaRng), len(params.imgIds)
            self.eval_imgs[kind].append(np.fromiter(entries, object, len(entries)).reshape(shape))
        self.img_ids += sorted(predictions)

    def synchronize_between_processes(self) -> None:
        """An image that was seen twice counts as it was first seen."""
        images, firsts = np.unique(_from_all_ranks(self.img_ids), return_index=True)
        for kind, evaluation in self.coco_eval.items():
            grid = np.concatenate(_from_all_ranks(self.eval_imgs[kind]), axis=2)
            evaluation._evalImgs_cpp, evaluation.params.imgIds = grid[..., firsts].ravel().tolist(), images.tolist()
            evaluation._paramsEval = copy.deepcopy(evaluation.params)

    def accumulate(self) -> None:
        for evaluation in self.coco_eval.values():
            evaluation.accumulate()

    def summarize(self) -> None:
        for kind, evaluation in self.coco_eval.items():
            print("IoU metric:", kind)
            evaluation.summarize()
            self.stats_as_dict[kind] = evaluation.stats_as_dict
