from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import synth
from tfmuq.results import Displacement, Result
from validation._truth import Load, true_readouts
from validation.cells._beads import count_movers
from validation.cells._outcome import Cells


def grid(spacing, count):
    nodes = spacing * np.arange(count)
    return Result(x=nodes, y=nodes, failure=np.array([""]))


@pytest.fixture(scope="module")
def cell():
    return synth.scene("focal_adhesions", size=256, n_adhesions=5, stress_spread=0.2)


def test_true_sums_do_not_depend_on_the_results_nodes(cell):
    patches = cell.setup.truth.traction
    forces = patches.stresses * np.pi * abs(patches.axes) * patches.half_widths
    truth = true_readouts(cell, Load.under(cell, grid(4.0, 9)), "field")

    assert truth["total_force"] == pytest.approx(1e-3 * abs(forces).sum(), rel=0.01)
    moment = 1e-6 * np.vdot(patches.centres, forces).real
    assert truth["net_moment"] == pytest.approx(moment, rel=0.02)


def test_smoothing_widens_a_gaussian_spot():
    scene, nodes = synth.scene("micropattern", size=128, density=0), grid(0.5, 42)
    spots = scene.setup.truth.traction
    sigmas = np.hypot(spots.sigmas, 2.0)
    peaks = spots.peaks * (spots.sigmas / sigmas)[:, None] ** 2
    expected = synth.Spots(spots.centres, sigmas, peaks)(nodes.x, nodes.y[:, None])

    found = Load.under(scene, nodes).smoothed(nodes, 2.0)
    np.testing.assert_allclose(found, expected, atol=1e-3 * abs(expected).max())


def test_movers_are_counted_as_kept_lost_or_false(cell):
    (x, y), (ux, uy) = cell.tracks.start, cell.tracks.end[0] - cell.tracks.start
    blank = dict.fromkeys(["ux", "uy", "ux_std", "uy_std", "valid", "rotation"])
    perfect = Displacement(
        **vars(grid(1.0, 2)) | blank,
        drift_x=np.zeros(1),
        drift_y=np.zeros(1),
        bead_x=x[None],
        bead_y=y[None],
        bead_ux=ux[None],
        bead_uy=uy[None],
        bead_std=np.ones((1, len(x))),
    )
    fast = np.hypot(ux, uy) > np.quantile(np.hypot(ux, uy), 0.9)
    lost = replace(perfect, bead_std=np.where(fast, np.nan, 1)[None])
    wrong = replace(perfect, bead_ux=(ux + 3 * cell.pixel_size * fast)[None])

    counts = [list(count_movers(cell, d).values()) for d in (perfect, lost, wrong)]
    n = counts[0][0]
    assert n > 0
    assert counts == [[n, n, 0], [n, 0, 0], [n, 0, n]]


def test_a_scene_that_cannot_be_analysed_fails_its_claims():
    row = {"kind": "reference", "group": "cell", "rng": 1000, "failure": "no beads"}
    outcome = Cells(pd.DataFrame([row]), {})

    assert outcome.claims()
    assert not any(claim.holds for claim in outcome.claims())
    assert "1 failed" in outcome.digest()["Scenes"][0]
