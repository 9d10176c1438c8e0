"""Checks on the options of a scene."""

import math
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from tfmuq.elasticity import Substrate
from tfmuq.errors import InputError, require_count

Size = int | tuple[int, int]
_SMALLEST = 16


def require_between(
    name: str, value: float, low: float = -math.inf, high: float = math.inf
) -> None:
    if not (isinstance(value, Real) and math.isfinite(value) and low <= value <= high):
        lower = f", at least {low:g}" if math.isfinite(low) else ""
        upper = f", at most {high:g}" if math.isfinite(high) else ""
        raise InputError(f"{name} must be a finite number{lower}{upper}; got {value!r}")


def require_substrate(substrate: Substrate) -> None:
    if not isinstance(substrate, Substrate):
        raise InputError(f"substrate must be a tfmuq.Substrate, got {substrate!r}")


def finite_array(
    name: str, value: ArrayLike, shape: tuple[int, ...] | None = None
) -> np.ndarray:
    """Return a copy of `value` as floats, broadcast to `shape` if one is given."""
    wanted = "" if shape is None else f" that fit the shape {shape}"
    try:
        array = np.array(value, dtype=float)
        array = array if shape is None else np.broadcast_to(array, shape)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be numbers{wanted}; got {value!r}") from None
    if not np.isfinite(array).all():
        raise InputError(f"{name} must be finite; replace its NaN or infinite values")
    return array


def discs(name: str, value: ArrayLike) -> np.ndarray:
    """Return rows of (x, y, radius), from one such triple or a list of them."""
    array = finite_array(name, value)
    if array.size and (array.shape[-1:] != (3,) or (array[..., 2] <= 0).any()):
        raise InputError(
            f"{name} must list (x, y, radius) in µm, with radius > 0; got {value!r}"
        )
    return array.reshape(-1, 3)


def image_shape(size: Size) -> tuple[int, int]:
    ny, nx = size if isinstance(size, tuple | list) and len(size) == 2 else (size, size)
    require_count("size (px)", ny, _SMALLEST)
    require_count("size (px)", nx, _SMALLEST)
    return int(ny), int(nx)
