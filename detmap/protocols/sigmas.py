"""The constants that say how far off each point of a skeleton may be."""

import numpy as np

_IN_TENTHS = (0.26, 0.25, 0.25, 0.35, 0.35, 0.79, 0.79, 0.72, 0.72, 0.62, 0.62, 1.07, 1.07, 0.87, 0.87, 0.89, 0.89)
COCO_SIGMAS = tuple((np.array(_IN_TENTHS) / 10).tolist())  # divided, since 0.026 differs in the last bit
CROWDPOSE_SIGMAS = (*COCO_SIGMAS[5:], COCO_SIGMAS[5], COCO_SIGMAS[5])
NAMED_SIGMAS = {"coco": COCO_SIGMAS, "crowdpose": CROWDPOSE_SIGMAS}
COCO_POINTS = (
    "nose",
    *(
        f"{side}_{part}"
        for part in ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
        for side in ("left", "right")
    ),
)
# Each pair of points that a drawing joins.
COCO_LIMBS = (
    (0, 1),
    (0, 2),
    (1, 3),
    (2, 4),
    (5, 6),
    (11, 12),
    (5, 11),
    (6, 12),
    *((point, point + 2) for point in (5, 6, 7, 8, 11, 12, 13, 14)),
)
