"""What `init-competition` writes is loaded as each platform's worker loads it."""

import hashlib
import importlib
import io
import json
import os
import runpy
import shlex
import subprocess
import sys
import tomllib
import traceback
import zipfile
from dataclasses import replace
from http.client import IncompleteRead
from urllib.error import HTTPError

import pandas as pd
import pytest
import yaml

import detmap
from detmap import leaderboard
from detmap.leaderboard import evalai, evalai_remote, init_competition
from support import scenes, writers
from support.commands import run, run_python
from support.evalai_server import QUEUE, TOKEN, serving
from support.writers import put


@pytest.fixture
def sides(fixtures):
    return [json.loads((fixtures / f"coco/{name}.json").read_text()) for name in ("truth", "predictions")]


@pytest.fixture
def start(fixtures, tmp_path):
    def started(platform=None, name="contest", **options):
        init_competition(fixtures / "coco/truth.json", tmp_path / name, platform=platform, **{"seed": 1} | options)
        return tmp_path / name

    return started


def public_ids(folder):
    return tomllib.loads((folder / "competition.toml").read_text())["splits"]["public"]


def expected(folder, sides):
    public = public_ids(folder)
    halves = {"public": public, "private": sorted(set(range(1, 17)) - set(public))}
    return {split: detmap.evaluate(*sides, images=images).map for split, images in halves.items()}


def unzipped(path, folder):
    with zipfile.ZipFile(path) as archive:
        archive.extractall(folder)
    return folder


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def renumbered(folder, sides):
    """The sample's predictions under the ids that participants are given."""
    listing, (truth, found) = json.loads((folder / "participants/images.json").read_text()), sides
    by_stem = {image["file_name"].split(".")[0]: image["id"] for image in listing["images"]}
    by_name = {entry["name"]: entry["id"] for entry in listing["categories"]}
    images = {image["id"]: by_stem[image["file_name"].split(".")[0]] for image in truth["images"]}
    classes = {entry["id"]: by_name[entry["name"]] for entry in truth["categories"]}
    return [row | {"image_id": images[row["image_id"]], "category_id": classes[row["category_id"]]} for row in found]


def assert_scores_as_the_source(folder, source, found, rows, **options):
    scores = leaderboard.score(folder / "competition.toml", put(folder / "run.json", json.dumps(rows)))
    reference = detmap.evaluate(source, found, images=public_ids(folder), **options).map
    assert 0 < reference < 1 and scores.figures["public"][scores.metric] == pytest.approx(reference, abs=1e-9)


@pytest.mark.parametrize("protocol", ["coco", "voc12", "ultralytics"])
@pytest.mark.parametrize(
    "write", [writers.coco_truth, writers.yolo_truth, writers.voc_truth, writers.cvat_truth, writers.named_truth]
)
def test_a_competition_scores_as_its_source_does(write, protocol, sides, tmp_path):
    for row in sides[0]["annotations"][::4]:
        row["iscrowd"] = 1  # which VOC's writer turns into difficult
    source, folder = write(tmp_path, sides[0]), tmp_path / "contest"
    init_competition(source, folder, protocol=protocol, seed=2)
    found = writers.dataset_found(tmp_path, *sides)
    assert_scores_as_the_source(folder, source, found, renumbered(folder, sides), protocol=protocol)


def test_verified_labels_and_fractions_carry_over(sides, tmp_path):
    source, folder = writers.open_images_truth(tmp_path, sides[0]), tmp_path / "contest"
    name, (image, *_) = sides[0]["categories"][0]["name"], sides[0]["images"]
    lines = "".join(f"{image['file_name'].split('.')[0]},{name},0\n" for image in sides[0]["images"])
    verified = put(tmp_path / "verified.csv", "ImageID,LabelName,Confidence\n" + lines)
    init_competition(source, folder, image_labels=verified, seed=2)
    scale = [image["width"], image["height"]] * 2
    rows = [
        row | {"bbox": [value / side for value, side in zip(row["bbox"], scale, strict=True)]}
        for row in renumbered(folder, sides)
    ]
    found = writers.open_images_found(tmp_path, *sides)
    assert_scores_as_the_source(folder, source, found, rows, image_labels=verified)
    with pytest.raises(detmap.InputError, match="no room for verified"):
        init_competition(source, tmp_path / "other", image_labels=verified, platform="kaggle")


