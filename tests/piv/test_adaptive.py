"""The adaptive method's maps, on plain fields and on spoilt images."""

import numpy as np
import pytest
import tifffile
from scipy import ndimage

import synth
import tfmuq
from tfmuq.piv._warp import Warp


def measure(scene, **options):
    return tfmuq.measure_displacement(
        scene.reference, scene.deformed, pixel_size=scene.pixel_size, **options
    )


def window_errors(scene, result):
    truth = scene.displacement(result.x, result.y[:, None])
    found = result.ux + result.drift_x, result.uy + result.drift_y
    return np.concatenate(found) - truth - scene.drift[0][:, None, None]


def test_pull_back_is_a_quintic_spline_along_a_cubic_one():
    rng = np.random.default_rng(0)
    image = rng.random((70, 91), np.float32)
    still = Warp.uniform(image.shape, 12.5, np.zeros(2))
    warp = Warp(image.shape, 12.5, 3 * rng.normal(size=still.coefficients.shape))
    pixels = np.mgrid[:70, :91].reshape(2, -1)[::-1].astype(float)
    x, y = pixels + warp.at(pixels)
    expected = ndimage.map_coordinates(image, [y, x], order=5, prefilter=False)
    expected[(x < 2) | (y < 2) | (x >= 88) | (y >= 67)] = np.nan
    np.testing.assert_allclose(warp.pull_back(image).ravel(), expected, atol=1e-5)


@pytest.mark.parametrize("name", ["uniform", "shear"])
@pytest.mark.parametrize("snr", [10, 30, 50])
def test_error_bars_hold_the_truth(name, snr):
    scene = synth.scene(name, size=640, snr=snr, rng=20)
    result = measure(scene)
    errors = window_errors(scene, result)
    assert 0.91 < np.mean(abs(errors) < 1.96 * result.ux_std) < 0.98
    paper = window_errors(scene, measure(scene, method="paper", window=32))
    assert errors.std() < 0.75 * paper.std()


def test_precision_is_near_the_limit_that_pixel_noise_sets():
    scene = synth.scene("uniform", size=512, snr=30, density=0.003, rng=21)
    result = measure(scene)
    bright = result.bead_std < 1.5 * np.median(result.bead_std)
    error = (result.bead_ux + result.drift_x - 2)[bright]
    # The Cramér-Rao bound for a Gaussian bead seen in two noisy images.
    bound = np.sqrt(2) * 10 ** (-30 / 20) / np.sqrt(np.pi / 2)
    assert bound * 0.9 < 1.48 * np.median(abs(error)) < bound * 1.25


def test_beads_on_strong_adhesions_are_followed_without_bias():
    scene = synth.scene("adhesions", size=512, peak=1400, rng=22)
    result = measure(scene)
    truth = scene.displacement(result.bead_x[0], result.bead_y[0])
    found = np.concatenate(
        [result.bead_ux + result.drift_x, result.bead_uy + result.drift_y]
    )
    far = np.hypot(*truth) > 4 * scene.pixel_size
    assert far.sum() > 30
    gain = np.sum((found * truth)[:, far]) / np.sum(truth[:, far] ** 2)
    assert gain == pytest.approx(1, abs=0.02)


def test_focus_change_and_bleaching_do_not_move_beads():
    scene = synth.scene("no_cell", size=384, snr=40, focus_change=1.0, bleaching=0.4)
    assert np.std(window_errors(scene, measure(scene))) < 0.015 * scene.pixel_size


def test_window_without_beads_has_no_value():
    scene = synth.scene(
        "uniform", size=384, snr=35, density=lambda x, y: 0.02 * (x > 128)
    )
    result = measure(scene)
    empty = result.x < 100
    assert result.valid[0][:, empty].mean() < 0.05
    assert np.isnan(result.ux[~result.valid]).all()
    assert result.valid[0][:, result.x > 140].all()


def test_hot_pixels_and_dust_are_not_followed():
    scene = synth.scene("shear", size=320, snr=30, drift=(25, -12), rng=23)
    rng = np.random.default_rng(0)
    hot, dust = 1.0 * (rng.random((2, 320, 320)) < [[[0.003]], [[0.0004]]])
    static = 8000 * hot + 60_000 * ndimage.gaussian_filter(dust, 1.8)
    scene.reference[:] += static
    scene.deformed[:] += static
    errors = window_errors(scene, measure(scene))
    assert np.nanpercentile(abs(errors), 99) < 0.2


def test_region_of_other_beads_is_left_out_with_a_warning():
    scene = synth.scene("uniform", size=320, snr=30, rng=24)
    scene.deformed[0, :, 200:] = scene.resample(25).reference[:, 200:]
    with pytest.warns(tfmuq.TfmWarning, match="do not match"):
        result = measure(scene)
    assert not result.valid[..., result.x > 230].any()
    assert result.valid[..., result.x < 170].all()


def test_option_of_the_other_method_is_refused():
    with pytest.raises(tfmuq.InputError, match="option of the paper method"):
        measure(synth.scene("uniform", size=128), n_bootstrap=20)


def test_turbulence_pair(data):
    folder = data / "known" / "turbulence"
    images = (tifffile.imread(folder / f"img{i}.tif") for i in (1, 2))
    result = tfmuq.measure_displacement(*images, pixel_size=1, window=12)
    flow = np.fromfile(folder / "flow.flo", "<f4", offset=12).reshape(256, 256, 2)
    nodes = np.meshgrid(result.y, result.x, indexing="ij")
    truth = [ndimage.map_coordinates(flow[..., i], nodes) for i in (0, 1)]
    found = np.concatenate([result.ux + result.drift_x, result.uy + result.drift_y])
    assert result.valid.mean() > 0.99
    assert np.sqrt(np.nanmean(((found - truth) ** 2).sum(axis=0))) < 0.2
