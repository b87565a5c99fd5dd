import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from superdb.core.errors import SuperdbError
from superdb.formats.images.decoding import read_file
from superdb.formats.images.opening import open_raster, turn_like, upright_size

ORANGE, GREY = (200, 100, 50), (100, 100, 100)


def decode_image(data, name="a"):
    return open_raster(data, name).rgb


def encoded(image, image_format, **options):
    buffer = io.BytesIO()
    image.save(buffer, image_format, **options)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("mode", "ink", "image_format", "expected"),
    [
        ("RGB", ORANGE, "WEBP", ORANGE),
        ("RGB", ORANGE, "TIFF", ORANGE),
        ("RGB", ORANGE, "AVIF", ORANGE),
        ("RGBA", (*ORANGE, 255), "TIFF", ORANGE),
        ("CMYK", (55, 155, 205, 0), "TIFF", ORANGE),
        ("1", 1, "TIFF", (255, 255, 255)),
        ("RGB", ORANGE, "GIF", ORANGE),
        ("RGBA", (*ORANGE, 128), "PNG", ORANGE),
        ("CMYK", (55, 155, 205, 0), "JPEG", ORANGE),
        ("L", 100, "JPEG", GREY),
        ("LA", (100, 200), "PNG", GREY),
        ("I;16", 100 * 257, "PNG", GREY),
        ("I;16B", 100 * 257, "TIFF", GREY),
        ("I;16", 1606, "TIFF", GREY),
        ("F", 100 / 255, "TIFF", GREY),
        ("1", 1, "PNG", (255, 255, 255)),
    ],
)
def test_every_kind_of_image_becomes_rgb(mode, ink, image_format, expected):
    pixels = decode_image(encoded(Image.new(mode, (9, 8), ink), image_format), "a")
    assert (pixels.shape, pixels.dtype) == ((8, 9, 3), np.uint8)
    assert np.allclose(pixels, expected, atol=2)


@pytest.mark.parametrize("image_format", ["PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_images_sizes_and_masks_turn_alike(image_format, orientation):
    stored = np.arange(6, dtype=np.uint8).reshape(2, 3)
    image = Image.fromarray(stored).convert("RGB")
    exif = image.getexif()
    exif[0x0112] = orientation
    data = encoded(image, image_format, exif=exif, lossless=True)
    upright = np.asarray(ImageOps.exif_transpose(image))[..., 0]
    assert np.array_equal(decode_image(data, "a")[..., 0], upright)
    assert upright_size(data, "a") == upright.shape
    assert np.array_equal(turn_like(stored.astype(np.uint16), data, "a"), upright)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [11_000, 100_000])
def test_the_pixel_limit_is_checked_from_the_header(side):
    data = encoded(Image.new("L", (1, 1)), "PNG")
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    data = data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]
    with pytest.raises(SuperdbError, match="vast: is over the limit of 120 megapixels"):
        decode_image(data, "vast")


def test_bad_files_are_named(tmp_path):
    whole = encoded(Image.effect_noise((64, 64), 50), "JPEG")
    for data, cause in [(b"", "empty"), (b"text", "not an image"), (whole[:900], "damaged")]:
        with pytest.raises(SuperdbError, match=f"photo: is {cause}"):
            decode_image(data, "photo")
    with pytest.raises(SuperdbError, match="absent"):
        read_file(tmp_path / "absent")


@pytest.mark.parametrize(
    "image",
    [
        np.full((2, 3), 100, np.uint8),
        np.full((2, 3, 1), 100),
        np.full((2, 3, 4), (100, 100, 100, 255), np.uint8),
        np.full((2, 3, 3), 100 / 255),
        np.full((2, 3, 3), 100 * 257, np.uint16),
        Image.new("L", (3, 2), 100),
    ],
)
def test_arrays_become_rgb(image):
    pixels = open_raster(image).rgb
    assert pixels.dtype == np.uint8
    assert np.array_equal(pixels, np.full((2, 3, 3), 100))


@pytest.mark.parametrize(
    "array",
    [np.zeros((3, 8, 8)), np.zeros((0, 8)), np.full((8, 8), np.nan), None],
)
def test_unclear_arrays_are_refused(array):
    with pytest.raises(SuperdbError, match="The array"):
        open_raster(array)
