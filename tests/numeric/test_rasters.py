"""Scientific images as their tools save them, without a database."""

import base64
import io
from dataclasses import replace

import cv2
import numpy as np
import pytest
import rasterio.warp
import tifffile
from PIL import Image
from rasterio.control import GroundControlPoint

from superdb.core.annotation import Annotation
from superdb.core.calibration import Calibration, ImageFacts
from superdb.core.errors import SuperdbError
from superdb.core.geometry import PixelSize, Window
from superdb.core.limits import UNLABELLED
from superdb.formats.assembly import cut_entries
from superdb.formats.images import maps, tiff
from superdb.formats.images.opening import open_raster
from superdb.formats.images.pieces import piece_file

# An orange square that pillow-heif encoded, since superdb's own library only decodes.
HEIC = base64.b64decode(
    "AAAAHGZ0eXBoZWljAAAAAG1pZjFoZWljbWlhZgAAAXxtZXRhAAAAAAAAACFoZGxyAAAAAAAAAABwaWN0AAAAAAAAAAAA"
    "AAAAAAAAACJpbG9jAAAAAERAAAEAAQAAAAABoAABAAAAAAAAADUAAAAjaWluZgAAAAAAAQAAABVpbmZlAgAAAAABAABo"
    "dmMxAAAAAA5waXRtAAAAAAABAAAA/GlwcnAAAADcaXBjbwAAAHVodmNDAQNwAAAAkAAAAAAAHvAA/P34+AAADwNgAAEA"
    "GEABDAH//wNwAAADAJAAAAMAAAMAHroCQGEAAQApQgEBA3AAAAMAkAAAAwAAAwAeoCCBBZbqrprm4CGgwIAAAAyAAAAD"
    "AIRiAAEABkQBwXPBiQAAABNjb2xybmNseAABAA0ABoAAAAAUaXNwZQAAAAAAAABAAAAAQAAAAChjbGFwAAAAEAAAAAEA"
    "AAAQAAAAAf///9AAAAAC////0AAAAAIAAAAQcGl4aQAAAAADCAgIAAAAGGlwbWEAAAAAAAAAAQABBYECAwWEAAAAPW1k"
    "YXQAAAAxKAGvBPIWZzRxZNLf0P///yi57L8AbgSbVCOz9FLEYCa/deugZMTNE6ls0CgrqKdepg=="
)


def shapes(bands=1, dark=640, bright=3520, dtype=np.uint16):
    """(48, 64, bands), with a bright square."""
    samples = np.full((48, 64, bands), dark, dtype)
    samples[10:30, 20:40] = bright
    return samples


def noise(*shape, dtype=np.uint16):
    return np.random.default_rng(0).integers(1, 250, shape).astype(dtype)


def saved(array, **options):
    tifffile.imwrite(file := io.BytesIO(), array, **options)
    return file.getvalue()


def calibrated(*rasters):
    return Calibration.of([ImageFacts.of(raster) for raster in rasters])


def with_hot_pixel():
    samples = shapes()[..., 0]
    samples[0, 0] = 65_535
    return saved(samples)


def with_flat_first_band():
    samples = shapes(4)
    samples[..., 0] = 1120
    return saved(np.moveaxis(samples, 2, 0), photometric="minisblack", planarconfig="separate")


def with_untagged_no_data():
    samples = shapes(1, -20, -5, np.float32)[..., 0]
    samples[40:] = -9999
    return saved(samples)


GREY_BANDS = {"photometric": "minisblack", "planarconfig": "contig"}


