from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from superdb import UNLABELLED
from superdb.core.annotation import Annotation
from superdb.core.raster import Raster
from superdb.core.tiling import tiles
from superdb.methods.exemplar.pixels import filters
from superdb.methods.exemplar.pixels.blending import HeldOut
from superdb.methods.exemplar.pixels.correction import Correction
from superdb.methods.exemplar.pixels.held_out import at_samples
from superdb.methods.exemplar.pixels.model import Blend
from superdb.methods.exemplar.pixels.network import Network
from superdb.methods.exemplar.pixels.sampling import draw_samples
from superdb.methods.exemplar.pixels.views import Viewer
from superdb.methods.scale import Scale
from superdb.vision.regions import is_strokes
from superdb.vision.vectors import softmax


def test_filters_do_not_depend_on_direction():
    values = np.random.default_rng(0).random((64, 64, 2), np.float32)
    y, x = np.random.default_rng(1).integers(64, size=(2, 200))
    upright = filters.responses_at(values, y, x)
    turned = filters.responses_at(np.rot90(values), 63 - x, y)
    assert upright.shape == (200, len(filters.filter_scales(2)))
    assert (np.abs(turned - upright).mean(axis=0) <= 0.02 * upright.std(axis=0) + 1e-6).all()


def test_blocks_leave_no_seam():
    """The image varies at every scale, so each filter needs all that it reaches."""
    random = np.random.default_rng(0)
    waves = [cv2.resize(random.random((4, n), np.float32), (1002, 20)) for n in (8, 40, 200, 1002)]
    values = np.mean(waves, axis=0)[..., None]
    first, _ = filters.blocks(values.shape)
    # The two pixels nearest to the seam take their wide filters from one cell, not from two.
    y, x = np.full(4, 10), first.core[1].stop + np.array([-4, -3, 2, 3])
    whole = filters.respond(values, *tiles(values.shape[:2], 1002))
    errors = np.abs(filters.responses_at(values, y, x) - whole.at(y, x)).max(axis=0)
    spreads = np.append(whole.fine.std(axis=(1, 2)), whole.wide.std(axis=(1, 2)))
    assert (errors / spreads).max() < 0.005


def test_a_block_gets_the_logits_that_its_pixels_would_get_singly():
    random = np.random.default_rng(0)
    fine, wide = random.random((3, 80, 24), np.float32), random.random((5, 20, 6), np.float32)
    inputs, network = (
        filters.Responses(fine, wide),
        Network.untrained((8, 16, 4), random),
    )
    y, x = np.indices((78, 23)).reshape(2, -1)
    singly = network.logits(inputs.at(y, x))
    assert pytest.approx(singly, abs=1e-5) == network.over(inputs, 2)[:, y, x].T


def test_a_correction_moves_only_what_is_like_its_pixels():
    random = np.random.default_rng(0)
    fine, wide = random.random((3, 40, 24), np.float32), np.ones((5, 10, 6), np.float32)
    inputs = filters.Responses(fine, wide)
    y, x = np.indices((40, 24)).reshape(2, -1)
    pixels = inputs.at(y, x)
    painted, odds = pixels[pixels[:, 0] > 0.9], np.float32([[0, -2]])
    metric, wanted = np.float32([6, 1, 1, *[1] * 5]), np.float32([[0, 1]])
    found = Correction.fit(
        np.arange(2), metric, painted, painted, odds, wanted, np.ones(len(painted))
    )
    assert pytest.approx(found.at(pixels), abs=1e-3) == found.over(inputs, 2)[:, y, x].T
    is_moved = (odds + found.at(pixels)).argmax(axis=1) == 1
    assert is_moved[pixels[:, 0] > 0.9].all() and not is_moved[pixels[:, 0] < 0.7].any()


def test_the_network_learns_what_no_line_can_part():
    random = np.random.default_rng(0)

    def batch():
        inputs = random.standard_normal((256, 2), np.float32)
        return inputs, np.eye(2, dtype=np.float32)[(inputs.prod(axis=1) > 0).astype(int)]

    network = Network.untrained((2, 32, 16, 2), random).trained(batch, 300)
    inputs, wanted = batch()
    assert (network.logits(inputs).argmax(axis=1) == wanted.argmax(axis=1)).mean() > 0.95


def test_samples_favour_a_rare_class_but_weigh_it_truly():
    mask = np.zeros((100, 100), np.uint16)
    mask[:10, :10], mask[90:] = 7, UNLABELLED
    y, x, weights, _ = draw_samples(Annotation(mask), None, 6000, False, 0)
    assert (mask[y, x] == 7).mean() > 0.05
    assert np.bincount(mask[y, x], weights)[[0, 7]] == pytest.approx([8900, 100])


def test_a_small_but_fully_labelled_spot_is_not_strokes():
    spot, strokes = np.full((2, 100, 100), UNLABELLED, np.uint16)
    spot[:30, :30] = np.indices((30, 30))[1] // 5 % 2
    strokes[10:13, 5:60], strokes[50:53, 5:60] = 0, 1
    assert is_strokes(strokes) and not is_strokes(spot)


def test_held_out_pixels_correct_areas_and_overconfidence():
    random = np.random.default_rng(0)
    logits = random.normal(0, 2, (20_000, 3)).astype(np.float32)
    labels = (softmax(logits).cumsum(axis=1)[:, :2] < random.random((20_000, 1))).sum(axis=1)
    noise, start = random.normal(0, 1, logits.shape).astype(np.float32), Blend(1, 0, [0, 0, 0])
    skewed = 4 * (logits + np.float32([1, 0, 0]))
    blend = HeldOut(skewed, noise, labels, np.ones(20_000)).blend(start, with_network=True)
    assert (blend.network_weight, blend.patch_weight) == pytest.approx((0.25, 0.1), abs=0.02)
    assert blend.offsets[1] - blend.offsets[0] == pytest.approx(1, abs=0.15)
    blend = HeldOut(noise, logits, labels, np.ones(20_000)).blend(start, with_network=True)
    assert (blend.network_weight, blend.patch_weight) == pytest.approx((0, 1), abs=0.15)


def test_a_copys_tokens_and_filters_lie_over_its_labels():
    mask = np.zeros((500, 600), np.uint16)
    mask[150:260, 200:450] = 1

    def brightness(rgb, rows, columns):
        return np.stack([cv2.resize(rgb, (columns, rows)).astype(np.float32)] * 2)

    encoder = SimpleNamespace(layers=brightness, middle=lambda *each: brightness(*each)[0])
    raster = Raster((60 + 120 * mask[..., None]).astype(np.uint8))
    viewer = Viewer(raster, Annotation(mask), Scale(is_fixed=True, image_side=280), encoder)
    for view in viewer.views(range(9)):
        assert (view.classes == mask[view.y, view.x]).all()
        for seen in (at_samples(view, view.layers[0])[:, 0], view.responses[:, 0]):
            assert np.corrcoef(seen, view.classes)[0, 1] > 0.9
