"""What users made beside superdb's tables, as SQL scripts that make it again.

pg_dump writes whatever stands alone: tables with their rows, views, types, functions. It can't
write part of a table, so what was added to superdb's own tables is read from the catalogue.
"""

import logging
import re
import subprocess
from collections import defaultdict
from collections.abc import Container, Iterable
from importlib.resources import files
from itertools import takewhile
from pathlib import Path
from typing import IO, Any

from superdb.core.errors import SuperdbError
from superdb.core.waiting import waiting
from superdb.store.database import Connection, Database, scalar
from superdb.store.schema import VERSION_TABLE, own_tables

log = logging.getLogger("superdb")

# The scripts, in the order of a restore. superdb's tables are dropped after the first, made again
# after the second, and filled after the third.
DROP_RELATIONS = "user/drop-relations.sql"
DROP_TYPES = "user/drop-types.sql"
TYPES = "user/types.sql"
RELATIONS = "user/relations.sql"
ROWS = "user/rows.sql"
RULES = "user/rules.sql"

_NOT_SYSTEM = """
    nspname !~ '^(pg_|information_schema$)'
    AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = o.oid AND deptype = 'e')"""
_RELATIONS = f"""
    SELECT format('"%%s"."%%s"', replace(nspname, '"', '""'), replace(relname, '"', '""')),
           EXISTS (SELECT FROM unnest(%s::text[]) own WHERE to_regclass(own) IN (
               o.oid, pg_partition_root(o.oid),
               (SELECT refobjid FROM pg_depend WHERE objid = o.oid AND classid = o.tableoid
                AND deptype = 'i' AND relkind = 'S'))),
           has_table_privilege(o.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE')
    FROM pg_class o JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm', 'S', 'f') AND {_NOT_SYSTEM}"""
_HAS_OTHER_THINGS = f"""
    SELECT EXISTS (TABLE pg_largeobject_metadata)
        OR EXISTS (SELECT FROM pg_proc o JOIN pg_namespace n ON n.oid = pronamespace
                   WHERE proname <> ALL(%s) AND {_NOT_SYSTEM})
        OR EXISTS (SELECT FROM pg_type o JOIN pg_namespace n ON n.oid = typnamespace
                   LEFT JOIN pg_class ON pg_class.oid = typrelid
                   WHERE (typtype IN ('d', 'e', 'r') OR relkind = 'c') AND {_NOT_SYSTEM})"""
_OWN_TABLES = "unnest(%s::text[]) own"
_COLUMNS = f"""
    SELECT own, attname, quote_ident(attname), format_type(atttypid, atttypmod), attnotnull,
           attidentity, attgenerated, pg_get_expr(adbin, adrelid),
           quote_literal(col_description(attrelid, attnum))
    FROM {_OWN_TABLES} JOIN pg_attribute ON attrelid = own::regclass
    LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attnum > 0 AND NOT attisdropped ORDER BY attnum"""
_CONSTRAINTS = f"""
    SELECT own, CASE WHEN contype IN ('c', 'x') THEN 'constraint ' || conname
                ELSE substring(pg_get_constraintdef(oid), '^[^)]*[)]') END,
           quote_ident(conname), contype, pg_get_constraintdef(oid)
    FROM {_OWN_TABLES} JOIN pg_constraint ON conrelid = own::regclass
    WHERE contype IN ('c', 'f', 'u', 'x') AND conparentid = 0 ORDER BY oid"""
_INDEXES = f"""
    SELECT own, 'index ' || relname,
           replace(pg_get_indexdef(indexrelid, 0, true), ' ON ONLY ', ' ON ')
    FROM {_OWN_TABLES} JOIN pg_index ON indrelid = own::regclass JOIN pg_class ON oid = indexrelid
    WHERE NOT EXISTS (SELECT FROM pg_constraint WHERE conindid = indexrelid AND contype <> 'f')"""
PARTS = _COLUMNS, _CONSTRAINTS, _INDEXES  # each starts with a table, and the name of a part of it
_TRIGGERS = f"""
    SELECT own, tgname, quote_ident(tgname), pg_get_triggerdef(oid, true)
    FROM {_OWN_TABLES} JOIN pg_trigger ON tgrelid = own::regclass WHERE NOT tgisinternal"""

