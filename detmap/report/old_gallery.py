"""The worst images, with their boxes."""

import io
import os
import warnings
from typing import NamedTuple

import numpy as np

from detmap.base.extras import require
from detmap.data.file_names import base_name, confined, is_image
from detmap.data.ground_truth import GroundTruth
from detmap.formats.image_files import shown_size
from detmap.geometry import geometry_named
from detmap.metrics.listings import ImageCounts
from detmap.report.pictures import data_address
from detmap.results.result import Result

_IMAGES, _LONGEST_SIDE, _MOST_BOXES = 9, 640, 150


class Mark(NamedTuple):
    outcome: str
    label: str
    lines: list[np.ndarray]

    @property
    def path(self) -> str:
        """As SVG draws it."""
        return " ".join("M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in line.tolist()) for line in self.lines)


class Exhibit(NamedTuple):
    counts: ImageCounts
    frame: list[float]
    picture: str | None
    marks: list[Mark]


def _image_path(truth: GroundTruth, image: int, folder: str | None) -> str | None:
    """A name in a label file may not lead out of the folders that are searched."""
    name, home = confined(truth.images.names[image] or ""), os.path.dirname(truth.name)
    known = truth.image_paths[image] if folder is None else None
    split = os.path.splitext(base_name(truth.name))[0].rpartition("_")[2]  # COCO's own layout
    beside = ("", "images", f"../{split}", f"../images/{split}", "../images") if os.path.isfile(truth.name) else ()
    folders = [folder] if folder else [os.path.join(home, part) for part in beside]
    places = [known, *(os.path.join(place, each) for place in folders for each in (name, base_name(name)))]
    return next((place for place in places if place and is_image(place) and os.path.isfile(place)), None)


def _thumbnail(path: str, size: np.ndarray) -> tuple[str | None, np.ndarray]:
    """A small JPEG, and the size that boxes are measured in."""
    pillow = require("PIL.Image", "report")
    try:
        with warnings.catch_warnings(action="ignore"), pillow.open(path) as image:
            labelled_as_stored = tuple(size) == image.size != shown_size(image)
            size = np.array(shown_size(image), float) if np.isnan(size).any() else size
            image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
            shown = image if labelled_as_stored else require("PIL.ImageOps", "report").exif_transpose(image)
            shown.convert("RGB").save(jpeg := io.BytesIO(), "JPEG", quality=75)
    except (OSError, ValueError, pillow.DecompressionBombError):
        return None, size  # the boxes alone still tell the story
    return data_address("image/jpeg", jpeg.getvalue()), size


def exhibits(result: Result, folder: str | None) -> list[Exhibit]:
    point, scene = result.point, result.matches.scene
    truth, geometry = scene.truth, geometry_named(result.geometry)
    shown = []
    for counts in result.worst_images(_IMAGES):
        image, picture = truth.images.position(counts.image_id), None
        size = truth.image_sizes[image]
        if path := _image_path(truth, image, folder):
            picture, size = _thumbnail(path, size)
        size = np.nan_to_num(size, nan=480) if truth.normalised else size
        scale, marks = size if truth.normalised else 1, []
        for outcome, table, chosen in (
            ("found", scene.found, point.rows.hits),
            ("false", scene.found, point.rows.strays),
            ("missed", scene.objects, point.missed),
        ):
            for row in chosen[table.image[chosen] == image][:_MOST_BOXES]:
                score = "" if outcome == "missed" else f" {scene.found.scores[row]:.2f}"
                marks.append(
                    Mark(
                        outcome,
                        scene.classes.name(table.label[row]) + score,
                        [line * scale for line in geometry.outline(table, row, scene.truth)],
                    )
                )
        if np.isnan(size).any():
            size = np.vstack([[1, 1], *(line for mark in marks for line in mark.lines)]).max(axis=0)
        shown.append(Exhibit(counts, size.tolist(), picture, marks))
    return shown
