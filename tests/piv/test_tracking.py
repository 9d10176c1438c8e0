"""The beads that the adaptive method reports, against their true paths."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy.spatial import KDTree

import synth
import tfmuq

NAMES = "bead_x", "bead_y", "bead_ux", "bead_uy", "bead_std"


@dataclass
class Outcome:
    """In px. Each reported bead (m) is set beside the nearest true one (n)."""

    settings: dict
    place: np.ndarray
    error: np.ndarray
    std: np.ndarray
    true: np.ndarray
    start: np.ndarray
    shift: np.ndarray
    separable: np.ndarray

    @property
    def false(self):
        return ~(np.hypot(*self.error) < np.maximum(1, 4 * self.std))

    @property
    def kept(self):
        return np.isin(np.arange(len(self.separable)), self.true[~self.false])

    @property
    def lone(self):
        return self.separable[self.true] & ~self.false


def track(name="focal_adhesions", **options):
    scene = synth.scene(name, **{"size": 384, "rng": 3} | options)
    u = tfmuq.measure_displacement(scene.reference, scene.deformed, pixel_size=1)
    x, y, ux, uy, std = (getattr(u, name)[0] for name in NAMES)
    start, end = (
        one / scene.pixel_size for one in (scene.tracks.start, scene.tracks.end[0])
    )
    sigma, side = scene.setup.beads.bead_sigma, len(scene.reference)
    separable = np.isfinite(end[0])
    for places in start, np.nan_to_num(end, nan=-99):
        separable &= KDTree(places.T).query(places.T, 2)[0][:, 1] > 3 * sigma
        separable &= (abs(places - (side - 1) / 2) < side / 2 - 2 * sigma).all(axis=0)
    true = KDTree(start.T).query(np.transpose([x, y]))[1]
    error = [ux + u.drift_x, uy + u.drift_y] - (end - start)[:, true]
    return Outcome(
        u.settings, np.array([x, y]), error, std, true, start, end - start, separable
    )


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def test_beads_that_move_most_are_kept_under_strong_adhesions():
    kept, false = [], []
    for seed in range(3):
        beads = track(stress=5000, size=512, rng=seed)
        length = np.hypot(*beads.shift) * beads.separable
        most = length > np.quantile(length[beads.separable], 0.99)
        assert length.max() > 15
        kept.extend(beads.kept[most])
        false.extend(beads.false[most[beads.true]])
        assert beads.kept[beads.separable].mean() > 0.99
    assert np.mean(kept) > 0.9
    assert np.mean(false) < 0.02


def test_pairs_grow_from_a_start_on_which_the_windows_disagree():
    beads = track(**synth.random_options(39))
    assert np.hypot(*beads.shift)[beads.kept].max() > 35
    assert beads.kept[beads.separable].mean() > 0.98


def test_touching_beads_are_split():
    beads = track(stress=500)
    gap = KDTree(beads.start.T).query(beads.start.T, 2)[0][:, 1]
    inside = (abs(beads.start - 191.5) < 185).all(axis=0)
    assert beads.kept[inside & (gap > 2.3) & (gap < 3.5)].mean() > 0.9


def test_vanished_beads_are_not_given_a_stranger():
    beads = track(vanishing=0.3)
    gap = KDTree(beads.start.T).query(beads.start.T, 2)[0][:, 1]
    vanished = np.isnan(beads.shift[0]) & (gap > 4)
    assert vanished.sum() > 200
    assert not vanished[beads.true].any()
    assert beads.kept[beads.separable].mean() > 0.98


def test_swallowed_beads_are_reported_as_they_moved():
    beads = track(swallowed=0.4)
    assert beads.kept[beads.separable].mean() > 0.99
    assert rms(beads.error[:, beads.lone]) < 0.06


def test_beads_are_followed_to_the_edge():
    beads = track("uniform", size=256, shift=(0.3, -0.2), snr=30)
    rim = (abs(beads.start - 127.5) > 123).any(axis=0) & beads.separable
    assert rim.sum() > 10
    assert beads.kept[rim].all()


def test_beads_do_not_depend_on_the_windows():
    scene = synth.scene("focal_adhesions", size=384, rng=3)
    first, second = (
        tfmuq.measure_displacement(scene.reference, scene.deformed, pixel_size=1, **one)
        for one in ({}, {"window": 21, "spacing": 7})
    )
    for name in (*NAMES, "drift_x", "drift_y", "rotation"):
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name))
    for u in first, second:
        column = abs(u.bead_x[0, :, None] - u.x).argmin(axis=1)
        row = abs(u.bead_y[0, :, None] - u.y).argmin(axis=1)
        assert u.valid[0, row, column].all()


@pytest.mark.parametrize(("drift", "density"), [(0.8, 0.012), (20.3, 0.002)])
def test_fixed_pattern_does_not_hold_beads_back(drift, density):
    beads = track(fixed_pattern=0.2, drift=(0.13 * drift, 0), density=density)
    lone = beads.lone
    assert beads.kept[beads.separable].mean() > 0.95
    assert abs(np.average(beads.error[0, lone], weights=beads.std[lone] ** -2)) < 0.03


def test_beads_are_followed_under_glow_with_wider_errors():
    mask = synth.scene("focal_adhesions", size=384, rng=3).mask
    beads = track(cell_glow=2)
    pixel = np.clip(beads.start + beads.shift, 0, 383).astype(int)
    under = mask[pixel[1], pixel[0]]
    assert beads.kept[under & beads.separable].mean() > 0.85
    assert beads.false.mean() < 0.02
    parts = [beads.lone & (under[beads.true] == side) for side in (True, False)]
    inside, outside = (rms(beads.error[:, k] / beads.std[k]) for k in parts)
    assert np.median(beads.std[parts[0]]) > 2 * np.median(beads.std[parts[1]])
    assert inside / outside == pytest.approx(1, abs=0.25)


def test_glow_does_not_change_the_widths_of_the_spots():
    widths = []
    for glow in 0, 2:
        scene = synth.scene("focal_adhesions", size=384, rng=3, cell_glow=glow)
        u = tfmuq.measure_displacement(scene.reference, scene.deformed, pixel_size=1)
        widths.append(np.quantile(u.bead_sigma, [0.1, 0.5, 0.9]))
    np.testing.assert_allclose(*widths, rtol=0.005)


@pytest.mark.parametrize(
    ("options", "share"),
    [
        ({"snr": 8}, 0.85),
        ({"bead_sigma": 8, "density": 0.0005, "size": 640}, 0.95),
        ({"density": 0.001}, 0.98),
    ],
    ids=["dim", "wide", "sparse"],
)
def test_shifts_are_not_shrunk(options, share):
    beads = track(**{"size": 512} | options)
    error, std = beads.error[:, beads.lone], beads.std[beads.lone]
    shift = beads.shift[:, beads.true[beads.lone]]
    assert beads.kept[beads.separable].mean() > share
    assert abs(np.sum(error * shift) / np.sum(shift**2)) < 0.03
    assert 0.8 < rms(error / std) < 1.6


def test_reference_that_is_out_of_focus():
    scene = synth.scene("no_cell", size=256, snr=35, bead_sigma=0.8, focus_change=1.1)
    u = tfmuq.measure_displacement(scene.deformed, scene.reference, pixel_size=1)
    assert u.bead_x.size > 0.75 * 0.02 * 256**2
    assert u.valid.all()
    assert rms([u.ux, u.uy]) < 0.03


@pytest.mark.parametrize(("sigma", "density"), [(1.2, 0.004), (5.0, 0.0004)])
def test_settings_describe_the_beads_of_the_reference(sigma, density):
    beads = track("uniform", size=512, snr=30, bead_sigma=sigma, density=density)
    count = (abs(beads.start - 255.5) < 256).all(axis=0).sum()
    assert beads.settings["bead_width"] == pytest.approx(sigma, rel=0.03)
    assert beads.settings["bead_spacing"] == pytest.approx(512 / count**0.5, rel=0.05)
