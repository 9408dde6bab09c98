"""Faults that leave a plausible score, and honest input that resembles them."""

import json

import numpy as np
import pytest

import detmap
from detmap import leaderboard
from support.writers import put

NAMES = {1: "cat", 2: "dog"}
SIZE = np.array([640, 480, 640, 480])
# Each prediction is its object less 17.5% of the height: a hit at seven of the ten thresholds.
RIGHT = pytest.approx(0.7)
OBJECTS = np.random.default_rng(0).uniform([0, 0, 40, 40], [500, 340, 120, 120], (40, 4))
FOUND = OBJECTS * [1, 1, 1, 0.825]
LABELS = [1, 2] * 20
SCORES = np.linspace(0.01, 0.99, 40)


def corners(boxes):
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])


def looped(found=corners(FOUND), objects=corners(OBJECTS), predicted=LABELS, labelled=LABELS, padding=None, **options):  # noqa: B008
    evaluator = detmap.Evaluator(**options)
    for row in range(40):
        target = {"boxes": [objects[row].tolist()], "labels": [labelled[row]]}
        if padding:
            target = {"boxes": [*target["boxes"], padding[0]], "labels": [*target["labels"], padding[1]]}
        evaluator.update([{"boxes": found[[row]], "scores": SCORES[[row]], "labels": [predicted[row]]}], [target])
    return evaluator.compute()


def dataset(boxes=OBJECTS, sizes=((640, 480),) * 40):
    return {
        "images": [{"id": at, "file_name": f"im{at}.jpg", "width": w, "height": h} for at, (w, h) in enumerate(sizes)],
        "categories": [{"id": label, "name": name} for label, name in NAMES.items()],
        "annotations": records(boxes),
    }


def records(boxes=FOUND):
    return [
        {"image_id": at, "category_id": LABELS[at], "bbox": box, "score": SCORES[at]}
        for at, box in enumerate(boxes.tolist())
    ]


def followed(score, **options):
    """The result once each refusal's first remedy is taken."""
    for _ in range(3):
        try:
            return score(**options)
        except detmap.InputError as error:
            options[error.remedies[0].option] = error.remedies[0].value
    raise AssertionError(options)


@pytest.mark.parametrize("padding", [([0] * 4, -1), ([0] * 4, 0), ([0] * 4, 1), ([-1] * 4, 2), ([5, 5, 9, 9], -100)])
def test_padding_among_the_targets_is_refused(padding):
    with pytest.raises(detmap.InputError, match=r"40 of its 80 objects.*padding"):
        looped(padding=padding)
    assert looped(padding=padding, as_given=True).map < 0.6


def test_what_resembles_padding_is_scored():
    negative = [label - 2 for label in LABELS]
    assert looped(predicted=negative, labelled=negative).map == RIGHT
    assert looped(padding=([5, 5, 9, 9], -1), class_names={-1: "other"}).map == pytest.approx(0.7 * 2 / 3)
    truth = dataset()
    truth["annotations"] += [{"image_id": 0, "category_id": 1, "bbox": [0] * 4, "iscrowd": 1}] * 10
    assert detmap.evaluate(truth, records()).map == RIGHT


def test_corners_that_both_sides_state_as_sizes_are_refused():
    assert looped(box_format="xywh", as_given=True).map > 0.8
    assert followed(looped, box_format="xywh").map == RIGHT


def test_corners_in_two_files_without_image_sizes_are_refused():
    sides = dataset(corners(OBJECTS), [(0, 0)] * 40), records(corners(FOUND))
    assert followed(lambda **options: detmap.evaluate(*sides, **options)).map == RIGHT


@pytest.mark.parametrize("box_format", ["xywh", "cxcywh"])
def test_close_ups_in_images_of_many_sizes_are_no_corners(box_format):
    random = np.random.default_rng(1)
    sizes = random.integers(100, 3000, (40, 2))
    extents = sizes * random.uniform(*((0.35, 0.45) if box_format == "xywh" else (0.55, 0.7)), (40, 2))
    boxes = np.hstack([(sizes - extents) / 2 if box_format == "xywh" else sizes / 2, extents])
    truth, found = dataset(boxes, sizes.tolist()), records(boxes * [1, 1, 1, 0.825])
    assert detmap.evaluate(truth, found, box_format=box_format, truth_box_format=box_format).map == RIGHT


