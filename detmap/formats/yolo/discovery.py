"""Find the images, label files and class names of a YOLO dataset."""

import functools
import os
import re
from typing import Any, NamedTuple

from detmap.base.errors import InputError, shown, some
from detmap.base.messages import Remedy
from detmap.data.file_names import is_image, without_suffix
from detmap.formats.folders import NAME_FILES, files_under, first_existing, holds_rows, row_files
from detmap.formats.lists import read_lines
from detmap.formats.splits import split_names
from detmap.formats.yolo.description import Description, description_of, read_yaml

_LAST_LABELS = re.compile(r"^(.*/|)labels/")
_SPLIT_NAMES = {"val": ("val", "validation", "valid"), "validation": ("validation", "val"), "valid": ("valid", "val")}


class Sample(NamedTuple):
    name: str  # relative to its folder
    image: str | None
    label: str | None


class Dataset(NamedTuple):
    entries: list[Sample]
    orphans: list[str]  # label files without an image
    label_places: list[str]
    description: Description
    other_splits: tuple[str, ...] = ()


def _swapped(path: str, old: str, new: str) -> str | None:
    """The path with its last folder called `old` replaced."""
    parts = os.path.abspath(path).split(os.sep)
    places = [place for place, part in enumerate(parts) if part.lower() == old]
    if not places:
        return None
    before, after = parts[: places[-1]], parts[places[-1] + 1 :]
    spellings = [os.sep.join([*before, name, *after]) for name in (new, new.capitalize(), new.upper())]
    return first_existing(*spellings) or spellings[0]


def _pair(images: dict[str, str], label_folder: str, label_files: list[str]) -> tuple[list[Sample], list[str]]:
    """Give each image its label file. With no images, each label file stands for one."""
    prefix = os.path.join(label_folder, "")
    labels = {file[:-4]: prefix + file for file in label_files}
    if not images:
        return [Sample(name, None, label) for name, label in labels.items()], []
    stems = {name: without_suffix(name) for name in images}
    # A folder may hold both images/ and labels/.
    spare = {_LAST_LABELS.sub(r"\1images/", key.casefold()): labels[key] for key in labels.keys() - stems.values()}
    entries = [
        Sample(
            name, images[name], labels.get(key) or spare.pop(key.casefold(), None) or spare.pop(name.casefold(), None)
        )
        for name, key in stems.items()
    ]
    return entries, sorted(spare.values())


def _from_folders(image_folder: str | None, label_folder: str | None) -> tuple[list[Sample], list[str], str]:
    """Labels lie in the matching `labels` folder, or else beside the images."""
    image_files = files_under(image_folder) if image_folder and os.path.isdir(image_folder) else []
    prefix = os.path.join(image_folder or "", "")
    images = {file: prefix + file for file in image_files if is_image(file)}
    if label_folder and label_folder != image_folder and os.path.isdir(label_folder):
        return *_pair(images, label_folder, row_files(files_under(label_folder), label_folder)), label_folder
    return *_pair(images, image_folder or "", row_files(image_files, image_folder)), label_folder or image_folder or ""


def _from_list(path: str, root: str) -> tuple[list[Sample], list[str], str]:
    entries, folder = [], os.path.dirname(path)

    @functools.cache
    def label_folders(parent: str) -> tuple[str, ...]:
        return (
            _swapped(parent, "images", "labels") or parent,
            parent,
            _swapped(parent, "jpegimages", "labels") or parent,
        )

    def label_of(image: str) -> str | None:
        parent, name = os.path.split(image)
        return first_existing(*(os.path.join(base, f"{without_suffix(name)}.txt") for base in label_folders(parent)))

    for line in dict.fromkeys(read_lines(path)):
        parts = line.replace("\\", "/").split("/")
        # A list that was written elsewhere has leading folders that are not here.
        tails = ("/".join(parts[first:]) for first in range(max(len(parts) - 1, 1)))
        places = [
            os.path.join(base, tail)
            for tail in tails
            for base in ([folder] if line.startswith("./") else ["", root, folder])
        ]
        image = first_existing(*places)
        entries.append(
            Sample(
                "/".join(parts).removeprefix("./"),
                image,
                next(filter(None, map(label_of, [image] if image else places)), None),
            )
        )
    if any(entry.image for entry in entries) and (
        lost := [entry.name for entry in entries if not (entry.image or entry.label)]
    ):
        raise InputError(
            f"{path} lists {some(lost)}, but neither image nor label file is there. Correct or remove those lines."
        )
    return entries, [], os.path.join(root, "labels")


