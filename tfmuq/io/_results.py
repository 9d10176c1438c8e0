"""Read and write displacement and traction files."""

import math
from pathlib import Path
from typing import Final

import xarray as xr

from tfmuq.errors import InputError
from tfmuq.io._files import PathLike, flush_to_disk, reading, staging
from tfmuq.io._matlab import read_piv_mat
from tfmuq.io._netcdf import from_dataset, to_dataset
from tfmuq.results import Displacement, Result, Traction

_ENGINE: Final = "h5netcdf"


def write_result(result: Result, path: PathLike, *, overwrite: bool = False) -> None:
    """Write a displacement or a traction as netCDF, either completely or not at all.

    The folder is created if need be. An existing file is an error unless `overwrite`.
    """
    path = Path(path)
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists; pass overwrite=True to replace it")
    path.parent.mkdir(parents=True, exist_ok=True)
    with staging(path.parent) as scratch:
        draft = scratch / path.name
        # Through memory, because HDF5 crashes the process when a disk fills up.
        draft.write_bytes(to_dataset(result).to_netcdf(engine=_ENGINE))
        flush_to_disk(draft)
        draft.replace(path)


def read_displacement(
    path: PathLike, *, pixel_size: float | None = None
) -> Displacement:
    """Read a `displacement.nc`, or a `PIV.mat` from the paper's MATLAB code.

    Parameters
    ----------
    pixel_size : float, optional
        In µm. A `.mat` file is in pixels and needs it. A netCDF file is already in
        µm, and a value other than the one that it records is an error.
    """
    path = Path(path)
    with reading(path, "a displacement.nc or PIV.mat file"):
        if path.suffix.lower() == ".mat":
            return read_piv_mat(path, pixel_size)
        displacement = from_dataset(xr.load_dataset(path, engine=_ENGINE), Displacement)
        recorded = float(displacement.settings.get("pixel_size", math.nan))
        if pixel_size is not None and not math.isclose(pixel_size, recorded):
            raise InputError(
                f"the file is already in µm, from a pixel size of {recorded:g} and not "
                f"{pixel_size:g}; leave the pixel size out, or measure the "
                "displacement again with the right one"
            )
        return displacement


def read_traction(path: PathLike) -> Traction:
    """Read a `traction.nc`."""
    path = Path(path)
    with reading(path, "a traction.nc file"):
        return from_dataset(xr.load_dataset(path, engine=_ENGINE), Traction)
