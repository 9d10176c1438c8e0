"""From displacement to the posterior of traction; classical Tikhonov as a baseline."""

from tfmuq.inference._api import infer_traction
from tfmuq.inference._cg import SolverError
from tfmuq.inference._tikhonov import TikhonovTraction, tikhonov

__all__ = ["SolverError", "TikhonovTraction", "infer_traction", "tikhonov"]
