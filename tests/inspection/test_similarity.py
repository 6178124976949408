"""The measures of similarity against outside implementations, and the test of resemblance against simulations."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import spatial, stats
from sklearn.metrics.pairwise import cosine_similarity, euclidean_distances, linear_kernel
from sklearn.preprocessing import KernelCenterer

from wmlab.inspection import relabelling
from wmlab.inspection.similarity import METHODS, similarity_matrix


def similarity(x, y, method):
    return similarity_matrix([x, y], METHODS[method])[0, 1]


def related_activities(seed, units=(7, 4), points=40):
    rng = np.random.default_rng(seed)
    shared = rng.normal(size=(points, 3))
    return [np.tanh(shared @ rng.normal(size=(3, count)) + rng.normal(size=count)) for count in units]


def test_cka_is_the_cosine_of_scikit_learns_centred_kernels():
    x, y = related_activities(0)
    kernels = [KernelCenterer().fit_transform(linear_kernel(activity)).ravel() for activity in (x, y)]
    assert similarity(x, y, "cka") == pytest.approx(cosine_similarity(kernels)[0, 1], abs=1e-5)


def test_procrustes_agrees_with_scipy_on_the_narrower_network_padded_with_zeros():
    x, y = related_activities(1)
    *_, disparity = spatial.procrustes(x, np.pad(y, ((0, 0), (0, 3))))
    assert similarity(x, y, "procrustes") == pytest.approx(np.sqrt(1 - disparity), abs=1e-5)


def test_rsa_is_spearmans_correlation_of_distances():
    x, y = related_activities(2)
    distances = [euclidean_distances(activity)[np.triu_indices(len(x), 1)] for activity in (x, y)]
    assert similarity(x, y, "rsa") == pytest.approx(stats.spearmanr(*distances).statistic, abs=1e-5)


@pytest.mark.parametrize(("method", "theirs"), [("cka", "cosine_cov"), ("procrustes", "bures"), ("rsa", "spearman")])
def test_rsatoolbox_agrees(method, theirs):
    rsatoolbox = pytest.importorskip("rsatoolbox")
    x, y = related_activities(4)
    distances = [rsatoolbox.rdm.calc_rdm(rsatoolbox.data.Dataset(activity), "euclidean") for activity in (x, y)]
    assert similarity(x, y, method) == pytest.approx(rsatoolbox.rdm.compare(*distances, theirs).item(), abs=1e-5)


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=10, derandomize=True, deadline=None)
@given(seed=st.integers(0, 1000), scale=st.floats(1e-3, 1e3))
def test_rotation_scale_shift_and_dead_units_change_nothing_but_stretching_does(method, seed, scale):
    x, y = related_activities(seed)
    moved = scale * (x @ stats.ortho_group.rvs(7, random_state=seed) + 3)
    moved = np.column_stack([moved, np.zeros(40), np.full(40, 0.7)])
    assert similarity(x, moved, method) == pytest.approx(1, abs=1e-5)
    assert similarity(y, moved, method) == pytest.approx(similarity(x, y, method), abs=1e-5)
    assert similarity(x, x * [100, 1, 1, 1, 1, 1, 1], method) < 0.999


@pytest.mark.parametrize("method", METHODS)
def test_a_network_without_a_representation_has_no_similarity(method):
    x, y = related_activities(3)
    matrix = similarity_matrix([x, y, None, np.full_like(x, 0.1), np.zeros_like(x), x * np.inf], METHODS[method])
    assert np.argwhere(np.isfinite(matrix)).tolist() == [[0, 1], [1, 0]]


def simulated_sides(rng, size, twins, shift):
    """Return the similarities, sides and families of members that vary in how typical they are."""
    families = np.concatenate([np.arange(size), np.arange(size) + size - twins])
    on_side = np.arange(2 * size) < size
    quirks = rng.normal(size=(2 * size, 6))[families] + 0.5 * rng.normal(size=(2 * size, 6))
    places = 1 + rng.lognormal(-0.7, 0.5, (2 * size, 1)) * quirks
    places[on_side, 0] += shift
    return relabelling.without_twins(cosine_similarity(places), families), on_side, families


@pytest.mark.parametrize("twins", [0, 6, 10])
def test_halves_of_one_population_seldom_differ_though_a_test_of_pairs_says_so(twins):
    rng = np.random.default_rng(twins)
    by_members, by_pairs = [], []
    for _ in range(400):
        matrix, on_side, families = simulated_sides(rng, 10, twins, shift=0)
        by_members.append(relabelling.compare_sides(matrix, on_side, families, rng, permutations=99).p <= 0.05)
        within, between = matrix[:10, :10][np.triu_indices(10, 1)], matrix[:10, 10:].ravel()
        between = between[np.isfinite(between)]
        by_pairs.append((within.mean() - between.mean()) / np.sqrt(within.var() / 45 + between.var() / 90) > 1.66)
    assert 0.02 < np.mean(by_members) <= 0.075 < np.mean(by_pairs)


@pytest.mark.parametrize("twins", [0, 10])
def test_a_real_difference_is_found_and_its_interval_covers_it(twins):
    rng = np.random.default_rng(0)
    tests = [relabelling.compare_sides(*simulated_sides(rng, 10, twins, 4), rng, permutations=99) for _ in range(200)]
    true_gap = np.mean([test.gap.mean for test in tests])
    assert np.mean([test.p <= 0.05 for test in tests]) > 0.9
    assert 0.9 < np.mean([test.gap.low < true_gap < test.gap.high for test in tests]) < 1


def test_the_means_leave_out_twins():
    on_side = np.arange(6) < 3
    matrix = np.where(on_side[:, None] == on_side, 0.8, 0.5)
    families = np.array([0, 1, 2, 0, 1, 2])
    matrix[families[:, None] == families] = 1
    test = relabelling.compare_sides(matrix, on_side, families, np.random.default_rng(0))
    assert (test.within.mean, test.between.mean, *test.gap) == pytest.approx((0.8, 0.5, 0.3, 0.3, 0.3))
    assert test.p == pytest.approx(2 / 8, abs=0.02)  # of the 8 ways to swap twins, none and all are as good
