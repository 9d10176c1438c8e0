"""Where the significant traction lies, and whether it points inward or outward."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.cluster.hierarchy import ClusterNode, linkage, to_tree

from tfmuq.quality._resolved import Resolved

_SIGNIFICANT_SNR = 3
_STRONG = 0.2  # of the peak
_MOST_NODES = 400
_RIM = 0.06  # of the field's side
_RADIAL = 0.8  # one cell scores 0.85 or more; a whole monolayer 0.6 by chance
_BALANCED = 0.35


@dataclass(frozen=True, eq=False)
class Pulls:
    """The nodes of strong, significant traction; vectors are complex, x + iy."""

    place: np.ndarray
    force: np.ndarray
    reach_edge: bool

    @classmethod
    def of(cls, resolved: Resolved) -> Self:
        place, force, snr = resolved.place, resolved.force, resolved.snr
        size = np.where(snr >= min(_SIGNIFICANT_SNR, snr.max() / 3), abs(force), 0)
        down, across = (1 + int(_RIM * length) for length in size.shape)
        inside = size[down:-down, across:-across].sum() / (size.sum() or 1)
        strong = np.flatnonzero(size > _STRONG * size.max())
        if len(strong) > _MOST_NODES:
            strong = np.random.default_rng(0).choice(strong, _MOST_NODES, replace=False)
        return cls(place.flat[strong], force.flat[strong], bool(inside < 0.97))

    def outward_share(self) -> float:
        """The share of the force in groups that push out, less that pulling in."""
        if len(self.place) < 4:
            return 0.0
        tree = linkage(np.c_[self.place.real, self.place.imag], "ward")
        return float(sum(self._groups(to_tree(tree))) / abs(self.force).sum())

    def _groups(self, group: ClusterNode) -> Iterator[float]:
        """Split `group` until a part acts as a cell does, and yield its signed force.

        Large groups go first, because two adhesions of neighbouring cells, taken
        alone, look like one cell that pushes.
        """
        if group.count < max(4, len(self.place) // 40):
            return
        members = group.pre_order()
        place, force = self.place[members], self.force[members]
        size = abs(force)
        outward = place - size @ place / size.sum()
        cosine = size**2 @ np.cos(np.angle(force * outward.conj())) / (size @ size)
        if abs(cosine) > _RADIAL and abs(force.sum()) < _BALANCED * size.sum():
            yield np.sign(cosine) * size.sum()
        else:
            yield from self._groups(group.left)
            yield from self._groups(group.right)
