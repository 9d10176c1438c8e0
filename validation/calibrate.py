"""Rewrite the accuracy gate's tolerances from the spread of quick runs over seeds."""

import pandas as pd

from tfmuq.errors import require_choice
from validation._cli import Parser, plain_errors, say
from validation._gate import TOLERANCES, read_tolerances, tolerances_from
from validation._study import STUDIES, Run, compute_study

_SEEDS = range(1, 11)  # the gate's own seed, 0, is held out


def main() -> None:
    parser = Parser(prog="python -m validation.calibrate", description=__doc__)
    parser.add_argument("studies", nargs="+", help="the others keep their tolerances")
    with plain_errors():
        names = parser.parse_args().studies
        for name in names:
            require_choice("a study", name, STUDIES)
        runs = []
        for seed in _SEEDS:
            run = Run(quick=True, seed=seed)
            runs.append({name: compute_study(name, run).scores() for name in names})
            say(f"seed {seed} of {len(_SEEDS)} done")
        kept = read_tolerances().drop(index=names, level="study", errors="ignore")
        fresh = [tolerances_from(runs)] if any(runs[0].values()) else []
        table = pd.concat([kept, *fresh]).sort_index().astype(float)
        table.to_csv(TOLERANCES, float_format="%.4g")
        say(f"Wrote {TOLERANCES}")


if __name__ == "__main__":
    main()
