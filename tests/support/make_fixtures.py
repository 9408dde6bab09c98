"""Draw the synthetic scenes in fixtures/. Run from tests/: python -m support.make_fixtures"""

import json
import math
import shutil
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from pycocotools import mask

from support import scenes, writers
from support.scenes import corners

FIXTURES = Path(__file__).parents[2] / "fixtures"
NAMES, SIZE = ("disc", "tile", "cone"), (256, 256)


def detect(truth, seed, noise):
    random, rows = np.random.default_rng(seed), []
    for row in truth["annotations"]:
        for attempt in range(random.choice(3, p=[noise, 0.7 - noise, 0.3])):
            error = random.normal(size=4) * noise * (0.6 + attempt)
            box = np.maximum(row["bbox"] + error * np.tile(row["bbox"][2:], 2), 1).round()
            label = row["category_id"] if random.random() > noise else int(random.integers(3)) + 1
            rows.append((row["image_id"], label, box.tolist(), round(random.beta(6, 2) / (1 + 2 * attempt), 3)))
    for image in truth["images"]:
        box = [*random.integers(0, 190, 2).tolist(), *random.integers(16, 60, 2).tolist()]
        rows.append((image["id"], int(random.integers(3)) + 1, box, round(random.beta(2, 4), 3)))
    return scenes.results(sorted(rows))


def draw(truth, image, path):
    picture = Image.new("RGB", SIZE, "#eef0f2")
    pen = ImageDraw.Draw(picture)
    for row in truth["annotations"]:
        if row["image_id"] == image:
            left, top, right, bottom = box = scenes.corners(row["bbox"])
            if row["category_id"] == 3:
                pen.polygon([left, bottom, right, bottom, (left + right) / 2, top], "#c9b6d9")
            else:
                (pen.ellipse, pen.rectangle)[row["category_id"] - 1](
                    box, ("#f0d9a0", "#b9c4cf")[row["category_id"] - 1]
                )
    picture.quantize(4).save(path, optimize=True)


def listing(rows):
    return "[\n" + ",\n".join(map(json.dumps, rows)) + "\n]"


def sections(dataset, keys=("images", "annotations", "categories")):
    return "{\n" + ",\n".join(f'"{key}": {listing(dataset[key])}' for key in keys) + "\n}\n"


def save_pairs(folder, pairs):
    """One image, and for each class name one object and one detection, given by their own keys."""
    categories, objects, found = [], [], []
    for number, (name, (drawn, predicted)) in enumerate(pairs.items(), 1):
        place = {"image_id": 1, "category_id": number}
        categories.append({"id": number, "name": name})
        objects.append({"id": number, **place, "iscrowd": 0, **drawn})
        found.append({**place, "score": 0.9, **predicted})
    images = [{"id": 1, "file_name": "scene.png", "width": 100, "height": 100}]
    truth = {"images": images, "annotations": objects, "categories": categories}
    writers.put(FIXTURES / folder / "truth.json", sections(truth))
    writers.put(FIXTURES / folder / "predictions.json", listing(found) + "\n")


def shifted_square(start, shift):
    def outline(left):
        return [[left, start, left + 40, start, left + 40, start + 40, left, start + 40]]

    counts = mask.frPyObjects(outline(start + shift), 100, 100)[0]["counts"].decode()
    drawn = {"bbox": [start, start, 40, 40], "area": 1600, "segmentation": outline(start)}
    return drawn, {"segmentation": {"size": [100, 100], "counts": counts}}


def save_other_geometries():
    """Scenes that docs/masks.md, keypoints.md and rotated.md work out on paper."""
    save_pairs("masks", {"tile": shifted_square(5, 1), "mat": shifted_square(50, 4)})
    arm = {"bbox": [20, 20, 60, 60], "area": 2500, "num_keypoints": 3, "keypoints": [25, 25, 2, 35, 70, 2, 65, 60, 2]}
    save_pairs("poses", {"arm": (arm, {"keypoints": [25, 25, 1, 35, 70, 1, 75, 60, 1]})})
    slope = math.atan2(3, 4)
    ship = {"obb": [40, 30, 60, 20, slope]}, {"obb": [44, 33, 60, 20, slope]}
    tank = {"obb": [70, 75, 30, 30, 0]}, {"obb": [70, 75, 30, 30, math.pi / 4]}
    save_pairs("rotated", {"ship": ship, "tank": tank})


def main():
    random, objects = np.random.default_rng(1), []
    for image in range(1, 17):
        for cell in random.choice(4, random.integers(2, 5), replace=False).tolist():
            size = (random.integers(16, 112) + random.integers(0, 12, 2)).tolist()
            corner = [
                128 * axis + int(random.integers(0, 128 - side))
                for axis, side in zip(divmod(cell, 2), size, strict=True)
            ]
            objects.append((image, int(random.integers(3)) + 1, corner + size))
    truth = scenes.dataset(objects, range(1, 17), (1, 2, 3), SIZE)
    del truth["info"]
    for entry, name in zip(truth["categories"], NAMES, strict=True):
        entry["name"] = name
    for image in truth["images"]:
        image["file_name"] = f"shapes_{image['id']:02}.png"

    found, weaker = detect(truth, 2, 0.09), detect(truth, 3, 0.2)
    for folder in ("coco/truth.json", "competition/labels.json"):
        writers.put(FIXTURES / folder, sections(truth, truth.keys()))
    writers.put(FIXTURES / "competition/images.json", sections(truth, ("images", "categories")))
    writers.put(FIXTURES / "coco/predictions.json", listing(found) + "\n")
    writers.put(FIXTURES / "coco/weaker.json", listing(weaker) + "\n")
    writers.put(FIXTURES / "coco/corners.json", listing([row | {"bbox": corners(row["bbox"])} for row in found]) + "\n")
    shutil.rmtree(FIXTURES / "yolo", ignore_errors=True)
    writers.yolo_truth(FIXTURES / "yolo", truth)
    writers.ultralytics_found(FIXTURES / "yolo", truth, found)
    for image in truth["images"]:
        draw(truth, image["id"], FIXTURES / "yolo/images/val" / image["file_name"])
    save_other_geometries()


if __name__ == "__main__":
    main()
