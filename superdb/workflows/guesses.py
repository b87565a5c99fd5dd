"""Remembers each parse that is written to a file, so that ingest knows it by what it draws."""

import logging
from collections.abc import Callable
from functools import partial

from superdb.core.annotation import Annotation
from superdb.core.errors import SuperdbError
from superdb.core.raster import Raster
from superdb.store import drawings, masks
from superdb.store.database import Database

log = logging.getLogger("superdb")


def recorder(database: Database, raster: Raster) -> Callable[[Annotation], None]:
    """A function to call with what each file will read back as, before it is written."""
    return partial(_record, database, raster)


def _record(database: Database, raster: Raster, guess: Annotation) -> None:
    present = masks.pixels_by_class(guess.labels)
    drawing = drawings.Drawing(
        masks.pack(guess.labels),
        masks.pack_objects(guess.objects),
        {name: class_id for class_id, name in guess.classes.items() if class_id in present},
    )
    try:
        with database.connection() as connection:
            drawings.add_guess(connection, raster.digest, drawing)
    except SuperdbError as error:  # a closed collection, or a role that can only read
        log.warning("This result is written, but ingest won't know it for a guess. %s", error)
