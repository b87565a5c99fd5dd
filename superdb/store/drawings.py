"""What the files that were read draw."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from psycopg.types.json import Jsonb

from superdb.core.annotation import Annotation
from superdb.store import masks
from superdb.store.database import Connection, scalar


@dataclass(frozen=True)
class Drawing:
    """Its class ids may be those of classes since merged or deleted."""

    png: bytes
    objects: bytes | None
    meanings: dict[str, int]  # the class id that each name in the file stood for

    def unpacked(self) -> Annotation:
        labels = masks.unpack(self.png)
        return Annotation(labels, objects=masks.unpack_objects(self.objects, labels.shape))


@dataclass(frozen=True)
class Reading:
    """What a file said of an image."""

    path: str
    name: str  # of the image, there
    drawing: Drawing
    ignored: list[str]  # the values of --ignore
    split: str | None  # its layout's: empty if it has none, and None if that wasn't kept

    @property
    def file_name(self) -> str:
        return self.path.rpartition("/")[2]


def readings(connection: Connection, image_id: int) -> list[tuple[Reading, datetime]]:
    """The latest first."""
    rows = connection.execute(
        """SELECT path, name, png, objects, meanings, ignored, split, read_at
           FROM mask_files WHERE image_id = %s ORDER BY id DESC""",
        [image_id],
        binary=True,
    )
    return [
        (Reading(path, name, Drawing(*drawing), ignored, split), when)
        for path, name, *drawing, ignored, split, when in rows
    ]


def add_reading(connection: Connection, image_id: int, reading: Reading) -> None:
    drawing = reading.drawing
    connection.execute(
        """INSERT INTO mask_files (image_id, path, name, ignored, split, png, objects, meanings)
           VALUES (%s, %s, %s, %s, %s, %s, %s, %s)""",
        [
            *(image_id, reading.path, reading.name, reading.ignored, reading.split),
            *(drawing.png, drawing.objects, Jsonb(drawing.meanings)),
        ],
    )


def count_images_read(connection: Connection, paths: Sequence[str]) -> int:
    query = "SELECT count(DISTINCT (path, image_id)) FROM mask_files WHERE path = ANY(%s)"
    return scalar(connection, query, list(paths))


def any_read_as_numbers(connection: Connection, paths: Sequence[str]) -> bool:
    """Whether any of the files has been read with no class names."""
    query = """SELECT EXISTS (SELECT FROM mask_files WHERE path = ANY(%s)
                              AND meanings::text ~ '"class_[0-9]+"')"""
    return scalar(connection, query, list(paths))


def any_read_below(connection: Connection, path: str) -> bool:
    query = "SELECT EXISTS (SELECT FROM mask_files WHERE starts_with(path || '/', %s || '/'))"
    return scalar(connection, query, path)


def count_unfiled_revisions(connection: Connection, image_id: int) -> int:
    """Those made in superdb, of which no file holds a copy."""
    query = """SELECT count(*) FROM masks m WHERE image_id = %s AND NOT EXISTS (
                   SELECT FROM mask_files f
                   WHERE f.image_id = m.image_id AND starts_with(origin, path))"""
    return scalar(connection, query, image_id)
