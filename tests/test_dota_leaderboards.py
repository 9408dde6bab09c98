"""Competitions whose entries are DOTA's result files."""

import zipfile

import pytest

import detmap
from detmap import leaderboard
from detmap.leaderboard import OrganiserError, SubmissionError
from support.writers import put

IMAGES = [f"P{number:04}" for number in range(6)]
DIAMOND, OTHER_DIAMOND = "50 10 90 50 50 90 10 50", "250 10 290 50 250 90 210 50"
# A square of the diamond's own enclosing box: their IoU is exactly a half, which DOTA does not count.
AROUND = "210 10 290 10 290 90 210 90"
ENTRY = {
    "Task1_plane.txt": "".join(f"{image} 0.9 {DIAMOND}\n" for image in IMAGES),
    "Task1_small-vehicle.txt": "".join(f"{image} 0.8 {AROUND}\r\n" for image in IMAGES),
}


@pytest.fixture
def rules(tmp_path):
    for image in IMAGES:
        put(tmp_path / "labelTxt" / f"{image}.txt", f"{DIAMOND} plane 0\n{OTHER_DIAMOND} small-vehicle 0\n")
    leaderboard.init_competition(tmp_path / "labelTxt", tmp_path / "contest", seed=1)
    return tmp_path / "contest" / "competition.toml"


def zipped(rules, files):
    with zipfile.ZipFile(path := rules.parents[1] / "entry.zip", "w") as archive:
        for name, text in files.items():
            archive.writestr(f"run/{name}", text)
    return path


def written_out(folder, files):
    for name, text in files.items():
        put(folder / name, text)
    return folder


def test_one_class_of_two_is_found(rules, tmp_path):
    beside = {"Task2_plane.txt": "P0000 0.9 10 10 90 90\n", "README.txt": "Our entry"}
    for entry in (zipped(rules, ENTRY | beside), written_out(tmp_path / "run", ENTRY)):
        scores = leaderboard.score(rules, entry, splits=["public", "private"]).columns()
        assert scores == pytest.approx({"public_AP50": 0.5, "private_AP50": 0.5})
        assert "12 detections" in leaderboard.validate(rules.parent / "participants" / "competition.toml", entry)
    sample = rules.parent / "participants" / "sample_submission.zip"
    assert leaderboard.score(rules, sample).columns() == {"public_AP50": 0}


def test_the_labels_may_stay_in_dotas_own_format(rules, tmp_path):
    put(tmp_path / "images.txt", "\n".join(IMAGES))
    text = """truth.path = "labelTxt"
        scoring = {protocol = "dota", metric = "AP50"}
        submission = {format = "dota", images = "images.txt"}"""
    own = put(tmp_path / "own.toml", text)
    assert leaderboard.score(own, zipped(rules, ENTRY)).columns() == pytest.approx({"AP50": 0.5})
    for wrong, words in (('"coco"', "hold only rotated boxes"), ('"dota", angles = "degrees-cw"', "does not apply")):
        with pytest.raises(OrganiserError, match=words):
            leaderboard.validate(put(own, text.replace('protocol = "dota"', f"protocol = {wrong}")))


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"Task1_plane.txt": f"P0000 0.9 {DIAMOND}\nP9 0.9 {DIAMOND}"}, "plane.txt, line 2: the image 'P9' is not"),
        ({"Task1_ship.txt": f"P0000 0.9 {DIAMOND}"}, "the class 'ship' is not"),
        ({"Task1_plane.txt": "P0000 0.9 10 10 90 90"}, "line 1: expected `image score x1"),
        ({"Task1_plane.txt": "P0000 0.9 10 10 90 90 90 10 10 90"}, "sides cross"),
        ({"Task1_plane.txt": f"P0000 nan {DIAMOND}"}, "line 1"),
        ({"Task1_plane.txt": "0 " * 3000}, "a line of over"),
        ({"Task1_plane.txt": f"P0000 0.9 {DIAMOND}\n" * 30}, "limit of 20 detections"),
        ({"Task1_plane.txt": "", "old/Task1_plane.txt": ""}, "both for one class"),
        ({"results.json": "[]"}, "must hold a Task1_"),
    ],
)
def test_a_faulty_entry_is_the_participants(rules, files, words):
    rules.write_text(rules.read_text() + "[limits]\ndetections = 20\n")
    with pytest.raises(SubmissionError, match=words):
        leaderboard.score(rules, zipped(rules, files))


def test_dotas_files_are_ranked_without_options(rules, tmp_path):
    entries = {"both": ENTRY, "vehicles": {**ENTRY, "Task1_plane.txt": ""}}
    ranking = detmap.rank(
        tmp_path / "labelTxt", [written_out(tmp_path / name, files) for name, files in entries.items()]
    )
    assert ranking.invalid == {}
    assert [entry.score for entry in ranking.entries] == pytest.approx([0.5, 0])
