"""Alembic's entry point, for superdb itself and for the `alembic` command."""

import os
from contextlib import nullcontext
from typing import Any

from alembic import context

from superdb.store.database import Database
from superdb.store.models import Base
from superdb.store.schema import VERSION_TABLE, ddl_transaction


def is_ours(name: str | None, kind: str, _parents: Any) -> bool:
    """Builds' partitions and users' own tables are no concern of migrations."""
    return kind != "table" or name in Base.metadata.tables


# Alembic runs this file with a context. Tools that merely import every module have none.
if hasattr(context, "config"):
    given = context.config.attributes.get("connection")
    with (
        nullcontext(given) if given else ddl_transaction(Database(os.environ["SUPERDB_DB"]))
    ) as connection:
        context.configure(
            connection=connection,
            target_metadata=Base.metadata,
            version_table=VERSION_TABLE,
            include_name=is_ours,
        )
        context.run_migrations()
