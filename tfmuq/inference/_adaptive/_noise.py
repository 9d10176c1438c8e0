"""Why a point departs from the model: measurement, fine traction, depth, or a fault."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from tfmuq._backend import Array, upload
from tfmuq._splines import SplineSites
from tfmuq.inference._adaptive._lattice import smooth
from tfmuq.inference._adaptive._strays import COMMON, stray_motion

# A squared residual of both components, in variances, that 0.25% of good points pass.
_OUTLYING = 12.0
_TRIMMED_SHARE = 0.985  # of the variance, that the others hold
# Traction's errors have heavy tails, so a lone bead that it could have moved gets so
# many times their variance. Set on sparse beads, where one is all an adhesion has.
_HEAVY_TAILS = 15.0
# The whole image counts as this many residuals in each neighbourhood's noise level.
_POOLED_RESIDUALS = 40
_GUESSED_RESIDUALS = 10  # the weight of the guess that each of `factors` is 1
_MOST_FINE = 5.0  # factor; more would be taking traction for noise
_NOISE_REACH, _STRAY_REACH = 5, 2.5  # σ of a neighbourhood, in gaps between points


@dataclass(frozen=True, eq=False)
class Noise:
    """Each point's variance, in µm². Arrays end in an axis of the points.

    Attributes
    ----------
    scale, floor, local
        The measurement's variance is (`scale` · std² + `floor`) · `local`. `floor` is
        the paper's 1/β.
    fine, depth, factors
        The variances of real motion that the lattice does not hold, from finer traction
        and from the point's unknown depth; and what the residuals say to multiply by.
    carried, carried_variance
        The expected motion, (2, n) in µm, of a bead that the cell may have swallowed.
    trust
        Divides the variance, and is below 1 only for outliers.
    surprising
        1 where a Gaussian posterior could not have predicted the point, else 0.
    """

    std: Array
    scale: float
    floor: float
    local: Array
    fine: Array
    depth: Array
    carried: Array
    carried_variance: Array
    trust: Array
    surprising: Array
    factors: tuple[float, float] = (1.0, 1.0)

    @classmethod
    def guessed(cls, std: Array, typical: float | None = None) -> Self:
        """Start from `std`, scaled if the `typical` point's error (µm) is known."""
        square = float(np.median(std)) ** 2
        scale = 1.0 if typical is None else typical**2 / (1.1 * square)
        none, floor = 0 * std, 0.1 * scale * square
        still = np.stack([none, none])
        return cls(std, scale, floor, 1 + none, none, none, still, none, 1 + none, none)

    @cached_property
    def measured(self) -> Array:
        return (self.scale * self.std**2 + self.floor) * self.local

    @cached_property
    def usual_variance(self) -> Array:
        return (
            self.measured + self.factors[0] * self.fine + self.factors[1] * self.depth
        )

    @cached_property
    def variance(self) -> Array:
        return (self.usual_variance + self.carried_variance) / self.trust

    def of_points(self, chosen: Array) -> Self:
        """Keep the points with these indices."""
        values = {item.name: getattr(self, item.name) for item in fields(self)}
        kept = {
            name: value.take(chosen, axis=-1)
            for name, value in values.items()
            if hasattr(value, "take") and value.ndim
        }
        return replace(self, **kept)

    def refitted(
        self,
        residuals: Array,
        errors: Array,
        sites: SplineSites,
        gap: float,
        seeks_strays: bool,
    ) -> Self:
        """Scale the variances so that the data's residuals match simulated ones.

        Parameters
        ----------
        residuals : ndarray, shape (1 + n_probes, 2, n)
            The data's first, then those of data simulated with the present noise.
        errors : ndarray, shape (n_probes, 2, n)
            Of the fits to those simulated data.
        gap : float
            The distance between points, in nodes.
        """

        def sums(values: Array, reach: float) -> Array:
            return sites.sample(smooth(sites.spread(values), reach * gap))

        def around(values: Array) -> Array:
            return sums(values, _STRAY_REACH) / density

        density = sums(1 + 0 * self.std, _STRAY_REACH)
        # Judge a point by what the others predict for it, and by how well they can.
        left, followed = (
            (part**2).mean(axis=(0, 1)) for part in (residuals[1:], errors)
        )
        exposed = np.maximum(left / (left + followed), 0.1)  # 1 - leverage
        apart = residuals[0] / exposed + self.carried
        predicted = self.usual_variance + followed / exposed
        surprise = (apart**2).sum(axis=0) / predicted
        surprise /= np.maximum(np.median(surprise) / np.log(4), 1)
        surprising = surprise > _OUTLYING
        good, strays = ~surprising, None
        # To a coarse lattice, the beads on an adhesion would look like strays too.
        if gap > 0.9:
            if seeks_strays:
                strays = stray_motion(apart, predicted, surprising, around)
            spoilt = around(1.0 * surprising)
            tails = _HEAVY_TAILS * np.clip(2 - spoilt / COMMON, 0, 1) * (1 - exposed)
            good = surprise < _OUTLYING * (1 + tails * (1 - self.measured / predicted))
        carried, doubt = strays or (0 * apart, 0 * predicted)
        left = ((apart - carried) ** 2).sum(axis=0)
        off = ~good & (left > _OUTLYING * (predicted + doubt) if strays else True)
        trust = _OUTLYING * (self.usual_variance + doubt) / (left + 1e-300)

        observed = good * (residuals[0] ** 2).sum(axis=0) / _TRIMMED_SHARE
        observed *= self.usual_variance / self.variance
        expected = good * (residuals[1:] ** 2).sum(axis=1).mean(axis=0) / self.variance
        square = self.std**2
        parts = np.stack([square * self.local, self.local, self.fine, self.depth])
        amounts = upload([self.scale, self.floor, *self.factors], square)
        guess = upload([0, 0, _GUESSED_RESIDUALS, _GUESSED_RESIDUALS], square)
        energies = np.stack([observed, expected])
        for _ in range(20):
            level = amounts @ parts
            forces = energies / level
            pulls = forces[0]
            pulls /= level
            pull, push = forces @ parts.T * amounts
            amounts = (amounts * pull + guess) / (push + guess + 1e-300)
        scale, floor, fine, depth = amounts.tolist()

        # Where other variances outweigh the measurement's, they say little about it.
        level = amounts @ parts
        share = (amounts[:2] @ parts[:2] / level) ** 2
        energies = share * np.stack([observed / level * self.local, expected])
        found, wanted = sums(energies, _NOISE_REACH)
        pooled = _POOLED_RESIDUALS / (4 * np.pi * (_NOISE_REACH * gap) ** 2)
        return replace(
            self,
            scale=scale,
            # Data with no noise at all must not get infinite weight.
            floor=max(floor, 1e-6 * float(np.median(square))),
            factors=(min(fine, _MOST_FINE), depth),
            local=(found + pooled) / (wanted + pooled),
            carried=carried,
            surprising=1.0 * surprising,
            carried_variance=doubt,
            trust=np.where(off, np.minimum(trust, 1), 1),
        )
