"""Writes and searches exemplars."""

from collections.abc import Sequence

import numpy as np
from pgvector import HalfVector

from superdb.store import crowds, loading
from superdb.store.builds import Build, per_contents
from superdb.store.database import Connection, Database, integers, scalar

_COLUMNS = (
    "image_id, exemplar, region, class_id, x, y, width, height, area, halfvec_send(embedding)"
)

# Candidates that the index keeps while it searches. A larger graph needs more for the same recall.
_BEAM, _BEAM_EXEMPLARS, _BEAM_GROWTH = 40, 300_000, 0.4
_MAX_BEAM = 1000  # pgvector's limit
# Crowds' members may be nearer than their leaders, so where they are many, more crowds are opened.
_CROWDED_SHARE, _CROWDED_WIDENING = 0.1, 2
_MAX_FOLLOWERS = 400  # that are read of one crowd
_MAX_CANDIDATES = 2000  # that are ranked for one query, from the nearest crowds

NEAREST = """
    SELECT {columns} FROM {table} WHERE ctid = ANY(ARRAY(
        SELECT DISTINCT unnest({neighbours}) FROM unnest(%(queries)b::halfvec[]) query))"""

# Equal rows go by their place, so that all queries take the same one of them.
_EXACT_NEIGHBOURS = """ARRAY(
    SELECT ctid FROM {table} WHERE image_id <> ALL(%(excluded)s::int[])
    ORDER BY embedding <#> query, area, class_id, embedding, ctid LIMIT {count})"""

# The index finds crowds' leaders, even an excluded one if it has followers that are not. The
# crowds' members are then ranked exactly. An answer that is short is made again without the index.
_INDEXED_NEIGHBOURS = """(
    SELECT CASE WHEN count(*) = {count} THEN array_agg(ctid) ELSE {exact} END FROM (
        SELECT ctid FROM (
            SELECT member.* FROM (
                SELECT ctid, image_id, crowd, {embedding} <#> query AS distance FROM {table} leader
                WHERE indexed AND (image_id <> ALL(%(excluded)s::int[]) OR EXISTS ({followers}))
                ORDER BY distance LIMIT {leaders}) leader,
            LATERAL (
                SELECT leader.ctid, distance WHERE image_id <> ALL(%(excluded)s::int[])
                UNION ALL ({followers} LIMIT {max_followers})) member
            LIMIT {max_candidates}) candidates
        ORDER BY distance LIMIT {count}) nearest)"""
_FOLLOWERS = """
    SELECT ctid, embedding <#> query FROM {table}
    WHERE NOT indexed AND crowd = leader.crowd AND image_id <> ALL(%(excluded)s::int[])"""


def as_arrays(rows: Sequence[tuple]) -> dict[str, np.ndarray]:
    """Each exemplar once, in an order that doesn't depend on when its image was stored."""
    rows = sorted({row[:2]: row for row in rows}.values(), key=lambda row: (row[9], row[8], row[3]))
    numbers = np.array([row[:8] for row in rows], int).reshape(-1, 8)
    return dict(zip(("image_ids", "regions", "classes"), numbers[:, [0, 2, 3]].T)) | {
        "boxes": numbers[:, 4:],
        "areas": np.array([row[8] for row in rows], np.float32),
        "embeddings": crowds.unpack_embeddings([row[9] for row in rows]),
    }


def write(connection: Connection, build: Build, image_id: int, new: dict[str, np.ndarray]) -> None:
    """From arrays such as `as_arrays` gives."""
    embeddings = new["embeddings"]
    columns = (
        "exemplar int4, class_id int4, region int4, area float4, "
        "x int4, y int4, width int4, height int4, embedding halfvec, crowd uuid, indexed bool"
    )
    plain = (
        values.tolist()
        for values in (new["classes"], new["regions"], new["areas"], *new["boxes"].T)
    )
    places = zip(*crowds.place(connection, build, embeddings))
    rows = zip(range(len(embeddings)), *plain, map(HalfVector, embeddings), *places)
    loading.copy_rows(connection, build, image_id, "exemplars", columns, rows)


