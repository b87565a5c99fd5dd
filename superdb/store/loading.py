"""Loads a build's rows by binary COPY, and keeps up its indexes and statistics.

The embedded server seldom runs long enough for autovacuum, so that work is done here too.
"""

import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from psycopg.errors import DiskFull, LockNotAvailable, OutOfMemory

from superdb.core.build_names import kind_of
from superdb.store import crowds
from superdb.store.builds import Build
from superdb.store.database import LIMITED_WAIT, Connection, scalar

log = logging.getLogger("superdb")

_SMALL_BATCH = 8  # images; up to here, adding to an index always beats making it again
_SLOW_INDEX = 20_000  # rows, from which making an index takes seconds
_SHARED_TABLES = "images, masks, build_images, pixel_samples, patch_grids, pixel_models"
# A small graph can afford more care, which it needs where many of its vectors are alike.
_SMALL_GRAPH, _CARE_IF_SMALL, _CARE = 50_000, 120, 48  # rows, and ef_construction
# A parallel HNSW build claims all of this setting at once, as a file on the embedded server.
# The graph needs less than twice its table.
_MEMORY_FOR_INDEX = """
    SELECT set_config(name, least(reset_val::bigint, 4096 + pg_relation_size(%s) / 512)::text, true)
    FROM pg_settings WHERE name = 'maintenance_work_mem'"""
_WITHOUT_WORKERS = "SET LOCAL max_parallel_maintenance_workers = 0"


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


def _vector_indexes(build: Build, rows: int = 0) -> dict[str, str]:
    """By name: the rest of its CREATE INDEX statement."""
    kind, table = kind_of(build.name), _main_table(build)
    care = _CARE_IF_SMALL if kind == "exemplars" and rows < _SMALL_GRAPH else _CARE
    hnsw = f"ON {table} USING hnsw ({{}}) WITH (m = 12, ef_construction = {care})"
    if kind == "exemplars":
        key = f"({crowds.indexed_embedding(build)}) halfvec_ip_ops"
        return {crowds.index_name(build): hnsw.format(key) + " WHERE indexed"}
    columns = ("pyramid_sketch", "gist_sketch", "colour") if kind == "superpixels" else ()
    return {f"{table}_{name}": hnsw.format(f"{name} halfvec_l2_ops") for name in columns}


def prepare_for(connection: Connection, build: Build, incoming: int) -> None:
    """Drops the vector indexes if making them again is quicker than keeping them up."""
    if incoming > max(_SMALL_BATCH, build.size // 2):
        _drop_vector_indexes(connection, build, LIMITED_WAIT)
    live, dead, _ = _row_counts(connection, build)
    if dead > live / 2:
        with suppress(LockNotAvailable):  # this can wait for the next change
            _drop_vector_indexes(connection, build, "SET LOCAL lock_timeout = '200ms'")
            connection.execute(f"VACUUM (PARALLEL 0) {_SHARED_TABLES}, {_tables(build)}")


def _drop_vector_indexes(connection: Connection, build: Build, wait: str) -> None:
    with connection.transaction():
        connection.execute(wait)
        for name in _vector_indexes(build):
            connection.execute(f"DROP INDEX IF EXISTS {name}")


def finish_loading(connection: Connection, build: Build) -> None:
    """Renews the planner's statistics if much has changed, and makes the missing vector indexes."""
    # Before pgvector 0.8.4, a vacuum during inserts can corrupt an HNSW index. So these tables are
    # vacuumed only here, with that index dropped.
    options = "SELECT reloptions FROM pg_class WHERE oid = %s::regclass"
    if "autovacuum_enabled=false" not in (scalar(connection, options, _main_table(build)) or ()):
        connection.execute(f"ALTER TABLE {_main_table(build)} SET (autovacuum_enabled = false)")
    live, _, changed = _row_counts(connection, build)
    indexes = _vector_indexes(build, live)
    missing = [name for name in indexes if not scalar(connection, "SELECT to_regclass(%s)", name)]
    if missing and live > _SLOW_INDEX:
        log.info("Indexing the build %s.", build.name)
    if missing and kind_of(build.name) == "exemplars":
        if crowds.is_small(connection, build):
            missing = []
        else:
            crowds.regroup(connection, build)
    if missing:
        # Or the first searches would write to every page that they read, to mark its rows visible.
        connection.execute(f"VACUUM (ANALYZE, PARALLEL 0) {_tables(build)}")
    elif changed > live / 2:
        connection.execute(f"ANALYZE {_tables(build)}")
    for name in missing:
        statement = f"CREATE INDEX {name} {indexes[name]}"
        try:
            _create_index(connection, build, statement)
        except DiskFull, OutOfMemory:  # how a container's small shared memory shows
            log.info(
                "The server has too little shared memory to index in parallel, so one core does."
            )
            _create_index(connection, build, f"{_WITHOUT_WORKERS}; {statement}")


def _create_index(connection: Connection, build: Build, statement: str) -> None:
    with connection.transaction():
        connection.execute(_MEMORY_FOR_INDEX, [_main_table(build)])
        connection.execute(statement)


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
