"""From an image to a `ParseResult`."""

import hashlib
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from superdb.core.calibration import Bands, Calibration, ImageFacts, checked_pages, parse_bands
from superdb.core.errors import SuperdbError
from superdb.core.limits import MAX_BANDS, MAX_PIXELS
from superdb.core.raster import Raster
from superdb.core.workers import Workers, core_count, serial_blas
from superdb.formats.images.decoding import DamagedFileError, is_tiff, read_file
from superdb.formats.images.opening import ImageLike, PathLike, name_of, open_raster
from superdb.methods.base import Query
from superdb.methods.registry import Method
from superdb.objects.units import read_pixel_size
from superdb.outputs.chunked_result import ChunkedResult
from superdb.outputs.result import ParseResult
from superdb.outputs.scratch import Scratch
from superdb.store import builds, calibration, saved_parses
from superdb.store.builds import Build
from superdb.store.database import Database, storable
from superdb.vision.regions import touching
from superdb.workflows import guesses, objects, stitching, windows
from superdb.workflows.classes import legend

_UNFINISHED = ".superdb-unfinished"


@dataclass(frozen=True)
class ParseOptions:
    """As `Collection.parse` describes them. Bad ones are refused before any work."""

    save: bool = False
    probabilities: bool = False
    bands: Bands = None
    pages: str | None = None
    pixel_size: str | None = None
    resume_in: PathLike | None = None

    def check(self, method: Method) -> None:
        checked_pages(self.pages)
        if self.bands is not None:
            parse_bands(self.bands, MAX_BANDS, "The largest image")
        if self.pixel_size is not None:
            read_pixel_size(self.pixel_size)
        if self.probabilities and method.name != Method().name:
            raise SuperdbError(
                f"The method {method.name} gives no probabilities. Leave out --method."
            )


def parse_one(
    database: Database, workers: Workers, method: Method, image: ImageLike, options: ParseOptions
) -> ParseResult:
    options.check(method)
    file = Path(image) if isinstance(image, str | os.PathLike) else None
    raster = _prepare_for(database, method, open_raster(image), name_of(image), options)
    result = _parse_any(database, workers, method, raster, file, options)
    if options.save:
        _save(database, result, file, options.pixel_size)
    return result


def parse_many(
    database: Database,
    workers: Workers,
    method: Method,
    files: Sequence[Path],
    options: ParseOptions,
) -> Iterator[tuple[Path, ParseResult | SuperdbError]]:
    """Small images side by side. One that has many windows or slices spreads those instead."""
    options.check(method)
    task = partial(_parse_small, database, method, options, workers.threads_each(len(files)))
    for result, file in zip(workers.map(task, files, "parsing", _load_small), files):
        result = result or _parse_large(database, workers, method, file, options)
        if options.save and isinstance(result, ParseResult):
            _save(database, result, file, options.pixel_size)
        yield file, result


def prepare(
    database: Database,
    image: ImageLike,
    method: Method | None = None,
    bands: Bands = None,
    pages: str | None = None,
    name: str = "The image",
) -> Raster:
    """The image with the collection's bands and levels. It is refused if its bands don't fit."""
    raster = open_raster(image, name)
    with database.connection() as connection:
        fitted = calibration.of_build(connection, (method or Method()).build_name)
    fitted = fitted or Calibration.of([ImageFacts.of(raster)])
    return fitted.fit(raster, name_of(image, name), bands, pages)


def is_tiled(database: Database, method: Method, raster: Raster) -> bool:
    """Whether a plane of it is parsed by window."""
    with builds.reading(database, method.build_name) as build:
        return not windows.plan(database, build, prepare(database, raster, method)).is_whole


def parse(
    database: Database, method: Method, query: Query, workers: Workers | None = None
) -> ParseResult:
    """One plane, in memory. A query that is itself a window is not cut any further."""
    if not query.raster.is_calibrated:
        query = replace(query, raster=prepare(database, query.raster, method))
    with builds.reading(database, method.build_name) as build:
        tiling = windows.plan(database, build, query.raster, query.excluded)
        return _parse_plane(database, workers or Workers(), build, method, query, tiling)


def _parse_plane(
    database: Database,
    workers: Workers,
    build: Build,
    method: Method,
    query: Query,
    tiling: windows.Tiling,
) -> ParseResult:
    raster = query.raster
    if tiling.is_whole or query.is_window:
        whole = replace(query, is_window=query.is_window or tiling.keeps_scale)
        with serial_blas:
            found = windows.label(database, build, method, whole)
    else:
        found = stitching.in_memory(database, workers, build, method, query, tiling)
    return ParseResult(
        raster,
        found.labels,
        found.confidence,
        *legend(database),
        method.name,
        found.probabilities if query.wants_probabilities else None,
        objects.split(database, found.labels, found.rims, query.excluded, raster=raster),
        guesses.recorder(database, raster),
    )


