"""What is done to one frame once it is measured: traction, readouts and quality."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

import tfmuq
from tfmuq import io
from tfmuq.cli import _plausibility as plausible
from tfmuq.cli._cells import CellSeries
from tfmuq.cli._options import Request, given
from tfmuq.cli._sources import Source
from tfmuq.cli._summary import CALIBRATION
from tfmuq.errors import ConvergenceWarning, InputError, TfmWarning
from tfmuq.results import Displacement, Traction

_READOUT_DRAWS = 96  # however few are stored


def check_calibration(request: Request) -> "tfmuq.Substrate | None":
    """Check the units of what was typed, and return the gel if there is one."""
    if request.common.pixel_size is not None:
        plausible.PIXEL_SIZE.check(request.common.pixel_size)
    if request.inference and request.inference.smoothing is not None:
        plausible.SMOOTHING.check(request.inference.smoothing)
    if (gel := request.gel) is None:
        return None
    substrate = tfmuq.Substrate.from_settings(given(gel))
    plausible.YOUNG.check(gel.young)
    plausible.THICKNESS.check(gel.thickness)
    plausible.check_young_std(gel.young_std, gel.young)
    return substrate


class Steps:
    """A request's options and masks, handed to the library a frame at a time.

    `recorded` is what results note of the inputs, and `notes` the same in words.
    `doubts` are warnings about the calibration, which concern every frame.
    """

    def __init__(
        self, request: Request, source: Source, substrate: "tfmuq.Substrate | None"
    ) -> None:
        common, cells = request.common, request.cells
        self.request, self.substrate = request, substrate
        self._source = source
        self.recorded, self.notes = source.inputs | source.choices, dict(source.notes)
        self.doubts: list[str] = []
        mask = self._opened("mask", cells and cells.mask)
        self.cells = CellSeries(mask) if mask else None
        if mask and mask.n_frames == 1 < len(source.numbers):
            self.notes["Mask"] += "; it lies on the first frame, and follows the drift"
        self._dilation = {}
        if mask and cells and cells.mask_dilation is not None:
            plausible.DILATION.check(cells.mask_dilation)
            self._dilation = {"mask_dilation": cells.mask_dilation}
        ignore = self._opened("ignore", common.ignore)
        if ignore is None and source.ignored:
            raise InputError(
                f"the displacement was measured with --ignore {source.ignored}; give "
                "that option again, so that those areas stay out of the readouts"
            )
        if ignore is not None and ignore.n_frames > 1:
            raise InputError(f"{common.ignore} has several frames; --ignore takes one")
        shared: dict[str, Any] = {
            "method": common.method,
            "device": common.device,
            "rng": common.seed,
            "ignore": ignore and ignore.at(0),
        }
        self.shared = {name: one for name, one in shared.items() if one is not None}

    def _opened(self, role: str, path: Any) -> "io.MaskSeries | None":
        if path is None:
            return None
        mask = self._source.open_mask(path, of_cells=role == "mask")
        self.recorded |= io.provenance(role, path, mask.files)
        self.notes[role.capitalize()] = f"{io.printable(path)}: {mask.description}"
        return mask

    @cached_property
    def measuring(self) -> dict[str, Any]:
        """The options of `measure_series`, with one window for the whole series."""
        if self.request.measurement is None:
            return {}
        options = self.shared | given(self.request.measurement)
        if "window" in options:
            return options | {"window": int(options["window"])}
        window, reason = self._source.choose_window(**options)
        self.recorded["window_choice"] = reason
        self.notes["Window"] = f"{window} px (auto). {reason}"
        return options | {"window": window}

    def infer(self, u: Displacement, **extra: Any) -> Traction | None:
        if self.substrate is None:
            return None
        options = self.shared | given(self.request.inference) | extra
        if "n_draws" in options and options["n_draws"] > 0:
            options["n_draws"] = max(options["n_draws"], _READOUT_DRAWS)
        options |= self.confined_to(None if u.failure[0] else self.labels(u))
        return tfmuq.infer_traction(u, self.substrate, **options)

    def check_options(self, u: Displacement) -> None:
        """Raise if `infer` refused `u` for its options, and not for its own sake."""
        self.infer(u.as_failed("not to be inverted"), shared_prior=False)

    def finish(
        self,
        u: Displacement,
        t: Traction | None,
        notices: Mapping[str, Sequence[str]] | None = None,
        statistics: Mapping[str, Any] | None = None,
    ) -> "io.FinishedFrame":
        """Add the readouts and the quality checks, and `notices` under their keys."""
        summary, notices = None, {CALIBRATION: self.doubts, **(notices or {})}
        asked = self.request.settings()
        young_std = asked.get("young_std", 0.0)
        if t is not None:
            labels = self.labels(u, failed=bool(t.failure[0]))
            summary = tfmuq.compute_readouts(
                t,
                u,
                names=self.cells.names(labels)
                if self.cells and labels is not None
                else {},
                young_std=young_std,
                **self.masked_by(labels),
                ignore=self.shared.get("ignore"),
            )
            notices["regions"] = [] if t.failure[0] else _empty_regions(summary)
        quality = tfmuq.check_quality(u, t, readouts=summary, **statistics or {})
        if t is not None:
            t = _storing(t, asked.get("n_draws"), young_std=young_std)
        rows = [
            (u.frame_number[0], check, np.nan, "", "warning", _sentence(notice))
            for check, texts in notices.items()
            for notice in dict.fromkeys(texts)
        ]
        if rows:
            quality = pd.concat([quality, pd.DataFrame(rows, columns=quality.columns)])
        return io.FinishedFrame(
            displacement=u, traction=t, summary=summary, quality=quality
        )

    def masked_by(self, labels: np.ndarray | None) -> dict[str, Any]:
        """The library's options for a frame's cells."""
        return {} if labels is None else {"mask": labels} | self._dilation

    def confined_to(self, labels: np.ndarray | None) -> dict[str, Any]:
        """The same for the inversion. The paper's masks only shape its readouts."""
        return {} if self.shared.get("method") == "paper" else self.masked_by(labels)

    def labels(self, u: Displacement, *, failed: bool = False) -> np.ndarray | None:
        """A frame may have `failed` because its mask cannot be read."""
        try:
            return self.cells.labels(u) if self.cells else None
        except InputError:
            if failed:
                return None
            raise


