"""Mistakes are refused, remedies lead to the clean score or another refusal, and weak detectors are scored."""

import ast
import json
import re
from pathlib import Path

import numpy as np
import pytest

import detmap
from detmap import InputError, compat
from support import detectors, scenes, writers
from support.reference import coco_of
from support.scenes import corners, per_image
from support.writers import put

RANDOM = np.random.default_rng(3)
TRUTH = detectors.world(RANDOM, objects=150, classes=4, side=0.15)
FOUND = detectors.detect(RANDOM, TRUTH)
CLEAN = detmap.evaluate(TRUTH, FOUND).map
SIZES = {image["id"]: np.array([image["width"], image["height"]]) for image in TRUTH["images"]}
NAMES = [entry["name"] for entry in TRUTH["categories"]]


def follow(score, known=None, depth=3, **options):
    """Every score that the remedies lead to, and the options on the way. `known` has what only a user can know."""
    try:
        return [(score(**options), set(options))]
    except InputError as error:
        ends = []
        for remedy in error.remedies if depth else ():
            chosen = {}
            while remedy and remedy.option != "as_given":
                chosen[remedy.option] = (known or {}).get(remedy.option) if remedy.value is None else remedy.value
                remedy = remedy.also
            if chosen and None not in chosen.values():
                ends += follow(score, known, depth - 1, **options | chosen)
        return ends


def evaluation(truth, found, **fixed):
    return lambda **options: detmap.evaluate(truth, found, **fixed | options).map


def with_boxes(change, rows=FOUND):
    return [row | {"bbox": list(map(float, change(np.array(row["bbox"]), SIZES[row["image_id"]])))} for row in rows]


def with_objects(change):
    return TRUTH | {"annotations": with_boxes(change, TRUTH["annotations"])}


def with_classes(order):
    return [row | {"category_id": order[row["category_id"] - 1]} for row in FOUND]


def centred(box, size=None):
    return np.array([*(box[:2] + box[2:] / 2), *box[2:]])


def letterboxed(width, height, share=0.5):
    def change(box, size):
        gain = min(width / size[0], height / size[1])
        return box * gain + [*(([width, height] - gain * size) * share), 0, 0]

    return change


def stretched(width, height):
    return lambda box, size: box * np.tile([width, height] / size, 2)


BOX_MISTAKES = {
    "corners": lambda box, size: corners(box),
    "centres": centred,
    "y first": lambda box, size: np.take(corners(box), [1, 0, 3, 2]),
    "y first, as fractions": lambda box, size: np.take(corners(box) / np.tile(size, 2), [1, 0, 3, 2]),
    "stretched": stretched(416, 416),
    "stretched to an oblong": stretched(640, 384),
    "stretched to an unusual size": stretched(352, 352),
    "letterboxed": letterboxed(640, 640),
    "letterboxed to an oblong": letterboxed(640, 384),
    "padded at the bottom": letterboxed(1024, 1024, 0),
    "by the shorter side": lambda box, size: box * min(800 / size.min(), 1333 / size.max()),
    "corners in a letterbox": lambda box, size: corners(letterboxed(640, 640)(box, size)),
    "centres as fractions of a letterbox": lambda box, size: centred(letterboxed(640, 640)(box, size)) / 640,
}


def text_run(folder, row_of, header=""):
    for image, size in SIZES.items():
        rows = [row_of(row, size) for row in FOUND if row["image_id"] == image]
        put(folder / f"run/im.{image}.txt", header + "".join(" ".join(map(str, row)) + "\n" for row in rows))
    return folder / "run"


def yolo_box(row, size):
    return centred(np.array(row["bbox"])) / np.tile(size, 2)


def other_split(folder):
    """Both splits have the same stems, and the run is for `test`."""
    other = TRUTH | {"annotations": detectors.world(np.random.default_rng(3), 150, 4, 0.1, [(99, 99)])["annotations"]}
    writers.yolo_truth(folder / "a", other)
    writers.yolo_truth(folder / "b", TRUTH)
    yaml = put(folder / "data.yaml", f"val: a/images/val\ntest: b/images/val\nnames: {json.dumps(NAMES)}")
    return evaluation(yaml, writers.yolo_found(folder, TRUTH, FOUND))


