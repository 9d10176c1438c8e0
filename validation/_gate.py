"""The accuracy gate: the quick studies' scores against stored tolerances."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

TOLERANCES = Path(__file__).with_name("tolerances.csv")
# Another CPU or library version can at worst act as another seed does. Student's t
# with nine degrees of freedom passes 6 once in 5,000 times.
_DEVIATIONS = 6
_LEAST_SHARE = 0.02  # of the score, for one that hardly varies between seeds
# A score that says how often intervals held names their level, as in "95% coverage".
_LEVEL = re.compile(r"(\d+)% (coverage|calibration)")
# Where true error bars give just their level, no re-derivation may move the bounds.
# Heavy-tailed errors raise the coverage of a narrow interval, and lower a wide one's.
_CALIBRATED = {0.68: (0.58, 0.82), 0.95: (0.90, 0.98)}

Scores = dict[str, dict[str, float]]
"""By study, then by name."""


def read_tolerances() -> pd.DataFrame:
    return pd.read_csv(TOLERANCES, index_col=["study", "score"])


def tolerances_from(runs: list[Scores]) -> pd.DataFrame:
    """Bound each score by its spread over runs that differ in their seed.

    A coverage may also come as close to its level as it likes. A calibration has fixed
    bounds around its level, whatever the runs gave.
    """
    values = pd.concat([_series(scores) for scores in runs], axis=1)
    mean = values.mean(axis=1, skipna=False)
    slack = np.maximum(_DEVIATIONS * values.std(axis=1), _LEAST_SHARE * mean.abs())
    bounds = [_bounds(key[1], mean[key], slack[key]) for key in values.index]
    return pd.DataFrame(bounds, values.index, ["lower", "upper"])


def _bounds(score: str, mean: float, slack: float) -> tuple[float, float]:
    if not (named := _LEVEL.search(score)):
        return mean - slack, mean + slack
    level = int(named[1]) / 100
    if named[2] == "calibration":
        return _CALIBRATED[level]
    return np.minimum(mean, level) - slack, np.minimum(
        np.maximum(mean, level) + slack, 1
    )


def breaches(scores: Scores, tolerances: pd.DataFrame) -> list[str]:
    """Describe each score that is out of bounds, missing, or without a tolerance."""
    table = tolerances.join(_series(scores).rename("value"), how="outer")
    outside = table[~table["value"].between(table["lower"], table["upper"])]
    return [
        f"{study}: {score} "
        + (
            "has no tolerance; run python -m validation.calibrate"
            if np.isnan(row["lower"])
            else "is {value:.4g}, outside {lower:.4g} to {upper:.4g}".format(**row)
        )
        for (study, score), row in outside.iterrows()
    ]


def _series(scores: Scores) -> pd.Series:
    flat = {
        (study, score): value
        for study, values in scores.items()
        for score, value in values.items()
    }
    return pd.Series(flat, dtype=float).rename_axis(["study", "score"])