@pytest.mark.parametrize(
    ("data", "bands"),
    [
        (saved(shapes(3), photometric="rgb"), 3),
        (saved(shapes(3), photometric="rgb", byteorder=">", compression="lzw"), 3),
        (cv2.imencode(".png", shapes(3))[1].tobytes(), 3),
        (cv2.imencode(".ppm", shapes(3))[1].tobytes(), 3),
        (with_hot_pixel(), 1),
        (with_flat_first_band(), 4),
        (with_untagged_no_data(), 1),
        (saved(shapes(3, 0.15, 0.86, np.float32), photometric="rgb"), 3),
        (saved(shapes(5, 0.15, 0.86, np.float32), **GREY_BANDS), 5),
        (saved(shapes(5, 0.15, 0.86, np.float64)), 5),  # as 48 pages of 64 × 5
        (saved(shapes(4), photometric="rgb"), 4),  # whose fourth band is called alpha
        (saved(shapes(1, 2**40, 2**41, np.int64)[..., 0]), 1),
        (saved(np.moveaxis(shapes(2), 2, 0), imagej=True, metadata={"axes": "CYX"}), 2),
    ],
    ids=lambda value: value if isinstance(value, int) else "",
)
def test_every_depth_and_layout_keeps_its_contrast(data, bands):
    raster = open_raster(data)
    for each in (raster, calibrated(raster).fit(raster, "a")):
        assert each.values.shape == (48, 64, bands)
        assert each.rgb[20, 30].mean() - each.rgb[35, 5].mean() > 150


def test_heic_is_read():
    rgb = open_raster(HEIC).rgb
    assert rgb.shape == (16, 16, 3)
    assert np.allclose(rgb[8, 8], (200, 100, 50), atol=8)


def test_a_photo_has_one_digest_in_any_format_and_is_untouched():
    photo = noise(20, 30, dtype=np.uint8)
    Image.fromarray(photo).convert("RGB").save(png := io.BytesIO(), "PNG")
    rasters = [open_raster(each) for each in (photo, png.getvalue(), saved(photo))]
    assert len({raster.digest for raster in rasters}) == 1
    for raster in rasters:
        assert np.array_equal(Calibration().fit(raster, "a").rgb, np.dstack([photo] * 3))


def test_brightness_keeps_its_meaning_and_one_odd_image_moves_nothing():
    usual = [open_raster(shapes(1, 100, 1000)) for _ in range(4)]
    calibration = calibrated(*usual, open_raster(shapes(1, 0, 60_000)))
    assert calibration == calibrated(*usual)
    dim = calibration.fit(open_raster(shapes(1, 100, 550)), "dim")
    bright = calibration.fit(usual[0], "bright")
    (ground,), (full,) = bright.values[0, 0], bright.values[20, 30]
    assert (ground, full) == pytest.approx((0, 1), abs=0.11)  # the levels are rounded
    assert dim.values[20, 30, 0] == pytest.approx((ground + full) / 2)
    as_floats = calibration.fit(open_raster(shapes(1, 100, 550, np.float32)), "dim")
    assert np.array_equal(as_floats.values, dim.values)


def test_bands_are_chosen_and_misfits_named():
    five = open_raster(noise(9, 9, 5))
    with pytest.raises(SuperdbError, match=r"five\.tif: has 5 bands.*have 1 or 3.*--bands"):
        Calibration().fit(five, "five.tif")
    chosen = Calibration().fit(five, "five.tif", "5,1-2")
    assert np.array_equal(chosen.samples, noise(9, 9, 5)[..., [4, 0, 1]])
    for bands in ("0", "6", "2-1", "red", "1,1,2"):
        with pytest.raises(SuperdbError, match="--bands"):
            Calibration().fit(five, "five.tif", bands)


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True, "metadata": {"axes": "TZCYX", "unit": "micron"}, "resolution": (4, 2)},
        {"ome": True, "metadata": {"axes": "TZCYX", "PhysicalSizeX": 0.25, "PhysicalSizeY": 0.5}},
    ],
)
def test_metadata_tells_channels_from_slices_and_gives_the_scale(options):
    stack = noise(2, 3, 4, 20, 30)
    raster = open_raster(saved(stack, photometric="minisblack", **options))
    assert (raster.axes, raster.pixel_size) == ({"T": 2, "Z": 3}, PixelSize(0.5, 0.25, "µm"))
    assert np.array_equal(raster.plane(4).samples, np.moveaxis(stack[1, 1], 0, 2))
    piece = open_raster(piece_file(raster, 4, raster.whole))
    assert (piece.digest, piece.pixel_size) == (raster.plane(4).digest, raster.pixel_size)


