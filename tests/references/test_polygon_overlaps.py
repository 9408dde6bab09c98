import numpy as np
import pytest
import shapely
from hypothesis import given

from detmap.kernels.overlap.quadrilaterals import CLIP_ROOM, measure_quadrilaterals, quadrilateral_overlaps
from support import scenes
from support.shape_scenes import corners_of


def on_a_grid(random):
    """Often concave, with shared edges and corners, and with three corners in a line."""
    return random.integers(0, 5, (2, 4, 2)).astype(float)


def anywhere(random):
    return random.uniform(0, 100, (2, 4, 2))


def equal(random):
    first = random.uniform(0, 100, (4, 2))
    return np.array([first, np.roll(first[:: random.choice([1, -1])], random.integers(4), axis=0)])


def slivers(random):
    angle, thickness = random.uniform(0, 7), random.choice([0.05, 1])
    return np.array([corners_of(0, 0, 900, thickness, angle + turn) for turn in (0, random.choice([1e-9, 1e-4, 1]))])


def side_by_side(random):
    angle, step = random.uniform(0, 7), random.choice([10, 20, 40])
    return np.array([corners_of(shift * np.cos(angle), shift * np.sin(angle), 40, 15, angle) for shift in (0, step)])


def area_by_reference(first, second):
    """On a fine grid, since GEOS can lose a whole overlap where edges nearly coincide."""
    return shapely.intersection(first, second, grid_size=2.0**-40).area


@pytest.mark.parametrize("draw", [on_a_grid, anywhere, equal, slivers, side_by_side])
@pytest.mark.parametrize("offset", [0, 20_000])
@given(seed=scenes.seeds)
def test_polygon_iou_equals_shapely(draw, offset, seed):
    random = np.random.default_rng(seed)
    pairs = np.array([draw(random) for _ in range(100)]) + offset
    pairs = pairs[shapely.is_valid(shapely.polygons(pairs)).all(axis=1)]
    polygons = shapely.polygons(pairs - offset)
    shared = np.array([area_by_reference(*pair) for pair in polygons])
    corners, count = pairs.reshape(-1, 8), 2 * len(pairs)
    is_crossed, overlaps, rows = np.empty(count, np.uint8), np.empty(len(pairs)), np.arange(0, count, 2, np.int32)
    measure_quadrilaterals(corners, np.empty((count, 4)), np.empty(count), is_crossed)
    quadrilateral_overlaps(
        corners, rows, corners, rows + 1, np.zeros(len(pairs), np.uint8), np.empty(CLIP_ROOM), overlaps
    )
    assert len(pairs) and not is_crossed.any()
    assert overlaps == pytest.approx(shared / (shapely.area(polygons).sum(axis=1) - shared), abs=1e-9)
