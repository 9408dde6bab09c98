import copy
import dataclasses
import json
from pathlib import Path

import hotcoco
import lvis
import numpy as np
import pytest
import tidecv
from hypothesis import assume, given
from sklearn import metrics

import detmap
from detmap.protocols.catalogue import PROTOCOLS
from support import polygons, scenes
from support.reference import minus_one, quiet
from support.writers import coco_truth

REAL = Path(__file__).parents[3] / "shared/real"
needs_real_data = pytest.mark.skipif(not REAL.exists(), reason="the public data is not part of this repository")


def assert_as_lvis(path, found, geometry="box"):
    truth = lvis.LVIS(str(path))
    evaluation = lvis.LVISEval(
        truth, lvis.LVISResults(truth, copy.deepcopy(found)), {"box": "bbox", "mask": "segm"}[geometry]
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(np, "float", float, raising=False)
        evaluation.run()
    result = detmap.evaluate(path, found, box_format="xywh", geometry=geometry)
    expected = {key.replace("AR@", "AR").removesuffix("@300"): value for key, value in evaluation.results.items()}
    assert dict(zip(result.stats, minus_one(list(result.stats.values())), strict=True)) == pytest.approx(
        expected, abs=1e-12
    )
    assert np.array_equal(minus_one(result.precision[..., 0]), evaluation.eval["precision"])


@pytest.mark.parametrize("geometry", ["box", "mask"])
@given(seed=scenes.seeds)
def test_lvis(seed, geometry, tmp_path):
    truth, found = scenes.awkward(seed) if geometry == "box" else polygons.awkward(seed, seed % 2, crowds=0)
    assert_as_lvis(coco_truth(tmp_path, scenes.federated(truth, seed)), found, geometry)


@needs_real_data
def test_lvis_on_its_own_labels():
    path, random = REAL / "lvis-100/gt.json", np.random.default_rng(0)
    rows = json.loads(path.read_text())["annotations"] * 4
    labels = [row["category_id"] if random.random() < 0.7 else int(random.integers(1, 1200)) for row in rows]
    boxes = [np.abs(row["bbox"] + random.normal(size=4) * 0.12 * np.tile(row["bbox"][2:], 2)).tolist() for row in rows]
    assert_as_lvis(
        path,
        scenes.results(
            (row["image_id"], *rest, random.random()) for row, *rest in zip(rows, labels, boxes, strict=True)
        ),
    )


@needs_real_data
def test_real_voc_and_cvat_xml_hold_the_same_boxes():
    def boxes(path):
        truth = detmap.load_ground_truth(REAL / "voc2012-100" / path)
        rows = zip(truth.objects.image, truth.objects.label, truth.objects.boxes.tolist(), strict=True)
        return sorted((truth.images.name(image), truth.classes.name(label), box) for image, label, box in rows)

    assert boxes("gt_voc") == boxes("gt_cvat.xml") and len(boxes("gt_voc")) == 273


@needs_real_data
def test_the_tooth_runs_published_precision_and_recall():
    stats = detmap.evaluate(
        REAL / "yolo-tooth/data.yaml", REAL / "yolo-tooth/predictions.json", split="test", protocol="ultralytics-8.3"
    ).stats
    assert (round(stats["P"], 4), round(stats["R"], 4)) == (0.9078, 0.9111)


@pytest.mark.filterwarnings("ignore:hotcoco")
@given(seed=scenes.seeds)
def test_open_images_against_hotcoco(seed):
    """hotcoco takes every class as verified everywhere, and gives a detection a second choice. Nothing else differs."""
    truth, found = scenes.natural(seed, crowds=0.3)
    grouped = truth | {
        "annotations": [row | {"iscrowd": 0, "is_group_of": bool(row["iscrowd"])} for row in truth["annotations"]]
    }
    with quiet():
        coco = hotcoco.COCO(grouped)
        evaluation = hotcoco.COCOeval(coco, coco.loadRes(copy.deepcopy(found)), "bbox", oid_style=True)
        evaluation.run()
    greedy = dataclasses.replace(PROTOCOLS["openimages"], matcher="greedy")
    verified = truth | {"images": [image | {"neg_category_ids": [1, 2, 3, 4]} for image in truth["images"]]}
    assert detmap.evaluate(verified, found, protocol=greedy).map50 == pytest.approx(evaluation.stats[0], abs=1e-12)


@given(seed=scenes.seeds)
def test_the_error_breakdown_against_tidecv(seed):
    truth, found = scenes.natural(seed, images=25)
    errors = detmap.evaluate(truth, found).errors()
    counts = np.bincount([row["category_id"] for row in truth["annotations"]], minlength=5)[1:]
    hits = detmap.evaluate(truth, found).at(0).tp
    # No class may be left without objects, or with a recall on the ten points where the two grids differ.
    totals = np.concatenate([counts, counts - errors.class_counts["missed"], hits])
    assume(totals.min() > 0 and (totals % 10).all())
    labels, predictions = tidecv.Data("labels"), tidecv.Data("predictions")
    for row in truth["annotations"]:
        labels.add_ground_truth(row["image_id"], row["category_id"], row["bbox"])
    for image in truth["images"]:
        labels.add_image(image["id"], image["file_name"])
    for row in found:
        predictions.add_detection(row["image_id"], row["category_id"], row["score"], row["bbox"])
    run = tidecv.TIDE().evaluate(labels, predictions, mode=tidecv.TIDE.BOX)
    gains = [*run.fix_main_errors().values(), *run.fix_special_errors().values()]
    assert [errors.map, *errors.gains.values()] == pytest.approx(np.array([run.ap, *gains]) / 100, abs=1e-6)
    assert list(errors.counts.values()) == list(run.count_errors().values())


@given(seed=scenes.seeds)
def test_classification_against_scikit_learn(seed):
    random = np.random.default_rng(seed)
    classes, samples = list(range(random.integers(2, 7))), random.integers(1, 60)
    true, predicted = random.choice(classes, (2, samples))
    scores = random.random((samples, len(classes))).round(random.integers(1, 4))
    ours = detmap.classification(true, predicted)
    assert ours.accuracy == pytest.approx(metrics.accuracy_score(true, predicted), abs=1e-12)
    for average in ("micro", "macro"):
        theirs = metrics.precision_recall_fscore_support(true, predicted, average=average, zero_division=0)[:3]
        assert [ours.averages()[f"{average}_{name}"] for name in ("precision", "recall", "f1")] == pytest.approx(
            theirs, abs=1e-12
        )
    assert np.array_equal(
        np.column_stack([ours.tn, ours.fp, ours.fn, ours.tp]),
        metrics.multilabel_confusion_matrix(true, predicted).reshape(-1, 4),
    )
    ours = detmap.classification(true, predicted, scores, classes=classes)
    assert np.array_equal(ours.confusion, metrics.confusion_matrix(true, predicted, labels=classes))
    for label in set(true.tolist()):
        precision, recall, _ = metrics.precision_recall_curve(true == label, scores[:, label])
        assert np.array([ours.curve(label).precision, ours.curve(label).recall]) == pytest.approx(
            np.array([precision, recall])[:, -2::-1], abs=1e-12
        )
        assert ours.ap[label] == pytest.approx(
            metrics.average_precision_score(true == label, scores[:, label]), abs=1e-12
        )