def test_a_printers_resolution_is_no_scale():
    assert open_raster(saved(noise(9, 9), resolution=(300, 300))).pixel_size is None


def test_unnamed_pages_are_settled_by_the_collection_or_asked_about():
    pages = noise(3, 20, 30, dtype=np.uint8)
    with tifffile.TiffWriter(file := io.BytesIO()) as writer:
        for page in pages:
            writer.write(page)
    raster = open_raster(file.getvalue())
    assert Calibration(band_count=1).fit(raster, "a").planes == 3
    with pytest.raises(SuperdbError, match=r"a: has 3 pages.*--pages"):
        Calibration().fit(raster, "a")
    as_bands = Calibration().fit(raster, "a", pages="bands")
    assert np.array_equal(as_bands.rgb, np.moveaxis(pages, 0, 2))


@pytest.mark.parametrize(
    "options",
    [{}, {"tile": (64, 64), "compression": "zlib"}, {"rowsperstrip": 7, "compression": 5}],
)
def test_windows_and_reduced_copies_equal_the_whole(tmp_path, monkeypatch, options):
    monkeypatch.setattr(tiff, "_LARGE", 100**2)
    monkeypatch.setattr(tiff, "_HELD_BYTES", 0)
    samples = noise(200, 300, 5)
    tifffile.imwrite(tmp_path / "a.tif", samples, **GREY_BANDS, **options)
    raster, whole = open_raster(tmp_path / "a.tif"), open_raster(samples)
    assert raster.is_large and raster.digest == whole.digest
    window = Window(30, 70, 100, 150)
    assert np.array_equal(raster.read(window).samples, samples[window.slices])
    assert np.array_equal(raster.read(window).rgb, raster.read().rgb[window.slices])
    means = samples.reshape(50, 4, 75, 4, 5).mean(axis=(1, 3))
    assert np.allclose(raster.read(shape=(50, 75)).samples, means, atol=0.51)


def test_no_data_is_never_mixed_into_data():
    raster = open_raster(with_untagged_no_data())
    for each in (raster, raster.read(shape=(17, 23)), raster.read(shape=(100, 130))):
        assert each.valid.mean() == pytest.approx(40 / 48, abs=0.03)
        assert each.samples[each.valid].min() >= -20.001
        assert -0.001 <= each.values.min() <= each.values.max() <= 1.001


@pytest.mark.parametrize(
    ("crs", "transform", "metres", "tags"),
    [
        ("EPSG:32616", (2, 0, 7e5, 0, -2, 4e6), (2, 2), {}),
        ("EPSG:32616", (2, 0, 7e5, 0, -2, 4e6), (2, 2), {"AREA_OR_POINT": "Point"}),
        ("EPSG:32616", (3, 4, 7e5, 4, -3, 4e6), (5, 5), {}),
        ("EPSG:2263", (1, 0, 1e6, 0, -1, 2e5), (0.3048, 0.3048), {}),
        ("EPSG:4326", (1e-5, 0, 10, 0, -1e-5, 60), (1.1141, 0.558), {}),
        ("EPSG:3857", (1, 0, 0, 0, -1, 8_399_738), (0.5004, 0.5013), {}),
        ("+proj=laea +lat_0=50 +lon_0=9 +ellps=GRS80", (1, 0, 5, 0, -1, 5), (1, 1), {}),
    ],
)
def test_positions_are_read_and_written_as_gdal_does(tmp_path, crs, transform, metres, tags):
    profile = {"height": 20, "width": 30, "count": 2, "dtype": "uint16", "nodata": 0}
    transform = rasterio.Affine(*transform)
    with rasterio.open(tmp_path / "a.tif", "w", crs=crs, transform=transform, **profile) as file:
        file.update_tags(**tags)
        file.write(noise(2, 20, 30))
    raster = open_raster(tmp_path / "a.tif")
    assert (raster.pixel_size.height, raster.pixel_size.width) == pytest.approx(metres, rel=1e-3)
    with (
        rasterio.open(tmp_path / "a.tif") as given,
        rasterio.open(io.BytesIO(piece_file(raster, 0, Window(5, 10, 8, 9)))) as piece,
    ):
        assert (piece.crs, piece.nodata) == (given.crs, 0)
        assert piece.res == given.res and piece.xy(1, 2) == pytest.approx(given.xy(6, 12), 1e-12)
        lon, lat = rasterio.warp.transform(given.crs, "EPSG:4326", *zip(given.xy(3, 7)))
    place = maps.to_pixels(raster.position, lon, lat, "EPSG:4326")
    assert np.allclose(place, [[7.5], [3.5]], atol=0.01)


