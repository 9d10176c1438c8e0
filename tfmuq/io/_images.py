"""Bead images from TIFF and PNG files."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile

from tfmuq.errors import InputError
from tfmuq.io._files import PathLike, reading

_AXIS_NAMES = {"T": "time points", "Z": "slices"}


def read_image(path: PathLike) -> np.ndarray:
    """Read a bead image, or a series of them, from a TIFF or PNG file.

    A lone extra axis is taken as frames, even if it is labelled as slices. Colours
    and channels are accepted where they hold only one picture between them.

    Returns
    -------
    ndarray, shape (ny, nx) or (n_frames, ny, nx)
        The stored counts, in the file's number type.
    """
    path = Path(path)
    with reading(path, "a TIFF or PNG image"):
        read = _read_png if path.suffix.lower() == ".png" else _read_tiff
        return _as_frames(*read(path))


def _read_png(path: Path) -> tuple[np.ndarray, str]:
    pixels = np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))
    has_alpha = pixels.shape[-1] in (2, 4)
    return (pixels[..., :-1] if has_alpha else pixels), "YXS"


def _read_tiff(path: Path) -> tuple[np.ndarray, str]:
    """Return the pixels and a letter for each axis, as tifffile names them."""
    with _refusing_damage(), tifffile.TiffFile(path) as tiff:
        first, *others = (item for item in tiff.series if not item.keyframe.is_reduced)
        if others and (tiff.is_ome or any(s.shape != first.shape for s in others)):
            raise InputError(
                f"the file holds {len(others) + 1} separate images or stage positions; "
                "save the one to analyse as its own file"
            )
        pixels, axes = first.asarray(), first.axes
        if first.kind == "shaped" and axes == "SYX":
            axes = "IYX"  # tifffile has stored any 3 or 4 frames as colour planes
        if others:  # frames that were appended one at a time
            pixels = np.stack([pixels, *(item.asarray() for item in others)])
            axes = "I" + axes
        page = first.keyframe
    if "S" in axes and page.photometric == tifffile.PHOTOMETRIC.RGB:
        pixels = pixels.take(range(3), axis=axes.index("S"))  # without alpha
    if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE:
        pixels = _with_bright_beads(pixels)
    return pixels, axes


@contextmanager
def _refusing_damage() -> Iterator[None]:
    """Raise where tifffile would log an error and return only some of the frames."""
    problems: list[str] = []

    def intercept(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.ERROR:
            problems.append(record.getMessage())
        return record.levelno < logging.ERROR

    tifffile.logger().addFilter(intercept)
    try:
        yield
    finally:
        tifffile.logger().removeFilter(intercept)
    if problems:
        raise InputError(f"the file is damaged or was not fully copied: {problems[0]}")


def _with_bright_beads(pixels: np.ndarray) -> np.ndarray:
    """Undo "zero is white" where the counts were inverted, and not just the display.

    ImageJ sets the tag for an inverting look-up table and leaves the counts alone.
    Beads are the histogram's long tail, which tells the two cases apart.
    """
    centred = pixels - np.float32(pixels.mean())
    if np.mean(centred**3) > -0.1 * centred.std() ** 3:
        return pixels
    return -pixels if pixels.dtype.kind == "f" else ~pixels


def _as_frames(pixels: np.ndarray, axes: str) -> np.ndarray:
    for colour in "SC":
        if colour in axes:
            pixels = _only_picture(np.moveaxis(pixels, axes.index(colour), 0))
            axes = axes.replace(colour, "")
    extra = [
        f"{length} {_AXIS_NAMES.get(axis, 'planes')}"
        for axis, length in zip(axes[:-2], pixels.shape, strict=False)
        if length > 1
    ]
    if len(extra) > 1:
        raise InputError(
            f"the stack has {' by '.join(extra)}, so its frames are ambiguous; save "
            "one slice over time as its own file (in Fiji: Image > Duplicate)"
        )
    shape = (-1, *pixels.shape[-2:]) if extra else pixels.shape[-2:]
    return np.ascontiguousarray(pixels.reshape(shape))


def _only_picture(channels: np.ndarray) -> np.ndarray:
    """Return the picture that the channels which are not blank all show."""
    first, *others = [c for c in channels if c.min() != c.max()] or channels[:1]
    if not all(np.array_equal(first, other) for other in others):
        raise InputError(
            f"the image has {len(channels)} channels or colours that differ; save the "
            "bead channel as its own file (in Fiji: Image > Color > Split Channels)"
        )
    return first
