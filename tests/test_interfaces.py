"""One scene through every way in, under random options, must give the same bits."""

import json
from typing import NamedTuple

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings

import detmap
from detmap import compat, leaderboard
from detmap.cli import commands
from support import posed, scenes
from support.reference import coco_of, quiet
from support.writers import put

PROTOCOLS = ["coco", "coco", "ultralytics", "ultralytics-8.3", "voc07", "voc12", "lvis", "openimages"]


class Case(NamedTuple):
    truth: dict
    found: list
    rules: dict  # protocol, iou, max_dets and class_agnostic
    subset: dict  # images and classes

    def cut(self):
        """The same case for an interface without subsets: it is given those rows alone."""
        images = self.subset.get("images", [image["id"] for image in self.truth["images"]])
        classes = self.subset.get("classes", [entry["id"] for entry in self.truth["categories"]])

        def kept(rows):
            return [row for row in rows if row["image_id"] in images and row["category_id"] in classes]

        truth = self.truth | {
            "images": [image for image in self.truth["images"] if image["id"] in images],
            "annotations": kept(self.truth["annotations"]),
        }
        return Case(truth, kept(self.found), self.rules, {})

    def files(self, folder):
        return put(folder / "truth.json", json.dumps(self.truth)), put(folder / "found.json", json.dumps(self.found))


def random_case(seed):
    random, (truth, found) = np.random.default_rng(seed), scenes.awkward(seed)
    classes = [entry["id"] for entry in truth["categories"]]
    for image in truth["images"]:
        image["neg_category_ids"] = classes[: random.integers(1, 3)]
    choices = {
        "iou": [[0.5], [0.3, 0.75], np.linspace(0.1, 0.9, 17).tolist()][random.integers(3)],
        "max_dets": [[2], [1, 5, 100], [3, 10, 400]][random.integers(3)],
        "class_agnostic": True,
    }
    parts = {"images": [image["id"] for image in truth["images"][::2]], "classes": classes[::2]}
    rules, subset = ({key: value for key, value in each.items() if random.random() < 0.45} for each in (choices, parts))
    return Case(truth, found, rules | {"protocol": PROTOCOLS[random.integers(len(PROTOCOLS))]}, subset)


def by_dicts(case, folder):
    return detmap.evaluate(case.truth, case.found, box_format="xywh", **case.rules, **case.subset).stats


def by_files(case, folder):
    return detmap.evaluate(*case.files(folder), box_format="xywh", **case.rules, **case.subset).stats


def by_command(case, folder):
    arguments = ["eval", *map(str, case.files(folder)), "--json", "--box-format=xywh"]
    for name, value in (case.rules | case.subset).items():
        text = ",".join(map(str, value)) if isinstance(value, list) else value
        arguments.append(f"--{name.replace('_', '-')}" + ("" if value is True else f"={text}"))
    stats = json.loads(CliRunner().invoke(commands, arguments).stdout)["stats"]
    return {name: np.nan if value is None else value for name, value in stats.items()}


def by_arrays(case, folder):
    keys = {"image_ids": "image_id", "class_ids": "category_id", "boxes": "bbox", "scores": "score"}
    found = detmap.Detections(
        **{name: [row[key] for row in case.found] for name, key in keys.items()}, box_format="xywh"
    )
    return detmap.evaluate(detmap.load_ground_truth(case.truth), found, **case.rules, **case.subset).stats


def by_stream(case, folder):
    truth, found, rules, _ = case.cut()
    evaluator = detmap.Evaluator("xywh", **rules)
    for image, prediction, target in zip(truth["images"], *scenes.per_image(truth, found), strict=True):
        evaluator.update([prediction], [target | {"neg_category_ids": image["neg_category_ids"]}])
    return evaluator.compute().stats


def by_ranking(case, folder):
    if len(case.cut().truth["images"]) < 2 or np.isnan(next(iter(by_dicts(case, folder).values()))):
        return None
    ranking = detmap.rank(case.truth, [case.found], resamples=20, box_format="xywh", **case.rules, **case.subset)
    return ranking.entries[0].stats


