"""A collection as one zip file: a manifest, and a binary COPY of each table.

superdb's own part names no schema and needs no client programs, so it moves between any servers.
What users made goes with it as SQL scripts.
"""

import io
import json
import re
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any, LiteralString

import psycopg
from psycopg import sql

from superdb.core.errors import SuperdbError
from superdb.core.waiting import waiting
from superdb.core.whole_files import whole_file
from superdb.store import builds, loading, locks, schema, user_objects
from superdb.store.database import LIMITED_WAIT, Connection, Database, explained, scalar

_MANIFEST = "superdb-backup.json"
_BLOCK = 1 << 20
# A held cursor is worked out at the commit. So no script can keep a half of a restore.
_FAIL_ON_COMMIT = """DECLARE early_commit CURSOR WITH HOLD
                     FOR SELECT ('a script in it commits' || left(random()::text, 0))::int"""
# A manifest of format 0001 lists no partitions. By table: the builds that had one.
_BUILD_NAMES_0001 = {
    "exemplars": "^exemplars$",
    "hsn_superpixels": "^hsn$",
    "global_descriptors": "^(slico|graph)",
    "superpixels": "^(slico|graph)",
    "superpixel_features": "^(slico|graph)",
    "adjacent_pairs": "^(slico|graph)",
    "pair_histograms": "^(slico|graph)",
    "class_moments": "^(slico|graph)",
}


def write_backup(database: Database, path: Path, overwrite: bool) -> None:
    # Partitions don't follow snapshots, so no build may be swapped meanwhile.
    with (
        whole_file(path, overwrite) as unfinished,
        locks.writing(database),
        database.transaction() as connection,
        waiting("the backup to be written"),
    ):
        connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
        tables = {table: _columns(connection, table) for table in schema.own_tables()}
        manifest: dict[str, Any] = {
            "format": schema.HEAD,
            "tables": tables,
            "partitions": _partitions(connection),
        }
        user_objects.write_scripts(database, connection, folder := unfinished.parent)
        scripts = [f"user/{script.name}" for script in folder.glob("user/*")]
        manifest["has_user_objects"] = bool(scripts)
        unfinished.touch(0o600)  # as private as the database
        with zipfile.ZipFile(unfinished, "w") as archive:
            archive.writestr(_MANIFEST, json.dumps(manifest))
            for script in scripts:
                archive.write(folder / script, script)
            for table, columns in tables.items():
                query = sql.SQL("COPY (SELECT {} FROM {}) TO STDOUT (FORMAT binary)").format(
                    _listed(columns), sql.Identifier(table)
                )
                with (
                    archive.open(table, "w", force_zip64=True) as member,
                    io.BufferedWriter(member, _BLOCK) as buffered,
                    connection.cursor().copy(query) as rows,
                ):
                    buffered.writelines(rows)


def _columns(connection: Connection, table: str) -> list[str]:
    rows = connection.execute(
        """SELECT attname FROM pg_attribute WHERE attrelid = %s::regclass
           AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum""",
        [table],
    )
    return [row[0] for row in rows]


def _partitions(connection: Connection) -> dict[str, list[int]]:
    """By table: the builds that have a partition of it."""
    rows = connection.execute(
        """SELECT parent, array_agg(id) FROM unnest(%s::text[]) parent, builds
           WHERE EXISTS (SELECT FROM pg_inherits WHERE inhparent = parent::regclass
                         AND inhrelid = to_regclass(parent || '_' || id))
           GROUP BY parent""",
        [list(schema.own_tables())],
    )
    return dict(rows.fetchall())


def _listed(names: Iterable[str]) -> sql.Composed:
    return sql.SQL(", ").join(map(sql.Identifier, names))


def restore_backup(database: Database, path: Path, replace: bool) -> None:
    if not path.is_file():
        raise SuperdbError(f"There is no file {path}. Name one that `superdb db backup` wrote.")
    with path.open("rb") as file, waiting("the backup to load"):
        archive, manifest = _open_checked(file, path)
        with locks.writing(database):
            try:
                _replace_tables(database, archive, manifest, replace)
            except schema.IN_THE_WAY as error:
                raise schema.in_the_way(error) from error
            except (psycopg.Error, KeyError) as error:
                raise _not_whole(path, error) from error
            database.close()  # its connections hold plans for the old tables
            with database.connection() as connection:
                for build in builds.every(connection):
                    loading.finish_loading(connection, build)


