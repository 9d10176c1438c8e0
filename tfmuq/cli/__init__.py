"""The `tfmuq` command: arguments, progress and messages."""

from tfmuq.cli._commands import app


def main() -> None:
    app(prog_name="tfmuq")


__all__ = ["app", "main"]
