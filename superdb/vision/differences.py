"""Joins two people's edits of one mask, as version control joins edits of one text."""

from dataclasses import dataclass

import numpy as np

from superdb.core.annotation import Annotation
from superdb.core.limits import UNLABELLED
from superdb.vision.regions import connected_regions, touching, unused_numbers

_SLIVER = 0.1  # of the largest piece of an object: a smaller one that is cut off stays with it
_GROWTH = 0.5  # of an object's area: a larger patch that touches it is an object of its own


@dataclass(frozen=True)
class Difference:
    """What was changed between a base and a later state of it."""

    relabelled: np.ndarray  # (H, W) bool
    regrouped: np.ndarray | None  # the pixels that joined an object, left one or changed theirs

    @classmethod
    def between(cls, base: Annotation, later: Annotation) -> Difference:
        """Objects may be numbered anew. A later state with none leaves the base's alone."""
        relabelled = base.labels != later.labels
        if later.objects is None:
            return cls(relabelled, None)
        return cls(relabelled, regrouped(_objects_of(base), later.objects))

    def __bool__(self) -> bool:
        return bool(self.relabelled.any() or (self.regrouped is not None and self.regrouped.any()))


def borders(labels: np.ndarray) -> np.ndarray:
    """For each pair of pixels that share a side, whether they differ.

    An edited copy keeps most of its original's borders to the pixel. Two who label one image
    apart agree on most of its area, but on few borders.
    """
    return np.append(labels[1:] != labels[:-1], labels[:, 1:] != labels[:, :-1])


