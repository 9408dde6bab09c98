"""Masks whose overlaps are known, and whose boxes say nothing of them."""

from itertools import groupby

import numpy as np

from support.scenes import dataset, results

SIDE = 120


def run_lengths(pixels):
    counts = [len(list(run)) for _, run in groupby([False, *pixels.T.ravel().tolist()])]
    return {"size": list(pixels.shape), "counts": [counts[0] - 1, *counts[1:]]}


def filled(box):
    x, y, width, height = box
    pixels = np.zeros((SIDE, SIDE), bool)
    pixels[y : y + height, x : x + width] = True
    return pixels


def without_boxes(records):
    return [{key: value for key, value in record.items() if key != "bbox"} for record in records]


def shuffled_rectangles(seed, spread=6):
    """Each mask is its record's box with the image's rows and columns shuffled.

    So masks overlap exactly as the `bbox`es do, while the boxes around them nearly all coincide. No mask has a core,
    so boundaries overlap alike.
    """
    layout, random = np.random.default_rng(seed), np.random.default_rng([seed, spread])
    order = np.arange(SIDE) * 49 % SIDE
    objects, found = [], []
    for image in np.arange(1, 9).repeat(4).tolist():
        label, box = int(layout.integers(1, 4)), np.r_[layout.integers(10, 55, 2), layout.integers(14, 55, 2)]
        objects.append((image, label, box.tolist()))
        for _ in range(random.integers(4)):
            moved = box + random.integers(-spread, spread + 1, 4)
            found.append((image, label if random.random() < 0.7 else label % 3 + 1, moved.tolist(), random.random()))
    truth, found = dataset(objects, range(1, 9), (1, 2, 3), (SIDE, SIDE)), results(found)
    for record in (*truth["annotations"], *found):
        record["segmentation"] = run_lengths(filled(record["bbox"])[order][:, order])
    return truth, found
