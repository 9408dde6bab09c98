"""pycocotools' classes, on detmap's kernels. The modules have pycocotools' names."""

from detmap.compat.coco import COCO
from detmap.compat.cocoeval import COCOeval, Params

__all__ = ["COCO", "COCOeval", "Params"]