def _split_place(given: Any, content: dict[str, Any], path: str, split: str) -> tuple[str, str]:
    """Where a split's folder or list is, and the dataset's root."""
    if not isinstance(given, str) or not isinstance(root := content.get("path", ""), str):
        raise InputError(f"path and {split} must be paths, or {split} a list of them.", where=path)
    folder = os.path.dirname(path)
    given, root = (os.path.expanduser(part.replace("\\", "/")) for part in (given, root))
    # Ultralytics looks in the working folder and in its datasets folder; a moved dataset is beside its YAML file.
    roots = [
        os.path.join(folder, root),
        *([root, os.path.join(folder, "datasets", root), os.path.join("datasets", root)] if root else []),
    ]
    roots.append(folder)
    for base in roots:
        places = dict.fromkeys(
            os.path.normpath(os.path.join(base, part)) for part in (given, given.removeprefix("../"))
        )
        found = [
            place
            for place in places
            if os.path.exists(place) or os.path.isdir(_swapped(place, "images", "labels") or "")
        ]
        if len(found) > 1:  # Roboflow's ../ is spurious, and one export may lie inside another
            raise InputError(
                f"{split} could mean {found[0]} or {found[1]}. Give its absolute path, or drop the ../.", where=path
            )
        if found:
            return found[0], base
    raise InputError(
        f"the {split} split is not at {os.path.normpath(os.path.join(roots[0], given))}. Correct its path, or "
        "pass the labels folder itself.",
        where=path,
    )


def _dataset(parts: list[tuple[list[Sample], list[str], str]], description: Description) -> Dataset:
    entries, orphans = ([item for part in parts for item in part[column]] for column in (0, 1))
    return Dataset(entries, orphans, [part[2] for part in parts], description)  # type: ignore[arg-type]


def from_list(path: str, root: str, description: Description) -> Dataset:
    return _dataset([_from_list(path, root)], description)


def from_yaml(path: str, split: str | None) -> Dataset:
    content, split = read_yaml(path), (split or "val").lower()
    key = next((key for key in _SPLIT_NAMES.get(split, (split,)) if key in content), None)
    if key is None:
        raise InputError(
            f"{path} has no {shown(split)} split.", *(Remedy("split", name) for name in split_names(content)[:5])
        )
    given = content[key] if isinstance(content[key], list) else [content[key]]
    places = dict(_split_place(part, content, path, key) for part in given)
    parts = [
        _from_list(place, root) if os.path.isfile(place) else _from_folders(place, _swapped(place, "images", "labels"))
        for place, root in places.items()
    ]
    others = split_names(name for name in content if content[name] != content[key])
    return _dataset(parts, description_of(content, path))._replace(other_splits=others)


def from_folder(folder: str) -> Dataset:
    """From a folder of labels, of images, or of both."""
    as_labels, as_images = _swapped(folder, "labels", "images"), _swapped(folder, "images", "labels")
    files = files_under(folder)
    if any(map(is_image, files)):
        part = _from_folders(folder, None if row_files(files) else as_images)
    else:
        part = _from_folders(as_labels, folder)
    above = [os.path.normpath(os.path.join(folder, *[".."] * steps)) for steps in range(3)]
    name_files = (os.path.join(base, file) for base in (part[2], *above[:2]) for file in NAME_FILES)
    if names := next((path for path in name_files if os.path.isfile(path) and not holds_rows(path)), None):
        return _dataset([part], Description(read_lines(names), None))
    if (as_labels or as_images) and (path := first_existing(*(os.path.join(base, "data.yaml") for base in above[1:]))):
        return _dataset([part], description_of(read_yaml(path), path))
    return _dataset([part], Description(None, None))
