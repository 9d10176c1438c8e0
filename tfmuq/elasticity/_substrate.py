"""A linear elastic layer bonded to glass, and its response to one wave of traction."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from tfmuq._backend import Array
from tfmuq.errors import InputError, require_positive

# Glass further than this many 1/k below the beads changes nothing in float64.
_UNFELT = 40.0
_LAYER_DEPTHS = 8  # of the quadrature over a layer of beads
_RANGE = re.compile(r"(?<=[\d.])\s*(?:-|–|to)\s*")


@dataclass(frozen=True, kw_only=True)
class Substrate:
    """A flat, isotropic gel whose surface carries no normal stress.

    Attributes
    ----------
    young : float
        Young's modulus, in Pa.
    poisson : float
        Poisson's ratio, from 0 to 0.5 inclusive.
    thickness : float
        From the glass to the surface, in µm; `math.inf` for a half-space.
    bead_depth : float, (top, bottom) or None
        How far below the surface the imaged beads lie, in µm: at one depth, or anywhere
        in a layer. With None, the adaptive method looks for a layer in the beads'
        motion; everything else takes them to lie on the surface.
    """

    young: float
    poisson: float
    thickness: float
    bead_depth: float | tuple[float, float] | None = None

    def __post_init__(self) -> None:
        require_positive("Young's modulus (Pa)", self.young)
        if not 0 <= self.poisson <= 0.5:
            raise InputError(
                f"Poisson's ratio must be from 0 to 0.5, got {self.poisson!r}"
            )
        if not self.thickness > 0:
            raise InputError(
                f"the thickness (µm) must be positive or inf, got {self.thickness!r}"
            )
        shape = np.asarray(self.bead_depth).shape
        if shape == (2,):  # a list would not be hashable
            object.__setattr__(self, "bead_depth", self.layer)
        elif shape:
            raise InputError(
                "the bead depth (µm) must be one number or (top, bottom), got "
                f"{self.bead_depth!r}"
            )
        top, bottom = self.layer
        if not 0 <= top <= bottom < self.thickness:
            raise InputError(
                "the bead depth (µm) must be at least 0 and less than the thickness, "
                f"with the top of a layer first; got {self.bead_depth!r}"
            )

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        """Read the gel back from `settings`, or from any mapping that includes them."""
        depth = settings.get("bead_depth")
        return cls(
            young=float(settings["young"]),
            poisson=float(settings["poisson"]),
            thickness=float(settings["thickness"]),
            bead_depth=None if depth is None else _depth_from(str(depth)),
        )

    @property
    def settings(self) -> dict[str, float | str]:
        """The constants as a result records them: a layer as text, such as "0-1"."""
        names = "young", "poisson", "thickness"
        found: dict[str, float | str] = {n: float(getattr(self, n)) for n in names}
        if self.bead_depth is not None:
            top, bottom = self.layer
            found["bead_depth"] = top if top == bottom else f"{top:.12g}-{bottom:.12g}"
        return found

    @property
    def layer(self) -> tuple[float, float]:
        """The least and the greatest depth of a bead, in µm."""
        depth = 0.0 if self.bead_depth is None else self.bead_depth
        top, bottom = np.broadcast_to(np.asarray(depth, float), 2).tolist()
        return top, bottom

    def at_depth(self, depth: float) -> Self:
        """Return the same gel with all its beads `depth` µm below the surface."""
        return replace(self, bead_depth=depth)

    @property
    def shear_modulus(self) -> float:
        """In Pa."""
        return self.young / (2 * (1 + self.poisson))

    def compliances(self, wavenumber: Array) -> tuple[Array, Array]:
        """Return the beads' displacement per unit traction for plane waves.

        At the surface this is the paper's Eq. 5, with its misprint corrected and
        written in decaying exponentials so that thick gels cannot overflow. For a
        layer of beads it is the mean over their depths.

        Parameters
        ----------
        wavenumber : ndarray
            Positive, in rad/µm.

        Returns
        -------
        along, across : ndarray, shaped like `wavenumber`
            For traction along and across the wave vector, in µm/Pa.
        """
        top, bottom = self.layer
        if top == bottom:
            return self._compliances_at(top, wavenumber)
        # Short waves die out near the top, so the depths crowd there.
        nodes, weights = np.polynomial.legendre.leggauss(_LAYER_DEPTHS)
        along = across = 0 * wavenumber
        for root, weight in zip((nodes + 1) / 2, weights, strict=True):
            here = self._compliances_at(top + (bottom - top) * root**2, wavenumber)
            along = along + weight * root * here[0]
            across = across + weight * root * here[1]
        return along, across

    def _compliances_at(self, depth: float, wavenumber: Array) -> tuple[Array, Array]:
        nu = self.poisson
        kappa = 3 - 4 * nu
        above = wavenumber * depth
        below = np.minimum(wavenumber * (self.thickness - depth), _UNFELT)
        total = above + below

        damping = 1 + np.exp(-2 * total)
        sech2 = 4 * np.exp(-2 * total) / damping**2
        # sinh(below) / cosh(total), then cosh(above) / cosh(total)².
        shear = -np.exp(-above) * np.expm1(-2 * below) / damping
        echo = 2 * np.exp(-total - below) * (1 + np.exp(-2 * above)) / damping**2

        direct = kappa * shear * (2 * (1 - nu) - above * np.tanh(total))
        reflected = below * echo * (2 * (1 - nu) - total * np.tanh(above))
        confinement = kappa + ((1 - 2 * nu) ** 2 + total**2) * sech2
        stiffness = self.shear_modulus * wavenumber
        return (direct + reflected) / (2 * confinement * stiffness), shear / stiffness


def _depth_from(text: str) -> float | tuple[float, float]:
    try:
        top, *rest = map(float, _RANGE.split(text, maxsplit=1))
    except ValueError:
        raise InputError(
            "the bead depth (µm) must be a number, such as 0.5, or a range, such as "
            f"0-1; got {text!r}"
        ) from None
    return (top, rest[0]) if rest else top
