"""The solver, the diagnostics and the summary, each against a plain version."""

import numpy as np
import pytest
import scipy.signal
import scipy.sparse
import scipy.stats
from arviz_stats.base import array_stats
from hypothesis import example, given
from hypothesis import strategies as st

import tfmuq
from tests.inference import oracle
from tfmuq._cg import conjugate_gradients
from tfmuq.inference._paper._cholesky import SparseInverse
from tfmuq.inference._paper._diagnostics import ChainMonitor, effective_size, split_rhat
from tfmuq.inference._paper._fourier import Filter, impulse_spectrum
from tfmuq.inference._paper._priors import Prior
from tfmuq.inference._paper._system import TOLERANCE, System
from tfmuq.inference._summary import DrawSummary

sides = st.integers(3, 12)
seeds = st.integers(0, 2**32)


def test_conjugate_gradients_solves_each_system_as_if_alone():
    rng = np.random.default_rng(0)
    roots = rng.normal(size=(3, 20, 40))
    matrices = roots @ roots.mT
    matrices[1] = np.eye(20)
    rhs = rng.normal(size=(3, 20, 1)) * np.reshape([1, 1e6, 0], (3, 1, 1))

    def solve(part):
        apply = matrices[part].__matmul__
        return conjugate_gradients(apply, lambda r: r, rhs[part], rtol=1e-10).x

    np.testing.assert_allclose(solve(np.s_[:]), np.linalg.solve(matrices, rhs), 1e-7)
    np.testing.assert_array_equal(solve(np.s_[:])[:1], solve(np.s_[:1]))


@pytest.mark.parametrize(
    ("diagonal", "message"),
    [
        ([1, 2, 3], "did not converge"),
        ([1, -5, 1], "definite"),
        ([1, np.nan, 1], "finite"),
    ],
)
def test_a_failed_solve_raises(diagonal, message):
    with pytest.raises(tfmuq.SolverError, match=message):
        conjugate_gradients(
            lambda x: x * diagonal,
            np.copy,
            np.ones((1, 3)),
            rtol=1e-9,
            max_iterations=2,
        )


@given(ny=sides, nx=sides, seed=seeds)
@example(ny=80, nx=9, seed=0)  # large enough for the FFT
def test_a_filter_rebuilt_from_an_impulse_is_the_operator(ny, nx, seed):
    rng = np.random.default_rng(seed)
    operator = tfmuq.Compliance(np.fft.rfft2(rng.normal(size=(2, 2, ny, nx))))
    rebuilt = Filter(impulse_spectrum(operator, (ny, nx)), nx, float)
    field = rng.normal(size=(3, 2, ny, nx))
    assert rebuilt.forward(field) == pytest.approx(operator.forward(field), abs=1e-9)
    assert rebuilt.adjoint(field) == pytest.approx(operator.adjoint(field), abs=1e-9)


@given(n=st.integers(2, 40), n_systems=st.integers(1, 9), seed=seeds)
def test_sparse_inverse(n, n_systems, seed):
    rng = np.random.default_rng(seed)
    root = scipy.sparse.random_array((n, n), density=0.15, rng=rng)
    matrix = root @ root.T + scipy.sparse.eye_array(n)
    rhs = rng.normal(size=(n_systems, n))
    expected = np.linalg.solve(matrix.toarray(), rhs.T).T
    assert SparseInverse(matrix, float).solve(rhs) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize(
    ("prior", "typical_std", "dtype"),
    [
        ("laplacian", 2e-2, np.float32),
        ("laplacian", 2e-3, np.float32),
        ("laplacian", 1e-6, np.float64),
        ("identity", 2e-3, np.float32),
        ("heteroskedastic", 2e-2, np.float64),
    ],
)
def test_a_draw_is_accurate_and_quick_despite_a_dead_patch(prior, typical_std, dtype):
    shape, alpha = (20, 23), np.array([1e-4])
    rng = np.random.default_rng(1)
    std = typical_std * rng.lognormal(0, 0.5, (2, *shape))
    std[:, 3:12, 5:14] *= 1000
    weights = std**-2
    scale = np.median(std) / std if prior == "heteroskedastic" else None
    gel = oracle.gel_on(shape)
    system = System(gel, Prior(shape, smooth=prior != "identity", scale=scale))
    system.tune(weights, alpha[0], single=True)
    rhs = system.perturbation(weights, alpha, rng.normal(size=(2, 1, 2, *shape)))

    draw, iterations = system.solve(weights[None], alpha, rhs, atol=TOLERANCE)

    response = oracle.matrix_of(gel, shape)
    precision = response.T * weights.ravel() @ response
    precision += alpha * oracle.prior_matrix(shape, prior, std=std)
    error = draw.ravel() - np.linalg.solve(precision, rhs.ravel())
    assert draw.dtype == dtype
    assert np.sqrt(error @ precision @ error) < 2 * TOLERANCE
    assert iterations < (250 if prior == "heteroskedastic" else 25)


def autoregressive(shape, correlation, seed):
    noise = np.random.default_rng(seed).normal(size=shape)
    return scipy.signal.lfilter([1], [1, -correlation], noise, axis=1)


@given(n=st.integers(20, 300), correlation=st.floats(-0.6, 0.97), seed=seeds)
def test_diagnostics_match_arviz(n, correlation, seed):
    chains = autoregressive((4, n, 3), correlation, seed)
    chains[0, :, 0] += 1
    axes = {"chain_axis": 0, "draw_axis": 1}
    rhat = array_stats.rhat(chains, method="split", **axes)
    ess = array_stats.ess(chains, method="mean", **axes)
    assert split_rhat(chains) == pytest.approx(rhat)
    assert effective_size(chains) == pytest.approx(ess)


@pytest.mark.parametrize("correlation", [0, 0.8])
@pytest.mark.parametrize(("n_steps", "tolerance"), [(128, 1e-4), (1024, 0.05)])
def test_the_monitor_agrees_with_whole_chains(correlation, n_steps, tolerance):
    chains = autoregressive((8, n_steps, 600), correlation, 2)
    monitor = ChainMonitor(8, 600)
    for draws in chains.swapaxes(0, 1):
        monitor.add(draws)
    assert monitor.split_rhat() == pytest.approx(split_rhat(chains), rel=1e-5)
    ratio = monitor.effective_size() / effective_size(chains)
    assert np.median(ratio) == pytest.approx(1, abs=tolerance)


@given(n_batches=st.integers(2, 70), n_kept=st.integers(1, 60), seed=seeds)
def test_summary_of_draws(n_batches, n_kept, seed):
    draws = np.random.default_rng(seed).normal(2, 1, (n_batches, 3, 2, 4, 5))
    draws[..., 0, 0, 0] = np.arange(3 * n_batches).reshape(-1, 3)
    summary = DrawSummary(np.ones((2, 4, 5)), n_kept)
    for batch in draws:
        summary.add(batch)

    found = {name: value[0] for name, value in summary.fields().items()}

    tx, ty = np.concatenate(draws).swapaxes(0, 1)
    assert found["tx"] == pytest.approx(tx.mean(axis=0))
    assert found["ty_std"] == pytest.approx(ty.std(axis=0, ddof=1))
    spread = scipy.stats.circstd(np.arctan2(ty, tx), axis=0)
    assert found["angle_std"] == pytest.approx(spread, abs=1e-4)
    kept = found["tx_draws"][:, 0, 0].astype(int)
    assert len(set(kept)) == len(kept) == min(n_kept, len(tx))
    assert n_kept < 6 or kept[-1] >= len(tx) // 2
    np.testing.assert_array_equal(found["ty_draws"], ty[kept].astype(np.float32))
