"""Images in, results in and out."""

from tfmuq.io._files import provenance
from tfmuq.io._folder import ResultFolder
from tfmuq.io._images import read_image
from tfmuq.io._netcdf import to_dataset
from tfmuq.io._results import read_displacement, read_traction, write_result

__all__ = [
    "ResultFolder",
    "provenance",
    "read_displacement",
    "read_image",
    "read_traction",
    "to_dataset",
    "write_result",
]
