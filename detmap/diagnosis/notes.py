"""What lowers a fair score, and what a protocol did that its figures do not show."""

import numpy as np

from detmap.base.errors import counted
from detmap.base.messages import Message, Note, Remedy
from detmap.diagnosis.conventions import FEWEST_BOXES
from detmap.kernels.flags import DIFFICULT
from detmap.matching.matches import Matches

_PREDICT_CUTOFF = 0.25


def cutoff_notes(scores: np.ndarray) -> list[str]:
    """Scores that crowd down to 0.25 and stop there come from `predict`, not from `val`."""
    if len(scores) < FEWEST_BOXES or not _PREDICT_CUTOFF <= (lowest := scores.min()) < _PREDICT_CUTOFF + max(
        0.002, 2 / len(scores)
    ):
        return []
    return [
        f"The lowest score is {lowest:.4g}, as predict's default cut-off of 0.25 leaves it. mAP is lower for the "
        "missing detections: predict with conf=0.001 to compare with published figures."
    ]


def protocol_notes(matches: Matches) -> list[Note]:
    protocol, scene, notes = matches.protocol, matches.scene, list[Note]()
    if matches.crowded_images:
        cause = (
            f"The cap on detections, {protocol.cap_in_words()}, is below the number of objects in "
            f"{counted(matches.crowded_images, 'image')}, so some cannot be found."
        )
        notes.append(Message(cause, (Remedy("max_dets", None, "to raise it"),)))
    difficult_in = scene.objects.image[scene.objects.flags >= DIFFICULT]
    if difficult := len(difficult_in) and np.count_nonzero(np.isin(difficult_in, scene.scored_images)):
        notes.append(f"Marked difficult, and so not counted as missed: {counted(difficult, 'object')}.")
    if scene.truth.normalised and len(protocol.sizes) > 1:
        notes.append("The image sizes are unknown, so the figures by object size are undefined.")
    if protocol.federated and not len(scene.image_labels.image):
        cause = (
            f"No image has verified labels beside its boxes, so {protocol.name} drops every detection of a class that "
            "has no box in its image."
        )
        remedies = Remedy("image_labels", None, "with Open Images' labels"), Remedy("protocol", "coco")
        notes.append(Message(cause, remedies))
    if not matches.object_counts.any():
        notes.append("There are no objects to find, so mAP is undefined.")
    return notes
