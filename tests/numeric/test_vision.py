import numpy as np
import pytest
from scenes import scene
from scipy import ndimage

from superdb import UNLABELLED
from superdb.core.compiling import compiled
from superdb.encoders import patches
from superdb.methods.exemplar.patches.clustering import cut_exemplars, query_centres
from superdb.methods.hsn.quickshift import quickshift
from superdb.methods.superparsing import descriptors
from superdb.methods.superparsing.features import FEATURE_SIZES, local_features
from superdb.vision import superpixels, texture
from superdb.vision.regions import touching
from superdb.vision.vectors import normalise

SEEDS = range(5)


def test_filter_responses_are_convolutions_at_every_second_pixel():
    image = scene(0, 61, 75)[0]
    responses = texture.filter_responses(image)
    grey = texture.grey(image)
    direct = np.dstack([ndimage.convolve(grey, each) for each in texture.root_filter_set()])[
        ::2, ::2
    ]
    lengths = np.linalg.norm(direct, axis=2, keepdims=True)
    np.testing.assert_allclose(responses, direct * np.log1p(lengths / 2) / lengths, atol=1e-3)


def test_sift_puts_an_edge_in_its_orientation_and_flatness_nowhere():
    image = np.zeros((64, 64, 3), np.uint8)
    image[:, 32:] = 200
    sift = texture.dense_sift(image)
    by_orientation = sift[16, 16].reshape(16, 8).sum(axis=0)
    assert by_orientation[0] > 0.99 * by_orientation.sum()
    assert not sift[16, 2].any()


def test_global_descriptors_have_the_sizes_of_table_3_1():
    image = scene(0)[0]
    pyramid = descriptors.spatial_pyramid(np.random.default_rng(0).integers(200, size=(30, 41)))
    histogram = descriptors.colour_histogram(image)
    assert (len(pyramid), len(descriptors.colour_gist(image)), len(histogram)) == (4200, 960, 24)
    assert (pyramid.sum(), histogram.sum()) == pytest.approx((1, 3))


@pytest.mark.parametrize("seed", SEEDS)
def test_local_features_match_their_definitions(seed):
    random, image = np.random.default_rng(seed), scene(seed)[0]
    segments = superpixels.slico(image, 30)
    textons, sift = random.integers(100, size=(2, *segments.shape))
    features = dict(zip(FEATURE_SIZES, local_features(image, segments, textons, sift)))
    assert [f.shape[1] for f in features.values()] == list(FEATURE_SIZES.values())
    assert (len(features), sum(FEATURE_SIZES.values())) == (20, 1708)

    index = random.integers(segments.max() + 1)
    inside = segments == index
    y, x = np.nonzero(inside)
    wide = ndimage.binary_dilation(inside, np.ones((21, 21)))
    square = np.ones((11, 11))
    border = ndimage.binary_dilation(inside, square) & ~ndimage.binary_erosion(inside, square)
    rows, columns = np.indices(inside.shape)
    down = (rows - (y.min() + y.max()) / 2) / (np.ptp(y) + 1)
    right = (columns - (x.min() + x.max()) / 2) / (np.ptp(x) + 1)

    def histogram(words, where):
        return np.sqrt(np.bincount(words[where], minlength=100) / where.sum())

    expected = {
        "area": inside.mean(),
        "box_size": [(np.ptp(x) + 1) / 160, (np.ptp(y) + 1) / 120],
        "top_height": y.min() / 120,
        "position_mask": inside.reshape(8, 15, 8, 20).mean(axis=(1, 3)).ravel(),
        "textons": histogram(textons, inside),
        "sift_dilated": histogram(sift, wide),
        "sift_left": histogram(sift, border & (-right > abs(down))),
        "colour_mean": image[inside].mean(axis=0) / 255,
        "colour_spread": image[inside].std(axis=0) / 255,
    }
    for name, value in expected.items():
        np.testing.assert_allclose(features[name][index], value, atol=1e-3, err_msg=name)


