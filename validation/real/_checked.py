"""One pair's results, and the numbers and claims that follow from them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from validation import _halves
from validation import _metrics as metrics
from validation._methods import Analysis, Pair
from validation._study import Claim
from validation.real._planting import Planted

_AGREE = (0.8, 1.25)
_SHARED = (
    "Each σ also holds what the prior settles for both halves alike, such as that bare "
    "gel has no traction. That is not in their difference, so z can lie below 1."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Checked:
    """`means` and `stds` (3, 2, ny, nx) are of all beads and of each half, smoothed.

    `energies` has the mean, lower and upper of the "beads" and of the "vectors", in pJ.
    `window` is that of the displacement's split, in px.
    """

    pair: Pair
    whole: Analysis
    smoothing: float
    means: np.ndarray
    stds: np.ndarray
    energies: pd.DataFrame
    window: int
    window_z: np.ndarray
    outside: np.ndarray | None
    planted: Planted | None

    @cached_property
    def z(self) -> np.ndarray:
        return (self.means[1] - self.means[2]) / np.hypot(*self.stds[1:])

    @cached_property
    def numbers(self) -> dict[str, float]:
        means, stds, t = self.means, self.stds, self.whole.traction
        mean, std = metrics.stress(t), metrics.stress_std(t)
        numbers = {
            "beads": _halves.beads(self.whole.displacement).shape[1],
            "rms_traction_pa": metrics.rms(metrics.length(mean)),
            "rms_std_pa": metrics.rms(metrics.length(std)),
            "smoothing_um": self.smoothing,
            "window_px": self.window,
            "windows": len(self.window_z),
            "window_z": metrics.rms(self.window_z),
        }
        strong = metrics.foreground(means[0])
        for part, kept in ("whole", np.ones_like(strong)), ("foreground", strong):
            numbers[f"{part}_z"] = metrics.rms(self.z[:, kept])
            halved, full = (metrics.rms(s[..., kept]) for s in (stds[1:], stds[0]))
            numbers[f"{part}_widening"] = halved / full
            numbers[f"{part}_nested"] = _halves.nested_ratio(
                means[..., kept], stds[..., kept]
            )
        for (source, bound), energy in self.energies.unstack().items():
            numbers[f"energy_{source}_{bound}_pj"] = energy
        if self.outside is not None:
            mean, std = mean[:, self.outside], std[:, self.outside]
            numbers |= {
                "outside_significant": 1 - metrics.coverage(mean, std, 0.95),
                "outside_z": metrics.rms(mean / std),
                "outside_traction_pa": metrics.rms(metrics.length(mean)),
                "outside_std_pa": metrics.rms(metrics.length(std)),
            }
        if (planted := self.planted) is not None:
            numbers["planted_smoothing_um"] = planted.smoothing
            for name, maps in ("nodes", planted.nodes), ("smoothed", planted.smoothed):
                error = metrics.relative_error(maps.mean, maps.truth)
                numbers[f"planted_{name}_error"] = error
                numbers[f"planted_{name}"] = maps.held(metrics.foreground(maps.truth))
        return numbers

    def claims(self) -> Iterator[Claim]:
        n = self.numbers
        for part, where in ("foreground", "foreground"), ("whole", "whole field"):
            yield self._agree(
                f"The halves' tractions differ by their σ: {where}",
                f"at {self.smoothing:g} µm, the RMS of z = (t₁ − t₂)/√(σ₁² + σ₂²)",
                f"{part}_z",
                _SHARED if n[f"{part}_z"] < 1 else "",
            )
        yield self._agree(
            "The halves' displacements differ by their σ",
            f"the RMS z of {n['windows']} windows of {self.window} px",
            "window_z",
        )
        energies = self.energies
        yield Claim(
            statement="Beads and window vectors give the same strain energy",
            test=f"at {self.smoothing:g} µm, their 95% intervals overlap",
            found="; ".join(
                "{} {mean:.3g} ({lower:.3g} to {upper:.3g}) pJ".format(source, **energy)
                for source, energy in energies.items()
            ),
            holds=energies.loc["lower"].max() <= energies.loc["upper"].min(),
        )
        if self.planted is not None:
            yield Claim(
                statement="Known adhesions, warped into bare gel, are recovered",
                test="where their traction is large, 95% intervals hold at 80% of the "
                f"nodes, and at 88% once smoothed by {self.planted.smoothing:.2g} µm",
                found="{planted_nodes:.0%}; {planted_smoothed:.0%}".format(**n),
                holds=n["planted_nodes"] >= 0.8 and n["planted_smoothed"] >= 0.88,
            )
        if self.outside is not None:
            yield Claim(
                statement="Without a mask, bare gel has no traction",
                test="at most 5% of its components have |t| > 1.96σ",
                found="{outside_significant:.1%}; RMS |t| {outside_traction_pa:.3g} Pa "
                "and σ_t {outside_std_pa:.3g} Pa".format(**n),
                holds=n["outside_significant"] <= 0.05,
            )

    def _agree(
        self, statement: str, measure: str, key: str, why_not: str = ""
    ) -> Claim:
        value = self.numbers[key]
        return Claim(
            statement=statement,
            test="{} is from {} to {}".format(measure, *_AGREE),
            found="undefined" if np.isnan(value) else f"{value:.2f}",
            holds=_AGREE[0] <= value <= _AGREE[1],
            why_not=why_not,
        )
