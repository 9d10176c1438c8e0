"""A user's own image pair, from the command line."""

import argparse
from pathlib import Path

import numpy as np

import tfmuq
from tfmuq.cli._plausibility import PIXEL_SIZE, THICKNESS, YOUNG
from tfmuq.elasticity import Substrate
from tfmuq.errors import InputError, require_count
from validation._methods import Pair

_CALIBRATION = {
    "--pixel-size": "UM",
    "--young": "PA",
    "--poisson": "NU",
    "--thickness": "UM|inf",
}


def add_pair_options(parser: argparse.ArgumentParser, takes_mask: bool) -> None:
    parser.add_argument("--window", type=int, metavar="PX", help="the (largest) window")
    add = parser.add_argument_group(
        "your own images, for the synthetic ones"
    ).add_argument
    add("reference", nargs="?", type=Path, help="the relaxed gel, as TIFF or PNG")
    add("deformed", nargs="?", type=Path, help="the loaded gel")
    for flag, unit in _CALIBRATION.items():
        add(flag, type=float, metavar=unit)
    add("--frame", type=int, metavar="N", help="of a deformed series (default: 0)")
    parser.set_defaults(mask=None)
    if takes_mask:
        add("--mask", type=Path, metavar="FILE", help="above zero in the loaded cell")


def read_pair(options: argparse.Namespace) -> Pair | None:
    """Return None where no images were named."""
    missing = [
        flag
        for flag in _CALIBRATION
        if getattr(options, flag[2:].replace("-", "_")) is None
    ]
    if options.reference is None:
        if (
            len(missing) < len(_CALIBRATION)
            or options.frame is not None
            or options.mask
        ):
            raise InputError(
                "a calibration, --frame or --mask describes your own images; name "
                "the reference and the deformed image too"
            )
        return None
    if options.deformed is None:
        raise InputError("name two images: the reference, then the deformed one")
    if missing:
        raise InputError(f"your own images need {', '.join(missing)}")
    PIXEL_SIZE.check(options.pixel_size)
    YOUNG.check(options.young)
    THICKNESS.check(options.thickness)
    gel = Substrate(
        young=options.young, poisson=options.poisson, thickness=options.thickness
    )
    reference, series = map(tfmuq.read_image, (options.reference, options.deformed))
    if reference.ndim != 2:
        raise InputError(
            f"{options.reference} holds {len(reference)} frames; the reference must "
            "be one image, and comes first"
        )
    series, frame = series.reshape(-1, *series.shape[-2:]), options.frame or 0
    require_count("--frame", frame, 0, len(series) - 1)
    return Pair(
        reference=reference,
        deformed=series[frame],
        pixel_size=options.pixel_size,
        substrate=gel,
        label=f"{options.reference.name} and frame {frame} of {options.deformed.name}",
        mask=options.mask and _read_mask(options.mask, series.shape, frame),
    )


def _read_mask(path: Path, series_shape: tuple[int, ...], frame: int) -> np.ndarray:
    masks = tfmuq.read_image(path)
    if masks.shape not in (series_shape, series_shape[1:]):
        raise InputError(
            f"the mask has shape {masks.shape} and the deformed series {series_shape}; "
            "give one mask of the images' size, or one for each frame"
        )
    cell = np.broadcast_to(masks, series_shape)[frame] > 0
    if cell.all() or not cell.any():
        raise InputError("the mask must be above zero in the cell, and zero outside it")
    return cell
