"""A collection as one zip file: a manifest, and a binary COPY of each table.

Unlike pg_dump, it needs no client programs of the server's version.
"""

import io
import json
import tempfile
import zipfile
import zlib
from pathlib import Path
from typing import Any

import psycopg
from psycopg import sql

from superdb.core.errors import SuperdbError
from superdb.store import builds, loading, locks, schema
from superdb.store.database import LIMITED_WAIT, Connection, Database, explained, scalar
from superdb.store.models import Base

_MANIFEST = "superdb-backup.json"
_SEEDED = "features"  # its rows come from the migrations
_BLOCK = 1 << 20


def write_backup(database: Database, path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise SuperdbError(f"{path} exists. Choose another name, or add --overwrite.")
    # Sources come first, because storing a mask drops what was derived from its image.
    ordered = sorted(Base.metadata.sorted_tables, key=lambda table: "build_id" in table.columns)
    tables = {
        table.name: [column.name for column in table.columns]
        for table in ordered
        if table.name != _SEEDED
    }
    # Partitions don't follow snapshots, so no build may be swapped meanwhile.
    with (
        tempfile.TemporaryDirectory(dir=path.parent, prefix=".superdb-backup-") as folder,
        locks.writing(database),
        database.transaction() as connection,
    ):
        connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
        unfinished = Path(folder) / path.name
        unfinished.touch(0o600)  # as private as the database
        with zipfile.ZipFile(unfinished, "w") as archive:
            archive.writestr(_MANIFEST, json.dumps({"format": schema.HEAD, "tables": tables}))
            for table, columns in tables.items():
                query = f"COPY (SELECT {', '.join(columns)} FROM {table}) TO STDOUT (FORMAT binary)"
                with (
                    archive.open(table, "w", force_zip64=True) as member,
                    io.BufferedWriter(member, _BLOCK) as buffered,
                    connection.cursor().copy(query) as rows,
                ):
                    buffered.writelines(rows)
        unfinished.replace(path)


def restore_backup(database: Database, path: Path, replace: bool) -> None:
    with locks.writing(database):
        try:
            with zipfile.ZipFile(path) as archive:
                _replace_tables(database, archive, replace)
        except (zipfile.BadZipFile, zlib.error, KeyError, psycopg.DataError) as error:
            raise SuperdbError(
                f"{path} is not a whole superdb backup ({error}). "
                "Make one with `superdb db backup`."
            ) from error
        database.close()  # its connections hold plans for the old tables
        with database.connection() as connection:
            for build in builds.every(connection):
                loading.finish_loading(connection, build)


def _replace_tables(database: Database, archive: zipfile.ZipFile, replace: bool) -> None:
    """In one transaction: the tables of the backup's release, its rows, then migrations."""
    manifest = json.loads(archive.read(_MANIFEST))
    schema.refuse_newer(manifest["format"], str(archive.filename))
    with explained(), schema.ddl_transaction(database) as transaction:
        connection: Any = transaction.connection.driver_connection
        connection.execute(LIMITED_WAIT)
        occupied = "SELECT EXISTS (SELECT FROM images) OR EXISTS (SELECT FROM parses)"
        if scalar(connection, occupied) and not replace:
            raise SuperdbError(
                "This database holds a collection. Restore into another --db, "
                "or add --replace to delete it."
            )
        schema.migrate(transaction, "base", down=True)
        schema.migrate(transaction, manifest["format"])
        _load(connection, archive, manifest["tables"])
        schema.migrate(transaction, schema.HEAD)
        connection.execute("ANALYZE images, image_classes, classes, hsn_superpixels")


def _load(connection: Connection, archive: zipfile.ZipFile, tables: dict[str, list[str]]) -> None:
    for table, columns in tables.items():
        names = sql.SQL(", ").join(map(sql.Identifier, columns))
        target = sql.Identifier(table)
        query = sql.SQL("COPY {} ({}) FROM STDIN (FORMAT binary)").format(target, names)
        with archive.open(table) as member, connection.cursor().copy(query) as rows:
            while block := member.read(_BLOCK):
                rows.write(block)
        for column in columns:
            if sequence := scalar(
                connection, "SELECT pg_get_serial_sequence(%s, %s)", table, column
            ):
                highest = sql.SQL("SELECT setval(%s, max({})) FROM {}")
                connection.execute(highest.format(sql.Identifier(column), target), [sequence])
        if table == "builds":
            for build in builds.every(connection):
                builds.create_partitions(connection, build)
