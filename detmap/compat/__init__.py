"""The classes of pycocotools, faster-coco-eval and lvis, on detmap's kernels. The modules have their names."""

from detmap.compat.coco import COCO
from detmap.compat.cocoeval import COCOeval
from detmap.compat.installing import install
from detmap.compat.params import Params

__all__ = ["COCO", "COCOeval", "Params", "install"]
