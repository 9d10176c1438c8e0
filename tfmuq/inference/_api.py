"""The public entry to traction inference."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tfmuq._backend import require_device
from tfmuq._methods import configure, recorded_options
from tfmuq._outlines import Outlines
from tfmuq._runtime import Progress, Seed, no_progress, resolve_seed
from tfmuq.elasticity import Operator, Substrate
from tfmuq.errors import ConvergenceWarning, InputError
from tfmuq.inference._adaptive import AdaptiveInversion
from tfmuq.inference._card import keep_fft_plans
from tfmuq.inference._frames import (
    Inversion,
    invert_frames,
    merged_settings,
    require_even_grid,
)
from tfmuq.inference._paper import PaperInversion, gpu_chains
from tfmuq.results import Displacement, Traction

_METHODS: dict[str, type[Inversion]] = {
    "adaptive": AdaptiveInversion,
    "paper": PaperInversion,
}
_PILOT_FRAMES = 5


def infer_traction(
    displacement: Displacement,
    substrate: Substrate | Operator,
    *,
    method: str = "adaptive",
    mask: ArrayLike | None = None,
    mask_dilation: float | None = None,
    ignore: ArrayLike | None = None,
    smoothing: float | None = None,
    shared_prior: bool | Traction = False,
    start: Traction | None = None,
    prior: str | None = None,
    force_balance: bool | None = None,
    beta: bool | None = None,
    n_chains: int | None = None,
    max_steps: int | None = None,
    n_draws: int | None = None,
    device: str = "cpu",
    rng: Seed = 0,
    progress: Progress = no_progress,
) -> Traction:
    """Infer the posterior of traction from a displacement, frame by frame.

    Drift and a rigid turn give no traction. Each frame starts its search from the one
    before, unless that one cannot explain its data.

    Parameters
    ----------
    displacement : Displacement
        In µm. It may have holes (NaN), and may lack error bars (0 or NaN). If it
        holds beads, "adaptive" uses those in valid windows, and not `ux` and `uy`;
        set `bead_std` to None to invert edited vectors.
    substrate : Substrate or Operator
        The gel. The paper's method also takes any linear map from traction to
        displacement on the displacement's grid.
    method : {"adaptive", "paper"}
        "adaptive" has an open boundary and learns its prior from the data; its grid
        may be finer than the displacement's. "paper" is the hierarchical model of
        Kandasamy et al. (2025); the options from `prior` to `max_steps` are its own.
    mask : array, shape (ny, nx) or (n_frames, ny, nx), optional
        Above zero where there are cells, in the loaded images' pixels. Elsewhere in
        the image there is no traction. Only for "adaptive".
    mask_dilation : float, default 0
        How far the mask is widened, in µm.
    ignore : array, shape (ny, nx), optional
        Above zero, in the reference's pixels, where the displacement is not to be used.
        A mask assumes nothing there.
    smoothing : float, default 0
        Give the traction averaged by a Gaussian of this σ, in µm: its mean, its error
        bars and its draws, and so the readouts.
    shared_prior : bool or Traction
        Give all frames the same hyperparameters, so that they compare fairly: those
        typical of `pilot_frames`, or of the frames of an earlier result.
    start : Traction, optional
        A result whose last frame precedes this series, and resembles its first.
    prior : {"laplacian", "identity", "heteroskedastic"}, default "laplacian"
        Penalise roughness, size, or roughness relative to the local error bar.
    force_balance : bool, default False
        Also hold the net force on the field near zero.
    beta : bool, default True
        Infer a global error, of variance 1/β, on top of the error bars.
    n_chains, max_steps : int, default 8 and 2000
        Chains run until split R-hat is below 1.01 and the effective sample size at
        least 400 for α, β and every traction component, or for this many steps. A
        GPU runs up to 64 chains by default.
    n_draws : int, default 96, or 200 for "paper"
        Joint draws to keep. Keeping fewer does not make the error bars rougher.
    device : {"cpu", "cuda"}
        "cuda" runs on an NVIDIA GPU, through CuPy.
    rng : int, Generator or None
        The same seed gives the same result, whatever the number of threads. A GPU
        draws other numbers, and repeats itself only to the solver's tolerance.
    progress : callable
        Called with a stage's name, the steps done and the steps now expected.

    Returns
    -------
    Traction
        In Pa. A frame that failed earlier, or cannot be inverted, is marked failed.

    Warns
    -----
    TfmWarning
        For each frame that has not converged.
    """
    require_even_grid(displacement)
    if smoothing is not None and not 0 <= smoothing < np.inf:
        raise InputError(f"the smoothing (µm) must be 0 or more, got {smoothing!r}")
    xp = require_device(device).xp
    keep_fft_plans(xp)
    if ignore is not None:
        displacement, mask = _ignoring(ignore, displacement, mask)
    if (method, device, n_chains) == ("paper", "cuda", None):
        n_chains = gpu_chains(len(displacement.x) * len(displacement.y))
    inversion = configure(
        _METHODS,
        method,
        mask=mask,
        mask_dilation=mask_dilation,
        smoothing=smoothing,
        prior=prior,
        force_balance=force_balance,
        beta=beta,
        n_chains=n_chains,
        max_steps=max_steps,
        n_draws=n_draws,
    )
    seed = resolve_seed(rng)
    options = recorded_options(inversion) | {"shared_prior": int(bool(shared_prior))}
    if mask is not None:
        options["masked"] = 1
    settings = merged_settings(
        displacement, substrate, method=method, seed=seed, device=device, **options
    )

    def run(series: Displacement, pilot: Traction | None) -> Traction:
        invert_frame = inversion.bind(series, substrate, seed, pilot, xp)

        def invert(frame: int, last: Traction | None) -> dict[str, Any]:
            which = f", frame {series.frame_number[frame]}" * (series.n_frames > 1)
            report = partial(progress, f"Inferring traction{which}")
            return invert_frame(frame, last or first, report)

        return invert_frames(series, invert, Traction, settings)

    first = start and _succeeded(start, "start", method).frame(-1)
    if not isinstance(shared_prior, Traction) and shared_prior:
        chosen = pilot_frames(np.flatnonzero(displacement.failure == "").tolist())
        skipped = np.where(np.isin(range(displacement.n_frames), chosen), "", "skipped")
        shared_prior = run(replace(displacement, failure=skipped), None)
    pilot = None
    if shared_prior:
        pilot = _pulling(_succeeded(shared_prior, "shared_prior", method))
    traction = run(displacement, pilot)
    for frame, number in enumerate(traction.frame_number):
        if not (traction.converged[frame] or traction.failure[frame]):
            shortfall = inversion.shortfall(traction, frame)
            warnings.warn(
                f"frame {number} has not converged: {shortfall}",
                ConvergenceWarning,
                stacklevel=2,
            )
    return traction


def pilot_frames(frames: Sequence[int]) -> list[int]:
    """Pick the few frames, spread over a series, that set a shared prior."""
    places = np.linspace(0, len(frames) - 1, min(len(frames), _PILOT_FRAMES))
    return [frames[round(place)] for place in places]


def _succeeded(earlier: Any, name: str, method: str) -> Traction:
    """Return the frames of an earlier result that did not fail."""
    if not (
        isinstance(earlier, Traction)
        and earlier.settings.get("method") == method
        and not all(earlier.failure)
    ):
        raise InputError(f"{name} needs a frame inverted by the {method} method")
    good = np.flatnonzero(earlier.failure == "").tolist()
    return Traction.concatenate([earlier.frame(index) for index in good])


def _pulling(traction: Traction) -> Traction:
    """Keep the stronger frames: the prior of a relaxed gel would erase the rest."""
    strength = np.sqrt(np.mean(traction.magnitude**2, axis=(1, 2)))
    strong = np.flatnonzero(strength >= strength.max() / 2).tolist()
    return Traction.concatenate([traction.frame(index) for index in strong])


def _ignoring(
    ignore: ArrayLike, displacement: Displacement, mask: ArrayLike | None
) -> tuple[Displacement, ArrayLike | None]:
    """Drop the windows centred in the ignored areas, and let a mask allow those."""
    areas = Outlines.of(ignore, displacement.frame(0))
    kept = np.where(areas.covers(displacement.x, displacement.y), np.nan, 1)
    if mask is not None:
        mask = np.maximum(Outlines.of(mask, displacement).frames, areas.frames > 0)
    u = displacement
    valid = u.valid.astype(bool) & (kept == 1)
    return replace(u, ux=u.ux * kept, uy=u.uy * kept, valid=valid), mask
