"""Other projects' evaluators give the same figures under `python -m detmap.compat` as on their own libraries.

Those that the `references` extra lacks run where a variable names their folder, such as DETR_PATH.
"""

import json
import os
from pathlib import Path

import pytest
from PIL import Image

from support import polygons, scenes, shape_scenes
from support.commands import run_python

SCRIPT = Path(__file__).parents[1] / "support/clients.py"
FOLDERS = {
    "mmdetection": "MMDETECTION_PATH",
    "torchvision_references": "TORCHVISION_REFERENCES_PATH",
    "detr": "DETR_PATH",
    "detectron2": "DETECTRON2_PATH",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenes")
    truth, found = polygons.awkward(5, with_boxes=True)
    for record in truth["annotations"]:  # DETR's dataset reads only polygons, and crowds as run lengths
        if isinstance(record["segmentation"], dict) and not record["iscrowd"]:
            left, top, right, bottom = scenes.corners(record["bbox"])
            record["segmentation"] = [[left, top, right, top, left, bottom]]
    for record in found:
        if isinstance(mask := record["segmentation"], dict) and isinstance(mask["counts"], bytes):
            mask["counts"] = mask["counts"].decode()
    federated = scenes.federated(json.loads(json.dumps(truth)), 1)
    for record in federated["annotations"]:
        del record["ignore"]
    all_scenes = {"masks": (truth, found), "lvis": (federated, found), "poses": shape_scenes.poses(1, with_boxes=True)}
    for name, sides in all_scenes.items():
        (folder / name).mkdir()
        for file_name, content in zip(("truth.json", "found.json"), sides, strict=True):
            (folder / name / file_name).write_text(json.dumps(content))
    for image in truth["images"]:
        Image.new("RGB", (image["width"], image["height"])).save(folder / "masks" / image["file_name"])
    return folder


def figures(launcher, client, folder):
    if client in FOLDERS and FOLDERS[client] not in os.environ:
        pytest.skip(f"{FOLDERS[client]} is not set")
    checkout = os.environ[FOLDERS[client]].split(os.pathsep) if client in FOLDERS else []
    done = run_python(*launcher, SCRIPT, client, folder, *checkout)
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout.splitlines()[-1], parse_constant=str)


@pytest.mark.parametrize("client", ["coco_detection", "torchmetrics_metric", *FOLDERS])
def test_the_same_figures(client, folder):
    (own, expected), (ours, actual) = (figures(how, client, folder) for how in ([], ["-m", "detmap.compat"]))
    assert (own, ours) == ("pycocotools", "detmap")
    assert actual == expected and all(expected.values())


def test_two_processes_under_torchrun(folder):
    torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"]
    together = figures([*torchrun, "-m", "detmap.compat"], "torchvision_references", folder)
    assert together == ["detmap", figures([], "torchvision_references", folder)[1]]
