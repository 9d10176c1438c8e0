"""Each inner loop of the measurement gives the same in its CUDA form as on the host."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import synth
from tfmuq._backend import download
from tfmuq.piv._background import mark_dead_pixels, mend_hot_pixels, subtract_levels
from tfmuq.piv._bootstrap import draw_masks, fast_bootstrap
from tfmuq.piv._correlation import SUBPIXEL_FITS, correlate
from tfmuq.piv._gaps import middle_pair
from tfmuq.piv._images import prepare
from tfmuq.piv._lags import Contenders
from tfmuq.piv._replicates import is_one_cluster
from tfmuq.piv._warp import Warp
from tfmuq.piv._windows import WindowGrid, cut_windows

seeds, sides = st.integers(0), st.integers(20, 70)


@pytest.fixture(scope="module")
def compare(cuda):
    """Run `work` on the device and on the host, whose result is returned."""

    def compare(work, *arrays, atol=0):
        found, expected = work(*map(cuda.asarray, arrays)), work(*arrays)
        assert isinstance(found, cuda.ndarray)
        np.testing.assert_allclose(
            download(found), expected, rtol=1e-6, atol=atol, strict=True
        )
        return expected

    return compare


@given(ny=sides, nx=sides, seed=seeds)
def test_dead_pixels(compare, ny, nx, seed):
    rng = np.random.default_rng(seed)
    image = rng.random((ny, nx))
    for value in (-1, 0.5, 2, 2, np.inf, np.nan):
        for lines in (image, image.T):
            row, start = rng.integers(20, size=2)
            lines[row, start : start + rng.integers(14, 19)] = value
    compare(mark_dead_pixels, image)


@given(ny=sides, nx=sides, seed=seeds, dead=st.sampled_from([0, np.nan]))
def test_background(compare, ny, nx, seed, dead):
    rng = np.random.default_rng(seed)
    live = np.where(rng.random((ny, nx)) < 0.1, np.nan, rng.random((ny, nx), "f"))
    levels = rng.random((-(-ny // 16), -(-nx // 16)), "f")
    compare(lambda *pair: subtract_levels(*pair, dead), live, levels, atol=1e-6)


def test_hot_pixels_even_where_they_touch(compare):
    def mended(image):
        beads, live = image.copy(), image + 1
        mend_hot_pixels(beads, live)
        return np.stack([beads, live])

    rng = np.random.default_rng(0)
    values = np.float32([0, 0.1, 2, 30, 400])
    image = rng.choice(values, (90, 101), p=[0.4, 0.35, 0.1, 0.1, 0.05])
    assert (compare(mended, image, atol=1e-4)[0] != image).sum() > 500


@given(length=st.integers(1, 70), dtype=st.sampled_from("fd"), seed=seeds)
def test_medians_with_ties_and_gaps(compare, length, dtype, seed):
    rng = np.random.default_rng(seed)
    values = rng.integers(9, size=(3, 5, length)).astype(dtype)
    values[rng.random(values.shape) < [[[0]], [[0.5]], [[1]]]] = np.nan
    pair = compare(middle_pair, values)
    np.testing.assert_array_equal(pair[0].mean(axis=-1), np.median(values[0], axis=-1))


@given(size=st.integers(8, 40), centred=st.booleans(), seed=seeds)
def test_windows_on_and_off_the_image(compare, size, centred, seed):
    rng = np.random.default_rng(seed)
    image, corners = rng.random((45, 60), "f"), rng.integers(-45, 70, (2, 30))
    compare(
        lambda *a: cut_windows(*a, size, centred=centred), image, corners, atol=1e-6
    )


@pytest.mark.parametrize(("size", "fit"), [(17, "polynomial"), (40, "gaussian")])
def test_bootstrap_of_clear_crowded_and_blank_windows(compare, size, fit):
    def lags(first, second):
        return Contenders.of(first, second, correlate(first, second), fit.uses_corners)

    def replicates(first, second, masks):
        return fast_bootstrap(first, second, correlate(first, second), masks, fit)

    fit, rng = SUBPIXEL_FITS[fit], np.random.default_rng(0)
    scene = synth.scene("uniform", size=128, snr=15, shift=(0.5, -1.4))
    corners = WindowGrid.covering((128, 128), size, 25).corners
    first, second = (
        cut_windows(prepare(image, "").beads, corners, size, centred=True)
        for image in (scene.reference, scene.deformed[0])
    )
    first[:3], second[:3] = rng.normal(size=(2, 3, size, size))
    second[5] = 0
    counts = compare(lambda *pair: np.diff(lags(*pair).starts), first, second)
    assert len(lags(first, second).crowded) >= 3
    assert counts.max() > (9 if fit.uses_corners else 5)
    compare(replicates, first, second, draw_masks(20, size, rng), atol=1e-3)


@pytest.mark.parametrize("count", [5, 50, 300])
def test_dbscan(compare, count):
    rng = np.random.default_rng(0)
    replicates = rng.normal(size=(count, 2, 80)) * rng.uniform(0.05, 1.5, 80)
    replicates += 6 * (rng.random((count, 1, 80)) < rng.uniform(-0.2, 0.3, 80))
    failed = rng.random((count, 1, 80)) < rng.uniform(-0.4, 0.4, 80)
    replicates = np.where(failed, np.nan, replicates)
    assert 0.1 < compare(lambda one: is_one_cluster(one, 1.0), replicates).mean() < 0.9


@given(ny=sides, nx=sides, spacing=st.floats(4, 20), seed=seeds)
def test_pull_back(compare, ny, nx, spacing, seed):
    def pulled(coefficients, image):
        return Warp((ny, nx), spacing, coefficients).pull_back(image)

    rng = np.random.default_rng(seed)
    shape = Warp.uniform((ny, nx), spacing, np.zeros(2)).coefficients.shape
    compare(pulled, 5 * rng.normal(size=shape), rng.random((ny, nx), "f"), atol=1e-6)
