"""What every study takes and gives, and the list of them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from importlib import import_module
from typing import ClassVar, TypeVar

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from validation._methods import running_on

STUDIES = (
    "fig5",
    "fig6",
    "fig7",
    "table1",
    "fig8",
    "fig9",
    "supplement",
    "displacement",
    "coverage",
    "cells",
    "thickness",
    "advice",
    "window_size",
    "compare",
    "real",
)
"""Modules of this package, in the report's order. Each has `compute(run)`."""

_Choice = TypeVar("_Choice")


@dataclass(frozen=True, kw_only=True)
class Run:
    """The options that all studies share."""

    quick: bool = False
    seed: int = 0
    device: str = "cpu"

    def pick(self, full: _Choice, quick: _Choice) -> _Choice:
        return quick if self.quick else full

    @property
    def size(self) -> int:
        """Side of a synthetic image, in px."""
        return self.pick(1024, 512)

    def seeds(self, count: int) -> list[int]:
        """Return seeds that no run with another `seed` shares."""
        return np.random.SeedSequence(self.seed).generate_state(count).tolist()


@dataclass(frozen=True, kw_only=True)
class Claim:
    """A statement, our number for it, and whether that number passes `test`.

    `why_not` is shown only where the claim does not hold.
    """

    statement: str
    test: str
    found: str
    holds: bool | np.bool_
    why_not: str = ""


class Outcome(ABC):
    """A study's numbers. Its methods arrange and draw them, and analyse nothing."""

    title: ClassVar[str]
    from_paper: ClassVar[bool] = True  # whose claims these are

    @abstractmethod
    def setting(self) -> str:
        """Say what was run, and above all each choice that the paper leaves open."""

    @abstractmethod
    def figures(self) -> dict[str, Figure]:
        """By file name, without a suffix."""

    @abstractmethod
    def tables(self) -> dict[str, pd.DataFrame]:
        """By file name, without a suffix."""

    @abstractmethod
    def claims(self) -> list[Claim]: ...

    def digest(self) -> pd.DataFrame | None:
        """Return a small table of text to print in the report."""
        return None

    def scores(self) -> dict[str, float]:
        """Return the figures that the accuracy gate watches."""
        return {}


def compute_study(name: str, run: Run) -> Outcome:
    with running_on(run.device):
        return import_module(f"validation.{name}").compute(run)
