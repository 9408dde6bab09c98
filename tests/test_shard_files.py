"""One run's predictions in several files."""

import json

import pytest
from click.testing import CliRunner

import detmap
from detmap.cli import commands
from support import scenes
from support.sharding import bits, split, tied_scene
from support.writers import put


def saved(folder, parts):
    names = ["predictions.json", *(f"predictions_{rank}.json" for rank in range(1, len(parts)))]
    return [put(folder / "run" / name, json.dumps(rows)) for name, rows in zip(names, parts, strict=True)]


@pytest.mark.parametrize("geometry", ["box", "mask", "keypoints", "rotated"])
def test_a_list_or_folder_is_one_run_and_a_padded_image_counts_once(geometry, tmp_path):
    rules = {"geometry": geometry, "protocol": "coco", "as_given": True}
    truth, found = tied_scene(1, rules)
    parts = [rows for _, rows in split(truth, found, 1)]
    parts[2] += [row for row in parts[0] if row["image_id"] == parts[0][0]["image_id"]]
    paths = saved(tmp_path, [*parts, []])
    put(tmp_path / "run" / "results.csv", "epoch,loss\n1,2\n")
    for source in (paths, tmp_path / "run"):
        result = detmap.evaluate(truth, source, **rules)
        assert bits(result) == bits(detmap.evaluate(truth, found, **rules))
        assert any("counted once: 1 image" in note for note in result.notes)


def test_files_cut_inside_an_image_lose_nothing(tmp_path):
    truth, found = scenes.natural(2)
    found.sort(key=lambda row: row["image_id"])
    cut = next(at for at in range(20, len(found)) if found[at - 1]["image_id"] == found[at]["image_id"])
    arguments = [put(tmp_path / "gt.json", json.dumps(truth)), *saved(tmp_path, [found[:cut], found[cut:]])]
    content = json.loads(CliRunner().invoke(commands, ["eval", *map(str, arguments), "--json"]).stdout)
    assert content["per_class"] == detmap.evaluate(truth, found).to_dict()["per_class"]


def test_files_that_cover_the_same_images_are_two_runs(tmp_path):
    truth, found = scenes.natural(0)
    with pytest.raises(detmap.InputError, match=r"predictions\.json and .*predictions_1\.json .* two runs"):
        detmap.evaluate(truth, saved(tmp_path, [found, found[::2]]))


def test_a_fault_is_placed_in_its_own_file(tmp_path):
    truth, found = scenes.natural(0)
    with pytest.raises(detmap.InputError, match=r"predictions_1\.json.*999"):
        detmap.evaluate(truth, saved(tmp_path, [found, [found[0] | {"image_id": 999}]]))
