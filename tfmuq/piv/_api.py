"""`measure_displacement`: what all methods do alike, for every frame of a series."""

import numpy as np
from numpy.typing import ArrayLike

from tfmuq._methods import configure, recorded_options
from tfmuq._runtime import Progress, Seed, no_progress, resolve_seed
from tfmuq.errors import InputError, require_positive
from tfmuq.piv._adaptive import AdaptivePiv
from tfmuq.piv._images import BeadImage, as_frames, prepare_series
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
    passes: int | None = None,
    subpixel: str | None = None,
    background: str | None = None,
    n_bootstrap: int | None = None,
    target_variation: float | None = None,
    resample: str | None = None,
    rng: Seed = 0,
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
        "adaptive" deforms the image and follows each bead. "paper" is the PIV-UQ of
        Kandasamy et al. (2025); the options from `passes` to `resample` are its own.
    window : int, default 32, or 64 for "paper"
        Side of an interrogation window, in px.
    spacing : int, default half the window
        Distance between windows, in px.
    align : bool
        Search the whole image for drift first, and start the windows from there.
        Either way the drift is taken out of the result and reported.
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
    progress : callable
        Called with a stage's name, the frames done and the frames in all.

    Returns
    -------
    Displacement
        In µm. A frame that cannot be measured is marked in `failure`.

    Raises
    ------
    InputError
        If a setting is impossible, or no frame can be measured.
    """
    require_positive("the pixel size (µm)", pixel_size)
    piv = configure(
        _METHODS,
        method,
        window=window,
        spacing=spacing,
        passes=passes,
        subpixel=subpixel,
        background=background,
        n_bootstrap=n_bootstrap,
        target_variation=target_variation,
        resample=resample,
    )
    seed = resolve_seed(rng)
    references, frames = (
        as_frames(reference, "reference"),
        as_frames(deformed, "deformed"),
    )
    if references.shape[1:] != frames.shape[1:]:
        first, second = (
            f"{one.shape[2]}×{one.shape[1]}" for one in (references, frames)
        )
        raise InputError(
            f"the images differ in size: the reference is {first} px and the deformed "
            f"image {second} px"
        )
    grid = piv.grid(frames.shape[1:])
    settings: dict[str, Setting] = {
        **recorded_options(piv),
        "method": method,
        "pixel_size": float(pixel_size),
        "spacing": grid.spacing,
        "image_width": frames.shape[2],
        "image_height": frames.shape[1],
        "align": int(align),
        "n_references": len(references),
        "seed": seed,
    }

    progress(_STAGE, 0, len(frames))
    images = prepare_series(references, frames)
    relaxed = _usable(next(images))
    measure = piv.against(relaxed, grid)
    outcomes: list[Displacement | str] = []
    for index, image in enumerate(images):
        try:
            loaded = _usable(image)
            shift = bool(align) * relaxed.thumbnail.shift_to(loaded.thumbnail)
            vectors = measure(loaded, shift, np.random.default_rng([seed, index]))
            outcomes.append(vectors.calibrated(grid, pixel_size, settings))
        except InputError as error:
            outcomes.append(str(error))
        progress(_STAGE, index + 1, len(frames))
    return Displacement.from_outcomes(outcomes)


def _usable(image: BeadImage | str) -> BeadImage:
    if isinstance(image, str):
        raise InputError(image)
    return image
