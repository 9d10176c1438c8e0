"""From displacement to the posterior of traction; classical Tikhonov as a baseline."""

from tfmuq.inference._api import infer_traction
from tfmuq.inference._cg import SolverError

__all__ = ["SolverError", "infer_traction"]