def no_val_split(folder):
    yaml = writers.yolo_truth(folder, TRUTH)
    return evaluation(put(yaml, yaml.read_text().replace("val:", "test:")), writers.yolo_found(folder, TRUTH, FOUND))


def unsettled_numbering(folder):
    """One more class is listed, so these could count from 0 or from 1."""
    longer = TRUTH | {"categories": [*TRUTH["categories"], {"id": 5, "name": "spare"}]}
    return evaluation(
        writers.yolo_truth(folder, longer), [row | {"image_id": f"im.{row['image_id']}"} for row in FOUND]
    )


def streaming(change_target=lambda target, size: target, found=FOUND, **fixed):
    predictions, targets = per_image(TRUTH, found, layout=corners)
    sized = [target | {"orig_size": SIZES[target["image_id"]][::-1]} for target in per_image(TRUTH, FOUND)[1]]
    targets = [change_target(target, SIZES[target["image_id"]]) for target in sized]

    def score(**options):
        evaluator = detmap.Evaluator(**{"target_box_format": "xywh"} | fixed | options)
        evaluator.update(predictions, targets)
        return evaluator.compute().map

    return score


def as_fractions(target, gain, canvas):
    boxes = np.reshape([centred(box) for box in target["boxes"]], (-1, 4)) * gain / np.tile(canvas, 2)
    return target | {"boxes": boxes, "area": target["area"] * gain**2, "size": canvas[::-1]}


def detr_batch(target, size):
    """Resized by the shorter side, and padded to the largest of a batch."""
    return as_fractions(target, min(800 / size.min(), 1333 / size.max()), np.array([1333, 1200]))


def arrays(**options):
    def columns(rows):
        keys = {"image_ids": "image_id", "class_ids": "category_id", "scores": "score"}
        listed = {name: [row[key] for row in rows] for name, key in keys.items() if key in rows[0]}
        return listed | {"boxes": [corners(row["bbox"]) for row in rows]}

    truth = detmap.GroundTruth(**columns(TRUTH["annotations"]), images=list(SIZES), box_format="xyxy")
    return detmap.evaluate(truth, detmap.Detections(**columns(FOUND), **options)).map


