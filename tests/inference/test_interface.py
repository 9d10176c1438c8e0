"""What a caller of `infer_traction` and `tikhonov` sees."""

import os
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import tfmuq
from tests.inference import oracle
from tests.inference.oracle import GEL, displacement_of
from tfmuq.inference._measurement import Measurement

SHAPE = (6, 7)
infer = partial(tfmuq.infer_traction, substrate=GEL, method="paper")


@pytest.fixture
def sample():
    return oracle.simulate(SHAPE, np.random.default_rng(3))[1:]


def test_result_settings_and_progress(sample):
    settings = {"method": "imported", "seed": 4, "window": 32}
    reports = []
    traction = infer(
        displacement_of(*sample, settings=settings),
        rng=9,
        n_draws=50,
        progress=lambda *report: reports.append(report),
    )
    assert traction.tx_draws.shape == (1, 50, *SHAPE)
    assert traction.tx_draws.dtype == np.float32
    assert traction.alpha.shape == traction.beta.shape == (1, 8, reports[-1][1])
    assert max(traction.alpha_rhat, traction.beta_rhat, traction.traction_rhat) < 1.01
    assert min(traction.alpha_ess, traction.beta_ess, traction.traction_ess) >= 400
    assert all(done <= total for _, done, total in reports)
    assert reports[-1][1] == reports[-1][2]
    expected = {"method": "paper", "seed": 9, "young": 5e3, "window": 32}
    expected |= {"displacement_method": "imported", "displacement_seed": 4}
    assert traction.settings.items() >= expected.items()
    assert {type(value) for value in traction.settings.values()} == {str, int, float}


def test_a_short_budget_is_reported(sample):
    with pytest.warns(tfmuq.TfmWarning, match="frame 0 .* sample size of alpha is"):
        traction = infer(displacement_of(*sample), max_steps=20)
    assert not traction.converged[0]
    assert traction.alpha.shape == (1, 8, 16)
    assert np.isfinite(traction.std).all()


@pytest.mark.parametrize(
    "invert", [infer, partial(tfmuq.tikhonov, substrate=GEL, strength=1e-7)]
)
def test_failed_frames_do_not_stop_the_rest(sample, invert):
    u, std = sample
    series = displacement_of([u * np.nan, u, u * np.nan], std)
    series = replace(series, failure=np.array(["out of focus", "", ""]))
    traction = invert(series)
    assert list(traction.failure[:2]) == ["out of focus", ""]
    assert "only 0 windows" in traction.failure[2]
    assert list(np.isfinite(traction.tx).any(axis=(1, 2))) == [False, True, False]

    nothing = invert(series.frame(0))
    assert list(nothing.failure) == ["out of focus"]
    assert nothing.tx.shape == (1, *SHAPE)
    assert np.isnan(nothing.tx).all()
    with pytest.raises(tfmuq.InputError, match="only 0 windows"):
        invert(series.frame(2))


def test_rigid_motion_gives_no_traction(sample):
    u, std = sample
    still = displacement_of(u, std)
    z = still.x - still.x.mean() + 1j * (still.y - still.y.mean())[:, None]
    staged = (z + u[0] + 1j * u[1]) * np.exp(0.05j) - z + 3 - 2j
    moved = np.array([staged.real, staged.imag])
    turned = displacement_of(moved, std, rotation=np.array([0.05]))
    assert infer(turned).tx == pytest.approx(infer(still).tx, abs=0.5)


def test_no_displacement_gives_no_traction():
    traction = infer(displacement_of(np.zeros((2, *SHAPE)), 0.0))
    assert traction.converged[0]
    assert traction.snr.max() < 0.2


def test_which_windows_count(sample):
    u, std = sample
    largest = std[:, 1:].max(axis=(1, 2))
    std[:, 0] = 0.01
    valid = np.ones((1, *SHAPE), bool)
    valid[0, 0, :3] = False
    std[:, 0, 0] = 5 * largest  # filled and down-weighted
    std[:, 0, 2] = std[:, 0, 5] = np.nan
    u[0, 0, 3] = np.nan
    std[1, 0, 4] = np.inf

    data = Measurement.of_frame(displacement_of(u, std, valid=valid), 0)

    assert list(data.observed[0, 0]) == [True, False, False, False, False, True, True]
    assert data.std[:, 0, 0] == pytest.approx(5 * largest)
    assert data.std[:, 0, 5] == pytest.approx(largest)
    assert np.isfinite([data.u, data.std]).all()


