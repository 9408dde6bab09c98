"""Seeded synthetic workloads for keypoints and rotated boxes.

    python shape_workloads.py coco-poses OUT_DIR [--seed N]

Poses give gt.json, pred.json and arrays.npz, and sigmas.json for another skeleton than COCO's.
Aerial scenes give labelTxt/ and Task1/ (DOTA text); gt.json and pred.json (`obb`, radians); arrays.npz

Needs numpy only.
"""

import json
from dataclasses import dataclass

import numpy as np
from workload_files import HEIGHT, WIDTH, aims, ellipse, listed_images, main, save


@dataclass(frozen=True)
class Poses:
    images: int = 5_000
    people: float = 2.2  # mean per image; about half the images have none
    detections: int = 20  # per image
    points: int = 17  # more repeat COCO's
    rounded: bool = False  # False: points as full float32, as Ultralytics, mmpose and detectron2 write them


@dataclass(frozen=True)
class Aerial:
    images: int = 450
    objects: int = 29_000
    detections: int = 250_000
    tail: float = 1.45  # lognormal sigma of an image's share of the objects


SHAPES = {
    "coco-poses": Poses(),
    "coco-poses-rounded": Poses(rounded=True),
    "two-poses": Poses(2, people=20),
    "whole-body": Poses(1_000, points=133),
    "aerial": Aerial(),
    "two-aerial": Aerial(2, 100, 800),
}
JOINTS = ["nose"] + [
    f"{side}_{part}"
    for part in ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
    for side in ("left", "right")
]
SIGMAS = np.array([26, 25, 25, 35, 35, 79, 79, 72, 72, 62, 62, 107, 107, 87, 87, 89, 89]) / 1000
# A standing figure in its unit box, and how often each joint is labelled.
ACROSS = np.array([50, 55, 45, 61, 39, 74, 26, 84, 16, 86, 14, 64, 36, 65, 35, 66, 34]) / 100
DOWN = np.array([9, 7, 7, 8, 8, 21, 21, 37, 37, 50, 50, 53, 53, 73, 73, 94, 94]) / 100
LABELLED = np.array([72, 62, 62, 52, 52, 92, 92, 73, 73, 68, 68, 79, 79, 59, 59, 51, 51]) / 100
# Name: share of the objects, median long side in pixels, long side over short side, objects in a row.
AERIAL_CLASSES = {
    "plane": (8.8, 90, 1.1, 5),
    "baseball-diamond": (0.7, 110, 1.05, 1),
    "bridge": (1.6, 45, 2.5, 1),
    "ground-track-field": (0.5, 260, 2.0, 1),
    "small-vehicle": (18.8, 24, 2.2, 14),
    "large-vehicle": (15.2, 62, 4.0, 14),
    "ship": (31.1, 42, 3.0, 18),
    "tennis-court": (2.6, 150, 2.1, 3),
    "basketball-court": (0.5, 160, 1.8, 2),
    "storage-tank": (10.0, 28, 1.02, 6),
    "soccer-ball-field": (0.5, 240, 1.6, 1),
    "roundabout": (0.6, 65, 1.02, 1),
    "harbor": (7.2, 130, 4.0, 2),
    "swimming-pool": (1.5, 45, 1.6, 1),
    "helicopter": (0.3, 70, 3.0, 4),
}


def _figures(rng, count, points):
    """Boxes as xywh, and the points in each."""
    height = np.clip(rng.lognormal(np.log(105), 0.95, (count, 1)), 8, HEIGHT - 1)
    wh = np.hstack([np.minimum(height * rng.lognormal(np.log(0.48), 0.35, (count, 1)), WIDTH - 1), height])
    corner = rng.random((count, 2)) * ([WIDTH, HEIGHT] - wh)
    unit = np.resize(np.column_stack([ACROSS, DOWN]), (points, 2))
    unit = unit + rng.normal(size=(count, points, 2)) * np.resize(SIGMAS, (points, 1)) * [1.5, 0.7]
    return np.hstack([corner, wh]), corner[:, None] + unit.clip(0, 1) * wh[:, None]


