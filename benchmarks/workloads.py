"""Seeded synthetic workloads shaped like well-known detection benchmarks.

    python workloads.py coco OUT_DIR [--seed N]

writes gt.json, pred.json and arrays.npz. Needs numpy only.
"""

from dataclasses import dataclass

import numpy as np
from workload_files import (
    HEIGHT,
    WIDTH,
    aims,
    class_shares,
    ellipse,
    listed_images,
    main,
    numbered_classes,
    save,
    scenes,
)


@dataclass(frozen=True)
class Shape:
    images: int
    classes: int
    objects: float  # mean per image
    detections: int  # per image
    side: float = 70.0  # median box side in pixels
    spread: float = 1.3  # gamma shape of the object count: low means a long tail
    polygons: bool = False  # ground truth carries outlines that a box evaluation must skip
    rounded: bool = True  # 3 and 5 decimals as Ultralytics writes; else full float32 repr
    twist: str = ""  # how the files depart from the usual


SHAPES = {
    "small": Shape(128, 80, 7.3, 100, polygons=True),
    "coco": Shape(5_000, 80, 7.3, 100, polygons=True),
    "coco-f32": Shape(5_000, 80, 7.3, 100, polygons=True, rounded=False),
    "dense": Shape(2_900, 1, 147, 300, side=28, spread=12),
    "many-classes": Shape(20_000, 1_203, 12, 100),
    "coco-x10": Shape(50_000, 80, 7.3, 100),
    "300-per-image": Shape(5_000, 80, 7.3, 300, polygons=True),
    "two-images": Shape(2, 80, 7.3, 100, polygons=True, spread=1e6),
    "stacked": Shape(20, 1, 1_000, 1_000, spread=1e6, twist="stacked"),
    "one-huge-image": Shape(1, 1, 20_000, 20_000, side=8, spread=1e9),
    **{
        twist: Shape(5_000, 80, 7.3, 100, polygons=True, twist=twist)
        for twist in (
            "shuffled",
            "equal-scores",
            "indented",
            "other-key-orders",
            "string-ids",
            "with-segmentation",
            "lvis",
        )
    },
}


def _boxes(rng, count, side):
    size = rng.lognormal(np.log(side), 1.0 if side > 40 else 0.35, (count, 1))
    aspect = rng.lognormal(0, 0.35, (count, 1))
    wh = np.clip(np.hstack([size * aspect, size / aspect]), 2, [WIDTH - 1, HEIGHT - 1])
    return np.hstack([rng.random((count, 2)) * ([WIDTH, HEIGHT] - wh), wh])


def make(shape, seed=0):
    """Return flat arrays; boxes are xywh and detections come best first within an image."""
    rng = np.random.default_rng(seed)
    image_ids = rng.choice(shape.images * 120, shape.images, replace=False) + 1
    share = class_shares(shape.classes)
    counts, gt_image, gt_class = scenes(rng, shape.images, shape.classes, shape.objects, shape.spread)
    gt_box = _boxes(rng, len(gt_image), shape.side).round(2)
    if shape.twist == "stacked":
        gt_box = rng.normal([200, 150, 180, 140], 6, gt_box.shape).round(2)

    dt_image, source, first = aims(counts, shape.detections)
    near = (counts[dt_image] > 0) & (rng.random(len(first)) < np.where(first, 0.88, 0.45))
    noise = np.where(first, rng.gamma(2, 0.03, len(first)), rng.gamma(4, 0.08, len(first)))
    jitter = rng.normal(size=(len(first), 4)) * noise[:, None]
    wh = gt_box[source, 2:]
    moved = np.hstack([gt_box[source, :2] + jitter[:, :2] * wh, wh * np.exp(jitter[:, 2:])])
    dt_box = np.where(near[:, None], moved, _boxes(rng, len(first), shape.side))
    same_class = near & (rng.random(len(first)) < np.where(first, 0.93, 0.6))
    dt_class = np.where(same_class, gt_class[source], rng.choice(shape.classes, len(first), p=share))
    confident = rng.beta(2.2, 1.2, len(first)) * np.exp(-3 * noise)
    score = 0.001 + 0.998 * np.where(first & same_class, confident, rng.beta(0.35, 9, len(first)))
    if shape.rounded:
        dt_box, score = dt_box.round(3), score.round(5)
    else:
        dt_box, score = (a.astype(np.float32).astype(float) for a in (dt_box, score))

    order = rng.permutation(len(score)) if shape.twist == "shuffled" else np.lexsort((-score, dt_image))
    if shape.twist == "equal-scores":
        score[:] = 1
    return {
        "image_ids": image_ids,
        "class_ids": np.arange(1, shape.classes + 1),
        "gt_image": image_ids[gt_image],
        "gt_class": gt_class + 1,
        "gt_box": gt_box,
        "gt_area": (gt_box[:, 2] * gt_box[:, 3] * rng.uniform(0.35, 0.9, len(gt_box))).round(4),
        "gt_crowd": (rng.random(len(gt_box)) < (0.012 if shape.polygons else 0)).astype(np.int64),
        "dt_image": image_ids[dt_image[order]],
        "dt_class": dt_class[order] + 1,
        "dt_box": dt_box[order],
        "dt_score": score[order],
    }


