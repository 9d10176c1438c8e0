"""Every method and baseline on every scene: error, coverage and time."""

from validation.compare._compute import compute

__all__ = ["compute"]
