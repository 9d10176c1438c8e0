"""Removing what is not beads: the camera offset, haze, borders and burnt patches."""

import numba
import numpy as np

from tfmuq._backend import Array, backend_of, download, on_device
from tfmuq._kernels import Kernels
from tfmuq.errors import InputError
from tfmuq.piv._gaps import fill_from_nearest, middle_pair

_CUDA = Kernels(__file__)
_BLOCK = 16  # px; several beads wide, yet finer than haze and vignetting
_HOT = 1.5  # in the scaled image, where this is over five times the noise
_BEAD_SKIRT = 0.12  # a bead of σ 0.5 px lights its neighbours more than this
_FLAT_RUN = 16  # px; noise never repeats one extreme value this often in a line


def mark_dead_pixels(image: Array) -> Array:
    """Return a float32 copy of `image` (ny, nx) with NaN where it holds nothing.

    That is in black borders and saturated patches, whose edges would correlate as if
    nothing had moved. The copy is scaled to order one, so that no unit of intensity
    can overflow float32.
    """
    xp = backend_of(image).xp
    live = xp.array(image, np.float32, order="C")
    low, high = _live_range(live)
    scale = np.float32(1 / (high - low or 1))
    if on_device(live):
        image, live = live, xp.empty(live.shape, np.float32)
        _CUDA.blank_flat_runs(
            live.size, image, *live.shape, low, high, scale, _FLAT_RUN, live
        )
    else:
        _blank_flat_runs(live, low, high, scale)
    return live


def subtract_levels(live: Array, levels: Array, dead: float) -> Array:
    """Subtract the blocks' `levels`, interpolated, and write `dead` in place of NaN."""
    if on_device(live):
        result = backend_of(live).xp.empty(live.shape, np.float32)
        _CUDA.subtract_levels(
            live.size, live, *live.shape, levels, *levels.shape, _BLOCK, dead, result
        )
        return result
    (above, below, down), (left, right, across) = map(
        _between_blocks, live.shape, levels.shape
    )
    lines = levels[:, left] + across * (levels[:, right] - levels[:, left])
    return _subtract_rows(
        live, np.ascontiguousarray(lines), above, below, down, np.float32(dead)
    )


def mend_hot_pixels(beads: Array, live: Array) -> None:
    """Level, in both images, each bright pixel that is sharper than any bead can be.

    Such pixels belong to the camera, and would be followed as beads that never move.
    """
    if on_device(beads):
        _CUDA.mend_hot_pixels(
            beads.size, beads.copy(), *beads.shape, _HOT, _BEAD_SKIRT, beads, live
        )
    else:
        _mend_hot_pixels(beads, live)


@numba.njit(cache=True, nogil=True)
def _mend_hot_pixels(beads: np.ndarray, live: np.ndarray) -> None:
    height, width = beads.shape
    for row in range(1, height - 1):
        above, line, below = beads[row - 1], beads[row], beads[row + 1]
        for column in range(1, width - 1):
            if line[column] > _HOT:
                left, right = line[column - 1], line[column + 1]
                up, down = above[column], below[column]
                if max(left, right, up, down) < _BEAD_SKIRT * line[column]:
                    excess = line[column] - (left + right + up + down) / 4
                    line[column] -= excess
                    live[row, column] -= excess


def _live_range(image: Array) -> tuple[float, float]:
    """Return the intensities between which a flat run could be true background."""
    stride = max(1, int(np.sqrt(image.size / 20_000)))
    sample, beside = image[::stride, :-1:stride], image[::stride, 1::stride]
    varying = sample[np.isfinite(sample) & (sample != beside)]
    if varying.size < 10:
        raise InputError("it is blank")
    low, high = download(np.percentile(varying, [1, 90]))
    return float(low - 0.05 * (high - low)), float(high)


def block_levels(image: Array) -> Array:
    """Estimate the background of each block, ignoring NaN."""
    return _mended(middle_pair(_block_samples(image))[..., 1])


