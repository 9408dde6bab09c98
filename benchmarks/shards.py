"""Write Parquet shards of a million detections each, or score the first few of them.

python benchmarks/shards.py write FOLDER 100
/usr/bin/time -v python benchmarks/shards.py score FOLDER 100
"""

import sys
import time
from pathlib import Path

import numpy as np

import detmap

IMAGES, OBJECTS, DETECTIONS, CLASSES = 10_000, 7, 100, 80  # in a shard, in an image twice, and in all


def pair(folder, number):
    return folder / f"truth-{number}.parquet", folder / f"found-{number}.parquet"


def write_shard(folder, number):
    import pyarrow
    import pyarrow.parquet

    random = np.random.default_rng(number)
    boxes = random.random((4, IMAGES, DETECTIONS), np.float32) * np.float32([400, 300, 150, 150])[:, None, None] + 8
    labels = random.integers(1, CLASSES + 1, (IMAGES, DETECTIONS), np.int32)
    scores = random.random((IMAGES, DETECTIONS), np.float32)
    scores[:, OBJECTS:] **= 4
    images = np.arange(number * IMAGES, (number + 1) * IMAGES)[:, None].repeat(DETECTIONS, axis=1)
    found = {"image_id": images, "category_id": labels}
    truth = {name: column[:, :OBJECTS] for name, column in found.items()}
    for name, column in zip(("xmin", "ymin", "xmax", "ymax"), (*boxes[:2], *(boxes[:2] + boxes[2:])), strict=True):
        found[name], truth[name] = column, column[:, :OBJECTS] + random.uniform(-3, 3, (IMAGES, OBJECTS))
    for path, columns in zip(pair(folder, number), (truth, found | {"score": scores}), strict=True):
        table = pyarrow.table({name: column.ravel() for name, column in columns.items()})
        pyarrow.parquet.write_table(table, path, use_dictionary=["image_id", "category_id"])


def score(folder, count):
    start = time.perf_counter()
    result = detmap.evaluate_shards(pair(folder, number) for number in range(count))
    scored = time.perf_counter()
    print(*str(result).splitlines()[CLASSES + 1 :], sep="\n")
    print(f"{count} shards: {scored - start:.1f} s, and {time.perf_counter() - scored:.1f} s more for the best F1")


if __name__ == "__main__":
    action, folder, count = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
    if action == "write":
        folder.mkdir(parents=True, exist_ok=True)
        for number in range(count):
            write_shard(folder, number)
    else:
        score(folder, count)
