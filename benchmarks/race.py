"""Time detmap beside its peers on one workload, each through its fastest public entry point.

    python race.py FOLDER MODE [--geometry G] [--only NAME,NAME]

FOLDER comes from one of the *workloads.py. Needs hotcoco, ultrafast-pycocotools and vernier installed.
Every contender runs in its own process with all cores, and must give the same figures.
They take turns for several rounds, and each one's best time counts.

    files    two paths -> 12 numbers, in a warm process
    dropin   the same through the COCO / COCOeval classes, reading the full precision array
    arrays   ground truth loaded beforehand; detection arrays -> 12 numbers
    dicts    ground truth loaded beforehand; a list of result dicts -> 12 numbers
    stream   batches of 16 images, both sides, already in each library's own input form
    process  start Python, import, read both files, print; also compares peak memory

A geometry other than box races in the modes files, dropin and process.
"""

import argparse
import contextlib
import importlib
import io
import json
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from timing import best_time

THREADS = os.cpu_count()
MODES = ["files", "dropin", "arrays", "dicts", "stream", "process"]
PEERS = ["hotcoco", "ultrafast_pycocotools", "vernier"]
# Each geometry's iouType, and the peers that are fast at it.
GEOMETRIES = {
    "box": ("bbox", PEERS),
    "mask": ("segm", PEERS),
    "boundary": ("boundary", ["vernier"]),
    "keypoints": ("keypoints", PEERS),
    "rotated": ("obb", ["hotcoco"]),
}
NO_ENTRY_POINT = {("ultrafast_pycocotools", "stream"), ("vernier", "dropin")}


def arrays(folder):
    import numpy as np

    return dict(np.load(folder / "arrays.npz"))


def matrix(data):
    import numpy as np

    return np.column_stack([data[key] for key in ("dt_image", "dt_box", "dt_score", "dt_class")])


def detections(data):
    import detmap

    columns = {"image_ids": "dt_image", "class_ids": "dt_class", "boxes": "dt_box", "scores": "dt_score"}
    return detmap.Detections(**{name: data[key] for name, key in columns.items()}, box_format="xywh")


def batches(data):
    """Lists of (predictions, targets) in the per-image dict form of torchmetrics."""
    import numpy as np

    def rows(side):
        order = np.argsort(data[f"{side}_image"], kind="stable")
        return np.split(order, np.searchsorted(data[f"{side}_image"][order], ids[1:]))

    ids = np.sort(data["image_ids"])
    found = [
        {"boxes": data["dt_box"][r], "scores": data["dt_score"][r], "labels": data["dt_class"][r]} for r in rows("dt")
    ]
    keys = {"boxes": "gt_box", "labels": "gt_class", "area": "gt_area", "iscrowd": "gt_crowd"}
    truth = [
        {k: data[v][r] for k, v in keys.items()} | {"image_id": int(i)} for i, r in zip(ids, rows("gt"), strict=True)
    ]
    return [(found[i : i + 16], truth[i : i + 16]) for i in range(0, len(ids), 16)]


def sigmas_of(folder):
    return json.loads(path.read_bytes()) if (path := folder / "sigmas.json").exists() else None


def summarize(evaluation):
    evaluation.accumulate()
    evaluation.summarize()
    return evaluation.stats


def coco_api(name, mode, folder, geometry):
    if name == "pycocotools":
        from pycocotools.coco import COCO
        from pycocotools.cocoeval import COCOeval
    else:
        module = importlib.import_module(name)
        COCO, COCOeval = module.COCO, getattr(module, "COCOeval_faster", None) or module.COCOeval

    def score(truth, found):
        evaluation = COCOeval(truth, truth.loadRes(found), GEOMETRIES[geometry][0])
        if sigmas:
            evaluation.params.kpt_oks_sigmas = sigmas
        evaluation.evaluate()
        stats = summarize(evaluation)
        if mode == "dropin":
            evaluation.eval["precision"].sum()
        return stats

    gt, pred, sigmas = str(folder / "gt.json"), str(folder / "pred.json"), sigmas_of(folder)
    if mode in ("files", "dropin", "process"):
        return lambda: score(COCO(gt), pred)
    if mode == "stream":
        return hotcoco_stream(module, folder)
    truth = COCO(gt)
    found = matrix(arrays(folder)) if mode == "arrays" else json.loads(Path(pred).read_bytes())
    return lambda: score(truth, found)


def hotcoco_stream(hotcoco, folder):
    import numpy as np

    whole = json.loads((folder / "gt.json").read_bytes())
    images = {image["id"]: image for image in whole["images"]}
    objects = {i: [] for i in images}
    for row in whole["annotations"]:
        row.pop("segmentation", None)
        objects[row["image_id"]].append(row)
    found, feed = matrix(arrays(folder)), []
    for start in range(0, len(ids := sorted(images)), 16):
        part = ids[start : start + 16]
        feed.append(
            ([images[i] for i in part], [o for i in part for o in objects[i]], found[np.isin(found[:, 0], part)])
        )

    def run():
        stream = hotcoco.StreamingEval(whole["categories"], "bbox")
        for batch in feed:
            stream.update(*batch)
        return summarize(stream.finalize())

    return run


