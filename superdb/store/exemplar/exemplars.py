"""Writes and searches exemplars."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pgvector import HalfVector

from superdb.store import loading
from superdb.store.builds import Build, per_contents
from superdb.store.database import Connection, Database, integers

# halfvec_send gives the bytes as they are, which NumPy reads far quicker than a row at a time.
_COLUMNS = (
    "image_id, exemplar, region, class_id, x, y, width, height, area, halfvec_send(embedding)"
)

_BEAM = 24  # candidates that the index keeps while it searches

NEAREST = """
    SELECT {columns} FROM {table} WHERE ctid = ANY(ARRAY(
        SELECT DISTINCT neighbour.ctid
        FROM unnest(%(queries)b::halfvec[]) query,
             LATERAL (SELECT ctid FROM {table} WHERE image_id <> ALL(%(excluded)s::int[])
                      ORDER BY {embedding} <#> query LIMIT {count}) neighbour))"""


@dataclass(frozen=True)
class StoredExemplars:
    """One row of each array for each exemplar, in the order of image and number."""

    image_ids: np.ndarray
    regions: np.ndarray
    classes: np.ndarray
    boxes: np.ndarray
    areas: np.ndarray
    embeddings: np.ndarray

    @classmethod
    def from_rows(cls, rows: Sequence[tuple]) -> "StoredExemplars":
        rows = sorted({row[:2]: row for row in rows}.values())
        numbers = np.array([row[:8] for row in rows], int).reshape(-1, 8)
        sent = np.frombuffer(b"".join(row[9] for row in rows), ">f2").reshape(
            len(rows), -1 if rows else 0
        )
        return cls(
            numbers[:, 0],
            numbers[:, 2],
            numbers[:, 3],
            numbers[:, 4:],
            np.array([row[8] for row in rows], np.float32),
            sent[:, 2:].astype(np.float32),  # after a header of four bytes
        )


def write(
    connection: Connection,
    build: Build,
    image_id: int,
    embeddings: np.ndarray,
    classes: np.ndarray,
    regions: np.ndarray,
    areas: np.ndarray,
    boxes: np.ndarray,
) -> None:
    columns = (
        "exemplar int4, class_id int4, region int4, area float4, "
        "x int4, y int4, width int4, height int4, embedding halfvec"
    )
    plain = (values.tolist() for values in (classes, regions, areas, *boxes.T))
    rows = zip(range(len(classes)), *plain, map(HalfVector, embeddings))
    loading.copy_rows(connection, build, image_id, "exemplars", columns, rows)


def nearest_statement(build: Build, count: int) -> str:
    return NEAREST.format(
        columns=_COLUMNS,
        table=build.partition("exemplars"),
        embedding=loading.indexed_embedding(build),
        count=count,
    )


def nearest(
    database: Database, build: Build, queries: np.ndarray, count: int, excluded: Sequence[int]
) -> list[tuple]:
    """Rows for `StoredExemplars`: each query's `count` nearest, each exemplar once."""
    values = {"queries": list(map(HalfVector, queries)), "excluded": integers(excluded)}
    with database.transaction() as connection:
        connection.execute(f"SET LOCAL hnsw.ef_search = {_BEAM}; SET LOCAL enable_sort = off")
        return connection.execute(nearest_statement(build, count), values, binary=True).fetchall()


def of_image(connection: Connection, build: Build, image_id: int) -> StoredExemplars:
    query = f"SELECT {_COLUMNS} FROM {build.partition('exemplars')} WHERE image_id = %s"
    return StoredExemplars.from_rows(connection.execute(query, [image_id], binary=True).fetchall())


# Each training image counts alike, whatever its size.
_CLASS_AREAS = """
    SELECT class_id, sum(pixels::float8 / width / height)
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
    return areas


@per_contents
def _all_class_areas(database: Database, _build: Build) -> list[tuple]:
    with database.connection() as connection:
        return connection.execute(_CLASS_AREAS.format(images="true")).fetchall()
