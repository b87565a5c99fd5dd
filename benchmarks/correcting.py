"""A script paints right strokes where the page's parse is wrong, and then saves them."""

import argparse
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from skimage.morphology import skeletonize
from sklearn.ensemble import RandomForestClassifier

from benchmarks import fine_sets
from benchmarks.bench import Bench
from benchmarks.fine_sets import NO_LABEL, SETS, Pair
from benchmarks.peer_classifiers import filters
from superdb.collection import Collection
from superdb.core.limits import UNLABELLED
from superdb.vision.painting import Patch

STROKES, SETTLING = 20, 5
STARTS = ("empty", "five masks")
_IMAGES = 2  # of a set
_REACH = 20  # pixels from a stroke's middle to its ends
_FOREST_SIGMA, _FOREST_PIXELS = 8, 4000  # of each mask
_SCORED_STEP = 2  # the forest labels every second row and column


def next_stroke(truth: np.ndarray, wrong: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Along the middle of a wrong region, 3 pixels wide. Thick ones catch the eye first."""
    depth = cv2.distanceTransform(np.pad(wrong, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    weights = depth.ravel().astype(float) ** 3
    at = np.unravel_index(random.choice(weights.size, p=weights / weights.sum()), depth.shape)
    regions, own = cv2.connectedComponents(wrong.view(np.uint8))[1], truth == truth[at]
    line = np.vstack([np.argwhere(skeletonize((regions == regions[at]) & own)), at])
    stroke = np.zeros(truth.shape, np.uint8)
    stroke[*line[np.hypot(*(line - at).T) <= _REACH].T] = 1
    return cv2.dilate(stroke, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))).view(bool) & own


def _paint(
    collection: Collection, pair: Pair, names: list[str], score: Callable[..., float]
) -> tuple[np.ndarray, dict[str, Any]]:
    """The strokes, the IoU after each, and the share of pixels that saving leaves as they were."""
    truth, random = pair.read()[1], np.random.default_rng(0)
    ids = [collection.add_class(name) for name in names]
    values = np.full(UNLABELLED + 1, NO_LABEL, np.uint8)
    values[ids] = range(len(ids))
    canvas, edits = collection.canvas(pair.image, pair.image.name), list[Patch]()
    whole, strokes = canvas.raster.whole, np.full_like(truth, NO_LABEL)

    def shown(edits: list[Patch]) -> np.ndarray:
        outcome = canvas.results.outcome(0, whole, edits, "exemplar")
        assert outcome.area == whole
        return values[outcome.annotation.labels]

    guess = shown([])
    curve, is_empty = [score(guess)], guess.min() == NO_LABEL
    for number in range(STROKES):
        free = (strokes == NO_LABEL) & (truth != NO_LABEL)
        lacking = np.setdiff1d(truth[free], strokes) if is_empty else []
        if (wrong := free & (truth == lacking[0] if len(lacking) else guess != truth)).any():
            stroke = next_stroke(truth, wrong, random)
            strokes[stroke] = truth[stroke]
            labels = np.where(stroke, np.uint16(ids[truth[stroke][0]]), np.uint16(UNLABELLED))
            edits.append(Patch.of(str(number), 0, whole, labels, "paint"))
        curve.append(score(guess := shown(edits)))
    canvas.save(edits)
    return strokes, {"curve": curve, "kept": float((shown([]) == guess).mean())}


def _forest(image: np.ndarray, strokes: np.ndarray, masks: list[Pair]) -> np.ndarray:
    """Of the same strokes, and of the masks too."""
    own, random = filters(image, _FOREST_SIGMA), np.random.default_rng(0)
    rows, classes = [own[strokes != NO_LABEL]], [strokes[strokes != NO_LABEL]]
    for pixels, mask in (each.read() for each in masks):
        drawn = random.choice(np.flatnonzero(mask != NO_LABEL), _FOREST_PIXELS)
        rows.append(filters(pixels, _FOREST_SIGMA).reshape(mask.size, -1)[drawn])
        classes.append(mask.flat[drawn])
    forest = RandomForestClassifier(n_jobs=-1, random_state=0)
    forest.fit(np.vstack(rows), np.concatenate(classes))
    some = own[::_SCORED_STEP, ::_SCORED_STEP]
    return forest.predict(some.reshape(-1, some.shape[2])).reshape(some.shape[:2])


def corrected(bench: Bench, name: str, start: str, split: str) -> list[dict[str, Any]]:
    """For each of the first images that show every class, or else the most."""
    names, found = fine_sets.class_names(bench, name), []
    masks = fine_sets.training(bench, name, "5") if start != "empty" else []
    pairs = fine_sets.split(bench, name, split)
    pairs = sorted(pairs, key=lambda each: -len({*np.unique(each.read()[1])} - {NO_LABEL}))
    with bench.scratch() as collection, ExitStack() as stack:
        if masks:
            folder = stack.enter_context(fine_sets.as_folder(bench, name, masks))
            collection.ingest(folder, builds="exemplars")
        for pair in pairs[:_IMAGES]:
            image, truth = pair.read()

            def score(labels: np.ndarray, step: int = 1, truth: np.ndarray = truth) -> float:
                own = truth[::step, ::step]
                known = (own != NO_LABEL) & (labels != NO_LABEL)
                counts = fine_sets.confusion(own[known], labels[known], len(names))
                return 100 * fine_sets.image_iou(counts) if known.any() else 0.0

            strokes, figures = _paint(collection, pair, names, score)
            own = strokes[::_SCORED_STEP, ::_SCORED_STEP]
            peer = np.where(own == NO_LABEL, _forest(image, strokes, masks), own)
            found.append(figures | {"forest": score(peer, _SCORED_STEP)})
            collection.remove(pair.image.stem)
    return found


def summary(images: dict[str, list[dict[str, Any]]]) -> dict[str, Any]:
    every = [each for own in images.values() for each in own]
    changes = np.diff([each["curve"][SETTLING:] for each in every])
    sets = {
        name: np.mean([[each["curve"][0], each["curve"][-1], each["forest"]] for each in own], 0)
        for name, own in images.items()
    }
    return {
        "sets": sets,
        "mean": np.mean([*sets.values()], axis=0),
        "ahead": sum(ours > forest for _, ours, forest in sets.values()),
        "strokes": changes.size,
        "over_2": float((changes < -2).mean()),
        "over_10": int((changes < -10).sum()),
        "kept": [min(kept := [each["kept"] for each in every]), float(np.mean(kept))],
    }


def measure(bench: Bench, split: str = "test") -> dict[str, Any]:
    return {
        start: summary({name: bench.result(corrected, name, start, split) for name in SETS})
        for start in STARTS
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True)
    options = parser.parse_args()
    print(measure(Bench(options.data.resolve(), options.work.resolve()), "val"))
