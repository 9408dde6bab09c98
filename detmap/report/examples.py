"""The images that the page of a result shows, and the rows that are drawn on each."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from detmap.base.hints import FilePath
from detmap.base.tables import strict_json
from detmap.metrics.breakdown import Breakdown
from detmap.metrics.confusion import across_classes
from detmap.report.gallery import MOST_OUTLINES, Outline, chosen_in_turn, commonest_first, exhibits
from detmap.report.score_columns import HIT, RowFates
from detmap.results.result import Result

if TYPE_CHECKING:
    from detmap.metrics.suspects import Suspect

_PAIRS, _WEAKEST = 10, 5


def _queues(result: Result, row_fates: RowFates, errors: Breakdown | None) -> Iterator[list[int]]:
    """Images for each thing that the page leads to, at the threshold that it opens with."""
    point, scene = result.point, result.matches.scene
    found, objects, strays, missed = scene.found, scene.objects, point.rows.strays, point.missed
    faulty = np.r_[found.image[strays], objects.image[missed]]
    labels = row_fates.place[np.r_[found.label[strays], objects.label[missed]]]
    yield commonest_first(faulty)
    rows, partners = across_classes(point.sweep.partnered, strays, missed)
    cells = objects.label[partners].astype(np.int64) * len(scene.classes) + found.label[rows]
    yield from (commonest_first(found.image[rows[cells == cell]]) for cell in commonest_first(cells)[:_PAIRS])
    if errors is not None:
        yield from (commonest_first(found.image[strays[row_fates.slot[strays] == kind]]) for kind in range(HIT))
        yield commonest_first(objects.image[errors.unseen])
    merit = result.ap.mean(axis=0) if result.matches.protocol.ranked else point.f1
    by_class = [commonest_first(faulty[labels == label]) for label in np.argsort(merit, kind="stable")]
    yield from by_class[:_WEAKEST]
    yield from ([*queue[:1]] for queue in by_class[_WEAKEST:])


def examples(
    result: Result, row_fates: RowFates, errors: Breakdown | None, suspects: "list[Suspect]", folder: FilePath | None
) -> list[dict[str, Any]]:
    scene = result.matches.scene
    found, objects, images = scene.found, scene.objects, scene.truth.images
    doubted = [images.position(suspect.image_id) for suspect in suspects]
    # The likeliest suspects come first, and images without a mistake fill what room is left.
    chosen = chosen_in_turn([*([image] for image in doubted[:12]), doubted, *_queues(result, row_fates, errors)])
    chosen = chosen_in_turn([[*dict.fromkeys([*chosen, *scene.scored_images[:1000].tolist()])]])
    kept = np.r_[row_fates.hits, row_fates.strays]
    kept = kept[np.isin(found.image[kept], chosen)]
    kept = kept[np.argsort(-found.scores[kept], kind="stable")]
    wanted = row_fates.objects[np.argsort(row_fates.found_at[row_fates.objects], kind="stable")]
    wanted = wanted[np.isin(objects.image[wanted], chosen)]

    def marker(image: int, outline: Outline) -> dict[str, Any]:
        rows, targets = kept[found.image[kept] == image], wanted[objects.image[wanted] == image]
        return {
            "detections": [
                [
                    row,
                    int(row_fates.place[found.label[row]]),
                    float(found.scores[row]),
                    int(row_fates.slot[row]),
                    outline(found, row),
                ]
                for row in rows[:MOST_OUTLINES].tolist()
            ],
            "objects": [
                [
                    row,
                    int(row_fates.place[objects.label[row]]),
                    strict_json(float(row_fates.found_at[row])),
                    errors is not None and bool(errors.unseen[row]),
                    outline(objects, row),
                ]
                for row in targets[:MOST_OUTLINES].tolist()
            ],
            "undrawn": len(rows[MOST_OUTLINES:]) + len(targets[MOST_OUTLINES:]),
            "suspects": [
                {
                    "rank": rank,
                    "label": [] if each.object_row is None else outline(objects, each.object_row),
                    "detection": [] if each.detection_row is None else outline(found, each.detection_row),
                }
                for rank, each in enumerate(suspects)
                if doubted[rank] == image
            ],
        }

    return exhibits(scene.truth, result.geometry, chosen, marker, folder)
