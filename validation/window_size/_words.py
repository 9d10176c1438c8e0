"""A plan in plain sentences."""

import numpy as np

from validation.window_size._lab import FWHM, Lab
from validation.window_size._limits import Limit
from validation.window_size._plan import LINEAR, NOTABLE, Plan, works
from validation.window_size._trial import CLEAR, MOST, Trial

DEFINITION = (
    f"A feature is detected if its traction stands {CLEAR:g} error bars above its "
    f"surroundings. A limit is where {MOST:.0%} of equal features are."
)


def plain(value: float, digits: int = 2) -> str:
    """Round to significant digits, with no exponent."""
    return np.format_float_positional(value, digits, fractional=False, trim="-")


def percent(share: float) -> str:
    return f"{plain(100 * share)}%"


def describe(lab: Lab) -> str:
    beads, gel = lab.imaging, lab.gel
    width = plain(FWHM * beads.bead_sigma * lab.pixel_size)
    thickness = "thick" if gel.thickness == np.inf else f"{gel.thickness:g} µm thick"
    return (
        f"Pixels of {lab.pixel_size:.4g} µm; {plain(lab.beads_per_100_um2)} beads per "
        f"100 µm², which look {width} µm wide "
        f"and {plain(10 ** (beads.snr / 20))} times as high as the noise "
        f"({round(beads.snr)} dB). A gel of {plain(gel.young, 5)} Pa, {thickness}, "
        f"with ν = {gel.poisson:g}. Features {lab.feature:g} µm wide that pull with "
        f"{plain(lab.traction, 5)} Pa. The {lab.method} method."
    )


def sentences(plan: Plan) -> dict[str, str]:
    """Return the plan's findings, each under its label."""
    traction, feature = plan.limits
    return {
        "Window": _recommendation(plan) if plan.window else _obstacle(plan),
        "Deformation": _deformation(plan),
        "Least traction": _limit(traction, plan.window),
        "Least feature": _limit(feature, plan.window),
        "Detection": DEFINITION,
        "What helps": _remedies(plan),
    }


def _amount(name: str, trial: Trial) -> str:
    lab = trial.lab
    return {
        "more beads": f"{plain(lab.beads_per_100_um2)} per 100 µm²",
        "more light": "4 times as much",
        "a softer gel": f"{plain(lab.gel.young, 3)} Pa",
    }[name]


def _recommendation(plan: Plan) -> str:
    best, pixel_size = plan.best, plan.lab.pixel_size
    text = (
        f"Use {best.window} px ({plain(best.window * pixel_size)} µm). The traction "
        f"map is then {percent(best.error)} off (RMS), and peaks reach "
        f"{best.peak:.0%} of their true height."
    )
    if not np.isnan(best.resolution):
        text += f" The resolution is {plain(best.resolution)} µm."
    if not np.isnan(sigma := plan.best_sigma):
        nm = plain(1000 * sigma * pixel_size)
        text += f" The displacement's σ is {plain(sigma)} px ({nm} nm)."
    if len(plan.trials) == 1:
        return f"{text} The traction does not depend on the window."
    near = [
        str(trial.window)
        for trial in plan.trials
        if trial is not best
        and works(trial)
        and trial.error <= (1 + NOTABLE) * best.error
    ]
    return text + f" About as good: {', '.join(near)} px." * bool(near)


def _obstacle(plan: Plan) -> str:
    best, cell = plan.best, plan.cell
    if plan.sigma.loc[plan.lab.imaging.snr].isna().all():
        reason = "the beads are too few or too faint to be matched between two images"
    elif cell.strain > LINEAR or (best.failure and cell.travel > plan.lab.pixel_size):
        reason = "the gel deforms too much for the beads to be followed"
    elif best.failure:
        reason = best.failure
    elif not best.detected:
        fault = "too weak to stand out from the noise"
        if plan.limits[0].value is None:
            fault = "too small for these images, at any traction in the linear range"
        reason = (
            f"the features are {fault}. The clearest window detects {best.n_detected} "
            f"of {len(best.scores)}"
        )
    else:
        reason = (
            "the features are finer than the method resolves with these beads. They "
            f"are detected, but the map is {percent(best.error)} off"
        )
    first, *others = cell.windows
    tried = f" from {first} to {others[-1]} px" if others else ""
    return f"No window{tried} works: {reason}."


def _deformation(plan: Plan) -> str:
    cell, lab = plan.cell, plan.lab
    text = (
        f"Beads move by up to {plain(cell.travel)} µm "
        f"({plain(cell.travel / lab.pixel_size)} px), and the gel strains by up to "
        f"{percent(cell.strain)}."
    )
    if cell.strain > LINEAR:
        text += (
            f" Beyond {LINEAR:.0%} a real gel is not linear, so tractions will be less "
            "accurate than these simulations say; use a gel of at least "
            f"{plain(lab.gel.young * cell.strain / LINEAR, 3)} Pa."
        )
    if cell.lab.feature < lab.feature:
        text += (
            f" All figures are for features of {plain(cell.lab.feature)} µm, the "
            "widest that are simulated. Wider ones are easier to detect, but move the "
            "beads further."
        )
    return text


def _limit(limit: Limit, window: int | None) -> str:
    first = limit.search[0].lab
    unit, given = "Pa", f"in features {plain(first.feature)} µm wide"
    if limit.quantity == "feature":
        unit, given = "µm", f"at {plain(first.traction, 5)} Pa"
    if limit.value is None:
        most = plain(max(map(limit.value_in, limit.search)))
        return f"None up to {most} {unit} is detected {given}."
    at, below = limit.checks
    given += f", with {at.window} px windows" * (at.window != window)
    bound = " or less" * all(trial.detected for trial in limit.search)
    return (
        f"{plain(limit.value)} {unit}{bound}, {given}. On new images, {at.n_detected} "
        f"of {len(at.scores)} features were detected there, and {below.n_detected} "
        f"of {len(below.scores)} at {plain(limit.value_in(below))} {unit}."
    )


def _remedies(plan: Plan) -> str:
    ranked = sorted(plan.remedies.items(), key=lambda item: -plan.gain(item[1]))
    helpful = [name for name, t in ranked if works(t) and plan.gain(t) >= NOTABLE]
    if helpful:
        parts = [f"The largest gain is from {helpful[0]}."]
    else:
        parts = ["No one change " + ("helps much." if plan.window else "is enough.")]
    if plan.window or any(map(works, plan.remedies.values())):
        parts += [
            f"With {name} ({_amount(name, trial)}) {_effect(plan, trial)}."
            for name, trial in ranked
        ]
    else:
        tried = (f"{name} ({_amount(name, trial)})" for name, trial in ranked)
        parts.append(f"Tried: {'; '.join(tried)}.")
    if "a softer gel" not in plan.remedies:
        parts.append(
            f"A softer gel would strain by over {LINEAR:.0%}, and not be linear."
        )
    return " ".join(parts)


def _effect(plan: Plan, trial: Trial) -> str:
    if trial.failure:
        return "the beads cannot be followed"
    if not works(trial):
        return "no window works" if plan.window else "there is still no usable map"
    window = f", at {trial.window} px" * (trial.window != plan.window)
    return f"the error is {percent(trial.error)}{window}"
