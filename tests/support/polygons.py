"""Seeded scenes of masks as COCO dicts, and plain statements of the rules for them."""

import numpy as np
from pycocotools import mask as reference


def ring(random, width, height):
    """Ragged and self-crossing, often on a coarse grid, and often partly outside the image."""
    points, reach = random.integers(3, 14), random.choice([0.1, 0.4, 1.5])
    corners = (random.random(2) + random.uniform(-reach, reach, (points, 2))) * (width, height)
    grid = random.choice([1, 2, 5, 10, 100, 2**40])
    numbers = (np.round(corners * grid) / grid)[random.integers(0, points, points) if grid == 2 else ...].ravel()
    return numbers.tolist() + [3.0] * (random.random() < 0.05)


def polygon(random, width, height):
    return [ring(random, width, height) for _ in range(random.choice([1, 1, 1, 2, 5]))]


def encoded(parts, width, height):
    counts = reference.merge(reference.frPyObjects(parts, height, width))["counts"]
    return {"size": [height, width], "counts": counts.decode()}


def from_pixels(pixels):
    counts = reference.encode(np.asfortranarray(pixels, np.uint8))["counts"]
    return {"size": list(pixels.shape), "counts": counts.decode()}


def listed(mask):
    """With its counts as a list."""
    pixels = reference.decode(mask).ravel("F")
    edges = np.flatnonzero(np.diff(pixels, prepend=0))
    return mask | {"counts": np.diff([0, *edges, len(pixels)]).tolist()}


def awkward(seed, with_boxes=False, crowds=0.15):
    """With crowds, empty masks, equal masks, every spelling, and tied scores."""
    random = np.random.default_rng(seed)
    images, objects, found = [], [], []
    for image in range(1, random.integers(2, 5)):
        width, height = random.choice([1, 7, 40, 64, 150], 2, p=[0.05, 0.05, 0.3, 0.3, 0.3]).tolist()
        images.append({"id": image, "file_name": f"{image}.jpg", "width": width, "height": height})
        for _ in range(random.integers(1, 8)):
            parts, label = polygon(random, width, height), int(random.integers(1, 3))
            mask = encoded(parts, width, height)
            objects.append(
                {"id": len(objects) + 1, "image_id": image, "category_id": label}
                | {"segmentation": [parts, parts, mask, listed(mask)][random.integers(4)]}
                | {"area": float(reference.area(mask)), "bbox": reference.toBbox(mask).tolist()}
                | {"iscrowd": int(random.random() < crowds)}
            )
            for shake in random.choice([0, 0.3, 1, 3, 20], random.integers(1, 6)):
                moved = [(part + random.normal(size=len(part)) * shake).tolist() for part in parts]
                mask = encoded(moved, width, height)
                record = {"image_id": image, "category_id": label if random.random() < 0.8 else 3 - label}
                record |= {"segmentation": mask, "score": int(random.integers(1, 9)) / 8}
                if with_boxes:
                    record["bbox"] = (reference.toBbox(mask) + np.array([0, 0, 0.5, 1])).tolist()
                    record["segmentation"] = [moved, mask, listed(mask)][random.integers(3)]
                found.append(record)
    categories = [{"id": label, "name": f"kind {label}x"} for label in (1, 2)]
    return {"info": {}, "images": images, "categories": categories, "annotations": objects}, found


def band(pixels):
    """The pixels of a mask whose square does not lie wholly in it."""
    width = max(round(0.02 * np.sqrt(np.square(pixels.shape).sum())), 1)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(pixels, width), (2 * width + 1,) * 2)
    return pixels & ~windows.all(axis=(2, 3))


def runs_in(counts):
    """The runs of a counts string, or None if it is broken."""
    runs, groups = [], []
    for code in (ord(letter) - 48 for letter in counts):
        groups.append(code & 31)
        if not 0 <= code < 64 or len(groups) > 7:
            return None
        if code < 32:
            value = sum(group << 5 * place for place, group in enumerate(groups)) - (code >> 4 << 5 * len(groups))
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            groups = []
    return None if groups or min(runs, default=0) < 0 else runs
