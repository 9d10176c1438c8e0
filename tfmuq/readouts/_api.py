"""The public entry to the readouts."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tfmuq._outlines import Outlines
from tfmuq._runtime import serial_blas
from tfmuq.elasticity import Substrate
from tfmuq.errors import InputError
from tfmuq.readouts._energy import work_of
from tfmuq.readouts._estimate import Estimate
from tfmuq.readouts._posterior import Evidence, Posterior
from tfmuq.readouts._quantities import UNITS, Quantities
from tfmuq.readouts._regions import Regions, label_counts
from tfmuq.results import Displacement, Traction

_FEWEST_DRAWS = 16  # with fewer, noise would pass for traction
_PROPORTIONAL_TO_YOUNG = "pJ", "nN", "Pa"


def compute_readouts(
    traction: Traction,
    displacement: Displacement,
    *,
    mask: ArrayLike | None = None,
    names: Mapping[int, str] | None = None,
    ignore: ArrayLike | None = None,
    mask_dilation: float = 0.0,
    young_std: float = 0.0,
) -> pd.DataFrame:
    """Return energy, force, moments and balance, for the field and for each cell.

    Parameters
    ----------
    traction : Traction
        From either method, with at least 16 draws.
    displacement : Displacement
        The one that `traction` was inferred from.
    mask : array, shape (ny, nx) or (n_frames, ny, nx), optional
        A binary or label image in the loaded images' pixels. Each label is a region.
    names : mapping, optional
        From label to name. The default is "cell" for a binary mask, else "cell N".
    ignore : array, shape (ny, nx), optional
        Above zero, in the reference's pixels, where no region counts the traction.
    mask_dilation : float
        How far the cells reach beyond their outlines, in µm.
    young_std : float
        Standard deviation of Young's modulus, in Pa. It widens the intervals of the
        quantities that scale with the modulus, and moves no mean.

    Returns
    -------
    DataFrame
        Columns frame, region, quantity, mean, std, lower, upper (95%) and unit. Region
        "field" is the whole map. A failed frame has NaN, as has a cell off the map.
    """
    _check_pair(traction, displacement)
    gel = _gel_of(traction)
    if not 0 <= young_std < gel.young:
        raise InputError(
            "the standard deviation of Young's modulus (Pa) must be at least 0 and "
            f"less than the modulus, got {young_std!r}"
        )
    cells = None if mask is None else Outlines.of(mask, displacement, mask_dilation)
    ignored = None if ignore is None else Outlines.of(ignore, displacement.frame(0))
    frames = [np.zeros(0)] if cells is None else cells.frames
    labels = [label_counts(pixels).index.to_numpy() for pixels in frames]
    named = _names(np.unique(np.concatenate(labels)), names)

    tables = []
    for index, number in enumerate(traction.frame_number):
        present = labels[index % len(labels)]
        values = np.full((1 + len(present), len(UNITS), len(Estimate._fields)), np.nan)
        if not traction.failure[index]:
            with serial_blas():
                found = _measure(
                    traction, displacement, index, gel, cells, present, ignored
                )
            for column, (name, unit) in enumerate(UNITS.items()):
                spread = young_std / gel.young * (unit in _PROPORTIONAL_TO_YOUNG)
                values[:, column] = np.transpose(found[name].with_factor(spread))
        regions = ["field", *(named[label] for label in present)]
        tables.append(_table(number, regions, values))
    return pd.concat(tables, ignore_index=True)


def _measure(
    traction: Traction,
    displacement: Displacement,
    index: int,
    gel: Substrate,
    cells: Outlines | None,
    labels: np.ndarray,
    ignored: Outlines | None,
) -> dict[str, Estimate]:
    places = np.array(np.meshgrid(traction.x, traction.y))
    kept = np.ones(places.shape[1:], bool)
    if ignored is not None:
        kept = ~ignored.covers(traction.x, traction.y)
    regions = Regions.field(traction, kept)
    if cells is not None and len(labels):
        regions = regions.with_cells(traction, index, cells, labels, ignored)
    posterior = Posterior.of_frame(traction, index, kept)
    evidence = Evidence.of(posterior)
    work = work_of(posterior, evidence, traction, displacement, index, gel)
    tile = float(np.prod(traction.spacing))
    found = Quantities(posterior, evidence, work, regions, places, tile).estimates()
    known = np.where(regions.are_empty, np.nan, 1)
    return {
        name: estimate if name == "area" else estimate.scaled(known)
        for name, estimate in found.items()
    }


def _check_pair(traction: Traction, displacement: Displacement) -> None:
    if not (isinstance(traction, Traction) and isinstance(displacement, Displacement)):
        raise InputError(
            "readouts need a Traction and then its Displacement; got "
            f"{type(traction).__name__} and {type(displacement).__name__}"
        )
    # A map made from beads reaches past the outermost windows, to the image's edge.
    ends = np.array(
        [[one.x[[0, -1]], one.y[[0, -1]]] for one in (traction, displacement)]
    )
    reach = (
        displacement.window_width + max(displacement.spacing) + max(traction.spacing)
    )
    if not (
        np.array_equal(traction.frame_number, displacement.frame_number)
        and np.allclose(
            ends[0], ends[1], atol=reach * (displacement.bead_std is not None) + 1e-8
        )
    ):
        raise InputError(
            "the traction and the displacement differ in their frames or extent; pass "
            "the displacement that the traction was inferred from"
        )
    n_draws = traction.tx_draws.shape[1]
    if n_draws < _FEWEST_DRAWS and not all(traction.failure):
        raise InputError(
            f"readouts need at least {_FEWEST_DRAWS} draws of the traction, and it has "
            f"{n_draws}; infer it again with a larger n_draws"
        )


def _gel_of(traction: Traction) -> Substrate:
    constants = "young", "poisson", "thickness"
    if not all(name in traction.settings for name in constants):
        raise InputError(
            "readouts need the gel's constants, which a custom operator does not "
            f"record; add {', '.join(constants)} to the traction's settings"
        )
    return Substrate.from_settings(traction.settings)


def _names(labels: np.ndarray, given: Mapping[int, str] | None) -> dict[int, str]:
    binary = len(labels) == 1 and labels[0] in (1, 255, 65535)
    names = {label: "cell" if binary else f"cell {label}" for label in labels.tolist()}
    if given is not None:
        for label in names:
            with suppress(KeyError):
                names[label] = given[label]
    uses = Counter(["field", *names.values()])
    return {
        label: name if uses[name] == 1 else f"{name} ({label})"
        for label, name in names.items()
    }


def _table(frame: int, regions: list[str], values: np.ndarray) -> pd.DataFrame:
    """Lay out `values` (n_regions, n_quantities, 4) with a row for each quantity."""
    return pd.DataFrame(
        {
            "frame": frame,
            "region": np.repeat(regions, len(UNITS)),
            "quantity": list(UNITS) * len(regions),
            **dict(zip(Estimate._fields, values.reshape(-1, 4).T, strict=True)),
            "unit": list(UNITS.values()) * len(regions),
        }
    )
