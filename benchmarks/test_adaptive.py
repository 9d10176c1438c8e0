"""The adaptive method beside OpenPIV's three passes of window deformation."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

import synth
import tfmuq
from benchmarks.memory import needs_proc, peak_bytes
from validation.compare._peer import openpiv_vectors

SCENES = ["islands", "adhesions", "monolayer"]


def measure(scene):
    return tfmuq.measure_displacement(
        scene.reference, scene.deformed, pixel_size=scene.pixel_size, window=32
    )


def posterior(scene):
    return tfmuq.infer_traction(measure(scene), scene.substrate)


@pytest.fixture(params=SCENES)
def scene(request, benchmark):
    benchmark.group = f"adaptive 2048, {request.param}"
    return synth.scene(request.param, size=2048, rng=11)


def test_three_openpiv_passes(benchmark, scene):
    result = benchmark.pedantic(openpiv_vectors, (scene, 32, "symmetric"), rounds=3)
    assert np.ptp(result.ux) > scene.pixel_size


def test_displacement(benchmark, scene):
    result = benchmark.pedantic(measure, (scene,), rounds=5, warmup_rounds=1)
    assert result.valid.mean() > 0.9


def test_images_to_posterior(benchmark, scene):
    result = benchmark.pedantic(posterior, (scene,), rounds=3, warmup_rounds=1)
    assert result.converged.all()


def seconds_and_peak_bytes(name, size):
    posterior(synth.scene("monolayer", size=256))  # loads the compiled kernels
    scene = synth.scene(name, size=size, rng=11)
    start = time.perf_counter()
    assert posterior(scene).converged.all()
    return time.perf_counter() - start, peak_bytes()


@needs_proc
@pytest.mark.parametrize("name", ["adhesions", "monolayer"])
@pytest.mark.parametrize(("size", "limit"), [(2048, 2e9), (6476, 12e9)])
def test_growth(benchmark, name, size, limit):
    benchmark.group = "adaptive, with its scene, in a fresh process"
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        seconds, peak = benchmark.pedantic(
            lambda: pool.submit(seconds_and_peak_bytes, name, size).result(), rounds=1
        )
    benchmark.extra_info |= {"analysis_seconds": seconds, "peak_bytes": peak}
    print(f"{name} {size}: {seconds:.1f} s, peak memory {peak / 1e9:.2f} GB")
    assert peak < limit
