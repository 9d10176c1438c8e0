"""Error bars on images with no truth: two halves of the beads, and a cell's outside."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import ndimage
from scipy.stats import norm

import synth
from tfmuq.report import draw_map
from tfmuq.results import Traction
from validation import _halves
from validation import _metrics as metrics
from validation._cli import run_study
from validation._methods import Analysis, Pair, analyse, gel_of, infer, measure
from validation._panels import draw_beads, draw_stress, page
from validation._study import Claim, Outcome, Run

_AGREE = (0.8, 1.25)
_PLAIN = (
    "Each σ also holds what the beads cannot resolve. Both halves miss that alike, so "
    "it is not in their difference, and this ratio can lie well below 1."
)


def compute(run: Run, pair: Pair | None = None, window: int | None = None) -> "Real":
    (seed,) = run.seeds(1)
    if pair is None:
        scene = synth.scene(
            "adhesions", size=run.pick(1024, 256), faults=True, rng=seed
        )
        pair = Pair(
            reference=scene.reference,
            deformed=scene.deformed[0],
            pixel_size=scene.pixel_size,
            substrate=gel_of(scene),
            label="a synthetic cell with camera faults, not real images",
            mask=scene.mask,
        )
    whole = analyse(pair, "adaptive", seed, window=window)
    found = whole.displacement
    first = _halves.split(found, seed)
    halves = [
        infer(
            _halves.keep_beads(found, kept),
            pair.substrate,
            method="adaptive",
            rng=seed + 1 + half,
        )
        for half, kept in enumerate((first, ~first))
    ]
    outside = None if pair.mask is None else _outside(pair.mask, pair.pixel_size, whole)
    side = _halves.roomy_window(found)
    roomy = measure(pair, "adaptive", seed, window=side)
    window_z = _halves.window_scores(roomy, _halves.split(roomy, seed))
    return Real(pair, whole, halves, side, window_z, outside)


def _outside(mask: np.ndarray, pixel_size: float, whole: Analysis) -> np.ndarray:
    """Mark the traction's nodes that are more than a window from the cell."""
    d, t = whole.displacement, whole.traction
    distance = ndimage.distance_transform_edt(mask <= 0)
    x, y = np.meshgrid(t.x + d.drift_x[0], t.y + d.drift_y[0])
    at_nodes = ndimage.map_coordinates(
        distance, [y / pixel_size, x / pixel_size], order=0, mode="nearest"
    )
    return at_nodes > float(d.settings["window"])


