"""A scene as calibrated TIFFs and a netCDF file of its truth."""

from pathlib import Path

import numpy as np
import tifffile
import xarray as xr

from synth._scene import Scene
from tfmuq.errors import InputError, require_count

_IMAGES = ("reference.tif", "deformed.tif", "mask.tif")
_TRUTH = "truth.nc"


def truth_dataset(scene: Scene, *, step: int = 4) -> xr.Dataset:
    """Sample the truth at every `step`-th pixel, named as in tfmuq's results."""
    require_count("step (px)", step, 1)
    y, x = (scene.pixel_size * np.arange(0, n, step) for n in scene.reference.shape)
    frames = range(len(scene.deformed))
    variables: dict[str, tuple] = {
        "drift_x": ("frame", scene.drift[:, 0], {"units": "um"}),
        "drift_y": ("frame", scene.drift[:, 1], {"units": "um"}),
        "rotation": ("frame", np.radians(scene.rotation), {"units": "rad"}),
    }
    attributes: dict = {"pixel_size": scene.pixel_size, "seed": scene.seed}
    quantities: list[tuple] = [("u", scene.displacement, "um")]
    if scene.substrate is not None:
        quantities.append(("t", scene.traction, "Pa"))
        attributes |= scene.substrate.settings
    for symbol, field, unit in quantities:
        values = np.stack([field(x, y[:, None], frame) for frame in frames], axis=1)
        for axis, component in zip("xy", values, strict=True):
            variables[symbol + axis] = (("frame", "y", "x"), component, {"units": unit})
    coordinates = {
        "frame": frames,
        "y": ("y", y, {"units": "um"}),
        "x": ("x", x, {"units": "um"}),
    }
    return xr.Dataset(variables, coordinates, attributes)


def save(scene: Scene, folder: str | Path, *, step: int = 4, note: str = "") -> None:
    """Write `reference.tif`, `deformed.tif`, `truth.nc` and any `mask.tif`.

    An earlier scene in `folder` is replaced; images without a `truth.nc` beside them
    may be real, and are refused. `note` is kept in `truth.nc`.
    """
    folder = Path(folder)
    truth = truth_dataset(scene, step=step).assign_attrs(note=note)
    taken = [name for name in _IMAGES if (folder / name).exists()]
    if taken and not (folder / _TRUTH).exists():
        raise InputError(
            f"{folder / taken[0]} is not from a synthetic scene; choose another folder"
        )
    folder.mkdir(parents=True, exist_ok=True)
    truth.to_netcdf(folder / _TRUTH, engine="h5netcdf")
    mask = None if scene.mask is None else np.uint8(255) * scene.mask
    images = scene.reference, scene.deformed, mask
    for name, image in zip(_IMAGES, images, strict=True):
        if image is None:
            (folder / name).unlink(missing_ok=True)
            continue
        tifffile.imwrite(
            folder / name,
            image,
            imagej=True,
            resolution=(1 / scene.pixel_size,) * 2,
            metadata={"unit": "um", "axes": "TYX"[-image.ndim :]},
        )
