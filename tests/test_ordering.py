import numpy as np
import pytest

import detmap
from detmap.kernels.score.ordering import MOST_COUNTED

LEVELS = {
    "spread": np.linspace(-3, 3, 997),
    "tied": np.array([0.25, 0.5, 0.0, -0.0]),
    "neighbouring doubles": 0.5 + np.arange(9) * 2.0**-53,
    "past float32": np.array([1e300, 2e300, -1e300, 1e-300, 2e-300, 0]),
}


@pytest.mark.parametrize("count", [2, 37, MOST_COUNTED, MOST_COUNTED + 1])
@pytest.mark.parametrize("levels", LEVELS)
def test_detections_are_ranked_as_a_stable_sort_ranks_them(levels, count, thread_count):
    rng = np.random.default_rng(count)
    images, classes = rng.permutation(np.arange(3).repeat(count)), rng.integers(0, 2, 3 * count)
    scores, box = rng.choice(LEVELS[levels], 3 * count), [0, 0, 5, 5]
    truth = detmap.GroundTruth(image_ids=[0, 1, 2], class_ids=[0, 1, 0], boxes=[box] * 3)
    found = detmap.Detections(image_ids=images, class_ids=classes, boxes=[box] * len(scores), scores=scores)
    matches = detmap.evaluate(truth, found, max_dets=1000, as_given=True, threads=thread_count).matches
    assert matches.order.tolist() == np.lexsort((-scores, images)).tolist()
    assert matches.ranked.rows.tolist() == np.lexsort((images, -scores, classes)).tolist()
