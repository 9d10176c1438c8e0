"""Error bars on images with no truth."""

from validation.real._compute import compute

__all__ = ["compute"]
