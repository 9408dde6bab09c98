"""Poses, outlines and rotated boxes in other conventions give the clean score, or a refusal whose remedy does."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import detmap
from detmap import InputError, leaderboard
from support import scenes
from support.reference import run_pycocotools
from support.shape_scenes import corners_of
from support.writers import put, saved

SIZE = np.array([640, 320])
SIGMAS = [0.05] * 6
OPTIONS = {
    "keypoints": {"geometry": "keypoints", "sigmas": SIGMAS},
    "mask": {"geometry": "mask"},
    "rotated": {"geometry": "rotated"},
}


def scene(spell):
    """Three objects in each of six images. `spell` gives a record's keys for five numbers."""
    random, objects, found = np.random.default_rng(0), [], []
    for image in range(1, 7):
        for x in (120, 320, 520):
            five = np.r_[x, random.uniform((90, 90, 40, -1.4), (230, 140, 70, 1.4))]
            objects.append({"id": len(objects) + 1, "image_id": image, "category_id": 1, "iscrowd": 0} | spell(five))
            guess = spell(five + random.normal(0, 1, 5) * [3, 3, 3, 2, 0.04])
            found.append({"image_id": image, "category_id": 1, "score": random.random()} | guess)
    return scenes.dataset([], range(1, 7), size=SIZE.tolist()) | {"annotations": objects}, found


def around(five):
    corners = corners_of(*five)
    return np.r_[corners.min(axis=0), np.ptp(corners, axis=0)]


def pose(five, unit=1, values=3):
    corners = corners_of(*five)
    points = np.vstack([corners, corners[:2].mean(axis=0), five[:2]]) / unit
    box = (around(five).reshape(2, 2) / unit).ravel()
    return {"bbox": box.tolist(), "keypoints": np.c_[points, [2] * 6][:, :values].ravel().tolist()}


def poly(five, unit=1):
    return {"poly": (corners_of(*five) / unit).ravel().tolist()}


def outline(five, unit=1):
    return {"segmentation": [poly(five, unit)["poly"]]}


def rbox(five, unit=1):
    return {"rbox": [*(five[:2] / unit), *(five[2:4] / unit), five[4]]}


def edited(truth, change):
    return truth | {"annotations": [row | change(row) for row in truth["annotations"]]}


def refusal(cause, *sides, **options):
    with pytest.raises(InputError, match=cause) as caught:
        detmap.evaluate(*sides, **options)
    return caught.value


def mended(cause, *sides, **options):
    option, value, *_ = refusal(cause, *sides, **options).remedies[0]
    return detmap.evaluate(*sides, **options | {option: value}).stats


def clean(geometry, **options):
    stats = detmap.evaluate(
        *scene({"keypoints": pose, "mask": outline, "rotated": poly}[geometry]), **OPTIONS[geometry], **options
    ).stats
    assert 0.3 < stats["AP"] < 0.999
    return pytest.approx(stats, nan_ok=True)


def test_the_clean_poses_score_as_in_pycocotools():
    truth, found = scene(pose)
    truth = edited(truth, lambda row: {"area": 0.53 * row["bbox"][2] * row["bbox"][3], "num_keypoints": 6})
    expected = run_pycocotools(truth, found, "keypoints", kpt_oks_sigmas=np.array(SIGMAS))
    assert expected.stats[0] == pytest.approx(clean("keypoints").expected["AP"])


SPELLINGS = [("keypoints", pose), ("mask", outline), ("rotated", poly), ("rotated", rbox), ("rotated", outline)]


@pytest.mark.parametrize("options", [["truth_box_format"], ["box_format"], ["truth_box_format", "box_format"]])
@pytest.mark.parametrize(("geometry", "spell"), SPELLINGS)
def test_fractions_are_refused_until_they_are_stated(geometry, spell, options, tmp_path):
    pixels, fractions = scene(spell), scene(lambda five: spell(five, SIZE))
    sides = [
        (fractions if option in options else pixels)[at] for at, option in enumerate(("truth_box_format", "box_format"))
    ]
    for given in (sides, saved(tmp_path, *sides)):
        assert refusal("like fractions", *given, **OPTIONS[geometry]).remedies[0].option == options[0]
        stated = dict.fromkeys(options, "xywhn")
        assert detmap.evaluate(*given, **OPTIONS[geometry], **stated).stats == clean(geometry)


