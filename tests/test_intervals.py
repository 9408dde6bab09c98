import numpy as np
import pytest
from hypothesis import given, settings

import detmap
from detmap import InputError
from detmap.metrics.bootstrap import Resampler
from detmap.metrics.intervals import Sampled, p_values
from support import scenes


def repeated(truth, found, weights):
    """Each image physically there as often as its weight says, with its copies in a row."""
    sources = np.repeat(sorted(image["id"] for image in truth["images"]), weights).tolist()

    def copies(rows, key):
        return [row | {key: place} for place, source in enumerate(sources) for row in rows if row[key] == source]

    return truth | {
        "images": copies(truth["images"], "id"),
        "annotations": copies(truth["annotations"], "image_id"),
    }, copies(found, "image_id")


@given(seed=scenes.seeds)
@settings(max_examples=30)
def test_a_weighted_resample_equals_the_repeated_images(seed):
    truth, found = scenes.awkward(seed)
    weights = np.random.default_rng(seed).integers(0, 4, len(truth["images"]), np.int32)
    for options in (
        {},
        {"protocol": "voc12"},
        {"protocol": "ultralytics-8.3"},
        {"protocol": "openimages"},
        {"iou": "0.1:0.9:0.05"},
    ):
        weighted = Resampler(detmap.evaluate(truth, found, box_format="xywh", **options).matches).weighted(
            weights[None]
        )
        physical = detmap.evaluate(*repeated(truth, found, weights), box_format="xywh", **options)
        assert weighted.mean() == pytest.approx(physical.map, abs=1e-12, nan_ok=True)


def test_intervals_are_seeded_and_do_not_depend_on_threads(thread_count):
    sides = scenes.natural(10, images=40)
    result = detmap.evaluate(*sides, threads=thread_count)
    interval = result.interval(resamples=100)
    assert (
        interval == detmap.evaluate(*sides, threads=1).interval(resamples=100) != result.interval(resamples=100, seed=1)
    )
    assert interval.low < result.interval(level=0.5, resamples=100).low <= result.map < interval.high
    assert result.interval("map50", resamples=100).estimate == result.map50


def test_pairing_sees_a_gap_that_overlapping_intervals_hide():
    truth, found = scenes.natural(11, images=150)
    better, worse = (
        detmap.evaluate(truth, found),
        detmap.evaluate(truth, [row for place, row in enumerate(found) if place % 5]),
    )
    comparison = detmap.compare(better, worse)
    assert worse.interval().high > better.interval().low
    assert comparison.difference == better.map - worse.map and comparison.low > 0 and comparison.p_value < 0.05
    assert detmap.compare(better, better) == (0, 0, 0, 1)


def test_only_results_for_one_task_are_paired():
    truth, found = scenes.natural(12)
    for other in (
        detmap.evaluate(truth, found, protocol="voc12"),
        detmap.evaluate(truth, found, images=[1, 2]),
        detmap.evaluate(*scenes.natural(13)),
    ):
        with pytest.raises(InputError, match="paired"):
            detmap.compare(detmap.evaluate(truth, found), other)


def test_equal_entries_are_rarely_told_apart_however_many_pairs_there_are():
    random = np.random.default_rng(0)
    tables = [
        p_values([Sampled(value, random.normal(value, size=400)) for value in random.normal(size=8)])
        for _ in range(1000)
    ]
    assert 0.03 < np.mean([table.min() <= 0.05 for table in tables]) < 0.08
