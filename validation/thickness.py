"""Eq. 5: traction from thin and thick gels, against a truth that shares no code.

`synth` moves its gels with tfmuq's own response, so a fault in that response cancels
in every other study. Here the beads move by the paper's formula, written out anew.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import synth
from tfmuq.elasticity import Substrate
from validation._cli import run_study
from validation._methods import METHODS, Pair, analyse
from validation._metrics import regions, stress
from validation._panels import page, plain_log
from validation._study import Claim, Outcome, Run

_YOUNG, _POISSON = 5e3, 0.45
_PIXEL_SIZE, _SIZE, _WINDOW = 0.25, 384, 32
_AMPLITUDE = 4 * _PIXEL_SIZE  # large beside the bias of PIV
# One period spans the paper's grid, so that its periodic edges add no error.
_WAVENUMBER = 2 * np.pi / ((_SIZE - _WINDOW / 2) * _PIXEL_SIZE)
_DIRECTIONS = ("along", "across")
_LARGEST_MISS = 0.1


def wave_stiffness(
    k: float, h: float | np.ndarray, young: float, nu: float
) -> np.ndarray:
    """Return traction per displacement (Pa/µm) along and across a wave, from Eq. 5.

    The last term of f₂'s numerator is s(kh)², which the paper misprints as 2(kh)².
    """
    kh = k * h
    c, s = np.cosh(kh), np.sinh(kh)
    f1 = young * c * k / (2 * (1 + nu) * s)
    above = (3 - 4 * nu) * nu * s * c**2 - (1 - nu) * c * kh
    above += (1 - 2 * nu) ** 2 * s + s * kh**2
    f2 = young * above / (2 * (1 - nu**2) * k * s * ((3 - 4 * nu) * s * c + kh))
    return np.array([f1 + k**2 * f2, f1])


def _wave(x: np.ndarray) -> np.ndarray:
    # Even about the image's centre, so that none of it looks like a stage rotation.
    return np.cos(_WAVENUMBER * (x - (_SIZE - 1) / 2 * _PIXEL_SIZE))


def compute(run: Run) -> "Thickness":
    (seed,) = run.seeds(1)
    scene = synth.from_displacement(
        lambda x, y: (_AMPLITUDE * _wave(x),) * 2,
        pixel_size=_PIXEL_SIZE,
        size=_SIZE,
        rng=seed,
    )
    rows = []
    for method, kh in product(METHODS, run.pick((0.1, 0.3, 1, 3, 10), (0.3, 1, 3))):
        h = kh / _WAVENUMBER
        pair = Pair(
            reference=scene.reference,
            deformed=scene.deformed[0],
            pixel_size=_PIXEL_SIZE,
            substrate=Substrate(young=_YOUNG, poisson=_POISSON, thickness=h),
            label="a wave",
        )
        traction = analyse(pair, method, seed, window=_WINDOW).traction
        kept = regions(traction)["inner"]
        shape = np.broadcast_to(_wave(traction.x), kept.shape)[kept]
        found = np.polyfit(shape, stress(traction)[:, kept].T, 1)[0]
        true = _AMPLITUDE * wave_stiffness(_WAVENUMBER, h, _YOUNG, _POISSON)
        rows += [
            (method, kh, h, *one) for one in zip(_DIRECTIONS, true, found, strict=True)
        ]
    columns = ["method", "kh", "thickness_um", "direction", "true_pa", "found_pa"]
    table = pd.DataFrame(rows, columns=columns)
    return Thickness(table.assign(ratio=table["found_pa"] / table["true_pa"]))


@dataclass(frozen=True, eq=False)
class Thickness(Outcome):
    values: pd.DataFrame

    title = "Traction on thin and thick gels (Eq. 5)"
    from_paper = False

    def setting(self) -> str:
        return (
            f"One wave of displacement, {2 * np.pi / _WAVENUMBER:.0f} µm long and "
            f"{_AMPLITUDE:g} µm high along and across itself, is inverted for "
            "gels of several thicknesses. The true traction comes from the paper's "
            "Eq. 5, with its misprint corrected, and uses none of tfmuq's code."
        )

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"thickness": self.values}

    def scores(self) -> dict[str, float]:
        return {
            f"{row.method} kh {row.kh:g} {row.direction} found/true": row.ratio
            for row in self.values.itertuples()
        }

    def claims(self) -> list[Claim]:
        return [
            Claim(
                statement=f"`{method}`: the traction is right at every thickness",
                test=f"the wave's height is within {_LARGEST_MISS:.0%}",
                found=f"{ratio.min():.3f} to {ratio.max():.3f} times the truth",
                holds=(abs(ratio - 1) <= _LARGEST_MISS).all(),
            )
            for method, ratio in self.values.groupby("method")["ratio"]
        ]

    def figures(self) -> dict[str, Figure]:
        figure, ((left, right),) = page(1, 2, self.title)
        h = np.geomspace(*self.values["thickness_um"].agg(["min", "max"]))
        curves = _AMPLITUDE * wave_stiffness(_WAVENUMBER, h, _YOUNG, _POISSON)
        for direction, curve, colour in zip(
            _DIRECTIONS, curves, ("C0", "C1"), strict=True
        ):
            left.plot(h, curve, color=colour, label=f"Eq. 5, {direction} the wave")
            rows = self.values[self.values["direction"] == direction]
            for (method, one), marker in zip(
                rows.groupby("method"), "ox+", strict=False
            ):
                style = {"color": colour, "label": f"{method}, {direction}"}
                left.plot(one["thickness_um"], one["found_pa"], marker, **style)
                right.plot(one["thickness_um"], one["ratio"], f"{marker}-", **style)
        right.axhline(1, color="black", linewidth=0.8)
        for ax, label in (left, "traction (Pa)"), (right, "found / true"):
            plain_log(ax, "x", [t for t in (2, 5, 10, 20, 50, 100) if h[0] < t < h[-1]])
            ax.set(xlabel="thickness (µm)", ylabel=label)
            ax.legend()
        return {"thickness": figure}


if __name__ == "__main__":
    run_study("thickness", compute)
