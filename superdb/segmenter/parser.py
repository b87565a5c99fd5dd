"""From users' images and files to parses: what a collection and a loaded segmenter share."""

import hashlib
import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any

from superdb import formats
from superdb.core.calibration import MAX_ZOOM, Bands, checked_pages, parse_bands
from superdb.core.errors import SuperdbError
from superdb.core.geometry import PixelSize
from superdb.core.limits import MAX_BANDS, MAX_PIXELS
from superdb.core.raster import Raster
from superdb.core.version import VERSION
from superdb.core.workers import Workers
from superdb.formats.images.decoding import DamagedFileError, is_tiff, read_file
from superdb.formats.images.opening import ImageLike, PathLike, name_of, open_raster
from superdb.formats.images.tiff import stays_in_file
from superdb.methods.registry import DEFAULT, Method
from superdb.outputs.cautions import Cautions
from superdb.outputs.parse import Parse
from superdb.segmenter.segmenter import Segmenter

# Each image gets the segmenter of its own moment, so a long run holds up no change.
Opener = Callable[[], AbstractContextManager[Segmenter]]

_UNFINISHED = ".superdb-unfinished"


def _ignore(_share: float) -> None:
    pass


class Parser(ABC):
    _workers: Workers

    @abstractmethod
    def _opener(self, method: Method, saves: bool) -> Opener:
        """A collection's pickles, so that tasks can carry it to other machines."""

    def _finished(self, result: Parse) -> Parse:
        return result

    def _save(self, result: Parse, file: Path | None) -> None:
        raise NotImplementedError

    def parse(
        self,
        image: ImageLike,
        method: str = DEFAULT,
        *,
        save: bool = False,
        probabilities: bool = False,
        bands: Bands = None,
        pages: str | None = None,
        pixel_size: str | None = None,
        scale: float | None = None,
        resume_in: PathLike | None = None,
        on_progress: Callable[[float], object] = _ignore,
        **options: Any,
    ) -> Parse:
        """Labels every pixel of an image, a stack or a large scene.

        Parameters
        ----------
        image : image
        method : str
        save : bool
            Also keeps the result as rows, for SQL. It is never evidence.
        probabilities : bool
            Also keeps each class's probability, as the result's `probabilities`.
        bands : str or sequence of int, optional
            The bands to use, counted from 1. By default those that were chosen at ingest.
        pages : {"bands", "slices"}, optional
            What a TIFF's pages are, where neither the file nor the collection settles it.
        pixel_size : str, optional
            A pixel's side, such as "0.65 um". It overrules the file's own.
        scale : float, optional
            The factor by which to resample the image, where the one that was found is wrong.
        resume_in : path, optional
            A folder that keeps the finished windows of a stack or a large scene, so that the
            same call goes on after an interruption. The result's `discard` deletes them.
        on_progress : callable, optional
            Gets the share that is done, after each window or image. It can raise to cancel.

        Returns
        -------
        Parse
            `labels` is (H, W) uint16 class ids, with `superdb.UNLABELLED` at no-data, and
            `confidence` is (H, W) float32 from 0 to 1. A stack's own axes come before H and W.
            `unfamiliar` is true if the image is too unlike the labelled ones to trust the result.

        Raises
        ------
        SuperdbError
            If the image can't be read, its bands don't fit the collection's, the method's build
            is missing, or a setting is unknown.

        Examples
        --------
        >>> result = db.parse("photos/first.jpg")
        >>> top_left = result.classes[result.labels[0, 0]]
        """
        job = _Job(method, save, probabilities, bands, pages, pixel_size, scale, resume_in)
        file = Path(image) if isinstance(image, str | os.PathLike) else None
        with self._opener(Method.of(method, options), save)() as segmenter:
            raster = job.prepare(segmenter, image, name_of(image))
            result = job.label(segmenter, raster, file, self._workers.local(), 0, on_progress)
        result = self._finished(result)
        if save:
            self._save(result, file)
        (cautions := Cautions()).add(name_of(image), result)
        cautions.say()
        return result

    def parse_many(
        self,
        paths: Sequence[PathLike],
        method: str = DEFAULT,
        *,
        on_progress: Callable[[float], object] = _ignore,
        **options: Any,
    ) -> Iterator[tuple[Path, Parse | SuperdbError]]:
        """Labels files and folders on all cores, or on the cluster, with the keywords of `parse`.

        Yields
        ------
        path : Path
        result : Parse or SuperdbError
            A bad file yields its error, and the rest go on.

        Examples
        --------
        >>> for path, result in db.parse_many(["photos"]):
        ...     if not isinstance(result, superdb.SuperdbError):
        ...         files = result.save("results", path.stem)
        """
        job = _Job(
            method, **{f.name: options.pop(f.name) for f in fields(_Job) if f.name in options}
        )
        opener, files = self._opener(Method.of(method, options), job.save), self.find_images(paths)

        def parses() -> Iterator[tuple[Path, Parse | SuperdbError]]:
            """Small images side by side. One that has many windows or slices spreads those."""
            cautions = Cautions()
            task = partial(job.parse_small, opener, self._workers.threads_each(len(files)))
            results = self._workers.map(task, files, "parsing", _load_small)
            for number, (small, file) in enumerate(zip(results, files)):

                def advance(share: float, done: int = number) -> None:
                    on_progress((done + share) / len(files))

                result = small or job.parse_large(opener, file, self._workers, advance)
                advance(1)
                if isinstance(result, Parse):
                    result = self._finished(result)
                    cautions.add(str(file), result)
                    if job.save:
                        self._save(result, file)
                yield file, result
            cautions.say()

        return parses()

    @staticmethod
    def find_images(paths: Sequence[PathLike] | PathLike) -> list[Path]:
        """The image files among and below the paths."""
        listed = [paths] if isinstance(paths, str | os.PathLike) else paths
        return formats.find_images([Path(path) for path in listed])


