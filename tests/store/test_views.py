"""The views against counts made in NumPy."""

from collections import Counter

import numpy as np
import pytest
from scenes import CLASSES, scene

from superdb import UNLABELLED, SuperdbError
from superdb.methods.superparsing.description import working_image
from superdb.vision.regions import touching
from superdb.vision.resizing import resize_labels
from superdb.vision.superpixels import majority_labels, slico


def test_class_frequency_counts_training_pixels_only(stocked):
    pixels = sum(np.bincount(scene(seed)[1].ravel()) for seed in range(12))
    rows = {row["label"]: row for row in stocked.sql("SELECT * FROM class_frequency")}
    assert [rows[name]["pixels"] for name in CLASSES] == pixels.tolist()
    assert rows["sun"]["share"] == pytest.approx(pixels[3] / pixels.sum())


def test_label_cooccurrence_counts_adjacent_superpixels(stocked):
    sides = Counter()
    for image, mask in map(scene, range(12)):
        segments = slico(working_image(image), 100)
        labels = majority_labels(segments, resize_labels(mask.astype(np.uint16), segments.shape))
        for one, other in labels[touching(segments)[0]]:
            if UNLABELLED not in (one, other):
                sides.update([(CLASSES[one], CLASSES[other]), (CLASSES[other], CLASSES[one])])
    rows = stocked.sql("SELECT * FROM label_cooccurrence")
    assert {(row["label"], row["neighbour"]): row["pairs"] for row in rows} == sides
    for row in rows:
        total = sum(count for (label, _), count in sides.items() if label == row["label"])
        assert row["probability"] == pytest.approx(row["pairs"] / total)


def test_feature_statistics_are_the_features_moments(stocked):
    rows = stocked.sql(
        "SELECT class_id, value::real[] FROM superpixel_features WHERE feature_id = 13"
    )
    own, rest = (
        np.array([r["value"] for r in rows if (r["class_id"] == 1) == is_own]) for is_own in (1, 0)
    )
    statistics = stocked.sql("SELECT * FROM feature_statistics")
    assert len(statistics) == 4 * 20
    (row,) = [r for r in statistics if (r["label"], r["feature"]) == ("grass", "colour_mean")]
    assert row["mean"] == pytest.approx(own.mean(axis=0), abs=1e-4)
    assert row["spread"] == pytest.approx(own.var(axis=0).sum() ** 0.5, abs=1e-3)
    gap = ((own.mean(axis=0) - rest.mean(axis=0)) ** 2).sum()
    assert row["separation"] == pytest.approx(
        gap / (own.var(0).sum() + rest.var(0).sum()), rel=1e-2
    )


def test_sky_lies_above_grass_and_never_below(stocked):
    pairs = {(row["above"], row["below"]) for row in stocked.sql("SELECT * FROM label_above")}
    assert ("sky", "grass") in pairs and ("grass", "sky") not in pairs


def test_views_follow_changes_at_once(copy):
    mask = scene(0)[1]
    copy.relabel("scene0", np.where(mask == 3, copy.add_class("moon"), mask))
    moon = "SELECT other, probability FROM image_cooccurrence WHERE label = 'moon' ORDER BY 1"
    assert [tuple(row.values()) for row in copy.sql(moon)] == [
        ("grass", 1),
        ("road", 1),
        ("sky", 1),
    ]
    assert len(copy.sql("SELECT * FROM feature_statistics WHERE label = 'moon'")) == 20
    copy.remove("scene0")
    for view in ("label_cooccurrence", "feature_statistics", "image_cooccurrence"):
        assert not copy.sql(f"SELECT * FROM {view} WHERE label = 'moon'")


def test_an_images_near_copy_is_the_most_similar(copy):
    photo, mask = scene(100)
    copy.add(photo ^ 1, mask, name="again")
    assert copy.sql("SELECT * FROM similar_images('scene100', 3)")[0]["image"] == "again"
    with pytest.raises(SuperdbError, match="no image is named"):
        copy.sql("SELECT * FROM similar_images('absent')")


def test_saved_parses_are_rows_and_saving_again_replaces_them(copy, scenes):
    photo = scenes / "test" / "images" / "scene100.png"
    copy.parse(photo, "local", save=True)
    labels = copy.parse(photo, save=True).labels
    (row,) = copy.sql("SELECT * FROM parsed_labels WHERE label = 'sky'")
    assert (row["photo"], row["share"]) == ("scene100", pytest.approx((labels == 0).mean()))
    touches = copy.sql("SELECT neighbour FROM parsed_neighbours WHERE label = 'sun'")
    assert touches == [{"neighbour": "sky"}]
    copy.merge_classes("sun", "grass")
    assert not copy.sql("SELECT * FROM parsed_neighbours WHERE 'sun' IN (label, neighbour)")


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM images",
        "COMMIT; DELETE FROM images",
        "WITH gone AS (DELETE FROM images RETURNING id) SELECT * FROM gone",
        "DO $$ BEGIN COMMIT; DELETE FROM images; END $$",
    ],
)
def test_sql_changes_nothing_unless_asked(stocked, query):
    with pytest.raises(SuperdbError):
        stocked.sql(query)
    assert stocked.info()["images"]["train"] == 12


def test_sql_keeps_columns_of_one_name_and_percent_signs(stocked):
    assert stocked.sql("SELECT 1 AS a, 2.5 AS a, '5%' AS b") == [{"a": 1, "a_": 2.5, "b": "5%"}]


def test_a_wrong_guess_at_a_views_name_lists_the_views(stocked):
    with pytest.raises(SuperdbError, match="views are: class_adjacency, class_frequency"):
        stocked.sql("SELECT * FROM labels")