def test_a_zero_error_bar_is_not_infinite_weight(sample):
    u, std = sample
    std[:, 2, 2] = 0
    traction = infer(displacement_of(u, std), beta=False, prior="heteroskedastic")
    assert traction.converged[0]
    assert traction.std.min() > 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "magic"}, "method must be one of"),
        ({"prior": "flat"}, "prior must be one of"),
        ({"n_chains": 1}, "n_chains"),
        ({"max_steps": 3}, "max_steps"),
        ({"n_draws": 0}, "n_draws"),
        ({"n_draws": 10**6}, "raise max_steps"),
        ({"beta": 2e5}, "True or False"),
        ({"rng": -1}, "seed"),
        ({"substrate": 5e3}, "must be a Substrate"),
        ({"substrate": oracle.gel_on((9, 9))}, r"shape \(n, 2, 6, 7\)"),
        ({"substrate": SimpleNamespace(forward=abs, adjoint=abs)}, "transpose"),
        ({"beta": False}, "needs error bars"),
        ({"prior": "heteroskedastic"}, "needs error bars"),
    ],
)
def test_bad_options(sample, options, message):
    with pytest.raises(tfmuq.InputError, match=message):
        infer(displacement_of(sample[0], np.nan), **options)


def test_bad_displacements(sample):
    u, std = sample
    for displacement, message in [
        (u, "must be a Displacement"),
        (displacement_of(u[:, :2], 0.1), "2×7 windows"),
        (displacement_of(u, -std), "negative"),
        (displacement_of(u, std, x=np.arange(7.0) ** 2), "even steps"),
        (displacement_of(u, std, y=-np.arange(6.0)), "increase"),
    ]:
        with pytest.raises(tfmuq.InputError, match=message):
            infer(displacement)


SCRIPT = """
import hashlib, sys, numpy as np, tfmuq
from tests.inference import oracle
rng = np.random.default_rng(0)
std = 0.002 * rng.lognormal(0, 1, (2, 60, 64))
u = oracle.gel_on((60, 64)).forward(rng.normal(0, 100, std.shape)) + rng.normal(0, std)
data = oracle.displacement_of(u, std)
t = tfmuq.infer_traction(
    data, oracle.GEL, method="paper", max_steps=8, n_draws=9, rng=int(sys.argv[1])
)
parts = t.tx, t.ty_std, t.tx_draws, t.alpha, t.beta, t.traction_ess
print(hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest())
"""


def test_the_seed_decides_the_result_and_threads_do_not():
    def digest(seed, threads):
        names = "NUMBA_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"
        return subprocess.check_output(
            [sys.executable, "-W", "ignore", "-c", SCRIPT, seed],
            env=os.environ | dict.fromkeys(names, threads),
            cwd=Path(__file__).parents[2],
        )

    assert digest("1", "1") == digest("1", "3") != digest("2", "3")


@pytest.mark.parametrize("prior", ["laplacian", "identity"])
def test_tikhonov_is_regularised_least_squares(sample, prior):
    u, std = sample
    u[:, 1:3, 2] = np.nan
    found = tfmuq.tikhonov(displacement_of(u, std), GEL, prior=prior, strength=1e-7)

    seen = np.isfinite(u).ravel()
    response = oracle.matrix_of(oracle.gel_on(SHAPE), SHAPE)[seen]
    values, penalty = oracle.centred(u).ravel()[seen], oracle.prior_matrix(SHAPE, prior)
    t = np.linalg.solve(response.T @ response + 1e-7 * penalty, values @ response)
    assert np.ravel([found.tx, found.ty]) == pytest.approx(t, abs=1e-4)
    assert found.residual_norms == pytest.approx(np.linalg.norm(values - response @ t))
    assert found.solution_norms == pytest.approx(np.sqrt(t @ penalty @ t))


def test_the_corner_is_near_the_best_strength():
    y, x = np.indices((40, 40)) - 19.5
    t = -60 * np.array([x, y]) * np.exp(-(x**2 + y**2) / 40)
    u = oracle.gel_on(x.shape).forward(t) + np.random.default_rng(0).normal(
        0, 0.03, t.shape
    )
    displacement = displacement_of(u, 0.0)

    def error(strength):
        found = tfmuq.tikhonov(displacement, GEL, strength=strength)
        return np.linalg.norm(np.concatenate([found.tx, found.ty]) - t)

    curve = tfmuq.tikhonov(displacement, GEL)
    errors = [error(strength) for strength in curve.strengths[0, ::3]]
    assert (np.diff(curve.residual_norms) > 0).all()
    assert (np.diff(curve.solution_norms) < 0).all()
    assert error(None) < 1.3 * min(errors) < min(errors[0], errors[-1]) / 2


def test_an_l_curve_without_a_corner_is_reported(sample):
    with pytest.warns(tfmuq.TfmWarning, match="no corner"):
        found = tfmuq.tikhonov(displacement_of(*sample), GEL, prior="identity")
    assert found.strengths[0, 0] < found.strength[0] < found.strengths[0, -1]
