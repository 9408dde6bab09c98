"""Run the races and print the table in docs/speed.md. The exit status is 1 if a floor is missed.

    python benchmarks/table.py FOLDER [--all]

`--all` adds more workloads, growth, and each feature. Workloads are written to FOLDER (up to 7 GB) if they are not
there. Needs the `peers` extra, and for `--all` the `references` extra.
"""

import json
import subprocess
import sys
from pathlib import Path

import race

HERE = Path(__file__).parent
UNTUNED = ["equal-scores", "300-per-image", "one-huge-image", "stacked"]
# Each mode and geometry maps workloads to the least speed-up over the fastest peer; None where no floor is set.
RACES = {
    ("files", "box"): {"coco": 7, "coco-f32": 6, "shuffled": 5, "small": 3, "dense": 3, "two-images": 2},
    ("arrays", "box"): {"coco": 10, "dense": 7, "shuffled": 5, "two-images": 2},
    ("stream", "box"): {"coco": 6},
    ("dicts", "box"): {"coco": 3},
    ("dropin", "box"): {"coco": 5, "small": 3},
    ("process", "box"): {"coco": 3},
    ("files", "mask"): {"coco-masks": 2.5, "small-masks": 2},
    ("dropin", "mask"): {"coco-masks": 2.5},
    ("process", "mask"): {"coco-masks": 2},
    ("files", "boundary"): {"coco-masks": 8},
    ("files", "keypoints"): {"coco-poses": 2.5},
    ("files", "rotated"): {"aerial": 15},
}
MORE_RACES = {
    ("files", "box"): dict.fromkeys(
        [*UNTUNED, "many-classes", "indented", "other-key-orders", "string-ids", "with-segmentation"], 2
    ),
    ("arrays", "box"): dict.fromkeys([*UNTUNED, "small", "many-classes"], 2),
    **{(mode, "box"): {"small": 2, "two-images": 2} for mode in ("dicts", "stream", "dropin")},
    **{(mode, "mask"): dict.fromkeys(["4k-masks", "ragged-masks", "two-masks"], 2) for mode in ("files", "dropin")},
    ("dicts", "mask"): {"coco-masks": 2, "two-masks": 2},
    ("files", "boundary"): {"4k-masks": 2, "two-masks": 2},
    ("files", "keypoints"): dict.fromkeys(["whole-body", "coco-poses-rounded", "two-poses"], 2),
    **{(mode, "keypoints"): {"coco-poses": 2, "two-poses": 2} for mode in ("dropin", "dicts")},
    ("process", "keypoints"): {"coco-poses": 2},
    ("files", "rotated"): {"two-aerial": 2},
    ("dicts", "rotated"): {"aerial": 2},
}
LEANER = {"box": 2, "mask": 1}  # than the leanest peer, as a process
# By a word of the workload's name.
MAKERS = {"tenfold": "tenfold.py", "masks": "mask_workloads.py"} | dict.fromkeys(
    ["poses", "body", "aerial"], "shape_workloads.py"
)
GROWN = {"box": "coco", "mask": "coco-masks", "boundary": "coco-masks", "keypoints": "coco-poses", "rotated": "aerial"}
# For each feature, the floors of its rows on the large workload. A cost of at most n times is a floor of 1 / n.
FEATURES = {
    "yolo": [1 / 2, None, 20],
    "protocols": [1 / 1.5, 1 / 1.5],
    "ultralytics": [10],
    "lvis": [3],
    "wrapper": [100],
    "per_batch": [10, 5],
    "errors": [2, 2],
    "on_a_result": [1 / 50, None, None, None],
    "commands": [None, 1 / 10],
    "classification": [None],
    "tables": [1 / 1.5, 1 / 1.5, 1] * 2,
    "dota_text": [1 / 2],
    "dense_masks": [10],
}
OWN_WORKLOADS = {"lvis": "lvis", "dota_text": "aerial", "dense_masks": "coco-masks"}


def workload(root, name):
    # In a process of its own, since a child's peak memory starts at its parent's.
    if not (root / name / "pred.json").exists():
        maker = next((script for word, script in MAKERS.items() if word in name), "workloads.py")
        what = workload(root, name.removesuffix("-tenfold")) if maker == "tenfold.py" else name
        subprocess.run([sys.executable, HERE / maker, what, root / name], check=True)
    return root / name


def races(root, chosen):
    for (mode, geometry), floors in chosen.items():
        what = mode if geometry == "box" else f"{mode}, {geometry}"
        for name, floor in floors.items():
            peers = race.race(workload(root, name), mode, geometry=geometry)
            ours, memory = peers.pop("detmap")
            suffix = "" if peers else ", on integer ids"  # no peer reads string ids
            peers = peers or race.race(workload(root, "coco"), mode, race.PEERS)
            fastest = min(peers, key=peers.get)
            yield what, name, ours, fastest + suffix, peers[fastest][0], floor, "s"
            if mode == "process":
                leanest = min(peers, key=lambda peer: peers[peer][1])
                yield f"{what}, peak memory", name, memory, leanest, peers[leanest][1], LEANER.get(geometry), "MiB"


def growth(root):
    for geometry, name in GROWN.items():
        for mode, part, what, unit in (("files", 0, "files", "s"), ("process", 1, "peak memory", "MiB")):
            large, usual = (
                race.race(workload(root, each), mode, ["detmap"], geometry)["detmap"][part]
                for each in (f"{name}-tenfold", name)
            )
            yield f"{what}, {geometry}", f"{name}, ten times", large, "detmap on a tenth", usual, 1 / 12, unit


def scaling(root):
    one, two = (race.race(workload(root, "coco"), "files", [f"detmap:{count}"]).popitem()[1][0] for count in (1, 2))
    yield "files, two threads", "coco", two, "detmap on one thread", one, 1.75, "s"


def features(root):
    for feature, floors in FEATURES.items():
        for name in [OWN_WORKLOADS[feature]] if feature in OWN_WORKLOADS else ["small", "coco"]:
            output = subprocess.check_output(
                [sys.executable, HERE / "features.py", workload(root, name), feature], text=True
            )
            for (what, *figures), floor in zip(json.loads(output.splitlines()[-1]), floors, strict=True):
                yield what, name, *figures, None if name == "small" else floor, "s"


def amount(value, unit):
    return f"{value:.0f} MiB" if unit == "MiB" else f"{value:.3g} s" if value >= 1 else f"{value * 1000:.3g} ms"


def ratio(value, unit):
    words = ("faster", "the time") if unit == "s" else ("leaner", "the memory")
    return f"{value:.3g}x {words[0]}" if value >= 1 else f"{1 / value:.3g}x {words[1]}"


def main(root, everything):
    print("| What | Workload | detmap | Baseline | Its figure | Ratio | Limit |\n|---|---|--:|---|--:|--:|--:|")
    misses = 0
    more = (races(root, MORE_RACES), growth(root), features(root)) if everything else ()
    for rows in (races(root, RACES), scaling(root), *more):
        for what, name, ours, baseline, theirs, floor, unit in rows:
            is_missed = floor is not None and theirs / ours < floor
            bound = floor and max(floor, 1 / floor)
            limit = "" if floor is None else f"{bound:.3g}x{' **missed**' if is_missed else ''}"
            cells = what, name, amount(ours, unit), baseline, amount(theirs, unit), ratio(theirs / ours, unit), limit
            print(f"| {' | '.join(cells)} |", flush=True)
            misses += is_missed
    return misses > 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), "--all" in sys.argv))