def differ_by_rounding(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether no border has moved by more than a pixel, and no region has come or gone."""
    y, x = np.nonzero(one != other)

    def is_near(labels: np.ndarray, wanted: np.ndarray) -> bool:
        padded = np.pad(labels, 1, mode="edge")
        around = [padded[y + down, x + across] for down in range(3) for across in range(3)]
        return bool((np.array(around) == wanted).any(axis=0).all())

    return is_near(one, other[y, x]) and is_near(other, one[y, x])


def regrouped(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """(H, W) bool. Each object goes on as the one that it shares most with, so of a cut one only
    the smaller part has moved."""
    return renumbered_like(before, after) != before


def renumbered_like(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The later objects by the numbers of those that they go on from, and -1 for new ones."""
    both = (before > 0) & (after > 0)
    return _translated(after, _heirs(before[both], after[both]) | {0: 0}, -1)


def clashing_objects(
    base: np.ndarray, stored: np.ndarray, later: np.ndarray, moved: np.ndarray
) -> np.ndarray:
    """(H, W) bool: the base's objects that both sides have cut or joined, and not alike.

    `moved` is what the later side has regrouped.
    """
    ours, theirs = base[moved & (later > 0)], base[regrouped(base, stored) & (stored > 0)]
    shared = np.isin(base, np.intersect1d(ours, theirs)) & (base > 0) & (stored > 0) & (later > 0)
    if not shared.any():
        return shared
    return shared & np.isin(base, base[regrouped(stored * shared, later * shared)])


def carried_objects(
    stored: Annotation,
    labels: np.ndarray,
    later: Annotation,
    moved: np.ndarray | None,
    background: int | None,
) -> np.ndarray | None:
    """Object numbers for `labels`, which are `stored` with an edit towards `later` applied.

    Only the pixels that were relabelled, or `moved` between objects, get other numbers.
    """
    if stored.objects is None and later.objects is None:
        return None
    if later.objects is None or moved is None:
        return _following_labels(stored, labels, background)
    old, drawn = _objects_of(stored), later.objects
    taken = (moved | (labels != stored.labels)) & (labels == later.labels)
    objects = np.where(taken, 0, old)
    # What joins an object joins its nearest part, which may have been cut off from it meanwhile.
    anchors = np.where(labels == later.labels, objects, 0) * (drawn > 0)
    joining = taken & np.isin(drawn, drawn[anchors > 0])
    _spread(objects, anchors, drawn, joining)
    new = taken & ~joining & (drawn > 0)
    under = np.where(np.isin(old[new], objects), 0, old[new])
    heirs = _heirs(under[under > 0], drawn[new][under > 0])
    others = np.setdiff1d(drawn[new], list(heirs)).tolist()
    heirs |= dict(zip(others, unused_numbers(old, len(others)).tolist()))
    objects[new] = _translated(drawn[new], heirs, 0)
    return objects


def _following_labels(stored: Annotation, labels: np.ndarray, background: int | None) -> np.ndarray:
    """After an edit of classes alone. An object that gets another class stays one, and a small
    patch that is painted onto an object belongs to it."""
    old, changed = _objects_of(stored), labels != stored.labels
    objects = _parted(old, np.where(changed, 0, old))
    loose = changed & (labels != UNLABELLED) & (labels != background)
    if not loose.any():
        return objects
    regions = connected_regions(labels)
    # What is painted into a crowd or a sky, which have no numbers, dissolves in it.
    loose &= ~np.isin(regions, regions[~changed & (old == 0)])
    numbers, classes, areas = _overlaps(old[loose], labels[loose])
    whole = _translated(numbers, dict(zip(*np.unique(old, return_counts=True))), 0)
    is_most = (2 * areas > whole) & (numbers > 0)
    follows = loose & (
        labels == _translated(old, dict(zip(numbers[is_most], classes[is_most])), -1)
    )
    left_behind = np.isin(objects, numbers[is_most])
    objects[left_behind] = connected_regions(objects * left_behind)[left_behind]
    others = np.unique(objects[left_behind])
    objects[left_behind] = unused_numbers(np.maximum(old, objects), len(others))[
        np.searchsorted(others, objects[left_behind])
    ]
    objects[follows] = old[follows]
    _spread(objects, objects.copy(), regions, _growths(objects, labels, loose & ~follows))
    return objects


def _parted(old: np.ndarray, left: np.ndarray) -> np.ndarray:
    """An object that was in one piece, and has been painted through, becomes several."""
    hurt = np.isin(old, old[left != old]) & (old > 0)
    if not (hurt & (left > 0)).any():
        return left
    box = tuple(slice(each.min(), each.max() + 1) for each in np.nonzero(hurt))
    before, after = (np.where(hurt, each, 0)[box] for each in (old, left))
    wholes, pieces = (connected_regions(each) * (each > 0) for each in (before, after))
    owners, counts = np.unique(
        _overlaps(before[before > 0], wholes[before > 0])[0], return_counts=True
    )
    numbers, found, areas = _overlaps(after[after > 0], pieces[after > 0])
    order = np.lexsort((-areas, numbers))
    numbers, found, areas = numbers[order], found[order], areas[order]
    largest = areas[np.searchsorted(numbers, numbers)]
    is_new = (np.diff(numbers, prepend=0) == 0) & (areas > _SLIVER * largest)
    found = found[is_new & np.isin(numbers, owners[counts == 1])]
    renumbered = _translated(pieces, dict(zip(found, unused_numbers(old, len(found)))), 0)
    np.copyto(left[box], renumbered, where=renumbered > 0, casting="unsafe")
    return left


def _growths(objects: np.ndarray, labels: np.ndarray, painted: np.ndarray) -> np.ndarray:
    """(H, W) bool: the painted patches that are small beside the objects that they touch."""
    patches = connected_regions(np.where(painted, labels, UNLABELLED)).astype(np.int64)
    _, parts = np.unique(np.where(painted, -patches, objects), return_inverse=True)
    areas, kinds = np.bincount(parts.ravel()), np.zeros((3, parts.max() + 1), np.int64)
    kinds[:, parts] = labels, painted, objects
    patch, other = touching(parts)[0].T  # patches sort first
    joins = (kinds[0, patch] == kinds[0, other]) & (kinds[1, patch] > 0) & (kinds[2, other] > 0)
    touched = np.bincount(patch[joins], areas[other[joins]], len(areas))
    return (areas < _GROWTH * touched)[parts]


def _spread(out: np.ndarray, seeds: np.ndarray, groups: np.ndarray, wanted: np.ndarray) -> None:
    """Gives each wanted pixel the number of the nearest seed in its own group."""
    if not wanted.any():
        return
    from scipy.spatial import KDTree  # slow to import

    def places(chosen: np.ndarray) -> np.ndarray:
        return np.c_[np.argwhere(chosen), groups[chosen] * float(sum(groups.shape))]

    near = (seeds > 0) & np.isin(groups, groups[wanted])
    distances, nearest = KDTree(places(near)).query(places(wanted), [1, min(2, near.sum())])
    out[wanted], rivals = seeds[near][nearest].T
    # One that lies as near to two objects goes with the wanted pixels beside it.
    tied = wanted.copy()
    tied[wanted] = (distances[:, 0] == distances[:, 1]) & (out[wanted] != rivals)
    if tied.any() and (settled := wanted & ~tied).any():
        distance, beside = KDTree(places(settled)).query(places(tied))
        out[tied] = np.where(distance < 2, out[settled][beside], out[tied])


def _objects_of(annotation: Annotation) -> np.ndarray:
    if annotation.objects is None:
        return np.zeros(annotation.labels.shape, np.int32)
    return annotation.objects


def _heirs(old: np.ndarray, new: np.ndarray) -> dict[int, int]:
    """By new number, the old one that it goes on from: one to one, the largest overlaps first."""
    olds, news, areas = _overlaps(old, new)
    order = np.argsort(-areas, kind="stable")
    heirs: dict[int, int] = {}
    inherited = set()
    for one, other in zip(olds[order].tolist(), news[order].tolist()):
        if one not in inherited and other not in heirs:
            heirs[other] = one
            inherited.add(one)
    return heirs


def _translated(values: np.ndarray, table: dict, otherwise: int) -> np.ndarray:
    keys, meanings = np.array([*sorted(table.items()), (2**32, otherwise)], np.int64).T
    places = np.searchsorted(keys, values)
    return np.where(keys[places] == values, meanings[places], otherwise)


def _overlaps(one: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pairs of numbers that share pixels, and how many."""
    pairs, areas = np.unique(one.astype(np.int64) << 32 | other, return_counts=True)
    return pairs >> 32, pairs & 0xFFFFFFFF, areas
