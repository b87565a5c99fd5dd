"""Centre lines of drawn shapes whose lengths are known."""

import numpy as np
import pytest
import shapely

from superdb.core.annotation import Annotation
from superdb.core.raster import Raster
from superdb.objects import planes
from superdb.objects.measurements import measure

Y, X = np.indices((200, 200))


def drawn(width, *lines):
    return shapely.contains_xy(shapely.MultiLineString(lines).buffer(width / 2), X, Y)


def measured(inside, pixel_size=None, objects=None):
    annotation = Annotation(inside.astype(np.uint16), {0: "background", 1: "root"}, objects)
    raster = Raster(np.zeros((*inside.shape, 1), np.uint8)).sized(pixel_size)
    return measure(annotation, raster, lengths=True)


@pytest.mark.parametrize("width", [2, 3, 7, 16])
def test_a_curve_has_its_length_at_any_angle(width):
    random, along = np.random.default_rng(width), np.linspace(-70, 70, 100)
    for angle in random.uniform(0, np.pi, 6):
        points = (along + 1j * random.uniform(0, 15) * np.sin(along / 16)) * np.exp(1j * angle)
        line = np.c_[points.real, points.imag] + 100
        total = measured(drawn(width, line)).areas[1]
        assert total["length_px"] == pytest.approx(shapely.LineString(line).length, rel=0.03)
        assert total["mean_width_px"] == pytest.approx(width, rel=0.06)
        assert (total["branch_points"], total["ends"]) == (0, 2)


def test_a_rough_outline_and_pinholes_add_nothing():
    line = [(20, 40), (180, 160)]
    inside = drawn(8, line) | (drawn(11, line) & (np.random.default_rng(0).random(X.shape) < 0.3))
    inside[100, 100] = inside[70, 61] = False
    largest = max(measured(inside).objects, key=lambda row: row["area_px"])
    assert largest["length_px"] == pytest.approx(200, rel=0.03) and not largest["branch_points"]


def test_branches_in_pixels_that_are_not_square_and_across_seams(monkeypatch):
    monkeypatch.setattr(planes, "SIDE", 64)
    cross = drawn(5, [(20, 100), (180, 100)], [(100, 50), (100, 150)], [(50, 100), (50, 160)])
    (row,) = measured(cross, "2 x 1 um").objects
    assert row["length_um"] == pytest.approx(2 * 160 + 100 + 60, rel=0.03)
    assert (row["branch_points"], row["ends"]) == (2, 5)


def test_fibres_that_lie_side_by_side_are_two_lines():
    numbers = np.zeros(X.shape, np.int32)
    numbers[50:56, 20:180], numbers[56:62, 20:120] = 1, 2
    lengths = [row["length_px"] for row in measured(numbers > 0, objects=numbers).objects]
    assert lengths == pytest.approx([160, 100], rel=0.03)
    assert measured(numbers < 0).areas[1]["length_px"] == 0
