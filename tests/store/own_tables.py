"""Lists what the migrations make. As a program, it writes that to superdb/store/tables.json."""

import json
from graphlib import TopologicalSorter
from pathlib import Path
from tempfile import TemporaryDirectory

import superdb
from superdb.store import schema, user_objects

_PARENTS = """
    SELECT relname::text, ARRAY(
        SELECT confrelid::regclass::text FROM pg_constraint
        WHERE conrelid = c.oid AND contype = 'f' AND confrelid <> c.oid ORDER BY 1)
    FROM pg_class c WHERE relkind IN ('r', 'p') AND relnamespace = 'public'::regnamespace
      AND relname <> %s ORDER BY 1"""


def listing(empty):
    """Of a collection in which nothing was ever stored. A table follows those that it refers to."""
    with empty._database.connection() as connection:
        parents = dict(connection.execute(_PARENTS, [schema.VERSION_TABLE]).fetchall())
        tables = {name: [] for name in TopologicalSorter(parents).static_order()}
        for query in user_objects.PARTS:
            for table, part, *_ in connection.execute(query, [list(tables)]):
                tables[table].append(part)
    return {name: sorted(parts) for name, parts in tables.items()}


if __name__ == "__main__":
    with TemporaryDirectory() as folder, superdb.open(folder) as collection:
        lines = [f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in listing(collection).items()]
    Path(schema.__file__).with_name("tables.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
