"""Whether rankings and grouped intervals hold their level, on synthetic test sets.

    python benchmarks/interval_levels.py [--seed N] [--datasets 600] [marks] [clips] [figures]

The exit status is 1 if a checked share is outside its band by more than two standard errors of the simulation.
"""

import argparse
import sys

import numpy as np

import detmap

OBJECTS = 4  # in an image


class World:
    """Clips of near copies of one frame, with long-tailed classes."""

    def __init__(self, random, classes, clips, frames=1):
        self.random, self.classes, self.clips, self.frames = random, classes, clips, frames
        self.shares = 1 / np.arange(1, classes + 1)
        self.shares /= self.shares.sum()
        self.image = np.repeat(np.arange(clips * frames), OBJECTS)
        self.label = self.in_frames(self.labels())
        self.side = self.in_frames(random.choice([20.0, 60.0, 150.0], (clips, OBJECTS)))
        self.ease = self.in_frames(random.normal(0, 0.5, (clips, 1)) + random.normal(0, 0.7, (clips, OBJECTS)))
        self.x = 200.0 * (np.arange(len(self.image)) % OBJECTS)
        boxes = np.column_stack([self.x, 0 * self.x, self.side, self.side])
        self.truth = detmap.GroundTruth(
            image_ids=self.image, class_ids=self.label, boxes=boxes, classes=np.arange(classes), box_format="xywh"
        )

    def labels(self):
        return self.random.choice(self.classes, (self.clips, OBJECTS), p=self.shares)

    def in_frames(self, by_clip):
        return np.repeat(by_clip, self.frames, axis=0).ravel()

    def noise(self, spread):
        lasting = self.in_frames(self.random.normal(0, spread, (self.clips, OBJECTS)))
        return lasting + self.random.normal(0, spread / 5, len(self.image))

    def detections(self):
        """One box on each object and one on the background. Every call is an equally good detector."""
        sure = self.ease + self.noise(0.5)
        width = self.side / (1 + np.exp(-1 - sure / 2 - self.noise(0.5)))
        on_objects = np.column_stack([self.x, 0 * self.x, width, self.side])
        return detmap.Detections(
            image_ids=np.tile(self.image, 2),
            class_ids=np.r_[self.label, self.in_frames(self.labels())],
            boxes=np.r_[on_objects, on_objects + np.array([0, 200, 0, 0])],
            scores=1 / (1 + np.exp(-np.r_[sure, self.noise(1) - 1])),
            box_format="xywh",
        )

    def result(self, **options):
        return detmap.evaluate(self.truth, self.detections(), as_given=True, threads=1, **options)


def coverage(intervals):
    """Along the first axis, how many intervals hold the mean of the estimates."""
    estimate, low, high = np.moveaxis(np.array(intervals), -1, 0)
    target = estimate.mean(axis=0)
    return ((low <= target) & (target <= high)).mean(axis=0)


def marks(random, datasets):
    for classes in (10, 300):
        marked = []
        for seed in range(datasets):
            world = World(random, classes, 128)
            entries = [world.detections() for _ in range(5)]
            ranking = detmap.rank(world.truth, entries, resamples=200, seed=seed, sizes={}, as_given=True, threads=1)
            marked.append(any(entry.ahead_of for entry in ranking.entries))
        yield f"False marks among five equal entries, {classes} classes, 128 images", np.mean(marked), (0.03, 0.07)


def clips(random, datasets):
    clip_of = {image: image // 10 for image in range(300)}
    for classes in (10, 300):
        results = (World(random, classes, 30, 10).result(sizes={}) for _ in range(datasets))
        by_image, by_clip = coverage(
            [
                [result.interval(groups=groups, resamples=100, seed=seed) for groups in (None, clip_of)]
                for seed, result in enumerate(results)
            ]
        )
        yield f"30 clips of 10 frames, {classes} classes, drawing images", by_image, None
        yield f"30 clips of 10 frames, {classes} classes, drawing clips", by_clip, (0.93, 0.97)


def figures(random, datasets):
    for protocol in ("coco", "ultralytics"):
        intervals = []
        for seed in range(datasets):
            result = World(random, 30, 128).result(protocol=protocol, conf=0.4)
            samples = result.samples(result.draws(resamples=50, seed=seed))
            named = samples.figures | {f"AP of class {label}": samples.per_class[label] for label in (0, 5)}
            intervals.append([sampled.interval(0.95) for sampled in named.values()])
        for name, share in zip(named, coverage(intervals), strict=True):
            if protocol == "coco" or name in ("P", "R"):
                yield f"{name}, {protocol}, 30 classes, 128 images", share, None


def main():
    parts = {"marks": marks, "clips": clips, "figures": figures}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--datasets", type=int, default=600)
    args, failed = parser.parse_args(), False
    noise = 2 * (0.05 * 0.95 / args.datasets) ** 0.5
    for part in args.parts:
        for title, share, band in parts[part](np.random.default_rng(args.seed), args.datasets):
            is_outside = band is not None and not band[0] - noise <= share <= band[1] + noise
            print(f"| {title} | {share:.1%}{' FAIL' if is_outside else ''} |", flush=True)
            failed |= is_outside
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
