"""`faster_coco_eval` and `faster_coco_eval.core`."""

import importlib
import sys

from detmap.compat import faster_coco as coco
from detmap.compat import faster_eval_api as cocoeval
from detmap.compat import mask
from detmap.compat.faster_coco import COCO
from detmap.compat.faster_eval_api import COCOeval_faster
from detmap.compat.installing import install

__all__ = ["COCO", "COCOeval_faster", "coco", "cocoeval", "init_as_pycocotools", "mask"]
_PYCOCOTOOLS = {
    "pycocotools": "faster_coco_eval",
    "pycocotools.coco": "faster_coco_eval.core.coco",
    "pycocotools.cocoeval": "faster_coco_eval.core.faster_eval_api",
    "pycocotools.mask": "faster_coco_eval.core.mask",
}


def init_as_pycocotools() -> None:
    """From now on `pycocotools` imports as these classes, with their summary."""
    install()
    for name, home in _PYCOCOTOOLS.items():
        sys.modules[name] = importlib.import_module(home)
