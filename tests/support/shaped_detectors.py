"""The datasets and detectors of `support.detectors`, with rotated boxes or poses.

For a long search for false alarms, from tests/: python -m support.shaped_detectors 500
"""

import sys

import numpy as np

import detmap
from support import detectors

POSE = np.array([[0.5, 0.03], [0.04, 0.35], [0.96, 0.4], [0.5, 0.5], [0.3, 0.97], [0.7, 0.95]])
OPTIONS = {"rotated": {"geometry": "rotated"}, "keypoints": {"geometry": "keypoints", "sigmas": [0.07] * len(POSE)}}


def _nearest(row, objects):
    """The object that a detection was most likely made from."""
    own = [entry for entry in objects if entry["image_id"] == row["image_id"]]
    return min(own, key=lambda entry: np.abs(np.subtract(entry["bbox"], row["bbox"])).sum())


def turned(random, truth, found, spread=1.5, noise=0.03, follows=1.0):
    """Each box gets an `obb`, in radians clockwise. A detector that `follows` by 0 ignores the object's angle."""

    def obb(row, angle):
        x, y, width, height = row["bbox"]
        return [x + width / 2, y + height / 2, width, height / 2, angle]

    objects = [row | {"obb": obb(row, random.uniform(-spread, spread))} for row in truth["annotations"]]
    angles = [follows * _nearest(row, objects)["obb"][4] + random.normal(0, noise) for row in found]
    return truth | {"annotations": objects}, [
        row | {"obb": obb(row, at)} for row, at in zip(found, angles, strict=True)
    ]


def posed(random, truth, found, noise=0.01, fill=1.0, labelled=1.0):
    """The points `fill` a share of their box, and a share of them is `labelled`."""

    def points(row, noise, labelled):
        places = 0.5 + fill * (POSE - 0.5) + random.normal(0, noise, POSE.shape)
        marks = (random.random((len(POSE), 1)) < labelled) | (np.arange(len(POSE))[:, None] == 3)
        triples = np.hstack([row["bbox"][:2] + places * row["bbox"][2:], np.full((len(POSE), 1), 2)]) * marks
        return row | {"keypoints": triples.ravel().tolist()}

    objects = [points(row, 0, labelled) for row in truth["annotations"]]
    return truth | {"annotations": objects}, [points(row, noise, 1) for row in found]


def weak_case(geometry, seed):
    """Weak in its boxes, or else only in its angles or points."""
    random = np.random.default_rng([13, seed])
    truth, found = detectors.weak_case(seed)
    if seed % 3 == 0:
        found = detectors.detect(random, truth)
    if geometry == "rotated":
        return turned(random, truth, found, *map(random.choice, ([0, 0.1, 1.5], [0, 0.05, 0.4, 2], [0, 0.5, 1])))
    return posed(random, truth, found, *map(random.choice, ([0.01, 0.1, 0.3], [1, 0.8, 0.6], [1, 0.6])))


def false_alarms(geometry, seeds):
    for seed in seeds:
        try:
            detmap.evaluate(*weak_case(geometry, seed), **OPTIONS[geometry])
        except detmap.InputError as error:
            yield seed, str(error)


if __name__ == "__main__":
    for name in OPTIONS:
        alarms = list(false_alarms(name, range(int(sys.argv[1]))))
        print(*alarms, f"{name}: {len(alarms)} of {sys.argv[1]} weak detectors were refused", sep="\n")
