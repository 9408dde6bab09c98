"""Score one submission, and write the files that platforms read."""

import json
import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import detmap
from detmap.base.errors import InputError, counted, printable, reading, shown, some
from detmap.base.hints import FilePath
from detmap.base.output import write_atomically
from detmap.base.tables import Table, strict_json
from detmap.formats.files import read_text
from detmap.leaderboard.archives import open_submission
from detmap.leaderboard.competition import Competition, load_competition
from detmap.leaderboard.faults import organisers_fault, participants_fault
from detmap.leaderboard.organiser import WHOLE, Split, load_labels, public_lists, score_split
from detmap.leaderboard.submission import Submitted, can_check_shapes, checked, read_submission
from detmap.metrics.intervals import Interval
from detmap.results.result import Result

_LARGEST_OUTPUT = 1 << 20
_OUTPUTS = {
    "scores.json": re.compile(r'\s*\{(\s*"[^"]*"\s*:\s*[-+\d.eE]+\s*,?)*\}\s*'),
    "scores.txt": re.compile(r"([^\s:]+: *[-+\d.eE]+\s*)*"),
    "provenance.json": re.compile(r'\s*\{\s*"detmap":.*', re.DOTALL),
}


@dataclass(frozen=True)
class Scores:
    """Only the splits that were asked for are here. A figure that is undefined on a split is left out."""

    metric: str  # the one that ranks
    figures: dict[str, dict[str, float]]  # by split and metric
    intervals: dict[str, dict[str, Interval]]
    provenance: dict[str, Any]

    def columns(self) -> dict[str, float]:
        """Flat, as `public_AP`; or as `AP` in a competition without splits."""
        flat: dict[str, float] = {}
        for split, figures in self.figures.items():
            prefix = "" if split == WHOLE else f"{split}_"
            flat |= {prefix + metric: value for metric, value in figures.items()}
            for metric, (_, low, high) in self.intervals[split].items():
                flat |= {f"{prefix}{metric}_low": low, f"{prefix}{metric}_high": high}
        return flat

    def to_dict(self) -> dict[str, Any]:
        return strict_json({"metric": self.metric, "scores": self.columns(), **self.provenance})

    def table(self) -> Table:
        return Table(["figure", "score"], list(self.columns().items()), decimals=6)

    def __str__(self) -> str:
        geometry = self.provenance["geometry"]
        return self.table().text() if geometry == "box" else f"Geometry {geometry}\n\n{self.table().text()}"

    def write(self, folder: FilePath) -> None:
        """scores.json comes last, since a platform takes it as the sign that all is done."""
        columns = self.columns()
        files = {
            "provenance.json": json.dumps(self.provenance, indent=2) + "\n",
            # This is read as YAML, which takes 1e-05 for text.
            "scores.txt": "".join(f"{name}: {value:.10f}\n" for name, value in columns.items()),
            "scores.json": json.dumps(columns, allow_nan=False) + "\n",
        }
        clear_outputs(folder)
        with organisers_fault():
            for name, text in files.items():
                write_atomically(os.path.join(folder, name), text)


def clear_outputs(folder: FilePath, keep: Sequence[FilePath] = ()) -> None:
    """Remove the last run's files, so that a failed run leaves no score. Any other file in their place is refused."""
    paths = {path: shape for name, shape in _OUTPUTS.items() if os.path.isfile(path := os.path.join(folder, name))}
    with organisers_fault():
        for path, shape in paths.items():
            is_input = any(os.path.exists(other) and os.path.samefile(path, other) for other in keep)
            if is_input or os.path.getsize(path) > _LARGEST_OUTPUT or not shape.fullmatch(read_text(path)):
                raise InputError(f"{path} is no earlier output, and would be overwritten. Choose another folder.")
        for path in paths:
            with reading(path):
                os.remove(path)


def score_submitted(competition: Competition, splits: dict[str, Split], submitted: Submitted) -> dict[str, Result]:
    """Every row is checked, whatever its split, so that no message tells which split an image is in."""
    results, columns = {}, submitted.columns
    for name, split in splits.items():
        own = submitted._replace(columns=columns._replace(boxes=columns.boxes.copy())) if len(splits) > 1 else submitted
        with participants_fault():
            found, placement, _ = checked(own, competition, split.truth, split.reading)
        results[name] = score_split(competition, split, found, placement)
    return results


