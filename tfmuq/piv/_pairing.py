"""Which spot of the deformed image is which spot of the reference.

Each round weighs every likely partner of a spot, by its distance from the predicted
place and by its brightness. The pairs that are nearly sure then predict the others
anew, so that they grow from quiet gel onto the adhesions. A spot never predicts
itself, and so a wrong pair is undone once its neighbours are right.
"""

import math
from dataclasses import dataclass

import numpy as np

from tfmuq.errors import InputError
from tfmuq.piv._assignment import likeliest_partners
from tfmuq.piv._gaussians import FLUX, PLACE, SIGMA
from tfmuq.piv._kriging import NEIGHBOURS, krige
from tfmuq.piv._points import medians, nearest, nearest_to
from tfmuq.piv._spots import SpotImage, robust_std

_FEWEST_BEADS = 10
_LEAST_SHARE = 0.25  # real pairs reach 0.7, and unrelated images lose all their pairs
_CANDIDATES = 3, 8, 24
_REACHES = 0.01, 0.06  # spots in the square of the reach, at which there are more
# The rounds end when the pairs have not grown by this share in this many.
_GROWTH, _PATIENCE, _MAX_ROUNDS = 1e-3, 3, 30
_SURE, _STILL_SURE = 0.8, 0.6  # the chances at which a pair is made, and kept
_LEAST_ALONE = 0.01  # the chance that even a clear spot has no partner
_MERGING = 0.02  # the share of spots that gain or lose a bead between the images
_FREEDOM = 4  # of Student's t, for places and for brightness
# A bead on an adhesion is dragged on, in the direction that its neighbours move. These
# are how far, and the spreads along and across that way, as shares of their shift.
# They were set on synth's focal adhesions, where a third more or less changes little.
_AHEAD, _ALONG, _ACROSS = 0.5, 0.5, 0.1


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


def require_beads(count: int, due: int = 0) -> None:
    """Refuse a `count` of beads that is too small in itself, or out of those `due`."""
    if count < max(_FEWEST_BEADS, _LEAST_SHARE * due):
        raise InputError(
            f"the beads do not match between the images: only {count} can be paired. "
            "Check that both show the same place, in focus"
        )


