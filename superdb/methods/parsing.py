"""From a photo to a `Parse`."""

from pathlib import Path

from superdb.errors import SuperdbError
from superdb.export.colours import default_colour
from superdb.imagefiles import decode_image, read_file
from superdb.methods.base import Method, Query
from superdb.results import Parse
from superdb.store import builds, classes, saved_parses
from superdb.store.database import Database, storable
from superdb.vision.regions import touching
from superdb.workers import serial_blas


def legend(database: Database) -> tuple[dict[int, str], dict[int, classes.Colour]]:
    with database.connection() as connection:
        listing = classes.listing(connection)
    names = {id: name for id, name, _ in listing}
    return names, {id: colour or default_colour(id) for id, _, colour in listing}


def parse(database: Database, method: Method, query: Query) -> Parse:
    with builds.reading(database, method.build_name) as build, serial_blas:
        labelling = method.gather(database, build, query).decide(method.settings(build))
    return Parse(
        query.image, labelling.labels, labelling.confidence, *legend(database), method.name
    )


def load_file(path: Path) -> tuple[str, bytes] | SuperdbError:
    try:
        return str(path), read_file(path)
    except SuperdbError as error:
        return error


def parse_file(
    database: Database, method: Method, threads: int, file: tuple[str, bytes] | SuperdbError
) -> Parse | SuperdbError:
    """For a pool. A bad file is returned as its error, and any other failure is raised."""
    if isinstance(file, SuperdbError):
        return file
    try:
        image = decode_image(file[1], file[0])
    except SuperdbError as error:
        return error
    return parse(database, method, Query(image, threads=threads))


def save(database: Database, result: Parse, file: Path | None) -> None:
    name, path = (storable(file.stem), storable(str(file.resolve()))) if file else ("array", None)
    with database.transaction() as connection:
        saved_parses.save(connection, result, name, path, touching(result.labels))
