"""A caller's keywords, checked once and frozen."""

from dataclasses import replace
from typing import Any, Literal, NamedTuple, Self, TypedDict, Unpack

from detmap.base.errors import InputError, needs_scores, shown
from detmap.base.hints import (
    Angles,
    BoxFormat,
    ClassMap,
    ColumnNames,
    FilePath,
    GeometryName,
    IdList,
    Numbers,
    ScoreColumn,
    SizeBy,
    SizeRanges,
)
from detmap.base.messages import Remedy
from detmap.data.box_formats import checked_format
from detmap.data.frames import Frame
from detmap.formats.class_map_text import resolved_class_map
from detmap.formats.layouts import RunLayout, TruthLayout
from detmap.formats.lists import listed_ids
from detmap.geometry import geometry_named
from detmap.geometry.angles import checked_angles
from detmap.joining.placement import Choices
from detmap.metrics.summary import point_threshold
from detmap.protocols.adjustments import caps, iou_thresholds, sigma_list, size_ranges
from detmap.protocols.catalogue import named
from detmap.protocols.rules import Protocol, SizeRange


def stated_columns(given: ColumnNames) -> tuple[tuple[str, str], ...]:
    from detmap.formats.tables import column_roles  # few calls need it, and every command would load it

    return column_roles.stated_columns(given)


class ReadingKeywords(TypedDict, total=False):
    """The keywords of `evaluate` that say how the input is read."""

    geometry: GeometryName | None
    size_by: SizeBy | None
    sigmas: Numbers | None
    angles: Angles | None
    truth_angles: Angles | None
    split: str | None
    image_labels: FilePath | None
    hierarchy: FilePath | None
    box_format: BoxFormat | None
    truth_box_format: BoxFormat | None
    frame: str | None
    as_given: bool
    score_column: ScoreColumn | None
    columns: ColumnNames | None
    truth_columns: ColumnNames | None
    no_scores: bool
    class_map: ClassMap | None
    images: IdList | None
    classes: IdList | None
    class_agnostic: bool
    threads: int | None


class ScoringKeywords(ReadingKeywords, total=False):
    """Those, and the ones that choose the rules."""

    protocol: str | Protocol | None
    iou: Numbers | None
    max_dets: Numbers | None
    sizes: SizeRanges | None


class RuleChoices(NamedTuple):
    """None leaves it to the input or to the protocol."""

    protocol: Protocol | None = None
    geometry: GeometryName | None = None
    thresholds: tuple[float, ...] | None = None
    caps: tuple[int, ...] | None = None
    sizes: tuple[SizeRange, ...] | None = None
    size_by: SizeBy | None = None
    sigmas: tuple[float, ...] | None = None
    states_angles: bool = False
    no_scores: bool = False

    def applied(self, default: str = "coco", held: str = "box") -> Protocol:
        """`held` is the geometry that the predictions suggest."""
        protocol = self.protocol or named(default)
        geometry = geometry_named(self.geometry or (held if protocol.geometry == "box" else protocol.geometry))
        if geometry.name != protocol.geometry:
            protocol = geometry.adapted(protocol)
        if self.size_by not in (None, "box", "mask"):
            raise InputError(f"size_by is {shown(self.size_by)}, but it must be box or mask.")
        if self.size_by == "mask":
            if not geometry.record_keys:
                raise InputError("Boxes are scored, so none can be sized by a mask.", Remedy("geometry", "mask"))
            protocol = replace(protocol, size_by="mask")
        if self.sigmas is not None:
            if geometry.measure != "OKS":
                raise InputError(f"sigmas do not apply to {geometry.noun}.", Remedy("geometry", "keypoints"))
            protocol = replace(protocol, sigmas=self.sigmas)
        if self.states_angles and not geometry.has_angles:
            raise InputError(f"angles do not apply to {geometry.noun}.", Remedy("geometry", "rotated"))
        if self.thresholds is not None:
            protocol = replace(protocol, thresholds=self.thresholds)
        if self.caps is not None:
            protocol = replace(protocol, caps=self.caps, cap_grows=False)
        if self.sizes is not None:
            protocol = replace(protocol, sizes=(protocol.sizes[0], *self.sizes))
            own = {figure.name for figure in protocol.figures if figure.each is None}
            if taken := [name for name, _, _ in self.sizes if f"AP{name}" in own]:
                raise InputError(f"The {protocol.name} protocol has its own AP{taken[0]}. Rename that size range.")
        return self._unranked(protocol) if self.no_scores else protocol

    def _unranked(self, protocol: Protocol) -> Protocol:
        if self.caps or self.sizes:
            raise needs_scores("A cap on detections" if self.caps else "AP by size")
        threshold, *others = self.thresholds or (point_threshold(protocol),)
        if others:
            raise InputError("Without scores, P, R and F1 are for one threshold.", Remedy("iou", f"{threshold:g}"))
        sizes = protocol.sizes[:1]
        return replace(
            protocol, ranked=False, thresholds=(threshold,), caps=(), cap_grows=False, sizes=sizes, figures=()
        )

    def alike_for_all(self) -> Self:
        """Between rivals, shapes size themselves by default, so that adding or dropping boxes gains nothing."""
        has_shapes = bool(geometry_named(self.applied().geometry).record_keys)
        return self._replace(size_by="mask") if has_shapes and self.size_by is None else self


