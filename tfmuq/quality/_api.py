"""`check_quality`: every check that the inputs allow, for every frame."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from tfmuq.errors import InputError
from tfmuq.quality._displacement import displacement_findings
from tfmuq.quality._finding import Finding
from tfmuq.quality._images import image_findings
from tfmuq.quality._statistics import ImageStatistics
from tfmuq.quality._traction import traction_findings
from tfmuq.results import Displacement, Traction


def check_quality(
    displacement: Displacement,
    traction: Traction | None = None,
    *,
    readouts: pd.DataFrame | None = None,
    reference: ImageStatistics | None = None,
    deformed: Sequence[ImageStatistics | None] | None = None,
) -> pd.DataFrame:
    """Look for signs that a result is not what the experiment meant to measure.

    A check whose input is not given is left out.

    Parameters
    ----------
    displacement : Displacement
    traction : Traction, optional
        Of the same frames.
    readouts : DataFrame, optional
        From `compute_readouts`, for that traction.
    reference : ImageStatistics, optional
        Of the relaxed image.
    deformed : sequence of ImageStatistics, optional
        One for each frame, or None for a frame whose image could not be read.

    Returns
    -------
    DataFrame
        A row for each frame and check, with the columns `frame` (its `frame_number`),
        `check`, `value`, `unit`, `status` ("ok", "warning" or "failed") and `message`.
    """
    numbers = displacement.frame_number.tolist()
    if traction is not None and traction.frame_number.tolist() != numbers:
        raise InputError(
            "the traction and the displacement hold different frames; pass the "
            "displacement that the traction was inferred from"
        )
    images = [None] * len(numbers) if deformed is None else deformed
    if len(images) != len(numbers):
        raise InputError(
            f"deformed must hold one ImageStatistics for each of the {len(numbers)} "
            f"frames, got {len(images)}"
        )
    rows = [
        (number, *finding)
        for index, number in enumerate(numbers)
        for finding in _findings(
            displacement.frame(index),
            None if traction is None else traction.frame(index),
            None if readouts is None else readouts[readouts["frame"] == number],
            reference,
            images[index],
        )
    ]
    return pd.DataFrame(rows, columns=["frame", *Finding._fields])


def _findings(
    displacement: Displacement,
    traction: Traction | None,
    readouts: pd.DataFrame | None,
    reference: ImageStatistics | None,
    deformed: ImageStatistics | None,
) -> Iterator[Finding]:
    failure = displacement.failure[0] or (traction.failure[0] if traction else "")
    if failure:
        message = f"Not analysed: {failure.rstrip('.')}."
        yield Finding("analysis", np.nan, "", "failed", message)
    yield from image_findings(reference, deformed, displacement.settings.get("window"))
    if not displacement.failure[0]:
        yield from displacement_findings(displacement, None if failure else traction)
    if traction is not None and not failure:
        yield from traction_findings(traction, readouts)
