"""What gets a shape of its own when labels are written."""

from dataclasses import dataclass

import numpy as np

from superdb.core.annotation import Annotation
from superdb.core.limits import UNLABELLED
from superdb.formats.folder.names import background_of

_KEPT_SHARE = 0.995  # of all pixels
_KEPT_SHARE_OF_DRAWN = 0.95  # so that a wide background can't hide the loss of small things
_SPECK_SHARE = 0.002


@dataclass(frozen=True)
class Partition:
    """Each object is a piece, and so is each connected region that is in no object."""

    numbers: np.ndarray  # (H, W): each pixel's piece, from 0
    labels: np.ndarray  # each piece's class
    background: int | None  # the class that is left undrawn
    _truth: np.ndarray

    def are_kept_by(self, drawn: np.ndarray) -> bool:
        """Whether shapes that draw these labels are faithful enough."""
        wrong = drawn != self._truth
        count = np.count_nonzero(wrong)
        # A gap would teach the collection a background that it doesn't have.
        has_gaps = (drawn[wrong] == UNLABELLED).any() and not (self.labels == UNLABELLED).any()
        return (
            count <= (1 - _KEPT_SHARE) * wrong.size
            and count <= (1 - _KEPT_SHARE_OF_DRAWN) * (self._truth != self.background).sum()
            and not has_gaps
        )


def partition(annotation: Annotation) -> Partition:
    from skimage.measure import label as connect  # slow to import

    labels, objects = annotation.labels, annotation.objects
    value = background_of(annotation.classes)
    background = None if value == UNLABELLED else value
    loose = labels.astype(np.int32) + 1
    if objects is not None:
        loose[objects > 0] = 0
    numbers, count = connect(loose, connectivity=1, return_num=True)
    if objects is not None:
        inside = objects > 0
        keys = objects[inside].astype(np.int64) << 16 | labels[inside]
        numbers[inside] = count + 1 + np.unique(keys, return_inverse=True)[1]
    numbers -= 1
    classes = np.zeros(numbers.max() + 1, np.uint16)
    classes[numbers] = labels
    if background is not None and count < len(classes):
        classes[_specks(numbers, classes, count)] = background
    return Partition(numbers, classes, background, labels)


def _specks(numbers: np.ndarray, classes: np.ndarray, first_object: int) -> np.ndarray:
    """The pieces that are smaller than every object of their class, if they add up to little."""
    areas = np.bincount(numbers.ravel())
    least = np.full(UNLABELLED + 1, numbers.size + 1)
    np.minimum.at(least, classes[first_object:], areas[first_object:])
    least[least > numbers.size] = 0
    specks = np.flatnonzero(areas < least[classes])
    return specks if areas[specks].sum() <= _SPECK_SHARE * numbers.size else specks[:0]
