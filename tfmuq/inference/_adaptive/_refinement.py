"""Fitting a frame on ever finer lattices, the finest only where there is traction."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from tfmuq._backend import Array, backend_of
from tfmuq.elasticity import Substrate
from tfmuq.inference._adaptive._detail import Detail
from tfmuq.inference._adaptive._fit import Fit, Model
from tfmuq.inference._adaptive._lattice import Lattice
from tfmuq.inference._adaptive._layer import in_any_layer
from tfmuq.inference._adaptive._noise import Noise
from tfmuq.inference._adaptive._observations import Observations
from tfmuq.inference._adaptive._patches import patches_of, shows_traction
from tfmuq.inference._adaptive._prior import Prior
from tfmuq.inference._adaptive._recall import (
    Hyperparameters,
    on_lattice,
    recalled_prior,
    typical,
)
from tfmuq.results import Traction

_MAX_ROUNDS = 25
_SETTLED = 0.2  # change of a log variance from one round to the next
_ROUGHLY_SETTLED = 0.7
_ROUGH_ROUNDS = 4
_STEP = np.sqrt(2)  # from one spacing to the next
_COARSEST, _COARSEST_FINAL = 5, 3.5  # spacings, in gaps between beads
_HELD = 0.98  # of the traction's variance, on a lattice that is fine enough
_SMOOTH_LENGTHS = 0.35, 0.42  # nodes; one that a lattice just holds, and the most
_RESOLVED = 1.5  # rad/node; data that fix less have no use for a finer lattice
_CHEAP_NODES = 56**2  # a lattice that is not worth dividing
# A lattice with more nodes is made coarser, up to so many gaps between beads. That
# costs adhesions a tenth of their accuracy at 2 µm, and sheets of cells none.
_DEAR_NODES, _THRIFTY = 125**2, 0.8


@dataclass(frozen=True, eq=False, kw_only=True)
class Refinement:
    """The way from coarse lattices down to, at most, a spacing of `finest` µm.

    The coarse lattices are cheap, and spare the fine ones most of their rounds. They
    are skipped where the prior of an `earlier` frame can explain the data. `report` is
    told the share of the way that has been covered.
    """

    substrate: Substrate
    finest: float
    report: Callable[[float], None]
    earlier: Traction | None = None
    shared: Hyperparameters | None = None

    def fits(self, data: Observations, bounds: np.ndarray) -> list[Fit]:
        """Return a fit of all `bounds`, then any finer ones of patches within them."""
        cheap = _spacing_for(bounds, _CHEAP_NODES)
        if data.on_grid is not None or cheap < 2 * self.finest:
            cheap = 0.0
        fit = self._continued(data, bounds, cheap)
        if fit is None:
            # What a coarse lattice misses in vectors passes for their errors for good.
            spacing = max(_COARSEST * data.gap * (data.on_grid is None), self.finest)
            fit = self._fit(data, _lenient(data, self._lay(data, bounds, spacing)))
        fits = self._refined(fit, cheap)
        if self.substrate.bead_depth is not None:
            return fits
        earlier = None if self.earlier is None else self.earlier.bead_layer
        known = 0.0 if earlier is None else float(earlier[0])
        return in_any_layer(
            fits,
            known,
            lambda fit: replace(self, finest=fit.lattice.spacing)._settles(fit),
        )

    def _refined(self, fit: Fit, cheap: float = 0.0) -> list[Fit]:
        """Go on from `fit`; look for patches once the spacing nears `cheap`."""
        may_coarsen = self.shared is None and fit.data.on_grid is None
        while not self._settles(fit, may_coarsen):
            if may_coarsen and _is_too_fine(fit):
                fit, may_coarsen = self._coarser(fit), False
                continue
            self.report(self.finest / fit.lattice.spacing)
            if fit.lattice.spacing < _STEP * cheap and (
                boxes := patches_of(fit, self.finest)
            ):
                finer = (self._finer(fit, box) for box in boxes)
                return [fit, *(self._refined(one)[0] for one in finer)]
            fit = self._finer(fit, fit.lattice.bounds)
        return [fit]

    def _settles(self, fit: Fit, may_coarsen: bool = False) -> bool:
        """Take rounds until the fit is final, or it is time for another lattice."""
        for rounds in range(1, _MAX_ROUNDS):
            if may_coarsen and _is_too_fine(fit):
                return False
            if self._is_fine_enough(fit):
                if fit.change < _SETTLED:
                    break
            elif fit.change < _ROUGHLY_SETTLED or rounds >= _ROUGH_ROUNDS:
                return False
            fit.advance()
        return True

    def _is_fine_enough(self, fit: Fit) -> bool:
        spacing = fit.lattice.spacing
        if spacing <= self._finest(fit.data, fit.lattice.bounds):
            return True
        if self.shared is not None or spacing > _COARSEST_FINAL * fit.data.gap:
            return False
        if not fit.prior.blur.is_sharp:
            return Detail(fit.prior).share < 1 - _HELD
        return fit.resolved < _RESOLVED or not shows_traction(fit)

    def _finest(self, data: Observations, bounds: np.ndarray) -> float:
        if self.shared is not None or data.on_grid is not None:
            return self.finest
        thrifty = min(_spacing_for(bounds, _DEAR_NODES), _THRIFTY * data.gap)
        return thrifty if thrifty > 1.1 * self.finest else self.finest

    def _finer(self, fit: Fit, bounds: np.ndarray) -> Fit:
        data, (prior, noise, shifts, wander) = fit.data, fit.proposal
        is_patch = bounds is not fit.lattice.bounds
        if is_patch:
            inside = data.within(bounds)
            data, noise, wander = data.of_points(inside), noise.of_points(inside), None
        if self._skipped_some(fit) and (found := self._continued(data, bounds, 0.0)):
            return found
        spacing, finest = fit.lattice.spacing / _STEP, self._finest(data, bounds)
        lattice = self._lay(data, bounds, spacing if spacing > 1.2 * finest else finest)
        if is_patch:
            shifts = _periodic(data, lattice, fit.traction_on(lattice))
        return self._fit(data, Model(prior.moved_to(lattice), noise, shifts, wander))

    def _coarser(self, fit: Fit) -> Fit:
        prior = fit.proposal.prior
        spacing = fit.lattice.spacing * prior.blur.length / _SMOOTH_LENGTHS[0]
        lattice = self._lay(fit.data, fit.lattice.bounds, spacing)
        # Counted as rounds already taken, so that the blur stays much as it is.
        prior = replace(prior.moved_to(lattice), rounds=3)
        return Fit(fit.data, fit.proposal._replace(prior=prior))

    def _skipped_some(self, fit: Fit) -> bool:
        """Whether `fit` went on from the earlier frame, but on a coarser lattice."""
        return (
            self.earlier is not None
            and fit.prior.recalled
            and fit.lattice.spacing > 1.2 * Hyperparameters.of(self.earlier).spacing
        )

    def _continued(
        self, data: Observations, bounds: np.ndarray, least: float
    ) -> Fit | None:
        """Start from the earlier frame, at a spacing of at `least` so many µm."""
        if (earlier := self.earlier) is None:
            return None
        spacing = Hyperparameters.of(earlier).spacing
        # A frame that showed no detail is cheap to redo, and would hide what appears.
        if data.on_grid is None and spacing > _COARSEST_FINAL / _STEP * data.gap:
            return None
        spacing = max(self._finest(data, bounds), least, 0 if self.shared else spacing)
        lattice = self._lay(data, bounds, spacing)
        traction = np.stack([on_lattice(earlier, t, lattice) for t in ("tx", "ty")])
        noise = Noise.guessed(data.std, typical(earlier, "noise_std"))
        shifts = _periodic(data, lattice, traction)
        fit = self._fit(data, Model(recalled_prior(earlier, lattice), noise, shifts))
        return None if fit.misses_signal else fit

    def _fit(self, data: Observations, model: Model) -> Fit:
        if self.shared is not None and model.prior.lattice.spacing <= self.finest:
            model = model._replace(prior=self.shared.imposed_on(model.prior))
        return Fit(data, model)

    def _lay(self, data: Observations, bounds: np.ndarray, spacing: float) -> Lattice:
        xp = backend_of(data.std).xp
        return Lattice.around(
            bounds, spacing, self.substrate, data.averaging, xp, data.is_nodal
        )


def _is_too_fine(fit: Fit) -> bool:
    """Whether traction has proved smooth on a lattice that makes that dear to solve."""
    blur = fit.proposal.prior.blur
    is_large = np.prod(fit.lattice.shape) > _DEAR_NODES
    return bool(is_large and not blur.is_sharp and blur.length > _SMOOTH_LENGTHS[1])


def _spacing_for(bounds: np.ndarray, n_nodes: float) -> float:
    return float(np.sqrt(np.ptp(bounds, axis=0).prod() / n_nodes))


def _lenient(data: Observations, lattice: Lattice) -> Model:
    noise = Noise.guessed(data.std)
    weight = np.sum(1 / noise.variance) / data.redundancy / lattice.in_view.sum()
    return Model(Prior.lenient(lattice, float(weight)), noise, data.shifts)


def _periodic(data: Observations, lattice: Lattice, traction: Array) -> Array:
    """The shifts as a periodic gel under this `traction` would have given them."""
    return data.shifts + lattice.sites(data.points).sample(lattice.wrap_error(traction))