def test_gdals_mask_is_no_data(tmp_path):
    profile = {"height": 20, "width": 30, "count": 3, "dtype": "uint8", "crs": "EPSG:32616"}
    transform, valid = rasterio.Affine(2, 0, 7e5, 0, -2, 4e6), noise(20, 30) > 50
    with rasterio.open(tmp_path / "a.tif", "w", transform=transform, **profile) as file:
        file.write(noise(3, 20, 30, dtype=np.uint8))
        file.write_mask(valid)
    raster = open_raster(tmp_path / "a.tif")
    for each in (raster, open_raster(piece_file(raster, 0, raster.whole))):
        assert each.is_photo and np.array_equal(each.valid, valid)


def test_control_points_are_kept(tmp_path):
    places = [(0, 0, 10, 50), (0, 30, 10.1, 50), (20, 0, 10, 49.9), (20, 30, 10.11, 49.9)]
    points = [GroundControlPoint(*place) for place in places]
    profile = {"height": 20, "width": 30, "count": 1, "dtype": "uint16", "crs": "EPSG:4326"}
    with rasterio.open(tmp_path / "a.tif", "w", gcps=points, **profile) as file:
        file.write(noise(1, 20, 30))
    raster = open_raster(tmp_path / "a.tif")
    with rasterio.open(io.BytesIO(piece_file(raster, 0, raster.whole))) as copy:
        assert [(p.row, p.col, p.x, p.y) for p in copy.gcps[0]] == places


def test_pixel_sizes_give_the_zoom_within_a_limit():
    def sized(side, unit):
        return replace(open_raster(noise(9, 9)), pixel_size=PixelSize(side, side, unit))

    calibration = calibrated(sized(0.5, "µm"))
    assert calibration.fit(sized(250, "nm"), "a").zoom == pytest.approx(0.5)
    assert calibration.fit(sized(0.51, "µm"), "a").zoom == 1
    with pytest.raises(SuperdbError, match=r"a: has pixels of 0\.5 m"):
        calibration.fit(sized(0.5, "m"), "a")


@pytest.mark.parametrize(
    ("fills", "stored"),
    [([0, 1, 1], [1, 2]), ([0, 0, 0, 1, 0], [3]), ([UNLABELLED, 1, UNLABELLED, 1], [1, 3])],
)
def test_only_labelled_slices_are_cut(tmp_path, fills, stored):
    stack = noise(len(fills), 20, 30)
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, metadata={"axes": "ZYX"})

    def draw(_raster, plane, window):
        return Annotation(np.full(window.shape, fills[plane], np.uint16))

    entries = cut_entries(tmp_path / "a.tif", tmp_path / "mask.tif", None, draw, len(fills))
    samples = [entry.read() for entry in entries]
    assert [sample.name for sample in samples] == [f"a_z{plane}" for plane in stored]
    assert np.array_equal([sample.raster.samples[..., 0] for sample in samples], stack[stored])


def test_bad_tiffs_are_named():
    whole = saved(noise(64, 64), compression="zlib")
    for data, cause in [
        (whole[:9], "is damaged"),
        (whole[:-900], "is damaged"),
        (saved(noise(64, 64))[:-900], "is damaged"),
        (saved(noise(9, 9, dtype=np.complex64)), "holds 9×9 values of type complex64"),
        (saved(noise(20, 20, 300), **GREY_BANDS), "has 300 bands, over the limit"),
    ]:
        with pytest.raises(SuperdbError, match=f"scan: {cause}"):
            open_raster(data, "scan")
