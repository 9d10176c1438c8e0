"""The paper's PIV-UQ beside one OpenPIV pass and beside the literal bootstrap."""

import numpy as np
import pytest
from openpiv.pyprocess import extended_search_area_piv

import synth
import tfmuq
from tfmuq.piv import _paper
from tfmuq.piv._bootstrap import literal_bootstrap
from tfmuq.piv._correlation import SUBPIXEL_FITS, WindowPairs
from tfmuq.piv._images import prepare
from tfmuq.piv._windows import WindowGrid


@pytest.fixture(scope="module")
def scene():
    return synth.scene("adhesions", size=2048, pixel_size=0.1625, snr=30, rng=11)


@pytest.fixture(params=[128, 64])
def window(request, benchmark):
    benchmark.group = f"PIV-UQ 2048, window {request.param}"
    return request.param


def piv_uq(scene, window):
    return tfmuq.measure_displacement(
        scene.reference, scene.deformed, pixel_size=1.0, method="paper", window=window
    )


def test_piv_uq(benchmark, scene, window):
    result = benchmark.pedantic(piv_uq, (scene, window), rounds=7, warmup_rounds=1)
    assert result.valid.mean() > 0.95


def test_one_piv_run_a_replicate(benchmark, scene, window):
    """The literal bootstrap as published: resample the image, and run PIV again."""
    first, second = (prepare(i, "").beads for i in (scene.reference, scene.deformed[0]))
    grid = WindowGrid.covering(first.shape, window, window // 2)
    rng = np.random.default_rng(0)

    def replicate():
        kept = np.zeros_like(second)
        kept.ravel()[rng.integers(kept.size, size=kept.size)] = 1
        pairs = WindowPairs(first, second * kept, grid, 0 * grid.corners)
        return pairs.shifts(SUBPIXEL_FITS["gaussian"])

    shifts = benchmark.pedantic(lambda: [replicate() for _ in range(50)], rounds=2)
    assert np.nanmedian(np.std(shifts, axis=0)) > 0


def test_tuned_literal_bootstrap(benchmark, scene, window, monkeypatch):
    """Our own fallback for every window: two cached FFTs a replicate, not three."""
    monkeypatch.setattr(
        _paper,
        "fast_bootstrap",
        lambda first, second, _, masks, fit: literal_bootstrap(
            first, second, masks, fit
        ),
    )
    assert benchmark.pedantic(piv_uq, (scene, window), rounds=3).valid.mean() > 0.95


@pytest.mark.parametrize("vectorized", [False, True], ids=["default", "vectorized"])
def test_one_openpiv_pass(benchmark, scene, window, vectorized):
    ux, *_ = benchmark.pedantic(
        extended_search_area_piv,
        (scene.reference, scene.deformed[0], window, window // 2),
        {"use_vectorized": vectorized},
        rounds=7,
        warmup_rounds=1,
    )
    assert np.nanmax(ux) > 1
