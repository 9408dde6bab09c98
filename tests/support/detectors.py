"""Seeded datasets of many shapes, with a good detector and with honestly weak ones.

For a long search for false alarms, from tests/: python -m support.detectors 2000
"""

import sys

import numpy as np

import detmap
from support import scenes

SIZES = [(640, 480), (500, 375), (427, 640), (1280, 720), (800, 800)]


def world(random, objects, classes, side, sizes=SIZES, spread=1.0):
    """`side` is an object's usual share of its image, and `spread` how far from the middle it may lie."""
    count = max(objects // int(random.choice([1, 3, 12])), 1)
    image_sizes = np.array(sizes)[random.integers(len(sizes), size=count)]
    image = np.sort(random.integers(count, size=objects))
    extent = np.minimum(random.lognormal(np.log(side), 0.3, (objects, 2)), 0.98)
    corner = (0.5 + spread * random.uniform(-0.5, 0.5, (objects, 2))) * (1 - extent)
    boxes = (np.hstack([corner, extent]) * np.tile(image_sizes[image], 2)).round(2)
    share = 1 / np.arange(1, classes + 1)
    label = random.choice(classes, objects, p=share / share.sum())
    truth = scenes.dataset(
        zip((image + 1).tolist(), (label + 1).tolist(), boxes.tolist(), strict=True),
        range(1, count + 1),
        range(1, classes + 1),
    )
    for entry, (width, height) in zip(truth["images"], image_sizes.tolist(), strict=True):
        entry |= {"width": width, "height": height}
    return truth


def detect(random, truth, noise=0.04, swell=1.0, right_class=0.95, recall=0.9, guesses=0.5, guess="anywhere"):
    rows, classes = [], [entry["id"] for entry in truth["categories"]]
    sizes = {image["id"]: np.array([image["width"], image["height"]]) for image in truth["images"]}
    for row in truth["annotations"]:
        box, image = np.array(row["bbox"]), row["image_id"]
        if random.random() < recall:
            size = box[2:] * swell * 2 ** random.normal(0, noise, 2)
            centre = box[:2] + box[2:] * (0.5 + random.normal(0, noise, 2))
            label = row["category_id"] if random.random() < right_class else int(random.choice(classes))
            rows.append((image, label, [*(centre - size / 2), *size], random.uniform(0.3, 1)))
        for _ in range(random.poisson(guesses)):
            size = {"anywhere": box[2:], "whole": sizes[image], "middle": sizes[image] * random.uniform(0.4, 0.7)}[
                guess
            ]
            corner = (sizes[image] - size) * (random.random(2) if guess == "anywhere" else 0.5)
            rows.append(
                (
                    image,
                    classes[0] if guess != "anywhere" else int(random.choice(classes)),
                    [*corner, *size],
                    random.uniform(0.001, 0.5),
                )
            )
    return scenes.results((image, label, np.round(box, 3).tolist(), score) for image, label, box, score in rows)


def weak_case(seed):
    random = np.random.default_rng([12, seed])

    def one_of(*choices):
        return choices[random.integers(len(choices))]

    truth = world(
        random,
        objects=one_of(20, 20, 30, 60, 150, 500),
        classes=one_of(1, 2, 3, 10, 80),
        side=one_of(0.03, 0.1, 0.3, 0.55, 0.8),
        sizes=one_of(SIZES, SIZES[:1], SIZES[-1:]),
        spread=one_of(1, 1, 0.3),
    )
    weakness = one_of(
        {"noise": random.uniform(0.12, 0.7)},
        {"swell": random.uniform(1.2, 2), "noise": one_of(0.03, 0.15)},
        {"swell": random.uniform(0.5, 0.85), "noise": one_of(0.03, 0.15)},
        {"right_class": random.uniform(0, 0.5)},
        {"recall": random.uniform(0, 0.4)},
        {"recall": 0, "guesses": one_of(1, 3, 10)},
        {"recall": one_of(0, 0.2), "guesses": 2, "guess": one_of("whole", "middle")},
        {"noise": 0.3, "right_class": 0.4, "recall": 0.5, "guesses": 5},
    )
    return truth, detect(random, truth, **weakness)


def false_alarms(seeds):
    for seed in seeds:
        try:
            detmap.evaluate(*weak_case(seed))
        except detmap.InputError as error:
            yield seed, str(error)


if __name__ == "__main__":
    *first, count = map(int, sys.argv[1:])
    alarms = list(false_alarms(range(sum(first), sum(first) + count)))
    print(*alarms, f"{len(alarms)} of {count:,} weak detectors were refused", sep="\n")
