"""The one way in which a stored mask changes.

New labels come with their base: the state that they were drawn over. Only what differs from the
base is applied. Where the stored mask has changed since the base too, and differently, the two
collide.
"""

from dataclasses import dataclass
from shlex import quote

import numpy as np

from superdb.core.annotation import Annotation
from superdb.core.raster import Raster
from superdb.store import classes, images, mask_objects, masks
from superdb.store.database import Connection
from superdb.store.masks import Mask
from superdb.vision.differences import Difference, carried_objects, clashing_objects


@dataclass(frozen=True)
class Proposal:
    """New labels for a stored image."""

    annotation: Annotation  # in class ids, which may be retired ones
    edit: Difference  # the part of it that is news
    known: Mask  # the stored labels that its maker knew of
    background: int | None  # a class id

    def collisions(self, stored: Mask, succession: np.ndarray) -> np.ndarray:
        """(H, W) bool. A merge or a deletion of classes collides with nothing."""
        changed_since = (stored.drawn != self.known.drawn) & (
            stored.labels != succession[self.known.labels]
        )
        disputed = stored.labels != succession[self.annotation.labels]
        found = self.edit.relabelled & changed_since & disputed
        objects = self.known.objects, stored.objects, self.annotation.objects, self.edit.regrouped
        if any(each is None for each in objects):
            return found
        return found | clashing_objects(*objects)  # type: ignore[arg-type]

    def applied(self, stored: Mask, succession: np.ndarray, but: np.ndarray | None = None) -> Mask:
        taken, moved = self.edit.relabelled, self.edit.regrouped
        if but is not None:
            taken, moved = taken & ~but, None if moved is None else moved & ~but
        elif moved is not None:  # it has its way with the whole of a disputed object
            moved = moved | self.collisions(stored, succession)
        later = Annotation(succession[self.annotation.labels], objects=self.annotation.objects)
        labels = np.where(taken, later.labels, stored.labels)
        before = Annotation(stored.labels, objects=stored.objects)
        return Mask(
            labels,
            np.where(taken, self.annotation.labels, stored.drawn),
            carried_objects(before, labels, later, moved, self.background),
        )


def differs(stored: Mask, mask: Mask) -> bool:
    before, after = (Annotation(each.labels, objects=each.objects) for each in (stored, mask))
    return (
        bool(Difference.between(before, after))
        or (stored.objects is not None and mask.objects is None)
        or not np.array_equal(stored.drawn, mask.drawn)
    )


def store(
    connection: Connection,
    image_id: int,
    mask: Mask,
    origin: str,
    previous: int | None,
    raster: Raster | None = None,
) -> int:
    """Makes `mask` current, and returns its revision.

    Copies of the photo that had the same labels get it too, or they would vote against it.
    """
    packed = mask.packed()
    classes.hold(connection, packed.pixels)
    copies = masks.equally_labelled(connection, image_id, previous) if previous else {}
    revision = masks.insert(connection, image_id, packed, origin, previous)
    if not (raster and raster.is_photo):  # others are measured in the collection's bands
        raster = images.load(connection, image_id).raster
    objects = mask_objects.describe(mask.annotation, raster)
    mask_objects.replace(connection, image_id, objects)
    for copy_id, replaced in copies.items():
        masks.insert(connection, copy_id, packed, origin, replaced)
        mask_objects.replace(connection, copy_id, objects)
    return revision


def store_around_collisions(
    connection: Connection,
    image_id: int,
    stored: Mask,
    proposal: Proposal,
    succession: np.ndarray,
    raster: Raster,
) -> tuple[bool, str | None]:
    """Whether the mask changed, and what to tell the user if there were collisions.

    The stored labels win those. The other outcome is kept as a revision, so neither is lost.
    """
    origin, previous = proposal.annotation.origin, stored.revision
    collisions = proposal.collisions(stored, succession)
    mask = proposal.applied(stored, succession, but=collisions)
    changed = differs(stored, mask)
    conflict = None
    if collisions.any():
        other = proposal.applied(stored, succession).packed()
        aside = masks.insert(connection, image_id, other, f"{origin} (set aside)", previous)
        name = images.names(connection, [image_id])[image_id]
        conflict = (
            f"{name}: {origin} disagrees with the stored labels on {describe_area(collisions)}. "
            f"Those were kept. To take its labels there: superdb revert {quote(name)} --to {aside}"
        )
    if changed or conflict:
        store(connection, image_id, mask, origin, previous, raster)
    return changed, conflict


def describe_area(pixels: np.ndarray) -> str:
    xs, ys = np.flatnonzero(pixels.any(axis=0)), np.flatnonzero(pixels.any(axis=1))
    return f"{pixels.sum():,} pixels (x {xs[0]} to {xs[-1]}, y {ys[0]} to {ys[-1]})"
