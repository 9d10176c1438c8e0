"""The adaptive inversion of a frame, from its options to a `Traction`'s fields."""

import warnings
from dataclasses import dataclass
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tfmuq._backend import Array, chunks, download
from tfmuq._outlines import Outlines
from tfmuq._runtime import thread_map
from tfmuq.elasticity import Operator, Substrate
from tfmuq.errors import InputError, TfmWarning, require_count
from tfmuq.inference._adaptive._canvas import Canvas, result_nodes
from tfmuq.inference._adaptive._detail import Detail
from tfmuq.inference._adaptive._observations import Observations
from tfmuq.inference._adaptive._recall import Hyperparameters
from tfmuq.inference._adaptive._refinement import Refinement
from tfmuq.inference._frames import FrameInverter, Inversion, Report
from tfmuq.inference._summary import DrawSummary
from tfmuq.results import Displacement, Traction

_FEWEST_DRAWS = 96  # behind each error bar, however few are kept
_BATCH = 8  # draws
_CONVERGED = 0.3
_PICOJOULES = 1e-6  # in Pa·µm³


@dataclass(frozen=True, eq=False, kw_only=True)
class AdaptiveInversion(Inversion):
    mask: ArrayLike | None = None
    mask_dilation: float = 0.0
    smoothing: float = 0.0
    n_draws: int = _FEWEST_DRAWS

    def __post_init__(self) -> None:
        require_count("n_draws", self.n_draws, 1, 100_000)

    def bind(
        self,
        displacement: Displacement,
        substrate: Substrate | Operator,
        seed: int,
        pilot: Traction | None,
        xp: ModuleType,
    ) -> FrameInverter:
        if not isinstance(substrate, Substrate):
            raise InputError(
                "the adaptive method lays its own grid, so it needs a Substrate; for "
                "another operator choose the paper method"
            )
        mask = None
        if self.mask is not None:
            mask = Outlines.of(self.mask, displacement, self.mask_dilation)
        shared = None if pilot is None else Hyperparameters.of(pilot)
        return partial(self._invert, displacement, substrate, mask, shared, seed, xp)

    def shortfall(self, traction: Traction, frame: int) -> str:
        return "its prior had not settled, so its error bars may be off"

    def _invert(
        self,
        displacement: Displacement,
        substrate: Substrate,
        mask: Outlines | None,
        shared: Hyperparameters | None,
        seed: int,
        xp: ModuleType,
        frame: int,
        last: Traction | None,
        report: Report,
    ) -> dict[str, Any]:
        data = Observations.of_frame(displacement, frame)
        cells = None if mask is None else mask.frame(frame)
        if cells is not None and not cells.labels.any():
            raise InputError("the mask is empty; the cell must be above zero")
        x, y = result_nodes(displacement)
        n_batches = -(-max(self.n_draws, _FEWEST_DRAWS) // _BATCH)
        number = int(displacement.frame_number[frame])
        streams = np.random.default_rng([seed, 1, number]).spawn(n_batches)

        report(0, 100)
        finest = min(x[1] - x[0], y[1] - y[0]) if shared is None else shared.spacing
        # Whole steps from the first node, so that the finest lattice lies on the nodes.
        corners = np.column_stack([data.points, (x[0], y[0]), (x[-1], y[-1])])
        before = np.ceil(((x[0], y[0]) - corners.min(axis=1)) / finest - 1e-6)
        bounds = np.array([(x[0], y[0]) - finest * before, corners.max(axis=1)])
        fits = Refinement(
            substrate=substrate,
            finest=finest,
            report=lambda share: report(round(70 * share), 100),
            earlier=last,
            shared=shared,
        ).fits(data.moved_to(xp), bounds)
        canvas = Canvas(fits, x, y)
        mean, allowed = canvas.mean(), 1
        if cells is not None:
            reach = 2 * canvas.main.lattice.spacing
            allowed = xp.asarray(cells.nearest(x, y).may_pull(reach))
            _check_outside(mean, allowed, number)
            # Not by conditioning on the mask: whatever moved the gel outside it, such
            # as another cell or a lens's distortion, would pile up along its edge.
            mean *= allowed

        def draw(part: slice) -> Array:
            return mean + allowed * canvas.deviations(_BATCH, streams[part])

        steps = np.array([x[1] - x[0], y[1] - y[0]])
        summary = DrawSummary(mean, self.n_draws, self.smoothing / steps)
        size = _BATCH * (max(fit.solve_bytes for fit in fits) + 16 * mean.nbytes)
        parts = chunks(n_batches, mean, on_host=1, item_bytes=size)
        for first in range(0, len(parts), 4):
            wave = parts[first : first + 4]
            for batch in thread_map(draw, wave, like=mean):
                summary.add(batch)
            report(70 + 30 * wave[-1].stop // n_batches, 100)

        tx, ty = download(summary.centre)
        found = {"tx": tx, "ty": ty} | _diagnostics(canvas, self.smoothing)
        per_frame = {name: np.array([value]) for name, value in found.items()}
        maps = summary.fields()
        if not self.smoothing:
            maps |= {name: canvas.steadied(maps[name]) for name in ("tx_std", "ty_std")}
        return maps | per_frame | {"x": x, "y": y}


def _diagnostics(canvas: Canvas, smoothing: float) -> dict[str, Any]:
    """What was learnt of the prior, the noise and the optics."""
    whole, main = canvas.fits[0], canvas.main
    prior, spacing, resolved = main.prior, main.lattice.spacing, main.resolved
    scale = download(canvas.amplitude())
    tile = (canvas.x[1] - canvas.x[0]) * (canvas.y[1] - canvas.y[0])
    peak = float(np.sqrt(2 * main.power.max()))
    work, power = Detail(prior, resolved).concentrated(peak, smoothing)
    magnification, shear = whole.lens_change
    # The Gaussian blur that passes as many waves as the data fix.
    blur = min(np.sqrt(2) * spacing / resolved, np.ptp(canvas.x))
    return {
        "converged": all(fit.change < _CONVERGED for fit in canvas.fits[1:] or [main]),
        "prior_scale": scale,
        "prior_length": prior.blur.length * spacing,
        "prior_order": prior.blur.order,
        "prior_tension": prior.tension,
        "model_spacing": spacing,
        "noise_std": np.sqrt(float(np.median(main.noise.measured))),
        "outlier_share": float(
            np.mean(main.noise.variance > 1.01 * main.noise.usual_variance)
        ),
        "resolution": np.sqrt(8 * np.log(2)) * np.hypot(blur, smoothing),
        "magnification": magnification,
        "shear": shear,
        "line_wander": 0.0 if whole.wander is None else whole.wander.std,
        "bead_layer": main.lattice.spectra.substrate.layer[1],
        "hidden_energy": _PICOJOULES * tile * np.sum(scale**2, dtype=float) * work,
        "hidden_power": power,
    }


def _check_outside(traction: Array, allowed: Array, frame: int) -> None:
    energy = (traction**2).sum(axis=0)
    if np.max(energy * ~allowed) > 0.3**2 * energy.max():
        warnings.warn(
            f"the beads of frame {frame} show much traction outside the mask, which is "
            "left out of the result; check that the mask covers every cell",
            TfmWarning,
            stacklevel=2,
        )
