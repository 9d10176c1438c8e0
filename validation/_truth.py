"""A scene's readouts from its own fine fields, sharing no code with tfmuq's."""

import numpy as np

from synth import Scene
from tfmuq.results import Result

_STEP = 2  # px


def true_readouts(scene: Scene, grid: Result, region: str) -> dict[str, float]:
    """Integrate over the tiles of `grid`'s nodes. The "cell" bears all the traction."""
    axes, tile = [], 1.0
    for nodes, spacing in zip((grid.x, grid.y), grid.spacing, strict=True):
        extent = len(nodes) * spacing
        count = round(extent / (_STEP * scene.pixel_size))
        axes.append(nodes[0] - spacing / 2 + extent * (np.arange(count) + 0.5) / count)
        tile *= extent / count
    x, y = np.meshgrid(*axes)
    area = tile * x.size
    if region == "cell" and scene.mask is not None:
        area = scene.mask.sum() * scene.pixel_size**2

    stress = scene.traction(x, y)
    if not stress.any():
        return {"strain_energy": 0.0, "total_force": 0.0}
    loaded = np.hypot(*stress) > 1e-6 * abs(stress).max()
    # Vectors are complex numbers x + iy here.
    t, u, r = (
        first + 1j * second
        for first, second in (
            stress[:, loaded],
            scene.displacement(x[loaded], y[loaded]),
            (x[loaded], y[loaded]),
        )
    )
    r -= np.average(r, weights=abs(t) ** 2)
    trace, torque = np.vdot(r, t).real, np.vdot(r, t).imag
    split = abs(r @ t)
    return {
        "strain_energy": 1e-6 * tile * np.vdot(u, t).real / 2,
        "total_force": 1e-3 * tile * abs(t).sum(),
        "contractility": -1e-3 * tile * np.vdot(np.exp(1j * np.angle(r)), t).real,
        "net_moment": 1e-6 * tile * trace,
        "polarisation": split / max(split, abs(trace)),
        "rms_traction": np.sqrt(tile * np.sum(abs(t) ** 2) / area),
        "peak_traction": abs(t).max(),
        "force_imbalance": abs(t.sum()) / abs(t).sum(),
        "torque_imbalance": abs(torque) / abs(r * t).sum(),
    }
