"""Scenes cut into shards, and what has to be the same as for the whole."""

import numpy as np

from support import posed, scenes

BOX_PROTOCOLS = ["coco", "ultralytics", "ultralytics-8.3", "voc07", "voc12", "lvis", "openimages"]
RULES = [
    *({"protocol": protocol} for protocol in BOX_PROTOCOLS),
    *(
        {"geometry": geometry, "protocol": protocol}
        for geometry in ("mask", "boundary", "keypoints", "rotated")
        for protocol in ("coco", "ultralytics")
    ),
    {"geometry": "mask", "protocol": "lvis"},
    {"geometry": "rotated", "protocol": "dota"},
    {"geometry": "keypoints", "protocol": "crowdpose", "sigmas": "coco"},
]


def tied_scene(seed, rules):
    geometry = rules.get("geometry", "box")
    if geometry in ("keypoints", "rotated"):
        truth, found = posed.scene(seed, geometry)
    else:
        truth, found = scenes.natural(seed, crowds=0.1) if seed % 2 or geometry != "box" else scenes.awkward(seed)
    if geometry in ("mask", "boundary"):
        for row in (*truth["annotations"], *found):
            x, y, width, height = row["bbox"]
            row["segmentation"] = [[x, y, x + width, y, x + width, y + height, x, y + height / 2]]
    if rules["protocol"] in ("lvis", "openimages"):
        for place, category in enumerate(truth["categories"]):
            category["frequency"] = "rcf"[place % 3]
        for image in truth["images"]:
            image["neg_category_ids"] = [category["id"] for category in truth["categories"][:2]]
    for place, image in enumerate(truth["images"]):
        image["crowdIndex"] = place % 5 / 5
    return truth, [row | {"score": round(row["score"], 1)} for row in found]


def split(truth, found, seed, count=3):
    """Images are dealt at random, so tied scores interleave across shards."""
    ids = [image["id"] for image in truth["images"]]
    for places in np.array_split(np.random.default_rng(seed).permutation(len(ids)), count):
        own = {ids[place] for place in places}
        images = [image for image in truth["images"] if image["id"] in own]
        objects, rows = ([row for row in side if row["image_id"] in own] for side in (truth["annotations"], found))
        yield truth | {"images": images, "annotations": objects}, rows


def bits(result):
    content = {key: value for key, value in result.to_dict().items() if key not in ("notes", "per_keypoint")}
    arrays = result.precision, result.recall, result.ap, result.curve().precision, result.at([0.2, 0.6]).tp
    return content, [array.tobytes() for array in arrays]
