"""Two jobs in one output folder."""

import csv

import numpy as np
import pytest
from parses import parse_with
from PIL import Image

from superdb import SuperdbError
from superdb.formats.images.opening import open_raster
from superdb.outputs.layers import DiskLayers
from superdb.outputs.writer import OutputWriter

LEFT, RIGHT = np.s_[:, :8], np.s_[:, 8:]


def test_neither_writes_over_the_other_and_their_tables_are_one(tmp_path):
    sources, classes = (
        [tmp_path / day / "well.png" for day in "ab"],
        dict(enumerate(["background", "a", "b"])),
    )
    jobs = [OutputWriter(tmp_path / "out", [each], "yolo", measure=True) for each in sources]
    for class_id, (job, source) in enumerate(zip(jobs, sources), 1):
        source.parent.mkdir()
        Image.new("RGB", (16, 16), class_id).save(source)
        labels = np.pad(np.full((8, 8), class_id), 4)
        job.write(parse_with(open_raster(source), labels, classes), source)
    for job in jobs:
        job.close()
    out = tmp_path / "out"
    assert [
        np.asarray(Image.open(out / f"{stem}.labels.png")).max() for stem in ("well", "well-2")
    ] == [1, 2]
    (table,) = out.glob("objects*.csv")
    assert [row["class"] for row in csv.DictReader(table.read_text().splitlines())] == ["a", "b"]
    assert sorted(each.read_text()[0] for each in out.glob("yolo/labels/**/*.txt")) == ["0", "1"]


def layers_in(folder):
    return DiskLayers((1, 8, 16), (8, 8), folder / "unfinished" / "stack", "key")


def test_a_second_parse_of_one_stack_takes_nothing_from_the_first(tmp_path):
    first = layers_in(tmp_path)
    first.plane("labels", 0)[LEFT] = 3
    first.count_window()
    second = layers_in(tmp_path)
    assert second.done == 0
    second.discard()
    first.plane("labels", 0)[RIGHT] = 0
    assert first.plane("labels", 0)[:, :].mean() == 1.5
    del first
    assert layers_in(tmp_path).done == 1


def test_a_lost_window_is_an_error_and_not_class_0(tmp_path):
    layers = layers_in(tmp_path)
    layers.plane("labels", 0)[:, :] = 3
    next(path for path in tmp_path.rglob("c/*/*/*")).unlink()
    with pytest.raises(SuperdbError, match="lost some of this parse's windows"):
        layers.plane("labels", 0)[:, :]