def test_points_in_pixels_stay_so_beside_normalised_boxes():
    sides = scene(lambda five: pose(five) | {"bbox": pose(five, SIZE)["bbox"]})
    stated = {"box_format": "xywhn", "truth_box_format": "xywhn"}
    assert detmap.evaluate(*sides, **OPTIONS["keypoints"], **stated).stats == clean("keypoints")


@pytest.mark.parametrize("box_format", [None, "xywhn"])
def test_no_format_suits_fractions_beside_boxes_in_pixels(box_format):
    found = scene(lambda five: pose(five, SIZE) | {"bbox": pose(five)["bbox"]})[1]
    assert not refusal("in pixels", scene(pose)[0], found, **OPTIONS["keypoints"], box_format=box_format).remedies


def test_a_frame_of_size_one_states_fractions_too():
    found = scene(lambda five: poly(five, SIZE))[1]
    assert detmap.evaluate(scene(poly)[0], found, frame="stretch:1").stats == clean("rotated")


def contest(folder, truth, **options):
    leaderboard.init_competition(put(folder / "truth.json", json.dumps(truth)), folder / "contest", seed=1, **options)
    return folder / "contest" / "competition.toml"


@pytest.mark.parametrize(("geometry", "spell"), SPELLINGS)
def test_a_leaderboard_rejects_fractions_alike_with_and_without_labels(geometry, spell, tmp_path):
    rules, said = contest(tmp_path, scene(spell)[0], **OPTIONS[geometry]), set()
    entry = put(tmp_path / "entry.json", json.dumps(scene(lambda five: spell(five, SIZE))[1]))
    for command in (leaderboard.validate, leaderboard.score):
        with pytest.raises(leaderboard.SubmissionError, match=r"like fractions.*takes them in pixels") as caught:
            command(rules, entry)
        said.add(str(caught.value))
    assert len(said) == 1


LAYOUTS = {
    "xyxy": lambda x, y, w, h: [x, y, x + w, y + h],
    "yxyx": lambda x, y, w, h: [y, x, y + h, x + w],
    "cxcywh": lambda x, y, w, h: [x + w / 2, y + h / 2, w, h],
}


