"""The public entry to traction inference."""

import warnings
from dataclasses import asdict
from functools import partial
from typing import Any

from tfmuq._runtime import Progress, Seed, no_progress, resolve_seed
from tfmuq.elasticity import Operator, Substrate
from tfmuq.errors import InputError, TfmWarning, require_choice, require_count
from tfmuq.inference._diagnostics import ESS_TARGET, RHAT_LIMIT
from tfmuq.inference._frames import invert_frames, merged_settings, operator_on_grid
from tfmuq.inference._measurement import Measurement
from tfmuq.inference._sampler import PRIORS, ROUND, Options, sample_frame
from tfmuq.results import Displacement, Traction

METHODS = ("paper",)
_DRAWS = 200


def infer_traction(
    displacement: Displacement,
    substrate: Substrate | Operator,
    *,
    method: str = "paper",
    prior: str = "laplacian",
    force_balance: bool = False,
    beta: bool = True,
    n_chains: int = 8,
    max_steps: int = 2000,
    n_draws: int = _DRAWS,
    rng: Seed = 0,
    progress: Progress = no_progress,
) -> Traction:
    """Infer the posterior of traction from a displacement, frame by frame.

    The rigid turn and then the median displacement are subtracted first. Chains run
    until split R-hat is below 1.01 and the effective sample size at least 400 for α,
    β and every traction component.

    Parameters
    ----------
    displacement : Displacement
        In µm. It may have holes (NaN), and may lack error bars (0 or NaN).
    substrate : Substrate or Operator
        The gel, or any linear map from traction to displacement on the same grid.
    method : {"paper"}
        The hierarchical model of Kandasamy et al. (2025).
    prior : {"laplacian", "identity", "heteroskedastic"}
        Penalise roughness, size, or roughness relative to the local error bar.
    force_balance : bool
        Also hold the net force on the field near zero.
    beta : bool
        Infer a global error, of variance 1/β, on top of the error bars.
    n_chains, max_steps : int
        The number of chains, and the most steps that each may take after warm-up.
    n_draws : int
        Joint draws to keep, evenly thinned. Means and spreads use all draws.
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
        For each frame that has not converged within `max_steps`.
    """
    require_choice("method", method, METHODS)
    require_choice("prior", prior, PRIORS)
    require_count("n_chains", n_chains, 2)
    require_count("max_steps", max_steps, ROUND)
    require_count("n_draws", n_draws, 1)
    if n_draws > max(n_chains * max_steps, _DRAWS):
        raise InputError(
            f"{n_chains} chains of {max_steps} steps cannot give {n_draws} draws; "
            "raise max_steps"
        )
    if not (beta in (True, False) and force_balance in (True, False)):
        raise InputError("beta and force_balance must each be True or False")
    seed = resolve_seed(rng)
    operator = operator_on_grid(substrate, displacement)
    options = Options(
        prior=prior,
        force_balance=force_balance,
        beta=beta,
        n_chains=n_chains,
        max_steps=max_steps,
        n_draws=n_draws,
    )

    def invert(frame: int) -> dict[str, Any]:
        stage = "Sampling traction"
        if displacement.n_frames > 1:
            stage += f", frame {frame + 1} of {displacement.n_frames}"
        data = Measurement.of_frame(displacement, frame)
        report = partial(progress, stage)
        return sample_frame(data, operator, options, seed, frame, report)

    chosen = {
        name: value if isinstance(value, str) else int(value)
        for name, value in asdict(options).items()
    }
    settings = merged_settings(
        displacement, substrate, method=method, seed=seed, **chosen
    )
    traction = invert_frames(displacement, invert, Traction, settings)
    for frame in range(traction.n_frames):
        if not (traction.converged[frame] or traction.failure[frame]):
            warnings.warn(_shortfall(traction, frame), TfmWarning, stacklevel=2)
    return traction


def _shortfall(traction: Traction, frame: int) -> str:
    misses = []
    for name in ("alpha", "beta", "traction"):
        rhat, ess = (getattr(traction, f"{name}_{kind}") for kind in ("rhat", "ess"))
        if rhat is None:
            continue
        if not rhat[frame] < RHAT_LIMIT:
            misses.append(f"R-hat of {name} is {rhat[frame]:.3f}")
        if not ess[frame] >= ESS_TARGET:
            misses.append(f"effective sample size of {name} is {int(ess[frame])}")
    return (
        f"frame {frame} has not converged: {', '.join(misses)} (needed: R-hat below "
        f"{RHAT_LIMIT}, at least {ESS_TARGET} effective samples). Its error bars may "
        "be off; raise max_steps"
    )
