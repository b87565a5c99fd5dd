"""Loads a build's rows by binary COPY, and keeps up its indexes and statistics.

The embedded server seldom runs long enough for autovacuum, so that work is done here too.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from psycopg.errors import LockNotAvailable

from superdb.store.builds import Build, kind_of
from superdb.store.database import LIMITED_WAIT, Connection, scalar

_SMALL_BATCH = 8  # images; up to here, adding to an index always beats making it again
# A parallel HNSW build claims all of this setting at once, as a file on the embedded server.
# The graph needs less than twice its table.
_MEMORY_FOR_INDEX = """
    SELECT set_config(name, least(reset_val::bigint, 4096 + pg_relation_size(%s) / 512)::text, true)
    FROM pg_settings WHERE name = 'maintenance_work_mem'"""


def copy_rows(
    connection: Connection,
    build: Build,
    image_id: int,
    table: str,
    columns: str,
    rows: Iterable[Sequence[Any]],
) -> None:
    """Binary COPY into the build's partition. `columns` reads like "area float4, x int4"."""
    names, types = zip(
        *(pair.split() for pair in f"build_id int4, image_id int4, {columns}".split(","))
    )
    statement = f"COPY {build.partition(table)} ({', '.join(names)}) FROM STDIN (FORMAT binary)"
    with connection.cursor().copy(statement) as copy:
        copy.set_types(types)
        for row in rows:
            copy.write_row((build.id, image_id, *row))


def _vector_indexes(build: Build) -> dict[str, str]:
    """By name: the rest of its CREATE INDEX statement."""
    kind = kind_of(build.name)
    if kind == "exemplars":
        table = build.partition("exemplars")
        keys = {"embedding": f"({indexed_embedding(build)}) halfvec_ip_ops"}
    elif kind == "superpixels":
        table = build.partition("global_descriptors")
        keys = {
            name: f"{name} halfvec_l2_ops" for name in ("pyramid_sketch", "gist_sketch", "colour")
        }
    else:
        return {}
    return {
        f"{table}_{name}": f"ON {table} USING hnsw ({key}) WITH (m = 12, ef_construction = 48)"
        for name, key in keys.items()
    }


def indexed_embedding(build: Build) -> str:
    """Encoders differ in width, so the column has none and each build's index has its own."""
    return f"embedding::halfvec({int(build.parameters['encoder']['width'])})"


def prepare_for(connection: Connection, build: Build, incoming: int) -> None:
    """Drops the vector indexes if making them again is quicker than keeping them up."""
    if incoming > max(_SMALL_BATCH, build.size // 2):
        _drop_vector_indexes(connection, build, LIMITED_WAIT)
    live, dead, _ = _row_counts(connection, build)
    if dead > live / 2:
        with suppress(LockNotAvailable):  # this can wait for the next change
            _drop_vector_indexes(connection, build, "SET LOCAL lock_timeout = '200ms'")
            connection.execute(f"VACUUM images, masks, build_images, {_tables(build)}")


def _drop_vector_indexes(connection: Connection, build: Build, wait: str) -> None:
    with connection.transaction():
        connection.execute(wait)
        for name in _vector_indexes(build):
            connection.execute(f"DROP INDEX IF EXISTS {name}")


def finish_loading(connection: Connection, build: Build) -> None:
    """Renews the planner's statistics if much has changed, and makes the missing vector indexes."""
    indexes = _vector_indexes(build)
    missing = [name for name in indexes if not scalar(connection, "SELECT to_regclass(%s)", name)]
    live, _, changed = _row_counts(connection, build)
    if missing:
        # Or the first searches would write to every page that they read, to mark its rows visible.
        connection.execute(f"VACUUM (ANALYZE) {_tables(build)}")
    elif changed > live / 2:
        connection.execute(f"ANALYZE {_tables(build)}")
    for name in missing:
        with connection.transaction():
            connection.execute(_MEMORY_FOR_INDEX, [_main_table(build)])
            connection.execute(f"CREATE INDEX {name} {indexes[name]}")


def _row_counts(connection: Connection, build: Build) -> tuple[int, ...]:
    """Estimates of live rows, dead rows, and changes since the last ANALYZE.

    A crash resets the running counts, but not `reltuples`.
    """
    return connection.execute(
        """SELECT greatest(pg_stat_get_live_tuples(oid), reltuples - pg_stat_get_dead_tuples(oid)),
                  pg_stat_get_dead_tuples(oid), pg_stat_get_mod_since_analyze(oid)
           FROM pg_class WHERE oid = %s::regclass""",
        [_main_table(build)],
    ).fetchall()[0]


def _main_table(build: Build) -> str:
    return next(iter(build.partitions.values()))


def _tables(build: Build) -> str:
    return ", ".join(build.partitions.values())
