"""The public API. Commands and the web page do everything through a `Collection`."""

from collections.abc import Callable, Mapping, MutableMapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from PIL import Image

from superdb import formats
from superdb.core.workers import Workers
from superdb.evaluation.metrics import Evaluation
from superdb.formats.images.opening import ImageLike, PathLike
from superdb.methods.registry import Method
from superdb.objects.measurements import Measurements
from superdb.outputs.parse import Parse
from superdb.page.catalogue import Catalogue
from superdb.segmenter.parser import Opener, Parser
from superdb.store import queries, saved_parses
from superdb.store.images import StoredImage
from superdb.store.session import Session
from superdb.workflows import build, upgrade
from superdb.workflows.ingest import storing
from superdb.workflows.ingest.options import IngestJob
from superdb.workflows.ingest.report import IngestReport
from superdb.workflows.labels import classes as class_changes
from superdb.workflows.labels import images as image_changes
from superdb.workflows.labels.images import Removal, Revision
from superdb.workflows.parsing import explain, painted, segmenters
from superdb.workflows.parsing.explain import Explanation
from superdb.workflows.review import contact_sheets, evaluate, info, suspects, tune
from superdb.workflows.review.suspects import Suspect
from superdb.workflows.review.tune import Tuning

if TYPE_CHECKING:  # these import the encoder, which `info` and `sql` have no use for
    from superdb.page.canvas import Canvas
    from superdb.workflows.review.suggest import Suggestion


