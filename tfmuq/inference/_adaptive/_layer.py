"""Finding, when no depth was given, that the beads lie through a layer of the gel."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tfmuq._backend import upload
from tfmuq.elasticity import Substrate
from tfmuq.inference._adaptive._fit import Fit, Model
from tfmuq.inference._adaptive._lattice import smooth
from tfmuq.inference._adaptive._patches import main_fit

_EVIDENT = 4.0  # standard deviations
_ROUNDS = 2
_DEPTH_ERROR = 0.3  # relative, of a depth that was found; set on layers 1 µm deep


def in_any_layer(
    fits: list[Fit], known: float, settle: Callable[[Fit], object]
) -> list[Fit]:
    """Redo `fits` of beads on the surface for a layer, if one is evident.

    `known` is its depth in µm if an earlier frame showed it, and otherwise 0. `settle`
    takes a fit's rounds to their end.
    """
    main = main_fit(fits)
    surface = main.lattice.spectra.substrate
    deepest = surface.thickness / 2
    depth = min(known or main.data.gap, deepest)
    gel = replace(surface, bead_depth=(0, depth))
    if not known and _evidence(main, gel) < _EVIDENT:
        return fits
    refitted = _on(main, gel)
    for _ in range(0 if known else _ROUNDS):
        refitted.advance()
        # The beads' scatter grows as their depths' spread does.
        depth = min(depth * np.sqrt(refitted.proposal.noise.factors[1]), deepest)
        gel = replace(surface, bead_depth=(0, depth))
        refitted = _on(refitted, gel)
    layered = [refitted if fit is main else _on(fit, gel) for fit in fits]
    for fit, flat in zip(layered, fits, strict=True):
        settle(fit)
        fit.depth_error = _DEPTH_ERROR * (fit.traction - flat.traction)
    return layered


def _evidence(fit: Fit, gel: Substrate) -> float:
    """Test, in standard deviations, whether beads lie through the layer of `gel`.

    A bead's blur tells its depth, so it then foretells the bead's residual. Scatter
    alone is no sign, as traction too fine to resolve gives the same.
    """
    if fit.data.sigma is None:
        return 0.0
    sites = fit.sites
    top, *_, bottom = fit.lattice.on(gel).spectra.departures
    lag = sites.sample(top.forward(fit.traction) - bottom.forward(fit.traction))
    lag *= np.sqrt(fit.optics.weights)
    along = (lag * fit.scores.clip(-3, 3)).sum(axis=0)
    along /= np.sqrt(1 + (lag**2).sum(axis=0))
    rank = upload(np.argsort(np.argsort(fit.data.sigma)), along) / len(along)
    # Less what neighbours share, such as a tilt of the focal plane.
    maps = sites.spread(np.stack([rank, 1 + 0 * rank]))
    total, count = sites.sample(smooth(maps, 2 * fit.data.gap / fit.lattice.spacing))
    terms = along * (rank - total / count)
    return float(abs(terms.sum()) / (np.linalg.norm(terms) + 1e-300))


def _on(fit: Fit, gel: Substrate) -> Fit:
    """Fit the same lattice again, with the beads at other depths."""
    prior, noise, shifts, wander = fit.proposal
    lattice = fit.lattice.on(gel)
    depth = fit.sites.sample(lattice.depth_variance(fit.traction))
    noise = replace(noise, depth=depth, factors=(1.0, 1.0))
    return Fit(fit.data, Model(prior.moved_to(lattice), noise, shifts, wander))
