"""Masks through `Evaluator` and the array constructors, against the same masks in files."""

import json
import pickle
from itertools import groupby
from types import SimpleNamespace

import numpy as np
import pytest

import detmap
from detmap import InputError
from support.mask_images import mask_images
from support.scenes import same_figures
from support.writers import put


def runs(mask):
    lengths = [len(list(run)) for _, run in groupby([False, *mask.T.ravel().tolist()])]
    return {"size": list(mask.shape), "counts": [lengths[0] - 1, *lengths[1:]]}


def without(images, key):
    return [{name: value for name, value in image.items() if name != key} for image in images]


def by_files(predictions, targets, folder, **options):
    def records(images):
        keys = {"labels": "category_id", "boxes": "bbox", "scores": "score", "iscrowd": "iscrowd"}
        return [
            {"image_id": index, "segmentation": runs(mask)}
            | {name: image[key][row].tolist() for key, name in keys.items() if key in image}
            for index, image in enumerate(images)
            for row, mask in enumerate(image["masks"])
        ]

    sizes = [image["masks"].shape[1:] for image in targets]
    truth = {
        "images": [{"id": index, "height": height, "width": width} for index, (height, width) in enumerate(sizes)],
        "annotations": [row | {"id": index + 1} for index, row in enumerate(records(targets))],
        "categories": [{"id": label} for label in (1, 2, 3)],
    }
    files = put(folder / "truth.json", json.dumps(truth)), put(folder / "found.json", json.dumps(records(predictions)))
    return detmap.evaluate(*files, **options)


def streamed(predictions, targets, **options):
    evaluator = detmap.Evaluator("xywh", **options)
    evaluator.update(predictions, targets)
    return evaluator.compute()


def by_workers(predictions, targets, **options):
    workers = [detmap.Evaluator("xywh", **options) for _ in range(3)]
    for turn, index in enumerate([1, 5, 0, 7, 2, 6, 3, 4, 0, 5]):
        workers[turn % 3].update([predictions[index]] * 2, [targets[index]] * 2)
    return workers[0].merge(pickle.loads(pickle.dumps(workers[1]))).merge(workers[2]).compute()


def by_arrays(predictions, targets, **options):
    def columns(images, **keys):
        return {
            "image_ids": [index for index, image in enumerate(images) for _ in image["labels"]],
            "box_format": "xywh",
        } | {
            name: [row for image in images for row in image[key]]
            for name, key in (keys | {"class_ids": "labels", "boxes": "boxes", "masks": "masks"}).items()
            if key in images[0]
        }

    truth = detmap.GroundTruth(**columns(targets, crowd="iscrowd"), images=range(len(targets)))
    return detmap.evaluate(truth, detmap.Detections(**columns(predictions, scores="scores")), **options)


@pytest.mark.parametrize("interface", [streamed, by_workers, by_arrays])
@pytest.mark.parametrize("has_boxes", [True, False])
@pytest.mark.parametrize("options", [{"geometry": "mask"}, {"geometry": "boundary", "size_by": "mask"}, {}], ids=str)
def test_every_interface_gives_the_bits_of_files(interface, has_boxes, options, tmp_path):
    predictions, targets = mask_images(len(options) + 3 * has_boxes)
    predictions = predictions if has_boxes else without(predictions, "boxes")
    expected = by_files(predictions, targets, tmp_path, **options)
    result = interface(predictions, targets if has_boxes else without(targets, "boxes"), **options)
    assert same_figures(result, expected) and 0.02 < result.map < 0.95
    assert any("geometry='mask'" in str(note) for note in result.notes) == (has_boxes and not options)


@pytest.mark.parametrize(
    "form",
    [
        lambda masks: np.where(masks, 0.51, 0.5).astype(np.float32)[:, None],
        lambda masks: masks.astype(np.uint8) * 255,
        lambda masks: (masks / 255).astype(np.float32),
        lambda masks: list((masks / 255).astype(np.float16)),
        lambda masks: np.asfortranarray(masks.astype(np.int64)),
        lambda masks: [runs(mask) if row % 2 else mask for row, mask in enumerate(masks)],
    ],
)
def test_every_form_of_a_mask(form):
    sides = mask_images(9)
    changed = ([image | {"masks": form(image["masks"])} for image in side] for side in sides)
    assert same_figures(streamed(*changed, geometry="mask"), streamed(*sides, geometry="mask"))


TOP = (np.arange(10)[:, None] < 8) & (np.arange(20) < 10)
TARGET = {"masks": [[[0, 0, 10, 0, 10, 10, 0, 10]]], "labels": [3], "width": 20, "height": 10}
SEGMENTS = [{"id": 0, "label_id": 3, "score": 0.9}]


