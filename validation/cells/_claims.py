"""What should hold. Each function is given the scenes of the kinds that it judges."""

from collections.abc import Callable, Iterator

import pandas as pd

from validation._study import Claim
from validation.cells._kinds import BARE, CELL, FAULT, PATTERN, SHEET, SPIKES
from validation.cells._scoring import SMOOTHING

_SUMS = ["force_held", "energy_held", "moment_held"]
_HELD = 0.85  # of a few dozen intervals of 95%


def claims(scenes: pd.DataFrame) -> list[Claim]:
    """Judge each statement for which there are scenes."""
    group, kind = scenes["group"], scenes["kind"]
    judges: list[tuple[Callable[[pd.DataFrame], Iterator[Claim]], pd.Series]] = [
        (_where_estimated, group == CELL),
        (_where_true, kind == "reference"),
        (_energy, group == CELL),
        (_movers, kind.isin(["reference", "strong"])),
        (_faults, group == FAULT),
        (_bare, group == BARE),
        (_sheets, group == SHEET),
        (_seeds, scenes["seed_log_std"].notna()),
        (_spikes, group == SPIKES),
        (_peaks, group == PATTERN),
    ]
    return [c for judge, rows in judges if rows.any() for c in judge(scenes[rows])]


def _in_every_kind(
    statement: str, scenes: pd.DataFrame, column: str, low: float, high: float
) -> Claim:
    held = scenes[column].fillna(0).groupby(scenes["kind"]).mean()
    return Claim(
        statement=statement,
        test=f"coverage is from {low:.0%} to {high:.0%} in every kind of scene",
        found=f"{held.min():.1%} ({held.idxmin()}) to {held.max():.1%} "
        f"({held.idxmax()})",
        holds=held.between(low, high).all(),
    )


def _where_estimated(scenes: pd.DataFrame) -> Iterator[Claim]:
    statement = "Intervals hold at the nodes where the estimate is large"
    yield _in_every_kind(statement, scenes, "held_estimate", 0.9, 0.98)


def _where_true(scenes: pd.DataFrame) -> Iterator[Claim]:
    columns = ["held_truth", "held_truth_smoothed", "error_smoothed"]
    nodes, smooth, error = scenes[columns].mean(skipna=False)
    yield Claim(
        statement="Intervals mostly hold at the nodes where the truth is large",
        test="coverage is at least 80% in the reference scenes",
        found=f"{nodes:.1%}",
        holds=nodes >= 0.8,
    )
    yield Claim(
        statement=f"Smoothed by {SMOOTHING:g} µm, the map is accurate and its "
        "intervals hold where the truth is large",
        test="in the reference scenes, coverage is from 88% to 98% and the error at "
        "most 7%",
        found=f"{smooth:.1%}; {error:.1%}",
        holds=0.88 <= smooth <= 0.98 and error <= 0.07,
    )


def _energy(scenes: pd.DataFrame) -> Iterator[Claim]:
    held = scenes["energy_held"]
    error = scenes["energy_error"].abs().median()
    width = scenes["energy_half_width"].median()
    yield Claim(
        statement="A cell's strain energy is near the truth, and its interval holds",
        test=f"held in {_HELD:.0%} of scenes; median error under 15%; median "
        "half-width under 35%",
        found=f"{held.sum()} of {len(held)}; {error:.1%}; {width:.1%}",
        holds=held.mean() >= _HELD and error < 0.15 and width < 0.35,
    )


def _movers(scenes: pd.DataFrame) -> Iterator[Claim]:
    total, kept, false = scenes[["movers", "movers_kept", "movers_false"]].sum()
    yield Claim(
        statement="The beads that move most are followed",
        test="of the 1% of separable beads that move most under the reference and "
        "the strong cells, 90% are kept, and under 2% given a move that is 1 px off",
        found=f"of {total:.0f}, {kept:.0f} kept and {false:.0f} false",
        holds=kept >= 0.9 * total and false < 0.02 * (kept + false),
    )


def _faults(scenes: pd.DataFrame) -> Iterator[Claim]:
    held = scenes.groupby("kind")[_SUMS].mean()
    worst = held.min(axis=1)
    yield Claim(
        statement="Force, energy and net moment hold through each optical fault",
        test=f"{_HELD:.0%} of all their intervals hold, and each in at least half "
        "the scenes of every fault",
        found=f"{scenes[_SUMS].sum().sum()} of {scenes[_SUMS].size}; at worst "
        f"{worst.min():.0%} ({worst.idxmin()})",
        holds=scenes[_SUMS].mean().mean() >= _HELD and worst.min() >= 0.5,
    )


def _bare(scenes: pd.DataFrame) -> Iterator[Claim]:
    held = scenes["force_held"] & scenes["energy_held"]
    yield Claim(
        statement="No optical fault gives a force where there is no cell",
        test="every interval of force and of energy reaches zero",
        found=f"{held.sum()} of {len(held)}; at most "
        f"{scenes['force_mean'].max():.2g} nN",
        holds=held.all(),
    )


def _sheets(scenes: pd.DataFrame) -> Iterator[Claim]:
    statement = "Under a monolayer, intervals are neither too narrow nor too wide"
    yield _in_every_kind(statement, scenes, "held_everywhere", 0.92, 0.98)


def _seeds(scenes: pd.DataFrame) -> Iterator[Claim]:
    std, readouts = scenes[["seed_log_std", "seed_readouts"]].max()
    yield Claim(
        statement="Another seed gives the same answer",
        test="log σ moves by under 0.1 (RMS), and energy, force, net moment and peak "
        "by under a quarter of their σ",
        found=f"at most {std:.3f}; {readouts:.2f} σ",
        holds=std < 0.1 and readouts < 0.25,
    )


def _spikes(scenes: pd.DataFrame) -> Iterator[Claim]:
    ours, plain = scenes[["error", "tikhonov_error"]].mean(skipna=False)
    yield Claim(
        statement="From vectors at points, spikes on single nodes are recovered",
        test="the error is below that of Tikhonov's method at its best λ",
        found=f"{ours:.1%} against {plain:.1%}",
        holds=ours < plain,
    )


def _peaks(scenes: pd.DataFrame) -> Iterator[Claim]:
    held, last = scenes["peak_held"], scenes.iloc[-1]
    yield Claim(
        statement="With few beads, a micropattern's peak traction holds",
        test="in every scene",
        found=f"{held.sum()} of {len(held)}; the last is "
        "{peak_mean:.0f} ({peak_lower:.0f} to {peak_upper:.0f}) Pa of "
        "{peak_truth:.0f}".format(**last),
        holds=held.all(),
    )
