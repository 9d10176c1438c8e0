from typing import Any

from validation._cli import run_study
from validation.cells import compute
from validation.cells._kinds import NAMES

_OPTIONS: dict[str, dict[str, Any]] = {
    "only": {
        "nargs": "+",
        "choices": NAMES,
        "metavar": "KIND",
        "help": f"run these kinds of scene: {', '.join(NAMES)}",
    },
    "scenes": {"type": int, "metavar": "N", "help": "how many of each kind"},
}

run_study("cells", compute, own=_OPTIONS)
