"""Drive another project's evaluator, unedited, and print its figures as JSON on the last line.

python clients.py CLIENT FOLDER [CHECKOUT], where FOLDER is as in test_installed_clients.py.
"""

import json
import os
import sys
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import pycocotools
import torch
from pycocotools import mask as masks
from pycocotools.coco import COCO


def images_of(folder, scene):
    """Each image's entry, with its objects and its detections as tensors."""
    truth = COCO(str(folder / scene / "truth.json"))
    found = json.loads((folder / scene / "found.json").read_text())

    def tensors(rows, image):
        boxes = torch.tensor([row["bbox"] for row in rows]).reshape(-1, 4)
        boxes[:, 2:] += boxes[:, :2]
        columns = {"boxes": boxes, "labels": torch.tensor([row["category_id"] for row in rows], dtype=torch.int64)}
        columns["scores"] = torch.tensor([row.get("score", 1.0) for row in rows])
        if scene == "poses":
            return columns | {"keypoints": torch.tensor([row["keypoints"] for row in rows]).reshape(-1, 17, 3)}
        pixels = np.array([truth.annToMask(row) for row in rows], bool).reshape(-1, image["height"], image["width"])
        return columns | {"masks": torch.from_numpy(pixels)}

    return [
        (image, tensors(truth.imgToAnns[key], image), tensors([row for row in found if row["image_id"] == key], image))
        for key, image in truth.imgs.items()
    ]


def batch_by_batch(evaluator_class, truth, images, iou_types):
    evaluator = evaluator_class(truth, iou_types)
    images = images[int(os.environ.get("RANK", 0)) :: int(os.environ.get("WORLD_SIZE", 1))]
    for start in range(0, len(images), 2):
        evaluator.update(
            {
                image["id"]: found | ({"masks": found["masks"][:, None].float()} if "masks" in found else {})
                for image, _, found in images[start : start + 2]
            }
        )
    evaluator.synchronize_between_processes()
    evaluator.accumulate()
    evaluator.summarize()
    return {kind: evaluation.stats.tolist() for kind, evaluation in evaluator.coco_eval.items()}


def all_kinds(evaluator_class, folder):
    figures = {}
    for scene, iou_types in (("masks", ["bbox", "segm"]), ("poses", ["keypoints"])):
        truth = COCO(str(folder / scene / "truth.json"))
        figures |= batch_by_batch(evaluator_class, truth, images_of(folder, scene), iou_types)
    return figures


def torchvision_references(folder):
    import coco_utils
    from coco_eval import CocoEvaluator

    # A dataset of tensors is turned into COCO's dicts, as in the fine-tuning tutorial.
    images = images_of(folder, "masks")
    dataset = []
    for image, objects, _ in images:
        areas = objects["masks"].sum((1, 2))
        target = objects | {"image_id": image["id"], "area": areas, "iscrowd": torch.zeros_like(areas)}
        dataset.append((torch.zeros(3, image["height"], image["width"]), target | {"masks": target["masks"].byte()}))
    if ".item()" in Path(coco_utils.__file__).read_text():  # older versions take the id as a tensor
        dataset = [(pixels, target | {"image_id": torch.tensor(target["image_id"])}) for pixels, target in dataset]
    converted = batch_by_batch(CocoEvaluator, coco_utils.get_coco_api_from_dataset(dataset), images, ["bbox", "segm"])
    return all_kinds(CocoEvaluator, folder) | {"converted": converted}


def detr(folder):
    from datasets.coco import CocoDetection
    from datasets.coco_eval import CocoEvaluator

    dataset = CocoDetection(folder / "masks", folder / "masks/truth.json", None, return_masks=True)
    return all_kinds(CocoEvaluator, folder) | {"pixels": [target["masks"].sum().item() for _, target in dataset]}


def mask_areas(sample):
    return [masks.area.__module__.split(".")[0] == home(), sample[1]["masks"].sum((1, 2)).tolist()]


