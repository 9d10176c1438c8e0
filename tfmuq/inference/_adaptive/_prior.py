"""The prior: white noise of a local variance, blurred by a Matérn kernel.

Traction t is such that exp(-φ/2) · (1 - length² Δ)^(order/2) t is standard white noise,
called the innovation. φ(x) is smooth, with a strength that is learnt too.

Every parameter is moved to where the evidence is stationary. There, the innovation of
the posterior mean has as much energy, place by place and wave by wave, as it has for
data simulated from the model itself.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from tfmuq._backend import Array, backend_of, download, upload
from tfmuq._cg import conjugate_gradients
from tfmuq._stencils import apply_stencil
from tfmuq.inference._adaptive._blur import SHARP, Blur, Rings
from tfmuq.inference._adaptive._lattice import Lattice, smooth
from tfmuq.inference._normals import Streams, standard_normal

_LOG_RANGE = 15.0  # of φ: the quietest place keeps 1/1800 of the largest amplitude
_LOG_SLOPE = 3.0  # of φ, per node; a steeper fall would defeat the preconditioner
# A guess at the tension, and its weight; or few beads would flatten φ for good.
_USUAL_TENSION, _GUESSED_ROUGHNESS = 0.3, 5.0
# φ jumps at edges, which a Gaussian's tension forbids; set on adhesions.
_EDGE_SLACK = 0.5
_LEAST_ENERGY = 2.0  # of the innovation, in the whole lattice
_FIRST_BLUR = Blur(0.2, SHARP)
_INFORMATION = 0.35  # about φ, from each degree of freedom that the data fix


@dataclass(frozen=True, eq=False)
class Prior:
    """`log_variance` is φ, of Pa²; `tension` smooths φ."""

    lattice: Lattice
    log_variance: Array
    blur: Blur = _FIRST_BLUR
    tension: float = 1.0
    last_step: Array | float = 0.0
    rounds: int = 0  # on this lattice; negative while φ is a mere guess
    fixed: bool = False  # only φ is learnt
    sharp_only: bool = False  # a smooth blur has failed
    recalled: bool = False  # from an earlier frame

    @classmethod
    def lenient(cls, lattice: Lattice, weight: float) -> Self:
        """Start with a prior that lets data of this `weight` a node fix most waves."""
        flat = cls(lattice, lattice.xp.zeros(lattice.shape), rounds=-2)
        penalty = flat.penalty.flat[np.argmin(abs(lattice.spectra.host_roughness - 3))]
        return replace(flat, log_variance=flat.log_variance + np.log(penalty / weight))

    @cached_property
    def amplitude(self) -> Array:
        """Of the white noise, in Pa."""
        return np.exp(self.log_variance / 2)

    @cached_property
    def whitening(self) -> Array:
        """The filter from spline coefficients to the innovation before its scaling."""
        spectra = self.lattice.spectra
        log_penalty = self.blur.log_penalty(spectra.roughness)
        return spectra.smooth_stiffness * np.exp(log_penalty / 2)

    @property
    def penalty(self) -> np.ndarray:
        """The determinant of `whitening` for each mode, on the host."""
        spectra = self.lattice.spectra
        log_penalty = self.blur.log_penalty(spectra.host_roughness)
        return spectra.smooth_determinant * np.exp(log_penalty)

    def moved_to(self, lattice: Lattice) -> Self:
        """Return the same prior, in µm and Pa, on another lattice."""
        ratio = self.lattice.spacing / lattice.spacing
        return replace(
            self,
            lattice=lattice,
            log_variance=self.lattice.resampled(self.log_variance, lattice)
            + 2 * np.log(ratio),
            blur=self.blur.scaled(ratio),
            last_step=0.0,
            rounds=0,
        )

    def reshaped(self, blur: Blur) -> Self:
        """Take the nearest allowed blur, keeping the middle waves' variance."""
        blur = blur.scaled(1)
        shift = blur.log_penalty(1) - self.blur.log_penalty(1)
        log_variance = self._tamed(self.log_variance + shift, -np.inf)
        return replace(self, log_variance=log_variance, blur=blur)

    def refitted(
        self, innovations: Array, narrowest: Blur | None
    ) -> tuple[Self, float]:
        """Take one step towards the largest evidence, and say how long it was.

        `innovations` has shape (1 + n_probes, 2, ny, nx): the data's, then simulated
        data's. A smooth blur is no sharper than `narrowest`, if any. The step's
        length is the typical change of a log variance that matters.
        """
        energy, freedom = _energies(innovations)
        # The amplitude's prior is flat, so no data take it below what they could see.
        least = _LEAST_ENERGY / energy.size
        target = self._best_log_variance(
            smooth(energy, 0.5) + least, smooth(freedom, 0.5)
        )
        if energy.sum() < _LEAST_ENERGY:  # `freedom` is now mostly the solver's error
            target = np.maximum(target, self.log_variance)
        blur, change, shift = self.blur, 0.0, 0.0
        tension = self.tension
        if not self.fixed:
            around = smooth(freedom, 2)
            blur, change, shift = self._best_blur(
                innovations, energy, around, narrowest
            )
            tension = self._best_tension(target, around)

        step = target - self.log_variance
        # Plain steps fall short, so one that keeps its direction is lengthened. After
        # a few rounds, one that turns back is shortened.
        turning = 1 if self.rounds < 4 else 0.4
        stride = np.where(
            step * self.last_step > 0, 1.6 if self.rounds < 8 else 1, turning
        )
        log_variance = self.log_variance + stride * step
        log_variance = self._tamed(log_variance, log_variance.max() - _LOG_RANGE)
        moved = np.sum(freedom * (log_variance - self.log_variance) ** 2) / (
            freedom.sum() + 20
        )
        refitted = replace(
            self,
            log_variance=log_variance + shift,
            blur=blur,
            tension=tension,
            last_step=step,
            rounds=self.rounds + 1,
        )
        return refitted, float(np.sqrt(float(moved) + change))

    def doubts(self, innovations: Array, count: int, streams: Streams) -> Array:
        """Draw `count` errors of φ from each stream, by its Laplace approximation."""
        information = _INFORMATION * smooth(_energies(innovations)[1], 2)
        shape = self.lattice.shape
        noise = standard_normal(streams, (2, count, *shape), information)
        data, prior = noise.swapaxes(0, 1).reshape(2, -1, *shape)
        root = np.sqrt(self.tension * self.lattice.spectra.bending)
        prior = self.lattice.filter(prior, root)
        return self._solve(information, np.sqrt(information) * data + prior, 0.1)

    def resolved(self, innovations: Array, traction: Array) -> float:
        """The wavenumber (rad/node) up to which the data fix t, where t is large."""
        weight = smooth((traction**2).sum(axis=0) * self.lattice.in_view, 1) + 1e-300
        freedom = np.vdot(_energies(innovations)[1], weight) / weight.sum()
        return float(np.sqrt(2 * np.pi * freedom))

    def _tamed(self, log_variance: Array, least: Array | float) -> Array:
        """Raise φ as little as keeps it above `least`, and its slope within bounds."""
        tamed = np.maximum(log_variance, least)
        cone = upload(-_LOG_SLOPE * np.hypot(*np.ogrid[-1:2, -1:2]), tamed)
        for _ in range(int(_LOG_RANGE / _LOG_SLOPE)):
            around = tamed.take(self.lattice.spectra.neighbours)
            around += cone[..., None, None]
            tamed = around.max(axis=(0, 1))
        return tamed

    def _solve(self, diagonal: Array, rhs: Array, rtol: float) -> Array:
        """Solve with the precision of φ: its prior's, plus `diagonal`."""
        spectra = self.lattice.spectra
        stencil = self.tension * spectra.bending_stencil
        stencil[:, 1, 1] += diagonal
        inverse = 1 / (diagonal.mean() + self.tension * spectra.bending)
        return conjugate_gradients(
            lambda field: apply_stencil(stencil, field),
            lambda field: self.lattice.filter(field, inverse),
            rhs,
            rtol=rtol,
        ).x

    def _best_log_variance(self, energy: Array, freedom: Array) -> Array:
        """Minimise MacKay's local model of minus the log evidence, by Newton steps."""
        level = self.log_variance.mean()  # the prior's slight pull must not see units
        target = self.log_variance.copy()
        stencil = self.tension * self.lattice.spectra.bending_stencil
        for _ in range(8):
            excess = energy * np.exp(self.log_variance - target)
            descent = (excess - freedom) / 2 - apply_stencil(stencil, target - level)
            curvature = np.maximum(excess, freedom / 2) / 2
            step = self._solve(curvature, descent[None], 0.1)[0]
            target += np.clip(step, -1.5, 1.5)
            if abs(step).max() < 0.3:
                break
        return target

    def _best_tension(self, log_variance: Array, around: Array) -> float:
        """Divide the degrees of freedom that the data fix in φ by its roughness."""
        spectra, shares = self.lattice.spectra, (np.arange(50) + 0.5) / 50
        levels = np.quantile(_INFORMATION * around, shares.tolist())[:, None, None]
        fixed = (levels / (levels + self.tension * spectra.bending)).mean(axis=0)
        centred = log_variance - log_variance.mean()
        roughness = np.vdot(centred, apply_stencil(spectra.bending_stencil, centred))
        fixed = (
            np.sum(spectra.multiplicity * fixed) + _GUESSED_ROUGHNESS * _USUAL_TENSION
        )
        best = float(fixed / (roughness + _GUESSED_ROUGHNESS))
        if self.blur.is_sharp:
            best *= _EDGE_SLACK
        # Only part of the way, or φ and its tension would chase each other.
        return float(
            min(self.tension * np.clip(best / self.tension, 0.2, 5) ** 0.7, 100)
        )

    def _best_blur(
        self, innovations: Array, energy: Array, around: Array, narrowest: Blur | None
    ) -> tuple[Blur, float, float]:
        """Return the next blur, the change's mean square, and what φ must add."""
        # Judge by the places with signal, and leave their amplitude to φ.
        weight = around / around.max()
        weighted = innovations * weight
        weighted[0] *= np.sqrt(around / (smooth(energy, 2) + 1e-6 * around.max()))
        power = _power(weighted).mean(axis=1)
        area, fourth = np.stack([np.sum(weight**2), np.sum(weight**4)]).tolist()
        roughness, share, members = self.lattice.spectra.rings
        powers = np.stack([power[0], power[1:].mean(axis=0)]).reshape(2, -1)
        found, expected = download(powers) @ members + 1e-300
        resolved = np.minimum(expected / area, 0.99)
        # Means over windows cannot show adhesions, and their own errors look like some.
        caution = 0.0 if self.lattice.spectra.averaging else 1.0
        rings = Rings(
            roughness, 2 * share * area**2 / fourth, resolved, found / expected, caution
        )
        # A late switch would keep φ from settling, and a series from being consistent.
        may_switch = 0 <= self.rounds < 3 and not self.recalled
        blur, shift = rings.likeliest(
            self.blur, self.lattice.spacing, self.rounds, narrowest, may_switch
        )
        return blur, rings.mean(rings.tilt(self.blur, blur) ** 2), shift


def _power(fields: Array) -> Array:
    return abs(backend_of(fields).fft.rfft2(fields)) ** 2


def _energies(innovations: Array) -> tuple[Array, Array]:
    """The data's energy, and its expectation: the degrees of freedom they fix."""
    energy = (innovations**2).sum(axis=1)
    return energy[0], energy[1:].mean(axis=0)
