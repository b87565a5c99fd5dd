"""Adds, corrects, shows and removes single images."""

from collections.abc import Sequence

import numpy as np

from superdb.core.errors import SuperdbError
from superdb.core.limits import UNLABELLED
from superdb.core.workers import Workers
from superdb.formats.images.opening import ImageLike, as_file, open_raster
from superdb.store import classes, images, locks, masks
from superdb.store.database import Connection, Database, storable
from superdb.workflows import build


def load(database: Database, name: str) -> images.StoredImage:
    with database.connection() as connection:
        return images.load(connection, *images.resolve(connection, [name]))


def add(
    database: Database,
    workers: Workers,
    image: ImageLike,
    mask: np.ndarray,
    name: str | None,
    origin: str,
) -> str:
    name, data = as_file(image, name)
    new = images.describe(storable(name), data, open_raster(data, name))
    with locks.writing(database):
        with database.transaction() as connection:
            packed = _checked(connection, mask, (new.height, new.width))
            image_id, _ = images.find_or_add(connection, new)
            masks.revise(connection, image_id, packed, origin)
            stored_name = images.names(connection, [image_id])[image_id]
        build.update(database, workers)
    return stored_name


def relabel(database: Database, workers: Workers, name: str, mask: np.ndarray, origin: str) -> None:
    with locks.writing(database):
        stored = load(database, name)
        with database.transaction() as connection:
            masks.revise(
                connection, stored.id, _checked(connection, mask, stored.mask.shape), origin
            )
        build.update(database, workers)


def remove(database: Database, names: Sequence[str]) -> None:
    with locks.writing(database):
        with database.transaction() as connection:
            images.remove(connection, names)
        build.tidy(database)


def _checked(connection: Connection, mask: np.ndarray, shape: tuple[int, ...]) -> masks.PackedMask:
    mask = np.asarray(mask)
    if mask.shape != shape or mask.dtype.kind not in "biu" or int(mask.max()) > UNLABELLED:
        raise SuperdbError(
            f"The mask is {mask.dtype} of shape {mask.shape}. "
            f"It must hold class ids in the upright image's shape, {shape}."
        )
    packed = masks.pack(np.where(mask < 0, np.uint16(UNLABELLED), mask.astype(np.uint16)))
    if unknown := packed.pixels.keys() - classes.names(connection).keys():
        raise SuperdbError(f"No class has the id {min(unknown)}. `add_class` makes one.")
    return packed
