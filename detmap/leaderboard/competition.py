"""A competition's rules, from its TOML file."""

import difflib
import hashlib
import os
import tomllib
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from detmap.api.options import Options, RuleChoices
from detmap.base.errors import InputError, shown, some
from detmap.base.hints import ClassMap, Id
from detmap.data.box_formats import checked_format
from detmap.formats.class_map_text import resolved_class_map
from detmap.formats.files import read_text
from detmap.formats.layouts import TruthLayout, refuse_option
from detmap.geometry import geometry_named
from detmap.geometry.interface import Geometry
from detmap.joining.placement import Choices
from detmap.leaderboard.faults import organisers_fault
from detmap.leaderboard.prediction_strings import CellLayout, layout_of
from detmap.protocols.rules import Protocol


class Limits(NamedTuple):
    """The defaults leave room for LVIS's six million detections at full precision."""

    bytes: int = 2 << 30
    unpacked_bytes: int = 2 << 30
    compression_ratio: int = 200
    members: int = 250_000
    nesting: int = 8  # folders
    detections: int = 10_000_000
    outline_pixels: int = 500_000_000  # COCO's 500,000 detections as polygons, each 1,000 around


_RULE_KEYS = ("protocol", "geometry", "size_by", "sigmas", "angles", "iou", "max_dets")
_NUMBERS = (int, float, list, str)
_KEYS: dict[str, dict[str, Any]] = {
    "truth": {
        "path": str,
        "split": str,
        "image_labels": str,
        "hierarchy": str,
        "fields": list,
        "box_format": str,
        "angles": str,
    },
    "scoring": {
        "protocol": str,
        "geometry": str,
        "size_by": str,
        "sigmas": _NUMBERS,
        "angles": str,
        "iou": _NUMBERS,
        "equal_iou_counts": bool,
        "max_dets": _NUMBERS,
        "class_agnostic": bool,
        "metric": str,
        "also": list,
        "intervals": bool,
        "groups": (str, dict),
    },
    "splits": {"public": (str, list), "private": (str, list)},
    "submission": {
        "format": str,
        "box_format": str,
        "score_column": str,
        "class_map": (str, int, list, dict),
        "image_key": str,
        "images": str,
        "id_column": str,
        "prediction_column": str,
        "fields": list,
        "empty": str,
        "normalised": bool,
    },
    "limits": dict.fromkeys(Limits._fields, int),
}
_ONLY_FOR = {"score_column": ("yolo",), "box_format": ("coco", "yolo")} | dict.fromkeys(
    ("id_column", "prediction_column", "fields", "empty", "normalised"), ("kaggle",)
)
_ONLY_GEOMETRY = {"yolo": "box", "kaggle": "box", "dota": "rotated"}
BY_STEM = ("yolo", "dota")  # the formats that name an image by its file's stem


@dataclass(frozen=True)
class Competition:
    """docs/leaderboards.md describes each setting."""

    folder: str
    digest: str
    truth: dict[str, Any]
    splits: dict[str, Any]
    protocol: Protocol
    angles: str | None  # of submitted boxes of five numbers
    truth_layout: TruthLayout
    class_agnostic: bool
    metrics: tuple[str, ...]  # the first one ranks
    intervals: bool
    groups: str | dict[str, Id] | None
    format: str
    box_format: str
    score_first: bool
    class_map: ClassMap | None
    by_file_name: bool
    image_list: str | None
    layout: CellLayout | None
    limits: Limits

    @property
    def options(self) -> Options:
        """No reading of a submission is tried against the labels, since the answer would tell of them."""
        choices = Choices(class_agnostic=self.class_agnostic)
        return Options(choices=choices, rules=RuleChoices(self.protocol), on_suspicion="skip")

    @property
    def geometry(self) -> Geometry:
        return geometry_named(self.protocol.geometry)

    @property
    def needs_sizes(self) -> bool:
        """Masks are drawn in their images, whereas points and corners stand by themselves."""
        return self.geometry.is_raster

    def path(self, relative: str | None) -> Any:
        return None if relative is None else os.path.join(self.folder, relative)


