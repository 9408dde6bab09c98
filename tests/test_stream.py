import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings

import detmap
from detmap import InputError
from detmap.base import threads
from support import scenes
from support.scenes import corners, per_image, same_figures

TRUTH, FOUND = scenes.natural(14, crowds=0.1)
EXPECTED = detmap.evaluate(TRUTH, FOUND)


def streamed(predictions, targets, **options):
    evaluator = detmap.Evaluator(**options)
    evaluator.update(predictions, targets)
    return evaluator


@given(seed=scenes.seeds)
@settings(max_examples=40)
def test_any_batching_order_or_split_gives_the_same_bits(seed):
    truth, found = scenes.awkward(seed)
    random, (predictions, targets) = np.random.default_rng(seed), per_image(truth, found)
    protocol = list(scenes.BOX_PROTOCOLS)[seed % len(scenes.BOX_PROTOCOLS)]
    shards = [detmap.Evaluator("xywh", protocol=protocol, as_given=True) for _ in range(3)]
    padded = random.permutation([*range(len(targets)), *random.integers(len(targets), size=2)])
    for batch in np.array_split(padded, random.integers(1, 6)):
        shards[random.integers(3)].update([predictions[at] for at in batch], [targets[at] for at in batch])
    result = shards[0].merge(pickle.loads(pickle.dumps(shards[1]))).merge(shards[2]).compute()
    expected = detmap.evaluate(truth, found, protocol=protocol, as_given=True)
    assert same_figures(result, expected) and "2 repeats" in result.notes[0]
    assert all(repr(row[1:]) == repr(expected.per_class[label][1:]) for label, row in result.per_class.items())


def test_lvis_lists_and_frequencies_come_through():
    categories = [entry | {"frequency": "rcff"[entry["id"] - 1]} for entry in TRUTH["categories"]]
    lists = [{"neg_category_ids": [place % 4 + 1], "not_exhaustive_category_ids": [2]} for place in range(12)]
    truth = TRUTH | {
        "categories": categories,
        "images": [image | more for image, more in zip(TRUTH["images"], lists, strict=True)],
    }
    predictions, targets = per_image(truth, FOUND)
    targets = [target | more for target, more in zip(targets, lists, strict=True)]
    result = streamed(predictions, targets, box_format="xywh", protocol="lvis", class_names=categories).compute()
    assert result.to_dict() == detmap.evaluate(truth, FOUND).to_dict()


@pytest.mark.parametrize(
    "empty",
    [[], np.empty(0), np.empty((0, 4)), np.empty((1, 0)), np.empty((0, 6), int)],
    ids=lambda empty: str(np.shape(empty)),
)
def test_empty_images_in_any_shape(empty):
    predictions, targets = per_image(TRUTH, FOUND, layout=corners)
    evaluator = streamed(
        [*predictions, dict.fromkeys(("boxes", "scores", "labels"), empty)],
        [*targets, {"boxes": empty, "labels": empty, "image_id": "x"}],
    )
    evaluator.update([], [])
    assert same_figures(evaluator.compute(), EXPECTED) and len(evaluator) == 13


def test_no_reference_to_a_buffer_is_kept():
    predictions, targets = per_image(TRUTH, FOUND)
    evaluator = detmap.Evaluator("xywh")
    for prediction, target in zip(predictions, targets, strict=True):
        evaluator.update([prediction], [target])
        for array in (*prediction.values(), target["boxes"], target["labels"], target["area"], target["iscrowd"]):
            array[:] = 0
    assert same_figures(evaluator.compute(), EXPECTED)


@pytest.mark.parametrize(
    ("side", "change", "message"),
    [
        (0, {"boxes": [[0, 0, np.nan, 1]]}, "box 0.*not finite"),
        (0, {"boxes": [[0, 0, 1, 1, 0.5]]}, "shape"),
        (0, {"scores": [0.5, 0.4]}, "one value for each"),
        (0, {"scores": None}, "no scores"),
        (0, {"scores": [np.nan]}, "finite"),
        (0, {"labels": [0.5]}, "whole number"),
        (1, {"boxes": [[5, 5, 1, 1]]}, "target_box_format"),
        (1, {"iscrowd": [3]}, "0 or 1"),
    ],
)
def test_a_bad_batch_names_the_image_and_changes_nothing(side, change, message):
    evaluator = streamed(*per_image(TRUTH, FOUND, layout=corners))
    good = {"boxes": [[0, 0, 9, 9]], "labels": [1], "scores": [0.9]}
    batch = [[good, dict(good)], [good | {"image_id": 50}, good | {"image_id": 51}]]
    batch[side][1] |= change
    with pytest.raises(InputError, match=rf"\[1\] \(image 51\).*{message}"):
        evaluator.update(*batch)
    assert len(evaluator) == 12 and same_figures(evaluator.compute(), EXPECTED)


