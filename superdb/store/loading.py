"""Loads a build's rows: binary COPY, then the vector indexes, then ANALYZE."""

from collections.abc import Iterable, Sequence
from typing import Any

from superdb.store.builds import Build, kind_of
from superdb.store.database import Connection, scalar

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


def drop_vector_indexes(connection: Connection, build: Build) -> None:
    for name in _vector_indexes(build):
        connection.execute(f"DROP INDEX IF EXISTS {name}")


def finish_loading(connection: Connection, build: Build) -> None:
    """Makes the vector indexes that are missing, then the planner's statistics."""
    indexes = _vector_indexes(build)
    indexed_table = next(iter(build.partitions.values()))
    missing = [name for name in indexes if not scalar(connection, "SELECT to_regclass(%s)", name)]
    for name in missing:
        with connection.transaction():
            connection.execute(_MEMORY_FOR_INDEX, [indexed_table])
            connection.execute(f"CREATE INDEX {name} {indexes[name]}")
    if missing:
        connection.execute(f"ANALYZE {', '.join(build.partitions.values())}")
