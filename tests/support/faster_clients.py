"""Run clients of faster-coco-eval, unedited, on the real package and on detmap, and compare their figures.

PYTHONPATH=tests python -m support.faster_clients dfine PATH/D-FINE
PYTHONPATH=tests python -m support.faster_clients rtdetr PATH/RT-DETR/rtdetrv2_pytorch
"""

import copy
import importlib
import importlib.util
import json
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path
from types import ModuleType, SimpleNamespace

import numpy as np
import torch
from PIL import Image

from support import posed, scenes

KINDS = ("bbox", "segm", "keypoints")


def scene(kind, seed=0):
    """Boxes with crowds; the same with triangles in them; or poses."""
    if kind == "keypoints":
        truth, found = posed.scene(seed)
        return truth, [row | {"bbox": [10, 10, 40 + 90 * row["score"], 70]} for row in found]
    truth, found = scenes.natural(seed, crowds=0.1, whole=True)
    for row in (*truth["annotations"], *found) if kind == "segm" else ():
        x, y, width, height = row["bbox"]
        row["segmentation"] = [[x, y, x + width, y, x, y + height]]
    return truth, found


def federated(truth, seed=0):
    random = np.random.default_rng(seed)
    for place, category in enumerate(truth["categories"]):
        category["frequency"] = "rcf"[place % 3]
    for image in truth["images"]:
        for key in ("neg_category_ids", "not_exhaustive_category_ids"):
            image[key] = [category["id"] for category in truth["categories"] if random.random() < 0.4]
    return truth


def with_run_lengths(coco, rows):
    rles = (coco.annToRLE(row) if "segmentation" in row else None for row in rows)
    return [
        row | {"segmentation": rle | {"counts": rle["counts"].decode()}} if rle else row
        for row, rle in zip(rows, rles, strict=True)
    ]


def tensors(coco, rows, image, kind):
    own, size = [row for row in rows if row["image_id"] == image], coco.imgs[image]
    entry = {
        "boxes": torch.tensor([scenes.corners(row["bbox"]) for row in own], dtype=torch.float32).reshape(-1, 4),
        "labels": torch.tensor([row["category_id"] for row in own], dtype=torch.int64),
        "scores": torch.tensor([row.get("score", 1.0) for row in own]),
    }
    if kind == "segm":
        masks = np.reshape([coco.annToMask(row) for row in own], (-1, 1, size["height"], size["width"]))
        entry["masks"] = torch.tensor(masks)
    if kind == "keypoints":
        entry["keypoints"] = torch.tensor([row["keypoints"] for row in own]).reshape(-1, 17, 3)
    return entry


def loop(build):
    """DETR's validation loop, with the images out of order."""
    from faster_coco_eval import COCO

    figures = {}
    for kind in KINDS:
        truth, found = scene(kind)
        coco = COCO(truth)
        evaluator = build(coco, [kind])
        for batch in np.array_split(np.random.default_rng(0).permutation(coco.getImgIds()), 3):
            evaluator.update({image: tensors(coco, found, image, kind) for image in batch.tolist()})
        evaluator.synchronize_between_processes()
        evaluator.accumulate()
        evaluator.summarize()
        figures[kind] = evaluator.coco_eval[kind].stats
    return figures


def bare_packages(root, *names):
    """Leave out these packages' __init__.py, which import models and their dependencies."""
    for name in names:
        sys.modules[name] = package = ModuleType(name)
        package.__path__ = [str(Path(root, *name.split(".")))]


def detr_fork(checkout):
    bare_packages(checkout, "src", "src.core", "src.misc", "src.data", "src.data.dataset")
    sys.modules["src.core"].register = importlib.import_module("src.core.workspace").register
    sys.modules["src.data"].DataLoader = torch.utils.data.DataLoader
    return importlib.import_module("src.data.dataset.coco_eval").CocoEvaluator


def detr_fork_figures(checkout):
    figures = loop(detr_fork(checkout))
    truth, _ = scene("segm")
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "truth.json")).write_text(json.dumps(truth))
        Image.new("RGB", (640, 480)).save(Path(folder, truth["images"][0]["file_name"]))
        module = importlib.import_module("src.data.dataset.coco_dataset")
        target = module.CocoDetection(folder, str(path), None, return_masks=True)[0][1]
    return figures | {key: target[key].numpy() for key in ("boxes", "labels", "masks")}


def rfdetr():
    bare_packages(Path(importlib.util.find_spec("rfdetr").origin).parents[1], "rfdetr")
    evaluator = importlib.import_module("rfdetr.evaluation.coco_eval").CocoEvaluator
    return {cap: loop(lambda coco, kinds, cap=cap: evaluator(coco, kinds, max_dets=cap)) for cap in (100, 500)}


