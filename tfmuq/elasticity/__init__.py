"""The gel, and the operator that turns traction into displacement."""

from tfmuq.elasticity._operator import Compliance, Operator, isotropic_spectrum
from tfmuq.elasticity._substrate import Substrate

__all__ = ["Compliance", "Operator", "Substrate", "isotropic_spectrum"]