def coco_detection(folder):
    from torchvision import datasets

    plain = datasets.CocoDetection(folder / "masks", str(folder / "masks/truth.json"))
    dataset = datasets.wrap_dataset_for_transforms_v2(plain, target_keys=["masks"])
    options = {"batch_size": None, "num_workers": 1, "collate_fn": mask_areas}
    return {
        method: list(torch.utils.data.DataLoader(dataset, multiprocessing_context=method, **options))
        for method in ("fork", "spawn")
    }


def torchmetrics_metric(folder):
    from torchmetrics.detection import MeanAveragePrecision

    _, targets, predictions = zip(*images_of(folder, "masks"), strict=True)
    figures = {}
    for average in ("macro", "micro"):
        metric = MeanAveragePrecision(
            iou_type=("bbox", "segm"), class_metrics=True, extended_summary=True, average=average
        )
        metric.update(list(predictions), list(targets))
        figures[average] = {
            name: {"{} {}".format(*pair): np.asarray(table).tolist() for pair, table in value.items()}
            if isinstance(value, dict)
            else value.tolist()
            for name, value in metric.compute().items()
        }
    return figures


def mmdetection(folder):
    sys.modules["mmcv._ext"] = MagicMock(
        __spec__=sys.__spec__
    )  # mmcv-lite lacks the compiled layers, which no metric calls
    from mmdet.evaluation import CocoMetric, LVISMetric

    figures, images = {}, images_of(folder, "masks")
    for name, metric_class, scene, options in (
        ("coco", CocoMetric, "masks", {"metric": ["bbox", "segm"], "classwise": True}),
        ("proposals", CocoMetric, "masks", {"metric": ["proposal"]}),
        ("lvis", LVISMetric, "lvis", {"metric": ["bbox", "segm"]}),
    ):
        metric = metric_class(str(folder / scene / "truth.json"), **options)
        metric.dataset_meta = {"classes": ["kind 1x", "kind 2x"]}
        for image, _, found in images:
            instances = found | {"bboxes": found["boxes"], "labels": found["labels"] - 1}
            shape = image["height"], image["width"]
            metric.process({}, [{"img_id": image["id"], "ori_shape": shape, "pred_instances": instances}])
        figures[name] = metric.evaluate(len(images))
    return figures


def detectron2(folder):
    from detectron2.data import MetadataCatalog
    from detectron2.data.datasets import load_coco_json
    from detectron2.evaluation import COCOEvaluator, LVISEvaluator
    from detectron2.structures import Boxes, Instances

    figures = {}
    for scene, evaluator_class in (("masks", COCOEvaluator), ("poses", COCOEvaluator), ("lvis", LVISEvaluator)):
        MetadataCatalog.get(scene).json_file = path = str(folder / scene / "truth.json")
        load_coco_json(path, str(folder), scene)
        options = {} if scene == "lvis" else {"use_fast_impl": False}
        evaluator = evaluator_class(scene, distributed=False, output_dir=str(folder / "out"), **options)
        evaluator.reset()
        for image, _, found in images_of(folder, scene):
            fields = {f"pred_{key}": found[key] for key in ("masks", "keypoints") if key in found}
            fields |= {"pred_boxes": Boxes(found["boxes"]), "pred_classes": found["labels"] - 1}
            instances = Instances((image["height"], image["width"]), scores=found["scores"], **fields)
            evaluator.process([{"image_id": image["id"]}], [{"instances": instances}])
        figures[scene] = evaluator.evaluate()
    return figures


def home():
    return "detmap" if "installing" in pycocotools.__file__ else "pycocotools"


if __name__ == "__main__":
    np.float = float  # the lvis package still uses it
    client, folder, *checkout = sys.argv[1:]
    sys.path[:0] = checkout
    if "RANK" in os.environ:
        torch.distributed.init_process_group("gloo")
    figures = globals()[client](Path(folder))
    if os.environ.get("RANK", "0") == "0":
        print("\n" + json.dumps([home(), figures], default=float))
