"""`pycocotools.coco`. A dataset stays in columns until someone reads its dicts."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NoReturn, Protocol, TypeAlias

import numpy as np

from detmap.base.errors import InputError, shown
from detmap.base.hints import FilePath, Id, JsonObject
from detmap.compat import mask
from detmap.compat.annotations import Annotations, parsed, results_from_matrix, table_of_results, table_of_truth
from detmap.compat.record_shapes import written_from
from detmap.compat.run_length_dicts import Rle
from detmap.data.ids import Catalog
from detmap.formats.coco import dataset as reader
from detmap.formats.coco.records import RecordOrigin, Wanted, has_box
from detmap.formats.json_document import Document
from detmap.geometry import shapes_in
from detmap.geometry.interface import Geometry

_INDEXES = ("anns", "imgs", "cats", "imgToAnns", "catToImgs")
OneOrMany: TypeAlias = Id | Iterable[Id] | np.ndarray


class CocoLike(Protocol):
    """This module's COCO, or pycocotools' own."""

    def getImgIds(self) -> list[Any]: ...

    def getCatIds(self) -> list[Any]: ...


def listed(given: Any) -> list[Any]:
    return (
        list(given)
        if isinstance(given, Iterable) and not isinstance(given, str) and getattr(given, "shape", None) != ()
        else [given]
    )


def _key(value: Any) -> Any:
    return value.item() if hasattr(value, "item") else value


def _indexes(dataset: dict[str, Any]) -> dict[str, Any]:
    annotations = dataset.get("annotations", [])
    by_image, by_class = defaultdict(list), defaultdict(list)
    for number, annotation in enumerate(annotations, 1):
        annotation.setdefault("id", number)
        by_image[annotation["image_id"]].append(annotation)
        if "categories" in dataset:
            by_class[annotation["category_id"]].append(annotation["image_id"])
    by_id = (
        {entry["id"]: entry for entry in dataset.get(section, [])}
        for section in ("annotations", "images", "categories")
    )
    return dict(zip(_INDEXES, (*by_id, by_image, by_class), strict=True))


class COCO:
    """A COCO dataset or a set of results, as in pycocotools."""

    dataset: dict[str, Any]
    anns: dict[Any, Any]
    imgs: dict[Any, Any]
    cats: dict[Any, Any]
    imgToAnns: dict[Any, list[Any]]
    catToImgs: dict[Any, list[Any]]
    # An object that pycocotools pickled has only these defaults.
    _table: Annotations | None = None
    _source: Any = None  # what the dicts are built from: a document, or results
    _parent: Any = None  # the ground truth, if these are results

    def __init__(self, annotation_file: FilePath | dict[str, Any] | None = None) -> None:
        if annotation_file is None or isinstance(annotation_file, dict):
            self.dataset = annotation_file or {}
            vars(self).update(_indexes({}))
        else:
            path = os.fspath(annotation_file)
            self._source = document = Document.read(path)
            # Captions and image lists load too; what keeps a file from being scored is said when it is.
            with contextlib.suppress(InputError):
                self._table = table_of_truth(
                    reader.ground_truth(reader.parse(document, Wanted(True, None, deferred=True)), path), document
                )
        if annotation_file is not None and (self._table is None or type(self).createIndex is not COCO.createIndex):
            self.createIndex()

    def __getattr__(self, name: str) -> Any:
        """Build the dicts on first use. From then on they may be edited, so the columns go."""
        if name not in ("dataset", *_INDEXES) or vars(self).get("_source") is None:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        dataset = self._load()
        indexes = _indexes(dataset if self._table else {})  # without columns, createIndex comes next
        for attribute, value in {"dataset": dataset, **indexes}.items():
            vars(self).setdefault(attribute, value)
        self._source = self._table = self._parent = None
        return vars(self)[name]

    def _load(self) -> dict[str, Any]:
        source = self._source
        if isinstance(source, Document):
            source = parsed(source)
        if self._parent is None or self._table is None:
            if not isinstance(source, dict):
                raise InputError(f"{self._source.name} is not a COCO dataset. Load results with loadRes.")
            return source
        extras = source["annotations"] if isinstance(source, dict) else source
        truth = self._parent.dataset
        return {
            "info": dict(truth.get("info") or {}),
            "images": list(truth.get("images", [])),
            "categories": [dict(category) for category in truth.get("categories", [])],
            "annotations": self._table.result_dicts(extras, self._parent.imgs),
        }

    def columns(self, geometry: Geometry) -> Annotations | None:
        """The annotations as columns, while no one has been able to change them."""
        if "imgToAnns" in vars(self) or (table := self._table) is None:
            return None
        if isinstance(self._source, list) and self._source and geometry.record_keys and table.written is None:
            # Shapes beside boxes are costly to read from dicts, so they waited until now.
            written = written_from(self._source, geometry, RecordOrigin("the results", "coco"))
            return replace(table, written=written)
        return table

    def createIndex(self) -> None:
        vars(self).update(_indexes(self.dataset))
        self._source = self._table = self._parent = None

    def info(self) -> None:
        for key, value in self.dataset["info"].items():
            print(f"{key}: {value}")

    def _catalog(self, name: str, index: str) -> list[Any] | None:
        """The ids of a section in file order, if they are known without the dicts."""
        if self._table is None or index in vars(self) or "dataset" in vars(self):
            return None
        return list(self._table.listed[name]) if self._parent is None else None

    def getAnnIds(
        self, imgIds: OneOrMany = (), catIds: OneOrMany = (), areaRng: Sequence[float] = (), iscrowd: int | None = None
    ) -> list[Any]:
        images, classes = listed(imgIds), set(map(_key, listed(catIds)))
        chosen = (
            [entry for image in images for entry in self.imgToAnns.get(_key(image), ())]
            if images
            else self.dataset["annotations"]
        )
        return [
            entry["id"]
            for entry in chosen
            if (not classes or entry["category_id"] in classes)
            and (not len(areaRng) or areaRng[0] < entry["area"] < areaRng[1])
            and (iscrowd is None or entry.get("iscrowd", 0) == iscrowd)
        ]

    def getCatIds(self, catNms: OneOrMany = (), supNms: OneOrMany = (), catIds: OneOrMany = ()) -> list[Any]:
        filters = {
            key: wanted
            for key, given in (("name", catNms), ("supercategory", supNms), ("id", catIds))
            if (wanted := listed(given))
        }
        if not filters and (ids := self._catalog("classes", "cats")) is not None:
            return ids
        return [
            entry["id"]
            for entry in self.dataset["categories"]
            if all(entry.get(key) in wanted for key, wanted in filters.items())
        ]

    def getImgIds(self, imgIds: OneOrMany = (), catIds: OneOrMany = ()) -> list[Any]:
        groups = [set(self.catToImgs.get(_key(label), ())) for label in listed(catIds)]
        if images := listed(imgIds):
            groups.insert(0, set(map(_key, images)))
        if groups:
            return list(groups[0].intersection(*groups[1:]))
        return list(self.imgs) if (ids := self._catalog("images", "imgs")) is None else ids

    def loadAnns(self, ids: OneOrMany = ()) -> list[Any]:
        return [self.anns[_key(key)] for key in listed(ids)]

    def loadCats(self, ids: OneOrMany = ()) -> list[Any]:
        return [self.cats[_key(key)] for key in listed(ids)]

    def loadImgs(self, ids: OneOrMany = ()) -> list[Any]:
        return [self.imgs[_key(key)] for key in listed(ids)]

    def loadRes(self, resFile: FilePath | Iterable[JsonObject] | np.ndarray) -> "COCO":
        """From a path, a list of dicts (left unchanged) or an (n, 7) array. `self` may be pycocotools' own COCO."""
        results = COCO.__new__(COCO)
        if isinstance(resFile, np.ndarray):
            source: Any = []
            found = results_from_matrix(resFile)
        elif isinstance(resFile, str | os.PathLike):
            path = os.fspath(resFile)
            source = Document.read(path)
            found = reader.detections(reader.parse(source, Wanted(False, None, deferred=True)), path, None)
        else:
            source = list(resFile)
            is_sized_by_mask = source and "mask" in shapes_in(source[0]) and not has_box(source[0])
            found = reader.detections(source, "the results", None, "mask" if is_sized_by_mask else None)
        if found.geometry != "box" and found.boxes[0].any():
            found.origin.refuse(
                ~found.boxes.any(axis=1), 'it has no "bbox", but the first result does. Give each one, or none.'
            )
        results._source, results._table, results._parent = source, table_of_results(found), self
        table = None if "imgs" in vars(self) else vars(self).get("_table")
        known = table.sizes if table and table.listed else self.imgs
        if strangers := [image for image in results._table.images.distinct() if image not in known]:
            loose = Catalog(list(known))
            if missing := [image for image in strangers if loose.position(image) < 0]:
                raise InputError(
                    f"the image {shown(missing[0])} is not in the ground truth. Check that both are of the same split.",
                    where=found.origin.name,
                )
            results._table = results._table.with_images(
                {image: loose.ids[loose.position(image)] for image in strangers}
            )
        return results

    def loadNumpyAnnotations(self, data: np.ndarray) -> list[dict[str, Any]]:
        """From rows of image id, x, y, width, height, score and class."""
        return table_of_results(results_from_matrix(data)).plain_dicts([])

    def annToRLE(self, ann: JsonObject) -> Rle:
        """An annotation's polygons or list of counts as compressed run lengths. Those are returned as they are."""
        shape: Any = ann["segmentation"]
        if isinstance(shape, dict):
            return shape if isinstance(shape["counts"], str | bytes) else mask.frPyObjects(shape, *shape["size"])
        image = self.imgs[ann["image_id"]]
        parts = mask.frPyObjects(list(shape), image["height"], image["width"])
        return parts[0] if len(parts) == 1 else mask.merge(parts)

    def annToMask(self, ann: JsonObject) -> np.ndarray:
        """uint8 of (height, width)."""
        return mask.decode(self.annToRLE(ann))

    def showAnns(self, anns: Iterable[JsonObject], draw_bbox: bool = False) -> NoReturn:
        raise InputError("showAnns is not part of detmap. Use pycocotools to draw annotations.")


class SnakeCaseCOCO(COCO):
    """With the names that lvis and faster-coco-eval both give to the indexes."""

    @property
    def img_ann_map(self) -> dict[Any, list[Any]]:
        return self.imgToAnns

    @property
    def cat_img_map(self) -> dict[Any, list[Any]]:
        return self.catToImgs
