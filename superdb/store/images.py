"""Stored images: writing them, naming them and reading them back."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from superdb.core.annotation import Annotation
from superdb.core.errors import SuperdbError
from superdb.core.raster import Raster
from superdb.formats.images.opening import open_raster
from superdb.store import masks
from superdb.store.database import Connection, scalar

TRAIN = "train"


@dataclass(frozen=True)
class StoredImage:
    id: int
    name: str
    split: str
    raster: Raster
    annotation: Annotation

    @property
    def pixels(self) -> np.ndarray:
        """(H, W, 3) uint8, upright."""
        return self.raster.rgb

    @property
    def mask(self) -> np.ndarray:
        """(H, W) uint16 class ids, or UNLABELLED."""
        return self.annotation.labels


@dataclass(frozen=True)
class NewImage:
    name: str
    data: bytes
    height: int
    width: int
    pixel_sha256: str


def pixel_digest(pixels: np.ndarray) -> str:
    digest = hashlib.sha256(str(pixels.shape).encode())
    digest.update(np.ascontiguousarray(pixels).data)
    return digest.hexdigest()


def describe(name: str, data: bytes, raster: Raster) -> NewImage:
    return NewImage(name, data, *raster.shape, pixel_digest(raster.rgb))


def find_or_add(connection: Connection, image: NewImage) -> tuple[int, bool]:
    """The image's id, and whether it is new."""
    identity = image.name, hashlib.sha256(image.data).hexdigest()
    found = scalar(connection, "SELECT id FROM images WHERE name = %s AND sha256 = %s", *identity)
    if found is not None:
        return found, False
    insert = """INSERT INTO images (name, sha256, split, width, height, pixel_sha256, data)
                VALUES (%s, %s, %s, %s, %s, %s, %s) RETURNING id"""
    rest = TRAIN, image.width, image.height, image.pixel_sha256, image.data
    return scalar(connection, insert, *identity, *rest), True


def move(connection: Connection, image_id: int, split: str) -> bool:
    update = "UPDATE images SET split = %s WHERE id = %s AND split <> %s"
    return connection.execute(update, [split, image_id, split]).rowcount > 0


def load(connection: Connection, image_id: int) -> StoredImage:
    row = connection.execute(
        "SELECT name, split, data FROM images WHERE id = %s", [image_id], binary=True
    ).fetchone()
    png = masks.current_png(connection, image_id)
    if row is None or png is None:
        raise SuperdbError(f"Image {image_id} is no longer in the collection. Try again.")
    name, split, data = row
    return StoredImage(
        image_id, name, split, open_raster(data, name), Annotation(masks.unpack(png))
    )


def resolve(connection: Connection, names: Sequence[str]) -> list[int]:
    """Ids for names as users type them: `stem`, or `stem#id` where several share a stem."""
    rows = connection.execute(
        """SELECT wanted, i.id, i.name, i.split, i.width, i.height
           FROM images i, LATERAL (VALUES (i.name), (i.name || '#' || i.id)) AS known (wanted)
           WHERE wanted = ANY(%s) ORDER BY i.id""",
        [list(names)],
    )
    choices: dict[str, dict[int, str]] = {name: {} for name in names}
    for wanted, image_id, name, split, width, height in rows:
        choices[wanted][image_id] = f"{name}#{image_id} ({split}, {width}×{height})"
    for name, found in choices.items():
        if not found:
            raise SuperdbError(
                f"No stored image is named {name}. A name is a file's stem; "
                "`superdb sql 'SELECT name FROM images'` lists them."
            )
        if len(found) > 1:
            raise SuperdbError(
                f"Several images are named {name}: {', '.join(found.values())}. Pick one."
            )
    return [next(iter(found)) for found in choices.values()]


def names(connection: Connection, image_ids: Sequence[int]) -> dict[int, str]:
    """The shortest name that `resolve` takes for each."""
    rows = connection.execute(
        """SELECT id, CASE WHEN EXISTS (SELECT FROM images o WHERE o.name = i.name AND o.id <> i.id)
                           THEN name || '#' || id ELSE name END
           FROM images i WHERE id = ANY(%s)""",
        [list(image_ids)],
    )
    return {row[0]: row[1] for row in rows}


def labelled(connection: Connection, split: str) -> list[int]:
    """The split's images that have any labelled pixel, in an order that is as good as random."""
    rows = connection.execute(
        """SELECT id FROM images i
           WHERE split = %s AND EXISTS (SELECT FROM image_classes WHERE image_id = i.id)
           ORDER BY pixel_sha256, id""",
        [split],
    )
    return [row[0] for row in rows]


def twins(connection: Connection, image_id: int) -> tuple[int, ...]:
    """The image and all with the same pixels: what may not be evidence when it is scored."""
    rows = connection.execute(
        "SELECT t.id FROM images i JOIN images t USING (pixel_sha256) WHERE i.id = %s", [image_id]
    )
    return tuple(row[0] for row in rows)


def count_by_split(connection: Connection) -> dict[str, int]:
    rows = connection.execute("SELECT split, count(*) FROM images GROUP BY 1 ORDER BY 2 DESC, 1")
    return {row[0]: row[1] for row in rows}


def remove(connection: Connection, names: Sequence[str]) -> None:
    """A name that no stored image has may be that of a saved parse."""
    parsed_only = connection.execute(
        """DELETE FROM parses WHERE name = ANY(%s) AND name NOT IN (SELECT name FROM images)
           RETURNING name""",
        [list(names)],
    )
    ids = resolve(connection, sorted(set(names) - {row[0] for row in parsed_only}))
    connection.execute(
        """WITH removed AS (DELETE FROM images WHERE id = ANY(%s) RETURNING name, pixel_sha256)
           DELETE FROM parses WHERE (name, sha256) IN (SELECT * FROM removed)""",
        [ids],
    )


def split_of(connection: Connection, image_id: int) -> str:
    return scalar(connection, "SELECT split FROM images WHERE id = %s", image_id)
