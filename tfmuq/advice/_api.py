"""`advise`: measure and invert one pair of images in several windows, and pick one."""

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tfmuq._backend import download
from tfmuq._frames import as_frames, require_same_size
from tfmuq._runtime import Progress, Seed, no_progress, resolve_seed
from tfmuq.advice._pair import Pair
from tfmuq.advice._quick import MOST_VECTORS, Choice, choose
from tfmuq.advice._table import Advice
from tfmuq.advice._trials import Trials
from tfmuq.elasticity import Substrate
from tfmuq.errors import InputError, require_count, require_positive
from tfmuq.inference import infer_traction
from tfmuq.piv import measure_displacement
from tfmuq.quality import image_statistics

# The chains start at the posterior's peak, so 32 draws already rank the windows.
SHORT_CHAINS = {"n_chains": 4, "max_steps": 8, "n_draws": 32}
_CHEAP_VECTORS = 64  # a side
_PRICE = 0.1  # exponent; twice as many vectors a side must lower the error by 7%
_LIKE_ERRORS = 1.03


def advise(
    reference: ArrayLike,
    deformed: ArrayLike,
    *,
    pixel_size: float,
    substrate: Substrate | None = None,
    method: str = "adaptive",
    windows: Sequence[int] | None = None,
    target_sigma: float | None = None,
    mask: ArrayLike | None = None,
    ignore: ArrayLike | None = None,
    rng: Seed = 0,
    device: str = "cpu",
    progress: Progress = no_progress,
    **options: Any,
) -> Advice:
    """Try several windows on one pair of images, and recommend one.

    The adaptive method's traction does not depend on the window, so only the
    recommended one is inverted.

    Parameters
    ----------
    reference : array, shape (ny, nx) or (n_references, ny, nx)
    deformed : array, shape (ny, nx)
        Of a series, take the frame in which the cell pulls hardest.
    pixel_size : float
        In µm.
    substrate : Substrate, optional
        With it, the paper's method gets the window of least estimated traction error.
        Without it nothing is inverted, and the advice is `choose_window`'s.
    windows : sequence of int, optional
        The candidates in px; by default a few around `choose_window`'s, of which
        those that are plainly too small are measured but not inverted.
    target_sigma : float, optional
        Recommend the smallest window whose median σ (µm) is at most this instead.
    method, mask, ignore, rng, device, progress, **options
        As for `measure_displacement` and `infer_traction`.

    Returns
    -------
    Advice
        Its `window` is None if the images have no beads, do not match, or cannot reach
        `target_sigma`.

    Raises
    ------
    InputError
        If a setting is impossible.
    """
    require_positive("the pixel size (µm)", pixel_size)
    if target_sigma is not None:
        require_positive("the target σ (µm)", target_sigma)
    if windows is not None:
        require_count("the number of windows", len(windows), 1)
        for window in windows:
            require_count("each window (px)", window, 8)
        windows = sorted(set(map(int, windows)))
    measuring, inferring = _split(options)
    seed = resolve_seed(rng)
    pair = Pair(
        references=as_frames(reference, "reference"),
        frames=as_frames(deformed, "deformed"),
        method=method,
        ignore=ignore,
        device=device,
        options=measuring | {"pixel_size": pixel_size, "rng": seed},
    )
    if len(pair.frames) > 1:
        raise InputError(
            f"advice is for one deformed frame, got {len(pair.frames)}; pass the one "
            "in which the cell pulls hardest"
        )
    if ignore is not None:
        areas = as_frames(ignore, "ignore")
        require_same_size(pair.references, areas, "the mask of ignored areas")
    if method == "paper" and not inferring.keys() & SHORT_CHAINS:
        inferring |= SHORT_CHAINS
    inferring |= {"mask": mask, "rng": seed}
    trials = Trials(pair, substrate, inferring, target_sigma, progress, windows is None)

    try:
        _require_beads(pair)
        lead = None if target_sigma else choose(pair)
    except InputError as error:
        for window in windows or [pair.usual]:
            trials.rows[window]["failure"] = str(error)
        return trials.advice(None, f"There is no advice, as {error}.")
    if lead is None:
        return _for_precision(trials, windows or pair.ladder)
    return _for_accuracy(trials, windows or _around(pair, lead.window), lead)


