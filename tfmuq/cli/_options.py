"""Each option, declared once. None leaves the choice to the library.

A field has the name of the library's keyword, to which its value is passed.
"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

_gel = partial(Option, rich_help_panel="Gel")
_measuring = partial(Option, rich_help_panel="Displacement")
_inferring = partial(Option, rich_help_panel="Traction")
_paper = partial(Option, rich_help_panel="Only with --method paper")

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
        Literal["adaptive", "paper"] | None,
        Option(
            help="adaptive is the more accurate; paper is Kandasamy et al. (2025).",
            show_default="adaptive",
        ),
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
            show_default="32, or 64 for paper",
        ),
    ] = None
    spacing: Annotated[
        int | None,
        _measuring(
            metavar="PX", help="Distance between windows.", show_default="window / 2"
        ),
    ] = None
    align: Annotated[
        bool | None,
        _measuring(
            "--align/--no-align",
            help="Search the whole image for drift before looking in windows.",
            show_default="align",
        ),
    ] = None
    passes: Annotated[
        int | None,
        _paper(
            metavar="N",
            help="Use more where beads move over a quarter of a window.",
            show_default="1",
        ),
    ] = None
    subpixel: Annotated[
        Literal["gaussian", "polynomial"] | None,
        _paper(metavar="FIT", help="gaussian or polynomial.", show_default="gaussian"),
    ] = None
    background: Annotated[
        Literal["subtract", "raw"] | None,
        _paper(
            metavar="MODE",
            help="subtract, or raw, where a camera offset widens the error bars.",
            show_default="subtract",
        ),
    ] = None
    n_bootstrap: Annotated[
        int | None,
        _paper(metavar="N", help="Bootstrap replicates.", show_default="50"),
    ] = None
    target_variation: Annotated[
        float | None,
        _paper(
            metavar="CV",
            help="Stop the bootstrap once σ's coefficient of variation is this small.",
        ),
    ] = None
    resample: Annotated[
        Literal["deformed", "both"] | None,
        _paper(
            metavar="IMAGES",
            help="Bootstrap the deformed image, or both (far slower).",
            show_default="deformed",
        ),
    ] = None


@dataclass(kw_only=True)
class Inference:
    mask: Annotated[
        Path | None,
        _inferring(
            metavar="FILE",
            help="Image above zero on the cells; elsewhere there is no traction.",
        ),
    ] = None
    prior: Annotated[
        Literal["laplacian", "identity", "heteroskedastic"] | None,
        _paper(
            metavar="NAME",
            help="laplacian, identity or heteroskedastic.",
            show_default="laplacian",
        ),
    ] = None
    force_balance: Annotated[
        bool | None,
        _paper("--force-balance", help="Assume that the forces sum to zero."),
    ] = None
    beta: Annotated[
        bool | None,
        _paper(
            "--beta/--no-beta",
            help="Infer a model error β beyond the displacement's own error bars.",
            show_default="beta",
        ),
    ] = None
    n_chains: Annotated[
        int | None, _paper(metavar="N", help="Markov chains.", show_default="8")
    ] = None
    max_steps: Annotated[
        int | None,
        _paper(
            metavar="N",
            help="Chains stop when they converge, or after this many steps.",
            show_default="2000",
        ),
    ] = None
    n_draws: Annotated[
        int | None,
        _inferring(
            metavar="N",
            help="Posterior draws to store.",
            show_default="96, or 200 for paper",
        ),
    ] = None
