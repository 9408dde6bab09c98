"""The stand-in against the real metric, on input that only torchmetrics' own rules settle."""

import numpy as np
import pytest
import torch
import torchmetrics.detection

from detmap.torchmetrics import MeanAveragePrecision
from support.mask_images import mask_images

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def pair(sides, **options):
    theirs = torchmetrics.detection.MeanAveragePrecision(**options)
    ours = MeanAveragePrecision(**options, iou_thresholds=theirs.iou_thresholds, rec_thresholds=theirs.rec_thresholds)
    for metric in (ours, theirs):
        metric.update(*sides)
    return ours, theirs


def odd_images(seed, most_found, most_objects):
    random, sides = np.random.default_rng(seed), ([], [])
    for _ in range(4):
        for side, most in zip(sides, (most_found, most_objects), strict=True):
            count = random.integers(most // 2, most + 1)
            starts = random.integers(0, 3, (count, 2)) * 10
            sizes = random.integers(2, 6, (count, 2)) * 10 * random.choice([1, 1, 1, -1], (count, 2))
            image = {
                "boxes": np.hstack([starts, starts + sizes]).astype(np.float32),
                "labels": (random.random(count) < 0.1).astype(int),
                "scores": random.integers(1, 9, count) / 8,
                "difficult": random.integers(0, 2, count),
                "image_id": random.integers(0, 3),
            }
            side.append({key: torch.tensor(value) for key, value in image.items()})
    return sides


@pytest.mark.parametrize("counts", [(200, 8), (0, 8), (9, 0), (0, 0)], ids=str)
@pytest.mark.parametrize("seed", range(6))
def test_ids_flags_caps_inverted_boxes_and_empty_sides(seed, counts):
    ours, theirs = pair(
        odd_images(seed, *counts),
        class_metrics=True,
        average=["macro", "micro"][seed % 2],
        max_detection_thresholds=[[1, 10, 100], [1, 100, 300], [100, 120, 300]][seed % 3],
    )
    torch.testing.assert_close(ours.compute(), theirs.compute(), rtol=0, atol=1e-7)


def test_map_without_a_cap_of_100_is_defined_and_warns_once():
    sides = odd_images(0, 20, 8)
    metric = pair(sides, max_detection_thresholds=[1, 10, 50])[0]
    with pytest.warns(UserWarning, match="gives -1") as caught:
        for _ in range(2):
            assert metric(*sides)["map"] == pair(sides)[1].compute()["map"]
    assert sum("gives -1" in str(warning.message) for warning in caught) == 1


@pytest.mark.parametrize("iou_type", ["bbox", "segm", ("bbox", "segm")], ids=str)
def test_attributes_and_coco_files(iou_type, tmp_path):
    sides = [[{key: torch.tensor(value) for key, value in image.items()} for image in side] for side in mask_images(1)]
    ours, theirs = pair(sides, box_format="xywh", iou_type=iou_type)
    for name in ("box_format", "iou_type", "iou_thresholds", "rec_thresholds", "max_detection_thresholds"):
        assert getattr(ours, name) == getattr(theirs, name)
    for name in ("detection_box", "detection_scores", "groundtruth_labels", "groundtruth_crowds"):
        torch.testing.assert_close(getattr(ours, name), getattr(theirs, name), check_dtype=False)
    assert ours.detection_mask == theirs.detection_mask
    ours.tm_to_coco(str(tmp_path / "ours"))
    files = [str(tmp_path / f"ours_{side}.json") for side in ("preds", "target")]
    read = theirs.coco_to_tm(*files, iou_type)
    torch.testing.assert_close(ours.coco_to_tm(*files, iou_type), read)
    kept = [[image for image, target in zip(side, sides[1], strict=True) if len(target["labels"])] for side in sides]
    torch.testing.assert_close(
        *(pair(both, box_format="xywh", iou_type=iou_type)[1].compute() for both in (read, kept))
    )
