"""Mending objects and finishing a job on the page, in a real browser."""

import csv
import io
import threading
import zipfile

import numpy as np
import pytest
import tifffile
from nuclei import nuclei, write_nuclei
from PIL import Image
from playwright.sync_api import expect

import superdb
from superdb.outputs.writer import OutputWriter

PIXELS, NUMBERS = nuclei(50)


@pytest.fixture(scope="module")
def cells_template(new_database, tmp_path_factory):
    with superdb.open(new_database()) as collection:
        folder = write_nuclei(tmp_path_factory.mktemp("cells"), range(3))
        collection.ingest(folder, objects="cell", builds="exemplars")
        return collection.url


@pytest.fixture
def cells(new_database, cells_template):
    with superdb.open(new_database(cells_template)) as collection:
        yield collection


@pytest.fixture
def field(tmp_path):
    Image.fromarray(PIXELS).save(tmp_path / "field.png")
    return tmp_path / "field.png"


def middle(number):
    return np.argwhere(number == NUMBERS).mean(axis=0).round()[::-1]


def rows(archive, name):
    return list(csv.DictReader(io.StringIO(archive.read(name).decode("utf-8-sig"))))


def counts(me, expected):
    me.settle()
    expect(me("#measured")).to_contain_text(f"{expected} objects:")


def test_each_mending_changes_the_count_by_one_and_an_image_has_one_count(cells, visit, field):
    me = visit(cells)
    me.open(field)
    me.choose("Results")
    counts(me, 8)
    me.press("Mend objects")
    along = (middle(2) - middle(1)) * 0.8
    me.drag(middle(1) - along[::-1] * [1, -1], middle(1) + along[::-1] * [1, -1])
    counts(me, 9)
    me.choose("Join")
    me.drag(middle(3), middle(4))
    counts(me, 8)
    me.press("Undo")
    counts(me, 9)
    me.press("Redo")
    me.choose("Delete")
    me.drag(middle(6))
    counts(me, 7)
    me.choose("Add", cells.classes[1])
    me.drag((43, 43), (53, 43), (53, 53), (43, 53))
    counts(me, 8)
    me.choose("Grow")
    me.drag((48, 48))
    me.choose("Cut")
    me.drag((48, 38), (48, 58))
    for layer in ("Labels", "Unsure", "Parse"):
        me.choose(layer)
        counts(me, 9)
    assert len(rows(me.download("measurements")[1], "objects.csv")) == 9

    me.save()
    counts(me, 9)
    assert cells.parse(field).objects.max() == 9
    me.choose("Accept")
    me.press("Accept all")
    counts(me, 9)
    me.save()
    counts(me, 9)
    query = "SELECT count(*) AS objects FROM image_objects WHERE image = 'field'"
    assert list(cells.sql(query)) == [{"objects": 9}]


def test_a_job_writes_what_the_command_writes(cells, visit, field, tmp_path, monkeypatch):
    stack = np.stack([nuclei(seed)[0] for seed in (51, 52)])
    tifffile.imwrite(file := tmp_path / "film.tif", stack, imagej=True, metadata={"axes": "TYX"})
    with OutputWriter(out := tmp_path / "out", [file], measure=True) as writer:
        writer.write(cells.parse(file), file)
    me = visit(cells, [file, field])

    def results():
        with me.page.expect_download() as started:
            me.press("Download them")
        me.press("Close", me("#job"))
        return zipfile.ZipFile(started.value.path())

    me.go("Queue")
    me.press("Measure all")
    assert len(rows(results(), "objects.csv")) == 24
    me("#queue .opener", has_text="film").click()
    me.choose("Results")
    me.press("Measure the whole stack")
    archive = results()
    assert set(archive.namelist()) == {each.name for each in out.glob("[!.]*")}
    assert archive.read("objects.csv") == (out / "objects.csv").read_bytes()

    may_write, written = threading.Event(), []
    monkeypatch.setattr(OutputWriter, "write", lambda *_: written.append(may_write.wait(60)))
    me.go("Queue")
    me.press("Measure all")
    me.press("Cancel", me("#job"))
    expect(me("#job")).to_be_hidden()
    may_write.set()

    me.go("Collection")
    with me.page.expect_download() as started:
        me.press("Export segmenter")
    assert superdb.load(started.value.path()).parse(field).objects.max() == 8
    assert len(written) < 2