@dataclass(frozen=True, eq=False)
class Real(Outcome):
    pair: Pair
    whole: Analysis
    halves: list[Traction]
    window: int  # of the displacement's split, in px
    window_z: np.ndarray
    outside: np.ndarray | None

    title = "Error bars without a truth"
    from_paper = False

    def setting(self) -> str:
        count = _halves.beads(self.whole.displacement).shape[1]
        return (
            f"`adaptive` on {self.pair.label}. Its {count} beads are split at random, "
            "and each half is inverted alone. The halves share the image warp, and no "
            "split can show an error that neighbouring beads have in common. The "
            "foreground is where the |t| from all beads is at least its RMS."
        )

    @cached_property
    def _posteriors(self) -> np.ndarray:
        """The means and the σ of all beads and each half: shape (2, 3, 2, ny, nx)."""
        three = [self.whole.traction, *self.halves]
        return np.array(
            [[read(t) for t in three] for read in (metrics.stress, metrics.stress_std)]
        )

    @cached_property
    def _z(self) -> np.ndarray:
        means, stds = self._posteriors
        return (means[1] - means[2]) / np.hypot(*stds[1:])

    @cached_property
    def numbers(self) -> dict[str, float]:
        means, stds = self._posteriors
        strong = metrics.foreground(means[0])
        numbers = {
            "rms_traction_pa": metrics.rms(metrics.length(means[0])),
            "rms_std_pa": metrics.rms(metrics.length(stds[0])),
            "window_px": self.window,
            "windows": len(self.window_z),
            "window_z": metrics.rms(self.window_z),
        }
        for part, kept in ("whole", np.ones_like(strong)), ("foreground", strong):
            numbers[f"{part}_z"] = self._z[:, kept].std()
            halved, full = (metrics.rms(s[..., kept]) for s in (stds[1:], stds[0]))
            numbers[f"{part}_widening"] = halved / full
            numbers[f"{part}_nested"] = _halves.nested_ratio(
                means[..., kept], stds[..., kept]
            )
        if self.outside is not None:
            mean, std = means[0][:, self.outside], stds[0][:, self.outside]
            numbers |= {
                "outside_significant": 1 - metrics.coverage(mean, std, 0.95),
                "outside_z": metrics.rms(mean / std),
                "outside_traction_pa": metrics.rms(metrics.length(mean)),
                "outside_std_pa": metrics.rms(metrics.length(std)),
            }
        return numbers

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"real": pd.DataFrame(self.numbers.items(), columns=["name", "value"])}

    def claims(self) -> list[Claim]:
        n = self.numbers

        def agree(statement: str, measure: str, key: str, why_not: str = "") -> Claim:
            return Claim(
                statement=statement,
                test="{} is from {} to {}".format(measure, *_AGREE),
                found="undefined" if np.isnan(n[key]) else f"{n[key]:.2f}",
                holds=_AGREE[0] <= n[key] <= _AGREE[1],
                why_not=why_not,
            )

        claims = []
        for part, where in ("whole", "whole field"), ("foreground", "foreground"):
            claims += [
                agree(
                    f"The halves' tractions differ by their σ: {where}",
                    "the standard deviation of z = (t₁ − t₂)/√(σ₁² + σ₂²)",
                    f"{part}_z",
                    _PLAIN if n[f"{part}_z"] < 1 else "",
                ),
                agree(
                    f"More beads move the traction as far as σ predicts: {where}",
                    "RMS (t_half − t_all) over RMS √(σ_half² − σ_all²)",
                    f"{part}_nested",
                    f"Half the beads make σ {n[f'{part}_widening']:.2f} times as "
                    "large. The test assumes one prior, and each half learns its own.",
                ),
            ]
        claims.append(
            agree(
                "The halves' displacements differ by their σ",
                f"the RMS z of {n['windows']} windows of {self.window} px",
                "window_z",
            )
        )
        if self.outside is not None:
            claims.append(
                Claim(
                    statement="Unconstrained, the cell's outside has no traction",
                    test="a window or more from it, at most 5% of components have "
                    "|t| > 1.96σ",
                    found="{outside_significant:.1%}; RMS |t| "
                    "{outside_traction_pa:.3g} Pa and "
                    "σ_t {outside_std_pa:.3g} Pa".format(**n),
                    holds=n["outside_significant"] <= 0.05,
                )
            )
        return claims

    def figures(self) -> dict[str, Figure]:
        figure, axes = page(2, 4, f"{self.title}: {self.pair.label}")
        grid, (means, stds) = self.whole.traction, self._posteriors
        draw_beads(axes[0, 0], self.pair.reference, self.pair.pixel_size, "reference")
        top = metrics.length(means[0]).max()
        titles = "all beads", "one half", "the other half"
        for ax, mean, title in zip(axes[0, 1:], means, titles, strict=True):
            draw_stress(ax, grid, mean, title, top)
        spread, signal, apart, counts = axes[1]
        for ax, values, title, unit, vmax in (
            (spread, metrics.length(stds[0]), "σ_t from all beads", "Pa", None),
            (signal, abs(means[0] / stds[0]).max(axis=0), "larger |t|/σ", "σ", 4),
            (apart, abs(self._z).max(axis=0), "larger |z| between halves", "σ", 4),
        ):
            draw_map(ax, grid.x, grid.y, values, title=title, unit=unit, vmax=vmax)
        if self.outside is not None:
            signal.contour(grid.x, grid.y, self.outside, [0.5], colors="red")
            signal.set_title("larger |t|/σ; red: the outside's border")
        edges = np.linspace(-5, 5, 51)
        for z, label in (self._z, "traction"), (self.window_z, "displacement"):
            share = np.histogram(z, edges)[0] / max(z.size, 1)
            counts.stairs(share / np.diff(edges), edges, label=label)
        counts.plot(edges, norm.pdf(edges), "k", linewidth=0.8, label="unit normal")
        counts.set(xlabel="z between halves", ylabel="density")
        counts.legend()
        return {"real": figure}


if __name__ == "__main__":
    run_study("real", compute, takes_pair=True, takes_mask=True)
