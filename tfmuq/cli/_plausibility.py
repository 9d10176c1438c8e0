"""Catch values typed in the wrong unit, which would scale every result unnoticed."""

import math
import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tfmuq.errors import InputError, TfmWarning, require_positive

if TYPE_CHECKING:
    from tfmuq.io import ImageSeries

_SAME_SIZE = 0.01  # files and people round


@dataclass(frozen=True)
class Plausible:
    """An option is refused outside `possible`, and questioned outside `usual`."""

    option: str
    unit: str
    possible: tuple[float, float]
    usual: tuple[float, float]
    hint: str

    def check(self, value: float, typed: str | None = None) -> None:
        typed = typed or f"{self.option} {value:g}"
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
DILATION = Plausible(
    "--mask-dilation", "µm", possible=(0, 1000), usual=(0, 50), hint="not in pixels"
)
SMOOTHING = Plausible(
    "--smoothing", "µm", possible=(0, 1000), usual=(0, 50), hint="not in pixels"
)
THICKNESS = Plausible(
    "--thickness",
    "µm",
    possible=(0.01, math.inf),
    usual=(2, math.inf),
    hint="for 0.1 mm, give 100",
)


def pixel_size(typed: float | None, *images: "ImageSeries") -> tuple[float, str]:
    """Return the pixel size in µm, and in words where it comes from."""
    recorded = {s.pixel_size: s.pixel_size_source for s in images if s.pixel_size}
    size = next(iter(recorded), None) if typed is None else typed
    if size is None:
        raise InputError(
            f"the pixel size is unknown ({images[-1].pixel_size_source}); give "
            "--pixel-size in µm: the camera's pixel, times the binning, over the "
            "magnification"
        )
    others = [one for one in recorded if abs(one - size) > _SAME_SIZE * size]
    if typed is not None:
        if others:
            warnings.warn(
                f"--pixel-size {typed:g} is used, but the file records {others[0]:.4g} "
                f"µm ({recorded[others[0]]})",
                TfmWarning,
                stacklevel=2,
            )
        return typed, "as given"
    if others:
        raise InputError(
            f"the reference records a pixel size of {size:.4g} µm and the deformed "
            f"image {others[0]:.4g} µm; give the right one with --pixel-size"
        )
    PIXEL_SIZE.check(size, f"--pixel-size was not given, and the file's {size:g}")
    return size, f"from {recorded[size]}"


def check_young_std(std: float | None, young: float) -> None:
    if std is None or std == 0 or 0.001 * young <= std <= young:
        return
    raise InputError(
        f"--young-std {std:g} is not plausible for a modulus of {young:g} Pa. It is in "
        f"Pa: for 10%, give {young / 10:g}"
    )


def interval(typed: float | None, recorded: float | None) -> float | None:
    """Return the seconds between frames, if they are known."""
    if typed is None:
        return recorded
    require_positive("the frame interval (s)", typed)
    if recorded and not math.isclose(typed, recorded, rel_tol=0.05):
        warnings.warn(
            f"--frame-interval {typed:g} is used, but the file records {recorded:g} s",
            TfmWarning,
            stacklevel=2,
        )
    return typed
