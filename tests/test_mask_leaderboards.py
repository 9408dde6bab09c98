"""Competitions on masks."""

import json

import pytest

import detmap
from detmap import leaderboard
from detmap.leaderboard import OrganiserError, SubmissionError
from support.mask_scenes import SIDE, shuffled_rectangles, without_boxes
from support.writers import put


def contest(folder, truth, more="", kind="coco"):
    put(folder / "truth.json", json.dumps(truth))
    return put(
        folder / "c.toml",
        f'[truth]\npath = "truth.json"\n[submission]\nformat = "{kind}"\n[splits]\npublic = [1, 2, 3, 4]\n'
        f'[scoring]\nprotocol = "coco"\ngeometry = "mask"\nmetric = "AP"\nalso = ["APs"]\n{more}',
    )


def scored(competition, found, **options):
    return leaderboard.score(competition, put(competition.parent / "entry.json", json.dumps(found)), **options)


def test_boxes_change_no_figure_unless_the_organiser_says_so(tmp_path):
    truth, found = shuffled_rectangles(1)
    competition, large = contest(tmp_path, truth), [row | {"bbox": [0, 0, 100, 100]} for row in found]
    expected = {
        split: {name: detmap.evaluate(truth, found, images=images).stats[name] for name in ("AP", "APs")}
        for split, images in (("public", [1, 2, 3, 4]), ("private", [5, 6, 7, 8]))
    }
    mixed, tiny = large[:5] + without_boxes(found[5:]), [row | {"bbox": [0.1, 0.1, 0.2, 0.2]} for row in found]
    for entry in (large, without_boxes(found), mixed, tiny):
        assert scored(competition, entry, splits=list(expected)).figures == expected
    competition = contest(tmp_path, truth, 'size_by = "box"')
    assert scored(competition, large).figures["public"]["APs"] > expected["public"]["APs"]
    with pytest.raises(SubmissionError, match="Give every record"):
        scored(competition, mixed)


@pytest.mark.parametrize(
    ("mask", "cause"),
    [
        ({"size": [SIDE, SIDE], "counts": [5, 5]}, "add up to fewer"),
        ({"size": [2, 2], "counts": [2, 2]}, "its mask is 2x2"),
        ([[0, 0, 1e15, 0, 5, 5]], "past the limit"),
        ([[0, 0, SIDE, 1] * 500], "10,000 pixels of outline"),
        (None, "no mask"),
    ],
)
def test_a_broken_mask_is_the_participants_fault_whatever_the_private_labels(mask, cause, tmp_path):
    truth, found = shuffled_rectangles(2)
    entry, messages = [*found, found[0] | {"image_id": 8, "segmentation": mask}], set()
    for labels in (truth, truth | {"annotations": truth["annotations"][:20]}):
        competition = contest(tmp_path, labels, "[limits]\noutline_pixels = 10000")
        for split in ("public", "private"):
            with pytest.raises(SubmissionError, match=cause) as refusal:
                scored(competition, entry, splits=[split])
            messages.add(str(refusal.value))
    assert len(messages) == 1


def test_the_digest_covers_a_pixel_inside_a_mask(tmp_path):
    truth, found = shuffled_rectangles(3)
    before = scored(contest(tmp_path, truth), found).provenance["sha256"]["labels"]
    counts = truth["annotations"][0]["segmentation"]["counts"]
    counts[10], counts[12] = counts[10] + 1, counts[12] - 1
    assert scored(contest(tmp_path, truth), found).provenance["sha256"]["labels"] != before


def test_unsound_set_ups_are_the_organisers_fault(tmp_path):
    truth, found = shuffled_rectangles(3)
    with pytest.raises(OrganiserError, match="hold only boxes"):
        leaderboard.validate(contest(tmp_path, truth, kind="yolo"))
    with pytest.raises(OrganiserError, match="hold only boxes"):
        leaderboard.init_competition(tmp_path / "truth.json", tmp_path / "new", platform="kaggle", geometry="mask")
    with pytest.raises(OrganiserError, match="width and height"):
        leaderboard.validate(contest(tmp_path, truth | {"images": [{"id": image} for image in range(1, 9)]}))
    truth["annotations"][-1]["segmentation"]["counts"].pop()
    with pytest.raises(OrganiserError, match="cause is left out"):
        scored(contest(tmp_path, truth), found)


@pytest.mark.parametrize(("geometry", "platform"), [("mask", "codabench"), ("boundary", "evalai")])
def test_a_new_competition_keeps_the_masks(geometry, platform, tmp_path):
    truth, found = shuffled_rectangles(4)
    source = put(tmp_path / "truth.json", json.dumps(truth))
    leaderboard.init_competition(source, tmp_path / "new", geometry=geometry, platform=platform, seed=1, intervals=True)
    competition = tmp_path / "new" / "competition.toml"
    public, scores = (
        leaderboard.load_competition(competition).splits["public"],
        scored(competition, without_boxes(found)),
    )
    assert scores.figures["public"]["AP"] == detmap.evaluate(truth, found, images=public).map
    assert scores.to_dict()["geometry"] == geometry and f"Geometry {geometry}" in str(scores)
    found[0]["segmentation"]["counts"].pop()
    with pytest.raises(SubmissionError, match="record 1"):
        leaderboard.validate(tmp_path / "new/participants/competition.toml", put(source, json.dumps(found)))