def test_one_id_with_other_targets_and_missing_ids_are_errors():
    predictions, targets = per_image(TRUTH, FOUND)
    evaluator = streamed(predictions[:1], targets[:1], box_format="xywh")
    with pytest.raises(InputError, match="id 1 arrived twice"):
        evaluator.update(predictions[1:3], [targets[1], targets[2] | {"image_id": 1}])
    with pytest.raises(InputError, match="some have none"):
        evaluator.update(predictions[1:2], [targets[1] | {"image_id": None}])
    with pytest.raises(InputError, match="differ"):
        evaluator.merge(detmap.Evaluator(protocol="voc12"))
    assert len(evaluator) == 1
    evaluator.reset()
    assert np.isnan(evaluator.compute().map)


def detr_targets(targets):
    """Normalised centres, with areas in an image resized to twice the size."""
    scale, sizes = np.array([640, 480] * 2), {"orig_size": [480, 640], "size": [960, 1280]}
    centred = (
        np.hstack([target["boxes"][:, :2] + target["boxes"][:, 2:] / 2, target["boxes"][:, 2:]]) for target in targets
    )
    return [
        {
            "boxes": boxes / scale,
            "class_labels": target["labels"],
            "iscrowd": target["iscrowd"],
            "area": 4 * target["area"],
            "image_id": np.array([target["image_id"]]),
        }
        | sizes
        for boxes, target in zip(centred, targets, strict=True)
    ]


def test_detrs_normalised_targets_meet_pixel_predictions():
    predictions, targets = per_image(TRUTH, FOUND, layout=corners)[0], detr_targets(per_image(TRUTH, FOUND)[1])
    assert streamed(predictions, targets, target_box_format="cxcywhn").compute().stats == pytest.approx(EXPECTED.stats)
    for wrong in (None, "cxcywh", "xywh"):
        with pytest.raises(InputError, match="cxcywhn"):
            streamed(predictions, targets, target_box_format=wrong).compute()
    assert (
        "normalised"
        in streamed(
            [{"boxes": [[0, 0, 50, 50]], "labels": [1], "scores": [1]}], targets[:1], target_box_format="cxcywh"
        )
        .compute()
        .notes[0]
    )
    with pytest.raises(InputError, match="size is needed"):
        streamed(predictions[:1], [{"boxes": [], "labels": []}], target_box_format="cxcywhn")


def test_framework_objects_are_known_by_their_attributes():
    predictions, targets = per_image(TRUTH, FOUND, layout=corners)
    as_results = [
        SimpleNamespace(
            orig_shape=(480, 640),
            names={1: "cat"},
            boxes=SimpleNamespace(xyxy=row["boxes"], conf=row["scores"], cls=row["labels"] * 1.0),
        )
        for row in predictions
    ]
    result = streamed(as_results, targets).compute()
    assert same_figures(result, EXPECTED) and result.class_names == ["cat", "2", "3", "4"]


def score_again(_=None):
    return streamed(*per_image(TRUTH, FOUND), box_format="xywh", threads=3).compute().stats


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork here")
def test_it_works_after_a_fork(monkeypatch):
    monkeypatch.setattr(threads, "ROWS_PER_THREAD", 1)
    before = score_again()
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(score_again, range(2)).get(timeout=60) == [before] * 2


def test_it_works_from_several_threads_at_once(thread_count):
    shared, pairs = detmap.Evaluator("xywh"), zip(*per_image(TRUTH, FOUND), strict=True)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(score_again, range(8))) == [EXPECTED.stats] * 8
        list(pool.map(lambda pair: shared.update([pair[0]], [pair[1]]), pairs))
    assert same_figures(shared.compute(), EXPECTED)
