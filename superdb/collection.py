"""The public API. Commands and the web page do everything through a `Collection`."""

import os
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from PIL import Image

from superdb import datasets, explanations, ingesting
from superdb.errors import SuperdbError
from superdb.evaluation.metrics import Evaluation
from superdb.explanations import Explanation, Suspect
from superdb.export.encoding import encode_image
from superdb.imagefiles import as_rgb, decode_image, read_file
from superdb.limits import UNLABELLED
from superdb.methods import building, parsing, scoring, tuning
from superdb.methods.base import Method, Query, Settings
from superdb.results import Parse
from superdb.store import builds, classes, images, location, queries, schema
from superdb.store.database import Database
from superdb.store.server import Server
from superdb.workers import Workers, core_count, serial_blas

if TYPE_CHECKING:
    from superdb.methods.suggesting import Suggestion

PathLike = str | os.PathLike[str]
Photo = PathLike | bytes | np.ndarray | Image.Image


class Collection:
    """Labelled images and their builds. It is thread-safe; open one with `superdb.open`.

    Wherever a call takes `method`, it also takes `superpixels` (a build such as "graph"),
    `tuned=False` to ignore what `tune` chose, and any of the method's settings by name.
    """

    def __init__(
        self,
        db: PathLike | None,
        create: bool,
        scheduler: str | None,
        progress: bool,
        port: int | None,
    ) -> None:
        place = location.locate(db, create)
        self._server = place if isinstance(place, Server) else None
        self._workers = Workers(scheduler, progress)
        self._database = Database(place.join(port) if isinstance(place, Server) else place)
        self._finalizer = weakref.finalize(self, _release, self._database, self._server)
        try:
            schema.prepare(self._database, create or self._server is not None)
            if port and self._server:
                self.sql(f"ALTER ROLE superdb PASSWORD '{self._server.password()}'", write=True)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._finalizer()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    @property
    def url(self) -> str:
        """For pandas, psql and other clients, for as long as the server runs."""
        return self._database.url

    def keep_running(self, keep: bool = True) -> str:
        """Sets whether the embedded server outlives its last user. Returns its URL for others."""
        if self._server is None:
            raise SuperdbError("This database is on your own server, which superdb doesn't manage.")
        self._server.keep_running(keep)
        return self._server.tcp_url() or self.url

    def psql_command(self) -> tuple[list[str], dict[str, str]]:
        """Arguments and environment. Any password is in the latter, which others can't read."""
        return self._database.psql_command()

    # Changing the collection

    def ingest(
        self,
        path: PathLike | datasets.Dataset | None = None,
        *,
        split: str | None = None,
        classes: PathLike | None = None,
        ignore: Sequence[str | int] | str | int = (),
        builds: Sequence[str] | str = (),
        images: PathLike | None = None,
        masks: PathLike | None = None,
        edited_only: bool = False,
        encoder: str | None = None,
        detail: int | None = None,
        on_stored: Callable[[ingesting.IngestReport], object] = lambda _: None,
    ) -> ingesting.IngestReport:
        """Stores a folder's labelled images and adds them to every build.

        Bad files are skipped, and named in the report's `problems`. `on_stored` gets the report
        before the builds start, which take most of the time.
        """
        wanted = building.plan([builds] if isinstance(builds, str) else builds, encoder, detail)
        if not isinstance(path, datasets.Dataset):
            path = datasets.read_dataset(
                _path(path),
                classes=_path(classes),
                ignore=[str(ignore)] if isinstance(ignore, str | int) else list(map(str, ignore)),
                images=_path(images),
                masks=_path(masks),
            )
        with self._database.writing():
            report = ingesting.store_dataset(
                self._database, path, split, edited_only, self._workers
            )
            on_stored(report)
            building.update(self._database, self._workers, wanted)
        return report

    def add(
        self,
        image: Photo,
        mask: np.ndarray,
        name: str | None = None,
        origin: str = "added in superdb",
    ) -> str:
        """Stores one image with a mask of class ids, or corrects it. Returns its name.

        Pixels of `superdb.UNLABELLED` or below 0 are unlabelled. The next parse learns from it.
        """
        with self._database.writing():
            stored = ingesting.store_image(self._database, *_file_of(image, name), mask, origin)
            building.update(self._database, self._workers)
        return stored

    def relabel(self, name: str, mask: np.ndarray, origin: str = "corrected in superdb") -> None:
        """Gives a stored image a new mask. Ingesting its unchanged files again won't undo this."""
        with self._database.writing():
            ingesting.store_correction(self._database, name, mask, origin)
            building.update(self._database, self._workers)

    def remove(self, *names: str) -> None:
        """Forgets images, their masks and saved parses, and all that was derived from them."""
        with self._database.writing():
            with self._database.transaction() as connection:
                images.remove(connection, names)
            building.tidy(self._database)

    def build(self, name: str, *, encoder: str | None = None, detail: int | None = None) -> None:
        """Makes a build, or makes it again. The old one answers until the new one is complete."""
        options = building.plan([name], encoder, detail)[name]
        with self._database.writing():
            building.make(self._database, self._workers, name, options)

    def drop_build(self, name: str) -> None:
        """Frees a build's space, and spares later ingests its time. The sources stay."""
        with self._database.writing(), self._database.transaction() as connection:
            found = [build for build in builds.every(connection) if build.name == name]
            if not found:
                raise SuperdbError(
                    f"The collection has no build {name}. `superdb info` lists them."
                )
            for build in found:
                builds.drop(connection, build)

    def add_class(self, name: str) -> int:
        """The id of the class of that name, which is made if it is new."""
        with self._database.writing(), self._database.transaction() as connection:
            return classes.register(connection, {UNLABELLED: (classes.checked(name), None)})[
                UNLABELLED
            ]

    def rename_class(self, old: str, new: str) -> None:
        with self._database.writing(), self._database.transaction() as connection:
            classes.rename(connection, old, classes.checked(new))

    def merge_classes(self, source: str, target: str) -> None:
        """Relabels `source` as `target`, now and in files ingested later."""
        with self._database.writing():
            with self._database.transaction() as connection:
                classes.merge(connection, source, target)
            building.update(self._database, self._workers)

    # Labelling photos

    def parse(
        self, image: Photo, method: str = "exemplar", *, save: bool = False, **options: Any
    ) -> Parse:
        """Labels every pixel of a file, its bytes, an RGB array or a PIL image."""
        query = Query(_pixels_of(image), threads=core_count())
        result = parsing.parse(self._database, Method.of(method, options), query)
        if save:
            parsing.save(
                self._database,
                result,
                Path(image) if isinstance(image, str | os.PathLike) else None,
            )
        return result

    def parse_many(
        self,
        paths: Sequence[PathLike],
        method: str = "exemplar",
        *,
        save: bool = False,
        **options: Any,
    ) -> Iterator[tuple[Path, Parse | SuperdbError]]:
        """Labels files and folders on all cores. A bad file yields its error; the rest go on."""
        files = self.find_images(paths)
        threads = self._workers.threads_each(len(files))
        task = partial(parsing.parse_file, self._database, Method.of(method, options), threads)
        for result, file in zip(
            self._workers.map(task, files, "parsing", parsing.load_file), files
        ):
            if save and isinstance(result, Parse):
                parsing.save(self._database, result, file)
            yield file, result

    @staticmethod
    def find_images(paths: Sequence[PathLike] | PathLike) -> list[Path]:
        """The image files among and below the paths."""
        listed = [paths] if isinstance(paths, str | os.PathLike) else paths
        return datasets.find_images([Path(path) for path in listed])

    def explain(
        self, image: Photo, x: int, y: int, method: str = "exemplar", **options: Any
    ) -> Explanation:
        """The class scores at a point, and the stored regions that decided them."""
        pixels, chosen = _pixels_of(image), Method.of(method, options)
        height, width = pixels.shape[:2]
        if not (0 <= x < width and 0 <= y < height):
            raise SuperdbError(
                f"{x},{y} is outside the image. X is 0 to {width - 1}, and Y 0 to {height - 1}."
            )
        with builds.reading(self._database, chosen.build_name) as build, serial_blas:
            evidence = chosen.gather(self._database, build, Query(pixels, threads=core_count()))
            label = int(evidence.decide(chosen.settings(build)).labels[y, x])
            reasons = evidence.explain(chosen.settings(build), x, y)
        with self._database.connection() as connection:
            return explanations.name_reasons(connection, reasons, pixels, (x, y), method, label)

    def superpixels(self, image: Photo, count: int = 400) -> np.ndarray:
        """About `count` SLICO superpixels, numbered from 0, over the image at a bounded size."""
        from superdb.vision.resizing import resize, shape_with_area
        from superdb.vision.superpixels import slico

        pixels = _pixels_of(image)
        area = min(pixels.shape[0] * pixels.shape[1], 512 * 512)
        return slico(resize(pixels, shape_with_area(pixels.shape, area)), count)

    def contact_sheet(
        self, findings: Explanation | Sequence[Suspect], count: int = 14
    ) -> Image.Image:
        """A picture of the first regions of an explanation or an audit."""
        with self._database.connection() as connection:
            return explanations.draw(connection, findings, count)

    # Judging the collection

    def evaluate(
        self,
        method: str = "exemplar",
        *,
        split: str | None = None,
        images: Sequence[str] | PathLike | None = None,
        report: PathLike | None = None,
        **options: Any,
    ) -> Evaluation:
        """Scores a split, or images listed by name or in a file. `report` is a folder."""
        if report is None:
            return self.sweep([{}], method, split=split, images=images, **options)[0]
        from superdb.evaluation.report import report_path, write_report

        page = report_path(Path(report))
        evaluation = self.evaluate(method, split=split, images=images, **options)
        pictures = partial(scoring.truth_and_result, self._database, Method.of(method, options))
        write_report(evaluation, page, pictures)
        return evaluation

    def sweep(
        self,
        variations: Sequence[Settings],
        method: str = "exemplar",
        *,
        split: str | None = None,
        images: Sequence[str] | PathLike | None = None,
        **options: Any,
    ) -> list[Evaluation]:
        """`evaluate` under each of several settings, for the price of one search."""
        names = (
            datasets.read_name_list(Path(images))
            if isinstance(images, str | os.PathLike)
            else images
        )
        chosen = Method.of(method, options)
        return scoring.evaluate(self._database, self._workers, chosen, split, names, variations)

    def tune(
        self,
        method: str = "exemplar",
        *,
        metric: str = "mean_iou",
        limit: int = 300,
        **options: Any,
    ) -> tuning.Tuning:
        """Chooses the method's constants on up to `limit` training images, and stores them."""
        return tuning.tune(self._database, self._workers, Method.of(method, options), metric, limit)

    def audit(self, limit: int = 200) -> list[Suspect]:
        """The stored regions whose labels the rest of the collection contradicts most."""
        from superdb.methods.auditing import audit

        return audit(self._database, self._workers, limit)

    def suggest(self, paths: Sequence[PathLike] | PathLike, count: int = 20) -> "list[Suggestion]":
        """The unlabelled photos that would teach the collection most, best first."""
        from superdb.methods.suggesting import suggest

        return suggest(self._database, self._workers.local(), self.find_images(paths), count)

    # Looking inside

    def info(self) -> dict[str, Any]:
        with self._database.connection() as connection:
            return {
                "images": images.count_by_split(connection),
                "classes": list(classes.names(connection).values()),
                "builds": {
                    build.name: builds.summary(connection, build)
                    for build in builds.every(connection)
                    if build.active
                },
                "format": schema.HEAD,
            }

    @property
    def classes(self) -> dict[int, str]:
        """Names by id."""
        return parsing.legend(self._database)[0]

    @property
    def colours(self) -> dict[int, tuple[int, int, int]]:
        """RGB by class id."""
        return parsing.legend(self._database)[1]

    def image(self, name: str) -> images.StoredImage:
        """A stored image's upright `pixels`, current `mask` and `split`."""
        with self._database.connection() as connection:
            return images.load(connection, *images.resolve(connection, [name]))

    def sql(
        self,
        query: str,
        parameters: Sequence[Any] | Mapping[str, Any] | None = None,
        *,
        write: bool = False,
    ) -> queries.Rows:
        """A list of dicts. `%s` in the query takes a parameter. Read-only unless `write`."""
        return queries.run(self._database, query, parameters, write)

    def backup(self, path: PathLike, *, overwrite: bool = False) -> None:
        from superdb.store.backup import write_backup

        write_backup(self._database, Path(path), overwrite)

    def restore(self, path: PathLike, *, replace: bool = False) -> None:
        """Loads a backup. A database that holds a collection is refused unless `replace`."""
        from superdb.store.backup import restore_backup

        restore_backup(self._database, Path(path), replace)


def _release(database: Database, server: Server | None) -> None:
    database.close()
    if server:
        server.leave()


def _path(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path).expanduser()


def _pixels_of(image: Photo) -> np.ndarray:
    if isinstance(image, bytes):
        return decode_image(image, "The image")
    if isinstance(image, str | os.PathLike):
        return decode_image(read_file(Path(image)), os.fspath(image))
    return as_rgb(image)


def _file_of(image: Photo, name: str | None) -> tuple[str, bytes]:
    if isinstance(image, str | os.PathLike):
        return name or Path(image).stem, read_file(Path(image))
    if not name:
        raise SuperdbError("An image that is not a file needs a name.")
    return name, image if isinstance(image, bytes) else encode_image(
        Image.fromarray(as_rgb(image)), "PNG"
    )
