"""How many labelled objects were found, and how far off the counts are."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

from superdb.core.annotation import Annotation
from superdb.core.limits import UNLABELLED
from superdb.vision.runs import run_lengths

LEAST_IOU = 0.5


@dataclass(frozen=True)
class ObjectCounts:
    """Of one class in one image."""

    true: int
    found: int
    matched: int


def match_objects(
    labels: np.ndarray, numbers: np.ndarray, truth: Annotation, class_ids: Collection[int]
) -> dict[int, ObjectCounts]:
    """By class. A match has the same class and an IoU of at least a half, on labelled pixels.

    A found object doesn't count if it lies mostly where the truth is unlabelled, or has its class
    but no numbers. Nor does a class that this mask shows without telling any objects apart.
    """
    true_numbers = np.zeros_like(numbers) if truth.objects is None else truth.objects
    true_keys, true_ids = _distinct(true_numbers, truth.labels)
    found_keys, found_ids = _distinct(numbers, labels)
    lengths, codes = run_lengths(true_ids * len(found_keys) + found_ids)
    pairs, runs = np.unique(codes, return_inverse=True)
    overlaps = np.bincount(runs, lengths)
    true, found = np.divmod(pairs, len(found_keys))
    true_class, found_class = true_keys & 0xFFFF, found_keys & 0xFFFF
    is_true, is_found = true_keys > 0xFFFF, found_keys > 0xFFFF

    alike = true_class[true] == found_class[found]
    unknown = (true_class[true] == UNLABELLED) | (alike & ~is_true[true])
    known_area, unknown_area = (np.bincount(found, overlaps * each) for each in (~unknown, unknown))
    unions = np.bincount(true, overlaps)[true] + known_area[found] - overlaps
    matches = alike & is_true[true] & is_found[found] & (overlaps >= LEAST_IOU * unions)
    # Exact halves match twice, and count once.
    firsts = np.unique(true[matches], return_index=True)[1]
    matched = np.unique(found[matches][firsts])
    counted = is_found & (known_area >= unknown_area)
    counted[matched] = True

    tallies = [
        Counter(each.tolist())
        for each in (true_class[is_true], found_class[counted], found_class[matched])
    ]
    return {
        class_id: ObjectCounts(*(tally[class_id] for tally in tallies))
        for class_id in class_ids
        if tallies[0][class_id] or class_id not in true_class
    }


def _distinct(numbers: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct pairs of a number and a class, packed, and each pixel's index among them."""
    lengths, keys = run_lengths(numbers.astype(np.int64) << 16 | labels)
    distinct, indices = np.unique(keys, return_inverse=True)
    return distinct, np.repeat(indices, lengths)


def object_figures(counts: Iterable[ObjectCounts]) -> dict[str, float]:
    """Over all objects. Too many in one image don't make up for too few in another."""
    true, found, matched, miscounted = np.sum(
        [(0, 0, 0, 0), *((c.true, c.found, c.matched, abs(c.found - c.true)) for c in counts)], 0
    ).tolist()
    return {
        "true": true,
        "found": found,
        "precision": matched / max(found, 1),
        "recall": matched / max(true, 1),
        "f1": 2 * matched / max(true + found, 1),
        "count_error": miscounted / max(true, 1),
    }
