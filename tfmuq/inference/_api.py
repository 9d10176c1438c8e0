"""The public entry to traction inference."""

import warnings
from functools import partial
from typing import Any

from numpy.typing import ArrayLike

from tfmuq._methods import configure, recorded_options
from tfmuq._runtime import Progress, Seed, no_progress, resolve_seed
from tfmuq.elasticity import Operator, Substrate
from tfmuq.errors import TfmWarning
from tfmuq.inference._adaptive import AdaptiveInversion
from tfmuq.inference._frames import Inversion, invert_frames, merged_settings
from tfmuq.inference._paper import PaperInversion
from tfmuq.results import Displacement, Traction

_METHODS: dict[str, type[Inversion]] = {
    "adaptive": AdaptiveInversion,
    "paper": PaperInversion,
}


def infer_traction(
    displacement: Displacement,
    substrate: Substrate | Operator,
    *,
    method: str = "adaptive",
    mask: ArrayLike | None = None,
    prior: str | None = None,
    force_balance: bool | None = None,
    beta: bool | None = None,
    n_chains: int | None = None,
    max_steps: int | None = None,
    n_draws: int | None = None,
    rng: Seed = 0,
    progress: Progress = no_progress,
) -> Traction:
    """Infer the posterior of traction from a displacement, frame by frame.

    Drift and a rigid turn give no traction.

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
    prior : {"laplacian", "identity", "heteroskedastic"}, default "laplacian"
        Penalise roughness, size, or roughness relative to the local error bar.
    force_balance : bool, default False
        Also hold the net force on the field near zero.
    beta : bool, default True
        Infer a global error, of variance 1/β, on top of the error bars.
    n_chains, max_steps : int, default 8 and 2000
        Chains run until split R-hat is below 1.01 and the effective sample size at
        least 400 for α, β and every traction component, or for this many steps.
    n_draws : int, default 96, or 200 for "paper"
        Joint draws to keep. Keeping fewer does not make the error bars rougher.
    rng : int, Generator or None
        The same seed gives the same result, whatever the number of threads.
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
    inversion = configure(
        _METHODS,
        method,
        mask=mask,
        prior=prior,
        force_balance=force_balance,
        beta=beta,
        n_chains=n_chains,
        max_steps=max_steps,
        n_draws=n_draws,
    )
    seed = resolve_seed(rng)
    invert_frame = inversion.bind(displacement, substrate, seed)

    def invert(frame: int) -> dict[str, Any]:
        series = f", frame {frame}" if displacement.n_frames > 1 else ""
        return invert_frame(frame, partial(progress, f"Inferring traction{series}"))

    options = recorded_options(inversion)
    if mask is not None:
        options["masked"] = 1
    settings = merged_settings(
        displacement, substrate, method=method, seed=seed, **options
    )
    traction = invert_frames(displacement, invert, Traction, settings)
    for frame in range(traction.n_frames):
        if not (traction.converged[frame] or traction.failure[frame]):
            shortfall = inversion.shortfall(traction, frame)
            warnings.warn(
                f"frame {frame} has not converged: {shortfall}",
                TfmWarning,
                stacklevel=2,
            )
    return traction
