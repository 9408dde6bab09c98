"""The files that each platform needs for a new competition."""

import csv
import datetime
import io
import json
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from detmap.base.errors import InputError
from detmap.base.messages import Remedy
from detmap.data.box_formats import is_normalised
from detmap.kernels.flags import CROWD, IGNORE
from detmap.leaderboard.competition import Competition
from detmap.leaderboard.evalai import leaderboard_columns
from detmap.leaderboard.kaggle import MARKS_COLUMN, NO_MARKS
from detmap.leaderboard.label_export import Records

Files = dict[str, str | bytes]
_TITLE = "Object detection"
_TERMS = "The organiser has yet to write the terms."
_NO_IMAGE = "registry.invalid/detmap-scoring"  # nobody can own this name, and so be handed the labels
_SPLITS = ("public", "private")


@dataclass(frozen=True)
class Draft:
    """A competition that is not on disk yet."""

    competition: Competition
    dataset: dict[str, Records]  # the labels, as COCO
    open_rules: str  # TOML that names no file
    reference: Files  # the organiser's
    participants: Files
    docker_image: str | None

    def sample_submission(self) -> tuple[str, str | bytes]:
        """The name and content of a submission without detections."""
        if self.competition.format == "dota":
            names = (f"Task1_{category['name']}.txt" for category in self.dataset["categories"])
            return "sample_submission.zip", _zip(dict.fromkeys(names, ""))
        if (layout := self.competition.layout) is None:
            return "sample_submission.json", "[]\n"
        nothing = " ".join((layout.empty or {}).values())
        return "sample_submission.csv", _csv(layout[:2], ((image["id"], nothing) for image in self.dataset["images"]))

    def starting_kit(self) -> Files:
        return self.participants | dict([self.sample_submission()])

    def description(self) -> str:
        competition, geometry = self.competition, self.competition.geometry
        if competition.format == "dota":
            entry = (
                "Submit DOTA results: for each class a file such as Task1_plane.txt, whose rows are an image's name, a "
                "score and four corners in pixels. The names are in images.json."
            )
        else:
            key = geometry.record_keys[0] if geometry.record_keys else "bbox"
            entry = (
                f"Submit COCO results: a JSON list with an image_id, category_id, {key} and score for each detection. "
                f"{geometry.how_written(is_normalised(competition.box_format), competition.angles)} The ids are in "
                "images.json."
            )
        return (
            f"{entry} Entries are ranked by {geometry.name} {competition.metrics[0]} under the "
            f"{competition.protocol.name} protocol."
        )


def toml_text(sections: Mapping[str, Mapping[str, Any]]) -> str:
    """For text, numbers, booleans and lists, JSON's notation is TOML's."""
    return "\n".join(
        f"[{name}]\n" + "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in settings.items())
        for name, settings in sections.items()
    )


def _template(name: str) -> str:
    return files("detmap.leaderboard").joinpath("templates", name).read_text(encoding="utf-8")


def _csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows([header, *rows])
    return text.getvalue()


def _yaml(content: Mapping[str, Any]) -> str:
    import yaml

    return yaml.safe_dump(content, sort_keys=False)


def _zip(members: Files) -> bytes:
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


def _logo() -> bytes:
    """Both platforms require one."""
    from PIL import Image

    Image.new("RGB", (256, 256), "steelblue").save(data := io.BytesIO(), "png")
    return data.getvalue()


def _day(from_today: int) -> str:
    return f"{datetime.date.today() + datetime.timedelta(from_today)} 00:00:00"


def codabench_files(draft: Draft) -> Files:
    """Codabench returns every stored score to its submitter, so private ones exist only in a phase of one try."""
    keys = [f"{split}_{column}" for split in _SPLITS for column in leaderboard_columns(draft.competition)]
    columns = [
        {
            "index": index,
            "key": key,
            "title": key,
            "sorting": "desc",
            "precision": 4,
            "hidden": key.startswith("private"),
        }
        for index, key in enumerate(keys)
    ]
    phases = {
        "development": {"start": _day(0), "end": _day(90), "max_submissions_per_day": 5, "max_submissions": 100},
        "final": {"start": _day(91), "end": _day(98), "max_submissions_per_day": 1, "max_submissions": 1}
        | {"hide_output": True, "hide_score_output": True},
    }
    named = [{"index": index, "name": name, "description": f"The {name} phase"} for index, name in enumerate(phases)]
    config = {
        "version": 2,
        "title": _TITLE,
        "description": _TITLE,
        "image": "logo.png",
        "terms": "terms.md",
        "docker_image": draft.docker_image or _NO_IMAGE,
        "enable_detailed_results": True,
        "make_programs_available": False,
        "pages": [{"title": "Evaluation", "file": "evaluation.md"}],
        "tasks": [
            task | {"scoring_program": f"{task['name']}.zip", "reference_data": "reference.zip"} for task in named
        ],
        "phases": [
            phase | settings | {"tasks": [phase["index"]], "starting_kit": "starting_kit.zip"}
            for phase, settings in zip(named, phases.values(), strict=True)
        ],
        "leaderboards": [{"title": "Results", "key": "results", "submission_rule": "Force_Last", "columns": columns}],
    }
    bundle: Files = {
        "competition.yaml": _yaml(config),
        "logo.png": _logo(),
        "terms.md": _TERMS,
        "evaluation.md": f"{draft.description()} Upload it as a zip.",
        "reference.zip": _zip(draft.reference),
        "starting_kit.zip": _zip(draft.starting_kit()),
        **{f"{name}.zip": _zip({"metadata.yaml": _template(f"codabench_{name}.yaml")}) for name in phases},
    }
    return {"bundle.zip": _zip(bundle), "Dockerfile": _template("Dockerfile")}


