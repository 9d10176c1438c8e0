"""Traction force microscopy with error bars."""

import lazy_loader

# Names load on first use, so that `tfmuq --help` does not wait for numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
