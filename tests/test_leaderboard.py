import gzip
import hashlib
import io
import json
import os
import runpy
import shutil
import sys
import traceback
import zipfile

import pandas as pd
import pytest

import detmap
from detmap import leaderboard
from detmap.leaderboard import OrganiserError, SubmissionError
from support import scenes, writers
from support.commands import run
from support.writers import put

RECORD = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 9, 9], "score": 0.5}
KAGGLE = 'format = "kaggle"\nfields = ["class", "score", "xmin", "ymin", "xmax", "ymax"]\nempty = "14 1 0 0 1 1"'


@pytest.fixture
def contest(fixtures, tmp_path):
    return shutil.copytree(fixtures / "competition", tmp_path / "input/ref") / "competition.toml"


@pytest.fixture
def sides(fixtures):
    return [json.loads((fixtures / f"coco/{name}.json").read_text()) for name in ("truth", "predictions")]


@pytest.fixture
def expected(sides):
    halves = {"public": range(1, 9), "private": range(9, 17)}
    return {split: detmap.evaluate(*sides, images=images).map for split, images in halves.items()}


def edit(contest, old, new):
    assert old in contest.read_text()
    return put(contest, contest.read_text().replace(old, new))


def with_format(contest, settings):
    return edit(contest, 'format = "coco"\nbox_format = "xywh"', settings)


