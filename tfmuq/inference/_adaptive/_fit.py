"""The posterior under one model, and the step from it to a likelier model."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tfmuq._backend import Array, chunks, download
from tfmuq._runtime import thread_map
from tfmuq.inference._adaptive._blur import SMOOTH, Blur
from tfmuq.inference._adaptive._conditional import Conditional
from tfmuq.inference._adaptive._detail import Detail
from tfmuq.inference._adaptive._lattice import Lattice, smooth
from tfmuq.inference._adaptive._noise import Noise
from tfmuq.inference._adaptive._observations import Observations
from tfmuq.inference._adaptive._optics import Optics, Wander
from tfmuq.inference._adaptive._prior import Prior
from tfmuq.inference._normals import HostStreams, Streams, standard_normal

_PROBES = 3  # simulated data sets
# Error of each unknown, in posterior standard deviations.
_TOLERANCE, DRAW_TOLERANCE, _MEAN_TOLERANCE = 0.04, 0.015, 0.003
_FIELDS_AT_ONCE = 32  # in a solve, each as large as its unknowns and data
_COHERENT = 5.0  # standard deviations of the residuals' local mean
# Under a smooth blur: how many more of the beads on strong traction than elsewhere may
# be outliers; the factor on fine detail; and its least σ, in gaps between beads.
# Gaussian spots gave under 0.05, under 1.2 and over 1.1.
_MOST_SURPRISED, _MOST_FINE, _NARROWEST = 0.1, 2.0, 0.9
_SMOOTH_VECTORS = 3.0  # an order; windows hide too much to show a Gaussian's decay
_LEAST_WANDER = 0.3  # of a bead's error
_SMOOTH_DOUBT = 0.7  # of φ's error, that a smooth blur passes; set on Gaussian spots
_MOST_DOUBT = 4.0  # of φ, beyond which its Laplace approximation means little


class Model(NamedTuple):
    """What is learnt. `shifts` are the data as a periodic gel would have given them."""

    prior: Prior
    noise: Noise
    shifts: Array
    wander: Wander | None = None


class Fit:
    """A model's posterior on one lattice, and a better model `change` away from it.

    `depth_error` (2, ny, nx) is how far one σ of the beads' depth would move the mean.
    """

    def __init__(self, data: Observations, start: Model) -> None:
        self.data = data
        self.proposal = start
        self.lattice = lattice = start.prior.lattice
        self.change = np.inf
        self.depth_error: Array | None = None
        self._is_sharp = self._was_steady = False
        self.sites = lattice.sites(data.points)
        self._coefficients = lattice.xp.zeros((1 + _PROBES, 2, *lattice.shape))
        # The probes are a rule of quadrature: the same in every round, so that rounds
        # converge, and for every seed, so that only the draws depend on it.
        streams = _fixed_streams(0)
        self._errors = data.unit_noise(_PROBES, streams)
        self._targets = lattice.white_noise(1 + _PROBES, streams)
        self._targets[0] = 0
        self.advance()

    def advance(self) -> None:
        """Adopt the proposal, and make the next one."""
        self.prior, noise, self._shifts, self.wander = self.proposal
        # With vectors the lattice has a node at each, and so misses nothing.
        if self.data.on_grid is None:
            fine = self.sites.sample(Detail(self.prior).shift_variance())
            noise = replace(noise, fine=fine)
        self.noise = noise
        self._condition()
        self._propose()

    @property
    def solve_bytes(self) -> int:
        """The memory that each mean or draw takes while it is solved for."""
        return _FIELDS_AT_ONCE * (self._targets[0].nbytes + self._shifts.nbytes // 4)

    @property
    def resolved(self) -> float:
        """The wavenumber (rad/node) up to which the data fix the larger tractions."""
        return self.prior.resolved(self._innovations, self.traction)

    @property
    def force(self) -> float:
        """The sum of the mean traction's components, without their signs, in pN."""
        return float(abs(self.traction).sum()) * self.lattice.spacing**2

    @property
    def power(self) -> Array:
        """The mean square of the mean around each node in view, shape (ny, nx)."""
        return smooth((self.traction**2).mean(axis=0), 1) * self.lattice.in_view

    @property
    def signal(self) -> Array:
        """That `power` over the posterior's variance."""
        errors = self._posterior.traction(self._coefficients[1:], self._targets[1:])
        return self.power / smooth((errors**2).mean(axis=(0, 1)), 1)

    @property
    def lens_change(self) -> tuple[float, float]:
        """The magnification's change, and the size of the shear."""
        _, magnification, *shears = self.optics.amounts(self._misfits[:1])[0].tolist()
        return magnification, 2 * float(np.hypot(*shears))

    @property
    def misses_signal(self) -> bool:
        """Whether the residuals agree somewhere, as under a prior that is too tight."""
        # Clipped, so that a lone outlier is no signal.
        residuals = np.clip(self.scores, -3, 3)
        fields = self.sites.spread(np.vstack([residuals, np.ones_like(residuals[0])]))
        for width in 1, 3:
            *sums, count = smooth(fields, width)
            variance = count / (4 * np.pi * width**2)
            if np.any(np.hypot(*sums) > _COHERENT * np.sqrt(variance) + 1e-9):
                return True
        return False

    def mean(self) -> Array:
        """Return the posterior mean traction at the nodes, shape (2, ny, nx), in Pa."""
        solved = self._posterior.solve(
            (self._shifts - self.noise.carried)[None],
            self._targets[:1],
            _MEAN_TOLERANCE,
            self._coefficients[:1],
        )
        return self._posterior.traction(solved)[0]

    def traction_on(self, lattice: Lattice) -> Array:
        """Return the mean traction, roughly, at another lattice's nodes."""
        return np.stack([self.lattice.resampled(t, lattice) for t in self.traction])

    def deviations(self, count: int, streams: Streams) -> Array:
        """Draw traction less its mean, `count` times a stream: (n, 2, ny, nx) in Pa."""
        errors = self.data.unit_noise(count, streams) * np.sqrt(self.noise.variance)
        errors += self.optics.simulate(count, streams)
        targets = self.lattice.white_noise(count, streams)
        # An error in φ scales the innovation, and to first order moves the mean.
        doubts = self.prior.doubts(self._innovations, count, streams)
        felt = 1 if self.prior.blur.has_tail else _SMOOTH_DOUBT
        targets *= np.exp(felt / 2 * doubts.clip(-_MOST_DOUBT, _MOST_DOUBT))[:, None]
        targets += self._innovations[0] * doubts[:, None]
        solved = self._posterior.solve(errors, targets, DRAW_TOLERANCE)
        drawn = self._posterior.traction(solved, targets)
        if self.depth_error is not None:
            scores = standard_normal(streams, (count,), drawn)
            drawn += scores.reshape(-1, 1, 1, 1) * self.depth_error
        return drawn

    @property
    def scores(self) -> Array:
        """The data's residuals in standard deviations, shape (2, n_points)."""
        return self._residuals[0] * np.sqrt(self.optics.weights)

    def _condition(self) -> None:
        variance = self.noise.variance
        weights = 1 / (variance * self.data.redundancy)
        self.optics = optics = Optics(self.data.points, weights, self.wander)
        self._posterior = posterior = Conditional(self.prior, self.sites, optics)
        errors = self._errors * np.sqrt(variance)
        simulated = errors + optics.simulate(_PROBES, _fixed_streams(1))
        shifts = np.concatenate([(self._shifts - self.noise.carried)[None], simulated])

        def solve(part: slice) -> tuple[Array, ...]:
            targets = self._targets[part]
            solved = posterior.solve(
                shifts[part], targets, _TOLERANCE, self._coefficients[part]
            )
            innovations = posterior.centred(posterior.innovations(solved) - targets)
            return solved, shifts[part] - self.sites.sample(solved), innovations

        parts = chunks(len(shifts), shifts, on_host=2, item_bytes=self.solve_bytes)
        solutions = thread_map(solve, parts, like=shifts)
        self._coefficients, self._misfits, self._innovations = map(
            np.concatenate, zip(*solutions, strict=True)
        )
        self._residuals = optics.removed_from(self._misfits)
        self._followed = errors - self._residuals[1:]
        self.traction = posterior.traction(self._coefficients[:1])[0]

    def _propose(self) -> None:
        def refit_data() -> tuple[Noise, Array, Wander | None]:
            lattice, sites = self.lattice, self.sites
            gap = self.data.gap / lattice.spacing
            # Under a prior that is far off, every bead would look like a stray.
            seeks_strays = self.data.on_grid is None and not 3 < self.change < np.inf
            noise = self.noise.refitted(
                self._residuals, self._followed, sites, gap, seeks_strays
            )
            depth = sites.sample(lattice.depth_variance(self.traction))
            noise = replace(noise, depth=depth)
            wrapped = sites.sample(lattice.wrap_error(self.traction))
            return noise, self.data.shifts + wrapped, self._next_wander()

        gap = self.data.gap / self.lattice.spacing
        if self._shows_adhesions():
            self._is_sharp = True
            # A lattice much coarser than the beads leaves out detail of any traction.
            if gap > 2 / 3:
                self.prior = replace(self.prior, sharp_only=True)
        smooth_blur = None
        if not (self._is_sharp or self.prior.sharp_only):
            order = SMOOTH if self.data.on_grid is None else _SMOOTH_VECTORS
            smooth_blur = Blur.of_width(_NARROWEST * gap, order)
        jobs: list[Callable] = [
            lambda: self.prior.refitted(self._innovations, smooth_blur),
            refit_data,
        ]
        (prior, change), (noise, shifts, wander) = thread_map(
            lambda job: job(), jobs, like=self._shifts
        )
        growth = float(np.median(noise.usual_variance / self.noise.usual_variance))
        self.proposal = Model(prior, noise, shifts, wander)
        found = (wander is None) != (self.wander is None)
        self.change = float(np.hypot(change, np.log(growth))) + found

    def _shows_adhesions(self) -> bool:
        """Whether beads on strong traction scatter more than a smooth one allows."""
        if self.data.on_grid is not None:
            return False
        if self.noise.factors[0] > _MOST_FINE:
            return True
        if self.prior.blur.is_sharp or self.change > 2:
            return False
        strength = self.sites.sample((self.traction**2).sum(axis=0)).clip(0, None)
        missed = strength * self.noise.surprising / (strength.sum() + 1e-300)
        # Any one bead may be a true outlier.
        excess = missed.sum() - missed.max() - self.noise.surprising.mean()
        return bool(excess > _MOST_SURPRISED)

    def _next_wander(self) -> Wander | None:
        typical = float(np.sqrt(np.median(self.noise.measured)))
        if self.wander is not None:
            wander = self.wander.refitted(self.optics.knots(self._misfits))
            self._was_steady = wander.std < _LEAST_WANDER * typical
            return None if self._was_steady else wander
        data = self.data
        if data.pixel_size is None or self.change > 2 or self._was_steady:
            return None
        *ends, scores = download(
            np.stack([data.points, data.points + data.shifts, self.scores])
        )
        rough = self.change > 1 or self.lattice.spacing > 2 * data.gap
        return Wander.shown_by(np.array(ends), scores, data.pixel_size, typical, rough)


def _fixed_streams(key: int) -> Streams:
    return HostStreams([np.random.default_rng(key)])
