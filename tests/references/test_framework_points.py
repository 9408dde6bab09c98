"""Keypoints and rotated boxes in the objects of the real packages."""

import numpy as np
import pytest
import supervision
import torch
from torchvision import tv_tensors
from torchvision.transforms.v2.functional import convert_bounding_box_format
from ultralytics.engine.results import Results

import detmap
from support import posed

IMAGE, NAMES = np.zeros((400, 400, 3), np.uint8), {1: "a", 2: "b"}


def results(entry, key, shapes, **more):
    table = torch.tensor(np.c_[shapes, entry["scores"], entry["labels"]])
    return Results(IMAGE, "a.jpg", NAMES, **{key: table}, **more)


def rotated(entry, form):
    boxes = entry["boxes"].reshape(-1, 5)
    if form in ("ultralytics", "supervision"):
        own = results(entry, "obb", boxes)
        return own if form == "ultralytics" else supervision.Detections.from_ultralytics(own)
    corners = tv_tensors.BoundingBoxes(posed.corners(boxes).reshape(-1, 8), format="XYXYXYXY", canvas_size=(400, 400))
    return entry | {"boxes": convert_bounding_box_format(corners, new_format=form)}


def poses(entry, form):
    points = torch.tensor(entry["keypoints"].reshape(-1, 17, 3))
    if form == "R-CNN":
        return entry | {"keypoints": points}
    if form == "tv_tensors":
        return entry | {"keypoints": tv_tensors.KeyPoints(points[..., :2], canvas_size=(400, 400))}
    own = results(entry, "boxes", np.c_[points[..., :2].amin(1), points[..., :2].amax(1)], keypoints=points)
    return own if form == "ultralytics" else supervision.KeyPoints.from_ultralytics(own)


@pytest.mark.parametrize(
    ("geometry", "convert", "form"),
    [("rotated", rotated, form) for form in ("XYWHR", "CXCYWHR", "XYXYXYXY", "ultralytics", "supervision")]
    + [("keypoints", poses, form) for form in ("R-CNN", "tv_tensors", "ultralytics", "supervision")],
)
def test_each_form_scores_as_its_records_do(geometry, convert, form):
    truth, found = posed.scene(3, geometry)
    predictions, targets = posed.entries(truth, found)
    evaluator = detmap.Evaluator("xywh", geometry=geometry, truth_angles="radians-cw" if convert is rotated else None)
    evaluator.update([convert(entry, form) for entry in predictions], targets)
    expected = detmap.evaluate(truth, found, geometry=geometry)
    assert 0 < expected.map < 1
    np.testing.assert_equal(evaluator.compute().stats, expected.stats)