def row_runs(mask):
    edges = np.flatnonzero(np.diff(np.r_[0, mask.ravel(), 0])).reshape(-1, 2)
    return [number for start, stop in edges for number in (start + 1, stop - start)]


@pytest.mark.parametrize("segmentation", [TOP - 1.0, TOP[None] * 1.0, [row_runs(~TOP), row_runs(TOP)]])
def test_hugging_faces_three_forms_against_a_polygon(segmentation):
    nothing = {"segmentation": np.full((10, 20), -1.0), "segments_info": []}
    predictions = [{"segmentation": segmentation, "segments_info": SEGMENTS}, nothing]
    assert streamed(predictions, [TARGET, {"labels": []}]).map == pytest.approx(0.7)  # IoU 0.8


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"masks": TOP.T[None]}, "10x20"),
        ({"masks": TOP[None] * 8.0 - 4}, "logits"),
        ({"masks": TOP[None] * np.nan}, "neither binary"),
        ({"masks": TOP[None] * 7}, "map of ids"),
        ({"masks": TOP}, "shape"),
        ({"masks": TOP[None].tolist()}, "as an array"),
        ({"masks": [{"size": [10, 20], "counts": [5, 5]}]}, "fewer than"),
        ({"masks": [{"counts": "1"}]}, "size"),
        ({"masks": None}, "no masks"),
        ({"boxes": np.ones((2, 4))}, "2 boxes but 1 mask"),
        ({"masks": SimpleNamespace(data=np.ones((1, 32, 32)), orig_shape=(10, 20))}, "retina_masks"),
        ({"segmentation": [[1, 100], [101, 100]], "segments_info": SEGMENTS * 2}, "covered wholly"),
        ({"segmentation": [[1, 100], [101, 384**2 - 100]], "segments_info": SEGMENTS}, "target_sizes"),
    ],
)
def test_a_bad_mask_is_refused_with_its_image_and_changes_nothing(change, cause):
    good, evaluator = {"masks": TOP[None], "labels": [3], "scores": [0.9]}, detmap.Evaluator(geometry="mask")
    evaluator.update([good], [TARGET], [1])
    before = pickle.dumps(evaluator)
    with pytest.raises(InputError, match=rf"predictions\[1\] \(image 3\).*{cause}"):
        evaluator.update([good, change if "segments_info" in change else good | change], [TARGET, TARGET], [2, 3])
    assert pickle.dumps(evaluator) == before


def test_no_dense_mask_is_kept():
    evaluator, entry = detmap.Evaluator(), {"masks": np.ones((1, 2000, 2000), bool), "labels": [1], "scores": [1]}
    evaluator.update([entry], [entry])
    entry["masks"][:, :1500] = False
    assert len(pickle.dumps(evaluator)) < 10_000 and evaluator.compute().map == pytest.approx(1)


def test_other_masks_under_one_id_and_a_second_epoch_are_refused():
    predictions, targets = (without(side, "boxes") for side in mask_images(1))
    evaluator = detmap.Evaluator()
    evaluator.update(predictions, targets)
    with pytest.raises(InputError, match="different targets"):
        evaluator.update(predictions[:1], [targets[0] | {"masks": ~targets[0]["masks"]}])
    evaluator.reset()
    with pytest.raises(InputError, match="reset"):
        for _ in range(2):
            evaluator.update(predictions, without(targets, "image_id"))
            evaluator.compute()


def test_boxes_that_are_not_there_are_not_scored():
    predictions, targets = mask_images(2)
    with pytest.raises(InputError, match="no boxes"):
        by_arrays(predictions, without(targets, "boxes"))
    evaluator = detmap.Evaluator("xywh")
    evaluator.update(predictions[:1], targets[:1])
    with pytest.raises(InputError, match="geometry='mask'"):
        evaluator.update(without(predictions[1:], "boxes"), targets[1:])


def test_only_a_prediction_can_be_too_faint_to_count():
    def score(found, target):
        return streamed(
            [{"masks": found[None], "labels": [3], "scores": [1]}], [{"masks": target[None], "labels": [3]}]
        )

    assert score(TOP, TOP * 7 / 255).map == pytest.approx(1)
    assert score(TOP * 0.4, TOP).map == 0
    resized = TOP / 255 + ~TOP / 1000
    with pytest.raises(InputError, match=r"targets.*masks.max\(\) / 2"):
        score(TOP, resized)
    assert score(TOP, resized > resized.max() / 2).map == pytest.approx(1)
