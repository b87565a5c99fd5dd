"""The build `hsn`: six QuickShift segmentations, with their SIFT histograms and adjacency."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
from scipy import sparse

from superdb.core.limits import UNLABELLED
from superdb.core.workers import Workers
from superdb.methods.hsn.quickshift import quickshift
from superdb.methods.stored import Parameters
from superdb.store import builds, images
from superdb.store.builds import Build
from superdb.store.database import Connection, Database
from superdb.store.hsn import hsn_rows
from superdb.store.images import StoredImage
from superdb.vision import superpixels
from superdb.vision.regions import scale_boxes, touching
from superdb.vision.resizing import resize, resize_labels, shape_with_area
from superdb.vision.texture import dense_sift, sample_pixels, word_map
from superdb.vision.vectors import k_means


@dataclass(frozen=True)
class Segmentation:
    sigma: float
    tau: float
    colour_weight: float  # λ, moved until superpixels have the paper's mean size
    hops: int


# Table 1, with its λ and σ columns exchanged.
SEGMENTATIONS = {
    "A": Segmentation(2, 8, 0.62, 2),
    "B": Segmentation(4, 8, 0.52, 2),
    "C": Segmentation(2, 20, 0.58, 1),
    "D": Segmentation(5, 10, 0.63, 1),
    "E": Segmentation(10, 8, 0.46, 1),
    "F": Segmentation(7, 10, 0.27, 1),
}
STEP = 2  # words, superpixels and the CRF are on every second pixel
_WORDS = 400
_MAX_AREA = 500 * 375  # the paper's images
_SAMPLE_IMAGES = 200
_DICTIONARY_PIXELS = 100_000


def working_sift(image: np.ndarray) -> np.ndarray:
    """On patches of 12 pixels, as Fulkerson et al. have it."""
    area = np.clip(image.shape[0] * image.shape[1], 32**2, _MAX_AREA)
    return dense_sift(resize(image, shape_with_area(image.shape, area, least=16)), 3, STEP)


@dataclass(frozen=True)
class Segmented:
    segments: np.ndarray
    adjacency: sparse.csr_array
    counts: np.ndarray  # (superpixels, words)

    def neighbourhood_counts(self, hops: int) -> np.ndarray:
        """Each superpixel's words, with those of all within `hops` steps of it."""
        step = self.adjacency + sparse.eye_array(len(self.counts))
        return (sparse.linalg.matrix_power(step, hops) > 0) @ self.counts


def segment(small_image: np.ndarray, words: np.ndarray, name: str) -> Segmented:
    """Both arrays have the working size over STEP."""
    chosen = SEGMENTATIONS[name]
    lab = cv2.cvtColor(small_image.astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    segments = quickshift(lab * chosen.colour_weight / STEP, chosen.sigma / STEP, chosen.tau / STEP)
    count, edges = int(segments.max()) + 1, touching(segments)[0]
    one_way = sparse.csr_array((np.ones(len(edges)), tuple(edges.T)), (count, count))
    counts = np.bincount((segments * _WORDS + words).ravel(), minlength=count * _WORDS)
    return Segmented(segments, one_way + one_way.T, counts.reshape(count, -1).astype(np.float32))


def small_image_and_words(
    database: Database, build: Build, image: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    words = word_map(working_sift(image), builds.arrays(database, build)["words"])
    return resize(image, words.shape), words


def fit(
    database: Database, name: str, options: Parameters, training: Sequence[int], workers: Workers
) -> tuple[Parameters, dict[str, np.ndarray]]:
    sample = training[:_SAMPLE_IMAGES]
    draw = partial(_draw_pixels, database, _DICTIONARY_PIXELS // len(sample))
    descriptors = np.vstack(list(workers.map(draw, sample, "hsn: dictionary")))
    return {"sample_images": len(sample)}, {"words": k_means(descriptors, _WORDS)}


def _draw_pixels(database: Database, count: int, image_id: int) -> np.ndarray:
    with database.connection() as connection:
        return sample_pixels(working_sift(images.load_evidence(connection, image_id).pixels), count)


def write_image(
    database: Database, connection: Connection, build: Build, image: StoredImage, threads: int
) -> None:
    if image.split != images.TRAIN:
        return
    small, words = small_image_and_words(database, build, image.pixels)
    mask = resize_labels(image.mask, words.shape)
    for name in SEGMENTATIONS:
        cut = segment(small, words, name)
        dominant = superpixels.majority_labels(cut.segments, mask, least=0.25).tolist()
        hsn_rows.write(
            connection,
            build,
            image.id,
            name,
            [None if class_id == UNLABELLED else class_id for class_id in dominant],
            cut.adjacency.tolil().rows,
            scale_boxes(superpixels.corners(cut.segments), words.shape, image.mask.shape),
            cut.counts,
        )
