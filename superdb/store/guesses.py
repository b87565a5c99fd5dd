"""What the parses that superdb wrote to files draw, so that an ingest knows them.

An image's latest are kept whole. Of older ones, and of a removed image's, only a digest stays: it
shows nothing, and still knows a file that no one has edited.
"""

import hashlib
import json
from collections.abc import Iterable, Sequence
from datetime import datetime

import numpy as np
from psycopg.types.json import Jsonb

from superdb.core.limits import UNLABELLED
from superdb.store import classes, masks
from superdb.store.database import Connection, scalar
from superdb.store.drawings import Drawing

_KEPT_WHOLE = 8  # of an image


def of_image(connection: Connection, pixel_sha256: str) -> list[tuple[Drawing, datetime]]:
    """The latest first."""
    rows = connection.execute(
        """SELECT png, objects, meanings, written_at FROM guesses
           WHERE pixel_sha256 = %s ORDER BY written_at DESC""",
        [pixel_sha256],
        binary=True,
    )
    return [(Drawing(png, objects, meanings), when) for png, objects, meanings, when in rows]


def add(connection: Connection, pixel_sha256: str, drawing: Drawing) -> None:
    meanings = json.dumps(drawing.meanings, sort_keys=True).encode()
    digest = hashlib.sha256(drawing.png + (drawing.objects or b"") + meanings).hexdigest()
    with connection.transaction():
        connection.execute(
            """INSERT INTO guesses (pixel_sha256, sha256, png, objects, meanings)
               VALUES (%s, %s, %s, %s, %s)
               ON CONFLICT (pixel_sha256, sha256) DO UPDATE SET written_at = now()""",
            [pixel_sha256, digest, drawing.png, drawing.objects, Jsonb(drawing.meanings)],
        )
        older = """DELETE FROM guesses WHERE id IN (
                       SELECT id FROM guesses WHERE pixel_sha256 = %s
                       ORDER BY written_at DESC OFFSET %s)
                   RETURNING pixel_sha256, png"""
        _keep_digests(connection, connection.execute(older, [pixel_sha256, _KEPT_WHOLE]))


def forget(connection: Connection, image_ids: Sequence[int], parsed: Sequence[str]) -> None:
    """Those of images, and of saved parses by name, that are about to be removed."""
    gone = connection.execute(
        """DELETE FROM guesses WHERE pixel_sha256 IN (
               SELECT pixel_sha256 FROM images WHERE id = ANY(%(ids)s)
               UNION SELECT split_part(sha256, '/', 1) FROM parses WHERE name = ANY(%(names)s)
               EXCEPT SELECT pixel_sha256 FROM images WHERE id <> ALL(%(ids)s))
           RETURNING pixel_sha256, png""",
        {"ids": list(image_ids), "names": list(parsed)},
    )
    _keep_digests(connection, gone)


def has_old(connection: Connection) -> bool:
    return scalar(connection, "SELECT EXISTS (TABLE old_guesses)")


def is_old(connection: Connection, pixel_sha256: str, labels: np.ndarray) -> bool:
    digest = _digest(pixel_sha256, labels, classes.background(connection))
    return scalar(connection, "SELECT EXISTS (SELECT FROM old_guesses WHERE sha256 = %s)", digest)


def _keep_digests(connection: Connection, rows: Iterable[tuple]) -> None:
    for pixel_sha256, png in rows:
        digest = _digest(pixel_sha256, masks.unpack(png), classes.background(connection))
        connection.execute("INSERT INTO old_guesses VALUES (%s) ON CONFLICT DO NOTHING", [digest])


def _digest(pixel_sha256: str, labels: np.ndarray, background: int | None) -> bytes:
    """A reader fills in the background, so that counts as unlabelled."""
    plain = np.where(labels == background, UNLABELLED, labels).astype("<u2")
    return hashlib.sha256(pixel_sha256.encode() + plain.tobytes()).digest()
