"""Seeded scenes of poses and of rotated boxes, as COCO dicts."""

import numpy as np

from support.scenes import dataset


def poses(seed, points=17, with_boxes=False):
    """With crowds, hidden and unlabelled points, a `num_keypoints` that is wrong, equal poses and tied scores."""
    random = np.random.default_rng(seed)
    objects, found = [], []
    for image in range(1, 4):
        for _ in range(random.integers(1, 9)):
            box = np.r_[random.uniform(0, 200, 2), random.choice([20, 60, 150]) * random.uniform(0.7, 1.3, 2)].round(1)
            spots, label = (box[:2] + random.random((points, 2)) * box[2:]).round(), int(random.integers(1, 3))
            flags = random.integers(1, 3, points) * (random.random(points) < random.choice([0, 0.2, 0.8, 1, 1]))
            flags[0] |= not objects
            more = {
                "keypoints": np.column_stack([spots * (flags[:, None] > 0), flags]).ravel().tolist(),
                "num_keypoints": int(
                    np.count_nonzero(flags) if random.random() < 0.9 or not objects else random.integers(2)
                ),
                "area": float(box[2] * box[3] * random.uniform(0.3, 0.7)),
                "iscrowd": int(random.random() < 0.1),
            }
            objects += [(image, label, box.tolist(), more)] * random.choice([1, 1, 1, 2])
            for shake in random.choice([0, 0.01, 0.03, 0.06, 0.4], random.integers(1, 10)):
                moved = spots + random.normal(size=spots.shape) * shake * box[2:]
                record = {"image_id": image, "category_id": label, "score": int(random.integers(1, 20)) / 20}
                record["keypoints"] = np.column_stack([moved, random.random(points)]).ravel().tolist()
                found.append(record | {"bbox": box.tolist()} if with_boxes else record)
    return dataset(objects, (1, 2, 3), (1, 2), (400, 400)), found


def corners_of(x, y, width, height, angle):
    """The angle is in radians, clockwise on a screen."""
    along, across = np.array([np.cos(angle), np.sin(angle)]), np.array([-np.sin(angle), np.cos(angle)])
    steps = (-1, -1), (1, -1), (1, 1), (-1, 1)
    return np.array([(x, y) + a * along * width / 2 + b * across * height / 2 for a, b in steps])


def rectangles(seed):
    """Objects and detections as (image, class, five numbers), the latter with a score."""
    random = np.random.default_rng(seed)
    objects, found = [], []
    for image in np.arange(1, 4).repeat(8).tolist():
        label = int(random.integers(1, 3))
        box = np.r_[random.uniform(100, 500, 2), random.uniform(30, 160), random.uniform(10, 70), random.uniform(-3, 3)]
        objects.append((image, label, box.tolist()))
        for shake in random.choice([0.2, 1, 3], random.integers(1, 4)):
            moved = box + random.normal(size=5) * shake * [2, 2, 2, 1, 0.04]
            found.append((image, label, np.r_[np.abs(moved[:4]), moved[4]].tolist(), random.random()))
    return objects, found


def rotated(objects, found, spell=lambda five: {"obb": five}, spell_found=None):
    """`spell` gives a record's keys for five numbers."""
    truth = dataset(
        [(image, label, [0, 0, *five[2:4]]) for image, label, five in objects], (1, 2, 3), (1, 2), (600, 600)
    )
    for record, (_, _, five) in zip(truth["annotations"], objects, strict=True):
        del record["bbox"]
        record |= spell(five)
    return truth, [
        {"image_id": image, "category_id": label, "score": score} | (spell_found or spell)(five)
        for image, label, five, score in found
    ]