def nearest_statement(build: Build, count: int, leaders: int) -> str:
    """Ranks the crowds of each query's nearest `leaders`, or with 0 every exemplar."""
    table = build.partition("exemplars")
    neighbours = _EXACT_NEIGHBOURS.format(table=table, count=count)
    if leaders:
        neighbours = _INDEXED_NEIGHBOURS.format(
            table=table,
            count=count,
            leaders=leaders,
            exact=neighbours,
            embedding=crowds.indexed_embedding(build),
            followers=_FOLLOWERS.format(table=table),
            max_followers=_MAX_FOLLOWERS,
            max_candidates=_MAX_CANDIDATES,
        )
    return NEAREST.format(columns=_COLUMNS, table=table, neighbours=neighbours)


def nearest(
    database: Database, build: Build, queries: np.ndarray, count: int, excluded: Sequence[int]
) -> list[tuple]:
    """Rows for `as_arrays`: each query's `count` nearest, each exemplar once."""
    beam, is_crowded = _beam(database, build)
    statement = nearest_statement(build, count, beam and max(count, beam if is_crowded else 0))
    values = {"queries": list(map(HalfVector, queries)), "excluded": integers(excluded)}
    # The rollback ends the settings, even inside a longer transaction.
    with database.connection() as connection, connection.transaction(force_rollback=True):
        if beam:
            connection.execute(f"SET LOCAL hnsw.ef_search = {beam}; SET LOCAL enable_seqscan = off")
        return connection.execute(statement, values, binary=True).fetchall()


@per_contents
def _beam(database: Database, build: Build) -> tuple[int, bool]:
    """The beam, which is 0 for a build that is searched exactly, and whether it is crowded."""
    table = build.partition("exemplars")
    with database.connection() as connection:
        if crowds.is_small(connection, build):
            return 0, False
        size = scalar(connection, "SELECT reltuples FROM pg_class WHERE oid = %s::regclass", table)
        many_followers = f"SELECT EXISTS (SELECT FROM {table} WHERE NOT indexed OFFSET %s)"
        is_crowded = scalar(connection, many_followers, round(_CROWDED_SHARE * size))
    beam = _BEAM * max(size / _BEAM_EXEMPLARS, 1) ** _BEAM_GROWTH
    return min(round(beam * (_CROWDED_WIDENING if is_crowded else 1)), _MAX_BEAM), is_crowded


def count(connection: Connection, build: Build) -> int:
    return scalar(connection, f"SELECT count(*) FROM {build.partition('exemplars')}")


def of_images(connection: Connection, build: Build, image_ids: Sequence[int]) -> list[tuple]:
    query = f"SELECT {_COLUMNS} FROM {build.partition('exemplars')} WHERE image_id = ANY(%s::int[])"
    return connection.execute(query, [integers(image_ids)], binary=True).fetchall()


@per_contents
def digest(database: Database, build: Build) -> str:
    """Equal for equal rows where the search is exact. An index's graph is never made twice."""
    query = f"""SELECT md5(string_agg(each, '' ORDER BY each)) FROM {build.partition("exemplars")},
                md5(int4send(class_id) || float4send(area) || halfvec_send(embedding)) each"""
    with database.connection() as connection:
        is_exact = crowds.is_small(connection, build)
        rows = scalar(connection, query) if is_exact else (build.stamp, build.contents)
    return repr((rows, sorted(_all_class_areas(database, build))))


# Each training image counts alike, whatever its size. Sums of decimals have no order.
_CLASS_AREAS = """
    SELECT class_id, sum(pixels::numeric / width / height)
    FROM image_classes JOIN images ON id = image_id
    WHERE split = 'train' AND {images} GROUP BY class_id"""


def class_areas(database: Database, build: Build, excluded: Sequence[int]) -> dict[int, float]:
    """By class id: its labelled area among the training images, in whole images."""
    areas = dict(_all_class_areas(database, build))
    if excluded:
        with database.connection() as connection:
            statement = _CLASS_AREAS.format(images="id = ANY(%s::int[])")
            for class_id, area in connection.execute(statement, [integers(excluded)]):
                areas[class_id] = areas.get(class_id, 0) - area
    return {class_id: float(area) for class_id, area in areas.items()}


@per_contents
def _all_class_areas(database: Database, _build: Build) -> list[tuple]:
    with database.connection() as connection:
        return connection.execute(_CLASS_AREAS.format(images="true")).fetchall()