@dataclass(frozen=True)
class _Job:
    """The options of `Parser.parse`. Bad ones are refused before any work."""

    method: str
    save: bool = False
    probabilities: bool = False
    bands: Bands = None
    pages: str | None = None
    pixel_size: str | None = None
    scale: float | None = None
    resume_in: PathLike | None = None

    def __post_init__(self) -> None:
        checked_pages(self.pages)
        if self.bands is not None:
            parse_bands(self.bands, MAX_BANDS, "The largest image")
        if self.pixel_size is not None:
            PixelSize.read(self.pixel_size)
        if self.scale is not None and not 1 / MAX_ZOOM <= self.scale <= MAX_ZOOM:
            raise SuperdbError(f"--scale is a factor from 1/{MAX_ZOOM} to {MAX_ZOOM}, such as 0.5.")
        if self.probabilities and self.method != DEFAULT:
            raise SuperdbError(
                f"The method {self.method} gives no probabilities. Leave out --method."
            )

    def prepare(
        self, segmenter: Segmenter, image: ImageLike, name: str, threads: int = 0
    ) -> Raster:
        raster = open_raster(image, name).sized(self.pixel_size)
        if self.save and math.prod(raster.shape) > MAX_PIXELS:
            raise SuperdbError(
                f"{name}: is over the limit of {MAX_PIXELS // 10**6} megapixels for --save. "
                "Use --measure for its tables."
            )
        if self.scale:
            raster = replace(raster, zoom=self.scale, zoom_is_stated=True)
        return segmenter.prepare(raster, name, threads, bands=self.bands, pages=self.pages)

    def label(
        self,
        segmenter: Segmenter,
        raster: Raster,
        file: Path | None,
        workers: Workers,
        threads: int = 0,
        on_progress: Callable[[float], object] = _ignore,
    ) -> Parse:
        """Earlier windows are kept only if the file, the segmenter and the options are the same."""
        folder, key = None, ""
        if file and self.resume_in and (raster.axes or raster.is_large):
            folder, status = Path(self.resume_in, _UNFINISHED, _digest(file.resolve())), file.stat()
            work = raster, self.probabilities, segmenter.hash, VERSION
            key = _digest((*work, status.st_size, status.st_mtime_ns))
        layers = segmenter.new_layers(raster, folder, key)
        result = segmenter.label(
            raster,
            workers=workers,
            threads=threads,
            probabilities=self.probabilities,
            layers=layers,
            on_progress=on_progress,
        )
        return replace(result, name=file.name if file else "")

    def parse_small(
        self, opener: Opener, threads: int, file: tuple[Path, bytes] | SuperdbError | None
    ) -> Parse | SuperdbError | None:
        """For a pool. A bad file is returned as its error, and one that needs windows as None."""
        if not isinstance(file, tuple):
            return file
        path, data = file
        with opener() as segmenter:
            try:
                raster = self.prepare(segmenter, data, str(path), threads)
            except SuperdbError as error:
                return error
            if len(segmenter.cores(raster)) > 1:
                return None
            result = self.label(segmenter, raster, path, Workers(), threads)
        result.objects  # noqa: B018  (found here, on all cores, rather than by whoever writes it)
        return result

    def parse_large(
        self, opener: Opener, file: Path, workers: Workers, on_progress: Callable[[float], object]
    ) -> Parse | SuperdbError:
        with opener() as segmenter:
            try:
                raster = self.prepare(segmenter, file, str(file))
            except SuperdbError as error:
                return error
            try:
                return self.label(segmenter, raster, file, workers, 0, on_progress)
            except DamagedFileError as error:  # found only on reaching that window
                return error


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:24]


def _load_small(path: Path) -> tuple[Path, bytes] | SuperdbError | None:
    """None for a stack or a large scene, which stays in its file."""
    try:
        return None if is_tiff(path) and stays_in_file(path) else (path, read_file(path))
    except SuperdbError as error:
        return error
