"""PIV-UQ as published: window correlation, a pixel bootstrap, and DBSCAN validation."""

import warnings
from dataclasses import dataclass
from functools import partial

import numpy as np

from tfmuq._backend import Array, backend_of, upload
from tfmuq._rigid import fit_rigid_motion
from tfmuq.errors import TfmWarning, require_choice, require_count, require_positive
from tfmuq.piv._bootstrap import (
    bytes_to_bootstrap,
    draw_masks,
    fast_bootstrap,
    literal_bootstrap,
)
from tfmuq.piv._correlation import SUBPIXEL_FITS, WindowPairs, correlate, locate_peaks
from tfmuq.piv._images import BeadImage
from tfmuq.piv._neighbours import fill_by_median, require_match, without_strays
from tfmuq.piv._passes import predict_offsets
from tfmuq.piv._replicates import (
    direction_std,
    is_one_cluster,
    replicate_std,
    std_variation,
)
from tfmuq.piv._vectors import FrameMeasurer, Vectors, WindowMethod
from tfmuq.piv._windows import WindowGrid

_BAD_WINDOW_FACTOR = 5
_PILOT_REPLICATES = 16
_MAX_REPLICATES = 2000


@dataclass(frozen=True, kw_only=True)
class PaperPiv(WindowMethod):
    window: int = 64
    passes: int = 1
    subpixel: str = "gaussian"
    background: str = "subtract"
    n_bootstrap: int = 50
    target_variation: float | None = None
    resample: str = "deformed"

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count("passes", self.passes, 1, 8)
        require_choice("subpixel", self.subpixel, SUBPIXEL_FITS)
        require_choice("background", self.background, ("subtract", "raw"))
        require_count("n_bootstrap", self.n_bootstrap, 5, _MAX_REPLICATES)
        if self.target_variation is not None:
            require_positive("target_variation", self.target_variation)
        require_choice("resample", self.resample, ("deformed", "both"))

    def against(self, reference: BeadImage, grid: WindowGrid) -> FrameMeasurer:
        return partial(self._measure, reference, grid)

    def _measure(
        self,
        reference: BeadImage,
        grid: WindowGrid,
        deformed: BeadImage,
        shift: np.ndarray | None,
        rng: np.random.Generator,
    ) -> Vectors:
        raw = self.background == "raw"
        first, second = (one.raw if raw else one.beads for one in (reference, deformed))
        shift = np.zeros(2, np.int64) if shift is None else shift
        offset = predict_offsets(first, second, grid, shift, self.passes - 1)
        pairs = WindowPairs(first, second, grid, offset)

        target = self.target_variation or 0
        wanted = (
            min(_PILOT_REPLICATES, self.n_bootstrap) if target else self.n_bootstrap
        )
        replicates = backend_of(first).xp.empty((0, 2, *grid.shape))
        while len(replicates) < wanted:
            shifts, more = self._bootstrap(pairs, wanted - len(replicates), rng)
            replicates = np.concatenate([replicates, more])
            shifts = np.where(
                is_one_cluster(replicates, grid.spacing / 5), shifts, np.nan
            )
            require_match(shifts, grid)
            # With one or two beads, every replicate can agree on a false match.
            shifts = without_strays(shifts, grid.size / 8)
            valid = np.isfinite(shifts[0])
            flat = replicates.reshape(len(replicates), 2, -1)
            of_valid = flat.take(np.flatnonzero(valid), axis=2)
            variation = std_variation(of_valid, self.n_bootstrap)
            too_few = int(np.sum(~(variation <= target)))
            wanted = min(too_few + 1, self.n_bootstrap)
        variation = variation[: len(replicates)]
        if 0 < target < variation[-1]:
            warnings.warn(
                f"σ still varies by {variation[-1]:.1%} after {len(replicates)} "
                f"replicates; raise n_bootstrap to reach {target:.1%}",
                TfmWarning,
                stacklevel=2,
            )

        drift, turn = fit_rigid_motion(shifts, valid, grid.x, grid.y)
        std = replicate_std(replicates)
        largest = (valid * std).max(axis=(1, 2), keepdims=True)
        std = np.where(valid, std, _BAD_WINDOW_FACTOR * largest)
        angle_std = direction_std(replicates - drift[:, None, None])
        return Vectors(
            shifts=fill_by_median(shifts) - drift[:, None, None],
            std=std,
            valid=valid,
            drift=drift,
            rotation=turn,
            extras={
                "angle_std": np.where(valid, angle_std, np.nan),
                "std_variation": variation,
            },
        )

    def _bootstrap(
        self, pairs: WindowPairs, count: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Return the shifts (2, ny, nx) and `count` replicates of them."""
        fit = SUBPIXEL_FITS[self.subpixel]

        # Windows hold different beads, so one set of masks serves them all.
        def draw() -> Array:
            return upload(draw_masks(count, self.window, rng), pairs.reference)

        masks = draw()
        reference_masks = draw() if self.resample == "both" else None

        def measure(first: Array, second: Array) -> Array:
            planes = correlate(first, second)
            if reference_masks is None:
                replicates = fast_bootstrap(first, second, planes, masks, fit)
            else:
                replicates = literal_bootstrap(
                    first, second, masks, fit, reference_masks
                )
            return np.concatenate([locate_peaks(planes, fit)[None], replicates])

        measured = pairs.map(measure, bytes_to_bootstrap(masks))
        return measured[0], measured[1:]
