"""The default method on cells with focal adhesions, through a real microscope."""

from validation.cells._compute import compute

__all__ = ["compute"]
