from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import synth
from tfmuq import InputError, measure_displacement
from tfmuq.advice import advise, choose_window
from tfmuq.advice._errors import traction_at
from tfmuq.advice._spectra import Rings, resolution
from tfmuq.report._advice import plot_advice


def advised(scene, **options):
    return advise(
        scene.reference, scene.deformed, pixel_size=scene.pixel_size, **options
    )


def true_error(scene, traction):
    x = scene.pixel_size * np.arange(26, 230, 4)
    error = traction_at(traction, x, x) - scene.traction(x, x[:, None])
    return np.sqrt((error**2).sum(axis=0).mean())


@pytest.fixture(scope="module")
def paper(cell):
    windows = [24, 48, 96, 200]
    return advised(cell, substrate=cell.substrate, method="paper", windows=windows)


@pytest.fixture(scope="module")
def adaptive(cell):
    return advised(cell, substrate=cell.substrate)


def test_the_papers_estimated_errors_follow_the_true_ones(cell, paper):
    truth = {window: true_error(cell, t) for window, t in paper.tractions.items()}
    estimates = paper.table.set_index("window")["error_pa"].dropna()
    assert estimates.to_dict() == pytest.approx(truth, rel=0.3)
    assert paper.window == min(truth, key=truth.get)
    assert paper.table.query("recommended")["window"].tolist() == [paper.window]
    assert f"{paper.window} px" in paper.reason


def test_a_window_that_cannot_be_measured_is_a_row_with_its_reason(paper):
    row = paper.table.iloc[-1]
    assert row["window"] == 200
    assert "too small" in row["failure"]
    assert np.isnan(row["sigma_um"])


def test_the_adaptive_method_shows_only_the_window_that_was_inverted(adaptive):
    table = adaptive.table.set_index("window")
    assert list(adaptive.tractions) == [adaptive.window] == [32]
    assert table["sigma_um"].notna().sum() > 1
    others = table.drop(32)
    assert others.loc[:, "resolution_um":"traction_window"].isna().all(axis=None)
    assert others["failure"].str.contains("does not depend on the window").all()
    assert table.loc[32, "resolution_um":"traction_window"].notna().all()
    titles = [ax.get_title() for ax in plot_advice(adaptive).axes]
    assert titles.count("Traction") == 1
    assert not any("energy" in title for title in titles)


def test_the_papers_resolution_is_where_the_error_overtakes_the_traction(paper):
    # White noise under a Gaussian of σ 2 nodes, with white errors a tenth as high.
    noise = np.random.default_rng(0).normal(size=(2, 1, 17, 128, 128))
    tx, ty = ndimage.gaussian_filter(noise[:, :, :1], 2, mode="wrap", axes=(-2, -1))
    x, (ex, ey) = 0.5 * np.arange(128), 0.1 * noise[:, :, 1:]
    maps = {"tx": tx[0], "ty": ty[0], "tx_draws": tx + ex, "ty_draws": ty + ey}
    t = replace(paper.tractions[48], x=x, y=x, **maps)
    wavenumber = np.sqrt(2 * np.log(10))  # at which exp(-k²σ²/2) is a tenth; σ is 1 µm
    assert resolution(t) == pytest.approx(np.pi / wavenumber, rel=0.05)


def test_rings_put_a_wave_at_its_wavelength():
    wave = 3 * np.sin(2 * np.pi * 0.5 * np.arange(151) / 6.5) * np.ones((90, 1))
    rings = Rings.on_grid(wave.shape, 0.5)
    power = rings.power(wave)
    assert rings.wavelength[power.argmax()] == pytest.approx(6.5, rel=0.09)
    assert power.sum() == pytest.approx(4.5, rel=0.02)


@pytest.mark.parametrize("method", ["adaptive", "paper"])
def test_a_target_gives_the_smallest_window_that_reaches_it(method):
    scene = synth.scene("uniform", size=256, pixel_size=0.2, snr=25, rng=0)

    def sigma(window):
        u = measure_displacement(
            scene.reference,
            scene.deformed,
            pixel_size=0.2,
            method=method,
            window=window,
        )
        return np.median(np.hypot(u.ux_std, u.uy_std)[u.valid])

    advice = advised(scene, method=method, target_sigma=(sigma(32) + sigma(48)) / 2)
    assert advice.window == 48
    assert not advice.tractions


def test_a_precise_window_that_is_mostly_empty_is_not_advised():
    scene = synth.scene("uniform", size=256, density=0.002, rng=0)
    table = advised(scene, target_sigma=1).table
    assert table["sigma_um"][0] < 1
    assert table.query("recommended")["bad_fraction"].item() <= 0.1


def test_a_target_out_of_reach_names_the_limit():
    scene = synth.scene("uniform", size=256, snr=25, rng=0)
    advice = advised(scene, target_sigma=1e-5)
    assert advice.window is None
    assert not advice.table["recommended"].any()
    assert "the largest candidate, and is limited by the beads" in advice.reason


def test_without_a_gel_the_advice_is_the_quick_rules(cell):
    advice = advised(cell, method="paper")
    quick = choose_window(cell.reference, cell.deformed, method="paper")
    assert (advice.window, advice.reason) == quick


@pytest.mark.parametrize("target", [None, 0.1])
def test_images_without_beads_or_a_match_get_no_window(cell, target):
    noise = np.random.default_rng(0).normal(100, 5, (2, 256, 256))
    haze = ndimage.gaussian_filter(noise[0], 30)
    for first, second, why in [
        (*noise, "no beads"),
        (haze, haze, "no beads"),
        (cell.reference, np.zeros((256, 256)), "deformed image shows no beads"),
        (cell.reference, cell.resample(1).reference, "do not match"),
    ]:
        advice = advise(first, second, pixel_size=1, target_sigma=target)
        assert advice.window is None
        assert why in advice.reason
        assert advice.table["failure"].all()


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"windows": []}, "number of windows"),
        ({"windows": [4]}, "at least 8"),
        ({"target_sigma": -1}, "positive"),
        ({"n_bootstrap": 20}, "option of the paper method"),
        ({"prior": "identity"}, "option of the paper method"),
        ({"colour": 1}, "colour is no option"),
        ({"ignore": np.zeros((9, 9))}, "differ in size"),
        ({"method": "best"}, "must be one of"),
    ],
)
def test_impossible_settings_are_refused(cell, options, why):
    with pytest.raises(InputError, match=why):
        advised(cell, substrate=cell.substrate, **options)


def test_a_series_is_refused(cell):
    with pytest.raises(InputError, match="one deformed frame"):
        advise(cell.reference, [cell.deformed[0]] * 2, pixel_size=1)


def test_the_figure_shows_what_there_is(cell, paper):
    refused = advise(cell.reference, 0 * cell.reference, pixel_size=1)
    precision = advised(cell, target_sigma=1e-6, windows=[32, 64])
    for advice, count in (paper, 6 + 3 * 3), (precision, 2 + 2), (refused, 0):
        figure = plot_advice(advice)
        figure.draw_without_rendering()
        assert len(figure.axes) == count
        assert figure.get_suptitle().split() == advice.reason.split()
