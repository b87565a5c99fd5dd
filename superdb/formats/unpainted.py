"""Whether what nobody painted is a class, or unknown. A file can't say, but its image can."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from enum import Enum, auto

import cv2
import numpy as np

from superdb.core.errors import SuperdbError
from superdb.core.geometry import Window
from superdb.core.limits import UNLABELLED
from superdb.core.raster import Raster
from superdb.formats.sample import Dataset, Sample
from superdb.vision.resizing import resize_labels

Place = tuple[int, Window]  # a plane, and a window of it

_SAMPLES, _SIDE = 6, 1024  # that are looked at, and at most how large
_RIM, _SQUARE, _SHIFTS = 3, 24, 6  # pixels, pixels, and a count
_LEAST_SQUARES = 2  # of a class's outline
_LEAST_GROUND, _PLAIN_GROUND = 0.6, 0.75  # shares of the pixels
# How much more the image changes across a class's outline than across the same one moved.
_LONE_EDGE, _NO_EDGE, _FAINT_EDGE = 0.8, 1.15, 1.4
_LEAST_SHARE = 0.3  # of the painted pixels must be of such classes
_DISTINCT = 0.2  # the distance between two classes' looks, in the image's standard deviations
_EMPTY = 0.02  # of what a labelled slice shows


class Marks(Enum):
    OUTLINES = auto()  # of all that there is, so the rest is background
    SAMPLES = auto()  # from within things, so the rest is unknown
    UNCLEAR = auto()


def kind_of_marks(dataset: Dataset) -> Marks:
    """An outline follows an edge in the image, and a sample's doesn't."""
    steps, pixels = defaultdict[int, list[np.ndarray]](list), np.zeros(UNLABELLED + 1)
    distances = []
    for entry in dataset.entries[:: max(len(dataset.entries) // _SAMPLES, 1)][:_SAMPLES]:
        with suppress(SuperdbError):  # which the ingest will report
            looks, labels = _reduced(entry.read())
            pixels += (areas := np.bincount(labels.ravel(), minlength=len(pixels)))
            if areas[dataset.ground] < _LEAST_GROUND / 2 * areas[:UNLABELLED].sum():
                return Marks.OUTLINES
            painted = [
                each
                for each in np.flatnonzero(areas[:UNLABELLED]).tolist()
                if each != dataset.ground
            ]
            for value in painted:
                steps[value].append(_steps(looks, labels == value, labels == dataset.ground))
            means = [looks[labels == each].mean(axis=0) for each in painted]
            distances += [np.linalg.norm(np.ptp([*means, looks.mean(axis=(0, 1))], axis=0))] * bool(
                means
            )
    ground = pixels[dataset.ground] / max(pixels[:UNLABELLED].sum(), 1)
    # Marks that have nothing to do with the image are no samples of it.
    if ground < _LEAST_GROUND or not distances or np.median(distances) < _DISTINCT:
        return Marks.OUTLINES
    edges = {}
    for value, parts in steps.items():
        across, by_chance = np.hstack(parts)
        if len(across) >= _LEAST_SQUARES:
            edges[value] = np.median(across) / (np.median(by_chance) + 1e-9)

    def are_mostly_below(limit: float) -> bool:
        plain = [value for value, edge in edges.items() if edge < limit]
        return bool(pixels[plain].sum() > _LEAST_SHARE * pixels[list(steps)].sum())

    if len(steps) == 1:  # there is nothing else to learn from, so only the user can settle it
        return Marks.UNCLEAR if are_mostly_below(_LONE_EDGE) else Marks.OUTLINES
    if ground > _PLAIN_GROUND and are_mostly_below(_NO_EDGE):
        return Marks.SAMPLES
    return Marks.UNCLEAR if are_mostly_below(_FAINT_EDGE) else Marks.OUTLINES


def _reduced(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """(H, W, 4): colour and grain, in standard deviations; and the labels."""
    image = sample.raster.plane(0).preview(_SIDE).rgb.astype(np.float32)
    grey = image.mean(axis=2)
    grain = cv2.blur(cv2.absdiff(grey, cv2.blur(grey, (3, 3))), (3, 3))
    looks = np.dstack([image, grain]) / (image.std(axis=(0, 1)).mean() + 1e-6)
    return looks, resize_labels(sample.annotation.labels, grey.shape)


def _steps(looks: np.ndarray, painted: np.ndarray, ground: np.ndarray) -> np.ndarray:
    """(2, squares): how far the looks just within an outline are from those just without, and the
    same with the outline moved."""
    reach = np.ones((2 * _RIM + 1,) * 2, np.uint8)
    rims = [
        np.nonzero(one & cv2.dilate(other.view(np.uint8), reach).view(bool))
        for one, other in ((painted, ground), (ground, painted))
    ]
    height, width = painted.shape
    keys = [y // _SQUARE * width + x // _SQUARE for y, x in rims]
    within, without = (np.flatnonzero(np.bincount(each) >= _SQUARE / 3) for each in keys)
    shared = np.intersect1d(within, without)

    def step(down: int, across: int) -> np.ndarray:
        means = []
        for (y, x), key in zip(rims, keys):
            values = looks[(y + down) % height, (x + across) % width].T
            sums = np.array([np.bincount(key, each)[shared] for each in values])
            means.append(sums / np.bincount(key)[shared])
        return np.linalg.norm(means[0] - means[1], axis=0)

    shifts = np.random.default_rng(0).integers((height, width), size=(_SHIFTS, 2))
    return np.array([step(0, 0), np.mean([step(*each) for each in shifts], axis=0)])


def plainly_empty(
    raster: Raster,
    drawn: Sequence[Place],
    blank: Sequence[Place],
    labels: Callable[..., np.ndarray],
) -> list[Place]:
    """The blank pieces that show nothing as bright, or as dark, as what is labelled in others."""

    def brightness(plane: int, window: Window) -> np.ndarray:
        return cv2.blur(raster.plane(plane).read(window).values.mean(axis=2), (3, 3)).ravel()

    seen = drawn[:: max(len(drawn) // _SAMPLES, 1)]
    values = np.concatenate([brightness(*each) for each in seen])
    marks = np.concatenate([labels(*each).ravel() for each in seen])
    things, ground = values[(marks > 0) & (marks < UNLABELLED)], values[marks == 0]
    if not (len(things) and len(ground)):
        return []
    typical = np.median(things)
    is_beyond = np.greater_equal if typical > np.median(ground) else np.less_equal
    most = _EMPTY * is_beyond(values, typical).mean()
    return [each for each in blank if is_beyond(brightness(*each), typical).mean() <= most]
