import numpy as np
import pytest

import synth
import tfmuq
from validation import _metrics as metrics
from validation._ensemble import Ensemble
from validation._methods import measure
from validation.thickness import wave_stiffness


@pytest.mark.parametrize("level", [0.5, 0.68, 0.95])
def test_true_error_bars_cover_at_their_level(level):
    rng = np.random.default_rng(0)
    std = rng.uniform(0.1, 3, 40_000)
    error = std * rng.normal(size=std.shape)
    error[:5000] = np.nan

    assert metrics.coverage(error, std, level) == pytest.approx(level, abs=0.01)
    assert metrics.coverage(error, std / 2, level) < level - 0.2


def test_a_missing_error_bar_covers_nothing():
    assert metrics.coverage(np.array([0.1, 0.1]), np.array([np.nan, 1]), 0.95) == 0.5


def test_true_motion_is_the_windows_mean():
    scene = synth.scene("sinusoid", size=192, amplitude=2, wavelength=96)
    found = measure(scene, "paper", 0, window=32)

    wave = 2 * np.sinc(32 / 96) * np.sin(2 * np.pi * found.y / 96)
    assert metrics.true_motion(scene, found)[0, :, 3] == pytest.approx(wave, abs=5e-3)


def test_motion_and_its_truth_both_hold_drift_and_rotation():
    scene = synth.scene("no_cell", size=(256, 320), drift=(2, -1), rotation=0.5)
    found = measure(scene, "paper", 0)

    error = metrics.length(metrics.motion(found) - metrics.true_motion(scene, found))
    assert metrics.rms(error) < 0.15 * scene.pixel_size


def test_foreground_starts_at_the_rms():
    traction = np.array([[[0, 3, 0, 6.0]], [[1, 4, 0, 8.0]]])  # RMS 5.6
    assert metrics.foreground(traction).tolist() == [[False, False, False, True]]


def test_inner_region_drops_a_tenth_on_each_side():
    found = measure(synth.scene("uniform", size=(192, 352)), "paper", 0, window=32)
    assert found.ux.shape == (1, 11, 21)
    assert metrics.regions(found)["inner"].sum() == 9 * 17


def test_ensemble_error_splits_into_bias_and_scatter():
    scene = synth.scene("uniform", size=128, snr=20)
    members = [measure(scene.resample(n), "paper", n, window=32) for n in range(5)]
    ensemble = Ensemble.of(scene, members)

    bias = metrics.rms(metrics.length(ensemble.mean - ensemble.truth))
    scatter = np.sqrt(4 / 5) * metrics.rms(ensemble.scatter)
    assert ensemble.error == pytest.approx(np.hypot(bias, scatter))


@pytest.mark.parametrize("thickness", [0.5, 5, 50])
def test_the_papers_formula_agrees_with_the_substrate(thickness):
    gel = tfmuq.Substrate(young=3e3, poisson=0.4, thickness=thickness)
    compliances = np.ravel(gel.compliances(np.array([0.2])))
    assert compliances * wave_stiffness(0.2, thickness, 3e3, 0.4) == pytest.approx(1)
