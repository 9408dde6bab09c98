import io
import json
import runpy
import shlex
import shutil

import pandas as pd
import pytest
import yaml

import detmap
from support import writers
from support.commands import run_python
from support.writers import put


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


def test_codabench(contest, fixtures, expected, tmp_path):
    put(tmp_path / "input/res/my run/predictions.json", (fixtures / "coco/predictions.json").read_text())
    command = yaml.safe_load((contest.parent / "codabench/metadata.yaml").read_text())["command"]
    folders = {"$input": tmp_path / "input", "$output": tmp_path / "output"}
    finished = run_python(
        *(folders.get(word, word) for word in shlex.split(command)[1:]), "--split", "public", "--split", "private"
    )
    assert (finished.returncode, finished.stdout, finished.stderr) == (0, "", "")
    scores = json.loads((tmp_path / "output/scores.json").read_text())
    assert (scores["public_AP"], scores["private_AP"]) == (expected["public"], expected["private"])
    assert yaml.safe_load((tmp_path / "output/scores.txt").read_text()) == pytest.approx(scores, abs=1e-10)
    details = (tmp_path / "output/detailed_results.html").read_text()
    assert "public_AP" in details and "private" not in details


def test_evalai(contest, fixtures, expected):
    edit(contest, "[scoring]", "[scoring]\nintervals = true")
    evaluate = runpy.run_path(str(contest.parent / "evalai/main.py"))["evaluate"]
    answer = evaluate(
        str(fixtures / "coco/truth.json"), str(fixtures / "coco/predictions.json"), "final", submission_metadata={}
    )
    assert [{name: figures["AP"] for name, figures in split.items()} for split in answer["result"]] == [
        {"test_dev": expected["public"]},
        {"test_challenge": expected["private"]},
    ]
    assert 0 < answer["error"][0]["test_dev"]["AP"] < 0.5
    assert "test_challenge" not in json.dumps(answer["submission_result"])


def test_kaggle(contest, sides):
    def frame(rows):
        text = "image_id,PredictionString\n" + "".join(f"{image},{cell}\n" for image, cell in rows)
        return pd.read_csv(io.StringIO(text))

    score, truth = runpy.run_path(str(contest.parent / "kaggle/metric.py"))["score"], sides[0]
    found = [row for row in sides[1] if row["image_id"] != 3]
    solution, submission = (
        frame(writers.kaggle_rows(truth, truth["annotations"])),
        frame(writers.kaggle_rows(truth, found, "score")),
    )
    value = score(solution, submission[::-1], "image_id")
    assert type(value) is float and value == pytest.approx(
        detmap.evaluate(truth, found, protocol="voc12", iou=0.4 + 1e-12).map
    )
    submission.loc[4, "PredictionString"] = "1 0.5 nan 0 9 9"
    with pytest.raises(Exception, match=r"line 6, box 1.*not finite") as caught:
        score(solution, submission, "image_id")
    assert type(caught.value).__name__ == "ParticipantVisibleError"