def evalai_files(draft: Draft) -> Files:
    """The labels stay with the organiser, whose machine runs the worker."""
    columns, phases = leaderboard_columns(draft.competition), {"dev": (0, 90, 100), "final": (91, 98, 1)}
    visibility = {"public": 3, "private": 1}  # to all, and to the hosts alone
    config = {
        "title": _TITLE,
        "short_description": _TITLE,
        **dict.fromkeys(("description", "evaluation_details", "submission_guidelines"), "evaluation.html"),
        "terms_and_conditions": "terms.html",
        "image": "logo.png",
        "evaluation_script": "evaluation_script.zip",
        "remote_evaluation": True,
        "start_date": _day(0),
        "end_date": _day(98),
        "published": False,
        "leaderboard": [{"id": 1, "schema": {"labels": columns, "default_order_by": columns[0]}}],
        "challenge_phases": [
            {"id": number, "name": name, "codename": name, "description": "evaluation.html"}
            | {"start_date": _day(start), "end_date": _day(end), "is_public": True, "leaderboard_public": True}
            | {"max_submissions_per_day": min(tries, 5), "max_submissions_per_month": tries, "max_submissions": tries}
            | {"is_submission_public": True, "allowed_submission_file_types": ".json, .zip, .gz"}
            for number, (name, (start, end, tries)) in enumerate(phases.items(), 1)
        ],
        "dataset_splits": [{"id": number, "name": name, "codename": name} for number, name in enumerate(_SPLITS, 1)],
        "challenge_phase_splits": [
            {"challenge_phase_id": phase, "leaderboard_id": 1, "dataset_split_id": _SPLITS.index(split) + 1}
            | {
                "visibility": visibility[split],
                "leaderboard_decimal_precision": 4,
                "is_leaderboard_order_descending": True,
            }
            for phase, split in ((1, "public"), (2, "public"), (2, "private"))
        ],
    }
    script: Files = {name: draft.reference[name] for name in ("competition.toml", "images.json")}
    challenge: Files = {
        "challenge_config.yaml": _yaml(config),
        "logo.png": _logo(),
        "terms.html": f"<p>{_TERMS}</p>",
        "evaluation.html": f"<p>{draft.description()}</p>",
        "evaluation_script.zip": _zip(script | {"__init__.py": _template("evalai_script.py.txt")}),
    }
    return {"challenge.zip": _zip(challenge), "worker.py": _template("evalai_worker.py.txt")}


def kaggle_files(draft: Draft) -> Files:
    layout, public = draft.competition.layout, set(draft.competition.splits["public"])
    assert layout is not None and layout.empty is not None
    if draft.competition.protocol.federated:
        raise InputError(
            "A Kaggle solution has no room for verified labels.",
            Remedy("protocol", "coco", "if every object is labelled"),
        )
    cells: dict[Any, tuple[list[Any], list[Any]]] = {image["id"]: ([], []) for image in draft.dataset["images"]}
    for record in draft.dataset["annotations"]:
        boxes, marks = cells[record["image_id"]]
        boxes += [record["category_id"], *record["bbox"]]
        marks += [record["area"], CROWD * record["iscrowd"] + IGNORE * record.get("ignore", 0)]
    nothing = [value for part, value in layout.empty.items() if part != "score"]
    rows = (
        (
            image,
            " ".join(map(str, boxes or nothing)),
            " ".join(map(str, marks or [NO_MARKS])),
            "Public" if image in public else "Private",
        )
        for image, (boxes, marks) in cells.items()
    )
    return {
        "metric.py": _template("kaggle_metric.py.txt").format(rules=draft.open_rules),
        "solution.csv": _csv([*layout[:2], MARKS_COLUMN, "Usage"], rows),
    }
