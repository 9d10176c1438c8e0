"""Which spot of the deformed image is which spot of the reference.

Each round weighs every likely partner of a spot, by its distance from the predicted
place and by its brightness. The pairs that are nearly sure then predict the others
anew, so that they grow from quiet gel onto the adhesions. A spot never predicts
itself, and so a wrong pair is undone once its neighbours are right.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from tfmuq.errors import InputError
from tfmuq.piv._assignment import likeliest_partners
from tfmuq.piv._gaussians import FLUX, PLACE, SIGMA
from tfmuq.piv._kriging import NEIGHBOURS, krige
from tfmuq.piv._points import medians, nearest
from tfmuq.piv._spots import SpotImage, robust_std

_FEWEST_BEADS = 10
_FEW, _MANY = (
    3,
    24,
)  # candidates, for a spot that is where it should be and one in doubt
_MAX_ROUNDS = 10
_SURE, _STILL_SURE = 0.8, 0.6  # the chances at which a pair is made, and kept
_LEAST_ALONE = 0.01
# A bead on an adhesion is dragged further than its neighbours foretell, the same way.
# This share of the beads is expected to be, by so much of the foretold shift, and with
# such spreads along it and across it. All were set on synth's focal adhesions.
_DRAGGED, _AHEAD, _ALONG, _ACROSS = 0.03, 0.4, 0.5, 0.15
_WIDER = 4.0
_MERGING = 0.03  # the share of spots that gain or lose a bead between the images
_CROWD, _OV, _NU = 0.5, 0.4, 6


@dataclass(frozen=True, eq=False)
class Pairing:
    """For each of the reference's n spots, its partner and what its neighbours say.

    Attributes
    ----------
    partner : ndarray of int, shape (n,)
        Indexes the deformed image's spots; -1 for none.
    shift, variance : ndarray, shape (n, 2) and (n,)
        The prediction from the paired neighbours, and a component's variance, in px.
    neighbours : ndarray of int, shape (n, k)
        Those neighbours.
    """

    partner: np.ndarray
    shift: np.ndarray
    variance: np.ndarray
    neighbours: np.ndarray


def require_beads(count: int) -> None:
    if count < _FEWEST_BEADS:
        raise InputError(
            f"only {count} beads can be matched between the images; check that "
            "both show the same place, in focus"
        )


def pair_spots(
    reference: SpotImage, deformed: SpotImage, shift: np.ndarray, variance: np.ndarray
) -> Pairing:
    """Start from a rough `shift` (n, 2) of each spot, of `variance` (n,), in px."""
    require_beads(min(len(reference.spots), len(deformed.spots)))
    search = _Search(reference, deformed, shift, variance)
    changed = search.assign()
    for _ in range(_MAX_ROUNDS):
        search.predict(changed)
        changed = search.assign()
        if not changed.any():
            break
    return Pairing(search.partner, search.shift, search.variance, search.neighbours)


class _Side:
    """One image's spots, and how far each can be trusted.

    Attributes
    ----------
    place, light : ndarray, shape (n, 2) and (n,)
        In px, and the logarithm of the flux.
    place_variance, light_variance : ndarray, shape (n,)
        From noise, and from sharing light with the next spot.
    alone : ndarray, shape (n,)
        The prior chance of having no partner.
    """

    def __init__(self, image: SpotImage) -> None:
        spots = image.spots
        self.place, self.light = spots[:, PLACE].copy(), np.log(spots[:, FLUX])
        everyone, variance = np.arange(len(spots)), spots[:, SIGMA] ** 2
        other = nearest(self.place, everyone, everyone, 1)[:, 0]
        apart = ((self.place - self.place[other]) ** 2).sum(axis=1)
        self._overlap = np.exp(-apart / (2 * (variance + variance[other])))
        noise = 2 * (image.flux_error / spots[:, FLUX]) ** 2
        self.light_variance = noise + (_OV * self._overlap) ** 2 + 0.02**2
        self.place_variance = self.light_variance * variance
        self.in_view = np.ones(len(spots), bool)
        self.alone = np.full(len(spots), 0.1)
        # Spots that are noise or halo are faint, so the chance goes by brightness.
        rank = np.argsort(np.argsort(self.light)) / len(spots)
        self._class = np.digitize(rank, [0.03, 0.1, 0.2, 0.35, 0.6])

    def learn(self, paired: np.ndarray) -> None:
        """Set `alone` by the share of similar spots that are not `paired`."""
        crowding = _CROWD * self._overlap**2
        weight = self.in_view * (0.02 / (crowding + 0.02)) ** 2
        lone, count = (np.bincount(self._class, w) for w in (weight * ~paired, weight))
        overall = (lone.sum() + 1) / (count.sum() + 2)
        share = np.maximum((lone + 10 * overall) / (count + 10), _LEAST_ALONE)
        self.alone = np.where(
            self.in_view, np.minimum(share[self._class] + crowding, 1), 1
        )


class _Search:
    """The pairs so far, and each reference spot's prediction and candidates."""

    def __init__(
        self,
        reference: SpotImage,
        deformed: SpotImage,
        shift: np.ndarray,
        variance: np.ndarray,
    ) -> None:
        self.first, self.second = first, second = _Side(reference), _Side(deformed)
        self.shift, self.variance = shift.copy(), variance.copy()
        self._drift, self._width = np.median(shift, axis=0), deformed.width
        self._density = len(second.place) / deformed.area
        self._tree = KDTree(second.place, balanced_tree=False, compact_nodes=False)
        # A rare brightness says more about who is who.
        usual = np.median(second.light)
        spread = robust_std(second.light - usual) ** 2 + second.light_variance
        self._commonness = _student(
            ((second.light - usual) ** 2 / spread), 3, 1
        ) / np.sqrt(spread)

        n = len(shift)
        self._gain = np.full(n, usual - np.median(first.light))
        self._gain_spread = 0.3
        self.partner, self.neighbours = np.full(n, -1), np.empty((n, 0), int)
        self._candidates, self._odds = (
            np.zeros((n, _MANY), np.int32),
            np.zeros((n, _MANY)),
        )
        self._count = np.zeros(n, int)
        self._weigh(np.arange(n), _FEW)
        first.in_view = deformed.shows(first.place + shift)
        both = np.vstack([first.place + shift, second.place])
        closest = nearest(both, np.arange(n), np.arange(n, len(both)), 1)[:, 0]
        second.in_view = reference.shows(second.place - shift[closest])

    def assign(self) -> np.ndarray:
        """Choose the pairs anew; return which spots changed their partner."""
        best, chance = likeliest_partners(
            self._candidates,
            self._odds,
            self._count,
            self.first.alone,
            self.second.alone,
        )
        # A pair is kept on less than it is made on, or some would come and go for ever.
        sure = chance > np.where(best == self.partner, _STILL_SURE, _SURE)
        before, self.partner = self.partner, np.where(sure, best, -1)
        require_beads(int(sure.sum()))
        self.first.learn(sure)
        self.second.learn(np.bincount(best[sure], minlength=len(self.second.light)) > 0)
        return self.partner != before

    def predict(self, changed: np.ndarray) -> None:
        """Bring the spots near the `changed` pairs up to date."""
        first, second, partner = self.first, self.second, self.partner
        known = np.flatnonzero(partner >= 0)
        count = min(NEIGHBOURS, len(known) - 1)
        if self.neighbours.shape[1] == count:
            near = changed[self.neighbours].max(axis=1)
            near[self.neighbours[changed]] = True
            near |= (partner < 0) & near[self.neighbours[:, :3]].any(axis=1)
        else:
            self.neighbours = np.empty((len(partner), count), int)
            near = np.ones_like(changed)
        stale = np.flatnonzero(near)
        self.neighbours[stale] = around = nearest(first.place, known, stale, count)

        shift = second.place[partner] - first.place
        ratio = second.light[partner] - first.light
        self._gain[stale] = medians(ratio, around)
        self._gain_spread = robust_std((ratio - self._gain)[known])
        error = first.place_variance + second.place_variance[partner]
        # A pair that differs in brightness may be part of a group, off its centre.
        unlike = np.minimum((ratio - self._gain) ** 2, 1) * self._width**2
        self.shift[stale], self.variance[stale] = krige(
            first.place, shift, error + unlike, stale, around
        )

        gap = ((shift - self.shift) ** 2).sum(axis=1)
        reach = self.variance + (0.1 * (self.shift - self._drift) ** 2).sum(axis=1)
        doubtful = (partner < 0) | (gap > 9 * (self.variance + error))
        doubtful |= self.variance * self._density > 0.01
        doubtful &= reach * self._density > 0.003
        self._weigh(np.flatnonzero(near & ~doubtful), _FEW)
        self._weigh(np.flatnonzero(doubtful & (near | (self._count < _MANY))), _MANY)

    def _weigh(self, which: np.ndarray, count: int) -> None:
        """List `count` candidates for the spots `which`, and weigh them."""
        first, second = self.first, self.second
        expected, pull = (
            (first.place + self.shift)[which],
            self.shift[which] - self._drift,
        )
        ahead = _AHEAD * pull * (count > _FEW)
        count = min(count, len(second.place))
        near = self._tree.query(expected + ahead, count)[1]
        gap = (second.place[near] - expected[:, None]).view(complex)[..., 0]
        variance = self.variance[which, None]
        error = (
            variance + first.place_variance[which, None] + second.place_variance[near]
        )
        smooth = _student((gap.real**2 + gap.imag**2) / error, _NU, 2) / error

        pull = pull.view(complex) + 1e-9
        length = abs(pull)
        gap = gap * (pull.conj() / length) - _AHEAD * length
        error = error + _WIDER * variance
        along, across = (_ALONG * length) ** 2 + error, (_ACROSS * length) ** 2 + error
        dragged = _student(gap.real**2 / along + gap.imag**2 / across, 3, 2)
        place = (1 - _DRAGGED) * smooth + _DRAGGED * dragged / np.sqrt(along * across)

        change = second.light[near] - (first.light + self._gain)[which, None]
        spread = (
            self._gain_spread**2
            + first.light_variance[which, None]
            + second.light_variance[near]
        )
        light = (
            _student(change**2 / spread, 3, 1)
            / np.sqrt(spread)
            / self._commonness[near]
        )
        light = (1 - _MERGING) * light + _MERGING
        self._candidates[which, :count], self._count[which] = near, count
        self._odds[which, :count] = place / self._density * light


def _student(square: np.ndarray, freedom: int, dimensions: int) -> np.ndarray:
    """The density of a standard Student's t, at a squared distance from its centre."""
    power = (freedom + dimensions) / 2
    peak = (
        math.gamma(power)
        / math.gamma(freedom / 2)
        / (freedom * np.pi) ** (dimensions / 2)
    )
    return peak * (1 + square / freedom) ** -power
