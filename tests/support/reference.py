"""pycocotools, and slow plain statements of the VOC and Open Images rules."""

import contextlib
import copy
import io

import numpy as np
import pycocotools.coco
import pycocotools.cocoeval

from support.scenes import corners


def quiet():
    return contextlib.redirect_stdout(io.StringIO())


def coco_of(dataset, module=pycocotools.coco):
    coco = module.COCO()
    coco.dataset = copy.deepcopy(dataset)
    with quiet():
        coco.createIndex()
    return coco


def run_pycocotools(truth, found, iou_type="bbox", **params):
    with quiet():
        coco = coco_of(truth)
        evaluation = pycocotools.cocoeval.COCOeval(coco, coco.loadRes(copy.deepcopy(found)), iou_type)
        vars(evaluation.params).update(params)
        evaluation.evaluate()
        evaluation.accumulate()
        if len(evaluation.params.maxDets) >= 3 or iou_type == "keypoints":
            evaluation.summarize()
    return evaluation


def minus_one(values):
    return np.nan_to_num(np.array(values, float), nan=-1)


def _overlap(found, target, pixel=0, of_found=False):
    a, b = corners(found["bbox"]), corners(target["bbox"])
    width, height = (max(min(a[i + 2], b[i + 2]) - max(a[i], b[i]) + pixel, 0) for i in (0, 1))
    own, other = ((box[2] - box[0] + pixel) * (box[3] - box[1] + pixel) for box in (a, b))
    return width * height and width * height / (own if of_found else own + other - width * height)


def _ap(hits, positives, eleven):
    tp = np.cumsum(hits)
    precision, recall = tp / np.arange(1, len(hits) + 1), tp / positives
    if eleven:
        return sum(max(precision[recall >= point], default=0) for point in np.arange(0, 1.1, 0.1)) / 11
    return sum(precision[place:].max() for place in np.flatnonzero(hits)) / positives


def _ranked(found, label):
    return sorted(
        (row for row in found if row["category_id"] == label), key=lambda row: (-row["score"], row["image_id"])
    )


def _best(row, objects, **options):
    own = [target for target in objects if target["image_id"] == row["image_id"]]
    best = max(own, key=lambda target: _overlap(row, target, **options), default=None)
    return best if best and _overlap(row, best, **options) >= 0.5 else None


def _mean_over_classes(truth, class_ap):
    values = [
        class_ap(entry["id"], [row for row in truth["annotations"] if row["category_id"] == entry["id"]])
        for entry in truth["categories"]
    ]
    defined = [value for value in values if value is not None]
    return np.mean(defined) if defined else np.nan


def voc_map(truth, found, eleven):
    """Crowds stand for difficult objects."""

    def class_ap(label, objects):
        taken, hits = set(), []
        for row in _ranked(found, label):
            best = _best(row, objects, pixel=1)
            if not (best and best["iscrowd"]):
                hits.append(bool(best) and best["id"] not in taken)
                taken |= {best["id"]} if best else set()
        positives = sum(not target["iscrowd"] for target in objects)
        return _ap(hits, positives, eleven) if positives else None

    return _mean_over_classes(truth, class_ap)


def open_images_map(truth, found):
    """Crowds stand for group-of boxes, and `neg_category_ids` for verified labels."""
    verified = {(image["id"], label) for image in truth["images"] for label in image.get("neg_category_ids", ())}
    verified |= {(row["image_id"], row["category_id"]) for row in truth["annotations"]}

    def class_ap(label, objects):
        taken, hits = set(), []
        for row in _ranked(found, label):
            if (row["image_id"], label) not in verified or min(row["bbox"][2:]) <= 0:
                continue
            best = _best(row, [target for target in objects if not target["iscrowd"]])
            if best and best["id"] not in taken:
                hits.append(True)
                taken.add(best["id"])
            elif group := _best(row, [target for target in objects if target["iscrowd"]], of_found=True):
                hits += [True] * (group["id"] not in taken and row["score"] > 0)
                taken.add(group["id"])
            else:
                hits.append(False)
        return _ap(hits, len(objects), eleven=False) if objects else None

    return _mean_over_classes(truth, class_ap)
