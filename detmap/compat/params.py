"""pycocotools' `Params`, and the rules that they stand for."""

import copy
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from detmap.compat.coco import listed
from detmap.data.ids import required_id
from detmap.geometry import geometry_of_iou_type
from detmap.protocols.adjustments import caps, iou_list, recall_points, sigma_list
from detmap.protocols.catalogue import COCO
from detmap.protocols.rules import Protocol
from detmap.protocols.sigmas import COCO_SIGMAS

IouType = Literal["bbox", "segm", "boundary", "keypoints"]


class Params:
    federated = False  # LVIS's lists of verified classes apply

    def __init__(self, iouType: IouType = "segm") -> None:
        self.imgIds: Any = []
        self.catIds: Any = []
        self.iouThrs = np.array(COCO.thresholds)
        self.recThrs = np.linspace(0, 1, 101)
        self.maxDets: Any = list(COCO.caps)
        self.areaRng: Any = [[int(least), int(most)] for _, least, most in COCO.sizes]
        self.areaRngLbl = ["all", "small", "medium", "large"]
        self.useCats = 1
        self.iouType, self.useSegm = iouType, None
        if iouType == "keypoints":
            self.maxDets, self.kpt_oks_sigmas = [20], np.array(COCO_SIGMAS)
            del self.areaRng[1], self.areaRngLbl[1]


def overlap_rules(params: Any) -> Protocol:
    protocol = geometry_of_iou_type(params.iouType).adapted(COCO)
    sigmas = getattr(params, "kpt_oks_sigmas", None) if params.iouType == "keypoints" else None
    return protocol if sigmas is None else replace(protocol, sigmas=sigma_list(sigmas))


def protocol_of(params: Any) -> Protocol:
    caps(params.maxDets)
    return replace(
        overlap_rules(params),
        thresholds=iou_list(params.iouThrs),
        recalls=recall_points(params.recThrs),
        federated=getattr(params, "federated", False),
        caps=tuple(map(int, sorted(params.maxDets))),
        sizes=tuple(("", float(least), float(most)) for least, most in params.areaRng),
    )


def sorted_ids(given: Any) -> list[Any]:
    if type(given) is list and set(map(type, given)) == {int}:
        return given.copy()
    return [
        int(value) if type(value) in (int, np.int64) else required_id(value, "An id in params")
        for value in listed(given)
    ]


def copied_params(params: Any) -> Any:
    """The ids are many and cannot change, so `deepcopy` is spared them."""
    lists = [ids for ids in (params.imgIds, params.catIds) if type(ids) is list]
    return copy.deepcopy(params, {id(ids): ids.copy() for ids in lists})


def selection(params: Any) -> tuple[Any, ...]:
    return sorted_ids(params.imgIds), sorted_ids(params.catIds), params.useCats, protocol_of(params)
