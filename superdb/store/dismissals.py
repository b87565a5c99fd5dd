"""The audit's findings that people have dismissed."""

from superdb.store.database import Connection
from superdb.vision.selections import Selection


def add(
    connection: Connection, image_id: int, suspect: str, class_id: int, pixels: Selection
) -> None:
    """Does nothing for an image that has been removed."""
    connection.execute(
        """INSERT INTO audit_dismissals (image_id, suspect, class_id, pixels, x, y, width, height)
           SELECT id, %s, %s, %s, %s, %s, %s, %s FROM images WHERE id = %s
           ON CONFLICT DO NOTHING""",
        [suspect, class_id, pixels.packed, *pixels.box, image_id],
    )


def remove(connection: Connection, image_id: int, suspect: str) -> None:
    connection.execute(
        "DELETE FROM audit_dismissals WHERE image_id = %s AND suspect = %s", [image_id, suspect]
    )


def every(connection: Connection) -> list[tuple[str, int, str, int, Selection]]:
    """Each one's id, its image's id and name, the class that was upheld, and where."""
    rows = connection.execute(
        """SELECT suspect, image_id, name, class_id, pixels, x, y, d.width, d.height
           FROM audit_dismissals d JOIN images ON id = image_id ORDER BY name, suspect"""
    )
    return [(row[0], row[1], row[2], row[3], Selection(row[5:], row[4])) for row in rows]


def of_image(connection: Connection, image_id: int) -> list[tuple[int, Selection]]:
    """The class that was upheld, and where."""
    rows = connection.execute(
        "SELECT class_id, pixels, x, y, width, height FROM audit_dismissals WHERE image_id = %s",
        [image_id],
    )
    return [(row[0], Selection(row[2:], row[1])) for row in rows]
