"""Two pixel classifiers: our scripts of the recipes of ilastik and Convpaint, not those tools.

The forest has 100 trees on scikit-image's multiscale features. The boosted trees also see DINOv2's
tokens. Both take the settings that score best on the validation images. As a program, it takes
`MODEL OUT PHOTO…`, and labels the photos with a classifier that `save_fitted` wrote.
"""

import pickle
import sys
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import product
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image
from scipy import ndimage
from skimage.feature import multiscale_basic_features
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier

from benchmarks import fine_sets
from benchmarks.bench import Bench
from benchmarks.fine_sets import NO_LABEL, Pair
from superdb.core.workers import core_count
from superdb.encoders.weights import DEFAULT_ENCODER, PINNED, load_encoder

PEERS = ("forest", "trees")
TRAINING_PIXELS = 40_000
SCORED_PIXELS = 20_000  # of each validation and test image
_SIGMAS = 0.5 * 2.0 ** np.arange(6)
_LARGEST_SIGMAS = {"5": (4.0, 16.0), "strokes": (2.0, 4.0, 8.0, 16.0)}  # strokes are quick to fit
_PRIOR_POWERS = (0.0, 0.25, 0.5, 0.75, 1.0)
_COMPONENTS = 48
_LEAST_SIDE = 504  # smaller images are enlarged for the encoder


@dataclass(frozen=True)
class Pixels:
    """Some pixels of one image."""

    pair: Pair
    filters: np.ndarray  # (pixels, channels, scales, 4)
    places: np.ndarray  # (2, pixels): down and across, from 0 to 1
    classes: np.ndarray
    weights: np.ndarray  # how many of the image's pixels each stands for

    @cached_property
    def tokens(self) -> np.ndarray:
        """The whole image's."""
        return _tokens(self.pair.read()[0])


