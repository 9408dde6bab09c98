"""Fuzz the counts decoder against a plain one, and the rasteriser against pycocotools. `fuzzing` runs them."""

import json

import numpy as np
from pycocotools import mask as reference

from detmap.formats.coco import dataset as coco
from detmap.formats.coco.records import Wanted
from detmap.formats.files import padded
from detmap.formats.json_document import Document
from detmap.geometry.run_lengths import MaskFault, edges_of, masks_from, string_of
from support import polygons


def read(values, size, threads):
    """As from a file. None if it is refused."""
    records = [{"image_id": 1, "category_id": 1, "score": 1, "segmentation": value} for value in values]
    document = Document(padded(json.dumps(records).encode()), "fuzz")
    column = coco.parse(document, Wanted(False, "mask"), threads).written.columns["segmentation"]
    try:
        return masks_from(column, np.full((len(values), 2), size, float), np.arange(len(values)), None, threads)
    except MaskFault:
        return None


def counts_round(rng, threads=1):
    random = np.random.default_rng(rng.getrandbits(64))
    height, width = random.choice([1, 2, 31, 32, 33, 500, 46_000], 2).tolist()
    cuts = np.sort(random.integers(0, height * width + 1, random.choice([0, 1, 2, 9, 200])))
    sound = {"size": [height, width], "counts": np.diff([0, *cuts, height * width]).tolist()}
    letters = list(reference.frPyObjects(sound, height, width)["counts"].decode())
    for _ in range(rng.choice([0, 0, 1, 1, 3])):
        at = rng.randrange(len(letters) + 1)
        letters[at : at + rng.randrange(3)] = rng.choices('0011O?@P\\\\oo/p"é\n', k=rng.choice([0, 1, 1, 2, 9]))
    runs = polygons.runs_in("".join(letters))
    masks = read([sound | {"counts": "".join(letters)}], (height, width), threads)
    assert (masks is not None) == (runs is not None and sum(runs) == height * width), (letters, height, width)
    if masks is not None:
        positions, repeats = np.unique(np.cumsum(runs)[: len(runs) // 2 * 2], return_counts=True)
        edges = positions[repeats % 2 == 1]
        assert edges_of(masks, 0).tolist() == edges.tolist() and masks.areas[0] == sum(runs[1::2])
        (xs, ys), (last_xs, last_ys) = np.divmod(edges[::2], height), np.divmod(edges[1::2] - 1, height)
        if len(edges):
            top, bottom = (0, height) if (xs != last_xs).any() else (ys.min(), last_ys.max() + 1)
            assert masks.boxes[0].tolist() == [xs[0], top, last_xs[-1] + 1 - xs[0], bottom - top]
    return [masks is not None]


def polygons_round(rng, threads=1):
    random = np.random.default_rng(rng.getrandbits(64))
    height, width = random.choice([1, 2, 9, 40, 333, 1500], 2).tolist()
    drawn = [polygons.polygon(random, width, height) for _ in range(8)]
    if rng.random() < 0.15:
        is_too_far = abs(far := rng.choice([1e5, -1e5, 1.1e6, -3e9, 1e300])) > 1e6
        drawn[3][0][rng.randrange(6)] = far
        if is_too_far:
            assert read(drawn, (height, width), threads) is None
            return [False]
    masks = read(drawn, (height, width), threads)
    for row, parts in enumerate(drawn):
        expected = polygons.encoded(parts, width, height)
        assert string_of(masks, row).decode() == expected["counts"], (parts, height, width)
        assert masks.areas[row] == reference.area(expected)
        assert masks.boxes[row].tolist() == reference.toBbox(expected).tolist() or not masks.areas[row]
    return [True]
