"""Seeded scenes as COCO dicts."""

import numpy as np
from hypothesis import strategies

from detmap.protocols.catalogue import PROTOCOLS

BOX_PROTOCOLS = [name for name, protocol in PROTOCOLS.items() if protocol.geometry == "box"]
seeds = strategies.integers(0, 2**32 - 1)


def dataset(objects, images=(1,), classes=(1,), size=(100, 100)):
    """From (image, class, xywh) or (image, class, xywh, more fields)."""
    return {
        "info": {},
        "images": [
            {"id": image, "file_name": f"im.{image}.jpg", "width": size[0], "height": size[1]} for image in images
        ],
        "categories": [{"id": label, "name": f"kind {label}x"} for label in classes],
        "annotations": [
            {
                "id": number,
                "image_id": image,
                "category_id": label,
                "bbox": list(box),
                "area": box[2] * box[3],
                "iscrowd": 0,
            }
            | dict(*more)
            for number, (image, label, box, *more) in enumerate(objects, 1)
        ],
    }


def results(rows):
    """From (image, class, xywh, score)."""
    return [
        {"image_id": image, "category_id": label, "bbox": list(box), "score": score}
        for image, label, box, score in rows
    ]


def awkward(seed, crowds=0.15):
    """Boxes on a coarse grid, which forces IoU ties, IoU on a threshold and areas on a boundary; and tied scores."""
    random = np.random.default_rng(seed)
    images = random.choice([0, 2, 5, 9, 10, 77, 2**40], random.integers(1, 5), replace=False).tolist()
    classes = random.choice([0, 1, 3, 8, 2**35], random.integers(1, 4), replace=False).tolist()
    unit, reach = int(random.choice([1, 8, 16, 32])), int(random.choice([2, 4, 20]))
    objects, detections = int(random.choice([3, 12, 40, 200])), int(random.choice([5, 30, 100, 330]))
    levels = [[0.5], [0.1, 0.5, 0.9], [-1.0, -0.0, 0.0, 2.0], 0.5 + np.arange(40) * 2.0**-53, random.random(999)][
        random.integers(5)
    ]

    def row(least):
        box = [*random.integers(0, reach, 2), *random.choice([0, 1, 2, 3, 4, 5, 6, 10][least:], 2)]
        return int(random.choice(images)), int(random.choice(classes)), [float(value * unit) for value in box]

    rows = [row(random.random() > 0.05) for _ in range(objects)]
    extras = [
        {"iscrowd": int(random.random() < crowds)}
        | ({"area": float(random.choice([1024, 9216, 5]))} if random.random() < 0.3 else {})
        for _ in rows
    ]
    found = [row(0) if random.random() < 0.6 else rows[random.integers(objects)] for _ in range(detections)]
    truth = dataset([(*entry, more) for entry, more in zip(rows, extras, strict=True)], images, classes, (1000, 1000))
    return truth, results((*entry, float(random.choice(levels))) for entry in found)


def natural(seed, images=12, classes=4, crowds=0.0, whole=False):
    """A plausible detector, with no tied scores or overlaps. `whole` rounds boxes to pixels."""
    random = np.random.default_rng(seed)
    objects, found = [], []

    def fitted(box):
        x, y = np.clip(box[:2], 0, [600, 440])
        box = np.array([x, y, *np.clip(box[2:], 4, [639 - x, 479 - y])])
        return (box.round() if whole else (box * 64).round() / 64).tolist()

    def anywhere():
        return fitted([*random.uniform(0, 400, 2), *random.uniform(10, 180, 2)])

    for image in range(1, images + 1):
        for _ in range(random.integers(image == 1, 8)):
            label, box = int(random.integers(classes)) + 1, anywhere()
            objects.append((image, label, box, {"iscrowd": int(random.random() < crowds)}))
            for _ in range(random.integers(4)):
                moved = fitted(box + random.normal(size=4) * random.choice([0.03, 0.1, 0.3]) * np.tile(box[2:], 2))
                found.append((image, label if random.random() < 0.8 else int(random.integers(classes)) + 1, moved))
        found += [(image, int(random.integers(classes)) + 1, anywhere()) for _ in range(random.integers(1, 4))]
    scores = (random.permutation(len(found)) + 1) / 2 ** np.ceil(np.log2(len(found) + 2))
    truth = dataset(objects, range(1, images + 1), range(1, classes + 1), (640, 480))
    return truth, results((*row, score) for row, score in zip(found, scores.tolist(), strict=True))


def federated(truth, seed):
    """The dataset, given LVIS's frequencies, lists of verified classes and `ignore` keys."""
    random = np.random.default_rng(seed)
    for entry in truth["categories"]:
        entry["frequency"] = "rcf"[random.integers(3)]
    for image in truth["images"]:
        for key in ("neg_category_ids", "not_exhaustive_category_ids"):
            image[key] = [entry["id"] for entry in truth["categories"] if random.random() < 0.3]
    for row in truth["annotations"]:
        row["ignore"] = int(random.random() < 0.1)
    return truth


def corners(box):
    return [box[0], box[1], box[0] + box[2], box[1] + box[3]]


def per_image(truth, found, convert=np.asarray, layout=list):
    """(predictions, targets) as torchmetrics' dicts."""

    def columns(rows, image, **keys):
        own = [row for row in rows if row["image_id"] == image]
        boxes = convert(np.reshape([layout(row["bbox"]) for row in own], (-1, 4)))
        labels = convert(np.array([row["category_id"] for row in own], np.int64))
        return {"boxes": boxes, "labels": labels} | {
            key: convert(np.array([row[field] for row in own], dtype)) for key, (field, dtype) in keys.items()
        }

    images = [image["id"] for image in truth["images"]]
    predictions = [columns(found, image, scores=("score", float)) for image in images]
    targets = [
        columns(truth["annotations"], image, area=("area", float), iscrowd=("iscrowd", np.int64)) | {"image_id": image}
        for image in images
    ]
    return predictions, targets


def same_figures(first, second):
    """To the bit, with NaN equal to itself."""
    return list(first.stats) == list(second.stats) and np.array_equal(
        list(first.stats.values()), list(second.stats.values()), equal_nan=True
    )
