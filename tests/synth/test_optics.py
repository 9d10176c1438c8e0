"""Airy spots, and each optical fault."""

import math

import numpy as np
import pytest
from scipy import ndimage
from scipy.special import j1

import synth
from synth._render import draw_airy_beads

CLEAN = {
    "snr": math.inf,
    "photons": math.inf,
    "haze": 0,
    "offset": 0,
    "bit_depth": None,
}


def still(**options):
    return synth.scene("uniform", size=192, shift=(0, 0), snr=math.inf, **options)


def resting_cell(**options):
    cell = {"size": 256, "n_adhesions": 6, "amplitudes": 0}
    return synth.scene("focal_adhesions", **cell | CLEAN | options)


def test_an_airy_spot_has_its_rings_and_the_gaussians_top():
    sigma = 2.0
    image = draw_airy_beads((41, 41), *np.array([[20.3], [19.6], [sigma], [1.0]]))
    rows, columns = np.indices(image.shape)
    radius = np.hypot(columns - 20.3, rows - 19.6)
    phase = np.sqrt(2) * radius / sigma
    airy = np.where(phase < 10.1735, (2 * j1(phase) / phase) ** 2, 0)
    assert abs(image - airy).max() < 1e-4
    gaussian = np.exp(-(radius**2) / (2 * sigma**2))
    assert abs(image - gaussian)[radius < sigma / 2].max() < 2e-3
    assert image[phase > 3.84].max() == pytest.approx(0.0175, rel=0.02)


def test_magnification_and_shear_act_about_the_centre():
    scene = still(magnification=0.002, shear=-0.003)
    x, y = scene.tracks.start - 95.5
    move = scene.tracks.end[0] - scene.tracks.start
    np.testing.assert_allclose(move, [0.002 * x - 0.003 * y, 0.002 * y], atol=1e-12)
    assert not scene.displacement(10, 20).any()


def test_scan_lines_wander_anew_in_each_image():
    sharp, wandering = (
        still(ceiling=math.inf),
        still(ceiling=math.inf, line_wander=0.15),
    )
    slope = np.gradient(sharp.reference, axis=1)
    # A small shift changes a row by its slope, which differences read a little low.
    first, second = (
        np.sum((sharp.reference - image) * slope, axis=1) / np.sum(slope**2, axis=1)
        for image in (wandering.reference, wandering.deformed[0])
    )
    for shifts in first, second:
        assert 0.15 < shifts.std() < 0.15 * 1.3
        assert np.corrcoef(shifts[1:], shifts[:-1])[0, 1] > 0.9
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.5


def test_a_fixed_pattern_stays_while_the_beads_drift():
    plain, marked = (still(drift=(0.8, 0), fixed_pattern=share) for share in (0, 0.2))
    pattern = marked.reference - plain.reference
    assert pattern.std() == pytest.approx(200, rel=0.02)
    np.testing.assert_allclose(
        marked.deformed[0] - plain.deformed[0], pattern, atol=0.01
    )


def test_a_cell_glows_only_where_and_while_it_is_there():
    dark, glowing = resting_cell(), resting_cell(cell_glow=2.0)
    glow = glowing.deformed[0] - dark.deformed[0]
    np.testing.assert_array_equal(glowing.reference, dark.reference)
    assert glow[dark.mask].mean() == pytest.approx(2000, rel=0.05)
    assert glow[dark.mask].std() > 500
    assert not glow[ndimage.distance_transform_edt(~dark.mask) > 15].any()


def test_swallowed_beads_lie_under_the_cell_and_move_inward():
    scene = resting_cell(swallowed=0.4, density=0.04)
    tracks = scene.tracks
    start, move = (
        v / scene.pixel_size for v in (tracks.start, tracks.end[0] - tracks.start)
    )
    column, row = np.rint(start).astype(int).clip(0, 255)
    under, taken = scene.mask[row, column], tracks.swallowed
    assert under[taken].all()
    assert taken[under].mean() == pytest.approx(0.4, abs=0.06)
    inward = np.argwhere(scene.mask).mean(axis=0)[::-1, None] - start
    np.testing.assert_allclose(move, 2 * taken * inward / np.hypot(*inward), atol=1e-6)


def test_a_rough_monolayer_has_detail_down_to_a_micrometre():
    def lost_in_smoothing(name):
        scene = synth.scene(name, size=128, density=0)
        x = 0.325 * np.arange(128)
        load = scene.traction(x, x[:, None])
        return (
            np.std(load - ndimage.gaussian_filter(load, 1 / 0.325, axes=(1, 2)))
            / load.std()
        )

    assert (
        lost_in_smoothing("monolayer")
        < 0.05
        < 0.15
        < lost_in_smoothing("rough_monolayer")
    )