def _for_accuracy(trials: Trials, windows: Sequence[int], quick: Choice) -> Advice:
    trials.measure(windows)
    if not trials.displacements:
        return trials.unmeasured()
    pair = trials.pair
    # Between two that are as near, the larger is the safer.
    lead = min(trials.displacements, key=lambda w: abs(np.log(w / quick.window / 1.01)))
    errors = trials.invert(lead)
    if not errors or pair.method != "paper":
        nearest = (
            f"{lead} px is the candidate nearest to {quick.window} px, which suits"
        )
        reason = quick.reason if lead == quick.window else f"{nearest} these images."
        return trials.advice(lead, reason)

    cost = {
        window: error * max(pair.vectors_a_side(window) / _CHEAP_VECTORS, 1) ** _PRICE
        for window, error in errors.items()
    }
    best = min(cost, key=cost.__getitem__)
    best = lead if cost[lead] <= _LIKE_ERRORS * cost[best] else best
    return trials.advice(best, _explain(best, errors, trials.rows[best]))


def _explain(best: int, errors: dict[int, float], row: dict) -> str:
    if np.isnan(row["resolution_um"]):
        return f"No traction stands out from the noise, so {best} px is as good as any."
    resolves = f"A {best} px window resolves {row['resolution_um']:.2g} µm"
    others = [window for window in errors if window != best]
    if not others:
        return f"{resolves}, and is the only candidate that could be inverted."
    rival = min(others, key=errors.__getitem__)
    if errors[rival] > _LIKE_ERRORS * errors[best]:
        return (
            f"{resolves} and has the least estimated traction error, "
            f"{1 - errors[best] / errors[rival]:.0%} below that of {rival} px."
        )
    return f"{resolves}, and no other lowers the traction error by enough to matter."


def _for_precision(trials: Trials, windows: Sequence[int]) -> Advice:
    trials.measure(windows)
    if not trials.displacements:
        return trials.unmeasured()
    best, target = trials.precise(), f"the target of {trials.target_sigma:.3g} µm"
    if best is None:
        return trials.advice(None, f"No window reaches {target}: {_limit(trials)}.")
    trials.invert(best)
    sigma = trials.rows[best]["sigma_um"]
    reason = f"is the smallest candidate that reaches {target}, with σ = {sigma:.3g} µm"
    return trials.advice(best, f"A {best} px window {reason}.")


def _limit(trials: Trials) -> str:
    """Say what keeps the most precise window from the target."""
    best = min(trials.displacements, key=lambda window: trials.rows[window]["sigma_um"])
    row = trials.rows[best]
    found = f"the least σ is {row['sigma_um']:.3g} µm, at {best} px"
    if row["sigma_um"] <= trials.target_sigma:
        return f"{found}, but {row['bad_fraction']:.0%} of those windows are bad"
    if best < max(trials.displacements):
        return f"{found}, as the gel deforms within larger ones"
    image = image_statistics(download(trials.pair.references[0]))
    return (
        f"{found}, the largest candidate, and is limited by the beads' number "
        f"({image.density:.2g} per px²) and the image's noise (SNR {image.snr:z.0f} dB)"
    )


def _around(pair: Pair, lead: int) -> list[int]:
    """The default candidates."""
    near = [w for w in pair.ladder if lead / 2 < w <= 2 * lead]
    if pair.method == "paper":
        near = [w for w in near if pair.vectors_a_side(w) <= MOST_VECTORS]
    return sorted({*near, lead, pair.usual})


def _require_beads(pair: Pair) -> None:
    for name, images in ("reference", pair.references), ("deformed", pair.frames):
        if why := image_statistics(download(images[0])).why_no_beads:
            raise InputError(f"the {name} image shows no beads: {why}")


def _split(options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Sort the options that are given into the measurement's and the inversion's."""
    measuring, inferring = (
        {k: v for k, v in options.items() if k in known and v is not None}
        for step in (measure_displacement, infer_traction)
        for known in [inspect.signature(step).parameters]
    )
    given = {name for name, value in options.items() if value is not None}
    if unknown := given - measuring.keys() - inferring.keys():
        raise InputError(
            f"{min(unknown)} is no option of measure_displacement or infer_traction"
        )
    return measuring, inferring
