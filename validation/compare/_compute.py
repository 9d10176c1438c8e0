"""Run each pipeline on each scene, and score it against the truth."""

import time
import warnings
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage

import synth
from tfmuq.errors import TfmWarning
from tfmuq.inference import TikhonovTraction
from tfmuq.results import Traction
from validation import _metrics as metrics
from validation._methods import METHODS, Analysis, analyse, gel_of, infer, measure
from validation._study import Run
from validation.compare import _peer
from validation.compare._outcome import CAMERAS, IMPORTED, PEER, Comparison

_IMPORTED_SEEDS = 3
_Estimate = Traction | TikhonovTraction
_PeerSettings = tuple[int, str, str]  # final window, deformation and prior


def compute(run: Run) -> Comparison:
    *seeds, trial_seed = run.seeds(run.pick(5, 1) + 1)
    size = run.pick(1024, 256)
    names = run.pick(("islands", "adhesions", "monolayer"), ("islands",))
    rows, maps = [], {}
    for name, (camera, faults) in product(names, CAMERAS.items()):
        trial = synth.scene(name, size=size, faults=faults, rng=trial_seed)
        window = _best_window(trial, run.pick((16, 24, 32, 48, 64), (32, 64)))
        peer = _best_peer(trial, run) if _peer.has_openpiv() else None
        for seed in seeds:
            scene = synth.scene(name, size=size, faults=faults, rng=seed)
            which = {"scene": name, "camera": camera, "seed": seed}
            imported = seed in seeds[:_IMPORTED_SEEDS]
            for method, estimate, notes in _estimates(scene, window, peer, imported):
                rows.append(which | {"method": method} | score(scene, estimate) | notes)
                if faults and seed == seeds[0]:
                    maps[name, method] = estimate, metrics.stress(estimate)
                    if method == "adaptive":
                        truth = metrics.true_stress(scene, estimate)
                        maps[name, "truth"] = estimate, truth
    no_cell = pd.DataFrame(_false_positives(size, seeds))
    return Comparison(pd.DataFrame(rows), no_cell, maps, size)


def score(scene: synth.Scene, estimate: _Estimate) -> dict[str, float]:
    found, truth = metrics.stress(estimate), metrics.true_stress(scene, estimate)
    peaks = peak_ratios(metrics.length(found), metrics.length(truth))
    row = {
        "true_rms_pa": metrics.rms(metrics.length(truth)),
        "whole_error_pa": metrics.traction_error(scene, estimate, "whole"),
        "inner_error_pa": metrics.traction_error(scene, estimate, "inner"),
        "peak_ratio": peaks.mean(),
        "worst_peak_miss": abs(peaks - 1).max(),
    }
    if isinstance(estimate, Traction):
        strong = metrics.foreground(truth)
        for part, kept in ("foreground", strong), ("background", ~strong):
            error, std = (found - truth)[:, kept], metrics.stress_std(estimate)[:, kept]
            row[f"{part}_coverage"] = metrics.coverage(error, std, 0.95)
            row[f"{part}_width_pa"] = np.median(metrics.interval_width(std, 0.95))
        row["converged"] = float(estimate.converged[0])
    return row


def peak_ratios(found: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Compare the largest values in each patch where `truth` passes half its peak."""
    patches, count = ndimage.label(truth > truth.max() / 2)
    ours, theirs = (
        ndimage.maximum(one, patches, np.arange(1, count + 1)) for one in (found, truth)
    )
    return ours / theirs


def _estimates(
    scene: synth.Scene, window: int, peer: _PeerSettings | None, imported: bool
) -> Iterator[tuple[str, _Estimate, dict[str, Any]]]:
    """Yield each pipeline's name, its answer, and what else belongs in its row."""

    def notes(settings: str) -> dict[str, Any]:
        return {"settings": settings, "cpu_s": time.process_time() - start}

    start = time.process_time()
    yield "adaptive", analyse(scene, "adaptive", scene.seed).traction, notes("defaults")

    start = time.process_time()
    paper = _short_paper(scene, window)
    yield "paper", paper.traction, notes(f"{window} px")

    if imported:
        start = time.process_time()
        traction = infer(
            paper.displacement, gel_of(scene), method="adaptive", rng=scene.seed
        )
        yield IMPORTED, traction, notes(f"{window} px")

    if peer is not None:
        start = time.process_time()
        vectors = _peer.openpiv_vectors(scene, *peer[:2])
        row = notes("{} px, {}, {}".format(*peer))
        whole, inner = (
            _peer.best_tikhonov(scene, vectors, peer[2], region)
            for region in ("whole", "inner")
        )
        row["inner_error_pa"] = metrics.traction_error(scene, inner, "inner")
        yield PEER, whole, row


def _short_paper(scene: synth.Scene, window: int) -> Analysis:
    """Run `paper` with chains that fix its mean and σ but fail its convergence test."""
    found = measure(scene, "paper", scene.seed, window=window)
    with warnings.catch_warnings(action="ignore", category=TfmWarning):
        traction = infer(
            found,
            gel_of(scene),
            method="paper",
            n_chains=2,
            max_steps=48,
            rng=scene.seed,
        )
    return Analysis(found, traction)


def _best_window(scene: synth.Scene, windows: tuple[int, ...]) -> int:
    return min(
        windows,
        key=lambda w: metrics.traction_error(
            scene, _short_paper(scene, w).traction, "whole"
        ),
    )


def _best_peer(scene: synth.Scene, run: Run) -> _PeerSettings:
    errors = {}
    for window, deformation in product(
        run.pick((32, 16), (32,)), ("symmetric", "second image")
    ):
        vectors = _peer.openpiv_vectors(scene, window, deformation)
        for prior in "laplacian", "identity":
            solved = _peer.best_tikhonov(scene, vectors, prior, "whole")
            error = metrics.traction_error(scene, solved, "whole")
            errors[window, deformation, prior] = error
    return min(errors, key=errors.__getitem__)


def _false_positives(size: int, seeds: list[int]) -> Iterator[dict[str, Any]]:
    for (camera, faults), seed in product(CAMERAS.items(), seeds):
        scene = synth.scene("no_cell", size=size, faults=faults, rng=seed)
        for method in METHODS:
            analysis = (
                _short_paper(scene, 64)
                if method == "paper"
                else analyse(scene, method, seed)
            )
            found = metrics.stress(analysis.traction)
            std = metrics.stress_std(analysis.traction)
            yield {
                "method": method,
                "camera": camera,
                "seed": seed,
                "significant": 1 - metrics.coverage(found, std, 0.95),
                "width_pa": np.median(metrics.interval_width(std, 0.95)),
                "rms_pa": metrics.rms(metrics.length(found)),
            }