def _open_checked(file: IO[bytes], path: Path) -> tuple[zipfile.ZipFile, dict[str, Any]]:
    """Reads all of it once, so that no damaged byte reaches the database."""
    try:
        archive = zipfile.ZipFile(file)
        if damaged := archive.testzip():
            raise ValueError(f"its part {damaged} is damaged")
        manifest = json.loads(archive.read(_MANIFEST))
        if not re.fullmatch(r"(?!0000)\d{4}", manifest["format"]):
            raise ValueError("its manifest names no format")
        if not manifest["tables"].keys() >= {"images", "masks", "classes"}:
            raise ValueError("its manifest lacks tables")
        for table, columns in manifest["tables"].items():
            archive.getinfo(table)
            _listed(columns)
    except Exception as error:  # zipfile and json raise a dozen kinds for a damaged file
        raise _not_whole(path, error) from error
    schema.refuse_newer(manifest["format"], str(path))
    return archive, manifest


def _not_whole(path: Path, error: Exception) -> SuperdbError:
    cause = str(error).partition("\n")[0] or "it ends early"
    return SuperdbError(
        f"{path} is not a whole superdb backup that this server can load ({cause}). Nothing was "
        "changed. Copy it again, or make another with `superdb db backup`."
    )


def _replace_tables(
    database: Database, archive: zipfile.ZipFile, manifest: dict[str, Any], replace: bool
) -> None:
    """In one transaction: the tables of the backup's release, its rows, then migrations."""
    with explained(), schema.ddl_transaction(database) as transaction:
        connection: Any = transaction.connection.driver_connection
        has_user_objects = manifest.get("has_user_objects", False)

        def run(script: str, wanted: bool = True) -> None:
            if has_user_objects and wanted:
                user_objects.run_script(connection, archive.read(script), replace)

        connection.execute(LIMITED_WAIT)
        connection.execute(_FAIL_ON_COMMIT)
        occupied = "SELECT EXISTS (SELECT FROM images) OR EXISTS (SELECT FROM parses)"
        if scalar(connection, occupied) and not replace:
            raise SuperdbError(
                "This database holds a collection. Restore into another --db, "
                "or add --replace to delete it."
            )
        run(user_objects.DROP_RELATIONS, replace)
        schema.migrate(transaction, "base", down=True)
        run(user_objects.DROP_TYPES, replace)
        schema.migrate(transaction, manifest["format"])
        run(user_objects.TYPES)
        _load(connection, archive, manifest)
        run(user_objects.RELATIONS)
        if has_user_objects:
            with archive.open(user_objects.ROWS) as rows:
                user_objects.load_rows(connection, rows, replace)
        run(user_objects.RULES)
        schema.upgrade(transaction)
        connection.execute("CLOSE early_commit")
        connection.execute("ANALYZE images, image_classes, classes, hsn_superpixels")


def _load(connection: Connection, archive: zipfile.ZipFile, manifest: dict[str, Any]) -> None:
    """Fills the tables of the backup's release, so it uses nothing that knows today's."""
    tables = manifest["tables"]
    _switch_triggers(connection, tables, "DISABLE")  # their work is in the backup already
    for table in reversed(tables):  # some have rows from the migrations
        connection.execute(sql.SQL("DELETE FROM {}").format(sql.Identifier(table)))
    for table, columns in tables.items():
        target = sql.Identifier(table)
        for build_id in _builds_with_partition(connection, manifest, table):
            statement = sql.SQL("CREATE TABLE {} PARTITION OF {} FOR VALUES IN ({})")
            partition = sql.Identifier(f"{table}_{build_id}")
            connection.execute(statement.format(partition, target, build_id))
        query = sql.SQL("COPY {} ({}) FROM STDIN (FORMAT binary)").format(target, _listed(columns))
        with archive.open(table) as member, connection.cursor().copy(query) as rows:
            while block := member.read(_BLOCK):
                rows.write(block)
        sequences = connection.execute(
            """SELECT name, sequence FROM unnest(%s::text[]) name,
               pg_get_serial_sequence(%s, name) sequence WHERE sequence IS NOT NULL""",
            [columns, table],
        )
        for column, sequence in sequences.fetchall():
            highest = sql.SQL("SELECT setval({}, max({})) FROM {}")
            connection.execute(highest.format(sequence, sql.Identifier(column), target))
    _switch_triggers(connection, tables, "ENABLE")


def _switch_triggers(connection: Connection, tables: Iterable[str], verb: LiteralString) -> None:
    connection.execute("SET CONSTRAINTS ALL IMMEDIATE")
    statement = sql.SQL("ALTER TABLE {} {} TRIGGER USER")
    statements = (statement.format(sql.Identifier(table), sql.SQL(verb)) for table in tables)
    connection.execute(sql.SQL(";").join(statements))


def _builds_with_partition(
    connection: Connection, manifest: dict[str, Any], table: str
) -> list[int]:
    if manifest["format"] != "0001":
        return manifest["partitions"].get(table, [])
    if table not in _BUILD_NAMES_0001:
        return []
    rows = connection.execute("SELECT id FROM builds WHERE name ~ %s", [_BUILD_NAMES_0001[table]])
    return [row[0] for row in rows]
