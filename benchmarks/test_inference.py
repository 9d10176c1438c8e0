"""A converged posterior beside one dense Gibbs step as published."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import cache

import numpy as np
import pytest

import synth
import tfmuq
from benchmarks.dense_gibbs import DenseGibbs
from benchmarks.memory import needs_proc, peak_bytes

# Grid side: image side and window, in px.
GRIDS = {31: (1024, 64), 63: (1024, 32), 127: (2048, 32), 255: (4096, 32)}


@cache
def problem(side):
    size, window = GRIDS[side]
    scene = synth.scene("islands", size=size, rng=11)
    displacement = tfmuq.measure_displacement(
        scene.reference,
        scene.deformed,
        pixel_size=scene.pixel_size,
        method="paper",
        window=window,
    )
    assert displacement.ux.shape == (1, side, side)
    return displacement, scene.substrate


def posterior(displacement, substrate):
    traction = tfmuq.infer_traction(displacement, substrate, method="paper")
    assert traction.converged.all()
    return traction.alpha.size


def draws_and_peak_bytes(displacement, substrate):
    return posterior(displacement, substrate), peak_bytes()


@pytest.mark.parametrize("side", [31, 63])
def test_converged_posterior(benchmark, side):
    benchmark.group = f"inference {side}x{side}"
    n_draws = benchmark.pedantic(posterior, problem(side), rounds=3, warmup_rounds=1)
    benchmark.extra_info["draws"] = n_draws


@pytest.mark.parametrize(("side", "rounds"), [(31, 5), (63, 1)])
def test_one_dense_step(benchmark, side, rounds):
    benchmark.group = f"inference {side}x{side}"
    step = DenseGibbs(*problem(side)).step
    state = 3e-4, 2e5, np.random.default_rng(0)
    t, alpha, _ = benchmark.pedantic(step, state, rounds=rounds)
    assert np.isfinite(t).all()
    assert 1e-4 < alpha < 1e-3


@needs_proc
@pytest.mark.parametrize("side", [127, 255])
def test_large_grid(benchmark, side):
    benchmark.group = "inference, large grids, in a fresh process"
    inputs = problem(side)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        n_draws, peak = benchmark.pedantic(
            lambda: pool.submit(draws_and_peak_bytes, *inputs).result(), rounds=1
        )
    benchmark.extra_info |= {"draws": n_draws, "peak_bytes": peak}
    print(f"{side}x{side}: {n_draws} draws, peak memory {peak / 1e9:.2f} GB")
    assert peak < 2e9
