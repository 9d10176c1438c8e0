from pathlib import Path
from typing import Any

from validation._cli import run_study
from validation.real import compute
from validation.real._public import SETS

_OPTIONS: dict[str, dict[str, Any]] = {
    "smoothing": {
        "type": float,
        "metavar": "UM",
        "help": "of the halves and the energies (default: two bead spacings)",
    },
    "bare": {
        "type": int,
        "nargs": 4,
        "metavar": ("LEFT", "TOP", "RIGHT", "BOTTOM"),
        "help": "a box of gel with no cell, in px",
    },
    "public": {
        "type": Path,
        "nargs": "+",
        "metavar": "DIR",
        "help": f"folders of the public sets, each named {' or '.join(SETS)}",
    },
}

run_study("real", compute, takes_pair=True, takes_mask=True, own=_OPTIONS)
