"""The steps that commands are made of, from checking the options to saving."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import typer

import tfmuq
from tfmuq.cli import _plausibility as plausible
from tfmuq.cli._console import Reporter
from tfmuq.cli._groups import given
from tfmuq.cli._options import Analysis, Gel, Inference, Measurement, Output
from tfmuq.cli._summary import concerns, summarize
from tfmuq.io import ResultFolder, provenance
from tfmuq.results import Displacement, Result, Setting, Traction

_DISPLACEMENT = "displacement.nc"
_TRACTION = "traction.nc"
_OVERVIEW = "overview.png"
_SOME_FRAMES_FAILED = 3
_Result = TypeVar("_Result", bound=Result)


class Job:
    """One command's work. `source` is the displacement file it starts from, if any."""

    def __init__(
        self,
        output: Output,
        analysis: Analysis,
        reporter: Reporter,
        pixel_size: float | None,
        source: Path | None = None,
    ) -> None:
        if pixel_size is not None:
            plausible.PIXEL_SIZE.check(pixel_size)
        self._pixel_size: Any = pixel_size
        self._reporter = reporter
        self._common = given(analysis)
        self._common["progress"] = reporter.progress
        self._inputs: dict[str, str] = {}
        self._mask: dict[str, Any] = {}
        self._folder = _result_folder(output, source)
        self._folder.check()

    def substrate(self, gel: Gel) -> "tfmuq.Substrate":
        substrate = tfmuq.Substrate(**given(gel))
        plausible.YOUNG.check(gel.young)
        plausible.THICKNESS.check(gel.thickness)
        return substrate

    def read_mask(self, options: Inference) -> None:
        if options.mask is not None:
            self._mask = {"mask": tfmuq.read_image(options.mask)}
            self._inputs |= provenance("mask", options.mask)

    def measure(
        self, reference: Path, deformed: Path, options: Measurement
    ) -> Displacement:
        relaxed, loaded = tfmuq.read_image(reference), tfmuq.read_image(deformed)
        self._inputs |= provenance("reference", reference)
        self._inputs |= provenance("deformed", deformed)
        if self._inputs["reference_sha256"] == self._inputs["deformed_sha256"]:
            self._reporter.warn("the reference and the deformed image are the same")
        displacement = tfmuq.measure_displacement(
            relaxed,
            loaded,
            pixel_size=self._pixel_size,
            **self._common,
            **given(options),
        )
        return _recording(displacement, self._inputs)

    def load(self, source: Path) -> Displacement:
        displacement = tfmuq.read_displacement(source, pixel_size=self._pixel_size)
        if all(displacement.failure):
            raise tfmuq.InputError(f"{source} holds only frames that failed")
        self._inputs |= provenance("displacement", source)
        return _recording(displacement, self._inputs)

    def infer(
        self,
        displacement: Displacement,
        substrate: "tfmuq.Substrate",
        options: Inference,
    ) -> Traction:
        chosen = given(options) | self._mask
        traction = tfmuq.infer_traction(
            displacement, substrate, **self._common, **chosen
        )
        return _recording(traction, self._inputs)

    def finish(
        self, displacement: Displacement, traction: Traction | None = None
    ) -> None:
        """Save the results, say what they hold, and exit non-zero if a frame failed."""
        from tfmuq.report import save_overview  # bad input need not wait for matplotlib

        results = {_DISPLACEMENT: displacement, _TRACTION: traction}
        writers = {
            name: partial(tfmuq.write_result, result)
            for name, result in results.items()
            if result is not None and name in self._folder.replaces
        }
        writers[_OVERVIEW] = partial(save_overview, displacement, traction)
        self._reporter.progress("Saving", 0, 1)
        removed = self._folder.publish(writers)
        self._reporter.close()

        written = [self._folder.path / name for name in writers]
        typer.echo(summarize(displacement, traction, written, removed))
        for concern in concerns(displacement, traction):
            self._reporter.warn(concern)
        failure = (traction or displacement).failure
        for frame, reason in enumerate(failure):
            if reason:
                self._reporter.error(f"frame {frame} failed and holds NaN: {reason}")
        if any(failure):
            raise typer.Exit(_SOME_FRAMES_FAILED)


def _result_folder(output: Output, source: Path | None) -> ResultFolder:
    replaces: tuple[str, ...] = (_DISPLACEMENT, _TRACTION, _OVERVIEW)
    protected = replaces
    if source and source.resolve() == (output.out / _DISPLACEMENT).resolve():
        # Carrying on from `piv`: its result stays, and its figure only gains panels.
        replaces, protected = (_TRACTION, _OVERVIEW), (_TRACTION,)
    return ResultFolder(output.out, replaces, () if output.overwrite else protected)


def _recording(result: _Result, inputs: Mapping[str, Setting]) -> _Result:
    return replace(result, settings={**result.settings, **inputs})
