"""Spoil 5% of a dataset's labels, and see how well detmap, cleanlab and hotcoco rank the spoiled ones.

python benchmarks/planted_labels.py GT PRED FIRST_SEED STOP_SEED [SPLIT]

The figure is average precision over the planted mistakes, by box and by image. Any kind of complaint counts, and a
second one about the same mistake costs nothing. Each peer gets the best of its settings on these very seeds.
"""

import contextlib
import io
import sys
from collections import defaultdict
from itertools import product

import numpy as np

import detmap


def spoiled(scene, seed):
    """The labels as (image, class, box), and the mistakes as (image, true box, label's place or None)."""
    random, objects = np.random.default_rng(seed), scene.objects
    chosen = random.choice(len(objects.image), round(0.05 * len(objects.image)), replace=False)
    faults = {row: place % 3 for place, row in enumerate(chosen.tolist())}
    labels, mistakes = [], []
    for row, (image, label, box) in enumerate(
        zip(objects.image.tolist(), objects.label.tolist(), objects.boxes, strict=True)
    ):
        if row in faults:
            mistakes.append((image, box, len(labels) if faults[row] else None))
        if faults.get(row) == 1:
            label = int((label + random.integers(1, len(scene.classes))) % len(scene.classes))
        if faults.get(row) == 2:
            angle = random.uniform(0, 2 * np.pi)
            box = box + np.append(random.uniform(0.2, 0.5) * box[2:] * [np.cos(angle), np.sin(angle)], [0, 0])
        if faults.get(row) != 0:
            labels.append((image, label, box))
    return labels, mistakes


def as_coco(scene, labels):
    def record(image, label, box):
        return {"image_id": int(image) + 1, "category_id": int(label) + 1, "bbox": box.tolist()}

    truth = {
        "images": [{"id": at + 1, "width": 4000, "height": 4000} for at in range(len(scene.truth.images))],
        "categories": [{"id": at + 1, "name": f"class {at}"} for at in range(len(scene.classes))],
        "annotations": [
            record(*row) | {"id": at + 1, "area": float(row[2][2:].prod()), "iscrowd": 0}
            for at, row in enumerate(labels)
        ],
    }
    return truth, [record(*row) | {"score": float(score)} for *row, score in zip(*scene.found[:4], strict=True)]


# Each ranker yields its settings, and its complaints as (score, label's place or None, detection's place or None).
def by_detmap(scene, labels):
    suspects = detmap.evaluate(*as_coco(scene, labels), as_given=True).suspect_labels()
    yield (
        "default",
        [(one.score, one.object_row, one.detection_row if one.object_row is None else None) for one in suspects],
    )


def by_hotcoco(scene, labels):
    import hotcoco

    truth, found = as_coco(scene, labels)
    dataset = hotcoco.COCO(truth)
    evaluation = hotcoco.COCOeval(dataset, dataset.load_res(found), "bbox")
    evaluation.evaluate()
    for iou, least in product((0.5, 0.6, 0.75), (0.0, 0.5)):
        errors = evaluation.image_diagnostics(iou, least)["label_errors"]
        yield (
            f"IoU {iou}, score {least}",
            [
                (found[one["dt_id"] - 1]["score"], one["gt_id"] - 1 if one.get("gt_id") else None, one["dt_id"] - 1)
                for one in errors
            ],
        )


