"""Bands, stacks, maps, scale and windows, from ingest to the files that parse writes."""

import hashlib
import io
import json
import shutil

import cv2
import numpy as np
import pytest
import rasterio
import tifffile
from PIL import Image

import superdb
from superdb.outputs.writer import OutputWriter
from superdb.segmenter import windows
from superdb.segmenter.segmenter import Segmenter
from superdb.store import schema
from superdb.store.database import Database
from superdb.workflows import build

BANDS, CLASSES = 5, ["dry", "water"]
PLACE = {"crs": "EPSG:32616", "transform": rasterio.Affine(2, 0, 7e5, 0, -2, 4e6)}


def field(seed, height=96, width=96):
    """(bands, H, W) and its mask. Only the last band shows the water."""
    random = np.random.default_rng(seed)
    coarse = random.random((height // 24, width // 24))
    mask = cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC) > 0.5
    bands = random.normal(2000, 60, (BANDS, height, width))
    bands[-1] -= 600 * mask
    return bands.astype(np.int16), mask.astype(np.uint8)


def write_map(path, bands, **place):
    path.parent.mkdir(exist_ok=True)
    shape = dict(zip(("count", "height", "width"), bands.shape))
    with rasterio.open(path, "w", dtype=bands.dtype, nodata=-1, **shape, **PLACE | place) as file:
        file.write(bands)
    return path


def write_fields(folder, seeds):
    for seed in seeds:
        bands, mask = field(seed)
        bands[:, :8] = -1
        write_map(folder / f"images/{seed}.tif", bands)
        (folder / "masks").mkdir(exist_ok=True)
        Image.fromarray(mask).save(folder / f"masks/{seed}.png")
    (folder / "classes.txt").write_text("\n".join(CLASSES))
    return folder


def parse_to(collection, file, out, **options):
    with OutputWriter(out, [file], measure=options.pop("measure", False)) as writer:
        [(_, result)] = collection.parse_many([file], resume_in=out, **options)
        writer.write(result, file)
    return result


@pytest.fixture(scope="module")
def fields(new_database, tmp_path_factory):
    with superdb.open(new_database()) as collection:
        collection.ingest(
            write_fields(tmp_path_factory.mktemp("fields"), [0, 1]), builds="exemplars"
        )
        yield collection


def test_a_map_comes_out_in_place_with_no_class_at_no_data(fields, tmp_path):
    assert (fields.image("0").mask[:8] == superdb.UNLABELLED).all()
    bands, mask = field(7)
    bands[:, 80:] = -1
    result = parse_to(fields, write_map(tmp_path / "a.tif", bands), tmp_path, probabilities=True)
    with rasterio.open(tmp_path / "a.labels.tif") as file:
        assert (file.crs, file.transform) == (PLACE["crs"], PLACE["transform"])
        assert file.colormap(1)[1][:3] == fields.colours[1]
        labels = file.read(1, masked=True)
    assert labels.mask[80:].all() and not labels.mask[:80].any()
    assert (labels[:80] == mask[:80]).mean() > 0.95
    assert sum(segment.area for segment in result.segments) == 80 * 96
    with rasterio.open(tmp_path / "a.probabilities.tif") as file:
        assert (file.descriptions, file.transform) == (tuple(CLASSES), PLACE["transform"])
        probabilities = file.read()
    assert np.isnan(probabilities[:, 80:]).all()
    assert np.allclose(probabilities[:, :80].sum(axis=0), 1, atol=1e-3)
    assert np.array_equal(probabilities[:, :80].argmax(axis=0), labels[:80])


def test_finer_pixels_are_resampled_to_the_collections(fields, tmp_path):
    bands, _ = field(7)
    usual = fields.parse(write_map(tmp_path / "a.tif", bands)).labels
    transform = rasterio.Affine(2 / 3, 0, 7e5, 0, -2 / 3, 4e6)
    finer = write_map(tmp_path / "b.tif", bands.repeat(3, 1).repeat(3, 2), transform=transform)
    assert np.array_equal(fields.parse(finer).labels[1::3, 1::3], usual)


def test_images_with_other_bands_are_refused_by_name(fields, tmp_path):
    photo = tmp_path / "images/photo.png"
    photo.parent.mkdir()
    Image.new("RGB", (96, 96)).save(photo)
    [(_, error)] = fields.parse_many([photo])
    assert "photo.png: has 3 bands, but the collection's images have 5" in str(error)
    with pytest.raises(superdb.SuperdbError, match="photo: has 3 bands"):
        fields.add(photo, np.zeros((96, 96), int))
    assert len(fields.sql("SELECT 1 FROM images")) == 2


def test_a_stack_keeps_its_axes(fields, tmp_path):
    stack, masks = map(np.array, zip(*(field(seed) for seed in range(10, 14))))
    metadata = {"axes": "TZCYX", "unit": "m", "spacing": 3}
    stack, file = stack.reshape(2, 2, BANDS, 96, 96), tmp_path / "a.tif"
    tifffile.imwrite(file, stack, imagej=True, metadata=metadata, resolution=(0.5, 0.5))
    result = parse_to(fields, file, tmp_path / "out", probabilities=True, measure=True)
    with tifffile.TiffFile(tmp_path / "out/a.labels.tif") as labels:
        assert (labels.series[0].axes, labels.imagej_metadata["spacing"]) == ("TZYX", 3)
        assert np.array_equal(labels.asarray(), result.labels)
    assert (result.labels.reshape(masks.shape) == masks).mean() > 0.95
    probabilities = tifffile.imread(tmp_path / "out/a.probabilities.tif")
    assert np.array_equal(probabilities, result.probabilities)
    assert (probabilities.argmax(axis=2) == result.labels).mean() > 0.999
    assert tifffile.imread(tmp_path / "out/a.objects.tif").shape == (2, 2, 96, 96)
    segments = json.loads((tmp_path / "out/a.json").read_text())["segments"]
    assert {segment["slice"] for segment in segments} == {1, 2, 3, 4}


def test_a_large_scene_goes_by_window_and_resumes(fields, tmp_path, monkeypatch, small_windows):
    bands, mask = field(7, 168, 192)
    file, out = write_map(tmp_path / "a.tif", bands, tiled=True), tmp_path / "out"
    parsed, label = [], Segmenter._label_part

    def interrupted(*arguments):
        if arguments[-1].key[1].top:  # below the first row of windows
            raise KeyboardInterrupt
        return label(*arguments)

    monkeypatch.setattr(Segmenter, "_label_part", interrupted)
    with pytest.raises(KeyboardInterrupt):
        parse_to(fields, file, out)
    monkeypatch.setattr(Segmenter, "_label_part", lambda *each: parsed.append(1) or label(*each))
    result = parse_to(fields, file, out, measure=True)
    assert len(parsed) == 2
    with rasterio.open(out / "a.labels.tif") as labels:
        assert labels.transform == PLACE["transform"] and labels.compression
        right = labels.read(1) == mask
    assert min(right.mean(), right[82:86].mean(), right[:, 94:98].mean()) > 0.95
    assert sum(row["area_m2"] for row in result.measure().areas) == 4 * mask.size
    monkeypatch.setattr(windows, "_CORE", 1024)  # each window's margin had reached all of it
    assert np.array_equal(result.confidence, fields.parse(file).confidence)
    result.discard()
    assert not (out / ".superdb-unfinished").exists()


def test_a_large_scene_stores_only_its_labelled_spots(empty, tmp_path, monkeypatch, small_windows):
    monkeypatch.setattr("superdb.formats.images.pieces.CELL", 96)
    bands, mask = field(7, 288, 288)
    write_map(tmp_path / "images/a.tif", bands, tiled=True)
    spots = np.full((1, 288, 288), -1, np.int16)
    spots[0, 100:180, 200:280] = mask[100:180, 200:280]
    write_map(tmp_path / "masks/a.tif", spots)
    empty.ingest(tmp_path, builds="exemplars", bands="4,5")
    [row] = empty.sql("SELECT name, width FROM images")
    assert row == {"name": "a_x192_y96", "width": 96}
    stored = empty.image(row["name"]).raster
    assert np.array_equal(stored.samples, np.moveaxis(bands[3:, 96:192, 192:], 0, 2))

    # Other bands outdate the build, which answers in its own until the new one is complete.
    bands, mask = field(8)
    image = np.moveaxis(bands, 0, 2)
    before = empty.parse(image).labels
    with monkeypatch.context() as patched, pytest.raises(ZeroDivisionError):
        patched.setattr(build, "make", lambda *_, **__: 1 / 0)
        empty.ingest(tmp_path, bands="all")
    assert np.array_equal(empty.parse(image).labels, before)
    empty.ingest(tmp_path)
    result = empty.parse(image)
    assert result.raster.bands == (0, 1, 2, 3, 4) and (result.labels == mask).mean() > 0.8


def test_what_the_first_release_misread_is_read_again(new_database):
    bands, mask = field(0)
    tifffile.imwrite(file := io.BytesIO(), bands, photometric="minisblack", planarconfig="separate")
    url, data = new_database(), file.getvalue()
    with schema.ddl_transaction(Database(url)) as transaction:
        transaction.exec_driver_sql("CREATE EXTENSION vector")
        schema.migrate(transaction, "0001")
        transaction.exec_driver_sql("INSERT INTO classes VALUES (0, 'dry'), (1, 'water')")
        transaction.exec_driver_sql(
            """INSERT INTO images (name, split, width, height, sha256, pixel_sha256, data)
               VALUES ('old', 'train', 96, 96, %s, 'of its first band', %s)""",
            (hashlib.sha256(data).hexdigest(), data),
        )
        transaction.exec_driver_sql(
            "INSERT INTO masks (image_id, revision, origin, png) VALUES (1, 1, 'old.png', %s)",
            (cv2.imencode(".png", mask.astype(np.uint16))[1].tobytes(),),
        )
    with superdb.open(url) as collection:
        stored = collection.image("old")
        assert collection.find(np.moveaxis(bands, 0, 2)) == "old#1"
    assert np.array_equal(stored.raster.samples, np.moveaxis(bands, 0, 2))
    assert np.array_equal(stored.mask, mask)


def test_a_coarse_image_is_refused_before_it_is_enlarged_past_the_limit(unbuilt, tmp_path):
    def add(name, side, metres):
        place = {"transform": rasterio.Affine(metres, 0, 7e5, 0, -metres, 4e6)}
        bands = np.full((1, side, side), ord(name), np.int16)
        unbuilt.add(
            write_map(tmp_path / f"{name}.tif", bands, **place), np.zeros((side, side), int)
        )

    unbuilt.add_class("dry")
    add("a", 2000, 14)
    with pytest.raises(superdb.SuperdbError, match=r"b: with it, a would be enlarged 14\.0 times"):
        add("b", 50, 1)
    assert len(unbuilt.sql("SELECT 1 FROM images")) == 1


@pytest.mark.parametrize("kind", ["stack", "scene", "coco"])
def test_a_guess_of_many_pieces_replaces_no_labels(
    empty, tmp_path, monkeypatch, small_windows, kind
):
    monkeypatch.setattr("superdb.formats.images.pieces.CELL", 96)
    bands, mask = field(7, 96, 192)
    mask[40, [20, 150]] ^= 1  # which no guess will have
    for folder, array in (("images", bands[-1]), ("masks", mask)):
        (tmp_path / "data" / folder).mkdir(parents=True)
        array = np.array(np.hsplit(array, 2)) if kind == "stack" else array
        options = {"metadata": {"axes": "ZYX"}} if kind == "stack" else {"tile": (96, 96)}
        tifffile.imwrite(tmp_path / "data" / folder / "a.tif", array, **options)
    (tmp_path / "data/classes.txt").write_text("background\nwater")
    assert empty.ingest(tmp_path / "data", builds="exemplars").added == 2
    before, file = empty.sql("TABLE masks"), tmp_path / "data/images/a.tif"
    with OutputWriter(tmp_path / "out", [file], "coco" if kind == "coco" else None) as writer:
        writer.write(result := empty.parse(file), file)
    assert (result.labels.ravel() != tifffile.imread(tmp_path / "data/masks/a.tif").ravel()).any()
    if kind == "coco":
        folder = shutil.copytree(tmp_path / "out/coco", tmp_path / "a/b/c/copy")
    else:
        shutil.copy(tmp_path / "out/a.labels.tif", (folder := tmp_path / "data") / "masks/a.tif")
    report = empty.ingest(folder, builds="exemplars")
    assert report.left_out and report.unchanged == 2 and empty.sql("TABLE masks") == before
