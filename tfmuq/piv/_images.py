"""Checking the images that a user passes, and readying them for correlation."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from types import ModuleType

import numpy as np
from numpy.typing import ArrayLike

from tfmuq._backend import Array, backend_of, download, on_device, upload
from tfmuq._frames import as_frames, require_same_size
from tfmuq._rigid import fit_rigid_motion
from tfmuq._runtime import thread_map
from tfmuq.errors import InputError
from tfmuq.piv._background import (
    block_levels,
    mark_dead_pixels,
    mend_hot_pixels,
    subtract_levels,
)
from tfmuq.piv._correlation import SUBPIXEL_FITS, WindowPairs
from tfmuq.piv._drift import Thumbnail
from tfmuq.piv._neighbours import is_stray
from tfmuq.piv._windows import WindowGrid

_LEAST_BEND, _BEND_OVER_NOISE = 0.25, 6  # px, and times the usual window's noise


@dataclass(frozen=True, eq=False)
class BeadImage:
    """One image, and the float32 forms of it that the methods work on.

    `live` is scaled to order one and has NaN where it holds nothing; `levels` is its
    background, block by block; `beads` is the rest, with zero for NaN.
    """

    live: Array
    levels: Array
    beads: Array
    thumbnail: Thumbnail

    @cached_property
    def voting(self) -> Array:
        """The beads' square root, so that dust cannot outvote them in a correlation."""
        return np.sqrt(np.maximum(self.beads, 0))

    @cached_property
    def raw(self) -> Array:
        """The image with its background left in."""
        return np.where(np.isnan(self.live), np.median(self.levels), self.live)


def prepare(image: Array, name: str) -> BeadImage:
    try:
        live = mark_dead_pixels(image)
    except InputError as error:
        raise InputError(f"{name} shows no beads: {error}") from None
    levels = block_levels(live)
    beads = subtract_levels(live, levels, 0)
    mend_hot_pixels(beads, live)
    return BeadImage(live, levels, beads, Thumbnail.of(beads))


def _prepare_reference(frames: Iterator[Array]) -> BeadImage:
    """Average relaxed frames, after aligning them with the first to whole pixels.

    Correlation is linear, so this averages their correlations with a deformed frame.
    """
    first = prepare(next(frames), "the reference image")
    ndimage, total = backend_of(first.live).ndimage, None
    for index, frame in enumerate(frames, start=1):
        other = prepare(frame, f"frame {index} of the reference")
        shift = first.thumbnail.shift_to(other.thumbnail)
        if not _is_shifted_copy(first, other, shift):
            raise InputError(
                f"frames 0 and {index} of the reference differ by more than a shift; "
                "every reference frame must show the same relaxed gel, so choose "
                "those that do (--reference-frames)"
            )
        total = first.live.astype(float) if total is None else total
        back = (-shift[::-1]).tolist()
        total += ndimage.shift(other.live, back, order=0, mode="nearest")
    return first if total is None else prepare(total, "the reference image")


def _is_shifted_copy(first: BeadImage, other: BeadImage, shift: np.ndarray) -> bool:
    size = min(64, min(first.live.shape) // 2)
    grid = WindowGrid.covering(first.live.shape, size, size // 2)
    offset = shift[:, None] + 0 * grid.corners
    # Alternate rows give two measurements, whose difference is noise whatever moved.
    odd = upload((np.arange(len(other.voting)) % 2).astype(np.float32), other.voting)
    one, two = (
        download(
            WindowPairs(
                first.voting, other.voting * rows[:, None], grid, offset
            ).shifts(SUBPIXEL_FITS["gaussian"])
        )
        for rows in (odd, 1 - odd)
    )
    shifts, noise = (one + two) / 2, np.hypot(*(one - two)) / 2
    # False peaks scatter, whereas a cell moves neighbouring windows alike.
    found = ~is_stray(shifts, 0.5) & (noise < 1)
    if found.mean() <= 0.3:
        return False
    drift, turn = fit_rigid_motion(shifts, found, grid.x, grid.y)
    x, y = np.meshgrid(grid.x - grid.x.mean(), grid.y - grid.y.mean())
    bent = np.hypot(shifts[0] - drift[0] + turn * y, shifts[1] - drift[1] - turn * x)
    # A slight turn only blurs the average, but a bend would be taken for traction.
    moved = np.hypot(*(shifts - shift[:, None, None])) > 1.5
    moved |= bent > max(_LEAST_BEND, _BEND_OVER_NOISE * np.median(noise[found]))
    return bool(np.sum(found & moved) <= 0.002 * found.size + 1)


def prepare_series(
    references: Array,
    frames: Iterable[Callable[[], ArrayLike]],
    ignore: Array | None = None,
    xp: ModuleType = np,
) -> Iterator[BeadImage | str]:
    """Yield the reference and then each frame, or why it cannot be used.

    Each of `frames` loads one image. They are made two at a time, so that memory does
    not grow with the series. The reference loses the pixels that `ignore` marks.
    Each image is moved to the array module `xp` once, when its turn comes.
    """

    def loaded(load: Callable[[], ArrayLike]) -> BeadImage:
        image = as_frames(load(), "deformed")[0]
        require_same_size(references, image, "the deformed image")
        return prepare(_moved(image, xp), "the deformed image")

    def attempt(job: Callable[[], BeadImage]) -> BeadImage | str:
        try:
            return job()
        except InputError as error:
            return str(error)

    relaxed: Iterator[Array] = (_moved(frame, xp) for frame in references)
    if ignore is not None:
        require_same_size(references, ignore, "the mask of ignored areas")
        ignored = _moved(ignore > 0, xp)
        relaxed = (np.where(ignored, np.float32(np.nan), frame) for frame in relaxed)
    jobs = [partial(_prepare_reference, relaxed)]
    jobs += [partial(loaded, load) for load in frames]
    for start in range(0, len(jobs), 2):
        yield from thread_map(attempt, jobs[start : start + 2], like=xp.empty(0))


def _moved(image: Array, xp: ModuleType) -> Array:
    """Return `image` as an array of `xp`, in its own dtype if that can be had."""
    if xp is np:
        return download(image)
    if not on_device(image):
        # A GPU has neither another byte order nor long doubles.
        dtype = image.dtype.newbyteorder("=") if image.itemsize <= 8 else np.float64
        image = np.ascontiguousarray(image, dtype)
    return xp.asarray(image)
