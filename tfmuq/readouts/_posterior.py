"""One frame's posterior, and the evidence in it that a node bears traction."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import ndimage

from tfmuq.results import Traction

_BLURS = 1, 2, 4  # Gaussians' σ in nodes, each tried where finer ones show nothing
# The ratio of signal to noise that earns half the trust, then a lax and a strict one.
_CLEAR, _LAX, _STRICT = 2.4, 1.7, 3.0
_DISMISSED = 0.1  # of what is dismissed as noise stays in question
_NEIGHBOURHOOD = 6  # nodes
# (mean |t|)² / mean |t|² is π/4 for a Gaussian field, and far less around adhesions.
_PATCHY, _EVEN = 0.6, 0.72
TINY = 1e-50


@dataclass(frozen=True, eq=False)
class Posterior:
    """`mean` (2, ny, nx) and each draw's `errors` from it (2, ny, nx, n), in Pa.

    The draws come last, so that a sum over nodes serves all of them in one pass.
    `hidden_energy` (pJ) and `hidden_power` are as in a `Traction`.
    """

    mean: np.ndarray
    errors: np.ndarray
    hidden_energy: float = 0.0
    hidden_power: float = 1.0

    @classmethod
    def of_frame(cls, traction: Traction, index: int, kept: np.ndarray) -> Self:
        """Take the nodes that are not `kept` to bear nothing."""
        mean = np.array([traction.tx[index], traction.ty[index]], float)
        if traction.settings.get("masked"):
            kept = kept & mean.any(axis=0)  # format 1's draws go on outside the mask
        errors = np.empty((*mean.shape, traction.tx_draws.shape[1]), np.float32)
        for axis, draws in enumerate((traction.tx_draws, traction.ty_draws)):
            errors[axis] = np.moveaxis(draws[index] - np.float32(mean[axis]), 0, -1)
        errors[:, ~kept] = 0
        hidden = traction.hidden_energy, traction.hidden_power
        bounds = (float(one[index]) for one in hidden if one is not None)
        return cls(mean * kept, errors, *bounds)

    @property
    def n_draws(self) -> int:
        return self.errors.shape[-1]

    @cached_property
    def size(self) -> np.ndarray:
        """|t| of the mean, shape (ny, nx)."""
        return np.hypot(*self.mean)

    @cached_property
    def variance(self) -> np.ndarray:
        """Of both components together, shape (ny, nx)."""
        return mean_square(self.errors)

    @cached_property
    def sizes(self) -> np.ndarray:
        """|t| of each draw, shape (ny, nx, n)."""
        draws = self.errors + self.mean[..., None].astype(np.float32)
        return np.sqrt(np.einsum("c...,c...->...", draws, draws))

    @cached_property
    def typical_size(self) -> np.ndarray:
        """The draws' mean |t|, which counts their noise; shape (ny, nx)."""
        return self.sizes.mean(axis=-1)

    def scales(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the traction's mean and variance, sharp and then ever more blurred."""
        mean, errors, done = self.mean, self.errors, 0
        yield mean, self.variance
        for sigma in _BLURS:
            # The variance is smooth, so each blur keeps only every other node.
            more, done = np.sqrt(sigma**2 - done**2), sigma
            down, across = (
                ndimage.gaussian_filter1d(spikes[::2], more / sigma, mode="constant")
                for n in errors.shape[1:3]
                for spikes in [np.eye(n, dtype=np.float32)]
            )
            mean, errors = blur(mean, more), resampled(errors, down, across)
            rows, columns = (
                interpolation(np.arange(n), np.arange(0, n, 2 * sigma))
                for n in mean.shape[1:]
            )
            yield mean, rows @ mean_square(errors) @ columns.T


@dataclass(frozen=True, eq=False)
class Evidence:
    """What the posterior shows at each node; maps have shape (ny, nx).

    Attributes
    ----------
    trust
        From 0 where the traction is noise to 1 where it is clear at some scale.
    direction : shape (2, ny, nx)
        Its direction at the finest such scale, shortened by the trust. Traction is
        projected on this in place of taking its length, so that noise cancels.
    size, doubt
        That projection of the mean, and the part of it in question, in Pa.
    unresolved
        What detail that the mean lacks adds to |t|, where traction is everywhere.
    """

    trust: np.ndarray
    direction: np.ndarray
    size: np.ndarray
    doubt: np.ndarray
    unresolved: np.ndarray

    @classmethod
    def of(cls, posterior: Posterior) -> Self:
        mean, size = posterior.mean, posterior.size
        ratios = np.array([_CLEAR, _LAX, _STRICT])
        (direction, lax, strict), (trust, _, _) = _finest_clear(posterior, ratios)
        # Where traction is everywhere, as under a monolayer, a quiet node is no sign of
        # bare gel: the prior holds there, and the mean is taken as it is.
        even = _evenness(size, trust)
        direction += even * (mean / (size + TINY) - direction)
        clean = dot(direction, mean)
        unresolved = even * (posterior.typical_size - size) / 2
        doubt = (
            (1 - even) * dot(lax - strict, mean)
            + _DISMISSED * (size - clean)
            + unresolved
        )
        return cls(trust + even * (1 - trust), direction, clean, doubt, unresolved)


def dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("c...,c...->...", first, second)


def mean_square(errors: np.ndarray) -> np.ndarray:
    """Sum over the components, which come first; average over draws, which end."""
    return np.einsum("cyxn,cyxn->yx", errors, errors).astype(float) / errors.shape[-1]


def blur(maps: np.ndarray, sigma: float) -> np.ndarray:
    return ndimage.gaussian_filter(maps, sigma, axes=(-2, -1), mode="constant")


def resampled(errors: np.ndarray, down: np.ndarray, across: np.ndarray) -> np.ndarray:
    """Apply one matrix along y and one along x to `errors` (2, ny, nx, n)."""
    _, ny, nx, n = errors.shape
    return across @ (down @ errors.reshape(2, ny, -1)).reshape(2, -1, nx, n)


def interpolation(wanted: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The matrix that takes values at `known` linearly to `wanted`."""
    index = np.arange(len(known))
    return np.maximum(1 - abs(np.interp(wanted, known, index)[:, None] - index), 0)


def _finest_clear(
    posterior: Posterior, ratios: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return direction and trust for each ratio of signal to noise that is clear."""
    direction = np.zeros((len(ratios), *posterior.mean.shape))
    trust = np.zeros_like(direction[:, 0])
    for mean, variance in posterior.scales():
        power = dot(mean, mean) + TINY
        noise = variance / power
        gain = (1 - trust) / (1 + np.multiply.outer(ratios**6, noise * noise * noise))
        gain *= power > TINY
        direction += gain[:, None] * (mean / np.sqrt(power))
        trust += gain
    return direction, trust


def _evenness(size: np.ndarray, trust: np.ndarray) -> np.ndarray:
    """From 0 around patches and on bare gel, to 1 where clear traction is all over."""
    present = size > 0
    maps = np.array([present, present * trust, size, size**2])
    room, trusted, first, second = blur(maps, _NEIGHBOURHOOD) + TINY
    spread = np.interp(first**2 / (room * second), [_PATCHY, _EVEN], [0, 1])
    return present * spread * np.interp(trusted / room, [0.2, 0.7], [0, 1])
