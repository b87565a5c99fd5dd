"""The builds `slicoN` and `graph`: what the thesis stores of each training image."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from superdb.core.limits import UNLABELLED
from superdb.core.workers import Workers
from superdb.methods.stored import Parameters
from superdb.methods.superparsing import neighbourhoods
from superdb.methods.superparsing.description import (
    Description,
    describe,
    with_sketches,
    working_image,
)
from superdb.methods.superparsing.descriptors import PYRAMID_WORDS
from superdb.methods.superparsing.features import WORDS, pair_distances
from superdb.store import builds, images
from superdb.store.builds import Build
from superdb.store.database import Connection, Database
from superdb.store.images import StoredImage
from superdb.store.superparsing import superpixel_rows
from superdb.vision import superpixels
from superdb.vision.regions import scale_boxes
from superdb.vision.resizing import resize_labels
from superdb.vision.texture import dense_sift, filter_responses, sample_pixels
from superdb.vision.vectors import k_means, nearest

_DICTIONARY_PIXELS = 60_000
_SAMPLE_SUPERPIXELS = 100  # of each image, which bounds the fit's memory at any N
_SKETCH_WIDTH = 96


def fit(
    database: Database, name: str, options: Parameters, training: Sequence[int], workers: Workers
) -> tuple[Parameters, dict[str, np.ndarray]]:
    """Dictionaries first, then all that is measured in their words."""
    sample = training[: neighbourhoods.SAMPLE_IMAGES]
    draw = partial(_draw_pixels, database, _DICTIONARY_PIXELS // len(sample))
    responses, sift = map(np.vstack, zip(*workers.map(draw, sample, f"{name}: dictionaries")))
    fitted = {
        "texton_words": k_means(responses, WORDS),
        "sift_words": k_means(sift, WORDS),
        "pyramid_words": k_means(sift, PYRAMID_WORDS),
    }
    task = partial(_describe_sample, database, name, dict(fitted))
    wholes, features, distances, sizes = zip(*workers.map(task, sample, f"{name}: radii"))
    image_numbers = np.repeat(np.arange(len(sample)), [len(each[0]) for each in features])
    radii = []
    for feature, parts in enumerate(zip(*features)):
        values = np.vstack(parts)
        radii.append(neighbourhoods.fit_radius(values, image_numbers, len(values) / sum(sizes)))
        fitted[f"cells_{feature}"] = neighbourhoods.fit_cells(values)
    fitted["radii"] = np.array(radii, np.float32)
    fitted["window_edges"] = neighbourhoods.fit_windows(np.vstack(distances))
    for descriptor in ("pyramid", "gist"):
        fitted[f"{descriptor}_axes"] = _principal_axes(np.stack([w[descriptor] for w in wholes]))
    return {"sample_images": len(sample)}, fitted


def _draw_pixels(database: Database, count: int, image_id: int) -> list[np.ndarray]:
    with database.connection() as connection:
        image = working_image(images.load_evidence(connection, image_id).pixels)
    return [sample_pixels(dense, count) for dense in (filter_responses(image), dense_sift(image))]


def _describe_sample(
    database: Database, name: str, dictionaries: dict[str, np.ndarray], image_id: int
) -> tuple[dict[str, np.ndarray], list[np.ndarray], np.ndarray, int]:
    with database.connection() as connection:
        described = describe(images.load_evidence(connection, image_id).pixels, name, dictionaries)
    random = np.random.default_rng(described.edges.ravel())
    chosen = random.permutation(len(described.features[0]))[:_SAMPLE_SUPERPIXELS]
    distances = pair_distances(described.features, described.edges)
    features = [values[chosen] for values in described.features]
    return described.descriptors, features, distances, len(described.features[0])


def _principal_axes(descriptors: np.ndarray) -> np.ndarray:
    axes = np.linalg.svd(descriptors - descriptors.mean(axis=0), full_matrices=False)[2]
    return np.pad(axes[:_SKETCH_WIDTH], ((0, max(_SKETCH_WIDTH - len(axes), 0)), (0, 0)))


def write_image(
    database: Database, connection: Connection, build: Build, image: StoredImage, threads: int
) -> None:
    fitted = builds.arrays(database, build)
    described = describe(image.pixels, build.name, fitted, threads)
    mask = resize_labels(image.mask, described.segments.shape)
    classes = superpixels.majority_labels(described.segments, mask)
    is_evidence = image.split == images.TRAIN and bool((classes != UNLABELLED).any())
    descriptors = with_sketches(described.descriptors, fitted)
    superpixel_rows.write_descriptors(connection, build, image.id, descriptors, is_evidence)
    if is_evidence:
        _write_evidence(connection, build, image, described, classes, fitted)


def _write_evidence(
    connection: Connection,
    build: Build,
    image: StoredImage,
    described: Description,
    classes: np.ndarray,
    fitted: dict[str, np.ndarray],
) -> None:
    """Only valid superpixels are stored, numbered without gaps."""
    segments, valid = described.segments, classes != UNLABELLED
    features = [values[valid] for values in described.features]
    cells = [
        nearest(values, fitted[f"cells_{feature}"]) + feature * neighbourhoods.MAX_CELLS
        for feature, values in enumerate(features)
    ]
    areas = np.bincount(segments.ravel())[valid] / segments.size
    boxes = scale_boxes(superpixels.corners(segments)[valid], segments.shape, image.mask.shape)
    superpixel_rows.write_superpixels(
        connection, build, image.id, classes[valid], areas, boxes, features, cells
    )
    edges = described.edges[valid[described.edges].all(axis=1)]
    distances = pair_distances(described.features, edges)
    superpixel_rows.write_pairs(
        connection,
        build,
        image.id,
        (np.cumsum(valid) - 1)[edges],
        classes[valid],
        superpixels.stacking(segments, edges),
        distances,
        neighbourhoods.windows_of(distances, fitted["window_edges"]),
        neighbourhoods.window_count(fitted["window_edges"]),
    )