def test_fractions_on_both_sides_are_not_given_a_pixel_more():
    fractions = corners(OBJECTS * [1, 1, 1, 0.1]) / SIZE, corners(OBJECTS) / SIZE
    assert looped(*fractions, protocol="voc12", as_given=True).map == 1  # in pixels, nothing matches
    with pytest.raises(detmap.InputError, match="adds a pixel"):
        looped(*fractions, protocol="voc12")
    result = looped(corners(FOUND) / SIZE, fractions[1])
    assert result.map == RIGHT
    assert np.isnan(by_size(result)).all()


@pytest.mark.parametrize("spelling", ["Hot Dog", "hot_dog"])
def test_a_streamed_name_is_found_in_another_spelling(spelling):
    assert looped(predicted=["cat", spelling] * 20, labelled=["cat", "hot dog"] * 20).map == RIGHT
    assert looped(predicted=["cat", spelling] * 20, class_names={1: "cat", 2: "hot dog"}).map == RIGHT


def test_streamed_names_that_the_targets_tell_apart_stay_apart():
    assert looped(predicted=["Cat", "cat"] * 20, labelled=["Cat", "cat"] * 20).class_ids == ["Cat", "cat"]
    notes = looped(predicted=["cat", "puppy"] * 20, labelled=["cat", "dog"] * 20).notes
    assert any("left out of mAP: 'puppy'" in str(note) for note in notes)


BOX = "<bndbox><xmin>10</xmin><ymin>10</ymin><xmax>50</xmax><ymax>50</ymax></bndbox>"


def voc_score(folder, content):
    put(folder / "sofa.xml", f"<annotation>{content}</annotation>")
    found = detmap.Detections(image_ids=["sofa"], class_ids=["cat"], boxes=[[10, 10, 40, 33]], scores=[1])
    return detmap.evaluate(folder, found).map


def test_voc_objects_are_read_inside_a_wrapper(tmp_path):
    cat = f"<object><name>cat</name>{BOX}<part><name>head</name>{BOX}</part></object>"
    assert voc_score(tmp_path, f"<objects>{cat}</objects>") == RIGHT


@pytest.mark.parametrize("content", [f"<object><name>cat</name>{BOX}{BOX}</object>", f"<item>{BOX}</item>"])
def test_no_voc_box_is_passed_over(content, tmp_path):
    with pytest.raises(detmap.InputError, match="<bndbox>"):
        voc_score(tmp_path, content)


def test_a_colour_is_no_angle(tmp_path):
    rows = "".join(f"{at},{LABELS[at]},0.5,{x},{y},{w},{h},200,0,0\n" for at, (x, y, w, h) in enumerate(FOUND))
    table = put(tmp_path / "run.csv", f"image_id,class,score,left,top,w,h,r,g,b\n{rows}")
    assert detmap.evaluate(dataset(), table).map == RIGHT


def test_points_in_one_corner_of_their_boxes_are_scored():
    truth, found = dataset(), records()
    for label, row, (x, y, w, h) in zip(truth["annotations"], found, OBJECTS, strict=True):
        label["keypoints"] = row["keypoints"] = [x + 0.05 * w, y + 0.05 * h, 2, x + 0.25 * w, y + 0.25 * h, 2]
    assert detmap.evaluate(truth, found, geometry="keypoints", sigmas=[0.1, 0.1]).map == pytest.approx(1)


def contest(folder, truth, **options):
    leaderboard.init_competition(put(folder / "truth.json", json.dumps(truth)), folder / "contest", seed=1, **options)
    return folder / "contest/competition.toml"


def public_ap(competition, submission):
    return leaderboard.score(competition, submission).columns()["public_AP"]


