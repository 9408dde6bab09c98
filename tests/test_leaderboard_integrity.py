"""What a prize rests on: splits that know nothing of each other, sound set-ups, and outputs that destroy nothing."""

import json
import re

import numpy as np
import pytest
from hypothesis import given, settings

import detmap
from detmap import InputError, leaderboard
from detmap.leaderboard import OrganiserError
from support import scenes, writers
from support.commands import run
from support.scenes import dataset, results, same_figures
from support.writers import put

BOX, FAR = (10, 10, 20, 20), (60, 60, 20, 20)
COCO, SUBMISSION = 'protocol = "coco"\nmetric = "AP"', 'format = "coco"'


def contest(folder, truth, scoring=COCO, more="", submission=SUBMISSION, write=writers.coco_truth):
    path = write(folder, truth).relative_to(folder).as_posix()
    return put(folder / "c.toml", f'[truth]\npath = "{path}"\n[scoring]\n{scoring}\n[submission]\n{submission}\n{more}')


def public_output(competition, submission):
    try:
        content = leaderboard.score(competition, submission).to_dict()
    except InputError as error:
        return type(error), str(error)
    return {key: value for key, value in content.items() if key != "sha256"}


@given(seed=scenes.seeds)
@settings(max_examples=60)
def test_no_public_output_depends_on_private_labels(seed, tmp_path):
    random = np.random.default_rng(seed)
    truth, found = scenes.natural(seed, images=6, classes=5)
    found = [row | {"score": round(row["score"], 1)} for row in found] + results([(1, 1, FAR, 1)] * 310)
    has_list = bool(random.integers(2))
    names = {entry["id"]: entry["name"] for entry in truth["categories"]}
    if not has_list:
        found = [row | {"image_id": f"im.{row['image_id']}", "category_id": names[row["category_id"]]} for row in found]
    spoils = [{}, {}, {}, {"category_id": 77}, {"category_id": "KIND 5x"}, {"image_id": 99}, {"score": None}]
    found[-1] = found[-1] | spoils[random.integers(len(spoils))]
    protocol = random.choice(["coco", "ultralytics", "voc12"])
    scoring = f'protocol = "{protocol}"\nmetric = "AP50"\nclass_agnostic = {json.dumps(random.random() < 0.3)}'
    scoring += f"\nintervals = {json.dumps(random.random() < 0.2)}"
    public = [row for row in truth["annotations"] if row["image_id"] <= 3 and row["category_id"] < 4]
    outputs = []
    for number, count in enumerate((0, 7, 400)):
        side = random.choice([2, 50])
        rows = [(5, int(random.integers(1, 6)), (*random.integers(0, side, 2).tolist(), 2, 2)) for _ in range(count)]
        labels = truth | {"annotations": public + dataset(rows)["annotations"]}
        write = writers.coco_truth if has_list else writers.voc_truth
        splits = '[splits]\npublic = ["im.1", "im.2", "im.3"]'
        competition = contest(tmp_path / f"{seed}-{number}", labels, scoring, splits, write=write)
        outputs.append(public_output(competition, put(tmp_path / "s.json", json.dumps(found))))
    assert outputs[0] == outputs[1] == outputs[2]
    assert isinstance(outputs[0], dict) or outputs[0][0] is leaderboard.SubmissionError or not public


def test_a_subset_has_the_cap_of_its_own_images():
    truth = dataset([(1, 1, BOX)] + [(2, 1, (20 * place, 0, 9, 9)) for place in range(401)], images=(1, 2))
    found = results([(1, 1, FAR, 0.9)] * 400 + [(1, 1, BOX, 0.5)])
    whole, alone = (detmap.evaluate(truth, found, protocol="ultralytics", images=images) for images in (None, [1]))
    assert whole.at(0).tp == 1 and alone.map == 0 and same_figures(whole.subset([1]), alone)


def test_padded_stems_in_a_split_mean_the_files(tmp_path):
    truth = dataset([(image, 1, BOX) for image in (1, 2, 3)], images=(1, 2, 3))
    truth["images"] = [image | {"file_name": f"{image['id'] - 1:06}.jpg"} for image in truth["images"]]
    put(tmp_path / "public.txt", "000001")
    competition = contest(tmp_path, truth, more='[splits]\npublic = "public.txt"')
    submission = put(tmp_path / "s.json", json.dumps(results([(2, 1, BOX, 1)])))
    assert leaderboard.score(competition, submission).columns() == {"public_AP": pytest.approx(1)}


