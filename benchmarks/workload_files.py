"""What the makers of workloads share. The data is synthetic: good for timing and parity, meaningless as a score."""

import argparse
import json
from pathlib import Path

import numpy as np

WIDTH, HEIGHT = 640, 480


def class_shares(classes):
    share = 1 / np.arange(1, classes + 1) ** 1.05
    return share / share.sum()


def scenes(rng, images, classes, objects, spread):
    """Each image's count of objects, and each object's image and class. An image has up to four classes."""
    counts = rng.poisson(rng.gamma(spread, objects / spread, images))
    image = np.repeat(np.arange(images), counts)
    present = rng.choice(classes, (images, 4), p=class_shares(classes))
    return counts, image, present[image, rng.integers(0, 4, len(image))]


def aims(counts, detections):
    """Each detection's image, the object that it may be after, and whether it is the first one to be."""
    image, slot = np.divmod(np.arange(len(counts) * detections), detections)
    source = (np.cumsum(counts) - counts)[image] + slot % np.maximum(counts[image], 1)
    return image, np.minimum(source, counts.sum() - 1), slot < counts[image]


def ellipse(box, corners):
    turn = np.linspace(0, 2 * np.pi, corners, endpoint=False)
    ring = (np.column_stack([np.cos(turn), np.sin(turn)]) + 1) / 2
    return [(ring * box[2:] + box[:2]).round(2).ravel().tolist()]


def listed_images(ids, width=WIDTH, height=HEIGHT):
    return [{"file_name": f"{image:012d}.jpg", "height": height, "width": width, "id": image} for image in ids]


def numbered_classes(count):
    return [{"id": label, "name": f"class_{label}"} for label in range(1, count + 1)]


def save(folder, images, annotations, categories, found, indent=None):
    truth = {
        "info": {"description": "synthetic"},
        "images": images,
        "annotations": annotations,
        "categories": categories,
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "gt.json").write_text(json.dumps(truth, separators=(",", ": "), indent=indent))
    (folder / "pred.json").write_text(json.dumps(found, indent=indent))


def main(description, shapes, write):
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("shape", choices=shapes)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    write(shapes[arguments.shape], arguments.folder, arguments.seed)
