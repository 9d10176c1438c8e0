"""`measure_displacement`: what all methods do alike, for every frame of a series."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from operator import getitem
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tfmuq._backend import require_device
from tfmuq._frames import as_frames
from tfmuq._methods import configure, recorded_options
from tfmuq._runtime import Progress, Seed, no_progress, resolve_seed
from tfmuq.errors import InputError, require_positive
from tfmuq.piv._adaptive import AdaptivePiv
from tfmuq.piv._images import BeadImage, prepare_series
from tfmuq.piv._paper import PaperPiv
from tfmuq.piv._vectors import WindowMethod
from tfmuq.results import Displacement, Setting

_METHODS: dict[str, type[WindowMethod]] = {"adaptive": AdaptivePiv, "paper": PaperPiv}
_STAGE = "Measuring displacement"


def measure_displacement(
    reference: ArrayLike,
    deformed: ArrayLike,
    *,
    pixel_size: float,
    method: str = "adaptive",
    window: int | None = None,
    spacing: int | None = None,
    align: bool = True,
    ignore: ArrayLike | None = None,
    passes: int | None = None,
    subpixel: str | None = None,
    background: str | None = None,
    n_bootstrap: int | None = None,
    target_variation: float | None = None,
    resample: str | None = None,
    rng: Seed = 0,
    device: str = "cpu",
    progress: Progress = no_progress,
) -> Displacement:
    """Measure how the beads moved, with an error bar for each window.

    Parameters
    ----------
    reference : array, shape (ny, nx) or (n_references, ny, nx)
        The relaxed gel. Several frames are aligned and averaged.
    deformed : array, shape (ny, nx) or (n_frames, ny, nx)
        The loaded gel.
    pixel_size : float
        Pixel width at the sample, in µm.
    method : {"adaptive", "paper"}
        "adaptive" finds each bead and follows it by itself. "paper" is the PIV-UQ of
        Kandasamy et al. (2025); the options from `passes` to `resample` are its own.
    window : int, default 32, or 64 for "paper"
        Side of an interrogation window, in px.
    spacing : int, default half the window
        Distance between windows, in px.
    align : bool
        Search the whole image for drift first, and start the windows from there.
        Either way the drift is taken out of the result and reported.
    ignore : array, shape (ny, nx), optional
        Above zero where the reference's beads are not to be measured.
    passes : int, default 1
        Each further pass runs first, with windows twice as large, and tells the
        next how far to shift its windows.
    subpixel : {"gaussian", "polynomial"}, default "gaussian"
        The fit that places the correlation peak between pixels.
    background : {"subtract", "raw"}, default "subtract"
        With "raw", the bootstrap turns any camera offset into a larger σ.
    n_bootstrap : int, default 50
        Bootstrap replicates; their upper limit if `target_variation` is given.
    target_variation : float, optional
        Stop once σ's coefficient of variation is this small, such as 0.1.
    resample : {"deformed", "both"}, default "deformed"
        Which windows lose pixels in a replicate. "both" is far slower.
    rng : int, Generator or None
        Seed. The result does not depend on the number of threads.
    device : {"cpu", "cuda"}
        Where the work is done; "cuda" needs CuPy and an NVIDIA GPU. With either, the
        images may be NumPy or CuPy arrays, and the result holds NumPy arrays.
    progress : callable
        Called with a stage's name, the frames done and the frames in all.

    Returns
    -------
    Displacement
        In µm. A frame that cannot be measured is marked in `failure`.

    Raises
    ------
    InputError
        If a setting is impossible, the device is absent, or no frame can be measured.
    """
    frames = as_frames(deformed, "deformed")
    series = measure_series(
        reference,
        {index: partial(getitem, frames, index) for index in range(len(frames))},
        pixel_size=pixel_size,
        method=method,
        align=align,
        ignore=ignore,
        rng=rng,
        device=device,
        window=window,
        spacing=spacing,
        passes=passes,
        subpixel=subpixel,
        background=background,
        n_bootstrap=n_bootstrap,
        target_variation=target_variation,
        resample=resample,
    )
    progress(_STAGE, 0, len(frames))
    outcomes: list[Displacement | str] = []
    for outcome in series:
        outcomes.append(outcome)
        progress(_STAGE, len(outcomes), len(frames))
    return Displacement.from_outcomes(outcomes, range(len(frames)))


def measure_series(
    reference: ArrayLike,
    frames: Mapping[int, Callable[[], Any]],
    *,
    pixel_size: float,
    method: str = "adaptive",
    align: bool = True,
    ignore: ArrayLike | None = None,
    rng: Seed = 0,
    device: str = "cpu",
    **options: Any,
) -> Iterator[Displacement | str]:
    """Measure frames one at a time, in memory that does not grow with their number.

    `frames` maps each frame's number to a function that loads its image, shape
    (ny, nx). The other arguments are those of `measure_displacement`. Yields a
    `Displacement` of one frame, or the reason why that frame failed. A frame's result
    does not depend on which others are measured.
    """
    require_positive("the pixel size (µm)", pixel_size)
    piv = configure(_METHODS, method, **options)
    seed = resolve_seed(rng)
    xp = require_device(device).xp
    references = as_frames(reference, "reference")
    ignored = None if ignore is None else as_frames(ignore, "ignore").max(axis=0)
    _, height, width = references.shape
    grid = piv.grid((height, width))
    settings: dict[str, Setting] = {
        **recorded_options(piv),
        "method": method,
        "pixel_size": float(pixel_size),
        "spacing": grid.spacing,
        "image_width": width,
        "image_height": height,
        "align": int(align),
        "n_references": len(references),
        "seed": seed,
        "device": device,
    }

    images = prepare_series(references, frames.values(), ignored, xp)
    relaxed = _usable(next(images))
    measure = piv.against(relaxed, grid)
    for number, image in zip(frames, images, strict=True):
        try:
            loaded = _usable(image)
            shift = relaxed.thumbnail.shift_to(loaded.thumbnail) if align else None
            vectors = measure(loaded, shift, np.random.default_rng([seed, number]))
        except InputError as error:
            yield str(error)
        else:
            measured = vectors.calibrated(grid, pixel_size, settings)
            yield replace(measured, frame_number=np.array([number]))


def _usable(image: BeadImage | str) -> BeadImage:
    if isinstance(image, str):
        raise InputError(image)
    return image
