"""The `python -m synth` command."""

import ast
import math
import shlex
from pathlib import Path
from typing import Annotated, Any

import tifffile
import typer
from typer import Argument, Option

from synth._catalogue import SCENES, default_substrate, scene
from synth._files import save
from synth._scene import Scene
from tfmuq.elasticity import Substrate
from tfmuq.errors import InputError

app = typer.Typer(add_completion=False, rich_markup_mode=None)


@app.command(no_args_is_help=True)
def generate(
    name: Annotated[str, Argument(metavar="SCENE", help=", ".join(SCENES))],
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write.")],
    seed: Annotated[int, Option(help="Of the layout, beads and noise.")] = 0,
    size: Annotated[
        str | None, Option(metavar="N|NY,NX", help="In px.  [default: 1024]")
    ] = None,
    pixel_size: Annotated[float | None, Option(metavar="UM")] = None,
    snr: Annotated[float | None, Option(help="20 log10(1000 / pixel noise).")] = None,
    density: Annotated[
        str | None, Option(metavar="D|LEFT,RIGHT", help="Beads per px².")
    ] = None,
    bead_sigma: Annotated[float | None, Option(metavar="PX")] = None,
    young: Annotated[float | None, Option(metavar="PA")] = None,
    poisson: Annotated[float | None, Option(metavar="NU")] = None,
    thickness: Annotated[float | None, Option(metavar="UM|inf")] = None,
    bead_depth: Annotated[str | None, Option(metavar="UM|TOP-BOTTOM")] = None,
    drift: Annotated[str | None, Option(metavar="X,Y", help="In µm.")] = None,
    rotation: Annotated[float | None, Option(metavar="DEGREES")] = None,
    n_frames: Annotated[int | None, Option(help="Deformed frames.")] = None,
    faults: Annotated[
        bool, Option("--faults", help="Add the usual faults of a real camera.")
    ] = False,
    image: Annotated[
        Path | None, Option(help="A real TIFF frame to warp, in place of beads.")
    ] = None,
    others: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="Any other option; repeatable."),
    ] = None,
) -> None:
    """Write a scene's bead images as calibrated TIFFs, and its truth as truth.nc.

    An option that is left out has the scene's own default.
    """
    try:
        texts = _given(size=size, density=density, drift=drift)
        texts |= dict(setting.partition("=")[::2] for setting in others or [])
        options = _given(
            rng=seed,
            pixel_size=pixel_size,
            snr=snr,
            bead_sigma=bead_sigma,
            rotation=rotation,
            n_frames=n_frames,
            faults=faults or None,
        )
        options |= {key: _literal(key, text) for key, text in texts.items()}
        if gel := _given(
            young=young, poisson=poisson, thickness=thickness, bead_depth=bead_depth
        ):
            usual = default_substrate(name).settings
            options["substrate"] = Substrate.from_settings(usual | gel)
        note = f"{name} {options | _given(image=image and image.name)}"
        if image is not None:
            options["image"] = tifffile.imread(image)
        result = scene(name, **options)
        save(result, out, note=note)
    except (InputError, OSError, tifffile.TiffFileError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(2) from None
    typer.echo(f"Wrote the scene {name} to {out}. To analyse it:", err=True)
    typer.echo(_analysis_command(result, out))


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _literal(name: str, text: str) -> Any:
    if name == "spot":
        return text
    try:
        return math.inf if text == "inf" else ast.literal_eval(text)
    except (SyntaxError, ValueError):
        raise InputError(
            f"{name} needs a number, or numbers with commas between; got {text!r}"
        ) from None


def _analysis_command(result: Scene, folder: Path) -> str:
    gel = result.substrate
    words = ["tfmuq", "piv" if gel is None else "run"]
    words += [str(folder / "reference.tif"), str(folder / "deformed.tif")]
    words += ["--pixel-size", str(result.pixel_size)]
    if gel is not None:
        for name, value in gel.settings.items():
            text = value if isinstance(value, str) else f"{value:.12g}"
            words += [f"--{name.replace('_', '-')}", text]
    return shlex.join([*words, "--out", str(folder / "result")])
