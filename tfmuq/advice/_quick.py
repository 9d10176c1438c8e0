"""`choose_window`: a window with no inversion, in a fraction of a run."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from operator import getitem
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tfmuq._backend import download, require_device
from tfmuq._frames import as_frames
from tfmuq.advice._beads import Beads
from tfmuq.advice._pair import Pair, cause, quietly
from tfmuq.advice._survey import Survey, correlate_windows
from tfmuq.errors import InputError
from tfmuq.inference._api import pilot_frames
from tfmuq.piv import measure_displacement
from tfmuq.piv._images import prepare_series
from tfmuq.quality import image_statistics
from tfmuq.results import Displacement

_LEAST_BEADS = 3  # in an adaptive window, on average; one in 20 is then empty
# The paper's method. These are fitted to scenes of known traction.
_TILE_SIDES = 256, 448  # px
_WINDOW_PER_ROOT_FEATURE = 6.1  # √px
_WINDOW_PER_REACH = 2.5
MOST_VECTORS = 130  # a side; the sampler's time grows faster than their number
_VECTORS_PER_MOTION = 450  # a side, per px; weaker detail is lost to the prior anyway
_MORE_BAD = 0.2  # share of the windows, beyond those that the survey lost
_DOUBTFUL = 0.1  # share of the windows


class Choice(NamedTuple):
    window: int
    reason: str


def choose_window(
    reference: ArrayLike,
    deformed: ArrayLike,
    *,
    method: str = "adaptive",
    ignore: ArrayLike | None = None,
    device: str = "cpu",
    **options: Any,
) -> tuple[int, str]:
    """Choose a window quickly, with no inversion and nothing random.

    The adaptive method's window shapes only the displacement map. It is chosen from the
    reference's bead density, and nothing is measured.

    Parameters
    ----------
    reference : array, shape (ny, nx) or (n_references, ny, nx)
    deformed : array, shape (ny, nx) or (n_frames, ny, nx)
        Of up to five frames spread over a series, the most deformed one decides.
    method, ignore, device, **options
        As for `measure_displacement`.

    Returns
    -------
    window : int
        In px.
    reason : str
        One sentence.

    Raises
    ------
    InputError
        If a setting is impossible, or no window of the paper's method can measure any
        of those frames.
    """
    frames = as_frames(deformed, "deformed")
    pair = Pair(
        references=as_frames(reference, "reference"),
        frames=frames[pilot_frames(range(len(frames)))],
        method=method,
        ignore=ignore,
        device=device,
        options={name: value for name, value in options.items() if value is not None},
    )
    window, reason = choose(pair)
    return window, reason


def choose(pair: Pair) -> Choice:
    if pair.method != "paper":
        return _for_adaptive(pair)
    survey = _busiest_survey(pair)
    return (survey and _for_paper(pair, survey)) or _by_trial(pair)


def window_for_density(density: float, windows: Sequence[int]) -> int:
    """The first of `windows` with enough beads at `density` (1/px²), or the last."""
    return next((w for w in windows if density * w**2 >= _LEAST_BEADS), windows[-1])


def _for_adaptive(pair: Pair) -> Choice:
    density, window = image_statistics(download(pair.references[0])).density, pair.usual
    if density:
        window = window_for_density(density, [w for w in pair.ladder if w >= window])
    why = "is the usual size" if window == pair.usual else "suits such sparse beads"
    return Choice(
        window, f"A {window} px window {why}; the traction does not depend on it."
    )


def _busiest_survey(pair: Pair) -> Survey | None:
    ignore = None if pair.ignore is None else as_frames(pair.ignore, "ignore").max(0)
    loaders = [partial(getitem, pair.frames, i) for i in range(len(pair.frames))]
    xp = require_device(pair.device).xp
    images = prepare_series(pair.references, loaders, ignore, xp)
    reference, best = next(images), None
    if isinstance(reference, str):
        raise InputError(reference)
    for image in images:
        if not isinstance(image, str):
            with suppress(InputError):
                align = bool(pair.options.get("align", True))
                survey = Survey.of(reference, image, align=align)
                best = survey if best is None or survey.motion > best.motion else best
    return best


def _follow_tile(pair: Pair, survey: Survey) -> Displacement | None:
    """Follow the beads where the gel is most deformed, in px."""
    side = np.clip(np.sqrt(np.prod(pair.shape)) / 2, *_TILE_SIDES)
    tiles = survey.busiest_tiles(int(side))
    window = min(survey.grid.size, min(tiles[0].shape)) // 2
    with suppress(InputError), quietly():
        return measure_displacement(
            *tiles, pixel_size=1.0, window=window, device=pair.device
        )
    return None


def _for_paper(pair: Pair, survey: Survey) -> Choice | None:
    """Take the smallest window that the detail needs and the correlation can bear."""
    reach, feature = survey.reach, np.nan
    affordable = min(MOST_VECTORS, _VECTORS_PER_MOTION * survey.motion)
    finer = [w for w in pair.ladder if pair.vectors_a_side(w) <= affordable]
    smallest = min(pair.usual, *finer) if finer else pair.usual
    if smallest < pair.usual and (tile := _follow_tile(pair, survey)):
        beads = Beads.of(tile)
        reach, feature = max(reach, beads.reach), beads.feature_size()

    if np.isnan(feature):
        wanted, why = pair.usual, "is the usual size, and a smaller one would not pay"
    else:
        wanted = min(_WINDOW_PER_ROOT_FEATURE * np.sqrt(feature), pair.usual)
        why = (
            f"suits the deformation, whose features are about {2 * feature:.0f} px wide"
        )
        if smallest > _at_least(pair, wanted):
            wanted, why = smallest, "is as small as is worth the time on this image"
    passes = pair.options.get("passes", 1)
    needed = _WINDOW_PER_REACH * reach / 2 ** (passes - 1)
    if needed > _at_least(pair, wanted):
        wanted, why = needed, f"is needed to follow beads that move {reach:.0f} px"

    form = "raw" if pair.options.get("background") == "raw" else "beads"
    images = getattr(survey.reference, form), getattr(survey.deformed, form)
    lost = np.isnan(survey.shifts).mean()
    for window in pair.ladder[pair.ladder.index(_at_least(pair, wanted)) :]:
        with suppress(InputError):
            _, shifts = correlate_windows(*images, survey.shift, window, passes)
            if (bad := np.isnan(shifts).mean()) <= lost + _MORE_BAD:
                if window > pair.usual or (window == pair.usual and bad > _DOUBTFUL):
                    pair.measure(window)  # the bootstrap may yet refuse a poor match
                return Choice(window, f"A {window} px window {why}.")
        why = "is the smallest in which the beads match reliably"
    return None


def _by_trial(pair: Pair) -> Choice:
    """Measure a hard pair in earnest, from the usual window up and then down."""
    usual, errors = pair.usual, []
    bad: dict[int, float] = {}
    for window in sorted(pair.fitting, key=lambda w: (w < usual, abs(w - usual))):
        if bad and (window < usual or window > pair.ladder[-1]):
            break
        try:
            u = pair.measure(window)
        except InputError as error:
            errors.append(str(error))
            continue
        bad[window] = 1 - u.valid[u.failure == ""].mean()
        if bad[window] <= _MORE_BAD:
            break
    if not bad:
        raise InputError(
            f"no window from {pair.fitting[0]} to {pair.fitting[-1]} px can measure "
            f"these images ({cause(errors[0])}); check that both show the same beads "
            "in focus"
        )
    window = min(bad, key=bad.__getitem__)
    why = "is the nearest to the usual size that measures these difficult images"
    return Choice(window, f"A {window} px window {why}.")


def _at_least(pair: Pair, size: float) -> int:
    """The smallest window of the ladder that reaches `size`, or else its largest."""
    return next((w for w in pair.ladder if w >= size), pair.ladder[-1])