def by_cleanlab(scene, labels):
    from cleanlab.internal.object_detection_utils import softmin1d
    from cleanlab.object_detection import rank

    found, images, classes = scene.found, range(len(scene.truth.images)), range(len(scene.classes))
    owners, kinds, boxes = map(np.array, zip(*labels, strict=True))
    corners, predicted = (np.hstack([each[:, :2], each[:, :2] + each[:, 2:]]) for each in (boxes, found.boxes))
    own = [np.flatnonzero(owners == image) for image in images]
    given = [{"bboxes": corners[rows], "labels": kinds[rows]} for rows in own]
    rows = [[np.flatnonzero((found.image == image) & (found.label == label)) for label in classes] for image in images]
    guesses = [[np.column_stack([predicted[part], found.scores[part]]) for part in parts] for parts in rows]
    shared = {"auxiliary_inputs": rank._get_valid_inputs_for_compute_scores(0.9, given, guesses)}
    loose = rank.compute_badloc_box_scores(**shared)
    for sure in (0.95, 0.8, 0.5):
        swapped = rank.compute_swap_box_scores(**shared, high_probability_threshold=sure)
        overlooked = rank.compute_overlooked_box_scores(**shared, high_probability_threshold=sure)
        for weight in (1, 0.3, 3):
            complaints = []
            for image in images:
                doubts = np.maximum(weight * (1 - loose[image]), 1 - swapped[image])
                complaints += [(doubt, row, None) for doubt, row in zip(doubts, own[image], strict=True)]
                pairs = zip(overlooked[image], np.concatenate(rows[image]), strict=True)
                complaints += [(1 - quality, None, row) for quality, row in pairs if not np.isnan(quality)]
            yield f"sure from {sure}, loose boxes x{weight}", [one for one in complaints if one[0] > 0]
        parts = [
            [softmin1d(each[~np.isnan(each)], 0.1) if np.isfinite(each).any() else 1 for each in kind]
            for kind in (loose, swapped, overlooked)
        ]
        yield f"its image score, sure from {sure}", 1 - np.mean(parts, axis=0)


def average_precision(ranked, count):
    """`ranked` says, best first, which mistake each complaint finds, or None."""
    seen, false, total = set(), 0, 0.0
    for mistake in ranked:
        false += mistake is None
        if mistake is not None and mistake not in seen:
            seen.add(mistake)
            total += len(seen) / (len(seen) + false)
    return total / count


def by_box(complaints, mistakes, found):
    images, boxes, places = zip(*mistakes, strict=True)
    overlaps = detmap.box_iou(found.boxes, boxes, box_format="xywh") * (found.image[:, None] == images)

    def mistake(place, row):
        if place is not None and place in places:
            return places.index(place)
        return overlaps[row].argmax() if row is not None and overlaps[row].max() >= 0.5 else None

    return average_precision([mistake(*one[1:]) for one in sorted(complaints, key=lambda one: -one[0])], len(mistakes))


def by_image(doubts, mistakes):
    faulty = {image for image, *_ in mistakes}
    return average_precision([at if at in faulty else None for at in np.argsort(-doubts).tolist()], len(faulty))


def race(scene, seeds, rankers):
    figures = defaultdict(lambda: defaultdict(list))
    for seed, ranker in product(seeds, rankers):
        labels, mistakes = spoiled(scene, seed)
        with contextlib.redirect_stdout(io.StringIO()):
            answers = list(ranker(scene, labels))
        for settings, complaints in answers:
            doubts = complaints
            if isinstance(complaints, list):
                figures["box", ranker.__name__][settings].append(by_box(complaints, mistakes, scene.found))
                doubts = np.zeros(len(scene.truth.images))
                for score, place, row in complaints:
                    image = scene.found.image[row] if place is None else labels[place][0]
                    doubts[image] = max(doubts[image], score)
            figures["image", ranker.__name__][settings].append(by_image(doubts, mistakes))
    for (unit, name), runs in sorted(figures.items()):
        settings, values = max(runs.items(), key=lambda run: np.mean(run[1]))
        print(f"{unit:6}{name:12} {np.mean(values):.3f} ± {np.std(values) / len(values) ** 0.5:.3f}  {settings}")


if __name__ == "__main__":
    truth, predictions, first, stop, *split = sys.argv[1:]
    scene = detmap.evaluate(truth, predictions, split=split[0] if split else None).matches.scene
    race(scene, range(int(first), int(stop)), (by_detmap, by_cleanlab, by_hotcoco))
