"""Checking the images that a user passes, and readying them for correlation."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from tfmuq.errors import InputError
from tfmuq.piv._background import subtract_background
from tfmuq.piv._drift import find_shift


@dataclass(frozen=True, eq=False)
class BeadImage:
    """An image as recorded, and as float32 `beads` on a background of zero.

    `scale` brings both to order one, so that no unit of intensity overflows float32.
    """

    recorded: np.ndarray
    beads: np.ndarray
    scale: float

    @cached_property
    def raw(self) -> np.ndarray:
        """The scaled image with its background left in."""
        raw = np.array(self.recorded * self.scale, np.float32, order="C")
        missing = ~np.isfinite(raw)
        raw[missing] = np.mean(raw, where=~missing)
        return raw


def as_frames(images: ArrayLike, name: str) -> np.ndarray:
    """View one image or a stack of them as (n_frames, ny, nx)."""
    frames = np.asarray(images)
    if frames.ndim not in (2, 3) or frames.size == 0 or frames.dtype.kind not in "buif":
        raise InputError(
            f"{name} must be an array of intensities with shape (ny, nx) or "
            f"(n_frames, ny, nx), got {frames.dtype} of shape {frames.shape}"
        )
    if frames.ndim == 3 and frames.shape[-1] in (3, 4):
        raise InputError(
            f"{name} has shape {frames.shape}, which looks like a colour image; pass "
            "the channel that shows the beads"
        )
    return frames.reshape(-1, *frames.shape[-2:])


def prepare(image: np.ndarray, name: str) -> BeadImage:
    try:
        return BeadImage(image, *subtract_background(image))
    except InputError as error:
        raise InputError(f"{name} shows no beads: {error}") from None


def prepare_reference(frames: np.ndarray) -> BeadImage:
    """Average relaxed frames, after aligning them with the first to whole pixels.

    Correlation is linear, so this averages their correlations with a deformed frame.
    """
    first = prepare(frames[0], "the reference image")
    if len(frames) == 1:
        return first
    total = first.raw.astype(float)
    for index, frame in enumerate(frames[1:], start=1):
        other = prepare(frame, f"frame {index} of the reference")
        back = -find_shift(first.beads, other.beads)[::-1]
        total += ndimage.shift(other.raw, back, order=0, mode="nearest")
    return prepare(total, "the reference image")