def pair_spots(
    reference: SpotImage, deformed: SpotImage, shift: np.ndarray, variance: np.ndarray
) -> Pairing:
    """Start from a rough `shift` (n, 2) of each spot, of `variance` (n,), in px."""
    require_beads(min(len(reference.spots), len(deformed.spots)))
    search = _Search(reference, deformed, shift, variance)
    changed, most, idle = search.assign(), 0, 0
    for _ in range(_MAX_ROUNDS):
        search.predict(changed)
        changed = search.assign()
        count = int(np.count_nonzero(search.partner >= 0))
        most, idle = (count, 0) if count > most * (1 + _GROWTH) else (most, idle + 1)
        if idle >= _PATIENCE or not changed.any():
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
    in_view : ndarray of bool, shape (n,)
        Whether the other image shows the place where its partner should be.
    alone : ndarray, shape (n,)
        The prior chance of having no partner.
    """

    def __init__(self, image: SpotImage) -> None:
        spots = image.spots
        self.place, self.light = spots[:, PLACE].copy(), np.log(spots[:, FLUX])
        everyone, variance = np.arange(len(spots)), spots[:, SIGMA] ** 2
        other = nearest(self.place, everyone, everyone, 1)[:, 0]
        apart = ((self.place - self.place[other]) ** 2).sum(axis=1)
        self._crowding = np.exp(-apart / (variance + variance[other]))
        noise = 2 * (image.flux_error / spots[:, FLUX]) ** 2
        self.light_variance = noise + 0.4**2 * self._crowding + 0.005**2
        self.place_variance = self.light_variance * variance
        self.in_view = np.ones(len(spots), bool)
        self.alone = np.full(len(spots), 0.1)
        # Spots that are noise or halo are faint, so the chance goes by brightness.
        edges = np.quantile(self.light, [0.03, 0.1, 0.2, 0.35, 0.6])
        self._class = np.digitize(self.light, edges)

    def learn(self, paired: np.ndarray) -> None:
        """Set `alone` by the share of similar, lone spots that are not `paired`."""
        weight = self.in_view / (1 + 25 * self._crowding) ** 2
        lone, count = (np.bincount(self._class, w) for w in (weight * ~paired, weight))
        overall = (lone.sum() + 1) / (count.sum() + 2)
        share = np.maximum((lone + 10 * overall) / (count + 10), _LEAST_ALONE)
        # Touching spots may be one spot in the other image.
        alone = np.minimum(share[self._class] + self._crowding / 2, 1)
        self.alone = np.where(self.in_view, alone, 1)


class _Search:
    """The pairs so far, and each reference spot's prediction and candidates."""

    def __init__(
        self,
        reference: SpotImage,
        deformed: SpotImage,
        shift: np.ndarray,
        variance: np.ndarray,
    ) -> None:
        self._first, self._second = first, second = _Side(reference), _Side(deformed)
        n = len(shift)
        closest = nearest_to(second.place, first.place + shift, 1)[:, 0]
        first.in_view = deformed.shows(first.place + shift)
        second.in_view = reference.shows(second.place - shift[closest])

        self._drift = np.median(shift, axis=0)
        self._density = len(second.place) / deformed.area
        # A rare brightness says more about who is who.
        rarity = second.light - np.median(second.light)
        spread = robust_std(rarity) ** 2 + second.light_variance
        self._commonness = _student(rarity**2 / spread, 1) / np.sqrt(spread)

        self.shift, self.variance = shift.copy(), variance.copy()
        self.partner, self.neighbours = np.full(n, -1), np.empty((n, 0), int)
        self._gain = np.full(n, np.median(second.light) - np.median(first.light))
        self._gain_spread = 0.3
        self._candidates = np.zeros((n, _CANDIDATES[-1]), np.int32)
        self._likelihood, self._count = np.zeros((n, _CANDIDATES[-1])), np.zeros(n, int)
        self._weigh(np.arange(n), _CANDIDATES[0])

    def assign(self) -> np.ndarray:
        """Choose the pairs anew; return which spots changed their partner."""
        first, second = self._first, self._second
        best, chance = likeliest_partners(
            self._candidates, self._likelihood, self._count, first.alone, second.alone
        )
        # A pair is kept on less than it is made on, or some would come and go for ever.
        sure = chance > np.where(best == self.partner, _STILL_SURE, _SURE)
        before, self.partner = self.partner, np.where(sure, best, -1)
        require_beads(int(sure.sum()))
        first.learn(sure)
        second.learn(np.bincount(best[sure], minlength=len(second.light)) > 0)
        return self.partner != before

    def predict(self, changed: np.ndarray) -> None:
        """Bring the spots near the `changed` pairs up to date."""
        first, second, partner = self._first, self._second, self.partner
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

        ratio = second.light[partner] - first.light
        self._gain[stale] = medians(ratio, around)
        self._gain_spread = robust_std((ratio - self._gain)[known])
        shift = second.place[partner] - first.place
        error = first.place_variance + second.place_variance[partner]
        self.shift[stale], self.variance[stale] = krige(
            first.place, shift, error, stale, around
        )

        # A spot in doubt gets more candidates, the more spots lie within its reach.
        gap = ((shift - self.shift) ** 2).sum(axis=1)
        doubt = (partner < 0) | (gap > 9 * (self.variance + error))
        doubt |= self.variance * self._density > 0.01
        reach = self.variance + 0.1 * ((self.shift - self._drift) ** 2).sum(axis=1)
        wanted = np.take(
            _CANDIDATES, np.digitize(doubt * reach * self._density, _REACHES)
        )
        for count in _CANDIDATES:
            due = near | (self._count < count)
            self._weigh(np.flatnonzero(due & (wanted == count)), count)

    def _weigh(self, which: np.ndarray, count: int) -> None:
        """List `count` candidates for the spots `which`, and weigh them."""
        centre = self._first.place[which] + self.shift[which]
        if count > _CANDIDATES[0]:
            centre += _AHEAD * (self.shift[which] - self._drift)
        count = min(count, len(self._second.place))
        near = nearest_to(centre, self._second.place, count)
        self._candidates[which, :count], self._count[which] = near, count
        likelihood = self._by_place(which, near) * self._by_light(which, near)
        self._likelihood[which, :count] = likelihood

    def _by_place(self, which: np.ndarray, near: np.ndarray) -> np.ndarray:
        """How much likelier a partner is than a stranger to lie where `near` do."""
        first, second, shift = self._first, self._second, self.shift[which]
        gap = second.place[near] - (first.place[which] + shift)[:, None]
        gap, pull = gap.view(complex)[..., 0], (shift - self._drift).view(complex)
        variance, length = self.variance[which, None], abs(pull + 1e-9)
        error = (
            variance + first.place_variance[which, None] + second.place_variance[near]
        )
        carried = _student(abs(gap) ** 2 / error, 2) / error

        gap = gap * ((pull.conj() + 1e-9) / length) - _AHEAD * length
        along, across = (_ALONG * length) ** 2 + error, (_ACROSS * length) ** 2 + error
        dragged = _student(gap.real**2 / along + gap.imag**2 / across, 2)
        dragged /= np.sqrt(along * across)
        # An adhesion is likely where the neighbours disagree by a tenth of their shift.
        share = np.clip(variance / (0.1**2 * (length**2 + 1)), 0.01, 0.5)
        return ((1 - share) * carried + share * dragged) / self._density

    def _by_light(self, which: np.ndarray, near: np.ndarray) -> np.ndarray:
        """How much likelier a partner is than a stranger to be as bright as `near`."""
        first, second = self._first, self._second
        change = second.light[near] - (first.light[which] + self._gain[which])[:, None]
        variance = first.light_variance[which, None] + second.light_variance[near]
        variance += self._gain_spread**2
        alike = _student(change**2 / variance, 1) / np.sqrt(variance)
        return (1 - _MERGING) * alike / self._commonness[near] + _MERGING


def _student(square: np.ndarray, dimensions: int) -> np.ndarray:
    """The density of a standard Student's t, at a squared distance from its centre."""
    power = (_FREEDOM + dimensions) / 2
    peak = math.gamma(power) / math.gamma(_FREEDOM / 2)
    peak /= (_FREEDOM * np.pi) ** (dimensions / 2)
    return peak * np.exp(-power * np.log1p(square / _FREEDOM))
