import numpy as np
import pytest
from hypothesis import given, settings

import detmap
from detmap import InputError
from detmap.metrics.bootstrap import Draws
from detmap.metrics.intervals import Evidence, Sampled, p_values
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


class Fixed(Draws):
    """One draw, with weights that the test chooses."""

    def run(self, score, threads):
        return score(self.weights[None])


def under(weights, result):
    draws = Fixed(**vars(result.draws()))
    vars(draws)["weights"] = np.array(weights, np.int32)
    return result.samples(draws)


@given(seed=scenes.seeds)
@settings(max_examples=20)
def test_every_figure_of_a_draw_equals_that_of_the_repeated_images(seed):
    truth, found = scenes.awkward(seed)
    truth, found = repeated(truth, found, [2] * len(truth["images"]))  # so that no class is in one image only
    weights = np.random.default_rng(seed).integers(0, 4, len(truth["images"]))
    for options in (
        {},
        {"protocol": "voc12"},
        {"protocol": "ultralytics-8.3"},
        {"protocol": "openimages"},
        {"iou": "0.1:0.9:0.05", "max_dets": [1, 2, 5]},
    ):
        options |= {"box_format": "xywh", "conf": 0.3, "as_given": True}
        samples = under(weights, detmap.evaluate(truth, found, **options))
        physical = detmap.evaluate(*repeated(truth, found, weights), **options)
        expected = physical.stats | {"map": physical.map, "map50": physical.map50} | physical.point.averages()
        if not physical.matches.object_counts.any():
            continue
        drawn = {name: sampled.draws[0] for name, sampled in samples.figures.items()}
        assert drawn == pytest.approx(expected, abs=1e-12, nan_ok=True)
        assert [sampled.draws[0] for sampled in samples.per_class.values()] == pytest.approx(
            [row.ap for row in physical.per_class.values()], abs=1e-12, nan_ok=True
        )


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
    gap, low, high, p_value = detmap.compare(better, better)
    assert (gap, p_value) == (0, 1) and 0 < high == -low < 0.001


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
        p_values(
            [
                Sampled(value, random.normal(value, size=400), Evidence(5000, 5000, 4999, 0, 0))
                for value in random.normal(size=8)
            ]
        )
        for _ in range(1000)
    ]
    assert 0.03 < np.mean([table.min() <= 0.05 for table in tables]) < 0.08


def test_a_class_in_one_image_keeps_its_ap_and_counts_as_often_as_it_is_drawn():
    box, elsewhere = [0, 0, 10, 10], [50, 50, 10, 10]
    truth = scenes.dataset([(1, 1, box, {}), (2, 2, box, {}), (3, 2, box, {})], [1, 2, 3], [1, 2])
    result = detmap.evaluate(truth, scenes.results([(1, 1, box, 0.5), (2, 1, elsewhere, 0.9), (2, 2, box, 0.9)]))
    assert under([2, 1, 0], result).figures["map"].draws[0] == pytest.approx((2 * 0.5 + 1) / 3)
    assert result.interval(class_id=1) == pytest.approx((0.5, 0, 1))


def test_the_margin_is_students_and_the_p_value_agrees_with_it():
    draws = np.tile([-0.01, 0.01], 50_000)
    evidence = Evidence.of(6, 6, np.array([6]), np.array([10**9]), 1)
    margin = 2.5706 * 0.01 * (6 / 5) ** 0.5  # from a table of t, at five degrees of freedom
    gap = Sampled(margin, draws, evidence) - Sampled(0, 0 * draws, evidence)
    assert gap.interval(0.95).low == pytest.approx(0, abs=margin / 100) and gap.p_value == pytest.approx(
        0.05, abs=0.002
    )


def test_a_perfect_score_leaves_room_for_errors_that_did_not_occur():
    rows = [(image, 1, [0, 0, 10, 10]) for image in range(50)]
    truth = scenes.dataset([(*row, {}) for row in rows], range(50), [1])
    result = detmap.evaluate(truth, scenes.results((*row, 0.9) for row in rows), ci=True)
    assert result.interval("AR1") == pytest.approx((1, 1 - np.log(40) / 50, 1))
    assert result.extras["ci"]["map"]["approximate"] and result.to_dict()["ci"]["APl"]["low"] is None


@pytest.mark.parametrize("protocol", ["coco", "lvis", "ultralytics", "voc07"])
def test_every_figure_and_class_has_its_interval(protocol):
    truth, found = scenes.natural(14, images=40)
    truth["categories"] = [row | {"frequency": kind} for row, kind in zip(truth["categories"], "rcff", strict=True)]
    truth["images"] = [row | {"neg_category_ids": [], "not_exhaustive_category_ids": []} for row in truth["images"]]
    result = detmap.evaluate(truth, found, protocol=protocol, conf=0.4, ci=True)
    plain = detmap.evaluate(truth, found, protocol=protocol)
    for name, value in result.stats.items():
        interval = plain.interval(name)
        assert interval.low <= interval.estimate == value < interval.high
        assert result.extras["ci"][name]["low"] == interval.low
    for name, value in result.point.averages().items():
        assert result.interval(name) == plain.interval(name, conf=0.4) and result.interval(name).estimate == value
    for row in result.extras["ci_per_class"]:
        assert row["estimate"] == pytest.approx(result.per_class[row["class_id"]].ap)
        assert row["high"] == plain.interval(class_id=row["class_id"]).high
    if protocol == "lvis":
        assert result.interval("APr") == pytest.approx(result.interval(class_id=1))


def test_a_metric_that_cannot_be_had_is_refused():
    result = detmap.evaluate(*scenes.natural(15))
    for options, cause in (
        ({"metric": "f1"}, "fixed confidence"),
        ({"metric": "map", "conf": 0.5}, "does not apply"),
        ({"metric": "APx"}, "'ARl'"),
        ({"metric": "micro_f1", "conf": 0.5, "class_id": 1}, "pools"),
    ):
        with pytest.raises(InputError, match=cause):
            result.interval(**options)