def _parse_any(
    database: Database,
    workers: Workers,
    method: Method,
    raster: Raster,
    file: Path | None,
    options: ParseOptions,
) -> ParseResult:
    query = Query(raster, threads=core_count(), wants_probabilities=options.probabilities)
    name = file.name if file else ""
    if not (raster.axes or raster.is_large):
        return replace(parse(database, method, query, workers), name=name)
    with builds.reading(database, method.build_name) as build:
        tiling = windows.plan(database, build, raster)
        work = raster.bands, raster.levels, raster.axes, tiling, options.probabilities
        evidence = method.name, method.settings(build), build.stamp, build.contents
        scratch = _scratch(raster, tiling, file, options.resume_in, (work, evidence))
        stitching.on_disk(database, workers, build, method, query, tiling, scratch)
        is_split = all(_split(database, raster, scratch, n) for n in range(raster.planes))
        return ChunkedResult(
            raster, scratch, *legend(database), method.name, name, options.probabilities, is_split
        )


def _scratch(
    raster: Raster,
    tiling: windows.Tiling,
    file: Path | None,
    resume_in: PathLike | None,
    work: object,
) -> Scratch:
    """Earlier windows are kept only if the file, the evidence and the settings are the same."""

    def digest(value: object) -> str:
        return hashlib.sha256(ascii(value).encode()).hexdigest()[:24]

    folder = None
    if file and resume_in:
        folder, status = Path(resume_in, _UNFINISHED, digest(file.resolve())), file.stat()
        work = work, status.st_size, status.st_mtime_ns
    return Scratch((raster.planes, *raster.shape), tiling.core, folder, digest(work))


def _split(database: Database, raster: Raster, scratch: Scratch, plane: int) -> bool:
    """Numbers a plane's objects, if the collection has learned to tell them apart."""
    labels, numbers = scratch.plane("labels", plane), scratch.plane("objects", plane)
    rims = scratch.plane("rims", plane) if scratch.has("rims") else None
    return objects.split(database, labels, rims, out=numbers, raster=raster) is not None


def _prepare_for(
    database: Database, method: Method, raster: Raster, name: str, options: ParseOptions
) -> Raster:
    if options.save and math.prod(raster.shape) > MAX_PIXELS:
        raise SuperdbError(
            f"{name}: is over the limit of {MAX_PIXELS // 10**6} megapixels for --save. "
            "Use --measure for its tables."
        )
    return prepare(database, raster, method, options.bands, options.pages, name)


def _load_small(path: Path) -> tuple[Path, bytes] | SuperdbError | None:
    """None for a stack or a large scene, which stays in its file."""
    try:
        if is_tiff(path):
            from superdb.formats.images.tiff import stays_in_file

            if stays_in_file(path):
                return None
        return path, read_file(path)
    except SuperdbError as error:
        return error


def _parse_small(
    database: Database,
    method: Method,
    options: ParseOptions,
    threads: int,
    file: tuple[Path, bytes] | SuperdbError | None,
) -> ParseResult | SuperdbError | None:
    """For a pool. A bad file is returned as its error, and one that needs windows as None."""
    if not isinstance(file, tuple):
        return file
    path, data = file
    try:
        raster = _prepare_for(database, method, open_raster(data, str(path)), str(path), options)
    except SuperdbError as error:
        return error
    query = Query(raster, threads=threads, wants_probabilities=options.probabilities)
    with builds.reading(database, method.build_name) as build:
        tiling = windows.plan(database, build, raster)
        if not tiling.is_whole:
            return None
        result = _parse_plane(database, Workers(), build, method, query, tiling)
    return replace(result, name=path.name)


def _parse_large(
    database: Database, workers: Workers, method: Method, file: Path, options: ParseOptions
) -> ParseResult | SuperdbError:
    try:
        raster = _prepare_for(database, method, open_raster(file), str(file), options)
    except SuperdbError as error:
        return error
    try:
        return _parse_any(database, workers, method, raster, file, options)
    except DamagedFileError as error:  # found only on reaching that window
        return error


def _save(
    database: Database, result: ParseResult, file: Path | None, pixel_size: str | None
) -> None:
    name, path = (storable(file.stem), storable(str(file.resolve()))) if file else ("array", None)
    with database.transaction() as connection:
        for number in range(result.raster.planes):
            plane, slice_number = result.plane(number), number + 1 if result.raster.axes else None
            contacts = touching(plane.labels)
            saved_parses.save(connection, plane, name, path, contacts, slice_number, pixel_size)
