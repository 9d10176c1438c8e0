"""The commands. The library loads on first use, so that `--help` stays quick."""

from importlib.metadata import version
from typing import Annotated

import typer

from tfmuq.cli._console import reporting
from tfmuq.cli._groups import with_option_groups
from tfmuq.cli._options import (
    Analysis,
    Deformed,
    DisplacementFile,
    Gel,
    Inference,
    Measurement,
    Output,
    PixelSize,
    Reference,
)

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"tfmuq {version('tfmuq')}")
        raise typer.Exit


@app.callback()
def _tfmuq(
    _version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, help="Show the version."),
    ] = False,
) -> None:
    """Traction force microscopy with error bars."""


@app.command(
    epilog="Example: tfmuq run relaxed.tif cell.tif --pixel-size 0.108 --young 12000 "
    "--poisson 0.5 --thickness 80 --out results"
)
@with_option_groups
def run(
    reference: Reference,
    deformed: Deformed,
    pixel_size: PixelSize,
    output: Output,
    analysis: Analysis,
    gel: Gel,
    measurement: Measurement,
    inference: Inference,
) -> None:
    """From bead images to traction with error bars.

    Writes displacement.nc, traction.nc and overview.png.
    """
    with reporting() as reporter:
        from tfmuq.cli._job import Job

        job = Job(output, analysis, reporter, pixel_size)
        substrate = job.substrate(gel)
        job.read_mask(inference)
        displacement = job.measure(reference, deformed, measurement)
        job.finish(displacement, job.infer(displacement, substrate, inference))


@app.command()
@with_option_groups
def piv(
    reference: Reference,
    deformed: Deformed,
    pixel_size: PixelSize,
    output: Output,
    analysis: Analysis,
    measurement: Measurement,
) -> None:
    """From bead images to displacement with error bars.

    Writes displacement.nc and overview.png.
    """
    with reporting() as reporter:
        from tfmuq.cli._job import Job

        job = Job(output, analysis, reporter, pixel_size)
        job.finish(job.measure(reference, deformed, measurement))


@app.command()
@with_option_groups
def invert(
    source: DisplacementFile,
    output: Output,
    analysis: Analysis,
    gel: Gel,
    inference: Inference,
    pixel_size: PixelSize = None,
) -> None:
    """From displacement to traction with error bars.

    Writes traction.nc and overview.png, beside the displacement.nc they come from.
    """
    with reporting() as reporter:
        from tfmuq.cli._job import Job

        job = Job(output, analysis, reporter, pixel_size, source)
        substrate = job.substrate(gel)
        job.read_mask(inference)
        displacement = job.load(source)
        job.finish(displacement, job.infer(displacement, substrate, inference))