def _checked_sections(text: str, name: str) -> dict[str, dict[str, Any]]:
    try:
        content = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{name} is not valid TOML: {error}.") from None

    def known(key: str, table: dict[str, Any], place: str) -> Any:
        if key not in table:
            close = difflib.get_close_matches(key, table, 1)
            raise InputError(
                f"{shown(key)} is no {place}. " + (f"Is {close[0]} meant?" if close else f"Use {', '.join(table)}."),
                where=name,
            )
        return table[key]

    for section, settings in content.items():
        keys = known(section, _KEYS, "section")
        if not isinstance(settings, dict):
            raise InputError(f"{section} must be a section, written [{section}].", where=name)
        for key, value in settings.items():
            kinds = known(key, keys, f"setting of [{section}]")
            if type(value) not in (kinds if isinstance(kinds, tuple) else (kinds,)) or (
                section == "limits" and value < 1
            ):
                raise InputError(
                    f"{key} in [{section}] cannot be {shown(value)}. See docs/leaderboards.md.", where=name
                )
    return {section: content.get(section, {}) for section in _KEYS}


def _choice(settings: dict[str, Any], key: str, choices: tuple[str, ...], default: str | None = None) -> str:
    if (value := settings.get(key, default)) not in choices:
        raise InputError(
            f"{key} in [submission] must be one of {some(choices)}"
            + ("." if value is None else f", not {shown(value)}.")
        )
    return value


def _check_format_holds(kind: str, protocol: Protocol, angles: str | None, name: str) -> None:
    if (held := _ONLY_GEOMETRY.get(kind)) is None:
        return
    if held != protocol.geometry:
        raise InputError(
            f"submissions in the {kind} format hold only {geometry_named(held).noun}. To score "
            f'{geometry_named(protocol.geometry).noun}, take the format "coco", on another platform than Kaggle.',
            where=name,
        )
    refuse_option("setting angles", angles, f"the {kind} format has no boxes of five numbers", name)


def parse_competition(text: str, folder: str = "", name: str = "competition.toml") -> Competition:
    with organisers_fault():
        truth, scoring, splits, submission, limits = _checked_sections(text, name).values()
        if "protocol" not in scoring or "metric" not in scoring:
            raise InputError('[scoring] needs a protocol and a metric, such as "coco" and "AP".', where=name)
        if "private" in splits and "public" not in splits:
            raise InputError("[splits] has a private split but no public one.", where=name)
        kind = _choice(submission, "format", ("coco", "yolo", "dota", "kaggle"))
        if misplaced := [key for key in submission if kind not in _ONLY_FOR.get(key, (kind,))]:
            raise InputError(f"{misplaced[0]} does not apply to the {kind} format.", where=name)
        layout = layout_of(submission) if kind == "kaggle" else None
        options = Options.of(
            truth_angles=truth.get("angles"), **{key: scoring[key] for key in _RULE_KEYS if key in scoring}
        )
        protocol = options.rules.alike_for_all().applied()
        _check_format_holds(kind, protocol, options.run.angles, name)
        box_format = (
            layout.box_format if layout else submission.get("box_format", "cxcywhn" if kind == "yolo" else "xywh")
        )
        metrics = tuple(dict.fromkeys(map(str, [scoring["metric"], *scoring.get("also", [])])))
        if unknown := [metric for metric in metrics if metric not in protocol.listed_figures]:
            raise InputError(
                f"this protocol has no metric {some(unknown)}. See `stats` in docs/protocols.md.", where=name
            )
        class_map, groups = submission.get("class_map", "names" if kind == "dota" else None), scoring.get("groups")
        if groups is not None and not scoring.get("intervals"):
            raise InputError("groups are for intervals. Set intervals = true, or leave them out.", where=name)
        if isinstance(groups, str) and os.path.isfile(os.path.join(folder, groups)):
            groups = os.path.join(folder, groups)
        return Competition(
            folder=folder,
            digest=hashlib.sha256(text.encode()).hexdigest(),
            truth=truth,
            splits=splits,
            protocol=replace(protocol, equal_counts=scoring.get("equal_iou_counts", protocol.equal_counts)),
            angles=options.run.angles,
            truth_layout=options.truth,
            class_agnostic=scoring.get("class_agnostic", False),
            metrics=metrics,
            intervals=scoring.get("intervals", False),
            groups=groups,
            format=kind,
            box_format=checked_format(box_format),
            score_first=_choice(submission, "score_column", ("first", "last"), "last") == "first",
            class_map=class_map if class_map == "names" else resolved_class_map(class_map, folder),
            by_file_name=_choice(submission, "image_key", ("id", "name"), "name" if kind in BY_STEM else "id")
            == "name",
            image_list=submission.get("images"),
            layout=layout,
            limits=Limits(**limits),
        )


def load_competition(source: "str | os.PathLike[str] | Competition") -> Competition:
    """Paths in the file are relative to its folder."""
    if isinstance(source, Competition):
        return source
    path = os.fspath(source)
    with organisers_fault():
        text = read_text(path)
    return parse_competition(text, os.path.dirname(path), os.path.basename(path))
