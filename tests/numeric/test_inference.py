from itertools import combinations, product

import numpy as np
import pytest
from bkgco import GCO
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import additive_chi2_kernel

from superdb.methods.exemplar.patches import upsampling
from superdb.methods.exemplar.patches.ridge import Ridge, kernel
from superdb.methods.graph_cuts import minimise
from superdb.methods.hsn.chi2_svm import chi2_distances, fit_svm, shares
from superdb.methods.hsn.robust_pn import Cliques, PixelCrf, contrast_edges
from superdb.methods.superparsing import likelihoods, random_fields
from superdb.methods.superparsing.feature_weights import fit_feature_weights
from superdb.methods.superparsing.swap import alpha_beta_swap, swap_move
from superdb.vision.regions import connected_regions
from superdb.vision.vectors import normalise

seeded = pytest.mark.parametrize("seed", range(12))


def test_the_ratio_follows_superparsings_rule():
    votes = np.array([[[3.0, 1.0, 0.0]]])
    ratios = np.exp(likelihoods.feature_log_ratios(votes, np.array([50, 40, 10]), 100))
    np.testing.assert_allclose(ratios[0, 0], [4 / 2 * 100 / 50, 2 / 4 * 100 / 40, 1 / 5], rtol=1e-6)


def test_an_edge_like_known_borders_is_cheap_to_cut():
    votes = np.zeros((2, 2, 2), np.float32)
    votes[0, 1], votes[0, 0], votes[1, 1] = [0, 9], [20, 0], [19, 1]
    ratios = likelihoods.pair_log_ratios(votes, np.array([[20, 9], [9, 20]]), np.array([[0], [1]]))
    np.testing.assert_allclose(np.exp(ratios[:, 0, 1]), [1 / 40, 10 / 2 * 49 / 9], rtol=1e-5)
    cost = random_fields.contrast_cost(ratios)
    assert cost[0, 0, 1] > 0.5 > cost[1, 1, 0] > cost[1, 1, 1] == 0


@seeded
def test_the_mrf_cost_is_a_semi_metric(seed):
    counts = np.triu(np.random.default_rng(seed).integers(0, 4, (5, 5)) ** 4)
    cost = random_fields.cooccurrence_cost(random_fields.neighbour_probabilities(counts + counts.T))
    assert (cost == cost.T).all() and not cost.diagonal().any()
    assert cost.min() >= 0 and cost.max() <= 1


def random_field(seed, nodes=7, labels=4):
    random = np.random.default_rng(seed)
    edges = random.permutation(list(combinations(range(nodes), 2)))[:10]
    smooth = np.triu(random.random((len(edges), labels, labels)), 1) * 0.6
    return random.random((nodes, labels)), edges, smooth + smooth.transpose(0, 2, 1)


@seeded
def test_a_swap_move_is_the_best_of_all_swaps(seed):
    field = random_field(seed)
    labels = np.random.default_rng(seed).integers(4, size=7)
    options = [(0, 2) if label in (0, 2) else (label,) for label in labels]
    best = min(random_fields.energy(np.array(each), *field) for each in product(*options))
    assert random_fields.energy(swap_move(labels, (0, 2), *field), *field) == pytest.approx(best)


@seeded
def test_no_swap_improves_the_solution(seed):
    field = random_field(seed)
    labels = alpha_beta_swap(*field)
    for pair in combinations(range(4), 2):
        moved = swap_move(labels, pair, *field)
        assert random_fields.energy(moved, *field) >= random_fields.energy(labels, *field) - 1e-8


@seeded
def test_energies_agree_with_gcos(seed):
    data, edges, smooth = random_field(seed)
    shared = np.broadcast_to(smooth[0], smooth.shape)
    labels = alpha_beta_swap(data, edges, shared)
    with GCO(*data.shape) as gco:
        gco.set_data_cost(data).set_smooth_cost(smooth[0]).set_neighbors(edges).set_labeling(labels)
        assert gco.compute_energy() == pytest.approx(
            random_fields.energy(labels, data, edges, shared)
        )