def ultralytics():
    from faster_coco_eval import COCO
    from ultralytics.models.yolo.detect import DetectionValidator

    figures = {}
    for kind, is_lvis in [*((kind, False) for kind in KINDS), ("bbox", True), ("segm", True)]:
        truth, found = scene(kind)
        found = with_run_lengths(COCO(truth), found)
        validator = SimpleNamespace(
            args=SimpleNamespace(save_json=True),
            dataloader=SimpleNamespace(dataset=SimpleNamespace(im_files=[f"{image}.jpg" for image in range(1, 5)])),
            jdict=found,
            gdict=None,
            is_coco=not is_lvis,
            is_lvis=is_lvis,
            training=False,
        )
        with tempfile.TemporaryDirectory() as folder:
            paths = Path(folder, "found.json"), Path(folder, "truth.json")
            for path, content in zip(paths, (found, federated(truth) if is_lvis else truth), strict=True):
                path.write_text(json.dumps(content))
            stats = DetectionValidator.coco_evaluate(validator, {}, *paths, ["bbox", kind], ["Box", "Shape"])
        assert "metrics/mAP50(S)" in stats  # it only logs a failure
        figures[kind, is_lvis] = stats
    return figures


def torchmetrics():
    from faster_coco_eval import COCO
    from torchmetrics.detection import MeanAveragePrecision

    truth, found = scene("segm")
    coco, figures = COCO(truth), {}
    sides = [[tensors(coco, rows, image, "segm") for image in range(1, 6)] for rows in (found, truth["annotations"])]
    sides = [[entry | {"masks": entry["masks"][:, 0] > 0} for entry in side] for side in sides]
    for options in (
        {"iou_type": ("bbox", "segm"), "class_metrics": True},
        {"max_detection_thresholds": [1, 2, 300], "extended_summary": True},
        {"average": "micro", "iou_thresholds": [0.3, 0.5]},
    ):
        metric = MeanAveragePrecision(backend="faster_coco_eval", **options)
        metric.update(*sides)
        figures[str(options)] = metric.compute()
    return figures


def summary(kind, truth, found, params, **options):
    from faster_coco_eval import COCO, COCOeval_faster

    lines, coco = [], COCO(truth, use_deepcopy=True)
    results = coco.loadRes(copy.deepcopy(with_run_lengths(coco, found)), min_score=0.1)
    evaluation = COCOeval_faster(coco, results, kind, print_function=lines.append, **options)
    vars(evaluation.params).update(params)
    evaluation.run()
    arrays = {key: evaluation.eval[key] for key in ("precision", "recall")}
    text = "\n".join(line for line in lines if line.startswith(" Average"))
    return arrays | {"text": text, "stats": evaluation.stats, "named": evaluation.stats_as_dict}


def library():
    import faster_coco_eval
    from faster_coco_eval.utils.pytorch import FasterCocoEvaluator

    ranges = {"tiny": [0, 3000], "other": [3000, 1e10]}
    figures = {"loop": loop(lambda coco, kinds: FasterCocoEvaluator(coco, kinds, ranges=ranges))}
    for seed in range(3):
        for kind in (*KINDS, "boundary"):
            truth, found = scene("segm" if kind == "boundary" else kind, seed)
            for caps in ([1, 10, 100], [2], [1, 3, 50, 300]):
                for options in ({}, {"ranges": ranges, "separate_eval": True}, {"lvis_style": True}):
                    key = seed, kind, str(caps), str(options)
                    figures[key] = summary(kind, federated(truth, seed), found, {"maxDets": caps}, **options)
        figures[seed, "sigmas"] = summary("keypoints", *posed.scene(seed, points=3), {}, kpt_oks_sigmas=[0.1] * 3)
    faster_coco_eval.init_as_pycocotools()
    from pycocotools.cocoeval import COCOeval

    return figures | {"pycocotools": issubclass(COCOeval, faster_coco_eval.COCOeval_faster)}


CLIENTS = {client.__name__: client for client in (library, rfdetr, torchmetrics, ultralytics)}
CLIENTS |= {"dfine": detr_fork_figures, "rtdetr": detr_fork_figures}


def assert_same(ours, theirs, place=()):
    if isinstance(theirs, dict):
        assert set(ours) == set(theirs), place
        for key in theirs:
            assert_same(ours[key], theirs[key], (*place, key))
    elif isinstance(theirs, str):
        assert ours == theirs, (place, ours, theirs)
    else:
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-12, err_msg=str(place))


def record(path, client, *arguments):
    import faster_coco_eval

    Path(path).write_bytes(pickle.dumps((faster_coco_eval.COCO.__module__, CLIENTS[client](*arguments))))


def compare(*client):
    runs = []
    with tempfile.TemporaryDirectory() as folder:
        for start in ("import detmap.compat; detmap.compat.install()", "pass"):
            program = f"{start}; import sys; from support.faster_clients import record; record(*sys.argv[1:])"
            command = [sys.executable, "-c", program, path := Path(folder, "figures"), *client]
            subprocess.run(command, check=True, cwd=Path(__file__).parents[1], stdout=subprocess.DEVNULL)
            runs.append(pickle.loads(path.read_bytes()))
    assert [home.split(".")[0] for home, _ in runs] == ["detmap", "faster_coco_eval"]
    assert_same(*(figures for _, figures in runs))


if __name__ == "__main__":
    compare(sys.argv[1], *(Path(checkout).resolve() for checkout in sys.argv[2:]))
    print("The figures are the same.")