def make_poses(shape, seed=0):
    """Return flat arrays; points are [n, points, 3] and detections come best first within an image."""
    rng = np.random.default_rng(seed)
    image_ids = rng.choice(shape.images * 120, shape.images, replace=False) + 1
    counts = np.minimum(rng.poisson(rng.gamma(0.42, 1.1 * shape.people / 0.42, shape.images)), 14)
    gt_image = np.repeat(np.arange(shape.images), counts)
    total = len(gt_image)
    gt_box, true_points = _figures(rng, total, shape.points)
    gt_box = gt_box.round(2)
    gt_area = (gt_box[:, 2] * gt_box[:, 3] * rng.uniform(0.35, 0.72, total)).round(4)
    gt_crowd = np.isin(np.arange(total), np.cumsum(counts)[counts == 14] - 1)
    posed = (gt_area > 1024) & ~gt_crowd & (rng.random(total) < 0.86)
    flags = (posed[:, None] & (rng.random((total, shape.points)) < np.resize(LABELLED, shape.points))) * np.where(
        rng.random((total, shape.points)) < 0.13, 1, 2
    )
    gt_points = np.dstack([true_points.round() * (flags > 0)[..., None], flags]).astype(np.int64)

    dt_image, source, first = aims(counts, shape.detections)
    found = len(first)
    near = (counts[dt_image] > 0) & (rng.random(found) < np.where(first, 0.95, 0.5))
    noise = np.where(first, rng.gamma(3, 0.2, found), rng.gamma(5, 0.45, found))
    reach = (noise * np.sqrt(gt_area[source]))[:, None, None] * np.resize(SIGMAS, (shape.points, 1))
    moved = true_points[source] + rng.standard_t(5, (found, shape.points, 2)) * reach
    stray_box, stray_points = _figures(rng, found, shape.points)
    moved_box = gt_box[source] + rng.normal(size=(found, 4)) * 0.04 * noise[:, None] * gt_box[source][:, [2, 3, 2, 3]]
    dt_box = np.abs(np.where(near[:, None], moved_box, stray_box)).round(3)
    points = np.where(near[:, None, None], moved, stray_points).clip(0, [WIDTH, HEIGHT])
    dt_points = np.dstack([points, rng.beta(1.6, 0.7, (found, shape.points)).clip(0.001, 1)])
    dt_points = dt_points.round(3) if shape.rounded else dt_points.astype(np.float32).astype(float)
    confident = rng.beta(4, 1.2, found) * np.exp(-0.4 * noise)
    score = (0.001 + 0.998 * np.where(first & near, confident, rng.beta(0.35, 9, found))).round(5)

    order = np.lexsort((-score, dt_image))
    return {
        "image_ids": image_ids,
        "gt_image": image_ids[gt_image],
        "gt_box": gt_box,
        "gt_area": gt_area,
        "gt_crowd": gt_crowd.astype(np.int64),
        "gt_points": gt_points,
        "dt_image": image_ids[dt_image[order]],
        "dt_box": dt_box[order],
        "dt_points": dt_points[order],
        "dt_score": score[order],
    }


def write_poses(shape, folder, seed=0):
    data = make_poses(shape, seed)
    folder.mkdir(parents=True, exist_ok=True)
    np.savez(folder / "arrays.npz", **data)
    rows = {key: (value.reshape(len(value), -1) if value.ndim == 3 else value).tolist() for key, value in data.items()}
    annotations = [
        {"segmentation": ellipse(box, 32), "num_keypoints": sum(flag > 0 for flag in points[2::3]), "area": area}
        | {"iscrowd": crowd, "keypoints": points, "image_id": image, "bbox": box, "category_id": 1, "id": n}
        for n, (image, box, area, crowd, points) in enumerate(
            zip(*(rows[f"gt_{k}"] for k in ("image", "box", "area", "crowd", "points")), strict=False), 1
        )
    ]
    found = [
        {"image_id": image, "category_id": 1, "bbox": box, "score": score, "keypoints": points}
        for image, box, score, points in zip(
            *(rows[f"dt_{k}"] for k in ("image", "box", "score", "points")), strict=False
        )
    ]
    joints = JOINTS if shape.points == len(JOINTS) else [f"point_{place}" for place in range(shape.points)]
    save(
        folder, listed_images(rows["image_ids"]), annotations, [{"id": 1, "name": "person", "keypoints": joints}], found
    )
    if joints is not JOINTS:
        (folder / "sigmas.json").write_text(json.dumps(np.resize(SIGMAS, shape.points).tolist()))


def corners(obb):
    """[n, 5] of centre, size and radians (clockwise on screen) -> [n, 4, 2]."""
    cos, sin = np.cos(obb[:, 4]), np.sin(obb[:, 4])
    along, across = np.column_stack([cos, sin]) * obb[:, 2:3] / 2, np.column_stack([-sin, cos]) * obb[:, 3:4] / 2
    return obb[:, None, :2] + np.stack([-along - across, along - across, along + across, across - along], 1)


