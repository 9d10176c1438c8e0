"""Each option, declared once. None leaves the choice to the library.

A field's name is the option's, the key in a settings file and the manifest's column.
"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, BadParameter, Option

_choosing = partial(Option, rich_help_panel="Which images (all count from 0)")
_tabled = partial(Option, rich_help_panel="Tables that do not record these")
_gel = partial(Option, rich_help_panel="Gel")
_outlining = partial(Option, rich_help_panel="Cells")
_measuring = partial(Option, rich_help_panel="Displacement")
_inferring = partial(Option, rich_help_panel="Traction")
_running = partial(Option, rich_help_panel="Where the rows run")
_comparing = partial(Option, rich_help_panel="Comparison")
_paper = partial(Option, rich_help_panel="Only with --method paper")

PATHS = "reference", "deformed", "displacement", "mask", "ignore"
"""The fields that name a file, a folder or a glob."""


def _window(text: str | None) -> str | None:
    if text is None or text.lower() == "auto":
        return None
    if not text.isdecimal():
        raise BadParameter(f"{text!r} is neither a whole number of pixels nor auto")
    return text


@dataclass(kw_only=True)
class Planes:
    channel: Annotated[
        str | None, _choosing(metavar="N|NAME", help="The beads' channel.")
    ] = None
    slice: Annotated[
        str | None,
        _choosing(metavar="N|best", help="The z slice, or the sharpest in each frame."),
    ] = None
    position: Annotated[
        int | None, _choosing(metavar="N", help="The stage position.")
    ] = None
    frames: Annotated[
        str | None,
        _choosing(metavar="LIST", help="Frames to analyse, as in 0,2,5-9 or 3-last."),
    ] = None
    reference_frames: Annotated[
        str | None,
        _choosing(metavar="LIST", help="The relaxed frames of REFERENCE, as in last."),
    ] = None


@dataclass(kw_only=True)
class Images(Planes):
    reference: Annotated[
        str,
        Argument(
            metavar="REFERENCE",
            help="Beads in the relaxed gel: a file, a folder or a quoted glob. Several "
            "frames are averaged.",
        ),
    ]
    deformed: Annotated[
        str | None,
        Argument(
            metavar="DEFORMED",
            help="Beads with the cell pulling; every frame is analysed. Leave it out "
            "if REFERENCE holds both, and give --reference-frames.",
        ),
    ] = None


@dataclass(kw_only=True)
class Vectors:
    displacement: Annotated[
        str,
        Argument(
            metavar="DISPLACEMENT",
            help="A displacement.nc, or another program's table of vectors: a file, "
            "or a folder or quoted glob of frames.",
        ),
    ]
    table_units: Annotated[
        str | None,
        _tabled(metavar="UNIT", help="px, um or mm; for OpenPIV, px/frame or px/s."),
    ] = None
    y_axis: Annotated[
        Literal["down", "up"] | None, _tabled(help="Which way its y points.")
    ] = None
    table_window: Annotated[
        float | None,
        _tabled(
            metavar="UM",
            help="Side of the window that each vector is a mean over, in µm; 0 for "
            "values at points.",
            show_default="twice their spacing",
        ),
    ] = None

    def __post_init__(self) -> None:
        if (result := Path(self.displacement, "displacement.nc")).is_file():
            self.displacement = str(result)


@dataclass(kw_only=True)
class Output:
    out: Annotated[Path, Option(metavar="DIR", help="Folder for the results.")]
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace earlier results in that folder.")
    ] = False


@dataclass(kw_only=True)
class Common:
    """What every analysis takes."""

    pixel_size: Annotated[
        float | None,
        Option(
            metavar="UM",
            help="Width of a pixel at the sample, in µm. Needed unless the file "
            "records it.",
        ),
    ] = None
    frame_interval: Annotated[
        float | None,
        Option(metavar="S", help="Seconds between frames; by default the file's."),
    ] = None
    ignore: Annotated[
        str | None,
        Option(metavar="FILE", help="Mask or ImageJ ROIs of areas not to measure."),
    ] = None
    method: Annotated[
        Literal["adaptive", "paper"] | None,
        Option(
            help="adaptive is the more accurate; paper is Kandasamy et al. (2025).",
            show_default="adaptive",
        ),
    ] = None
    device: Annotated[
        Literal["cpu", "cuda"] | None,
        Option(help="cuda needs an NVIDIA GPU and CuPy.", show_default="cpu"),
    ] = None
    seed: Annotated[
        int | None,
        Option(
            metavar="N", help="The same seed gives the same result.", show_default="0"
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
        str | None,
        _gel(
            metavar="UM|TOP-BOTTOM",
            help="Depth of the imaged beads in µm, or a layer such as 0-1. Without "
            "it, the surface, or the layer that the images show.",
        ),
    ] = None
    young_std: Annotated[
        float | None,
        _gel(metavar="PA", help="The modulus's own σ, carried into the readouts."),
    ] = None


@dataclass(kw_only=True)
class Cells:
    mask: Annotated[
        str | None,
        _outlining(
            metavar="FILE",
            help="Binary or label images, or ImageJ ROIs. Each cell gets readouts.",
        ),
    ] = None
    mask_dilation: Annotated[
        float | None, _outlining(metavar="UM", help="Widen the cells by this much.")
    ] = None


@dataclass(kw_only=True)
class Measurement:
    window: Annotated[
        str | None,
        _measuring(
            metavar="PX|auto",
            help="Side of a window of the displacement map. Only with --method paper "
            "does it decide the traction.",
            show_default="auto",
            callback=_window,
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
    smoothing: Annotated[
        float | None,
        _inferring(
            metavar="UM",
            help="Give maps and readouts of the traction averaged by a Gaussian of "
            "this σ, so that experiments compare. By default, none.",
        ),
    ] = None
    shared_prior: Annotated[
        bool | None,
        _inferring(
            "--shared-prior/--no-shared-prior",
            help="Smooth all frames alike, so that they compare fairly.",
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
        _paper(
            "--force-balance/--no-force-balance",
            help="Assume that the forces sum to zero.",
        ),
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


@dataclass(kw_only=True)
class Batch:
    manifest: Annotated[
        Path,
        Argument(
            metavar="MANIFEST",
            help="A CSV file with columns name, reference and deformed, any option of "
            "tfmuq run, and labels such as condition.",
        ),
    ]
    workers: Annotated[
        int | None,
        _running(
            metavar="N",
            min=1,
            help="Rows to analyse at once on this computer.",
            show_default="one for each core",
        ),
    ] = None
    scheduler: Annotated[
        str | None,
        _running(metavar="ADDRESS", help="Run on this Dask scheduler's workers."),
    ] = None
    by: Annotated[
        str | None,
        _comparing(
            metavar="COLUMN",
            help="The column that names each row's condition.",
            show_default="condition",
        ),
    ] = None
    control: Annotated[
        str | None,
        _comparing(
            metavar="NAME",
            help="The condition that the others are compared with.",
            show_default="the first",
        ),
    ] = None


@dataclass(kw_only=True)
class Request:
    """One command's options. A group is None where the command lacks that step."""

    output: Output
    common: Common
    images: Images | None = None
    vectors: Vectors | None = None
    measurement: Measurement | None = None
    gel: Gel | None = None
    cells: Cells | None = None
    inference: Inference | None = None

    def settings(self) -> dict[str, Any]:
        """The options that were set, apart from where the results go."""
        groups = (g for g in vars(self).values() if g not in (None, self.output))
        return {name: value for g in groups for name, value in given(g).items()}


def given(group: Any) -> dict[str, Any]:
    """The options that the user set; the library has the defaults for the rest."""
    return {name: value for name, value in vars(group).items() if value is not None}
