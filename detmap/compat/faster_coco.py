"""`faster_coco_eval.core.coco`: pycocotools' class, with a few more options and names."""

import copy
import logging
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from detmap.base.hints import FilePath, JsonObject
from detmap.compat import coco
from detmap.compat.coco import OneOrMany

Printer = Callable[[str], object]
logger = logging.getLogger("faster_coco_eval")


class FasterCOCO(coco.SnakeCaseCOCO):
    load_anns, load_cats, load_imgs = coco.COCO.loadAnns, coco.COCO.loadCats, coco.COCO.loadImgs

    def __init__(
        self,
        annotation_file: FilePath | dict[str, Any] | None = None,
        use_deepcopy: bool = False,
        print_function: Printer = logger.debug,
    ) -> None:
        self.print_function = print_function
        super().__init__(copy.deepcopy(annotation_file) if use_deepcopy else annotation_file)

    def get_ann_ids(
        self,
        img_ids: OneOrMany = (),
        cat_ids: OneOrMany = (),
        area_rng: Sequence[float] = (),
        iscrowd: int | None = None,
    ) -> list[Any]:
        return self.getAnnIds(img_ids, cat_ids, area_rng, iscrowd)

    def get_cat_ids(self, cat_names: OneOrMany = (), sup_names: OneOrMany = (), cat_ids: OneOrMany = ()) -> list[Any]:
        return self.getCatIds(cat_names, sup_names, cat_ids)

    def get_img_ids(self, img_ids: OneOrMany = (), cat_ids: OneOrMany = ()) -> list[Any]:
        return self.getImgIds(img_ids, cat_ids)

    def loadRes(self, resFile: FilePath | Iterable[JsonObject] | np.ndarray, min_score: float = 0.0) -> coco.COCO:
        """`self` may be a COCO of another class."""
        results = coco.COCO.loadRes(self, resFile)
        if min_score:
            kept = [record for record in results.dataset["annotations"] if record["score"] >= min_score]
            results.dataset["annotations"] = [record | {"id": number} for number, record in enumerate(kept, 1)]
            results.createIndex()
        return results


COCO = FasterCOCO
