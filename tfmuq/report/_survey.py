"""What the frames of an analysis share, gathered in one pass that keeps no maps."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from tfmuq.report._fitted import value_of
from tfmuq.report._frame import Frame
from tfmuq.report._geometry import round_up
from tfmuq.results import Setting

_USUAL_FRAMES = 0.95  # in a long series, a few wild frames do not set the colours


@dataclass(frozen=True, eq=False)
class Survey:
    """Each frame's number and failure, and each map's shared colour scale.

    `first` is the index of the first frame among those that got furthest, and
    `bead_layer` the median depth (µm) down to which the inversion placed the beads.
    """

    numbers: list[int]
    failures: list[str]
    tops: dict[str, float]
    largest: dict[str, float]
    first: int
    bead_layer: float
    settings: Mapping[str, Setting]

    @classmethod
    def of(cls, frames: Iterable[Frame]) -> Self:
        numbers, failures, limits = [], [], defaultdict(list)
        first, most_maps, layers = 0, -1, []
        settings: Mapping[str, Setting] = {}
        for index, frame in enumerate(frames):
            numbers.append(frame.number)
            failures.append(frame.failure)
            if np.isfinite(layer := value_of(frame.traction, "bead_layer")):
                layers.append(layer)
            for name, panel in frame.maps.items():
                limits[name].append((panel.top, panel.largest))
            if len(frame.maps) > most_maps:
                first, most_maps = index, len(frame.maps)
                inverted = frame.traction if "traction" in frame.maps else None
                settings = (inverted or frame.displacement).settings
        tops, largest = {}, {}
        for name, pairs in limits.items():
            own_tops, peaks = np.transpose(pairs)
            tops[name] = round_up(np.quantile(own_tops, _USUAL_FRAMES, method="higher"))
            largest[name] = peaks.max()
        layer = float(np.median(layers or 0))
        return cls(numbers, failures, tops, largest, first, layer, settings)