MISTAKES = {
    **{name: lambda _, change=change: evaluation(TRUTH, with_boxes(change)) for name, change in BOX_MISTAKES.items()},
    "a wrong format, stated": lambda _: evaluation(TRUTH, FOUND, box_format="cxcywh"),
    "a wrong frame": lambda _: evaluation(TRUTH, with_boxes(letterboxed(640, 640)), frame="stretch:416"),
    "sizes as corners": lambda _: evaluation(TRUTH, FOUND, box_format="xyxy"),
    "objects as corners": lambda _: evaluation(with_objects(BOX_MISTAKES["corners"]), FOUND),
    "objects as centres": lambda _: evaluation(with_objects(centred), FOUND),
    "objects as fractions": lambda _: evaluation(with_objects(stretched(1, 1)), FOUND),
    "corners on both sides": lambda _: evaluation(
        with_objects(BOX_MISTAKES["corners"]), with_boxes(BOX_MISTAKES["corners"])
    ),
    "centres on both sides": lambda _: evaluation(with_objects(centred), with_boxes(centred), box_format="cxcywh"),
    "corners in arrays": lambda _: arrays,
    "classes in another order": lambda _: evaluation(TRUTH, with_classes([3, 1, 4, 2])),
    "two classes exchanged": lambda _: evaluation(TRUTH, with_classes([2, 1, 3, 4])),
    "classes from 0": lambda _: evaluation(TRUTH, with_classes([0, 1, 2, 3])),
    "an unsettled numbering": unsettled_numbering,
    "numbers against names": lambda folder: evaluation(
        writers.voc_truth(folder, TRUTH), writers.yolo_found(folder, TRUTH, FOUND)
    ),
    "an image too many": lambda _: evaluation(TRUTH, [*FOUND, FOUND[0] | {"image_id": 999}]),
    "a class too many": lambda _: evaluation(TRUTH, [*FOUND, FOUND[0] | {"category_id": 999}]),
    "the score second": lambda folder: evaluation(
        TRUTH, text_run(folder, lambda row, size: [row["category_id"] - 1, row["score"], *yolo_box(row, size)])
    ),
    "the score second, by its header": lambda folder: evaluation(
        TRUTH,
        text_run(
            folder, lambda row, size: [row["category_id"] - 1, row["score"], *yolo_box(row, size)], "id conf x y w h\n"
        ),
    ),
    "the score second, in pixels": lambda folder: evaluation(
        TRUTH, text_run(folder, lambda row, size: [row["category_id"] - 1, row["score"], *corners(row["bbox"])])
    ),
    "the score last, by name": lambda folder: evaluation(
        TRUTH, text_run(folder, lambda row, size: [NAMES[row["category_id"] - 1], *corners(row["bbox"]), row["score"]])
    ),
    "scores like track ids": lambda folder: evaluation(
        TRUTH,
        text_run(folder, lambda row, size: [row["category_id"] - 1, *yolo_box(row, size), int(row["score"] * 1e9)]),
    ),
    "another split": other_split,
    "no val split": no_val_split,
    "a stream in a letterbox": lambda _: streaming(found=with_boxes(letterboxed(640, 640))),
    "a stream's classes": lambda _: streaming(found=with_classes([0, 1, 2, 3])),
    "targets as sizes": lambda _: streaming(target_box_format="xyxy"),
    "targets as fractions": lambda _: streaming(lambda target, size: as_fractions(target, 1, size)),
    "the width first": lambda _: streaming(
        lambda target, size: {**as_fractions(target, 1, size), "orig_size": size, "size": [640, 640]},
        target_box_format="cxcywhn",
    ),
    "a padded square": lambda _: streaming(
        lambda target, size: as_fractions(target, 256 / size.max(), np.array([256, 256])), target_box_format="cxcywhn"
    ),
    "a padded batch": lambda _: streaming(detr_batch, target_box_format="cxcywhn"),
    "resized targets in pixels": lambda _: streaming(
        lambda target, size: target | {"boxes": target["boxes"] * np.tile(640 / size, 2), "size": [640, 640]}
    ),
}
KNOWN = {
    "numbers against names": {"class_map": NAMES},
    "an image too many": {"images": list(SIZES)},
    "a class too many": {"classes": [1, 2, 3, 4]},
}


def test_every_remedy_gives_the_clean_score_or_another_refusal(tmp_path):
    followed, wrong = set(), {}
    for number, (name, make) in enumerate(MISTAKES.items()):
        ends = follow(make(tmp_path / str(number)), KNOWN.get(name))
        if not ends or any(not options or abs(score - CLEAN) > 1e-6 for score, options in ends):
            wrong[name] = ends
        followed.update(*(options for _, options in ends))
    assert wrong == {}
    offered = {
        node.args[0].value
        for path in Path(detmap.__file__).parent.rglob("*.py")
        if path.parent.name in {"data", "diagnosis", "formats", "coco", "yolo", "joining"}
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Remedy"
        if isinstance(node.args[0], ast.Constant)
    }
    offered.remove("image_folder")  # it bears on pictures alone
    # These choose other rules, where there is no one clean score.
    assert offered - followed <= {
        "as_given",
        "class_agnostic",
        "geometry",
        "image_labels",
        "max_dets",
        "no_scores",
        "protocol",
    }


def test_the_refusal_gives_both_counts_and_as_given_overrules_it():
    found = with_boxes(letterboxed(416, 416))
    with pytest.raises(InputError) as caught:
        detmap.evaluate(TRUTH, found)
    before, after = map(
        int, re.search(r"find (\d+) of 1\d\d .* 416 letterbox, they find (\d+)", str(caught.value)).groups()
    )
    assert before < 20 and after > 100 and detmap.evaluate(TRUTH, found, as_given=True).map < 0.05


