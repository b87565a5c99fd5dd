"""The thesis's searches, each one SQL statement."""

from collections.abc import Sequence

import numpy as np
from pgvector import HalfVector

from superdb.store.builds import Build, per_contents
from superdb.store.database import Connection, Database, integers

# Section 3.1. The pyramid is too wide to index, so each descriptor shortlists by a sketch and then
# ranks exactly. Ties go in the order of the thesis's algorithm 1. A shortlist that the index
# leaves short is made again by a scan: "+ 0" hides the order from the index.
_RANKING = """
    SELECT image_id, {turn} AS turn,
           row_number() OVER (ORDER BY {descriptor} <-> %({descriptor})b, image_id) AS rank
    FROM {table} JOIN unnest((
        SELECT CASE WHEN count(*) = %(shortlist)s THEN array_agg(image_id)
                    ELSE ARRAY({by_distance} + 0, image_id LIMIT %(shortlist)s) END
        FROM ({by_distance} LIMIT %(from_index)s) found)) shortlist (image_id) USING (image_id)"""
_BY_DISTANCE = """
    SELECT image_id FROM {table} WHERE is_evidence AND image_id <> ALL(%(excluded)s::int[])
    ORDER BY ({sketch} <-> %({sketch})b)"""
_EXACT_IMAGES = 5_000  # up to here a scan takes milliseconds, and copies can't mislead it
RETRIEVAL_SET = """
    SELECT image_id FROM ({rankings}) ranks
    GROUP BY image_id ORDER BY min(3 * rank + turn) LIMIT %(size)s"""
_SKETCHES = {"gist": "gist_sketch", "colour": "colour", "pyramid": "pyramid_sketch"}

# Section 3.3.2, for one feature. Joining on the cell spares the distances to the many rows that
# are too far. OFFSET 0 gives the probes their values first, once each and not once for each row.
RADIUS_VOTES = """
    SELECT probe.query - 1, stored.class_id, count(*)
    FROM (SELECT cell, query, value
          FROM unnest(%(cells)s::int[], %(queries)s::int[]) AS searched (cell, query)
          JOIN unnest(%(values)b::halfvec[]) WITH ORDINALITY AS queries (value, query) USING (query)
          OFFSET 0) probe
    JOIN {table} stored USING (cell)
    WHERE stored.image_id = ANY(%(images)s::int[]) AND stored.feature_id = %(feature)s
      AND stored.value <-> probe.value <= %(radius)s
    GROUP BY probe.query, stored.class_id"""
# The planner expects far fewer rows than match.
_HASH_ONLY = "SET LOCAL enable_nestloop = off; SET LOCAL enable_sort = off"

# Section 4.2.3. Pairs are counted into their windows at ingest, so one sum answers every edge.
PAIR_VOTES = """
    SELECT class_id, neighbour_id, sum(counts) FROM {table}
    WHERE image_id = ANY(%s::int[]) GROUP BY class_id, neighbour_id"""


def retrieval_statement(build: Build) -> str:
    table = build.partition("global_descriptors")
    rankings = (
        _RANKING.format(
            turn=turn,
            descriptor=descriptor,
            table=table,
            by_distance=_BY_DISTANCE.format(table=table, sketch=sketch),
        )
        for turn, (descriptor, sketch) in enumerate(_SKETCHES.items())
    )
    return RETRIEVAL_SET.format(rankings=" UNION ALL ".join(rankings))


def retrieval_set(
    connection: Connection,
    build: Build,
    descriptors: dict[str, np.ndarray],
    excluded: Sequence[int],
    size: int,
) -> list[int]:
    """The `size` images of least minimum rank, best first."""
    shortlist = size * 3 // 2
    values = {name: HalfVector(value) for name, value in descriptors.items()}
    sizes = {
        "size": size,
        "shortlist": shortlist,
        "from_index": shortlist if build.size > _EXACT_IMAGES else 0,
    }
    with connection.transaction():
        connection.execute(f"SET LOCAL hnsw.ef_search = {shortlist}")
        rows = connection.execute(
            retrieval_statement(build), {**values, **sizes, "excluded": integers(excluded)}
        )
        return [row[0] for row in rows]


