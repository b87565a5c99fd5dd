"""Builds: their records and their partitions."""

import io
import logging
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from cachetools import LRUCache, cached
from psycopg.types.json import Jsonb

from superdb.core.build_names import kind_of
from superdb.core.errors import SuperdbError
from superdb.store import locks
from superdb.store.database import LIMITED_WAIT, Connection, Database, scalar
from superdb.store.locks import Lock

log = logging.getLogger("superdb")

_SUPERPIXEL_TABLES = (
    "global_descriptors",
    "superpixels",
    "superpixel_features",
    "adjacent_pairs",
    "pair_histograms",
    "class_moments",
)
_TABLES = {
    "exemplars": ("exemplars",),
    "superpixels": _SUPERPIXEL_TABLES,
    "hsn": ("hsn_superpixels",),
}


@dataclass(frozen=True)
class Build:
    id: int
    name: str
    active: bool = field(compare=False)
    fitted_images: int = field(compare=False)
    parameters: dict[str, Any] = field(compare=False)
    tuned: dict[str, dict[str, Any]] = field(compare=False)
    # How many images it had when it was looked up, and a number that changes whenever they do.
    size: int = field(compare=False)
    version: int = field(compare=False)
    # Caches may rely on these two. The stamp never repeats, but in a copy of the whole database.
    stamp: str
    home: str  # the database, and when its server started

    @property
    def contents(self) -> tuple[int, int]:
        """The key of anything that is worked out from all of its images."""
        return self.size, self.version

    def partition(self, table: str) -> str:
        return f"{table}_{self.id}"

    @property
    def partitions(self) -> dict[str, str]:
        """By table."""
        return {table: self.partition(table) for table in _TABLES[kind_of(self.name)]}


def _select(connection: Connection, condition: str, *values: Any) -> list[Build]:
    rows = connection.execute(
        f"""SELECT id, name, active, fitted_images, parameters - 'stamp', tuned,
                   size, version, parameters ->> 'stamp',
                   concat(current_database(), pg_postmaster_start_time())
            FROM builds, LATERAL (
                SELECT count(*) AS size, coalesce(sum(serial), 0)::bigint AS version
                FROM build_images WHERE build_id = id) contents
            WHERE {condition} ORDER BY name""",
        values,
    )
    return [Build(*row) for row in rows]


def every(connection: Connection) -> list[Build]:
    return _select(connection, "true")


def find(connection: Connection, name: str, active: bool = True) -> Build | None:
    return next(iter(_select(connection, "name = %s AND active = %s", name, active)), None)


def refreshed(connection: Connection, build: Build) -> Build:
    return _select(connection, "id = %s", build.id)[0]


@contextmanager
def reading(database: Database, name: str) -> Iterator[Build]:
    """The active build of that name, which no one may replace meanwhile.

    Nor does a change to the classes or to many images commit meanwhile.
    """
    with (
        database.connection() as connection,
        locks.holding(connection, Lock.BUILD, name, shared=True),
    ):
        build = find(connection, name)
        if not scalar(connection, "SELECT EXISTS (SELECT FROM images WHERE split = 'train')"):
            raise SuperdbError(
                "The collection has no training images. Run `superdb ingest FOLDER`."
            )
        if build is None:
            raise SuperdbError(f"The collection has no build {name}. Run `superdb build {name}`.")
        stored = scalar(connection, "SELECT count(*) FROM images")
        if (lacking := stored - build.size) > 0:
            _warn_once(name, lacking)
        yield build


@lru_cache(maxsize=16)
def _warn_once(name: str, lacking: int) -> None:
    log.warning(
        "The build %s lacks %d stored images. If no ingest is running, run the last one again.",
        name,
        lacking,
    )


def create(
    connection: Connection,
    name: str,
    parameters: dict[str, Any],
    arrays: Mapping[str, Any],
    fitted_images: int,
) -> Build:
    """An empty build: active at once if it is the first of its name, else waiting for `swap_in`."""
    replaced = find(connection, name)
    connection.execute(
        """INSERT INTO builds (name, active, fitted_images, parameters, tuned, arrays)
           VALUES (%s, %s, %s, %s, %s, %s)""",
        [
            name,
            replaced is None,
            fitted_images,
            Jsonb(parameters | {"stamp": uuid.uuid4().hex}),
            Jsonb({}),
            pack_arrays(arrays),
        ],
    )
    (build,) = _select(connection, "name = %s AND active = %s", name, replaced is None)
    create_partitions(connection, build)
    connection.cursor().executemany(  # also as rows, for the view feature_statistics
        "INSERT INTO feature_radii (build_id, feature_id, radius) VALUES (%s, %s, %s)",
        [(build.id, id, float(radius)) for id, radius in enumerate(arrays.get("radii", ()))],
    )
    return build


