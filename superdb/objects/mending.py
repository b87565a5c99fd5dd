"""People's labels over a parse, and the ways in which they mend its objects."""

from collections.abc import Mapping
from dataclasses import replace

import cv2
import numpy as np

from superdb.core.annotation import Annotation
from superdb.core.errors import SuperdbError
from superdb.core.limits import UNLABELLED
from superdb.core.samples import fill_from_nearest
from superdb.formats import BACKGROUND
from superdb.objects.numbering import objects_of, regions
from superdb.objects.splitting import Norms, least_areas
from superdb.vision.differences import carried_objects
from superdb.vision.regions import connected_regions, counted_up, region_labels

_SIDES = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
_SURROUNDINGS = np.ones((5, 5), np.uint8)


def background_of(classes: Mapping[int, str]) -> int | None:
    return next((id for id, name in classes.items() if name.lower() == BACKGROUND), None)


def overlaid(guess: Annotation, own: Annotation, norms: Mapping[int, Norms]) -> Annotation:
    """People's labels and objects, and the guess's wherever they have said nothing."""
    is_own = own.labels != UNLABELLED
    if is_own.all():
        return replace(guess, labels=own.labels, objects=counted_up(objects_of(own)))
    labels = np.where(is_own, own.labels, guess.labels)
    ground, split = background_of(guess.classes), [c for c in norms if norms[c].told_apart]
    carried = carried_objects(guess, labels, Annotation(labels), None, ground)
    assert carried is not None
    told = np.zeros_like(carried) if own.objects is None else counted_up(own.objects * is_own)
    carried = np.where(np.isin(labels, split), counted_up(carried), 0)
    # A guessed object that a person's has mostly replaced leaves no rim behind.
    is_replaced = 2 * np.bincount(carried.ravel(), told.ravel() > 0) > np.bincount(carried.ravel())
    is_rim = is_replaced[carried] & (carried > 0)
    rest = regions(np.where((told > 0) | (carried > 0), UNLABELLED, labels), guess.classes)
    areas, painted = np.bincount(rest.ravel()), np.bincount(rest.ravel(), is_own.ravel()) > 0
    classes = region_labels(rest, labels)
    is_object = painted | ((areas >= least_areas(norms)[classes]) & ~np.isin(classes, split))
    layers = told, carried * ~is_rim, rest * is_object[rest]
    starts = np.cumsum([0, *(each.max() for each in layers[:2])])
    numbers = np.select([each > 0 for each in layers], [a + b for a, b in zip(layers, starts)])
    return replace(guess, labels=labels, objects=_in_reading_order(numbers))


def _in_reading_order(numbers: np.ndarray) -> np.ndarray:
    found, firsts, places = np.unique(numbers, return_index=True, return_inverse=True)
    ranks = np.argsort(np.argsort(np.where(found > 0, firsts, -1))) + (found[0] > 0)
    return ranks[places].astype(np.int32)


def without_specks(shown: Annotation) -> np.ndarray:
    """The labels, with what is too small to be an object given to the class around it."""
    assert shown.objects is not None
    ground = background_of(shown.classes)
    specks = (shown.objects == 0) & (shown.labels != UNLABELLED) & (shown.labels != ground)
    if not specks.any() or specks.all():
        return shown.labels
    around = fill_from_nearest(shown.labels, ~specks) if ground is None else np.uint16(ground)
    return np.where(specks, around, shown.labels)


def mended(shown: Annotation, action: str, marked: np.ndarray, label: int) -> Annotation:
    """What an action makes of the objects that `marked` touches, and nothing elsewhere.

    With them comes a band of the ground around, which shows a learner where they end.
    """
    labels, numbers = shown.labels.copy(), shown.objects
    assert numbers is not None
    touched = np.unique(numbers[marked & (numbers > 0)])
    chosen = np.isin(numbers, touched)
    if action == "add":
        if not marked.any() or label in (UNLABELLED, background_of(shown.classes)):
            raise SuperdbError("Choose the object's class, and draw all the way around it.")
        labels[marked], objects = label, marked.astype(np.int32)
    elif not len(touched):
        raise SuperdbError("There is no object there.")
    elif action == "cut":
        objects = _cut(numbers, touched, marked)
    elif action == "join":
        if len(touched) < 2 or np.ptp(labels[chosen]):
            raise SuperdbError("Drag from one object into another of the same class.")
        objects = chosen.astype(np.int32)
    else:
        objects = _resized(labels, chosen, action, background_of(shown.classes))
    changed = (objects > 0) | (labels != shown.labels)
    around = cv2.dilate(changed.view(np.uint8), _SURROUNDINGS).view(bool)
    is_ground = ~np.isin(labels, shown.labels[chosen]) & ~np.isin(labels, labels[objects > 0])
    return Annotation(np.where(changed | (around & is_ground), labels, UNLABELLED), objects=objects)


def _cut(numbers: np.ndarray, touched: np.ndarray, line: np.ndarray) -> np.ndarray:
    """Each object that the line parts becomes two, of its largest pieces and what is nearest."""
    objects, line = np.zeros_like(numbers), cv2.dilate(line.view(np.uint8), _SIDES).view(bool)
    for number in touched:
        inside = numbers == number
        pieces = connected_regions(inside & ~line) * (inside & ~line)
        areas = np.bincount(pieces.ravel())[1:]
        if np.count_nonzero(areas) > 1:
            first, second = np.argsort(-areas)[:2] + 1
            halves = fill_from_nearest(pieces == second, np.isin(pieces, (first, second)))
            objects[inside] = objects.max() + 1 + halves[inside]
    if not objects.any():
        raise SuperdbError("That line parts no object. Draw it from one side to the other.")
    return objects


def _resized(labels: np.ndarray, chosen: np.ndarray, action: str, ground: int | None) -> np.ndarray:
    """Grows, shrinks or deletes one object, in `labels`. It never grows over its own class."""
    if action == "grow":
        wider = cv2.dilate(chosen.view(np.uint8), _SIDES).view(bool)
        kept = chosen | (wider & (labels != UNLABELLED) & (labels != labels[chosen][0]))
        labels[kept] = labels[chosen][0]
        return kept.astype(np.int32)
    kept = cv2.erode(chosen.view(np.uint8), _SIDES).view(bool) & (action == "shrink")
    others = (labels != labels[chosen][0]) & (labels != UNLABELLED)
    if ground is None and not others.any():
        raise SuperdbError("No other class can take its place. Make a class background first.")
    around = fill_from_nearest(labels, others) if ground is None else np.full_like(labels, ground)
    np.copyto(labels, around, where=chosen & ~kept)
    return kept.astype(np.int32)
