"""Masks as the database keeps them: packed as PNG, in revisions, each with its origin."""

import hashlib
from dataclasses import dataclass

import cv2
import numpy as np

from superdb.core.limits import UNLABELLED
from superdb.store.database import Connection
from superdb.vision.runs import run_lengths


@dataclass(frozen=True)
class PackedMask:
    png: bytes
    pixels: dict[int, int]  # by class id


def pack(mask: np.ndarray) -> PackedMask:
    """From (H, W) uint16 class ids."""
    lengths, values = run_lengths(mask)
    counts = np.bincount(values, lengths)[:UNLABELLED]
    return PackedMask(
        cv2.imencode(".png", mask, [cv2.IMWRITE_PNG_COMPRESSION, 3])[1].tobytes(),
        {int(class_id): int(counts[class_id]) for class_id in np.flatnonzero(counts)},
    )


def reading_of(file_mask: np.ndarray, class_ids: np.ndarray) -> tuple[str, list[int]]:
    """What a file says, however it numbers its classes: a digest of its regions, and their ids."""
    lengths, values = run_lengths(file_mask)
    distinct, firsts, indices = np.unique(values, return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    runs = np.stack([lengths, np.argsort(order)[indices]]).astype("<i8")
    return hashlib.sha256(runs.tobytes()).hexdigest(), class_ids[distinct[order]].tolist()


def unpack(png: bytes) -> np.ndarray:
    return np.asarray(cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_UNCHANGED))


def current_png(connection: Connection, image_id: int) -> bytes | None:
    row = connection.execute(
        "SELECT png FROM masks WHERE image_id = %s ORDER BY revision DESC LIMIT 1",
        [image_id],
        binary=True,
    ).fetchone()
    return row[0] if row else None


def revise(connection: Connection, image_id: int, mask: PackedMask, origin: str) -> bool:
    """Makes `mask` current unless it is so already. A trigger drops what the old one derived."""
    current = current_png(connection, image_id)
    if current is not None and np.array_equal(unpack(current), unpack(mask.png)):
        return False
    connection.execute(
        """INSERT INTO masks (image_id, revision, origin, png)
           SELECT %(id)s, coalesce(max(revision), 0) + 1, %(origin)s, %(png)s
           FROM masks WHERE image_id = %(id)s""",
        {"id": image_id, "origin": origin, "png": mask.png},
    )
    connection.execute("DELETE FROM image_classes WHERE image_id = %s", [image_id])
    connection.cursor().executemany(
        "INSERT INTO image_classes (image_id, class_id, pixels) VALUES (%s, %s, %s)",
        [(image_id, *pair) for pair in mask.pixels.items()],
    )
    return True


def file_has_changed(
    connection: Connection, image_id: int, path: str, reading: tuple[str, list[int]]
) -> bool:
    """Records what the file says now, and tells whether that is news.

    A file is compared with its own last reading. A file at a new path, as after a move, is
    compared with every file read for this image.
    """
    rows = connection.execute(
        "SELECT path, regions_sha256, class_ids FROM mask_files WHERE image_id = %s", [image_id]
    )
    earlier = {row[0]: row[1:] for row in rows}
    if earlier.get(path) == reading:
        return False
    connection.execute(
        """INSERT INTO mask_files (image_id, path, regions_sha256, class_ids)
           VALUES (%s, %s, %s, %s) ON CONFLICT (image_id, path) DO UPDATE
           SET regions_sha256 = excluded.regions_sha256, class_ids = excluded.class_ids""",
        [image_id, path, *reading],
    )
    return path in earlier or reading not in earlier.values()


def any_file_was_read(connection: Connection, paths: list[str]) -> bool:
    found = connection.execute("SELECT FROM mask_files WHERE path = ANY(%s) LIMIT 1", [paths])
    return found.rowcount > 0
