from contextlib import suppress

import numpy as np
import pytest

import synth
from tfmuq import InputError, measure_displacement
from tfmuq.advice import choose_window

METHODS = pytest.mark.parametrize("method", ["adaptive", "paper"])
USUAL = {"adaptive": 32, "paper": 64}


def chosen(scene, **options):
    return choose_window(scene.reference, scene.deformed, **options)[0]


def measured(scene, method, window):
    return measure_displacement(
        scene.reference, scene.deformed, pixel_size=1, method=method, window=window
    )


def test_the_papers_window_follows_the_features(cell):
    broad = synth.scene("monolayer", size=256, smoothness=8, rng=1)
    assert chosen(cell, method="paper") == 24
    assert chosen(broad, method="paper") in (32, 48)


def test_the_papers_window_grows_with_the_shift_unless_passes_follow_it():
    scene = synth.scene("adhesions", size=384, rotation=3.5, rng=0)
    window, reason = choose_window(scene.reference, scene.deformed, method="paper")
    assert window >= 32
    assert "move" in reason
    assert chosen(scene, method="paper", passes=3) < window


def test_the_adaptive_window_needs_no_look_at_the_deformed_image(cell):
    blank = choose_window(cell.reference, 0 * cell.reference)
    assert blank == choose_window(cell.reference, cell.deformed)
    assert blank[0] == 32


def test_sparse_beads_get_a_window_that_holds_some():
    scene = synth.scene("uniform", size=512, density=0.001, rng=0)
    window = chosen(scene)
    assert measured(scene, "adaptive", window).valid.mean() > 0.9
    assert measured(scene, "adaptive", 32).valid.mean() < 0.75


@METHODS
def test_without_deformation_the_usual_window_stands(method):
    scene = synth.scene("no_cell", size=256, faults=True, rng=2)
    assert chosen(scene, method=method) == USUAL[method]
    same = choose_window(scene.reference, scene.reference, method=method)
    assert same[0] == USUAL[method]


@METHODS
@pytest.mark.parametrize("shape", [(40, 40), (65, 77), (96, 1024), (301, 130)])
def test_the_window_measures_an_image_of_any_shape(method, shape):
    scene = synth.scene("sinusoid", size=shape, amplitude=1, density=0.03, rng=0)
    assert measured(scene, method, chosen(scene, method=method)).valid.mean() > 0.7


@METHODS
def test_drift_changes_nothing(cell, method):
    drifted = synth.scene(
        "adhesions", size=256, n_adhesions=6, snr=30, rng=5, drift=(15, -10)
    )
    assert chosen(drifted, method=method) == chosen(cell, method=method)


def test_a_pair_that_only_larger_windows_match_is_not_given_up():
    scene = synth.scene("uniform", size=384, density=0.004, snr=2, rng=0)
    with pytest.raises(InputError, match="do not match"):
        measured(scene, "paper", USUAL["paper"])
    u = measured(scene, "paper", chosen(scene, method="paper"))
    assert [*u.drift_x, *u.drift_y] == pytest.approx([2, 0.6], abs=0.5)


def test_a_match_that_only_plain_correlation_accepts_is_not_chosen():
    scene = synth.scene("uniform", size=384, density=0.004, snr=0, rng=0)
    with suppress(InputError):
        assert chosen(scene, method="paper") != 128
    with pytest.raises(InputError, match="do not match"):
        measured(scene, "paper", 128)


def test_the_most_deformed_frame_of_a_series_decides(cell):
    frames = np.stack([cell.reference, 0 * cell.reference, cell.deformed[0]])
    series = choose_window(cell.reference, frames, method="paper")
    assert series == choose_window(cell.reference, cell.deformed, method="paper")


def test_an_ignored_cell_has_no_say():
    spot = synth.Spots(np.array([[20, 20]]), np.array([2.5]), np.array([[900, 0]]))
    gel = synth.scene("no_cell", size=64).substrate
    scene = synth.from_traction(spot, substrate=gel, pixel_size=0.3, size=320, rng=0)
    ignore = np.zeros((320, 320))
    ignore[:190, :190] = 1
    assert chosen(scene, method="paper") < chosen(scene, method="paper", ignore=ignore)


def test_a_large_image_gets_no_more_vectors_than_are_worth_their_time(cell):
    tiled = np.tile(cell.reference, (8, 8)), np.tile(cell.deformed[0], (8, 8))
    assert choose_window(*tiled, method="paper")[0] >= 32


def test_what_cannot_be_measured_is_refused(cell):
    for other, why in [
        (cell.resample(1).reference, "no window from 8 to 128 px"),
        (np.zeros((256, 256)), "no beads"),
    ]:
        with pytest.raises(InputError, match=why):
            choose_window(cell.reference, other, method="paper")


@METHODS
def test_images_of_a_wrong_size_are_refused(cell, method):
    with pytest.raises(InputError, match="differ in size"):
        choose_window(cell.reference, cell.reference[:200], method=method)
    with pytest.raises(InputError, match="too small"):
        choose_window(cell.reference[:10], cell.reference[:10], method=method)


def test_impossible_settings_are_refused(cell):
    with pytest.raises(InputError, match="option of the paper method"):
        chosen(cell, passes=2)
    with pytest.raises(InputError, match="leave it out"):
        chosen(cell, window=32)


@METHODS
def test_the_gpu_chooses_alike(cuda, method):
    scene = synth.scene("adhesions", size=128, n_adhesions=4, rng=0)
    assert chosen(scene, method=method, device="cuda") == chosen(scene, method=method)