def _tokens(image: np.ndarray) -> np.ndarray:
    image, encoder = np.atleast_3d(image), load_encoder(PINNED[DEFAULT_ENCODER], core_count())
    scale = max(_LEAST_SIDE / min(image.shape[:2]), 1) / encoder.patch
    rgb = np.repeat(image, 3 // image.shape[2], axis=2)
    return encoder.layers(rgb, *(round(side * scale) for side in image.shape[:2]))[0]


def filters(image: np.ndarray, largest_sigma: float) -> np.ndarray:
    """(H, W, filters), by channel, then scale, then kind."""
    return multiscale_basic_features(
        np.atleast_3d(image),
        sigma_min=_SIGMAS[0],
        sigma_max=largest_sigma,
        channel_axis=-1,
        workers=core_count(),
    )


def read_pixels(pair: Pair, count: int | None) -> Pixels:
    """Every pixel, or `count` labelled ones, drawn for each class by the root of its area."""
    image, mask = pair.read()
    chosen, weights = np.arange(mask.size), np.ones(mask.size)
    if count:
        random = np.random.default_rng(0)
        members = [np.flatnonzero(mask == each) for each in np.unique(mask[mask != NO_LABEL])]
        areas = np.array([len(each) for each in members])
        quotas = np.minimum(np.ceil(count * areas**0.5 / (areas**0.5).sum()).astype(int), areas)
        chosen = np.concatenate([random.choice(m, n, False) for m, n in zip(members, quotas)])
        weights = np.repeat(areas / quotas, quotas)
    found = filters(image, _SIGMAS[-1]).reshape(mask.size, -1, len(_SIGMAS), 4)[chosen]
    places = (np.stack(np.divmod(chosen, mask.shape[1])) + 0.5) / np.array(mask.shape)[:, None]
    return Pixels(pair, found, places, mask.ravel()[chosen], weights)


_cached_pixels = lru_cache(maxsize=64)(read_pixels)


@dataclass
class Classifier:
    peer: str
    largest_sigma: float
    trees: int = 100
    model: Any = field(init=False)
    components: PCA = field(init=False)
    prior: np.ndarray = field(init=False)  # each class's share of the labels over that of the draw

    def fit(self, images: list[Pixels]) -> Classifier:
        if self.peer == "forest":
            self.model = RandomForestClassifier(self.trees, n_jobs=core_count(), random_state=0)
        else:
            self.model = HistGradientBoostingClassifier(
                max_iter=self.trees, early_stopping=False, l2_regularization=1, random_state=0
            )
            tokens = np.vstack([each.tokens.reshape(-1, each.tokens.shape[2]) for each in images])
            self.components = PCA(_COMPONENTS, random_state=0).fit(tokens)
        classes = np.concatenate([each.classes for each in images])
        weights = np.concatenate([each.weights for each in images])
        drawn = np.random.default_rng(0).permutation(len(classes))[:TRAINING_PIXELS]
        self.model.fit(np.vstack([self._features(each) for each in images])[drawn], classes[drawn])
        self.prior = np.array([weights[classes == each].mean() for each in self.model.classes_])
        return self

    def _features(self, pixels: Pixels) -> np.ndarray:
        filters = pixels.filters[:, :, self.largest_sigma >= _SIGMAS].reshape(
            len(pixels.classes), -1
        )
        if self.peer == "forest":
            return filters
        rows, columns, width = pixels.tokens.shape
        planes = self.components.transform(pixels.tokens.reshape(-1, width)).T
        at = pixels.places * [[rows], [columns]] - 0.5
        tokens = [
            ndimage.map_coordinates(plane.reshape(rows, columns), at, order=1, mode="nearest")
            for plane in planes
        ]
        return np.column_stack([filters, *tokens])

    def label(self, pixels: Pixels, prior_powers: list[float]) -> list[np.ndarray]:
        """For each power. At 0 rare classes keep the favour of the draw, and at 1 they lose it."""
        odds = self.model.predict_proba(self._features(pixels))
        return [self.model.classes_[(odds * self.prior**p).argmax(axis=1)] for p in prior_powers]

    def label_image(self, image: np.ndarray, prior_power: float) -> np.ndarray:
        """Every pixel, with no filter worked out that the model doesn't use."""
        features = [filters(image, self.largest_sigma)]
        if self.peer == "trees":
            tokens = _tokens(image)
            grid = self.components.transform(tokens.reshape(-1, tokens.shape[2]))
            features.append(cv2.resize(grid.reshape(*tokens.shape[:2], -1), image.shape[1::-1]))
        odds = self.model.predict_proba(np.dstack(features).reshape(np.prod(image.shape[:2]), -1))
        labels = self.model.classes_[(odds * self.prior**prior_power).argmax(axis=1)]
        return labels.reshape(image.shape[:2])


def _training(bench: Bench, name: str, labels: str) -> list[Pixels]:
    pairs = fine_sets.training(bench, name, labels)
    return [
        _cached_pixels(pair, TRAINING_PIXELS if len(pairs) == 1 else SCORED_PIXELS)
        for pair in pairs
    ]


def _scores(
    bench: Bench, name: str, part: str, classifier: Classifier, prior_powers: list[float]
) -> list[float]:
    classes = len(fine_sets.class_names(bench, name))
    counts = np.zeros((len(prior_powers), classes, classes))
    for pair in fine_sets.split(bench, name, part):
        pixels = _cached_pixels(pair, SCORED_PIXELS)
        for total, guess in zip(counts, classifier.label(pixels, prior_powers)):
            total += fine_sets.confusion(pixels.classes, guess, classes, pixels.weights)
    return [fine_sets.iou(each) for each in counts]


def peer_settings(bench: Bench, peer: str, name: str, labels: str) -> list[float]:
    """The largest filter and the prior's power that do best on validation images, with 25 trees."""
    scores = [
        _scores(bench, name, "val", classifier, list(_PRIOR_POWERS))
        for sigma in _LARGEST_SIGMAS[labels]
        for classifier in [Classifier(peer, sigma, 25).fit(_training(bench, name, labels))]
    ]
    return list(list(product(_LARGEST_SIGMAS[labels], _PRIOR_POWERS))[np.argmax(scores)])


def tuned(bench: Bench, peer: str, name: str, labels: str) -> list[float]:
    """Twenty images include the validation ones, so all full masks take the settings of five."""
    return bench.result(peer_settings, peer, name, labels if labels == "strokes" else "5")


def peer_iou(bench: Bench, peer: str, name: str, labels: str) -> float:
    sigma, power = tuned(bench, peer, name, labels)
    classifier = Classifier(peer, sigma).fit(_training(bench, name, labels))
    for pair in fine_sets.pictured(bench) if name == fine_sets.PICTURED else ():
        (guess,) = classifier.label(_cached_pixels(pair, None), [power])
        file = fine_sets.prediction_file(bench, peer, labels, pair)
        np.save(file, guess.reshape(pair.read()[1].shape))
    return _scores(bench, name, "test", classifier, [power])[0]


def save_fitted(bench: Bench, peer: str, name: str, file: Path) -> None:
    sigma, power = tuned(bench, peer, name, "5")
    file.write_bytes(
        pickle.dumps((Classifier(peer, sigma).fit(_training(bench, name, "5")), power))
    )


def parse(model: Path, out: Path, *photos: Path) -> None:
    classifier, power = pickle.loads(model.read_bytes())
    out.mkdir(parents=True, exist_ok=True)
    for photo in photos:
        labels = classifier.label_image(np.asarray(Image.open(photo)), power)
        Image.fromarray(labels).save(out / f"{photo.stem}.labels.png")


if __name__ == "__main__":
    parse(*map(Path, sys.argv[1:]))
