"""Read and write displacement and traction files."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

from tfmuq.errors import InputError
from tfmuq.io._files import PathLike, reading, replacing
from tfmuq.io._hdf5 import write_frames
from tfmuq.io._lazy import LazySequence
from tfmuq.io._netcdf import from_dataset
from tfmuq.results import Displacement, Result, Traction

_Result = TypeVar("_Result", bound=Result)


def write_result(
    result: Result | Sequence[Result], path: PathLike, *, overwrite: bool = False
) -> None:
    """Write a displacement or a traction as netCDF, either completely or not at all.

    A sequence of them is joined along `frame`, one at a time. The folder is created
    if need be. An existing file is an error unless `overwrite`.
    """
    path = Path(path)
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists; pass overwrite=True to replace it")
    with replacing(path) as draft:
        write_frames([result] if isinstance(result, Result) else result, draft)


def read_traction(path: PathLike, *, frames: Sequence[int] | None = None) -> Traction:
    """Read a `traction.nc`, or only the frames with these numbers."""
    return _read(Path(path), Traction, frames)


def read_displacement(
    source: PathLike, *, pixel_size: float | None = None, **table: Any
) -> Displacement:
    """Read a `displacement.nc`, or another program's table as `read_table` does.

    Parameters
    ----------
    pixel_size : float, optional
        In µm. A netCDF file is already in µm, and a value other than the one that it
        records is an error.
    """
    if not _is_netcdf(source):
        from tfmuq.io._tables import read_table

        return read_table(source, pixel_size=pixel_size, **table)
    return _as_recorded(_read(Path(source), Displacement), pixel_size, table)


def open_displacement(
    source: PathLike, **options: Any
) -> tuple[list[int], Sequence[Displacement]]:
    """As `read_displacement`; returns the frames' numbers, and each frame on demand."""
    if not _is_netcdf(source):
        whole = read_displacement(source, **options)
        numbers = whole.frame_number.tolist()
        return numbers, LazySequence(whole.frame, range(whole.n_frames))
    path = Path(source)
    with reading(path, "a displacement.nc file"), _open(path) as dataset:
        numbers = dataset["frame"].to_numpy().ravel().tolist()
    frames = LazySequence(lambda number: _read(path, Displacement, [number]), numbers)
    _as_recorded(frames[0], options.pop("pixel_size", None), options)
    return numbers, frames


def _is_netcdf(source: PathLike) -> bool:
    return Path(source).suffix.lower() == ".nc"


def _open(path: Path) -> Any:
    import xarray as xr

    return xr.open_dataset(path, engine="h5netcdf")


def _read(
    path: Path, kind: type[_Result], frames: Sequence[int] | None = None
) -> _Result:
    with reading(path, f"a {kind.__name__.lower()}.nc file"), _open(path) as dataset:
        if frames is None:
            return from_dataset(dataset, kind)
        if absent := set(frames) - set(dataset["frame"].to_numpy().tolist()):
            raise InputError(f"it has no frame {min(absent)}")
        return from_dataset(dataset.sel(frame=list(frames)), kind)


def _as_recorded(
    displacement: Displacement, pixel_size: float | None, table: dict[str, Any]
) -> Displacement:
    if any(table.get(name) is not None for name in ("units", "y_axis", "window")):
        raise InputError(
            "a displacement.nc records its units, axes and window; leave out "
            "--table-units, --y-axis and --table-window"
        )
    recorded = float(displacement.settings.get("pixel_size", math.nan))
    if pixel_size is not None and not math.isclose(pixel_size, recorded, rel_tol=1e-5):
        raise InputError(
            f"the displacement is already in µm, from a pixel size of {recorded:g} and "
            f"not {pixel_size:g}; leave the pixel size out, or measure the "
            "displacement again with the right one"
        )
    return displacement