def zipped(members, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(data := io.BytesIO(), "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


@pytest.mark.parametrize(
    "pack",
    [
        bytes,
        gzip.compress,
        lambda data: zipped(
            {
                "run/": "",
                "run/Results.JSON": data,
                "__MACOSX/run/._Results.JSON": "x",
                "run/.DS_Store": "x",
                "run/notes.md": "x",
            }
        ),
    ],
    ids=["plain", "gzip", "zip"],
)
def test_a_submission_scores_the_same_however_it_is_packed(pack, contest, sides, expected):
    path = put(contest.parent / "upload", pack(json.dumps(sides[1]).encode()))
    scores = leaderboard.score(contest, path, splits=["public", "private"])
    assert {split: figures["AP"] for split, figures in scores.figures.items()} == expected
    assert scores.provenance["sha256"]["submission"] == hashlib.sha256(path.read_bytes()).hexdigest()


def test_the_command_writes_public_scores_only_unless_asked(contest, fixtures, expected, tmp_path):
    finished = run("score", contest, fixtures / "coco/predictions.json", "--out", tmp_path / "out", "--json")
    assert json.loads(finished.stdout)["scores"]["public_AP"] == expected["public"]
    assert sorted(os.listdir(tmp_path / "out")) == ["provenance.json", "scores.json", "scores.txt"]
    assert "private" not in finished.stdout + "".join(path.read_text() for path in (tmp_path / "out").iterdir())


def test_yolo_text_in_a_zip(contest, sides, expected, tmp_path):
    files = writers.yolo_found(tmp_path, *sides).iterdir()
    path = put(tmp_path / "s.zip", zipped({f"predict/labels/{file.name}": file.read_bytes() for file in files}))
    with pytest.raises(OrganiserError, match="class_map"):
        leaderboard.validate(with_format(contest, 'format = "yolo"'))
    assert (
        leaderboard.score(edit(contest, '"yolo"', '"yolo"\nclass_map = "position"'), path).figures["public"]["AP"]
        == expected["public"]
    )


def test_a_submission_may_have_an_image_named_like_a_side_file(tmp_path):
    truth = scenes.dataset([(1, 1, (0, 0, 20, 20))], images=(1,))
    truth["images"][0] |= {"file_name": "license.jpg", "width": 100, "height": 100}
    put(tmp_path / "truth.json", json.dumps(truth))
    settings = '[truth]\npath = "truth.json"\n[submission]\nformat = "yolo"\nclass_map = "position"\n'
    contest = put(tmp_path / "competition.toml", settings + '[scoring]\nprotocol = "coco"\nmetric = "AP"\n')
    members = {"license.txt": "0 0.1 0.1 0.2 0.2 0.9\n", "readme.txt": "Our third run.\n", "classes.txt": "cat\n"}
    assert leaderboard.score(contest, put(tmp_path / "s.zip", zipped(members))).columns()["AP"] == pytest.approx(1)


@pytest.mark.parametrize(
    "resave",
    [
        str.encode,
        lambda text: (
            text.replace(",", ";")
            .replace("image_id;PredictionString", "IMAGE_ID;predictionstring")
            .replace("\n", "\r\n")
            .encode("utf-8-sig")
            + b";\r\n"
        ),
    ],
    ids=["clean", "spreadsheet"],
)
def test_a_kaggle_csv_scores_the_same_as_json(resave, contest, sides, expected):
    rows = "".join(f"{image},{cell} 14 1 0 0 1 1\n" for image, cell in writers.kaggle_rows(*sides, "score"))
    path = put(contest.parent / "s.csv", resave("image_id,PredictionString\n" + rows))
    assert leaderboard.score(with_format(contest, KAGGLE), path).figures["public"]["AP"] == expected["public"]


def test_a_kaggle_csv_lists_its_faults(contest):
    path = put(
        contest.parent / "s.csv",
        "image_id,PredictionString\n1,1 0.5 0 0 9\n2,1 0.5 0 0 9 9 7 0.5 0 0 9 9\n2,\n77,\n3,1 x 0 0 9 9\n",
    )
    with pytest.raises(SubmissionError) as caught:
        leaderboard.score(with_format(contest, KAGGLE), path)
    for fault in (
        "line 2: 5 values",
        "line 3, box 2: the class '7'",
        "line 4: the image '2' has a row",
        "line 5: the image '77'",
        "line 6: 'x'",
    ):
        assert fault in str(caught.value)
    with pytest.raises(SubmissionError, match="lacks a row for 15 images"):
        leaderboard.score(contest, put(path, "image_id,PredictionString\n1,\n"))


def test_a_message_lists_several_faults_and_is_the_same_without_the_labels(contest):
    faults = [
        {"bbox": [0, 0, float("nan"), 1]},
        {},
        {"image_id": 99},
        {"category_id": 0},
        {"score": None},
        {"bbox": [0, 0, -1, 1]},
    ]
    path = put(contest.parent / "s.json", json.dumps([RECORD | fault for fault in faults]))
    scored = run("score", contest, path)
    (contest.parent / "labels.json").unlink()
    assert (scored.returncode, scored.stderr) == (2, run("validate", contest, path).stderr)
    assert [line.split(":")[0] for line in scored.stderr.splitlines()] == [
        f"s.json, record {row}" for row in (1, 3, 4, 5, 6)
    ]
    assert "valid: 1 detection." in leaderboard.validate(contest, put(path, json.dumps([RECORD])))


def test_nothing_is_guessed_from_a_submission(contest, sides, expected):
    renamed = [entry | {"name": f"my {entry['name']}"} for entry in sides[0]["categories"]]
    path = put(
        contest.parent / "s.json",
        json.dumps({"categories": renamed, "annotations": [row | {"area": 1e11, "iscrowd": 1} for row in sides[1]]}),
    )
    assert leaderboard.score(contest, path).figures["public"]["AP"] == expected["public"]
    with pytest.raises(SubmissionError, match="by its id"):
        leaderboard.score(contest, put(path, json.dumps([RECORD | {"image_id": "shapes_01"}])))


@pytest.mark.parametrize(("counts", "score"), [("true", 1), ("false", 0)])
def test_whether_an_equal_iou_counts(counts, score, tmp_path):
    writers.coco_truth(tmp_path, scenes.dataset([(1, 1, (0, 0, 9, 18))]))
    rules = f'[truth]\npath = "truth.json"\n[scoring]\nprotocol = "coco"\niou = 0.5\nequal_iou_counts = {counts}\n'
    rules += 'metric = "AP"\n[submission]\nformat = "coco"'
    assert leaderboard.score(
        put(tmp_path / "c.toml", rules), put(tmp_path / "s.json", json.dumps([RECORD]))
    ).columns() == {"AP": pytest.approx(score)}


def link_in_zip():
    entry = zipfile.ZipInfo("a.json")
    entry.external_attr = 0o120777 << 16
    return zipped({entry: "../ref/labels.json"})


HOSTILE = {
    "zip bomb": (lambda: zipped({"a.json": b" " * (150 << 20)}), "zip bomb"),
    "gzip bomb": (lambda: gzip.compress(b" " * (10 << 20)) * 1000, "zip bomb"),
    "escaping member": (lambda: zipped({"../../scores.json": "[]"}), "outside the archive"),
    "absolute member": (lambda: zipped({"C:\\scores.json": "[]"}), "outside the archive"),
    "link": (link_in_zip, "is a link"),
    "archive in an archive": (lambda: zipped({"a.zip": zipped({"a.json": "[]"})}), "another archive"),
    "bzip2": (lambda: zipped({"a.json": "[]"}, zipfile.ZIP_BZIP2), "ordinary zip"),
    "deep folders": (lambda: zipped({"a/" * 99 + "a.json": "[]"}), "nested folders"),
    "many members": (lambda: zipped(dict.fromkeys(map(str, range(2001)), "")), "2,000 members"),
    "nested brackets": (lambda: "[" * 100_000, "nested past the limit"),
    "NaN boxes": (lambda: json.dumps([RECORD | {"bbox": [float("nan")] * 4}] * 50_000), "not finite"),
    "infinite boxes": (lambda: json.dumps([RECORD]).replace("9]", "1e999]"), "not finite"),
    "truncated file": (lambda: json.dumps([RECORD] * 9)[:-9], "truncated"),
    "truncated zip": (lambda: zipped({"a.json": "[]"})[:-9], "truncated"),
    "truncated gzip": (lambda: gzip.compress(b"[]" * 99)[:-9], "truncated"),
    "too many detections": (lambda: json.dumps([RECORD] * 100_001), "limit of 100,000 detections"),
}


def cap_resources():
    import resource

    resource.setrlimit(resource.RLIMIT_CPU, (2, 2))
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))


