"""Run once for each release that is installed."""

import numpy as np
import pytest
import torch
import ultralytics
from hypothesis import given
from ultralytics.engine.results import Results

import detmap
from support import scenes
from support.ultralytics_metrics import as_tensors, figures


@given(seed=scenes.seeds)
def test_the_releases_own_figures(seed):
    truth, found = scenes.natural(seed, images=1 + seed % 30, classes=1 + seed % 7)
    found.sort(key=lambda row: -row["score"])  # as its non-maximum suppression leaves them
    if seed % 2:  # objects that overlap each other, where the matchers differ
        # Each twin differs in size, since the older matcher breaks IoU ties by an unstable sort.
        twins = [row | {"bbox": (np.array(row["bbox"]) * 1.013 + 1).tolist()} for row in truth["annotations"][::2]]
        truth["annotations"] += twins
    expected = figures(*scenes.per_image(truth, found, as_tensors, scenes.corners))
    assert detmap.evaluate(truth, found, protocol=f"ultralytics-{ultralytics.__version__}").stats == pytest.approx(
        expected, abs=1e-6
    )


def test_overlaps_on_a_threshold_round_as_in_float32():
    sizes = [(side, part) for side in (1, 20, 300) for part in np.linspace(0.5, 0.95, 10)]
    truth = scenes.dataset([(image, 1, (0, 0, side, side)) for image, (side, _) in enumerate(sizes)], range(30))
    found = scenes.results(
        (image, 1, (0, 0, side, side * part), (image + 1) / 32) for image, (side, part) in enumerate(sizes)
    )
    expected = figures(*scenes.per_image(truth, found, as_tensors, scenes.corners))
    assert detmap.evaluate(truth, found, protocol=f"ultralytics-{ultralytics.__version__}").stats == pytest.approx(
        expected, abs=1e-6
    )


def test_results_objects():
    rows = [torch.tensor([[0, 0, 10, 8, 0.9, 1]]), torch.empty(0, 6)]
    results = [Results(np.zeros((20, 30, 3)), "a.jpg", {0: "cat", 1: "dog"}, boxes=boxes) for boxes in rows]
    evaluator = detmap.Evaluator(target_box_format="xyxyn")
    evaluator.update(results, [{"boxes": [[0, 0, 1 / 3, 0.5]], "labels": [1]}, {"boxes": [], "labels": []}])
    assert evaluator.compute().per_class[1][:4] == ("dog", 1, 1, pytest.approx(0.7))
