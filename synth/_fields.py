"""Vector fields that can be evaluated anywhere."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from synth._checks import finite_array, image_shape
from tfmuq.errors import InputError, require_positive

Field = Callable[[np.ndarray, np.ndarray], ArrayLike]
"""Takes x and y in µm, of one shape, and returns the x and y components."""

SPLINE_ORDER = 5


def evaluate(field: Field, x: ArrayLike, y: ArrayLike) -> np.ndarray:
    """Return `field` at broadcastable positions, with shape (2, ...)."""
    x, y = np.broadcast_arrays(finite_array("x", x), finite_array("y", y))
    components: Any = field(x, y)
    try:
        along_x, along_y = components
        values = np.array([np.broadcast_to(c, x.shape) for c in (along_x, along_y)])
    except (TypeError, ValueError):
        raise InputError(
            "a field must return two components, each a number or shaped like x"
        ) from None
    return finite_array("a field's value", values)


@dataclass(frozen=True)
class View:
    """The part of the gel that the reference image shows."""

    shape: tuple[int, int]
    pixel_size: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "shape", image_shape(self.shape))
        require_positive("pixel_size (µm)", self.pixel_size)

    @property
    def extent(self) -> np.ndarray:
        """Width and height, in µm."""
        return self.pixel_size * np.array(self.shape[::-1])

    @property
    def centre(self) -> np.ndarray:
        return (self.extent - self.pixel_size) / 2

    @property
    def pixels(self) -> tuple[np.ndarray, np.ndarray]:
        """Pixel centres in µm: x of shape (1, nx) and y of shape (ny, 1)."""
        rows, columns = np.ogrid[: self.shape[0], : self.shape[1]]
        return self.pixel_size * columns, self.pixel_size * rows


class GridField:
    """Values on a regular grid, interpolated by quintic splines.

    Parameters
    ----------
    values : array, shape (2, ny, nx)
    spacing : float or (x, y)
        Between nodes, in µm.
    origin : float or (x, y)
        The position of `values[:, 0, 0]`, in µm.
    zero_outside : bool
        Beyond the grid the field is zero, instead of keeping the edge's value.
    """

    _PAD = 16  # nodes; the spline's memory of its boundary falls 0.43-fold a node

    def __init__(
        self,
        values: ArrayLike,
        *,
        spacing: ArrayLike,
        origin: ArrayLike = 0.0,
        zero_outside: bool = False,
    ) -> None:
        values = _vector_grid(values)
        self._spacing = finite_array("spacing", spacing, (2,))
        require_positive("spacing (µm)", self._spacing.min())
        self._origin = finite_array("origin", origin, (2,))
        self._last = np.array(values.shape[:0:-1]) - 1
        self._zero_outside = zero_outside
        # An odd reflection continues the slope, which keeps the edge accurate.
        self._splines = [
            ndimage.spline_filter(
                np.pad(component, self._PAD, "reflect", reflect_type="odd"),
                SPLINE_ORDER,
            )
            for component in values
        ]

    @classmethod
    def covering(cls, values: ArrayLike, view: View, *, zero_outside: bool) -> Self:
        """Stretch an array's cells over the image; at the image's shape, its pixels."""
        values = _vector_grid(values)
        spacing = view.extent / values.shape[:0:-1]
        origin = (spacing - view.pixel_size) / 2
        return cls(values, spacing=spacing, origin=origin, zero_outside=zero_outside)

    def __call__(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        x, y = np.broadcast_arrays(x, y)
        nodes = (np.stack([x.ravel(), y.ravel()], -1) - self._origin) / self._spacing
        within = np.clip(nodes, -0.5, self._last + 0.5)
        where = within.T[::-1] + self._PAD
        values = np.array(
            [
                ndimage.map_coordinates(s, where, order=SPLINE_ORDER, prefilter=False)
                for s in self._splines
            ]
        )
        if self._zero_outside:
            values[:, (within != nodes).any(axis=1)] = 0
        return values.reshape(2, *x.shape)


def _vector_grid(values: ArrayLike) -> np.ndarray:
    values = finite_array("a field's array", values)
    if values.ndim != 3 or len(values) != 2 or min(values.shape) < 2:
        raise InputError(
            f"a field's array must have shape (2, ny >= 2, nx >= 2), got {values.shape}"
        )
    return values


@dataclass(frozen=True, eq=False)
class Spots:
    """A sum of Gaussian patches of traction, each as in the paper's Eq. 14.

    Attributes
    ----------
    centres : ndarray, shape (n, 2)
        In µm.
    sigmas : ndarray, shape (n,)
        In µm.
    peaks : ndarray, shape (n, 2)
        The traction at each patch's centre, in Pa.
    """

    centres: np.ndarray
    sigmas: np.ndarray
    peaks: np.ndarray

    def __call__(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        x, y = np.broadcast_arrays(x, y)
        total = np.zeros((2, *x.shape))
        for (x0, y0), sigma, peak in zip(
            self.centres, self.sigmas, self.peaks, strict=True
        ):
            reach = 9 * sigma  # the rest is below rounding
            near = (x > x0 - reach) & (x < x0 + reach)
            near &= (y > y0 - reach) & (y < y0 + reach)
            square = (x[near] - x0) ** 2 + (y[near] - y0) ** 2
            total[:, near] += np.outer(peak, np.exp(-square / (2 * sigma**2)))
        return total
