from dataclasses import replace

import numpy as np
import pytest

import synth
from validation import _halves
from validation._methods import measure


@pytest.fixture(scope="module")
def still():
    """Beads that did not move, measured with noise of the size that each one states."""
    found = measure(synth.scene("uniform", size=512, snr=25), "adaptive", 0)
    x, y, _, _, std = _halves.beads(found)
    ux, uy = std * np.random.default_rng(0).normal(size=(2, 1, len(std)))
    sigma = np.full(found.ux.shape, np.nan)
    for row, column in np.ndindex(sigma.shape[1:]):
        terms = np.array([np.ones_like(x), x - found.x[column], y - found.y[row]])
        inside = abs(terms[1:]).max(axis=0) < 16
        design = (terms / std)[:, inside]
        sigma[0, row, column] = np.sqrt(np.linalg.pinv(design @ design.T)[0, 0])
    return replace(found, bead_ux=ux, bead_uy=uy, ux_std=sigma, uy_std=sigma)


@pytest.mark.parametrize("stated", [1, 0.5, 2])
def test_window_scores_show_how_wrong_the_error_bars_are(still, stated):
    found = replace(still, ux_std=stated * still.ux_std, uy_std=stated * still.uy_std)
    z = _halves.window_scores(found, _halves.split(found, 0))

    assert len(z) > 150
    assert z.std() == pytest.approx(1 / stated, rel=0.12)


def test_the_halves_share_no_bead_and_lose_none(still):
    first = _halves.split(still, 0)
    one, two = (
        np.isfinite(_halves.keep_beads(still, kept).bead_std)
        for kept in (first, ~first)
    )

    assert (one ^ two).all()
    assert abs(one.sum() - two.sum()) <= 1


@pytest.mark.parametrize("precision", [0.1, 1, 30])
def test_the_nested_ratio_is_one_whether_prior_or_data_dominate(precision):
    rng = np.random.default_rng(0)
    one, two = rng.normal(size=50_000) + rng.normal(size=(2, 50_000)) / precision**0.5
    variances = 1 / (1 + precision * np.array([[2], [1], [1]]))
    means = variances * precision * np.array([one + two, one, two])
    stds = np.broadcast_to(np.sqrt(variances), means.shape)

    assert _halves.nested_ratio(means, stds) == pytest.approx(1, abs=0.02)
    assert _halves.nested_ratio(means, stds / 2) == pytest.approx(2, abs=0.04)
