"""Tell apart the formats that are a folder of small files, or a file that describes one."""

import os
import re
from itertools import islice
from types import ModuleType

from detmap.base.errors import InputError, reading, some
from detmap.base.messages import Remedy
from detmap.data.detections import Detections
from detmap.data.file_names import base_name, is_image, without_suffix
from detmap.data.ground_truth import GroundTruth
from detmap.data.ids import Catalog
from detmap.formats import benchmark_text, cvat, dota, kitti, labelme, named_text, tool_files, visdrone, voc
from detmap.formats.fields import as_number, data_rows
from detmap.formats.files import read_text
from detmap.formats.folders import child, files_under, row_files, with_suffix
from detmap.formats.known import PREDICTION_FORMATS, TRUTH_FORMATS
from detmap.formats.layouts import RunLayout, TruthLayout, refuse_option
from detmap.formats.lists import read_lines
from detmap.formats.splits import chosen_subset, split_names
from detmap.formats.xml_files import read_xml
from detmap.formats.yolo import discovery as yolo_dataset
from detmap.formats.yolo import labels as yolo_labels
from detmap.formats.yolo import predictions as yolo_predictions

_NAMED_EDGES = "its XML says which edge is which"


def _by_image(folder: str, files: list[str]) -> dict[str, str]:
    prefix = os.path.join(folder, "")
    return {prefix + file: os.path.splitext(file)[0] for file in files}


def _sample_rows(files: dict[str, str]) -> list[list[str]]:
    """Some class names are numbers, so a few hundred rows are tried."""
    return list(islice((fields for path in files for _, fields in islice(data_rows(read_text(path)), 10)), 200))


def _start_with_names(rows: list[list[str]]) -> bool:
    return 4 * sum(as_number(fields[0]) is None for fields in rows) > len(rows)


def _benchmark(rows: list[list[str]], box_format: str | None, name: str) -> ModuleType | None:
    """The reader of the benchmark whose rows these mostly are."""
    for reader in (kitti, visdrone):
        if 2 * sum(map(reader.is_row, rows[:20])) > len(rows[:20]):
            if box_format != reader.BOX_FORMAT:
                refuse_option("box format", box_format, f"{reader.TITLE}'s rows are {reader.BOX_FORMAT}", name)
            return reader
    return None


def _subfolders(folder: str, start: str | tuple[str, ...]) -> list[str]:
    """Those that are named like a split: val, valid, val2017."""
    with reading(folder), os.scandir(folder) as entries:
        return sorted(entry.path for entry in entries if entry.name.lower().startswith(start) and entry.is_dir())


def _labels_in(folder: str) -> str:
    """The subfolder that YOLO, KITTI or DOTA keeps its labels in, or else the folder itself."""
    if labels := child(folder, "labels") or child(folder, "label_2"):
        return labels
    if len(of_dota := _subfolders(folder, dota.LABEL_FOLDERS)) > 1:
        raise InputError(f"{folder} holds several sets of labels: {some(map(base_name, of_dota))}. Pass one of those.")
    return of_dota[0] if of_dota else folder


def _has_only_dota_splits(folder: str) -> bool:
    """Roboflow puts a data.yaml beside them."""
    splits = _subfolders(folder, "val")
    return any(_subfolders(split, dota.LABEL_FOLDERS) and not child(split, "labels") for split in splits)


def _part_of(folder: str, split: str | None) -> tuple[str, tuple[str, ...]]:
    """The labels of one split, in either of YOLO's layouts: labels/val, or val/labels. Also the other splits."""
    subsets = {base_name(path)[4:-5]: path for path in _subfolders(folder, "obj_") if path.endswith("_data")}
    if subsets:  # CVAT's obj_train_data
        subset = chosen_subset(list(subsets), split, folder)
        return (folder, ()) if subset is None else (subsets.pop(subset), tuple(subsets))
    labels, name = _labels_in(folder), (split or "val").lower()
    for base in (labels, folder):
        parts = [exact] if (exact := child(base, name)) and os.path.isdir(exact) else _subfolders(base, name)
        if len(parts) == 1 and (
            split or _subfolders(base, "train") or re.fullmatch(r"val(id|idation)?\d*", base_name(parts[0]).lower())
        ):
            others = split_names(map(base_name, _subfolders(base, "")), base_name(parts[0]))
            return _labels_in(parts[0]), others
    if split is None and not _subfolders(labels, "train"):
        return labels, ()
    offered = split_names(map(base_name, _subfolders(labels, "")))
    raise InputError(
        f"{folder} needs exactly one folder for the split {name}.",
        *([Remedy("split", other) for other in offered[:5]] or [Remedy("split", None, "with a folder's name")]),
    )


