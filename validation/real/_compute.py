"""Check error bars on images with no truth: halves, planted adhesions and bare gel."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import ndimage

import synth
import tfmuq
from tfmuq.errors import InputError, require_positive
from tfmuq.results import Displacement
from validation import _halves
from validation._maps import smooth
from validation._methods import Analysis, Pair, analyse, gel_of, infer, measure
from validation._study import Run
from validation.real._checked import Checked
from validation.real._outcome import Real
from validation.real._planting import plant
from validation.real._public import read_public

_BEAD_SPACINGS = 2  # the usual smoothing, which half the beads still resolve


def compute(
    run: Run,
    pair: Pair | None = None,
    window: int | None = None,
    smoothing: float | None = None,
    bare: Sequence[int] | None = None,
    public: Sequence[Path] | None = None,
) -> Real:
    (seed,) = run.seeds(1)
    if smoothing is not None:
        require_positive("--smoothing", smoothing)
    if public and (pair or bare):
        raise InputError("--public brings its own images; leave out yours and --bare")
    if public:
        cases = [read_public(folder) for folder in public]
    else:
        cases = [(_with_bare(pair or _synthetic(run, seed), bare), None)]
    return Real([_check(one, window, smoothing or usual, seed) for one, usual in cases])


def _synthetic(run: Run, seed: int) -> Pair:
    scene = synth.scene("adhesions", size=run.pick(1024, 256), faults=True, rng=seed)
    return Pair(
        reference=scene.reference,
        deformed=scene.deformed[0],
        pixel_size=scene.pixel_size,
        substrate=gel_of(scene),
        label="a synthetic cell with camera faults, not real images",
        mask=scene.mask,
    )


def _with_bare(pair: Pair, box: Sequence[int] | None) -> Pair:
    if box is None:
        return pair
    (left, top, right, bottom), (height, width) = box, pair.reference.shape
    if not (0 <= left < right <= width and 0 <= top < bottom <= height):
        raise InputError(
            "--bare takes left, top, right and bottom within the image's "
            f"{width} × {height} px"
        )
    return replace(pair, bare=(left, top, right, bottom))


def _check(
    pair: Pair, window: int | None, smoothing: float | None, seed: int
) -> Checked:
    whole = analyse(pair, "adaptive", seed, window=window)
    found, grid = whole.displacement, whole.traction
    first = _halves.split(found, seed)
    spacing = pair.pixel_size * np.sqrt(pair.reference.size / len(first))
    smoothing = smoothing or float(f"{_BEAD_SPACINGS * spacing:.2g}")
    halves = (
        infer(_halves.keep_beads(found, kept), pair.substrate, rng=seed + 1 + half)
        for half, kept in enumerate((first, ~first))
    )
    smoothed = np.array([smooth(t, grid, smoothing) for t in (grid, *halves)])
    sources = {"beads": found, "vectors": _halves.without_beads(found)}
    energies = {name: _energy(u, pair, smoothing, seed) for name, u in sources.items()}
    side = _halves.roomy_window(found)
    roomy = measure(pair, "adaptive", seed, window=side)
    return Checked(
        pair=pair,
        whole=whole,
        smoothing=smoothing,
        means=smoothed[:, 0],
        stds=smoothed[:, 1],
        energies=pd.DataFrame(energies),
        window=side,
        window_z=_halves.window_scores(roomy, _halves.split(roomy, seed)),
        outside=_outside(pair, whole),
        planted=plant(pair, whole, seed),
    )


def _energy(u: Displacement, pair: Pair, smoothing: float, seed: int) -> pd.Series:
    t = infer(u, pair.substrate, smoothing=smoothing, rng=seed)
    readouts = tfmuq.compute_readouts(t, u).set_index("quantity")
    return readouts.loc["strain_energy", ["mean", "lower", "upper"]]


def _outside(pair: Pair, whole: Analysis) -> np.ndarray | None:
    """Mark the traction's nodes in the bare box, or over a window from the mask."""
    d, t = whole.displacement, whole.traction
    bare = np.zeros(pair.reference.shape, bool)
    if pair.bare is not None:
        left, top, right, bottom = pair.bare
        bare[top:bottom, left:right] = True
    elif pair.mask is not None:
        bare = ndimage.distance_transform_edt(pair.mask <= 0) > d.settings["window"]
    nodes = np.array(np.meshgrid(t.x + d.drift_x[0], t.y + d.drift_y[0]))
    marked = ndimage.map_coordinates(
        bare, nodes[::-1] / pair.pixel_size, order=0, mode="nearest"
    )
    return marked if marked.any() else None
