"""Figures by crowding, each point's table, explanations, rankings and competitions on keypoints and rotated boxes."""

import json
import math

import numpy as np
import pytest

import detmap
from detmap import leaderboard
from detmap.leaderboard import OrganiserError, SubmissionError
from support.writers import put

INDEXES = (0, 0.19, 0.2, 0.79, 0.8, 1.4)
BANDS = {"APeasy": (0, 1), "APmedium": (2, 3), "APhard": (4, 5)}


def images_of(name):
    return [image for image in range(24) if image % 6 in BANDS[name]]


def dataset(objects, **category):
    images = [{"id": image, "crowdIndex": INDEXES[image % 6]} for image in range(24)]
    records = [{"id": at + 1, "category_id": 1, **row} for at, row in enumerate(objects)]
    return {"images": images, "categories": [{"id": 1, "name": "thing", **category}], "annotations": records}


def poses(points=14, seed=0):
    rng, objects, found = np.random.default_rng(seed), [], []
    for image, left in np.ndindex(24, 3):
        box = [200 * left, 10, 90, int(rng.integers(60, 200))]
        own = np.column_stack([box[:2] + rng.random((points, 2)) * box[2:], rng.integers(0, 3, points)])
        own[0, 2] = 2
        guess = own * [1, 1, 0] + rng.normal(0, rng.uniform(1, 12), own.shape) * [1, 1, 0] + [0, 0, 1]
        objects.append({"image_id": image, "bbox": box, "area": box[3] * 30, "keypoints": own.ravel().tolist()})
        found.append(
            {
                "image_id": image,
                "category_id": 1,
                "bbox": box,
                "keypoints": guess.ravel().tolist(),
                "score": rng.random(),
            }
        )
    return dataset(objects, keypoints=[f"joint{at}" for at in range(points)], skeleton=[[1, 2]]), found


def turned():
    rng, objects, found = np.random.default_rng(1), [], []
    for image, left in np.ndindex(24, 3):
        box = np.array([100 + 200 * left, 100, 90, 30, rng.uniform(-1.5, 1.5)])
        objects.append({"image_id": image, "obb": box.tolist()})
        guess = box + rng.normal(0, 1, 5) * [6, 6, 4, 3, 0.2]
        found.append({"image_id": image, "category_id": 1, "obb": guess.tolist(), "score": rng.random()})
    return dataset(objects), found


def in_degrees(found):
    return [row | {"obb": [*row["obb"][:4], -math.degrees(row["obb"][4])]} for row in found]


@pytest.mark.parametrize("name", BANDS)
def test_a_figure_by_crowding_is_the_ap_of_its_images(name):
    truth, found = poses()
    result, own = detmap.evaluate(truth, found, protocol="crowdpose", ci=True), images_of(name)
    expected = detmap.evaluate(truth, found, protocol="crowdpose", images=own)
    assert result.stats[name] == expected.map != result.map
    assert result.subset(range(12)).stats[name] == expected.subset(own[:4]).map
    assert detmap.rank(truth, [found], protocol="crowdpose", metric=name).entries[0].score == expected.map
    others_gone = detmap.evaluate(truth, [row for row in found if row["image_id"] in own], protocol="crowdpose")
    estimate, low, high = result.interval(name)
    assert low < estimate == expected.map < high
    assert others_gone.interval(name) == pytest.approx((estimate, low, high))


def test_crowdposes_figures_are_those_of_xtcocotools():
    """From its release 1.14.3 on this scene. It rounds the last three."""
    stats = list(detmap.evaluate(*poses(), protocol="crowdpose").stats.values())
    assert stats[:3] == pytest.approx([0.5014321888761867, 0.8938393839383939, 0.4374351720886374], abs=1e-12)
    assert [round(value, 4) for value in stats[6:]] == [0.4738, 0.6251, 0.4716]


