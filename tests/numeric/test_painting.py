import numpy as np
import pytest
import shapely

from superdb import UNLABELLED
from superdb.core.geometry import Window
from superdb.core.tiling import grid
from superdb.vision.painting import Mark, Patch, covered, paint, reduced

WHOLE = Window(0, 0, 70, 90)
CENTRES = np.indices(WHOLE.shape)[::-1] + 0.5


def random_points(random, count):
    return tuple(map(tuple, random.uniform(-15, 100, (count, 2)).tolist()))


def painted(edits, window=WHOLE, step=1, successors=()):
    blank = np.full(window.shape, UNLABELLED, np.uint16)
    return paint(blank, window, edits, dict(successors), step)


@pytest.mark.parametrize("seed", range(20))
def test_a_shape_covers_the_pixels_whose_centres_it_holds(seed):
    random = np.random.default_rng(seed)
    points, size = random_points(random, random.integers(1, 6)), int(random.integers(1, 30))
    line = shapely.LineString([points[0], *points])
    distances = shapely.distance(line, shapely.points(*CENTRES))
    assert np.array_equal(covered(Mark("a", 0, 1, points, size), WHOLE), distances < size / 2)
    corners = random_points(random, 3)
    expected = shapely.contains_xy(shapely.Polygon(corners), *CENTRES)
    assert np.array_equal(covered(Mark("b", 0, 1, corners), WHOLE), expected)


@pytest.mark.parametrize("step", [1, 2, 4])
def test_tiles_join_without_seams_and_no_stroke_vanishes(step):
    random = np.random.default_rng(step)
    noise = random.choice(np.array([3, 4, UNLABELLED], np.uint16), (31, 41))
    edits = [
        Mark("wide", 0, 1, random_points(random, 4), 9),
        Patch.of("noise", 0, Window(7, 13, 31, 41), noise, "accept"),
        Mark("dot", 0, 2, ((80.5, 60.5),), 1),
    ]
    whole = painted(edits, reduced(WHOLE, step), step)
    assert whole[60 // step, 80 // step] == 2 and {3, 4} < set(whole.ravel())
    for tile in grid(whole.shape, 8):
        assert np.array_equal(painted(edits, tile, step), whole[tile.slices])


def test_edits_follow_their_classes_and_what_is_accepted_only_fills_gaps():
    dots = [Mark(str(label), 0, label, ((label + 0.5, 0.5),), 1) for label in (0, 1, 2)]
    eraser = Mark("eraser", 0, UNLABELLED, ((0.5, 0.5),), 1)
    accepted = Patch.of("all", 0, WHOLE, np.full(WHOLE.shape, 7, np.uint16), "accept")
    mask = painted([*dots, accepted, eraser], successors={1: 5, 2: UNLABELLED})
    assert mask[0, :4].tolist() == [UNLABELLED, 5, 7, 7]