@pytest.mark.parametrize(
    ("truth", "found", "words"),
    [
        (TRUTH, [row | {"image_id": row["image_id"] % len(SIZES) + 1} for row in FOUND], "the one before"),
        (with_objects(lambda box, size: 0 * box), FOUND, "no area"),
        (
            TRUTH
            | {"images": [image | {"width": image["height"], "height": image["width"]} for image in TRUTH["images"]]},
            {"found": with_boxes(stretched(1, 1)), "box_format": "xywhn"},
            "exchanged",
        ),
    ],
    ids=["images shifted", "empty objects", "sizes exchanged"],
)
def test_mistakes_that_no_option_mends_are_named(truth, found, words):
    with pytest.raises(InputError, match=words):
        evaluation(truth, **found)() if isinstance(found, dict) else detmap.evaluate(truth, found)


def test_a_ranking_lists_the_mistake_and_the_drop_in_warns():
    found = with_boxes(centred)
    assert "cxcywh" in detmap.rank(TRUTH, {"good": FOUND, "centres": found}, resamples=20).invalid["centres"]
    truth = coco_of(TRUTH, compat)
    with pytest.warns(UserWarning, match=r"centre, width, height, they find \d+\.$"):
        compat.COCOeval(truth, truth.loadRes(found), "bbox").evaluate()


def test_weak_detectors_get_their_scores():
    assert list(detectors.false_alarms([*range(300), 435, 678, 1122, 1537])) == []


@pytest.mark.parametrize(
    ("found", "words"),
    [
        (FOUND, None),
        ([row for row in FOUND if row["image_id"] < len(SIZES) / 2], "No detection is in"),
        ([row for row in FOUND if row["category_id"] != 2], "Never predicted.*kind 2x"),
        (with_classes([1] * 4), "class_agnostic=True"),
        (FOUND * 2, f"{len(FOUND)} detections repeat"),
        ([row for row in FOUND if row["score"] >= 0.4], "under 0.4 were left out"),
        ([row | {"score": 1} for row in FOUND], "same score"),
    ],
)
def test_a_note_says_what_lowers_a_fair_score(found, words):
    notes = detmap.evaluate(TRUTH, found).notes
    assert len(notes) == 1 and re.search(words, notes[0]) if words else notes == []


@pytest.mark.parametrize("with_ids", [True, False])
@pytest.mark.parametrize("scored_between", [True, False])
def test_a_forgotten_reset_is_refused(with_ids, scored_between):
    evaluator = detmap.Evaluator("xywh")

    def epoch(found):
        predictions, targets = per_image(TRUTH, found)
        evaluator.update(predictions, targets if with_ids else [target | {"image_id": None} for target in targets])

    epoch(FOUND[::2])
    assert not scored_between or evaluator.compute().map < CLEAN
    if with_ids or scored_between:
        with pytest.raises(InputError, match="reset"):
            epoch(FOUND)
            evaluator.compute()
    evaluator.reset()
    epoch(FOUND)
    assert evaluator.compute().map == CLEAN


def test_confusion_costs_what_its_boxes_cost():
    truth = scenes.dataset([(1, 1, (0, 0, 9, 9))], classes=range(1, 12_001))
    result = detmap.evaluate(truth, scenes.results([(1, 2, (0, 0, 9, 9), 1)]), confusion=True, conf=0)
    assert result.extras == {"confusion_cells": [[0, 1, 1]]} and re.search(r"kind 1x +kind 2x +1", str(result))


def test_ids_that_are_other_images_file_stems_are_refused():
    """Each id is also the stem of another image, so every one of them joins."""
    ids = [image["id"] for image in TRUTH["images"]]
    stems = dict(zip(ids, (1000 + np.random.default_rng(0).permutation(ids)).tolist(), strict=True))
    truth = TRUTH | {
        "images": [
            image | {"id": 1000 + image["id"], "file_name": f"{stems[image['id']]}.jpg"} for image in TRUTH["images"]
        ],
        "annotations": [row | {"image_id": 1000 + row["image_id"]} for row in TRUTH["annotations"]],
    }
    found = [row | {"image_id": stems[row["image_id"]]} for row in FOUND]
    with pytest.raises(InputError, match="read as file stems"):
        detmap.evaluate(truth, found)
    assert detmap.evaluate(truth, [row | {"file_name": f"{row['image_id']}.jpg"} for row in found]).map == CLEAN
    assert detmap.evaluate(truth, [row | {"image_id": 1000 + row["image_id"]} for row in FOUND]).map == CLEAN