@pytest.mark.parametrize("platform", [None, "kaggle"])
def test_participants_files_do_not_depend_on_labels_or_splits(platform, start, sides, tmp_path):
    truth = sides[0] | {"annotations": sides[0]["annotations"][::2]}
    for image in truth["images"]:
        image["neg_category_ids"] = [1]
    init_competition(writers.coco_truth(tmp_path, truth), tmp_path / "other", platform=platform, protocol="coco")
    assert contents(start(platform) / "participants") == contents(tmp_path / "other/participants")


def test_the_splits_follow_the_share_and_the_seed(start):
    first, again, other = (
        public_ids(start(name=f"{at}", seed=seed, public_share=0.25)) for at, seed in enumerate((1, 1, 2))
    )
    assert len(first) == 4 and first == again != other
    unseeded = [start(name=name, seed=None) for name in "ab"]
    seeds = [int((folder / "competition.toml").read_text().splitlines()[0].split()[-1][:-1]) for folder in unseeded]
    assert seeds[0] != seeds[1] and public_ids(start(seed=seeds[0])) == public_ids(unseeded[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"public_share": 1}, "between 0 and 1"),
        ({"public_share": 0.01}, "no objects"),
        ({"metric": "AP7"}, "no metric"),
        ({"protocol": "lvis"}, "verified"),
        ({"platform": "other"}, "unknown"),
        ({"docker_image": "me/scoring"}, "does not apply"),
    ],
)
def test_a_refusal_writes_nothing(options, message, start, tmp_path):
    with pytest.raises(detmap.InputError, match=message):
        start(**options)
    assert not os.listdir(tmp_path)


def test_no_file_is_overwritten(fixtures, tmp_path):
    put(tmp_path / "kaggle/solution.csv", "mine")
    finished = run("init-competition", fixtures / "coco/truth.json", tmp_path, "--platform", "kaggle")
    assert finished.returncode == 2 and "solution.csv" in finished.stderr
    assert list(contents(tmp_path).values()) == [b"mine"]


def run_codabench_phase(bundle, index, submission, without=""):
    config, work = yaml.safe_load((bundle / "competition.yaml").read_text()), bundle / f"run{index}"
    task = config["tasks"][config["phases"][index]["tasks"][0]]
    unzipped(bundle / task["reference_data"], work / "input/ref")
    program = unzipped(bundle / task["scoring_program"], work / "program")
    put(work / "input/res/run.json", submission)
    put(work / "input/res/metadata", f"elapsedTime: {index}.25\nexitCode: 0\n")
    (work / "output").mkdir(exist_ok=True)
    command = yaml.safe_load((program / "metadata.yaml").read_text())["command"].replace(without, "")
    folders = {"$input": work / "input", "$output": work / "output"}
    finished = run_python(*(folders.get(word, word) for word in shlex.split(command)[1:]), cwd=program)
    return finished, {path.name: path.read_text() for path in (work / "output").iterdir()}


