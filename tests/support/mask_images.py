"""Seeded images with dense masks, as a validation loop has them."""

import numpy as np


def _entry(ellipses, labels, size):
    y, x = np.indices(size)
    masks = [((x - cx) / rx) ** 2 + ((y - cy) / ry) ** 2 <= 1 for cx, cy, rx, ry in ellipses]
    boxes = np.hstack([ellipses[:, :2] - ellipses[:, 2:], 2 * ellipses[:, 2:]])
    return {"masks": np.array(masks, bool).reshape(-1, *size), "boxes": boxes, "labels": labels}


def mask_images(seed, count=8):
    """Predictions and targets, with xywh boxes. The second image has no objects, and the third no predictions."""
    random, predictions, targets = np.random.default_rng(seed), [], []
    for image in range(count):
        size = tuple(random.integers(90, 150, 2).tolist())
        ellipses, labels = random.integers([20, 20, 6, 6], [80, 80, 60, 60], (4, 4)) * 1.0, random.integers(1, 4, 4)
        rows, kept = random.integers(4, size=0 if image == 2 else 6), 0 if image == 1 else 4
        found = _entry(ellipses[rows] + random.integers(-3, 4, (len(rows), 4)), labels[rows], size)
        predictions.append(found | {"scores": random.integers(1, 16, len(rows)) / 16})
        crowds = (random.random(kept) < 0.15).astype(int)
        targets.append(_entry(ellipses[:kept], labels[:kept], size) | {"iscrowd": crowds, "image_id": image})
    return predictions, targets
