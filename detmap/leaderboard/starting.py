"""Start a competition from its ground truth."""

import hashlib
import json
import os
import secrets
import tempfile
from pathlib import Path
from typing import Literal

import numpy as np

from detmap.api.options import Options
from detmap.base.errors import InputError, reading, shown, some
from detmap.base.hints import Angles, BoxFormat, FilePath, GeometryName, Numbers
from detmap.base.messages import Remedy
from detmap.data.ground_truth import GroundTruth
from detmap.formats.layouts import refuse_option
from detmap.formats.recognise import read_truth
from detmap.geometry import geometry_named
from detmap.leaderboard.bundles import Draft, Files, codabench_files, evalai_files, kaggle_files, toml_text
from detmap.leaderboard.competition import parse_competition
from detmap.leaderboard.label_export import exported_labels, public_listing
from detmap.leaderboard.organiser import scorable_truth
from detmap.leaderboard.scoring import validate
from detmap.protocols.catalogue import named

_PLATFORM_FILES = {"codabench": codabench_files, "evalai": evalai_files, "kaggle": kaggle_files}
_KAGGLE_FORMAT = {
    "format": "kaggle",
    "fields": ["class", "score", "x", "y", "width", "height"],
    "empty": "-1 1 0 0 1 1",
}


def _public_images(truth: GroundTruth, share: float, seed: int) -> list[int]:
    """Positions. Ordered by a hash, so that a seed gives the same split under every version of any library."""
    if not 0 < share < 1:
        raise InputError(f"A public share of {shown(share)} is not between 0 and 1.", Remedy("public_share"))
    keys = [hashlib.sha256(ascii((seed, image)).encode()).digest() for image in truth.images.ids]
    public = sorted(sorted(range(len(keys)), key=keys.__getitem__)[: round(share * len(keys))])
    is_public = np.isin(truth.objects.image, public)
    if is_public.all() or not is_public.any():
        raise InputError(
            "One split would have no objects.", Remedy("public_share", None, "nearer to a half"), Remedy("seed")
        )
    return public


def _write_new(folder: FilePath, files: Files) -> None:
    if taken := [name for name in files if os.path.lexists(Path(folder, name))]:
        raise InputError(f"it holds {some(taken)} already. Choose a new folder.", where=os.fspath(folder))
    with reading(os.fspath(folder)):
        for name in files:
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            with open(Path(folder, name), "xb") as file:
                file.write(content.encode() if isinstance(content, str) else content)


def _validated(folder: FilePath, files: Files, sample: str) -> str:
    _write_new(folder, files)
    verdict = validate(Path(folder, "competition.toml"))
    validate(Path(folder, "participants", "competition.toml"), Path(folder, "participants", sample))
    return verdict


def init_competition(
    truth: FilePath | GroundTruth,
    folder: FilePath,
    *,
    platform: Literal["codabench", "evalai", "kaggle"] | None = None,
    public_share: float = 0.5,
    seed: int | None = None,
    protocol: str | None = None,
    geometry: GeometryName | None = None,
    sigmas: Numbers | None = None,
    angles: Angles | None = None,
    truth_angles: Angles | None = None,
    metric: str | None = None,
    intervals: bool = False,
    docker_image: str | None = None,
    split: str | None = None,
    truth_box_format: BoxFormat | None = None,
    image_labels: FilePath | None = None,
    hierarchy: FilePath | None = None,
) -> str:
    """Write a competition into a folder, validate it, and say what was written. No file is ever overwritten.

    Args:
        truth: ground truth in any format. It is read with the last four options, as by `load_ground_truth`.
        public_share: of the images. The others are private.
        seed: by default a random one, since whoever guesses it can tell which images are private.
        protocol: by default the ground truth's own.
        geometry: the kind of shape that is scored, and that the labels keep. By default the protocol's or the labels'.
        sigmas, angles, truth_angles: as for `evaluate`. `angles` holds for submissions.
        metric: the key of `stats` that ranks; by default the first, which is the mAP.
        docker_image: for Codabench, the name under which the image will be pushed.
    """
    if platform is not None and platform not in _PLATFORM_FILES:
        raise InputError(f"The platform {shown(platform)} is unknown. Use one of {some(_PLATFORM_FILES)}.")
    if platform != "codabench":
        refuse_option("Docker image", docker_image, "only Codabench runs one", os.fspath(folder))
    if platform == "kaggle" and intervals:
        raise InputError("Kaggle shows one number, and no intervals. Leave them out.")
    options = Options.of(
        protocol=protocol,
        geometry=geometry,
        sigmas=sigmas,
        angles=angles,
        truth_angles=truth_angles,
        split=split,
        truth_box_format=truth_box_format,
        image_labels=image_labels,
        hierarchy=hierarchy,
    )
    labels = read_truth(truth, options.truth)
    rules = options.rules.applied(labels.protocol, held=named(labels.protocol).geometry)
    labels = scorable_truth(labels, rules, options.truth)
    rules = geometry_named(rules.geometry).settled(rules, labels)
    metric = metric or next(iter(rules.listed_figures))
    seed = secrets.randbits(96) if seed is None else seed
    public = [labels.images.ids[at] for at in _public_images(labels, public_share, seed)]

    box_format = {"box_format": "xywhn" if labels.normalised else "xywh"}
    submission: dict[str, object] = {"format": "coco", **box_format}
    if platform == "kaggle":
        submission = {**_KAGGLE_FORMAT, "normalised": labels.normalised}
    elif labels.protocol == "dota" and rules.geometry == named("dota").geometry and angles is None:
        submission = {"format": "dota"}  # whoever has DOTA's labels has its result files
    stated = {key: value for key, value in (("sigmas", rules.sigmas), ("angles", options.run.angles)) if value}
    open_rules: dict[str, dict[str, object]] = {
        "scoring": {
            "protocol": rules.name,
            "geometry": rules.geometry,
            "metric": metric,
            "intervals": intervals,
            **stated,
        },
        "submission": submission,
    }
    listed_rules = open_rules | {"submission": {**submission, "images": "images.json"}}
    text = f"# Keep this file secret. The splits were drawn with the seed {seed}.\n\n" + toml_text(
        {"truth": {"path": "labels.json", **box_format}, **listed_rules, "splits": {"public": public}}
    )
    dataset, listing = exported_labels(labels, rules), json.dumps(public_listing(labels))
    draft = Draft(
        competition=parse_competition(text),
        dataset=dataset,
        open_rules=toml_text(open_rules),
        reference={"competition.toml": text, "images.json": listing, "labels.json": json.dumps(dataset)},
        participants={"competition.toml": toml_text(listed_rules), "images.json": listing},
        docker_image=docker_image,
    )
    sample, _ = draft.sample_submission()
    files = draft.reference | {f"participants/{name}": data for name, data in draft.starting_kit().items()}
    if platform is not None:
        files |= {f"{platform}/{name}": data for name, data in _PLATFORM_FILES[platform](draft).items()}
    with tempfile.TemporaryDirectory() as trial:  # so that a refusal leaves nothing behind
        _validated(trial, files, sample)
    lines = [*files, _validated(folder, files, sample), "Only the folder participants may be shared."]
    if labels.kind != "coco" and np.isnan(labels.image_sizes).all():
        lines.append("Images that the ground truth does not name are left out, though they may just have no objects.")
    return "\n".join(lines)
