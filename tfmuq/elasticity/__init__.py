"""The gel, and the operator that turns traction into displacement."""

from tfmuq.elasticity._operator import Compliance, Operator
from tfmuq.elasticity._substrate import Substrate

__all__ = ["Compliance", "Operator", "Substrate"]
