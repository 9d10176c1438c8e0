"""Rewrite the accuracy gate's tolerances from the spread of quick runs over seeds."""

import multiprocessing
from collections.abc import Sequence
from functools import partial

import pandas as pd

from tfmuq.errors import require_choice, require_count
from validation._cli import Parser, plain_errors, say
from validation._gate import (
    TOLERANCES,
    Scores,
    breaches,
    read_tolerances,
    tolerances_from,
)
from validation._study import STUDIES, Run, compute_study

_SEEDS = range(1, 11)  # the gate's own seed, 0, is held out
_GATED = "fig5", "table1", "displacement", "coverage", "cells", "thickness", "advice"


def main() -> None:
    parser = Parser(prog="python -m validation.calibrate", description=__doc__)
    parser.add_argument(
        "studies", nargs="*", help="all that have scores by default; others are kept"
    )
    parser.add_argument(
        "--workers", type=int, default=1, metavar="N", help="seeds to run at once"
    )
    options = parser.parse_args()
    with plain_errors():
        names = options.studies or _GATED
        require_count("--workers", options.workers, 1)
        for name in names:
            require_choice("a study", name, STUDIES)
        runs: list[Scores] = []
        with multiprocessing.get_context("spawn").Pool(options.workers) as pool:
            for scores in pool.imap(partial(_scores, names), _SEEDS):
                runs.append(scores)
                say(f"seed {len(runs)} of {len(_SEEDS)} done")
        kept = read_tolerances().drop(index=names, level="study", errors="ignore")
        fresh = [tolerances_from(runs)] if any(runs[0].values()) else []
        table = pd.concat([kept, *fresh]).sort_index().astype(float)
        table.to_csv(TOLERANCES, float_format="%.4g")
        say(f"Wrote {TOLERANCES}")
        for seed, scores in zip(_SEEDS, runs, strict=True):
            for breach in breaches(scores, fresh[0]) if fresh else ():
                say(f"Seed {seed} would fail: {breach}")


def _scores(names: Sequence[str], seed: int) -> Scores:
    run = Run(quick=True, seed=seed)
    return {name: compute_study(name, run).scores() for name in names}


if __name__ == "__main__":
    main()
