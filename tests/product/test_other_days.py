"""Images that differ from the labelled ones get the right answer, or a flag."""

import csv
import json
import logging

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image
from scenes import scene, write_pair

import superdb
from superdb.outputs.overlay import CAUTION_COLOUR
from superdb.outputs.writer import OutputWriter

SIDE, DARK, CELLS = 160, 200, 12


def field(seed, signals=(1500,), count=CELLS, size=1):
    """A fluorescent field of 16 bits, and its cells' numbers. The signals take turns."""
    random, side = np.random.default_rng(seed), round(SIDE * size)
    numbers, light = np.zeros((side, side), np.uint16), np.zeros((side, side), np.float32)
    for number, place in enumerate(random.permutation(16)[:count], 1):
        centre = (np.array(divmod(place, 4)) * 40 + random.uniform(14, 26, 2)) * size
        cv2.circle(numbers, centre.astype(int), round(random.uniform(7, 9) * size), number, -1)
        light[numbers == number] = signals[number % len(signals)] * random.uniform(0.9, 1.1)
    light = cv2.GaussianBlur(light, (0, 0), 1.5 * size)
    return (DARK + random.normal(light, np.sqrt(light + 150))).astype(np.uint16), numbers


def write_fields(folder, images, **options):
    for kind in ("images", "instances"):
        (folder / kind).mkdir(parents=True)
    for number, (pixels, numbers) in enumerate(images):
        tifffile.imwrite(folder / f"images/{number}.tif", pixels, **options)
        Image.fromarray(numbers).save(folder / f"instances/{number}.png")
    return folder


@pytest.fixture(scope="module")
def cells(new_database, empty_template, tmp_path_factory):
    folder = write_fields(tmp_path_factory.mktemp("cells"), map(field, range(4)))
    with superdb.open(new_database(empty_template)) as collection:
        collection.ingest(folder, objects="cell", builds="exemplars")
        yield collection


def area(result):
    return np.count_nonzero(result.objects)


def test_a_usual_image_and_its_crop_are_left_as_they_are(cells):
    pixels, _ = field(50)
    whole, crop = cells.parse(pixels), cells.parse(pixels[:80, 80:])
    assert whole.objects.max() == CELLS
    assert [(each.relit, each.scale, each.unfamiliar) for each in (whole, crop)] == [
        (False, 1, False)
    ] * 2
    assert (crop.labels == whole.labels[:80, 80:]).mean() > 0.99


