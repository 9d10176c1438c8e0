"""The scenes' numbers, gathered by kind."""

import numpy as np
import pandas as pd

from validation.cells._scoring import READOUTS

MAP_SCORES = [
    f"{name}{suffix}"
    for suffix in ("", "_smoothed")
    for name in ("error", "held_estimate", "held_estimate_68", "held_truth")
]
_MEANS = [*MAP_SCORES, "held_everywhere", "tikhonov_error"]
_COUNTS = ["movers", "movers_kept", "movers_false"]
_LARGEST = ["seed_log_std", "seed_readouts"]


def with_verdicts(values: pd.DataFrame) -> pd.DataFrame:
    """Add whether each readout held, and its error and half-width over the truth.

    A scene that could not be analysed holds nothing.
    """
    parts = "truth", "mean", "lower", "upper"
    bounds = [f"{name}_{part}" for name in READOUTS.values() for part in parts]
    wanted = dict.fromkeys([*values.columns, *_MEANS, *_COUNTS, *_LARGEST, *bounds])
    v = values.reindex(columns=list(wanted))
    for name in READOUTS.values():
        truth, mean, lower, upper = (v[f"{name}_{part}"] for part in parts)
        scale = truth.replace(0, np.nan)
        v[f"{name}_held"] = truth.between(lower, upper)
        v[f"{name}_error"] = (mean - truth) / scale
        v[f"{name}_half_width"] = (upper - lower) / 2 / scale.abs()
    return v


def by_kind(scenes: pd.DataFrame) -> pd.DataFrame:
    """Average the maps' scores, add up counts, and take the readouts' medians."""
    rules = {"group": "first"} | dict.fromkeys(_MEANS, "mean")
    rules |= dict.fromkeys(_COUNTS, "sum") | dict.fromkeys(_LARGEST, "max")
    for name in READOUTS.values():
        rules[f"{name}_held"] = "sum"
        rules |= {
            f"{name}_{part}": "median" for part in ("mean", "error", "half_width")
        }
    groups = scenes.groupby("kind", sort=False)
    failed = groups["failure"].agg(lambda reasons: (reasons != "").sum())
    return groups.agg(rules).assign(scenes=groups.size(), failed=failed)
