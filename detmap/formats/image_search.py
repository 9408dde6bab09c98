"""Find an image's file, inside the dataset or the given folder and nowhere else."""

import os
from pathlib import Path

from detmap.base.errors import InputError
from detmap.base.hints import FilePath
from detmap.base.messages import Remedy
from detmap.data.file_names import base_name, confined, is_image
from detmap.data.ground_truth import GroundTruth


def check_image_folder(folder: FilePath | None) -> None:
    if folder is not None and not os.path.isdir(folder):
        raise InputError(
            f"There is no folder {os.fspath(folder)}.", Remedy("image_folder", None, "with the folder of the images")
        )


def _dataset_folders(truth: GroundTruth) -> list[Path]:
    """The ground truth's own folder, and those beside it that the usual layouts keep images in."""
    if not os.path.exists(truth.name):
        return []
    source = Path(os.path.abspath(truth.name))
    home, split = source if source.is_dir() else source.parent, source.stem.rpartition("_")[2]  # COCO's own layout
    beside = (confined(split), f"images/{confined(split)}", "images", "JPEGImages")
    folders = [home, home / "images", *(home.parent / part for part in beside if part.strip("."))]
    # A folder such as labels/val has its images in images/val, and VOC's lists are two levels down.
    return [*folders, home.parent.parent / "images" / home.name, home.parent.parent / "JPEGImages"]


def _labelled_folders(truth: GroundTruth) -> list[Path]:
    """A data.yaml may keep its dataset elsewhere: in folders of images that have their labels beside them."""
    parents = {os.path.dirname(path) for path in truth.image_paths if path}
    above = {folder for parent in parents for folder in (Path(parent), *Path(parent).parents)}
    return [folder for folder in above if folder.name == "images" and (folder.parent / "labels").is_dir()]


class ImageFinder:
    """A file counts only if it still lies in one of the folders once links and `..` are followed."""

    def __init__(self, truth: GroundTruth, folder: FilePath | None) -> None:
        check_image_folder(folder)
        self.truth = truth
        self.folders = _dataset_folders(truth) if folder is None else [Path(folder)]
        # A folder that the user did not name may itself be a link that came with the dataset.
        named, others = self.folders[:1], self.folders[1:] + (_labelled_folders(truth) if folder is None else [])
        self._roots = [Path(os.path.realpath(each)) for each in named]
        self._roots += [
            Path(os.path.realpath(each.parent), each.name) for each in others if not each.parent.is_symlink()
        ]

    def path(self, image: int) -> str | None:
        name, known = confined(self.truth.images.names[image] or ""), self.truth.image_paths[image]
        names = (name, base_name(name), base_name(known or ""))
        for place in [known, *(os.path.join(folder, each) for folder in self.folders for each in names)]:
            if place and is_image(place) and os.path.isfile(place):
                real = Path(os.path.realpath(place))
                if any(map(real.is_relative_to, self._roots)):
                    return str(real)
        return None
