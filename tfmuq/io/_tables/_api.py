"""Read one table, or a series of them, as a displacement."""

import math
from dataclasses import replace
from pathlib import Path

from tfmuq.errors import InputError
from tfmuq.io._files import PathLike, reading
from tfmuq.io._images._listing import list_files
from tfmuq.io._tables._formats import read_text_table
from tfmuq.io._tables._grid import on_grid, require_room
from tfmuq.io._tables._matlab import read_mat
from tfmuq.io._tables._vectors import Calibration, Vectors
from tfmuq.results import Displacement

_SUFFIXES = {".txt", ".csv", ".tsv", ".vec", ".dat", ".mat"}
_MOST_OVERLAP = 64  # vectors across a window, as with one at every pixel


def read_table(
    source: PathLike,
    *,
    pixel_size: float | None = None,
    units: str | None = None,
    y_axis: str | None = None,
    frame_interval: float | None = None,
    window: float | None = None,
) -> Displacement:
    """Read vectors from ImageJ PIV, OpenPIV, PIVlab, DaVis, a `.mat` or plain CSV.

    Each option is needed only where the file does not settle it, and one that
    contradicts the file is an error.

    Parameters
    ----------
    source : path
        A file, or a folder or glob of files, which are frames in natural order.
    pixel_size : float, optional
        In µm.
    units : {"px", "nm", "um", "mm", "cm", "m"}, optional
        Of the positions and vectors. Add "/s" for velocities, as in "px/s", or
        "/frame" to say that vectors which could be velocities are not.
    y_axis : {"down", "up"}, optional
        Where in the image the table's y, and its vectors' y component, point.
    frame_interval : float, optional
        In s: the time by which a table of velocities was divided. It leaves a table
        of displacements as it is.
    window : float, optional
        In µm: the side of the square that each vector is a mean over, or 0 for values
        at points. By default, twice the vectors' spacing.

    Returns
    -------
    Displacement
        In µm with y down, each frame's median taken out as its drift. A vector that
        was flagged, filled or masked is NaN, as are error bars that the file lacks.
    """
    given = Calibration.checked(pixel_size, units, y_axis, frame_interval)
    if window is not None and not 0 <= window < math.inf:
        raise InputError(f"the table's window (µm) must be 0 or more, got {window!r}")
    paths = table_files(Path(source))
    tables: list[Vectors] = []
    for path in paths:
        with reading(path, "a displacement table"):
            read = read_mat if path.suffix.lower() == ".mat" else read_text_table
            table = read(path)
            if tables and table.format != tables[0].format:
                raise InputError(
                    f"its format is {table.format}, and that of {paths[0].name} is "
                    f"{tables[0].format}; choose one series with a pattern such as "
                    "'PIV*.txt'"
                )
            require_room(len(paths) * table.n_frames, len(paths) * len(table.frame))
            tables.append(table.in_micrometres(given))
            if tables[-1].settings != tables[0].settings:
                raise InputError(
                    f"its calibration or axes differ from those of {paths[0].name}; "
                    "export all frames alike"
                )
    try:
        displacement = on_grid(tables)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    return displacement if window is None else _with_window(displacement, window)


def _with_window(u: Displacement, window: float) -> Displacement:
    if window > _MOST_OVERLAP * min(u.spacing):
        raise InputError(
            f"a window of {window:g} µm is not plausible for vectors "
            f"{min(u.spacing):.3g} µm apart; give it in µm, not in pixels"
        )
    return replace(u, settings={**u.settings, "table_window": float(window)})


def table_files(source: Path) -> list[Path]:
    return list_files(source, _SUFFIXES, "a displacement table")