def vernier(mode, folder, geometry):
    from vernier.instance import Bbox, Boundary, CocoDataset, Evaluator, Keypoints, Segm

    kind = {"box": Bbox, "mask": Segm, "boundary": Boundary, "keypoints": Keypoints}[geometry]
    iou = kind({1: tuple(sigmas)}) if (sigmas := sigmas_of(folder)) else kind()

    def score(truth, found):
        return Evaluator(iou=iou, parity_mode="strict").evaluate(truth, found, num_threads=THREADS).stats

    gt, pred = folder / "gt.json", folder / "pred.json"
    if mode in ("files", "process"):
        return lambda: score(gt.read_bytes(), pred.read_bytes())
    if mode == "stream":
        from vernier.adapters import coco_inputs

        found, truth = (
            [image for batch in side for image in batch] for side in zip(*batches(arrays(folder)), strict=True)
        )
        return lambda: score(*coco_inputs(found, truth, box_format="xywh"))
    truth = CocoDataset.from_json(gt.read_bytes())
    found = matrix(arrays(folder)) if mode == "arrays" else json.loads(pred.read_bytes())
    return lambda: score(truth, found)


def ours(mode, folder, geometry, threads=None):
    import detmap

    gt, pred, options = (
        folder / "gt.json",
        folder / "pred.json",
        {"geometry": geometry, "sigmas": sigmas_of(folder), "threads": threads},
    )
    if mode == "dropin":
        return coco_api("detmap.compat", mode, folder, geometry)
    if mode == "files":
        return lambda: detmap.evaluate(gt, pred, **options).stats.values()
    if mode == "stream":
        feed = batches(arrays(folder))

        def run():
            evaluator = detmap.Evaluator(box_format="xywh")
            for batch in feed:
                evaluator.update(*batch)
            return evaluator.compute().stats.values()

        return run
    truth = detmap.load_ground_truth(gt, geometry=geometry)
    if mode == "dicts":
        found = json.loads(pred.read_bytes())
        return lambda: detmap.evaluate(truth, found, **options).stats.values()
    data = arrays(folder)
    return lambda: detmap.evaluate(truth, detections(data)).stats.values()


def work(name, mode, folder, geometry):
    """In a child process: print the 12 numbers and the best time."""
    with contextlib.redirect_stdout(io.StringIO()):
        name, _, threads = name.partition(":")  # as in detmap:1
        makers = {"detmap": partial(ours, threads=int(threads) if threads else None), "vernier": vernier}
        run = makers.get(name, partial(coco_api, name))(mode, folder, geometry)
        seconds, stats = best_time(lambda: [float(value) for value in run()], 1 if mode == "process" else 200)
    print("\n" + json.dumps({"stats": dict(enumerate(stats)), "seconds": seconds}))


def measure(name, mode, folder, geometry):
    command = [sys.executable, __file__, str(folder), mode, "--geometry", geometry, "--worker", name]
    if (name, mode) == ("detmap", "process"):
        command = [Path(sys.executable).with_name("detmap"), "eval", folder / "gt.json", folder / "pred.json", "--json"]
        command += ["--geometry", geometry]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    wall = time.perf_counter() - start
    if status:
        return None
    report = json.loads(output if "--json" in command else output.splitlines()[-1])
    stats = [-1.0 if value is None or value != value else value for value in report["stats"].values()]
    return wall if mode == "process" else report["seconds"], usage.ru_maxrss / 1024, stats


def race(folder, mode, names=None, geometry="box"):
    """Each contender's best seconds and least MiB. One that cannot read the workload is left out."""
    names = names or ["detmap", *GEOMETRIES[geometry][1]]
    runs = {name: [] for name in names if (name, mode) not in NO_ENTRY_POINT}
    for _ in range(7 if mode == "process" else 3):
        for name, results in list(runs.items()):
            # A contender at over twice the best peer's time cannot win, so one round is enough.
            times = [run[0] for peer in runs if peer != "detmap" for run in runs[peer]]
            if name == "detmap" or not results or results[0][0] < 2 * min(times):
                results.append(measure(name, mode, folder, geometry))
            if results[-1] is None:
                del runs[name]
    reference = next(iter(runs.values()))[0][2]
    for name, results in runs.items():
        if max(abs(ours - theirs) for ours, theirs in zip(results[0][2], reference, strict=True)) > 1e-12:
            sys.exit(f"the numbers of {name} differ: {results[0][2]} against {reference}")
    return {name: tuple(min(run[part] for run in results) for part in (0, 1)) for name, results in runs.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("mode", choices=MODES)
    parser.add_argument("--geometry", choices=GEOMETRIES, default="box")
    parser.add_argument("--only", help="the contenders; also: pycocotools, faster_coco_eval")
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.worker:
        return work(args.worker, args.mode, args.folder, args.geometry)

    for name, (seconds, memory) in race(
        args.folder, args.mode, args.only and args.only.split(","), args.geometry
    ).items():
        print(f"{name:24}{seconds:9.4f} s" + (f"{memory:8.0f} MiB" if args.mode == "process" else ""))


if __name__ == "__main__":
    main()