def test_figures_by_crowding_need_every_images_index():
    truth, found = poses()
    del truth["images"][0]["crowdIndex"]
    result = detmap.evaluate(truth, found, protocol="crowdpose", ci=True)
    assert all(math.isnan(result.stats[name]) for name in BANDS)
    assert "crowdIndex" in str(result)
    assert result.subset(range(1, 24)).stats["APeasy"] > 0
    with pytest.raises(detmap.InputError, match="crowdIndex"):
        detmap.rank(truth, [found], protocol="crowdpose", metric="APhard")


def test_each_point_on_paper():
    person = {"bbox": [0, 0, 100, 100], "area": 5000, "keypoints": [10, 10, 2, 50, 50, 2, 0, 0, 0]}
    truth = dataset([person | {"image_id": image} for image in (0, 1)], keypoints=["head", "hand", "tail"])
    found = [
        {"image_id": image, "category_id": 1, "score": 0.9, "keypoints": [10, 10, 1, x, 50, 1, 9, 9, 1]}
        for image, x in ((0, 60), (1, 50), (2, 0))
    ]
    result = detmap.evaluate(truth, found, geometry="keypoints", sigmas=[0.05] * 3)
    head, hand, tail = result.per_keypoint()
    assert head == ("head", 2, 1, 0, 0)
    assert hand[1:] == pytest.approx((2, (1 + math.exp(-1)) / 2, 0.5, 1))
    assert tail.labelled == 0 and result.to_dict()["per_keypoint"][2]["similarity"] is None
    assert str(result).index("hand") < str(result).index("head")
    assert "OKS 0.5" in str(result) and "IoU" not in str(result)
    assert "share of" not in str(detmap.evaluate(truth, [], geometry="keypoints", sigmas=[0.05] * 3))


def test_a_large_skeleton_is_printed_short_and_checked_with_its_sigmas():
    pytest.importorskip("pycocotools")
    result = detmap.evaluate(*poses(133), geometry="keypoints", sigmas=[0.07] * 133, check=True)
    assert str(result).count("joint") == 10 and len(result.to_dict()["per_keypoint"]) == 133
    assert result.extras["check"]["largest_difference"] == 0
    with pytest.raises(detmap.InputError, match="no reference"):
        detmap.evaluate(*turned(), protocol="dota", check=True)


@pytest.mark.parametrize(
    ("scene", "protocols", "options", "rule"),
    [
        (poses, ("coco", "ultralytics"), {"geometry": "keypoints", "sigmas": [0.06] * 14}, "object's scale"),
        (poses, ("crowdpose", "ultralytics"), {"geometry": "keypoints"}, "sigmas"),
        (turned, ("ultralytics", "coco"), {"geometry": "rotated"}, "overlap"),
        (turned, ("ultralytics", "dota"), {"geometry": "rotated"}, "overlap"),
    ],
)
def test_steps_end_at_the_other_protocols_figure_and_every_analysis_runs(scene, protocols, options, rule):
    for pair in (protocols, protocols[::-1]):
        steps = detmap.explain(*scene(), *pair, **options)
        ends = [detmap.evaluate(*scene(), protocol=name, confusion=True, errors=True, **options) for name in pair]
        assert (steps.from_map, steps.to_map) == (ends[0].map, ends[1].map)
        assert next(step for step in steps.steps if step.rule == rule).change != 0
        assert ends[0].point.confusion[0, 0] == sum(image.tp for image in ends[0].per_image()) > 0
        assert detmap.compare(ends[0], ends[0], resamples=50).difference == 0


def test_boxes_gain_nothing_in_a_ranking_and_wrong_sigmas_are_no_entrys_fault():
    truth, found = poses()
    bare = [{key: value for key, value in row.items() if key != "bbox"} for row in found]
    entries = [found, bare, [row | {"bbox": [0, 0, 9, 9]} for row in found]]
    ranking = detmap.rank(truth, entries, geometry="keypoints", sigmas="crowdpose", metric="APm", resamples=50)
    assert [entry.rank for entry in ranking.entries] == [1, 1, 1]
    assert ranking.to_csv().splitlines()[1].endswith(",keypoints")
    with pytest.raises(detmap.InputError, match="sigmas"):
        detmap.rank(truth, entries, geometry="keypoints")


