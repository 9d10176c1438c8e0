"""The chance of each possible pair, given that no spot has two partners."""

import numba
import numpy as np

_SWEEPS, _FULL_SWEEPS = 10, (0, 1, 5)  # the others pass over pairs that are settled
_NEGLIGIBLE = 0.05  # odds


@numba.njit(cache=True, nogil=True, error_model="numpy")
def likeliest_partners(
    candidates: np.ndarray,
    likelihood: np.ndarray,
    count: np.ndarray,
    alone: np.ndarray,
    others_alone: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each spot's likeliest partner (n,), and the chance that it is right.

    The partner means nothing where that chance is under one half.

    Spot i may pair with the first `count[i]` of `candidates[i]`, which number the
    other image's spots. `likelihood` (n, k) is that of a pair over that of a chance
    meeting, and `alone` and `others_alone` are the prior chances of having no partner.
    This is the belief propagation of Williams and Lau (2014), "Approximate evaluation
    of marginal association probabilities with belief propagation".
    """
    n = len(count)
    # Only the pairs that stand a chance are listed, each spot's after the last one's.
    starts, end = np.zeros(n + 1, np.int64), 0
    others, odds = np.empty(likelihood.size, np.int32), np.empty(likelihood.size)
    for i in range(n):
        for c in range(count[i]):
            others[end] = candidates[i, c]
            odds[end] = likelihood[i, c] / (alone[i] * others_alone[others[end]])
            end += odds[end] > _NEGLIGIBLE
        starts[i + 1] = end

    claims, offers = np.zeros(end), np.empty(end)
    claimed = np.ones(len(others_alone))
    best, chance = np.zeros(n, np.int64), np.zeros(n)
    for sweep in range(_SWEEPS):
        full = sweep in _FULL_SWEEPS
        for i in range(n):
            if starts[i] == starts[i + 1] or (chance[i] > 0.999 and not full):
                continue
            total, top = 1.0, starts[i]
            for e in range(starts[i], starts[i + 1]):
                offers[e] = odds[e] / max(claimed[others[e]] - claims[e], 1)
                total += offers[e]
                top = e if offers[e] > offers[top] else top
            for e in range(starts[i], starts[i + 1]):
                claim = odds[e] / max(total - offers[e], 1)
                claimed[others[e]] += claim - claims[e]
                claims[e] = claim
            best[i], chance[i] = top, offers[top] / total

    # In loops, as indexing by arrays would take seconds to compile.
    partner, owner = np.zeros(n, np.int64), np.full(len(others_alone), -1)
    for i in range(n):
        if chance[i] > 0.5:
            partner[i] = others[best[i]]
            owner[partner[i]] = i
    # Belief propagation is too sure where two spots could swap their partners.
    for i in range(n):
        if chance[i] <= 0.5:
            continue
        swaps = 0.0
        for e in range(starts[i], starts[i + 1]):
            rival = owner[others[e]]
            if rival >= 0 and rival != i:
                for f in range(starts[rival], starts[rival + 1]):
                    if others[f] == partner[i]:
                        swaps += odds[e] * odds[f] / odds[best[rival]]
        chance[i] *= (owner[partner[i]] == i) / (1 + swaps / odds[best[i]])
    return partner, chance
