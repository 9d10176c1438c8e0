"""Each readout of one frame, for all of its regions at once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tfmuq.readouts._energy import Work
from tfmuq.readouts._estimate import Estimate, Linear
from tfmuq.readouts._posterior import TINY, Evidence, Posterior, blur
from tfmuq.readouts._regions import Regions

UNITS = {
    "strain_energy": "pJ",
    "total_force": "nN",
    "contractility": "nN",
    "moment_xx": "pJ",
    "moment_xy": "pJ",
    "moment_yy": "pJ",
    "net_moment": "pJ",
    "polarisation": "1",
    "axis": "deg",
    "mean_traction": "Pa",
    "rms_traction": "Pa",
    "peak_traction": "Pa",
    "force_imbalance": "1",
    "torque_imbalance": "1",
    "area": "µm²",
}
"""The quantities, in the table's order, and their units."""

_NANONEWTONS, _PICOJOULES = 1e-3, 1e-6  # in Pa·µm² and in Pa·µm³


@dataclass(frozen=True, eq=False)
class Quantities:
    """`places` (2, ny, nx) are the nodes' x and y in µm; each stands for `tile` µm²."""

    posterior: Posterior
    evidence: Evidence
    work: Work
    regions: Regions
    places: np.ndarray
    tile: float

    def estimates(self) -> dict[str, Estimate]:
        regions, arms = self.regions, self._arms
        areas = regions.areas + TINY
        distance = np.hypot(*arms)
        direction = regions.at(self.evidence.direction)
        force, lever = self._projected(direction), self._projected(distance * direction)
        total = self._total_force(force)
        inward = self._projected(-arms / (distance + TINY))

        x, y = arms
        net = _stacked(self._summed(0), self._summed(1))
        moments = _stacked(*(self._summed(c, arm) for arm in (x, y) for c in (0, 1)))
        # Rows combine the sums of x·tx, x·ty, y·tx and y·ty.
        torque = _mixed(moments, [[0, 1, -1, 0]])
        split = _mixed(moments, [[-1, 0, 0, 1], [0, -1, -1, 0]])
        xx, xy, yy, trace = (
            _mixed(moments, row)
            for row in ([1, 0, 0, 0], [0, 0.5, 0.5, 0], [0, 0, 0, 1], [1, 0, 0, 1])
        )
        # The principal moments' sizes sum to their difference if their signs differ.
        both = Linear(
            np.maximum(abs(trace.mean), np.hypot(*split.mean)),
            np.sign(trace.mean)[:, None] * trace.errors,
        )

        nn, pj = _NANONEWTONS * self.tile, _PICOJOULES * self.tile
        return {
            "strain_energy": self._strain_energy().scaled(pj),
            "total_force": total.scaled(nn),
            "contractility": Estimate.signed(inward).scaled(nn),
            "moment_xx": Estimate.signed(xx).scaled(pj),
            "moment_xy": Estimate.signed(xy).scaled(pj),
            "moment_yy": Estimate.signed(yy).scaled(pj),
            "net_moment": Estimate.signed(trace).scaled(pj),
            "polarisation": Estimate.fraction(split, both),
            "axis": Estimate.axis(split),
            "mean_traction": total.scaled(self.tile / areas),
            "rms_traction": self._power().scaled(self.tile / areas).root(),
            "peak_traction": self._peak(),
            "force_imbalance": Estimate.fraction(net, force),
            "torque_imbalance": Estimate.fraction(torque, lever),
            "area": Estimate.exact(regions.areas),
        }

    def _summed(self, component: int, weights: np.ndarray | float = 1) -> Linear:
        mean, errors = self.posterior.mean[component], self.posterior.errors[component]
        return Linear(
            self.regions.add(weights * self.regions.at(mean)),
            self.regions.totals(errors, weights),
        )

    def _projected(self, vectors: np.ndarray) -> Linear:
        """Sum the traction's products with `vectors` (2, n_entries)."""
        return _mixed(_stacked(*map(self._summed, (0, 1), vectors)), [1, 1])

    def _averaged(self, entries: np.ndarray) -> np.ndarray:
        """Average over each region, with the squared mean traction as the weight."""
        weights = self.regions.at(self.posterior.size**2) + TINY
        return self.regions.add(weights * entries) / (
            self.regions.add(weights) + TINY**2
        )

    @cached_property
    def _arms(self) -> np.ndarray:
        """From its region's centre to each entry, shape (2, n_entries), in µm."""
        places = self.regions.at(self.places)
        centres = np.array([self._averaged(axis) for axis in places])
        arms = places - centres[:, self.regions.owners]
        return np.where(abs(arms) > 1e-9, arms, 0)  # rounding must not give a direction

    @cached_property
    def _seen(self) -> np.ndarray:
        """Near 1 for a region with clear traction anywhere, and 0 for one with none."""
        return self._averaged(self.regions.at(self.evidence.trust))

    def _total_force(self, force: Linear) -> Estimate:
        total = self.regions.total
        dismissed = total(self.posterior.size) - force.mean
        with_noise = total(self.posterior.typical_size)
        unseen = self._seen * dismissed / 2 + (1 - self._seen) * with_noise
        whole = force._replace(mean=force.mean + total(self.evidence.unresolved))
        return Estimate.magnitude(whole, total(self.evidence.doubt), unseen)

    def _quadratic(
        self,
        own: Linear,
        excess: np.ndarray,
        hidden: np.ndarray,
        doubt: np.ndarray | float = 0.0,
    ) -> Estimate:
        """Estimate a sum of squares from the mean's value `own`, and a map of `excess`.

        The mean lacks the detail that was not resolved. The draws put it back, but put
        as much where there is nothing. So any share of their excess is taken to be as
        likely. What finer forces could add, `hidden`, raises only the upper bound.
        """
        clear = self.regions.total(self.evidence.trust * excess)
        unclear = (1 - self._seen) * (own.mean + self.regions.total(excess))
        return Estimate.magnitude(
            Linear(self._seen * own.mean + clear / 2, own.errors),
            np.hypot(clear / np.sqrt(12), doubt),
            clear / 2 + unclear + hidden,
        )

    def _strain_energy(self) -> Estimate:
        work, total = self.work, self.regions.total
        borrowed = total(work.borrowed)
        errors = self._projected(self.regions.at(work.moved)).errors
        variance = self.posterior.variance
        share = total(variance) / (variance.sum() + TINY)
        hidden = share * self.posterior.hidden_energy / (_PICOJOULES * self.tile)
        own = Linear(total(work.own) + borrowed, errors)
        return self._quadratic(own, work.excess, hidden, borrowed / 2)

    def _power(self) -> Estimate:
        posterior = self.posterior
        own, errors = self._projected(self.regions.at(posterior.mean))
        whole = own + self.regions.total(posterior.variance)
        hidden = (posterior.hidden_power - 1) * whole
        return self._quadratic(Linear(own, 2 * errors), posterior.variance, hidden)

    def _peak(self) -> Estimate:
        """The mean's largest value, which is only as sure as the peak's shape is."""
        posterior, regions = self.posterior, self.regions
        peak = regions.largest(regions.at(self.evidence.size))
        blunt = regions.largest(regions.at(np.hypot(*blur(posterior.mean, 1))))
        highest = regions.at(posterior.size + 3 * np.sqrt(posterior.variance))
        rivals = regions.within(highest >= 0.999 * peak[regions.owners])
        sizes = posterior.sizes.reshape(-1, posterior.n_draws)
        draws = rivals.largest(sizes[rivals.nodes])
        typical = draws.mean(axis=1)
        return Estimate.magnitude(
            Linear(peak, draws - typical[:, None]),
            np.maximum(peak - blunt, 0) / 2,
            np.maximum(posterior.hidden_power * typical - peak, 0),
        )


def _stacked(*parts: Linear) -> Linear:
    return Linear(*map(np.array, zip(*parts, strict=True)))


def _mixed(parts: Linear, weights: list) -> Linear:
    return Linear(*(np.tensordot(weights, part, 1) for part in parts))
