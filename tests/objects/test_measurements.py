"""Tables and files of measurements, from drawn shapes of known size."""

import csv
import io

import numpy as np
import pytest
import tifffile
from PIL import Image

from superdb import UNLABELLED, SuperdbError
from superdb.core.annotation import Annotation
from superdb.core.geometry import PixelSize
from superdb.formats.images.opening import open_raster
from superdb.objects import planes
from superdb.objects.measurements import Measurements, measure
from superdb.outputs.ledger import Ledger
from superdb.outputs.measurements import MeasurementTables, objects_csv, objects_image

CLASSES = {0: "background", 1: "disc", 2: "box", 3: "absent"}
_Y, _X = np.mgrid[:100, :160]
LABELS = (np.hypot(_Y - 40, _X - 45) <= 30).astype(np.uint16)
LABELS[70:90, 110:160] = 2
VALUES = (1000 + 3000 * LABELS).astype(np.uint16)
_UTM = (1, 1, 0, 3, 1024, 0, 1, 1, 1025, 0, 1, 1, 3072, 0, 1, 32633)
FILES = {
    "px": {},
    "um": {"imagej": True, "resolution": (4, 4), "metadata": {"unit": "um"}},
    "m": {
        "extratags": [
            (33550, "d", 3, (10, 10, 0)),
            (33922, "d", 6, (0, 0, 0, 500_000, 4_000_000, 0)),
            (34735, "H", len(_UTM), _UTM),
        ]
    },
}


def measured(labels=LABELS, classes=CLASSES, raster=None, pixel_size=None, **options):
    raster = raster or open_raster(np.dstack([labels.astype(np.uint8)] * 3))
    return measure(Annotation(labels, classes, is_guess=True), raster.sized(pixel_size), **options)


def table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("window", [32, 1024])
@pytest.mark.parametrize(
    ("unit", "area", "side"), [("px", "area_px", 1), ("um", "area_um2", 0.25), ("m", "area_m2", 10)]
)
def test_drawn_shapes_have_their_true_sizes(tmp_path, monkeypatch, window, unit, area, side):
    monkeypatch.setattr(planes, "SIDE", window)
    tifffile.imwrite(tmp_path / "a.tif", VALUES, **FILES[unit])
    found = measured(raster=open_raster(tmp_path / "a.tif"), confidence=LABELS / 4)
    disc, box = found.objects
    assert disc[area] == pytest.approx(np.pi * (30 * side) ** 2, rel=0.005)
    assert disc[f"major_axis_{unit}"] == pytest.approx(60 * side, rel=0.005)
    assert (disc["centroid_x_px"], disc["centroid_y_px"]) == (45, 40)
    assert box[area] == pytest.approx(1000 * side**2)
    assert box[f"perimeter_{unit}"] == pytest.approx(2 * (49 + 19) * side)
    assert [box[f"box_{each}_px"] for each in ("x", "y", "width", "height")] == [110, 70, 50, 20]
    assert [(o["mean_band_1"], o["confidence"], o["touches_edge"]) for o in (disc, box)] == [
        (4000, 0.25, False),
        (7000, 0.5, True),
    ]
    assert [(row["class"], row["count"]) for row in found.areas] == list(
        zip(CLASSES.values(), [0, 1, 1, 0])
    )
    assert sum(row[area] for row in found.areas) == pytest.approx(16_000 * side**2)
    if unit == "m":
        assert (box["map_x"], box["map_y"]) == (501_350, 3_999_200)


def test_pixels_need_not_be_square():
    box = measured(pixel_size="2 x 0.5 mm").objects[1]
    assert box["area_mm2"] == 1000
    assert box["perimeter_mm"] == pytest.approx(2 * (49 * 2 + 19 * 0.5))


@pytest.mark.parametrize("text", ["0.5um", " .5 µm", "5e-1 μm", "0.5×0.5 um", "0.5 Microns"])
def test_a_pixel_size_as_people_type_it(text):
    assert PixelSize.read(text) == PixelSize(0.5, 0.5, "µm")


@pytest.mark.parametrize("text", ["0.5", "0 um", "-1 um", "1,000 um", "2 parsec", "1e999 m", 0.5])
def test_a_pixel_size_that_is_no_length_is_refused(text):
    with pytest.raises(SuperdbError, match="not a length"):
        PixelSize.read(text)


def test_no_data_is_no_area_and_is_an_edge():
    labels = LABELS.copy()
    labels[:, :40] = UNLABELLED
    found = measured(labels)
    assert found.objects[0]["touches_edge"]
    assert found.areas[2]["share"] == 1000 / 12_000


def test_a_stacks_table_says_that_it_counts_by_slice():
    slices = [measured(labels, plane={"z": z}) for z, labels in enumerate((0 * LABELS, LABELS))]
    stack = Measurements.join(slices, [{}, {}], None)
    rows = [(r["slice_z"], r["counted"], r["count"]) for r in stack.areas if r["class"] == "box"]
    assert rows == [(1, "slice by slice", 0), (2, "slice by slice", 1)]
    assert stack.count == 2


def test_names_stay_text():
    names = {0: "background", 1: '=HYPERLINK("x")', 2: "größe,\r\n@2"}
    data = objects_csv(measured(classes=names, image="+1\udcff.png"))
    rows = list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline="")))
    assert [row["class"] for row in rows] == ["'" + names[1], names[2]]
    assert rows[0]["image"] == "'+1\\udcff.png"


def test_tables_gather_runs_and_units_and_keep_an_edited_file(tmp_path):
    def run(**images):
        tables = MeasurementTables(Ledger(tmp_path))
        for name, options in images.items():
            tables.add(measured(image=name, **options), f"{name}.objects.png")
        return [path.name for path in tables.close()]

    assert run(a={}, b={}) == ["objects.csv", "areas.csv"]
    run(b={"labels": LABELS // 2 * 2, "pixel_size": "2 m"}, c={"labels": 0 * LABELS})
    rows = [(r["image"], r["area_px"], r["area_m2"]) for r in table(tmp_path / "objects.csv")]
    assert rows == [("a", "2821", ""), ("a", "1000", ""), ("b", "", "4000")]
    assert [row["image"] for row in table(tmp_path / "areas.csv")] == list("aaaabbbbcccc")

    (tmp_path / "objects.csv").write_text("my notes")
    assert run(a={}) == ["objects-2.csv", "areas.csv"]
    assert (tmp_path / "objects.csv").read_text() == "my notes"


@pytest.mark.parametrize(("most", "ending"), [(65_535, ".objects.png"), (65_536, ".objects.tif")])
def test_the_file_of_numbers_holds_them_all(most, ending):
    numbers = np.array([[0, 1, most]], np.int32)
    found, data = objects_image(numbers)
    assert found == ending
    assert np.array_equal(Image.open(io.BytesIO(data)), numbers)