@pytest.mark.parametrize(
    "other",
    [
        field(50, [150])[0],
        field(50, [4500])[0],
        field(50)[0] + 32_768,
        field(50)[0] / np.float32(65_535),
        (field(50)[0] // 16).astype(np.uint8),
    ],
    ids=["dim", "bright", "offset", "floats to 1", "8 bits"],
)
def test_exposure_changes_neither_count_nor_area(cells, other):
    usual, result = cells.parse(field(50)[0]), cells.parse(other)
    assert result.relit and not result.unfamiliar and result.objects.max() == CELLS
    assert area(result) == pytest.approx(area(usual), rel=0.07)
    first = result.measure().objects[0]
    assert first["mean_band_1"] == pytest.approx(other[result.objects == 1].mean(), rel=1e-4)
    assert np.asarray(result.overlay().convert("L"))[:200][::8, ::8].std() > 15


@pytest.mark.parametrize("kind", [np.uint16, np.float32, np.int32])
def test_an_empty_field_stays_empty_in_any_type_and_at_any_offset(cells, kind):
    pixels, _ = field(51, count=0)
    pixels[40, 40] = 900  # a hot pixel
    assert [area(cells.parse((pixels + more).astype(kind))) for more in (0, 20_000)] == [0, 0]
    usual = field(50)[0]
    assert np.array_equal(cells.parse(usual.astype(kind)).confidence, cells.parse(usual).confidence)


def test_a_dark_photo_gives_the_same_as_floats(stocked):
    pixels = scene(200)[0] // 10
    assert np.array_equal(stocked.parse(pixels).labels, stocked.parse(np.float32(pixels)).labels)


def test_one_very_bright_cell_does_not_put_out_the_others(cells):
    result = cells.parse(field(50, [12_000, *[1500] * (CELLS - 1)])[0])
    assert result.objects.max() == CELLS and not result.relit


def test_brightness_that_tells_classes_apart_is_kept(empty, tmp_path):
    for seed in range(3):
        pixels, numbers = field(seed, (1500, 500))
        mask = np.where(numbers > 0, 1 + numbers % 2, 0).astype(np.uint8)
        write_pair(tmp_path, str(seed), pixels, mask, ["background", "bright", "dim"])
    empty.ingest(tmp_path, builds="exemplars")
    for signal, name in ((500, "dim"), (1500, "bright")):
        counts = {
            row["class"]: row["count"]
            for row in empty.parse(field(50, [signal])[0]).measure().areas
        }
        assert counts[name] == CELLS


def test_each_time_point_has_its_own_exposure_and_a_volume_has_one(cells, tmp_path):
    frames, areas = np.array([field(50, [each])[0] for each in (1500, 600, 200)]), {}
    for axis in "TZ":
        tifffile.imwrite(tmp_path / "a.tif", frames, imagej=True, metadata={"axes": f"{axis}YX"})
        result = cells.parse(tmp_path / "a.tif")
        areas[axis] = np.count_nonzero(result.objects, axis=(1, 2))
    assert areas["T"] == pytest.approx([areas["T"][0]] * 3, rel=0.07)
    assert areas["Z"][2] < areas["Z"][0] / 2


@pytest.mark.parametrize("size", [0.6, 2])
def test_another_magnification_is_found_and_said(cells, size, caplog):
    caplog.set_level(logging.INFO, "superdb")
    pixels, numbers = field(50, size=size)
    result = cells.parse(pixels)
    assert result.scale * size == pytest.approx(1, rel=0.25) and result.objects.max() == CELLS
    assert area(result) == pytest.approx(np.count_nonzero(numbers), rel=0.1)
    assert f"The image (by {result.scale:.2f})" in caplog.text
    assert cells.parse(pixels, scale=1).scale == 1


def test_pixels_that_are_not_square_are_made_so(cells):
    pixels, _ = field(50)
    usual = cells.parse(pixels)
    result = cells.parse(pixels.repeat(3, axis=0), pixel_size="0.6 x 0.2 um")
    height, width = result.raster.zoomed_shape
    assert abs(height - width) <= 1 and result.objects.max() == CELLS
    assert (result.labels[1::3] == usual.labels).mean() > 0.985


def stained(seed):
    """Only the first stain is labelled. The second shows other things, of the same look."""
    pixels, numbers = field(seed)
    return np.array([pixels, field(seed + 100, count=4)[0]]), numbers


def test_named_channels_are_matched_by_name(empty, tmp_path):
    def write(file, channels, *names):
        metadata = {"axes": "CYX", "Channel": {"Name": list(names)}}
        tifffile.imwrite(file, channels, ome=True, metadata=metadata)
        return file

    folder = write_fields(tmp_path / "labelled", map(stained, range(3)))
    for seed, step in enumerate((1, 1, -1)):
        write(folder / f"images/{seed}.tif", stained(seed)[0][::step], *("DAPI", "GFP")[::step])
    empty.ingest(folder, objects="cell", builds="exemplars")
    assert np.array_equal(empty.image("2").raster.samples[..., 0], stained(2)[0][0])

    channels, file = stained(50)[0], tmp_path / "new.tif"
    usual = empty.parse(write(file, channels, "DAPI", "GFP"))
    swapped = empty.parse(write(file, channels[::-1], "gfp", "dapi"))
    assert usual.objects.max() == CELLS and np.array_equal(swapped.objects, usual.objects)
    tifffile.imwrite(file, channels[::-1], imagej=True, metadata={"Labels": ["GFP", "DAPI"]})
    assert np.array_equal(empty.parse(file).objects, usual.objects)
    with pytest.raises(superdb.SuperdbError, match=r"new\.tif: has the channels GFP, Cy5, but"):
        empty.parse(write(file, channels[::-1], "GFP", "Cy5"))


def test_an_unfamiliar_image_is_flagged_everywhere_until_one_is_labelled(
    new_database, empty_template, tmp_path, caplog
):
    def stripes(seed):
        waves = np.sin(np.mgrid[:SIDE, :SIDE].T @ (0.3, 0.1 + seed / 50))
        return np.random.default_rng(seed).normal(900 + 700 * waves, 20).astype(np.uint16)

    (new := tmp_path / "new").mkdir()
    images = {"odd": stripes(0)} | {f"usual{n}": field(50 + n)[0] for n in range(3)}
    for name, pixels in images.items():
        tifffile.imwrite(new / f"{name}.tif", pixels)
    with superdb.open(new_database(empty_template)) as collection:
        folder = write_fields(tmp_path / "labelled", map(field, range(4)))
        collection.ingest(folder, objects="cell", builds="exemplars")
        with OutputWriter(out := tmp_path / "out", measure=True) as writer:
            for file, result in collection.parse_many([new], save=True):
                writer.write(result, file)
                assert (result.confidence.mean() < 0.5) == (file.stem == "odd")
        assert collection.sql("SELECT name FROM parses WHERE unfamiliar") == [{"name": "odd"}]
        cache = {}
        first, *others = collection.suggest(new, cache=cache)
        assert first.path.stem == "odd" and first.unfamiliar
        assert not any(each.unfamiliar for each in others)

        (said,) = (each.message for each in caplog.records if "unlike" in each.message)
        assert "odd.tif: it " in said and "usual" not in said and "superdb suggest" in said
        with (out / "areas.csv").open() as table:
            flags = {(row["image"], row["unfamiliar"]) for row in csv.DictReader(table)}
        assert flags == {(f"{name}.tif", str(name == "odd").lower()) for name in images}
        for name, is_odd in (("odd", True), ("usual0", False)):
            summary = json.loads((out / f"{name}.json").read_text())
            assert summary["unfamiliar"] is is_odd and bool(summary["differences"]) is is_odd
            corner = np.asarray(Image.open(out / f"{name}.overlay.jpg"))[-1, -1]
            assert np.allclose(corner, CAUTION_COLOUR, atol=12) == is_odd

        collection.add(stripes(1), np.zeros((SIDE, SIDE), int), "stripes")
        assert not collection.parse(images["odd"]).unfamiliar
        assert not any(each.unfamiliar for each in collection.suggest(new, cache=cache))
        assert collection.parse(scene(200)[0][..., 1].astype(np.uint16) * 7).unfamiliar


def test_noise_is_never_counted_in_silence(cells):
    result = cells.parse(np.random.default_rng(0).integers(100, 2000, (SIDE, SIDE), np.uint16))
    assert result.unfamiliar and "noise" in result.caution
