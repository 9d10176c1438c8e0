"""The prior's Matérn blur: that of sharp patches, unless the data show otherwise."""

from typing import NamedTuple, Self

import numpy as np

from tfmuq._backend import Array

SHARP, SMOOTH = 1.5, 10.0
"""Orders. An edge gives a spectrum of k⁻³; the other is all but a Gaussian."""

_SHORTEST = 0.2  # µm; the length of a sharp blur as wide as a 1 µm adhesion
_SHORTEST_NODES = 0.15, 0.5  # less is white to any lattice; more presumes too much
_LONGEST_SHARP, _LONGEST_SMOOTH = 4.0, 0.8  # nodes, that the solver can bear
# Taking adhesions for smooth patches makes error bars far too narrow, and the reverse
# only widens them. So a wider blur must earn log evidence, by the log of its decay, and
# a smooth one a price besides. Set on sparse and faint adhesions, and Gaussian spots.
_SHARP_RELUCTANCE, _SMOOTH_RELUCTANCE, _SMOOTH_PRICE = 13.0, 8.0, 5.0
# One that is as narrow as an adhesion (σ in µm) pays for each resolved wave as well.
_WIDEST_ADHESION, _WAVE_PRICE = 2.5, 0.2
_SEEN_DECAY = 2.5  # e-folds that a smooth spectrum must fall within what is resolved
_SPLINE_VARIANCE = 1 / 3  # nodes²
_TRIED = 25  # lengths
_STRIDE = 0.6  # the most that the log of the length moves in a round


class Blur(NamedTuple):
    """The filter (1 - length² Δ)^(-order/2), whose `length` counts nodes."""

    length: float
    order: float

    @classmethod
    def of_width(cls, width: float, order: float) -> Self:
        """The nearest to a Gaussian of σ `width` nodes, with the spline's own blur."""
        return cls(float(np.sqrt(max(width**2 - _SPLINE_VARIANCE, 0) / order)), order)

    @property
    def width(self) -> float:
        """The inverse of `of_width`."""
        return float(np.sqrt(self.order * self.length**2 + _SPLINE_VARIANCE))

    @property
    def is_sharp(self) -> bool:
        return self.order <= SHARP

    @property
    def has_tail(self) -> bool:
        """Whether the spectrum goes on, past the lattice, as a power law."""
        return self.order < SMOOTH

    def log_penalty(self, roughness: Array | float) -> Array:
        """Minus the log of the spectrum, where -Δ is `roughness`."""
        return self.order * np.log1p(self.length**2 * roughness)

    def scaled(self, ratio: float) -> Self:
        """Count in nodes that are `ratio` times closer, as far as is allowed."""
        longest = _LONGEST_SHARP if self.is_sharp else _LONGEST_SMOOTH
        longest *= np.sqrt((SHARP if self.is_sharp else SMOOTH) / self.order)
        return self._replace(length=float(min(self.length * ratio, longest)))


class Rings(NamedTuple):
    """The innovation's spectrum, in rings of like waves; each has shape (n_rings,).

    Attributes
    ----------
    waves
        How many are independent.
    resolved
        The share of the prior's variance that the data fix.
    ratio
        The data's power over that of simulated data.
    caution : float
        The factor on the evidence that a wider blur must earn.
    """

    roughness: np.ndarray
    waves: np.ndarray
    resolved: np.ndarray
    ratio: np.ndarray
    caution: float = 1.0

    def likeliest(
        self,
        present: Blur,
        spacing: float,
        rounds: int,
        narrowest: Blur | None,
        may_switch: bool,
    ) -> tuple[Blur, float]:
        """Return the most probable blur, and what the log variance must add with it.

        `spacing` is the lattice's, in µm, and `rounds` have been taken on it. A smooth
        blur has the order of `narrowest` and at least its length; None allows none.
        """
        sharpest = Blur(float(np.clip(_SHORTEST / spacing, *_SHORTEST_NODES)), SHARP)
        if narrowest is None and not present.is_sharp:
            _, (shift,) = self._misfits(self.tilt(present, sharpest)[None])
            return sharpest, shift + self._level(sharpest) - self._level(present)

        def best_of(shortest: Blur) -> tuple[float, Blur, float]:
            order = shortest.order
            ends = np.log([shortest.length, Blur(np.inf, order).scaled(1).length])
            if ends[0] > ends[1]:
                return np.inf, present, 0.0
            if order == present.order:  # φ responds too, so a whole step overshoots
                stride = _STRIDE / 2 ** max(rounds - 1, 0)
                start = np.log(present.length).clip(*ends)
                ends = np.clip(ends, start - stride, start + stride)
            blurs = [
                Blur(float(x), order)
                for x in np.exp(np.linspace(ends[0], ends[1], _TRIED))
            ]
            misfits, shifts = self._misfits(
                np.array([self.tilt(present, b) for b in blurs])
            )
            prices = np.array([self._price(blur, sharpest, spacing) for blur in blurs])
            costs = misfits + self.caution * prices
            best = int(np.argmin(costs))
            shift = shifts[best] + self._level(blurs[best]) - self._level(present)
            return costs[best], blurs[best], shift

        families = [sharpest]
        if narrowest is not None:
            limit = 4 * np.pi * np.average(self.resolved, weights=self.waves)
            seen = np.sqrt(np.expm1(_SEEN_DECAY / narrowest.order) / limit)
            families.append(narrowest._replace(length=max(seen, narrowest.length)))
        if not may_switch:
            families = [one for one in families if one.is_sharp == present.is_sharp]
        return min(map(best_of, families))[1:]

    def tilt(self, present: Blur, other: Blur) -> np.ndarray:
        """The log of the spectra's ratio, less its mean over what the data fix."""
        first, second = (
            blur.log_penalty(self.roughness) - self._level(blur)
            for blur in (present, other)
        )
        return first - second

    def mean(self, values: np.ndarray) -> float:
        """Average over the waves that the data fix."""
        return float(self.waves * self.resolved @ values / (self.waves @ self.resolved))

    def _misfits(self, tilts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Minus the log evidence for each row of `tilts`, and its best shift of φ."""
        shifts = np.zeros((len(tilts), 1))
        for _ in range(6):
            seen = self.resolved * np.exp(tilts + shifts)
            variance = 1 - self.resolved + seen
            share = seen / variance
            slope = (share * (self.ratio / variance - 1)) @ self.waves
            # Bounded, as a ring's mean share hides places that the data fix fully.
            shifts[:, 0] += np.clip(slope / (share**2 @ self.waves + 1), -0.25, 0.25)
        return (np.log(variance) + self.ratio / variance) @ self.waves / 2, shifts[:, 0]

    def _price(self, blur: Blur, sharpest: Blur, spacing: float) -> float:
        """Minus the log of the blur's prior."""
        decay = np.log1p(max(blur.log_penalty(4) - sharpest.log_penalty(4), 0))
        if blur.is_sharp:
            return _SHARP_RELUCTANCE * decay
        width = spacing * blur.width
        narrow = np.clip(2 - 2 * width / _WIDEST_ADHESION, 0, 1)
        seen = self.waves @ self.resolved
        return _SMOOTH_RELUCTANCE * decay + _SMOOTH_PRICE + narrow * _WAVE_PRICE * seen

    def _level(self, blur: Blur) -> float:
        return self.mean(blur.log_penalty(self.roughness))