def test_a_competition_is_not_started_on_corners(tmp_path):
    with pytest.raises(detmap.InputError, match="two corners"):
        contest(tmp_path, dataset(corners(OBJECTS)))
    competition = contest(tmp_path, dataset(corners(OBJECTS)), truth_box_format="xyxy")
    assert public_ap(competition, put(tmp_path / "run.json", json.dumps(records()))) == RIGHT


@pytest.mark.parametrize("check", [leaderboard.validate, leaderboard.score])
def test_names_that_contradict_a_submissions_ids_are_refused(check, tmp_path):
    competition, whole = contest(tmp_path, dataset()), dataset(FOUND)
    assert public_ap(competition, put(tmp_path / "run.json", json.dumps(whole))) == RIGHT
    for renumbered in (
        whole | {"categories": [row | {"id": 3 - row["id"]} for row in whole["categories"]]},
        whole | {"images": [row | {"id": 39 - row["id"]} for row in whole["images"]]},
        [row | {"category_name": NAMES[3 - row["category_id"]]} for row in records()],
        [row | {"file_name": f"im{39 - row['image_id']}.jpg"} for row in records()],
    ):
        with pytest.raises(leaderboard.SubmissionError, match="which in this competition is"):
            check(competition, put(tmp_path / "run.json", json.dumps(renumbered)))


def test_file_names_that_only_the_labels_have_are_not_revealed(tmp_path):
    competition = contest(tmp_path, dataset())
    listing = competition.with_name("images.json")
    put(listing, listing.read_text().replace('": "im', '": "hidden'))
    guessed = [row | {"file_name": "im0.jpg"} for row in records()]
    assert public_ap(competition, put(tmp_path / "run.json", json.dumps(guessed))) == RIGHT


def test_a_score_inside_a_kaggle_box_is_refused(tmp_path):
    competition = contest(tmp_path, dataset(), platform="kaggle")

    def submission(columns):
        rows = (f"{at},{LABELS[at]} {' '.join(map(str, row))}\n" for at, row in enumerate(np.column_stack(columns)))
        return put(tmp_path / "run.csv", "image_id,PredictionString\n" + "".join(rows))

    assert public_ap(competition, submission([SCORES * 100, FOUND])) == RIGHT
    with pytest.raises(leaderboard.SubmissionError, match="as class score x y width height"):
        leaderboard.validate(competition, submission([FOUND, SCORES]))


def by_size(result):
    return [result.stats[name] for name in ("APs", "APm", "APl")]


@pytest.mark.parametrize("area", [None, 1, 1 / (640 * 480)])
@pytest.mark.parametrize("options", [{}, {"box_format": "xywhn", "truth_box_format": "xywhn"}])
def test_fractions_on_both_sides_are_sized_in_pixels(area, options):
    truth = dataset(OBJECTS / SIZE)
    for row, (_, _, width, height) in zip(truth["annotations"], OBJECTS, strict=True):
        row |= {"area": width * height * area} if area else {}
    expected = pytest.approx(by_size(detmap.evaluate(dataset(), records())), nan_ok=True)
    assert by_size(detmap.evaluate(truth, records(FOUND / SIZE), **options)) == expected
    assert by_size(detmap.evaluate_shards(one_image_shards(truth, records(FOUND / SIZE)), **options)) == expected
    assert by_size(detmap.evaluate(truth, [], **options)) == pytest.approx([np.nan, 0, 0], nan_ok=True)


def test_runs_in_fractions_are_compared_and_ranked_on_the_same_labels():
    truth, runs = dataset(OBJECTS / SIZE), {"short": records(FOUND / SIZE), "exact": records(OBJECTS / SIZE), "no": []}
    old, new = (detmap.evaluate(truth, runs[name]) for name in ("short", "exact"))
    assert next(iter(detmap.compare(new, old))) == pytest.approx(0.3)
    assert "0.700" in str(detmap.rank(truth, runs))


