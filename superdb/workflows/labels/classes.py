"""Lists and changes the classes. Each change returns a sentence that says what it did."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from shlex import quote

import numpy as np

from superdb.core.errors import SuperdbError
from superdb.core.limits import UNLABELLED
from superdb.core.workers import Workers
from superdb.outputs.colours import default_colour
from superdb.store import classes, locks, masks, saved_parses
from superdb.store.classes import Directory
from superdb.store.database import Connection, Database
from superdb.workflows import build
from superdb.workflows.labels import revisions

log = logging.getLogger("superdb")


def legend(database: Database) -> tuple[dict[int, str], dict[int, classes.Colour]]:
    with database.connection() as connection:
        listing = classes.listing(connection)
    names = {id: name for id, name, _ in listing}
    return names, {id: colour or default_colour(id) for id, _, colour in listing}


def add(database: Database, name: str) -> int:
    class_id, note = find_or_make(database, name)
    if note:
        log.warning("%s", note)
    return class_id


def find_or_make(database: Database, name: str) -> tuple[int, str | None]:
    """The class's id, and what was done if that is more than making or finding it."""
    with locks.writing(database), database.transaction() as connection:
        return _find_or_make(connection, classes.checked(name))


def _find_or_make(connection: Connection, name: str) -> tuple[int, str | None]:
    known = Directory(connection)
    if (class_id := known.current(name)) is not None:
        found = known.live[class_id]
        return class_id, None if found == name else f"{name} is the class {found}."
    former = known.former(name)
    gone = None if former is None else known.retired.get(former)
    if gone and classes.folded(gone.name) == classes.folded(name):
        classes.revive(connection, gone.id)
        classes.rename(connection, gone.id, name)
        classes.mark_lacking(connection, gone.id, True)
        return gone.id, (
            f"{name} had been {known.fate(gone)}. It is a class again, with no pixels. "
            f"To give it back those that it had: superdb classes restore {quote(name)}"
        )
    return classes.create(connection, name), _note_on_reuse(known, name)


def rename(database: Database, old: str, new: str) -> str:
    new = classes.checked(new)
    with locks.writing(database), database.transaction() as connection:
        known = Directory(connection)
        class_id = known.require(old)
        if known.current(new) not in (None, class_id):
            raise SuperdbError(
                f"{new} is a class already. Join the two with `superdb classes merge`."
            )
        classes.rename(connection, class_id, new)
    note = known.former(new) != class_id and _note_on_reuse(known, new)
    return f"Renamed {known.live[class_id]} to {new}." + (f" {note}" if note else "")


def _note_on_reuse(known: Directory, name: str) -> str | None:
    if (former := known.former(name)) is None:
        return None
    gone = known.retired.get(former)
    other = f"the one that was {known.fate(gone)}" if gone else f"{known.live[former]}"
    return (
        f"{name} is now another class than {other}, which had this name. "
        "Files that were ingested before keep their meaning."
    )


def recolour(database: Database, name: str, colour: str | Sequence[int]) -> None:
    try:
        is_hex = isinstance(colour, str) and re.fullmatch("#?[0-9a-fA-F]{6}", colour)
        red, green, blue = bytes.fromhex(is_hex[0][-6:]) if is_hex else bytes(list(colour))  # type: ignore[arg-type]
    except TypeError, ValueError:
        raise SuperdbError(
            f"{colour!r} is not a colour. Give #rrggbb, or three numbers from 0 to 255."
        ) from None
    with locks.writing(database), database.transaction() as connection:
        classes.recolour(connection, Directory(connection).require(name), (red, green, blue))


def retire(database: Database, workers: Workers, name: str, successor: str | None) -> str:
    """Merges a class into its successor. With none, its pixels become unlabelled."""
    with build.change(database, workers) as change:
        connection = change.open_connection
        known = Directory(connection)
        class_id = known.require(name)
        heir = None if successor is None else known.require(successor)
        if heir == class_id:
            raise SuperdbError(f"{name} and {successor} are one class already.")
        name = known.live[class_id]
        into = "" if heir is None else f" into {known.live[heir]}"
        origin = f"merge of {name}{into}" if into else f"deletion of {name}"
        holders = masks.images_with(connection, class_id)
        for image_id in holders:
            mask = masks.load(connection, image_id)
            if class_id not in mask.labels:  # it has followed a copy of its photo
                continue
            labels = mask.labels.copy()
            labels[labels == class_id] = UNLABELLED if heir is None else heir
            revisions.store(
                connection, image_id, replace(mask, labels=labels), origin, mask.revision
            )
        classes.lock(connection, class_id)
        saved_parses.reassign(connection, class_id, heir)
        classes.retire(connection, class_id, heir)
        change.retires_a_class = True
    return (
        f"{'Merged' if into else 'Deleted'} {name}{into}. Masks changed: {len(holders)}. "
        f"To undo it: superdb classes restore {quote(name)}"
    )


def restore(database: Database, workers: Workers, name: str) -> str:
    """Undoes a merge or a deletion, except where someone has labelled the pixels since."""
    with build.change(database, workers) as change:
        connection = change.open_connection
        known = Directory(connection)
        was_made_again = known.current(name) in classes.lacking_pixels(connection)
        if (gone := known.gone(name)) and not was_made_again:
            class_id, name = gone.id, classes.revive(connection, gone.id)
        else:
            class_id = known.require(name)
        classes.mark_lacking(connection, class_id, False)
        succession, changed = classes.succession(connection), 0
        for image_id in masks.images_not_as_drawn(connection):
            mask = masks.load(connection, image_id)
            lost = (succession[mask.drawn] == class_id) & (mask.labels != class_id)
            if lost.any():
                whole = replace(mask, labels=np.where(lost, np.uint16(class_id), mask.labels))
                revisions.store(connection, image_id, whole, f"return of {name}", mask.revision)
                changed += 1
        if not (changed or gone or was_made_again):
            raise SuperdbError(f"{name} is a class, and no merge or deletion took its pixels.")
    return f"Restored {name}. Masks changed: {changed}."