# A line of `pg_restore --list` is: number; catalogue oid KIND schema name owner
_ENTRY = r"\d+; \d+ \d+ "
_RELATION_KINDS = r"(TABLE|FOREIGN TABLE|VIEW|MATERIALIZED VIEW|SEQUENCE) "
# psql's own commands, and limits that an older server may not know.
_NOT_FOR_US = re.compile(rb"^(\\(un)?restrict \w+|SET \w+_timeout = 0;)\n", re.MULTILINE)
# pg_restore begins and commits one around large objects.
_OWN_TRANSACTION = re.compile(
    rb"BEGIN;(?=\s+SELECT pg_catalog\.lo_open)|(lo_close\(0\);\s+)COMMIT;"
)
_LARGE_OBJECT = re.compile(rb"^SELECT pg_catalog\.lo_create\('(\d+)'\);$", re.MULTILINE)


def write_scripts(database: Database, connection: Connection, folder: Path) -> None:
    """Writes them into `folder`, as `connection` sees the database. If users made nothing, none."""
    names = _names_in_migrations()
    own = [*own_tables(), VERSION_TABLE, *names["VIEW"]]
    relations = connection.execute(_RELATIONS, [own]).fetchall()
    for name, is_own, readable in relations:
        if not (is_own or readable):
            log.warning("The backup leaves out %s, which this user may not read.", name)
    left_out = [name for name, is_own, readable in relations if is_own or not readable]
    added = _additions(connection, names)
    alone = len(left_out) < len(relations) or scalar(
        connection, _HAS_OTHER_THINGS, names["FUNCTION"]
    )
    if not (added or alone):
        return
    (folder / "user").mkdir()
    dumped: dict[str, bytes] = defaultdict(bytes)
    if alone:
        dumped |= _dump(database, connection, folder, left_out, names["FUNCTION"])
    else:
        (folder / ROWS).touch()
    scripts = {
        DROP_RELATIONS: added["detach"] + dumped[DROP_RELATIONS],
        DROP_TYPES: dumped[DROP_TYPES],
        TYPES: dumped[TYPES] + added["columns"],
        RELATIONS: dumped[RELATIONS],
        RULES: added["keys"] + dumped[RULES] + added["links"],
    }
    for name, script in scripts.items():
        (folder / name).write_bytes(script)


def _names_in_migrations() -> dict[str, list[str]]:
    """superdb's own views, functions and triggers."""
    folder = Path(str(files("superdb.migrations")))
    source = "".join(
        path.read_text("utf-8") for path in [*folder.rglob("*.py"), *folder.rglob("*.sql")]
    )
    return {
        kind: re.findall(rf"CREATE (?:[A-Z]+ )*{kind} (\w+)", source)
        for kind in ("VIEW", "FUNCTION", "TRIGGER")
    }


def _additions(connection: Connection, names: dict[str, list[str]]) -> dict[str, bytes]:
    """Statements for what was added to superdb's tables, by the stage at which they can run."""
    stages: dict[str, bytes] = defaultdict(bytes)

    def add(stage: str, statement: str) -> None:
        stages[stage] += f"{statement};\n".encode()

    def added(query: str, own: Container[str] = ()) -> Iterable[tuple[Any, ...]]:
        for table, part, *facts in connection.execute(query, [list(own_tables())]):
            if part not in own_tables()[table] and part not in own:
                yield table, *facts

    for table, column, type_, required, identity, generated, value, comment in added(_COLUMNS):
        if identity:
            type_ += f" GENERATED {'ALWAYS' if identity == 'a' else 'BY DEFAULT'} AS IDENTITY"
        elif generated:
            type_ += f" GENERATED ALWAYS AS ({value}) {'STORED' if generated == 's' else 'VIRTUAL'}"
        elif value:
            add("links", f"ALTER TABLE {table} ALTER {column} SET DEFAULT {value}")
            add("detach", _if_there(f"ALTER TABLE {table} ALTER {column} DROP DEFAULT"))
        add("columns", f"ALTER TABLE {table} ADD {column} {type_}")
        if required:
            add("keys", f"ALTER TABLE {table} ALTER {column} SET NOT NULL")
        if comment:
            add("columns", f"COMMENT ON COLUMN {table}.{column} IS {comment}")
    for table, name, kind, definition in added(_CONSTRAINTS):
        stage = "links" if kind == "f" else "keys"
        add(stage, f"ALTER TABLE {table} ADD CONSTRAINT {name} {definition}")
        if kind == "f":
            add("detach", f"ALTER TABLE {table} DROP CONSTRAINT IF EXISTS {name}")
    for _, definition in added(_INDEXES):
        add("keys", definition)
    for table, name, definition in added(_TRIGGERS, names["TRIGGER"]):
        add("links", definition)
        add("detach", f"DROP TRIGGER IF EXISTS {name} ON {table}")
    return stages