def _from_folder(folder: str, other_splits: tuple[str, ...], layout: TruthLayout) -> GroundTruth:
    files, box_format = files_under(folder), layout.box_format
    texts, xml = _by_image(folder, row_files(files, folder)), _by_image(folder, with_suffix(files, ".xml"))
    pictures = {without_suffix(file): os.path.join(folder, file) for file in files if is_image(file)}
    only_text, only_xml = {*texts.values()} - {*xml.values()}, {*xml.values()} - {*texts.values()}
    if only_xml and only_text & pictures.keys():
        raise InputError(
            f"{folder} has some images' labels as XML and others' as text, such as {some(sorted(only_text), 1)}. Use "
            "one format."
        )
    if only_xml or (xml and not only_text):
        refuse_option("box format", box_format, _NAMED_EDGES, folder)
        return voc.ground_truth(folder, xml, pictures, layout.geometry, other_splits)
    rows = _sample_rows(texts)
    if reader := _benchmark(rows, box_format, folder):
        if all(image.lower().startswith("annotations/") for image in texts.values()):  # VisDrone's, beside images
            return _from_folder(
                os.path.join(folder, next(iter(texts.values())).partition("/")[0]), other_splits, layout
            )
        facts = benchmark_text.image_facts(folder, texts, pictures)._replace(other_splits=other_splits)
        return reader.ground_truth(folder, texts, facts)
    if dota.are_labels(folder, list(texts)):
        return dota.ground_truth(folder, texts, pictures, layout, other_splits)
    if _start_with_names(rows):
        return named_text.ground_truth(folder, texts, pictures, box_format, other_splits)
    if not texts and any(
        map(tool_files.is_labelme, islice(drawn := _by_image(folder, with_suffix(files, ".json")), 20))
    ):
        return labelme.ground_truth(folder, drawn, pictures, layout, other_splits)
    if not texts and (others := with_suffix(files, ".json") + with_suffix(files, ".csv")):
        raise InputError(
            f"{folder} is a folder without label files. Pass the annotation file itself: {some(others)}. "
            + TRUTH_FORMATS
        )
    if files and not texts and not pictures and not with_suffix(files, ".txt"):
        raise InputError(f"{folder} has no label file, only {some(files)}. {TRUTH_FORMATS}")
    return yolo_labels.ground_truth(
        yolo_dataset.from_folder(folder)._replace(other_splits=other_splits), folder, layout
    )


def ground_truth(path: str, suffix: str, layout: TruthLayout) -> GroundTruth:
    if suffix == ".txt":
        raise InputError(f"{path} is a single text file. Pass the folder of label files, or the dataset's data.yaml.")
    if suffix == ".xml":
        refuse_option("box format", layout.box_format, _NAMED_EDGES, path)
        if (root := read_xml(path)).tag == "annotations":
            return cvat.ground_truth(path, root, layout)
        refuse_option("split", layout.split, "this file holds one image's labels", path)
        return voc.ground_truth(path, {path: os.path.basename(path)[:-4]}, {}, layout.geometry)
    if suffix != "/":
        return yolo_labels.ground_truth(yolo_dataset.from_yaml(path, layout.split), path, layout)
    described = child(path, "data.yaml") or child(path, "annotations.xml")
    if described and not _has_only_dota_splits(path):
        return ground_truth(described, os.path.splitext(described)[1].lower(), layout)
    if (annotations := child(path, "Annotations")) and with_suffix(files_under(annotations), ".xml"):
        refuse_option("box format", layout.box_format, _NAMED_EDGES, path)
        return voc.devkit_ground_truth(path, annotations, layout.split, layout.geometry)
    return _from_folder(*_part_of(path, layout.split), layout)


def detections(path: str, layout: RunLayout, truth: GroundTruth, threads: int | None) -> Detections:
    if os.path.isdir(path):
        folder = child(path, "labels") or path
        files = files_under(folder)
    else:
        folder, files = os.path.dirname(path), [os.path.basename(path)]
    texts = _by_image(folder, row_files(files, folder))
    if not texts and (others := [file for file in files if not is_image(file)] or files):
        raise InputError(
            f"{folder} holds no .txt predictions, only {some(others)}. Pass the predictions file, or save them with "
            f"save_txt=True save_conf=True. {PREDICTION_FORMATS}"
        )
    if any(voc.RESULT_FILE.fullmatch(base_name(file)) for file in islice(texts, 3)):
        return voc.detections(path, list(texts), layout)
    rows = _sample_rows(texts)
    if reader := _benchmark(rows, layout.box_format, path):
        refuse_option("score column", layout.score_column, f"{reader.TITLE}'s rows have a place for the score", path)
        return reader.detections(path, texts)
    if dota.are_results(list(texts)):
        return dota.detections(path, list(texts), layout, threads)
    if _start_with_names(rows):
        return named_text.detections(path, texts, layout)
    names = read_lines(os.path.join(folder, "classes.txt")) if "classes.txt" in files else None
    class_list = None if names is None else Catalog(range(len(names)), names)
    return yolo_predictions.detections(path, texts, layout, truth, class_list)
