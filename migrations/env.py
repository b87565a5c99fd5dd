"""Alembic's entry point, for superdb itself and for the `alembic` command."""

import os
from contextlib import nullcontext

from alembic import context

from superdb.store.database import Database
from superdb.store.schema import VERSION_TABLE, ddl_transaction

# Alembic runs this file with a context. Tools that merely import every module have none.
if hasattr(context, "config"):
    given = context.config.attributes.get("connection")
    with (
        nullcontext(given) if given else ddl_transaction(Database(os.environ["SUPERDB_DB"]))
    ) as connection:
        context.configure(connection=connection, version_table=VERSION_TABLE)
        context.run_migrations()
