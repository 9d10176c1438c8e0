"""The classical pipeline: OpenPIV's window deformation, then Tikhonov.

OpenPIV is GPL and only a benchmark dependency, so it is imported where it is used.
"""

from importlib.util import find_spec

import numpy as np
from scipy.optimize import minimize_scalar

import tfmuq
from synth import Scene
from tfmuq.inference import TikhonovTraction
from tfmuq.results import Displacement
from validation._methods import gel_of
from validation._metrics import traction_error

_LOG_STRENGTHS = (-10, -2)  # λ in µm²/Pa², for gels of a few kPa


def has_openpiv() -> bool:
    return find_spec("openpiv") is not None


def openpiv_vectors(scene: Scene, window: int, deformation: str) -> Displacement:
    """Run three passes, at 64, 32 and `window` px, with half overlap."""
    from openpiv.settings import PIVSettings
    from openpiv.windef import simple_multipass

    sizes = 64, 32, window
    settings = PIVSettings(
        windowsizes=sizes,
        overlap=tuple(size // 2 for size in sizes),
        num_iterations=len(sizes),
        deformation_method=deformation,
        sig2noise_validate=False,
    )
    images = (one.astype(np.float32) for one in (scene.reference, scene.deformed[0]))
    x, y, u, v, _ = simple_multipass(*images, settings)
    # Its y and v point upward, and its origin is the first pixel's corner.
    ux, uy = scene.pixel_size * np.array([u, -v])[:, None]
    return Displacement(
        x=scene.pixel_size * (x[0] - 0.5),
        y=scene.pixel_size * (y[::-1, 0] - 0.5),
        ux=ux,
        uy=uy,
        ux_std=np.zeros_like(ux),
        uy_std=np.zeros_like(uy),
        valid=np.isfinite(ux + uy),
        drift_x=np.zeros(1),
        drift_y=np.zeros(1),
        rotation=np.zeros(1),
        failure=np.array([""]),
    )


def best_tikhonov(
    scene: Scene, displacement: Displacement, prior: str, region: str
) -> TikhonovTraction:
    """Solve at the λ that gives the least true error in `region`."""

    def solve(exponent: float) -> TikhonovTraction:
        return tfmuq.tikhonov(
            displacement, gel_of(scene), prior=prior, strength=10**exponent
        )

    best = minimize_scalar(
        lambda exponent: traction_error(scene, solve(exponent), region),
        bounds=_LOG_STRENGTHS,
        options={"xatol": 0.1},
    )
    return solve(best.x)
