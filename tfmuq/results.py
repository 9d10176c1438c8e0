"""The two results that every method returns.

x runs along columns to the right and y along rows downward; (0, 0) is the centre of
the reference image's first pixel. Each array field declares its dimensions, unit and
meaning once, here, and is stored under the same name in the netCDF file.
"""

from collections.abc import Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from tfmuq.errors import InputError

Setting = str | int | float
MAP = ("frame", "y", "x")
FRAME = ("frame",)
BEAD = ("frame", "bead")


def variable(
    dims: tuple[str, ...], units: str, long_name: str, *, optional: bool = False
) -> Any:
    """Declare an array field; an optional one is None where a method lacks it."""
    metadata = {"dims": dims, "units": units, "long_name": long_name}
    default: Any = None if optional else MISSING
    return field(default=default, metadata=metadata, repr=False)


@dataclass(frozen=True, eq=False, kw_only=True)
class Result:
    """Maps on a regular grid, one for each frame.

    Attributes
    ----------
    x, y : ndarray, shape (nx,) and (ny,)
        Node positions, in µm.
    failure : ndarray of str, shape (n_frames,)
        Why a frame could not be analysed; empty where it was. Its maps hold NaN.
    frame_number : ndarray of int, shape (n_frames,)
        Each frame's place in the series that it came from; 0, 1, ... by default.
    settings : mapping
        Every setting that produced the result, the method and the seed among them.
    """

    x: np.ndarray = variable(("x",), "um", "position along columns")
    y: np.ndarray = variable(("y",), "um", "position along rows, downward")
    failure: np.ndarray = variable(
        FRAME, "", "why the frame failed; empty if it did not"
    )
    frame_number: np.ndarray = variable(FRAME, "", "place in the series", optional=True)
    settings: Mapping[str, Setting] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.frame_number is None:
            object.__setattr__(self, "frame_number", np.arange(self.n_frames))

    @property
    def n_frames(self) -> int:
        return len(self.failure)

    @property
    def spacing(self) -> tuple[float, float]:
        """Distance between nodes along x and y, in µm."""
        return float(self.x[1] - self.x[0]), float(self.y[1] - self.y[0])

    def frame(self, index: int) -> Self:
        """Return one frame, as a result whose frame axis has length 1."""
        return replace(
            self, **{name: getattr(self, name)[[index]] for name in self._per_frame()}
        )

    def as_failed(self, reason: str) -> Self:
        """Return a result of the same shape that holds only the reason it failed."""
        blank: dict[str, Any] = {
            name: _blank(getattr(self, name), getattr(self, name).shape)
            for name in self._per_frame()
        }
        blank["failure"] = np.full(self.n_frames, reason)
        del blank["frame_number"]
        return replace(self, **blank)

    @classmethod
    def concatenate(cls, frames: Sequence[Self]) -> Self:
        """Join results along `frame`, padding shorter chains and curves with NaN."""
        joined: dict[str, Any] = {
            name: _join([getattr(frame, name) for frame in frames])
            for name in frames[0]._per_frame()
        }
        return replace(frames[0], **joined)

    @classmethod
    def from_outcomes(cls, outcomes: Sequence[Self | str], numbers: ArrayLike) -> Self:
        """Join a series in which a string stands for a failed frame, giving why.

        Raises InputError with the first reason if every frame failed.
        """
        example = next((one for one in outcomes if not isinstance(one, str)), None)
        if example is None:
            raise InputError(outcomes[0])
        frames = [
            example.as_failed(one) if isinstance(one, str) else one for one in outcomes
        ]
        return replace(cls.concatenate(frames), frame_number=np.asarray(numbers))

    def _per_frame(self) -> list[str]:
        return [
            item.name
            for item in fields(self)
            if "frame" in item.metadata.get("dims", ())
            and getattr(self, item.name) is not None
        ]


