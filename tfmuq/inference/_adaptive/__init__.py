"""The adaptive inversion: an open boundary, and a prior that the data choose."""

from tfmuq.inference._adaptive._method import AdaptiveInversion

__all__ = ["AdaptiveInversion"]