def test_codabench(start, sides, tmp_path):
    folder, submission = start("codabench", intervals=True), json.dumps(sides[1])
    bundle, scores = unzipped(folder / "codabench/bundle.zip", tmp_path / "bundle"), expected(folder, sides)
    config = yaml.safe_load((bundle / "competition.yaml").read_text())
    assert all(
        (bundle / name).stat().st_size for name in (config["image"], config["terms"], config["pages"][0]["file"])
    )
    development, final = config["phases"]
    assert development["end"] < final["start"] and final["hide_output"] and final["max_submissions"] == 1
    assert contents(unzipped(bundle / final["starting_kit"], tmp_path / "kit")) == contents(folder / "participants")

    finished, output = run_codabench_phase(bundle, 0, submission)
    assert (finished.returncode, finished.stdout, finished.stderr) == (0, "", "")
    assert json.loads(output["scores.json"])["public_AP"] == scores["public"] and "private" not in str(output)
    assert (
        json.loads(output["provenance.json"])["sha256"]["submission"] == hashlib.sha256(submission.encode()).hexdigest()
    )

    finished, output = run_codabench_phase(bundle, 1, submission)
    written = json.loads(output["scores.json"])
    assert (finished.stdout, finished.stderr, written["private_AP"]) == ("", "", scores["private"])
    assert yaml.safe_load(output["scores.txt"]) == pytest.approx(written, abs=1e-10)
    hidden = {column["key"]: column["hidden"] for column in config["leaderboards"][0]["columns"]}
    assert hidden == {key: "private" in key for key in written}
    assert "public_AP" in output["detailed_results.html"] and "private" not in output["detailed_results.html"]

    finished, output = run_codabench_phase(bundle, 1, submission, without="--output-is-hidden")
    assert finished.returncode == 3 and "--output-is-hidden" in finished.stderr and "private" not in str(output)


def test_the_workers_file_alone_is_no_submission(start, tmp_path):
    with pytest.raises(leaderboard.SubmissionError, match="holds nothing"):
        leaderboard.score(start() / "competition.toml", put(tmp_path / "res/metadata", "[]").parent)


@pytest.fixture
def challenge(start, tmp_path):
    folder = start("evalai", intervals=True)
    bundle = unzipped(folder / "evalai/challenge.zip", tmp_path / "challenge")
    return folder, yaml.safe_load((bundle / "challenge_config.yaml").read_text())


def crash(*arguments, **options):
    raise KeyError(31000 + 337)


def test_the_evalai_script(challenge, sides, tmp_path, monkeypatch):
    (folder, config), package = challenge, f"challenge_{tmp_path.name}"
    unzipped(tmp_path / "challenge" / config["evaluation_script"], tmp_path / "worker" / package)
    monkeypatch.syspath_prepend(tmp_path / "worker")
    evaluate, scores = importlib.import_module(package).evaluate, expected(folder, sides)
    paths = str(folder / "labels.json"), str(put(tmp_path / "run.json", json.dumps(sides[1])))
    answer, labels = evaluate(*paths, "final", submission_metadata={}), config["leaderboard"][0]["schema"]["labels"]
    for split, row, bars in zip(scores, answer["result"], answer["error"], strict=True):
        value, low, high = (row[split][label] for label in labels)
        assert value == scores[split] and low < high
        assert [bars[split][f"error_{label}"] for label in labels] == [max(value - low, high - value), 0, 0]
    assert "private" not in json.dumps([answer["submission_result"], evaluate(*paths, "dev")])
    monkeypatch.setattr(evalai, "score", crash)
    with pytest.raises(leaderboard.OrganiserError) as caught:
        evaluate(*paths, "dev")
    assert "31337" not in "".join(traceback.format_exception(caught.value))


