"""A paragraph for a paper's methods section, written from the recorded settings."""

import math
from collections.abc import Iterator, Mapping
from importlib.metadata import version

from tfmuq.report._analysis import Analysis
from tfmuq.report._fitted import bead_depth
from tfmuq.results import Setting

PAPER = (
    "Kandasamy A, Yeh Y-T, Serrano R, Mercola M, del Alamo JC (2025). "
    "Uncertainty-aware traction force microscopy. PLoS Computational Biology 21(6): "
    "e1013079. doi:10.1371/journal.pcbi.1013079"
)
_PRIORS = {
    "laplacian": "a Laplacian smoothness prior",
    "identity": "an independent Gaussian prior",
    "heteroskedastic": "a Laplacian prior weighted by the local error",
}


def software() -> str:
    return f"tfmuq {version('tfmuq')}"


def references() -> list[str]:
    title = "tfmuq: traction force microscopy with error bars"
    return [PAPER, f"The tfmuq developers. {title}. Version {version('tfmuq')}."]


def methods_paragraph(analysis: Analysis) -> str:
    """Describe how the results were computed, leaving out what was not recorded."""
    settings, maps = analysis.survey.settings, analysis.survey.tops
    sentences = [
        f"Data were analysed with {software()}, which builds on uncertainty-aware "
        "traction force microscopy (Kandasamy et al., 2025)."
    ]
    if "displacement" in maps:
        sentences += _measurement(settings)
    if "traction" in maps:
        sentences += [
            *_gel(settings, analysis.survey.bead_layer),
            *_inversion(settings),
        ]
        if analysis.summary is not None:
            sentences += _readouts(settings)
    return " ".join(sentences)


def _measurement(s: Mapping[str, Setting]) -> Iterator[str]:
    if "n_references" not in s:
        window = s.get("table_window")
        kind = "" if window is None else ", as values at points"
        if window:
            kind = f", as means over windows of {window:g} µm"
        yield f"Displacements of the gel were imported from other software{kind}."
        return
    count = int(s["n_references"])
    reference = f"the mean of {count} images" if count > 1 else "an image"
    yield (
        f"Bead images ({s['pixel_size']:.4g} µm per pixel) were compared with "
        f"{reference} of the relaxed gel, and stage drift was subtracted."
    )
    windows = f"{s['window']} px windows spaced {s['spacing']} px apart"
    if s.get("displacement_method", s["method"]) == "adaptive":
        # The first release, which tracked otherwise, did not record the spacing.
        how = "cross-correlation and iterative image deformation"
        if "bead_spacing" in s:
            how = "fitting Gaussian spots and pairing them between the images"
        yield (
            f"Single beads were followed by {how}; displacement maps and their errors "
            f"are fits in {windows}."
        )
    else:
        passes = f" in {s['passes']} passes" if int(s.get("passes", 1)) > 1 else ""
        limit = "up to " if "target_variation" in s else ""
        yield (
            f"Displacements were measured by cross-correlation of {windows}{passes}, "
            f"and their errors from {limit}{s['n_bootstrap']} bootstrap replicates."
        )


def _gel(s: Mapping[str, Setting], layer: float) -> Iterator[str]:
    if "young" not in s:
        return
    thickness = float(s["thickness"])
    body = "half-space"
    if math.isfinite(thickness):
        body = f"layer, {thickness:g} µm thick and bonded to a rigid support,"
    yield (
        f"The gel was modelled as a linear elastic {body} with a Young's modulus of "
        f"{float(s['young']) / 1000:g} kPa and a Poisson's ratio of {s['poisson']:g}."
    )
    yield f"The beads lay {bead_depth(s, layer)}."


def _inversion(s: Mapping[str, Setting]) -> Iterator[str]:
    if s.get("method") == "adaptive":
        yield (
            "Tractions were inferred by Bayesian inversion with an open boundary and "
            "a prior whose smoothness and local amplitude were learnt from the "
            "data, so no regularisation parameter was chosen by hand."
        )
    elif s.get("method") == "paper":
        yield (
            "Tractions were sampled from the hierarchical Bayesian model of "
            "Kandasamy et al. (2025), "
            f"with {_PRIORS[str(s['prior'])]}"
            + (", force balance" if s.get("force_balance") else "")
            + (", a global error term" if s.get("beta") else "")
            + f" and {s['n_chains']} Markov chains."
        )
    if s.get("shared_prior"):
        yield "All frames shared the prior's hyperparameters."
    if s.get("masked"):
        dilation = float(s.get("mask_dilation", 0))
        widened = f", widened by {dilation:g} µm" if dilation else ""
        yield f"Traction was confined to the cells' outlines{widened}."
    if smoothing := float(s.get("smoothing", 0)):
        yield (
            "Maps and readouts are of the traction smoothed by a Gaussian with a "
            f"standard deviation of {smoothing:g} µm."
        )


def _readouts(s: Mapping[str, Setting]) -> Iterator[str]:
    yield "Readouts and their 95% intervals come from joint draws of the posterior."
    if young_std := float(s.get("young_std", 0)):
        yield (
            f"They include a standard deviation of {young_std / 1000:g} kPa in the "
            "Young's modulus."
        )
    elif "young_std" in s:
        yield "They take the gel's constants as exact."
