"""The drop-in on keypoints, against pycocotools."""

import copy
import json

import numpy as np
import pycocotools.coco
import pycocotools.cocoeval
import pytest

from detmap import InputError, compat
from support import posed
from support.reference import coco_of
from support.writers import put

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def run(kind, truth, results, capsys, sigmas=None, iou_type="keypoints"):
    evaluation = kind(truth, truth.loadRes(results), iou_type)
    if sigmas is not None:
        evaluation.params.kpt_oks_sigmas = sigmas
    evaluation.evaluate()
    evaluation.accumulate()
    capsys.readouterr()
    evaluation.summarize()
    return evaluation, capsys.readouterr().out


@pytest.mark.parametrize("seed", range(24))
def test_every_value_is_pycocotools(seed, tmp_path, capsys):
    points, beside = (17, 5, 17, 133)[seed % 4], seed % 3
    truth, found = posed.scene(seed, points=points)
    sigmas = None if points == 17 else np.linspace(0.03, 0.1, points)
    for number, row in enumerate(found):
        side = 20 + 5 * number
        mask = compat.mask.frPyObjects([[0, 0, side, 0, side, side, 0, side]], 400, 400)[0]
        row |= ({}, {"bbox": [1, 2, side, side]}, {"segmentation": mask | {"counts": mask["counts"].decode()}})[beside]
    theirs, text = run(pycocotools.cocoeval.COCOeval, coco_of(truth), copy.deepcopy(found), capsys, sigmas)
    files = compat.COCO(put(tmp_path / "t.json", json.dumps(truth))), put(tmp_path / "f.json", json.dumps(found))
    for sides in (files, (coco_of(truth, compat), found)):
        ours, own_text = run(compat.COCOeval, *sides, capsys, sigmas)
        assert own_text == text and ours.stats.tolist() == theirs.stats.tolist() and ours.stats[0] > 0
        np.testing.assert_equal(vars(ours.params), vars(theirs.params))
        for key in ("precision", "recall", "scores"):
            np.testing.assert_array_equal(ours.eval[key], theirs.eval[key])
        np.testing.assert_equal(ours.ious, theirs.ious)
        for own, other in zip(ours.evalImgs, theirs.evalImgs, strict=True):
            np.testing.assert_equal(own and {key: own[key] for key in other}, other)
        for number, other in theirs.cocoDt.anns.items():
            np.testing.assert_equal(*([row["area"], row["bbox"]] for row in (ours.cocoDt.anns[number], other)))


def test_a_file_of_polygons_and_keypoints_serves_both_without_dicts(tmp_path, capsys):
    truth, found = posed.scene(1)
    loaded = compat.COCO(put(tmp_path / "t.json", json.dumps(truth)))
    results = [row | {"bbox": [9, 9, 50, 80], "segmentation": [[10, 10, 60, 10, 60, 90]]} for row in found]
    for iou_type in ("keypoints", "segm", "bbox"):
        path = put(tmp_path / "f.json", json.dumps(results))
        ours = run(compat.COCOeval, loaded, path, capsys, iou_type=iou_type)[0]
        theirs = run(pycocotools.cocoeval.COCOeval, coco_of(truth), str(path), capsys, iou_type=iou_type)[0]
        assert ours.stats.tolist() == theirs.stats.tolist()
        assert "anns" not in vars(loaded) | vars(ours.cocoDt)


def test_another_skeleton_needs_its_sigmas(capsys):
    truth, found = posed.scene(0, points=5)
    with pytest.raises(InputError, match="kpt_oks_sigmas"):
        run(compat.COCOeval, coco_of(truth, compat), found, capsys)