def _blank(like: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    if like.dtype.kind == "f":
        return np.full(shape, np.nan, like.dtype)
    return np.zeros(shape, like.dtype)


def _join(parts: list[np.ndarray]) -> np.ndarray:
    if len({part.shape[1:] for part in parts}) == 1:
        return np.concatenate(parts)
    tail = np.max([part.shape[1:] for part in parts], axis=0)
    padded = [_blank(part, (len(part), *tail)) for part in parts]
    for target, part in zip(padded, parts, strict=True):
        target[tuple(map(slice, part.shape))] = part
    return np.concatenate(padded)


@dataclass(frozen=True, eq=False, kw_only=True)
class Displacement(Result):
    """Bead motion from the relaxed to the loaded image; a value describes its window.

    Attributes
    ----------
    ux, uy, ux_std, uy_std : ndarray, shape (n_frames, ny, nx)
        Displacement without the drift, and its standard deviation, in µm.
    valid : ndarray of bool, shape (n_frames, ny, nx)
        False where a window gave no trustworthy measurement.
    drift_x, drift_y : ndarray, shape (n_frames,)
        Rigid shift between the images, in µm.
    rotation : ndarray, shape (n_frames,)
        Rigid turn about the grid's centre, from +x towards +y, in rad. It is still
        part of `ux` and `uy`; the inversion takes no traction from it.
    angle_std : ndarray, shape (n_frames, ny, nx)
        Circular standard deviation of the displacement's direction, in rad.
    std_variation : ndarray, shape (n_frames, n_bootstrap)
        Entry n - 1 is the coefficient of variation of σ from n bootstrap replicates.
    bead_x, bead_y, bead_ux, bead_uy, bead_std : ndarray, shape (n_frames, n_beads)
        Each bead's place in the reference, its displacement without the drift, and
        its error up to a common factor, in µm. Frames with fewer beads end in NaN.
    bead_sigma : ndarray, shape (n_frames, n_beads)
        The σ of each bead's spot in the reference, in µm, which grows out of focus.

    `angle_std` and `std_variation` come from the paper's method and the beads from the
    adaptive one; they are None otherwise.
    """

    ux: np.ndarray = variable(MAP, "um", "displacement along x")
    uy: np.ndarray = variable(MAP, "um", "displacement along y")
    ux_std: np.ndarray = variable(MAP, "um", "standard deviation of ux")
    uy_std: np.ndarray = variable(MAP, "um", "standard deviation of uy")
    valid: np.ndarray = variable(MAP, "1", "window passed validation")
    drift_x: np.ndarray = variable(FRAME, "um", "rigid shift along x, not in ux")
    drift_y: np.ndarray = variable(FRAME, "um", "rigid shift along y, not in uy")
    rotation: np.ndarray = variable(FRAME, "rad", "rigid turn, still in ux and uy")
    angle_std: np.ndarray | None = variable(
        MAP, "rad", "circular standard deviation of direction", optional=True
    )
    std_variation: np.ndarray | None = variable(
        ("frame", "replicates"),
        "1",
        "coefficient of variation of sigma from 1, 2, ... replicates",
        optional=True,
    )
    bead_x: np.ndarray | None = variable(BEAD, "um", "place along x", optional=True)
    bead_y: np.ndarray | None = variable(BEAD, "um", "place along y", optional=True)
    bead_ux: np.ndarray | None = variable(BEAD, "um", "shift along x", optional=True)
    bead_uy: np.ndarray | None = variable(BEAD, "um", "shift along y", optional=True)
    bead_std: np.ndarray | None = variable(
        BEAD, "um", "error of the shift, up to a common factor", optional=True
    )
    bead_sigma: np.ndarray | None = variable(
        BEAD, "um", "width of the spot in the reference", optional=True
    )

    @property
    def window_width(self) -> float:
        """In µm. Where it is not recorded, windows are taken to overlap by half."""
        if "table_window" in self.settings:
            return float(self.settings["table_window"])
        if "window" in self.settings and "pixel_size" in self.settings:
            return float(self.settings["window"]) * float(self.settings["pixel_size"])
        return 2 * min(self.spacing)


@dataclass(frozen=True, eq=False, kw_only=True)
class Traction(Result):
    """Posterior of the stress that the cell exerts on the gel, at each node.

    Attributes
    ----------
    tx, ty, tx_std, ty_std : ndarray, shape (n_frames, ny, nx)
        Posterior mean and standard deviation, in Pa.
    angle_std : ndarray, shape (n_frames, ny, nx)
        Circular standard deviation of the traction's direction, in rad.
    tx_draws, ty_draws : ndarray, shape (n_frames, n_draws, ny, nx)
        Joint posterior draws, in Pa.
    converged : ndarray of bool, shape (n_frames,)
        Whether the computation met its convergence targets.
    alpha, beta : ndarray, shape (n_frames, n_chains, n_steps)
        Chains of the prior's precision (Pa⁻²) and the global error's (µm⁻²), after
        warm-up. A frame that needed fewer steps than the others ends in NaN.
    alpha_rhat, beta_rhat, traction_rhat : ndarray, shape (n_frames,)
        Split R-hat of log α, log β and the worst traction component.
    alpha_ess, beta_ess, traction_ess : ndarray, shape (n_frames,)
        Effective sample size of the same.
    prior_scale : ndarray, shape (n_frames, ny, nx)
        Local amplitude of the white noise that the prior blurs, in Pa.
    prior_length, prior_order, model_spacing : ndarray, shape (n_frames,)
        That blur's length (µm) and order, and the spacing (µm) of the model's nodes.
    prior_tension : ndarray, shape (n_frames,)
        How strongly the logarithm of `prior_scale` is kept smooth.
    noise_std, outlier_share : ndarray, shape (n_frames,)
        The typical bead's or vector's error in µm, and the share that are outliers.
    resolution : ndarray, shape (n_frames,)
        Full width at half maximum of the finest detail that the map resolves where
        traction is large, in µm.
    magnification, shear, line_wander : ndarray, shape (n_frames,)
        What the optics did since the reference: two fractions, and the standard
        deviation of a scan line's shift in µm, which is 0 if none was found.
    bead_layer : ndarray, shape (n_frames,)
        The depth of the deepest beads, as given or found, in µm.
    hidden_energy, hidden_power : ndarray, shape (n_frames,)
        Forces may be more concentrated than the data show. These are 97.5% bounds on
        what that adds to the field's energy, in pJ, and on its factor on t².

    The chains come from the paper's method, and the fields from `prior_scale` on from
    the adaptive one; they are None otherwise.
    """

    tx: np.ndarray = variable(MAP, "Pa", "posterior mean traction along x")
    ty: np.ndarray = variable(MAP, "Pa", "posterior mean traction along y")
    tx_std: np.ndarray = variable(MAP, "Pa", "posterior standard deviation of tx")
    ty_std: np.ndarray = variable(MAP, "Pa", "posterior standard deviation of ty")
    angle_std: np.ndarray = variable(
        MAP, "rad", "circular standard deviation of direction"
    )
    tx_draws: np.ndarray = variable(("frame", "draw", "y", "x"), "Pa", "draws of tx")
    ty_draws: np.ndarray = variable(("frame", "draw", "y", "x"), "Pa", "draws of ty")
    converged: np.ndarray = variable(FRAME, "1", "convergence targets were met")
    alpha: np.ndarray | None = variable(
        ("frame", "chain", "step"), "Pa-2", "precision of the prior", optional=True
    )
    beta: np.ndarray | None = variable(
        ("frame", "chain", "step"), "um-2", "precision of global error", optional=True
    )
    alpha_rhat: np.ndarray | None = variable(
        FRAME, "1", "split R-hat of log alpha", optional=True
    )
    beta_rhat: np.ndarray | None = variable(
        FRAME, "1", "split R-hat of log beta", optional=True
    )
    traction_rhat: np.ndarray | None = variable(
        FRAME, "1", "largest split R-hat of traction", optional=True
    )
    alpha_ess: np.ndarray | None = variable(
        FRAME, "1", "effective sample size of log alpha", optional=True
    )
    beta_ess: np.ndarray | None = variable(
        FRAME, "1", "effective sample size of log beta", optional=True
    )
    traction_ess: np.ndarray | None = variable(
        FRAME, "1", "smallest effective sample size of traction", optional=True
    )
    prior_scale: np.ndarray | None = variable(
        MAP, "Pa", "local amplitude of the prior", optional=True
    )
    prior_length: np.ndarray | None = variable(
        FRAME, "um", "length of the prior's blur", optional=True
    )
    prior_order: np.ndarray | None = variable(
        FRAME, "1", "order of the prior's blur", optional=True
    )
    prior_tension: np.ndarray | None = variable(
        FRAME, "1", "smoothness of the prior's amplitude", optional=True
    )
    model_spacing: np.ndarray | None = variable(
        FRAME, "um", "spacing of the model's nodes", optional=True
    )
    noise_std: np.ndarray | None = variable(
        FRAME, "um", "typical error of a measurement", optional=True
    )
    outlier_share: np.ndarray | None = variable(
        FRAME, "1", "share of measurements down-weighted", optional=True
    )
    resolution: np.ndarray | None = variable(
        FRAME, "um", "full width of the finest detail resolved", optional=True
    )
    magnification: np.ndarray | None = variable(
        FRAME, "1", "change of magnification from the reference", optional=True
    )
    shear: np.ndarray | None = variable(
        FRAME, "1", "shear of the image from the reference", optional=True
    )
    line_wander: np.ndarray | None = variable(
        FRAME, "um", "standard deviation of a scan line's shift", optional=True
    )
    bead_layer: np.ndarray | None = variable(
        FRAME, "um", "depth of the deepest beads, given or found", optional=True
    )
    hidden_energy: np.ndarray | None = variable(
        FRAME, "pJ", "most energy that finer forces would add", optional=True
    )
    hidden_power: np.ndarray | None = variable(
        FRAME, "1", "largest factor of finer forces on t squared", optional=True
    )

    @property
    def magnitude(self) -> np.ndarray:
        """Length of the mean traction, shape (n_frames, ny, nx), in Pa."""
        return np.hypot(self.tx, self.ty)

    @property
    def std(self) -> np.ndarray:
        """σ_t of both components together, shape (n_frames, ny, nx), in Pa."""
        return np.hypot(self.tx_std, self.ty_std)

    @property
    def snr(self) -> np.ndarray:
        """The paper's SNR_t, `magnitude / std`, shape (n_frames, ny, nx)."""
        std = self.std  # which is 0 outside a mask, as the mean is
        return self.magnitude / np.where(std == 0, np.inf, std)
