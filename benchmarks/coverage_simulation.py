"""How often 95% intervals hold the population's mAP, and its paired difference.

    python benchmarks/coverage_simulation.py [--rare]

The population is 400,000 synthetic images. Each dataset is 1,000 further ones, scored for a detector
and for a worse one. The exit status is 1 if coverage with 10 classes is outside 92% to 98%.
"""

import sys

import numpy as np
import race
from workloads import Shape, make

import detmap

DATASETS, IMAGES, POPULATION = 400, 1_000, 400_000


def two_results(images, classes, seed):
    data, random = make(Shape(images, classes, 7.3, 20), seed), np.random.default_rng([seed, 1])
    truth = detmap.GroundTruth(
        image_ids=data["gt_image"],
        class_ids=data["gt_class"],
        boxes=data["gt_box"],
        images=data["image_ids"],
        classes=data["class_ids"],
    )
    boxes, scores = data["dt_box"], data["dt_score"]
    worse = {
        "dt_box": boxes * random.lognormal(0, 0.01, boxes.shape),
        "dt_score": scores * random.uniform(0.7, 1, len(scores)),
    }
    return [detmap.evaluate(truth, race.detections(columns), sizes={}) for columns in (data, data | worse)]


def coverage(classes, datasets):
    better, worse = (result.map for result in two_results(POPULATION, classes, seed=10**6))
    covered, rarest = [], []
    for seed in range(datasets):
        first, second = two_results(IMAGES, classes, seed)
        interval, gap = first.interval(), detmap.compare(first, second)
        covered.append([interval.low <= better <= interval.high, gap.low <= better - worse <= gap.high])
        rarest.append(min(row.objects for row in first.per_class.values()))
    shares = np.mean(covered, axis=0)
    print(f"| {classes} | {np.median(rarest):.0f} | {datasets} | {shares[0]:.1%} | {shares[1]:.1%} |", flush=True)
    return shares


if __name__ == "__main__":
    print("| Classes | Objects in the rarest | Datasets | mAP covered | Difference covered |\n|--:|--:|--:|--:|--:|")
    usual = coverage(10, DATASETS)
    for count in (30, 80, 300) * ("--rare" in sys.argv):
        coverage(count, 100)
    sys.exit(not ((usual >= 0.92) & (usual <= 0.98)).all())
