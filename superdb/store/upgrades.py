"""The steps of an upgrade that migrations left pending."""

from superdb.store.database import Connection


def pending(connection: Connection) -> set[str]:
    return {row[0] for row in connection.execute("SELECT name FROM pending_upgrades")}


def mark_done(connection: Connection, name: str) -> None:
    connection.execute("DELETE FROM pending_upgrades WHERE name = %s", [name])
