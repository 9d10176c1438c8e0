"""A pair of images with the settings of its measurement, at any window."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tfmuq._backend import Array, require_device
from tfmuq._frames import require_same_size
from tfmuq._methods import configure
from tfmuq.errors import InputError, TfmWarning
from tfmuq.piv import measure_displacement
from tfmuq.piv._api import _METHODS
from tfmuq.piv._windows import WindowGrid
from tfmuq.results import Displacement

LADDER = (16, 24, 32, 48, 64, 96, 128, 192, 256)
"""The windows that are ever advised, in px, unless the image is too small for any."""
_TINY = (8, 12)
_NOT_THE_METHODS = {"align", "pixel_size", "rng", "progress"}


@dataclass(frozen=True, eq=False, kw_only=True)
class Pair:
    """Stacks of shape (n, ny, nx), and `options` of `measure_displacement`."""

    references: Array
    frames: Array
    method: str
    ignore: ArrayLike | None
    device: str
    options: Mapping[str, Any]

    def __post_init__(self) -> None:
        """Refuse what is wrong at every window."""
        require_device(self.device)
        if "window" in self.options:
            raise InputError("the window is what is being chosen; leave it out")
        require_same_size(self.references, self.frames, "the deformed image")
        self.grid((self.fitting or _TINY)[0])

    @property
    def shape(self) -> tuple[int, ...]:
        return self.references.shape[1:]

    @property
    def fitting(self) -> list[int]:
        """Every window of the ladder that can be laid on the image."""
        spacing = self._piv().spacing
        return [w for w in _TINY + LADDER if w + (spacing or w // 2) <= min(self.shape)]

    @property
    def ladder(self) -> list[int]:
        """The windows that leave at least three rows of vectors, if any does."""
        roomy = [w for w in self.fitting if 2 * w <= min(self.shape)]
        return [w for w in roomy if w in LADDER] or roomy[-1:] or self.fitting[:1]

    @property
    def usual(self) -> int:
        """The method's own default, or the nearest to it that suits the image."""
        return min(self.ladder, key=lambda window: abs(window - self._piv().window))

    def grid(self, window: int) -> WindowGrid:
        return self._piv(window).grid(self.shape)

    def vectors_a_side(self, window: int) -> float:
        return float(np.sqrt(np.prod(self.grid(window).shape)))

    def measure(self, window: int) -> Displacement:
        with quietly():
            return measure_displacement(
                self.references,
                self.frames,
                method=self.method,
                window=window,
                ignore=self.ignore,
                device=self.device,
                **{"pixel_size": 1.0, **self.options},
            )

    def _piv(self, window: int | None = None) -> Any:
        own = {k: v for k, v in self.options.items() if k not in _NOT_THE_METHODS}
        return configure(_METHODS, self.method, window=window, **own)


@contextmanager
def quietly() -> Iterator[None]:
    """Hold back a trial's warnings: the run itself repeats those that apply."""
    with warnings.catch_warnings(action="ignore", category=TfmWarning):
        yield


def cause(message: str) -> str:
    """Leave out the remedy that one window's refusal ends with: others were tried."""
    return message.partition(". ")[0]
