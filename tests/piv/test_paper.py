"""The options that belong to the paper's method."""

import numpy as np
import pytest

import synth
import tfmuq


def measure(scene, **options):
    return tfmuq.measure_displacement(
        scene.reference,
        scene.deformed,
        **{"pixel_size": 1.0, "method": "paper", "window": 32} | options,
    )


@pytest.fixture(scope="module")
def scene():
    return synth.scene("uniform", size=320, snr=25)


@pytest.mark.parametrize("subpixel", ["gaussian", "polynomial"])
@pytest.mark.parametrize("spacing", [7, 16, 50])
def test_any_spacing_and_fit_find_the_shift(scene, subpixel, spacing):
    result = measure(scene, subpixel=subpixel, spacing=spacing)
    assert result.spacing == (spacing, spacing)
    # Beads that leave a window pull its peak to a whole pixel by up to 2σ²/W.
    assert [*result.drift_x, *result.drift_y] == pytest.approx([2, 0.6], abs=0.09)
    assert result.ux.std() < 0.08


def test_passes_follow_beads_beyond_half_a_window():
    scene = synth.scene("sinusoid", size=768, amplitude=14, wavelength=1200, snr=30)

    def good_share(passes):
        result = measure(scene, window=24, passes=passes)
        truth = scene.displacement(result.x, result.y[:, None])
        return np.mean(abs(result.ux[0] + result.drift_x - truth[0]) < 0.4)

    assert good_share(1) < 0.9
    assert good_share(3) > 0.98


def test_raw_images_turn_an_offset_into_sigma():
    scene = synth.scene("uniform", size=256, snr=30, offset=2000)
    raw, subtracted = (measure(scene, background=one) for one in ("raw", "subtract"))
    assert np.median(raw.ux_std) > 4 * np.median(subtracted.ux_std)


def test_masking_both_windows_widens_sigma(scene):
    ratio = np.median(measure(scene, resample="both").ux_std / measure(scene).ux_std)
    assert 1.5 < ratio < 3


def test_bad_windows_are_filled_and_get_five_times_the_largest_sigma():
    scene = synth.scene("shear", size=320, snr=30)
    scene.deformed[0, 100:170, 100:170] = 0
    result = measure(scene)
    bad = ~result.valid
    assert 4 <= bad.sum() <= 30
    assert result.ux_std[bad] == pytest.approx(5 * result.ux_std[~bad].max())
    truth = scene.displacement(result.x, result.y[:, None])[:1]
    assert np.all(abs(result.ux + result.drift_x - truth)[bad] < 1)
    assert np.isnan(result.angle_std[bad]).all()


def test_direction_spread_is_sigma_over_length():
    result = measure(synth.scene("shear", size=512, snr=30))
    length = np.hypot(result.ux, result.uy)
    expected = np.hypot(result.ux_std, result.uy_std) / np.sqrt(2) / length
    assert np.median((result.angle_std / expected)[length > 3]) == pytest.approx(
        1, abs=0.05
    )


def test_bootstrap_stops_at_the_target_variation(scene):
    result = measure(scene, n_bootstrap=400, target_variation=0.05)
    curve = result.std_variation[0]
    assert 80 < len(curve) < 140
    assert curve[-1] <= 0.05

    sigmas = [
        np.hypot(again.ux_std, again.uy_std)
        for again in (measure(scene, n_bootstrap=len(curve), rng=i) for i in range(12))
    ]
    observed = np.std(sigmas, axis=0, ddof=1) / np.mean(sigmas, axis=0)
    assert np.median(observed) == pytest.approx(0.05, rel=0.15)


def test_unreachable_target_is_reported(scene):
    with pytest.warns(tfmuq.TfmWarning, match="raise n_bootstrap"):
        measure(scene, n_bootstrap=20, target_variation=0.01)
