"""The protocols that have a name."""

import re
from dataclasses import replace

from detmap.base.errors import InputError, shown
from detmap.protocols.figures import CROWDPOSE_FIGURES, LVIS_FIGURES, ULTRALYTICS_FIGURES, VOC_FIGURES
from detmap.protocols.rules import EVERY_SIZE, Protocol
from detmap.protocols.sigmas import CROWDPOSE_SIGMAS

COCO = Protocol()
_VOC12 = Protocol(
    name="voc12",
    thresholds=(0.5,),
    pixels="whole pixels",
    matcher="best only",
    iou_ties="earlier",
    crowds="difficult",
    keys_mark_difficult=True,
    difficult="ignored repeatedly",
    caps=(),
    interpolation="all-point",
    sizes=(EVERY_SIZE,),
    figures=VOC_FIGURES,
)
_ULTRALYTICS = Protocol(
    name="ultralytics",
    pixels="float32",
    iou_ties="earlier",
    crowds="absent",
    difficult="absent",
    caps=(300,),
    cap_per="image",
    cap_grows=True,
    interpolation="trapezoid",
    sizes=(EVERY_SIZE,),
    rotated_overlap="ProbIoU",
    guesses_sigmas=True,
    pose_scale="box",
    unlabelled_poses="missed",
    figures=ULTRALYTICS_FIGURES,
)
PROTOCOLS = {
    protocol.name: protocol
    for protocol in (
        COCO,
        _ULTRALYTICS,
        replace(_VOC12, name="voc07", interpolation="11-point"),
        _VOC12,
        Protocol(
            name="lvis",
            crowds="plain",
            caps=(300,),
            cap_per="image",
            federated=True,
            drops_empty="both",
            reads_ignore=True,
            figures=LVIS_FIGURES,
        ),
        replace(
            _VOC12, name="openimages", pixels="continuous", crowds="group", federated=True, drops_empty="detections"
        ),
        replace(
            _VOC12, name="dota", geometry="rotated", pixels="continuous", equal_counts=False, interpolation="11-point"
        ),
        Protocol(
            name="crowdpose",
            geometry="keypoints",
            caps=(20,),
            sizes=COCO.sizes[:1],
            sigmas=CROWDPOSE_SIGMAS,
            pose_scale="box",
            drops_unseen_poses=True,
            figures=CROWDPOSE_FIGURES,
        ),
    )
}
# The first Ultralytics release with each of today's rules.
_FLAT_PADDING_SINCE, _GROWING_CAP_SINCE, _GREEDY_SINCE = (8, 4, 37), (8, 4, 135), (8, 4, 176)


def _ultralytics_release(name: str, version: str) -> Protocol:
    # A version without its last part means the latest release of that line.
    release = (*map(int, version.split(".")), 10**6, 10**6)[:3]
    protocol = replace(_ULTRALYTICS, name=name, cap_grows=release >= _GROWING_CAP_SINCE)
    if release < _GREEDY_SINCE:
        protocol = replace(protocol, matcher="best only", iou_ties="later")
    return protocol if release >= _FLAT_PADDING_SINCE else replace(protocol, interpolation="sloped trapezoid")


def named(protocol: str | Protocol) -> Protocol:
    if isinstance(protocol, Protocol):
        return protocol
    name = str(protocol).strip().lower()
    if name in PROTOCOLS:
        return PROTOCOLS[name]
    if match := re.fullmatch(r"ultralytics-(\d{1,3}(?:\.\d{1,4}){1,2})", name):
        return _ultralytics_release(name, match[1])
    raise InputError(
        f"The protocol {shown(protocol)} is unknown. Use one of {', '.join(PROTOCOLS)}, "
        "or a release such as ultralytics-8.3 (which is also YOLOv5's)."
    )
