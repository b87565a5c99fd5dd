"""Masks as the database keeps them: packed, in revisions, each with its origin."""

import zlib
from dataclasses import dataclass
from datetime import datetime

import cv2
import numpy as np

from superdb.core.annotation import Annotation
from superdb.core.errors import SuperdbError
from superdb.core.limits import UNLABELLED
from superdb.store.database import Connection, scalar, storable
from superdb.vision.runs import run_lengths


@dataclass(frozen=True)
class Mask:
    """One state of an image's labels."""

    labels: np.ndarray  # (H, W) uint16 class ids
    drawn: np.ndarray  # as people gave them, before classes were merged or deleted
    objects: np.ndarray | None = None
    revision: int = 0  # 0 until it is stored
    origin: str = ""

    @classmethod
    def blank(cls, shape: tuple[int, ...]) -> Mask:
        labels = np.full(shape, UNLABELLED, np.uint16)
        return cls(labels, labels)

    @property
    def annotation(self) -> Annotation:
        """Without the objects of deleted classes, which are kept in case those are restored."""
        objects = self.objects
        if objects is not None and self.drawn is not self.labels:
            objects = np.where(self.labels == UNLABELLED, 0, objects)
        return Annotation(self.labels, objects=objects, origin=self.origin)

    def packed(self) -> PackedMask:
        as_drawn = self.drawn is self.labels or np.array_equal(self.drawn, self.labels)
        return PackedMask(
            pack(self.labels),
            None if as_drawn else pack(self.drawn),
            pack_objects(self.objects),
            pixels_by_class(self.labels),
        )


@dataclass(frozen=True)
class PackedMask:
    png: bytes
    drawn_png: bytes | None
    objects: bytes | None
    pixels: dict[int, int]  # by class id


def pixels_by_class(labels: np.ndarray) -> dict[int, int]:
    lengths, values = run_lengths(labels)
    labelled = values != UNLABELLED
    counts = np.bincount(values[labelled], lengths[labelled])
    return {int(class_id): int(counts[class_id]) for class_id in np.flatnonzero(counts)}


def pack(labels: np.ndarray) -> bytes:
    """From (H, W) uint16."""
    return cv2.imencode(".png", labels, [cv2.IMWRITE_PNG_COMPRESSION, 3])[1].tobytes()


def unpack(png: bytes) -> np.ndarray:
    return np.asarray(cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_UNCHANGED))


def pack_objects(objects: np.ndarray | None) -> bytes | None:
    return None if objects is None else zlib.compress(objects.astype("<i4").tobytes(), 3)


def unpack_objects(packed: bytes | None, shape: tuple[int, ...]) -> np.ndarray | None:
    if packed is None:
        return None
    return np.frombuffer(bytearray(zlib.decompress(packed)), "<i4").reshape(shape)


def load(connection: Connection, image_id: int, revision: int | None = None) -> Mask:
    """By default the current revision."""
    row = connection.execute(
        """SELECT png, drawn_png, objects, revision, origin FROM masks
           WHERE image_id = %s AND revision = coalesce(%s::numeric, revision)
           ORDER BY revision DESC LIMIT 1""",
        [image_id, revision],
        binary=True,
    ).fetchone()
    if row is None and revision is None:
        raise SuperdbError(f"Image {image_id} is no longer in the collection. Try again.")
    if row is None:
        raise SuperdbError(f"The mask has no revision {revision}. `superdb history` lists them.")
    png, drawn_png, objects, *identity = row
    labels = unpack(png)
    drawn = unpack(drawn_png) if drawn_png else labels
    return Mask(labels, drawn, unpack_objects(objects, labels.shape), *identity)


def insert(
    connection: Connection, image_id: int, mask: PackedMask, origin: str, previous: int | None
) -> int:
    """Makes `mask` current, and returns its revision. A trigger drops what the old one derived."""
    revision = scalar(
        connection,
        """INSERT INTO masks (image_id, revision, previous, origin, png, drawn_png, objects)
           SELECT %s, coalesce(max(revision), 0) + 1, %s, %s, %s, %s, %s
           FROM masks WHERE image_id = %s RETURNING revision""",
        *(image_id, previous, storable(origin.replace("\0", "\\0"))),
        *(mask.png, mask.drawn_png, mask.objects, image_id),
    )
    connection.execute("DELETE FROM image_classes WHERE image_id = %s", [image_id])
    connection.execute(
        """INSERT INTO image_classes (image_id, class_id, pixels)
           SELECT %s, * FROM unnest(%s::int[], %s::int[])""",
        [image_id, list(mask.pixels), list(mask.pixels.values())],
    )
    return revision


def revisions(connection: Connection, image_id: int) -> list[tuple[int, str, datetime, int | None]]:
    """Number, origin, time and the revision that it replaced, oldest first."""
    return connection.execute(
        "SELECT revision, origin, created_at, previous FROM masks WHERE image_id = %s ORDER BY 1",
        [image_id],
    ).fetchall()


def revision_at(connection: Connection, image_id: int, moment: datetime) -> int | None:
    query = "SELECT max(revision) FROM masks WHERE image_id = %s AND created_at <= %s"
    return scalar(connection, query, image_id, moment)


def equally_labelled(connection: Connection, image_id: int, revision: int) -> dict[int, int]:
    """Other images with the same pixels whose mask is this one, each with its current revision."""
    rows = connection.execute(
        """SELECT other.id, theirs.revision
           FROM images own JOIN images other USING (pixel_sha256)
           JOIN masks mine ON mine.image_id = own.id AND mine.revision = %s,
           LATERAL (SELECT * FROM masks WHERE image_id = other.id
                    ORDER BY revision DESC LIMIT 1) theirs
           WHERE own.id = %s AND other.id <> own.id AND theirs.png = mine.png""",
        [revision, image_id],
    )
    return {row[0]: row[1] for row in rows}


def images_with(connection: Connection, class_id: int) -> list[int]:
    query = "SELECT image_id FROM image_classes WHERE class_id = %s ORDER BY 1"
    return [row[0] for row in connection.execute(query, [class_id])]


def images_not_as_drawn(connection: Connection) -> list[int]:
    """Those whose current mask lost pixels of some class to a merge or a deletion."""
    rows = connection.execute(
        """SELECT image_id FROM masks GROUP BY image_id
           HAVING max(revision) = max(revision) FILTER (WHERE drawn_png IS NOT NULL) ORDER BY 1"""
    )
    return [row[0] for row in rows]
