"""Which nodes make up the field and each cell, and sums over them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import scipy.sparse

from tfmuq._outlines import Outlines
from tfmuq.results import Traction

_REACH = 2  # the model's spacings; its blur carries traction this far past an outline


@dataclass(frozen=True, eq=False)
class Regions:
    """The field, then each cell. An entry is a node's place in one region.

    Attributes
    ----------
    nodes, owners : shape (n_entries,)
        The entry's index in a flattened map, and its region's; sorted by region.
    areas : shape (n_regions,)
        In µm².
    """

    nodes: np.ndarray
    owners: np.ndarray
    areas: np.ndarray

    @classmethod
    def field(cls, traction: Traction, kept: np.ndarray) -> Self:
        nodes = np.flatnonzero(kept)
        area = len(nodes) * np.prod(traction.spacing)
        return cls(nodes, np.zeros_like(nodes), np.array([area]))

    def with_cells(
        self,
        traction: Traction,
        index: int,
        cells: Outlines,
        labels: np.ndarray,
        ignored: Outlines | None,
    ) -> Self:
        """Add to the field a region for each of the sorted `labels`."""
        spacing = max(traction.spacing)
        if traction.model_spacing is not None:
            spacing = traction.model_spacing[index]
        # Four pixels between nodes place them well enough, and far sooner than all.
        step = max(round(min(traction.spacing) / cells.pixel_size) // 4, 1)
        near = (
            replace(
                cells,
                frames=cells.frames[:, ::step, ::step],
                pixel_size=step * cells.pixel_size,
            )
            .frame(index)
            .nearest(traction.x, traction.y)
        )
        close = near.in_view & (near.distance <= _REACH * spacing)
        nodes = self.nodes[close.flat[self.nodes]]
        owners = 1 + np.searchsorted(labels, near.label.flat[nodes])
        order = np.argsort(owners, kind="stable")
        mapped = _mapped_pixels(traction, index, cells, ignored)
        pixels = label_counts(mapped).reindex(labels, fill_value=0)
        return type(self)(
            np.concatenate([self.nodes, nodes[order]]),
            np.concatenate([self.owners, owners[order]]),
            np.concatenate([self.areas, pixels * cells.pixel_size**2]),
        )

    def within(self, chosen: np.ndarray) -> Self:
        """Keep the `chosen` entries."""
        return replace(self, nodes=self.nodes[chosen], owners=self.owners[chosen])

    @property
    def are_empty(self) -> np.ndarray:
        return (np.diff(self._starts) == 0) | (self.areas == 0)

    def at(self, maps: np.ndarray) -> np.ndarray:
        """Look up maps (..., ny, nx) at each entry."""
        return maps.reshape(*maps.shape[:-2], -1)[..., self.nodes]

    def add(self, entries: np.ndarray) -> np.ndarray:
        """Sum one value an entry over each region."""
        return np.bincount(self.owners, entries, len(self.areas))

    def total(self, values: np.ndarray) -> np.ndarray:
        """Sum a map (ny, nx) over each region."""
        return self.add(self.at(values))

    def totals(self, draws: np.ndarray, weights: np.ndarray | float = 1) -> np.ndarray:
        """Sum `draws` (ny, nx, n), with a weight for each entry, to (n_regions, n)."""
        flat = draws.reshape(-1, draws.shape[-1])
        weights = np.broadcast_to(weights, self.nodes.shape).astype(flat.dtype)
        shape = len(self.areas), len(flat)
        matrix = scipy.sparse.csr_array((weights, self.nodes, self._starts), shape)
        return (matrix @ flat).astype(float)

    def largest(self, entries: np.ndarray) -> np.ndarray:
        """Take the maximum of `entries` (n_entries, ...) over each region."""
        starts = self._starts
        filled = np.diff(starts) > 0
        found = np.zeros((len(self.areas), *entries.shape[1:]))
        found[filled] = np.maximum.reduceat(entries, starts[:-1][filled])
        return found

    @property
    def _starts(self) -> np.ndarray:
        return np.searchsorted(self.owners, np.arange(len(self.areas) + 1))


def label_counts(pixels: np.ndarray) -> pd.Series:
    """Count a mask's pixels by label, in rising order and without the background."""
    flat = pixels.ravel()
    # Outlines come in long runs, so there are far fewer of those to sort.
    starts = np.flatnonzero(np.r_[flat.size > 0, flat[1:] != flat[:-1]])
    lengths, values = np.diff(starts, append=flat.size), flat[starts]
    labels = np.ceil(values[values > 0]).astype(np.int64)
    return pd.Series(lengths[values > 0]).groupby(labels).sum()


def _mapped_pixels(
    traction: Traction, index: int, cells: Outlines, ignored: Outlines | None
) -> np.ndarray:
    """The part of a frame's mask that lies on the map, less what is ignored."""
    pixels, u = cells.frames[index % len(cells.frames)], cells.displacement
    places, spans = [], []
    for nodes, step, drift, length in zip(
        (traction.x, traction.y),
        traction.spacing,
        (u.drift_x[index], u.drift_y[index]),
        pixels.shape[::-1],
        strict=True,
    ):
        place = np.arange(length) * cells.pixel_size - drift
        spans.append(slice(*place.searchsorted(nodes[[0, -1]] + (-step / 2, step / 2))))
        places.append(place[spans[-1]])
    pixels = pixels[spans[1], spans[0]]
    return pixels if ignored is None else pixels * ~ignored.covers(*places)