def create_partitions(connection: Connection, build: Build) -> None:
    connection.execute(LIMITED_WAIT)
    for table, partition in build.partitions.items():
        connection.execute(
            f"CREATE TABLE {partition} PARTITION OF {table} FOR VALUES IN ({build.id})"
        )


def drop(connection: Connection, build: Build) -> None:
    locks.take(connection, Lock.BUILD, build.name)
    connection.execute(LIMITED_WAIT)
    connection.execute(f"DROP TABLE {', '.join(build.partitions.values())}")
    connection.execute("DELETE FROM builds WHERE id = %s", [build.id])


def swap_in(connection: Connection, build: Build) -> None:
    """Replaces the active build of that name, and keeps what was tuned for it."""
    old = find(connection, build.name)
    if old:
        drop(connection, old)
        store_tuned(connection, build, old.tuned)
    connection.execute("UPDATE builds SET active = true WHERE id = %s", [build.id])


def store_tuned(connection: Connection, build: Build, tuned: dict[str, Any]) -> None:
    connection.execute(
        "UPDATE builds SET tuned = tuned || %s WHERE id = %s", [Jsonb(tuned), build.id]
    )


def mark_fitted(connection: Connection, build: Build, images: int) -> None:
    update = "UPDATE builds SET fitted_images = %s WHERE id = %s AND fitted_images <> %s"
    connection.execute(update, [images, build.id, images])


def pack_arrays(arrays: Mapping[str, Any]) -> bytes:
    np.savez(packed := io.BytesIO(), allow_pickle=False, **arrays)
    return packed.getvalue()


def unpack_arrays(packed: bytes) -> dict[str, np.ndarray]:
    return dict(np.load(io.BytesIO(packed), allow_pickle=False))


@cached(LRUCache(4), lambda _, build: build, threading.Lock())
def arrays(database: Database, build: Build) -> dict[str, np.ndarray]:
    with database.connection() as connection:
        row = connection.execute("SELECT arrays FROM builds WHERE id = %s", [build.id], binary=True)
        return unpack_arrays(row.fetchall()[0][0])


def missing_images(connection: Connection, build: Build) -> list[int]:
    rows = connection.execute(
        """SELECT id FROM images
           EXCEPT SELECT image_id FROM build_images WHERE build_id = %s ORDER BY 1""",
        [build.id],
    )
    return [row[0] for row in rows]


def commit_lazily(connection: Connection) -> None:
    """For a transaction of derived rows alone, which are made again if a crash loses them."""
    connection.execute("SET LOCAL synchronous_commit = off")


def claim_image(connection: Connection, build: Build, image_id: int) -> bool:
    """False if the image is in the build already, as when a cluster runs a task twice."""
    insert = "INSERT INTO build_images (build_id, image_id) VALUES (%s, %s) ON CONFLICT DO NOTHING"
    return connection.execute(insert, [build.id, image_id]).rowcount > 0


def summary(connection: Connection, build: Build) -> dict[str, Any]:
    partitions = list(build.partitions.values())
    query = "SELECT sum(pg_total_relation_size(to_regclass(name))) FROM unnest(%s::text[]) name"
    return {
        "images": build.size,
        "bytes": int(scalar(connection, query, partitions) or 0),
        "parameters": build.parameters,
        "tuned": build.tuned,
    }


def fitted_summary(connection: Connection) -> dict[str, Any] | None:
    """What the active build chose by leaving its own images out, if it fits a pixel model."""
    query = "SELECT summary FROM pixel_models JOIN builds ON id = build_id WHERE active"
    return scalar(connection, query)


def stored_scale(connection: Connection) -> dict[str, Any] | None:
    query = "SELECT parameters -> 'scale' FROM builds WHERE active AND parameters ? 'scale'"
    return scalar(connection, query)


def per_contents[Result](
    function: Callable[[Database, Build], Result],
) -> Callable[[Database, Build], Result]:
    """Caches what is worked out from all of a build's images, until they change."""
    return cached(LRUCache(4), lambda _, build: (build, build.contents), threading.Lock())(function)
