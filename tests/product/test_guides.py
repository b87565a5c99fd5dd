"""The guides' commands. Those on nuclei and strokes are among the objects' and the page's tests."""

import csv
import json

import numpy as np
import pytest
import rasterio
from manual import blocks, run_commands
from PIL import Image
from scenes import scene, write_scenes
from shapely import box
from shapely.geometry import mapping

PLACE = {"crs": "EPSG:32616", "transform": rasterio.Affine(2, 0, 7e5, 0, -2, 4e6)}


@pytest.fixture(autouse=True)
def _in_a_project(empty, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SUPERDB_DB", empty.url)


def write_lake(path, seed, left):
    """Five bands. The lake is 64 × 48 pixels of 4 m², and only the last band shows it."""
    bands = np.random.default_rng(seed).normal(2000, 40, (5, 128, 128))
    bands[-1, 32:96, left : left + 48] -= 1200
    path.parent.mkdir()
    with rasterio.open(path, "w", count=5, height=128, width=128, dtype="int16", **PLACE) as file:
        file.write(bands.astype(np.int16))


def test_samples_of_water_give_one_lake_on_the_map(tmp_path, full_budget):
    write_lake(tmp_path / "labelled" / "scene.tif", 0, 16)
    write_lake(tmp_path / "scenes" / "river.tif", 1, 60)
    corners = {"water": [(18, 34), (52, 60), (24, 84)], "land": [(90, 8), (76, 60), (24, 108)]}
    features = [
        {"type": "Feature", "properties": {"class": name}, "geometry": mapping(square)}
        for name, places in corners.items()
        for x, y in places
        for square in [box(7e5 + 2 * x, 4e6 - 2 * y - 18, 7e5 + 2 * x + 18, 4e6 - 2 * y)]
    ]
    layer = {"type": "FeatureCollection", "features": features}
    (tmp_path / "labelled" / "scene.geojson").write_text(json.dumps(layer))
    run_commands(*blocks("guides.md", "console", "Find water"))

    with (tmp_path / "maps" / "objects.csv").open(encoding="utf-8-sig") as file:
        lakes = [float(row["area_m2"]) for row in csv.DictReader(file) if row["class"] == "water"]
    assert max(lakes) == pytest.approx(64 * 48 * 4, rel=0.1)  # not cut to the samples' size
    with rasterio.open(tmp_path / "maps" / "river.labels.tif") as labels:
        assert labels.transform == PLACE["transform"]
    assert (tmp_path / "maps" / "geojson" / "river.geojson").exists()


def test_only_the_corrected_pre_annotation_comes_back(empty, tmp_path):
    write_scenes(tmp_path / "labelled", range(2))
    (tmp_path / "photos").mkdir()
    for seed in (30, 31):
        Image.fromarray(scene(seed)[0]).save(tmp_path / "photos" / f"{seed}.jpg")
    drafting, returning = blocks("guides.md", "console", "Pre-annotate")
    run_commands(drafting)
    draft = tmp_path / "review" / "labelme" / "30.json"
    drawn = json.loads(draft.read_text())
    next(shape for shape in drawn["shapes"] if shape["label"] == "sun")["label"] = "moon"
    draft.write_text(json.dumps(drawn))
    run_commands(returning)

    assert empty.info()["images"] == {"train": 3}
    assert empty.sql("SELECT image FROM image_labels WHERE label = 'moon'") == [{"image": "30"}]
    assert json.loads(draft.read_text()) == drawn