def _if_there(statement: str) -> str:
    return f"DO $drop$ BEGIN {statement}; EXCEPTION WHEN undefined_column THEN END $drop$"


def _dump(
    database: Database,
    connection: Connection,
    folder: Path,
    left_out: list[str],
    own_functions: list[str],
) -> dict[str, bytes]:
    """Writes the rows' script, which may be large, and returns the others."""
    (pg_dump, address), environment = database.client_command("pg_dump")
    dump, chosen = folder / "dump", folder / "chosen"
    options = ["--format=custom", "--compress=0", "--encoding=UTF8", "--no-password"]
    options += [f"--file={dump}", f"--snapshot={scalar(connection, 'SELECT pg_export_snapshot()')}"]
    options += [f"--exclude-table={name}" for name in left_out]
    _run([pg_dump, *options, f"--dbname={address}"], environment)
    pg_restore = [str(Path(pg_dump).with_name("pg_restore")), str(dump)]

    def write(entries: list[str], path: Path | str, *options: str) -> bytes:
        chosen.write_text("\n".join(entries), "utf-8")
        portable = "owner acl tablespaces publications subscriptions security-labels"
        omitted = [f"--no-{what}" for what in portable.split()]
        return _run([*pg_restore, *omitted, *options, f"--use-list={chosen}", f"--file={path}"])

    def script(entries: list[str], *options: str) -> bytes:
        return _NOT_FOR_US.sub(b"", write(entries, "-", *options)) + b"RESET search_path;\n"

    def dropping(entries: list[str]) -> bytes:
        both = script(entries, "--clean", "--if-exists", "--schema-only")
        return both.partition(b"\n--\n-- Name: ")[0] + b"RESET search_path;\n"

    own = rf"(COMMENT \S+ )?FUNCTION (\S+ )?({'|'.join(own_functions)})\("
    own += "|EXTENSION - vector |COMMENT - (EXTENSION |SCHEMA public )|SCHEMA - public "
    listed = _run([*pg_restore, "--list"]).decode().splitlines()
    entries = [line for line in listed if re.match(rf"{_ENTRY}(?!{own})", line)]
    shared = [line for line in entries if re.match(rf"{_ENTRY}(SCHEMA|EXTENSION) ", line)]
    entries = [line for line in entries if line not in shared]
    types = list(takewhile(lambda line: not re.match(_ENTRY + _RELATION_KINDS, line), entries))
    rest = entries[len(types) :]
    write(rest, folder / ROWS, "--section=data")
    schemas = script(shared).replace(b"\nCREATE SCHEMA ", b"\nCREATE SCHEMA IF NOT EXISTS ")
    return {
        DROP_RELATIONS: dropping(rest),
        DROP_TYPES: dropping(types),
        TYPES: schemas + script(types),
        RELATIONS: script(rest, "--section=pre-data"),
        RULES: script(rest, "--section=post-data"),
    }


def _run(command: list[str], environment: dict[str, str] | None = None) -> bytes:
    with waiting("pg_dump to copy your own tables"):
        done = subprocess.run(command, env=environment, capture_output=True)
    if done.returncode:
        cause = " ".join(done.stderr.decode(errors="replace").split())
        raise SuperdbError(
            f"Can't back up your own tables and views: {cause} For a server that is newer than "
            "that pg_dump, set SUPERDB_POSTGRES_BIN to the bin folder of the server's version."
        )
    return done.stdout


def run_script(connection: Connection, script: bytes, replace: bool) -> None:
    if replace:  # pg_restore leaves large objects out of what drops a schema
        unlink = rb"SELECT lo_unlink(oid) FROM pg_largeobject_metadata WHERE oid = \1;"
        script = _LARGE_OBJECT.sub(unlink + rb"\g<0>", script)
    connection.execute(_OWN_TRANSACTION.sub(rb"\1", script))


def load_rows(connection: Connection, script: IO[bytes], replace: bool) -> None:
    """Runs the rows' script, whose COPY statements are each followed by their rows."""
    statements = b""
    for line in script:
        if line.startswith(b"COPY ") and line.endswith(b" FROM stdin;\n"):
            run_script(connection, _NOT_FOR_US.sub(b"", statements), replace)
            statements = b""
            with connection.cursor().copy(line) as rows:
                for row in takewhile(lambda row: row != b"\\.\n", script):
                    rows.write(row)
        else:
            statements += line
    run_script(connection, _NOT_FOR_US.sub(b"", statements) + b"RESET search_path", replace)