def _chosen_splits(competition: Competition, splits: Sequence[str] | None) -> Sequence[str]:
    known = ("public", "private") if competition.splits else (WHOLE,)
    if unknown := [split for split in splits or () if split not in known]:
        raise InputError(f"There is no split {shown(unknown[0])}, only {some(known)}.")
    return splits or known[:1]


def score(
    competition: FilePath | Competition,
    submission: FilePath,
    *,
    splits: Sequence[str] | None = None,
    truth: FilePath | None = None,
) -> Scores:
    """Score a submission: a file, a gzip, a zip or a folder.

    Args:
        competition: the path of its TOML file.
        splits: `public`, `private` or both. By default the public one alone.
        truth: a path in place of the one in the TOML file.

    Raises:
        SubmissionError: for the participant's mistakes.
        OrganiserError: for the organiser's.
    """
    competition = load_competition(competition)
    with organisers_fault():
        splits = _chosen_splits(competition, splits)
    with organisers_fault(secret=True):
        labels = load_labels(competition, truth)
        chosen = {name: labels.split(name, competition) for name in splits}
        labels_digest = labels.digest(competition)
    with participants_fault():
        members, digest = open_submission(os.fspath(submission), competition.limits)
        submitted = read_submission(members, competition)
    results, protocol = score_submitted(competition, chosen, submitted), competition.protocol
    figures = {
        split: {metric: result.stats[metric] for metric in competition.metrics if not math.isnan(result.stats[metric])}
        for split, result in results.items()
    }
    intervals = {
        split: {metric: result.interval(metric, groups=competition.groups) for metric in figures[split]}
        if competition.intervals
        else {}
        for split, result in results.items()
    }
    provenance = {
        "detmap": detmap.__version__,
        "protocol": protocol.name,
        "geometry": protocol.geometry,
        **({"size_by": protocol.size_by} if competition.geometry.record_keys else {}),
        **({"sigmas": list(sigmas)} if (sigmas := results[splits[0]].matches.protocol.sigmas) else {}),
        **({"angles": competition.angles} if competition.angles else {}),
        "iou": list(protocol.thresholds),
        "equal_iou_counts": protocol.equal_counts,
        "max_dets": list(protocol.caps),
        "sha256": {"competition": competition.digest, "labels": labels_digest, "submission": digest()},
    }
    return Scores(competition.metrics[0], figures, intervals, provenance)


def validate(competition: FilePath | Competition, submission: FilePath | None = None) -> str:
    """Check a submission without the labels, and say what was checked. With none, check the competition itself.

    The second use is the organiser's, and its messages may quote the labels.
    """
    competition = load_competition(competition)
    with organisers_fault():
        known, reading = public_lists(competition)
        if submission is None:
            labels = load_labels(competition)
            if len({labels.split(name, competition).truth.placeholder for name in labels.splits}) > 1:
                raise InputError("The background category has objects in one split only. Rename it, or remove those.")
            sizes = ", ".join(f"{split}: {counted(len(images), 'image')}" for split, images in labels.splits.items())
            return f"The competition is sound ({sizes})."
    with participants_fault():
        members, _ = open_submission(os.fspath(submission), competition.limits)
        found, _, remark = checked(read_submission(members, competition), competition, known, reading)
    remarks = [f"The submission is valid: {counted(len(found), 'detection')}."]
    if remark is not None:
        remarks.append(printable(str(remark)))
    if known is None or not known.lists_classes:
        unchecked = "images and classes" if known is None else "classes"
        remarks.append(f"Its {unchecked} were not checked, since the competition gives no list of them.")
    if competition.geometry.record_keys and not can_check_shapes(known, competition):
        lacking = "image sizes" if competition.needs_sizes else "images"
        remarks.append(f"Its {competition.geometry.noun} were not checked, since the competition lists no {lacking}.")
    return " ".join(remarks)
