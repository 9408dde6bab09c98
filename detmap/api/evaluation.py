"""The library's main call."""

import os
from typing import Any

from detmap.base.errors import InputError, shown
from detmap.data.scene import Scene
from detmap.formats.lists import listed_ids
from detmap.formats.recognise import load_detections, load_ground_truth
from detmap.joining.class_maps import CLASS_MAP_WORDS
from detmap.joining.placement import join
from detmap.matching.matches import match_scene
from detmap.metrics.summary import threshold_index
from detmap.protocols.rules import Protocol, adjusted
from detmap.results.result import Result


def resolved_class_map(class_map: Any, folder: str = "") -> Any:
    """A names file as its list of names; anything else as it is."""
    if not isinstance(class_map, str | os.PathLike) or CLASS_MAP_WORDS.fullmatch(str(class_map)):
        return class_map
    from detmap.formats.yolo.discovery import read_class_names

    if not os.path.exists(path := os.path.join(folder, class_map)):
        raise InputError(
            f"The class map {shown(path)} is no file, nor position, coco80-to-91, coco91-to-80 or an offset such as +1."
        )
    return read_class_names(path)


def read_scene(
    truth: Any,
    predictions: Any,
    *,
    split: str | None = None,
    image_labels: Any = None,
    hierarchy: Any = None,
    box_format: str | None = None,
    score_column: str | None = None,
    class_map: Any = None,
    images: Any = None,
    classes: Any = None,
    class_agnostic: bool = False,
    threads: int | None = None,
) -> tuple[Scene, list[str]]:
    """Read and join both sides. The arguments are `evaluate`'s."""
    class_map = resolved_class_map(class_map)
    truth = load_ground_truth(truth, split=split, image_labels=image_labels, hierarchy=hierarchy, threads=threads)
    return join(
        truth,
        load_detections(
            predictions,
            box_format=box_format,
            score_column=score_column,
            keypoint_values=truth.keypoint_values,
            threads=threads,
        ),
        class_map=class_map,
        images=listed_ids(images, "images"),
        classes=listed_ids(classes, "classes"),
        class_agnostic=class_agnostic,
        threads=threads,
    )


def evaluate(
    truth: Any,
    predictions: Any,
    *,
    protocol: str | Protocol | None = None,
    iou: Any = None,
    max_dets: Any = None,
    sizes: Any = None,
    class_agnostic: bool = False,
    images: Any = None,
    classes: Any = None,
    split: str | None = None,
    image_labels: Any = None,
    hierarchy: Any = None,
    box_format: str | None = None,
    score_column: str | None = None,
    class_map: Any = None,
    conf: float | None = None,
    confusion: bool = False,
    errors: bool = False,
    ci: bool = False,
    check: bool = False,
    report: Any = None,
    image_folder: Any = None,
    threads: int | None = None,
) -> Result:
    """Score predictions against ground truth.

    Args:
        truth: a path in any supported format, a COCO dataset as a dict, or a `GroundTruth`.
        predictions: a path, a list of COCO result dicts, or `Detections`.
        protocol: `coco`, `ultralytics`, `ultralytics-<version>`, `voc07`, `voc12`, `lvis` or `openimages`.
            By default `lvis` for an LVIS file, `openimages` for its CSV, and else `coco`.
        iou: one IoU threshold or several, in place of the protocol's.
        max_dets: the caps on detections. AP uses the largest, and each gets a recall.
        sizes: size ranges, as a mapping from name to the least and most area.
        class_agnostic: treat all classes as one.
        images: score only these images, by id, file name or stem; or a text file that lists them.
        classes: score only these classes, by id or name.
        split: which part of a `data.yaml` or a VOC folder; `val` by default.
        image_labels: Open Images' CSV of verified labels.
        hierarchy: Open Images' class hierarchy, as JSON.
        box_format: how the predictions' boxes are written: `xywh`, `xyxy` or `cxcywh`, with a final `n` for fractions.
        score_column: `first` or `last`: where the score stands among the numbers of a text row.
        class_map: what predicted classes mean: `position`, an offset such as `+1`, `coco80-to-91`,
            `coco91-to-80`, a names file, a list of names, or a dict.
        conf: the confidence at which P, R and F1 are printed. It never filters AP.
        confusion: add the confusion matrix to what is printed and to `to_dict`.
        errors: likewise, the error breakdown.
        ci: likewise, 95% confidence intervals.
        check: likewise, the largest difference from pycocotools, which is run on the same boxes.
        report: write an HTML report to this path.
        image_folder: where the report finds the image files, if not beside the ground truth.
        threads: at most this many; by default this process's share of the CPUs. No result depends on it.

    Raises:
        InputError: if the input is broken or ambiguous.
    """
    if report is not None:
        from detmap.report import check_destination, write_report

        check_destination(report)
    scene, notes = read_scene(
        truth,
        predictions,
        split=split,
        image_labels=image_labels,
        hierarchy=hierarchy,
        box_format=box_format,
        score_column=score_column,
        class_map=class_map,
        images=images,
        classes=classes,
        class_agnostic=class_agnostic,
        threads=threads,
    )
    rules = adjusted(protocol or scene.truth.protocol, iou, max_dets, sizes)
    result = Result(match_scene(scene, rules, threads), notes, conf)
    if confusion:
        result.extras["confusion"] = result.point.confusion.tolist()
    if errors:
        result.extras["errors"] = result.errors().to_dict()
    if ci:
        metrics = ("map", "map50")[: 1 + (threshold_index(rules, 0.5) is not None)]
        result.extras["ci"] = {metric: result.interval(metric)._asdict() for metric in metrics}
    if check:
        from detmap.api.crosscheck import against_pycocotools

        result.extras["check"] = against_pycocotools(result)
    if report is not None:
        names = (
            os.path.basename(os.path.abspath(side))
            for side in (predictions, truth)
            if isinstance(side, str | os.PathLike)
        )
        write_report(result, report, title=" against ".join(names), image_folder=image_folder)
    return result
