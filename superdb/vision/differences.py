"""Joins two people's edits of one mask, as version control joins edits of one text."""

from dataclasses import dataclass

import numpy as np

from superdb.core.annotation import Annotation


@dataclass(frozen=True)
class Difference:
    """What was changed between a base and a later state of it."""

    relabelled: np.ndarray  # (H, W) bool
    redrawn: np.ndarray | None  # those, and objects that came, went or changed shape

    @classmethod
    def between(cls, base: Annotation, later: Annotation) -> Difference:
        """Objects may be numbered anew. A later state with none leaves the base's alone."""
        relabelled = base.labels != later.labels
        if later.objects is None:
            return cls(relabelled, None)
        return cls(relabelled, relabelled | _redrawn(_objects_of(base), later.objects))

    def __bool__(self) -> bool:
        return bool((self.relabelled if self.redrawn is None else self.redrawn).any())


def borders(labels: np.ndarray) -> np.ndarray:
    """For each pair of pixels that share a side, whether they differ.

    An edited copy keeps most of its original's borders to the pixel. Two who label one image
    apart agree on most of its area, but on few borders.
    """
    return np.append(labels[1:] != labels[:-1], labels[:, 1:] != labels[:, :-1])


def carried_objects(
    stored: Annotation, labels: np.ndarray, later: Annotation, redrawn: np.ndarray | None
) -> np.ndarray | None:
    """Object numbers for `labels`, which are `stored` with an edit towards `later` applied.

    A pixel keeps its number while it keeps its class. A redrawn object keeps the number of the
    stored one that it mostly covers.
    """
    if stored.objects is None and later.objects is None:
        return None
    objects = np.where(labels == stored.labels, _objects_of(stored), 0)
    if later.objects is None or redrawn is None:
        return objects
    taken = redrawn & (labels == later.labels)
    drawn, under = later.objects[taken], _objects_of(stored)[taken]
    numbers, indices = np.unique(drawn, return_inverse=True)
    heirs: dict[int, int] = {0: 0}
    inherited = {0}
    old, new, areas = _overlaps(under, drawn)
    for pair in np.argsort(-areas, kind="stable"):
        if old[pair] not in inherited and new[pair] not in heirs:
            heirs[new[pair]] = old[pair]
            inherited.add(old[pair])
    spare = int(_objects_of(stored).max()) + 1
    given = [heirs.get(number, spare + place) for place, number in enumerate(numbers)]
    objects[taken] = np.array(given, np.int32)[indices]
    return objects


def _objects_of(annotation: Annotation) -> np.ndarray:
    if annotation.objects is None:
        return np.zeros(annotation.labels.shape, np.int32)
    return annotation.objects


def _redrawn(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """An object is the same if it lies on one other and on nothing else, and that one on it."""
    either = (before > 0) | (after > 0)
    old, new, _ = _overlaps(before[either], after[either])
    same = _is_single(old) & _is_single(new) & (old > 0) & (new > 0)
    return either & ~np.isin(after, new[same])


def _overlaps(one: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pairs of numbers that share pixels, and how many."""
    pairs, areas = np.unique(one.astype(np.int64) << 32 | other, return_counts=True)
    return pairs >> 32, pairs & 0xFFFFFFFF, areas


def _is_single(numbers: np.ndarray) -> np.ndarray:
    _, indices, counts = np.unique(numbers, return_inverse=True, return_counts=True)
    return counts[indices] == 1
