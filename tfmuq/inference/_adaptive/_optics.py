"""What moves the beads' images besides traction, and is integrated out of the fit.

The stage turns, refocusing changes the magnification and shears the image, and a
scanner's lines wander. Each is linear in a few unknowns. Where traction could have done
the same, their priors share the blame, which widens the error bars.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Self

import numpy as np
import scipy.sparse
from scipy.sparse.linalg import splu

from tfmuq._backend import Array, download, upload
from tfmuq.inference._normals import Streams, standard_normal

# The prior σ of magnification and two shears; refocusing can magnify by 0.002.
_LENS_CHANGE = np.array([0.0015, 0.0005, 0.0005])
_KNOTS = 2, 8, 32  # px between the knots of each scale of wander
_STRIPS = 8  # along a line, that must agree for it to have wandered
_EVIDENT = 5.0  # standard deviations


@dataclass(frozen=True, eq=False)
class Wander:
    """Each line of each image has its own shift: linear splines at several scales.

    Attributes
    ----------
    splines : sparse, shape (n_knots, 2 · n_points)
        The points' shifts for a unit value at each knot.
    group : ndarray, shape (n_knots,)
        Which of the `variances` (µm²) each knot has.
    """

    splines: scipy.sparse.csr_array
    group: np.ndarray
    variances: np.ndarray

    @classmethod
    def shown_by(
        cls,
        ends: np.ndarray,
        scores: np.ndarray,
        pixel_size: float,
        noise: float,
        rough: bool,
    ) -> Self | None:
        """Return a first guess if residuals agree along whole rows or columns.

        `ends` (2, 2, n) are the points in both images, in µm; `scores` (2, n) their
        residuals in standard deviations, of which one is about `noise` µm. A `rough`
        fit has missed broad traction, so then only differences between lines count.
        """
        lines = (ends - ends.min()) / pixel_size
        blocks = [
            scipy.sparse.vstack(
                [_hats(image[across] / step, component) for image in lines]
            )
            for across, component in product(range(2), repeat=2)
            if _agreement(
                lines[0, across], lines[0, 1 - across], scores[component], rough
            )
            > _EVIDENT
            for step in _KNOTS
        ]
        if not blocks:
            return None
        group = np.repeat(range(len(blocks)), [block.shape[0] for block in blocks])
        splines = scipy.sparse.csr_array(scipy.sparse.vstack(blocks))
        return cls(splines, group, np.full(len(blocks), noise**2 / 2 / len(_KNOTS)))

    @property
    def std(self) -> float:
        """Of a line's shift in one image, in µm."""
        return float(np.sqrt(2 / 3 * self.variances.sum()))

    def refitted(self, knots: np.ndarray) -> Self:
        """Match the data's `knots` (1 + n_probes, n_knots) to simulated data's."""
        found, expected = (
            np.bincount(self.group, energy)
            for energy in (knots[0] ** 2, (knots[1:] ** 2).mean(axis=0))
        )
        growth = np.clip(found / (expected + 1e-300), 0.1, 10)
        return replace(self, variances=self.variances * growth)


class Optics:
    """Fits the optics' part of shifts (n, 2, n_points), given the points' `weights`.

    Attributes
    ----------
    modes : shape (4, 2, n_points)
        The shifts from a unit turn, magnification and two shears.
    precision : shape (4, 4)
        Of their amounts, were there no traction.
    """

    def __init__(self, points: Array, weights: Array, wander: Wander | None) -> None:
        self.weights, self.wander = weights, wander
        x, y = points - points.mean(axis=1, keepdims=True)
        self.modes = np.stack([-y, x, x, y, y, x, x, -y]).reshape(4, 2, -1)
        self.weighted_modes = weights * self._steady(self.modes)
        prior = upload(np.diag([0, *_LENS_CHANGE**-2]), weights)
        self.precision = _flat(self.weighted_modes) @ _flat(self.modes).T + prior
        self._gain = np.linalg.solve(self.precision, _flat(self.weighted_modes))

    def amounts(self, shifts: Array) -> Array:
        """Return how much of each of the `modes` there is, shape (n, 4)."""
        return _flat(shifts) @ self._gain.T

    def knots(self, shifts: Array) -> np.ndarray:
        """Return the wander at its knots, on the host, shape (n, n_knots)."""
        return self._wander_of(self._aligned(shifts))

    def removed_from(self, shifts: Array) -> Array:
        return self._steady(self._aligned(shifts))

    def simulate(self, count: int, streams: Streams) -> Array:
        """Draw `count` sets of shifts from the priors for each stream."""
        amounts = standard_normal(streams, (count, 3), self.weights).reshape(-1, 3)
        shifts = upload(_LENS_CHANGE, amounts) * amounts @ _flat(self.modes[1:])
        if self.wander is not None:
            std = np.sqrt(self.wander.variances[self.wander.group])
            knots = std * standard_normal(streams, (count, len(std)), std)
            shifts += upload(knots.reshape(-1, len(std)) @ self.wander.splines, shifts)
        return shifts.reshape(len(shifts), 2, -1)

    def _aligned(self, shifts: Array) -> Array:
        return shifts - (self.amounts(shifts) @ _flat(self.modes)).reshape(shifts.shape)

    def _steady(self, shifts: Array) -> Array:
        if self.wander is None:
            return shifts
        wandered = self._wander_of(shifts) @ self.wander.splines
        return shifts - upload(wandered.reshape(shifts.shape), shifts)

    def _wander_of(self, shifts: Array) -> np.ndarray:
        weighted, factor = self._normal_equations
        return factor.solve(weighted @ download(_flat(shifts)).T).T

    @cached_property
    def _normal_equations(self) -> tuple:
        assert self.wander is not None
        splines, group = self.wander.splines, self.wander.group
        weighted = scipy.sparse.csr_array(splines * np.tile(download(self.weights), 2))
        prior = scipy.sparse.diags_array(1 / self.wander.variances[group])
        return weighted, splu((weighted @ splines.T + prior).tocsc(), "MMD_AT_PLUS_A")


def _flat(batch: Array) -> Array:
    return batch.reshape(len(batch), -1)


def _hats(place: np.ndarray, component: int) -> scipy.sparse.coo_array:
    """Linear splines with knots at the integers, which shift one `component`."""
    n, knot = len(place), place.astype(int)
    columns = np.tile(np.arange(n) + component * n, 2)
    entries = np.r_[1 - place + knot, place - knot], (np.r_[knot, knot + 1], columns)
    return scipy.sparse.coo_array(entries, shape=(knot.max() + 2, 2 * n))


def _agreement(
    line: np.ndarray, along: np.ndarray, scores: np.ndarray, rough: bool
) -> float:
    """How far separate stretches of the same lines agree, in standard deviations."""
    bins = int(np.ptp(line) / 2 / _KNOTS[0]) + 1, _STRIPS
    sums = np.histogram2d(line, along, bins, weights=np.clip(scores, -3, 3))[0]
    if rough:
        sums = np.diff(sums, 2, axis=0)[::2]
    # Neighbouring stretches may share traction that the fit has missed.
    apart = np.triu(np.ones((_STRIPS, _STRIPS)), 2)
    products, squares = (np.vdot(part.T @ part, apart) for part in (sums, sums**2))
    return float(products / np.sqrt(squares + 1e-300))
