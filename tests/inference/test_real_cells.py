"""Sharp adhesions through a faulty microscope, against their known traction."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import synth
import tfmuq
from tfmuq.inference._adaptive._fit import Fit
from validation.cells._spikes import assess_spikes

GEL = tfmuq.Substrate(young=8e3, poisson=0.45, thickness=math.inf)
CELL = {"size": 256, "n_adhesions": 12, "radius": 10.0, "substrate": GEL, "rng": 500}


def measured(**options):
    scene = synth.scene("focal_adhesions", **CELL | options)
    return scene, tfmuq.measure_displacement(
        scene.reference, scene.deformed, pixel_size=scene.pixel_size
    )


def readouts(traction, displacement):
    return tfmuq.compute_readouts(traction, displacement).set_index("quantity")


def true_readouts(scene):
    x = scene.pixel_size * np.arange(len(scene.reference))
    t, tile = scene.traction(x, x[:, None]), scene.pixel_size**2
    u, arm = scene.displacement(x, x[:, None], depth=0.0), x - x.mean()
    return {
        "strain_energy": 1e-6 * tile * np.sum(t * u) / 2,
        "total_force": 1e-3 * tile * np.hypot(*t).sum(),
        "net_moment": 1e-6 * tile * np.sum(arm * t[0] + arm[:, None] * t[1]),
    }


def assert_readouts_hold(scene, traction, displacement):
    found = readouts(traction, displacement)
    for name, truth in true_readouts(scene).items():
        assert found["lower"][name] < truth < found["upper"][name], name
    assert found["mean"]["total_force"] == pytest.approx(
        true_readouts(scene)["total_force"], rel=0.1
    )


def coverage(traction, truth, where):
    mean = np.concatenate([traction.tx, traction.ty])
    std = np.concatenate([traction.tx_std, traction.ty_std])
    power = ({"truth": truth, "estimate": mean}[where] ** 2).sum(axis=0)
    return np.mean((abs(mean - truth) < 1.96 * std)[:, power > power.mean()])


@pytest.fixture(scope="module")
def cell():
    scene, displacement = measured()
    return scene, displacement, tfmuq.infer_traction(displacement, GEL)


def test_error_bars_hold_on_sharp_adhesions(cell):
    scene, displacement, traction = cell
    truth = scene.traction(traction.x, traction.y[:, None])
    assert 0.9 < coverage(traction, truth, "estimate") < 0.99
    assert coverage(traction, truth, "truth") > 0.8
    assert_readouts_hold(scene, traction, displacement)
    assert 0.6 < traction.resolution[0] < 1.5  # the beads are 1.2 µm apart
    assert traction.line_wander[0] == traction.bead_layer[0] == 0


def test_smoothing_gives_the_smoothed_truth_with_its_own_error_bars(cell):
    scene, displacement, sharp = cell
    traction = tfmuq.infer_traction(displacement, GEL, smoothing=2.0)
    x, pixel = scene.pixel_size * np.arange(256), scene.pixel_size
    blurred = ndimage.gaussian_filter(
        scene.traction(x, x[:, None]), 2 / pixel, axes=(1, 2)
    )
    places = np.meshgrid(traction.y / pixel, traction.x / pixel, indexing="ij")
    truth = np.array([ndimage.map_coordinates(t, places, order=1) for t in blurred])
    error = np.concatenate([traction.tx, traction.ty]) - truth
    assert np.linalg.norm(error) < 0.1 * np.linalg.norm(truth)
    assert coverage(traction, truth, "truth") > 0.85
    assert traction.resolution == pytest.approx(np.hypot(sharp.resolution, 4.71), 1e-3)


@pytest.mark.parametrize("smoothing", [-1.0, np.nan, np.inf])
def test_an_impossible_smoothing_is_refused(cell, smoothing):
    with pytest.raises(tfmuq.InputError, match="smoothing"):
        tfmuq.infer_traction(cell[1], GEL, smoothing=smoothing)


def test_neither_the_seed_nor_the_window_moves_the_mean(cell):
    scene, _, traction = cell
    displacement = tfmuq.measure_displacement(
        scene.reference, scene.deformed, pixel_size=scene.pixel_size, window=64
    )
    other = tfmuq.infer_traction(displacement, GEL, rng=1)
    assert np.max(abs(other.tx - traction.tx) / traction.tx_std) < 0.2
    assert np.std(np.log(other.std / traction.std)) < 0.1


def test_magnification_and_wander_are_found_and_are_no_force():
    scene, displacement = measured(magnification=0.002, line_wander=0.15)
    traction = tfmuq.infer_traction(displacement, GEL)
    assert traction.magnification[0] == pytest.approx(0.002, abs=6e-4)
    assert traction.line_wander[0] / scene.pixel_size == pytest.approx(0.15, rel=0.3)
    assert_readouts_hold(scene, traction, displacement)

    _, bare = measured(stress=0.0, magnification=0.002, line_wander=0.15)
    force = readouts(tfmuq.infer_traction(bare, GEL), bare).loc["total_force"]
    assert force["lower"] == 0
    assert force["mean"] < 0.5


def test_a_layer_of_beads_is_found_and_kept_through_a_series():
    layer = replace(GEL, bead_depth=(0, 1))
    options = {"size": 320, "n_adhesions": 20, "radius": 13.0, "n_frames": 2}
    scene, displacement = measured(substrate=layer, amplitudes=[1, 0.2], **options)
    traction = tfmuq.infer_traction(displacement, GEL)
    assert traction.bead_layer[0] == pytest.approx(1, abs=0.6)  # two of its σ
    assert traction.bead_layer[1] == traction.bead_layer[0]
    assert_readouts_hold(scene, traction.frame(0), displacement.frame(0))


def test_swallowed_beads_are_no_force():
    scene, displacement = measured(swallowed=0.4, size=320, radius=14.0)
    assert_readouts_hold(scene, tfmuq.infer_traction(displacement, GEL), displacement)


def test_only_the_cell_gets_a_fine_lattice(monkeypatch):
    shapes, advance = [], Fit.advance
    monkeypatch.setattr(
        Fit, "advance", lambda fit: (shapes.append(fit.lattice.shape), advance(fit))
    )
    scene, displacement = measured(size=768)
    traction = tfmuq.infer_traction(displacement, GEL, n_draws=16)
    assert max(map(math.prod, shapes)) < 0.4 * traction.tx.size
    assert traction.model_spacing[0] == pytest.approx(traction.spacing[0])
    assert_readouts_hold(scene, traction, displacement)


def test_spikes_at_the_points_of_a_table_beat_tikhonov():
    errors = assess_spikes(500)
    assert errors["error"] < errors["tikhonov_error"] / 2
