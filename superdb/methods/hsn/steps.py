"""HSN (Ibrahim and El-Saban): a pixel CRF with cliques from six segmentations."""

import logging
import random
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from superdb.core.workers import side_by_side
from superdb.methods.base import Labelling, NoEvidenceError, Query, Reasons, Support
from superdb.methods.hsn.build import SEGMENTATIONS, STEP, segment, small_image_and_words
from superdb.methods.hsn.chi2_svm import Chi2Svm, fit_svm, shares
from superdb.methods.hsn.robust_pn import Cliques, PixelCrf, clique_costs, contrast_edges
from superdb.methods.hsn.settings import HsnSettings, segmentation_names
from superdb.methods.stored import Excluded, StoredLabeller
from superdb.store import builds, classes
from superdb.store.builds import Build
from superdb.store.database import Database
from superdb.store.hsn import hsn_rows
from superdb.vision.resizing import move_point, resize_labels

log = logging.getLogger("superdb")

_UNARY = "A"
_TRUNCATION = 0.3
_TRAINING_ROWS = 6000  # the kernel matrix grows with the square of this
_MOST_OF_A_CLASS = 1000
_LEAST_LOG_PROBABILITY = -12.0


@dataclass(frozen=True)
class Classified:
    """One segmentation of the photo, with its SVM's probabilities for each superpixel."""

    segments: np.ndarray
    histograms: np.ndarray
    svm: Chi2Svm
    sources: np.ndarray  # image id, class id, fold and box of each of the SVM's rows
    log_probabilities: np.ndarray

    def over(self, class_ids: np.ndarray) -> np.ndarray:
        """Log probabilities of the given classes. A coarse segmentation may never have seen one."""
        same = self.svm.classes[:, None] == class_ids
        logs = np.where(same.any(axis=0), self.log_probabilities @ same, -np.inf)
        return np.maximum(logs, _LEAST_LOG_PROBABILITY)


@dataclass(frozen=True)
class Potentials:
    shape: tuple[int, ...]
    small_image: np.ndarray
    by_name: dict[str, Classified]

    def random_field(self, settings: HsnSettings) -> PixelCrf:
        """A pixel here stands for STEP² of the paper's, and an edge for STEP of them."""
        first = self.by_name[_UNARY]
        class_ids = first.svm.classes
        logs = first.over(class_ids)[first.segments.ravel()]  # equation 2
        cliques = []
        for name in segmentation_names(settings.segmentations):
            members = self.by_name[name].segments.ravel()
            costs = clique_costs(self.by_name[name].over(class_ids), np.bincount(members) * STEP**2)
            cliques.append(Cliques(members, settings.clique_weight * costs, _TRUNCATION))
        edges, contrast = contrast_edges(self.small_image)
        return PixelCrf(-logs * STEP**2, edges, settings.smoothing * STEP * contrast, cliques)

    def decide(self, settings: HsnSettings) -> Labelling:
        first, field = self.by_name[_UNARY], self.random_field(settings)
        labels = field.solve()
        confidence = np.exp(
            -field.unary[np.arange(len(labels)), labels] / STEP**2, dtype=np.float32
        )
        small = first.svm.classes[labels].astype(np.uint16).reshape(first.segments.shape)
        return Labelling(resize_labels(small, self.shape), confidence.reshape(small.shape))

    def explain(self, settings: HsnSettings, x: int, y: int) -> Reasons:
        """Scores are probabilities, given every other pixel's label.

        The supports are the support vectors' terms for the class that the SVM finds likeliest.
        """
        first = self.by_name[_UNARY]
        point = move_point(x, y, self.shape, first.segments.shape)
        superpixel = first.segments[point]
        logs = first.log_probabilities[superpixel]
        terms = (
            first.svm.kernel(first.histograms[[superpixel]])[0] * first.svm.duals[:, logs.argmax()]
        )
        supports = [
            Support(row[0], row[1], term, tuple(row[3:]))
            for row, term in zip(first.sources.tolist(), terms.tolist())
            if term
        ]
        field = self.random_field(settings)
        energies = field.local_energies(field.solve()).reshape(*first.segments.shape, -1)[point]
        odds, ids = np.exp(-energies / STEP**2), first.svm.classes.tolist()
        return Reasons(
            dict(zip(ids, (odds / odds.sum()).tolist())),
            supports,
            retrieved_scores=dict(zip(ids, np.exp(logs).tolist())),
        )


def gather(
    database: Database, build: Build, excluded: Excluded, query: Query, settings: HsnSettings
) -> Potentials:
    small, words = small_image_and_words(database, build, query.raster.rgb)
    with database.connection() as connection:
        fold = hsn_rows.fold_to_leave_out(connection, excluded)

    def classify(name: str) -> Classified:
        svm, sources = _classifier(database, build, name, fold, str(build.contents))
        cut = segment(small, words, name)
        histograms = shares(cut.neighbourhood_counts(SEGMENTATIONS[name].hops))
        return Classified(cut.segments, histograms, svm, sources, svm.log_probabilities(histograms))

    names = list({_UNARY, *segmentation_names(settings.segmentations)})
    random.shuffle(names)  # so that threads which find the SVMs stale each fit a different one
    results = side_by_side([partial(classify, name) for name in names], min(query.threads, 2))
    return Potentials(query.raster.shape, small, dict(zip(names, results)))


labeller = partial(StoredLabeller, gather)


@lru_cache(maxsize=len(SEGMENTATIONS) * 2)
def _classifier(
    database: Database, build: Build, name: str, fold: int, contents: str
) -> tuple[Chi2Svm, np.ndarray]:
    """An SVM can't forget one image, so scoring a training image leaves out its whole fold."""
    key = build.id, name, fold
    with database.transaction() as connection:
        packed = hsn_rows.locked_classifier(connection, key, contents)
        if packed is None:
            log.info("Fitting HSN's SVM for segmentation %s.", name)
            each = min(_TRAINING_ROWS // len(classes.names(connection)), _MOST_OF_A_CLASS)
            counts, sources = hsn_rows.training_sample(
                connection, build, name, SEGMENTATIONS[name].hops, fold, each
            )
            if len(counts) == 0:
                raise NoEvidenceError(build.name)
            svm = fit_svm(shares(counts), sources[:, 1], sources[:, 2] == sources[:, 2].max())
            packed = builds.pack_arrays(vars(svm) | {"sources": sources})
            hsn_rows.store_classifier(connection, key, contents, packed)
    arrays = builds.unpack_arrays(packed)
    sources = arrays.pop("sources")
    return Chi2Svm(**arrays), sources
