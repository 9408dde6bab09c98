import json
import math

import numpy as np
import pytest

import detmap
from detmap import InputError
from detmap.results.changes import q_values
from support import scenes
from support.commands import run

NAME = "<b>|@me [x](y)\n# 1"
BOX, OTHER = (10, 10, 20, 20), (50, 50, 20, 20)
# Objects 0 to 3. The old one finds 0, 1 and 3; the new one 0, 2, and 3 only faintly.
TRUTH = scenes.dataset([(2, 1, BOX), (1, 1, BOX), (1, 2, OTHER), (2, 2, OTHER)], (1, 2, 3), (1, 2))
TRUTH["categories"][0]["name"] = NAME
OLD = scenes.results([(2, 1, BOX, 0.9), (1, 1, BOX, 0.8), (2, 2, OTHER, 0.7)])
NEW = scenes.results([(2, 1, BOX, 0.9), (1, 2, OTHER, 0.75), (2, 2, OTHER, 0.2)])


def compared(truth, old, new, resamples=100, **options):
    return detmap.compare(*(detmap.evaluate(truth, found, **options) for found in (new, old)), resamples=resamples)


def turnover(comparison, *confidence):
    return [
        (image.image_id, [one.object for one in image.lost], [one.object for one in image.gained])
        for image in comparison.images(*confidence)
    ]


@pytest.fixture
def files(tmp_path):
    contents = {"gt": TRUTH, "old": OLD, "new": NEW, "half": OLD[:2], "bare": TRUTH | {"annotations": []}}
    for name, content in contents.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(content))
    (tmp_path / "cut.json").write_text(json.dumps(NEW)[:-9])
    return tmp_path


def test_objects_lost_and_gained_on_paper():
    comparison = compared(TRUTH, OLD, NEW)
    assert comparison.confidence == 0.7
    assert turnover(comparison) == [(1, [1], [2]), (2, [3], [])]
    assert turnover(comparison, 0.2) == [(1, [1], [2])]
    assert turnover(comparison, 0.8) == [(1, [1], [])]
    assert comparison.images()[1].lost == [(3, 2, list(OTHER), 0.7, 0.2)]
    assert turnover(compared(TRUTH, OLD, NEW, images=[2, 3])) == [(2, [3], [])]
    assert turnover(compared(TRUTH, [], NEW)) == [(2, [], [0, 3]), (1, [], [2])]
    with pytest.raises(InputError):
        comparison.images(math.nan)


def test_without_scores_f1_leads():
    old, new = ([{key: row[key] for key in row if key != "score"} for row in found] for found in (OLD[:2], NEW))
    comparison = compared(TRUTH, old, new, no_scores=True)
    assert comparison.difference == pytest.approx(6 / 7 - 4 / 6)
    assert turnover(comparison) == [(1, [1], [2]), (2, [], [3])]
    assert "In F1" in str(comparison)


@pytest.mark.parametrize("protocol", ["coco", "voc12", "ultralytics"])
def test_every_change_is_that_of_a_comparison_of_its_own(protocol):
    truth, found = scenes.natural(3, images=40, crowds=0.1)
    old, new = (detmap.evaluate(truth, rows, protocol=protocol, conf=0.3) for rows in (found[::2], found[::3]))
    comparison = detmap.compare(new, old, resamples=50)
    assert {*old.stats, "macro_f1"} <= comparison.figures.keys()
    for name, change in comparison.figures.items():
        np.testing.assert_allclose(change[3:], tuple(detmap.compare(new, old, name, resamples=50)))
    for change in comparison.classes:
        assert change.new == pytest.approx(new.per_class[change.class_id].ap)
        assert change[3:7] == pytest.approx(tuple(detmap.compare(new, old, class_id=change.class_id, resamples=50)))
    net = {image.image_id: len(image.gained) - len(image.lost) for image in comparison.images()}
    for before, after in zip(old.per_image(), new.per_image(), strict=True):
        assert net.get(before.image_id, 0) == after.tp - before.tp


def test_the_correction_on_paper():
    assert q_values(np.array([0.04, 0.001, 0.03, 0.5])) == pytest.approx([0.16 / 3, 0.004, 0.16 / 3, 0.5])


def test_only_the_class_that_was_harmed_moves():
    truth, found = scenes.natural(5, images=200, classes=10)
    new = [row for place, row in enumerate(found) if (place % 5 == 0 if row["category_id"] == 4 else place % 50)]
    assert [change.class_id for change in compared(truth, found, new).moved] == [4]


def test_classes_of_equal_detectors_rarely_move():
    marked = uncorrected = 0
    for seed in range(30):
        truth, found = scenes.natural(seed, images=100, classes=20)
        kept = np.random.default_rng(seed).random((2, len(found))) < 0.7
        comparison = compared(truth, *([found[row] for row in np.flatnonzero(side)] for side in kept), iou=0.5)
        marked += bool(comparison.moved)
        uncorrected += any(change.p_value <= 0.05 for change in comparison.classes)
    assert marked <= 3 < uncorrected


def test_names_stay_text():
    comparison = compared(TRUTH, OLD, NEW)
    assert r"| \<b\>\|\@me \[x\](y)" in comparison.to_markdown() and "\n#" not in comparison.to_markdown()
    assert "<b>" not in comparison._repr_html_() and "\n#" not in str(comparison)


def test_the_command_gives_the_librarys_figures(files):
    done = run("compare", "gt.json", "old.json", "new.json", "--json", "--resamples=100", "--conf=0.5", cwd=files)
    expected = compared(TRUTH, OLD, NEW, conf=0.5).to_dict()
    assert json.loads(done.stdout) == expected | {"names": {"old": "old.json", "new": "new.json"}}


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("compare gt.json old.json half.json --max-drop 0.25", 1),  # from 0.7525 to 0.5
        ("compare gt.json old.json half.json --max-drop 0.26 --markdown", 0),
        ("compare gt.json half.json old.json --max-drop 0", 0),
        ("compare gt.json old.json old.json --max-drop 0", 0),
        ("compare gt.json old.json half.json --max-drop nan", 2),
        ("compare gt.json old.json half.json --max-drop 5", 2),
        ("compare gt.json absent.json new.json --max-drop 0.5", 2),
        ("compare gt.json old.json cut.json --max-drop 0.5", 2),
        ("compare bare.json old.json new.json --max-drop 0.5", 2),
        ("eval gt.json half.json --fail-under 0.5", 0),
        ("eval gt.json half.json --fail-under 0.51", 1),
        ("eval gt.json half.json --fail-under nan", 2),
        ("eval bare.json half.json --fail-under 0", 2),
    ],
)
def test_gates(files, arguments, status):
    done = run(*arguments.split(), cwd=files)
    assert done.returncode == status and "Traceback" not in done.stderr
    assert (bool(done.stdout), bool(done.stderr)) == (status < 2, status > 0)


def test_the_report_is_written_when_the_gate_fails_and_names_no_folder(files):
    done = run(
        "compare",
        *(files / f"{name}.json" for name in ("gt", "old", "half")),
        "--max-drop=0",
        "--report=a.html",
        cwd=files,
    )
    page = (files / "a.html").read_text(encoding="utf-8")
    assert done.returncode == 1 and "Old: old.json. New: half.json." in page and files.name not in page
