"""Pose and OBB files, against the matching and metrics of Ultralytics' own validators."""

import json

import numpy as np
import pytest
import torch
import ultralytics
from PIL import Image
from ultralytics.models.yolo.obb import OBBValidator
from ultralytics.models.yolo.pose import PoseValidator
from ultralytics.utils.metrics import OKS_SIGMA
from ultralytics.utils.ops import xywh2xyxy, xywhr2xyxyxyxy, xyxyxyxy2xywhr

import detmap
from support.ultralytics_metrics import as_tensors, figures_of_matches

PROTOCOL, SIZES = f"ultralytics-{ultralytics.__version__}", [(320, 200), (180, 300), (256, 256)] * 2


def put_rows(path, *columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, np.column_stack(columns))


def centred_boxes(random, size):
    """Classes and boxes, and the object of each of many predictions with its class and score."""
    count = random.integers(1, 6)
    boxes = np.hstack([random.uniform(0.3, 0.7, (count, 2)), random.uniform(0.1, 0.3, (count, 2))]) * np.tile(size, 2)
    labels, sources = random.integers(2, size=count), random.integers(count, size=2 * count)
    return (
        labels,
        boxes,
        sources,
        labels[sources] ^ (random.random(2 * count) < 0.1),
        -np.sort(-random.random(2 * count)),
    )


def check(root, geometry, images, records, description=""):
    """`images` has each one's matches, scores, predicted classes and true classes."""
    (root / "images").mkdir()
    for image, size in enumerate(SIZES):
        Image.new("L", size).save(root / f"images/p{image}.png")
    (root / "data.yaml").write_text(f"val: images\nnames: [a, b]\n{description}")
    (root / "run/predictions.json").write_text(json.dumps(records))
    expected = figures_of_matches(*map(np.concatenate, zip(*images, strict=True)))
    assert 0.01 < expected["AP"] < 0.95
    for run in ("run", "run/labels"):
        result = detmap.evaluate(root / "data.yaml", root / run, geometry=geometry, protocol=PROTOCOL)
        assert result.stats == pytest.approx(expected, abs=1e-5)


def as_records(image, labels, scores, **shapes):
    columns = {"category_id": labels + 1, "score": scores} | shapes
    own = {"image_id": f"p{image}", "file_name": f"p{image}.png"}
    return [own | {key: column[row].tolist() for key, column in columns.items()} for row in range(len(labels))]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("points", "values", "sigmas"), [(17, 3, None), (17, 2, None), (6, 2, None), (3, 3, [0.05, 0.1, 0.2])]
)
def test_poses(points, values, sigmas, seed, tmp_path):
    random, images, records = np.random.default_rng(seed), [], []
    validator = PoseValidator(save_dir=tmp_path)
    validator.sigma = np.array(sigmas or (OKS_SIGMA if (points, values) == (17, 3) else [1 / points] * points))
    for image, size in enumerate(SIZES):
        labels, boxes, sources, guesses, scores = centred_boxes(random, size)
        true = boxes[:, None, :2] + boxes[:, None, 2:] * random.uniform(-0.5, 0.5, (len(boxes), points, 2))
        spread = 30 * validator.sigma[:, None] * random.uniform(0.3, 2, (len(sources), 1, 1))
        found = true[sources] + random.normal(size=(len(sources), points, 2)) * spread
        found = np.dstack([found, random.random(found.shape[:2])])[..., :values]
        is_labelled = (random.random(true.shape[:2]) < 0.8) & (random.random((len(true), 1)) < 0.9)
        true = np.dstack([np.where(is_labelled[..., None], true, 0 if values == 3 else -0.5), 2 * is_labelled])
        own, targets = (
            {"cls": as_tensors(classes), "bboxes": xywh2xyxy(as_tensors(rows)), "keypoints": as_tensors(poses)}
            for classes, rows, poses in ((guesses, boxes[sources], found), (labels, boxes, true))
        )
        images.append((validator._process_batch(own, targets)["tp_p"], scores, guesses, labels))
        fractions = boxes / np.tile(size, 2)
        rows = [(poses[..., :values] / [*size, 1][:values]).reshape(len(poses), -1) for poses in (true, found)]
        put_rows(tmp_path / f"labels/p{image}.txt", labels, fractions, rows[0])
        put_rows(tmp_path / f"run/labels/p{image}.txt", guesses, fractions[sources], rows[1], scores)
        corner_boxes = np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, 2:]])[sources]
        records += as_records(image, guesses, scores, bbox=corner_boxes, keypoints=found.reshape(len(found), -1))
    description = f"kpt_shape: [{points}, {values}]\n" + (f"kpt_oks_sigmas: {sigmas}" if sigmas else "")
    check(tmp_path, "keypoints", images, records, description)


@pytest.mark.parametrize("seed", range(12))
def test_rotated_boxes(seed, tmp_path):
    random, images, records = np.random.default_rng(seed), [], []
    validator = OBBValidator(save_dir=tmp_path)
    for image, size in enumerate(SIZES):
        labels, boxes, sources, guesses, scores = centred_boxes(random, size)
        true = np.column_stack([boxes, random.uniform(-np.pi, np.pi, len(boxes))])
        found = true[sources] + random.normal(size=(len(sources), 5)) * [4, 4, 3, 3, 0.2]
        corners = [xywhr2xyxyxyxy(torch.from_numpy(side)).numpy().reshape(-1, 8) for side in (true, found)]
        own = {"cls": as_tensors(guesses), "bboxes": as_tensors(found)}
        targets = {"cls": as_tensors(labels), "bboxes": xyxyxyxy2xywhr(as_tensors(corners[0]))}
        images.append((validator._process_batch(own, targets)["tp"], scores, guesses, labels))
        put_rows(tmp_path / f"labels/p{image}.txt", labels, corners[0] / np.tile(size, 4))
        put_rows(tmp_path / f"run/labels/p{image}.txt", guesses, corners[1] / np.tile(size, 4), scores)
        records += as_records(image, guesses, scores, rbox=found, poly=corners[1])
    check(tmp_path, "rotated", images, records)
