import numpy as np
import pytest

from superdb import UNLABELLED
from superdb.core.annotation import Annotation
from superdb.methods.exemplar import filters
from superdb.methods.exemplar.held_out import Judge
from superdb.methods.exemplar.network import Network, softmax
from superdb.methods.exemplar.refining import BlockInputs
from superdb.methods.exemplar.sampling import draw_samples, is_strokes


def test_filters_do_not_depend_on_direction():
    values = np.random.default_rng(0).random((64, 64, 2), np.float32)
    y, x = np.random.default_rng(1).integers(64, size=(2, 200))
    upright = filters.responses_at(values, y, x)
    turned = filters.responses_at(np.rot90(values), 63 - x, y)
    assert upright.shape == (200, len(filters.filter_scales(2)))
    assert (np.abs(turned - upright).mean(axis=0) <= 0.02 * upright.std(axis=0) + 1e-6).all()


def test_blocks_leave_no_seam():
    values = np.random.default_rng(0).random((20, 1002, 1), np.float32)
    (_, first), _ = filters.blocks(values.shape)
    y, x = np.full(8, 10), first.stop + np.arange(-4, 4)
    whole = filters.respond(values, np.s_[0:20, 0:1002]).at(y, x)
    count = len(filters.respond(values, np.s_[0:4, 0:4]).fine)
    assert filters.responses_at(values, y, x)[:, :count] == pytest.approx(
        whole[:, :count], abs=0.02
    )


def test_a_block_gets_the_logits_that_its_pixels_would_get_singly():
    random = np.random.default_rng(0)
    fine, wide = random.random((3, 80, 24), np.float32), random.random((5, 20, 6), np.float32)
    inputs, network = (
        BlockInputs(np.s_[0:78, 0:23], fine, wide),
        Network.untrained((8, 16, 4), random),
    )
    y, x = np.indices((78, 23)).reshape(2, -1)
    singly = network.logits(inputs.at(y, x))
    assert pytest.approx(singly, abs=1e-5) == inputs.logits(network)[:, y, x].T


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
    samples = draw_samples(np.zeros((100, 100, 1), np.float32), None, Annotation(mask), 24_000)
    assert (samples.classes == mask[samples.y, samples.x]).all()
    assert (samples.classes == 7).mean() > 0.05
    assert np.bincount(samples.classes, samples.weights)[[0, 7]] == pytest.approx([8900, 100])


def test_a_small_but_fully_labelled_spot_is_not_strokes():
    spot, strokes = np.full((2, 100, 100), UNLABELLED, np.uint16)
    spot[:30, :30] = np.indices((30, 30))[1] // 5 % 2
    strokes[10:13, 5:60], strokes[50:53, 5:60] = 0, 1
    assert is_strokes(strokes) and not is_strokes(spot)


def test_held_out_pixels_correct_areas_and_overconfidence():
    random = np.random.default_rng(0)
    logits = random.normal(0, 2, (20_000, 3)).astype(np.float32)
    labels = (softmax(logits).cumsum(axis=1)[:, :2] < random.random((20_000, 1))).sum(axis=1)
    judge = Judge(labels, np.ones(20_000), 3)
    assert judge.sharpness(4 * logits, 1) == pytest.approx(0.25, rel=0.2)
    boosts = judge.boosts(logits + np.float32([1, 0, 0]))
    assert boosts[1] - boosts[0] == pytest.approx(1, abs=0.15)
