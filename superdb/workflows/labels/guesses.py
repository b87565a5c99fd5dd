"""Remembers each parse that is written to a file, so that ingest knows it by what it draws."""

import logging

from superdb.core.annotation import Annotation
from superdb.core.errors import SuperdbError
from superdb.core.raster import Raster
from superdb.store import drawings, guesses, masks
from superdb.store.database import Database

log = logging.getLogger("superdb")


def record(database: Database, raster: Raster, guess: Annotation) -> None:
    """`guess` is what the file will read back as. It is noted before the file is written."""
    present = masks.pixels_by_class(guess.labels)
    drawing = drawings.Drawing(
        masks.pack(guess.labels),
        masks.pack_objects(guess.objects),
        {name: class_id for class_id, name in guess.classes.items() if class_id in present},
    )
    try:
        with database.connection() as connection:
            guesses.add(connection, raster.digest, drawing)
    except SuperdbError as error:  # a closed collection, or a role that can only read
        log.warning("This result is written, but ingest won't know it for a guess. %s", error)