def centres(boxes):
    return np.hstack([boxes[:, :2] + boxes[:, 2:] / 2, boxes[:, 2:]])


def test_centres_that_both_sides_state_as_corners_show_at_the_edge():
    objects = OBJECTS.copy()
    objects[:4, 0] = objects[4:8, 1] = 0
    sides = centres(objects * [1, 1, 1, 0.825]), centres(objects)
    assert looped(*sides, box_format="xywh", as_given=True).map != RIGHT
    assert followed(lambda **options: looped(*sides, **options), box_format="xywh").map == RIGHT


@pytest.mark.parametrize("margin", [0.5, 0.6, 2])
def test_crops_with_a_margin_are_no_centres(margin):
    objects = np.hstack([OBJECTS[:, 2:] * [margin, 1.2], OBJECTS[:, 2:]])
    assert detmap.evaluate(dataset(objects), records(objects * [1, 1, 1, 0.825])).map == RIGHT


def one_image_shards(truth, found):
    rows = zip(truth["images"], truth["annotations"], found, strict=True)
    return [(truth | {"images": [image], "annotations": [label]}, [row]) for image, label, row in rows]


@pytest.mark.parametrize(
    ("objects", "found"),
    [(OBJECTS, corners(FOUND)), (OBJECTS, centres(FOUND)), (OBJECTS, FOUND / SIZE), (corners(OBJECTS), corners(FOUND))],
)
def test_shards_of_one_image_are_checked_together(objects, found):
    shards = one_image_shards(dataset(objects), records(found))
    assert detmap.evaluate_shards(shards, as_given=True).map != RIGHT
    assert followed(lambda **options: detmap.evaluate_shards(shards, **options)).map == RIGHT


def test_a_weak_detector_in_small_shards_gets_its_score():
    shards = one_image_shards(dataset(), records(OBJECTS * [1, 1, 1, 0.3]))
    assert detmap.evaluate_shards(shards).map == 0


def yolo_entry(folder, columns, score_first=False):
    rules = (
        f'[submission]\nformat = "yolo"\nclass_map = "position"\nscore_column = "{"first" if score_first else "last"}"'
    )
    put(folder / "truth.json", json.dumps(dataset()))
    for at, row in enumerate(np.column_stack(columns).tolist()):
        put(folder / f"run/im{at}.txt", " ".join(map(str, [LABELS[at] - 1, *row])))
    scoring = '[truth]\npath = "truth.json"\n[scoring]\nprotocol = "coco"\nmetric = "AP"\n'
    return put(folder / "c.toml", scoring + rules), folder / "run"


@pytest.mark.parametrize("score_first", [False, True])
def test_a_submission_with_the_score_at_the_other_end_is_refused(score_first, tmp_path):
    columns = [SCORES, centres(FOUND) / SIZE][:: 1 if score_first else -1]
    assert leaderboard.score(*yolo_entry(tmp_path, columns, score_first)).columns()["AP"] == RIGHT
    for check in (leaderboard.validate, leaderboard.score):
        with pytest.raises(leaderboard.SubmissionError, match="run outside their image"):
            check(*yolo_entry(tmp_path, columns[::-1], score_first))


def test_unclipped_boxes_are_no_sign_of_another_score_column(tmp_path):
    boxes = centres(FOUND) / SIZE
    boxes[:10, 0] = 0
    assert leaderboard.score(*yolo_entry(tmp_path, [boxes, SCORES**4 / 4])).columns()["AP"] > 0.3


def test_track_ids_are_no_scores_but_percentages_are(tmp_path):
    boxes = centres(FOUND) / SIZE
    for scores in (np.arange(50, 90), np.round(SCORES * 100), np.round(SCORES**2 * 1000) + 1):
        assert leaderboard.score(*yolo_entry(tmp_path, [boxes, scores])).columns()["AP"] == RIGHT
    with pytest.raises(leaderboard.SubmissionError, match="tracker's ids"):
        leaderboard.validate(*yolo_entry(tmp_path, [boxes, np.arange(1, 41)]))