@pytest.mark.parametrize("protocol", ["openimages", "lvis"])
def test_federated_rules_need_verified_labels(protocol, tmp_path):
    truth = dataset([(1, 1, BOX), (2, 2, BOX)], images=(1, 2), classes=(1, 2))
    flood = results((image, label, BOX, 0.9) for image in (1, 2) for label in (1, 2))
    with pytest.raises(OrganiserError, match="verified"):
        leaderboard.validate(contest(tmp_path, truth, f'protocol = "{protocol}"\nmetric = "AP50"'))
    with pytest.raises(InputError, match=r"verified.*as_given"):
        detmap.evaluate(truth, flood, protocol=protocol)
    assert detmap.evaluate(truth, flood, protocol=protocol, as_given=True).map50 == pytest.approx(1)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"scoring": f"{COCO}\nintervals = true", "more": "[splits]\npublic = [1]"}, "at least two"),
        ({"scoring": f'{COCO}\nintervals = true\ngroups = "(im)"'}, "group"),
        ({"scoring": f'{COCO}\ngroups = "(im)"'}, "Set intervals"),
        ({"more": "[splits]\npublic = [1, 2, 3]"}, "undefined on the split private"),
        ({"submission": f'{SUBMISSION}\nclass_map = ["kind 1x", "dog"]'}, "No predicted class stands for 2"),
        ({"submission": 'format = "yolo"\nclass_map = "position"'}, "several images are called 'a'"),
        (
            {"submission": 'format = "kaggle"\nfields = ["score", "x", "y", "width", "height"]\nempty = "a b c d e"'},
            "empty",
        ),
    ],
)
def test_a_competition_that_cannot_be_scored_does_not_validate(settings, words, tmp_path):
    truth = dataset([(1, 1, BOX), (2, 2, BOX), (3, 2, BOX)], images=(1, 2, 3), classes=(1, 2))
    for image, name in zip(truth["images"], ("im/day/a.jpg", "im/night/a.jpg", "im/b.jpg"), strict=True):
        image["file_name"] = name
    with pytest.raises(OrganiserError, match=words):
        leaderboard.validate(contest(tmp_path, truth, **settings))


def test_groups_widen_a_competitions_intervals(tmp_path):
    clips = [(image, image // 10 % 2) for image in range(80)]
    truth = dataset([(image, 1, BOX) for image, _ in clips], images=range(80))
    submission = put(
        tmp_path / "s.json", json.dumps(results((image, 1, BOX, 1) for image, is_easy in clips if is_easy))
    )
    put(tmp_path / "clips.txt", "".join(f"im.{image}.jpg {image // 10}\n" for image in range(80)))
    widths = []
    for groups in ("", 'groups = "clips.txt"'):
        scores = leaderboard.score(
            contest(tmp_path, truth, f'{COCO}\nalso = ["AR1"]\nintervals = true\n{groups}'), submission
        )
        widths.append(scores.columns()["AR1_high"] - scores.columns()["AR1_low"])
    assert widths[1] > 2 * widths[0]


@pytest.mark.parametrize("change", ["frequency", "name", "names file"])
def test_the_hashes_cover_all_that_moves_a_score(change, tmp_path):
    hashes = []
    for order in (1, -1):
        truth = dataset([(1, 1, BOX), (1, 2, FAR)], classes=(1, 2))
        truth["images"][0]["neg_category_ids"] = []
        for key, values in (("frequency", "rf"), ("name", "ab")):
            for entry, value in zip(truth["categories"], values[::order] if key == change else values, strict=True):
                entry[key] = value
        put(tmp_path / "names.txt", "a\nb"[:: order if change == "names file" else 1])
        competition = contest(
            tmp_path, truth, 'protocol = "lvis"\nmetric = "APr"', submission=f'{SUBMISSION}\nclass_map = "names.txt"'
        )
        scores = leaderboard.score(competition, put(tmp_path / "s.json", json.dumps(results([(1, 0, BOX, 1)]))))
        hashes.append((scores.provenance["sha256"], scores.columns()["APr"]))
    assert hashes[0][0] != hashes[1][0] and hashes[0][1] != hashes[1][1]


def test_out_overwrites_only_earlier_outputs_and_a_failed_run_leaves_none(tmp_path):
    competition, found = contest(tmp_path, dataset([(1, 1, BOX)])), json.dumps(results([(1, 1, BOX, 1)]))
    submission = put(tmp_path / "run/scores.json", found)
    for given_as in (submission, submission.parent):
        assert run("score", competition, given_as, "--out", submission.parent).returncode == 3
    assert submission.read_text() == found
    statuses = [
        run("score", competition, path, "--out", tmp_path / "out").returncode for path in (submission, submission)
    ]
    assert statuses == [0, 0] and len(list((tmp_path / "out").iterdir())) == 3
    assert run("score", competition, put(tmp_path / "bad.json", "["), "--out", tmp_path / "out").returncode == 2
    assert list((tmp_path / "out").iterdir()) == []


@pytest.mark.parametrize("filler", ["\n", ",\r\n", "# x\n", '""\n'])
def test_empty_rows_cost_no_python_step_each(filler, monkeypatch):
    from detmap.formats import csv_tables, fields

    calls = []
    monkeypatch.setattr(fields, "split_fields", lambda line: calls.append(line) or line.split())
    assert list(fields.data_rows(filler * 100_000 + "0 1 2 3 4")) == [(100_001, list("01234"))] and len(calls) == 1
    if re.match(r"[\s,]", filler):
        assert list(csv_tables.table_rows("a,b\n" + filler * 100_000 + "1,2", "", "ab")) == [(100_002, ["1", "2"])]
    elif '"' in filler:
        with pytest.raises(InputError, match="hold nothing"):
            list(csv_tables.table_rows("a,b\n" + filler * 100_000, "", "ab"))
