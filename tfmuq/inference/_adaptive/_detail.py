"""Traction too fine for the lattice: the prior's spectrum, continued without end."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from tfmuq._backend import Array
from tfmuq.inference._adaptive._blur import Blur
from tfmuq.inference._adaptive._lattice import smooth
from tfmuq.inference._adaptive._prior import Prior

_WAVES = np.geomspace(0.02, 500, 200)  # rad per node
_HELD = 2.6  # rad per node; a cubic spline holds little of a shorter wave
# Set on adhesions: the most intermittency, and the share of the detail's displacement
# that is left in the residuals, as the lattice follows the rest.
_MOST_INTERMITTENT, _UNFOLLOWED = 1.5, 0.2
# The Matérn lengths of adhesions 0.5 to 5 µm across are 95% of this log-normal.
_ADHESION_LENGTH, _ADHESION_SPREAD = 0.3, 0.55  # µm; of the logarithm


@dataclass(frozen=True, eq=False)
class Detail:
    """Variances are for one component, and a white noise of amplitude 1.

    The data say nothing of the spectrum past `resolved` rad/node. From there on it
    falls no faster than that of a typical adhesion.
    """

    prior: Prior
    resolved: float = np.inf

    @cached_property
    def length(self) -> float:
        """Of the prior's blur together with the spline's own, in nodes."""
        return self.prior.blur.width / np.sqrt(self.prior.blur.order)

    def spectrum(self, wavenumber: np.ndarray) -> np.ndarray:
        """The power that the lattice leaves out, at each `wavenumber` (rad/node)."""
        missed = -np.expm1(-((wavenumber / _HELD) ** 6))
        white = Blur(0, self.prior.blur.order).width / np.sqrt(self.prior.blur.order)
        length = min(self.length, max(self._usual_length, white))
        return missed * self._continued(wavenumber, length)

    @property
    def variance(self) -> float:
        """Of the traction that the lattice leaves out."""
        return _over_plane(self.spectrum(_WAVES))

    @property
    def share(self) -> float:
        """That, over the variance of all the traction."""
        return self.variance * 4 * np.pi * self.length**2 * (self.prior.blur.order - 1)

    @property
    def intermittency(self) -> float:
        """The factor on the variance at a point, as sharp edges are not Gaussian.

        Edges show as an amplitude that varies from node to node. This is the relative
        variance that two more octaves of such variation give, and is near 0 without.
        """
        return min(
            np.expm1(np.log(4) / (2 * np.pi * self.prior.tension)), _MOST_INTERMITTENT
        )

    def shift_variance(self) -> Array:
        """Of the displacement that the detail causes at each node, in µm²."""
        lattice = self.prior.lattice
        k, spectra = _WAVES / lattice.spacing, lattice.spectra
        response = np.mean(
            [np.square(plane.compliances(k)) for plane in spectra.planes], axis=(0, 1)
        )
        response *= np.exp(-((k * spectra.averaging) ** 2) / 12)
        variance = _over_plane(self.spectrum(_WAVES) * response)
        return _UNFOLLOWED * variance * smooth(self.prior.amplitude**2, 0.7)

    def concentrated(self, peak: float, smoothing: float) -> tuple[float, float]:
        """Bound what it would add if the forces were more concentrated than they look.

        The data cannot tell an adhesion's length from one whose square is less by
        1 / (order · `resolved`²). Those lengths are weighed by how common they are.
        None may raise the `peak` (Pa) past the gel's modulus, which would tear it.
        `smoothing` is in µm.

        Returns
        -------
        work : float
            The added ½ t·u of both components, in µm/Pa.
        power : float
            The factor on t².
        """
        lattice, blur, usual = self.prior.lattice, self.prior.blur, self._usual_length
        if not blur.has_tail:
            return 0.0, 1.0
        gel = lattice.spectra.substrate
        unseen = min(self.length, usual) ** 2 - 1 / (blur.order * self.resolved**2)
        bearable = self.length**2 * np.clip(peak / gel.young, 1e-6, 1) * self._decay
        shortest = np.sqrt(max(unseen, bearable))
        ends = np.log(np.array([shortest, self.length]) / usual) / _ADHESION_SPREAD
        # By the upper tail, which keeps its digits far beyond an adhesion's length.
        score = np.clip(-ndtri(ndtr(-ends) @ [0.975, 0.025]), *ends)

        k = _WAVES / lattice.spacing
        fitted, finer = (
            self._continued(_WAVES, length) * np.exp(-((k * smoothing) ** 2))
            for length in (self.length, usual * np.exp(_ADHESION_SPREAD * score))
        )
        response = np.mean(gel.at_depth(0).compliances(k), axis=0)
        work = _over_plane((finer - fitted) * response)
        return work, max(_over_plane(finer) / (_over_plane(fitted) + 1e-300), 1)

    @property
    def _usual_length(self) -> float:
        return _ADHESION_LENGTH / self.prior.lattice.spacing

    @property
    def _decay(self) -> float:
        """The spectrum's level at the limit of resolution."""
        return float(self._continued(np.array(self.resolved), self.length))

    def _continued(self, wavenumber: np.ndarray, length: float) -> np.ndarray:
        """The fitted spectrum, going on past what is resolved as one of `length`."""
        seen = np.minimum(wavenumber, self.resolved)
        tail = (1 + (length * seen) ** 2) / (1 + (length * wavenumber) ** 2)
        return (tail / (1 + (self.length * seen) ** 2)) ** self.prior.blur.order


def _over_plane(spectrum: np.ndarray) -> float:
    return float(np.trapezoid(spectrum * _WAVES, _WAVES)) / (2 * np.pi)
