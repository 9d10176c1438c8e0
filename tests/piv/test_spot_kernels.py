"""The tracker's compiled kernels, each against plain NumPy or SciPy."""

import itertools

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial import KDTree, distance_matrix

from tfmuq.piv._assignment import likeliest_partners
from tfmuq.piv._filters import band_passed, blurred, concavity, summits
from tfmuq.piv._gaussians import ALL_PASS, SEEN, add_spots, moments, refine
from tfmuq.piv._glow import fine_band
from tfmuq.piv._kriging import krige
from tfmuq.piv._points import nearest, nearest_to

SPOTS = np.array([[20.3, 14.6, 9, 1.3], [23.4, 15.2, 6, 1.3], [1.2, 30.6, 12, 1.8]])
Y, X = np.mgrid[:40, :45]


def drawn(spots):
    return sum(
        flux * np.exp(-((X - x) ** 2 + (Y - y) ** 2) / (2 * s**2)) / (2 * np.pi * s**2)
        for x, y, flux, s in spots
    ).astype(np.float32)


def test_spots_are_gaussians_and_pass_a_band_as_the_image_does():
    for spots, band in (SPOTS, ALL_PASS), (SPOTS[:2], fine_band(1.3)):
        image = np.zeros(X.shape, np.float32)
        add_spots(image, spots, 1.0, band)
        expected = band_passed(drawn(spots), band)
        np.testing.assert_allclose(image, expected, atol=0.005 * expected.max())


def test_moments_are_sums_over_live_pixels():
    image = np.random.default_rng(0).normal(size=X.shape).astype(np.float32)
    image[13, 19:22] = np.nan
    for (x, y, _, sigma), found in zip(SPOTS, moments(image, SPOTS), strict=True):
        t, v = (X - x) / sigma, (Y - y) / sigma
        r2, z = t**2 + v**2, t + 1j * v
        bell = 2 * np.exp(-r2 / 2) * (np.maximum(abs(t), abs(v)) <= 3.5)
        shapes = [t, v, 1, r2 - 2, (z**2).real, (z**2).imag, t * (r2 - 2), v * (r2 - 2)]
        shapes += [(z**3).real / 3**0.5, -(z**3).imag / 3**0.5]
        expected = [np.nansum(image * bell * shape) for shape in shapes]
        np.testing.assert_allclose(found[:SEEN], expected, atol=1e-4)
        live = bell[np.isfinite(image)].sum() / (4 * np.pi * sigma**2)
        assert found[SEEN] == pytest.approx(live)


def test_refining_finds_spots_that_overlap():
    residual, spots = np.zeros(X.shape, np.float32), SPOTS * [1, 1, 0.7, 1.2] + 0.4
    add_spots(residual, SPOTS, 1.0, ALL_PASS)
    add_spots(residual, spots, -1.0, ALL_PASS)
    loose = np.full(spots.shape, 10.0)
    refine(residual, spots, spots.copy(), loose, 0 * spots, ALL_PASS, 1e-4, 0.01, 120)
    np.testing.assert_allclose(spots, SPOTS, atol=0.01)
    assert abs(residual).max() < 2e-3


def test_filters():
    image = np.random.default_rng(0).random(X.shape, np.float32)
    smooth = ndimage.gaussian_filter(image, 1.2, mode="constant", radius=4)
    np.testing.assert_allclose(blurred(image, 1.2), smooth, atol=1e-6)
    inner = np.s_[1:-1, 1:-1]
    bent = -ndimage.laplace(image)[inner]
    np.testing.assert_allclose(concavity(image)[inner], bent, atol=1e-5)
    tops = ((ndimage.maximum_filter(image, 3) == image) & (image > 0.9))[inner]
    found = np.rint(summits(image, 0.9)[:, 1::-1])
    np.testing.assert_array_equal(found, np.argwhere(tops) + 1)


@pytest.mark.parametrize("count", [1, 12])
def test_nearest_neighbours_in_clusters_and_far_from_them(count):
    rng = np.random.default_rng(0)
    known = rng.normal(size=(200, 2)) * rng.choice([1, 40], (200, 1))
    places, everyone = rng.uniform(-300, 300, (50, 2)), np.arange(200)
    _, expected = KDTree(known).query(np.vstack([known, places]), count + 1)
    found = nearest(known, everyone, everyone, count)
    np.testing.assert_array_equal(found, expected[:200, 1:])
    np.testing.assert_array_equal(nearest_to(places, known, count), expected[200:, :-1])


def test_kriging_solves_the_ordinary_system():
    rng = np.random.default_rng(0)
    places, shifts = rng.uniform(0, 30, (13, 2)), rng.normal(size=(13, 2))
    asked = np.array([12])
    around = nearest(places, np.arange(12), asked, 12)
    mean, variance = krige(places, shifts, np.zeros(13), asked, around)

    apart = distance_matrix(places, places)
    apart /= 3 * apart[12].max()
    full = (1 + apart) * np.exp(-apart) + 1e-3 * np.eye(13)
    system = np.block([[full[:12, :12], np.ones((12, 1))], [np.ones(12), 0]])
    wanted = np.append(full[12, :12], 1)
    weights = np.linalg.solve(system, wanted)
    data = np.vstack([shifts[:12], [0, 0]])
    amplitude = np.sum(data * np.linalg.solve(system, data)) / 22
    np.testing.assert_allclose(mean[0], weights @ data, atol=1e-3)
    share = full[12, 12] - weights @ wanted
    assert variance[0] == pytest.approx(amplitude * share, rel=1e-2)


@pytest.mark.parametrize(
    "odds", [[[50, 9, 0], [0, 30, 4], [0, 0, 20]], [[900, 600, 0], [500, 900, 0]]]
)
def test_chances_are_those_of_all_possible_assignments(odds):
    odds = np.array(odds, float)
    n, total, exact = len(odds), 0.0, np.zeros(len(odds))
    for choice in itertools.product(range(-1, 3), repeat=n):
        pairs = [(i, j) for i, j in enumerate(choice) if j >= 0]
        if len({j for _, j in pairs}) == len(pairs):
            weight = np.prod([odds[pair] for pair in pairs])
            total, exact = total + weight, exact + weight * (choice == np.arange(n))
    candidates = np.tile(np.arange(3, dtype=np.int32), (n, 1))
    partner, chance = likeliest_partners(
        candidates, odds, np.full(n, 3), np.ones(n), np.ones(3)
    )
    np.testing.assert_array_equal(partner, np.arange(n))
    np.testing.assert_allclose(chance, exact / total, atol=0.05)
