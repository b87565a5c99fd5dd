"""Adds, corrects, shows, reverts and removes single images."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from shlex import quote

import numpy as np

from superdb.core.annotation import Annotation
from superdb.core.errors import ConflictError, SuperdbError
from superdb.core.limits import UNLABELLED
from superdb.core.raster import Raster
from superdb.core.workers import Workers
from superdb.formats.images.opening import ImageLike, as_file, open_raster
from superdb.formats.images.pieces import Piece
from superdb.objects import measurements
from superdb.objects.measurements import Measurements
from superdb.store import classes, drawings, guesses, images, locks, masks, sources
from superdb.store.database import Connection, Database
from superdb.store.masks import Mask
from superdb.vision.differences import Difference
from superdb.workflows import build
from superdb.workflows.labels import revisions
from superdb.workflows.labels.revisions import Proposal

log = logging.getLogger("superdb")


@dataclass(frozen=True)
class Revision:
    """One state of a stored image's mask."""

    number: int
    origin: str  # the file it came from, or what made it in superdb
    created_at: datetime
    previous: int | None  # the revision that it replaced
    pixels_changed: int  # against that one


@dataclass(frozen=True)
class Removal:
    """What goes with one name."""

    name: str
    revisions: int  # 0 for a photo that was only parsed
    unfiled: int  # those made in superdb, which no file holds

    def __str__(self) -> str:
        if not self.revisions:
            return f"{self.name}: its saved parse"
        count = "1 revision" if self.revisions == 1 else f"{self.revisions} revisions"
        only_here = f" ({self.unfiled} made in superdb and kept nowhere else)" * bool(self.unfiled)
        return f"{self.name}: the stored image, {count} of its mask{only_here}, any saved parse"


def load(database: Database, name: str, revision: int | None = None) -> images.StoredImage:
    with database.connection() as connection:
        return images.load(connection, images.resolve_one(connection, name), revision)


def measure(database: Database, name: str, pixel_size: str | None, lengths: bool) -> Measurements:
    image = load(database, name)
    return measurements.measure(
        image.annotation, image.raster.sized(pixel_size), image=name, lengths=lengths
    )


def find(database: Database, image: ImageLike) -> str | None:
    """`stem#id` of the stored image with these pixels."""
    source = image if isinstance(image, Raster | np.ndarray) else as_file(image, "The image")[1]
    with database.connection() as connection:
        image_id = images.find_file(connection, source) if isinstance(source, bytes) else None
        image_id = image_id or images.find(connection, open_raster(source).digest)
        return f"{images.name_of(connection, image_id)}#{image_id}" if image_id else None


def add(
    database: Database,
    workers: Workers,
    image: ImageLike,
    mask: np.ndarray,
    name: str | None,
    origin: str,
    objects: np.ndarray | None = None,
    base: int | None = None,
    piece: Piece | None = None,
) -> str:
    name, data = as_file(image, name)
    raster = open_raster(data, name)
    new = images.describe(name, data, raster, piece=piece)
    with build.change(database, workers) as change:
        connection = change.open_connection
        given = _checked(connection, mask, objects, raster.shape, origin)
        image_id = images.find(connection, new.pixel_sha256, new.name)
        if image_id is None:
            if base:
                raise SuperdbError(f"The image {name} was removed, so nothing was saved.")
            _refuse_deleted_classes(connection, given.labels)
            image_id = images.insert(connection, new)
            first = Mask(classes.succession(connection)[given.labels], given.labels, given.objects)
            revisions.store(connection, image_id, first, origin, None, raster)
        else:
            if (known_as := images.name_of(connection, image_id)) != new.name:
                log.warning("%s is the same photo as %s, and is stored as that.", name, known_as)
                base = base or 0  # its labels were made without sight of the stored ones
            _save(connection, image_id, given, base, raster)
        stored_name = images.names(connection, [image_id])[image_id]
    return stored_name


def relabel(
    database: Database,
    workers: Workers,
    name: str,
    mask: np.ndarray,
    origin: str,
    objects: np.ndarray | None = None,
    base: int | None = None,
) -> int:
    with build.change(database, workers) as change:
        connection = change.open_connection
        image = images.load(connection, images.resolve_one(connection, name))
        given = _checked(connection, mask, objects, image.mask.shape, origin)
        revision = _save(connection, image.id, given, base, image.raster)
    return revision


def _save(
    connection: Connection, image_id: int, given: Annotation, base: int | None, raster: Raster
) -> int:
    stored, succession = masks.load(connection, image_id), classes.succession(connection)
    if base is None or base == stored.revision:
        known = stored
    else:
        known = masks.load(connection, image_id, base) if base else Mask.blank(stored.labels.shape)
    edit = Difference.between(
        Annotation(succession[known.labels], objects=known.annotation.objects),
        Annotation(succession[given.labels], objects=given.objects),
    )
    proposal = Proposal(given, edit, known, classes.background(connection))
    if (collisions := proposal.collisions(stored, succession)).any():
        name = images.names(connection, [image_id])[image_id]
        raise ConflictError(
            f"{name} has other labels on {revisions.describe_area(collisions)}, which yours were "
            f"not based on, so nothing was saved. Open {name} (revision {stored.revision}) and "
            "correct that."
        )
    _refuse_deleted_classes(connection, given.labels[given.labels != known.labels])
    mask = proposal.applied(stored, succession)
    if not revisions.differs(stored, mask):
        return stored.revision
    return revisions.store(connection, image_id, mask, given.origin, stored.revision, raster)


