"""Stored images: writing them, naming them and reading them back."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from superdb.core.annotation import Annotation
from superdb.core.calibration import Bands, ImageFacts
from superdb.core.errors import SuperdbError
from superdb.core.raster import Raster
from superdb.formats.images.pieces import Piece
from superdb.store import calibration, classes, masks, sources
from superdb.store.database import Connection, scalar, storable
from superdb.vision.evidence import as_evidence

TRAIN = "train"


class MisfitError(SuperdbError):
    """An image's bands or scale don't fit the collection's. Other images may still do."""


@dataclass(frozen=True)
class StoredImage:
    id: int
    name: str
    split: str
    raster: Raster
    annotation: Annotation
    revision: int = 0  # of its mask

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
    facts: ImageFacts
    piece: Piece | None


def describe(
    name: str, data: bytes, raster: Raster, pages: str | None = None, piece: Piece | None = None
) -> NewImage:
    if "\0" in name:
        raise SuperdbError(f"The name {name!r} holds a NUL character. Give the image another.")
    facts = calibration.examine(raster, name, pages)
    return NewImage(storable(name), data, *raster.shape, raster.digest, facts, piece)


def find(connection: Connection, pixel_sha256: str, name: str = "") -> int | None:
    """The image with these pixels. One ingest may have brought them under several names."""
    query = "SELECT id FROM images WHERE pixel_sha256 = %s ORDER BY name <> %s, id LIMIT 1"
    return scalar(connection, query, pixel_sha256, name)


def find_file(connection: Connection, data: bytes) -> int | None:
    query = "SELECT min(id) FROM images WHERE sha256 = %s"
    return scalar(connection, query, hashlib.sha256(data).hexdigest())


def insert(connection: Connection, image: NewImage, split: str = TRAIN, bands: Bands = None) -> int:
    statement = """INSERT INTO images (name, sha256, split, width, height, pixel_sha256, data)
                   VALUES (%s, %s, %s, %s, %s, %s, %s) RETURNING id"""
    digests = hashlib.sha256(image.data).hexdigest(), image.pixel_sha256
    values = image.name, digests[0], split, image.width, image.height, digests[1], image.data
    image_id = scalar(connection, statement, *values)
    admit(connection, image_id, image, bands)
    if image.piece:
        sources.attach(connection, image_id, image.piece)
    return image_id


def admit(connection: Connection, image_id: int, image: NewImage, bands: Bands) -> None:
    try:
        calibration.admit(connection, image_id, image.name, image.facts, bands)
    except SuperdbError as error:
        raise MisfitError(*error.args) from None


def checked_split(split: str) -> str:
    """In lower case, so that `Train` is evidence too."""
    if not (split.strip() and split.isprintable()):
        raise SuperdbError("A split's name is printable text, such as train, val or test.")
    return split.strip().lower()


def move(connection: Connection, image_id: int, split: str) -> bool:
    update = "UPDATE images SET split = %s WHERE id = %s AND split <> %s"
    return connection.execute(update, [split, image_id, split]).rowcount > 0


def load(connection: Connection, image_id: int, revision: int | None = None) -> StoredImage:
    row = connection.execute(
        "SELECT name, split, data FROM images WHERE id = %s", [image_id], binary=True
    ).fetchone()
    if row is None:
        raise SuperdbError(f"Image {image_id} is no longer in the collection. Try again.")
    name, split, data = row
    mask = masks.load(connection, image_id, revision)
    names = classes.names(connection)
    if revision is not None:
        names |= {each.id: each.name for each in classes.retired(connection)}
    annotation = replace(mask.annotation, classes=names)
    raster = calibration.open_stored(connection, data, name)
    return StoredImage(image_id, name, split, raster, annotation, mask.revision)


def load_evidence(connection: Connection, image_id: int) -> StoredImage:
    """As methods learn from it: at the collection's pixel size, with no-data unlabelled."""
    image = load(connection, image_id)
    raster, annotation = as_evidence(image.raster, image.annotation)
    return replace(image, raster=raster, annotation=annotation)


