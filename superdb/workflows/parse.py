"""From a photo to a `Parse`."""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from superdb.core.calibration import Calibration, ImageFacts
from superdb.core.errors import SuperdbError
from superdb.core.raster import Raster
from superdb.core.workers import Workers, core_count, serial_blas
from superdb.formats.images.decoding import read_file
from superdb.formats.images.opening import ImageLike, name_of, open_raster
from superdb.methods.base import Query
from superdb.methods.registry import Method
from superdb.outputs.result import ParseResult
from superdb.store import builds, calibration, saved_parses
from superdb.store.database import Database, storable
from superdb.vision.regions import touching
from superdb.workflows.classes import legend


def parse_image(database: Database, method: Method, image: ImageLike, save: bool) -> ParseResult:
    result = parse(database, method, Query(prepare(database, image), threads=core_count()))
    if save:
        _save(database, result, Path(image) if isinstance(image, str | os.PathLike) else None)
    return result


def parse_files(
    database: Database, workers: Workers, method: Method, files: Sequence[Path], save: bool
) -> Iterator[tuple[Path, ParseResult | SuperdbError]]:
    task = partial(_parse_file, database, method, workers.threads_each(len(files)))
    for result, file in zip(workers.map(task, files, "parsing", _load_file), files):
        if save and isinstance(result, ParseResult):
            _save(database, result, file)
        yield file, result


def prepare(database: Database, image: ImageLike) -> Raster:
    """The image with the collection's bands and levels. It is refused if its bands don't fit."""
    raster = open_raster(image)
    with database.connection() as connection:
        fitted = calibration.current(connection) or Calibration.of([ImageFacts.of(raster)])
    return fitted.fit(raster, name_of(image))


def parse(database: Database, method: Method, query: Query) -> ParseResult:
    with builds.reading(database, method.build_name) as build, serial_blas:
        labelling = method.gather(database, build, query).decide(method.settings(build))
    return ParseResult(
        query.raster, labelling.labels, labelling.confidence, *legend(database), method.name
    )


def _load_file(path: Path) -> tuple[str, bytes] | SuperdbError:
    try:
        return str(path), read_file(path)
    except SuperdbError as error:
        return error


def _parse_file(
    database: Database, method: Method, threads: int, file: tuple[str, bytes] | SuperdbError
) -> ParseResult | SuperdbError:
    """For a pool. A bad file is returned as its error, and any other failure is raised."""
    if isinstance(file, SuperdbError):
        return file
    try:
        raster = prepare(database, open_raster(file[1], file[0]))
    except SuperdbError as error:
        return error
    return parse(database, method, Query(raster, threads=threads))


def _save(database: Database, result: ParseResult, file: Path | None) -> None:
    name, path = (storable(file.stem), storable(str(file.resolve()))) if file else ("array", None)
    with database.transaction() as connection:
        saved_parses.save(connection, result, name, path, touching(result.labels))
