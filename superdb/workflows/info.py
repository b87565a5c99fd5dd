"""Describes the collection as a whole."""

from typing import Any

from superdb.store import builds, classes, images, schema
from superdb.store.database import Database


def info(database: Database) -> dict[str, Any]:
    with database.connection() as connection:
        active = [build for build in builds.every(connection) if build.active]
        return {
            "images": images.count_by_split(connection),
            "classes": list(classes.names(connection).values()),
            "builds": {build.name: builds.summary(connection, build) for build in active},
            "format": schema.HEAD,
        }