def block_floors(image: np.ndarray, noise: float) -> np.ndarray:
    """Do the same on the host for beads so dense that they raise a block's median.

    `noise` is a pixel's standard error.
    """
    ordered = np.sort(_block_samples(image))  # NaN go last
    count = np.count_nonzero(ordered == ordered, axis=-1, keepdims=True)
    picks = np.take_along_axis(ordered, count // [5, 2], axis=-1)
    # Noise alone puts the lowest fifth 0.84 σ below the median; the rest is a margin.
    return np.minimum(_mended(picks[..., 0]) + 1.3 * noise, _mended(picks[..., 1]))


def _block_samples(image: Array) -> Array:
    """Return a quarter of each block's pixels, shape (rows, columns, n)."""
    rows, columns = (-(-length // _BLOCK) for length in image.shape)
    sample = image[::2, ::2]
    half = _BLOCK // 2
    padding = [
        (0, rows * half - sample.shape[0]),
        (0, columns * half - sample.shape[1]),
    ]
    blocks = np.pad(sample, padding, mode="symmetric").reshape(rows, half, -1, half)
    return blocks.swapaxes(1, 2).reshape(rows, columns, -1)


def _mended(levels: Array) -> Array:
    levels = fill_from_nearest(levels, np.isnan(levels))
    # A block that one bright bead fills must not dig a hole around it.
    return backend_of(levels).ndimage.median_filter(levels, 3, mode="nearest")


@numba.njit(cache=True, nogil=True)
def _blank_flat_runs(
    image: np.ndarray, low: float, high: float, scale: np.float32
) -> None:
    """Blank infinities and runs of one value outside `low` to `high`, then scale."""
    height, width = image.shape
    dead = []
    # A long enough run covers two neighbouring probes, so only those are looked at.
    probe = _FLAT_RUN // 2
    for row in range(height):
        line = image[row]
        end = 0
        for column in range(0, width - probe, probe):
            value = line[column]
            if value == line[column + probe] and column >= end:
                start, end = _run_around(line, column)
                if end - start >= _FLAT_RUN and not low <= value <= high:
                    dead.append((row, row + 1, start, end))
    ends = np.zeros(width, np.int64)
    for row in range(0, height - probe, probe):
        for column in range(width):
            value = image[row, column]
            if value == image[row + probe, column] and row >= ends[column]:
                start, ends[column] = _run_around(image[:, column], row)
                if ends[column] - start >= _FLAT_RUN and not low <= value <= high:
                    dead.append((start, ends[column], column, column + 1))
    for top, bottom, left, right in dead:
        for row in range(top, bottom):
            for column in range(left, right):
                image[row, column] = np.nan
    flat = image.ravel()
    for index in range(flat.size):
        # An infinity times zero is NaN.
        flat[index] = flat[index] * scale + flat[index] * np.float32(0)


@numba.njit(cache=True, nogil=True)
def _run_around(line: np.ndarray, index: int) -> tuple[int, int]:
    start, end = index, index + 1
    while start > 0 and line[start - 1] == line[index]:
        start -= 1
    while end < len(line) and line[end] == line[index]:
        end += 1
    return start, end


def _between_blocks(length: int, n_blocks: int) -> tuple[np.ndarray, ...]:
    """For each pixel, the block centres before and after it and its place between."""
    position = np.clip((np.arange(length) + 1) / _BLOCK - 0.5, 0, n_blocks - 1)
    before = position.astype(np.int64)
    after = np.minimum(before + 1, n_blocks - 1)
    return before, after, (position - before).astype(np.float32)


@numba.njit(cache=True, nogil=True)
def _subtract_rows(
    image: np.ndarray,
    lines: np.ndarray,
    above: np.ndarray,
    below: np.ndarray,
    down: np.ndarray,
    dead: np.float32,
) -> np.ndarray:
    result = np.empty_like(image)
    for row in range(image.shape[0]):
        pixels, upper, lower = image[row], lines[above[row]], lines[below[row]]
        weight, target = down[row], result[row]
        for column in range(len(pixels)):
            level = upper[column] + weight * (lower[column] - upper[column])
            value = pixels[column] - level
            target[column] = value if value == value else dead
    return result
