"""Measuring and inverting the candidates, with no more work than the answer needs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from tfmuq._runtime import Progress
from tfmuq.advice._errors import Yardstick
from tfmuq.advice._pair import Pair, cause, quietly
from tfmuq.advice._table import COLUMNS, Advice, displacement_figures, traction_figures
from tfmuq.elasticity import Substrate
from tfmuq.errors import InputError
from tfmuq.inference import infer_traction
from tfmuq.results import Displacement, Traction

# Shares of bad windows. The paper's posterior is slow, and poor, where there are many.
_FEW_BAD, _NO_MORE_BAD = 0.1, 0.05
_MEASURING, _INVERTING = "Measuring in each window", "Inverting each window"


@dataclass(frozen=True, eq=False)
class Trials:
    """The work so far. It is `thrifty` if nobody asked for these very candidates."""

    pair: Pair
    substrate: Substrate | None
    inferring: dict[str, Any]
    target_sigma: float | None
    progress: Progress
    thrifty: bool
    rows: dict[int, dict[str, Any]] = field(default_factory=lambda: defaultdict(dict))
    displacements: dict[int, Displacement] = field(default_factory=dict)
    tractions: dict[int, Traction] = field(default_factory=dict)

    def measure(self, windows: Sequence[int]) -> None:
        """Go through `windows`, smallest first."""
        for done, window in enumerate(windows):
            self.progress(_MEASURING, done, len(windows))
            try:
                self.displacements[window] = u = self.pair.measure(window)
                self.rows[window] |= displacement_figures(u)
            except InputError as error:
                self.rows[window]["failure"] = str(error)
            if self.thrifty and self.precise() not in (None, window):
                break
        self.progress(_MEASURING, len(windows), len(windows))

    def precise(self) -> int | None:
        """The smallest window that reaches the target, in most of the image.

        Windows that a larger size would not mend, as in a blank patch, do not count.
        """
        windows = sorted(self.displacements) if self.target_sigma else []
        bad = [self.rows[window]["bad_fraction"] for window in windows]
        for window, own, larger in zip(windows, bad, [*bad[1:], 0], strict=False):
            complete = own <= _FEW_BAD or own - larger <= _NO_MORE_BAD
            if complete and self.rows[window]["sigma_um"] <= self.target_sigma:
                return window
        return None

    def invert(self, lead: int) -> dict[int, float]:
        """Work outward from `lead`, and return the estimated errors in Pa."""
        if self.substrate is None:
            return {}
        order = sorted(self.displacements, key=lambda w: (w < lead, abs(w - lead)))
        if self.pair.method == "paper":
            while self.thrifty and self.target_sigma and order[-1] < lead:
                self._skip(order.pop(), "it misses the target")
            errors = self._invert_paper(order, self.substrate)
        else:
            while order[-1] != lead:
                self._skip(order.pop(), "the traction does not depend on the window")
            errors = self._invert_adaptive(lead, self.substrate)
        for window, traction in self.tractions.items():
            u = self.displacements[window]
            self.rows[window] |= traction_figures(traction, u, self.pair.ignore)
            self.rows[window]["error_pa"] = errors.get(window, np.nan)
        self.progress(_INVERTING, len(order), len(order))
        return errors

    def _invert_adaptive(self, window: int, gel: Substrate) -> dict[int, float]:
        """With one map, the error is what its own posterior expects."""
        traction = self._invert([window], gel, window)
        assert traction is not None
        self.tractions[window] = traction
        return {window: float(np.sqrt(np.mean(traction.std**2)))}

    def _invert_paper(self, order: list[int], gel: Substrate) -> dict[int, float]:
        """Each smaller window costs more, so stop once the error has begun to rise."""
        yardstick, errors = Yardstick.of(self.pair, gel), dict[int, float]()
        for window in order:
            if self.thrifty and window < order[0]:
                larger = min(self.tractions)
                bad, before = (self.rows[w]["bad_fraction"] for w in (window, larger))
                if bad > before + _FEW_BAD:
                    self._skip(window, f"{bad:.0%} of its windows are bad")
                    continue
                if errors and errors[larger] > min(errors.values()):
                    self._skip(window, f"{larger} px is already too small")
                    continue
            if traction := self._invert(order, gel, window):
                self.tractions[window] = traction
                if yardstick:
                    errors[window] = yardstick.error(traction)
        return errors

    def _invert(self, order: list[int], gel: Substrate, window: int) -> Traction | None:
        self.progress(_INVERTING, order.index(window), len(order))
        try:
            with quietly():
                return infer_traction(
                    self.displacements[window],
                    gel,
                    method=self.pair.method,
                    ignore=self.pair.ignore,
                    device=self.pair.device,
                    **self.inferring,
                )
        except InputError as error:
            if window == order[0]:  # the likeliest to work, so a setting is at fault
                raise
            self._skip(window, str(error))
            return None

    def _skip(self, window: int, why: str) -> None:
        self.rows[window]["failure"] = f"not inverted, as {why}"

    def advice(self, window: int | None, reason: str) -> Advice:
        rows = [
            {"window": size, "recommended": size == window, "failure": ""} | row
            for size, row in sorted(self.rows.items())
        ]
        return Advice(
            table=pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS),
            window=window,
            reason=reason,
            target_sigma=self.target_sigma,
            displacements=dict(sorted(self.displacements.items())),
            tractions=dict(sorted(self.tractions.items())),
        )

    def unmeasured(self) -> Advice:
        why = cause(self.rows[max(self.rows)]["failure"])
        return self.advice(None, f"None of these windows can be measured: {why}.")
