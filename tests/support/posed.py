"""Random scenes of poses and of rotated boxes, as COCO's records and as a validation loop's entries."""

import numpy as np

from support.scenes import per_image


def scene(seed, geometry="keypoints", points=17):
    """With crowds, tied scores, objects without labelled points, and an image without anything."""
    random, objects, found = np.random.default_rng(seed), [], []
    for image in random.integers(1, 5, 12).tolist():
        place = {"image_id": image, "category_id": int(random.integers(1, 3))}
        box = np.r_[random.uniform(20, 200, 2), random.uniform(20, 160, 2)]
        pose, angle = box[:2] + random.random((points, 2)) * box[2:], random.uniform(-1.5, 1.5)
        marks = random.integers(0, 3, points) * (random.random() < 0.85)
        shape = {"rbox": [*box.tolist(), angle]}
        if geometry == "keypoints":
            shape = {
                "bbox": box.tolist(),
                "keypoints": np.c_[pose * (marks > 0)[:, None], marks].ravel().tolist(),
                "num_keypoints": int((marks > 0).sum()),
                "segmentation": [[10, 10, 60, 10, 60, 90]],
            }
        crowd = int(random.random() < 0.1)
        objects.append(place | shape | {"id": len(objects) + 1, "area": box[2] * box[3] * 0.6, "iscrowd": crowd})
        for spread in random.uniform(0, 8, random.integers(1, 4)):
            guess = {"rbox": [*np.abs(box + random.normal(0, spread, 4)).tolist(), angle + spread / 50]}
            if geometry == "keypoints":
                moved = pose + random.normal(0, spread, pose.shape)
                guess = {"keypoints": np.c_[moved, random.random(points)].ravel().tolist()}
            found.append(place | guess | {"score": round(random.random(), 1)})
    images = [{"id": image, "width": 400, "height": 400, "crowdIndex": image**2 / 18} for image in range(1, 6)]
    categories = [{"id": 1, "name": "a"}, {"id": 2, "name": "b"}]
    return {"info": {}, "images": images, "annotations": objects, "categories": categories}, found


def entries(truth, found):
    """(predictions, targets): `keypoints` of (n, 3 * points), or `boxes` of five numbers in radians clockwise."""
    objects = truth["annotations"]
    found_rows, object_rows = ([{"bbox": [0] * 4} | row for row in rows] for rows in (found, objects))
    sides = per_image(truth | {"annotations": object_rows}, found_rows)
    for side, rows in zip(sides, (found, objects), strict=True):
        keys = {"bbox": "boxes", "rbox": "boxes", "keypoints": "keypoints", "num_keypoints": "num_keypoints"}
        for entry, image in zip(side, truth["images"], strict=True):
            del entry["boxes"]
            for key in keys.keys() & rows[0].keys():
                entry[keys[key]] = np.array([row[key] for row in rows if row["image_id"] == image["id"]])
    for target, image in zip(sides[1], truth["images"], strict=True):
        target["crowdIndex"] = image["crowdIndex"]
    return sides


def corners(boxes):
    """(n, 4, 2) from five numbers in radians clockwise."""
    x, y, width, height, angle = np.reshape(boxes, (-1, 5)).T[..., None]
    points = x + 1j * y + (width * [-1, 1, 1, -1] + 1j * height * [-1, -1, 1, 1]) / 2 * np.exp(1j * angle)
    return np.stack([points.real, points.imag], axis=-1)
