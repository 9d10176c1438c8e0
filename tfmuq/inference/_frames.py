"""What every inversion does around its numerics: the operator, frames and settings."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import fields
from types import ModuleType
from typing import Any, TypeVar

import numpy as np

from tfmuq._backend import on_device
from tfmuq._runtime import serial_blas
from tfmuq.elasticity import Compliance, Operator, Substrate
from tfmuq.errors import InputError, SolverError
from tfmuq.results import Displacement, Result, Setting, Traction

_Result = TypeVar("_Result", bound=Result)
_SMALLEST_SIDE = 3

Report = Callable[[int, int], None]
"""Is told the steps done and due."""
FrameInverter = Callable[[int, Traction | None, Report], dict[str, Any]]
"""Returns a frame's fields, with x and y if its own. It may start from a like frame."""


class Inversion(ABC):
    """A method: a frozen dataclass whose fields are its options of `infer_traction`."""

    @abstractmethod
    def bind(
        self,
        displacement: Displacement,
        substrate: Substrate | Operator,
        seed: int,
        pilot: Traction | None,
        xp: ModuleType,
    ) -> FrameInverter:
        """Check the inputs, and do the work that all frames share.

        With a `pilot`, every frame takes the hyperparameters typical of its frames.
        `xp` is NumPy or CuPy, whichever is to do the work.
        """

    @abstractmethod
    def shortfall(self, traction: Traction, frame: int) -> str:
        """Say why a frame has not converged, and what to do."""


def require_even_grid(displacement: Displacement) -> None:
    if not isinstance(displacement, Displacement):
        raise InputError(
            "displacement must be a Displacement, as measure_displacement returns; "
            f"got {type(displacement).__name__}"
        )
    shape = len(displacement.y), len(displacement.x)
    if min(shape) < _SMALLEST_SIDE:
        raise InputError(
            f"the grid has {shape[0]}×{shape[1]} windows, and needs at least "
            f"{_SMALLEST_SIDE} each way; use a smaller window or spacing"
        )
    for steps in (np.diff(displacement.x), np.diff(displacement.y)):
        if not (steps[0] > 0 and np.allclose(steps, steps[0], rtol=1e-2, atol=0)):
            raise InputError("x and y must increase in even steps; resample the grid")


def operator_on_grid(
    substrate: Substrate | Operator, displacement: Displacement, xp: ModuleType = np
) -> Operator:
    """Return the response on the displacement's grid, after checking both."""
    require_even_grid(displacement)
    shape = len(displacement.y), len(displacement.x)
    if isinstance(substrate, Substrate):
        return Compliance.on_grid(substrate, shape, displacement.spacing)
    if not isinstance(substrate, Operator):
        raise InputError(
            "substrate must be a Substrate, or an operator with forward and adjoint; "
            f"got {type(substrate).__name__}"
        )
    _check_operator(substrate, shape, xp)
    return substrate


def _check_operator(operator: Operator, shape: tuple[int, int], xp: ModuleType) -> None:
    t, u = xp.asarray(np.random.default_rng(0).normal(size=(2, 1, 2, *shape)))
    kind = "with device cuda, " * on_device(t) + "the operator must map "
    kind += "CuPy arrays" if on_device(t) else "arrays"
    advice = f"{kind} of shape (n, 2, {shape[0]}, {shape[1]})"
    try:
        forward, back = operator.forward(t), operator.adjoint(u)
    except (TypeError, ValueError) as error:
        raise InputError(f"{advice}, but it raised: {error}") from error
    if not on_device(forward) == on_device(back) == on_device(t):
        raise InputError(f"{advice} to arrays on the same device")
    if not forward.shape == back.shape == t.shape:
        raise InputError(f"{advice} to the same shape, but it gave {forward.shape}")
    if not abs(np.vdot(forward, u) - np.vdot(t, back)) < 1e-4 * np.linalg.norm(forward):
        raise InputError(
            "the operator's forward must be finite and not zero, and its adjoint must "
            "be the transpose of its forward"
        )


def merged_settings(
    displacement: Displacement, substrate: Substrate | Operator, **own: Setting
) -> dict[str, Setting]:
    """Join the displacement's settings, the gel's and `own`; a clash keeps both."""
    if isinstance(substrate, Substrate):
        own |= substrate.settings
    else:
        own["operator"] = type(substrate).__name__
    return {
        f"displacement_{name}" if name in own or name == "seed" else name: value
        for name, value in displacement.settings.items()
    } | own


def invert_frames(
    displacement: Displacement,
    invert: Callable[[int, _Result | None], Mapping[str, Any]],
    result_type: type[_Result],
    settings: Mapping[str, Setting],
) -> _Result:
    """Collect `invert(frame, the last result)`, the fields of one frame, into one.

    A frame that had failed, or that cannot be inverted, is marked failed and the rest
    go on. The error is raised only if no frame could be inverted.
    """
    shared: dict[str, Any] = {
        "x": displacement.x,
        "y": displacement.y,
        "failure": np.array([""]),
        "settings": settings,
    }
    outcomes: list[_Result | str] = [str(reason) for reason in displacement.failure]
    if all(outcomes):
        blank = _placeholder(result_type, shared)
        frames = [blank.as_failed(str(why)) for why in outcomes]
        return result_type.from_outcomes(frames, displacement.frame_number)
    pending = [frame for frame, reason in enumerate(outcomes) if not reason]
    refusals, last = [], None
    for frame in pending:
        try:
            with serial_blas():
                last = result_type(**shared | dict(invert(frame, last)))
            outcomes[frame] = last
        except (InputError, SolverError) as error:
            outcomes[frame] = str(error)
            refusals.append(error)
    if len(refusals) == len(pending):
        raise refusals[0]
    return result_type.from_outcomes(outcomes, displacement.frame_number)


def _placeholder(result_type: type[_Result], shared: dict[str, Any]) -> _Result:
    """A frame with only the required fields, for when none could be inverted."""
    sizes = {"x": len(shared["x"]), "y": len(shared["y"])}
    blank: dict[str, Any] = {
        item.name: np.zeros(
            [sizes.get(dim, 1) for dim in item.metadata["dims"]],
            bool if item.name == "converged" else float,
        )
        for item in fields(result_type)
        if item.name not in shared and item.default is not None
    }
    return result_type(**shared, **blank)
