"""Catch values typed in the wrong unit, which would scale every result unnoticed."""

import math
import warnings
from dataclasses import dataclass

from tfmuq.errors import InputError, TfmWarning


@dataclass(frozen=True)
class Plausible:
    """An option is refused outside `possible`, and questioned outside `usual`."""

    option: str
    unit: str
    possible: tuple[float, float]
    usual: tuple[float, float]
    hint: str

    def check(self, value: float) -> None:
        typed = f"{self.option} {value:g}"
        meaning = f"It is in {self.unit}: {self.hint}"
        if not self.possible[0] <= value <= self.possible[1]:
            raise InputError(f"{typed} is not plausible. {meaning}")
        if not self.usual[0] <= value <= self.usual[1]:
            warnings.warn(f"{typed} is unusual. {meaning}", TfmWarning, stacklevel=2)


PIXEL_SIZE = Plausible(
    "--pixel-size",
    "µm per pixel",
    possible=(0.002, 20),
    usual=(0.02, 1.1),
    hint="for 108 nm, or 9.26 pixels per µm, give 0.108",
)
YOUNG = Plausible(
    "--young",
    "Pa",
    possible=(20, 1e9),
    usual=(100, 5e6),
    hint="for 12 kPa, give 12000",
)
THICKNESS = Plausible(
    "--thickness",
    "µm",
    possible=(0.01, math.inf),
    usual=(2, math.inf),
    hint="for 0.1 mm, give 100",
)
