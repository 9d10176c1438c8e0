"""The result's grid, and the fits' traction laid onto it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import scipy.fft
from scipy import ndimage

from tfmuq._backend import Array, backend_of, download, upload
from tfmuq.inference._adaptive._detail import Detail
from tfmuq.inference._adaptive._fit import Fit
from tfmuq.inference._adaptive._lattice import smooth
from tfmuq.inference._adaptive._patches import main_fit
from tfmuq.inference._normals import Streams, standard_normal
from tfmuq.results import Displacement

_NODES_A_SIDE = 100, 320  # the most bounds a frame's draws to 80 MB
_STEPS = 0.25, 0.5  # in gaps between beads; finer ones showed adhesions no better
_POOLED = 0.7  # nodes
_CLOSEST = 2.5  # px; beads that are closer cannot be told apart


def result_nodes(displacement: Displacement) -> list[np.ndarray]:
    """Return x and y in µm, which all frames share whatever lattices each needed.

    Beads show traction down to half the gap between them, over the whole image.
    Vectors show half a window, and no less than their own spacing.
    """
    u, settings = displacement, displacement.settings
    if u.bead_std is None or "image_width" not in settings:
        step = max(u.window_width / 2, min(u.spacing))
        return [
            np.linspace(axis[0], axis[-1], max(round(np.ptp(axis) / step), 1) + 1)
            for axis in (u.x, u.y)
        ]
    size = np.array([settings["image_width"], settings["image_height"]], float) - 1
    coarsest, finest = np.sqrt(size.prod()) / _NODES_A_SIDE
    gap = float(settings.get("bead_spacing", 16))  # which format 1 may lack
    step = max(np.clip(coarsest, *gap * np.array(_STEPS)), finest, _CLOSEST)
    step = min(step, size.min() / 8)
    return [
        float(settings["pixel_size"]) * (rest / 2 + step * np.arange(count + 1))
        for count, rest in zip(*np.divmod(size, step), strict=True)
    ]


@dataclass(frozen=True, eq=False)
class Canvas:
    """Maps on the nodes `x` by `y`: the first of `fits`, with the others pasted in."""

    fits: list[Fit]
    x: np.ndarray
    y: np.ndarray

    @cached_property
    def main(self) -> Fit:
        return main_fit(self.fits)

    def mean(self) -> Array:
        """Return the posterior mean, shape (2, ny, nx), in Pa."""
        return self._joined(lambda view: view.at_nodes(view.fit.mean())).astype(float)

    def deviations(self, count: int, streams: Streams) -> Array:
        """Draw traction less its mean, `count` times a stream: (n, 2, ny, nx) in Pa."""

        def draw(view: _View) -> Array:
            drawn = view.at_nodes(view.fit.deviations(count, streams))
            if view.fit.prior.blur.has_tail:
                drawn += view.detail(count, streams)
            return drawn

        return self._joined(draw)

    def amplitude(self) -> Array:
        """Return that of the white noise on the main lattice, (ny, nx), in Pa."""
        return self._joined(
            lambda view: (
                np.exp(view.at_nodes(view.fit.prior.log_variance / 2))
                * (view.fit.lattice.spacing / self.main.lattice.spacing)
            )
        )

    def steadied(self, std: np.ndarray) -> np.ndarray:
        """Pool a map (..., ny, nx) of σ from few draws with each node's neighbours.

        Its ratio to the prior's amplitude is smooth, but for the draws' own noise.
        """
        pool = partial(ndimage.gaussian_filter, sigma=_POOLED, axes=(-2, -1))
        usual = pool(download(self.amplitude()).astype(float) ** 2) * (std > 0)
        ratio = np.divide(std**2, usual, out=np.zeros(std.shape), where=std > 0)
        return np.sqrt(usual * pool(ratio) / np.maximum(pool(1.0 * (std > 0)), 1e-9))

    @cached_property
    def _views(self) -> list["_View"]:
        return [_View(fit, self.x, self.y) for fit in self.fits]

    def _joined(self, part: Callable[["_View"], Array]) -> Array:
        whole = part(self._views[0])
        for view in self._views[1:]:
            rows, columns = view.place
            whole[..., rows, columns] = part(view)
        return whole


@dataclass(frozen=True, eq=False)
class _View:
    """A fit, seen at those of the nodes `x` by `y` that lie within its bounds."""

    fit: Fit
    x: np.ndarray
    y: np.ndarray

    @cached_property
    def place(self) -> list[slice]:
        """Its rows and columns in a map."""
        lattice = self.fit.lattice
        across, down = lattice.bounds.T + 1e-6 * lattice.spacing * np.array([-1, 1])
        return [slice(*self.y.searchsorted(down)), slice(*self.x.searchsorted(across))]

    def at_nodes(self, fields: Array) -> Array:
        """Interpolate `fields` (..., ny, nx) from the lattice, in single precision."""
        across, down = self._interpolation
        return down @ fields.astype(np.float32) @ across.T

    def detail(self, count: int, streams: Streams) -> Array:
        """Draw `count` fields from each stream, of what is too fine for the lattice."""
        symbol, shape, amplitude = self._detail_filter
        fft, (ny, nx) = backend_of(symbol).fft, amplitude.shape
        noise = standard_normal(streams, (count, 2, ny, nx), symbol, np.float32)
        noise = noise.reshape(-1, 2, ny, nx) * amplitude
        return fft.irfft2(symbol * fft.rfft2(noise, s=shape), s=shape)[..., :ny, :nx]

    @cached_property
    def _interpolation(self) -> list[Array]:
        rows, columns = self.place
        matrices = self.fit.lattice.interpolation(self.x[columns], self.y[rows])
        return [matrix.astype(np.float32) for matrix in matrices]

    @cached_property
    def _detail_filter(self) -> tuple[Array, tuple[int, int], Array]:
        """Waves too short for the nodes as well are drawn as the shortest they hold.

        So each node has its full variance, and a sum over an area does not.
        """
        prior = self.fit.prior
        detail = Detail(prior, self.fit.resolved)
        amplitude = np.exp(self.at_nodes(np.log(smooth(prior.amplitude**2, 0.7)) / 2))
        ny, nx = (scipy.fft.next_fast_len(n + 2, real=True) for n in amplitude.shape)
        kx, ky = (2 * np.pi * scipy.fft.fftfreq(n) for n in (nx, ny))
        ratio = prior.lattice.spacing / (self.x[1] - self.x[0])
        power = ratio**2 * detail.spectrum(ratio * np.hypot(kx, ky[:, None]))
        shortest = (2 - np.cos(kx) - np.cos(ky[:, None])) ** 3
        power += max(detail.variance - power.mean(), 0) * shortest / shortest.mean()
        symbol = np.sqrt(detail.intermittency * power[:, : nx // 2 + 1])
        return upload(symbol.astype(np.float32), amplitude), (ny, nx), amplitude