def by_leaderboard(case, folder):
    defined = [name for name, value in by_dicts(case, folder).items() if not np.isnan(value)]
    truth, _, rules, _ = case = case.cut()
    if not defined or np.median([row["bbox"] for row in truth["annotations"]]) <= 3:  # it takes those for fractions
        return None
    scoring = "".join(f"{key} = {json.dumps(value)}\n" for key, value in rules.items())
    settings = f'[truth]\npath = "truth.json"\n[submission]\nformat = "coco"\n[scoring]\n{scoring}'
    competition = put(folder / "c.toml", f'{settings}metric = "{defined[0]}"\nalso = {json.dumps(defined)}')
    return leaderboard.score(competition, case.files(folder)[1]).columns()


def by_drop_in(case, folder):
    if case.rules["protocol"] != "coco":
        return None
    truth = coco_of(case.truth, compat)
    evaluation = compat.COCOeval(truth, truth.loadRes(case.found), "bbox")
    names = {"iou": "iouThrs", "max_dets": "maxDets", "images": "imgIds"}
    vars(evaluation.params).update(
        {names[key]: value for key, value in (case.rules | case.subset).items() if key in names}
    )
    evaluation.params.catIds = sorted(case.subset.get("classes", evaluation.params.catIds))
    evaluation.params.useCats = not case.rules.get("class_agnostic")
    with quiet():
        evaluation.evaluate()
        evaluation.accumulate()
    precision = evaluation.eval["precision"][..., 0, -1]
    return {"AP": precision[precision > -1].mean() if (precision > -1).any() else np.nan}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "interface",
    [by_files, by_command, by_arrays, by_stream, by_ranking, by_leaderboard, by_drop_in],
    ids=lambda interface: interface.__name__,
)
def test_every_interface_gives_the_same_bits(interface, tmp_path):
    compared = []

    @given(seed=scenes.seeds)
    @settings(max_examples=80)
    def compare(seed):
        case = random_case(seed)
        if (figures := interface(case, tmp_path)) is not None:
            expected = by_dicts(case, tmp_path)
            np.testing.assert_equal(figures, {name: expected[name] for name in figures})
            compared.append(seed)

    compare()
    assert len(compared) >= 10


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("geometry", "protocol"),
    [("keypoints", name) for name in ("coco", "crowdpose", "ultralytics")]
    + [("rotated", name) for name in ("coco", "dota", "ultralytics")],
)
def test_poses_and_rotated_boxes_give_the_same_bits(geometry, protocol, seed, tmp_path):
    truth, found = posed.scene(seed, geometry, 14 if protocol == "crowdpose" else 17)
    case = Case(truth, found, {"geometry": geometry, "protocol": protocol}, {})
    expected = detmap.evaluate(truth, found, **case.rules)
    assert expected.map > 0
    np.testing.assert_equal(detmap.evaluate(*case.files(tmp_path), **case.rules).stats, expected.stats)

    angles = dict.fromkeys(("angles", "truth_angles"), "radians-cw" if geometry == "rotated" else None)
    evaluator = detmap.Evaluator("xywh", **case.rules, **angles)
    for prediction, target in zip(*posed.entries(truth, found), strict=True):
        evaluator.update([prediction], [target])
    np.testing.assert_equal(evaluator.compute().stats, expected.stats)

    keys = {"image_ids": "image_id", "class_ids": "category_id", "scores": "score"}
    columns = {name: [row[key] for row in found] for name, key in keys.items()}
    if geometry == "rotated":
        columns["corners"] = posed.corners([row["rbox"] for row in found])
    else:
        columns["keypoints"] = [row["keypoints"] for row in found]
    np.testing.assert_equal(detmap.evaluate(truth, detmap.Detections(**columns), **case.rules).stats, expected.stats)
