"""Objects of a parse, and of stored masks."""

from functools import partial

from superdb.core.raster import Raster
from superdb.core.workers import Workers
from superdb.objects.measurements import Measurements, measure
from superdb.objects.planes import Plane
from superdb.objects.splitting import split_objects
from superdb.store import classes, images, mask_objects
from superdb.store.database import Database


def split(
    database: Database,
    labels: Plane,
    rims: Plane | None,
    excluded: tuple[int, ...] = (),
    out: Plane = None,
    raster: Raster | None = None,
) -> Plane | None:
    """Numbered objects, or None if no training mask tells objects apart.

    With the `raster`, the labelled objects' sizes are converted to its pixel size.
    """
    with database.connection() as connection:
        norms = mask_objects.norms(connection, excluded, raster.pixel_size if raster else None)
        if not norms:
            return None
        names = classes.names(connection)
    return split_objects(labels, rims, names, norms, out)


def measure_stored(database: Database, name: str, pixel_size: str | None) -> Measurements:
    with database.connection() as connection:
        (image_id,) = images.resolve(connection, [name])
        image = images.load(connection, image_id)
    return measure(image.annotation, image.raster, image=name, pixel_size=pixel_size)


def measure_old_masks(database: Database, workers: Workers) -> None:
    """An upgrade step: gives rows of objects to the masks that have none yet."""
    with database.connection() as connection:
        waiting = mask_objects.unmeasured(connection)
    for _ in workers.map(partial(_measure_mask, database), waiting, "measuring"):
        pass


def _measure_mask(database: Database, image_id: int) -> None:
    with database.transaction() as connection:
        image = images.load(connection, image_id)
        rows = mask_objects.describe(image.annotation, image.raster)
        mask_objects.replace(connection, image_id, rows)
