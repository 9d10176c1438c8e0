"""`tfmuq advise`: from its options to its files."""

import re
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import tfmuq
from tfmuq import io, report
from tfmuq.cli._console import Terminal
from tfmuq.cli._options import Request, given
from tfmuq.cli._sources import ImageSource
from tfmuq.cli._steps import Steps, check_calibration
from tfmuq.errors import InputError

_FILES = "advice.csv", "advice.png"
_GEL = "young", "poisson", "thickness"


def give_advice(
    request: Request,
    terminal: Terminal,
    windows: str | None,
    target_sigma: float | None,
) -> None:
    """Write and show the advice. Having none to give is an error, after that."""
    request = _with_whole_gel_or_none(request, target_sigma)
    substrate, candidates = check_calibration(request), _candidates(windows)
    output = request.output
    folder = io.ResultFolder(output.out, _FILES, () if output.overwrite else _FILES)
    folder.check()
    with ExitStack() as files:
        assert request.images is not None
        source = ImageSource(request.images, request.common, files)
        steps = Steps(request, source, substrate)
        options = steps.shared | given(request.measurement) | given(request.inference)
        if "window" in options and candidates is None:
            steps.notes["Candidates"] = (
                "the usual ones; --windows, not --window, sets them"
            )
        if options.get("smoothing"):
            steps.notes["Smoothing"] = "none, as it would hide how the windows differ"
        # A run's settings may hold these.
        for name in "window", "shared_prior", "n_draws", "smoothing":
            options.pop(name, None)
        unmeasured: list[Any] = []

        def advise(number: int, image: np.ndarray) -> Any:
            if len(source.numbers) > 1:
                steps.notes["Judged on"] = f"frame {number}"
            labels = steps.cells.mask.at(number) if steps.cells else None
            advice = tfmuq.advise(
                source.references,
                image,
                pixel_size=source.pixel_size,
                substrate=substrate,
                windows=candidates,
                target_sigma=target_sigma,
                progress=terminal.progress,
                **options,
                **steps.confined_to(labels),
            )
            if not advice.displacements:
                unmeasured.append(advice)
                raise InputError(advice.reason)
            return advice

        try:
            advice = source.on_a_typical_frame(advise)
        except InputError:
            if not unmeasured:
                raise
            advice = unmeasured[-1]
    writers = (
        partial(io.write_spreadsheet, advice.table),
        report.plot_advice(advice).savefig,
    )
    folder.publish(dict(zip(_FILES, writers, strict=True)))
    terminal.tell(steps.notes)
    terminal.show(advice.table)
    terminal.tell({"Wrote": ", ".join(io.printable(output.out / n) for n in _FILES)})
    if advice.window is None:
        raise InputError(f"no window is recommended. {advice.reason}")
    terminal.tell({"Recommended": f"--window {advice.window}. {advice.reason}"})


def _with_whole_gel_or_none(request: Request, target_sigma: float | None) -> Request:
    missing = [f"--{name}" for name in _GEL if name not in request.settings()]
    if len(missing) == len(_GEL) and target_sigma is not None:
        return replace(request, gel=None)
    if missing:
        raise InputError(
            f"give {', '.join(missing)} to judge windows by the traction, or only "
            "--target-sigma to judge them by the displacement"
        )
    return request


def _candidates(text: str | None) -> list[int] | None:
    if text is None:
        return None
    if not re.fullmatch(r"\d+([,\s]+\d+)*", text.strip()):
        raise InputError(f"--windows takes sizes in px, as in 16,24,32; got {text!r}")
    return [int(size) for size in re.findall(r"\d+", text)]