@contextmanager
def noting(notices: list[str], *, aloud: bool = False) -> Iterator[None]:
    """Collect the library's warnings, so that they are stored with their frame."""
    with warnings.catch_warnings():
        show = warnings.showwarning

        def note(message: Warning | str, category: type[Warning], *rest: Any) -> None:
            if issubclass(category, TfmWarning):
                notices.append(str(message))
            if aloud or not issubclass(category, TfmWarning):
                show(message, category, *rest)

        warnings.simplefilter("always", TfmWarning)
        warnings.simplefilter("ignore", ConvergenceWarning)  # it has its own check
        warnings.showwarning = note  # type: ignore[assignment]
        yield


def _empty_regions(summary: pd.DataFrame) -> list[str]:
    force = summary[summary["quantity"] == "total_force"]
    names = force["region"][force["mean"].isna()].tolist()
    if not names:
        return []
    listed = ", ".join(names[:5]) + ", …" * (len(names) > 5)
    return [f"there are no readouts for {listed}: too small, or off the map"]


def _storing(t: Traction, n_draws: int | None, **settings: float) -> Traction:
    if n_draws is not None:
        t = replace(
            t, tx_draws=t.tx_draws[:, :n_draws], ty_draws=t.ty_draws[:, :n_draws]
        )
        settings["n_draws"] = n_draws
    return replace(t, settings={**t.settings, **settings})


def _sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:].rstrip('.')}."
