"""The `tfmuq` command: arguments, progress and messages."""

import atexit
import gc

from tfmuq.cli._commands import app


def main() -> None:
    # Imports make most of the objects, and sweeping them again and again, then once
    # more on the way out, is a noticeable part of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    app(prog_name="tfmuq")


__all__ = ["app", "main"]
