"""What KITTI's and VisDrone's folders of text files share."""

import os
from collections.abc import Iterator

from detmap.base.progress import tracked
from detmap.data.file_names import base_name, is_image, stem
from detmap.data.ground_truth import DatasetFacts
from detmap.formats.fields import checked_rows
from detmap.formats.files import read_text
from detmap.formats.folders import child, files_under
from detmap.formats.image_files import image_sizes


def placed_rows(name: str, files: dict[str, str]) -> Iterator[tuple[tuple[str, str, int], str, list[str]]]:
    """Each row's place, image and fields."""
    for path in tracked(list(files), f"Reading {name}"):
        for line, fields in checked_rows(read_text(path), path):
            yield (path, "line", line), files[path], fields


def image_facts(folder: str, files: dict[str, str], pictures: dict[str, str]) -> DatasetFacts:
    """`pictures` lie among the labels. A folder of images beside the labels only gives sizes."""
    parent = os.path.dirname(os.path.abspath(folder))
    beside = child(parent, "images") or child(parent, "image_2") or ""
    found = filter(is_image, files_under(beside)) if os.path.isdir(beside) else ()
    by_stem = {stem(file): os.path.join(beside, file) for file in found}
    paths = {image: by_stem.get(base_name(image)) for image in files.values()} | pictures
    sizes = image_sizes(list(paths.values()))
    return DatasetFacts({image: image for image in paths}, None, sizes, image_paths=paths)