@pytest.mark.parametrize("attack", HOSTILE)
def test_a_hostile_submission_is_refused_within_memory_and_time_caps(attack, contest, tmp_path):
    make, message = HOSTILE[attack]
    put(contest, contest.read_text() + "[limits]\ndetections = 100_000\nmembers = 2000\n")
    can_cap = sys.platform == "linux" and "compiled ahead" in run("--version").stdout  # JIT alone would pass the caps
    finished = run(
        "score",
        contest,
        put(tmp_path / "upload", make()),
        "--out",
        tmp_path / "out",
        preexec_fn=cap_resources if can_cap else None,
    )
    assert finished.returncode == 2 and message in finished.stderr and "Traceback" not in finished.stderr
    assert sorted(os.listdir(tmp_path)) == ["input", "upload"]


def test_a_link_to_the_labels_in_an_unpacked_submission_is_refused(contest):
    (folder := contest.parents[1] / "res").mkdir()
    (folder / "results.json").symlink_to(contest.parent / "labels.json")
    with pytest.raises(SubmissionError, match="is a link"):
        leaderboard.score(contest, folder)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("metric =", "metrc =", "Is metric meant"),
        ('"AP"', '"AP99"', "no metric"),
        ("[1, 2,", "[99, 2,", "99"),
        ('"coco"\nbox', '"voc"\nbox', "format"),
        ("[splits]", "[splits]\nprivate = [1, 9]", "both splits"),
    ],
)
def test_an_organisers_mistake_is_told_apart(old, new, message, contest, fixtures):
    with pytest.raises(OrganiserError, match=message):
        leaderboard.validate(edit(contest, old, new))
    with pytest.raises(OrganiserError, match="no submission is at fault"):
        leaderboard.score(contest, fixtures / "coco/predictions.json")


def test_a_fault_in_the_labels_is_not_quoted_to_a_participant(contest, fixtures):
    put(contest.parent / "labels.json", json.dumps(scenes.dataset([(1, 1, (31337, 0, 5, -5))])))
    finished = run("score", contest, fixtures / "coco/predictions.json")
    with pytest.raises(OrganiserError) as caught:
        leaderboard.score(contest, fixtures / "coco/predictions.json")
    assert finished.returncode == 3 and "31337" not in finished.stderr + "".join(
        traceback.format_exception(caught.value, limit=0)
    )
    assert "31337" in run("validate", contest).stderr


def test_a_wrong_layout_and_an_unread_submission_are_named(contest, sides, tmp_path):
    corners = [row | {"bbox": scenes.corners(row["bbox"])} for row in sides[1]]
    for check in (leaderboard.score, leaderboard.validate):
        with pytest.raises(SubmissionError, match="two corners"):
            check(contest, put(tmp_path / "s.json", json.dumps(corners)))
    with pytest.raises(SubmissionError, match="not hidden"):
        leaderboard.validate(
            with_format(contest, 'format = "yolo"\nclass_map = "position"'),
            put(tmp_path / "s.zip", zipped({".out/a.txt": ""})),
        )


def test_no_refusal_tells_which_images_have_no_label_file(tmp_path):
    rules = '[truth]\npath = "labels"\n[scoring]\nprotocol = "coco"\nmetric = "AP"\n[submission]\nformat = "yolo"\n'
    put(tmp_path / "labels/a.txt", "0 0.5 0.5 0.2 0.2")
    put(tmp_path / "list.txt", "a\nb\n")
    submission = put(tmp_path / "run/b.txt", "7 0.5 0.5 0.2 0.2 0.9").parent
    for more in ("", 'images = "list.txt"'):
        with pytest.raises(OrganiserError, match="cause is left out"):
            leaderboard.score(put(tmp_path / "c.toml", rules + more), submission)
    put(tmp_path / "labels/b.txt", "")
    assert leaderboard.score(tmp_path / "c.toml", submission).columns() == {"AP": 0}


@pytest.mark.parametrize(
    ("true", "predicted", "value"),
    [
        ("opacity", "Opacity", 1),
        ("opacity", "other", 0),
        ("opacity", "0", None),
        ("0", "5", 0),
        ("0", "opacity", None),
        ("0", "0.9", None),
    ],
)
def test_classes_of_the_wrong_kind_are_refused_where_there_is_no_list(true, predicted, value, contest):
    score = runpy.run_path(str(contest.parent / "kaggle/metric.py"))["score"]
    frames = [
        pd.DataFrame({"id": ["a"], "PredictionString": [f"{start} 0 0 50 50"]}) for start in (true, f"{predicted} 0.5")
    ]
    if value is None:
        with pytest.raises(Exception, match="not one of the competition's"):
            score(*frames, "id")
    else:
        assert score(*frames, "id") == value


def test_validate_names_a_doubtful_layout(contest):
    found = [RECORD | {"bbox": scenes.corners([4 * step, 0, 90, 50])} for step in range(35)]
    assert "as two corners they fit" in leaderboard.validate(contest, put(contest.parent / "s.json", json.dumps(found)))
