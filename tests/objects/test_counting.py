"""The guide of docs/guides.md, on drawn nuclei that touch."""

import csv
from contextlib import chdir

import cv2
import numpy as np
import pytest
from manual import blocks, run_commands
from nuclei import nuclei
from PIL import Image

import superdb
from superdb.store import mask_objects


@pytest.fixture(scope="module")
def counted(tmp_path_factory, new_database):
    """The guide's folder, database and output, after its commands and its Python."""
    folder, url = tmp_path_factory.mktemp("guide"), new_database()
    images = {"plate/well-1": nuclei(9)[0], "plate/empty": np.full((96, 96), 30, np.uint8)}
    for seed in range(3):
        images[f"nuclei/images/{seed}"], images[f"nuclei/instances/{seed}"] = nuclei(seed)
    for name, values in images.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(values).save(folder / f"{name}.png")
    with pytest.MonkeyPatch.context() as patch, chdir(folder):
        patch.setenv("SUPERDB_DB", url)
        _, output, _ = run_commands(blocks("guides.md", "console", "Count nuclei")[0])
        exec(blocks("guides.md", "python", "Count nuclei")[0], names := {})
    with superdb.open(url) as collection:
        yield folder, collection, output, names


def test_touching_nuclei_are_counted_and_measured(counted):
    folder, _, output, _ = counted
    assert "Objects: 24 found, 24 true; F1 100.0% at IoU 0.5, counts 0.0% off" in output
    objects, areas = (
        list(csv.DictReader((folder / "counts" / name).read_text().splitlines()))
        for name in ("objects.csv", "areas.csv")
    )
    counts = {row["image"]: row["count"] for row in areas if row["class"] == "nucleus"}
    assert counts == {"empty.png": "0", "well-1.png": "8"}
    sizes = [float(row["area_um2"]) for row in objects]
    assert sizes == pytest.approx([np.pi * (9 * 0.65) ** 2] * 8, rel=0.15)
    numbers = np.asarray(Image.open(folder / "counts" / objects[0]["objects_file"]))
    assert np.bincount(numbers.ravel())[1:] * 0.65**2 == pytest.approx(sizes)


def test_the_views_hold_what_python_measures(counted):
    _, collection, _, names = counted
    for view, measured in [
        ("parsed_objects", names["result"].measure()),
        ("image_objects WHERE image = '1'", collection.measure("1")),
    ]:
        rows = collection.sql(f"SELECT * FROM {view} ORDER BY object")
        assert len(rows) == measured.count == 8
        for row, expected in zip(rows, measured.objects):
            assert row["means"][0] == pytest.approx(expected["mean_band_1"])
            for name in ("area", "perimeter", "minor_axis", "centroid_y", "box_x"):
                assert row[name] == pytest.approx(expected[f"{name}_px"])
        areas = collection.sql(f"SELECT * FROM {view.replace('objects', 'areas')} ORDER BY label")
        assert [(r["area"], r["share"], r["count"]) for r in areas] == [
            (r["area_px"], pytest.approx(r["share"]), r["count"]) for r in measured.areas
        ]
    assert [len(collection.sql(query)) for query in blocks("objects.md", "sql")] == [1, 3]


def test_a_scored_image_teaches_nothing_about_sizes(counted):
    _, collection, _, _ = counted
    ids = [row["id"] for row in collection.sql("SELECT id FROM images")]
    with collection._database.connection() as connection:
        assert mask_objects.norms(connection, ids, None) == {}
        (norms,) = mask_objects.norms(connection, ids[1:], None).values()
    own = collection.sql("SELECT max(area) FROM image_objects WHERE image_id = %s", ids[:1])
    assert norms.large == own[0]["max"]
    # Those of half a disc.
    assert (norms.misfit, norms.elongation) == pytest.approx((0.057, 0.637), abs=0.01)


def test_the_background_never_has_objects(counted):
    _, collection, _, _ = counted
    with collection._database.connection() as connection, connection.transaction():
        connection.execute("SAVEPOINT before")
        connection.execute("UPDATE mask_objects SET class_id = 0")  # as after a merge
        assert mask_objects.norms(connection, [], None) == {}
        assert connection.execute("SELECT FROM image_objects").rowcount == 0
        connection.execute("ROLLBACK TO before")


def test_masks_of_classes_teach_what_a_speck_is_and_strokes_do_not(empty):
    def dots(*radii):
        mask = np.zeros((96, 96), np.uint8)
        for place, radius in enumerate(radii):
            cv2.circle(mask, (24 + 48 * (place % 2), 24 + 48 * (place // 2)), radius, 1, -1)
        return 30 + 150 * mask, mask.astype(int)

    empty.add_class("background")
    empty.add_class("dot")
    pixels, mask = dots(12, 12, 12, 12)
    sparse = np.where(np.indices(mask.shape).sum(axis=0) % 8 == 0, mask, -1)
    empty.add(pixels, sparse, "dots")
    with empty._database.connection() as connection:
        assert mask_objects.norms(connection, [], None) == {}
    empty.relabel("dots", mask)
    result = empty.parse(dots(12, 12, 12, 5)[0])
    assert result.labels[72, 72] == 1 and result.objects.max() == 3