def _twist(twist, truth, found, rng):
    if twist == "other-key-orders":
        for rows in (found, truth["annotations"]):
            rows[:] = (dict(sorted(row.items(), key=lambda _: rng.random())) for row in rows)
    elif twist == "string-ids":
        for rows, key in ((found, "image_id"), (truth["annotations"], "image_id"), (truth["images"], "id")):
            for row in rows:
                row[key] = f"frame-{row[key]:09d}"
    elif twist == "with-segmentation":
        texts = [bytes(rng.integers(48, 112, rng.integers(40, 400)).tolist()).decode() for _ in range(999)]
        for place, row in enumerate(found):
            row["segmentation"] = {"size": [HEIGHT, WIDTH], "counts": texts[place % len(texts)]}
    elif twist == "lvis":
        present = {image["id"]: set() for image in truth["images"]}
        for row in truth["annotations"]:
            present[row["image_id"]].add(row["category_id"])
            del row["iscrowd"]
        for image in truth["images"]:
            labels = present[image["id"]]
            image["neg_category_ids"] = sorted({*rng.integers(1, 81, 12).tolist()} - labels)
            image["not_exhaustive_category_ids"] = [label for label in sorted(labels) if rng.random() < 0.1]
        for entry in truth["categories"]:
            entry["frequency"] = "fcr"[entry["id"] * 3 // 81]


def write(shape, folder, seed=0):
    data = make(shape, seed)
    folder.mkdir(parents=True, exist_ok=True)
    np.savez(folder / "arrays.npz", **data)
    rows = {key: value.tolist() for key, value in data.items()}
    annotations = [
        ({"segmentation": ellipse(box, 27)} if shape.polygons else {})
        | {"area": area, "iscrowd": crowd, "image_id": image, "bbox": box, "category_id": label, "id": n}
        for n, (image, label, box, area, crowd) in enumerate(
            zip(*(rows[f"gt_{k}"] for k in ("image", "class", "box", "area", "crowd")), strict=True), 1
        )
    ]
    truth = {
        "images": listed_images(rows["image_ids"]),
        "annotations": annotations,
        "categories": numbered_classes(shape.classes),
    }
    found = [
        {"image_id": image, "category_id": label, "bbox": box, "score": score}
        for image, label, box, score in zip(*(rows[f"dt_{k}"] for k in ("image", "class", "box", "score")), strict=True)
    ]
    _twist(shape.twist, truth, found, np.random.default_rng(seed))
    save(folder, **truth, found=found, indent=2 if shape.twist == "indented" else None)


if __name__ == "__main__":
    main(__doc__, SHAPES, write)