def radius_votes(
    connection: Connection,
    build: Build,
    images: Sequence[int],
    feature: int,
    values: np.ndarray,
    radius: float,
    probes: tuple[np.ndarray, np.ndarray],
) -> np.ndarray:
    """Rows of (superpixel, class id, neighbours). `probes` pairs cells with superpixels."""
    parameters = {
        "cells": integers(probes[0]),
        "queries": integers(probes[1] + 1),
        "values": list(map(HalfVector, values.astype("f2"))),
        "images": integers(images),
        "feature": feature,
        "radius": radius,
    }
    statement = RADIUS_VOTES.format(table=build.partition("superpixel_features"))
    with connection.transaction():
        connection.execute(_HASH_ONLY)
        rows = connection.execute(statement, parameters, prepare=False, binary=True).fetchall()
    return np.array(rows, np.int64).reshape(-1, 3)


def pair_votes(
    connection: Connection, build: Build, images: Sequence[int]
) -> list[tuple[int, int, np.ndarray]]:
    """For each pair of classes in the images: its adjacent pairs by feature and window."""
    statement = PAIR_VOTES.format(table=build.partition("pair_histograms"))
    rows = connection.execute(statement, [integers(images)], binary=True)
    return [(first, second, counts.to_numpy()) for first, second, counts in rows]


def classes_in(connection: Connection, build: Build, images: Sequence[int]) -> list[int]:
    rows = connection.execute(
        f"""SELECT DISTINCT class_id FROM {build.partition("class_moments")}
            WHERE image_id = ANY(%s::int[]) ORDER BY 1""",
        [integers(images)],
    )
    return [row[0] for row in rows]


# n(c, D) of equation 3.17 and the pair counts of 4.13 and 4.19. The former have neighbour -1.
_TOTALS = """
    SELECT class_id, -1, sum(superpixels) FROM {moments} WHERE {images} GROUP BY 1
    UNION ALL
    SELECT class_id, neighbour_id, sum(pairs) FROM {histograms} WHERE {images} GROUP BY 1, 2"""


def training_totals(
    database: Database, build: Build, classes: Sequence[int], excluded: Sequence[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Superpixels (c,) and adjacent pairs (c, c) of all training images but the excluded.

    The given classes come first, and one more place holds all the others together.
    """
    everything = _all_totals(database, build)
    with database.connection() as connection:
        left_out = _totals(connection, build, f"image_id = ANY('{integers(excluded)}')")
    place = {class_id: index for index, class_id in enumerate(classes)}
    superpixels, pairs = np.zeros(len(classes) + 1), np.zeros((len(classes) + 1,) * 2)
    for sign, rows in ((1, everything), (-1, left_out)):
        for class_id, neighbour_id, count in rows:
            if neighbour_id < 0:
                superpixels[place.get(class_id, -1)] += sign * count
            else:
                pairs[place.get(class_id, -1), place.get(neighbour_id, -1)] += sign * count
    return superpixels, pairs + pairs.T - np.diag(pairs.diagonal())


def _totals(connection: Connection, build: Build, images: str) -> list[tuple]:
    moments, histograms = build.partition("class_moments"), build.partition("pair_histograms")
    statement = _TOTALS.format(moments=moments, histograms=histograms, images=images)
    return connection.execute(statement).fetchall()


@per_contents
def _all_totals(database: Database, build: Build) -> list[tuple]:
    with database.connection() as connection:
        return _totals(connection, build, "true")


def voters(
    connection: Connection,
    build: Build,
    images: Sequence[int],
    features: Sequence[np.ndarray],
    radii: np.ndarray,
    limit: int,
) -> list[tuple]:
    """The stored superpixels within the most radii of one query: image, class, features, box."""
    return connection.execute(
        f"""SELECT s.image_id, s.class_id, count(*), s.x, s.y, s.width, s.height
            FROM unnest(%b::halfvec[], %s::float8[]) WITH ORDINALITY q (value, radius, place)
            JOIN {build.partition("superpixel_features")} f ON f.feature_id = q.place - 1
            JOIN {build.partition("superpixels")} s USING (image_id, superpixel)
            WHERE f.image_id = ANY(%s::int[])
              AND CASE WHEN f.feature_id = q.place - 1 THEN f.value <-> q.value <= q.radius END
            GROUP BY s.build_id, s.image_id, s.superpixel
            ORDER BY 3 DESC, s.image_id, s.superpixel LIMIT %s""",
        [[HalfVector(value) for value in features], radii.tolist(), integers(images), limit],
    ).fetchall()
