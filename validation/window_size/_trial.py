"""One simulated experiment: a cell of equal features, analysed and scored."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.interpolate import make_interp_spline

import synth
from tfmuq.advice._errors import traction_at
from tfmuq.advice._pair import LADDER
from tfmuq.advice._quick import window_for_density
from tfmuq.advice._spectra import resolution
from tfmuq.errors import InputError, SolverError
from tfmuq.results import Traction
from validation._methods import infer, measure
from validation._metrics import length, rms, stress
from validation._study import Run
from validation.window_size._lab import FWHM, Lab

CLEAR = 3.0
"""A feature is detected if it stands this many error bars above its surroundings."""
MOST = 0.75
"""The share of the features that must be detected."""
FEATURE_RANGE = 3.0, 128.0
"""The narrowest and the widest feature that is simulated, in px."""
USUAL_WINDOW = 32  # px

_SIDES = 224, 768  # px; the least and the most
_REPEATED_SIDE = 384  # px; up to here there is time for a second pair of images
_PITCH = 2.0  # between features, in their widths; or more
_TURN = 0.9  # rad; how far a pull may point away from the middle
_WINDOWS_ACROSS = 3.5, 32  # fewer resolve nothing, and more take too long
_DRIFT = np.array([0.4, -0.3])  # px; so that no bead rests on a whole pixel
# The mean and a feature's error bar settle long before every node has converged.
_SHORT_CHAINS: dict[str, Any] = {"n_chains": 4, "max_steps": 32, "n_draws": 128}


@dataclass(frozen=True, eq=False, kw_only=True)
class Trial:
    """What a window recovers of a cell.

    Attributes
    ----------
    scores : ndarray, shape (n_features,)
        How far each feature stands above its surroundings, in error bars.
    error : float
        The RMS error of the traction over the RMS of the truth.
    peak : float
        The mean traction at the features' centres over the true one.
    resolution : float
        In µm, as `tfmuq.advise` gives it.
    found : ndarray, shape (2, n, n)
        The traction at the cell's nodes, in Pa; None if there is a `failure`.
    """

    lab: Lab
    window: int
    scores: np.ndarray
    error: float = np.nan
    peak: float = np.nan
    resolution: float = np.nan
    found: np.ndarray | None = None
    failure: str = ""

    @property
    def n_detected(self) -> int:
        return int(np.sum(self.scores >= CLEAR))

    @property
    def share_detected(self) -> float:
        return self.n_detected / len(self.scores)

    @property
    def clarity(self) -> float:
        """The score that `MOST` of the features reach."""
        return float(np.quantile(self.scores, 1 - MOST, method="higher"))

    @property
    def detected(self) -> bool:
        return self.clarity >= CLEAR


@dataclass(frozen=True, eq=False, kw_only=True)
class Cell:
    """Gaussian features near the points of a lattice, pulling roughly inward.

    Attributes
    ----------
    side : int
        Of the image, in px.
    spots, response
        The traction with peaks of 1 Pa, and the displacement (µm) that it causes.
    nodes : ndarray, shape (n,)
        Where results are scored, along x and along y, in µm.
    """

    lab: Lab
    side: int
    spots: synth.Spots
    response: synth.GridField
    nodes: np.ndarray

    @classmethod
    def of(cls, lab: Lab) -> Self:
        width = lab.feature / lab.pixel_size
        wanted = max(5 * _PITCH * width, lab.imaging.roomy_side)
        side = 32 * int(np.ceil(np.clip(wanted, *_SIDES) / 32))
        count = int(np.clip(side / (_PITCH * width) - 1, 2, 4))
        extent = side * lab.pixel_size
        pitch = extent / (count + 1)

        steps = np.arange(count) - (count - 1) / 2
        places = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
        places = places[places.any(axis=1)]
        # A regular pattern would line up with the windows, and hold one wavelength.
        rng = np.random.default_rng(0)
        turns = rng.uniform(-_TURN, _TURN, len(places) // 2)
        turns -= turns.mean()
        # Opposite features pull against each other, so there is no net force.
        angles = np.arctan2(*-places.T[::-1]) + np.concatenate([turns, turns[::-1]])
        pulls = np.column_stack([np.cos(angles), np.sin(angles)])
        places += rng.uniform(-0.15, 0.15, places.shape)
        sigma = lab.feature / FWHM
        centres = extent / 2 + pitch * places
        spots = synth.Spots(centres, np.full(len(places), sigma), pulls)
        bounds = extent * np.array([[-0.1, -0.1], [1.1, 1.1]])
        return cls(
            lab=lab,
            side=side,
            spots=spots,
            response=synth.deform_gel(spots, lab.gel, bounds=bounds, spacing=sigma / 2),
            nodes=np.arange(pitch / 2, extent - pitch / 2, min(sigma / 2, pitch / 16)),
        )

    @property
    def windows(self) -> list[int]:
        """Those that suit the image; only one if the traction does not depend on it."""
        fewest, most = _WINDOWS_ACROSS
        windows = [w for w in LADDER if fewest <= self.side / w <= most]
        if self.lab.method == "paper":
            return windows
        roomy = [w for w in windows if w >= USUAL_WINDOW]
        return [window_for_density(self.lab.imaging.density, roomy)]

    @property
    def truth(self) -> np.ndarray:
        """The traction at the nodes, shape (2, n, n), in Pa."""
        return self.lab.traction * self.spots(self.nodes, self.nodes[:, None])

    @cached_property
    def _motion(self) -> np.ndarray:
        return self.lab.traction * self.response(self.nodes, self.nodes[:, None])

    @property
    def travel(self) -> float:
        """The largest displacement, in µm."""
        return float(length(self._motion).max())

    @property
    def strain(self) -> float:
        """The largest principal strain of the gel's surface."""
        down, across = np.gradient(self._motion, self.nodes, self.nodes, axis=(1, 2))
        shear = np.hypot(across[0] - down[1], across[1] + down[0])
        return float(np.max(abs(across[0] + down[1]) + shear) / 2)

    def photograph(self, seed: int) -> synth.Scene:
        lab = self.lab

        def moved(x: np.ndarray, y: np.ndarray) -> np.ndarray:
            return (lab.traction * self.response(x, y).T + lab.pixel_size * _DRIFT).T

        return lab.imaging.photograph(moved, self.side, lab.pixel_size, seed)

    def attempt(self, window: int, seed: int) -> Trial:
        """Image and analyse the cell with the nearest of `windows` to `window`."""
        window = min(self.windows, key=lambda other: abs(np.log(other / window)))
        seeds = Run(seed=seed).seeds(2 if self.side <= _REPEATED_SIDE else 1)
        try:
            results = [
                recover(self.photograph(one), self.lab, window, one) for one in seeds
            ]
        except (InputError, SolverError) as error:
            unseen = np.zeros(len(seeds) * len(self.spots.centres))
            return Trial(lab=self.lab, window=window, scores=unseen, failure=str(error))
        found = np.array([traction_at(t, self.nodes, self.nodes) for t in results])
        truth = self.truth
        # Only the paper's method leaves the mean over a window in the traction.
        blur = window * self.lab.pixel_size * (self.lab.method == "paper")
        return Trial(
            lab=self.lab,
            window=window,
            scores=np.concatenate([self._scores(t) for t in results]),
            error=rms(found - truth) / rms(truth),
            peak=float(np.mean([self._peaks(t) for t in results]) / self.lab.traction),
            resolution=float(np.mean([resolution(t, blur) for t in results])),
            found=found[0],
        )

    def _peaks(self, traction: Traction) -> np.ndarray:
        x, y = self.spots.centres.T
        weights = self._pull(_spline(traction.x, x), _spline(traction.y, y))
        return np.tensordot(weights, stress(traction), 3)

    def _scores(self, traction: Traction) -> np.ndarray:
        # Without the surroundings, a blur of the whole cell would pass for features.
        weights = self._mean_over(traction, 1) - self._mean_over(traction, 2)
        draws = np.stack([traction.tx_draws[0], traction.ty_draws[0]], axis=1)
        spread = np.tensordot(weights, draws, ((1, 2, 3), (1, 2, 3))).std(
            axis=1, ddof=1
        )
        return np.tensordot(weights, stress(traction), 3) / spread

    def _mean_over(self, grid: Traction, widths: float) -> np.ndarray:
        """Return weights for the mean pull under a Gaussian `widths` features wide."""
        offsets = self.nodes - self.spots.centres.T[..., None]
        bells = np.exp(-0.5 * (offsets / (widths * self.spots.sigmas[0])) ** 2)
        across, down = bells / bells.sum(axis=-1, keepdims=True)
        return self._pull(
            across @ _spline(grid.x, self.nodes), down @ _spline(grid.y, self.nodes)
        )

    def _pull(self, across: np.ndarray, down: np.ndarray) -> np.ndarray:
        """Return weights (n_features, 2, ny, nx) along each feature's direction."""
        return np.einsum("fc,fy,fx->fcyx", self.spots.peaks, down, across)


def recover(scene: synth.Scene, lab: Lab, window: int, seed: int) -> Traction:
    """Analyse a scene with `lab`'s method and gel."""
    motion = measure(scene, lab.method, seed, window=window)
    options = _SHORT_CHAINS if lab.method == "paper" else {}
    return infer(motion, lab.gel, method=lab.method, rng=seed, **options)


def _spline(known: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return the matrix of a cubic spline that keeps its values beyond its ends."""
    spline = make_interp_spline(known, np.eye(len(known)), k=3)
    return spline(np.clip(wanted, known[0], known[-1]))