class Options(NamedTuple):
    truth: TruthLayout = TruthLayout()
    run: RunLayout = RunLayout()
    choices: Choices = Choices()
    rules: RuleChoices = RuleChoices()
    # What a suspicion of the input leads to. An interface that has no options to mend it with only warns.
    on_suspicion: Literal["refuse", "warn", "skip"] = "refuse"
    threads: int | None = None

    def with_geometry(self, geometry: GeometryName) -> Self:
        return self._replace(
            truth=self.truth._replace(geometry=geometry, states_geometry=True),
            run=self.run._replace(geometry=geometry),
            rules=self.rules._replace(geometry=geometry),
        )

    @classmethod
    def of(cls, **keywords: Unpack[ScoringKeywords]) -> Self:
        if unknown := keywords.keys() - ScoringKeywords.__annotations__.keys():
            raise TypeError(f"There is no option {min(unknown)}.")
        given: dict[str, Any] = dict(keywords)

        def parsed(name: str, parse: Any) -> Any:
            return None if given.get(name) is None else parse(given[name])

        geometry, protocol = parsed("geometry", lambda name: geometry_named(name).name), parsed("protocol", named)
        angles, truth_angles = parsed("angles", checked_angles), parsed("truth_angles", checked_angles)
        if geometry is None and protocol is not None and protocol.geometry != "box":
            geometry = protocol.geometry
        return cls(
            truth=TruthLayout(
                given.get("split"),
                given.get("image_labels"),
                given.get("hierarchy"),
                parsed("truth_box_format", checked_format),
                geometry or "box",
                truth_angles,
                columns=parsed("truth_columns", stated_columns),
                states_geometry=geometry is not None,
            ),
            run=RunLayout(
                given.get("box_format"),
                given.get("score_column"),
                geometry,
                angles,
                no_scores=bool(given.get("no_scores")),
            )
            ._replace(columns=parsed("columns", stated_columns))
            .checked(),
            choices=Choices(
                class_map=resolved_class_map(given.get("class_map")),
                images=listed_ids(given.get("images"), "images"),
                classes=listed_ids(given.get("classes"), "classes"),
                class_agnostic=bool(given.get("class_agnostic")),
                allows_invented=bool(given.get("no_scores")),
                frame=parsed("frame", Frame.parse),
            ),
            rules=RuleChoices(
                protocol=protocol,
                geometry=geometry,
                size_by=given.get("size_by"),
                sigmas=parsed("sigmas", sigma_list),
                states_angles=bool(angles or truth_angles),
                no_scores=bool(given.get("no_scores")),
                thresholds=parsed("iou", iou_thresholds),
                caps=parsed("max_dets", caps),
                sizes=parsed("sizes", size_ranges),
            ),
            on_suspicion="skip" if given.get("as_given") else "refuse",
            threads=given.get("threads"),
        )
