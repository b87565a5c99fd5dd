"""Which stored images are pieces of one stack or scene. Any other image is a source by itself."""

from collections.abc import Sequence

from psycopg.types.json import Jsonb

from superdb.formats.images.pieces import Piece
from superdb.store.database import Connection, scalar, storable

_TRAINING = """
    SELECT i.id, i.pixel_sha256, p.source_id FROM images i LEFT JOIN pieces p ON p.image_id = i.id
    WHERE i.split = 'train' AND EXISTS (SELECT FROM image_classes WHERE image_id = i.id)"""


def attach(connection: Connection, image_id: int, piece: Piece) -> None:
    """A source that an upgrade found has no fingerprint, until its file is met again."""
    identity = [storable(piece.source), piece.fingerprint]
    known = """SELECT id FROM sources WHERE name = %s AND (fingerprint = %s OR fingerprint IS NULL)
               ORDER BY fingerprint LIMIT 1"""
    new = "INSERT INTO sources (name, fingerprint) VALUES (%s, %s) RETURNING id"
    source_id = scalar(connection, known, *identity) or scalar(connection, new, *identity)
    connection.execute(
        "UPDATE sources SET fingerprint = %s WHERE id = %s AND fingerprint IS NULL",
        [piece.fingerprint, source_id],
    )
    connection.execute(
        """INSERT INTO pieces (image_id, source_id, plane, x, y) VALUES (%s, %s, %s, %s, %s)
           ON CONFLICT (image_id) DO UPDATE SET source_id = excluded.source_id""",
        [image_id, source_id, Jsonb(piece.plane), *(piece.corner or (0, 0))],
    )


def named(connection: Connection, name: str) -> dict[str, list[int]]:
    """The pieces of each source that a name, or a `name#id`, can stand for. By `name#id`."""
    rows = connection.execute(
        """SELECT s.name || '#' || s.id, array_agg(image_id ORDER BY image_id)
           FROM sources s JOIN pieces ON source_id = s.id
           WHERE %s IN (s.name, s.name || '#' || s.id) GROUP BY s.id ORDER BY s.id""",
        [storable(name)],
    )
    return dict(rows.fetchall())


def pieces_of(connection: Connection, name: str, fingerprint: str | None) -> list[int]:
    query = """SELECT image_id FROM pieces JOIN sources s ON s.id = source_id
               WHERE s.name = %s AND fingerprint = %s"""
    return [row[0] for row in connection.execute(query, [storable(name), fingerprint])]


def places(connection: Connection, name: str) -> list[tuple[dict[str, int], int, int]]:
    """The plane, x and y of each piece of the sources of that name."""
    query = (
        "SELECT plane, p.x, p.y FROM pieces p JOIN sources s ON s.id = source_id WHERE s.name = %s"
    )
    return connection.execute(query, [storable(name)]).fetchall()


def lone_source(connection: Connection) -> list[int]:
    """The pieces of the source that all training images are from, if there is one."""
    rows = connection.execute(
        f"""SELECT image_id FROM pieces WHERE source_id = (
                SELECT min(source_id) FROM ({_TRAINING}) training
                HAVING count(source_id) = count(*) AND count(DISTINCT source_id) = 1)"""
    )
    return [row[0] for row in rows]


def left_out_with(connection: Connection, image_id: int) -> tuple[int, ...]:
    """What may not be evidence when an image is scored: its source, and all with the same pixels.

    A lone source can't be left out, so there it is only the piece itself.
    """
    query = "SELECT k.image_id FROM pieces p JOIN pieces k USING (source_id) WHERE p.image_id = %s"
    kin = [row[0] for row in connection.execute(query, [image_id])]
    rows = connection.execute(
        """SELECT DISTINCT t.id FROM images i JOIN images t USING (pixel_sha256)
           WHERE i.id = ANY(%s) ORDER BY 1""",
        [kin if kin and image_id not in lone_source(connection) else [image_id]],
    )
    return tuple(row[0] for row in rows)


def groups(connection: Connection, excluded: Sequence[int] = ()) -> dict[int, int]:
    """By training image: a number from 1, shared with those that are left out along with it."""
    rows = connection.execute(
        f"""WITH keyed AS (
                SELECT id, pixel_sha256, CASE WHEN source_id IS NULL THEN pixel_sha256
                       ELSE min(pixel_sha256) OVER (PARTITION BY source_id) END AS source
                FROM ({_TRAINING} AND i.id <> ALL(%s::int[])) training)
            SELECT id, dense_rank() OVER (
                ORDER BY CASE WHEN (SELECT count(DISTINCT source) FROM keyed) > 1
                              THEN source ELSE pixel_sha256 END)
            FROM keyed ORDER BY id""",
        [list(excluded)],
    )
    return dict(rows.fetchall())
