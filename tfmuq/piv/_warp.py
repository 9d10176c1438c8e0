"""A smooth displacement field, and pulling the deformed image back along it."""

from dataclasses import dataclass, replace
from typing import Self

import numba
import numpy as np

from tfmuq._backend import Array, backend_of, chunks, on_device
from tfmuq._cg import conjugate_gradients
from tfmuq._kernels import Kernels
from tfmuq._runtime import thread_map
from tfmuq._splines import SplineSites, cubic_weights
from tfmuq._stencils import add_stencils, apply_stencil, penalty_stencil

_BENDING = np.array(
    [
        [[0, 0, 0], [1, -2, 1], [0, 0, 0]],
        [[0, 1, 0], [0, -2, 0], [0, 1, 0]],
        np.sqrt(2) * np.array([[0, 0, 0], [0, 1, -1], [0, -1, 1]]),
    ]
)
# Lenient, in px⁻¹: a warp that cannot reach an adhesion's peak loses its beads.
_CURVATURE = 0.015
_STRIP = 64  # rows
_CUDA = Kernels(__file__)


@dataclass(frozen=True, eq=False)
class Warp:
    """A cubic spline over an image; node [1, 1] lies on its first pixel.

    `coefficients` has shape (2, ny, nx) and is in px, like the nodes' `spacing`.
    """

    image_shape: tuple[int, ...]
    spacing: float
    coefficients: Array

    @classmethod
    def uniform(
        cls, image_shape: tuple[int, ...], spacing: float, shift: Array
    ) -> Self:
        ny, nx = (int((length - 1) / spacing) + 4 for length in image_shape)
        ones = backend_of(shift).xp.ones((ny, nx))
        return cls(image_shape, spacing, ones * shift[:, None, None])

    @property
    def nodes(self) -> list[np.ndarray]:
        """The nodes' x and y, in px."""
        return [
            (np.arange(n) - 1) * self.spacing for n in self.coefficients.shape[:0:-1]
        ]

    def at(self, points: Array) -> Array:
        """Return the displacement at `points`; both have shape (2, n), in px."""
        return self.sites(points).sample(self.coefficients)

    def sites(self, points: Array) -> SplineSites:
        """Locate `points` (2, n) once, for every warp that has these nodes."""
        _, ny, nx = self.coefficients.shape
        return SplineSites.at(points / self.spacing + 1, (ny, nx))

    def fitted(self, sites: SplineSites, shifts: Array, std: Array) -> Self:
        """Fit `shifts` (2, n) of error `std` (n,), as a thin plate.

        The search starts from this warp and is brief, so wide holes in the data keep
        the shape that they had.
        """
        weights, plate = std**-2, (_CURVATURE * self.spacing**2) ** -2
        stiffness = backend_of(shifts).xp.zeros(sites.shape)
        stiffness[1:-1, 1:-1] = plate
        matrix = add_stencils(
            sites.gram(weights), penalty_stencil(list(_BENDING), stiffness)
        )
        # Row sums, as the diagonal alone understates a B-spline's coupling.
        scale = abs(matrix).sum(axis=(1, 2)) + plate

        def refit(components: slice) -> Array:
            start = self.coefficients[components]
            pull = sites.spread(shifts[components] * weights)
            step = conjugate_gradients(
                lambda field: apply_stencil(matrix, field),
                lambda field: field / scale,
                pull - apply_stencil(matrix, start),
                rtol=0.05,
            )
            return start + step.x

        parts = chunks(2, scale, on_host=1, item_bytes=8 * scale.nbytes)
        refitted = np.concatenate(thread_map(refit, parts, like=scale))
        return replace(self, coefficients=refitted)

    def pull_back(self, image: Array) -> Array:
        """Sample a float32 `image` at x + u(x); NaN where that lies outside it.

        The image is read as the coefficients of a quintic spline. That blurs it by
        0.7 px, equally at every sub-pixel shift, so no pixel phase is favoured.
        """
        height, width = self.image_shape
        result = backend_of(image).xp.empty(self.image_shape, np.float32)
        if on_device(image):
            field = self.coefficients, *self.coefficients.shape[1:], self.spacing
            _CUDA.pull_back(image.size, image, height, width, *field, result)
            return result
        (top, down), (left, across) = (
            cubic_weights(np.arange(length) / self.spacing + 1)
            for length in (height, width)
        )
        lines = sum(self.coefficients[..., left + i] * across[:, i] for i in range(4))
        lines = np.ascontiguousarray(lines)
        thread_map(
            lambda first: _pull_back(
                image, lines, top, down, first, min(first + _STRIP, height), result
            ),
            range(0, height, _STRIP),
        )
        return result


@numba.njit(cache=True, nogil=True, fastmath={"contract"}, inline="always")
def _quintic_side(t: np.float32) -> tuple[np.float32, np.float32, np.float32]:
    """Weights, times 120, of the nodes at distances t, 1 + t and 2 + t."""
    f = np.float32
    s = f(1) - t
    near = f(66) + t * t * (f(-60) + t * t * (f(30) - f(10) * t))
    middle = f(26) + t * (f(-50) + t * (f(20) + t * (f(20) + t * (f(-20) + f(5) * t))))
    return near, middle, s * s * s * s * s


@numba.njit(cache=True, nogil=True, fastmath={"contract", "reassoc"})
def _pull_back(
    image: np.ndarray,
    lines: np.ndarray,
    top: np.ndarray,
    down: np.ndarray,
    first: int,
    end: int,
    result: np.ndarray,
) -> None:
    height, width = image.shape
    pixels = image.ravel()
    nodes = np.empty((2, width), np.int32)
    weights = np.empty((2, 6, width), np.float32)
    for row in range(first, end):
        # Whole rows of weights first: these loops vectorise, the gather cannot.
        for axis in range(2):
            l0, l1 = lines[axis, top[row]], lines[axis, top[row] + 1]
            l2, l3 = lines[axis, top[row] + 2], lines[axis, top[row] + 3]
            d0, d1, d2, d3 = down[row]
            node, w = nodes[axis], weights[axis]
            for column in range(width):
                shift = (
                    d0 * l0[column]
                    + d1 * l1[column]
                    + d2 * l2[column]
                    + d3 * l3[column]
                )
                whole = np.floor(shift)
                node[column] = np.int32(whole)
                w[0, column] = shift - whole
            w0, w1, w2, w3, w4, w5 = w[0], w[1], w[2], w[3], w[4], w[5]
            for column in range(width):
                t = w0[column]
                w3[column], w4[column], w5[column] = _quintic_side(np.float32(1) - t)
                w2[column], w1[column], w0[column] = _quintic_side(t)
        for column in range(width):
            x, y = column + nodes[0, column] - 2, row + nodes[1, column] - 2
            if x < 0 or y < 0 or x + 6 > width or y + 6 > height:
                result[row, column] = np.nan
                continue
            total = np.float32(0)
            for j in range(6):
                line = np.float32(0)
                for i in range(6):
                    line += (
                        weights[0, i, column]
                        * pixels[np.uint64((y + j) * width + x + i)]
                    )
                total += weights[1, j, column] * line
            result[row, column] = total * np.float32(1 / 120**2)
