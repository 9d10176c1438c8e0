"""The paper's inversion: its options, and what it says when its chains fall short."""

from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

from tfmuq.elasticity import Operator, Substrate
from tfmuq.errors import InputError, require_choice, require_count
from tfmuq.inference._frames import FrameInverter, Inversion, Report, operator_on_grid
from tfmuq.inference._measurement import Measurement
from tfmuq.inference._paper._diagnostics import ESS_TARGET, RHAT_LIMIT
from tfmuq.inference._paper._sampler import (
    PRIORS,
    ROUND,
    Options,
    build_model,
    sample_at,
    sample_frame,
)
from tfmuq.results import Displacement, Traction


@dataclass(frozen=True, kw_only=True)
class PaperInversion(Options, Inversion):
    def __post_init__(self) -> None:
        require_choice("prior", self.prior, PRIORS)
        require_count("n_chains", self.n_chains, 2)
        require_count("max_steps", self.max_steps, ROUND)
        require_count("n_draws", self.n_draws, 1)
        if self.n_draws > max(self.n_chains * self.max_steps, Options.n_draws):
            raise InputError(
                f"{self.n_chains} chains of {self.max_steps} steps cannot give "
                f"{self.n_draws} draws; raise max_steps"
            )
        if not (self.beta in (True, False) and self.force_balance in (True, False)):
            raise InputError("beta and force_balance must each be True or False")

    def bind(
        self,
        displacement: Displacement,
        substrate: Substrate | Operator,
        seed: int,
        pilot: Traction | None,
        xp: ModuleType,
    ) -> FrameInverter:
        operator = operator_on_grid(substrate, displacement, xp)

        def invert(frame: int, last: Traction | None, report: Report) -> dict[str, Any]:
            data = Measurement.of_frame(displacement, frame)
            model = build_model(data, operator, self, xp)
            number = int(displacement.frame_number[frame])
            run = model, self, seed, number, report, displacement.spacing
            if pilot is not None:
                return sample_at(_typical(pilot), *run)
            start = None if last is None else _typical(last)
            return sample_frame(start, *run)

        return invert

    def shortfall(self, traction: Traction, frame: int) -> str:
        misses = []
        for name in ("alpha", "beta", "traction"):
            rhat, ess = (
                getattr(traction, f"{name}_{kind}") for kind in ("rhat", "ess")
            )
            if rhat is None:
                continue
            if not rhat[frame] < RHAT_LIMIT:
                misses.append(f"R-hat of {name} is {rhat[frame]:.3f}")
            if not ess[frame] >= ESS_TARGET:
                misses.append(f"effective sample size of {name} is {int(ess[frame])}")
        return (
            f"{', '.join(misses)} (needed: R-hat below {RHAT_LIMIT}, at least "
            f"{ESS_TARGET} effective samples). Its error bars may be off; raise "
            "max_steps"
        )


def _typical(traction: Traction) -> np.ndarray:
    """Return (log α, log β) as the median over frames of the chains' mean."""
    return np.array(
        [
            0.0 if chains is None else np.median(np.nanmean(np.log(chains), (1, 2)))
            for chains in (traction.alpha, traction.beta)
        ]
    )