def started(folder, truth, **options):
    leaderboard.init_competition(put(folder / "truth.json", json.dumps(truth)), folder / "c", seed=3, **options)
    rules = folder / "c" / "competition.toml"
    return rules, json.loads(rules.read_text().partition("public = ")[2])


def test_a_competition_on_poses(tmp_path):
    truth, found = poses()
    rules, public = started(tmp_path, truth, protocol="crowdpose", metric="APhard", intervals=True)
    entry, local = put(tmp_path / "entry.json", json.dumps(found)), rules.parent / "participants" / "competition.toml"
    scores = leaderboard.score(rules, entry)
    hard = sorted({*public} & {*images_of("APhard")})
    assert scores.figures["public"]["APhard"] == detmap.evaluate(truth, found, protocol="crowdpose", images=hard).map
    assert "crowdIndex" not in (local.parent / "images.json").read_text()
    assert "not checked" not in leaderboard.validate(local, entry)
    short = put(tmp_path / "short.json", json.dumps(poses(13)[1]))
    for check, competition in ((leaderboard.validate, local), (leaderboard.score, rules)):
        with pytest.raises(SubmissionError, match="14 points"):
            check(competition, short)
    labels = rules.parent / "labels.json"
    text = labels.read_text()
    for before, after in (('"crowdIndex": 1.4', '"crowdIndex": 0.5'), ("joint3", "knee")):
        labels.write_text(text.replace(before, after))
        assert leaderboard.score(rules, entry).provenance["sha256"] != scores.provenance["sha256"]
    rules.write_text(rules.read_text().replace("sigmas = [", "sigmas = [0.1, "))
    with pytest.raises(OrganiserError, match="15 sigmas"):
        leaderboard.validate(rules)


def test_a_participants_fault_is_the_same_whatever_the_private_labels(tmp_path):
    truth, found = turned()
    rules, public = started(tmp_path, truth, geometry="rotated")
    labels, image = rules.parent / "labels.json", min({*range(24)} - {*public})
    crossed = {"image_id": image, "category_id": 1, "score": 1, "poly": [0, 0, 9, 9, 9, 0, 0, 9]}
    entry, content, messages = (
        put(tmp_path / "e.json", json.dumps([*found, crossed])),
        json.loads(labels.read_text()),
        set(),
    )
    for kept in (content["annotations"], [row for row in content["annotations"] if row["image_id"] != image]):
        labels.write_text(json.dumps(content | {"annotations": kept}))
        for split in ("public", "private"):
            with pytest.raises(SubmissionError, match="sides cross") as refusal:
                leaderboard.score(rules, entry, splits=[split])
            messages.add(str(refusal.value))
    assert len(messages) == 1


def test_a_competition_on_rotated_boxes(tmp_path):
    truth, found = turned()
    rules, public = started(tmp_path, truth, protocol="dota", angles="degrees-ccw")
    scores = leaderboard.score(rules, put(tmp_path / "entry.json", json.dumps(in_degrees(found))))
    assert scores.figures["public"]["AP50"] == detmap.evaluate(truth, found, protocol="dota", images=public).map
    assert scores.provenance["equal_iou_counts"] is False
    corners = [row | {"score": 1} for row in json.loads((rules.parent / "labels.json").read_text())["annotations"]]
    perfect = leaderboard.score(rules, put(tmp_path / "entry.json", json.dumps(corners)))
    assert perfect.figures["public"]["AP50"] == pytest.approx(1)
    rules.write_text(rules.read_text().replace("degrees-ccw", "turns"))
    with pytest.raises(OrganiserError, match="turns"):
        leaderboard.validate(rules)
