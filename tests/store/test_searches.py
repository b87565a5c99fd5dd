"""The SQL searches against NumPy, which exists only here."""

import numpy as np
import pytest
from scenes import scene

from superdb.core.raster import Raster
from superdb.methods.base import Query
from superdb.methods.superparsing import neighbourhoods
from superdb.methods.superparsing import steps as superparsing
from superdb.methods.superparsing.description import with_sketches
from superdb.methods.superparsing.settings import LocalSettings
from superdb.store import builds
from superdb.store.database import Database
from superdb.store.superparsing import superpixel_search


@pytest.fixture(scope="module")
def database(stocked):
    return Database(stocked.url)


@pytest.fixture(scope="module")
def votes(database):
    with builds.reading(database, "slico100") as build:
        return superparsing.gather(
            database, build, (), Query(Raster(scene(50)[0]), threads=2), LocalSettings()
        )


def column(rows, name):
    return np.array([row[name] for row in rows])


def exact_votes(stocked, votes):
    radii, counts = builds.arrays(votes.database, votes.build)["radii"], np.zeros_like(votes.votes)
    for feature, queries in enumerate(votes.described.features):
        rows = stocked.sql(
            "SELECT class_id, value::real[] FROM superpixel_features WHERE feature_id = %s",
            [feature],
        )
        stored = column(rows, "value").astype(np.float32)
        near = np.linalg.norm(queries[:, None] - stored, axis=2) <= radii[feature]
        counts[:, feature] = near.astype(int) @ (column(rows, "class_id")[:, None] == votes.classes)
    return counts


def test_radius_searches_are_exact_without_pruning(stocked, votes, monkeypatch):
    monkeypatch.setattr(
        neighbourhoods, "cells_to_search", lambda v, c, r: np.ones((len(v), len(c)))
    )
    unpruned = superparsing.gather(
        votes.database, votes.build, (), Query(Raster(scene(50)[0])), LocalSettings()
    )
    exact = exact_votes(stocked, votes)
    assert np.abs(unpruned.votes - exact).sum() <= 1e-3 * exact.sum()  # rounding at the radius


def test_pruning_keeps_nearly_all_matches_of_every_feature(stocked, votes):
    recall = votes.votes.sum(axis=(0, 2)) / exact_votes(stocked, votes).sum(axis=(0, 2))
    assert recall.min() > 0.9 and recall.mean() > 0.97 and recall.max() < 1.01


def test_the_retrieval_set_is_algorithm_1(stocked, database, votes):
    rows = stocked.sql(
        """SELECT image_id, gist::real[], colour::real[], pyramid::real[]
           FROM global_descriptors JOIN images ON id = image_id WHERE split = 'train'"""
    )
    whole = votes.described.descriptors
    rankings = [
        column(rows, "image_id")[np.linalg.norm(column(rows, name) - whole[name], axis=1).argsort()]
        for name in ("gist", "colour", "pyramid")
    ]
    expected = list(dict.fromkeys(np.stack(rankings, axis=1).ravel()))
    assert votes.retrieved == expected
    descriptors = with_sketches(whole, builds.arrays(database, votes.build))
    with database.connection() as connection:
        fewer = superpixel_search.retrieval_set(
            connection, votes.build, descriptors, expected[:1], 6
        )
    assert len(fewer) == 6 and expected[0] not in fewer
    # Only large collections are shortlisted, so the sketches must be seen to keep distances.
    for name in ("gist", "pyramid"):
        stored = stocked.sql(
            f"""SELECT {name}::real[] AS whole, {name}_sketch::real[] AS sketch
                FROM global_descriptors WHERE is_evidence"""
        )
        sketched = np.linalg.norm(column(stored, "sketch") - descriptors[f"{name}_sketch"], axis=1)
        exact = np.linalg.norm(column(stored, "whole") - whole[name], axis=1)
        assert np.ptp(sketched) > 0 and np.corrcoef(sketched, exact)[0, 1] > 0.9


def test_pair_searches_count_the_stored_pairs(stocked, database, votes):
    images = votes.retrieved[:5]
    rows = stocked.sql(
        """SELECT ARRAY[a.class_id, b.class_id] AS classes, distances::real[] FROM adjacent_pairs p
           JOIN superpixels a USING (image_id, superpixel)
           JOIN superpixels b ON (b.image_id, b.superpixel) = (p.image_id, p.neighbour)
           WHERE p.image_id = ANY(%s)""",
        [images],
    )
    edges = builds.arrays(database, votes.build)["window_edges"]
    windows = neighbourhoods.windows_of(column(rows, "distances").astype(np.float32), edges)
    pairs = np.sort(column(rows, "classes"))
    with database.connection() as connection:
        found = superpixel_search.pair_votes(connection, votes.build, images)
    assert {each[:2] for each in found} == set(map(tuple, pairs))
    for first, second, counts in found:
        own = windows[(pairs == (first, second)).all(axis=1)]
        assert np.array_equal(counts, np.bincount(own.ravel(), minlength=len(counts)))


def test_totals_leave_out_the_excluded_images(stocked, database, votes):
    left_out = votes.retrieved[:2]
    rows = stocked.sql("SELECT class_id FROM superpixels WHERE image_id <> ALL(%s)", [left_out])
    totals, _ = superpixel_search.training_totals(database, votes.build, [0, 1, 2, 3], left_out)
    assert np.array_equal(totals[:4], np.bincount(column(rows, "class_id")))


def test_a_short_shortlist_is_made_again_without_the_index(database, votes, monkeypatch):
    """The index is made to give up after a few candidates, as in a graph that is cut apart."""
    monkeypatch.setattr(superpixel_search, "_EXACT_IMAGES", 0)
    fitted = builds.arrays(database, votes.build)
    descriptors = with_sketches(votes.described.descriptors, fitted)
    with database.transaction() as connection:
        connection.execute("SET LOCAL hnsw.iterative_scan = off; SET LOCAL enable_seqscan = off")
        found = superpixel_search.retrieval_set(
            connection, votes.build, descriptors, votes.retrieved[:-2], 2
        )
    assert sorted(found) == sorted(votes.retrieved[-2:])
