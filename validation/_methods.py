"""Running a method on a pair of images."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

import tfmuq
from synth import Scene
from tfmuq.elasticity import Substrate
from tfmuq.results import Displacement, Traction

METHODS = ("paper", "adaptive")
"""The methods that the accuracy gate's studies compare, apart from `fig5`."""

_devices = ["cpu"]  # the last is in use; a context variable would not reach threads


@dataclass(frozen=True, eq=False, kw_only=True)
class Pair:
    """A user's own images, each of shape (ny, nx), with the pixel size in µm."""

    reference: np.ndarray
    deformed: np.ndarray
    pixel_size: float
    substrate: Substrate
    label: str
    mask: np.ndarray | None = None  # above zero in the cell
    bare: tuple[int, int, int, int] | None = None  # left, top, right, bottom, in px


@dataclass(frozen=True, eq=False)
class Analysis:
    displacement: Displacement
    traction: Traction


@contextmanager
def running_on(device: str) -> Iterator[None]:
    """Send `measure`, `infer` and `analyse` to a device, for a whole study."""
    _devices.append(device)
    try:
        yield
    finally:
        _devices.pop()


def measure(
    images: Scene | Pair, method: str, rng: int, **options: Any
) -> Displacement:
    return tfmuq.measure_displacement(
        images.reference,
        images.deformed,
        pixel_size=images.pixel_size,
        method=method,
        rng=rng,
        device=_devices[-1],
        **options,
    )


def infer(displacement: Displacement, gel: Substrate, **options: Any) -> Traction:
    return tfmuq.infer_traction(displacement, gel, device=_devices[-1], **options)


def gel_of(images: Scene | Pair) -> Substrate:
    if images.substrate is None:
        raise ValueError("this scene has no gel, and so no traction to infer")
    return images.substrate


def analyse(images: Scene | Pair, method: str, rng: int, **options: Any) -> Analysis:
    """Measure with `options`, then infer traction with the method's defaults."""
    displacement = measure(images, method, rng, **options)
    gel = gel_of(images)
    traction = infer(displacement, gel, method=method, rng=rng)
    return Analysis(displacement, traction)