@pytest.mark.parametrize("protocol", ["coco", "ultralytics"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_boxes_of_poses_must_fit_their_points(layout, protocol):
    truth, found = scene(pose)
    truth = edited(truth, lambda row: {"bbox": LAYOUTS[layout](*row["bbox"])})
    stats = mended(f"as {layout} they do", truth, found, **OPTIONS["keypoints"], protocol=protocol)
    assert stats == clean("keypoints", protocol=protocol)


@pytest.mark.parametrize(
    "area", [lambda box: 1, lambda box: box[2] * box[3] / SIZE.prod(), lambda box: 9 * box[2] * box[3]]
)
def test_an_area_that_cannot_be_a_poses_is_refused_where_it_counts(area):
    truth, found = scene(pose)
    truth = edited(truth, lambda row: {"area": area(row["bbox"])})
    refusal("area that cannot be theirs", truth, found, **OPTIONS["keypoints"])
    stats = detmap.evaluate(truth, found, **OPTIONS["keypoints"], protocol="ultralytics").stats
    assert stats == clean("keypoints", protocol="ultralytics")


def test_corner_boxes_do_harm_only_through_the_area():
    truth, found = scene(pose)

    def with_area(row):
        return {"area": 0.53 * row["bbox"][2] * row["bbox"][3]}

    def with_corners(row):
        return {"bbox": LAYOUTS["xyxy"](*row["bbox"])}

    harmless = edited(edited(truth, with_area), with_corners)
    assert detmap.evaluate(harmless, found, **OPTIONS["keypoints"]).stats == clean("keypoints")
    harmful = edited(edited(truth, with_corners), with_area)
    refusal("as xyxy they do", harmful, found, **OPTIONS["keypoints"])
    refusal("area that cannot be theirs", harmful, found, **OPTIONS["keypoints"], truth_box_format="xyxy")


def test_a_pose_without_points_is_not_called_difficult():
    truth, found = scene(pose)
    truth["annotations"][0]["keypoints"] = [0] * 18
    assert "difficult" not in str(detmap.evaluate(truth, found, **OPTIONS["keypoints"]).notes)


def as_cvat(five):
    return {"bbox": [*(five[:2] - five[2:4] / 2), *five[2:4]], "attributes": {"rotation": math.degrees(five[4])}}


@pytest.mark.parametrize(
    ("spell", "options", "cause"),
    [
        (lambda five: pose(five) | {"bbox": LAYOUTS["xyxy"](*around(five))}, OPTIONS["keypoints"], "as xyxy"),
        (lambda five: pose(five, SIZE), OPTIONS["keypoints"], "like fractions"),
        (as_cvat, {}, "before that turn"),
    ],
)
def test_a_competition_is_not_built_on_misread_labels(spell, options, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        contest(tmp_path, scene(spell)[0], **options)


@pytest.mark.parametrize("names", [[], [*"abcdef"]])
@pytest.mark.parametrize("unit", [1, SIZE])
def test_labels_of_two_values_are_not_read_in_threes(unit, names):
    truth, found = scene(lambda five: pose(five, unit, values=2))
    truth["categories"][0]["keypoints"] = names
    stated = {} if unit is not SIZE else {"box_format": "xywhn", "truth_box_format": "xywhn"}
    assert detmap.evaluate(truth, found, **OPTIONS["keypoints"], **stated).stats == clean("keypoints")
    refusal("6 points, but there are 4 sigmas", truth, found, geometry="keypoints", sigmas=SIGMAS[:4], **stated)
    truth["annotations"][3]["keypoints"][2:4] = 0, 0
    refusal("whether it is labelled", truth, found, **OPTIONS["keypoints"], **stated)


def test_a_yolo_point_at_the_origin_counts_only_for_ultralytics(tmp_path):
    (tmp_path / "images/val").mkdir(parents=True)
    Image.new("L", (200, 100)).save(tmp_path / "images/val/a.png")
    put(tmp_path / "labels/val/a.txt", "0 0.5 0.5 0.5 0.4 0 0 0.6 0.6\n")
    put(tmp_path / "run/a.txt", "0 0.5 0.5 0.5 0.4 0.4 0.4 0.6 0.6 0.8\n")
    sides = put(tmp_path / "data.yaml", "val: images/val\nnames: [a]\nkpt_shape: [2, 2]\n"), tmp_path / "run"
    options = {"geometry": "keypoints", "sigmas": [0.1, 0.1]}
    # One of the two points is found, for an OKS of a half.
    assert mended("whether it is labelled", *sides, **options)["AP"] == pytest.approx(0.1)
    assert "whether it is labelled" in str(detmap.evaluate(*sides, **options, protocol="ultralytics").notes)


def test_y_before_x_is_named():
    truth, found = scene(pose)
    exchanged = [row | {"keypoints": np.reshape(row["keypoints"], (-1, 3))[:, [1, 0, 2]].tolist()} for row in found]
    refusal("x and y exchanged", truth, exchanged, **OPTIONS["keypoints"])
    refusal("x and y exchanged", scene(poly)[0], scene(lambda five: {"poly": corners_of(*five)[:, ::-1].tolist()})[1])


@pytest.mark.parametrize("mark", [1, 2, True, "1"])
def test_a_difficult_record_need_not_be_found(mark, tmp_path):
    truth, found = scene(poly)
    sides = edited(truth, lambda row: {"difficult": mark if row["id"] > 9 else 0}), found[:9]
    for given in (sides, saved(tmp_path, *sides)):
        assert detmap.evaluate(*given, protocol="dota").map == pytest.approx(1)


@pytest.mark.parametrize(
    "spell",
    [
        lambda five: outline(five) | {"bbox": around(five).tolist(), "attributes": {"rotation": 0}},
        lambda five: {"segmentation": [corners_of(*five)[[0, 1, 2, 3, 0]].ravel().tolist()]},
        lambda five: {"poly": corners_of(*five)[[0, 1, 2, 3, 0]].tolist()},
        rbox,
    ],
)
def test_rotated_labels_need_no_option(spell, tmp_path):
    sides = scene(spell)[0], scene(poly)[1]
    for given in (sides, saved(tmp_path, *sides)):
        assert detmap.evaluate(*given).stats == clean("rotated")


def test_what_is_no_rotated_box_does_not_become_one():
    truth, found = scene(lambda five: poly(five) | {"bbox": around(five).tolist()})
    refusal("record 1.*no rotated box", truth, [found[0] | {"poly": None}, *found[1:]], geometry="rotated")
    refusal("four corners", truth, [found[0] | {"poly": [*found[0]["poly"], 5, 5]}], geometry="rotated")
    refusal('record 1.*no "bbox".*rotated', scene(poly)[0], found)


def table(records, key, names):
    frame = pd.DataFrame(records)
    return frame.drop(columns=key).join(pd.DataFrame(frame[key].tolist(), columns=names))


@pytest.mark.parametrize("first", [0, 1])
def test_a_table_of_four_corners(first, tmp_path):
    names = [f"{axis}{first + number}" for number in range(4) for axis in "xy"]
    truth, found = scene(poly)
    table(truth["annotations"], "poly", names).to_csv(labels := tmp_path / "labels.csv")
    frame = table(found, "poly", names)
    assert detmap.evaluate(labels, frame).stats == clean("rotated")
    enclosing = detmap.evaluate(*scene(lambda five: {"bbox": around(five).tolist()}))
    assert detmap.evaluate(labels, frame, geometry="box").stats == pytest.approx(enclosing.stats, nan_ok=True)
    fractions = table(scene(lambda five: poly(five, SIZE))[1], "poly", names)
    assert mended("like fractions", truth, fractions) == clean("rotated")
    refusal("named as the box", labels, frame.assign(x9=1, y9=1), geometry="box")


@pytest.mark.parametrize(("name", "factor"), [("r", 1), ("yaw", 1), ("theta_rad", 1), ("angle", 180 / math.pi)])
def test_a_table_of_five_numbers(name, factor):
    truth, found = scene(lambda five: {"rbox": [*five[:4], five[4] * factor]})
    labels, frame = (table(rows, "rbox", ["cx", "cy", "w", "h", name]) for rows in (truth["annotations"], found))
    assert mended("how it turns", scene(poly)[0], frame) == clean("rotated")
    assert mended("how it turns", labels, scene(poly)[1]) == clean("rotated")
    unit = "radians" if factor == 1 else "degrees"
    loaded = detmap.load_ground_truth(labels, truth_angles=f"{unit}-cw")
    assert mended("mean IoU", scene(poly)[0], frame, angles=f"{unit}-ccw") == clean("rotated")
    refusal("turn about", loaded, frame.rename(columns={"cx": "left", "cy": "top"}))
    renamed = frame.rename(columns={name: "tilt"})
    assert detmap.evaluate(loaded, renamed, columns="angle=tilt", angles=f"{unit}-cw").stats == clean("rotated")


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("strays", [0, 5])
def test_a_shard_of_background_images_needs_no_skeleton(strays, order):
    truth, found = scene(lambda five: pose(five) | {"keypoints": (pose(five)["keypoints"] * 3)[:51]})
    background, wrong = scenes.dataset([], [7], size=SIZE.tolist()), [row | {"image_id": 7} for row in found[:strays]]
    whole = detmap.evaluate(
        truth | {"images": truth["images"] + background["images"]}, found + wrong, geometry="keypoints"
    )
    result = detmap.evaluate_shards([(truth, found), (background, wrong)][::order], geometry="keypoints")
    assert result.stats == pytest.approx(whole.stats, nan_ok=True)


def test_a_file_that_is_read_again_is_named_as_it_was_typed(tmp_path, monkeypatch):
    truth, found = scene(pose)
    put(tmp_path / "truth.json", json.dumps(truth))
    monkeypatch.chdir(tmp_path)
    loaded = detmap.load_ground_truth("truth.json")
    assert refusal("sigmas", loaded, found, geometry="keypoints").where == "truth.json"
    loaded = detmap.load_ground_truth("truth.json")
    monkeypatch.chdir(tmp_path.parent)
    assert detmap.evaluate(loaded, found, **OPTIONS["keypoints"]).stats == clean("keypoints")
