"""The steps of an upgrade that migrations left pending. Only they know earlier releases' ways."""

import io
import re

from psycopg.types.json import Jsonb
from tifffile import TiffFile

from superdb.core.calibration import ImageFacts
from superdb.core.errors import SuperdbError
from superdb.core.raster import Raster
from superdb.core.workers import Workers
from superdb.formats.images.decoding import decode_photo
from superdb.formats.images.opening import open_raster
from superdb.formats.images.pieces import Piece
from superdb.formats.images.tiff import open_tiff
from superdb.formats.images.tiff_writing import encode_raster
from superdb.store import calibration, catalogue, classes, images, mask_objects, masks, sources
from superdb.store.database import Connection, Database, scalar

_PLACE = re.compile(
    r"((?:_r\d+)?(?:_page\d+)*(?:_t\d+)?(?:_z\d+)?(?:_page\d+)*)(?:_x(\d+)_y(\d+))?"
)


def pending(connection: Connection) -> set[str]:
    return {row[0] for row in connection.execute("SELECT name FROM pending_upgrades")}


def mark_done(connection: Connection, name: str) -> None:
    connection.execute("DELETE FROM pending_upgrades WHERE name = %s", [name])


def reread_images(database: Database, _workers: object) -> None:
    """Reads again the files that 0.2.0 may have misread, and drops what was derived from those."""
    kinds = r"""substring(data FOR 2) IN ('II', 'MM', 'P2', 'P3', 'P5', 'P6')
                OR (substr(data, 2, 3) = 'PNG' AND substr(data, 25, 1) = '\x10')"""
    for image_id in _ids(database, f"SELECT id FROM images WHERE {kinds}"):
        with database.transaction() as connection:
            query = "SELECT name, data, pixel_sha256 FROM images WHERE id = %s"
            [(name, data, digest)] = connection.execute(query, [image_id], binary=True)
            try:
                raster = open_raster(data, name).plane(0).read()  # a stack has its first's labels
            except SuperdbError:  # a TIFF whose faults only Pillow forgives is saved anew
                raster = Raster(decode_photo(data, name))
                update = "UPDATE images SET data = %s WHERE id = %s"
                connection.execute(update, [encode_raster(raster), image_id])
            calibration.record(connection, image_id, ImageFacts.of(raster))
            if raster.digest != digest or raster.valid is not None:
                update = "UPDATE images SET pixel_sha256 = %s WHERE id = %s"
                connection.execute(update, [raster.digest, image_id])
                connection.execute("DELETE FROM build_images WHERE image_id = %s", [image_id])


def note_names_and_shapes(database: Database, _workers: object) -> None:
    """0.3.0 kept neither the names of a TIFF's bands nor the shape of its pixels."""
    tiffs = "SELECT id FROM images WHERE substring(data FOR 2) IN ('II', 'MM')"
    for image_id in _ids(database, tiffs):
        with database.transaction() as connection:
            name, data = catalogue.original(connection, image_id) or ("", b"")
            raster = open_tiff(data, name)
            size = raster.pixel_size
            connection.execute(
                "UPDATE image_facts SET band_names = %s, pixel_aspect = %s WHERE image_id = %s",
                [list(raster.band_names), size and size.height / size.width, image_id],
            )


def complete_readings(database: Database, _workers: object) -> None:
    """0.2.0 didn't note what a file's names meant. A bare number was the class of that id, and the
    name of a merged class was its successor."""
    with database.transaction() as connection:
        heirs, aliases = classes.successors(connection), "SELECT name, class_id FROM class_aliases"
        merged = [(name, id) for name, id in connection.execute(aliases) if id in heirs]
        for (id,) in connection.execute("SELECT id FROM mask_files WHERE split IS NULL").fetchall():
            png = scalar(connection, "SELECT png FROM mask_files WHERE id = %s", id)
            drawn = masks.pixels_by_class(masks.unpack(png))
            known = [(classes.placeholder(each), each) for each in [*drawn, *heirs]] + merged
            meanings = {name: each if each in drawn else heirs[each] for name, each in known}
            connection.execute(
                "UPDATE mask_files SET meanings = %s WHERE id = %s",
                [Jsonb({name: each for name, each in meanings.items() if each in drawn}), id],
            )


def find_sources(database: Database, _workers: object) -> None:
    """0.3.0 noted a piece's place only in its name, and wrote it as a TIFF of no software."""
    for image_id in _ids(database, "SELECT id FROM images WHERE substring(data FOR 2) = 'II'"):
        with database.transaction() as connection:
            name, data = catalogue.original(connection, image_id) or ("", b"")
            places = [found for at in range(1, len(name)) if (found := _PLACE.fullmatch(name, at))]
            if places and _names_no_software(data):
                # A stack's own name may end as a place does, but then its mask's name has that too.
                query = "SELECT string_agg(origin, ' ') FROM masks WHERE image_id = %s"
                origins = scalar(connection, query, image_id)
                named = [each for each in places if name[: each.pos] in origins]
                place = named[-1] if named else places[0]
                plane = {axis: int(at) for axis, at in re.findall(r"_([a-z]+)(\d+)", place[1])}
                corner = int(place[2] or 0), int(place[3] or 0)
                sources.attach(connection, image_id, Piece(name[: place.pos], None, plane, corner))


def measure_masks(database: Database, workers: Workers) -> None:
    """Gives rows of objects to the masks that have none yet."""

    def measure(image_id: int) -> None:
        with database.transaction() as connection:
            image = images.load(connection, image_id)
            mask_objects.replace(
                connection, image_id, mask_objects.describe(image.annotation, image.raster)
            )

    waiting = _ids(database, "SELECT image_id FROM masks EXCEPT SELECT image_id FROM mask_scales")
    list(workers.local().map(measure, waiting, "measuring"))


def _names_no_software(data: bytes) -> bool:
    with TiffFile(io.BytesIO(data)) as file:
        return file.is_shaped and not file.pages.first.software


def _ids(database: Database, query: str) -> list[int]:
    with database.connection() as connection:
        return [row[0] for row in connection.execute(query)]
