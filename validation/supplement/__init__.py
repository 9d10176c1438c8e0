"""The supplement's figures B, C, D and F, as the paper's main text describes them."""

from dataclasses import dataclass

import pandas as pd
from matplotlib.figure import Figure

from validation._study import Claim, Outcome, Run
from validation.supplement import _cells, _noise, _prior, _replicates


def compute(run: Run) -> "Supplement":
    return Supplement(
        [part.compute(run) for part in (_prior, _noise, _replicates, _cells)]
    )


@dataclass(frozen=True, eq=False)
class Supplement(Outcome):
    parts: list[Outcome]

    title = "The supplement's figures"

    def setting(self) -> str:
        lines = [f"- **{part.title}.** {part.setting()}" for part in self.parts]
        return "\n".join(["These follow the main text's account of them.\n", *lines])

    def figures(self) -> dict[str, Figure]:
        return {k: v for part in self.parts for k, v in part.figures().items()}

    def tables(self) -> dict[str, pd.DataFrame]:
        return {k: v for part in self.parts for k, v in part.tables().items()}

    def claims(self) -> list[Claim]:
        return [claim for part in self.parts for claim in part.claims()]
