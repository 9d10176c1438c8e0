"""Both posteriors on the device: against the CPU's, and against an exact one."""

import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import tifffile

import synth
import tfmuq
from tests.inference import oracle
from tests.inference.test_posterior import Lopsided, assert_exact
from tfmuq import _backend
from tfmuq._backend import download
from tfmuq._runtime import serial_blas
from tfmuq.inference import _normals
from tfmuq.inference._adaptive._fit import Fit
from validation import _methods

pytestmark = pytest.mark.filterwarnings("ignore:frame . has not converged")
BRIEF = {"method": "paper", "n_chains": 3, "max_steps": 8, "n_draws": 24}


@pytest.fixture(autouse=True)
def _one_blas_thread():
    with serial_blas():
        yield


@pytest.fixture
def compare(cuda, monkeypatch):
    """Give the CPU the GPU's noise, so that no Monte Carlo error can hide a fault."""
    kernel = _normals._CUDA.normals

    def normals(n_threads, noise, *arguments):
        there = cuda.asarray(noise)
        kernel(n_threads, there, *arguments)
        if isinstance(noise, np.ndarray):
            noise[...] = download(there)

    monkeypatch.setattr("tfmuq.inference._adaptive._method._FEWEST_DRAWS", 1)
    monkeypatch.setattr(_normals, "on_device", lambda _: True)
    monkeypatch.setattr(_normals, "_CUDA", SimpleNamespace(normals=normals))

    def run(*inputs, **options):
        found = tfmuq.infer_traction(*inputs, device="cuda", **options)
        assert found.settings["device"] == "cuda"
        assert_same(found, tfmuq.infer_traction(*inputs, **options))
        return found

    return run


@pytest.fixture
def free_memory(cuda, monkeypatch):
    """Pretend that only so many bytes are left."""
    return lambda size: monkeypatch.setattr(
        _backend, "_memory_to_use", lambda _: size // 2
    )


def assert_same(found, expected):
    """Equal but for the solver's tolerance, in posterior standard deviations."""
    assert not any(found.failure)
    for name in "tx", "ty":
        std = getattr(expected, f"{name}_std") + 1e-12  # it is 0 outside a mask
        for suffix, limit in ("", 0.1), ("_std", 0.05), ("_draws", 0.25):
            gap = getattr(found, name + suffix) - getattr(expected, name + suffix)
            assert type(gap) is np.ndarray
            assert (
                np.max(abs(gap).reshape(len(std), -1, *std.shape[1:]).max(1) / std)
                < limit
            )


@pytest.fixture(scope="module")
def sample():
    return oracle.simulate((8, 9), np.random.default_rng(5))[1:]


@pytest.fixture(scope="module")
def cell():
    scene = synth.scene("islands", size=160, rng=30)
    return _methods.measure(scene, "adaptive", 0), scene.substrate


@pytest.fixture(scope="module")
def earlier(cell):
    return tfmuq.infer_traction(*cell)


def test_paper_matches_the_dense_posterior(gpu, sample):
    """The stand-in would take a minute."""
    u, std = sample
    found = tfmuq.infer_traction(
        oracle.displacement_of(u, std), oracle.GEL, method="paper", device="cuda"
    )
    assert found.settings["n_chains"] == found.alpha.shape[1] == 64
    response = oracle.matrix_of(oracle.gel_on((8, 9)), (8, 9))
    penalty = oracle.prior_matrix((8, 9))
    assert_exact(
        found, oracle.exact_posterior(oracle.centred(u), std, response, penalty)
    )


@pytest.mark.parametrize(
    "options",
    [
        {"prior": "identity", "beta": False},
        {"prior": "heteroskedastic", "force_balance": True},
    ],
    ids=str,
)
def test_paper_options_with_a_hole_in_chunks(compare, sample, free_memory, options):
    free_memory(2 * 10**5)  # enough for two of the three chains
    u, std = map(np.copy, sample)
    u[:, 2:5, 4:7] = np.nan
    compare(oracle.displacement_of(u, std), oracle.GEL, **BRIEF, **options)


def test_paper_with_shared_hyperparameters_agrees_within_monte_carlo_error(
    cuda, sample, free_memory
):
    inputs = oracle.displacement_of(*sample), oracle.GEL
    options = {
        "method": "paper",
        "shared_prior": tfmuq.infer_traction(*inputs, **BRIEF),
    }
    expected = tfmuq.infer_traction(*inputs, n_draws=4000, **options)
    whole = tfmuq.infer_traction(*inputs, device="cuda", **options)
    assert whole.settings["n_chains"] == 64
    assert abs((whole.tx - expected.tx) / expected.tx_std).max() < 0.2  # 4σ
    assert whole.ty_std == pytest.approx(expected.ty_std, rel=0.15)
    free_memory(2**21)
    assert_same(tfmuq.infer_traction(*inputs, device="cuda", **options), whole)


