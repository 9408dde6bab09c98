"""Time the features that have no entry in the race, each beside its baseline.

    python features.py FOLDER NAME

FOLDER comes from workloads.py. Prints rows of [what, seconds, baseline, its seconds] as JSON.
"""

import contextlib
import copy
import io
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import race
from timing import best_time

import detmap
from detmap.protocols.catalogue import PROTOCOLS

DETMAP = Path(sys.executable).with_name("detmap")


def seconds(call, **options):
    return best_time(call, **options)[0]


def files(folder):
    return folder / "gt.json", folder / "pred.json"


def from_arrays(folder, **options):
    truth, data = detmap.load_ground_truth(folder / "gt.json"), race.arrays(folder)
    return lambda: detmap.evaluate(truth, race.detections(data), **options)


def write_yolo(folder):
    from PIL import Image

    data, picture = race.arrays(folder), io.BytesIO()
    Image.new("RGB", (640, 480)).save(picture, "JPEG")
    for side, part in (("gt", "labels/val"), ("dt", "predict")):
        boxes = data[f"{side}_box"]
        centred = np.hstack([boxes[:, :2] + boxes[:, 2:] / 2, boxes[:, 2:]]) / [640, 480, 640, 480]
        table = np.column_stack([data[f"{side}_class"] - 1, centred, *[data["dt_score"]] * (side == "dt")])
        lines = {image: [] for image in data["image_ids"].tolist()}
        for image, row in zip(data[f"{side}_image"].tolist(), table.tolist(), strict=True):
            lines[image].append(" ".join(f"{value:g}" for value in row) + "\n")
        for name in (part, "images/val"):
            (folder / name).mkdir(parents=True, exist_ok=True)
        for image, rows in lines.items():
            (folder / part / f"{image:012d}.txt").write_text("".join(rows))
            (folder / f"images/val/{image:012d}.jpg").write_bytes(picture.getvalue())
    (folder / "data.yaml").write_text(f"val: images/val\nnc: {len(data['class_ids'])}\n")


def yolo(folder):
    import globox
    import imagesize

    def just_read(read_header):
        for part in ("labels/val", "predict", "images/val"):
            for entry in os.scandir(folder / part):
                with open(entry.path, "rb") as file:
                    read_header(file) if part == "images/val" else file.read()

    def with_globox():
        images = {"image_folder": folder / "images/val"}
        truth, found = (
            globox.AnnotationSet.from_yolo_v5(folder / "labels/val", **images),
            globox.AnnotationSet.from_yolo_v5(folder / "predict", **images),
        )
        return globox.COCOEvaluator(ground_truths=truth, predictions=found).ap()

    if not (folder / "data.yaml").exists():
        write_yolo(folder)
    ours, result = best_time(lambda: detmap.evaluate(folder / "data.yaml", folder / "predict"), seconds=4)
    theirs, their_map = best_time(with_globox)
    assert abs(their_map - result.map) < 0.01, (their_map, result.map)
    yield (
        "YOLO folders",
        ours,
        "opening the files, with imagesize for the headers",
        seconds(lambda: just_read(imagesize.get), seconds=3),
    )
    yield (
        "YOLO folders",
        ours,
        "opening the files, with 4 KiB of each image",
        seconds(lambda: just_read(lambda file: file.read(4096)), seconds=3),
    )
    yield "YOLO folders", ours, "globox", theirs


def protocols(folder):
    for mode, call in (
        ("files", lambda **options: lambda: detmap.evaluate(*files(folder), **options)),
        ("arrays", lambda **options: from_arrays(folder, **options)),
    ):
        names = [*(name for name, rules in PROTOCOLS.items() if rules.geometry == "box"), "ultralytics-8.3"]
        rounds = [{name: seconds(call(protocol=name, as_given=True), seconds=0.5) for name in names} for _ in range(3)]
        times = {name: min(times[name] for times in rounds) for name in names}
        slowest = max(names[1:], key=times.get)
        yield f"slowest other protocol, {mode}", times[slowest], "the `coco` protocol", times["coco"]


def tensors(folder):
    import torch

    def converted(image):
        return {key: torch.as_tensor(value) for key, value in image.items()}

    return [tuple(list(map(converted, side)) for side in batch) for batch in race.batches(race.arrays(folder))]


def ultralytics(folder):
    os.environ["YOLO_OFFLINE"] = "true"
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from support.ultralytics_metrics import figures

    sides = [[image for batch in side for image in batch] for side in zip(*tensors(folder), strict=True)]
    for image in (*sides[0], *sides[1]):
        image["boxes"][:, 2:] += image["boxes"][:, :2]
        image["boxes"] = image["boxes"].float()
    sides[1] = [{key: image[key][image["iscrowd"] == 0] for key in ("boxes", "labels")} for image in sides[1]]
    (ours, result), (theirs, stats) = (
        best_time(from_arrays(folder, protocol="ultralytics")),
        best_time(lambda: figures(*sides), seconds=4),
    )
    assert abs(result.map - stats["AP"]) < 1e-3  # its sort is unstable, and this workload has tied scores
    yield "`ultralytics` protocol, arrays", ours, "Ultralytics' matching and AP", theirs


