"""The linear system (MᵀWM + αQ) t = b behind every mean, draw and Tikhonov solution."""

import numpy as np
from numpy.typing import DTypeLike

from tfmuq.elasticity import Compliance, Operator
from tfmuq.inference._cg import LinearMap, Solution, conjugate_gradients
from tfmuq.inference._fourier import Filter, impulse_spectrum
from tfmuq.inference._preconditioners import Modes, stationary_inverse
from tfmuq.inference._priors import Prior


def per_field(values: np.ndarray) -> np.ndarray:
    """Shape one number for each system so that it multiplies (n, 2, ny, nx)."""
    return values[:, None, None, None]


class System:
    """Holds M and Q; the weights W and the factor α vary from solve to solve.

    Call `tune` before `solve`, and again when W or α have changed severalfold.
    """

    def __init__(self, operator: Operator, prior: Prior) -> None:
        self.operator = operator
        self.prior = prior
        self._spectrum = impulse_spectrum(operator, prior.shape)
        self.modes = Modes.of(self._spectrum, prior)
        self.dtype: DTypeLike = float
        self._working = operator
        self._precondition: LinearMap = np.copy

    def tune(self, weights: np.ndarray, alpha: float, *, single: bool = False) -> None:
        """Fit the preconditioner to weights of shape (2, ny, nx), in µm⁻².

        `single` allows single precision, if the system is well enough conditioned.
        """
        precision = self.modes.precision(weights.max(), alpha)
        mild = precision.mean() < 1e7 * precision.min()
        self.dtype = np.float32 if single and mild else float
        if type(self.operator) is Compliance:
            self._working = Filter(self._spectrum, self.prior.shape[1], self.dtype)
        self._precondition = stationary_inverse(self.modes, weights, alpha, self.dtype)

    def forward(self, t: np.ndarray) -> np.ndarray:
        """Return M t in the working precision."""
        return np.asarray(self._working.forward(self._cast(t)), self.dtype)

    def adjoint(self, u: np.ndarray) -> np.ndarray:
        """Return Mᵀ u in the working precision."""
        return np.asarray(self._working.adjoint(self._cast(u)), self.dtype)

    def solve(
        self,
        weights: np.ndarray,
        alpha: np.ndarray,
        rhs: np.ndarray,
        *,
        atol: float = 0.0,
        rtol: float = 0.0,
    ) -> Solution:
        """Solve for `weights` and `rhs` of shape (n, 2, ny, nx) and `alpha` (n,)."""
        weights, factor = self._cast(weights), per_field(self._cast(alpha))

        def apply(t: np.ndarray) -> np.ndarray:
            result = self.prior.apply(t)
            result *= factor
            result += self.adjoint(weights * self.forward(t))
            return result

        return conjugate_gradients(
            apply, self._precondition, self._cast(rhs), atol=atol, rtol=rtol
        )

    def _cast(self, values: np.ndarray) -> np.ndarray:
        return values.astype(self.dtype, copy=False)
