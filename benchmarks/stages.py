"""Time each stage of an evaluation beside the least that it could cost.

python benchmarks/stages.py FOLDER/coco
"""

import sys
from pathlib import Path

import numpy as np
import race
from timing import best_time

import detmap
from detmap.formats.files import read_padded
from detmap.formats.layouts import RunLayout
from detmap.formats.recognise import read_predictions
from detmap.joining.placement import Choices, assemble, place
from detmap.matching.matches import Matches, match_scene
from detmap.protocols.catalogue import COCO

folder = Path(sys.argv[1])
data, paths = race.arrays(folder), [str(folder / name) for name in ("gt.json", "pred.json")]
truth, found = detmap.load_ground_truth(paths[0]), race.detections(data)
scene = assemble(truth, found, place(truth, found, Choices(), None), Choices())[0]
matches = match_scene(scene, COCO)
columns = [data[f"dt_{name}"] for name in ("image", "class", "box", "score")]
one_pass = "one pass over the columns", lambda: [column.max() for column in columns]
by_class = [data["dt_score"][data["dt_class"] == label].view(np.int64) for label in data["class_ids"]]
stages = {
    "ground-truth file": (
        lambda: detmap.load_ground_truth(paths[0]),
        "reading its bytes",
        lambda: read_padded(paths[0], None),
    ),
    "results file": (
        lambda: read_predictions(paths[1], truth, RunLayout()),
        "reading its bytes",
        lambda: read_padded(paths[1], None),
    ),
    "checking and copying arrays": (lambda: race.detections(data), *one_pass),
    "joining ids": (lambda: place(truth, found, Choices(), None), *one_pass),
    "matching": (lambda: match_scene(scene, COCO), *one_pass),
    "ranking": (
        lambda: Matches.ranked.func(matches),
        "numpy's sort of each class",
        lambda: list(map(np.sort, by_class)),
    ),
    "accumulating and summarising": (lambda: detmap.Result(matches), *one_pass),
}
print("| Stage | ms | Limit | ms | Ratio |\n|---|--:|---|--:|--:|")
for name, (stage, limit, least) in stages.items():
    took, bound = (best_time(call, seconds=2)[0] * 1000 for call in (stage, least))
    print(f"| {name} | {took:.1f} | {limit} | {bound:.1f} | {took / bound:.1f}x |")