def _parked(rng, count, label, zoom, size):
    """Objects of one class, side by side in rows; each row has its own cell, so that few objects overlap."""
    _, side, ratio, in_row = list(AERIAL_CLASSES.values())[label]
    long, short = side * zoom, side * zoom / ratio
    row, place = np.divmod(np.arange(count), in_row)
    rows = row[-1] + 1
    columns = int(np.ceil(np.sqrt(rows * long / (short * in_row))))
    u = (row // columns) * long * 1.45 + rng.normal(0, 0.05 * long, count)
    v = ((row % columns) * (in_row + 1.5) + place) * short * (1.25 if in_row > 1 else 2.5)
    u, v, turn = u - u.mean(), v - v.mean(), rng.uniform(-np.pi / 2, np.pi / 2)
    offset = np.column_stack([u * np.cos(turn) - v * np.sin(turn), u * np.sin(turn) + v * np.cos(turn)])
    margin = np.abs(offset).max(0) + long
    centre = margin + rng.random(2) * np.maximum(size - 2 * margin, 0)
    wh = [long, short] * rng.lognormal(0, 0.08, (count, 2))
    return np.column_stack([centre + offset, wh, turn + rng.normal(0, 0.04 if in_row > 3 else 0.5, count)])


def make_aerial(shape, seed=0):
    """Return flat arrays. `gt_quad` is `gt_obb` as a person clicks it: whole pixels, and not quite a rectangle."""
    rng = np.random.default_rng(seed)
    share, side, ratio, in_row = np.array(list(AERIAL_CLASSES.values())).T
    weight = np.minimum(rng.lognormal(0, shape.tail, shape.images), 80)
    counts = 1 + rng.multinomial(shape.objects - shape.images, weight / weight.sum())
    sizes = np.clip(
        rng.lognormal(np.log(1700), 0.6, (shape.images, 1)) * rng.lognormal(0, 0.2, (shape.images, 2)), 500, 6500
    )
    zoom = rng.lognormal(0, 0.35, shape.images)
    groups = []
    for image, count in enumerate(counts):
        liking = share * (in_row > 4) if count > 60 else np.sqrt(share)
        main, others = rng.choice(15, p=liking / liking.sum()), rng.choice(15, 2, p=share**0.5 / (share**0.5).sum())
        few = rng.binomial(min(count // 2, 30), 0.3, 2)
        tally = np.bincount([main, *others], [count - few.sum(), *few], 15).astype(int)
        parts = [
            (label, _parked(rng, tally[label], label, zoom[image], sizes[image])) for label in np.flatnonzero(tally)
        ]
        sizes[image] = np.maximum(sizes[image], max(corners(obb).max() for _, obb in parts) + 5)
        groups += [(np.full(len(obb), image), np.full(len(obb), label), obb) for label, obb in parts]
    gt_image, gt_class, gt_obb = (np.concatenate(column) for column in zip(*groups, strict=False))
    total = len(gt_image)
    gt_quad = (corners(gt_obb) + rng.normal(size=(total, 4, 2)) * 0.025 * gt_obb[:, 3, None, None]).round()

    # One good guess for most objects, poorer duplicates of some, and clutter anywhere.
    found = shape.detections
    source = np.concatenate([np.arange(total), rng.integers(0, total, found - total)])
    first = np.arange(found) < total
    near = rng.random(found) < np.where(first, 0.93, 0.55)
    noise = np.where(first, rng.gamma(3, 0.025, found), rng.gamma(5, 0.07, found))
    jitter = rng.normal(size=(found, 5)) * noise[:, None]
    x, y, w, h, turn = gt_obb[source].T
    u, v = jitter[:, 0] * w * 0.6, jitter[:, 1] * h
    moved = np.column_stack([x + u * np.cos(turn) - v * np.sin(turn), y + u * np.sin(turn) + v * np.cos(turn)])
    moved = np.column_stack([moved, gt_obb[source, 2:4] * np.exp(jitter[:, 2:4]), turn + 0.7 * jitter[:, 4]])
    dt_image = np.where(near, gt_image[source], rng.integers(0, shape.images, found))
    same_class = near & (rng.random(found) < np.where(first, 0.96, 0.75))
    dt_class = np.where(same_class, gt_class[source], rng.choice(15, found, p=share / share.sum()))
    long = side[dt_class] * zoom[dt_image] * rng.lognormal(0, 0.4, found)
    stray = [rng.random((found, 2)) * sizes[dt_image], long, long / ratio[dt_class], rng.uniform(-1.57, 1.57, found)]
    dt_obb = np.where(near[:, None], moved, np.column_stack(stray))
    dt_obb[:, 4] = (dt_obb[:, 4] + np.pi / 2) % np.pi - np.pi / 2
    confident = rng.beta(3, 1.2, found) * np.exp(-2 * noise)
    score = 0.01 + 0.98 * np.where(first & same_class, confident, rng.beta(0.4, 7, found))
    # No two scores tie, since the DOTA devkit breaks ties by an unstable sort.
    score = ((np.floor(score * 1e8) + np.argsort(np.argsort(score, kind="stable"))) / 1e8).round(8)

    order = np.lexsort((-score, dt_image))
    return {
        "image_ids": np.arange(1, shape.images + 1),
        "image_sizes": np.ceil(sizes).astype(np.int64),
        "gt_image": gt_image + 1,
        "gt_class": gt_class + 1,
        "gt_obb": np.column_stack([gt_obb[:, :4].round(2), gt_obb[:, 4].round(5)]),
        "gt_quad": gt_quad + 0.0,
        "gt_difficult": (rng.random(total) < np.where(gt_obb[:, 3] < 10, 0.25, 0.04)).astype(np.int64),
        "dt_image": dt_image[order] + 1,
        "dt_class": dt_class[order] + 1,
        "dt_obb": np.column_stack([dt_obb[:, :4].round(3), dt_obb[:, 4].round(5)])[order],
        "dt_score": score[order],
    }


def write_aerial(shape, folder, seed=0):
    """The text and the JSON hold the same scene, but only the text has difficult flags and clicked corners."""
    data = make_aerial(shape, seed)
    for part in ("labelTxt", "Task1"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    np.savez(folder / "arrays.npz", **data)
    rows, names = {key: value.tolist() for key, value in data.items()}, list(AERIAL_CLASSES)

    labels = {image: ["imagesource:synthetic", "gsd:0.25"] for image in rows["image_ids"]}
    quads = data["gt_quad"].reshape(-1, 8).tolist()
    for image, label, quad, hard in zip(rows["gt_image"], rows["gt_class"], quads, rows["gt_difficult"], strict=False):
        labels[image].append(f"{' '.join(map(str, quad))} {names[label - 1]} {hard}")
    for image, lines in labels.items():
        (folder / "labelTxt" / f"P{image:04d}.txt").write_text("\n".join(lines) + "\n")
    results = {name: [] for name in names}
    quads = corners(data["dt_obb"]).reshape(-1, 8).tolist()
    for image, label, quad, score in zip(rows["dt_image"], rows["dt_class"], quads, rows["dt_score"], strict=False):
        results[names[label - 1]].append(f"P{image:04d} {score} {' '.join(f'{value:.2f}' for value in quad)}\n")
    for name, lines in results.items():
        (folder / "Task1" / f"Task1_{name}.txt").write_text("".join(lines))

    points = corners(data["gt_obb"])
    boxes = np.hstack([points.min(1), np.ptp(points, axis=1)]).round(2).tolist()
    truth = {
        "images": [
            {"file_name": f"P{i:04d}.png", "height": height, "width": width, "id": i}
            for i, (width, height) in zip(rows["image_ids"], rows["image_sizes"], strict=False)
        ],
        "annotations": [
            {"id": n, "image_id": image, "category_id": label, "obb": obb, "bbox": box}
            | {"area": round(obb[2] * obb[3], 4), "iscrowd": 0}
            for n, (image, label, obb, box) in enumerate(
                zip(rows["gt_image"], rows["gt_class"], rows["gt_obb"], boxes, strict=False), 1
            )
        ],
        "categories": [{"id": n, "name": name} for n, name in enumerate(names, 1)],
    }
    found = [
        {"image_id": image, "category_id": label, "obb": obb, "score": score}
        for image, label, obb, score in zip(
            *(rows[f"dt_{k}"] for k in ("image", "class", "obb", "score")), strict=False
        )
    ]
    save(folder, **truth, found=found)


def write(shape, folder, seed=0):
    (write_poses if isinstance(shape, Poses) else write_aerial)(shape, folder, seed)


if __name__ == "__main__":
    main(__doc__, SHAPES, write)