def lvis(folder):
    import hotcoco
    import ultrafast_pycocotools

    def peer(module):
        truth = module.COCO(str(folder / "gt.json"))
        evaluation = module.COCOeval(truth, truth.loadRes(str(folder / "pred.json")), "bbox", lvis_style=True)
        evaluation.evaluate()
        return race.summarize(evaluation)[0]

    ours, result = best_time(lambda: detmap.evaluate(*files(folder)))
    theirs = {
        module.__name__: best_time(lambda module=module: peer(module), seconds=3)
        for module in (hotcoco, ultrafast_pycocotools)
    }
    assert all(abs(value - result.map) < 1e-12 for _, value in theirs.values()), (theirs, result.map)
    name = min(theirs, key=theirs.get)
    yield "`lvis` protocol, files", ours, name, theirs[name][0]


def wrapper(folder):
    import torchmetrics.detection

    from detmap.torchmetrics import MeanAveragePrecision

    def run(kind):
        metric = kind(box_format="xywh")
        for batch in feed:
            metric.update(*batch)
        return metric.compute()["map"].item()

    feed = tensors(folder)
    (ours, value), (theirs, their_value) = (
        best_time(lambda kind=kind: run(kind))
        for kind in (MeanAveragePrecision, torchmetrics.detection.MeanAveragePrecision)
    )
    assert abs(value - their_value) < 2e-3  # its recall grid is rounded to float32
    yield "torchmetrics wrapper", ours, "torchmetrics' own metric", theirs


def dense_masks(folder):
    """FOLDER has masks. Each side is timed on the first 200 images."""
    import pycocotools.coco
    import torch
    import torchmetrics.detection

    from detmap.torchmetrics import MeanAveragePrecision

    def entry(source, image, keys):
        rows = source.imgToAnns[image]
        masks = np.array([source.annToMask(row) for row in rows], bool)
        return {"masks": torch.from_numpy(masks)} | {
            key: torch.tensor([row[name] for row in rows]) for key, name in keys
        }

    def timed(kind, call):
        start = time.perf_counter()
        value = call(metrics[kind])
        spent[kind] += time.perf_counter() - start
        return value

    truth = pycocotools.coco.COCO(str(folder / "gt.json"))
    found = truth.loadRes(str(folder / "pred.json"))
    kinds = MeanAveragePrecision, torchmetrics.detection.MeanAveragePrecision
    images = [image for image in truth.imgs if truth.imgToAnns[image] and found.imgToAnns[image]][:200]
    for part in (images[:2], images):  # the first round loads the code
        metrics, spent = {kind: kind(iou_type="segm") for kind in kinds}, dict.fromkeys(kinds, 0.0)
        for first in range(0, len(part), 8):
            batch = [
                [entry(source, image, [("labels", "category_id"), keys]) for image in part[first : first + 8]]
                for source, keys in ((found, ("scores", "score")), (truth, ("iscrowd", "iscrowd")))
            ]
            for kind in kinds:
                timed(kind, lambda metric, batch=batch: metric.update(*batch))
        values = [timed(kind, lambda metric: metric.compute()["map"].item()) for kind in kinds]
    assert abs(values[0] - values[1]) < 2e-3
    yield "torchmetrics wrapper, dense masks", spent[kinds[0]], "torchmetrics' own metric", spent[kinds[1]]


def per_batch(folder):
    import pycocotools.coco
    import pycocotools.cocoeval

    from detmap import compat

    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from support.batch_loop import read_after_evaluate, step_by_hand

    def run(coco, evaluator, entries):
        truth, grids = coco(str(folder / "gt.json")), []
        evaluation, images = evaluator(truth, iouType="bbox"), sorted(by_image)
        for first in range(0, len(images), 16):
            evaluation.params.imgIds = batch = images[first : first + 16]
            evaluation.cocoDt = truth.loadRes([dict(row) for image in batch for row in by_image[image]])
            grids.append(np.asarray(entries(evaluation)).reshape(-1, 4, len(batch)))
        evaluation.evalImgs, evaluation.params.imgIds = list(np.concatenate(grids, 2).flatten()), images
        evaluation._paramsEval = copy.deepcopy(evaluation.params)
        return race.summarize(evaluation).tolist()

    by_image = {}
    for row in json.loads((folder / "pred.json").read_bytes()):
        by_image.setdefault(row["image_id"], []).append(row)
    libraries = (compat.COCO, compat.COCOeval), (pycocotools.coco.COCO, pycocotools.cocoeval.COCOeval)
    for way, entries in (("`evalImgs`", read_after_evaluate), ("`evaluateImg`, as in DETR", step_by_hand)):
        (ours, stats), (theirs, their_stats) = (best_time(partial(run, *classes, entries)) for classes in libraries)
        assert stats == their_stats
        yield f"drop-in, per batch through {way}", ours, "pycocotools", theirs


