"""The audit's findings, and what a person can do with one: fix it or dismiss it."""

from dataclasses import dataclass, field

import numpy as np

from superdb.core.errors import ConflictError
from superdb.core.limits import UNLABELLED
from superdb.core.workers import Workers
from superdb.store import classes, dismissals, images, masks
from superdb.store.database import Connection, Database
from superdb.store.masks import Mask
from superdb.vision.selections import Selection
from superdb.workflows.labels.images import relabel


@dataclass(frozen=True)
class Suspect:
    """Stored pixels whose label the rest of the collection contradicts."""

    image: str
    label: str
    suggested: str
    score: float  # from 0 to 1
    area: float  # share of the image
    box: tuple[int, ...]  # x, y, width, height
    id: str  # the same for the same image, label and pixels
    image_id: int
    label_id: int
    suggested_id: int
    revision: int  # of the mask in which it was found
    packed_pixels: str = field(repr=False)

    @property
    def selection(self) -> Selection:
        return Selection(tuple(self.box), self.packed_pixels)

    @property
    def pixels(self) -> np.ndarray:
        """(height, width) bool, over the box: exactly the pixels in doubt."""
        return self.selection.inside


def fix(database: Database, workers: Workers, suspect: Suspect) -> int:
    """Gives exactly the suspect's pixels its suggested class, and returns the mask's revision."""
    with database.connection() as connection:
        mask, suggested = _as_it_stands(connection, suspect)
        name = f"{images.name_of(connection, suspect.image_id)}#{suspect.image_id}"
    labels = mask.labels.copy()
    suspect.selection.paint(labels, suggested)
    return relabel(database, workers, name, labels, "audit", base=mask.revision)


def dismiss(database: Database, suspect: Suspect, undo: bool = False) -> None:
    with database.connection() as connection:
        if undo:
            dismissals.remove(connection, suspect.image_id, suspect.id)
        else:
            dismissals.add(
                connection, suspect.image_id, suspect.id, suspect.label_id, suspect.selection
            )


def is_current(database: Database, suspect: Suspect) -> bool:
    """Whether it can still be fixed, and has not been dismissed."""
    with database.connection() as connection:
        try:
            mask, _ = _as_it_stands(connection, suspect)
        except ConflictError:
            return False
        return not is_dismissed(connection, suspect, mask.labels.shape)


def is_dismissed(connection: Connection, suspect: Suspect, shape: tuple[int, ...]) -> bool:
    """A later audit may outline a region a little differently, so most of its pixels suffice."""
    if not (dismissed := dismissals.of_image(connection, suspect.image_id)):
        return False
    succession, upheld = classes.succession(connection), np.zeros(shape, bool)
    for class_id, selection in dismissed:
        if succession[class_id] == succession[suspect.label_id]:
            selection.paint(upheld, True)
    return bool(suspect.selection.read(upheld).mean() > 0.5)


def _as_it_stands(connection: Connection, suspect: Suspect) -> tuple[Mask, int]:
    """The image's current mask, and the class that the suggested one has become."""
    label, suggested = classes.succession(connection)[[suspect.label_id, suspect.suggested_id]]
    if not images.names(connection, [suspect.image_id]):
        raise _changed(suspect, "It was removed")
    if label == suggested or UNLABELLED in (label, suggested):
        raise _changed(suspect, "One of the two classes was merged or deleted")
    mask = masks.load(connection, suspect.image_id)
    if (suspect.selection.read(mask.labels) != label).any():
        raise _changed(suspect, "Some of these pixels were relabelled")
    return mask, int(suggested)


def _changed(suspect: Suspect, cause: str) -> ConflictError:
    return ConflictError(
        f"{suspect.image} has changed since the audit. {cause}, so nothing was saved. Audit again."
    )
