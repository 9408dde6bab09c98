"""Ground truth and detections in one frame: the same images, classes and units."""

from typing import NamedTuple

import numpy as np

from detmap.base.hints import Id
from detmap.data.arrays import take
from detmap.data.ground_truth import NO_IMAGE_LABELS, GroundTruth, ImageLabels, Objects
from detmap.data.ids import Catalog
from detmap.data.shapes import Shapes


class Found(NamedTuple):
    image: np.ndarray  # positions in the catalogs, int32
    label: np.ndarray
    boxes: np.ndarray
    scores: np.ndarray
    areas: np.ndarray | None = None
    shapes: Shapes | None = None


class Scene(NamedTuple):
    """Every image of `truth` keeps its position, whether or not it is scored."""

    truth: GroundTruth
    classes: Catalog
    objects: Objects
    found: Found
    image_labels: ImageLabels
    scored_images: np.ndarray  # positions
    scored_classes: np.ndarray
    found_rows: np.ndarray | None = None  # each row's place in the input, where that differs
    object_rows: np.ndarray | None = None

    @classmethod
    def of(cls, truth: GroundTruth, classes: Catalog, found: Found) -> "Scene":
        """`classes` holds the ground truth's, and perhaps some that are only predicted."""
        objects, labels = truth.objects, truth.image_labels
        if classes is not truth.classes:
            moved = np.array(list(map(classes.position, truth.classes.ids)), np.int32)
            objects, labels = objects._replace(label=moved[objects.label]), labels._replace(label=moved[labels.label])
        return cls(truth, classes, objects, found, labels, np.arange(len(truth.images)), np.arange(len(classes)))

    def with_rows(self, found: np.ndarray, objects: np.ndarray) -> "Scene":
        return self._replace(
            found=take(self.found, found),
            objects=take(self.objects, objects),
            found_rows=found if self.found_rows is None else self.found_rows[found],
            object_rows=objects if self.object_rows is None else self.object_rows[objects],
        )

    def narrowed(self, images: np.ndarray | None, classes: np.ndarray | None) -> "Scene":
        """Keep the rows of these images and classes. A detection at a negative position is in neither."""
        scene = self._replace(
            scored_images=self.scored_images if images is None else images,
            scored_classes=self.scored_classes if classes is None else classes,
        )
        image_kept, class_kept = np.zeros(len(self.truth.images) + 2, bool), np.zeros(len(self.classes) + 2, bool)
        image_kept[scene.scored_images], class_kept[scene.scored_classes] = True, True
        rows = (
            np.flatnonzero(image_kept[table.image] & class_kept[table.label]) for table in (self.found, self.objects)
        )
        return scene.with_rows(*rows)

    def pooled(self) -> "Scene":
        """All classes as one. Rows go by class first, which is how pycocotools breaks ties in this mode."""
        scene = self.with_rows(*(np.argsort(table.label, kind="stable") for table in (self.found, self.objects)))
        return scene._replace(
            classes=Catalog([0], ["object"]),
            scored_classes=np.arange(1),
            found=scene.found._replace(label=np.zeros_like(scene.found.label)),
            objects=scene.objects._replace(label=np.zeros_like(scene.objects.label)),
            image_labels=NO_IMAGE_LABELS,
        )

    @property
    def class_ids(self) -> list[Id]:
        """Of the classes that are scored."""
        return [self.classes.ids[position] for position in self.scored_classes.tolist()]
