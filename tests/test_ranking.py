import csv
import io
import json
import tracemalloc

import pytest

import detmap
from detmap import InputError
from detmap.formats.coco import dataset as coco
from support import scenes, writers
from support.commands import run
from support.writers import put

TRUTH, FOUND = scenes.natural(16, images=60)


def test_entries_are_ordered_and_only_real_gaps_are_marked():
    entries = {
        "fifth": FOUND[::5],
        "broken": [FOUND[0] | {"score": None}],
        "all": FOUND,
        "twin": FOUND,
        "nearly": FOUND[:-3],
        "none": [],
    }
    ranking = detmap.rank(TRUTH, entries, metric="map50", resamples=200)
    assert [(entry.rank, entry.name) for entry in ranking.entries if entry.name != "nearly"][-2:] == [
        (4, "fifth"),
        (5, "none"),
    ]
    first, twin = (next(entry for entry in ranking.entries if entry.name == name) for name in ("all", "twin"))
    assert first.rank == twin.rank and first.ahead_of == ["fifth", "none"]
    assert first[2:5] == detmap.evaluate(TRUTH, FOUND).interval("map50", resamples=200)
    assert "score" in ranking.invalid["broken"] and "#4-5" in str(ranking)


def test_class_numbering_is_settled_once_for_all(tmp_path):
    def numbered(shift, labels=(1, 2, 3, 4)):
        return [
            row | {"image_id": f"im.{row['image_id']}", "category_id": row["category_id"] + shift}
            for row in FOUND
            if row["category_id"] in labels
        ]

    truth = writers.yolo_truth(tmp_path, TRUTH)
    ranking = detmap.rank(
        truth, {"unsettled": numbered(0, (2, 3)), "odd": numbered(-1), "a": numbered(0), "b": numbered(0)}, resamples=20
    )
    scores = {entry.name: entry.score for entry in ranking.entries}
    assert scores["unsettled"] == pytest.approx(
        detmap.evaluate(TRUTH, [row for row in FOUND if row["category_id"] in (2, 3)]).map
    )
    assert list(ranking.invalid) == ["odd"] and "as for -1" in ranking.invalid["odd"]
    with pytest.raises(InputError, match="different ways"):
        detmap.rank(truth, [numbered(0), numbered(-1)], resamples=20)


def test_names_stay_text_in_every_layout(tmp_path):
    names = ["=HYPERLINK(1);@x.json", "a|[b](c)<img>\x1b[31m$猫$.json"]
    for name in names:
        put(tmp_path / name, json.dumps(FOUND))

    def printed(*options):
        return run(
            "rank",
            writers.coco_truth(tmp_path, TRUTH),
            *(tmp_path / name for name in names),
            tmp_path / "-gone",
            "--resamples",
            20,
            *options,
        ).stdout

    assert [entry["name"] for entry in json.loads(printed("--json"))["entries"]] == names
    assert "a|[b](c)<img>\\x1b[31m$猫$.json" in printed()
    assert r"| a\|\[b\](c)\<img\>\\x1b\[31m\$猫\$.json |" in printed("--markdown")
    cells = [row[1] for row in csv.reader(io.StringIO(printed("--csv")))]
    assert (cells[1], cells[3]) == ("'=HYPERLINK(1);'@x.json", "'-gone")


def test_the_truth_is_read_once_and_entries_are_not_kept(tmp_path, monkeypatch, traced_arrays):
    reads, read = [], coco.ground_truth
    monkeypatch.setattr(coco, "ground_truth", lambda *arguments: reads.append(1) or read(*arguments))
    truth, entry = writers.coco_truth(tmp_path, TRUTH), writers.coco_found(tmp_path, TRUTH, FOUND * 10)
    peaks = []
    for count in (2, 2, 20):
        tracemalloc.start()
        detmap.rank(truth, dict.fromkeys(range(count), entry), resamples=20)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert len(reads) == 3 and peaks[2] - peaks[1] < entry.stat().st_size


def test_any_figure_ranks():
    result = detmap.evaluate(TRUTH, FOUND, conf=0.5)
    for metric, conf, title in (("APm", None, "APm"), ("ar10", None, "AR10"), ("F1", 0.5, "macro f1 at 0.5")):
        ranking = detmap.rank(TRUTH, [[], FOUND], metric=metric, conf=conf, resamples=50)
        assert ranking.metric == title and ranking.entries[0][2:5] == result.interval(metric, resamples=50)
    assert list(detmap.rank(TRUTH, [[], FOUND], metric="micro_precision", conf=0.5).invalid) == ["entry 1"]
