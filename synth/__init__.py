"""Bead images with known truth."""

from synth._beads import Beads
from synth._catalogue import SCENES, scene
from synth._compose import FAULTS, Series, from_displacement, from_traction
from synth._fields import GridField, Spots
from synth._files import save, truth_dataset
from synth._gel import deform_gel
from synth._microscope import Camera, Optics
from synth._random import random_options
from synth._scene import Scene, Tracks

__all__ = [
    "FAULTS",
    "SCENES",
    "Beads",
    "Camera",
    "GridField",
    "Optics",
    "Scene",
    "Series",
    "Spots",
    "Tracks",
    "deform_gel",
    "from_displacement",
    "from_traction",
    "random_options",
    "save",
    "scene",
    "truth_dataset",
]
