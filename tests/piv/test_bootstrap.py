import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import DBSCAN

import synth
from tfmuq.piv._bootstrap import draw_masks, fast_bootstrap, literal_bootstrap
from tfmuq.piv._correlation import SUBPIXEL_FITS, WindowPairs, correlate
from tfmuq.piv._images import prepare
from tfmuq.piv._replicates import (
    direction_std,
    is_one_cluster,
    replicate_std,
    std_variation,
)
from tfmuq.piv._windows import WindowGrid

GAUSSIAN = SUBPIXEL_FITS["gaussian"]


def window_pairs(reference, deformed, window):
    grid = WindowGrid.covering(reference.shape, window, window)
    first, second = (prepare(image, "").beads for image in (reference, deformed))
    return WindowPairs(first, second, grid, np.zeros_like(grid.corners))


def fast(pairs, masks, fit=GAUSSIAN):
    return pairs.map(lambda a, b: fast_bootstrap(a, b, correlate(a, b), masks, fit))


def assert_fast_is_literal(reference, deformed, window, fit=GAUSSIAN):
    pairs = window_pairs(reference, deformed, window)
    masks = draw_masks(50, window, np.random.default_rng(0))
    ours = fast(pairs, masks, fit)
    literal = pairs.map(lambda a, b: literal_bootstrap(a, b, masks, fit))

    assert np.isclose(ours, literal, atol=2e-3, equal_nan=True).mean() > 0.998
    medians = [np.median(replicate_std(one)) for one in (ours, literal)]
    assert medians[0] == pytest.approx(medians[1], rel=0.02)
    verdicts = [is_one_cluster(one, window / 10) for one in (ours, literal)]
    assert np.mean(verdicts[0] != verdicts[1]) < 0.005


@pytest.mark.parametrize("snr", [10, 20, 30, 50])
@pytest.mark.parametrize("shift", [(2, 0.6), (0.5, -1.5)])
@pytest.mark.parametrize("density", [0.02, 0.002])
def test_fast_bootstrap_is_the_literal_one(snr, shift, density):
    scene = synth.scene("uniform", size=384, snr=snr, shift=shift, density=density)
    assert_fast_is_literal(scene.reference, scene.deformed[0], 32)


@pytest.mark.parametrize("window", [17, 64])
@pytest.mark.parametrize("fit", SUBPIXEL_FITS.values())
def test_fast_bootstrap_with_other_windows_and_fits(window, fit):
    scene = synth.scene("shear", size=384, snr=15, bead_sigma=2.0)
    assert_fast_is_literal(scene.reference, scene.deformed[0], window, fit)


@pytest.mark.parametrize("window", [32, 64])
def test_fast_bootstrap_on_real_pairs(real_pair, window):
    assert_fast_is_literal(*real_pair, window)


def test_sigma_matches_resampling_the_whole_image_with_replacement():
    scene = synth.scene("uniform", size=384, snr=20, rng=1)
    pairs = window_pairs(scene.reference, scene.deformed[0], 32)
    rng = np.random.default_rng(2)
    published = []
    for _ in range(60):
        drawn = rng.integers(pairs.deformed.size, size=pairs.deformed.size)
        masked = np.zeros_like(pairs.deformed)
        masked.flat[drawn] = pairs.deformed.flat[drawn]
        copy = WindowPairs(pairs.reference, masked, pairs.grid, pairs.offset)
        published.append(copy.shifts(GAUSSIAN))
    ours = replicate_std(fast(pairs, draw_masks(60, 32, rng)))
    expected = np.median(np.nanstd(published, axis=0, ddof=1))
    assert np.median(ours) == pytest.approx(expected, rel=0.04)


@given(seed=st.integers(0), count=st.integers(5, 60), radius=st.floats(0.3, 3))
def test_validation_agrees_with_scikit_learn(seed, count, radius):
    rng = np.random.default_rng(seed)
    shape = (count, 2, 12)
    replicates = rng.normal(size=shape) * rng.uniform(0.05, 1, 12)
    replicates += 6 * (rng.random((count, 1, 12)) < rng.uniform(-0.2, 0.3, 12))
    failed = rng.random((count, 1, 12)) < rng.uniform(-0.4, 0.4, 12)
    replicates = np.where(failed, np.nan, replicates)

    dbscan = DBSCAN(radius, min_samples=int(np.ceil(count / 10)))
    for points, passed in zip(
        replicates.transpose(2, 0, 1), is_one_cluster(replicates, radius), strict=True
    ):
        found = points[np.isfinite(points[:, 0])]
        labels = dbscan.fit_predict(found) if len(found) else np.array([-1])
        lost = count - np.sum(labels == 0)
        assert passed == (labels.max() == 0 and lost <= 0.3 * count)


def test_variation_predicts_the_scatter_of_sigma_between_runs():
    rng = np.random.default_rng(0)
    replicates = rng.uniform(-1, 1, (50, 2, 4000)) * [[1], [0.4]]
    curve = std_variation(replicates, 50)
    for count in (5, 20, 50):
        sigma = np.hypot(*replicates[:count].std(axis=0, ddof=1))
        assert curve[count - 1] == pytest.approx(sigma.std() / sigma.mean(), rel=0.08)


def test_direction_spread_wraps_around():
    angle = np.random.default_rng(0).normal(np.pi, 0.4, (20_000, 1))
    replicates = 3 * np.stack([np.cos(angle), np.sin(angle)], axis=1)
    replicates[::7] = np.nan
    assert direction_std(replicates) == pytest.approx(0.4, rel=0.02)
