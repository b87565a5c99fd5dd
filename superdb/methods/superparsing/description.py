"""Describes an image as the thesis does: global descriptors, superpixels and their features."""

from dataclasses import dataclass

import numpy as np

from superdb.core.workers import side_by_side
from superdb.methods.superparsing import descriptors
from superdb.methods.superparsing.features import local_features
from superdb.vision import superpixels
from superdb.vision.regions import touching
from superdb.vision.resizing import resize, resize_labels, shape_with_area
from superdb.vision.texture import dense_sift, filter_responses, word_map

# The thesis's filters and dilations are sized for 256×256, so every image is brought to that area.
_WORKING_AREA = 256 * 256


@dataclass(frozen=True)
class Description:
    descriptors: dict[str, np.ndarray]
    segments: np.ndarray  # at the working size
    features: list[np.ndarray]
    edges: np.ndarray  # (e, 2) adjacent superpixels


def working_image(image: np.ndarray) -> np.ndarray:
    return resize(image, shape_with_area(image.shape, _WORKING_AREA, least=16))


def describe(
    image: np.ndarray, build_name: str, dictionaries: dict[str, np.ndarray], threads: int = 1
) -> Description:
    image = working_image(image)

    def words(dense: np.ndarray, dictionary: str) -> np.ndarray:
        return word_map(dense, dictionaries[dictionary])

    def segment() -> np.ndarray:
        if build_name == "graph":
            return superpixels.graph_based(image)
        return superpixels.slico(image, int(build_name.removeprefix("slico")))

    def texture() -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]:
        sift = dense_sift(image)
        whole = {
            "pyramid": descriptors.spatial_pyramid(words(sift[::2, ::2], "pyramid_words")),
            "gist": descriptors.colour_gist(image),
            "colour": descriptors.colour_histogram(image),
        }
        maps = words(filter_responses(image), "texton_words"), words(sift, "sift_words")
        return whole, resize_labels(maps[0], image.shape), resize_labels(maps[1], image.shape)

    segments, (whole, textons, sift) = side_by_side([segment, texture], threads)
    features = local_features(image, segments, textons, sift)
    return Description(whole, segments, features, touching(segments)[0])


def with_sketches(
    whole: dict[str, np.ndarray], fitted: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """Adds the short projections by which the wide descriptors are indexed."""
    return whole | {
        f"{name}_sketch": fitted[f"{name}_axes"] @ whole[name] for name in ("pyramid", "gist")
    }