class Collection(Parser):
    """Labelled images and their builds. It is thread-safe; open one with `superdb.open`.

    Notes
    -----
    An *image* argument is a path, a file's bytes, a PIL image, or an array of shape (H, W) or
    (H, W, bands). Shapes and points are in pixels of the upright image, from its top left.

    A *mask* is an (H, W) integer array of class ids. Pixels of `superdb.UNLABELLED`, or below 0,
    are unlabelled.

    A stored image's *name* is its file's stem, or `stem#id` where several share one.

    Wherever a call takes `method` ("exemplar", "local", "mrf", "crf" or "hsn"), it also takes
    `superpixels` (a build such as "graph"), `tuned=False` to ignore what `tune` chose, and any of
    the method's settings by name.

    A mistake that the caller can mend raises `SuperdbError`, which names the cause and the remedy.
    """

    def __init__(
        self,
        db: PathLike | None,
        create: bool,
        scheduler: str | None,
        progress: bool,
        port: int | None,
    ) -> None:
        self._session = Session(db, create, port)
        self._database = self._session.database
        self._workers = Workers(scheduler, progress)
        try:
            upgrade.finish(self._database, self._workers.local())
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Ends the connections, and stops the embedded server if no one else uses it."""
        self._session.close()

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
        return self._session.keep_running(keep)

    def psql_command(self) -> tuple[list[str], dict[str, str]]:
        """Arguments and environment. Any password is in the latter, which others can't read."""
        return self._database.psql_command()

    # Changing the collection

    def ingest(
        self,
        path: PathLike | None = None,
        *,
        split: str | None = None,
        classes: PathLike | None = None,
        class_ids: bool = False,
        ignore: Sequence[str | int] | str | int = (),
        background: bool = False,
        objects: str | None = None,
        bands: Sequence[int] | str | None = None,
        pages: str | None = None,
        images: PathLike | None = None,
        masks: PathLike | None = None,
        forget_options: bool = False,
        edited_only: bool = True,
        accept: Sequence[str] | str = (),
        builds: Sequence[str] | str = (),
        encoder: str | None = None,
        detail: int | None = None,
        magnification: str | None = None,
        on_stored: Callable[[IngestReport], object] = lambda _: None,
        dataset: formats.Dataset | None = None,
    ) -> IngestReport:
        """Stores a folder's labelled images and adds them to every build.

        Of a file that was read before, only what has changed in it is applied. The options from
        `split` to `masks` are remembered for the path.

        Parameters
        ----------
        path : path
            A folder, a zip or an annotation file.
        split : str, optional
            Default: the layout's, else "train".
        classes : path, optional
            A class list, as text or CSV.
        class_ids : bool
            The masks' bare numbers are this collection's class ids.
        ignore : list
            Mask values, class names and "#rrggbb" colours that count as unlabelled.
        background : bool
            What is not painted is a class, even if the labels look like strokes or samples.
        objects : str, optional
            Masks number single objects, all of this class; 0 is "background".
        bands : list of int, optional
            The bands to use, counted from 1. Default: all.
        pages : {"bands", "slices"}, optional
            What a TIFF's pages are, where the file doesn't say.
        images, masks : path, optional
            Where these are, if the layout is not recognised.
        forget_options : bool
            Drops the remembered options.
        edited_only : bool
            Leaves out superdb's own guesses that no one has edited.
        accept : list of str
            Images whose files are taken whole, even if they are guesses.
        builds, encoder, detail, magnification
            The builds to make, as for `build`. Default: "exemplars" and "slico100".
        on_stored : callable
            Gets the report once the images are stored. A large ingest's builds come after that.
        dataset : Dataset, optional
            What `superdb.formats.read_dataset` gave for these arguments, to spare a second scan.

        Returns
        -------
        IngestReport
            Counts images `added`, `updated`, `unchanged` and `left_out`. Bad files are skipped and
            named in `problems`. `conflicts` names files that collide with stored labels.

        Raises
        ------
        SuperdbError
            If the layout isn't recognised, or what the masks mean is only a guess.

        Examples
        --------
        >>> report = db.ingest("labelled", ignore="sky")
        """
        wanted = build.plan(
            [builds] if isinstance(builds, str) else builds,
            encoder=encoder,
            detail=detail,
            magnification=magnification,
        )
        options = {"split": split, "classes": classes, "class_ids": class_ids, "ignore": ignore}
        options |= {"background": background, "objects": objects, "bands": bands, "pages": pages}
        job = IngestJob.of(path, options | {"images": images, "masks": masks}, forget_options)
        accepted = [accept] if isinstance(accept, str) else accept
        return storing.ingest(
            self._database, self._workers, job, dataset, edited_only, accepted, wanted, on_stored
        )

    def add(
        self,
        image: ImageLike,
        mask: np.ndarray,
        name: str | None = None,
        origin: str = "added in superdb",
        *,
        objects: np.ndarray | None = None,
        base: int | None = None,
    ) -> str:
        """Stores one image with its mask, or corrects it. The next parse learns from it.

        Parameters
        ----------
        name : str, optional
            Default: the file's stem.
        origin, objects, base
            As for `relabel`. A `base` of 0 says that the image is believed to be new.

        Returns
        -------
        str
            Its stored name, which is another if the same photo was stored under that.

        Raises
        ------
        ConflictError
            If the photo is stored under another name, with labels that differ from these.
        """
        return image_changes.add(
            self._database, self._workers, image, mask, name, origin, objects, base
        )

    def relabel(
        self,
        name: str,
        mask: np.ndarray,
        origin: str = "corrected in superdb",
        *,
        objects: np.ndarray | None = None,
        base: int | None = None,
    ) -> int:
        """Gives a stored image a new mask. Ingesting its files again won't undo this.

        Parameters
        ----------
        origin : str
            What `history` shows for it.
        objects : (H, W) int array, optional
            A number for each object, and 0 elsewhere. Default: pixels that keep their class keep
            their number.
        base : int, optional
            The revision that `mask` was drawn over. Only what differs from it is applied, so newer
            labels elsewhere stay. Default: the current one.

        Returns
        -------
        int
            The current revision.

        Raises
        ------
        ConflictError
            If the same pixels were given another class since `base`. Nothing is stored.

        Examples
        --------
        >>> image = db.image("first")
        >>> image.mask[:10] = db.add_class("sky")
        >>> revision = db.relabel("first", image.mask, base=image.revision)
        """
        return image_changes.relabel(
            self._database, self._workers, name, mask, origin, objects, base
        )

    def history(self, name: str) -> list[Revision]:
        """Lists a mask's revisions, oldest first.

        Each has its `number`, `origin`, `created_at` and `pixels_changed`.
        """
        return image_changes.history(self._database, name)

    def revert(self, name: str, to: int | None = None, *, base: int | None = None) -> str:
        """Stores an earlier revision of a mask again, as the newest, and says what it did.

        Parameters
        ----------
        to : int, optional
            Default: the revision that the current one replaced.
        base : int, optional
            Raises `ConflictError` unless this is still the current revision.
        """
        return image_changes.revert(self._database, self._workers, name, to, base)

    def set_split(self, names: Sequence[str] | str, split: str) -> None:
        """Moves images to a split. Only "train" is evidence."""
        listed = [names] if isinstance(names, str) else names
        image_changes.set_split(self._database, self._workers, listed, split)

    def remove(self, *names: str, dry_run: bool = False) -> list[Removal]:
        """Forgets images, their masks' history and their saved parses, and lists what went.

        It can't be undone. With `dry_run` it only lists.
        """
        return image_changes.remove(self._database, names, self._workers, dry_run)

    def build(
        self,
        name: str,
        *,
        encoder: str | None = None,
        detail: int | None = None,
        magnification: str | None = None,
    ) -> None:
        """Makes a build, or makes it again. The old one answers until the new one is complete.

        Parameters
        ----------
        name : str
            "exemplars", "hsn", "graph", or "slicoN" such as "slico100".
        encoder : str, optional
            For "exemplars": a model's name, or a folder with its weights.
        detail : int, optional
            For "exemplars": 1 to 6 times the usual patches along each side; 0 is automatic.
        magnification : {"auto", "fixed", "photos"}, optional
            For "exemplars": whether a larger image shows more, or the same in more pixels.

        Raises
        ------
        SuperdbError
            If there is no such build, or no training image.
        """
        build.rebuild(
            self._database,
            self._workers,
            name,
            encoder=encoder,
            detail=detail,
            magnification=magnification,
        )

    def drop_build(self, name: str) -> None:
        """Frees a build's space, and spares later ingests its time. The sources stay."""
        build.drop(self._database, name)

    def add_class(self, name: str) -> int:
        """The id of the class of that name, in any letter case. It is made if there is none."""
        return class_changes.add(self._database, name)

    def rename_class(self, old: str, new: str) -> str:
        """Renames a class, and says what it did. Files that use the old name still find it."""
        return class_changes.rename(self._database, old, new)

    def recolour_class(self, name: str, colour: Sequence[int] | str) -> None:
        """Gives a class a colour: "#rrggbb", or red, green and blue from 0 to 255."""
        class_changes.recolour(self._database, name, colour)

    def merge_classes(self, source: str, target: str) -> str:
        """Relabels `source` as `target`, now and in files ingested later, and says what it did."""
        return class_changes.retire(self._database, self._workers, source, target)

    def delete_class(self, name: str) -> str:
        """Makes a class's pixels unlabelled, now and in later ingests, and says what it did."""
        return class_changes.retire(self._database, self._workers, name, None)

    def restore_class(self, name: str) -> str:
        """Undoes a class's merge or deletion, and says what it did. Later labels stay."""
        return class_changes.restore(self._database, self._workers, name)

    # Labelling photos

    def _opener(self, method: Method, saves: bool) -> Opener:
        return partial(segmenters.current, self._database, method)

    def _finished(self, result: Parse) -> Parse:
        return painted.with_painted_labels(self._database, result)

    def _save(self, result: Parse, file: Path | None) -> None:
        with self._database.transaction() as connection:
            saved_parses.save(connection, result, file)

    def export(self, path: PathLike, *, overwrite: bool = False) -> str:
        """Writes the segmenter as one file, for `superdb.load`, and returns its hash.

        Raises
        ------
        SuperdbError
            If the file exists, unless `overwrite`, or if nothing is labelled.
        """
        return segmenters.export(self._database, Path(path), overwrite)

    def explain(
        self,
        image: ImageLike,
        x: int,
        y: int,
        method: str = "exemplar",
        *,
        plane: int = 0,
        **options: Any,
    ) -> Explanation:
        """Tells why a point got its label.

        Parameters
        ----------
        image : image
            Of a large one, only a window around the point is read.
        x, y : int
            The point's column and row.
        plane : int
            Which slice of a stack, counted from 0 through all of its axes.

        Returns
        -------
        Explanation
            The `label`, each class's `scores` with the label's first, and the stored `regions` that
            were retrieved, weightiest first. A region's box is left, top, width and height. Where a
            later step follows, `region_scores` are those of the regions alone, `overruled` says if
            that step chose another class, and `pixels` are the stored ones most like the point.

        Raises
        ------
        SuperdbError
            If the point is outside the image, or the image has no data there.

        Examples
        --------
        >>> why = db.explain("photos/first.jpg", x=20, y=12)
        >>> sheet = db.contact_sheet(why)
        """
        return explain.explain(self._database, Method.of(method, options), image, x, y, plane)

    def contact_sheet(
        self, findings: Explanation | Sequence[Suspect], count: int = 14
    ) -> Image.Image:
        """A picture of the first regions of an explanation or an audit."""
        return contact_sheets.draw(self._database, findings, count)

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
        """Scores stored images against their masks. Nothing of an image's source is its evidence.

        Parameters
        ----------
        split : str, optional
            Default: "test", else "val", else each training image against the others.
        images : list of str, or path, optional
            The names to score, or a file that lists them, in place of a split.
        report : path, optional
            A folder for `report.html`.

        Returns
        -------
        Evaluation
            `pixel_accuracy`, `class_accuracy` and `mean_iou` run from 0 to 1, over labelled pixels.

        Raises
        ------
        SuperdbError
            If none of the images has a labelled pixel.

        Examples
        --------
        >>> iou = db.evaluate(split="train").mean_iou
        """
        return evaluate.evaluate(
            self._database, self._workers, Method.of(method, options), split, images, report
        )

    def sweep(
        self,
        variations: Sequence[Mapping[str, Any]],
        method: str = "exemplar",
        *,
        split: str | None = None,
        images: Sequence[str] | PathLike | None = None,
        **options: Any,
    ) -> list[Evaluation]:
        """Runs `evaluate` under each of several settings. Those that search alike share one search.

        Parameters
        ----------
        variations : list of dict
            Each holds settings of the method, by name.

        Returns
        -------
        list of Evaluation
            One for each variation.

        Raises
        ------
        SuperdbError
            If the method has no such setting.

        Examples
        --------
        >>> plain, leaning = db.sweep([{"alpha": 0}, {"alpha": 0.6}])
        """
        return evaluate.sweep(
            self._database, self._workers, Method.of(method, options), split, images, variations
        )

    def tune(
        self,
        method: str = "exemplar",
        *,
        metric: str = "mean_iou",
        limit: int = 300,
        **options: Any,
    ) -> Tuning:
        """Chooses the method's settings on training images, and stores them with its build.

        Parameters
        ----------
        metric : str
            "mean_iou", "pixel_accuracy", "class_accuracy", or "both" for the last two together.
        limit : int
            The most images to try. Each is left out of its own evidence.

        Returns
        -------
        Tuning
            The chosen `settings`, empty if none beat the defaults, and the scores `before` and
            `after`, from 0 to 1.

        Raises
        ------
        SuperdbError
            If there are fewer than two training images.
        """
        return tune.tune(self._database, self._workers, Method.of(method, options), metric, limit)

    def audit(self, limit: int = 200) -> list[Suspect]:
        """Finds the stored regions whose labels the rest of the collection contradicts most.

        Returns
        -------
        list of Suspect
            At most `limit`, worst first, without those that were dismissed. `score` runs from 0.1
            to 1, `area` is a share of the image, and `box` is left, top, width and height.
            `pixels` is a boolean array over the box that marks exactly what is in doubt.

        Examples
        --------
        >>> for suspect in db.audit(5):
        ...     print(suspect.image, suspect.label, suspect.suggested)
        """
        from superdb.workflows.review import audit

        return audit.audit(self._database, self._workers, limit)

    def fix(self, suspect: Suspect) -> int:
        """Gives exactly the pixels of an audit's finding its suggested class. `revert` undoes it.

        Returns
        -------
        int
            The mask's new revision.

        Raises
        ------
        ConflictError
            If those pixels, their image or the two classes have changed since the audit.
        """
        return suspects.fix(self._database, self._workers, suspect)

    def dismiss(self, suspect: Suspect, undo: bool = False) -> None:
        """Upholds the label of an audit's finding, so that no later audit lists it."""
        suspects.dismiss(self._database, suspect, undo)

    def is_current(self, suspect: Suspect) -> bool:
        """Whether an audit's finding can still be fixed, and has not been dismissed."""
        return suspects.is_current(self._database, suspect)

    def suggest(
        self,
        paths: Sequence[PathLike] | PathLike,
        count: int = 20,
        cache: MutableMapping[Any, Any] | None = None,
    ) -> list[Suggestion]:
        """Chooses the unlabelled images that would teach the collection most, without near repeats.

        Unfamiliar images come first or, in an empty collection, the most typical ones.

        Parameters
        ----------
        cache : dict, optional
            Pass the same one again, and files that it has seen are not encoded again.

        Returns
        -------
        list of Suggestion
            At most `count`, best first. `novelty` is a cosine distance from what is stored.

        Raises
        ------
        SuperdbError
            If none of the files is a readable image.
        """
        files = self.find_images(paths)
        from superdb.workflows.review import suggest

        return suggest.suggest(self._database, self._workers.local(), files, count, cache)

    # Looking inside

    def info(self) -> dict[str, Any]:
        """Describes the collection.

        Returns
        -------
        dict
            `images` counts by split, `classes` lists names, `builds` gives each build's images,
            bytes, parameters and tuned settings, and `format` is the database's.
        """
        return info.info(self._database)

    @property
    def classes(self) -> dict[int, str]:
        """Names by id."""
        return class_changes.legend(self._database)[0]

    @property
    def colours(self) -> dict[int, tuple[int, int, int]]:
        """RGB by class id."""
        return class_changes.legend(self._database)[1]

    def image(self, name: str, revision: int | None = None) -> StoredImage:
        """A stored image's upright `pixels`, its `split`, and its `mask` at a `revision`.

        By default that is the current one. `annotation.objects` numbers its objects, or is None.
        """
        return image_changes.load(self._database, name, revision)

    def find(self, image: ImageLike) -> str | None:
        """`stem#id` of the stored image that has the same pixels, under whatever name, or None."""
        return image_changes.find(self._database, image)

    def measure(
        self, name: str, *, pixel_size: str | None = None, lengths: bool = False
    ) -> Measurements:
        """Measures the objects of a stored image's mask. A parse has a `measure` of its own.

        Parameters
        ----------
        name : str
        pixel_size : str, optional
            A pixel's side, such as "0.65 um". Default: the file's own scale, else pixels.
        lengths : bool, default False
            Also measure each object's centre line: its length, width, branch points and ends.

        Returns
        -------
        Measurements
            `objects` has a row for each object and `areas` one for each class. Where the mask
            tells no objects apart, they are its connected regions, other than the background's.

        Examples
        --------
        >>> table = pandas.DataFrame(db.measure("cells-01").objects)
        """
        return image_changes.measure(self._database, name, pixel_size, lengths)

    def sql(
        self,
        query: str,
        parameters: Sequence[Any] | Mapping[str, Any] | None = None,
        *,
        write: bool = False,
    ) -> queries.Rows:
        """Runs one SQL statement.

        Parameters
        ----------
        query : str
            `%s` or `%(name)s` in it takes a parameter.
        parameters : sequence or mapping, optional
        write : bool
            Allows changes. Without it the statement can only read.

        Returns
        -------
        list of dict
            One for each row, ready for `pandas.DataFrame`.

        Raises
        ------
        SuperdbError
            With PostgreSQL's message, if the statement fails.

        Examples
        --------
        >>> rows = db.sql("SELECT image FROM image_labels WHERE label = %s", ["sky"])
        """
        return queries.run(self._database, query, parameters, write)

    def backup(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Writes the whole collection to one file, which appears only once it is complete.

        Raises
        ------
        SuperdbError
            If the file exists, unless `overwrite`.
        """
        from superdb.store.backup import write_backup

        write_backup(self._database, Path(path), overwrite)

    def restore(self, path: PathLike, *, replace: bool = False) -> None:
        """Loads a backup of this or an earlier release: all of it, or nothing.

        Raises
        ------
        SuperdbError
            If the file is damaged, or the database holds a collection and `replace` is false.
        """
        upgrade.restore(self._database, self._workers.local(), Path(path), replace)

    # For the page

    def catalogue(self) -> Catalogue:
        """The listings that the page shows. They may change from one release to the next."""
        return Catalogue(self._database)

    def canvas(self, source: Path | bytes | int, file_name: str) -> Canvas:
        """A file, its bytes or a stored image's id, opened for the page to label."""
        from superdb.page.canvas import Canvas

        return Canvas(self._database, self._workers.local(), source, file_name)
