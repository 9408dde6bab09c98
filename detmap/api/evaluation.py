"""The library's main calls."""

import os

from detmap.api import pipeline
from detmap.api.options import Options, stated_columns
from detmap.api.sources import PredictionSource, TruthSource, read_sides
from detmap.base.hints import (
    Angles,
    BoxFormat,
    ClassConfidences,
    ClassMap,
    ColumnNames,
    FilePath,
    GeometryName,
    Grouping,
    IdList,
    Numbers,
    ScoreColumn,
    SizeBy,
    SizeRanges,
)
from detmap.data.ground_truth import GroundTruth
from detmap.formats.layouts import TruthLayout
from detmap.formats.recognise import read_truth
from detmap.geometry.angles import checked_angles
from detmap.protocols.rules import Protocol
from detmap.results.display import Display
from detmap.results.result import Result
from detmap.results.unranked import result_of


def load_ground_truth(
    source: TruthSource,
    *,
    split: str | None = None,
    image_labels: FilePath | None = None,
    hierarchy: FilePath | None = None,
    truth_box_format: BoxFormat | None = None,
    truth_columns: ColumnNames | None = None,
    truth_angles: Angles | None = None,
    geometry: GeometryName | None = None,
    threads: int | None = None,
) -> GroundTruth:
    """Read ground truth once, to score against many times.

    Args:
        source: COCO or LVIS JSON (or its dict), a YOLO `data.yaml` or labels folder, a folder of Pascal VOC
            XML or of named text rows, CVAT XML, an Open Images CSV, or a table.
        split: which part of a `data.yaml` or a dataset's folder; `val` by default.
        image_labels: Open Images' CSV of verified labels.
        hierarchy: Open Images' class hierarchy, as JSON.
        truth_box_format: how its boxes are written, if not as is usual for the format.
        truth_columns: which of a table's columns is what, as a dict or as text such as `class=kind`.
        truth_angles: the unit and direction of its rotated boxes' angles.
        geometry: whose shapes are read now; boxes by default. From a path, others are read when they are first scored.

    Raises:
        InputError: if the input is broken or ambiguous.
    """
    columns = None if truth_columns is None else stated_columns(truth_columns)
    layout = TruthLayout(
        split,
        image_labels,
        hierarchy,
        truth_box_format,
        geometry or "box",
        None if truth_angles is None else checked_angles(truth_angles),
        columns=columns,
        states_geometry=geometry is not None,
    )
    return read_truth(source, layout, threads)