def resolve(connection: Connection, names: Sequence[str], second_names: bool = True) -> list[int]:
    """Ids for names as users type them: `stem`, or `stem#id` where several share a stem.

    A stack's or a scene's name stands for all of its pieces. A second name is one under which an
    ingest met a photo that was stored already.
    """
    if unprintable := [name for name in names if "\0" in name]:
        raise SuperdbError(f"No stored image is named {unprintable[0]!r}.")
    rows = connection.execute(
        r"""SELECT wanted, i.id, i.name, i.split, i.width, i.height
            FROM unnest(%s::text[]) wanted, LATERAL (
                SELECT id FROM images WHERE name = wanted
                UNION SELECT id FROM images
                      WHERE id = substring(wanted, '#([0-9]{1,9})$')::int
                        AND name || '#' || id = wanted
                UNION SELECT image_id FROM mask_files
                      WHERE name = wanted AND NOT EXISTS (SELECT FROM images WHERE name = wanted)
            ) found JOIN images i USING (id) ORDER BY i.id""",
        [list(map(storable, names))],
    )
    choices: dict[str, dict[str, list[int]]] = {storable(name): {} for name in names}
    for wanted, image_id, name, split, width, height in rows:
        if not second_names and wanted not in (name, f"{name}#{image_id}"):
            raise SuperdbError(f"{wanted} is the same photo as {name}, and is stored as that.")
        choices[wanted][f"{name}#{image_id} ({split}, {width}×{height})"] = [image_id]
    for name, found in choices.items():
        found |= {} if found else sources.named(connection, name)
        if not found and re.search(r"#\d+$", name):
            raise SuperdbError(f"The image {name} was removed, or was never stored.")
        if not found:
            raise SuperdbError(
                f"No stored image is named {name}. A name is a file's stem; "
                "`superdb sql 'SELECT name FROM images'` lists them."
            )
        if len(found) > 1:
            raise SuperdbError(f"Several images are named {name}: {', '.join(found)}. Pick one.")
    return list(
        dict.fromkeys(id for found in choices.values() for id in next(iter(found.values())))
    )


def resolve_one(connection: Connection, name: str) -> int:
    first, *others = resolve(connection, [name])
    if others:
        example = name_of(connection, first)
        raise SuperdbError(f"{name} is stored in pieces. Name one of them, such as {example}.")
    return first


def name_of(connection: Connection, image_id: int) -> str:
    """Its stem, with no id."""
    return scalar(connection, "SELECT name FROM images WHERE id = %s", image_id)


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


def count_by_split(connection: Connection) -> dict[str, int]:
    rows = connection.execute("SELECT split, count(*) FROM images GROUP BY 1 ORDER BY 2 DESC, 1")
    return {row[0]: row[1] for row in rows}


def count_labelled(connection: Connection, split: str) -> int:
    query = """SELECT count(*) FROM images i
               WHERE split = %s AND EXISTS (SELECT FROM image_classes WHERE image_id = i.id)"""
    return scalar(connection, query, split)


def only_parsed(connection: Connection, names: Sequence[str]) -> list[str]:
    """The names that a saved parse has, and no stored image."""
    rows = connection.execute(
        "SELECT name FROM parses WHERE name = ANY(%s) EXCEPT SELECT name FROM images ORDER BY 1",
        [[storable(name) for name in names if "\0" not in name]],
    )
    return [row[0] for row in rows]


def remove(connection: Connection, image_ids: Sequence[int], parsed: Sequence[str]) -> None:
    connection.execute(
        """WITH removed AS (DELETE FROM images WHERE id = ANY(%s) RETURNING name, pixel_sha256)
           DELETE FROM parses WHERE (name, sha256) IN (SELECT * FROM removed) OR name = ANY(%s)""",
        [list(image_ids), list(parsed)],
    )
    connection.execute("DELETE FROM sources WHERE id NOT IN (SELECT source_id FROM pieces)")


def split_of(connection: Connection, image_id: int) -> str:
    return scalar(connection, "SELECT split FROM images WHERE id = %s", image_id)
