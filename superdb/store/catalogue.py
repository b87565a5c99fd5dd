"""Listings of the collection for the page, and the stamp that tells when they are out of date."""

from collections.abc import Sequence
from typing import Any, Literal

from psycopg.rows import dict_row

from superdb.store.database import Connection, scalar

Rows = list[dict[str, Any]]
Together = Literal["image", "touching"]

_WATCHED = (
    "classes",
    "images",
    "masks",
    "builds",
    "build_images",
    "pixel_models",
    "audit_dismissals",
)
# A row's xmin is the transaction that last wrote it, so any change to a table moves its sum.
_STAMP = "SELECT md5(string_agg(part, ' ')) FROM ({}) AS parts".format(
    " UNION ALL ".join(
        f"SELECT concat(count(*), ':', sum(xmin::text::bigint)) AS part FROM {table}"
        for table in _WATCHED
    )
)
_PAIRS = {
    "image": "SELECT label, other, images AS count, probability FROM image_cooccurrence",
    "touching": """SELECT label, neighbour AS other, pairs AS count, probability
                   FROM label_cooccurrence""",
}


def _rows(connection: Connection, query: str, parameters: Any = None) -> Rows:
    return connection.cursor(row_factory=dict_row).execute(query, parameters).fetchall()


def stamp(connection: Connection) -> str:
    return scalar(connection, _STAMP)


def identity(connection: Connection) -> str:
    """The same for as long as the database exists, whatever its address."""
    return scalar(
        connection,
        """SELECT md5(concat(system_identifier, ':', d.oid))
           FROM pg_control_system(), pg_database d WHERE datname = current_database()""",
    )


def class_shares(connection: Connection) -> Rows:
    return _rows(
        connection,
        """SELECT c.id, c.name, f.images, f.share
           FROM classes c JOIN class_frequency f ON f.label = c.name ORDER BY f.share DESC, c.id""",
    )


def images(
    connection: Connection,
    class_id: int | None,
    split: str | None,
    find: str,
    offset: int,
    limit: int,
) -> Rows:
    """The newest first or, for a class, those with most of it."""
    return _rows(
        connection,
        """SELECT i.id, i.name || '#' || i.id AS image, i.name, i.split,
                  l.pixels::float8 / i.width / i.height AS share, count(*) OVER () AS matches
           FROM images i LEFT JOIN image_classes l ON l.image_id = i.id AND l.class_id = %(class)s
           WHERE (%(class)s::int IS NULL OR l.class_id IS NOT NULL)
             AND (%(split)s::text IS NULL OR i.split = %(split)s)
             AND strpos(lower(i.name), lower(%(find)s)) > 0
           ORDER BY share DESC, i.id DESC OFFSET %(offset)s LIMIT %(limit)s""",
        {"class": class_id, "split": split, "find": find, "offset": offset, "limit": limit},
    )


def training_images_from(connection: Connection, origin: str) -> Rows:
    """Those with any revision of that origin, and their places if they are pieces."""
    return _rows(
        connection,
        """SELECT i.id, width, height, pixel_sha256 AS digest, fingerprint, plane, x, y
           FROM images i LEFT JOIN pieces ON image_id = i.id LEFT JOIN sources s ON s.id = source_id
           WHERE split = 'train' AND i.id IN (SELECT image_id FROM masks WHERE origin = %s)""",
        [origin],
    )


def source_names(connection: Connection) -> list[str]:
    return [row[0] for row in connection.execute("SELECT DISTINCT name FROM sources ORDER BY 1")]


def cooccurrence(connection: Connection, together: Together) -> Rows:
    return _rows(connection, _PAIRS[together])


def original(connection: Connection, image_id: int) -> tuple[str, bytes] | None:
    """A stored image's name and file."""
    query = "SELECT name, data FROM images WHERE id = %s"
    return connection.execute(query, [image_id], binary=True).fetchone()


def files(connection: Connection) -> Rows:
    """Of every stored image. Sizes tell which files on disk are worth a digest."""
    return _rows(connection, "SELECT id, name, sha256, octet_length(data) AS size FROM images")


def current_revisions(
    connection: Connection, image_ids: Sequence[int], digests: Sequence[str]
) -> Rows:
    """Of the images with any of those ids, or digests of their pixels."""
    return _rows(
        connection,
        """SELECT id, name, split, pixel_sha256 AS digest,
                  (SELECT max(revision) FROM masks WHERE image_id = i.id) AS revision
           FROM images i WHERE id = ANY(%s) OR pixel_sha256 = ANY(%s) ORDER BY id""",
        [list(image_ids), list(digests)],
    )
