"""The paper's posterior, by Markov chains that run until they have converged."""

from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
from scipy.special import log_ndtr

from tfmuq._backend import Array, chunks, upload
from tfmuq._runtime import thread_map
from tfmuq.elasticity import Operator
from tfmuq.inference._frames import Report
from tfmuq.inference._measurement import Measurement
from tfmuq.inference._normals import Streams
from tfmuq.inference._paper._cholesky import LANES
from tfmuq.inference._paper._diagnostics import (
    ESS_TARGET,
    RHAT_LIMIT,
    ChainMonitor,
    effective_size,
    split_rhat,
)
from tfmuq.inference._paper._model import Fit, Model, log_density
from tfmuq.inference._paper._priors import Prior
from tfmuq.inference._paper._proposal import Proposal, tune_solver
from tfmuq.inference._paper._system import System, per_field
from tfmuq.inference._summary import DrawSummary

PRIORS = ("laplacian", "identity", "heteroskedastic")
ROUND = 8  # steps between looks at the diagnostics; the first round is discarded
_TUNING_STAGE, _CHAIN_STAGE = 20, 21
_OVERDISPERSION = 1.5
_TYPICAL_DRAWS = 1600
_GROUP_VALUES = 40_000  # on the host, chains advance in arrays of about this size
_FIELDS_A_CHAIN = 40  # held at once


@dataclass(frozen=True, kw_only=True)
class Options:
    """The arguments of `infer_traction` that shape the paper's model and sampler."""

    prior: str = "laplacian"
    force_balance: bool = False
    beta: bool = True
    n_chains: int = 8
    max_steps: int = 2000
    n_draws: int = 200
    smoothing: float = 0.0


@dataclass(frozen=True, eq=False)
class Chains:
    """The state of some chains: θ = (log α, log β), shape (n, 2), and its fit."""

    theta: np.ndarray
    fit: Fit
    streams: Streams


def step(model: Model, proposal: Proposal, chains: Chains) -> tuple[Chains, Array]:
    """Draw t and z given θ, then update θ given z. Return the new state and t."""
    offset, moments = model.fluctuate(chains.theta, chains.streams)
    noise = np.array([stream.standard_normal(4) for stream in chains.streams])
    theta, log_odds = proposal.propose(chains.theta, moments, noise[:, :3])
    fit = model.fit(theta)
    log_odds += log_density(theta, fit.misfit, moments)
    log_odds -= log_density(chains.theta, chains.fit.misfit, moments)
    accept = log_ndtr(noise[:, 3]) < log_odds
    fit = Fit(
        np.where(per_field(upload(accept, offset)), fit.mean, chains.fit.mean),
        np.where(accept, fit.misfit, chains.fit.misfit),
    )
    theta = np.where(accept[:, None], theta, chains.theta)
    return Chains(theta, fit, chains.streams), chains.fit.mean + offset