@seeded
def test_a_graph_cut_finds_the_least_energy(seed):
    random = np.random.default_rng(seed)
    pairs = np.array(list(combinations(range(8), 2)))[random.permutation(28)[:14]]
    unary, costs = random.normal(size=(8, 2)), random.random((14, 4))
    unary[0, 0] = 1e12
    costs[:, 1] += costs[:, 0] + costs[:, 3]

    def energy(values):
        paid = costs[np.arange(14), np.take(values, pairs) @ [2, 1]]
        return unary[np.arange(8), values].sum() + paid.sum()

    least = min(map(energy, product((0, 1), repeat=8)))
    assert energy(minimise(unary, pairs, costs)) == pytest.approx(least)


def pixel_crf(seed):
    random = np.random.default_rng(seed)
    edges, contrast = contrast_edges(random.integers(255, size=(3, 3, 3)))
    segmentations = [
        Cliques(members, random.random((members.max() + 1, 3)) * 3, random.uniform(0.2, 0.5))
        for members in (np.zeros(9, int), np.arange(9) // 5, np.arange(9) % 3)
    ]
    return PixelCrf(random.random((9, 3)) * 2, edges, contrast * 0.3, segmentations)


@seeded
def test_an_expansion_is_the_best_of_all_expansions(seed):
    crf, random = pixel_crf(seed), np.random.default_rng(seed)
    labels = random.choice(3, 9, p=random.permutation([0.8, 0.1, 0.1]))
    for alpha in range(3):
        best = min(crf.energy(np.where(take, alpha, labels)) for take in product((0, 1), repeat=9))
        assert crf.energy(crf.expand(labels, alpha)) == pytest.approx(best)


@seeded
def test_the_energy_never_rises(seed):
    crf = pixel_crf(seed)
    labels = crf.unary.argmin(axis=1)
    assert crf.energy(crf.solve()) <= crf.energy(labels) + 1e-9
    first = crf.unary.sum(axis=0).argmin()
    assert crf.energy(crf.solve()) <= crf.energy(crf.expand(labels, first)) + 1e-9
    for alpha in (0, 1, 2, 1, 0):
        before, labels = crf.energy(labels), crf.expand(labels, alpha)
        assert crf.energy(labels) <= before + 1e-9


@seeded
def test_local_energies_are_what_changing_one_label_costs(seed):
    crf, field = pixel_crf(seed), random_field(seed)
    labels = np.random.default_rng(seed).integers(3, size=9)
    for node, label in product(range(7), range(3)):
        moved = np.where(np.arange(9) == node, label, labels)
        change = crf.energy(moved) - crf.energy(labels)
        assert crf.local_energies(labels)[node, label] == pytest.approx(change)
        local = random_fields.local_energies(node, labels[:7], *field)
        change = random_fields.energy(moved[:7], *field) - random_fields.energy(labels[:7], *field)
        assert local[label] - local[labels[node]] == pytest.approx(change)
    assert crf.local_energies(crf.solve()).min() > -1e-9


def test_a_clique_costs_more_for_each_stray_pixel_up_to_its_cap():
    cliques = Cliques(np.zeros(10, int), np.array([[0.0, 6.0]]), 0.3)
    costs = [cliques.uncapped_costs((np.arange(10) < n).astype(int)).min() for n in range(6)]
    assert costs == pytest.approx([0, 2, 4, 6, 6, 6])


@seeded
def test_chi2_distances_are_scikit_learns(seed):
    random = np.random.default_rng(seed)
    left, right = (shares(random.poisson(0.7, (n, 40))) for n in (5, 300))
    np.testing.assert_allclose(
        chi2_distances(left, right), -additive_chi2_kernel(left, right), atol=1e-5
    )


def test_the_svms_probabilities_are_calibrated():
    random = np.random.default_rng(0)
    labels = random.integers(3, size=1500)
    histograms = shares(random.poisson(5 + 2 * np.eye(3, 12)[labels]))
    svm = fit_svm(histograms[:900], labels[:900], np.arange(900) < 300)
    probabilities = np.exp(svm.log_probabilities(histograms[900:]))
    accuracy = (probabilities.argmax(axis=1) == labels[900:]).mean()
    assert accuracy > 0.45
    assert probabilities.max(axis=1).mean() == pytest.approx(accuracy, abs=0.08)


@seeded
def test_ridge_is_scikit_learns_and_its_terms_sum_to_its_scores(seed):
    random = np.random.default_rng(seed)
    stored, tokens = (normalise(random.normal(size=(n, 16)).astype("f")) for n in (40, 9))
    one_hot, ridges = np.eye(3)[random.integers(3, size=40)], random.uniform(0.05, 1, 40)
    ridge = Ridge.fit(stored, ridges)
    theirs = KernelRidge(alpha=1, kernel="rbf", gamma=1).fit(stored, one_hot, 1 / ridges)
    np.testing.assert_allclose(
        kernel(tokens, stored) @ ridge.solve(one_hot), theirs.predict(tokens), atol=1e-4
    )
    np.testing.assert_allclose(ridge.weights(tokens).T @ one_hot, theirs.predict(tokens), atol=1e-4)


def test_upsampling_moves_a_border_onto_the_images_edge():
    guide = np.zeros((36, 54, 3), np.uint8)
    guide[:, 24:] = 255
    scores = np.zeros((4, 6, 2), np.float32)
    scores[:, :3, 0] = scores[:, 3:, 1] = 1
    scores[:, 2] = 2 / 3, 1 / 3
    planes = upsampling.upsample(scores, upsampling.bilateral_weights(guide))
    labels = upsampling.label(dict(zip([5, 300], planes)), (36, 54), 6, False).labels
    assert (labels[:, :24] == 5).all() and (labels[:, 24:] == 300).all()


@seeded
def test_patch_shares_give_the_upsampled_score(seed):
    random = np.random.default_rng(seed)
    weights = upsampling.bilateral_weights(random.integers(256, size=(27, 36, 3), dtype=np.uint8))
    scores = random.random((3, 4, 1), np.float32)
    (plane,) = upsampling.upsample(scores, weights)
    for y, x in [(0, 0), (26, 35), random.integers((27, 36))]:
        shares = upsampling.patch_shares(weights, y, x)
        assert (shares * scores[..., 0]).sum() == pytest.approx(plane[y, x], abs=1e-5)


def test_grain_scatters_no_specks_along_a_border():
    grey = np.linspace(0, 255, 54)[:, None] + np.random.default_rng(0).normal(0, 30, (180, 54, 1))
    guide = grey.clip(0, 255).astype(np.uint8).repeat(3, axis=2)
    scores = np.zeros((20, 6, 2), np.float32)
    scores[..., 0], scores[..., 1] = np.linspace(0, 1, 6), np.linspace(1, 0, 6)
    planes = upsampling.upsample(scores, upsampling.bilateral_weights(guide))
    labels = upsampling.label(dict(enumerate(planes)), (180, 54), 6, False).labels
    assert connected_regions(labels).max() == 2


def test_an_informative_feature_gets_the_weight():
    random = np.random.default_rng(0)
    truth, ratios = random.integers(4, size=800), random.normal(size=(800, 3, 4))
    ratios[np.arange(800), 1, truth] += 2
    weights = fit_feature_weights([(ratios, np.zeros(4), truth)])
    assert weights[1] > 3 * max(weights[0], weights[2])


def test_an_images_own_colours_move_a_doubtful_border_and_no_sure_label():
    image = np.full((40, 100, 3), (200, 40, 40), np.uint8)
    image[:, 56:] = image[:4, :4] = 40, 40, 200
    blue = np.tile(np.linspace(0, 1, 100, dtype=np.float32), (40, 1))
    planes = upsampling.with_own_colours({3: 1 - blue, 7: blue}, image)
    assert ((planes[7] > planes[3]) == (np.arange(100) >= 56)).all()
