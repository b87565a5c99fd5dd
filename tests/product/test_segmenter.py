"""One segmenter behind every way of labelling, and the file that holds it."""

import csv
import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import tifffile
from nuclei import nuclei, write_nuclei
from PIL import Image
from scenes import scene

import superdb
from superdb import SuperdbError
from superdb.formats.images.opening import open_raster
from superdb.methods.exemplar import memory_search, sql_search
from superdb.methods.registry import Method
from superdb.segmenter import exported
from superdb.store import builds
from superdb.workflows.parsing import segmenters
from superdb.workflows.review.evaluate import held_out_parses

INGEST = {"objects": "nucleus", "builds": "exemplars"}
WITHOUT_A_DATABASE = """
import sys
for name in "psycopg sqlalchemy superdb.store pwd grp termios resource".split():
    sys.modules[name] = None
from superdb.cli.main import run
try:
    run()
finally:
    own = [each for name, each in sys.modules.items() if each and name.startswith("superdb")]
    assert not any(hasattr(each, "fcntl") for each in own)
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("private-study")


@pytest.fixture(scope="module")
def cells(new_database, folder):
    with superdb.open(new_database()) as collection:
        collection.ingest(write_nuclei(folder / "test", [9]), split="test", **INGEST)
        collection.ingest(write_nuclei(folder / "train", [7001, 7002]), **INGEST)
        collection.export(folder / "cells.segmenter")
        yield collection


@pytest.fixture
def file(cells, folder):
    return folder / "cells.segmenter"


def test_preview_parse_evaluate_and_file_give_the_same_labels_and_objects(cells, folder, file):
    image = folder / "test/images/9.png"
    parsed, canvas = cells.parse(image), cells.canvas(image, image.name)
    [row] = cells.sql("SELECT id FROM images WHERE split = 'test'")
    with builds.reading(cells._database, "exemplars") as build:
        settings = [Method().settings({})]
        _, [evaluated] = held_out_parses(cells._database, build, Method(), settings, row["id"])
    previewed = canvas.preview.parse(0, canvas.raster.whole, "exemplar")
    assert parsed.objects.max() == 8
    for other in (previewed, evaluated, superdb.load(file).parse(image)):
        for layer in ("labels", "objects", "confidence"):
            assert np.array_equal(getattr(other, layer), getattr(parsed, layer))
    assert superdb.load(file).hash == parsed.segmenter


def test_a_png_and_a_tiled_tiff_give_the_same_result(cells, tmp_path):
    pixels = np.tile(nuclei(5)[0], (2, 3))
    Image.fromarray(pixels).save(tmp_path / "a.png")
    tifffile.imwrite(tmp_path / "a.tif", pixels, tile=(64, 64))
    png, tiff = (cells.parse(tmp_path / name) for name in ("a.png", "a.tif"))
    assert png.objects.max() == 48  # a larger image shows more, at the same size
    assert np.array_equal(png.confidence, tiff.confidence)


def test_a_stated_scale_is_used_and_named(cells):
    pixels = nuclei(5)[0]
    result = cells.parse(pixels.repeat(3, 0).repeat(3, 1), scale=1 / 3)
    assert np.array_equal(result.labels[1::3, 1::3], cells.parse(pixels).labels)
    assert result.objects.max() == 8 and result.measure().areas[0]["scale"] == 0.3333


def test_a_file_labels_with_no_database_and_names_itself(cells, folder, file, tmp_path):
    words = "parse", folder / "test/images", "--segmenter", file, "--measure", "--out", tmp_path
    subprocess.run([sys.executable, "-c", WITHOUT_A_DATABASE, *words], check=True, cwd=tmp_path)
    summary = json.loads((tmp_path / "9.json").read_text())
    row = [*csv.DictReader((tmp_path / "areas.csv").read_text("utf-8-sig").splitlines())][-1]
    for each in (summary, row):
        assert (each["version"], each["segmenter"]) == (
            superdb.__version__,
            superdb.load(file).hash,
        )
    assert row["count"] == "8" and not (tmp_path / ".superdb").exists()


def test_a_file_holds_no_image_name_path_or_pickle(file):
    with zipfile.ZipFile(file) as archive:
        document = archive.read("segmenter.json").decode()
    assert "private-study" not in document and "/" not in document
    assert '"7001"' not in document and "7001.png" not in document
    arrays = np.load(file, allow_pickle=False)
    kinds = {name.rstrip("_012") for name in arrays if arrays[name] is not None}
    search = {"embeddings", "lengths", "classes", "areas", "priors", "cell_centres", "starts"}
    model = {"centres", "gains", "token_mean", "token_axes", "network", "rim_network"}
    assert kinds == {"segmenter.json"} | search | model | {"squares", "gauge", "limit"}


def test_a_damaged_or_later_file_is_refused_by_name(cells, file, tmp_path):
    whole, bad = file.read_bytes(), tmp_path / "bad"
    flipped = (
        whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in (99, 9999, len(whole) // 2)
    )
    for data in (b"", whole[:-50], whole[: len(whole) // 2], *flipped):
        bad.write_bytes(data)
        with pytest.raises(SuperdbError, match="bad: is damaged"):
            superdb.load(bad)
    with zipfile.ZipFile(bad, "w") as archive:
        archive.writestr("segmenter.json", json.dumps({"format": 2, "version": "9.0"}))
    with pytest.raises(SuperdbError, match=r"superdb 9\.0, in a later format"):
        superdb.load(bad)
    with pytest.raises(SuperdbError, match="no database to save"):
        superdb.load(file).parse(nuclei(0)[0], save=True)
    with pytest.raises(SuperdbError, match="--overwrite"):
        cells.export(bad)


def test_a_large_collection_is_exported_in_cells_of_bytes(stocked, tmp_path, monkeypatch):
    monkeypatch.setattr(sql_search, "_EXPORTED_EXACTLY", 0)
    monkeypatch.setattr(memory_search, "_ONE_CELL", 0)
    name, photo = stocked.export(tmp_path / "file"), scene(50)[0]
    arrays = np.load(tmp_path / "file")
    assert arrays["embeddings"].dtype == np.int8 and len(arrays["cell_centres"]) > 12
    exact, rounded = stocked.parse(photo), superdb.load(tmp_path / "file").parse(photo)
    assert name == rounded.segmenter != exact.segmenter
    assert (exact.labels == rounded.labels).mean() > 0.999
    assert np.abs(exact.confidence - rounded.confidence).mean() < 0.001
    with segmenters.current(stocked._database, Method()) as own:
        queries = own.parts(open_raster(photo), 1, 20)[0]
        stored, filed = (
            set(each.labeller.search.nearest(queries, 20).found.areas)
            for each in (own, exported.read(tmp_path / "file"))
        )
    assert len(stored & filed) > 0.95 * len(stored | filed)


def test_order_batches_and_threads_leave_no_trace(new_database, tmp_path, monkeypatch):
    def deep(pixels, seed):
        return pixels.astype(np.uint16) * (20 + 7 * seed)

    for name, batches, threads in (("once", [[0, 1, 2]], "2"), ("twice", [[2, 1], [0]], "1")):
        monkeypatch.setenv("SUPERDB_THREADS", threads)
        with superdb.open(new_database()) as collection:
            for seeds in batches:
                collection.ingest(write_nuclei(tmp_path / str(seeds), seeds, deep), **INGEST)
            collection.export(tmp_path / name)
    assert (tmp_path / "once").read_bytes() == (tmp_path / "twice").read_bytes()