def gpu_chains(n_windows: int) -> int:
    """The default number of chains on a GPU.

    On a small grid a step of many chains takes little longer than a step of few, and
    they converge in fewer steps.
    """
    return min(max(2**20 // n_windows, Options.n_chains), 64)


def build_model(
    data: Measurement, operator: Operator, options: Options, xp: ModuleType
) -> Model:
    return Model(System(operator, _prior(data, options, xp)), data, beta=options.beta)


def sample_at(
    theta: np.ndarray,
    model: Model,
    options: Options,
    seed: int,
    frame: int,
    report: Report,
    spacing: tuple[float, float],
) -> dict[str, Any]:
    """As `sample_frame`, with θ held fixed. The draws are then independent."""
    tune_solver(model, theta)
    model.learn(theta)
    mean = model.fit(theta[None]).mean[0]
    summary = DrawSummary(mean, options.n_draws, options.smoothing / np.array(spacing))
    groups = _groups(model, _streams(options, seed, frame), options.n_chains)
    wanted = max(options.n_draws, ESS_TARGET)
    while summary.count < wanted:
        report(summary.count, wanted)
        offsets = [
            model.fluctuate(np.tile(theta, (len(group), 1)), group).offset
            for group in groups
        ]
        summary.add(mean + np.concatenate(offsets))
    alpha, beta = np.exp(theta).reshape(2, 1, 1, 1)
    fixed = {"alpha": alpha} | ({"beta": beta} if options.beta else {})
    return summary.fields() | fixed | {"converged": np.array([True])}


def sample_frame(
    start: np.ndarray | None,
    model: Model,
    options: Options,
    seed: int,
    frame: int,
    report: Report,
    spacing: tuple[float, float],
) -> dict[str, Any]:
    """Return the per-frame fields of a `Traction`, with a frame axis of length 1.

    The search for the peak of θ begins at `start`, if that is given.
    """
    expected = min(_TYPICAL_DRAWS // options.n_chains, options.max_steps)
    report(0, expected)
    proposal = Proposal.tuned(
        model, np.random.default_rng([seed, _TUNING_STAGE, frame]), start
    )
    size = LANES * max(_GROUP_VALUES // (LANES * model.data.u.size), 1)
    groups = [
        _start(model, proposal, streams)
        for streams in _groups(model, _streams(options, seed, frame), size)
    ]
    advance = partial(_advance, model, proposal)
    groups = [group for group, _, _ in thread_map(advance, groups, like=model.u)]

    centre = model.fit(proposal.centre[None]).mean[0]
    summary = DrawSummary(
        centre, options.n_draws, options.smoothing / np.array(spacing)
    )
    monitor = ChainMonitor(options.n_chains, centre.size, xp=model.xp)
    history: list[np.ndarray] = []
    look = ROUND
    while True:
        moved, thetas, draws = zip(
            *thread_map(advance, groups, like=model.u), strict=True
        )
        groups = list(moved)
        for index in range(ROUND):
            history.append(np.concatenate([group[index] for group in thetas]))
            batch = np.concatenate([group[index] for group in draws])
            summary.add(batch)
            monitor.add(batch - centre)
        steps = len(history)
        report(steps, max(expected, steps + ROUND))
        if steps < look:
            continue
        look = monitor.next_look(ROUND)
        last = look > options.max_steps
        if last or summary.count >= max(options.n_draws, ESS_TARGET):
            traces = dict(zip(("alpha", "beta"), np.transpose(history), strict=True))
            if not options.beta:
                del traces["beta"]
            found = _diagnose(traces, monitor, final=last)
            if last or found["converged"]:
                break

    report(steps, steps)
    found |= {name: np.exp(trace) for name, trace in traces.items()}
    return summary.fields() | {name: np.array([found[name]]) for name in found}


def _streams(options: Options, seed: int, frame: int) -> list[np.random.Generator]:
    return [
        np.random.default_rng([seed, _CHAIN_STAGE, frame, chain])
        for chain in range(options.n_chains)
    ]


def _groups(model: Model, streams: Streams, on_host: int) -> list[Streams]:
    """Split the chains into those that advance together."""
    size = _FIELDS_A_CHAIN * model.u.nbytes
    parts = chunks(len(streams), model.u, on_host=on_host, item_bytes=size)
    return [streams[part] for part in parts]


def _prior(data: Measurement, options: Options, xp: ModuleType) -> Prior:
    scale = None
    if options.prior == "heteroskedastic":
        std = data.positive_std("the heteroskedastic prior")
        # Relative to a typical window, so that α keeps its unit.
        scale = np.median(std[data.observed]) / std
    return Prior(
        data.u.shape[1:],
        smooth=options.prior != "identity",
        scale=scale,
        force_balance=options.force_balance,
        xp=xp,
    )


def _start(model: Model, proposal: Proposal, streams: Streams) -> Chains:
    noise = np.array([stream.standard_normal(2) for stream in streams])
    theta = proposal.centre + _OVERDISPERSION * proposal.spread * noise
    # Outside the table only the random walk would move a chain.
    theta = np.clip(theta, *proposal.table.centres[[0, -1]])
    return Chains(theta, model.fit(theta), streams)


def _advance(
    model: Model, proposal: Proposal, chains: Chains
) -> tuple[Chains, list[np.ndarray], list[Array]]:
    thetas, draws = [], []
    for _ in range(ROUND):
        thetas.append(chains.theta)
        chains, draw = step(model, proposal, chains)
        draws.append(draw)
    return chains, thetas, draws


def _diagnose(
    traces: dict[str, np.ndarray], monitor: ChainMonitor, *, final: bool
) -> dict[str, Any]:
    rhat: dict[str, Any]
    ess: dict[str, Any]
    rhat = {f"{name}_rhat": split_rhat(trace) for name, trace in traces.items()}
    rhat["traction_rhat"] = float(monitor.split_rhat().max())
    mixed = all(value < RHAT_LIMIT for value in rhat.values())
    if not (mixed or final):  # the tractions' ESS is costly, and would change nothing
        return {"converged": False}
    ess = {f"{name}_ess": effective_size(trace) for name, trace in traces.items()}
    ess["traction_ess"] = float(monitor.effective_size().min())
    enough = all(value >= ESS_TARGET for value in ess.values())
    return rhat | ess | {"converged": mixed and enough}