def evaluate(
    truth: TruthSource,
    predictions: PredictionSource,
    *,
    protocol: str | Protocol | None = None,
    geometry: GeometryName | None = None,
    size_by: SizeBy | None = None,
    sigmas: Numbers | None = None,
    angles: Angles | None = None,
    truth_angles: Angles | None = None,
    iou: Numbers | None = None,
    max_dets: Numbers | None = None,
    sizes: SizeRanges | None = None,
    class_agnostic: bool = False,
    images: IdList | None = None,
    classes: IdList | None = None,
    split: str | None = None,
    image_labels: FilePath | None = None,
    hierarchy: FilePath | None = None,
    box_format: BoxFormat | None = None,
    truth_box_format: BoxFormat | None = None,
    frame: str | None = None,
    as_given: bool = False,
    score_column: ScoreColumn | None = None,
    no_scores: bool = False,
    columns: ColumnNames | None = None,
    truth_columns: ColumnNames | None = None,
    class_map: ClassMap | None = None,
    conf: float | ClassConfidences | str | None = None,
    at_precision: float | None = None,
    at_recall: float | None = None,
    confusion: bool = False,
    errors: bool = False,
    ci: bool = False,
    groups: Grouping | None = None,
    check: bool = False,
    report: FilePath | None = None,
    image_folder: FilePath | None = None,
    threads: int | None = None,
) -> Result:
    """Score predictions against ground truth.

    Args:
        truth: a path in any supported format, a COCO dataset as a dict, or a `GroundTruth`.
        predictions: a path, a list or folder of shards,
            a list of COCO result dicts or of Ultralytics `Results`, or `Detections`.
        protocol: `coco`, `ultralytics`, `ultralytics-<version>`, `voc07`, `voc12`, `lvis`, `openimages`, `dota` or
            `crowdpose`. By default `lvis`, `openimages` or `dota` for their own files, and else `coco`.
        geometry: the kind of shape that is scored: `box`, `mask`, `boundary`, `keypoints` or `rotated`. By default
            boxes, or the one shape that the predictions hold if they have no boxes.
        size_by: `box` or `mask`: what sizes a detection that has both. By default the box, as in pycocotools.
        sigmas: for keypoints, each point's OKS constant, or `coco` or `crowdpose`.
        angles: of predicted five-number boxes, if not as is usual for the format: `degrees` or `radians`, with `-cw` or
            `-ccw` for the direction on a screen.
        truth_angles: likewise for the ground truth.
        iou: one IoU threshold or several, in place of the protocol's.
        max_dets: the caps on detections. AP uses the largest, and each gets a recall.
        sizes: size ranges, as a mapping from name to the least and most area.
        class_agnostic: treat all classes as one.
        images: score only these images, by id, file name or stem; or a text file that lists them.
        classes: score only these classes, by id or name.
        split: which part of a `data.yaml` or a VOC folder; `val` by default.
        image_labels: Open Images' CSV of verified labels.
        hierarchy: Open Images' class hierarchy, as JSON.
        box_format: how the predictions' boxes are written: `xywh`, `xyxy`, `cxcywh` or `yxyx`, with a final `n` for
            fractions.
        truth_box_format: likewise for the ground truth.
        frame: the resized image that the predictions are in: `stretch:640`, `stretch:640x384`, `letterbox:640`,
            `padded:640` or `shorter:800`.
        as_given: score even if the labels show that another reading of the input fits far better.
        score_column: `first` or `last`: where the score stands among the numbers of a text row.
        no_scores: the predictions have no scores. The result has P, R and F1, and no AP.
        columns: which of the predictions' columns is what, as a dict or as text such as `image=frame,score=p`.
        truth_columns: likewise for the ground truth.
        class_map: what predicted classes mean: `position`, an offset such as `+1`, `coco80-to-91`,
            `coco91-to-80`, a names file, a list of names, a dict, or text such as `1=2,2=1` or `cat,dog`.
        conf: the confidence at which P, R and F1 are printed. It never filters AP. For one per class, give a
            mapping, text such as `cat=0.4,*=0.25`, or `per-class` for each class's best F1.
        at_precision: print them at the highest recall with this precision, all classes pooled.
        at_recall: likewise, at the highest precision with this recall.
        confusion: add the confusion matrix to what is printed and to `to_dict`.
        errors: likewise, the error breakdown.
        ci: likewise, 95% confidence intervals.
        groups: images that intervals draw together, such as the frames of a clip: a file with an image and its group
            on each row, a mapping from image to group, or a regular expression whose match in a file name is the group.
        check: add the largest difference from pycocotools, which is run on the same shapes.
        report: write an HTML report to this path.
        image_folder: where the report finds the image files, if not beside the ground truth.
        threads: at most this many; by default this process's share of the CPUs. No result depends on it.

    Raises:
        InputError: if the input is broken or ambiguous.
    """
    if report is not None:
        from detmap.report import check_destination, write_report

        check_destination(report, image_folder)
    display = Display(conf, confusion, errors, ci, check, at_precision, at_recall).checked()
    options = Options.of(
        protocol=protocol,
        geometry=geometry,
        size_by=size_by,
        sigmas=sigmas,
        angles=angles,
        truth_angles=truth_angles,
        iou=iou,
        max_dets=max_dets,
        sizes=sizes,
        class_agnostic=class_agnostic,
        images=images,
        classes=classes,
        split=split,
        image_labels=image_labels,
        hierarchy=hierarchy,
        box_format=box_format,
        truth_box_format=truth_box_format,
        frame=frame,
        as_given=as_given,
        score_column=score_column,
        no_scores=no_scores,
        columns=columns,
        truth_columns=truth_columns,
        class_map=class_map,
        threads=threads,
    )
    matches, notes = pipeline.match(read_sides(truth, predictions, options), options)
    numbers = None
    if groups is not None:
        from detmap.metrics.groups import image_groups

        numbers = image_groups(matches.scene.truth, groups, images=matches.scene.scored_images)
    result = result_of(matches, notes, display, numbers)
    if report is not None:
        names = (
            os.path.basename(os.path.abspath(side))
            for side in (predictions, truth)
            if isinstance(side, str | os.PathLike)
        )
        write_report(result, report, title=" against ".join(names), image_folder=image_folder)
    return result