def test_the_generated_worker_serves_a_queue(challenge, sides):
    (folder, config), good = challenge, json.dumps(sides[1]).encode()
    with serving(config) as site:
        jobs = [site.submit(*job) for job in (("dev", good), ("final", good), ("dev", b"[{"), ("dev", None))]
        cancelled, site.outages = site.submit("dev", good, status="cancelled"), 1
        settings = {"EVALAI_SERVER": site.url, "EVALAI_QUEUE": QUEUE, "EVALAI_TOKEN": TOKEN, "EVALAI_PAUSE": "0.01"}
        with subprocess.Popen([sys.executable, folder / "evalai/worker.py"], env=os.environ | settings) as worker:
            is_drained = site.drained.wait(120)
            worker.kill()
    scores = expected(folder, sides)
    assert is_drained and [job["status"] for job in jobs] == ["finished", "finished", "failed", "failed"]
    assert [{split: row["AP"] for split, row in job["rows"].items()} for job in jobs[:2]] == [
        {"public": scores["public"]},
        scores,
    ]
    assert str(scores["public"]) in jobs[1]["shown"] and str(scores["private"]) not in jobs[1]["shown"]
    assert "truncated" in jobs[2]["shown"] and "cannot be downloaded" in jobs[3]["shown"]
    assert cancelled["status"] == "cancelled"
    assert [entry["visibility"] for entry in config["challenge_phase_splits"] if entry["dataset_split_id"] == 2] == [1]


def test_the_worker_loses_no_submission_and_tells_nothing_of_the_labels(challenge, monkeypatch):
    folder, config = challenge
    rules = leaderboard.load_competition(folder / "competition.toml")
    with serving(config) as site:
        worker = evalai_remote.RemoteWorker(rules, {"dev": {"public": "public"}}, site.url, QUEUE, TOKEN)

        def refusal(worker, phase="dev", **details):
            job = site.submit(phase, b"[]   ", **details)
            assert worker.take_one() and job["status"] == "failed" and "31337" not in job["shown"]
            return job["shown"]

        with pytest.raises(HTTPError, match="401"):
            replace(worker, token="wrong").take_one()
        job, site.missing_bytes = site.submit("dev", b"[]"), 5
        with pytest.raises(IncompleteRead):
            worker.take_one()
        site.missing_bytes = 0
        assert worker.take_one() and job["status"] == "finished" and not worker.take_one()

        assert "no splits" in refusal(worker, "final")
        assert "no web address" in refusal(worker, input_file=(folder / "labels.json").as_uri())
        assert "limit of 3" in refusal(
            replace(worker, competition=replace(rules, limits=rules.limits._replace(bytes=3)))
        )
        put(folder / "labels.json", json.dumps(scenes.dataset([(1, 1, (31337, 0, 5, -5))])))
        assert "cause is left out" in refusal(worker)
        monkeypatch.setattr(evalai_remote, "score", crash)
        assert "KeyError" in refusal(worker)


def test_kaggle(sides, tmp_path):
    truth, found = sides
    truth["annotations"] = [
        row | {"iscrowd": int(row["id"] % 4 == 0)} for row in truth["annotations"] if row["image_id"] != 3
    ]
    init_competition(writers.coco_truth(tmp_path, truth), folder := tmp_path / "contest", platform="kaggle", seed=1)
    score = runpy.run_path(str(folder / "kaggle/metric.py"))["score"]
    solution, sample = (
        pd.read_csv(folder / name) for name in ("kaggle/solution.csv", "participants/sample_submission.csv")
    )
    assert solution.notna().all(axis=None) and sample.notna().all(axis=None)
    cells = dict.fromkeys(sample["image_id"], "")
    for row in found:
        cells[row["image_id"]] += " ".join(map(str, [row["category_id"], row["score"], *row["bbox"], ""]))
    submission = sample.assign(PredictionString=list(cells.values()))
    for split, value in expected(folder, sides).items():
        rows = solution["Usage"] == split.title()
        own = solution[rows].drop(columns="Usage")
        assert (score(own, submission[rows], "image_id"), score(own, sample[rows], "image_id")) == (value, 0)


def test_a_kaggle_metric_with_other_rules(fixtures, sides):
    def frame(rows):
        text = "image_id,PredictionString\n" + "".join(f"{image},{cell}\n" for image, cell in rows)
        return pd.read_csv(io.StringIO(text))

    score, truth = runpy.run_path(str(fixtures / "competition/kaggle/metric.py"))["score"], sides[0]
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
