"""Where each point of the relaxed gel is seen in a deformed frame."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from synth._fields import SPLINE_ORDER, Field, GridField, View, evaluate
from tfmuq.errors import InputError

_TOLERANCE = 1e-4  # px
_COARSE = 4  # px between the nodes of the first guess
_MOST_STEPS = 200
_MOST_WIDTHS = 2  # of the image, that a bead may move


@dataclass(frozen=True, eq=False, kw_only=True)
class Motion:
    """The gel deforms; then the stage turns about the image's centre and shifts.

    `drift` (µm) has shape (n_frames, 2). The other arrays have shape (n_frames,), and
    `rotation` is in degrees.
    """

    view: View
    field: Field
    amplitudes: np.ndarray
    drift: np.ndarray
    rotation: np.ndarray
    magnification: np.ndarray
    shear: np.ndarray

    def move(self, points: np.ndarray, shift: np.ndarray, frame: int) -> np.ndarray:
        """Carry `points` (2, n), where the field is `shift`, into a frame."""
        centre = self.view.centre[:, None]
        loaded = points + self.amplitudes[frame] * shift
        turned = self._turn(frame) @ (loaded - centre) + centre
        return turned + self.drift[frame, :, None]

    def reach(self) -> float:
        """How far outside the image, in µm, a bead may start and still enter it."""
        x, y = (np.linspace(0, 2 * middle, 65) for middle in self.view.centre)
        points = np.reshape(np.meshgrid(x, y), (2, -1))
        shift = evaluate(self.field, *points)
        moves = (self.move(points, shift, f) - points for f in range(len(self.drift)))
        furthest = max(abs(move).max() for move in moves)
        if furthest > _MOST_WIDTHS * self.view.extent.max():
            raise InputError(
                f"beads would move {furthest:.3g} µm, far out of the image; check that "
                "lengths are in µm and stresses in Pa"
            )
        # Doubled, because the field may go on growing beyond the edge.
        return 2 * furthest

    def warp(self, image: np.ndarray, frame: int) -> np.ndarray:
        """Resample a reference `image` as it would look in a frame."""
        size = self.view.pixel_size
        ny, nx = image.shape
        coarse = size * np.mgrid[: ny + _COARSE : _COARSE, : nx + _COARSE : _COARSE]
        nodes = coarse[::-1].reshape(2, -1)
        back = (self._source(nodes, nodes, frame) - nodes).reshape(coarse.shape)
        seen = size * np.indices(image.shape)[::-1].reshape(2, -1)
        guess = seen + GridField(back, spacing=size * _COARSE)(*seen)
        where = self._source(seen, guess, frame)[::-1] / size
        warped = ndimage.map_coordinates(
            image, where, output=np.float32, order=SPLINE_ORDER, mode="mirror"
        )
        return warped.reshape(image.shape)

    def _source(self, seen: np.ndarray, guess: np.ndarray, frame: int) -> np.ndarray:
        """Find the points of the relaxed gel that end up at `seen`."""
        points = guess.copy()
        unsettled = np.arange(points.shape[1])
        for _ in range(_MOST_STEPS):
            trial = points[:, unsettled]
            moved = self.move(trial, evaluate(self.field, *trial), frame)
            step = self._turn(frame).T @ (seen[:, unsettled] - moved)
            points[:, unsettled] += step
            miss = abs(step).max(axis=0)
            unsettled = unsettled[miss > _TOLERANCE * self.view.pixel_size]
            if not unsettled.size:
                return points
            if miss.max() > 1e3 * self.view.extent.max():
                break
        raise InputError(
            "the displacement is too steep to warp an image: keep its gradient below 1"
        )

    def _turn(self, frame: int) -> np.ndarray:
        angle = np.radians(self.rotation[frame])
        cos, sin = np.cos(angle), np.sin(angle)
        lens = (1 + self.magnification[frame]) * np.eye(2)
        lens[0, 1] = self.shear[frame]
        return lens @ [[cos, -sin], [sin, cos]]