def _refuse_deleted_classes(connection: Connection, labels: np.ndarray) -> None:
    """A merged class's labels go to its successor. A deleted one's would be lost from view."""
    if labels.size:
        heirs = classes.successors(connection)
        used = masks.pixels_by_class(labels)
        classes.hold(connection, [id for id in used if heirs.get(id, UNLABELLED) == UNLABELLED])


def history(database: Database, name: str) -> list[Revision]:
    with database.connection() as connection:
        image_id = images.resolve_one(connection, name)
        found, recent = [], dict[int, np.ndarray]()
        for number, origin, created_at, previous in masks.revisions(connection, image_id):
            labels = masks.load(connection, image_id, number).labels
            changed = int((labels != recent.get(previous or 0, UNLABELLED)).sum())
            found.append(Revision(number, origin, created_at, previous, changed))
            # A revision replaces the last one, or the one before if the last was set aside.
            recent = {key: recent[key] for key in recent if key == number - 1} | {number: labels}
    return found


def revert(
    database: Database, workers: Workers, name: str, to: int | None, base: int | None = None
) -> str:
    """Stores an earlier revision again, as the newest."""
    with build.change(database, workers) as change:
        connection = change.open_connection
        image_id = images.resolve_one(connection, name)
        current, *_, previous = masks.revisions(connection, image_id)[-1]
        if base not in (None, current):
            raise ConflictError(f"{name} has changed since revision {base}. Look at it again.")
        if to is None and (to := previous) is None:
            raise SuperdbError(f"{name} has only its first mask. There is nothing to revert.")
        mask = masks.load(connection, image_id, to)
        if to == current:
            return f"{name} is at revision {to} already."
        sentences = [f"{name} has the mask of revision {to} again, as revision {current + 1}."]
        known = classes.Directory(connection)
        for class_id in sorted(masks.pixels_by_class(mask.labels).keys() & known.retired):
            gone = known.retired[class_id]
            sentences.append(
                f"The class {gone.name} stays {known.fate(gone)}. "
                f"To undo that: superdb classes restore {quote(gone.name)}"
            )
        mask = replace(mask, labels=classes.succession(connection)[mask.labels])
        revisions.store(connection, image_id, mask, f"revert to revision {to}", current)
    return "\n".join(sentences)


def set_split(database: Database, workers: Workers, names: Sequence[str], split: str) -> None:
    split = images.checked_split(split)
    with build.change(database, workers) as change:
        for image_id in images.resolve(change.open_connection, names):
            images.move(change.open_connection, image_id, split)


def remove(
    database: Database, names: Sequence[str], workers: Workers, dry_run: bool
) -> list[Removal]:
    if dry_run:
        with database.connection() as connection:
            return _doomed(connection, names)[2]
    with locks.writing(database):
        with build.changing(database, workers) as change:
            image_ids, parsed, removals = _doomed(change.open_connection, names)
            guesses.forget(change.open_connection, image_ids, parsed)
            images.remove(change.open_connection, image_ids, parsed)
        build.tidy(database)
        build.update(database, workers)
    return removals


def _doomed(
    connection: Connection, names: Sequence[str]
) -> tuple[list[int], list[str], list[Removal]]:
    """Image ids, the names that only a saved parse has, and what goes with each."""
    parsed = images.only_parsed(connection, names)
    stored = [name for name in names if name not in parsed or sources.named(connection, name)]
    ids = images.resolve(connection, stored, second_names=False)
    removals = [
        Removal(
            name,
            len(masks.revisions(connection, image_id)),
            drawings.count_unfiled_revisions(connection, image_id),
        )
        for image_id, name in images.names(connection, ids).items()
    ]
    return ids, parsed, removals + [Removal(name, 0, 0) for name in parsed]


def _checked(
    connection: Connection,
    mask: np.ndarray,
    objects: np.ndarray | None,
    shape: tuple[int, ...],
    origin: str,
) -> Annotation:
    mask = np.asarray(mask)
    if mask.shape != shape or mask.dtype.kind not in "biu" or int(mask.max()) > UNLABELLED:
        raise SuperdbError(
            f"The mask is {mask.dtype} of shape {mask.shape}. "
            f"It must hold class ids in the upright image's shape, {shape}."
        )
    labels = np.where(mask < 0, np.uint16(UNLABELLED), mask.astype(np.uint16))
    classes.hold(connection, masks.pixels_by_class(labels).keys() - classes.successors(connection))
    if objects is not None:
        objects = np.asarray(objects)
        fits = objects.shape == shape and objects.dtype.kind in "biu"
        if not (fits and 0 <= int(objects.min()) <= int(objects.max()) < 2**31):
            raise SuperdbError(
                f"The objects are {objects.dtype} of shape {objects.shape}. They must have the "
                f"mask's shape, with a positive number for each object and 0 elsewhere."
            )
        objects = np.where(labels == UNLABELLED, 0, objects.astype(np.int32))
    return Annotation(labels, objects=objects, origin=origin)
