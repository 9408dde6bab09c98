"""Run every benchmark and print the table in docs/speed.md. The exit status is 1 if a floor is missed.

    python benchmarks/table.py FOLDER

Workloads are written to FOLDER (3 GB) if they are not there. Needs the `peers` and `references` extras.
"""

import json
import subprocess
import sys
from pathlib import Path

import race

HERE = Path(__file__).parent
UNTUNED = ["shuffled", "equal-scores", "300-per-image", "one-huge-image", "two-images"]
# Each entry maps workloads to the least speed-up over the baseline; None where no floor is set.
RACES = {
    "files": dict.fromkeys(["small", "coco", "coco-f32", "dense", "many-classes"], 3)
    | dict.fromkeys([*UNTUNED, "indented", "other-key-orders", "string-ids", "with-masks"], 2),
    "arrays": {"small": None, "coco": 5, "dense": 3, "many-classes": 5} | dict.fromkeys(UNTUNED, 2),
    "dicts": {"small": None, "coco": 2, "two-images": None},
    "stream": {"small": None, "coco": 3, "two-images": None},
    "dropin": {"small": None, "coco": 2.5, "two-images": None},
    "process": {"small": 0.9, "coco": 2},
}
# For each feature, the floors of its rows on the large workload. A cost of at most n times is a floor of 1 / n.
FEATURES = {
    "yolo": [1 / 2, None, 20],
    "protocols": [1 / 1.5, 1 / 1.5],
    "ultralytics": [10],
    "lvis": [3],
    "wrapper": [100],
    "per_batch": [None],
    "errors": [2, 2],
    "on_a_result": [1 / 50, None, None, None],
    "commands": [None, 1 / 10],
    "classification": [None],
}


def workload(root, name):
    # In a process of its own, since a child's peak memory starts at its parent's.
    if not (root / name / "pred.json").exists():
        subprocess.run([sys.executable, HERE / "workloads.py", name, root / name], check=True)
    return root / name


def races(root):
    for mode, floors in RACES.items():
        for name, floor in floors.items():
            peers = race.race(workload(root, name), mode)
            ours, memory = peers.pop("detmap")
            suffix = "" if peers else ", on integer ids"  # no peer reads string ids
            peers = peers or race.race(workload(root, "coco"), mode, race.PEERS)
            fastest = min(peers, key=peers.get)
            yield mode, name, ours, fastest + suffix, peers[fastest][0], floor, "s"
            if mode == "process":
                leanest = min(peers, key=lambda peer: peers[peer][1])
                yield (
                    "process, peak memory",
                    name,
                    memory,
                    leanest,
                    peers[leanest][1],
                    1 / 0.7 if name == "coco" else None,
                    "MiB",
                )


def growth(root):
    for mode, part, unit in (("files", 0, "s"), ("arrays", 0, "s"), ("process", 1, "MiB")):
        large, usual = (
            race.race(workload(root, name), mode, ["detmap"])["detmap"][part] for name in ("coco-x10", "coco")
        )
        yield mode + ", peak memory" * part, "coco-x10", large, "detmap on `coco`", usual, 1 / 12, unit


def features(root):
    for feature, floors in FEATURES.items():
        for name in ["lvis"] if feature == "lvis" else ["small", "coco"]:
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


def main(root):
    print("| What | Workload | detmap | Baseline | Its figure | Ratio | Limit |\n|---|---|--:|---|--:|--:|--:|")
    misses = 0
    for rows in (races, growth, features):
        for what, name, ours, baseline, theirs, floor, unit in rows(root):
            is_missed = floor is not None and theirs / ours < floor
            bound = floor and (floor if theirs >= ours else 1 / floor)
            limit = "" if floor is None else f"{bound:.3g}x" + " **missed**" * is_missed
            cells = what, name, amount(ours, unit), baseline, amount(theirs, unit), ratio(theirs / ours, unit), limit
            print(f"| {' | '.join(cells)} |", flush=True)
            misses += is_missed
    return misses > 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
