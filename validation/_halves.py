"""Checks of error bars that need no truth: the beads, split into two halves."""

from dataclasses import replace
from typing import Any

import numpy as np

from tfmuq.results import Displacement

_FEWEST_BEADS = 4  # of each half in a window: one more than a plane needs
_OUTLYING = 10  # times the median squared residual


def beads(displacement: Displacement) -> np.ndarray:
    """Return x, y, ux, uy and σ of each bead, shape (5, n_beads), in µm."""
    names = "x", "y", "ux", "uy", "std"
    return np.array([getattr(displacement, f"bead_{n}")[0] for n in names], float)


def split(displacement: Displacement, rng: int) -> np.ndarray:
    """Mark a random half of the beads."""
    count = beads(displacement).shape[1]
    return np.random.default_rng(rng).permutation(count) % 2 == 0


def roomy_window(displacement: Displacement) -> int:
    """Return a window, in px, that usually has enough beads for `window_scores`."""
    width, height, window = (
        int(displacement.settings[key])
        for key in ("image_width", "image_height", "window")
    )
    area = 3 * _FEWEST_BEADS * width * height / beads(displacement).shape[1]
    return max(window, 2 * round(min(np.sqrt(area), width / 2, height / 2) / 2))


def keep_beads(displacement: Displacement, kept: np.ndarray) -> Displacement:
    """Blank the other beads. The inversion reads beads, so the windows can stay."""
    return replace(
        displacement, bead_std=np.where(kept, beads(displacement)[4], np.nan)[None]
    )


def without_beads(displacement: Displacement) -> Displacement:
    """Leave only the windows' vectors, as another program's table would hold."""
    blank: dict[str, Any] = {f"bead_{n}": None for n in ("x", "y", "ux", "uy", "std")}
    return replace(displacement, **blank)


def window_scores(displacement: Displacement, first: np.ndarray) -> np.ndarray:
    """Return how the two halves' window vectors differ, in predicted σ; shape (n, 2).

    Each half gets its own plane in every window that does not overlap another. The
    prediction is the window's published σ, raised for the beads that each half lacks.
    """
    d = displacement
    side = float(d.settings["window"]) * float(d.settings["pixel_size"])
    stride = round(side / d.spacing[0])
    centres = d.x[::stride], d.y[::stride]
    published = np.array([d.ux_std[0], d.uy_std[0]])[:, ::stride, ::stride]
    x, y, *shift, std = beads(d)
    column, row = (
        np.rint((place - axis[0]) / side).astype(int)
        for place, axis in zip((x, y), centres, strict=True)
    )
    seen = (np.minimum(column, row) >= 0) & (column < len(centres[0]))
    seen &= row < len(centres[1])
    column, row, first = column[seen], row[seen], first[seen]
    tile = row * len(centres[0]) + column
    across, down = x[seen] - centres[0][column], y[seen] - centres[1][row]
    terms = np.column_stack([np.ones(len(tile)), across, down])
    shifts, weight = np.transpose(shift)[seen], std[seen] ** -2

    def total(values: np.ndarray) -> np.ndarray:
        sums = np.zeros((published[0].size, *values.shape[1:]))
        np.add.at(sums, tile, values)
        return sums

    def fit(weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each window's plane, and the variance factor of its centre."""
        weighted = (weight[:, None] * terms)[..., None]
        inverse = np.linalg.pinv(total(weighted * terms[:, None]))
        return inverse @ total(weighted * shifts[:, None]), inverse[:, 0, 0]

    # The published σ is that of a fit in which stray beads count for little.
    trusted = weight
    for _ in range(3):
        residual = shifts - np.einsum("ni,nij->nj", terms, fit(trusted)[0][tile])
        misfit = weight * (residual**2).sum(axis=1)
        trusted = weight / np.maximum(1, misfit / (_OUTLYING * np.median(misfit)))

    enough = np.minimum(total(first), total(~first)) >= _FEWEST_BEADS
    (one, v_one), (two, v_two), (_, v_all) = (
        (part[enough] for part in fit(trusted * kept)) for kept in (first, ~first, 1)
    )
    predicted = published.reshape(2, -1)[:, enough] * np.sqrt((v_one + v_two) / v_all)
    return (one - two)[:, 0] / predicted.T


def nested_ratio(means: np.ndarray, stds: np.ndarray) -> float:
    """Return how far the other half moves a half's mean, over the predicted distance.

    Along their first axis, both arrays hold the posterior from all beads and then each
    half's. More data move a mean by the variance that they remove, so what the prior
    leaves open to all three cancels. NaN if halving the beads did not widen σ.
    """
    removed = np.mean(stds[1:] ** 2 - stds[0] ** 2)
    moved = np.mean((means[1:] - means[0]) ** 2)
    return float(np.sqrt(moved / removed)) if removed > 0 else np.nan