def test_a_superpixel_needs_half_its_pixels_in_one_class():
    segments = np.repeat([[0, 1, 2]], 4, axis=1)
    mask = np.array([[7, 7, 1, 2, 1, 2, 3, 4, 0, 0, 0, UNLABELLED]], np.uint16)
    assert superpixels.majority_labels(segments, mask).tolist() == [7, UNLABELLED, 0]


def test_touching_counts_shared_sides():
    pairs, lengths = touching(np.array([[0, 0, 5], [0, 9, 5]], np.uint16))
    assert (pairs.tolist(), lengths.tolist()) == ([[0, 5], [0, 9], [5, 9]], [1, 2, 1])


@pytest.mark.parametrize("seed", SEEDS)
def test_every_region_has_an_exemplar_however_small(seed):
    random = np.random.default_rng(seed)
    mask = scene(seed, 333, 517)[1].astype(np.uint16)
    y, x = random.integers(333), random.integers(517)
    mask[y, x] = 900
    tokens = normalise(random.normal(size=(20, 45, 8)).astype(np.float32))
    cut = cut_exemplars(tokens, mask)
    assert set(cut.classes) == set(np.unique(mask))
    (speck,) = np.flatnonzero(cut.classes == 900)
    np.testing.assert_allclose(
        cut.embeddings[speck], tokens[y * 20 // 333, x * 45 // 517], atol=1e-5
    )
    left, top, width, height = cut.boxes[speck]
    assert left <= x < left + width and top <= y < top + height
    assert 0.9 < cut.areas.sum() <= 1.0001


def test_a_speckled_mask_gives_a_bounded_number_of_exemplars():
    random = np.random.default_rng(0)
    tokens = normalise(random.normal(size=(28, 28, 8)).astype(np.float32))
    cut = cut_exemplars(tokens, random.integers(3, size=(300, 300)).astype(np.uint16))
    assert len(cut.classes) <= 503 + 60


def test_many_fragments_leave_a_large_region_its_exemplars():
    tokens = normalise(np.random.default_rng(0).normal(size=(28, 28, 8)).astype(np.float32))
    mask = np.zeros((280, 280), np.uint16)
    mask[5::20, 5::20] = 1
    assert np.bincount(cut_exemplars(tokens, mask).classes).tolist() == [61, 196]


def test_queries_cover_a_lone_unusual_token():
    tokens = normalise(np.random.default_rng(0).normal(5, 1, (500, 16)).astype(np.float32))
    tokens[123] *= -1
    assert (query_centres(tokens, 10) @ tokens[123]).max() > 0.999


@pytest.mark.parametrize("shape", [(8, 8), (1, 5000), (4000, 6000), (1000, 12000), (9000, 700)])
@pytest.mark.parametrize("detail", [1, 3])
def test_tiles_cover_the_grid_once_and_stay_small(shape, detail):
    rows, columns = patches.patch_grid(shape, detail)
    covered = np.zeros((rows, columns), int)
    for tile in patches.token_tiles((rows, columns)):
        covered[tile.core] += 1
        assert covered[tile.core].size <= 1600
    assert (covered == 1).all()
    assert 0.9 <= rows * columns / (patches.BUDGET * detail**2) <= 4.2


def test_quickshift_never_crosses_an_edge_wider_than_tau():
    colours = np.random.default_rng(0).normal(size=(30, 40, 3))
    colours[:, 17:] += 20
    segments = quickshift(colours, 2, 6)
    assert not set(segments[:, :17].ravel()) & set(segments[:, 17:].ravel())
    assert segments.max() < quickshift(colours, 1, 2).max()


def test_loops_compile_where_no_cache_can_be_written(monkeypatch):
    monkeypatch.setattr("numba.core.caching.CacheImpl._locator_classes", [])
    assert compiled()(lambda value: value + 1)(1) == 2
