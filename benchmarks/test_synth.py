"""A 2048² pair with 80,000 beads, beside one OpenPIV pass over it."""

import itertools

import pytest
from openpiv.pyprocess import extended_search_area_piv

import synth

PAIR = {"size": 2048, "density": 80_000 / 2048**2}
FAULTS = pytest.mark.parametrize("faults", [False, True], ids=["plain", "faults"])

pytestmark = pytest.mark.benchmark(group="synth 2048")


def measure(benchmark, work):
    return benchmark.pedantic(work, rounds=3, warmup_rounds=1)


def test_one_openpiv_pass(benchmark):
    scene = synth.scene("uniform", **PAIR)
    ux, uy, _ = measure(
        benchmark,
        lambda: extended_search_area_piv(
            scene.reference, scene.deformed[0], window_size=64, overlap=32
        ),
    )
    assert (ux.mean(), uy.mean()) == pytest.approx((2, 0.6), abs=0.1)


@pytest.mark.parametrize("name", ["uniform", "adhesions"])
@FAULTS
def test_new_beads(benchmark, name, faults):
    scene = synth.scene(name, faults=faults, **PAIR)
    assert measure(benchmark, lambda: scene.resample(1)).deformed.std() > 100


@pytest.mark.parametrize("name", ["islands", "adhesions", "monolayer", "micropattern"])
@FAULTS
def test_new_beads_and_truth(benchmark, name, faults):
    # Each round has its own pixel size, so that none finds the truth in the cache.
    sizes = itertools.count(synth.scene(name, size=16).pixel_size, 1e-9)
    scene = measure(
        benchmark,
        lambda: synth.scene(name, pixel_size=next(sizes), faults=faults, **PAIR),
    )
    assert scene.deformed.std() > 100


@pytest.mark.benchmark(group="synth ensemble")
def test_fifty_seeds_at_1024(benchmark):
    means = benchmark.pedantic(
        lambda: {synth.scene("islands", rng=s).reference.mean() for s in range(50)}
    )
    assert len(means) > 45
