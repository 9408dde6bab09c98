"""One image with its found, false and missed shapes."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

import numpy as np

from detmap.base.errors import InputError, printable, shown
from detmap.base.extras import require
from detmap.base.hints import ClassConfidences, FilePath, Id
from detmap.data.ids import required_id
from detmap.formats.image_search import ImageFinder
from detmap.geometry import geometry_named
from detmap.joining.images import chosen_images
from detmap.plots.drawing import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    as_typed,
    confidence_text,
    short_labels,
    shortened,
    titled_axes,
)
from detmap.results.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def image(
    result: Result,
    image_id: Id,
    picture: FilePath | np.ndarray | None = None,
    confidence: float | ClassConfidences | None = None,
    iou: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """An image, by id or file name, with its found, false and missed shapes; by default at `result.point`.

    `picture` is its file or its pixels. By default it is looked for beside the ground truth.
    """
    scene, point, geometry = result.matches.scene, result._point_at(confidence, iou), geometry_named(result.geometry)
    truth = scene.truth
    (position,) = chosen_images(truth, [required_id(image_id, "image_id")])
    if position not in scene.scored_images:
        raise InputError(f"The image {shown(image_id)} was left out of this result.")
    picture = ImageFinder(truth, None).path(position) if picture is None else picture
    size, pixels = truth.image_sizes[position], _pixels(picture, truth.image_sizes[position])
    if np.isnan(size).any() and pixels is not None:
        size = np.array(pixels.shape[1::-1])
    size = np.nan_to_num(size, nan=1) if truth.normalised else size
    name = shortened(printable(truth.images.names[position] or str(image_id)))
    ax = titled_axes(ax, f"{name}, at {confidence_text(point)}")
    as_typed([text for text in ax.get_children() if hasattr(text, "get_parse_math")])
    if pixels is not None:
        ax.imshow(pixels, extent=(0, size[0], size[1], 0), cmap="gray")
    names, keys = short_labels([scene.classes.name(at) for at in range(len(scene.classes))]), []
    for outcome, table, chosen, colour, dashes in (
        ("found", scene.found, point.rows.hits, GREEN, "-"),
        ("false", scene.found, point.rows.strays, ORANGE, "--"),
        ("missed", scene.objects, point.missed, BLUE, ":"),
    ):
        rows = chosen[table.image[chosen] == position]
        keys += ax.plot([], [], label=f"{outcome} ({len(rows):,})", color=colour, linestyle=dashes)
        for row in rows.tolist():
            scale, is_missed = size if truth.normalised else np.ones(2), outcome == "missed"
            for line in geometry.outline(table, row, truth):
                ax.plot(
                    *(line * scale).T,
                    linewidth=1.6,
                    marker="." if len(line) < 3 else "",
                    color=colour,
                    linestyle=dashes,
                )
            score = f" {scene.found.scores[row]:.2f}" if not is_missed and result.matches.protocol.ranked else ""
            x, y, _, height = table.boxes[row] * np.tile(scale, 2)
            # A miss is named at its foot, clear of the false detection that often lies on it.
            tag = ax.text(
                x,
                y + height if is_missed else y,
                names[table.label[row]] + score,
                va="bottom" if is_missed else "top",
                clip_on=True,
            )
            tag.set(color="white", fontsize="x-small", bbox={"facecolor": colour, "pad": 1, "linewidth": 0})
            as_typed([tag])
    ax.legend(handles=keys, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=3, frameon=False, fontsize="small")
    width, height = np.where(np.isnan(size), [ax.get_xlim()[1], max(ax.get_ylim())], size)
    ax.set(xlim=(0, width), ylim=(height, 0), xticks=[], yticks=[], aspect="equal")
    ax.spines[:].set(visible=True, color=GREY)
    return ax


def _pixels(picture: FilePath | np.ndarray | None, size: np.ndarray) -> np.ndarray | None:
    """Upright, unless the labels' size shows that they are for the image as it is stored."""
    if picture is None or isinstance(picture, np.ndarray):
        return picture
    try:
        with require("PIL.Image", "report").open(picture) as stored:
            upright = require("PIL.ImageOps", "report").exif_transpose(stored)
            return np.asarray((stored if tuple(size) == stored.size != upright.size else upright).convert("RGB"))
    except OSError as error:
        raise InputError(
            f"The picture {os.fspath(picture)} cannot be read: {error.strerror or 'it is no image'}."
        ) from error
