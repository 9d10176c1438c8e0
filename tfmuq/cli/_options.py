"""Each option, declared once. None leaves the choice to the library.

A field has the name of the library's keyword, to which it is passed as it is.
"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

_gel = partial(Option, rich_help_panel="Gel")
_measuring = partial(Option, rich_help_panel="Displacement")
_inferring = partial(Option, rich_help_panel="Traction")

Reference = Annotated[
    Path,
    Argument(
        metavar="REFERENCE",
        help="Beads in the relaxed gel, as TIFF or PNG. A stack is averaged.",
    ),
]
Deformed = Annotated[
    Path,
    Argument(
        metavar="DEFORMED",
        help="Beads with the cell pulling. Every frame of a stack is analysed.",
    ),
]
DisplacementFile = Annotated[
    Path,
    Argument(
        metavar="DISPLACEMENT",
        help="A displacement.nc, or a PIV.mat (which needs --pixel-size).",
    ),
]
PixelSize = Annotated[
    float | None, Option(metavar="UM", help="Width of a pixel at the sample, in µm.")
]


@dataclass(kw_only=True)
class Output:
    out: Annotated[Path, Option(metavar="DIR", help="Folder for the results.")]
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace earlier results in that folder.")
    ] = False


@dataclass(kw_only=True)
class Analysis:
    """What measuring and inferring have in common."""

    method: Annotated[
        Literal["paper"] | None,
        Option(help="paper: Kandasamy et al. (2025).", show_default="paper"),
    ] = None
    rng: Annotated[
        int | None,
        Option(
            "--seed",
            metavar="N",
            help="The same seed gives the same result.",
            show_default="0",
        ),
    ] = None


@dataclass(kw_only=True)
class Gel:
    young: Annotated[float, _gel(metavar="PA", help="Young's modulus, in Pa, not kPa.")]
    poisson: Annotated[float, _gel(metavar="NU", help="Poisson's ratio, up to 0.5.")]
    thickness: Annotated[
        float,
        _gel(metavar="UM|inf", help="In µm, or inf if far more than a cell's width."),
    ]
    bead_depth: Annotated[
        float | None,
        _gel(
            metavar="UM",
            help="Depth of the imaged beads below the surface, in µm.",
            show_default="0",
        ),
    ] = None


@dataclass(kw_only=True)
class Measurement:
    window: Annotated[
        int | None,
        _measuring(
            metavar="PX",
            help="Side of a window. Smaller shows more detail, and needs more beads.",
            show_default="64",
        ),
    ] = None
    spacing: Annotated[
        int | None,
        _measuring(
            metavar="PX", help="Distance between windows.", show_default="window / 2"
        ),
    ] = None
    passes: Annotated[
        int | None,
        _measuring(
            metavar="N",
            help="Use more where beads move over a quarter of a window.",
            show_default="1",
        ),
    ] = None
    subpixel: Annotated[
        Literal["gaussian", "polynomial"] | None,
        _measuring(
            metavar="FIT", help="gaussian or polynomial.", show_default="gaussian"
        ),
    ] = None
    background: Annotated[
        Literal["subtract", "raw"] | None,
        _measuring(
            metavar="MODE",
            help="subtract, or raw, where a camera offset widens the error bars.",
            show_default="subtract",
        ),
    ] = None
    n_bootstrap: Annotated[
        int | None,
        _measuring(metavar="N", help="Bootstrap replicates.", show_default="50"),
    ] = None
    target_variation: Annotated[
        float | None,
        _measuring(
            metavar="CV",
            help="Stop the bootstrap once σ's coefficient of variation is this small.",
        ),
    ] = None
    resample: Annotated[
        Literal["deformed", "both"] | None,
        _measuring(
            metavar="IMAGES",
            help="Bootstrap the deformed image, or both (far slower).",
            show_default="deformed",
        ),
    ] = None


@dataclass(kw_only=True)
class Inference:
    prior: Annotated[
        Literal["laplacian", "identity", "heteroskedastic"] | None,
        _inferring(
            metavar="NAME",
            help="laplacian, identity or heteroskedastic.",
            show_default="laplacian",
        ),
    ] = None
    force_balance: Annotated[
        bool | None,
        _inferring("--force-balance", help="Assume that the forces sum to zero."),
    ] = None
    beta: Annotated[
        bool | None,
        _inferring(
            "--beta/--no-beta",
            help="Infer a model error β beyond the displacement's own error bars.",
            show_default="beta",
        ),
    ] = None
    n_chains: Annotated[
        int | None, _inferring(metavar="N", help="Markov chains.", show_default="8")
    ] = None
    max_steps: Annotated[
        int | None,
        _inferring(
            metavar="N",
            help="Chains stop when they converge, or after this many steps.",
            show_default="2000",
        ),
    ] = None
    n_draws: Annotated[
        int | None,
        _inferring(metavar="N", help="Posterior draws to store.", show_default="200"),
    ] = None