def test_a_custom_operator_is_given_device_arrays(compare, cuda, sample):
    class Portable:
        def forward(self, t):
            return Lopsided.gel.forward(t + 0.4 * np.roll(t, 1, axis=-2))

        def adjoint(self, u):
            t = Lopsided.gel.adjoint(u)
            return t + 0.4 * np.roll(t, -1, axis=-2)

    displacement = oracle.displacement_of(*sample)
    compare(displacement, Portable(), **BRIEF)
    for operator in Lopsided(), SimpleNamespace(forward=download, adjoint=download):
        with pytest.raises(tfmuq.InputError, match="must map CuPy arrays"):
            tfmuq.infer_traction(displacement, operator, **BRIEF, device="cuda")


def test_adaptive_from_beads_with_a_mask(compare, cell, earlier):
    mask = np.ones((160, 160))
    mask[:, :40] = 0
    found = compare(*cell, mask=mask, start=earlier, n_draws=24)
    assert not found.tx[..., 0].any()


def test_adaptive_from_vectors_with_a_shared_prior_in_chunks(
    compare, cell, free_memory, monkeypatch
):
    def deviations(fit, count, streams):
        batches.append(len(streams))
        return draw(fit, count, streams)

    inputs = replace(cell[0], bead_std=None), cell[1]
    pilot = tfmuq.infer_traction(*inputs, n_draws=8)
    batches, draw = [], Fit.deviations
    monkeypatch.setattr(Fit, "deviations", deviations)
    free_memory(3 * 2**22)
    compare(*inputs, shared_prior=pilot, start=pilot, n_draws=24)
    assert batches[:2] == [2, 1]


def test_adaptive_agrees_within_monte_carlo_error_and_stays_on_the_card(
    traffic, cell, earlier
):
    with _methods.running_on("cuda"):
        found = _methods.infer(*cell, start=earlier)
    expected = _methods.infer(*cell, start=earlier)
    assert np.std((found.tx - expected.tx) / expected.tx_std) < 0.5
    assert np.median(found.tx_std / expected.tx_std) == pytest.approx(1, abs=0.15)
    # Nothing near the size of the draws comes down, but for the draws themselves.
    large = found.tx_draws.nbytes
    assert [size for size in traffic.downloads if size > large / 5] == [large] * 2
    assert sum(traffic.uploads) < 3 * large  # tables; the noise would be over 20
    assert traffic.launches < 8000
    assert traffic.waits < 500


def test_paper_moves_no_field_while_its_chains_run(traffic, sample):
    def transfers(steps):
        traffic.reset()
        options = BRIEF | {"max_steps": steps}
        tfmuq.infer_traction(displacement, oracle.GEL, device="cuda", **options)
        large = [size for size in traffic.uploads + traffic.downloads if size > 5000]
        return np.array([len(large), traffic.launches, traffic.waits])

    displacement = oracle.displacement_of(*np.tile(sample, (2, 2)))
    transfers(8)  # fills the caches
    large, launches, waits = (transfers(16) - transfers(8)) / 8
    assert large == 0
    assert 0 < launches < 600
    assert waits < 30


@pytest.mark.parametrize("options", [{"n_draws": 16}, BRIEF], ids=["adaptive", "paper"])
def test_a_crop_of_a_real_pair(compare, data, options):
    images = (
        tifffile.imread(data / "real/doublet" / name, key=0)[250:410, 250:410]
        for name in ("AK.tif", "BK.tif")
    )
    displacement = tfmuq.measure_displacement(*images, pixel_size=0.108)
    gel = tfmuq.Substrate(young=19660, poisson=0.5, thickness=math.inf)
    compare(displacement, gel, **options)


def test_a_study_measures_where_it_is_told(cuda):
    scene = synth.scene("islands", size=160, rng=30)
    with _methods.running_on("cuda"):
        assert _methods.measure(scene, "paper", 0).settings["device"] == "cuda"
    assert _methods.measure(scene, "paper", 0).settings["device"] == "cpu"


def test_masks_may_lie_on_the_card(cuda, cell, earlier):
    side = cell[0].settings["image_width"]
    ignore = np.zeros((side, side))
    ignore[:20] = 1
    on_host, on_card = (
        tfmuq.compute_readouts(
            earlier, cell[0], mask=put(1 - ignore), ignore=put(ignore)
        )
        for put in (np.asarray, cuda.asarray)
    )
    assert on_card.equals(on_host)
