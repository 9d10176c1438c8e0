"""The sampler against exact answers."""

import numpy as np
import pytest
import scipy.io
import scipy.stats

import tfmuq
from tests.inference import oracle
from tfmuq.inference._measurement import Measurement
from tfmuq.inference._paper import _proposal, _sampler
from tfmuq.inference._paper._model import Model
from tfmuq.inference._paper._priors import Prior
from tfmuq.inference._paper._system import System

SHAPE = (8, 9)


def assert_exact(traction, exact):
    """Monte Carlo error is at most a twentieth of a standard deviation at ESS 400."""
    assert traction.converged[0]
    (mean, std), *hyperparameters = exact
    error = (np.ravel([traction.tx, traction.ty]) - mean) / std
    ratio = np.ravel([traction.tx_std, traction.ty_std]) / std
    assert abs(error).max() < 0.15
    assert abs(ratio - 1).max() < 0.12
    assert ratio.mean() == pytest.approx(1, abs=0.015)
    chains = traction.alpha, traction.beta
    for chain, (mean, std) in zip(chains, hyperparameters, strict=True):
        if chain is not None:
            assert np.log(chain).mean() == pytest.approx(mean, abs=0.12 * std)
            assert np.log(chain).std() == pytest.approx(std, rel=0.1)


@pytest.fixture
def sample():
    return oracle.simulate(SHAPE, np.random.default_rng(5))[1:]


def compare(u, std, operator=None, *, beta=True, **prior):
    traction = tfmuq.infer_traction(
        oracle.displacement_of(u, std),
        operator or oracle.GEL,
        method="paper",
        beta=beta,
        n_chains=16,
        n_draws=2400,
        max_steps=500,
        **prior,
    )
    shape = u.shape[1:]
    response = oracle.matrix_of(operator or oracle.gel_on(shape), shape)
    penalty = oracle.prior_matrix(shape, std=std, **prior)
    std = np.nan_to_num(std)
    exact = oracle.exact_posterior(oracle.centred(u), std, response, penalty, beta=beta)
    assert_exact(traction, exact)
    return traction


@pytest.mark.parametrize("force_balance", [False, True])
@pytest.mark.parametrize("prior", ["laplacian", "identity", "heteroskedastic"])
def test_every_prior_matches_the_dense_posterior(sample, prior, force_balance):
    traction = compare(*sample, prior=prior, force_balance=force_balance)
    net = traction.tx_draws.sum(axis=(2, 3)).std()
    assert (net < 1.1 * np.mean(1 / traction.alpha) ** 0.5) == force_balance


def test_without_the_global_error(sample):
    traction = compare(*sample, beta=False)
    assert traction.beta is traction.beta_rhat is traction.beta_ess is None


@pytest.mark.parametrize("std", [0.0, np.nan])
def test_without_error_bars_beta_carries_the_noise(std):
    _, u, _ = oracle.simulate(SHAPE, np.random.default_rng(6), beta=100)
    compare(u, np.full_like(u, std))


@pytest.mark.parametrize("prior", ["laplacian", "heteroskedastic"])
def test_windows_a_thousand_times_less_certain(sample, prior):
    u, std = sample
    std[:, 2:4, 3] = std[:, 7, 0] = 20
    u[:, 2:4, 3] = 0
    compare(u, std, prior=prior)


def test_a_hole_in_precise_data():
    rng = np.random.default_rng(7)
    _, u, std = oracle.simulate((11, 10), rng, alpha=1e-7, beta=1e5, typical_std=0.002)
    u[:, 2:8, 4:] = np.nan
    compare(u, std)


class Lopsided:
    """Neither symmetric nor the same everywhere."""

    gain = np.linspace(0.6, 1.5, SHAPE[1])
    gel = oracle.gel_on(SHAPE)

    def forward(self, t):
        return self.gain * self.gel.forward(t + 0.4 * np.roll(t, 1, axis=-2))

    def adjoint(self, u):
        t = self.gel.adjoint(self.gain * u)
        return t + 0.4 * np.roll(t, -1, axis=-2)


def test_a_custom_operator(sample):
    assert compare(*sample, Lopsided()).settings["operator"] == "Lopsided"


def test_a_crude_proposal_costs_only_time(sample, monkeypatch):
    monkeypatch.setattr(_proposal, "_PROPOSAL_CELLS", 32)
    monkeypatch.setattr(_proposal, "_WALK_SHARE", 0.3)
    compare(*sample)


def test_simulation_based_calibration():
    """With the truth drawn from the model, its rank among the draws is uniform."""
    shape, n_runs, n_chains = (5, 6), 120, 7
    rng = np.random.default_rng(0)
    # The hyperpriors put traction near 3 mPa: a soft gel makes that measurable.
    gel = tfmuq.Compliance(oracle.gel_on(shape).spectrum * 3e3)
    root = np.linalg.cholesky(oracle.prior_matrix(shape))
    ranks = []
    for _ in range(n_runs):
        alpha, beta = rng.exponential(1 / oracle.RATE, 2)
        t = np.linalg.solve(root.T, rng.normal(size=len(root))).reshape(2, *shape)
        t /= np.sqrt(alpha)
        std = 1e-3 * rng.lognormal(0, 0.5, t.shape)
        u = gel.forward(t) + rng.normal(0, np.sqrt(std**2 + 1 / beta))
        data = Measurement(u, std, np.ones(u.shape, bool))
        model = Model(System(gel, Prior(shape, smooth=True)), data, beta=True)
        proposal = _proposal.Proposal.tuned(model, rng)
        chains = _sampler._start(model, proposal, rng.spawn(n_chains))
        _, thetas, draws = _sampler._advance(model, proposal, chains)

        def statistics(theta, t, u=u, std=std):
            misfit = np.sum(((u - gel.forward(t)) / std) ** 2)
            return [*theta, t[0, 2, 3], t[1].sum(), np.sum(t**2), misfit]

        posterior = np.array(list(map(statistics, thetas[-1], draws[-1])))
        ranks.append((posterior < statistics(np.log([alpha, beta]), t)).sum(axis=0))

    for rank in np.transpose(ranks):
        counts = np.bincount(rank, minlength=n_chains + 1)
        assert scipy.stats.chisquare(counts).pvalue > 0.005


@pytest.mark.parametrize(
    ("thickness", "alpha", "beta", "peak", "std"),
    [(1, 2.74e-5, 2.1e5, 2978, 30), (150, 1.32e-3, 4.5e5, 295, 7.0)],
)
def test_the_authors_demo(data, thickness, alpha, beta, peak, std):
    path = data / "real" / "authors_demo" / "PIV.mat"
    piv = scipy.io.loadmat(path, simplify_cells=True)["out"]
    pixel = 0.1628
    displacement = oracle.displacement_of(
        pixel * np.array([piv["UPost"], piv["VPost"]]),
        pixel * np.array([piv["UStd"], piv["VStd"]]),
        x=pixel * piv["xvec"],
        y=pixel * piv["yvec"],
    )
    gel = tfmuq.Substrate(young=8e3, poisson=0.45, thickness=thickness)

    traction = tfmuq.infer_traction(displacement, gel, method="paper")

    assert traction.converged[0]
    assert traction.magnitude.max() == pytest.approx(peak, rel=0.04)
    assert np.median([traction.tx_std, traction.ty_std]) == pytest.approx(std, rel=0.04)
    assert np.median(traction.alpha) == pytest.approx(alpha, rel=0.04)
    assert np.median(traction.beta) == pytest.approx(beta, rel=0.1)
