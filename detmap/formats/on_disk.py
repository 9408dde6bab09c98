"""Tell apart the formats that are a folder of small files, or a file that describes one."""

import os
from itertools import islice

from detmap.data.detections import Detections
from detmap.data.file_names import base_name, is_image, without_suffix
from detmap.data.ground_truth import GroundTruth
from detmap.data.ids import Catalog
from detmap.errors import InputError, some
from detmap.formats import cvat, named_text, voc, yolo_dataset, yolo_labels, yolo_predictions
from detmap.formats.fields import as_number, data_rows
from detmap.formats.files import read_bytes, read_text
from detmap.formats.folders import child, files_under, row_files, with_suffix
from detmap.formats.lists import read_lines
from detmap.formats.xml_files import read_xml


def _by_image(folder: str, files: list[str]) -> dict[str, str]:
    prefix = os.path.join(folder, "")
    return {prefix + file: file[:-4] for file in files}


def _start_with_names(files: dict[str, str]) -> bool:
    """Whether rows start with a class name. Some names are numbers, so a few hundred rows are tried."""
    rows = (fields for path in files for _, fields in islice(data_rows(read_text(path, "replace")), 10))
    named = [as_number(fields[0]) is None for fields in islice(rows, 200)]
    return 4 * sum(named) > len(named)


def _part_of(folder: str, split: str | None) -> str:
    """The labels of one split, in either of YOLO's layouts: labels/val, or val/labels."""
    labels = child(folder, "labels")
    for base in (labels or folder, folder):
        for name in (split,) if split else ("val", "valid", "validation"):
            if (part := child(base, name)) and os.path.isdir(part):
                return child(part, "labels") or part
    if split is not None:
        raise InputError(f"{folder} has no folder for the split {split}. Pass that split's labels folder itself.")
    if child(labels or folder, "train") and os.path.isdir(child(labels or folder, "train") or ""):
        raise InputError(f"{folder} has no val split. Choose one with --split.")
    return labels or folder


def ground_truth(path: str, suffix: str, split: str | None) -> GroundTruth:
    if suffix == ".txt":
        raise InputError(f"{path} is a single text file. Pass the folder of label files, or the dataset's data.yaml.")
    if suffix == ".xml":
        root = read_xml(path)
        return (
            cvat.ground_truth(path, root)
            if root.tag == "annotations"
            else voc.ground_truth(path, {path: os.path.basename(path)[:-4]})
        )
    if suffix != "/":
        return yolo_labels.ground_truth(yolo_dataset.from_yaml(path, split), path)
    if described := child(path, "data.yaml") or child(path, "annotations.xml"):
        return ground_truth(described, os.path.splitext(described)[1].lower(), split)
    if (annotations := child(path, "Annotations")) and with_suffix(files_under(annotations), ".xml"):
        return voc.ground_truth(path, voc.split_files(path, annotations, split))
    folder = _part_of(path, split)
    files = files_under(folder)
    texts, xml = _by_image(folder, row_files(files)), _by_image(folder, with_suffix(files, ".xml"))
    if len(xml) >= max(len(texts), 1):
        return voc.ground_truth(folder, xml)
    if _start_with_names(texts):
        return named_text.ground_truth(
            folder, texts, {without_suffix(file): os.path.join(folder, file) for file in files if is_image(file)}
        )
    if not texts and (others := with_suffix(files, ".json") + with_suffix(files, ".csv")):
        raise InputError(f"{folder} is a folder without label files. Pass the annotation file itself: {some(others)}.")
    return yolo_labels.ground_truth(yolo_dataset.from_folder(folder), folder)


def detections(path: str, box_format: str | None, score_column: str | None, keypoint_values: int | None) -> Detections:
    if os.path.isdir(path):
        folder = child(path, "labels") or path
        files = files_under(folder)
    else:
        folder, files = os.path.dirname(path), [os.path.basename(path)]
    texts = _by_image(folder, row_files(files))
    if not texts and (others := [file for file in files if not is_image(file)] or files):
        raise InputError(
            f"{folder} holds no .txt predictions, only {some(others)}. Pass the predictions file, or save them with "
            "save_txt=True save_conf=True."
        )
    if any(voc.RESULT_FILE.fullmatch(base_name(file)) for file in islice(texts, 3)):
        return voc.detections(path, list(texts), box_format)
    if _start_with_names(texts):
        return named_text.detections(path, texts, box_format, score_column)
    found = yolo_predictions.detections(path, texts, read_bytes, box_format, score_column, keypoint_values)
    if "classes.txt" in files:
        names = read_lines(os.path.join(folder, "classes.txt"))
        found.class_list = Catalog(range(len(names)), names)
    return found