def errors(folder):
    import hotcoco
    from vernier.instance import CocoDataset, error_decomposition

    def with_hotcoco():
        evaluation = hotcoco.COCOeval(truth, truth.loadRes(matrix), "bbox")
        evaluation.evaluate()
        return evaluation.tide_errors()

    evaluate, truth, matrix = (
        from_arrays(folder),
        hotcoco.COCO(str(folder / "gt.json")),
        race.matrix(race.arrays(folder)),
    )
    dataset = CocoDataset.from_json((folder / "gt.json").read_bytes())
    ours = seconds(lambda: evaluate().errors())
    yield "error breakdown, arrays", ours, "hotcoco", seconds(with_hotcoco, seconds=3)
    yield "error breakdown, arrays", ours, "vernier", seconds(lambda: error_decomposition(dataset, matrix), seconds=3)


def on_a_result(folder):
    evaluate, in_files = from_arrays(folder), seconds(lambda: detmap.evaluate(*files(folder)))
    once = seconds(evaluate)
    yield (
        "evaluation and 1,000 resamples",
        seconds(lambda: evaluate().interval(), seconds=4),
        "one evaluation from arrays",
        once,
    )
    yield (
        "evaluation, best F1 and confusion",
        seconds(lambda: evaluate().point.confusion),
        "one evaluation from arrays",
        once,
    )
    yield (
        "`explain`, files",
        seconds(lambda: detmap.explain(*files(folder), "ultralytics-8.3", "coco")),
        "one evaluation from files",
        in_files,
    )
    entries = dict.fromkeys("ab", folder / "pred.json")
    yield (
        "`rank` of 2, files",
        seconds(lambda: detmap.rank(folder / "gt.json", entries)),
        "one evaluation from files",
        in_files,
    )


def commands(folder):
    def run(*arguments):
        return seconds(lambda: subprocess.run([DETMAP, *arguments], stdout=subprocess.DEVNULL, check=True), seconds=4)

    plain = run("eval", *files(folder))
    rules = '[truth]\npath = "gt.json"\n[scoring]\nprotocol = "coco"\nmetric = "AP"\n[submission]\nformat = "coco"\n'
    (folder / "competition.toml").write_text(rules)
    yield "`detmap score`", run("score", folder / "competition.toml", folder / "pred.json"), "`detmap eval`", plain
    with tempfile.TemporaryDirectory() as scratch:
        took = run("eval", *files(folder), "--report", report := Path(scratch, "report.html"))
        yield f"`--report` ({report.stat().st_size / 1e6:.2f} MB)", took, "`detmap eval`", plain


def tables(folder):
    import pandas as pd
    import pyarrow as pa
    import pyarrow.parquet

    def took(predictions):
        return seconds(lambda: detmap.evaluate(truth, predictions, box_format="xywh"))

    truth, data = detmap.load_ground_truth(folder / "gt.json"), race.arrays(folder)
    others = {"image_id": data["dt_image"], "category_id": data["dt_class"], "score": data["dt_score"]}
    frames = {
        "four box columns": pd.DataFrame(others | dict(zip(["xmin", "ymin", "w", "h"], data["dt_box"].T, strict=True))),
        "a list for each box": pd.DataFrame(others | {"bbox": data["dt_box"].tolist()}),
    }
    in_arrays, in_json = seconds(from_arrays(folder)), took(folder / "pred.json")
    for name, frame in frames.items():
        yield f"pandas, {name}", took(frame), "arrays", in_arrays
        yield f"Arrow, {name}", took(table := pa.table(frame)), "arrays", in_arrays
        with tempfile.TemporaryDirectory() as scratch:
            pyarrow.parquet.write_table(table, path := Path(scratch, "pred.parquet"))
            yield f"Parquet, {name}", took(path), "JSON", in_json


def dota_text(folder):
    text = seconds(lambda: detmap.evaluate(folder / "labelTxt", folder / "Task1"))
    yield "DOTA's text files", text, "their JSON", seconds(lambda: detmap.evaluate(*files(folder), geometry="rotated"))


def classification(folder):
    from sklearn.metrics import precision_recall_fscore_support

    true = race.arrays(folder)["dt_class"]
    predicted = np.roll(true, 1)
    theirs = seconds(lambda: precision_recall_fscore_support(true, predicted, average="macro", zero_division=0))
    yield "`classification`", seconds(lambda: detmap.classification(true, predicted).averages()), "scikit-learn", theirs


if __name__ == "__main__":
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        rows = list(globals()[sys.argv[2]](Path(sys.argv[1])))
    print("\n" + json.dumps(rows))
